"""The Poisson loss, exp η - y·η, for y >= 0 (McCullagh and Nelder 1989)."""


cdef int poisson_open(Response* d, double* intercepts) except -1 nogil:
    cdef double mean = simd.dot(d.weights, d.y, d.n)
    reserve(d.pool, &d.values, 3 * d.n * sizeof(double))  # the mean, log y, and scratch
    take_logarithms(d, d.values + d.n)
    d.magnitude, intercepts[0] = mean * (1 + fabs(log(mean or 1))), power_intercept(d, 1)
    return not mean


cdef double poisson_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    """Each row's saturated loss is taken off before the sum, since huge counts cancel."""
    cdef Py_ssize_t i, n = d.n
    cdef const double* y = d.y
    cdef double* mean = d.values
    cdef const double* log_y = d.values + n
    cdef double* losses = d.values + 2 * n
    simd.exponentials(eta, n, mean)
    for i in range(n):
        residual[i] = y[i] - mean[i]
    for i in range(n):
        losses[i] = y[i] * (log_y[i] - eta[i]) - residual[i]
    return simd.dot(d.weights, losses, n)


cdef double poisson_gap(Response* d, const DualPoint* at) noexcept nogil:
    return divergence(d, d.values, at, 0, 1)


cdef Loss poisson
poisson.open = poisson_open
poisson.evaluate = poisson_evaluate
poisson.curvature = kept_curvature
poisson.fenchel_gap = poisson_gap
poisson.has_counts = True
poisson.is_self_concordant = True
poisson.link = LOG
register("poisson", &poisson)
