"""The group lasso (Yuan and Lin 2006), by block descent with exact updates (Qin et al. 2013).

A group's columns are consecutive, and enter and leave the working set together. In the variables
u = l1 * w its penalty is l1_level·‖u‖ + ridge·‖u‖²/2. Diagonalising its Gram matrix turns the
minimisation over u into a secular equation in ‖u‖. A group of one, and each column of an
unpenalised group, is the elastic net's own case.
"""

cdef enum:
    MOST_SECULAR_STEPS = 60
    POWER_STEPS = 8


# A group's place in the working set.
cdef struct Block:
    Py_ssize_t start, size
    Coordinate* coordinates
    double norm  # of u
    double ridge
    # Set by `diagonalise`.
    Py_ssize_t width  # X's columns in it
    const Basis* basis


cdef int open_groups(Solver* s) except -1 nogil:
    cdef Groups* g = <Groups*> allocate_zeros(s.pool, sizeof(Groups))
    cdef const int* labels = s.options.groups
    cdef Py_ssize_t j, run = 0, largest = 0, p = s.design.p
    s.groups, g.labels = g, labels
    s.unit, g.inverse_l1 = doubles(s.pool, p), doubles(s.pool, p)
    for j in range(p):
        run = run + 1 if j and labels[j] == labels[j - 1] else 1
        largest = max(largest, run)
        s.unit[j] = 1 if is_grouped(s, j) and s.l1[j] < INFINITY else s.l1[j]
        g.inverse_l1[j] = 1 / s.l1[j] if s.l1[j] and can_move(s, j) else 0
    g.bases = <Basis*> allocate_zeros(s.pool, (labels[p - 1] + 1) * sizeof(Basis))
    g.largest, g.buffer = largest, doubles(s.pool, 6 * largest)
    g.rows = <double**> allocate(s.pool, largest * sizeof(double*))
    g.columns = integers(s.pool, largest)
    return 0


cdef int start_groups(Solver* s) except -1 nogil:
    """Forget the last target."""
    cdef Groups* g = s.groups
    g.inverse.products.epoch = g.garrote_products.epoch = -1
    g.steps, g.garrote_rounds, g.garrote_sweeps = FIRST_GROUP_STEPS, FIRST_GARROTE_ROUNDS, 2
    g.steps_now = g.garrote_rounds_now = g.garrote_sweeps_now = 0
    g.garrote_threshold, g.inner_sweeps = INFINITY, FIRST_SWEEPS
    return make_room_for_groups(s)


cdef inline bint is_grouped(const Solver* s, Py_ssize_t j) noexcept nogil:
    if not (s.groups and s.l1[j]):
        return False
    cdef const int* labels = s.groups.labels
    return j and labels[j - 1] == labels[j] or j + 1 < s.design.p and labels[j + 1] == labels[j]


cdef inline Py_ssize_t run_end(const Solver* s, const int* columns, Py_ssize_t start,
                               Py_ssize_t count) noexcept nogil:
    """Where the group that starts here ends, in a list of columns."""
    cdef const int* labels = s.groups.labels
    cdef Py_ssize_t stop = start + 1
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


# The screen and the certificate

cdef void pool_scores(const Solver* s, const int* columns, double* scores,
                      Py_ssize_t count) noexcept nogil:
    """Give each member of a group the dual norm of all its members' scores."""
    cdef const double* inverse = s.groups.inverse_l1
    cdef Py_ssize_t i, stop, start = 0
    cdef double square
    while start < count:
        stop, square = run_end(s, columns, start, count), 0
        if is_grouped(s, columns[start]):
            for i in range(start, stop):
                square += (scores[i] * inverse[columns[i]]) ** 2 if inverse[columns[i]] else 0
            square = sqrt(square)
            for i in range(start, stop):
                scores[i] = square
        start = stop


cdef Py_ssize_t list_crossing_groups(Solver* s, double kept, double distance,
                                     double level) noexcept nogil:
    """A norm of bounds is a bound on the norm, so a group is skipped as safely as a column."""
    cdef const int* labels = s.groups.labels
    cdef const double* inverse = s.groups.inverse_l1
    cdef Py_ssize_t j, start = 0, count = 0, p = s.design.p
    cdef double bound, square = 0
    simd.grow_bounds(s.bound, kept, s.design.drift_norm, distance, s.unit, INFINITY, p, s.indices)
    for j in range(p):
        bound = s.bound[j] * inverse[j]
        square += bound * bound if bound > 0 else 0
        if j + 1 == p or labels[j + 1] != labels[j]:
            if square > level * level or square and level <= 0:
                count = list_movable(s, start, j + 1, count)
            start, square = j + 1, 0
    return count


cdef inline Py_ssize_t list_movable(Solver* s, Py_ssize_t start, Py_ssize_t stop,
                                    Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(start, stop):
        if s.groups.inverse_l1[j]:
            s.indices[count] = j
            count += 1
    return count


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
                               misalignment=0, hidden_support=0)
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


