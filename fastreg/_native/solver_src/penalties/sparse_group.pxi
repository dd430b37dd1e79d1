"""The sparse-group lasso (Simon, Friedman, Hastie and Tibshirani 2013).

With m the share and c the group's columns, a term is l1_level·((1 - m)·‖u‖₂ + m·‖u‖₁/√c).
"""


cdef int open_sparse_group(Solver* s) except -1 nogil:
    cdef Penalty* table = open_terms(s)
    cdef Py_ssize_t j, p = s.design.p
    cdef double* shares = zeros(s.pool, s.groups.count)
    table.describe, table.pool_scores = describe_sparse_group, pool_sparse_groups
    table.grow_bounds, table.renew_bounds = grow_sparse_group_bounds, renew_each_bound
    s.groups.l1_shares = shares
    for j in range(p):
        shares[term_of(s, j)] += 1
    for j in range(s.groups.count):
        shares[j] = s.options.penalty_parameter * sqrt(s.design.n_vectors / max(shares[j], 1))
    return 0


cdef inline double l1_share(const Solver* s, Py_ssize_t column) noexcept nogil:
    return s.groups.l1_shares[s.options.groups[column]]


cdef void describe_sparse_group(const Solver* s, Term* term) noexcept nogil:
    term.slope = s.l1_level
    if not term.is_lone:
        term.slope *= 1 - s.options.penalty_parameter
        term.kink = s.l1_level * l1_share(s, term.column)


cdef void pool_sparse_groups(const Solver* s, const int* columns, double* scores,
                             Py_ssize_t count) noexcept nogil:
    cdef const double* inverse = s.groups.inverse_l1
    cdef Py_ssize_t i, stop, start = 0
    cdef double score
    while start < count:
        stop = run_end(s, columns, start, count)
        if shares_term(s, columns[start]):
            for i in range(start, stop):
                scores[i] = scores[i] * inverse[columns[i]] if inverse[columns[i]] else 0
            score = dual_norm(scores + start, stop - start, l1_share(s, columns[start]),
                              1 - s.options.penalty_parameter)
            for i in range(start, stop):
                scores[i] = score
        start = stop


cdef Py_ssize_t grow_sparse_group_bounds(Solver* s, double kept, double distance, double level,
                                         int* crossed) noexcept nogil:
    """A group stays at zero while what its bounds have beyond the kink is short enough."""
    cdef const int* labels = s.options.groups
    cdef const double* inverse = s.groups.inverse_l1
    cdef Py_ssize_t i, j, start = 0, count = 0, p = s.design.p
    cdef double excess, square = 0
    level = max(level, 0)
    cdef double room = (level * (1 - s.options.penalty_parameter)) ** 2
    simd.grow_bounds(s.screen.bound, kept, s.design.drift_norm, distance, s.screen.unit, INFINITY,
                     p, crossed)
    for j in range(p):
        excess = s.screen.bound[j] * inverse[j] - level * l1_share(s, j)
        square += excess * excess if excess > 0 else 0
        if j + 1 == p or labels[j + 1] != labels[j]:
            for i in range(start, j + 1 if square > room else start):
                crossed[count], count = i, count + (inverse[i] != 0)
            start, square = j + 1, 0
    return count
