"""Whether the penalty still holds back a column that the data call for.

With weights s and the residual r, z = |Σ s·x·r| / √Σ(s·x·r)² is the score test of a centred column
x, with a sandwich variance (White 1980), which a column of few rows cannot pass by one outlier.
The column is held back while z exceeds √(2 ln 2p) + 1, which noise hardly ever does.
"""

cdef double SMALL_SCALE = 1.0 / 30  # of the scale of the first column to enter
cdef double LEAST_DEVIANCE = 1e-6  # of the null's: a fit that leaves less holds nothing back

cdef enum:
    MOST_TESTED = 32  # columns, chosen by their plain scores


# What the test needs of the present fit.
cdef struct Test:
    double threshold
    double error  # of a correlation over its column's norm, if all rows had the same variance
    bint by_counts  # the variance that the loss implies may stand in for the sandwich's
    Residual rows
    double* residual  # NULL until it is needed
    double* variance
    double* column


cdef double release_alpha(Solver* s, double alpha, bint any_scale) except -1 nogil:
    """Where z falls to 1 for the columns held back now that would still be at `alpha`; or inf.

    Unless `any_scale`, only columns on a small scale count.
    """
    cdef Pool pool = Pool(first=NULL)
    cdef double largest = INFINITY if any_scale else SMALL_SCALE * s.null.first_scale
    if not (s.null.least_scale < largest and s.certificate.loss > LEAST_DEVIANCE * s.null.loss > 0):
        return INFINITY
    catch_up(s)
    try:
        return test_columns(s, alpha, largest,
                            any_scale and has_counts(s), &pool)
    finally:
        release(&pool)


cdef inline bint has_counts(const Solver* s) noexcept nogil:
    return s.options.loss != NULL and s.options.loss.has_counts


cdef double last_chance(const Solver* s) noexcept nogil:
    """An alpha at which even noise would let the column on the least scale enter."""
    return open_test(s, False).error * s.null.least_scale / s.options.l1_ratio / 4


cdef double test_columns(Solver* s, double alpha, double largest, bint by_counts,
                         Pool* pool) except -1 nogil:
    cdef Test test = open_test(s, by_counts)
    cdef Py_ssize_t i, j, count = 0, p = s.design.p
    cdef int* columns = integers(pool, p)
    cdef double correlation, error, norm, least = INFINITY, level = alpha * s.options.l1_ratio
    # A loss's rows differ in variance, so there the plain score is only a rough guide.
    cdef double least_score = test.threshold * (
        test.error if s.hessian.is_constant else test.error / 4 if not by_counts
        else min(test.error / 4, sqrt(s.hessian.scale / s.design.weighting.count)))
    for j in range(p):
        columns[count] = j
        count += (s.l1[j] > 0 and can_move(s, j) and scale_seen(s, j) < largest
                  and (s.l2_level > 0 or level > least_score * scale_seen(s, j)))
    cdef double* scores = doubles(pool, 2 * count)
    s.screening.ops.bounds(s.screening, columns, count, scores)
    for i in range(count):
        norm = sqrt(s.design.weighting.square[columns[i]])
        if alpha * penalty_slope(s, columns[i], scores[i]) <= least_score * norm:
            scores[i] = 0
        scores[i] = scores[count + i] = scores[i] / norm
    if count > MOST_TESTED:
        least_score = max(least_score, kth_largest(scores + count, count, MOST_TESTED + 1)
                          * (1 - 4 * DBL_EPSILON))
    cdef Py_ssize_t tested = 0
    for i in range(count):
        if not scores[i] > least_score or tested > 2 * MOST_TESTED:
            continue
        tested += 1
        error = standard_error(s, &test, columns[i], &correlation, pool)
        if fabs(correlation) > test.threshold * error and may_move(s, columns[i], correlation):
            least = min(least, error / penalty_slope(s, columns[i], fabs(correlation)))
    return least if least * test.threshold < alpha else INFINITY


cdef Test open_test(const Solver* s, bint by_counts) noexcept nogil:
    cdef const Weighting* rows = &s.design.weighting
    cdef Test test
    cdef Py_ssize_t i
    cdef double share = 0 if rows.roots else 1.0 / rows.count
    for i in range(rows.count if rows.roots else 0):
        share += (rows.roots[i] * rows.roots[i]) ** 2
    test.threshold = sqrt(2 * log(2.0 * s.design.p)) + 1
    test.error = sqrt(s.datafit.residual_square(s) * share / s.design.n_vectors)
    test.by_counts, test.residual = by_counts, NULL
    return test


cdef inline double coefficient(const Solver* s, int j) noexcept nogil:
    return coordinate_of(s, j).w if s.position[j] >= 0 else 0


cdef inline bint may_move(const Solver* s, int j, double correlation) noexcept nogil:
    return coefficient(s, j) != (upper_bound(s, j) if correlation > 0 else lower_bound(s, j))


cdef inline double penalty_slope(const Solver* s, int j, double correlation) noexcept nogil:
    """For each unit of alpha, once a Newton step has removed this correlation."""
    cdef double ratio = s.options.l1_ratio
    cdef double w = (fabs(coefficient(s, j))
                     + correlation / (s.hessian.usual_scale * s.design.weighting.square[j]))
    return s.l1[j] * (ratio + ((1 - ratio) * column_scale(s, j) * w if ratio < 1 else 0))


cdef double standard_error(Solver* s, Test* test, int j, double* correlation,
                           Pool* pool) except -1 nogil:
    """That of the column's correlation, which is written too."""
    cdef const Weighting* rows = &s.design.weighting
    cdef double plain = test.error * sqrt(rows.square[j]), step = -1
    cdef double sandwich = 0, implied = 0, term
    cdef Py_ssize_t i, n = rows.count, first = j % s.design.n_vectors * n
    # Moments have no rows to look at, and a column of many rows is spared the pass.
    if s.hessian.is_constant and (not s.design.by_rows
                                  or is_widespread(s.design, j, 4 * test.threshold ** 2)):
        s.residual.ops.dots(s.residual, &j, 1, correlation)
        return plain
    if not test.residual:
        open_residual(&test.rows, s.design, s.design.by_rows, pool, s.host)
        test.residual = doubles(pool, 3 * n * s.design.n_vectors)
        test.variance = test.residual + n * s.design.n_vectors
        test.column = test.variance + n * s.design.n_vectors
        s.datafit.read_rows(s, &test.rows, test.residual, test.variance if test.by_counts else NULL)
    image(&test.rows, Entries(columns=&j, values=&step, count=1), test.column)
    correlation[0] = 0
    for i in range(n):
        term = test.column[first + i] * (rows.roots[i] ** 2 if rows.roots else 1.0 / n)
        correlation[0] += term * test.residual[first + i]
        sandwich += (term * test.residual[first + i]) ** 2
        implied += term * term * test.variance[first + i] if test.by_counts else 0
    if s.hessian.is_constant:
        return max(sqrt(sandwich), plain)
    return sqrt(min(sandwich, implied) if test.by_counts else sandwich)


cdef void note_least_scale(Solver* s) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(s.design.p):
        if s.l1[j] and can_move(s, j):
            s.null.least_scale = min(s.null.least_scale, scale_seen(s, j))
