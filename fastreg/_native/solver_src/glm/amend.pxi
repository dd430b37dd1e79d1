"""Take a new Hessian that differs from the last in few rows, and keep the support's factor.

Under a loss of pieces most rows keep their curvature from one step to the next. The factor's Gram
matrix gains the cross-products of the others.
"""


cdef int amend_hessian(Solver* s) except -1 nogil:
    """Return whether that was done."""
    cdef Model* m = s.model
    cdef Factor* factor = &s.support.factor
    cdef Py_ssize_t k = factor.size
    if not (s.hessian.has_pieces and k >= LEAST_AMENDED and m.amendments < MOST_AMENDMENTS
            and s.effort.newton_took_over and not is_sparse(s.design) and is_on(STALE_HESSIAN)):
        return False
    if not (few_rows_change(m) and 2 * simd.dot(m.response.weights, m.trial, m.N) > m.first_total):
        return False
    add_products(m, factor, m.v)
    memcpy(m.diagonal, m.trial, m.N * sizeof(double))
    adopt_diagonal(s)
    m.amendments += 1
    refactor(factor, s.products)
    return True


cdef bint few_rows_change(Model* m) noexcept nogil:
    """Leave the new diagonal in m.trial, and its change in m.v. Slight changes are not made."""
    cdef const double* old = m.diagonal
    cdef double* new = m.trial
    cdef double* change = m.v
    cdef double least = SLIGHT_CURVATURE * m.totals[0], count = 0
    cdef Py_ssize_t i
    m.loss.curvature(&m.response, new)
    for i in range(m.N):
        new[i] = new[i] if fabs(new[i] - old[i]) > least else old[i]
        change[i] = new[i] - old[i]
    for i in range(m.N):
        if change[i]:
            count += 1
    return count * FEW_ROWS < m.N


cdef int add_products(Model* m, Factor* factor, const double* change) except -1 nogil:
    """The Gram matrix is about the columns' means under the diagonal, which move too."""
    cdef Py_ssize_t a, k = factor.size
    cdef double old = m.totals[0], new = old + simd.dot(m.response.weights, change, m.N)
    cdef double* means = factor.work
    cdef double* moved = factor.work + k
    for a in range(k):
        factor.rows[a] = factor.triangle + packed_row(a)
    m.rows.ops.scaled_cross(m.rows, factor.columns, 0, k, change, factor.rows)
    add_multiple(factor.triangle, 1, packed_row(k), factor.gram)
    if not m.rows.design.has_intercept:
        return 0
    m.rows.ops.assign(m.rows, change)
    m.rows.ops.dots(m.rows, factor.columns, k, moved)
    for a in range(k):
        means[a] = m.means[factor.columns[a]]
        m.means[factor.columns[a]] = moved[a] = (old * means[a] + moved[a]) / new
        add_multiple(means, old * means[a], a + 1, factor.gram + packed_row(a))
        add_multiple(moved, -new * moved[a], a + 1, factor.gram + packed_row(a))
    return 0
