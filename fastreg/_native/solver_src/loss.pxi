"""What a loss other than squared error provides. It knows y and η, as whole vectors, and not X.

With weights s that sum to 1, the loss is half the mean deviance, so its infimum is at least 0.
Its gradient in η is -s * residual, and its Hessian is s * H. A vector has n values for each of the
K coefficient vectors, one run after another.
"""


# One target.
cdef struct Response:
    Py_ssize_t n, K
    const double* weights
    const double* y  # its columns, one after another
    const double* offset  # NULL: none
    Pool* pool
    # The loss sets these.
    double constant  # that makes the saturated model's loss 0
    double magnitude  # of the terms that cancel in the loss
    double residual_magnitude  # and in the residual, if that rounding is outside H's range
    const double* shares  # of each of the K classes in y, if it has classes
    double* values
    void* state


# The dual point t·theta, where theta = residual - H @ change at the last call of `expand`.
cdef struct DualPoint:
    const double* theta
    const double* change
    double t
    const double* eta  # these are of the last call of `evaluate`
    const double* residual


cdef struct Loss:
    # Allocate, and guess the null fit's intercepts. Return whether y is such that none is finite.
    int (*open)(Response* d, double* intercepts) except -1 nogil
    # Return the loss, and write the residual: y less its mean.
    double (*evaluate)(Response* d, const double* eta, double* residual) noexcept nogil
    # Write a diagonal D >= H at the last η evaluated, and keep what `hessian_times` needs.
    void (*curvature)(Response* d, double* diagonal) noexcept nogil
    # loss(η) + loss*(-t·θ) + t·θ·η, or a bound on it. It is infinite outside the dual's domain.
    double (*fenchel_gap)(Response* d, const DualPoint* at) noexcept nogil

    # The rest may be NULL. Note that a quadratic model starts from the last η evaluated.
    void (*expand)(Response* d) noexcept nogil
    # out = H @ v, where H is not D
    void (*hessian_times)(Response* d, const double* v, double* out) noexcept nogil
    # For K > 1, write the intercepts' Hessian, made regular, over the zero rows of a lower triangle.
    int (*intercept_hessian)(Response* d, double** rows) except -1 nogil

    bint has_counts  # whose variance is the curvature, and may span many decades
    bint ignores_constant  # added to all of η, so that there is no intercept
    bint ignores_common  # added to all K values of any row, so that solutions can tie


# The mean that stands in for 0, where a training fold lacks a class or has only zero counts.
cdef double ABSENT_MEAN = 1e-5
# The intercept of a class without rows. Its probability is then 0, and so are its correlations.
cdef double ABSENT_INTERCEPT = -1e4

cdef dict LOSSES = {}


cdef int register(str name, const Loss* loss) except -1:
    LOSSES[name] = <size_t> loss
    return 0


cdef const Loss* loss_named(str name) except? NULL:
    """NULL for squared error, which the storages minimise as they are."""
    return <const Loss*> <size_t> LOSSES[name] if name else NULL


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
