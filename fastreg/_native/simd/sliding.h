/* The moments of a window of rows, as one row enters and another leaves (West 1979). */
#include <float.h>

/* Centre each row on the mean that it meets, scale it, and move that mean. Rounding is in
 * proportion to the largest that a sum of squares has been, so a fall magnifies its wear. */
INLINE void slide_columns(const Slide s, double *restrict mean, double *restrict rest,
                          double *restrict square, double *restrict wear, double *restrict added,
                          double *restrict removed)
{
    for (ptrdiff_t j = 0; j < s.width; j++) {
        double from = mean[j], in = (added[j] - from) - rest[j];
        double step = rest[j] + s.share_in * in, out = (removed[j] - from) - step;
        step -= s.share_out * out;
        mean[j] = from + step, rest[j] = (from - mean[j]) + step;
        added[j] = in *= s.root_in, removed[j] = out *= s.root_out;
        double old = s.kept * square[j], peak = old + in * in, left = peak - out * out;
        square[j] = left = MAX(left, 0);
        double inverse = 1 / (left + DBL_MIN);
        old *= inverse, peak *= inverse;
        wear[j] = old * old * wear[j] + peak * peak;
    }
}

/* Update column i's products with X's. The end vectors overlap, so that the rest are aligned. */
INLINE void slide_products(const Slide s, ptrdiff_t i, double *row)
{
    if (s.p < WIDTH) {
        for (ptrdiff_t j = 0; j < s.p; j++)
            row[j] = s.kept * row[j] + s.added[i] * s.added[j] - s.removed[i] * s.removed[j];
        return;
    }
    vec kept = splat(s.kept), in = splat(s.added[i]), out = splat(-s.removed[i]);
#define SLID(j) \
    mul_add(out, load(s.removed + (j)), mul_add(in, load(s.added + (j)), mul(kept, load(row + (j)))))
    vec first = SLID(0), last = SLID(s.p - WIDTH);
    ptrdiff_t j = WIDTH - (uintptr_t)row / sizeof(double) % WIDTH;
    for (; j < s.p - WIDTH; j += WIDTH)
        store(row + j, SLID(j));
    store(row, first), store(row + s.p - WIDTH, last);
}

/* Return the greatest wear. */
KERNEL double slide(const Slide *given)
{
    const Slide s = *given;
    slide_columns(s, s.mean, s.rest, s.square, s.wear, s.added, s.removed);
    for (ptrdiff_t i = 0; i < s.p; i++)
        slide_products(s, i, s.gram + i * s.p);
    slide_products(s, s.p, s.xy);
    return maximum(s.wear, s.width);
}
