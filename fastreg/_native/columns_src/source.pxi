"""Read the caller's dense array in place, whatever its order, type and strides."""

LARGEST = 1e150

cdef enum:
    BAND = 8  # rows read side by side, so that each column gets a whole cache line
    LINES_AHEAD = 128

ctypedef fused Stored:
    double
    float
    int8_t
    uint8_t


cdef int choose_rows(Weighting* rows, Pool* pool, const int* index, const double* weights,
                     Py_ssize_t count) except -1 nogil:
    """Of the `count` rows in `index` (NULL: the first ones), keep those of positive weight."""
    cdef Py_ssize_t i, kept = 0
    cdef double total = 0, most = 0, least = 0
    if weights:
        least = weights[0]
        for i in range(count):
            total += weights[i]
            most, least = max(most, weights[i]), min(least, weights[i])
    memset(rows, 0, sizeof(Weighting))
    rows.count, rows.index, rows.root = count, index, 1 / sqrt(count)
    rows.least_root = rows.root
    if most == least:
        return 0

    cdef int* chosen = integers(pool, count)
    cdef double* roots = doubles(pool, count)
    for i in range(count):
        if weights[i] > 0:
            chosen[kept] = index[i] if index else i
            roots[kept] = sqrt(weights[i] / total)
            rows.least_root = min(rows.least_root, roots[kept])
            if weights[i] == most:
                rows.heaviest = kept
            kept += 1
    rows.count, rows.roots = kept, roots
    if kept < count:
        rows.index = chosen
    return 0


cdef void gather(const Source* source, const Weighting* rows, Py_ssize_t start, Py_ssize_t length,
                 const int* columns, Py_ssize_t m, double** buffers,
                 const double** out) noexcept nogil:
    """out[c] = X[rows[start:start + length], columns[c]], in buffers[c] unless X holds it so."""
    cdef Py_ssize_t c, i
    cdef bint in_place = is_in_place(source, rows)
    for c in range(m):
        out[c] = (<const double*> (source.data + column_at(source, columns[c])
                                   * source.column_stride) + start if in_place else buffers[c])
    if source.element == PACKED:
        unpack(source, rows, start, length, columns, m, buffers)
    elif source.element == FLOAT32:
        copy(<const float*> source.data, source, rows, start, length, columns, m, buffers)
    elif source.element == INT8:
        copy(<const int8_t*> source.data, source, rows, start, length, columns, m, buffers)
    elif source.element != FLOAT64:
        copy(<const uint8_t*> source.data, source, rows, start, length, columns, m, buffers)
    elif not in_place:
        copy(<const double*> source.data, source, rows, start, length, columns, m, buffers)
    for c in range(m if source.element == BOOLEAN else 0):  # to NumPy any byte but 0 is true
        for i in range(length):
            buffers[c][i] = min(buffers[c][i], 1.0)


cdef inline void copy(const Stored* data, const Source* source, const Weighting* rows,
                      Py_ssize_t start, Py_ssize_t length, const int* columns, Py_ssize_t m,
                      double** out) noexcept nogil:
    cdef Py_ssize_t row_step = source.row_stride // <Py_ssize_t> sizeof(Stored)
    cdef Py_ssize_t column_step = source.column_stride // <Py_ssize_t> sizeof(Stored)
    cdef Py_ssize_t i, c, at, distance, done = 0, last = start + length - 1, fetched = 0, lines = 0
    cdef Py_ssize_t places[PANEL]
    cdef bint is_new[PANEL]  # the column's cache line
    cdef const Stored* column
    cdef const Stored* band[BAND]
    cdef const Stored* ahead[BAND]
    cdef double* to

    if row_step * <double> row_step > column_step * <double> column_step:
        for c in range(m):
            places[c] = column_at(source, columns[c]) * column_step
            is_new[c] = (not c or c == m - 1
                         or fabs(places[c] - places[fetched]) * sizeof(Stored) >= LINE)
            fetched, lines = c if is_new[c] else fetched, lines + is_new[c]
        distance = BAND + LINES_AHEAD // max(lines, 1)
        while done + BAND <= length:
            for i in range(BAND):
                band[i] = data + row_step * row_at(rows, start + done + i)
                ahead[i] = data + row_step * row_at(rows, min(start + done + i + distance, last))
            for c in range(m):
                at, to = places[c], out[c] + done
                for i in range(BAND if is_new[c] else 0):
                    PREFETCH(ahead[i] + at)
                PREFETCH(to + 2 * BAND)
                for i in range(BAND):
                    to[i] = band[i][at]
            done += BAND

    for c in range(m):
        column, to = data + column_at(source, columns[c]) * column_step, out[c]
        if row_step == 1 and not rows.index:  # a loop that the compiler can vectorise
            for i in range(done, length):
                to[i] = column[start + i]
            continue
        for i in range(done, length):
            to[i] = column[row_step * row_at(rows, start + i)]


cdef inline Py_ssize_t row_at(const Weighting* rows, Py_ssize_t place) noexcept nogil:
    return rows.index[place] if rows.index else place


cdef inline Py_ssize_t column_at(const Source* source, Py_ssize_t place) noexcept nogil:
    return source.columns[place] if source.columns else place


cdef void read_column(const Source* source, const Weighting* rows, int column,
                      double* out) noexcept nogil:
    cdef const double* found
    gather(source, rows, 0, rows.count, &column, 1, &out, &found)
    if found != out:
        memcpy(out, found, rows.count * sizeof(double))


cdef int require_usable(const double* values, Py_ssize_t n, double origin, double squares,
                        const Weighting* rows) except -1 nogil:
    """Refuse NaN and huge values, given Σ weight·(value - origin)². Python then says where."""
    cdef Py_ssize_t i
    if fabs(origin) <= LARGEST / 4 and squares <= (rows.least_root * LARGEST / 4) ** 2:
        return 0
    for i in range(n):
        if not fabs(values[i]) <= LARGEST:
            with gil:
                raise FloatingPointError("X holds a value that is not finite, or too large")
    return 0


cdef inline bint is_in_place(const Source* source, const Weighting* rows) noexcept nogil:
    """Whether the kernels can read a column where it is, so that `gather` copies nothing."""
    return source.element == FLOAT64 and not rows.index and source.row_stride == sizeof(double)


cdef inline double root_at(const Weighting* rows, Py_ssize_t place) noexcept nogil:
    return rows.roots[place] if rows.roots else rows.root


cdef inline const double* roots_from(const Weighting* rows, Py_ssize_t start) noexcept nogil:
    return rows.roots + start if rows.roots else NULL


cdef inline double entry(const Source* source, const Weighting* rows, Py_ssize_t place,
                         Py_ssize_t column) noexcept nogil:
    cdef double value
    cdef double* buffer = &value
    cdef const double* found
    cdef int listed = column
    gather(source, rows, place, 1, &listed, 1, &buffer, &found)
    return found[0]
