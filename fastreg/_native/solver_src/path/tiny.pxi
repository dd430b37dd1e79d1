"""Many targets of a few columns, side by side in the lanes of a vector: see simd/tiny.h."""


cdef int solve_side_by_side(Solver* s, const Targets* targets,
                            Py_ssize_t row_stride) except -1 nogil:
    """Solve those that can be certified so, and leave the others' `converged` false."""
    cdef Tiny tiny
    cdef Py_ssize_t first = 0
    if not (s.design.gram != NULL and s.design.p <= TINY_SIDE and s.penalty == &elastic_net
            and s.hessian.is_constant and not s.options.relax and is_on(SIDE_BY_SIDE)
            and describe_columns(s, &tiny)):
        return 0
    describe_rows(s, &tiny, row_stride)
    while first < targets.count:
        simd.solve_tiny(&tiny, targets, first)
        spend(s.host, TINY_LANES * tiny.p * (tiny.n + tiny.p * tiny.p + 50))
        first += TINY_LANES
    tally(s.host, TINY_TARGETS, targets.count)
    return 0


cdef int describe_columns(Solver* s, Tiny* tiny) except -1 nogil:
    """Return whether they are far enough from dependent."""
    cdef Py_ssize_t j, p = s.design.p
    cdef TinyColumn* each = <TinyColumn*> allocate(s.pool, p * sizeof(TinyColumn))
    cdef TinyColumn* c
    tiny.p, tiny.gram, tiny.each, tiny.tol = p, s.design.gram, each, s.options.tol
    tiny.has_intercept, tiny.has_unpenalised, tiny.has_far_bounds = s.has_intercept, False, False
    for j in range(p):
        if not s.design.weighting.square[j] > 0:
            return False
        c = each + j
        c.norm, c.centre = sqrt(s.design.weighting.square[j]), s.design.weighting.centre[j]
        c.l1 = c.l2 = c.lower = c.upper = 0
        if can_move(s, j):
            c.l1 = s.l1[j] * s.options.l1_ratio
            c.l2 = s.l1[j] * column_scale(s, j) * (1 - s.options.l1_ratio)
            c.lower, c.upper = lower_bound(s, j), upper_bound(s, j)
        tiny.has_unpenalised |= s.l1[j] == 0
        tiny.has_far_bounds |= -INFINITY < c.lower < 0 or 0 < c.upper < INFINITY
    tiny.inverse_trace = inverse_trace(s, each)
    return tiny.inverse_trace < MOST_TINY_CONDITION


cdef double inverse_trace(Solver* s, const TinyColumn* each) except -1 nogil:
    """Of the columns' correlations. It bounds the largest eigenvalue of their inverse."""
    cdef Py_ssize_t i, j, p = s.design.p
    cdef double* packed = zeros(s.pool, 2 * packed_row(p) + p)
    cdef double* triangle = packed + packed_row(p)
    cdef double* unit = triangle + packed_row(p)
    cdef double trace = 0
    for i in range(p):
        unit[i] = DBL_MIN
        for j in range(i + 1):
            packed[packed_row(i) + j] = s.design.gram[i * p + j] / each[i].norm / each[j].norm
    simd.small_cholesky(packed, unit, p, triangle)
    for i in range(p):
        memset(unit, 0, p * sizeof(double))
        unit[i] = 1
        simd.forward(triangle, p, &unit, 1)
        trace += simd.dot(unit, unit, p)
    return trace


cdef int describe_rows(Solver* s, Tiny* tiny, Py_ssize_t row_stride) except -1 nogil:
    cdef const Weighting* rows = &s.design.weighting
    cdef Py_ssize_t i, n = rows.count
    cdef double* weights = doubles(s.pool, n * (tiny.p + 1))
    cdef Py_ssize_t* places = <Py_ssize_t*> allocate(s.pool, n * sizeof(Py_ssize_t))
    cdef Residual scratch
    cdef double step = -1
    cdef int j
    tiny.n, tiny.heaviest, tiny.rows = n, rows.heaviest, places
    tiny.weights, tiny.columns = weights, weights + n
    for i in range(n):
        weights[i] = rows.roots[i] ** 2 if rows.roots else 1.0 / n
        places[i] = row_stride * (rows.index[i] if rows.index else i)
    open_residual(&scratch, s.design, s.design.by_rows, s.pool, s.host)
    for j in range(tiny.p):
        image(&scratch, Entries(columns=&j, values=&step, count=1), weights + n * (j + 1))
    return 0
