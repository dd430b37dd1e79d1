"""Products with most columns of a row-major X that the cache cannot hold, a tile at a time.

Turning rows into columns costs several times the product itself. Here the kernels take the centred
rows as their vectors, and so swap roles: a product with the columns is a sum of rows.
"""

cdef enum:
    TILE_ROWS = 8  # by these columns, to stay in the first-level cache
    TILE_COLUMNS = 256


cdef inline bint repays_rows(const Design* design, Py_ssize_t gathered) noexcept nogil:
    """Whether reading all of X by rows is quicker than gathering this many columns."""
    cdef const Source* X = &design.dense
    return (TRANSPOSE_SLOWDOWN * gathered > X.p and not X.columns and X.p > 1
            and (X.element == FLOAT64 and X.column_stride == 8
                 or X.element == FLOAT32 and X.column_stride == 4))


cdef inline bint prefers_rows(const Residual* r, Py_ssize_t m) noexcept nogil:
    """Whether so many of these m columns must be missing from the cache, or not worth a copy."""
    if r.design.is_read_seldom and m * r.size > SKETCHED_VALUES / FIRST_COPY_SLOWDOWN:
        return repays_rows(r.design, FIRST_COPY_SLOWDOWN * (m - r.cache.count))
    return repays_rows(r.design, m - r.cache.capacity)


cdef inline const char* row_start(const Source* X, const Weighting* rows,
                                  Py_ssize_t place) noexcept nogil:
    return X.data + row_at(rows, min(place, rows.count - 1)) * X.row_stride


cdef void centre_tile(const Residual* r, Py_ssize_t start, Py_ssize_t height, Py_ssize_t first,
                      Py_ssize_t width, const double** tile) noexcept nogil:
    cdef const Source* X = &r.design.dense
    cdef const Weighting* rows = r.weighting
    cdef Py_ssize_t i
    cdef const char* row
    cdef const char* next
    for i in range(height):
        row = row_start(X, rows, start + i) + first * X.column_stride
        next = row_start(X, rows, start + TILE_ROWS + i) + first * X.column_stride
        simd.centre_row(row, X.element == FLOAT32, rows.centre + first, rows.centre_rest + first,
                        next, width, <double*> tile[i])


cdef int visit_rows(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors,
                    const double* steps, double* out) except -1 nogil:
    """As `visit_many`: write the products to `out`, or if it is NULL take the steps."""
    cdef const Weighting* rows = r.weighting
    cdef Py_ssize_t i, c, v, first, width, height, start = 0, p = r.design.p, K = vectors.count
    cdef Py_ssize_t stride = round_up(p, 8), tile_size = TILE_ROWS * (TILE_COLUMNS + 8)
    cdef const double* tile[TILE_ROWS]
    cdef double root
    reserve(r.pool, &r.cache.scaled, (tile_size + K * (stride + TILE_ROWS)) * sizeof(double))
    cdef double* by_column = <double*> r.cache.scaled + tile_size  # (K, stride)
    cdef double* by_row = by_column + K * stride  # (height, K)
    for i in range(TILE_ROWS):
        tile[i] = <double*> r.cache.scaled + i * (TILE_COLUMNS + 8)
    memset(by_column, 0, K * stride * sizeof(double))
    for c in range(0 if out else m):
        for v in range(K):
            by_column[v * stride + columns[c]] += steps[c * K + v]
    while start < rows.count:
        height, first = min(TILE_ROWS, rows.count - start), 0
        for i in range(height):
            root = rows.roots[start + i] if rows.roots else rows.root
            for v in range(K):
                by_row[i * K + v] = (-root * vectors.values[v * vectors.stride + start + i]
                                     if out else 0)
        while first < p:
            width = min(TILE_COLUMNS, p - first)
            centre_tile(r, start, height, first, width, tile)
            if out:
                simd.subtract_products(tile, height, by_row, width, by_column + first, stride, K)
            else:
                simd.products(tile, height, by_column + first, stride, K, width, by_row)
            first += width
        for i in range(0 if out else height):
            root = rows.roots[start + i] if rows.roots else rows.root
            for v in range(K):
                vectors.values[v * vectors.stride + start + i] -= root * by_row[i * K + v]
        spend(r.host, height * p * (1 + K))
        start += height
    for c in range(m if out else 0):
        for v in range(K):
            out[c * K + v] = by_column[v * stride + columns[c]]
    return 0


cdef inline Bundle alone(Residual* r) noexcept nogil:
    return Bundle(values=r.values, scalars=NULL, stride=r.size, count=1)
