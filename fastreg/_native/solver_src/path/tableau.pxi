"""A squared-error path on a few columns, by parametric pivoting (Murty 1988, chapter 5).

With the support and its signs fixed, elimination in the Gram matrix makes each coefficient and each
other column's correlation a straight line in the L1 level. The first to fail its condition changes
sides. A row is only a few vectors wide, so that each elimination starts afresh, and gathers no
rounding. From the first alpha that this cannot certify, the other methods take over.
"""


cdef bint suits_tableau(const Solver* s) noexcept nogil:
    cdef const Coordinate* c
    cdef Py_ssize_t i
    if not (s.design.p <= TABLEAU_SIDE and s.residual == &s.by_gram and s.design.n_vectors == 1
            and s.penalty == &elastic_net and s.options.l1_ratio > 0 and not s.null.excess
            and is_on(SETTLING) and is_on(NEWTON) and is_on(PREDICTION) and is_on(WARM_START)):
        return False
    for i in range(s.size):
        c = s.coordinates + i
        if c.l1 < DBL_MIN or -INFINITY < c.lower < 0 or 0 < c.upper < INFINITY:
            return False
    return True


cdef int begin_tableau(Solver* s) except -1 nogil:
    """From the null fit, where the working set has all columns that can move."""
    if not suits_tableau(s):
        return False
    reserve(s.pool, &s.tableau, sizeof(Tableau))
    cdef Tableau* q = s.tableau
    memset(q, 0, <char*> q.gram - <char*> q)  # all but the two matrices
    cdef const Coordinate* c
    cdef const double* products
    cdef Py_ssize_t i, j
    q.p, q.width, q.y_square = s.size, round_up(s.size, 8), s.target.square
    q.margin, q.most_steps = tie_margin(s), min(s.options.max_iter, 4 * s.size)
    for i in range(q.width):
        q.is_out[i] = 1
    for i in range(q.p):
        c = s.coordinates + i
        q.xy[i], q.l1[i], q.l2[i], q.norm[i] = s.target.xy[s.columns[i]], c.l1, c.l2, c.norm
        q.rise[i] = q.up[i] = 1 / c.l1 if c.upper else 0
        q.fall[i] = q.down[i] = -1 / c.l1 if c.lower else 0
        products = s.by_gram.design.gram + s.columns[i] * s.design.p
        for j in range(q.width):
            q.gram[i][j] = products[s.columns[j]] if j < q.p else 0
    return True


cdef int take_tableau(Solver* s, double alpha) except -1 nogil:
    """Move to alpha with a certificate, or else return False."""
    cdef Tableau* q = s.tableau
    cdef Certificate* out = &s.certificate
    cdef Py_ssize_t i
    q.l1_level, q.l2_level = alpha * s.options.l1_ratio, alpha * (1 - s.options.l1_ratio)
    cdef double gap = simd.follow_tableau(q) if q.l1_level > 0 else INFINITY
    cdef double rounding = DBL_EPSILON * (s.null.y_norm + q.scale) ** 2
    if not gap + 4 * rounding <= allowed_gap(s):
        return False
    for i in range(q.p):
        s.coordinates[i].w = q.w[i] + 0.0  # which is never -0
    set_alpha(s, alpha)
    out.gap, out.loss, out.objective = gap + rounding, q.loss, q.loss + q.penalty
    out.support, s.n_iter, s.catch_up = q.k, q.steps, leave_tableau
    tally(s.host, SETTLED, 1)
    return True


cdef int leave_tableau(Solver* s) except -1 nogil:
    s.catch_up = NULL
    switch_to(s, &s.by_gram)
    measure(s)
    return 0
