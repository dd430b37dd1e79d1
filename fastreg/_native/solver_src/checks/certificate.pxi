"""The Fenchel duality gap, at a rescaled residual (Ndiaye, Fercoq, Gramfort and Salmon 2017).

It is summed over the working set; the screen proves that other columns add nothing.
The dual point is t·r. With h the penalty on one coefficient, v = t·X.T @ r and z the maximiser of
v·z - h(z) within the bounds,

    gap = (1 - t)²‖r‖²/2 + Σ h(w) - h(z) + v·(z - w).

Under another loss r is the residual of its model, and the first term is the loss's Fenchel gap.
An unpenalised column with a correlation would force t = 0, so `project` comes first.
"""


cdef void measure(Solver* s) noexcept nogil:
    """Fill s.certificate from the correlation, which must be up to date."""
    cdef Certificate* out = &s.certificate
    cdef double l1_level = s.l1_level, l2_level = s.l2_level
    cdef double loss = s.residual.ops.square(s.residual) / 2
    cdef Summary terms = penalty_now(s).summarise(s)
    cdef double noise = correlation_noise(s, loss), curvature = min(s.hessian.usual_scale, 1)
    # The largest t that keeps z finite, and the largest that keeps it zero where it is unbounded.
    cdef double t_finite = s.datafit.largest_scale(s), t_zero = t_finite
    cdef double penalties = terms.height, scale = s.null.y_norm, violation = 0, l1, g, slope
    cdef double* clean = no_entries(s).values  # the correlations, less their rounding
    cdef Py_ssize_t i, support = 0, entering = 0
    cdef const Coordinate* c
    out.noise = noise
    for i in range(terms.size):
        c, g = terms.coordinates + i, terms.correlation[i]
        l1 = l1_level * c.l1
        if c.w or fabs(g) > l1:
            penalties += penalty_at(c, c.w, l1_level, l2_level)
            scale += fabs(c.w) * c.norm
            support += c.w != 0
            if c.w and c.lower < c.w < c.upper:
                slope = g - l2_level * c.l2 * c.w - copysign(l1, c.w)
            else:
                slope = subgradient_slope(c, g, l1_level, l2_level)
                entering += not is_smooth(c, l1_level) and should_enter(s, c, slope)
            violation += (slope / c.norm) ** 2 if c.norm else 0
            g = copysign(min(fabs(g), max(fabs(g) - noise * c.norm, l1)), g)
            if t_finite * fabs(g) > l1 and (c.upper if g > 0 else -c.lower) == INFINITY:
                t_zero = min(t_zero, l1 / fabs(g))
                if l2_level * c.l2 == 0:
                    t_finite = l1 / fabs(g)
        clean[i] = g

    out.loss, out.objective = loss, loss + penalties
    out.rounding_scale, out.violation = scale, violation
    out.support, out.entering = support + terms.hidden_support, entering
    out.terms = support + entering
    out.rounding = DBL_EPSILON * (scale * scale if s.residual == &s.by_gram
                                  else out.objective + DBL_EPSILON * scale * scale * curvature)
    out.gap = out.closable = INFINITY
    try_scale(s, &terms, clean, t_finite)
    if t_zero < t_finite:
        try_scale(s, &terms, clean, t_zero)
    out.is_dual = out.gap < INFINITY
    # No objective is negative, which is all there is to go on where the correlations are rounding.
    out.gap = min(out.gap, out.objective if out.objective <= s.null.resolution
                  else s.datafit.bare_gap(s))
    out.gap = max(out.gap, 0) + out.rounding + max(s.inferred.error, 0)
    if s.hessian.is_constant:
        out.closable = out.gap


cdef inline void try_scale(Solver* s, const Summary* terms, const double* correlation,
                           double t) noexcept nogil:
    """Lower the certificate's gap to that at t, if that is better."""
    cdef Certificate* out = &s.certificate
    cdef double gap = t * terms.misalignment, by_loss = (1 - t) * (1 - t) * out.loss
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(terms.size):
        c = terms.coordinates + i
        gap += fenchel_gap(c, t * correlation[i], s.l1_level * c.l1, s.l2_level * c.l2)
    if gap < out.gap:  # and so not NaN
        out.closable = min(gap + by_loss, out.closable)
        gap += s.datafit.gap(s, t)
        out.gap = gap if gap < out.gap else out.gap
