from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs

from ._design cimport Design, Residual, Target
from ._factor cimport Factor
from ._host cimport Host
from ._memory cimport Pool

cdef enum:
    # Up to this many non-zeros, Newton steps cost so little that every fit is solved to rounding.
    EXACT_SUPPORT = 64


cdef struct Settings:
    double l1_ratio, tol, relax
    double eps  # 0: by the shape of the problem
    Py_ssize_t n_alphas, max_iter, max_features
    bint standardize
    const double* factors  # these three may be NULL
    const double* lower
    const double* upper


# A column of the working set. Its penalty is l1_level·l1·|w| + l2_level·l2·w²/2. Standardising
# is only a change of l1 and l2, so w is always on the caller's scale.
cdef struct Coordinate:
    double w, l1, l2, lower, upper, norm
    double earlier_w, earlier_gradient  # at the alpha before
    unsigned char factored  # the flags of the Systems that hold it
    bint enters_upwards


# The linear system of a Newton step.
cdef struct System:
    Factor factor
    unsigned char flag
    double l2_level  # the highest that went into the factor's shifts
    Py_ssize_t extra_solves  # spent since on making up for that


# What `measure` found.
cdef struct Certificate:
    double gap, objective, loss
    double mass  # ‖y‖ + Σ|w|‖x‖, the scale of rounding errors
    double noise  # a gradient under noise * norm is rounding
    double rounding  # the part of the gap that no iteration can remove
    double violation  # the squared norm of the steepest descent
    Py_ssize_t support, entering


# What the solver has learnt along the path.
cdef struct Experience:
    double sweeps  # that coordinate descent needs for one alpha
    double sweeps_now  # that it has had at this one
    double regret  # sweeps that Newton steps would have saved
    double threshold  # the decrease per sweep at which the gap is expected to be met
    double foresight  # how far below the L1 level columns are kept at hand, in steps of the grid
    double growth  # of the support at the last alpha
    Py_ssize_t admissions  # how many columns a Newton step may bring in
    Py_ssize_t dual_failures  # rounds of dual steps that gained nothing


cdef struct Solver:
    const Design* design
    const Settings* settings
    Pool* pool
    Host* host
    Target* target
    Residual by_rows, by_gram
    Residual* residual  # the one in use
    Residual* products  # the one that gives cross-products soonest

    # The working set, in rising order of column.
    Py_ssize_t size, n_unpenalised
    int* columns
    Coordinate* coordinates
    double* gradient  # X[:, columns].T @ r
    double* guess  # for a new alpha, w where w is free to move and otherwise the gradient

    # For every column of X.
    int* position  # in the working set, or -1
    double* l1  # infinite for a column that is left out
    double* bound  # at least |gradient| at the residual's anchor; -inf or NaN: never look
    bint screened  # whether columns outside the working set are candidates

    double alpha, l1_level, l2_level
    double y_norm, null_objective
    double resolution  # an objective under this is rounding
    Py_ssize_t n_iter
    Certificate certificate
    Experience experience
    System support, unpenalised, dual

    # Scratch, which no function expects to survive a call to another that has a Solver.
    int* indices
    double* numbers
    double* more_numbers
    void* workspace


cdef int open_solver(Solver* s, const Design* design, const Settings* settings, Pool* pool,
                     Host* host) except -1 nogil
cdef int start_target(Solver* s, Target* target) except -1 nogil
cdef int use_rows(Solver* s) except -1 nogil
cdef int use_gram(Solver* s) except -1 nogil
cdef int admit(Solver* s, const int* columns, const double* gradient, Py_ssize_t m) except -1 nogil
cdef int admit_listed(Solver* s, Py_ssize_t m) except -1 nogil
cdef int load(Solver* s, const int* columns, const double* values, Py_ssize_t m) except -1 nogil


cdef inline void set_alpha(Solver* s, double alpha) noexcept nogil:
    s.alpha = alpha
    s.l1_level = alpha * s.settings.l1_ratio
    s.l2_level = alpha * (1 - s.settings.l1_ratio)


cdef inline void set_resolution(Solver* s, double mass) noexcept nogil:
    """`mass` is the size of the terms that cancel in the null fit's residual."""
    s.resolution = (8 * DBL_EPSILON * mass) ** 2


cdef inline int refresh_gradient(Solver* s) except -1 nogil:
    return s.residual.ops.dots(s.residual, s.columns, s.size, s.gradient)


cdef inline Coordinate* coordinate_of(const Solver* s, int column) noexcept nogil:
    return s.coordinates + s.position[column]


cdef inline double lower_bound(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.settings.lower[j] if s.settings.lower else -INFINITY


cdef inline double upper_bound(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.settings.upper[j] if s.settings.upper else INFINITY


cdef inline bint can_move(const Solver* s, Py_ssize_t j) noexcept nogil:
    return s.l1[j] < INFINITY and s.design.square[j] > 0


cdef inline double pull(double gradient, double lower, double upper) noexcept nogil:
    """How hard the data pull a zero coefficient in a direction that it may take."""
    return max(gradient if upper else 0, -gradient if lower else 0)


cdef inline bint is_smooth(const Coordinate* c, double l1_level) noexcept nogil:
    """Whether the objective is differentiable in this coefficient: off its bounds and its kink."""
    return (c.w != 0 or l1_level * c.l1 == 0) and c.lower < c.w < c.upper


cdef inline double descent(const Coordinate* c, double gradient, double l1_level,
                           double l2_level) noexcept nogil:
    """The slope of the steepest way down in this coefficient, signed; 0 where it is optimal."""
    cdef double l1 = l1_level * c.l1, slope = gradient - l2_level * c.l2 * c.w
    cdef double up = slope - (l1 if c.w >= 0 else -l1), down = slope + (l1 if c.w <= 0 else -l1)
    return (max(up, 0) if c.w < c.upper else 0) + (min(down, 0) if c.w > c.lower else 0)


cdef inline double penalty(const Coordinate* c, double w, double l1_level,
                           double l2_level) noexcept nogil:
    return fabs(w) * (l1_level * c.l1 + l2_level * c.l2 * fabs(w) / 2)


cdef inline double best_response(const Coordinate* c, double v, double l1,
                                 double l2) noexcept nogil:
    """The w within the bounds that maximises v·w - l1·|w| - l2·w²/2, for l2 > 0."""
    return min(max(copysign(max(fabs(v) - l1, 0), v) / l2, c.lower), c.upper)


cdef inline bint should_enter(const Solver* s, const Coordinate* c, double slope) noexcept nogil:
    """The margin keeps out the twins of columns that are in: they tie but for rounding."""
    cdef double margin = min(1e-10, s.settings.tol / 16)
    return fabs(slope) > s.certificate.noise * c.norm + margin * s.l1_level * c.l1


cdef inline (double, double) smooth_range(const Coordinate* c, bint upwards,
                                          double l1_level) noexcept nogil:
    """How far a coefficient can move on one side of its kink."""
    cdef bint has_kink = l1_level * c.l1 != 0
    return 0 if has_kink and upwards else c.lower, 0 if has_kink and not upwards else c.upper


cdef inline double allowed_gap(const Solver* s) noexcept nogil:
    """Where the unpenalised columns explain all of y, the null objective is itself rounding."""
    cdef double scale = s.null_objective if s.null_objective >= 0 else s.certificate.objective
    return s.settings.tol * scale + s.resolution


cdef inline bint is_converged(const Solver* s) noexcept nogil:
    return s.certificate.gap <= allowed_gap(s)
