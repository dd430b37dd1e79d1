"""X ⊗ I over any storage, for K coefficient vectors. Column j·K + k is X's column j in vector k.

The residual is the K residuals one after another, and then their K scalars. Where a call asks for
all K of some columns of X, one read of each serves them all.
"""


cdef struct Stack:
    Residual base
    double* own_values  # the base's, while it is pointed at others
    double* own_anchor
    Py_ssize_t K
    # A call's columns, sorted by vector.
    Py_ssize_t* starts
    int* columns
    int* places
    double* numbers
    double** rows
    int* slots  # by column of X: its place in `columns`, during `list_filled`; otherwise -1


cdef Design* stack_design(const Design* base, Py_ssize_t K, Pool* pool) except NULL nogil:
    cdef Design* design = <Design*> allocate(pool, sizeof(Design))
    cdef Py_ssize_t j
    design[0] = base[0]
    design.base, design.n_vectors, design.p, design.defers_gram = base, K, base.p * K, False
    allocate_statistics(design, pool)
    for j in range(design.p):
        design.weighting.centre[j] = base.weighting.centre[j // K]
        design.weighting.square[j] = base.weighting.square[j // K]
        design.variance[j], design.drift_norm[j] = base.variance[j // K], base.drift_norm[j // K]
    return design


cdef int open_stack(Residual* r, const Operations* ops) except -1 nogil:
    cdef Stack* stack = <Stack*> allocate_zeros(r.pool, sizeof(Stack))
    cdef Residual* base = &stack.base
    open_residual(base, r.design.base, ops, r.pool, r.host)
    stack.K, stack.own_values, stack.own_anchor = r.design.n_vectors, base.values, base.anchor
    stack.starts = <Py_ssize_t*> allocate(r.pool, (stack.K + 2) * sizeof(Py_ssize_t))
    r.state, r.base, r.ops = stack, base, &stacked_operations
    r.size = stack.K * base.size + round_up(stack.K, 8)
    r.column_cost, r.cross_cost = base.column_cost, base.cross_cost / stack.K
    r.fast_columns = base.fast_columns * stack.K
    return 0


cdef inline Bundle bundle_of(Residual* r) noexcept nogil:
    cdef Py_ssize_t K = r.design.n_vectors, stride = r.base.size
    return Bundle(values=r.values, scalars=r.values + K * stride, stride=stride, count=K)


cdef inline Residual* enter(Residual* r, Py_ssize_t k) noexcept nogil:
    """The base, as the residual of vector k until `leave`."""
    r.base.values, r.base.scalar = r.values + k * r.base.size, bundle_of(r).scalars[k]
    return r.base


cdef inline void leave(Residual* r, Py_ssize_t k) noexcept nogil:
    bundle_of(r).scalars[k] = r.base.scalar
    r.base.values = (<Stack*> r.state).own_values


cdef int list_whole(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil:
    """If the columns come as whole runs of K, list X's own, and return True."""
    cdef Stack* stack = <Stack*> r.state
    cdef int K = stack.K, breaks = 0
    cdef Py_ssize_t c, runs = m // K
    reserve(r.pool, &stack.columns, m * sizeof(int))
    if m % K or not m:
        return not m
    for c in range(1, m):
        breaks += columns[c] != columns[c - 1] + 1
    stack.columns[0] = columns[0] // K
    cdef bint is_whole = stack.columns[0] * K == columns[0]
    for c in range(1, runs):  # the only breaks may be between runs
        if columns[c * K] == columns[c * K - 1] + 1:
            stack.columns[c] = stack.columns[c - 1] + 1
        else:
            stack.columns[c], breaks = columns[c * K] // K, breaks - 1
            is_whole &= stack.columns[c] * K == columns[c * K]
    return is_whole and not breaks


cdef Py_ssize_t list_filled(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil:
    """If the columns fill enough of their runs of K that whole runs cost less, list X's own and
    each column's place in those runs, and return how many runs there are. Otherwise return 0.
    """
    cdef Stack* stack = <Stack*> r.state
    cdef Py_ssize_t c, runs = 0, p = r.design.base.p
    cdef int j, K = stack.K
    if not stack.slots:
        stack.slots = <int*> memset(integers(r.pool, p), -1, p * sizeof(int))
    reserve(r.pool, &stack.columns, m * sizeof(int))
    reserve(r.pool, &stack.places, m * sizeof(int))
    for c in range(m):
        j = columns[c] // K
        if stack.slots[j] < 0:
            stack.slots[j], stack.columns[runs], runs = runs, j, runs + 1
        stack.places[c] = stack.slots[j] * K + columns[c] % K
    for c in range(runs):
        stack.slots[stack.columns[c]] = -1
    if runs * (K + RUN_OVERHEAD) > RUN_SPEEDUP * m or r.base.ops == &gram_operations:
        return 0
    reserve(r.pool, &stack.numbers, runs * K * sizeof(double))
    return runs


cdef int read_filled(Residual* r, const int* columns, Py_ssize_t m, bint keeps,
                     double* out) except -1 nogil:
    """`dots`, if whole runs serve. Return whether they do."""
    cdef Stack* stack = <Stack*> r.state
    if list_whole(r, columns, m):
        r.base.ops.dots_many(r.base, stack.columns, m // stack.K, bundle_of(r), keeps, out)
        return True
    cdef Py_ssize_t c, runs = list_filled(r, columns, m)
    if runs:
        r.base.ops.dots_many(r.base, stack.columns, runs, bundle_of(r), keeps, stack.numbers)
        for c in range(m):
            out[c] = stack.numbers[stack.places[c]]
    return runs > 0


cdef inline int quotient(int column, double inverse) noexcept nogil:
    """column // K, given 1 / K. A division would take several times as long."""
    return <int> ((column + 0.5) * inverse)


cdef Stack* sort_by_vector(Residual* r, const int* columns, Py_ssize_t m) except NULL nogil:
    """Vector k's columns of X, and their places in `columns`, run from starts[k], in order."""
    cdef Stack* stack = <Stack*> r.state
    cdef Py_ssize_t* starts = stack.starts
    cdef int K = stack.K
    cdef double inverse = 1.0 / K
    cdef Py_ssize_t c, at, j, k
    reserve(r.pool, &stack.columns, m * sizeof(int))
    reserve(r.pool, &stack.places, m * sizeof(int))
    reserve(r.pool, &stack.numbers, m * sizeof(double))
    memset(starts, 0, (K + 2) * sizeof(Py_ssize_t))
    for c in range(m):
        starts[columns[c] - K * quotient(columns[c], inverse) + 2] += 1
    for c in range(K):
        starts[c + 2] += starts[c + 1]
    for c in range(m):
        j = quotient(columns[c], inverse)
        k = columns[c] - K * j
        at, starts[k + 1] = starts[k + 1], starts[k + 1] + 1
        stack.columns[at], stack.places[at] = j, c
    return stack


ctypedef int (*Reading)(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil


cdef int read_by_vector(Residual* r, Reading read, const int* columns, Py_ssize_t m,
                        double* out) except -1 nogil:
    cdef Stack* stack = sort_by_vector(r, columns, m)
    cdef Py_ssize_t k, c, first
    for k in range(stack.K):
        first = stack.starts[k]
        if stack.starts[k + 1] > first:
            read(enter(r, k), stack.columns + first, stack.starts[k + 1] - first,
                 stack.numbers + first)
            leave(r, k)
    for c in range(m):
        out[stack.places[c]] = stack.numbers[c]
    return 0


cdef int stacked_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    if read_filled(r, columns, m, True, out):
        return 0
    return read_by_vector(r, r.base.ops.dots, columns, m, out)


cdef int stacked_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    if r.design.shadow.errors or not read_filled(r, columns, m, False, out):
        return read_by_vector(r, r.base.ops.bounds, columns, m, out)
    drop_signs(out, m)
    return 0


cdef int stacked_subtract(Residual* r, const int* columns, Py_ssize_t m,
                          const double* steps) except -1 nogil:
    cdef Stack* stack = <Stack*> r.state
    cdef Py_ssize_t k, c, first
    if list_whole(r, columns, m):
        return r.base.ops.subtract_many(r.base, stack.columns, m // stack.K, steps, bundle_of(r))
    cdef Py_ssize_t runs = list_filled(r, columns, m)
    if runs:
        memset(stack.numbers, 0, runs * stack.K * sizeof(double))
        for c in range(m):
            stack.numbers[stack.places[c]] += steps[c]
        return r.base.ops.subtract_many(r.base, stack.columns, runs, stack.numbers, bundle_of(r))
    sort_by_vector(r, columns, m)
    for c in range(m):
        stack.numbers[c] = steps[stack.places[c]]
    for k in range(stack.K):
        first = stack.starts[k]
        r.base.ops.subtract(enter(r, k), stack.columns + first, stack.starts[k + 1] - first,
                            stack.numbers + first)
        leave(r, k)
    return 0


cdef double stacked_dot(Residual* r, int column) noexcept nogil:
    cdef int K = r.design.n_vectors
    cdef double product = r.base.ops.dot(enter(r, column % K), column // K)
    leave(r, column % K)
    return product


cdef void stacked_step(Residual* r, int column, double step) noexcept nogil:
    cdef int K = r.design.n_vectors
    r.base.ops.step(enter(r, column % K), column // K, step)
    leave(r, column % K)


cdef int stacked_dots_many(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors,
                           bint keeps, double* out) except -1 nogil:
    """For vectors whose scalars are zero."""
    cdef Stack* stack = sort_by_vector(r, columns, m)
    cdef Py_ssize_t k, c, first, count = vectors.count
    reserve(r.pool, &stack.numbers, m * count * sizeof(double))
    for k in range(stack.K):
        first = stack.starts[k]
        r.base.ops.dots_many(r.base, stack.columns + first, stack.starts[k + 1] - first, vectors,
                             keeps, stack.numbers + first * count)
        vectors.values += r.base.size
    for c in range(m):
        memcpy(out + stack.places[c] * count, stack.numbers + c * count, count * sizeof(double))
    return 0


cdef int stacked_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                       double** rows) except -1 nogil:
    """Columns of different vectors are orthogonal."""
    cdef Stack* stack = sort_by_vector(r, columns, k + m)
    cdef Py_ssize_t vector, a, b, count, old
    cdef const int* places
    reserve(r.pool, &stack.rows, m * sizeof(double*))
    for a in range(m):
        memset(rows[a], 0, (k + a + 1) * sizeof(double))
    for vector in range(stack.K):
        places = stack.places + stack.starts[vector]
        count, old = stack.starts[vector + 1] - stack.starts[vector], 0
        while old < count and places[old] < k:
            old += 1
        for a in range(old, count):
            stack.rows[a - old] = rows[places[a] - k]
        r.base.ops.cross(r.base, stack.columns + stack.starts[vector], old, count - old, stack.rows)
        for a in range(old, count):  # spread each row out where it lies, from its end
            for b in range(a, -1, -1):
                if places[b] != b:
                    stack.rows[a - old][places[b]] = stack.rows[a - old][b]
                    stack.rows[a - old][b] = 0
    return 0


cdef int stacked_reset(Residual* r, Target* targets) except -1 nogil:
    cdef Py_ssize_t k
    for k in range(r.design.n_vectors):
        r.base.ops.reset(enter(r, k), targets + k)
        leave(r, k)
    return 0


cdef void stacked_assign(Residual* r, const double* v) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(r.design.n_vectors):
        r.base.ops.assign(enter(r, k), v + k * r.weighting.count)
        leave(r, k)


cdef void stacked_extract(Residual* r, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(r.design.n_vectors):
        r.base.ops.extract(enter(r, k), out + k * r.weighting.count)
        leave(r, k)


cdef double stacked_square(Residual* r) noexcept nogil:
    """Also note the largest scalar, on which the rounding of a product depends."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(r.design.n_vectors):
        total += r.base.ops.square(enter(r, k))
        leave(r, k)
    r.scalar = simd.maximum(bundle_of(r).scalars, r.design.n_vectors)
    return total


cdef double stacked_drift(Residual* r, double* kept) noexcept nogil:
    """Each vector has its own anchor, and the worst of them bounds all."""
    cdef double share, distance = 0
    cdef Py_ssize_t k
    kept[0] = 0
    for k in range(r.design.n_vectors):
        r.base.anchor = r.anchor + k * r.base.size
        distance = max(distance, r.base.ops.drift(enter(r, k), &share))
        kept[0] = max(kept[0], fabs(share))
        leave(r, k)
    r.base.anchor = (<Stack*> r.state).own_anchor
    return distance


cdef Operations stacked_operations
stacked_operations.reset = stacked_reset
stacked_operations.dots = stacked_dots
stacked_operations.subtract = stacked_subtract
stacked_operations.dot = stacked_dot
stacked_operations.step = stacked_step
stacked_operations.cross = stacked_cross
stacked_operations.square = stacked_square
stacked_operations.bounds = stacked_bounds
stacked_operations.drift = stacked_drift
stacked_operations.dots_many = stacked_dots_many
stacked_operations.assign = stacked_assign
stacked_operations.extract = stacked_extract
