/* Elastic nets of a few columns, for TINY_LANES targets side by side, by block principal pivoting
 * (Júdice and Pires 1994). A coefficient is either fixed, at 0 or at a bound, or free within a range
 * on which the penalty is smooth. No lane's result depends on another's. */
#include <float.h>

#define EACH_LANE for (int l = 0; l < TINY_LANES; l++)
#define BLOCK_PIVOTS 6 /* after these, one coefficient changes at a time, which cannot cycle */
#define MOST_PIVOTS 24

typedef double across[TINY_LANES];

typedef struct {
    across xy[TINY_SIDE], w[TINY_SIDE], correlation[TINY_SIDE];
    across low[TINY_SIDE], high[TINY_SIDE]; /* equal where it is fixed */
    across pull[TINY_SIDE];                 /* the slope of the L1 term within that range */
    across factor[TINY_SIDE * (TINY_SIDE + 1) / 2];
    across alpha, y_centre, y_square, y_norm, has_changed, pivots;
} Pivoting;

INLINE void read_tiny(const ptrdiff_t *places, const char *row, across y)
{
    EACH_LANE y[l] = *(const double *)(row + places[l]);
}

INLINE void start_tiny(const Tiny *tiny, const Targets *targets, ptrdiff_t first, Pivoting *s)
{
    _Alignas(64) across y, origin = {0}, offset = {0};
    ptrdiff_t places[TINY_LANES], p = tiny->p;
    EACH_LANE {
        ptrdiff_t t = MIN(first + l, targets->count - 1);
        places[l] = t * targets->stride, s->alpha[l] = targets->alpha[t];
    }
    if (tiny->has_intercept) {
        read_tiny(places, targets->y + tiny->rows[tiny->heaviest], origin);
        for (ptrdiff_t i = 0; i < tiny->n; i++) {
            double weight = tiny->weights[i];
            read_tiny(places, targets->y + tiny->rows[i], y);
            EACH_LANE offset[l] += weight * (y[l] - origin[l]);
        }
    }
    EACH_LANE s->y_centre[l] = origin[l] + offset[l], s->y_square[l] = s->pivots[l] = 0;
    for (ptrdiff_t j = 0; j < p; j++)
        EACH_LANE s->xy[j][l] = s->w[j][l] = s->low[j][l] = s->high[j][l] = s->pull[j][l] = 0;
    for (ptrdiff_t i = 0; i < tiny->n; i++) {
        double weight = tiny->weights[i];
        read_tiny(places, targets->y + tiny->rows[i], y);
        EACH_LANE {
            double centred = y[l] - origin[l] - offset[l];
            y[l] = weight * centred, s->y_square[l] += y[l] * centred;
        }
        for (ptrdiff_t j = 0; j < p; j++) {
            double x = tiny->columns[j * tiny->n + i];
            EACH_LANE s->xy[j][l] += x * y[l];
        }
    }
    EACH_LANE s->y_norm[l] = sqrt(s->y_square[l]);
}

/* correlation = xy - gram @ w */
INLINE void correlate_tiny(const Tiny *tiny, Pivoting *s)
{
    for (ptrdiff_t j = 0; j < tiny->p; j++) {
        _Alignas(64) across sum;
        EACH_LANE sum[l] = s->xy[j][l];
        for (ptrdiff_t k = 0; k < tiny->p; k++) {
            double product = tiny->gram[j * tiny->p + k];
            EACH_LANE sum[l] -= product * s->w[k][l];
        }
        EACH_LANE s->correlation[j][l] = sum[l];
    }
}

/* Fix what has left its range, and free what wants to move. Return whether any lane changed. */
INLINE int pivot_tiny(const Tiny *tiny, double most_changes, Pivoting *s)
{
    EACH_LANE s->has_changed[l] = 0;
    for (ptrdiff_t j = 0; j < tiny->p; j++) {
        const TinyColumn c = tiny->each[j];
        EACH_LANE {
            double w = s->w[j][l], low = s->low[j][l], high = s->high[j][l];
            double l1 = s->alpha[l] * c.l1, noise = 8 * DBL_EPSILON * c.norm * s->y_norm[l];
            double slope = s->correlation[j][l] - s->alpha[l] * c.l2 * w;
            double above = w >= 0 ? l1 : -l1, below = w <= 0 ? -l1 : l1;
            double up = w < c.upper ? slope - above : 0, down = w > c.lower ? below - slope : 0;
            double pull = up > down ? above : below, nearest = MIN(MAX(w, low), high);
            double excess = low < high ? fabs(w - nearest) : MAX(up, down) - noise;
            excess = s->has_changed[l] < most_changes ? excess : 0;
            double least = pull > 0 ? 0 : c.lower, most = pull < 0 ? 0 : c.upper;
            least = low < high ? nearest : least, most = low < high ? nearest : most;
            double kept = s->pull[j][l];
            s->low[j][l] = excess > 0 ? least : low;
            s->high[j][l] = excess > 0 ? most : high;
            s->pull[j][l] = excess > 0 ? pull : kept;
            s->has_changed[l] += excess > 0 ? 1.0 : 0.0;
        }
    }
    vec any = splat(0);
    for (int l = 0; l < TINY_LANES; l += WIDTH)
        any = add(any, load(s->has_changed + l));
    EACH_LANE s->pivots[l] += MIN(s->has_changed[l], 1.0);
    return greater(any, splat(0)) != 0;
}

