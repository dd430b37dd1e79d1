/* Shuffled sweeps over sparse columns in single precision; see methods/momentum.pxi.
 *
 * table.h includes this twice. A `pack` is one float, and then the eight lanes of an `octet`.
 */

#define LINES_AHEAD 12
#if LANES == 1
#define pack float
#define OWN(name) name##_single
#else
#define pack octet
#define OWN(name) name##_octet
#endif

INLINE ptrdiff_t OWN(row_of)(const char *four, int i, int is_narrow)
{
    const char *rows = four + 4 * sizeof(float);
    return LANES * (ptrdiff_t)(is_narrow ? ((const uint16_t *)rows)[i] : ((const uint32_t *)rows)[i]);
}

#define EACH_ENTRY(span, statement)                                                                \
    for (const char *four = entries + (span).first * size, *end = four + (span).count * size;      \
         four < end; four += size)                                                                 \
        for (int i = 0; i < 4; i++) {                                                              \
            pack x = OWN(splat)(((const float *)four)[i]);                                         \
            ptrdiff_t row = OWN(row_of)(four, i, is_narrow);                                       \
            statement;                                                                             \
        }
#define SUM_OF(sums) OWN(add)(OWN(add)(sums[0], sums[1]), OWN(add)(sums[2], sums[3]))
#define FIELD(name) OWN(load)(own + name * LANES)

/* now, earlier = now + momentum * (now - earlier), now */
INLINE void OWN(extrapolate)(float *restrict now, float *restrict earlier, ptrdiff_t n,
                             pack momentum)
{
    for (ptrdiff_t i = 0; i < n * LANES; i += LANES) {
        pack at = OWN(load)(now + i);
        OWN(store)(now + i, OWN(mul_add)(momentum, OWN(sub)(at, OWN(load)(earlier + i)), at));
        OWN(store)(earlier + i, at);
    }
}

INLINE void OWN(sweep_as)(Shuffled *work, int is_narrow, int is_weighted)
{
    const char *entries = work->entries;
    const ptrdiff_t size = four_size(is_narrow), m = work->active;
    Span *order = work->order;
    ptrdiff_t kept = 0;
    const float *weights = work->weights, *limits = work->limits;
    float *records = work->records, *residual = work->residual;
    const pack zero = OWN(splat)(0), momentum = OWN(load)(work->momentum);
    const pack total = OWN(load)(work->total);
    OWN(extrapolate)(residual, work->earlier, work->n + 1, momentum);
    pack sum = OWN(load)(residual + work->n * LANES), energy = zero, along = zero;
    for (ptrdiff_t c = 0; c < m; c++) {
        const Span span = order[c], ahead = order[MIN(c + 6, m - 1)];
        const ptrdiff_t last_line = ahead.count * size;
        for (int line = 0; line < LINES_AHEAD; line++)
            PREFETCH(entries + ahead.first * size + MIN(64 * line, last_line));
        for (int line = 0; line < (LANES + 1) / 2; line++)
            PREFETCH(records + ahead.place * N_FIELDS * LANES + 16 * line);
        float *own = records + (ptrdiff_t)span.place * N_FIELDS * LANES;
        pack sums[4] = {zero, zero, zero, zero};
        EACH_ENTRY(span, {
            if (!i && end - four > 64 * LINES_AHEAD)
                PREFETCH(four + 64 * LINES_AHEAD);
            sums[i] = OWN(mul_add)(x, OWN(load)(residual + row), sums[i]);
        })
        pack last = FIELD(STEP), mean = FIELD(MEAN), square = FIELD(SQUARE);
        pack from = OWN(mul_add)(momentum, OWN(sub)(last, FIELD(EARLIER_STEP)), last);
        pack slope = OWN(sub)(OWN(mul_add)(square, from, SUM_OF(sums)), OWN(mul)(mean, sum));
        pack above = OWN(mul)(OWN(add)(slope, FIELD(SLOPE_ABOVE)), FIELD(INVERSE));
        pack below = OWN(mul)(OWN(add)(slope, FIELD(SLOPE_BELOW)), FIELD(INVERSE));
        pack to = OWN(lesser)(OWN(larger)(above, FIELD(KINK)), below);
        if (limits) {
            to = OWN(larger)(to, OWN(splat)(limits[2 * (ptrdiff_t)span.place]));
            to = OWN(lesser)(to, OWN(splat)(limits[2 * (ptrdiff_t)span.place + 1]));
        }
        OWN(store)(own + STEP * LANES, to);
        OWN(store)(own + EARLIER_STEP * LANES, last);
        pack back = OWN(sub)(from, to), weighed = OWN(mul)(square, back);
        order[c] = order[kept], order[kept++] = span;
        if (OWN(is_zero)(back)) {
            pack room = OWN(lesser)(OWN(sub)(to, above), OWN(sub)(below, to));
            pack wanted = OWN(mul)(OWN(sub)(below, above), OWN(splat)(work->margin));
            kept -= OWN(is_zero)(OWN(larger)(OWN(sub)(wanted, room), zero));
            continue;
        }
        energy = OWN(mul_add)(weighed, back, energy);
        along = OWN(mul_add)(weighed, OWN(sub)(last, to), along);
        sum = OWN(mul_add)(OWN(mul)(mean, total), back, sum);
        EACH_ENTRY(span, {
            x = is_weighted ? OWN(mul)(x, OWN(load)(weights + row)) : x;
            OWN(store)(residual + row, OWN(mul_add)(x, back, OWN(load)(residual + row)));
        })
    }
    OWN(store)(residual + work->n * LANES, sum);
    work->active = kept;
    OWN(store)(work->energy, energy);
    OWN(store)(work->along, along);
}

