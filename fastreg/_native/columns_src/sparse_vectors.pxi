"""The rest of CSC X's operations: on several residuals at once, and on plain vectors of rows."""


cdef Py_ssize_t open_table(Residual* r, Py_ssize_t m, Py_ssize_t count) except -1 nogil:
    """The width of a table with a row's residuals side by side, or 0 if that would not pay.

    An entry of X then meets all of them in one or two cache lines. The last row is for scalars.
    """
    cdef Py_ssize_t width = round_up(count, 8)
    if (count < 3 or r.design.sparse.has_explicit
            or m * r.column_cost < TABLE_PASSES * SPARSE_ENTRY_COST * r.size):
        return 0
    reserve(r.pool, r.table, (r.size + 1) * width * sizeof(double))
    memset(r.table[0], 0, (r.size + 1) * width * sizeof(double))
    return width


cdef int sparse_dots_many(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors, bint keeps,
                          double* out) except -1 nogil:
    cdef Py_ssize_t i, v, n = r.design.sparse.n, count = vectors.count
    cdef Py_ssize_t width = open_table(r, m, count)
    cdef double share
    if not width:
        return dots_in_turn(r, columns, m, vectors, keeps, out)
    cdef double* table = r.table[0]
    for i in range(r.size):
        share = weight(r.weighting, i)
        for v in range(count):
            table[i * width + v] = share * vectors.values[v * vectors.stride + i]
    if vectors.scalars and r.design.has_intercept:
        memcpy(table + n * width, vectors.scalars, count * sizeof(double))
    simd.sparse_products(&r.design.sparse, columns, m, r.weighting.centre, table, count, out)
    return spend(r.host, m * width * r.column_cost / 4)


cdef int sparse_subtract_many(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                              Bundle vectors) except -1 nogil:
    cdef Py_ssize_t i, v, count = vectors.count, width = open_table(r, m, count)
    if not width:
        return subtract_in_turn(r, columns, m, steps, vectors)
    cdef double* table = r.table[0]
    simd.sparse_outer(&r.design.sparse, columns, m, r.weighting.centre, steps, count, table)
    add_multiple(table + r.design.sparse.n * width, 1, count, vectors.scalars)
    for i in range(r.size):
        for v in range(count):
            vectors.values[v * vectors.stride + i] -= table[i * width + v]
    return spend(r.host, m * width * r.column_cost / 4)


cdef const double* sparse_as_scales(Residual* r, const double* v, double* buffer) noexcept nogil:
    cdef const int* index = r.weighting.index
    cdef Py_ssize_t i
    if not index:
        return v
    memset(buffer, 0, r.size * sizeof(double))
    for i in range(r.weighting.count):
        buffer[index[i]] = v[i]
    return buffer


cdef void sparse_assign(Residual* r, const double* v) noexcept nogil:
    if sparse_as_scales(r, v, r.values) == v:
        memcpy(r.values, v, r.size * sizeof(double))
    r.scalar = 0


cdef void sparse_extract(Residual* r, double* out) noexcept nogil:
    cdef const int* index = r.weighting.index
    cdef Py_ssize_t i
    if not index:
        simd.centre(r.values, -r.scalar, 0, NULL, 1, r.size, out)
    for i in range(r.weighting.count if index else 0):
        out[i] = r.values[index[i]] + r.scalar


cdef void sparse_scaled_step(Residual* r, int j, double step, const double* scales) noexcept nogil:
    cdef const Compressed* X = &r.design.sparse
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    if is_explicit(r.design, j):
        for i in range(X.n):
            r.values[i] -= step * scales[i] * next_centred(r.design, j, i, &at)
    elif X.stops[j] - at < X.n:
        simd.sparse_scaled_subtract(X.values + at, X.rows + at, X.stops[j] - at, scales, step,
                                    r.values)
    else:
        simd.scaled_subtract(X.values + at, scales, step, X.n, r.values)


cdef double sparse_scaled_square(Residual* r, int j, const double* scales) noexcept nogil:
    cdef const Compressed* X = &r.design.sparse
    cdef int64_t at = X.starts[j]
    cdef double total = 0
    cdef Py_ssize_t i
    if is_explicit(r.design, j):
        for i in range(X.n):
            total += weight(r.weighting, i) * scales[i] * next_centred(r.design, j, i, &at) ** 2
        return total
    for at in range(X.starts[j], X.stops[j]):
        total += weight(r.weighting, X.rows[at]) * scales[X.rows[at]] * X.values[at] ** 2
    return total


cdef int sparse_scaled_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                             const double* scales, double** rows) except -1 nogil:
    cdef double scalar = 0
    cdef Py_ssize_t a
    swap_blank(r, &scalar)
    for a in range(m):
        sparse_scaled_step(r, columns[k + a], -1, scales)
        sparse_dots(r, columns, k + a + 1, rows[a])
        clear_column(r, columns[k + a])
    swap_blank(r, &scalar)
    return 0


cdef void clear_column(Residual* r, int j) noexcept nogil:
    """Zero the values that a step in this column changed."""
    cdef const Compressed* X = &r.design.sparse
    cdef int64_t at
    if is_explicit(r.design, j):
        memset(r.values, 0, r.size * sizeof(double))
    for at in range(X.starts[j], X.stops[j]):
        r.values[X.rows[at]] = 0


cdef Operations sparse_operations
sparse_operations.is_sparse = True
sparse_operations.mean_cost = mean_cost
sparse_operations.prepare = sparse_prepare
sparse_operations.reset = sparse_reset
sparse_operations.dots = sparse_dots
sparse_operations.subtract = sparse_subtract
sparse_operations.dot = sparse_dot
sparse_operations.step = sparse_step
sparse_operations.cross = sparse_cross
sparse_operations.square = sparse_square
sparse_operations.bounds = exact_bounds
sparse_operations.drift = sparse_drift
sparse_operations.dots_many = sparse_dots_many
sparse_operations.subtract_many = sparse_subtract_many
sparse_operations.assign = sparse_assign
sparse_operations.extract = sparse_extract
sparse_operations.as_scales = sparse_as_scales
sparse_operations.scaled_step = sparse_scaled_step
sparse_operations.scaled_square = sparse_scaled_square
sparse_operations.scaled_cross = sparse_scaled_cross
