"""The relaxed lasso (Meinshausen 2007): move a solution towards the unpenalised fit on its support.

A second solver does this at alpha = 0, so that one factor follows all of a path's supports.
"""


cdef Solver* relaxer_of(Solver* s) except NULL nogil:
    """The second solver, on the first one's target, with the same cache and Gram matrix."""
    cdef Relaxation* r = s.relaxation
    cdef PathOptions* options
    if not r.solver:
        options = <PathOptions*> allocate(s.pool, sizeof(PathOptions))
        options[0] = s.options[0]
        options.groups, options.penalty, options.l1_ratio = NULL, LASSO, 1
        r.refit = doubles(s.pool, s.design.p + s.design.n_vectors)
        r.solver = open_solver(s.design, options, s.pool, s.host)
        r.solver.has_bounds = True  # by which it holds the columns outside the support at zero
    cdef Solver* relaxer = r.solver
    if not r.has_begun:
        start_target(relaxer, s.target)
        relaxer.null.objective, relaxer.null.loss = s.null.objective, s.null.loss
        relaxer.null.resolution, r.has_begun, r.has_converged = s.null.resolution, True, False
        set_alpha(relaxer, 0)
        share_columns(&relaxer.by_rows, &s.by_rows)
    if s.by_gram.ops and not relaxer.by_gram.ops:
        adopt_gram(relaxer, s.by_gram.design)
    return relaxer


cdef int relax_point(Solver* s, Output* path, double share, Output* out) except -1 nogil:
    """Take the last point off `path`, and append it to `out`, which may be the same, relaxed."""
    cdef Solver* relaxer = relaxer_of(s)
    cdef Relaxation* r = s.relaxation
    cdef Point penalised = path.points[path.n_points - 1]
    cdef Py_ssize_t i, j, K = s.design.n_vectors, count = penalised.n_nonzero
    path.n_points, path.n_values = path.n_points - 1, path.n_values - count
    cdef double* values = path.values + path.n_values
    cdef double* intercepts = path.intercepts + K * path.n_points
    cdef Solution solution = Solution(columns=path.columns + path.n_values, values=values,
                                      count=count, intercepts=intercepts)
    # Where the unpenalised fit is one of many, it is the one near the penalised fit. A lasso's is
    # unique, so the last one can stand for it, or be its start.
    cdef bint is_unique = s.penalty.is_separable and not s.l2_level and s.l1_level > 0
    if not (is_unique and has_support(r, &solution)) or r.is_blended and share == 1:
        refit(s, &solution, is_unique)
    if share < 1:
        for i in range(count):
            j = solution.columns[i]
            values[i] = min(max(values[i] + share * (r.refit[j] - values[i]),
                                lower_bound(s, j)), upper_bound(s, j))
        for i in range(K):
            if intercepts[i] > -INFINITY:
                intercepts[i] += share * (r.refit[s.design.p + i] - intercepts[i])
        load(relaxer, &solution)
        measure(relaxer)
    r.is_blended = share < 1

    cdef Point* point = write_point(out, relaxer)
    point.alpha, point.gap, point.n_iter = penalised.alpha, penalised.gap, penalised.n_iter
    point.converged = penalised.converged and r.has_converged
    point.separated |= penalised.separated
    return 0


cdef bint has_support(const Relaxation* r, const Solution* solution) noexcept nogil:
    """Whether the last unpenalised fit was on these columns."""
    cdef const Solver* relaxer = r.solver
    cdef Py_ssize_t i, count = 0
    for i in range(relaxer.size):
        if relaxer.coordinates[i].lower < relaxer.coordinates[i].upper:
            if count == solution.count or solution.columns[count] != relaxer.columns[i]:
                return False
            count += 1
    return count == solution.count and r.has_converged


cdef int start_from_last(Solver* s, Solution* start) except -1 nogil:
    """Give these columns their last unpenalised coefficients, or 0."""
    cdef Relaxation* r = s.relaxation
    cdef Py_ssize_t i, j, given = 0, K = s.design.n_vectors
    reserve(s.pool, &r.start, (K + start.count) * sizeof(double))
    cdef double* intercepts = <double*> memcpy(r.start, r.refit + s.design.p, K * sizeof(double))
    cdef double* values = <double*> memset(r.start + K, 0, start.count * sizeof(double))
    for i in range(r.solver.size):
        j = r.solver.columns[i]
        while given < start.count and start.columns[given] < j:
            given += 1
        if given < start.count and start.columns[given] == j:
            values[given] = r.refit[j]
        else:  # a column that has left hands its mean to the intercept
            intercepts[j % K] += r.refit[j] * s.design.weighting.centre[j]
    start.values, start.intercepts = values, intercepts
    return 0


cdef int refit(Solver* s, const Solution* penalised, bint from_last) except -1 nogil:
    """Minimise the loss on the solution's columns, and keep the result in `refit`."""
    cdef Relaxation* r = s.relaxation
    cdef Solver* relaxer = r.solver
    cdef Solution start = penalised[0]
    cdef Py_ssize_t i, j, given = 0
    cdef Coordinate* c
    if from_last and r.has_converged:
        start_from_last(s, &start)
    else:
        relaxer.hessian.is_stale = True
    load(relaxer, &start)
    # Newton steps on a changing Hessian need a good start.
    if start.values != penalised.values and not s.hessian.is_constant and not (
            relaxer.residual.ops.square(relaxer.residual) <= s.residual.ops.square(s.residual)):
        relaxer.hessian.is_stale = True
        load(relaxer, penalised)
    cdef double* scores = no_entries(relaxer).values
    for i in range(relaxer.size):
        c, j = relaxer.coordinates + i, relaxer.columns[i]
        c.lower = c.upper = 0
        scores[i] = INFINITY if c.factored else -1
        if given < start.count and start.columns[given] == j:
            c.lower, c.upper, scores[i] = lower_bound(s, j), upper_bound(s, j), INFINITY
            given += 1
    hand_back(relaxer, scores, 0)
    measure(relaxer)
    relaxer.is_separated = False
    if start.count:
        solve_point(relaxer, 0, 0, 0)
    r.has_converged = not start.count or relaxer.is_separated or is_converged(relaxer)
    for i in range(relaxer.size):
        r.refit[relaxer.columns[i]] = relaxer.coordinates[i].w
    raw_intercepts(relaxer, r.refit + s.design.p)
    return 0
