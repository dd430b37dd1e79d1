/* Kernels on a panel of rows, for losses other than squared error. */

INLINE vec logistic_step(const double *eta, const double *y, const double *weights, ptrdiff_t count,
                         vec small, vec log_sum, vec sum, vec out[3])
{
    vec x = load_some(eta, count), outcome = load_some(y, count), one = splat(1);
    /* This is 0 or 1, except where the two probabilities are the same. */
    vec above = lesser(one, larger(splat(0), mul(x, splat(1e300)))), below = sub(one, above);
    vec large = divide(one, add(one, small));
    small = mul(small, large);
    out[0] = mul_add(above, large, mul(below, small));
    out[1] = mul_add(above, small, mul(below, large));
    out[2] = sub(mul(outcome, out[1]), mul(sub(one, outcome), out[0]));
    return mul_add(load_some(weights, count), mul_add(x, sub(above, outcome), log_sum), sum);
}

/* Write the mean, 1 - the mean and the residual, and return weights @ (log(1 + exp eta) - y eta).
 * Everything comes from exp(-|eta|), so nothing overflows, and neither tail loses digits. */
KERNEL double logistic(const double *eta, const double *y, const double *weights, ptrdiff_t n,
                       double *mean, double *rest, double *residual)
{
    double *outs[3] = {mean, rest, residual}, last[WIDTH];
    vec sum = splat(0), out[3];
    ptrdiff_t i;
    for (i = 0; i < n; i++)
        mean[i] = -fabs(eta[i]);
    exponentials(mean, n, mean);
    logarithms_1p(mean, n, rest);
    for (i = 0; i + WIDTH <= n; i += WIDTH) {
        sum = logistic_step(eta + i, y + i, weights + i, WIDTH, load(mean + i), load(rest + i), sum,
                            out);
        for (int o = 0; o < 3; o++)
            store(outs[o] + i, out[o]);
    }
    if (i < n) {
        sum = logistic_step(eta + i, y + i, weights + i, n - i, load_first(mean + i, n - i),
                            load_first(rest + i, n - i), sum, out);
        for (int o = 0; o < 3; o++)
            store(last, out[o]), memcpy(outs[o] + i, last, (n - i) * sizeof(double));
    }
    return total(sum);
}

/* With ratio = old / now, raise most[0] to ratio.max() and most[1] to (ratio * norms).max(). */
KERNEL void largest_ratios(const double *old, const double *now, const double *norms, ptrdiff_t n,
                           double *most)
{
    vec plain = splat(most[0]), scaled = splat(most[1]);
    for (ptrdiff_t i = 0; i < n; i += WIDTH) {
        ptrdiff_t count = MIN(n - i, WIDTH);
        vec ratio = divide(load_some(old + i, count),
                           larger(splat(0x1p-1022), load_some(now + i, count)));
        plain = larger(plain, ratio);
        scaled = larger(scaled, mul(ratio, load_some(norms + i, count)));
    }
    most[0] = largest(plain), most[1] = largest(scaled);
}

/* `height` vectors, on `depth` registers' worth of rows from i, or on `last` rows of one. */
INLINE void image_tile(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t count,
                       int height, ptrdiff_t i, int depth, ptrdiff_t last, double *vectors,
                       ptrdiff_t stride)
{
    vec sums[4][TILE], held[TILE];
    for (int a = 0; a < height; a++)
        for (int t = 0; t < depth; t++)
            sums[a][t] = splat(0);
    for (ptrdiff_t c = 0; c < m; c++) {
        for (int t = 0; t < depth; t++)
            held[t] = load_some(columns[c] + i + t * WIDTH, last);
        for (int a = 0; a < height; a++)
            for (int t = 0; t < depth; t++)
                sums[a][t] = mul_add(splat(steps[c * count + a]), held[t], sums[a][t]);
    }
    for (int a = 0; a < height; a++)
        for (int t = 0; t < depth; t++)
            store(vectors + a * stride + i + t * WIDTH, sums[a][t]);
}

INLINE void image_rows(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t count,
                       ptrdiff_t i, int depth, ptrdiff_t last, double *out, ptrdiff_t stride)
{
    ptrdiff_t a = 0;
    for (; a + 4 <= count; a += 4)
        image_tile(columns, m, steps + a, count, 4, i, depth, last, out + a * stride, stride);
    for (; a < count; a++)
        image_tile(columns, m, steps + a, count, 1, i, depth, last, out + a * stride, stride);
}

/* vectors = steps.T @ columns, padded to whole registers, for steps of shape (m, count).
 * Going across all columns for a few rows keeps many reads from memory under way. */
