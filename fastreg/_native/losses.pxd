# The interface of `losses`. A loss knows y and η, as whole vectors, and not X.
#
# With weights s that sum to 1, the loss is half the mean deviance, so its infimum is at least 0.
# Its gradient in η is -s * residual, and its Hessian is s * H. A vector has n values for each of
# the K coefficient vectors, one run after another.
from .columns cimport Pool


# One target.
cdef struct Response:
    Py_ssize_t n, K
    const double* weights
    const double* y  # its columns, one after another
    const double* offset  # NULL: none
    double parameter  # the family's own number, if it has one
    bint lacks_intercept
    Pool* pool
    # The loss sets these.
    double unit  # the scale of η. It starts at 1, which suits a logarithm
    double usual_curvature  # where η is no logarithm: the Hessian's size, whatever was last taken
    double far_share  # of the null loss, that is owed to outliers which no fit will reach
    double smoothing  # what Newton steps minimise, less the loss, at the last η evaluated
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


# A Newton step, as far as the line search took it.
cdef struct Step:
    const double* theta  # at its full length
    const double* residual
    double length, gain  # the gain is 0 where it is rounding


# What a loss adds that is made of linear and quadratic pieces. Its `curvature` may be any positive
# stand-in, and its `fenchel_gap` is asked only within the dual's domain.
cdef struct Pieces:
    # The best intercept to add to this η, or 0 without one. NULL stands for zeros.
    double (*centre)(Response* d, const double* eta) noexcept nogil
    # The largest t <= 1 that keeps t·θ in the dual's domain.
    double (*largest_scale)(const Response* d, const double* theta) noexcept nogil
    # Before steps that may gain this share of the objective: return whether it is or was smoothed.
    bint (*loosen)(Response* d, const double* residual, double distance,
                   double objective) noexcept nogil
    # After each: return whether the smoothing has changed its width.
    bint (*learn)(Response* d, const Step* step) noexcept nogil
    # NULL without kinks. How many rows are at one.
    Py_ssize_t (*count_ties)(const Response* d, const double* eta) noexcept nogil


cdef enum Link:
    NO_MEAN, IDENTITY, LOG, LOGIT, SOFTMAX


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
    # The same in two halves, where v is zero outside `count` vectors from `first`. One writes the
    # weighted sum of each vector of H @ v, or declines; the other then H @ (v - shifts).
    bint (*hessian_sums)(Response* d, const double* v, Py_ssize_t first, Py_ssize_t count,
                         double* sums) noexcept nogil
    void (*hessian_shifted)(Response* d, const double* v, Py_ssize_t first, Py_ssize_t count,
                            const double* shifts, double* out) noexcept nogil
    # For K > 1, write the intercepts' Hessian, made regular, over the zero rows of a lower triangle.
    int (*intercept_hessian)(Response* d, double** rows) except -1 nogil
    const Pieces* pieces

    Link link
    bint is_self_concordant  # it is a sum over rows, each with |ℓ'''| <= ℓ'' = its curvature
    bint has_counts  # whose variance is the curvature, and may span many decades
    bint ignores_constant  # added to all of η, so that there is no intercept
    bint ignores_common  # added to all K values of any row, so that solutions can tie


cdef double ABSENT_INTERCEPT

cdef const Loss* loss_named(str name) except? NULL
# The mean of y, written to `mean` unless it is η itself.
cdef const double* mean_at(Link link, const double* eta, Py_ssize_t n, Py_ssize_t K,
                           double* mean) noexcept nogil
