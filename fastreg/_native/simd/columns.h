/* Kernels on columns given by pointers, so that a working set needs no packing. */

/* The next vector of x, or what is left of it followed by zeros. */
INLINE vec load_some(const double *x, ptrdiff_t count)
{
    return count == WIDTH ? load(x) : load_first(x, count);
}

/* a @ b */
KERNEL double dot(const double *a, const double *b, ptrdiff_t n)
{
    vec sums[4] = {splat(0), splat(0), splat(0), splat(0)};
    ptrdiff_t i = 0;
    for (; i + 4 * WIDTH <= n; i += 4 * WIDTH)
        for (int s = 0; s < 4; s++)
            sums[s] = mul_add(load(a + i + s * WIDTH), load(b + i + s * WIDTH), sums[s]);
    for (; i + WIDTH <= n; i += WIDTH)
        sums[0] = mul_add(load(a + i), load(b + i), sums[0]);
    if (i < n)
        sums[1] = mul_add(load_first(a + i, n - i), load_first(b + i, n - i), sums[1]);
    return total(add(add(sums[0], sums[1]), add(sums[2], sums[3])));
}

/* abs(x).max() */
KERNEL double maximum(const double *x, ptrdiff_t n)
{
    vec most = splat(0);
    for (ptrdiff_t i = 0; i < n; i += WIDTH)
        most = max_abs(most, load_some(x + i, MIN(n - i, WIDTH)));
    return largest(most);
}

INLINE void tile_step(const double *const *left, int height, const double *const right[4],
                      ptrdiff_t i, ptrdiff_t count, vec sums[][4])
{
    vec held[TILE];
    for (int a = 0; a < height; a++)
        held[a] = load_some(left[a] + i, count);
    for (int b = 0; b < 4; b++) {
        vec streamed = load_some(right[b] + i, count);
        for (int a = 0; a < height; a++)
            sums[a][b] = mul_add(held[a], streamed, sums[a][b]);
    }
}

/* out[a][b] = left[a] @ right[b]. TILE by four is what the registers hold. */
INLINE void fixed_tile(const double *const *left, int height, const double *const right[4],
                       ptrdiff_t n, double out[TILE][4])
{
    vec sums[TILE][4];
    for (int a = 0; a < TILE; a++)
        for (int b = 0; b < 4; b++)
            sums[a][b] = splat(0);
    ptrdiff_t i = 0;
    if (height == 1) { /* a second row of sums hides the latency of the first */
        for (; i + 2 * WIDTH <= n; i += 2 * WIDTH) {
            tile_step(left, 1, right, i, WIDTH, sums);
            tile_step(left, 1, right, i + WIDTH, WIDTH, sums + 1);
        }
        for (int b = 0; b < 4; b++)
            sums[0][b] = add(sums[0][b], sums[1][b]);
    }
    for (; i + WIDTH <= n; i += WIDTH)
        tile_step(left, height, right, i, WIDTH, sums);
    if (i < n)
        tile_step(left, height, right, i, n - i, sums);
    for (int a = 0; a < height; a++)
        total4(sums[a], out[a]);
}

/* The first min(height, TILE) rows: a constant height keeps the sums in registers. */
INLINE void tile(const double *const *left, ptrdiff_t height, const double *const right[4],
                 ptrdiff_t n, double out[TILE][4])
{
    if (height == 1)
        fixed_tile(left, 1, right, n, out);
    else if (height == 2)
        fixed_tile(left, 2, right, n, out);
#if TILE == 6
    else if (height == 3)
        fixed_tile(left, 3, right, n, out);
    else if (height == 4)
        fixed_tile(left, 4, right, n, out);
    else if (height == 5)
        fixed_tile(left, 5, right, n, out);
#endif
    else
        fixed_tile(left, TILE, right, n, out);
}

/* out += columns @ v */
KERNEL void dots(const double **columns, ptrdiff_t m, const double *v, ptrdiff_t n, double *out)
{
    ptrdiff_t c = 0;
    for (; c + 4 <= m; c += 4) {
        double sums[TILE][4];
        tile(&v, 1, columns + c, n, sums);
        for (int b = 0; b < 4; b++)
            out[c + b] += sums[0][b];
    }
    for (; c < m; c++)
        out[c] += dot(columns[c], v, n);
}

INLINE void subtract_group(const double *const *group, int m, const double *steps, ptrdiff_t n,
                           double *v)
{
    const double *columns[4];
    vec scales[4];
    for (int c = 0; c < m; c++)
        columns[c] = group[c], scales[c] = splat(-steps[c]);
    ptrdiff_t i = 0;
    for (; i + WIDTH <= n; i += WIDTH) {
        vec sum = load(v + i);
        for (int c = 0; c < m; c++)
            sum = mul_add(scales[c], load(columns[c] + i), sum);
        store(v + i, sum);
    }
    for (; i < n; i++) {
        double sum = v[i];
        for (int c = 0; c < m; c++)
            sum -= steps[c] * columns[c][i];
        v[i] = sum;
    }
}

