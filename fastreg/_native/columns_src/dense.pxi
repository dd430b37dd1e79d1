"""Column operations on dense X. The residual holds sqrt(weight) * r for each row that counts."""


cdef int dense_prepare(Residual* r) except -1 nogil:
    r.size = padded_rows(r.design)
    r.column_cost = r.size + DENSE_OVERHEAD
    r.cross_cost = r.column_cost / TILE_SPEEDUP
    r.outer_cost = r.column_cost * r.size / OUTER_SPEEDUP
    r.codes = <int16_t*> allocate_zeros(r.pool, round_up(r.size, CODE_BLOCK) * sizeof(int16_t))
    open_cache(r)
    if fabs(r.design.dense.row_stride) > fabs(r.design.dense.column_stride):
        r.fast_columns = r.cache.capacity
    return 0


cdef int dense_reset(Residual* r, Target* target) except -1 nogil:
    cdef const Weighting* rows = r.weighting
    cdef const double* y
    cdef int column = 0
    cdef double origin = 0, offset = 0, squares
    gather(&target.y, rows, 0, rows.count, &column, 1, &r.values, &y)
    if r.design.has_intercept:
        origin = y[rows.heaviest]
        offset = simd.shifted_sums(y, y, 0, origin, rows.roots, rows.root, rows.count, &squares)
    simd.centre(y, origin, offset, rows.roots, rows.root, rows.count, r.values)
    target.centre = origin + offset
    return 0


cdef void visit(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                double* out) noexcept nogil:
    """Add the products with at most PANEL columns to `out`, or if it is NULL take the steps."""
    cdef Py_ssize_t start, length, n = r.weighting.count
    cdef const double** block
    start = 0
    while start < n:
        length = min(BLOCK, n - start)
        block = view(r, columns, m, start, length)
        if out:
            simd.dots(block, m, r.values + start, length, out)
        else:
            simd.subtract(block, m, steps, length, r.values + start)
        start += BLOCK


cdef int read_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    cdef Py_ssize_t first, count
    memset(out, 0, m * sizeof(double))
    first = 0
    while first < m:
        count = min(PANEL, m - first)
        visit(r, columns + first, count, NULL, out + first)
        spend(r.host, count * r.column_cost)
        first += PANEL
    return 0


cdef int dense_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    if prefers_rows(r, m):
        return visit_rows(r, columns, m, alone(r), NULL, out)
    hold(r, columns, m)
    return read_dots(r, columns, m, out)


cdef int dense_subtract(Residual* r, const int* columns, Py_ssize_t m,
                  const double* steps) except -1 nogil:
    cdef Py_ssize_t first, count
    if prefers_rows(r, m):
        return visit_rows(r, columns, m, alone(r), steps, NULL)
    hold(r, columns, m)
    first = 0
    while first < m:
        count = min(PANEL, m - first)
        visit(r, columns + first, count, steps + first, NULL)
        spend(r.host, count * r.column_cost)
        first += PANEL
    return 0


cdef double dense_dot(Residual* r, int column) noexcept nogil:
    cdef double product = 0
    visit(r, &column, 1, NULL, &product)
    return product


cdef void dense_step(Residual* r, int column, double step) noexcept nogil:
    visit(r, &column, 1, &step, NULL)


cdef int dense_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                     double** rows) except -1 nogil:
    return dense_scaled_cross(r, columns, k, m, NULL, rows)


cdef int dense_scaled_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                            const double* scales, double** rows) except -1 nogil:
    cdef Py_ssize_t a, start = 0, n = r.weighting.count, length = min(CROSS_ROWS, n)
    cdef Py_ssize_t stride = round_up(length, 8) | 8, first = round_up(m, 8)
    cdef const double** block
    widen(r, columns, k + m, length)
    reserve(r.pool, &r.cache.scaled, (first + m * stride) * sizeof(double) if scales else 0)
    cdef double** scaled = r.cache.scaled
    for a in range(m):
        memset(rows[a], 0, (k + a + 1) * sizeof(double))
    if scales and is_mostly_zero(scales, n):
        return gathered_cross(r, columns, k, m, scales, rows)
    while start < n:
        length = min(CROSS_ROWS, n - start)
        block = view(r, columns, k + m, start, length)
        for a in range(m if scales else 0):
            scaled[a] = <double*> scaled + first + a * stride
            multiply_each(block[k + a], scales + start, length, scaled[a])
        simd.cross(block, <const double**> scaled if scales else block + k, k, m, length, rows)
        spend(r.host, length * m * (k + m / 2.0) / 4)
        start += CROSS_ROWS
    return 0


cdef bint is_mostly_zero(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i = 0, allowed = <Py_ssize_t> (n / FEW_ROWS)
    while i < n and allowed >= 0:
        i, allowed = i + 1, allowed - (x[i] != 0)
    return allowed >= 0


cdef int gathered_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                        const double* scales, double** rows) except -1 nogil:
    """Add the products over the rows whose scales are not 0, which are copied side by side."""
    cdef Py_ssize_t a, i, count, length, held = 0, start = 0, n = r.weighting.count
    cdef Py_ssize_t stride = CROSS_ROWS + 8, first = round_up(k + 2 * m, 8)
    cdef int chosen[CROSS_ROWS]
    cdef double factors[CROSS_ROWS]
    cdef const double** block
    reserve(r.pool, &r.cache.scaled, (first + (k + 2 * m) * stride) * sizeof(double))
    cdef double** copies = r.cache.scaled
    for a in range(k + 2 * m):
        copies[a] = <double*> copies + first + a * stride
    while start < n:
        length, count = min(CROSS_ROWS - held, n - start), 0
        for i in range(length):
            chosen[count], factors[held + count] = i, scales[start + i]
            count += scales[start + i] != 0
        block = view(r, columns, k + m if count else 0, start, length)
        for a in range(k + m):
            for i in range(count):
                copies[a][held + i] = block[a][chosen[i]]
        held, start = held + count, start + length
        if held and (start == n or 2 * held > CROSS_ROWS):
            for a in range(m):
                multiply_each(copies[k + a], factors, held, copies[k + m + a])
            simd.cross(<const double**> copies, <const double**> copies + k + m, k, m, held, rows)
            spend(r.host, held * m * (k + m / 2.0) / 4)
            held = 0
    return 0


