"""Dense X by panels of rows, which any number of threads may read at once."""

# Of a column's mean over its spread, squared. Centring by algebra would lose more digits beyond.
cdef double MOST_RAW_CENTRE = 64


cdef bint has_panels(const Design* design) noexcept nogil:
    return design.by_rows == &dense_operations and design.n_vectors == 1


cdef bint has_raw_panels(const Residual* r, const int* columns, Py_ssize_t m) noexcept nogil:
    """Whether these columns can be used as they are, where they lie."""
    cdef const Weighting* rows = r.weighting
    cdef bint is_raw = is_in_place(&r.design.dense, rows)
    cdef Py_ssize_t c
    for c in range(m):
        is_raw &= rows.centre[columns[c]] ** 2 <= MOST_RAW_CENTRE * rows.square[columns[c]]
    return is_raw


cdef int hold_panels(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil:
    """Cache all of these columns, or none: a few would save little time for their memory."""
    return hold(r, columns, m) if m <= r.cache.capacity else 0


cdef void read_panel(const Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t start,
                     Py_ssize_t length, bint is_raw, double* room, Py_ssize_t stride,
                     const double** out) noexcept nogil:
    """Point to these rows of each column: raw, or centred and weighted, in the cache or `room`."""
    if is_raw:
        gather(&r.design.dense, r.weighting, start, length, columns, m, NULL, out)
        return
    cdef int missing[PANEL]
    cdef double* buffers[PANEL]
    cdef Py_ssize_t c, waiting = 0
    for c in range(m):
        if r.cache.held[columns[c]]:
            out[c] = r.cache.held[columns[c]] + start
        else:
            out[c] = buffers[waiting] = room + c * stride
            missing[waiting] = columns[c]
            waiting += 1
        if waiting == PANEL or waiting and c == m - 1:
            load(r, missing, waiting, start, length, buffers)
            waiting = 0