/* v -= steps @ columns */
KERNEL void subtract(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t n,
                     double *v)
{
    ptrdiff_t c = 0;
    for (; c + 4 <= m; c += 4)
        subtract_group(columns + c, 4, steps + c, n, v);
    for (; c < m; c++)
        subtract_group(columns + c, 1, steps + c, n, v);
}

/* out += columns @ vectors.T, for `count` vectors that lie `stride` apart */
KERNEL void products(const double **columns, ptrdiff_t m, const double *vectors, ptrdiff_t stride,
                     ptrdiff_t count, ptrdiff_t n, double *out)
{
    double sums[TILE][4];
    const double *left[TILE], *right[4];
    if (m < 3 || (TILE < 4 && count == 4)) { /* the vectors take the tile's wide side */
        for (ptrdiff_t a = 0; a < count; a += 4) {
            for (int i = 0; i < 4; i++)
                right[i] = vectors + MIN(a + i, count - 1) * stride;
            for (ptrdiff_t first = 0; first < m; first += TILE) {
                tile(columns + first, m - first, right, n, sums);
                for (ptrdiff_t c = 0; c < MIN(TILE, m - first); c++)
                    for (ptrdiff_t i = 0; i < MIN(4, count - a); i++)
                        out[(first + c) * count + a + i] += sums[c][i];
            }
        }
        return;
    }
    for (ptrdiff_t a = 0; a < count; a += TILE) {
        ptrdiff_t height = MIN(TILE, count - a);
        for (ptrdiff_t i = 0; i < height; i++)
            left[i] = vectors + (a + i) * stride;
        for (ptrdiff_t c = 0; c < m; c += 4) {
            for (int j = 0; j < 4; j++)
                right[j] = columns[MIN(c + j, m - 1)];
            tile(left, height, right, n, sums);
            for (ptrdiff_t j = 0; j < MIN(4, m - c); j++)
                for (ptrdiff_t i = 0; i < height; i++)
                    out[(c + j) * count + a + i] += sums[i][j];
        }
    }
}

/* `height` vectors less m <= 4 columns each, so that every load serves several of them. */
INLINE void subtract_tile(const double *const *group, int m, const double *steps, ptrdiff_t count,
                          ptrdiff_t n, double *vectors, ptrdiff_t stride, int height)
{
    const double *columns[4];
    vec scales[4][4];
    for (int c = 0; c < m; c++) {
        columns[c] = group[c];
        for (int a = 0; a < height; a++)
            scales[a][c] = splat(-steps[c * count + a]);
    }
    ptrdiff_t i = 0;
    for (; i + WIDTH <= n; i += WIDTH) {
        vec held[4];
        for (int c = 0; c < m; c++)
            held[c] = load(columns[c] + i);
        for (int a = 0; a < height; a++) {
            vec sum = load(vectors + a * stride + i);
            for (int c = 0; c < m; c++)
                sum = mul_add(scales[a][c], held[c], sum);
            store(vectors + a * stride + i, sum);
        }
    }
    for (; i < n; i++)
        for (int a = 0; a < height; a++)
            for (int c = 0; c < m; c++)
                vectors[a * stride + i] -= steps[c * count + a] * columns[c][i];
}

INLINE void subtract_tiles(const double *const *group, int m, const double *steps, ptrdiff_t n,
                           double *vectors, ptrdiff_t stride, ptrdiff_t count)
{
    const int height = TILE * 2 / 3;
    ptrdiff_t a = 0;
    for (; a + height <= count; a += height)
        subtract_tile(group, m, steps + a, count, n, vectors + a * stride, stride, height);
    for (; a < count; a++)
        subtract_tile(group, m, steps + a, count, n, vectors + a * stride, stride, 1);
}

/* vectors -= steps.T @ columns, for steps of shape (m, count) */
KERNEL void subtract_products(const double **columns, ptrdiff_t m, const double *steps, ptrdiff_t n,
                              double *vectors, ptrdiff_t stride, ptrdiff_t count)
{
    ptrdiff_t c = 0;
    for (; c + 4 <= m; c += 4)
        subtract_tiles(columns + c, 4, steps + c * count, n, vectors, stride, count);
    for (; c < m; c++)
        subtract_tiles(columns + c, 1, steps + c * count, n, vectors, stride, count);
}

/* v -= step * scales * x */
KERNEL void scaled_subtract(const double *x, const double *scales, double step, ptrdiff_t n,
                            double *v)
{
    ptrdiff_t i = 0;
    for (; i + WIDTH <= n; i += WIDTH)
        store(v + i, mul_add(mul(splat(-step), load(scales + i)), load(x + i), load(v + i)));
    for (; i < n; i++)
        v[i] -= step * scales[i] * x[i];
}

/* a @ (scales * b) */
KERNEL double scaled_dot(const double *a, const double *scales, const double *b, ptrdiff_t n)
{
    vec sums[2] = {splat(0), splat(0)};
    ptrdiff_t i = 0;
    for (; i + 2 * WIDTH <= n; i += 2 * WIDTH)
        for (int s = 0; s < 2; s++) {
            ptrdiff_t at = i + s * WIDTH;
            sums[s] = mul_add(mul(load(a + at), load(scales + at)), load(b + at), sums[s]);
        }
    double sum = total(add(sums[0], sums[1]));
    for (; i < n; i++)
        sum += a[i] * scales[i] * b[i];
    return sum;
}