/* Extrapolate by `momentum`, and minimise over each active column in `order`. A zero that is
 * `margin` short of entering, as a share of its kink's width, goes behind the active ones. */
KERNEL void OWN(sweep)(Shuffled *work)
{
    if (work->is_narrow)
        work->weights ? OWN(sweep_as)(work, 1, 1) : OWN(sweep_as)(work, 1, 0);
    else
        work->weights ? OWN(sweep_as)(work, 0, 1) : OWN(sweep_as)(work, 0, 0);
}

/* Write each column's weighted sum to MEAN, and its weighted sum of squares to SQUARE. */
KERNEL void OWN(weigh)(Shuffled *work)
{
    const char *entries = work->entries;
    const int is_narrow = work->is_narrow;
    const ptrdiff_t size = four_size(is_narrow);
    const pack zero = OWN(splat)(0);
    for (ptrdiff_t c = 0; c < work->m; c++) {
        float *own = work->records + c * N_FIELDS * LANES;
        pack sums[4] = {zero, zero, zero, zero}, squares[4] = {zero, zero, zero, zero};
        EACH_ENTRY(work->spans[c], {
            pack weighted = OWN(mul)(x, OWN(load)(work->weights + row));
            sums[i] = OWN(add)(sums[i], weighted);
            squares[i] = OWN(mul_add)(weighted, x, squares[i]);
        })
        OWN(store)(own + MEAN * LANES, SUM_OF(sums));
        OWN(store)(own + SQUARE * LANES, SUM_OF(squares));
    }
}

/* out += X @ STEP */
KERNEL void OWN(image)(const Shuffled *work, float *out)
{
    const char *entries = work->entries;
    const int is_narrow = work->is_narrow;
    const ptrdiff_t size = four_size(is_narrow);
    for (ptrdiff_t c = 0; c < work->m; c++) {
        const float *own = work->records + c * N_FIELDS * LANES;
        pack step = FIELD(STEP);
        if (!OWN(is_zero)(step))
            EACH_ENTRY(work->spans[c],
                       OWN(store)(out + row, OWN(mul_add)(x, step, OWN(load)(out + row))))
    }
}

#undef EACH_ENTRY
#undef FIELD
#undef LANES
#undef OWN
#undef SUM_OF
#undef pack
