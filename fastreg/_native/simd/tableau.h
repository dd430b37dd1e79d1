/* A path on a Gram matrix of a few vectors' width; see path/tableau.pxi. */

/* Gauss-Jordan elimination in the support's columns. Return whether they are independent.
 * With the two rows after theirs, constant - l1_level * rate is then w in the support, and the
 * correlation outside it. */
INLINE int eliminate_support(Tableau *q, ptrdiff_t width)
{
    static const double one_hot[2 * TABLEAU_SIDE] = {[TABLEAU_SIDE] = 1};
    const ptrdiff_t k = q->k;
    for (ptrdiff_t a = 0; a < k + 2; a++) {
        const double *from = a < k ? q->gram[q->support[a]] : a == k ? q->xy : q->pull;
        for (ptrdiff_t i = 0; i < width; i += WIDTH)
            store(q->rows[a] + i, load(from + i));
    }
    for (ptrdiff_t a = 0; a < k; a++) {
        const int j = q->support[a];
        const double pivot = q->rows[a][j] + q->l2_level * q->l2[j], inverse = 1 / pivot;
        vec kept[TABLEAU_SIDE / WIDTH], step[TABLEAU_SIDE / WIDTH];
        if (!(pivot > LEAST_PIVOT * q->gram[j][j]))
            return 0;
        for (ptrdiff_t v = 0; v < width / WIDTH; v++) {
            vec is_pivot = load(one_hot + TABLEAU_SIDE - j + v * WIDTH);
            kept[v] = sub(splat(1), is_pivot);
            step[v] = sub(is_pivot, mul(kept[v], load(q->rows[a] + v * WIDTH)));
        }
        for (ptrdiff_t b = a + 1; b < k + 2; b++) {
            double *row = q->rows[b];
            vec share = splat(row[j] * inverse);
            for (ptrdiff_t v = 0; v < width / WIDTH; v++, row += WIDTH)
                store(row, mul_add(share, step[v], mul(kept[v], load(row))));
        }
    }
    return 1;
}

/* Write w. Return the column whose condition fails first as the L1 level falls to its present
 * value, or -1 if all hold. */
INLINE int first_to_fail(Tableau *q, ptrdiff_t width)
{
    const double *constant = q->rows[q->k], *rate = q->rows[q->k + 1];
    uint32_t failed = 0;
    for (ptrdiff_t i = 0; i < width; i += WIDTH) {
        vec value = mul_add(splat(-q->l1_level), load(rate + i), load(constant + i));
        vec score = larger(mul(value, load(q->rise + i)), mul(value, load(q->fall + i)));
        vec is_out = load(q->is_out + i), allowed = splat(q->l1_level * (1 + q->margin));
        failed |= (uint32_t)greater(score, mul(allowed, is_out)) << i;
        store(q->w + i, mul(value, sub(splat(1), is_out)));
    }
    int first = -1;
    double highest = -INFINITY;
    for (int j = 0; failed; j++, failed >>= 1)
        if (failed & 1) {
            double side = constant[j] > q->l1_level * rate[j] ? q->rise[j] : q->fall[j];
            double closing = q->is_out[j] + side * rate[j];
            double level = closing > 0 ? side * constant[j] / closing : INFINITY;
            if (!(level <= highest))
                first = j, highest = level;
        }
    return first;
}

/* Let a column enter the support, or leave it. */
INLINE void exchange_column(Tableau *q, int j)
{
    const int enters = q->is_out[j] != 0;
    const double sign = q->rows[q->k][j] > q->l1_level * q->rows[q->k + 1][j] ? 1 : -1;
    q->is_out[j] = !enters, q->pull[j] = enters ? sign * q->l1[j] : 0;
    q->rise[j] = enters ? -sign : q->up[j], q->fall[j] = enters ? -sign : q->down[j];
    q->k = 0;
    for (int i = 0; i < q->p; i++)
        q->support[q->k] = i, q->k += q->is_out[i] == 0;
}

/* The gap of w, less its rounding, from the Gram matrix itself. As in `settle`, the L2 term counts
 * as further rows of X. */
INLINE double tableau_gap(Tableau *q, ptrdiff_t width)
{
    vec sums[4] = {splat(0), splat(0), splat(0), splat(0)}, scale = splat(0), most = splat(0);
    for (ptrdiff_t i = 0; i < width; i += WIDTH) {
        vec xy = load(q->xy + i), slope = xy, w = load(q->w + i);
        for (ptrdiff_t a = 0; a < q->k; a++)
            slope = mul_add(splat(-q->w[q->support[a]]), load(q->gram[q->support[a]] + i), slope);
        vec shrinkage = mul(mul(splat(q->l2_level), load(q->l2 + i)), w);
        vec size = max_abs(splat(0), w);
        sums[0] = mul_add(w, add(xy, slope), sums[0]), slope = sub(slope, shrinkage);
        sums[1] = mul_add(w, shrinkage, sums[1]), sums[2] = mul_add(w, slope, sums[2]);
        sums[3] = mul_add(size, load(q->l1 + i), sums[3]);
        scale = mul_add(size, load(q->norm + i), scale);
        most = larger(most, larger(mul(slope, load(q->up + i)), mul(slope, load(q->down + i))));
    }
    double totals[4], t = q->l1_level / MAX(largest(most), q->l1_level);
    total4(sums, totals);
    const double ridge = totals[1] / 2, along = totals[2], l1_term = q->l1_level * totals[3];
    q->loss = MAX(q->y_square - totals[0], 0) / 2, q->penalty = l1_term + ridge;
    q->scale = total(scale);
    return (1 - t) * (1 - t) * (q->loss + ridge) + fabs(l1_term - t * along);
}

INLINE double follow_as(Tableau *q, ptrdiff_t width)
{
    for (q->steps = 1; q->steps <= q->most_steps; q->steps++) {
        if (!q->is_eliminated && !eliminate_support(q, width))
            break;
        const int j = first_to_fail(q, width);
        q->is_eliminated = j < 0 && q->l2_level == 0;
        if (j < 0)
            return tableau_gap(q, width);
        exchange_column(q, j);
    }
    return INFINITY;
}

/* Move to the present levels, and return the gap; or infinity. A constant width unrolls the rows. */
KERNEL double follow_tableau(Tableau *q)
{
    return q->width <= 8    ? follow_as(q, 8)
           : q->width == 16 ? follow_as(q, 16)
           : q->width == 24 ? follow_as(q, 24)
                            : follow_as(q, 32);
}
