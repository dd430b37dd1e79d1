"""What the losses whose conjugate is an entropy have in common."""

# A mean under this may be a count times an exponential that has underflowed.
cdef double UNDERFLOWED = 1e-150


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef inline bint is_outside(double q, double residual, double theta) noexcept nogil:
    """Whether q is negative by more than the rounding of the terms that gave it."""
    return q < -4 * DBL_EPSILON * (fabs(residual) + fabs(theta))


cdef inline double row_divergence(double mean, double change, double log_mean) noexcept nogil:
    """A bound on q·log(q / mean) - change, for q = mean + change. `log_mean` may be too low."""
    cdef double q = mean + change
    if change <= mean:
        return change * (change / (mean + min(max(q, 0), mean))) if change else 0
    return q * (log(q) - log_mean) - change


cdef double divergence(const Response* d, const double* mean, const DualPoint* at, Py_ssize_t k,
                       double sign) noexcept nogil:
    """A bound on Σ s·(q·log(q / mean) - q + mean) over vector k, for q = mean + sign·(r - t·θ).

    This is the Fenchel gap of an exponential family whose conjugate is an entropy.
    """
    cdef const double* residual = at.residual + k * d.n
    cdef const double* theta = at.theta + k * d.n
    cdef Py_ssize_t done, stop, i = 0
    cdef double change, log_mean, total = 0, least_log = 0
    while i < d.n:
        total += simd.divergence(mean + i, residual + i, theta + i, at.t, sign, d.weights + i,
                                 d.n - i, &done)
        stop = min(i + done + 8, d.n)
        for i in range(i + done, stop):
            change = sign * (residual[i] - at.t * theta[i])
            if is_outside(mean[i] + change, residual[i], theta[i]):
                return INFINITY
            if mean[i] <= UNDERFLOWED and not least_log:
                least_log = log(DBL_MIN) - 2 * simd.maximum(at.eta, d.n * d.K) - log(d.K + 1)
            log_mean = log(mean[i]) if change > mean[i] > UNDERFLOWED else least_log
            total += d.weights[i] * row_divergence(mean[i], change, log_mean)
        i = stop
    return total
