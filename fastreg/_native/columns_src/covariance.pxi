"""Cross-products of X's columns. Those of dense rows are centred, in one pass.

Each block of rows is centred on its own mean. One more row in the block carries the step from the
mean so far to the block's, which is the pairwise update of Chan, Golub and LeVeque.
"""

cdef enum:
    BLOCK_ROWS = 511  # no more than INDICATOR_WORDS hold
    MIRROR_TILE = 32
    SLAB_PRODUCTS = 1_000_000_000  # in one call of BLAS, which does not hear Ctrl-C


cdef struct RowBlock:
    Py_ssize_t start, length
    double weight, earlier_weight


cdef int accumulate(const Source* X, const Source* Y, const Weighting* rows, Host* host,
                    const Covariance* out) except -1 nogil:
    """Fill `out`, whose arrays are zero."""
    cdef Pool pool = Pool(first=NULL)
    tally(host, GRAM_MATRICES, 1)
    try:
        add_blocks(X, Y, rows, host, &pool, out)
    finally:
        release(&pool)
    return 0


cdef int add_blocks(const Source* X, const Source* Y, const Weighting* rows, Host* host, Pool* pool,
                    const Covariance* out) except -1 nogil:
    cdef Py_ssize_t j, length, slab, p = X.p, width = X.p + Y.p
    # An odd number of cache lines keeps the columns from competing for the same cache sets.
    cdef Py_ssize_t stride = round_up(min(rows.count, BLOCK_ROWS) + 1, 8) | 8
    cdef double* values = doubles(pool, width * stride)
    cdef double** columns = <double**> allocate(pool, (width + p) * sizeof(double*))
    cdef double** xx_rows = columns + width
    cdef bint use_blas = <double> rows.count * p * width > BLAS_WORK
    cdef RowBlock block = RowBlock(start=0, length=0, weight=0, earlier_weight=0)
    cdef IndicatorScratch scratch
    memset(&scratch, 0, sizeof(scratch))
    for j in range(width):
        columns[j] = values + j * stride
        out.origin[j] = entry(X, rows, rows.heaviest, j) if j < p else entry(
            Y, rows, rows.heaviest, j - p)
    for j in range(p):
        xx_rows[j] = out.xx + j * p

    while block.start < rows.count:
        block.length = min(rows.count - block.start, BLOCK_ROWS)
        block.weight = (simd.dot(rows.roots + block.start, rows.roots + block.start, block.length)
                        if rows.roots else <double> block.length / rows.count)
        length = block.length + 1
        centre_block(Y, rows, &block, out.origin + p, out.offset + p, columns + p, NULL, NULL, host)
        centre_block(X, rows, &block, out.origin, out.offset, columns, columns[p], out.yx, host)
        if not use_blas:
            simd.cross(<const double**> columns, <const double**> columns, 0, p, length, xx_rows)
        elif rows.roots or not is_on(INDICATORS) or not add_gram_by_bits(
                values, p, block.length, stride, out.xx, &scratch, pool):
            add_gram(values, p, length, stride, out.xx)
        j = 1
        while use_blas and j < Y.p:
            slab = min(Y.p - j, SLAB_PRODUCTS // (p * length) + 1)
            add_products(columns[p + j], slab, values, p, length, stride, out.yx + j * p)
            spend(host, <double> length * p * slab / 8)
            j += slab
        for j in range(Y.p):
            if j and not use_blas:
                simd.dots(<const double**> columns, p, columns[p + j], length, out.yx + j * p)
            out.yy[j] += simd.dot(columns[p + j], columns[p + j], length)
        spend(host, <double> length * p * (p if use_blas else width) / 8)
        block.start += block.length
        block.earlier_weight += block.weight
    mirror(out.xx, p, use_blas)
    return 0


cdef int centre_block(const Source* source, const Weighting* rows, const RowBlock* block,
                      const double* origin, double* offset, double** out, const double* y,
                      double* products, Host* host) except -1 nogil:
    """Write the centred columns to `out`, and add their products with y while they are at hand."""
    cdef int columns[PANEL]
    cdef const double* raw[PANEL]
    cdef const double* roots = roots_from(rows, block.start)
    cdef double squares, mean, step
    # Weights too small to square leave the block with none.
    cdef double inverse = 1 / block.weight if block.weight > 1e-300 else 0
    cdef double share = block.weight / (block.weight + block.earlier_weight) if inverse else 0
    cdef double step_root = sqrt(share * block.earlier_weight)
    cdef Py_ssize_t first, c, j, m
    first = 0
    while first < source.p:
        m = min(PANEL, source.p - first)
        for c in range(m):
            columns[c] = first + c
        gather(source, rows, block.start, block.length, columns, m, out + first, raw)
        for c in range(m):
            j = first + c
            mean = simd.shifted_sums(raw[c], raw[min(c + 1, m - 1)], 0, origin[j], roots,
                                     rows.root, block.length, &squares) * inverse
            require_usable(raw[c], block.length, origin[j], squares, rows)
            simd.centre(raw[c], origin[j], mean, roots, rows.root, block.length, out[j])
            step = mean - offset[j]
            offset[j] += share * step
            out[j][block.length] = step_root * step
        if y:
            simd.dots(<const double**> out + first, m, y, block.length + 1, products + first)
        first += PANEL
        spend(host, m * (4 * block.length + 100))
    return 0


cdef int sparse_gram(const Compressed* by_columns, const Compressed* by_rows, double* gram,
                     Pool* pool, Host* host) except -1 nogil:
    """gram = X.T @ X, from zeros. Only the lower triangle is worked out, a row at a time."""
    cdef int* reached = <int*> allocate_zeros(pool, by_columns.n * sizeof(int))
    cdef Py_ssize_t i, j, at, first, p = by_rows.n
    tally(host, GRAM_MATRICES, 1)
    for j in range(p):
        for at in range(by_columns.starts[j], by_columns.starts[j + 1]):
            i = by_columns.rows[at]
            first, reached[i] = by_rows.starts[i], reached[i] + 1
            simd.sparse_subtract(by_rows.values + first, by_rows.rows + first, reached[i],
                                 -by_columns.values[at], gram + j * p)
            spend(host, 4 * reached[i] + 40)
    mirror(gram, p, False)
    return 0


cdef void mirror(double* matrix, Py_ssize_t p, bint from_upper) noexcept nogil:
    """Copy one triangle to the other."""
    cdef Py_ssize_t i, j, first = 0, down = 1 if from_upper else p, across = p if from_upper else 1
    while first < p:
        for j in range(min(first + MIRROR_TILE, p)):
            for i in range(max(first, j + 1), min(first + MIRROR_TILE, p)):
                matrix[j * down + i * across] = matrix[i * down + j * across]
        first += MIRROR_TILE


cdef void blend(double a_share, const double* a, double b_share, const double* b,
                const double* left, Py_ssize_t n_left, const double* right, Py_ssize_t n_right,
                double* out) noexcept nogil:
    """out = a_share * a + b_share * b + outer(left, right), in one pass"""
    cdef Py_ssize_t i, j, at
    cdef double scale
    for i in range(n_left):
        at, scale = i * n_right, left[i]
        for j in range(n_right):
            out[at + j] = a_share * a[at + j] + b_share * b[at + j] + scale * right[j]
