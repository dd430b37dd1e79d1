"""A solution's predictions and deviance, on the rows of a solver that did not fit it."""


cdef int link(Solver* s, const Solution* solution, double* out) except -1 nogil:
    """out = offset + intercepts + X @ w, with the rows that count for each coefficient vector"""
    cdef Py_ssize_t k, n = s.design.weighting.count
    if not s.by_rows.ops:
        open_residual(&s.by_rows, s.design, s.design.by_rows, s.pool, s.host)
    image(&s.by_rows, entries_of(solution), out)
    cdef double* intercepts = no_entries(s).values
    centred_intercepts(s, solution, intercepts)
    for k in range(s.design.n_vectors):
        subtract_from(intercepts[k], out + k * n, n, out + k * n)
    if s.offset:
        add_multiple(s.offset, 1, n * s.design.n_vectors, out)
    return 0


cdef inline Entries entries_of(const Solution* solution) noexcept nogil:
    return Entries(columns=<int*> solution.columns, values=<double*> solution.values,
                   count=solution.count)


cdef double mean_squared_error(Solver* s, const Solution* solution) except -1 nogil:
    """np.average((y - intercept - X @ w) ** 2, weights=weights), summed over the K targets"""
    cdef Py_ssize_t i
    s.residual.ops.reset(s.residual, s.target)
    subtract(s.residual, entries_of(solution))
    cdef double error = s.residual.ops.square(s.residual), scale = s.null.y_norm
    cdef double* intercepts = no_entries(s).values
    centred_intercepts(s, solution, intercepts)
    for i in range(s.design.n_vectors):
        error += (s.target[i].centre - intercepts[i]) ** 2
    for i in range(solution.count):
        scale += fabs(solution.values[i]) * sqrt(s.design.weighting.square[solution.columns[i]])
    if DBL_EPSILON * scale * scale > SCORE_PRECISION * error and use_rows(s):
        return mean_squared_error(s, solution)
    return error