INLINE void add_first(double *restrict to, const double values[4], ptrdiff_t count)
{
    if (count >= 4)
        for (int j = 0; j < 4; j++)
            to[j] += values[j];
    else
        for (int j = 0; j < count; j++)
            to[j] += values[j];
}

/* `cross` keeps this many columns in the second-level cache, and a tile's rows in the first. */
#define CROSS_PANEL 64

/* rows[a][:k + a + 1] += columns[:k + a + 1] @ left[a], for a < m */
KERNEL void cross(const double **columns, const double **left, ptrdiff_t k, ptrdiff_t m,
                  ptrdiff_t n, double **rows)
{
    for (ptrdiff_t first = 0; first < k + m; first += CROSS_PANEL)
        for (ptrdiff_t a = first > k ? first - k : 0; a < m; a += TILE) {
            ptrdiff_t height = MIN(TILE, m - a), last = MIN(first + CROSS_PANEL, k + a + height);
            for (ptrdiff_t b = first; b < last; b += 4) {
                const double *right[4];
                double sums[TILE][4];
                for (int j = 0; j < 4; j++)
                    right[j] = columns[MIN(b + j, last - 1)];
                tile(left + a, height, right, n, sums);
                for (ptrdiff_t i = 0; i < height; i++)
                    add_first(rows[a + i] + b, sums[i], k + a + i + 1 - b);
            }
        }
}

/* The roots of `count` rows from the i-th, which are all `root` if they are NULL; then zeros. */
INLINE vec some_roots(const double *roots, double root, ptrdiff_t i, ptrdiff_t count)
{
    static const double ones[16] = {1, 1, 1, 1, 1, 1, 1, 1};
    return roots ? load_some(roots + i, count) : mul(splat(root), load(ones + 8 - count));
}

/* With s = roots ** 2, or root ** 2 if roots is NULL:
 * squares = s @ (x - origin) ** 2; return s @ (x - origin).
 * This is the first look at the caller's data, so n >> halvings values from `next` are fetched. */
KERNEL double shifted_sums(const double *x, const double *next, int halvings, double origin,
                           const double *roots, double root, ptrdiff_t n, double *squares)
{
    vec firsts[2] = {splat(0), splat(0)}, seconds[2] = {splat(0), splat(0)};
    ptrdiff_t i = 0;
    for (; i + 2 * WIDTH <= n; i += 2 * WIDTH)
        for (int s = 0; s < 2; s++) {
            PREFETCH(next + ((i + s * WIDTH) >> halvings));
            vec weight = roots ? load(roots + i + s * WIDTH) : splat(root);
            vec value = mul(sub(load(x + i + s * WIDTH), splat(origin)), weight);
            firsts[s] = mul_add(value, weight, firsts[s]);
            seconds[s] = mul_add(value, value, seconds[s]);
        }
    for (; i < n; i += WIDTH) {
        vec weight = some_roots(roots, root, i, MIN(n - i, WIDTH));
        vec value = mul(sub(load_some(x + i, MIN(n - i, WIDTH)), splat(origin)), weight);
        firsts[0] = mul_add(value, weight, firsts[0]);
        seconds[0] = mul_add(value, value, seconds[0]);
    }
    *squares = total(add(seconds[0], seconds[1]));
    return total(add(firsts[0], firsts[1]));
}

/* out = ((x - origin) - offset) * roots, or * root if roots is NULL */
KERNEL void centre(const double *x, double origin, double offset, const double *roots, double root,
                   ptrdiff_t n, double *out)
{
    ptrdiff_t i = 0;
    for (; i + WIDTH <= n; i += WIDTH) {
        vec value = sub(sub(load(x + i), splat(origin)), splat(offset));
        store(out + i, mul(value, roots ? load(roots + i) : splat(root)));
    }
    for (; i < n; i++)
        out[i] = ((x[i] - origin) - offset) * (roots ? roots[i] : root);
}

INLINE void centre_some(const char *row, int is_float32, const double *centre, const double *rest,
                        const char *next, ptrdiff_t p, double *out)
{
    const float *narrow = (const float *)row;
    const double *wide = (const double *)row;
    ptrdiff_t j = 0;
    for (; j + WIDTH <= p; j += WIDTH) {
        PREFETCH(next + j * (is_float32 ? 4 : 8));
        vec value = is_float32 ? load_widened(narrow + j) : load(wide + j);
        store(out + j, sub(sub(value, load(centre + j)), load(rest + j)));
    }
    for (; j < p; j++)
        out[j] = ((is_float32 ? narrow[j] : wide[j]) - centre[j]) - rest[j];
}

/* out = (row - centre) - rest, for a row of float64 or of float32, while `next` is fetched */
KERNEL void centre_row(const char *row, int is_float32, const double *centre, const double *rest,
                       const char *next, ptrdiff_t p, double *out)
{
    if (is_float32)
        centre_some(row, 1, centre, rest, next, p, out);
    else
        centre_some(row, 0, centre, rest, next, p, out);
}
