"""The logistic loss, log(1 + exp η) - y·η, for y within 0 to 1 (McCullagh and Nelder 1989)."""


cdef int binomial_open(Response* d, double* intercepts) except -1 nogil:
    cdef double ones = 0, noughts = 0
    cdef Py_ssize_t i
    reserve(d.pool, &d.values, 2 * d.n * sizeof(double))  # the mean, and 1 - the mean
    for i in range(d.n):
        ones += d.weights[i] * d.y[i]
        noughts += d.weights[i] * (1 - d.y[i])
        if 0 < d.y[i] < 1:
            d.constant += d.weights[i] * (x_log_x(d.y[i]) + x_log_x(1 - d.y[i]))
    d.magnitude = -d.constant
    intercepts[0] = log(ones or ABSENT_MEAN) - log(noughts or ABSENT_MEAN)
    if d.offset:
        intercepts[0] -= simd.dot(d.weights, d.offset, d.n)
    return not (ones and noughts)


cdef double binomial_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    return d.constant + simd.logistic(eta, d.y, d.weights, d.n, d.values, d.values + d.n, residual)


cdef void binomial_curvature(Response* d, double* diagonal) noexcept nogil:
    simd.centre(d.values, 0, 0, d.values + d.n, 0, d.n, diagonal)


cdef double binomial_gap(Response* d, const DualPoint* at) noexcept nogil:
    return divergence(d, d.values, at, 0, 1) + divergence(d, d.values + d.n, at, 0, -1)


cdef Loss binomial
binomial.open = binomial_open
binomial.evaluate = binomial_evaluate
binomial.curvature = binomial_curvature
binomial.fenchel_gap = binomial_gap
binomial.is_self_concordant = True
binomial.link = LOGIT
register("binomial", &binomial)