KERNEL void images(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t count,
                   ptrdiff_t n, double *vectors, ptrdiff_t stride)
{
    ptrdiff_t i = 0;
    for (; i + TILE * WIDTH <= n; i += TILE * WIDTH)
        image_rows(columns, m, steps, count, i, TILE, WIDTH, vectors, stride);
    for (; i < n; i += WIDTH)
        image_rows(columns, m, steps, count, i, 1, MIN(n - i, WIDTH), vectors, stride);
}

/* `products`, for short vectors in fours, reading each column once. */
KERNEL void gradients(const double **columns, ptrdiff_t m, const double *vectors, ptrdiff_t stride,
                      ptrdiff_t count, ptrdiff_t n, double *out)
{
    double sums[TILE][4];
    const double *right[4];
    if (count == 1) {
        dots(columns, m, vectors, n, out);
        return;
    }
    for (ptrdiff_t first = 0; first < m; first += TILE)
        for (ptrdiff_t a = 0; a < count; a += 4) {
            for (int i = 0; i < 4; i++)
                right[i] = vectors + MIN(a + i, count - 1) * stride;
            tile(columns + first, m - first, right, n, sums);
            for (ptrdiff_t c = 0; c < MIN(TILE, m - first); c++)
                add_first(out + (first + c) * count + a, sums[c], count - a);
        }
}

/* out += (scale * (x - shift)) ** 2; return scales @ (x - shift) ** 2 */
KERNEL double add_squares(const double *x, double shift, double scale, const double *scales,
                          ptrdiff_t n, double *out)
{
    vec sums[2] = {splat(0), splat(0)};
    ptrdiff_t i = 0;
    for (; i + 2 * WIDTH <= n; i += 2 * WIDTH)
        for (int s = 0; s < 2; s++) {
            ptrdiff_t at = i + s * WIDTH;
            vec value = sub(load(x + at), splat(shift)), scaled = mul(splat(scale), value);
            store(out + at, mul_add(scaled, scaled, load(out + at)));
            sums[s] = mul_add(mul(value, value), load(scales + at), sums[s]);
        }
    double sum = total(add(sums[0], sums[1]));
    for (; i < n; i++) {
        double value = x[i] - shift;
        out[i] += scale * value * (scale * value), sum += value * value * scales[i];
    }
    return sum;
}

KERNEL void square_roots(const double *x, ptrdiff_t n, double *out)
{
    for (ptrdiff_t i = 0; i < n; i++)
        out[i] = sqrt(x[i]);
}

/* out = scale * scales * (x - shift), and then zeros up to a multiple of 16 */
KERNEL void to_singles(const double *x, double shift, double scale, const double *scales,
                       ptrdiff_t n, float *out)
{
    for (ptrdiff_t i = 0; i < n; i++)
        out[i] = (float)(scale * (x[i] - shift) * scales[i]);
    for (; n % 16; n++)
        out[n] = 0;
}

INLINE void singles_tile(const float *const left[TILE], const float *const right[4],
                         ptrdiff_t start, ptrdiff_t stop, double out[TILE][4])
{
    singles sums[TILE][4], held[TILE];
    for (int a = 0; a < TILE; a++)
        for (int b = 0; b < 4; b++)
            sums[a][b] = splat_singles(0);
    for (ptrdiff_t i = start; i < stop; i += SINGLES) {
        for (int a = 0; a < TILE; a++)
            held[a] = load_singles(left[a] + i);
        for (int b = 0; b < 4; b++) {
            singles streamed = load_singles(right[b] + i);
            for (int a = 0; a < TILE; a++)
                sums[a][b] = mul_add_singles(held[a], streamed, sums[a][b]);
        }
    }
    for (int a = 0; a < TILE; a++)
        total4_singles(sums[a], out[a]);
}

/* rows[a][:a + 1] += columns[:a + 1] @ columns[a], for k columns that lie `stride` apart.
 * Each product passes through at most SINGLE_TERMS + 5 roundings in single precision. */
KERNEL void cross_singles(const float *columns, ptrdiff_t stride, ptrdiff_t k, ptrdiff_t n,
                          double **rows)
{
    const float *left[TILE], *right[4];
    double sums[TILE][4];
    for (ptrdiff_t start = 0; start < n; start += SINGLE_TERMS * SINGLES)
        for (ptrdiff_t a = 0; a < k; a += TILE) {
            ptrdiff_t last = MIN(a + TILE, k);
            for (int i = 0; i < TILE; i++)
                left[i] = columns + MIN(a + i, k - 1) * stride;
            for (ptrdiff_t b = 0; b < last; b += 4) {
                for (int j = 0; j < 4; j++)
                    right[j] = columns + MIN(b + j, k - 1) * stride;
                singles_tile(left, right, start, MIN(start + SINGLE_TERMS * SINGLES, n), sums);
                for (ptrdiff_t i = a; i < last; i++)
                    add_first(rows[i] + b, sums[i - a], i + 1 - b);
            }
        }
}
