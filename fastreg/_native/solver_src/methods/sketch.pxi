"""Sweep on X's int8 shadow, where X itself is too large for the CPU's caches."""


cdef struct Sketch:
    Residual residual
    double* start  # the working set's w before the round
    Py_ssize_t failures  # rounds that did little for the gap


cdef inline double expected_support(const Solver* s) noexcept nogil:
    return max(s.certificate.support + s.certificate.entering, 1 if s.l1_level else s.size)


cdef bint may_sketch(const Solver* s) noexcept nogil:
    """Whether sweeps should read the shadow in place of X."""
    cdef double least = SKETCHED_VALUES / (SELDOM_SKETCH if s.design.is_read_seldom else 1)
    return (s.residual == &s.by_rows and has_sketch(s.design)
            and expected_support(s) * s.residual.size > least and s.alpha > 0
            and s.sketch.failures < MOST_SKETCH_FAILURES and s.certificate.loss > 0
            and is_on(SKETCH))


cdef int enter_sketch(Solver* s) except -1 nogil:
    """Go on with the sketch for a residual. The correlations must be up to date."""
    s.residual = &s.sketch.residual
    if not s.residual.ops:
        open_residual(s.residual, s.design, &sketch_operations, s.pool, s.host)
    start_sketch(s.residual, s.columns, s.correlation, s.size, sqrt(2 * s.certificate.loss))
    return note_coefficients(s, &s.sketch.start)


cdef int leave_sketch(Solver* s) except -1 nogil:
    s.residual = &s.by_rows
    return subtract(s.residual, moves_since(s, s.sketch.start))


cdef inline void count_sketch_failures(Solver* s, Py_ssize_t count) noexcept nogil:
    s.sketch.failures += count


cdef void forget_sketch(Solver* s) noexcept nogil:
    s.sketch.failures = 0


cdef inline double forcing(const Solver* s, double decrease) noexcept nogil:
    """The gain under which an inexact quadratic is no longer worth minimising."""
    if s.residual == &s.sketch.residual:
        return SKETCH_FORCING * decrease
    return s.datafit.forcing(s, decrease)
