"""Copies of the sparse columns in use, in single precision, for shuffled sweeps.

Entries come in fours, values before rows, so that a column is one stream with no ragged end. The
padding is zeros in a spare row. Each column is scaled to norm 1 under equal weights.
"""


cdef int copy_singles(Singles* copy, const Residual* r, const int* columns, Py_ssize_t m,
                      Span* spans) except -1 nogil:
    """Copy in those of the columns that are new, and say where each one lies."""
    cdef const Compressed* X = &r.design.sparse
    cdef Py_ssize_t c, wanted = copy.used
    cdef int j
    if not copy.spans:
        copy.n, copy.is_narrow = X.n + 1, X.n < 1 << 16
        copy.spans = <Span*> allocate_zeros(r.pool, r.design.p * sizeof(Span))
    for c in range(m):
        j = columns[c]
        if not copy.spans[j].count:
            wanted += (X.n if is_explicit(r.design, j) else X.stops[j] - X.starts[j]) // 4 + 1
    reserve(r.pool, &copy.entries, (wanted + 16) * four_size(copy.is_narrow))
    for c in range(m):
        if not copy.spans[columns[c]].count:
            append_singles(copy, r.design, columns[c])
        spans[c] = copy.spans[columns[c]]
        spans[c].place = c
    return spend(r.host, 4 * (wanted - copy.used + m))


cdef void append_singles(Singles* copy, const Design* design, int j) noexcept nogil:
    cdef const Compressed* X = &design.sparse
    cdef const double* weights = design.weighting.all_weights
    cdef double scale = design.weighting.root / sqrt(design.weighting.square[j])
    cdef bint is_narrow = copy.is_narrow
    cdef char* start = copy.entries + copy.used * four_size(is_narrow)
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t row, count = 0
    cdef double value
    for row in range(X.n if is_explicit(design, j) else 0):
        value = next_centred(design, j, row, &at)
        put_single(start, count, row, scale * value, is_narrow)
        count += not weights or weights[row] > 0
    for at in range(at, X.stops[j]):
        put_single(start, count, X.rows[at], scale * X.values[at], is_narrow)
        count += not weights or weights[X.rows[at]] > 0
    while count % 4 or not count:
        put_single(start, count, X.n, 0, is_narrow)
        count += 1
    copy.spans[j] = Span(first=copy.used, count=count // 4, place=0)
    copy.used += count // 4


cdef inline void put_single(char* start, size_t at, Py_ssize_t row, float value,
                            bint is_narrow) noexcept nogil:
    cdef float* four = <float*> (start + at // 4 * four_size(is_narrow))
    four[at % 4] = value
    if is_narrow:
        (<uint16_t*> (four + 4))[at % 4] = row
    else:
        (<uint32_t*> (four + 4))[at % 4] = row


cdef double mean_of_singles(const Design* design, int j) noexcept nogil:
    """The mean that the copy of a column keeps, on the column's own scale."""
    return 0 if is_explicit(design, j) else design.weighting.centre[j]


cdef void rows_to_singles(const Design* design, const double* v, double scale, Py_ssize_t lanes,
                          float* out) noexcept nogil:
    """Write v, or ones if it is NULL, times `scale` and the weights, to one lane of a vector."""
    cdef const Weighting* rows = &design.weighting
    cdef Py_ssize_t i, row
    cdef double value
    for i in range(rows.count):
        row = row_at(rows, i)
        value = scale * (v[i] if v else 1) * (rows.all_weights[row] * rows.count
                                              if rows.all_weights else 1)
        out[row * lanes] = value if fabs(value) > 1e-20 else 0  # less would be slow, as denormals


cdef void rows_from_singles(const Design* design, const float* lane, Py_ssize_t lanes,
                            double scale, double shift, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(design.weighting.count):
        out[i] = scale * lane[row_at(&design.weighting, i) * lanes] + shift
