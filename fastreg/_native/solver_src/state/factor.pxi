"""A Cholesky factor that follows a changing set of columns (Golub and Van Loan, section 6.5).

A column enters by forward substitution, and leaves by Givens rotations.
"""

cdef enum:
    BATCH = 12  # rows eliminated together, so that the factor is read once for all of them
    FACTOR_PANEL = 768  # rows whose cross-products are formed between two looks at Ctrl-C


cdef int make_room(Factor* factor, Residual* r, Py_ssize_t size) except -1 nogil:
    if size <= factor.capacity:
        return 0
    size = min(size + size // 8 + 24, max(size, r.design.p))
    reserve(r.pool, &factor.columns, size * sizeof(int))
    reserve(r.pool, &factor.shifts, size * sizeof(double))
    reserve(r.pool, &factor.rows, size * sizeof(double*))
    reserve(r.pool, &factor.work, 2 * size * sizeof(double))
    reserve(r.pool, &factor.triangle, packed_row(size) * sizeof(double))
    if factor.keeps_gram:
        reserve(r.pool, &factor.gram, packed_row(size) * sizeof(double))
    factor.capacity = size
    return 0


cdef int extend(Factor* factor, Residual* r, Py_ssize_t m) except -1 nogil:
    """Take in the m columns and shifts that the caller has written after the present ones."""
    cdef Py_ssize_t a, k, count
    tally(r.host, FACTOR_UPDATES, m)
    while m:
        k, count = factor.size, min(m, FACTOR_PANEL)
        for a in range(k, k + count):
            factor.rows[a] = factor.triangle + packed_row(a)
        r.ops.cross(r, factor.columns, k, count, factor.rows + k)
        if factor.keeps_gram:
            copy_rows(factor.gram, factor.triangle, k, k + count)
        eliminate(factor, r, k, k + count)
        factor.size += count
        m -= count
    return 0


cdef int refactor(Factor* factor, Residual* r) except -1 nogil:
    """Start again from the kept Gram matrix, after the caller has changed the shifts."""
    cdef Py_ssize_t a
    tally(r.host, REFACTORISATIONS, 1)
    if factor.size <= SMALL_SIDE:
        simd.small_cholesky(factor.gram, factor.shifts, factor.size, factor.triangle)
        return 0
    for a in range(factor.size):
        factor.rows[a] = factor.triangle + packed_row(a)
    copy_rows(factor.triangle, factor.gram, 0, factor.size)
    return eliminate(factor, r, 0, factor.size)


cdef inline void copy_rows(double* to, const double* triangle, Py_ssize_t start,
                           Py_ssize_t stop) noexcept nogil:
    memcpy(to + packed_row(start), triangle + packed_row(start),
           (packed_row(stop) - packed_row(start)) * sizeof(double))


cdef int eliminate(Factor* factor, Residual* r, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Turn rows of cross-products into rows of the factor."""
    cdef double** rows = factor.rows
    cdef Py_ssize_t first, last, a, b
    cdef double* row
    first = start
    while first < stop:
        last = min(first + BATCH, stop)
        simd.forward(factor.triangle, first, rows + first, last - first)
        for a in range(first, last):
            row = rows[a]
            for b in range(first, a):
                row[b] = (row[b] - simd.dot(row, rows[b], b)) * rows[b][b]
            # A dependent column leaves only its shift, and rounding must not take that away.
            row[a] = 1 / sqrt(max(row[a] - simd.dot(row, row, a), 0) + factor.shifts[a])
        spend(r.host, (last - first) * <double> last * last / 4)
        first += BATCH
    return 0


cdef void drop(Factor* factor, Py_ssize_t row, double* carried) noexcept nogil:
    """Remove a column. `carried`, unless NULL, is a forward solution to keep up to date."""
    cdef Py_ssize_t a, later = factor.size - row - 1
    cdef double* to
    cdef const double* old
    simd.drop_row(factor.triangle, factor.size, row, carried, factor.work)
    if factor.keeps_gram:
        for a in range(row, row + later):
            to, old = factor.gram + packed_row(a), factor.gram + packed_row(a + 1)
            memcpy(to, old, row * sizeof(double))
            memcpy(to + row, old + row + 1, (a + 1 - row) * sizeof(double))
    memmove(factor.columns + row, factor.columns + row + 1, later * sizeof(int))
    memmove(factor.shifts + row, factor.shifts + row + 1, later * sizeof(double))
    factor.size -= 1


cdef double pivot(const Factor* factor, Py_ssize_t row, Py_ssize_t k) noexcept nogil:
    """A column's shift plus its squared distance from the span of the first k <= row."""
    cdef const double* entries = factor.triangle + packed_row(row)
    return 1 / entries[row] ** 2 + simd.dot(entries + k, entries + k, row - k)


cdef void clear(Solver* s, System* system) noexcept nogil:
    for row in range(system.factor.size):
        coordinate_of(s, system.factor.columns[row]).factored &= ~system.flag
    system.factor.size = 0


cdef double factoring_cost(const Solver* s, double k, double held) noexcept nogil:
    """Of growing a factor from `held` columns to k."""
    return (s.products.cross_cost * (k * k - held * held) / 2
            + (k * k * k - held * held * held) / CHOLESKY_SPEED
            + (k - held) * s.hessian.column_cost)
