/* The second moments of a window of rows, as it slides. */

/* gram = kept * gram + outer(added, added) - outer(removed, removed), for a side of p */
KERNEL void slide(double *restrict gram, double kept, const double *restrict added,
                  const double *restrict removed, ptrdiff_t p)
{
    for (ptrdiff_t i = 0; i < p; i++, gram += p) {
        vec in = splat(added[i]), out = splat(-removed[i]);
        ptrdiff_t j = 0;
        for (; j + WIDTH <= p; j += WIDTH) {
            vec sum = mul_add(in, load(added + j), mul(splat(kept), load(gram + j)));
            store(gram + j, mul_add(out, load(removed + j), sum));
        }
        for (; j < p; j++)
            gram[j] = kept * gram[j] + added[i] * added[j] - removed[i] * removed[j];
    }
}
