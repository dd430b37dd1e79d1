"""Column operations straight from packed genotypes, for working sets that outgrow the CPU's caches.

A column is then its codes and a table of four centred values, a thirty-second of its float64 copy.
The first columns in use are still copied, as covariates must be, and `dense.pxi` serves those.
"""


cdef int coded_prepare(Residual* r) except -1 nogil:
    dense_prepare(r)
    cdef Py_ssize_t copies = COPIED_GENOTYPE_BYTES // (8 * r.size)
    r.cache.capacity = min(r.cache.capacity, copies + r.design.dense.packing.n_covariates)
    if r.weighting.index or r.design.dense.packing.samples:
        r.cache.codes = <uint8_t**> allocate_zeros(r.pool, r.design.p * sizeof(uint8_t*))
    return 0


cdef inline const uint8_t* codes_in_use(const Residual* r, int column) noexcept nogil:
    """The codes of the rows that count, one after another; NULL if they are not at hand."""
    cdef Py_ssize_t marker = marker_at(&r.design.dense, column)
    if r.cache.codes:
        return r.cache.codes[column]
    return codes_of(&r.design.dense, marker) if marker >= 0 else NULL


cdef int hold_codes(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil:
    """Pack anew the rows that count, of the markers that have no copy."""
    cdef const Source* source = &r.design.dense
    cdef Cache* cache = r.cache
    cdef Py_ssize_t c, i, marker, n = r.weighting.count
    cdef const uint8_t* whole
    cdef uint8_t* own
    cdef int j
    for c in range(m):
        j = columns[c]
        if cache.held[j] or cache.codes[j] or cache.code_bytes > REPACKED_GENOTYPE_BYTES:
            continue
        marker = marker_at(source, j)
        if marker >= 0:
            whole, own = codes_of(source, marker), <uint8_t*> allocate_zeros(r.pool, n // 4 + 1)
            for i in range(n):
                own[i >> 2] |= code_at(whole, sample_at(source, r.weighting, i)) << 2 * (i & 3)
            cache.codes[j] = own
            cache.code_bytes += n // 4
    return 0


cdef inline void list_centred(const Residual* r, int column, double scale,
                              double* table) noexcept nogil:
    """Times `scale`, and times the root of the weights if they are equal."""
    cdef const Weighting* rows = r.weighting
    cdef int k
    list_values(&r.design.dense, marker_at(&r.design.dense, column), table)
    for k in range(4):
        table[k] = (((table[k] - rows.centre[column]) - rows.centre_rest[column])
                    * (1 if rows.roots else rows.root) * scale)


cdef bint load_coded(const Residual* r, int column, Py_ssize_t start, Py_ssize_t length,
                     double* out) noexcept nogil:
    """`load` for one column, if its codes are at hand."""
    cdef const uint8_t* codes = codes_in_use(r, column)
    cdef double table[4]
    if codes:
        list_centred(r, column, 1, table)
        simd.decode(codes, start, length, table, out)
        if r.weighting.roots:
            multiply_each(out, r.weighting.roots + start, length, out)
    return codes != NULL


cdef void visit_coded(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                      double* out) noexcept nogil:
    """Write the products with at most PANEL columns to `out`, or if it is NULL take the steps."""
    cdef const uint8_t* codes[PANEL]
    cdef double tables[4 * PANEL]
    cdef double numbers[PANEL]
    cdef int plain[PANEL]
    cdef int places[PANEL]  # of the coded columns, and from the end those of the plain ones
    cdef Py_ssize_t c, n_coded = 0, n_plain = 0
    for c in range(m):
        codes[n_coded] = codes_in_use(r, columns[c])
        if codes[n_coded] and not r.cache.held[columns[c]]:
            list_centred(r, columns[c], 1 if out else steps[c], tables + 4 * n_coded)
            places[n_coded] = c
            n_coded += 1
        else:
            plain[n_plain], numbers[n_plain] = columns[c], 0 if out else steps[c]
            n_plain += 1
            places[PANEL - n_plain] = c
    if n_plain:
        visit(r, plain, n_plain, numbers, numbers if out else NULL)
    if not out:
        simd.subtract_decoded(codes, tables, n_coded, r.weighting.roots, r.weighting.count,
                              r.values)
        return
    for c in range(n_plain):
        out[places[PANEL - 1 - c]] = numbers[c]
    simd.decoded_dots(codes, tables, n_coded, r.weighting.roots, r.weighting.count, r.values,
                      numbers)
    for c in range(n_coded):
        out[places[c]] = numbers[c]


cdef int visit_all_coded(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                         double* out) except -1 nogil:
    cdef Py_ssize_t count, first = 0
    hold(r, columns, m)
    while first < m:
        count = min(PANEL, m - first)
        if out:
            visit_coded(r, columns + first, count, NULL, out + first)
        else:
            visit_coded(r, columns + first, count, steps + first, NULL)
        spend(r.host, count * r.column_cost)
        first += PANEL
    return 0


cdef int coded_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    return visit_all_coded(r, columns, m, NULL, out)


cdef int coded_subtract(Residual* r, const int* columns, Py_ssize_t m,
                        const double* steps) except -1 nogil:
    return visit_all_coded(r, columns, m, steps, NULL)


cdef double coded_dot(Residual* r, int column) noexcept nogil:
    cdef double product
    if r.cache.held[column]:
        return dense_dot(r, column)
    visit_coded(r, &column, 1, NULL, &product)
    return product


cdef void coded_step(Residual* r, int column, double step) noexcept nogil:
    if r.cache.held[column]:
        dense_step(r, column, step)
    else:
        visit_coded(r, &column, 1, &step, NULL)


cdef int coded_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                     double** rows) except -1 nogil:
    """A few new columns do not repay decoding all the others."""
    if m > FEW_NEW_GENOTYPES or k + m <= r.cache.capacity:
        return dense_cross(r, columns, k, m, rows)
    cdef Residual each = r[0]
    cdef Py_ssize_t a
    reserve(r.pool, &r.cache.decoded, r.size * sizeof(double))
    each.values = r.cache.decoded
    for a in range(m):
        load(r, columns + k + a, 1, 0, r.weighting.count, &each.values)
        coded_dots(&each, columns, k + a + 1, rows[a])
    return 0


cdef int coded_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    return (packed_bounds if r.design.shadow.fills else dense_bounds)(r, columns, m, out)


cdef Operations packed_operations = dense_operations
packed_operations.prepare = coded_prepare
packed_operations.dots = coded_dots
packed_operations.subtract = coded_subtract
packed_operations.dot = coded_dot
packed_operations.step = coded_step
packed_operations.cross = coded_cross
packed_operations.bounds = coded_bounds