cdef int make_room_for_groups(Solver* s) except -1 nogil:
    """So that a summary never has to allocate."""
    cdef Py_ssize_t count = min(s.size, s.groups.labels[s.design.p - 1] + 1 + s.n_unpenalised)
    reserve(s.pool, &s.groups.summary, count * sizeof(Coordinate))
    return reserve(s.pool, &s.groups.summary_correlation, count * sizeof(double))


# Block descent

cdef int diagonalise(Solver* s, Residual* r, Block* block) except -1 nogil:
    """Find the eigenvectors of the group's Gram matrix in u, once for each Hessian.

    Each coefficient vector has its own under a model. Under squared error they share one.
    """
    cdef Groups* g = s.groups
    cdef Py_ssize_t a, b, k, K = s.design.n_vectors, width = block.size // K
    cdef Basis* basis = g.bases + g.labels[s.columns[block.start]]
    cdef const Coordinate* c = block.coordinates
    cdef double* values
    cdef double* vectors
    cdef double largest
    block.width, block.basis = width, basis
    if width == 1 or (basis.values or basis.inflation) and basis.epoch == s.epoch:
        return 0
    basis.rank = s.design.weighting.count if width > 1.5 * s.design.weighting.count else width
    if <double> width * basis.rank * basis.rank > MOST_EIGEN_WORK:
        basis.epoch, basis.inflation = s.epoch, inflation(s, r, block)
        return 0
    basis.epoch, basis.stride = s.epoch, width * (width + 1) if s.model else 0
    reserve(s.pool, &basis.values, ((K - 1) * basis.stride + width * (width + 1)) * sizeof(double))
    if not s.model:
        r = s.products
    for k in range(K if s.model else 1):
        values = basis.values + k * basis.stride
        vectors = values + width
        for a in range(width):
            g.columns[a], g.rows[a] = s.columns[block.start + a * K + k], vectors + a * width
        r.ops.cross(r, g.columns, 0, width, g.rows)
        for a in range(width):
            for b in range(a + 1):
                g.rows[a][b] /= c[a * K].l1 * c[b * K].l1
        if basis.rank < width:
            leading_eigenvectors(vectors, width, basis.rank, values, s.pool, &g.lapack_work)
        else:
            eigenvectors(vectors, width, values, s.pool, &g.lapack_work)
        largest = max(values[0], values[width - 1])
        for a in range(width):
            values[a] = max(values[a], 0) + DAMPING * largest
        spend(s.host, eigen_cost(r, width))
        if s.model:
            s.model.weighing_cost += eigen_cost(r, width)
    return 0


cdef double inflation(Solver* s, Residual* r, const Block* block) except -1 nogil:
    """The largest eigenvalue of the group's Gram matrix over its diagonal, by the power method.

    A step still descends with half of the true value. For one-hot columns it is about 1.
    """
    cdef Groups* g = s.groups
    cdef const Coordinate* c = block.coordinates
    cdef const int* columns = s.columns + block.start
    cdef Py_ssize_t i, size = block.size
    cdef double* v = g.buffer + 3 * g.largest
    cdef double* before = g.buffer + 4 * g.largest
    cdef double* after = g.buffer + 5 * g.largest
    cdef double largest = 1, unit = 1e-3 * sqrt(2 * s.null_loss)  # leaves r's digits as they are
    for i in range(size):
        v[i] = 1 + (i * 0.618034) % 1 - 1.25 * (i % 3 == 0)
    for _ in range(POWER_STEPS):
        largest = sqrt(simd.dot(v, v, size))
        for i in range(size):
            v[i] *= unit / largest / sqrt(c[i].square)
        r.ops.dots(r, columns, size, before)
        r.ops.subtract(r, columns, size, v)
        r.ops.dots(r, columns, size, after)
        simd.centre(v, 0, 0, NULL, -1, size, v)
        r.ops.subtract(r, columns, size, v)
        for i in range(size):
            v[i] = (before[i] - after[i]) / unit / sqrt(c[i].square)
    return max(sqrt(simd.dot(v, v, size)), 1)


cdef inline bint is_diagonal(const Block* block) noexcept nogil:
    return block.width == 1 or block.basis.inflation > 0


cdef inline double eigen_cost(const Residual* r, double width) noexcept nogil:
    return width * width * (r.cross_cost + EIGEN_COST * width) + EIGEN_OVERHEAD * width


