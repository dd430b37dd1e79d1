"""The negative binomial loss of a known size, under a log link, for y >= 0 (Lawless 1987).

It is the logistic loss of y successes and `size` failures, at the log odds x = η - log(size). In
that form no large terms cancel, whether the size is tiny or huge.
"""


cdef int negative_binomial_open(Response* d, double* intercepts) except -1 nogil:
    cdef double size = d.parameter, y
    cdef Py_ssize_t i
    # The expected successes and failures, the saturated loss, and scratch.
    reserve(d.pool, &d.values, 4 * d.n * sizeof(double))
    cdef double* saturated = d.values + 2 * d.n
    for i in range(d.n):
        y = d.y[i]
        saturated[i] = y * log1p(min(size / y, DBL_MAX)) + size * log1p(y / size) if y else 0
    d.magnitude, intercepts[0] = simd.dot(d.weights, saturated, d.n), power_intercept(d, 1)
    return not d.magnitude


cdef double negative_binomial_evaluate(Response* d, const double* eta,
                                       double* residual) noexcept nogil:
    cdef Py_ssize_t i, n = d.n
    cdef double size = d.parameter, log_size = log(size), x, large, small, chance, rest
    cdef const double* y = d.y
    cdef double* successes = d.values
    cdef double* failures = d.values + n
    cdef const double* saturated = d.values + 2 * n
    cdef double* losses = d.values + 3 * n
    for i in range(n):
        successes[i] = -fabs(eta[i] - log_size)
    simd.exponentials(successes, n, successes)
    simd.logarithms_1p(successes, n, losses)
    for i in range(n):
        large = 1 / (1 + successes[i])
        small = successes[i] * large
        chance, rest = large if eta[i] > log_size else small, small if eta[i] > log_size else large
        successes[i], failures[i] = chance, rest
    for i in range(n):
        residual[i] = y[i] * failures[i] - size * successes[i]
    for i in range(n):
        successes[i] *= y[i] + size
        failures[i] *= y[i] + size
    for i in range(n):
        x = eta[i] - log_size
        losses[i] = (y[i] + size) * losses[i] + x * (size if x > 0 else -y[i]) - saturated[i]
    return simd.dot(d.weights, losses, n)


cdef void negative_binomial_curvature(Response* d, double* diagonal) noexcept nogil:
    cdef const double* successes = d.values
    cdef const double* failures = d.values + d.n
    cdef const double* y = d.y
    cdef double size = d.parameter
    cdef Py_ssize_t i
    for i in range(d.n):
        diagonal[i] = successes[i] * (failures[i] / (y[i] + size))


cdef Loss negative_binomial
negative_binomial.open = negative_binomial_open
negative_binomial.evaluate = negative_binomial_evaluate
negative_binomial.curvature = negative_binomial_curvature
negative_binomial.fenchel_gap = binomial_gap
negative_binomial.has_counts = True
negative_binomial.is_self_concordant = True
negative_binomial.link = LOG
register("negative_binomial", &negative_binomial)
