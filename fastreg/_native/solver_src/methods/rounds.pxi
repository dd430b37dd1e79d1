"""What the methods' rounds have in common: how each ends, and the unit of their costs."""

# What is tried after this many rounds without progress, besides Newton steps at any price.
cdef enum:
    TRY_PRECISION = 2
    TRY_AFRESH = 4


cdef int certify(Solver* s) except -1 nogil:
    """Measure the gap on the working set, on real residuals if the Gram form is too coarse."""
    project(s)
    if s.alpha and 0 <= s.inferred.error < allowed_gap(s) / 100:
        refresh_uninferred(s)
    else:
        refresh_correlation(s)
    s.datafit.finish_step(s)
    measure(s)
    if 4 * s.certificate.rounding > allowed_gap(s) and use_rows(s):
        certify(s)
    return 0


cdef inline const double* expected_correlation(const Solver* s, const Round* round) noexcept nogil:
    return round.guess.correlation if round.guess else s.correlation


cdef inline int move_to_guess(Solver* s, const Guess* guess) except -1 nogil:
    return subtract(s.residual, go_to_guess(s, guess)) if guess else 0


cdef void adapt_threshold(Solver* s, double decrease, double target_gap) noexcept nogil:
    """A lasso's gap shrinks as the root of the last decrease; with an L2 term, in proportion."""
    s.effort.threshold = next_threshold(s, s.effort.threshold, decrease, target_gap,
                                         not s.l2_level)


cdef double next_threshold(const Solver* s, double threshold, double decrease, double target_gap,
                           bint is_first_order) noexcept nogil:
    cdef double gap = s.certificate.closable
    cdef double shortfall = target_gap / gap if gap else 1
    if is_first_order:
        shortfall *= shortfall
    if not decrease:
        return threshold
    if s.certificate.entering and shortfall < 1:
        # The gap says little. But from afar columns keep entering, a sweep at a time.
        return decrease * max(shortfall / 2, 1e-2) if s.effort.is_cold else threshold
    return decrease * min(max(shortfall / 2, 1e-4), 1e2)


cdef inline bint needs_no_sweeps(const Solver* s) noexcept nogil:
    """With no active set to find, a model is left to conjugate gradients: Newton-CG."""
    return not (s.hessian.is_constant or s.l1_level or s.has_bounds) and is_on(CONJUGATE)


cdef inline double in_sweeps(const Solver* s, double work, double k) noexcept nogil:
    if may_sketch(s):
        return work / (2 * k * s.residual.column_cost) * SKETCH_SPEEDUP
    cdef bint is_slow = k > s.residual.fast_columns and not needs_no_sweeps(s)
    cdef double slowdown = UNCACHED_SLOWDOWN if is_slow else 1
    cdef double update = 0 if s.penalty.is_separable else BLOCK_COST
    return work / (k * (2 * s.residual.column_cost * slowdown + update))


cdef bint is_separable(const Solver* s) noexcept nogil:
    return penalty_now(s).is_separable


cdef bint has_blocks(const Solver* s) noexcept nogil:
    return not (is_separable(s) or has_terms(s))
