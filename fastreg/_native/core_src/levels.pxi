"""List a factor's rows level by level, which makes its one-hot columns."""

ctypedef fused LevelCode:
    cnp.int8_t
    cnp.int16_t
    cnp.int32_t
    cnp.int64_t


def rows_by_level(const LevelCode[:] codes, Py_ssize_t n_levels, int32_t[::1] rows):
    """Fill `rows`, and return each level's count. A row whose code is no level is left out."""
    cdef cnp.ndarray counts = np.zeros(n_levels, np.int64), starts = np.empty(n_levels, np.int64)
    cdef int64_t* count = <int64_t*> data(counts)
    cdef int64_t* place = <int64_t*> data(starts)
    cdef Py_ssize_t i, code, total = 0
    with nogil:
        for i in range(codes.shape[0]):
            if 0 <= codes[i] < n_levels:
                count[codes[i]] += 1
        for i in range(n_levels):
            place[i], total = total, total + count[i]
        for i in range(codes.shape[0]):
            code = codes[i]
            if 0 <= code < n_levels and place[code] < total:
                rows[place[code]] = i
                place[code] += 1
    return counts