cdef double dense_square(Residual* r) noexcept nogil:
    return simd.dot(r.values, r.values, r.size)


cdef int dense_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    if r.design.shadow.codes:
        return shadow_bounds(r, columns, m, out)
    if repays_rows(r.design, m):
        visit_rows(r, columns, m, alone(r), NULL, out)
    else:  # unlike `dots`, this keeps them out of the cache
        read_dots(r, columns, m, out)
    drop_signs(out, m)
    return 0


cdef double dense_drift(Residual* r, double* kept) noexcept nogil:
    return move_anchor(r, r.values, False, kept)


cdef int dense_dots_many(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors, bint keeps,
                         double* out) except -1 nogil:
    if prefers_rows(r, m) if keeps else repays_rows(r.design, m):
        return visit_rows(r, columns, m, vectors, NULL, out)
    if keeps:
        hold(r, columns, m)
    memset(out, 0, m * vectors.count * sizeof(double))
    return visit_many(r, columns, m, vectors, NULL, out)


cdef int dense_subtract_many(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                             Bundle vectors) except -1 nogil:
    if prefers_rows(r, m):
        return visit_rows(r, columns, m, vectors, steps, NULL)
    hold(r, columns, m)
    return visit_many(r, columns, m, vectors, steps, NULL)


cdef int visit_many(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors,
                    const double* steps, double* out) except -1 nogil:
    cdef Py_ssize_t count, start, length, first = 0, n = r.weighting.count
    cdef const double** block
    while first < m:
        count, start = min(PANEL, m - first), 0
        while start < n:
            length = n - start if n - start <= BLOCK else CROSS_ROWS
            block = view(r, columns + first, count, start, length)
            if out:
                simd.products(block, count, vectors.values + start, vectors.stride, vectors.count,
                              length, out + first * vectors.count)
            else:
                simd.subtract_products(block, count, steps + first * vectors.count, length,
                                       vectors.values + start, vectors.stride, vectors.count)
            start += length
        spend(r.host, count * vectors.count * r.column_cost / 2)
        first += PANEL
    return 0


cdef void dense_assign(Residual* r, const double* v) noexcept nogil:
    times_roots(r.weighting, v, r.values)


cdef void dense_extract(Residual* r, double* out) noexcept nogil:
    cdef const double* roots = r.weighting.roots
    cdef const double* values = r.values
    cdef Py_ssize_t i, n = r.weighting.count
    if not roots:
        rescale(values, 1 / r.weighting.root, n, out)
    for i in range(n if roots else 0):
        out[i] = values[i] / max(roots[i], DBL_MIN)


cdef const double* dense_as_scales(Residual* r, const double* v, double* buffer) noexcept nogil:
    return v


cdef void dense_scaled_step(Residual* r, int column, double step,
                            const double* scales) noexcept nogil:
    cdef Py_ssize_t length, start = 0, n = r.weighting.count
    while start < n:
        length = min(BLOCK, n - start)
        simd.scaled_subtract(view(r, &column, 1, start, length)[0], scales + start, step, length,
                             r.values + start)
        start += BLOCK


cdef double dense_scaled_square(Residual* r, int column, const double* scales) noexcept nogil:
    cdef Py_ssize_t length, start = 0, n = r.weighting.count
    cdef const double* x
    cdef double total = 0
    while start < n:
        length = min(BLOCK, n - start)
        x = view(r, &column, 1, start, length)[0]
        total += simd.scaled_dot(x, scales + start, x, length)
        start += BLOCK
    return total


cdef bint is_widespread(const Design* design, int j, double rows) noexcept nogil:
    """Whether a column's first values show that it varies in more than this many rows."""
    cdef double values[4 * BLOCK]
    cdef Weighting head = design.weighting
    if not design.dense.data:
        return False
    head.count = min(head.count, 4 * BLOCK)
    read_column(&design.dense, &head, j // design.n_vectors, values)
    simd.centre(values, head.centre[j], 0, head.roots, head.root, head.count, values)
    cdef double square = simd.dot(values, values, head.count)
    # A rare column's rows may all come later, and the head then holds little of its norm.
    return (square > rows * simd.maximum(values, head.count) ** 2
            and 4 * square * design.weighting.count > head.square[j] * head.count)


cdef Operations dense_operations
dense_operations.prepare = dense_prepare
dense_operations.reset = dense_reset
dense_operations.dots = dense_dots
dense_operations.subtract = dense_subtract
dense_operations.dot = dense_dot
dense_operations.step = dense_step
dense_operations.cross = dense_cross
dense_operations.square = dense_square
dense_operations.bounds = dense_bounds
dense_operations.drift = dense_drift
dense_operations.dots_many = dense_dots_many
dense_operations.subtract_many = dense_subtract_many
dense_operations.assign = dense_assign
dense_operations.extract = dense_extract
dense_operations.as_scales = dense_as_scales
dense_operations.scaled_step = dense_scaled_step
dense_operations.scaled_square = dense_scaled_square
dense_operations.scaled_cross = dense_scaled_cross
