"""Steer a loss that is made of linear and quadratic pieces, between one round and the next.

Such a loss grows without bound, so it has an optimum. Its dual points lie in a box.
"""


cdef int loosen_loss(Solver* s) except -1 nogil:
    """Tell the loss how far the working set's optimum is, as a share of the whole way.

    Return whether it is smoothed, or was.
    """
    cdef Model* m = s.model
    cdef double distance = 1, objective = m.value + penalty_value(s)
    if s.alpha:
        measure(s)
        distance = min(s.certificate.gap / objective, 1) if objective > 0 else 1
    distance, m.length = sqrt(distance) if s.l2_level else distance, -1
    cdef bint is_smoothed = m.loss.pieces.loosen(&m.response, m.residual, distance, objective)
    if ETA_DRIFT * s.null.resolution > allowed_gap(s):  # the loss feels that at first order
        m.amplification = MOST_AMPLIFICATION
        place_eta(s)
    elif is_smoothed:
        evaluate(s, m.eta)
    return is_smoothed


cdef int steer_loss(Solver* s) except -1 nogil:
    """Let the loss learn from the last step, if there was one since it was loosened."""
    cdef Model* m = s.model
    cdef Step step = Step(theta=m.quadratic.values, residual=m.residual, length=m.length,
                          gain=m.gain if m.gain > step_noise(m, m.value) else 0)
    m.is_narrowed, s.hessian.is_stale = False, True
    if m.length < 0:
        return 0
    m.is_narrowed = m.loss.pieces.learn(&m.response, &step)
    return evaluate(s, m.eta) if m.is_narrowed or m.response.smoothing else 0


cdef bint has_advanced(const Solver* s) noexcept nogil:
    """Whether the last round gained on a smoothed loss, which the objective need not show."""
    cdef const Model* m = s.model
    return m.is_narrowed or m.gain > max(step_noise(m, s.certificate.objective),
                                         CREEP * s.certificate.gap)


cdef bint has_free_ties(const Solver* s) noexcept nogil:
    """Whether the null fit's residual may be only one of many subgradients."""
    cdef const Model* m = s.model
    return (s.hessian.has_pieces and m.loss.pieces.count_ties != NULL
            and m.loss.pieces.count_ties(&m.response, m.eta) > s.has_intercept)


cdef void refine_resolution(Solver* s, double pull) noexcept nogil:
    """Without kinks, η's rounding weighs as the residual does, whose norm was `pull` before the
    unpenalised columns were fitted.
    """
    if s.hessian.has_pieces and pull and not s.model.loss.pieces.count_ties:
        s.null.resolution *= min(sqrt(2 * s.certificate.loss) / pull + DBL_EPSILON, 1)
