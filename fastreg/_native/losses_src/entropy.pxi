"""What the losses whose conjugate is an entropy have in common."""


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef double divergence(const Response* d, const double* mean, const DualPoint* at, Py_ssize_t k,
                       double sign) noexcept nogil:
    """A bound on Σ s·(q·log(q / mean) - q + mean) over vector k, for q = mean + sign·(r - t·θ).

    This is the Fenchel gap of an exponential family whose conjugate is an entropy.
    """
    cdef const double* residual = at.residual + k * d.n
    cdef const double* theta = at.theta + k * d.n
    cdef Py_ssize_t done, stop, i = 0
    cdef double change, q, total = 0, least_log = 0
    while i < d.n:
        total += simd.divergence(mean + i, residual + i, theta + i, at.t, sign, d.weights + i,
                                 d.n - i, &done)
        stop = min(i + done + 8, d.n)
        for i in range(i + done, stop):
            change = sign * (residual[i] - at.t * theta[i])
            q = mean[i] + change
            if q < -4 * DBL_EPSILON * (fabs(residual[i]) + fabs(theta[i])):
                return INFINITY
            if change <= mean[i]:
                total += d.weights[i] * change * (change / (mean[i] + min(max(q, 0), mean[i])))
            elif mean[i] > 1e-300:
                total += d.weights[i] * (q * (log(q) - log(mean[i])) - change)
            else:  # the mean has underflowed
                least_log = least_log or -2 * simd.maximum(at.eta, d.n * d.K) - log(d.K + 1)
                total += d.weights[i] * q * (log(q) - least_log)
        i = stop
    return total
