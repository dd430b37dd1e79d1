"""Penalties that describe one term at a time, from which their value and their gap follow.

In the variables u = s.l1 * w, a term is kink·‖u‖₁ + q(‖u‖₂) + ridge·‖u‖²/2, where q rises and is
concave. The certificate is that of the convex penalty whose q is the tangent at the present ‖u‖.
"""

cdef enum:
    MOST_DUAL_NORM_STEPS = 60


cdef struct Terms:
    Penalty table
    Coordinate* summary
    double* summary_correlation
    double* scores  # scratch, for one term
    bint is_frozen  # q is the tangent that each coordinate's l1 holds, wherever w goes


cdef Penalty* open_terms(Solver* s) except NULL nogil:
    """Return the table to fill. It starts as the lasso's or the group lasso's, for the screen."""
    cdef Terms* t = <Terms*> allocate_zeros(s.pool, sizeof(Terms))
    cdef Py_ssize_t room = s.design.p if s.options.groups else 1
    t.summary = <Coordinate*> allocate(s.pool, room * sizeof(Coordinate))
    t.summary_correlation, t.scores = doubles(s.pool, room), doubles(s.pool, room)
    t.table = s.penalty[0]
    t.table.is_separable, t.table.value, t.table.summarise = False, terms_value, summarise_terms
    s.terms, s.penalty = t, &t.table
    return &t.table


cdef inline bint has_terms(const Solver* s) noexcept nogil:
    return penalty_now(s).describe != NULL


cdef inline bint is_frozen(const Solver* s) noexcept nogil:
    return s.terms.is_frozen


cdef inline void freeze_tangent(Solver* s, bint freezes) noexcept nogil:
    s.terms.is_frozen = freezes


cdef inline Term term_at(const Solver* s, Py_ssize_t start) noexcept nogil:
    """A coefficient that shares no norm is a term of its own."""
    cdef Term term
    cdef const Coordinate* c = s.coordinates + start
    cdef Py_ssize_t i
    cdef double u, square = 0
    term.start, term.column, term.is_lone = start, s.columns[start], not c.is_grouped
    term.size = 1 if term.is_lone else run_end(s, s.columns, start, s.size) - start
    term.sum = term.kink = term.slope = term.bend = 0
    for i in range(term.size):
        u = s.l1[s.columns[start + i]] * c[i].w
        square, term.sum = square + u * u, term.sum + fabs(u)
    term.norm = term.sum if term.is_lone or square < DBL_MIN else sqrt(square)
    if s.l1[term.column] and s.terms.is_frozen:
        term.slope = s.l1_level * (c.l1 / s.l1[term.column])
    elif s.l1[term.column]:
        s.penalty.describe(s, &term)
    return term


cdef inline double rise(const Solver* s, const Term* term, double norm,
                        double growth) noexcept nogil:
    """q(norm + growth) - q(norm)"""
    if s.terms.is_frozen or not (s.penalty.rise and s.l1[term.column]):
        return term.slope * growth
    return s.penalty.rise(s, term, norm, growth)


cdef double terms_value(const Solver* s) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i, start = 0
    cdef Term term
    while start < s.size:
        term = term_at(s, start)
        if term.norm:
            total += term.kink * term.sum + rise(s, &term, 0, term.norm)
        start += term.size
    for i in range(s.size if s.l2_level else 0):
        total += penalty_at(s.coordinates + i, s.coordinates[i].w, 0, s.l2_level)
    return total


cdef double take_tangent(Solver* s) noexcept nogil:
    """Scale each coordinate's l1 by q's slope. Return the tangent's value at w = 0."""
    cdef Py_ssize_t i, start = 0, unpenalised = 0
    cdef double height = 0, share
    cdef Term term
    if not s.penalty.rise:
        return 0
    s.n_flat = 0
    while start < s.size:
        term = term_at(s, start)
        share = term.slope / s.l1_level
        for i in range(start, start + (0 if s.terms.is_frozen else term.size)):
            s.coordinates[i].l1 = s.l1[s.columns[i]] * share
        if term.norm:
            height += rise(s, &term, 0, term.norm) - term.slope * term.norm
        if not s.l1[term.column]:
            unpenalised += term.size
        elif not (share or s.l2_level):
            s.n_flat += term.size
        start += term.size
    s.n_unpenalised = unpenalised + s.n_flat
    return height