/* Minimise over the free coefficients, by L D Lᵀ with 1 / D on the diagonal and 0 for fixed ones. */
INLINE void minimise_tiny(const Tiny *tiny, Pivoting *s)
{
    ptrdiff_t p = tiny->p;
    _Alignas(64) across scaled[TINY_SIDE], steps[TINY_SIDE], sum;
    for (ptrdiff_t j = 0; j < p; j++)
        EACH_LANE s->w[j][l] = s->low[j][l] < s->high[j][l] ? 0 : s->low[j][l];
    if (tiny->has_far_bounds)
        correlate_tiny(tiny, s);
    across *slopes = tiny->has_far_bounds ? s->correlation : s->xy, *row = s->factor;
    for (ptrdiff_t i = 0; i < p; row += ++i) {
        across *earlier = s->factor;
        for (ptrdiff_t j = 0; j <= i; earlier += ++j) {
            double product = tiny->gram[i * p + j], l2 = tiny->each[i].l2;
            EACH_LANE sum[l] = product;
            for (ptrdiff_t k = 0; k < j; k++)
                EACH_LANE sum[l] -= scaled[k][l] * earlier[k][l];
            if (j < i) {
                EACH_LANE scaled[j][l] = sum[l], sum[l] *= earlier[j][l];
            } else {
                EACH_LANE sum[l] = (s->low[i][l] < s->high[i][l] ? 1.0 : 0.0)
                                   / (sum[l] + s->alpha[l] * l2);
            }
            EACH_LANE row[j][l] = sum[l];
        }
        EACH_LANE sum[l] = slopes[i][l] - s->pull[i][l];
        for (ptrdiff_t k = 0; k < i; k++)
            EACH_LANE sum[l] -= scaled[k][l] * steps[k][l];
        EACH_LANE steps[i][l] = sum[l] * row[i][l];
    }
    for (ptrdiff_t i = p - 1; i >= 0; i--) {
        row -= i + 1;
        EACH_LANE sum[l] = steps[i][l], s->w[i][l] += sum[l];
        for (ptrdiff_t k = 0; k < i; k++)
            EACH_LANE steps[k][l] -= row[k][l] * sum[l];
    }
    correlate_tiny(tiny, s);
}

/* With v the least subgradient, the dual point r - X G⁻¹v has a gap of vᵀG⁻¹v / 2. */
INLINE void finish_tiny(const Tiny *tiny, const Targets *targets, ptrdiff_t first, Pivoting *s)
{
    _Alignas(64) across scale, objective, intercept, gap = {0};
    ptrdiff_t p = tiny->p;
    EACH_LANE scale[l] = s->y_norm[l], objective[l] = s->y_square[l] / 2;
    EACH_LANE intercept[l] = s->y_centre[l];
    for (ptrdiff_t j = 0; j < p; j++) {
        const TinyColumn c = tiny->each[j];
        EACH_LANE {
            double w = s->w[j][l], size = fabs(w);
            scale[l] += size * c.norm, intercept[l] -= w * c.centre;
            objective[l] += s->alpha[l] * size * (c.l1 + c.l2 * size / 2)
                            - w * (s->xy[j][l] + s->correlation[j][l]) / 2;
        }
    }
    for (ptrdiff_t j = 0; j < p; j++) {
        const TinyColumn c = tiny->each[j];
        double inverse = 1 / c.norm;
        EACH_LANE {
            double slope = s->correlation[j][l] - s->alpha[l] * c.l2 * s->w[j][l] - s->pull[j][l];
            slope = s->low[j][l] < s->high[j][l] ? fabs(slope) * inverse : 0;
            slope += 16 * DBL_EPSILON * scale[l];
            gap[l] += slope * slope;
        }
    }
    EACH_LANE gap[l] = gap[l] * tiny->inverse_trace / 2 + DBL_EPSILON * scale[l] * scale[l];
    for (ptrdiff_t l = 0, t = first; l < MIN(TINY_LANES, targets->count - first); l++, t++) {
        /* With unpenalised columns the null objective is unknown, but no less than this one. */
        double null = tiny->has_unpenalised ? objective[l] : s->y_square[l] / 2;
        targets->converged[t] = !s->has_changed[l] & (4 * gap[l] <= tiny->tol * null);
        targets->intercept[t] = intercept[l], targets->gap[t] = gap[l];
        targets->n_iter[t] = (int64_t)s->pivots[l];
        for (ptrdiff_t j = 0; j < p; j++)
            targets->coef[t * p + j] = s->w[j][l];
    }
}

/* Solve up to TINY_LANES targets from `first`. One that has not converged is left to the caller. */
KERNEL void solve_tiny(const Tiny *tiny, const Targets *targets, ptrdiff_t first)
{
    _Alignas(64) Pivoting s;
    start_tiny(tiny, targets, first, &s);
    memcpy(s.correlation, s.xy, tiny->p * sizeof(across));
    for (int i = 0; pivot_tiny(tiny, i < BLOCK_PIVOTS ? TINY_SIDE : 1, &s) && i < MOST_PIVOTS; i++)
        minimise_tiny(tiny, &s);
    finish_tiny(tiny, targets, first, &s);
}
