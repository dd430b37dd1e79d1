"""Sparse columns that a lasso never needs, such as all but one of a document's unique words.

Columns whose only entry is in the same row are parallel. None violates optimality by more than the
one that is largest to the penalty, so the screen need not look at the others. Standardised, they
all tie, and would otherwise enter together.
"""


cdef int find_repeats(Solver* s) except -1 nogil:
    cdef const Design* X = s.design.base if s.design.base else s.design
    cdef const PathOptions* options = s.options
    if not (sparse_rows(X) and X.p > X.weighting.count and s.penalty.is_separable
            and options.l1_ratio == 1 and not s.has_bounds and is_on(SKIPPING)):
        return 0
    cdef Py_ssize_t K = s.design.n_vectors, j, k, row
    cdef int* best = <int*> allocate_zeros(s.pool, sparse_rows(X) * K * sizeof(int))  # from 1
    cdef int* held
    s.screen.repeats = integers(s.pool, s.design.p)
    for j in range(X.p):
        row = only_row(X, j)
        for k in range(j * K, j * K + (K if row >= 0 else 0)):
            if not (s.l1[k] > 0 and can_move(s, k)):
                continue
            held = best + row * K + k % K
            if held[0]:
                s.screen.repeats[s.screen.n_repeats] = k
                s.screen.n_repeats += 1
                if scale_seen(s, k) <= (1 + 16 * DBL_EPSILON) * scale_seen(s, held[0] - 1):
                    continue
                s.screen.repeats[s.screen.n_repeats - 1] = held[0] - 1
            held[0] = k + 1
    return 0


cdef inline void hide_repeats(Solver* s) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(s.screen.n_repeats):
        s.screen.bound[s.screen.repeats[i]] = -INFINITY