cdef inline void eigenvalues(const Solver* s, const Block* block, double* out) noexcept nogil:
    cdef Py_ssize_t k
    cdef double inverse
    if is_diagonal(block):
        for k in range(block.size):
            inverse = s.groups.inverse_l1[s.columns[block.start + k]]
            out[k] = block.coordinates[k].square * inverse * inverse * (block.basis.inflation or 1)
        return
    for k in range(block.size // block.width):
        memcpy(out + k * block.width, block.basis.values + k * block.basis.stride,
               block.width * sizeof(double))


cdef void rotate(Groups* g, const Block* block, double* x, bint back) noexcept nogil:
    """Put x, in the working set's order, into the eigenvectors' coordinates, or back.

    Its part along those that the basis does not keep is dropped.
    """
    cdef Py_ssize_t a, k, width = block.width, K = block.size // width
    cdef double* given = g.buffer + 4 * g.largest
    cdef double* part = g.buffer + 5 * g.largest
    if is_diagonal(block):
        return
    memcpy(given, x, block.size * sizeof(double))
    for k in range(K):
        for a in range(width):
            g.rows[a] = block.basis.values + k * block.basis.stride + (a + 1) * width
            part[a] = 0 if back else given[a * K + k]
        if back:
            simd.subtract(<const double**> g.rows, block.basis.rank, given + k * width, width, part)
            for a in range(width):
                x[a * K + k] = -part[a]
        else:
            memset(x + k * width, 0, width * sizeof(double))
            simd.dots(<const double**> g.rows, block.basis.rank, part, width, x + k * width)


cdef double secular_root(const double* b, const double* curvatures, Py_ssize_t size, double level,
                         double radius) noexcept nogil:
    """The r > 0 at which ‖b / (curvatures·r + level)‖ = 1, from a guess.

    The norm's reciprocal is concave and nearly linear (Moré and Sorensen 1983), so Newton's method
    rises to the root after its first step.
    """
    cdef double square, slope, inverse, term, step
    cdef Py_ssize_t i
    for _ in range(MOST_SECULAR_STEPS):
        square = slope = 0
        for i in range(size):
            inverse = 1 / (curvatures[i] * radius + level)
            term = (b[i] * inverse) ** 2
            square += term
            slope += term * curvatures[i] * inverse
        step = square * (sqrt(square) - 1) / slope
        radius = max(radius + step, 0)
        if not fabs(step) > 1e-8 * radius:
            break
    return radius


cdef double update_block(Solver* s, Residual* r, Block* block) except -1 nogil:
    """Minimise over one group. Return a lower bound on what the objective fell by."""
    cdef Groups* g = s.groups
    cdef Py_ssize_t i, size = block.size
    cdef Coordinate* c = block.coordinates
    cdef const int* columns = s.columns + block.start
    cdef double* b = g.buffer
    cdef double* u = g.buffer + g.largest
    cdef double* curvatures = g.buffer + 2 * g.largest
    cdef double* change = g.buffer + 3 * g.largest
    cdef double level = s.l1_level, ridge = block.ridge, radius = 0, score, new
    r.ops.dots(r, columns, size, b)
    for i in range(size):
        b[i], u[i] = b[i] * g.inverse_l1[columns[i]], c[i].w * c[i].l1
    if not block.norm:
        score = sqrt(simd.dot(b, b, size))
        c.is_idle = score < IDLE_SCORE * level
        if score <= level * (1 + tie_margin(s)):
            return 0
    diagonalise(s, r, block)
    eigenvalues(s, block, curvatures)
    rotate(g, block, b, False)
    rotate(g, block, u, False)
    for i in range(size):
        b[i] += curvatures[i] * u[i]
        curvatures[i] += ridge
    score = sqrt(simd.dot(b, b, size))
    if score > level:
        radius = ((score - level) / curvatures[0] if block.width == 1 and not s.model
                  else secular_root(b, curvatures, size, level, block.norm))
    for i in range(size):
        new = b[i] * (radius / (curvatures[i] * radius + level))
        change[i], u[i] = new - u[i], new
    cdef double decrease = simd.scaled_dot(change, curvatures, change, size) / 2
    rotate(g, block, u, True)
    for i in range(size):
        new = u[i] * g.inverse_l1[columns[i]] if radius else 0
        change[i], c[i].w = new - c[i].w, new
    r.ops.subtract(r, columns, size, change)
    return decrease


cdef void mark_idle(Solver* s, const double* expected_correlation) noexcept nogil:
    """Sweeps pass over groups that are well short of entering. The round's gap checks them."""
    cdef Coordinate* c
    cdef Py_ssize_t i
    # Correlations that are neither predicted nor of this alpha say little.
    cdef double level = (IDLE_SCORE * s.l1_level
                         if s.n_iter or s.model or expected_correlation == s.guess else 0)
    for i in range(s.size):
        c = s.coordinates + i
        s.numbers[i] = INFINITY if c.w else dual_score(expected_correlation[i], c.lower, c.upper)
    pool_scores(s, s.columns, s.numbers, s.size)
    for i in range(s.size):
        s.coordinates[i].is_idle = s.numbers[i] < level * s.unit[s.columns[i]]


cdef double sweep_groups(Solver* s, Residual* r) except -1 nogil:
    cdef double decrease = 0
    cdef Py_ssize_t i, start = 0
    cdef Block block
    while start < s.size:
        if s.coordinates[start].is_idle:
            start = run_end(s, s.columns, start, s.size)
            continue
        block = block_at(s, start)
        if not block.coordinates.is_grouped:
            for i in range(start, start + block.size):
                decrease += update_coordinate(s, r, i)
        else:
            decrease += update_block(s, r, &block)
        start += block.size
    return decrease


cdef Penalty group_lasso
group_lasso.value = group_value
group_lasso.summarise = summarise_groups
group_lasso.sweep = sweep_groups
group_lasso.conjugate_gradients = group_conjugate_gradients
group_lasso.newton_round = group_newton_round
group_lasso.newton_cost = group_newton_cost
