"""The group lasso's penalty (Yuan and Lin 2006).

In the variables u = l1 * w, a group's penalty is l1_level·‖u‖ + ridge·‖u‖²/2. A group of one, and
each column of an unpenalised group, is the elastic net's own case.
"""

cdef double POOLED = -1  # stands for a column's bound, once its group's has taken that in


cdef struct Groups:
    Py_ssize_t count, largest
    int* stops  # by group: the column after its last
    double* inverse_l1  # by column; 0 for one that is unpenalised or cannot move
    double* l1_shares  # by group, under the sparse-group lasso
    # For the screen, by group: its first column that can enter, or -1, and the norms in u of its
    # columns' bounds and of their drift norms.
    int* leaders
    double* bounds
    double* drift_norms
    int* crossed
    Coordinate* summary
    double* summary_correlation


# A group's place in the working set.
cdef struct Block:
    Py_ssize_t start, size
    Coordinate* coordinates
    double norm  # of u
    double ridge
    # Set by `diagonalise`, for the methods.
    Py_ssize_t width  # X's columns in it
    const Basis* basis


cdef int open_groups(Solver* s) except -1 nogil:
    cdef Groups* g = <Groups*> allocate_zeros(s.pool, sizeof(Groups))
    cdef Py_ssize_t j, run = 0, n_terms = 0, p = s.design.p
    s.groups, s.penalty, g.count = g, &group_lasso, term_of(s, p - 1) + 1
    s.screen.unit, g.inverse_l1 = doubles(s.pool, p), doubles(s.pool, p)
    g.stops, g.crossed = integers(s.pool, g.count), integers(s.pool, g.count + 8)
    g.leaders = <int*> memset(integers(s.pool, g.count), -1, g.count * sizeof(int))
    g.bounds, g.drift_norms = zeros(s.pool, g.count), zeros(s.pool, g.count)
    for j in range(p):
        g.stops[term_of(s, j)] = j + 1
        run = run + 1 if j and term_of(s, j) == term_of(s, j - 1) else 1
        g.largest, n_terms = max(g.largest, run), n_terms + (run == 1 or not s.l1[j])
        s.screen.unit[j] = 1 if shares_term(s, j) and s.l1[j] < INFINITY else s.l1[j]
        g.inverse_l1[j] = 1 / s.l1[j] if s.l1[j] and can_move(s, j) else 0
    for j in range(p - 1, -1, -1):
        if g.inverse_l1[j]:
            g.leaders[term_of(s, j)] = j
            g.drift_norms[term_of(s, j)] += (s.design.drift_norm[j] * g.inverse_l1[j]) ** 2
    for j in range(g.count):
        g.drift_norms[j] = sqrt(g.drift_norms[j])
        g.bounds[j] = -INFINITY
    g.summary = <Coordinate*> allocate(s.pool, n_terms * sizeof(Coordinate))
    g.summary_correlation = doubles(s.pool, n_terms)
    return 0


cdef inline Py_ssize_t run_end(const Solver* s, const int* columns, Py_ssize_t start,
                               Py_ssize_t count) noexcept nogil:
    """Where the group that starts here ends, in a rising list of columns."""
    cdef const int* labels = s.options.groups
    cdef int after = s.groups.stops[labels[columns[start]]]
    cdef Py_ssize_t stop = start + after - columns[start]
    if stop <= count and columns[stop - 1] == after - 1:
        return stop
    stop = start + 1
    while stop < count and labels[columns[stop]] == labels[columns[start]]:
        stop += 1
    return stop


cdef inline Block block_at(const Solver* s, Py_ssize_t start) noexcept nogil:
    cdef Block block
    cdef Coordinate* c = s.coordinates + start
    cdef double square = 0
    cdef Py_ssize_t i
    block.start, block.coordinates, block.width, block.basis = start, c, 0, NULL
    block.size = run_end(s, s.columns, start, s.size) - start
    for i in range(block.size):
        square += (c[i].l1 * c[i].w) ** 2
    block.norm, block.ridge = sqrt(square), s.l2_level * (c.l2 / c.l1 / c.l1) if c.l1 else 0
    return block


cdef inline double norm_in_u(const Solver* s, const int* columns, const double* scores,
                             Py_ssize_t count) noexcept nogil:
    """Of the scores of some of a group's columns."""
    cdef const double* inverse = s.groups.inverse_l1
    cdef double square = 0
    cdef Py_ssize_t i
    for i in range(count):
        square += (scores[i] * inverse[columns[i]]) ** 2
    return as_bound(sqrt(square))


