"""Minimise over one group at a time, exactly (Qin, Scheinberg and Goldfarb 2013).

In the eigenvectors of the group's Gram matrix, that is the penalty's prox.
"""

cdef enum:
    POWER_STEPS = 8


# The eigenvalues, then the eigenvectors, of a group's Gram matrix, for each coefficient vector.
cdef struct Basis:
    double* values
    Py_ssize_t stride, rank  # the eigenvectors kept; the rest have the eigenvalue 0
    double inflation  # if there are none: this times the diagonal bounds the matrix
    int epoch


cdef struct Blocks:
    Basis* bases  # by group; NULL until one is needed
    # Scratch, for the largest group.
    Py_ssize_t largest
    double* buffer
    double** rows
    int* columns
    double* lapack_work


cdef inline int open_blocks(Solver* s) except -1 nogil:
    cdef Blocks* g = s.blocks
    if not g.bases:
        g.largest = s.groups.largest
        g.buffer, g.columns = doubles(s.pool, 6 * g.largest), integers(s.pool, g.largest)
        g.rows = <double**> allocate(s.pool, g.largest * sizeof(double*))
        g.bases = <Basis*> allocate_zeros(s.pool, s.groups.count * sizeof(Basis))
    return 0


cdef int diagonalise(Solver* s, Block* block) except -1 nogil:
    """Find the eigenvectors of the group's Gram matrix in u, once for each Hessian.

    Coefficient vectors share them if the Hessian is the same for all.
    """
    cdef Blocks* g = s.blocks
    cdef Residual* r = s.hessian.majoriser if s.hessian.majoriser else s.products
    cdef Py_ssize_t a, b, k, K = s.design.n_vectors, width = block.size // K
    cdef Basis* basis = g.bases + term_of(s, s.columns[block.start])
    cdef const Coordinate* c = block.coordinates
    cdef double* values
    cdef double* vectors
    cdef double largest
    block.width, block.basis = width, basis
    if width == 1 or (basis.values or basis.inflation) and basis.epoch == s.hessian.epoch:
        return 0
    basis.rank = s.design.weighting.count if width > 1.5 * s.design.weighting.count else width
    basis.inflation = inflation_in_place(s, block, r, basis.rank)
    if basis.inflation:
        basis.epoch = s.hessian.epoch
        return 0
    basis.epoch, basis.stride = s.hessian.epoch, width * (width + 1) * (s.hessian.copies < K)
    reserve(s.pool, &basis.values, ((K - 1) * basis.stride + width * (width + 1)) * sizeof(double))
    for k in range(K // s.hessian.copies):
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
        s.hessian.upkeep += eigen_cost(r, width)
    return 0


cdef double inflation_in_place(Solver* s, const Block* block, const Residual* products,
                               double rank) except -1 nogil:
    """What a multiple of the diagonal needs to serve in place of eigenvectors, or 0 to take those.

    They are spared where the columns are so nearly orthogonal that few more sweeps will do.
    """
    cdef double width = block.width, cost = eigen_cost(products, width)
    cdef double sweep = 2 * block.size * s.residual.column_cost, found
    if width * rank * rank > MOST_EIGEN_WORK or width > MAX_GRAM:
        return inflation(s, block)
    if width <= MOST_COPIED_WIDTH or cost < WORTHY_POWER * POWER_STEPS * sweep:
        return 0
    found = inflation(s, block)
    return found if found < MOST_INFLATION and (found - 1) * INFLATED_SWEEPS * sweep < cost else 0


cdef double inflation(Solver* s, const Block* block) except -1 nogil:
    """The largest eigenvalue of the group's Gram matrix over its diagonal, by the power method.

    A step still descends with half of the true value. For one-hot columns it is about 1.
    """
    cdef Blocks* g = s.blocks
    cdef Residual* r = s.hessian.majoriser if s.hessian.majoriser else s.residual
    cdef const Coordinate* c = block.coordinates
    cdef const int* columns = s.columns + block.start
    cdef Py_ssize_t i, size = block.size
    cdef double* back = <double*> memset(g.buffer + 2 * g.largest, 0, size * sizeof(double))
    cdef double* v = g.buffer + 3 * g.largest
    cdef double* before = g.buffer + 4 * g.largest
    cdef double* after = g.buffer + 5 * g.largest
    cdef double largest = 1, unit = 1e-3 * sqrt(2 * s.null.loss)  # leaves r's digits as they are
    for i in range(size):
        v[i] = 1 + (i * 0.618034) % 1 - 1.25 * (i % 3 == 0)
    r.ops.dots(r, columns, size, before)
    for _ in range(POWER_STEPS):
        largest = sqrt(simd.dot(v, v, size))
        for i in range(size):
            v[i] *= unit / largest / sqrt(c[i].square)
        r.ops.subtract(r, columns, size, v)
        r.ops.dots(r, columns, size, after)
        add_multiple(v, -1, size, back)
        for i in range(size):
            v[i] = (before[i] - after[i]) / unit / sqrt(c[i].square)
        before, after = after, before
    r.ops.subtract(r, columns, size, back)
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


cdef inline double eigenvector_entry(const Block* block, Py_ssize_t vector,
                                     Py_ssize_t column) noexcept nogil:
    return 1 if block.width == 1 else block.basis.values[(vector + 1) * block.width + column]


cdef void rotate(const Solver* s, const Block* block, double* x, bint back) noexcept nogil:
    """Put x, in the working set's order, into the eigenvectors' coordinates, or back.

    Its part along those that the basis does not keep is dropped.
    """
    cdef Blocks* g = s.blocks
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


cdef double update_block(Solver* s, Residual* r, Block* block) except -1 nogil:
    """Minimise over one group. Return a lower bound on what the objective fell by."""
    cdef Blocks* g = s.blocks
    cdef const double* inverse_l1 = s.groups.inverse_l1
    cdef Py_ssize_t i, size = block.size
    cdef Coordinate* c = block.coordinates
    cdef const int* columns = s.columns + block.start
    cdef double* b = g.buffer
    cdef double* u = g.buffer + g.largest
    cdef double* curvatures = g.buffer + 2 * g.largest
    cdef double* change = g.buffer + 3 * g.largest
    cdef double level = s.l1_level, ridge = block.ridge, radius, score, new
    r.ops.dots(r, columns, size, b)
    for i in range(size):
        b[i], u[i] = b[i] * inverse_l1[columns[i]], c[i].w * c[i].l1
    if not block.norm:
        score = sqrt(simd.dot(b, b, size))
        c.is_idle = score < IDLE_SCORE * level
        if score <= level * (1 + tie_margin(s)):
            return 0
    diagonalise(s, block)
    eigenvalues(s, block, curvatures)
    rotate(s, block, b, False)
    rotate(s, block, u, False)
    for i in range(size):
        b[i] += curvatures[i] * u[i]
        curvatures[i] += ridge
    radius = group_prox(b, curvatures, size, level, block.width == 1 and s.hessian.is_constant,
                        block.norm)
    for i in range(size):
        change[i], u[i] = b[i] - u[i], b[i]
    cdef double decrease = simd.scaled_dot(change, curvatures, change, size) / 2
    rotate(s, block, u, True)
    for i in range(size):
        new = u[i] * inverse_l1[columns[i]] if radius else 0
        change[i], c[i].w = new - c[i].w, new
    r.ops.subtract(r, columns, size, change)
    return decrease


cdef int mark_idle(Solver* s, const Round* round) except -1 nogil:
    """Sweeps pass over groups that are well short of entering. The round's gap checks them."""
    cdef const double* correlation = expected_correlation(s, round)
    cdef double* scores = no_entries(s).values
    cdef Coordinate* c
    cdef Py_ssize_t i
    # Correlations that are neither predicted nor of this alpha say little.
    cdef double level = (IDLE_SCORE * s.l1_level
                         if s.n_iter or round.guess or not s.hessian.is_constant else 0)
    for i in range(s.size):
        c = s.coordinates + i
        scores[i] = INFINITY if c.w else dual_score(correlation[i], c.lower, c.upper)
    pool_groups(s, s.columns, scores, s.size)
    for i in range(s.size):
        s.coordinates[i].is_idle = scores[i] < level * s.screen.unit[s.columns[i]]
    return open_blocks(s)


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


cdef void solve_block(Solver* s, const Block* block, const double* slope,
                      double* out) noexcept nogil:
    """Solve with the group's own block of the Hessian, by the Sherman-Morrison formula."""
    cdef Blocks* g = s.blocks
    cdef const Coordinate* c = block.coordinates
    cdef double* direction = g.buffer
    cdef double* curvatures = g.buffer + g.largest
    cdef double stiffness = s.l1_level / block.norm, along = 0, rest = 0, inverse
    cdef double flat = 1 / (block.ridge + stiffness)  # along eigenvectors that are not kept
    cdef bint is_thin = not is_diagonal(block) and block.basis.rank < block.width
    cdef Py_ssize_t i
    for i in range(block.size):
        out[i], direction[i] = slope[i] / c[i].l1, c[i].l1 * c[i].w / block.norm
    eigenvalues(s, block, curvatures)
    rotate(s, block, out, False)
    rotate(s, block, direction, False)
    for i in range(block.size):
        inverse = 1 / (curvatures[i] + block.ridge + stiffness)
        rest += direction[i] ** 2 * (curvatures[i] + block.ridge) * inverse
        along += direction[i] * out[i] * inverse
        out[i] *= inverse - (flat if is_thin else 0)
        direction[i] *= inverse
    add_multiple(direction, stiffness * along / rest, block.size, out)
    rotate(s, block, out, True)
    for i in range(block.size):
        out[i] = (out[i] + (flat * slope[i] / c[i].l1 if is_thin else 0)) / c[i].l1
