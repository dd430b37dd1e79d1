"""Single-precision copies of dense groups, in which the quadratic is plain least squares.

A group's columns are turned to its eigenvectors, weighted and centred by the Hessian, and scaled to
norm 1. They are kept for as long as the Hessian is, or until their room is needed.
"""


cdef struct Copy:
    const float* columns  # after their norms before scaling, which are doubles
    Py_ssize_t width, generation


cdef struct Copies:
    Copy* of_column  # by the first of X's columns in the group
    float* room
    Py_ssize_t used, capacity, generation
    int epoch
    Py_ssize_t n  # rows, with their padding
    double* scales  # of the rows: the roots of their weights and curvatures
    double* column  # scratch
    Residual rows


cdef inline Py_ssize_t single_rows(const Solver* s) noexcept nogil:
    """Several residuals must not fall in the same sets of the cache."""
    cdef Py_ssize_t n = s.design.weighting.count
    return round_up(n, 32) if s.design.n_vectors == 1 else round_up(n, 16) | 16


cdef inline double room_for(const Solver* s, double columns) noexcept nogil:
    """In floats, for any number of X's columns in groups of any size."""
    return columns * (single_rows(s) + 16)


cdef inline double copy_capacity(const Solver* s) noexcept nogil:
    cdef double whole = room_for(s, s.design.p // s.design.n_vectors)
    return min(whole, max(LEAST_COPY_VALUES, COPY_SHARE * whole))


cdef int open_copies(Solver* s, Copies* copies) except -1 nogil:
    """Be ready to copy under the present Hessian."""
    cdef Py_ssize_t i, n = s.design.weighting.count
    if not copies.room:
        copies.n, copies.capacity = single_rows(s), <Py_ssize_t> copy_capacity(s)
        copies.of_column = <Copy*> allocate_zeros(s.pool,
                                                  s.design.p // s.design.n_vectors * sizeof(Copy))
        copies.scales, copies.column = doubles(s.pool, n), doubles(s.pool, n)
        copies.rows = s.by_rows.base[0] if s.by_rows.base else s.by_rows
        copies.rows.values = doubles(s.pool, copies.rows.size)
        copies.room = <float*> allocate(s.pool, copies.capacity * sizeof(float))
    elif copies.epoch == s.hessian.epoch:
        return 0
    for i in range(n):
        copies.scales[i] = sqrt(s.hessian.diagonal[i]) if s.hessian.diagonal else 1
    times_roots(&s.design.weighting, copies.scales, copies.scales)
    copies.epoch = s.hessian.epoch
    forget_copies(copies)
    return 0


cdef inline void forget_copies(Copies* copies) noexcept nogil:
    copies.used, copies.generation = 0, copies.generation + 1


cdef inline double* norms_of(const Copy* copy) noexcept nogil:
    return <double*> copy.columns - round_up(copy.width, 8)


cdef int copy_block(Solver* s, Copies* copies, Block* block, const Copy** out) except -1 nogil:
    """Return False if there is no room."""
    cdef Py_ssize_t a, i, K = s.design.n_vectors, n = s.design.weighting.count
    cdef Copy* copy = copies.of_column + s.columns[block.start] // K
    diagonalise(s, block)
    cdef Py_ssize_t width = block.width, head = 2 * round_up(width, 8)
    out[0] = copy
    if copy.generation == copies.generation and copy.width == width:
        return True
    if copies.used + head + width * copies.n > copies.capacity:
        return False
    cdef float* to = copies.room + copies.used + head
    copy[0] = Copy(columns=to, width=width, generation=copies.generation)
    copies.used += head + width * copies.n
    cdef double* z = copies.column
    cdef double* norms = norms_of(copy)
    cdef double scale, least = 0, total = simd.dot(copies.scales, copies.scales, n)
    cdef const Coordinate* c = block.coordinates
    cdef Entries mix = no_entries(s)
    for i in range(width):
        least = max(least, damping(s, c + i * K) / group_scale(c + i * K) ** 2)
    for a in range(width):
        mix.count = 0
        for i in range(width):
            push(&mix, s.columns[block.start + i * K] // K,
                 -eigenvector_entry(block, a, i) / group_scale(c + i * K), True)
        image(&copies.rows, mix, z)
        multiply_each(z, copies.scales, n, z)
        if s.hessian.diagonal and s.has_intercept and total > DBL_MIN:
            add_multiple(copies.scales, -simd.dot(copies.scales, z, n) / total, n, z)
        norms[a] = sqrt(simd.dot(z, z, n) + least)
        scale = 1 / norms[a]
        for i in range(n):
            to[i] = z[i] * scale
        memset(to + n, 0, (copies.n - n) * sizeof(float))
        to += copies.n
    s.hessian.upkeep += width * (width + COPY_PASSES) * n
    return True


cdef inline double group_scale(const Coordinate* c) noexcept nogil:
    """What turns w into u. An unpenalised column keeps its own scale."""
    return c.l1 or 1
