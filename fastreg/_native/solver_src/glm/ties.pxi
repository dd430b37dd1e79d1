"""Choose among the solutions that tie where a loss ignores what a row's K values share."""


cdef Py_ssize_t list_untied(Solver* s, int* columns, double* values,
                            double* intercepts) noexcept nogil:
    if not s.model.loss.ignores_common:
        return list_nonzeros(s, columns, values, intercepts)
    raw_intercepts(s, intercepts)
    centre_intercepts(s, intercepts)
    return list_centred(s, columns, values)


cdef void centre_intercepts(const Solver* s, double* intercepts) noexcept nogil:
    """Make them sum to 0 over the classes that have rows, and -inf for the others."""
    cdef Py_ssize_t k, count = 0, K = s.design.n_vectors
    cdef double total = 0
    for k in range(K):
        if is_absent(s, k):
            intercepts[k] = -INFINITY
        else:
            total, count = total + intercepts[k], count + 1
    for k in range(K):
        intercepts[k] -= total / count


cdef inline bint is_absent(const Solver* s, Py_ssize_t k) noexcept nogil:
    return s.has_intercept and not s.model.response.shares[k]


cdef Py_ssize_t list_centred(Solver* s, int* columns, double* values) noexcept nogil:
    """List the non-zeros, choosing among the solutions that tie by shifting each column's K values.

    Unpenalised ones get mean 0, and a lasso's median 0, as nearly as their bounds allow.
    """
    cdef Py_ssize_t k, j, i = 0, count = 0, K = s.design.n_vectors
    cdef double* w = s.model.u
    cdef const Coordinate* c
    cdef double shift, least, most
    while i < s.size:
        c, j = s.coordinates + i, s.columns[i] // K * K
        memset(w, 0, K * sizeof(double))
        while i < s.size and s.columns[i] < j + K:
            w[s.columns[i] - j] = s.coordinates[i].w
            i += 1
        shift, least, most = tie_shift(s, c, w), -INFINITY, INFINITY
        for k in range(K if shift else 0):
            least, most = max(least, w[k] - upper_bound(s, j)), min(most, w[k] - lower_bound(s, j))
        shift = min(max(shift, least), most)
        for k in range(K):
            columns[count] = j + k
            values[count] = min(max(w[k] - shift, lower_bound(s, j)), upper_bound(s, j))
            count += values[count] != 0
    return count


cdef double tie_shift(Solver* s, const Coordinate* c, const double* w) noexcept nogil:
    cdef Py_ssize_t k, support = 0, K = s.design.n_vectors
    cdef double total = 0
    for k in range(K):
        total, support = total + w[k], support + (w[k] != 0)
    if not s.alpha * s.l1[s.columns[c - s.coordinates]]:
        return total / K if support == K else 0
    if s.l2_level or c.is_grouped or has_terms(s) or 2 * support < K:
        return 0
    memcpy(s.model.v, w, K * sizeof(double))
    return (kth_largest(s.model.v, K, (K + 1) // 2)
            + kth_largest(s.model.v, K, K // 2 + 1)) / 2


cdef void shift_to_medians(Solver* s) noexcept nogil:
    """A lasso leaves one of a column's K coefficients at 0. Sweeps would only creep there."""
    cdef Py_ssize_t i, k, K = s.design.n_vectors
    cdef Coordinate* c
    cdef double median
    for i in range(s.size - K + 1):
        c, k = s.coordinates + i, 0
        if s.columns[i + K - 1] != s.columns[i] + K - 1 or s.columns[i] % K or not c.l1:
            continue
        while k < K and c[k].w:
            s.model.v[k], k = c[k].w, k + 1
        median = kth_largest(s.model.v, K, (K + 1) // 2) if k == K else 0
        for k in range(K):
            c[k].w -= median
