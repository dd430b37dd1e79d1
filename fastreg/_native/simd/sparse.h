/* Kernels on sparse columns, whose rows differ. Gather instructions are slower than these.
 *
 * Columns are short, so a loop for the last entries would be mispredicted at great cost. Instead
 * the last few overlap those before them, and the repeats count as zeros.
 */

#define ENTRIES_AHEAD 256

INLINE quad load_entries(const double *values, const int *rows, const double *scales)
{
    return scales ? mul_quad(load_quad(values), gather_quad(scales, rows)) : load_quad(values);
}

/* Keep only the last `fresh` of the four, where -4 <= fresh <= 8. */
INLINE quad drop_repeats(quad entries, ptrdiff_t fresh)
{
    static const int64_t kept[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
    return mask_quad(entries, kept + 4 + fresh);
}

INLINE double total_quad(quad a) { return (lane(a, 0) + lane(a, 2)) + (lane(a, 1) + lane(a, 3)); }

INLINE void fetch_entries(const double *values, const int *rows, ptrdiff_t at)
{
    PREFETCH(values + at);
    PREFETCH(rows + at);
}

INLINE quad scattered_products(const Compressed *X, int64_t at, const double *weights,
                               const double *v)
{
    return mul_quad(load_entries(X->values + at, X->rows + at, weights),
                    gather_quad(v, X->rows + at));
}

/* The last eight entries of a short column start in the columns before it. */
INLINE double scattered_dot(const Compressed *X, int64_t at, int64_t stop, const double *weights,
                            const double *v)
{
    if (stop < 8) {
        double sum = 0;
        for (; at < stop; at++)
            sum += X->values[at] * (weights ? weights[X->rows[at]] : 1) * v[X->rows[at]];
        return sum;
    }
    quad sums[2] = {splat_quad(0), splat_quad(0)};
    for (; at + 8 < stop; at += 8) {
        fetch_entries(X->values, X->rows, at + ENTRIES_AHEAD);
        for (int s = 0; s < 2; s++)
            sums[s] = add_quad(sums[s], scattered_products(X, at + 4 * s, weights, v));
    }
    for (int s = 0; s < 2; s++)
        sums[s] = add_quad(sums[s], drop_repeats(scattered_products(X, stop - 8 + 4 * s, weights, v),
                                                 stop - at - 4 + 4 * s));
    return total_quad(add_quad(sums[0], sums[1]));
}

/* X[:, j] @ (weights * v), or without weights if they are NULL */
KERNEL double sparse_dot(const Compressed *X, int j, const double *weights, const double *v)
{
    return weights ? scattered_dot(X, X->starts[j], X->stops[j], weights, v)
                   : scattered_dot(X, X->starts[j], X->stops[j], NULL, v);
}

/* `sparse_dot` for each of these columns, except that a full one gives 0 */
KERNEL void sparse_dots(const Compressed *matrix, const int *columns, ptrdiff_t m,
                        const double *weights, const double *v, double *out)
{
    const Compressed X = *matrix;
    for (ptrdiff_t c = 0; c < m; c++) {
        fetch_column(&X, columns, c, m);
        const int64_t at = X.starts[columns[c]], stop = X.stops[columns[c]];
        out[c] = stop - at == X.n ? 0
                 : weights        ? scattered_dot(&X, at, stop, weights, v)
                                  : scattered_dot(&X, at, stop, NULL, v);
    }
}

/* With x = X[:, j] * roots, or * root if roots is NULL: out = x @ roots, x @ x, abs(x).sum() */
KERNEL void sparse_sums(const Compressed *X, int j, const double *roots, double root, double *out)
{
    vec firsts = splat(0), seconds = splat(0), sizes = splat(0);
    for (int64_t at = X->starts[j], stop = X->stops[j]; at < stop; at += WIDTH) {
        const ptrdiff_t count = MIN(stop - at, WIDTH);
        double gathered[WIDTH];
        PREFETCH(X->values + at + 2 * ENTRIES_AHEAD);
        for (int i = 0; i < (roots ? WIDTH : 0); i++)
            gathered[i] = roots[X->rows[at + MIN(i, count - 1)]];
        vec weight = roots ? load(gathered) : splat(root);
        vec value = mul(load_some(X->values + at, count), weight);
        firsts = mul_add(value, weight, firsts), seconds = mul_add(value, value, seconds);
        sizes = add(sizes, max_abs(splat(0), value));
    }
    total4((vec[4]){firsts, seconds, sizes, sizes}, out);
}

INLINE void subtract_entries(quad entries, double step, const int at[4], double *v)
{
    quad stepped = mul_add_quad(entries, splat_quad(-step), gather_quad(v, at));
    for (int s = 0; s < 4; s++)
        v[at[s]] = lane(stepped, s);
}

INLINE void scattered_subtract(const double *values, const int *rows, ptrdiff_t count,
                               const double *scales, double step, double *v)
{
    ptrdiff_t i = 0, last = count - 4;
    if (count < 4) {
        for (; i < count; i++)
            v[rows[i]] -= step * (scales ? scales[rows[i]] : 1) * values[i];
        return;
    }
    for (; i < last; i += 4) {
        fetch_entries(values, rows, i + ENTRIES_AHEAD);
        subtract_entries(load_entries(values + i, rows + i, scales), step, rows + i, v);
    }
    subtract_entries(drop_repeats(load_entries(values + last, rows + last, scales), count - i),
                     step, rows + last, v);
}

/* v[rows] -= step * values */
KERNEL void sparse_subtract(const double *values, const int *rows, ptrdiff_t count, double step,
                            double *v)
{
    scattered_subtract(values, rows, count, NULL, step, v);
}

/* v[rows] -= step * scales[rows] * values */
KERNEL void sparse_scaled_subtract(const double *values, const int *rows, ptrdiff_t count,
                                   const double *scales, double step, double *v)
{
    scattered_subtract(values, rows, count, scales, step, v);
}

/* A table has a row of round_up(count, 8) values for each of X's rows, and then one more, whose
 * entry in column j is centre[j]. */

/* out = X[:, columns].T @ table[:, :count] */
KERNEL void sparse_products(const Compressed *X, const int *columns, ptrdiff_t m,
                            const double *centre, const double *table, ptrdiff_t count, double *out)
{
    const ptrdiff_t width = (count + 7) / 8 * 8;
    const double *values = X->values, *end = out + m * count;
    const int *rows = X->rows;
    for (ptrdiff_t c = 0; c < m; c++)
        for (ptrdiff_t first = 0, j = columns[c]; first < width; first += 8) {
            vec sums[8 / WIDTH];
            for (int s = 0; s < 8 / WIDTH; s++)
                sums[s] = mul(splat(centre[j]), load(table + X->n * width + first + s * WIDTH));
            for (int64_t i = X->starts[j], stop = X->stops[j]; i < stop; i++) {
                const double *row = table + rows[i] * width + first;
                for (int s = 0; s < 8 / WIDTH; s++)
                    sums[s] = mul_add(splat(values[i]), load(row + s * WIDTH), sums[s]);
            }
            /* What spills over is overwritten by the next column. */
            double spare[8], *to = out + c * count + first;
            for (int s = 0; s < 8 / WIDTH; s++)
                store((end - to < 8 ? spare : to) + s * WIDTH, sums[s]);
            if (end - to < 8)
                memcpy(to, spare, (end - to) * sizeof(double));
        }
}

/* table[:, :count] += X[:, columns] @ steps */
KERNEL void sparse_outer(const Compressed *X, const int *columns, ptrdiff_t m, const double *centre,
                         const double *steps, ptrdiff_t count, double *table)
{
    const ptrdiff_t width = (count + 7) / 8 * 8;
    const double *values = X->values;
    const int *rows = X->rows;
    for (ptrdiff_t c = 0; c < m; c++)
        for (ptrdiff_t first = 0, j = columns[c]; first < width; first += 8) {
            vec scales[8 / WIDTH];
            for (int s = 0; s < 8 / WIDTH; s++) {
                ptrdiff_t at = first + s * WIDTH;
                double *last = table + X->n * width + at;
                scales[s] = at < count ? load_some(steps + c * count + at, MIN(count - at, WIDTH))
                                       : splat(0);
                store(last, mul_add(splat(centre[j]), scales[s], load(last)));
            }
            for (int64_t i = X->starts[j], stop = X->stops[j]; i < stop; i++) {
                double *row = table + rows[i] * width + first;
                vec value = splat(values[i]);
                for (int s = 0; s < 8 / WIDTH; s++)
                    store(row + s * WIDTH, mul_add(value, scales[s], load(row + s * WIDTH)));
            }
        }
}
