"""MCP (Zhang 2010) and SCAD (Fan and Li 2001), of a coefficient or of a group's norm.

The slope of either is the lasso's up to one knot, and falls evenly to 0 at a second.
"""

cdef double LARGEST_KNOT = 1e300


cdef int open_concave(Solver* s) except -1 nogil:
    cdef Penalty* table = open_terms(s)
    table.describe, table.rise = describe_concave, concave_rise
    return 0


cdef inline bint is_concave(const Solver* s) noexcept nogil:
    return s.penalty.rise != NULL and s.options.l1_ratio > 0


cdef inline (double, double) knots(const Solver* s, const Term* term) noexcept nogil:
    """In u, which is the factor times the coefficient that the penalty sees."""
    cdef double factor = s.options.factors[term.column] if s.options.factors else 1
    cdef double level = s.l1_level * factor * factor
    return (min(level, LARGEST_KNOT / 2) if s.options.penalty == SCAD else 0,
            min(s.options.penalty_parameter * level, LARGEST_KNOT))


cdef void describe_concave(const Solver* s, Term* term) noexcept nogil:
    cdef double first, second
    term.slope = s.l1_level
    if not term.norm:
        return
    first, second = knots(s, term)
    if term.norm >= second:
        term.slope = 0
    elif term.norm > first:
        term.bend = s.l1_level / (second - first)
        term.slope = s.l1_level * ((second - term.norm) / (second - first))


cdef double concave_rise(const Solver* s, const Term* term, double norm,
                         double growth) noexcept nogil:
    """The slope's integral over each piece, from lengths that keep the digits of a short step."""
    cdef double first, second
    first, second = knots(s, term)
    cdef double straight = min(max(first - norm, min(growth, 0)), max(growth, 0))
    cdef double bent = min(max(second - norm, min(growth, 0)), max(growth, 0))
    cdef double total = straight - min(growth, 0)
    if bent > straight:
        total += (bent - straight) * ((second - norm - (bent + straight) / 2) / (second - first))
    return copysign(s.l1_level * total, growth)
