"""One pass over dense X for its column statistics and its int8 shadow, and the shadow's use.

The shadow is an eighth of X's bytes, in column order whatever X's is. Its rounding error is known,
so it proves most columns inactive, and only the others are read from X.
"""

cdef enum:
    PANEL_VALUES = 1 << 15  # what stays in the second-level cache while it is worked on
    BATCH_VALUES = 1 << 10  # short columns take each step together, which hides its latency
    LINE_COLUMNS = 16  # from row-major X, fewer would waste most of each cache line read


cdef int survey_dense(Design* design, bint with_shadow, Pool* pool, Host* host) except -1 nogil:
    if with_shadow and design.dense.element in (INT8, UINT8, BOOLEAN):
        pack_if_genotypes(design, pool, host)
    if design.dense.element == PACKED and span_samples(design):
        return survey_packed(design, pool, host)
    allocate_statistics(design, pool)
    if with_shadow and design.dense.element != PACKED:
        design.shadow.codes = <int8_t*> allocate(pool, design.p * padded_rows(design) + CODE_BLOCK)
        design.shadow.steps = doubles(pool, design.p)
        design.shadow.errors = doubles(pool, design.p)
    return survey_in_pieces(host, survey_dense_columns, design, design.p,
                            3.0 * design.weighting.count)


cdef int survey_dense_columns(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Design* design = <Design*> context
    cdef Py_ssize_t c, m, stride = padded_rows(design) + 8, batch = BATCH_VALUES // stride + 1
    cdef int columns[PANEL]
    cdef double* buffers[PANEL]
    cdef const double* raw[PANEL]
    cdef Pool pool = Pool(first=NULL)
    cdef bint in_place = is_in_place(&design.dense, &design.weighting)
    cdef Py_ssize_t width = min(batch if in_place else PANEL_VALUES // stride + 1, PANEL, design.p)
    if fabs(design.dense.row_stride) > fabs(design.dense.column_stride):
        width = max(width, min(LINE_COLUMNS, design.p // 16 + 1))
    try:
        buffers[0] = zeros(&pool, width * stride)
        for c in range(width):
            buffers[c] = buffers[0] + c * stride
        while start < stop:
            m = min(width, stop - start)
            for c in range(m):
                columns[c] = start + c
            gather(&design.dense, &design.weighting, 0, design.weighting.count, columns, m, buffers,
                   raw)
            c = 0
            while c < m:
                survey_batch(design, start + c, min(batch, m - c), raw + c, buffers + c)
                c += batch
            start += m
    finally:
        release(&pool)
    return 0


cdef inline int survey_batch(Design* design, Py_ssize_t first, Py_ssize_t m, const double** raw,
                             double** centred) except -1 nogil:
    """Each of the three passes fetches a part of a later column, so that memory is never idle."""
    cdef Py_ssize_t c, j, n = design.weighting.count, stride = padded_rows(design)
    cdef Shadow* shadow = &design.shadow
    cdef Weighting* rows = &design.weighting
    cdef double origin, offset, squares, most
    cdef double means[PANEL]
    cdef const double* next[PANEL]
    for c in range(m):
        # Counting from the heaviest row makes a constant column's spread exactly zero.
        j, origin = first + c, raw[c][rows.heaviest]
        next[c] = later_column(design, j + 2 * m) or raw[c]
        offset = simd.shifted_sums(raw[c], next[c], 2, origin, rows.roots, rows.root, n, &squares)
        require_usable(raw[c], n, origin, squares, rows)
        set_centre(design, j, origin, offset)
        means[c], design.variance[j] = origin + offset, squares - offset * offset
    for c in range(m):
        j = first + c
        most = simd.centre_and_measure(raw[c], next[c] + n // 4, rows.centre[j],
                                       rows.centre_rest[j], rows.roots, rows.root, n, centred[c],
                                       &rows.square[j])
        if shadow.codes:
            shadow.steps[j] = most * (1.0 / 127) if rows.square[j] else 0
    for c in range(m if shadow.codes else 0):
        j = first + c
        shadow.errors[j] = shadow.steps[j] * sqrt(simd.quantise(
            centred[c], next[c] + n // 2, 1 / shadow.steps[j] if shadow.steps[j] else 0, stride,
            shadow.codes + j * stride))
    for j in range(first, first + m):
        if design.has_intercept:
            design.variance[j] = rows.square[j]
        design.drift_norm[j] = sqrt(rows.square[j])
        level_rounding(design, j, means[j - first])
    return 0


cdef inline const double* later_column(const Design* design, Py_ssize_t j) noexcept nogil:
    """Where to fetch from while other columns are worked on; NULL unless X is read in place."""
    cdef const Source* X = &design.dense
    if j >= X.p or not is_in_place(X, &design.weighting):
        return NULL
    return <const double*> (X.data + column_at(X, j) * X.column_stride)


cdef struct Scan:
    const Design* design
    const int16_t* codes
    double step, error, coded_norm  # of the residual
    const int* columns
    double* out


cdef int shadow_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    """With x = x' + e and r = r' + f: |x·r| <= |x'·r'| + ‖e‖‖r'‖ + ‖x‖‖f‖."""
    cdef Py_ssize_t n = r.weighting.count
    cdef double most = simd.maximum(r.values, n), norm = sqrt(simd.dot(r.values, r.values, n))
    simd.round_words(r.values, 32767 / most if norm else 0, r.size, r.codes)

    cdef Scan scan
    scan.design, scan.codes, scan.columns, scan.out = r.design, r.codes, columns, out
    scan.step = most / 32767
    scan.error = sqrt(n) * scan.step / 2 + 8 * DBL_EPSILON * norm
    scan.coded_norm = norm + scan.error
    return run_in_pieces(r.host, scan_columns, &scan, m, n / 6.0 + 10)


cdef void scan_columns(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Scan scan = (<Scan*> context)[0]
    cdef Shadow shadow = scan.design.shadow
    cdef const double* norms = scan.design.drift_norm
    cdef Py_ssize_t c, j
    simd.code_dots(shadow.codes, padded_rows(scan.design), scan.columns + start, stop - start,
                   scan.codes, scan.out + start)
    for c in range(start, stop):
        j = scan.columns[c]
        scan.out[c] = (fabs(scan.out[c]) * scan.step * shadow.steps[j]
                       + shadow.errors[j] * scan.coded_norm + norms[j] * scan.error)
