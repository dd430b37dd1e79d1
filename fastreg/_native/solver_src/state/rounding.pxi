"""The margins that keep rounding errors from being taken for signal."""

# alpha_max is known to this relative precision, which depends on the storage.
cdef double ALPHA_MAX_ROUNDING = 1e-12
# A column in the span of the unpenalised ones carries their rounding, which may dwarf its own.
cdef double NOISE_MARGIN = 64
# Added to a factor's diagonal, and the pivot of a dependent column, over the column's squared norm.
cdef double DAMPING = 1e-12
cdef double DEPENDENT = 1e-9
# The trace of the inverse correlations, up to which a Gram matrix is factored without damping.
cdef double MOST_TINY_CONDITION = 1e6
# Stands in for a loss's curvature where that has underflowed.
cdef double LEAST_CURVATURE = 1e-200
# A Newton step leaves the correlations that its equations say, to within this share of the step.
cdef double SOLVE_ROUNDING = 1e-12
# Extrapolating η magnifies its rounding. At this factor, the step is computed from X instead.
cdef double MOST_AMPLIFICATION = 16
# The most rounding that updates of η are taken to gather, over that of computing it afresh.
cdef double ETA_DRIFT = 1e6
# Each amendment of a Gram matrix leaves its rounding there, which must stay under DAMPING.
cdef double MOST_AMENDMENTS = 64
# An unpenalised column's stand-in for l2, as a share of what would weigh it like all the others.
cdef double PROXIMAL_L2 = 1e-4
# Trial coefficients that stray further leave too much rounding in their residual to keep it.
cdef double FARTHEST_TRIAL = 16
# The residual is only ever updated, so a farther start would leave its rounding in it for good.
cdef double FARTHEST_START = 1e3
# η is only ever updated too, so a model's step is cut to this Σ |step|·‖x‖, even if it cancels.
cdef double FARTHEST_STEP = 1e9
# In single precision: a factor on a column's curvature, and the least that it may be, of 1.
cdef float SINGLE_DAMPING = 1 + 1e-5
cdef float LEAST_SINGLE_CURVATURE = 1e-9
# Sweeps in single precision cannot gain less than this share of the first one's gain.
cdef double SINGLE_FLOOR = 1e-12
# Of a sum of products in `cross_singles`, over that of their sizes: 39 roundings, and one to spare.
cdef double SINGLE_ROUNDING = 40 * 2.0 ** -24
# A Hessian in single precision is used only if its rounding is under this share of it, in any
# direction.
cdef double SINGLE_SHARE = 0.2
# Fused passes divide by the weights' roots.
cdef double LEAST_FUSED_ROOT = 1e-50
# The most rounding, as a share of a held-out error, that the Gram form may leave in it.
cdef double SCORE_PRECISION = 1e-10


cdef double correlation_noise(const Solver* s, double loss) noexcept nogil:
    """The rounding error of a column's correlation, over the column's norm."""
    if s.residual == &s.by_gram:
        return 8 * DBL_EPSILON * max(s.certificate.rounding_scale, s.null.y_norm)
    cdef double size = s.datafit.residual_size(s, loss)
    return (16 + sqrt(s.screening.size / s.design.n_vectors) / 8) * DBL_EPSILON * size


cdef inline bint centres_implicitly(const Solver* s) noexcept nogil:
    return s.residual == &s.by_rows and s.design.has_intercept and s.design.by_rows.is_sparse


cdef int recentre(Solver* s, Residual* r) except -1 nogil:
    """Fold a sparse residual's scalar into its values, and restore their mean of 0.

    Among nearly dependent columns the two cancel, and would leave no digits in a product.
    """
    cdef const double* roots = s.design.weighting.roots
    cdef Py_ssize_t k, n = s.design.weighting.count
    cdef double* values
    cdef double mean
    reserve(s.pool, &s.recentred, n * s.design.n_vectors * sizeof(double))
    r.ops.extract(r, s.recentred)
    for k in range(s.design.n_vectors):
        values = s.recentred + k * n
        mean = simd.scaled_dot(roots, roots, values, n) if roots else sum_of(values, n) / n
        subtract_constant(values, mean, n, values)
    r.ops.assign(r, s.recentred)
    return 0


cdef inline void set_resolution(Solver* s, double rounding_scale) noexcept nogil:
    """`rounding_scale` is the size of the terms that cancel in the null fit's residual."""
    s.null.resolution = (8 * DBL_EPSILON * rounding_scale) ** 2


cdef inline double damping(const Solver* s, const Coordinate* c) noexcept nogil:
    return DAMPING * c.norm * c.norm * s.hessian.scale


cdef inline double tie_margin(const Solver* s) noexcept nogil:
    """This keeps out the duplicates of active columns, which tie but for rounding."""
    return min(1e-10, s.options.tol / 16)


cdef inline bint should_enter(const Solver* s, const Coordinate* c, double slope) noexcept nogil:
    return fabs(slope) > s.certificate.noise * c.norm + tie_margin(s) * s.l1_level * c.l1


cdef inline void note_inferred(Solver* s, double travel, double size, bint is_all) noexcept nogil:
    """What such rounding may add to the gap, given Σ |step|·‖x‖ and Σ |w|·‖x‖."""
    s.inferred = Inferred(error=SOLVE_ROUNDING * s.hessian.scale * travel * size, is_all=is_all)


cdef inline double tolerated_gap(const Solver* s, double share) noexcept nogil:
    """Where the unpenalised columns explain all of y, the null objective is itself rounding."""
    cdef double scale = s.null.objective if s.null.objective >= 0 else s.certificate.objective
    return s.options.tol * scale * share + s.null.resolution + s.effort.slack


cdef inline double allowed_gap(const Solver* s) noexcept nogil:
    """What the methods aim for. One far outlier would make any fit good enough for tol."""
    return tolerated_gap(s, 1 - s.null.excess - s.null.far_share)


cdef inline bint is_converged(const Solver* s) noexcept nogil:
    return s.certificate.gap <= tolerated_gap(s, 1 - s.null.excess)
