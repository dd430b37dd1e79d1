/* Kernels that bound a column's correlation without reading the column. */

/* Adding this rounds to a whole number, which is then the low bits of the sum. */
#define ROUNDER 0x1.8p52

enum { CODE_VECTORS = CODE_ALIGNMENT / WIDTH };

/* `centre`, with square = out @ out; return abs(out).max().
 * n / 4 values from `next` are fetched meanwhile. */
KERNEL double centre_and_measure(const double *x, const double *next, double origin, double offset,
                                 const double *roots, double root, ptrdiff_t n, double *out,
                                 double *square)
{
    vec most[2] = {splat(0), splat(0)}, squares[2] = {splat(0), splat(0)};
    ptrdiff_t i = 0;
    for (; i + 2 * WIDTH <= n; i += 2 * WIDTH) {
        PREFETCH(next + i / 4);
        for (int s = 0; s < 2; s++) {
            vec value = sub(sub(load(x + i + s * WIDTH), splat(origin)), splat(offset));
            value = mul(value, roots ? load(roots + i + s * WIDTH) : splat(root));
            store(out + i + s * WIDTH, value);
            most[s] = max_abs(most[s], value), squares[s] = mul_add(value, value, squares[s]);
        }
    }
    for (; i < n; i += WIDTH) {
        vec value = sub(sub(load_some(x + i, MIN(n - i, WIDTH)), splat(origin)), splat(offset));
        value = mul(value, some_roots(roots, root, i, MIN(n - i, WIDTH)));
        store(out + i, value);
        most[0] = max_abs(most[0], value), squares[0] = mul_add(value, value, squares[0]);
    }
    *square = total(add(squares[0], squares[1]));
    return largest(larger(most[0], most[1]));
}

/* codes = round(scale * x); return norm(scale * x - codes) ** 2. n is a multiple of CODE_ALIGNMENT.
 * n / 2 values from `next` are fetched meanwhile. */
KERNEL double quantise(const double *x, const double *next, double scale, ptrdiff_t n,
                       int8_t *codes)
{
    vec errors[CODE_VECTORS], rounded[CODE_VECTORS];
    for (int s = 0; s < CODE_VECTORS; s++)
        errors[s] = splat(0);
    for (ptrdiff_t i = 0; i < n; i += CODE_ALIGNMENT) {
        PREFETCH(next + i / 2);
        for (int s = 0; s < CODE_VECTORS; s++) {
            vec value = load(x + i + s * WIDTH);
            rounded[s] = mul_add(value, splat(scale), splat(ROUNDER));
            vec lost = mul_add(value, splat(scale), sub(splat(ROUNDER), rounded[s]));
            errors[s] = mul_add(lost, lost, errors[s]);
        }
        store_codes(codes + i, rounded);
    }
    for (int s = 1; s < CODE_VECTORS; s++)
        errors[0] = add(errors[0], errors[s]);
    return total(errors[0]);
}

/* v[code_place(arange(n))] = round(scale * x), within ±32767. n is a multiple of CODE_ALIGNMENT. */
KERNEL void round_words(const double *x, double scale, ptrdiff_t n, int16_t *v)
{
    for (ptrdiff_t first = 0; first < n; first += CODE_ALIGNMENT) {
        int16_t *evens = v + code_place(first), *odds = evens + CODE_BLOCK / 2;
        for (int i = 0; i < CODE_ALIGNMENT / 2; i++) { /* the shift makes truncation a floor */
            double even = x[first + 2 * i] * scale + 32768.5;
            double odd = x[first + 2 * i + 1] * scale + 32768.5;
            even = even == even ? even : 32768.5; /* a wild step's NaN has no integer */
            odd = odd == odd ? odd : 32768.5;
            evens[i] = (int16_t)((int)even - 32768);
            odds[i] = (int16_t)((int)odd - 32768);
        }
    }
}

/* 127 * 32767 * 512 is just under 2**31. */
#define CODE_RUN 512

/* out = codes.reshape(-1, n)[columns] @ v, exactly. A column is read to the end of its last block,
 * where v is zero. */
KERNEL void code_dots(const int8_t *codes, ptrdiff_t n, const int *columns, ptrdiff_t m,
                      const int16_t *v, double *out)
{
    for (ptrdiff_t c = 0; c < m; c += 4) {
        /* The columns are too short and scattered for the hardware to foresee. */
        const int8_t *group[4], *later[4];
        for (int i = 0; i < 4; i++) {
            group[i] = codes + n * columns[MIN(c + i, m - 1)];
            later[i] = codes + n * columns[MIN(c + i + (n > CODE_RUN ? 4 : 20), m - 1)];
        }
        double sums[4] = {0, 0, 0, 0};
        for (ptrdiff_t start = 0; start < n; start += CODE_RUN)
            code_dot4(group, later, v, start, MIN(start + CODE_RUN, n), sums);
        if (c + 4 <= m)
            memcpy(out + c, sums, sizeof sums);
        else
            memcpy(out + c, sums, (m - c) * sizeof(double));
    }
}

/* codes @ v, in single precision. n is a multiple of CODE_ALIGNMENT. */
KERNEL double code_dot(const int8_t *codes, const float *v, ptrdiff_t n)
{
    singles sums[4] = {splat_singles(0), splat_singles(0), splat_singles(0), splat_singles(0)};
    ptrdiff_t i = 0;
    for (; i + 4 * SINGLES <= n; i += 4 * SINGLES)
        for (int s = 0; s < 4; s++)
            sums[s] = code_mul_add(codes + i + s * SINGLES, load_singles(v + i + s * SINGLES),
                                   sums[s]);
    for (; i < n; i += SINGLES)
        sums[0] = code_mul_add(codes + i, load_singles(v + i), sums[0]);
    return total(add(add(widen(sums[0]), widen(sums[1])), add(widen(sums[2]), widen(sums[3]))));
}

/* v -= step * codes */
KERNEL void code_subtract(const int8_t *codes, float step, ptrdiff_t n, float *v)
{
    for (ptrdiff_t i = 0; i < n; i += SINGLES)
        store_singles(v + i, code_mul_add(codes + i, splat_singles(-step), load_singles(v + i)));
}

/* bounds = kept * bounds + distance * norms; crossed = flatnonzero(bounds > level * unit).
 * A NULL unit is 1. Return len(crossed). */
KERNEL ptrdiff_t grow_bounds(double *bounds, double kept, const double *norms, double distance,
                             const double *unit, double level, ptrdiff_t p, int *crossed)
{
    /* The set bits of each mask of four, so that listing them takes no branch. */
    static const int set_bits[16][4] = {
        {0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const int bit_count[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    ptrdiff_t count = 0, j = 0;
    for (; j + 8 <= p; j += 8) {
        unsigned mask = 0;
        for (int i = 0; i < 8; i += WIDTH) {
            vec grown = mul_add(splat(kept), load(bounds + j + i),
                                mul(splat(distance), load(norms + j + i)));
            store(bounds + j + i, grown);
            mask |= greater(grown, mul(splat(level), unit ? load(unit + j + i) : splat(1))) << i;
        }
        for (int half = 0; half < 8; half += 4, mask >>= 4) {
            for (int i = 0; i < 4; i++)
                crossed[count + i] = (int)j + half + set_bits[mask & 15][i];
            count += bit_count[mask & 15];
        }
    }
    for (; j < p; j++) {
        bounds[j] = kept * bounds[j] + distance * norms[j];
        if (bounds[j] > level * (unit ? unit[j] : 1))
            crossed[count++] = (int)j;
    }
    return count;
}