cdef void pool_groups(const Solver* s, const int* columns, double* scores,
                      Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, stop, start = 0
    cdef double norm
    while start < count:
        stop = run_end(s, columns, start, count)
        if shares_term(s, columns[start]):
            norm = norm_in_u(s, columns + start, scores + start, stop - start)
            for i in range(start, stop):
                scores[i] = norm
        start = stop


cdef Py_ssize_t grow_group_bounds(Solver* s, double kept, double distance, double level,
                                  int* crossed) noexcept nogil:
    """A norm of bounds is a bound on the norm, so a group is skipped as safely as a column."""
    cdef Groups* g = s.groups
    cdef Py_ssize_t t, j, count = 0
    for t in range(g.count):
        if g.leaders[t] >= 0 and s.screen.bound[g.leaders[t]] != POOLED:
            pool_bounds(s, t)
    for t in range(simd.grow_bounds(g.bounds, kept, g.drift_norms, distance, NULL, level, g.count,
                                    g.crossed)):
        for j in range(g.leaders[g.crossed[t]], g.stops[g.crossed[t]]):
            crossed[count], count = j, count + (g.inverse_l1[j] != 0)
    return count


cdef void pool_bounds(Solver* s, Py_ssize_t group) noexcept nogil:
    """Take in the bounds that the screen has written for a group's columns since the last look."""
    cdef Groups* g = s.groups
    cdef Py_ssize_t j, leader = g.leaders[group]
    cdef double square = 0
    if s.screen.bound[leader] == -INFINITY:
        g.bounds[group] = -INFINITY
        return
    for j in range(leader, g.stops[group]):
        square += (s.screen.bound[j] * g.inverse_l1[j]) ** 2 if g.inverse_l1[j] else 0
    g.bounds[group], s.screen.bound[leader] = sqrt(square), POOLED


cdef Py_ssize_t renew_group_bounds(Solver* s, Entries listed, double level) noexcept nogil:
    cdef Entries kept = Entries(columns=listed.columns, values=listed.values, count=0)
    cdef Py_ssize_t i, stop, start = 0
    cdef double norm
    while start < listed.count:
        stop = run_end(s, listed.columns, start, listed.count)
        norm = norm_in_u(s, listed.columns + start, listed.values + start, stop - start)
        s.groups.bounds[term_of(s, listed.columns[start])] = norm
        for i in range(start, stop if norm > level else start):
            push(&kept, listed.columns[i], norm * s.screen.unit[listed.columns[i]], True)
        start = stop
    return kept.count


cdef double group_value(const Solver* s) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t start = 0
    cdef Block block
    while start < s.size:
        block = block_at(s, start)
        total += block.norm * (s.l1_level + block.ridge * block.norm / 2)
        start += block.size
    return total


cdef Summary summarise_groups(Solver* s) noexcept nogil:
    """To the certificate, a group is one coefficient ‖u‖ with the correlation ‖v‖, where
    v = correlation / l1. What that leaves out is ‖v‖‖u‖ - v·u.
    """
    cdef Groups* g = s.groups
    cdef Summary out = Summary(coordinates=g.summary, correlation=g.summary_correlation, size=0,
                               misalignment=0, hidden_support=0, height=0)
    cdef Py_ssize_t i, start = 0
    cdef const Coordinate* c
    cdef const double* v
    cdef Block block
    while start < s.size:
        block = block_at(s, start)
        c, v = block.coordinates, s.correlation + start
        if c.is_grouped:
            summarise_block(&out, &block, v)
        for i in range(0 if c.is_grouped else block.size):
            out.coordinates[out.size], out.correlation[out.size] = c[i], v[i]
            out.size += 1
        start += block.size
    return out


cdef void summarise_block(Summary* out, const Block* block, const double* v) noexcept nogil:
    cdef const Coordinate* c = block.coordinates
    cdef Coordinate* whole = out.coordinates + out.size
    cdef double score = 0, norm = 0, distance = 0
    cdef Py_ssize_t i
    for i in range(block.size):
        score += (v[i] / c[i].l1) ** 2
        norm += (c[i].norm / c[i].l1) ** 2
    score = sqrt(score)
    for i in range(block.size if block.norm and score else 0):
        distance += (v[i] / c[i].l1 / score - c[i].l1 * c[i].w / block.norm) ** 2
    whole[0] = c[0]
    whole.w, whole.norm, whole.l1, whole.l2 = block.norm, sqrt(norm), 1, c.l2 / c.l1 / c.l1
    out.correlation[out.size] = score
    out.misalignment += score * block.norm * distance / 2
    out.hidden_support += block.size - 1 if block.norm else 0
    out.size += 1


cdef inline double group_prox(double* b, const double* curvatures, Py_ssize_t size, double level,
                              bint is_round, double guess) noexcept nogil:
    """Replace b by the u that maximises b·u - level·‖u‖ - Σ curvatures·u²/2, and return ‖u‖.

    `is_round` says that the curvatures are equal.
    """
    cdef double radius = 0, score = sqrt(simd.dot(b, b, size))
    cdef Py_ssize_t i
    if score > level:
        radius = ((score - level) / curvatures[0] if is_round
                  else simd.secular_root(b, curvatures, size, level, guess))
    for i in range(size):
        b[i] *= radius / (curvatures[i] * radius + level)
    return radius


cdef Penalty group_lasso = Penalty(
    is_separable=False, value=group_value, summarise=summarise_groups, pool_scores=pool_groups,
    describe=NULL, rise=NULL, grow_bounds=grow_group_bounds, renew_bounds=renew_group_bounds)
