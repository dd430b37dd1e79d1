"""A solution's predictions and deviance, on the rows of a solver that did not fit it."""


cdef int link(Solver* s, const Solution* solution, double* out) except -1 nogil:
    """out = offset + intercepts + X @ w, with the rows that count for each coefficient vector"""
    cdef Py_ssize_t k, n = s.design.weighting.count
    if not s.by_rows.ops:
        open_residual(&s.by_rows, s.design, s.design.by_rows, s.pool, s.host)
    image(&s.by_rows, solution.columns, solution.count, solution.values, out)
    centred_intercepts(s, solution, s.numbers)
    for k in range(s.design.n_vectors):
        simd.centre(out + k * n, s.numbers[k], 0, NULL, -1, n, out + k * n)
    if s.model and s.model.response.offset:
        add_multiple(s.model.response.offset, 1, s.model.N, out)
    return 0


cdef void centred_intercepts(const Solver* s, const Solution* solution, double* out) noexcept nogil:
    """The intercepts that go with the solver's centred columns."""
    cdef int j, K = s.design.n_vectors
    cdef Py_ssize_t i
    memcpy(out, solution.intercepts, K * sizeof(double))
    for i in range(solution.count):
        j = solution.columns[i]
        out[j % K if K > 1 else 0] += solution.values[i] * s.design.weighting.centre[j]


cdef double deviance_at(Solver* s, const double* eta) except? -1 nogil:
    """The mean deviance, for a loss other than squared error."""
    evaluate(s, eta)
    return 2 * s.model.value


cdef double mean_squared_error(Solver* s, const Solution* solution) except -1 nogil:
    """np.average((y - intercept - X @ w) ** 2, weights=weights), summed over the K targets"""
    cdef Py_ssize_t i
    s.residual.ops.reset(s.residual, s.target)
    s.residual.ops.subtract(s.residual, solution.columns, solution.count, solution.values)
    cdef double error = s.residual.ops.square(s.residual), scale = s.y_norm
    centred_intercepts(s, solution, s.numbers)
    for i in range(s.design.n_vectors):
        error += (s.target[i].centre - s.numbers[i]) ** 2
    for i in range(solution.count):
        scale += fabs(solution.values[i]) * sqrt(s.design.weighting.square[solution.columns[i]])
    if DBL_EPSILON * scale * scale > SCORE_PRECISION * error and use_rows(s):
        return mean_squared_error(s, solution)
    return error


cdef int describe_path(Solver* s, double* alphas, double* null) except -1 nogil:
    """After `begin_path`: the grid, then the intercept's deviance, the loss's curvature, and
    whether a column on a small scale is held back already.
    """
    cdef Py_ssize_t i
    for i in range(s.walk.grid.length):
        alphas[i] = alpha_at(&s.walk.grid, i)
    if s.model:
        take_hessian(s)
    null[0], null[1] = 2 * s.null_loss, s.curvature if s.model else 1
    set_alpha(s, s.walk.grid.top)
    null[2] = release_alpha(s, alphas[s.walk.grid.length - 1], False) < INFINITY
    return 0
