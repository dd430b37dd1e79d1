/* Kernels on sparse columns, whose rows differ. Gather instructions are slower than these.
 *
 * Columns are short, so a loop for the last entries would be mispredicted at great cost. Instead
 * the last four overlap those before them, and the repeats count as zeros.
 */

INLINE quad load_entries(const double *values, const int *rows, const double *scales)
{
    return scales ? mul_quad(load_quad(values), gather_quad(scales, rows)) : load_quad(values);
}

/* Keep only the last `fresh` of the four. */
INLINE quad drop_repeats(quad entries, ptrdiff_t fresh)
{
    static const double kept[8] = {0, 0, 0, 0, 1, 1, 1, 1};
    return mul_quad(entries, load_quad(kept + fresh));
}

INLINE double scattered_dot(const double *values, const int *rows, ptrdiff_t count,
                            const double *weights, const double *v)
{
    ptrdiff_t i = 0, last = count - 4;
    if (count < 4) {
        double sum = 0;
        for (; i < count; i++)
            sum += values[i] * (weights ? weights[rows[i]] : 1) * v[rows[i]];
        return sum;
    }
    quad sums = splat_quad(0);
    for (; i < last; i += 4)
        sums = mul_add_quad(load_entries(values + i, rows + i, weights), gather_quad(v, rows + i),
                            sums);
    sums = mul_add_quad(drop_repeats(load_entries(values + last, rows + last, weights), count - i),
                        gather_quad(v, rows + last), sums);
    return (lane(sums, 0) + lane(sums, 2)) + (lane(sums, 1) + lane(sums, 3));
}

/* values @ (weights * v)[rows], or without weights if they are NULL */
KERNEL double sparse_dot(const double *values, const int *rows, ptrdiff_t count,
                         const double *weights, const double *v)
{
    return weights ? scattered_dot(values, rows, count, weights, v)
                   : scattered_dot(values, rows, count, NULL, v);
}

#define COLUMNS_AHEAD 12

/* `sparse_dot` for each of these columns, except that a full one gives 0 */
KERNEL void sparse_dots(const Compressed *matrix, const int *columns, ptrdiff_t m,
                        const double *weights, const double *v, double *out)
{
    const Compressed X = *matrix;
    for (ptrdiff_t c = 0; c < m; c++) {
        PREFETCH(X.starts + columns[MIN(c + 2 * COLUMNS_AHEAD, m - 1)]);
        int64_t at = X.starts[columns[MIN(c + COLUMNS_AHEAD, m - 1)]];
        PREFETCH(X.values + at);
        PREFETCH(X.values + at + 8);
        PREFETCH(X.rows + at);
        PREFETCH(X.rows + at + 12);
        at = X.starts[columns[c]];
        int64_t count = X.stops[columns[c]] - at;
        out[c] = count == X.n ? 0
                 : weights    ? scattered_dot(X.values + at, X.rows + at, count, weights, v)
                              : scattered_dot(X.values + at, X.rows + at, count, NULL, v);
    }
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
    for (; i < last; i += 4)
        subtract_entries(load_entries(values + i, rows + i, scales), step, rows + i, v);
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
