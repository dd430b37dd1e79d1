"""The cross-products of the active groups' columns, kept from one step to the next.

K tasks share them, so only the first of a column's K coefficients is listed.
"""


# The cross-products of some columns, under the Hessian of some epoch.
cdef struct Products:
    Py_ssize_t size
    int* columns
    int* places  # by column of X, or -1
    double* gram  # packed
    double** rows
    int epoch
    double* by_vector  # scratch for `contract`


cdef int update_products(Solver* s, Products* kept, const int* columns,
                         Py_ssize_t k) except -1 nogil:
    """Hold these k columns' products. Those that stay come first, in their old order."""
    cdef Py_ssize_t a, b, K = s.hessian.copies, size = 0
    cdef int j
    cdef double* row
    cdef const double* old
    if not kept.places:
        kept.places = <int*> memset(integers(s.pool, s.design.p), -1, s.design.p * sizeof(int))
    reserve(s.pool, &kept.columns, 2 * max(k, kept.size) * sizeof(int))
    reserve(s.pool, &kept.rows, k * sizeof(double*))
    reserve(s.pool, &kept.gram, packed_row(k) * sizeof(double))
    cdef int* staying = kept.columns + kept.size
    for a in range(k if kept.epoch == s.hessian.epoch else 0):
        if kept.places[columns[a * K]] >= 0:
            kept.places[columns[a * K]] = -2
    for a in range(kept.size):
        j = kept.columns[a]
        if kept.places[j] != -2:
            kept.places[j] = -1
            continue
        kept.columns[size], kept.places[j], staying[size] = j, size, a
        row, old = kept.gram + packed_row(size), kept.gram + packed_row(a)
        for b in range(size + 1 if size < a else 0):
            row[b] = old[staying[b]]
        size += 1
    kept.size, kept.epoch = size, s.hessian.epoch
    for a in range(k):
        j = columns[a * K]
        if kept.places[j] < 0:
            kept.columns[kept.size], kept.places[j] = j, kept.size
            kept.rows[kept.size] = kept.gram + packed_row(kept.size)
            kept.size += 1
    tally(s.host, FACTOR_UPDATES, k - size)
    return s.products.ops.cross(s.products, kept.columns, size, k - size, kept.rows + size)


cdef int contract(Solver* s, Products* kept, double** rows, const double* vectors,
                  const int* owners, double* out, Py_ssize_t n) except -1 nogil:
    """out = Uᵀ(A ⊗ I)U, from zeros, given the lower triangle of A as a row for each kept column.

    U has n columns. Its rows for A's row a are vectors[a], in column owners[a].
    """
    cdef Py_ssize_t a, b, v, k = kept.size, K = s.hessian.copies
    reserve(s.pool, &kept.by_vector, (K * (k + 1) + k) * sizeof(double))
    cdef const double** by_vector = <const double**> kept.by_vector
    cdef double* along = kept.by_vector + K
    cdef double* row
    for v in range(K):
        by_vector[v] = row = along + (v + 1) * k
        for a in range(k):
            row[a] = -vectors[a * K + v]
    for a in range(k):
        memset(along, 0, (a + 1) * sizeof(double))
        simd.subtract(by_vector, K, vectors + a * K, a + 1, along)
        along[a] /= 2
        row = out + owners[a] * n
        for b in range(a + 1):
            row[owners[b]] += rows[a][b] * along[b]
    add_transpose(out, n)
    return spend(s.host, k * k * (K + CONTRACTION_COST))


cdef void add_transpose(double* matrix, Py_ssize_t n) noexcept nogil:
    """By bands of eight rows, each of which meets one cache line of the rows above."""
    cdef Py_ssize_t i, j, first = 0
    while first < n:
        for j in range(min(first + 8, n)):
            for i in range(max(first, j), min(first + 8, n)):
                matrix[i * n + j] = matrix[j * n + i] = matrix[i * n + j] + matrix[j * n + i]
        first += 8
