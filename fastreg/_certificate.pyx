"""The duality gap over the working set; the screen proves that other columns add nothing.

The dual point is t·r. With h the penalty on one coefficient, v = t·X.T @ r and z the maximiser of
v·z - h(z) within the bounds,

    gap = (1 - t)²‖r‖²/2 + Σ h(w) - h(z) + v·(z - w).

An unpenalised column with a gradient would force t = 0, so `_newton.project` comes first.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt

from ._state cimport (
    Certificate, Coordinate, best_response, descent, is_smooth, penalty, should_enter,
)


cdef double gradient_noise(const Solver* s, double loss) noexcept nogil:
    """The rounding error of a column's gradient, over the column's norm."""
    if s.residual == &s.by_gram:
        return 8 * DBL_EPSILON * max(s.certificate.mass, s.y_norm)
    return ((16 + sqrt(s.residual.size) / 8) * DBL_EPSILON
            * (sqrt(2 * loss) + fabs(s.residual.scalar)))


cdef void measure(Solver* s) noexcept nogil:
    """Fill s.certificate from the gradient, which must be up to date."""
    cdef Certificate* out = &s.certificate
    cdef double l1_level = s.l1_level, l2_level = s.l2_level
    cdef double loss = s.residual.ops.square(s.residual) / 2
    cdef double noise = gradient_noise(s, loss)
    # The largest t that keeps z finite, and the largest that keeps it zero where it is unbounded.
    cdef double t_finite = 1, t_zero = 1
    cdef double penalties = 0, mass = s.y_norm, violation = 0, l1, g, slope
    cdef double* clean = s.numbers
    cdef Py_ssize_t i, support = 0, entering = 0
    cdef const Coordinate* c
    out.noise = noise
    for i in range(s.size):
        c, g = s.coordinates + i, s.gradient[i]
        l1 = l1_level * c.l1
        if c.w or fabs(g) > l1:
            penalties += penalty(c, c.w, l1_level, l2_level)
            mass += fabs(c.w) * c.norm
            slope = descent(c, g, l1_level, l2_level)
            violation += (slope / c.norm) ** 2 if c.norm else 0
            support += c.w != 0
            entering += not is_smooth(c, l1_level) and should_enter(s, c, slope)
            g = copysign(min(fabs(g), max(fabs(g) - noise * c.norm, l1)), g)
            if t_finite * fabs(g) > l1 and (c.upper if g > 0 else -c.lower) == INFINITY:
                t_zero = min(t_zero, l1 / fabs(g))
                if l2_level * c.l2 == 0:
                    t_finite = l1 / fabs(g)
        clean[i] = g

    out.loss, out.objective, out.mass, out.violation = loss, loss + penalties, mass, violation
    out.support, out.entering = support, entering
    out.rounding = DBL_EPSILON * (mass * mass if s.residual == &s.by_gram
                                  else out.objective + DBL_EPSILON * mass * mass)
    out.gap = gap_at(s, clean, t_finite, loss)
    if t_zero < t_finite:
        out.gap = min(out.gap, gap_at(s, clean, t_zero, loss))
    if out.objective <= s.resolution:  # the gradient is all rounding, but no objective is negative
        out.gap = min(out.gap, out.objective)
    out.gap = max(out.gap, 0) + out.rounding


cdef inline double gap_at(const Solver* s, const double* gradient, double t,
                          double loss) noexcept nogil:
    cdef double gap = (1 - t) * (1 - t) * loss, l1, l2, v, z
    cdef const Coordinate* c
    cdef Py_ssize_t i
    for i in range(s.size):
        c = s.coordinates + i
        l1, l2, v, z = s.l1_level * c.l1, s.l2_level * c.l2, t * gradient[i], 0
        if fabs(v) > l1 * (1 + 2 * DBL_EPSILON):  # the margin is t's own rounding
            z = best_response(c, v, l1, l2) if l2 else c.upper if v > 0 else c.lower
        gap += l1 * (fabs(c.w) - fabs(z)) + (c.w - z) * (l2 * (c.w + z) / 2 - v)
    return gap if gap == gap else INFINITY
