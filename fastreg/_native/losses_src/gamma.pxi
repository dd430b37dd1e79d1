"""The Gamma loss under a log link, y·exp(-η) + η, for y > 0 (McCullagh and Nelder 1989).

It is a Poisson loss in -η, for a count of 1 with the mean y·exp(-η), and so has that one's gap.
"""


cdef int gamma_open(Response* d, double* intercepts) except -1 nogil:
    reserve(d.pool, &d.values, 3 * d.n * sizeof(double))  # y over its mean, log y, and scratch
    take_logarithms(d, d.values + d.n)
    d.magnitude, intercepts[0] = 2, power_intercept(d, 2)
    return False


cdef double gamma_evaluate(Response* d, const double* eta, double* residual) noexcept nogil:
    cdef Py_ssize_t i, n = d.n
    cdef double* ratio = d.values
    cdef const double* log_y = d.values + n
    cdef double* losses = d.values + 2 * n
    for i in range(n):
        losses[i] = log_y[i] - eta[i]
    simd.exponentials(losses, n, ratio)
    for i in range(n):
        residual[i] = ratio[i] - 1
    for i in range(n):
        losses[i] = residual[i] - losses[i]
    return simd.dot(d.weights, losses, n)


cdef double gamma_gap(Response* d, const DualPoint* at) noexcept nogil:
    return divergence(d, d.values, at, 0, -1)


cdef Loss gamma
gamma.open = gamma_open
gamma.evaluate = gamma_evaluate
gamma.curvature = kept_curvature
gamma.fenchel_gap = gamma_gap
gamma.is_self_concordant = True
gamma.link = LOG
register("gamma", &gamma)