cdef Summary summarise_terms(Solver* s) noexcept nogil:
    cdef Summary out = summarise_coordinates(s)
    cdef Py_ssize_t start = 0
    cdef Term term
    out.height = take_tangent(s)
    if not s.options.groups:
        return out
    out.coordinates, out.correlation, out.size = s.terms.summary, s.terms.summary_correlation, 0
    while start < s.size:
        term = term_at(s, start)
        if term.is_lone:
            out.coordinates[out.size] = s.coordinates[start]
            out.correlation[out.size], out.size = s.correlation[start], out.size + 1
        else:
            summarise_term(s, &term, &out)
        start += term.size
    return out


cdef void summarise_term(Solver* s, const Term* term, Summary* out) noexcept nogil:
    """To the certificate, a group is one coefficient: its norm, with the dual norm as correlation.

    An L2 term knows only ‖u‖₂. There the part of the correlations that the kink bears goes to a
    second coefficient, ‖u‖₁, and the two conjugates together bound that of the sum.
    """
    cdef const Coordinate* c = s.coordinates + term.start
    cdef const int* columns = s.columns + term.start
    cdef double* v = s.terms.scores
    cdef double scale = s.l1[term.column], level = s.l1_level, ridge = c.l2 / scale / scale
    cdef double norm = 0, score = 0, along = 0, borne = 0, u, rest, size
    cdef Py_ssize_t i, support = 0, before = out.size
    for i in range(term.size):
        scale = s.l1[columns[i]]
        v[i], u = s.correlation[term.start + i] / scale, scale * c[i].w
        rest = copysign(max(fabs(v[i]) - term.kink, 0), v[i])
        norm, score = norm + (c[i].norm / scale) ** 2, score + rest * rest
        along, borne, support = along + rest * u, borne + (v[i] - rest) * u, support + (u != 0)
    norm, score = sqrt(norm), sqrt(score)
    if term.kink and not s.l2_level:
        size = (term.kink * term.sum + term.slope * term.norm) / level
        score = dual_norm(v, term.size, term.kink / level, term.slope / level)
        add_summary(out, c, size, score, 1, 0, norm)
        out.misalignment += max(size * score - along - borne, 0)
    else:
        add_summary(out, c, term.norm, score, term.slope / level, ridge, norm)
        out.misalignment += max(term.norm * score - along, 0)
        if term.kink and term.norm:
            add_summary(out, c, term.sum, borne / term.sum, term.kink / level, 0, norm)
    out.hidden_support += support - (out.size - before) if support else 0


cdef inline void add_summary(Summary* out, const Coordinate* like, double w, double correlation,
                             double l1, double l2, double norm) noexcept nogil:
    cdef Coordinate* c = out.coordinates + out.size
    c[0] = like[0]
    c.w, c.l1, c.l2, c.norm = w, l1, l2, norm
    out.correlation[out.size], out.size = correlation, out.size + 1


cdef double dual_norm(const double* v, Py_ssize_t size, double a, double b) noexcept nogil:
    """That of a·‖u‖₁ + b·‖u‖₂: the least t at which ‖soft(v, t·a)‖ <= t·b (Ndiaye, Fercoq,
    Gramfort and Salmon 2016).

    The difference of the two sides is convex in t, so Newton's method rises to its root.
    """
    cdef double square, total, excess, step, t = 0
    cdef Py_ssize_t i
    for i in range(size):
        t = max(fabs(v[i]), t)
    t /= a + b
    for _ in range(MOST_DUAL_NORM_STEPS if t < INFINITY else 0):
        square = total = 0
        for i in range(size):
            excess = max(fabs(v[i]) - t * a, 0)
            square, total = square + excess * excess, total + excess
        square = sqrt(square)
        step = (square - t * b) / (a * total / square + b)
        if not step > DBL_EPSILON * t:
            break
        t += step
    return t
