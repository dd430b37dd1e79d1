/* The active-set method on a small Gram matrix, one column at a time and with nothing between the
 * steps. With the support and its signs fixed, the solution is one solve away. */
#include <float.h>

#define LEAST_PIVOT 1e-7 /* of a column's square: there is no damping here */

/* slope = xy - gram[:, columns] @ values. The last vectors overlap, so none is partial. */
INLINE void settle_slopes(Settling *q, const double *xy)
{
    ptrdiff_t p = q->p;
    for (ptrdiff_t j = 0; j < p && p < WIDTH; j++) {
        q->slope[j] = xy[j];
        for (ptrdiff_t a = 0; a < q->k; a++)
            q->slope[j] -= q->values[a] * q->gram[q->columns[a] * p + j];
    }
    for (ptrdiff_t j = 0; j < p && p >= WIDTH; j += 8 * WIDTH) {
        ptrdiff_t at[8];
        vec sums[8];
        for (int v = 0; v < 8; v++)
            at[v] = MIN(j + v * WIDTH, p - WIDTH), sums[v] = load(xy + at[v]);
        for (ptrdiff_t a = 0; a < q->k; a++) {
            const double *row = q->gram + q->columns[a] * p;
            vec step = splat(-q->values[a]);
            for (int v = 0; v < 8; v++)
                sums[v] = mul_add(step, load(row + at[v]), sums[v]);
        }
        for (int v = 0; v < 8; v++)
            store(q->slope + at[v], sums[v]);
    }
}

INLINE vec settle_scores(const Settling *q, ptrdiff_t j)
{
    vec slope = load(q->slope + j);
    return larger(mul(slope, load(q->up + j)), mul(slope, load(q->down + j)));
}

/* The L1 level that would hold every other column at zero. Name the first that needs it. */
INLINE double settle_worst(const Settling *q, double level, int *column)
{
    vec most = splat(0);
    for (ptrdiff_t j = 0; j < q->p; j += WIDTH)
        most = larger(most, settle_scores(q, j));
    double worst = largest(most);
    for (ptrdiff_t j = 0; worst > level && j < q->p; j += WIDTH) {
        unsigned ties = ~greater(splat(worst), settle_scores(q, j)) & ((1u << WIDTH) - 1);
        for (; ties && !(ties & 1); ties >>= 1)
            j++;
        if (ties) {
            *column = (int)j;
            break;
        }
    }
    return worst;
}

INLINE int settle_factor(Settling *q)
{
    for (ptrdiff_t a = 0; a < q->k; a++) {
        const double *row = q->gram + q->columns[a] * q->p;
        for (ptrdiff_t b = 0; b <= a; b++)
            q->packed[packed_row(a) + b] = row[q->columns[b]];
        q->work[a] = q->l2_level * q->l2[q->columns[a]] + DBL_MIN;
    }
    small_cholesky(q->packed, q->work, q->k, q->triangle);
    for (ptrdiff_t a = 0; a < q->k; a++) {
        double inverse = q->triangle[packed_row(a) + a], square = q->square[q->columns[a]];
        if (!(square > 0 && LEAST_PIVOT * square * inverse * inverse < 1))
            return 0;
    }
    return 1;
}

INLINE double settle_pull(const Settling *q, const double *xy, ptrdiff_t a)
{
    return xy[q->columns[a]] - q->signs[a] * q->l1_level * q->l1[q->columns[a]];
}

INLINE int settle_append(Settling *q, const double *xy, int j, double *half)
{
    ptrdiff_t k = q->k;
    double *row = q->triangle + packed_row(k);
    for (ptrdiff_t a = 0; a < k; a++)
        row[a] = q->gram[j * q->p + q->columns[a]];
    forward(q->triangle, k, &row, 1);
    double pivot = q->square[j] - dot(row, row, k) + q->l2_level * q->l2[j];
    if (!(q->square[j] > 0 && pivot > LEAST_PIVOT * q->square[j]))
        return 0;
    q->columns[k] = j, q->values[k] = 0, q->signs[k] = q->slope[j] > 0 ? 1 : -1;
    row[k] = 1 / sqrt(pivot);
    half[k] = (settle_pull(q, xy, k) - dot(row, half, k)) * row[k];
    q->k++, q->updates++;
    return 1;
}

/* Go towards `goal` until a coefficient reaches zero. Return its place, or -1 if none does. */
INLINE ptrdiff_t settle_step(Settling *q, const double *goal)
{
    ptrdiff_t blocked = -1;
    double length = INFINITY;
    for (ptrdiff_t a = 0; a < q->k; a++)
        if (!(goal[a] * q->signs[a] > 0)) {
            double share = q->values[a] ? q->values[a] / (q->values[a] - goal[a]) : 0;
            if (!(share >= length))
                length = share, blocked = a;
        }
    for (ptrdiff_t a = 0; a < q->k; a++)
        q->values[a] = blocked < 0 ? goal[a] : q->values[a] + length * (goal[a] - q->values[a]);
    return blocked;
}

/* Return the duality gap, less its rounding; or infinity, with the support as far as it got. */
KERNEL double settle(Settling *q, const double *xy, double y_square)
{
    double half[SMALL_SIDE], goal[SMALL_SIDE], *half_solved = half;
    if (!q->is_factored && !settle_factor(q))
        return INFINITY;
    for (ptrdiff_t a = 0; a < q->k; a++)
        half[a] = settle_pull(q, xy, a);
    forward(q->triangle, q->k, &half_solved, 1);
    while (q->steps < q->most_steps) {
        q->steps += q->k > 0;
        for (ptrdiff_t a = 0; a < q->k; a++)
            goal[a] = half[a];
        backward(q->triangle, q->k, goal);
        ptrdiff_t blocked = settle_step(q, goal);
        if (blocked >= 0) {
            drop_row(q->triangle, q->k, blocked, half, q->work);
            q->k--, q->updates++;
            for (ptrdiff_t a = blocked; a < q->k; a++) {
                q->columns[a] = q->columns[a + 1];
                q->values[a] = q->values[a + 1], q->signs[a] = q->signs[a + 1];
            }
            continue;
        }
        settle_slopes(q, xy);
        /* The L2 term counts as further rows of X. Scaled by t, their residual is a dual point. */
        double square = y_square, ridge = 0, along = 0, norm = 0, level = q->l1_level;
        for (ptrdiff_t a = 0; a < q->k; a++) {
            int j = q->columns[a];
            double w = q->values[a], shrinkage = q->l2_level * q->l2[j] * w;
            double slope = q->slope[j] - shrinkage;
            square -= w * (xy[j] + q->slope[j]), ridge += w * shrinkage;
            along += w * slope, norm += fabs(w) * q->l1[j];
            level = MAX(level, MAX(slope * q->up[j], slope * q->down[j]));
            q->slope[j] = 0;
        }
        int j = 0;
        double worst = settle_worst(q, q->l1_level * (1 + q->margin), &j);
        if (!(worst > q->l1_level * (1 + q->margin))) {
            double t = q->l1_level / MAX(level, worst);
            q->loss = MAX(square, 0) / 2;
            return (1 - t) * (1 - t) * (q->loss + ridge / 2) + fabs(q->l1_level * norm - t * along);
        }
        if (q->k == SMALL_SIDE || !settle_append(q, xy, j, half))
            break;
    }
    return INFINITY;
}
