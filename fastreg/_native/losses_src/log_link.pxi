"""What the losses of a y >= 0 with the mean exp η have in common."""


cdef void take_logarithms(const Response* d, double* log_y) noexcept nogil:
    """They stay finite where y is 0."""
    cdef Py_ssize_t i
    for i in range(d.n):
        log_y[i] = max(d.y[i], DBL_MIN)
    simd.logarithms(log_y, d.n, log_y)


cdef double power_intercept(const Response* d, double power) noexcept nogil:
    """The null fit's, where the variance of y goes by this power of its mean."""
    cdef double mean = simd.dot(d.weights, d.y, d.n)
    if not d.offset:
        return log(mean or ABSENT_MEAN)
    cdef double above = log(mean or ABSENT_MEAN)
    if mean and power > 1:
        above = log_exposure(d, 1 - power, d.y)
    return above - log_exposure(d, 2 - power, NULL)


cdef double log_exposure(const Response* d, double exponent, const double* factors) noexcept nogil:
    """log Σ s·factor·exp(exponent·offset), without overflow. NULL stands for factors of 1."""
    cdef double highest = -INFINITY, total = 0, share
    cdef Py_ssize_t i
    for i in range(d.n):
        if not factors or factors[i]:
            highest = max(highest, exponent * d.offset[i])
    for i in range(d.n):
        share = d.weights[i] * factors[i] if factors else d.weights[i]
        total += share * exp(exponent * d.offset[i] - highest) if share else 0
    return highest + log(total)


cdef void kept_curvature(Response* d, double* diagonal) noexcept nogil:
    """For a loss whose `evaluate` leaves the curvature at the start of its values."""
    memcpy(diagonal, d.values, d.n * sizeof(double))
