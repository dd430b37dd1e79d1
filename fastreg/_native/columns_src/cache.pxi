"""Copies of the dense columns in use: contiguous, float64, centred and weighted.

The solver returns to the same few columns, so the kernels need one form only, and row-major X is
as fast as column-major. Columns that find no room are read again, a block of rows at a time.
"""

cdef enum:
    PANEL = 64  # the most columns, and
    BLOCK = 1024  # the most rows, that `view` takes without `widen`
    SLAB_VALUES = 1 << 14
    KEPT_VALUES = 1 << 18  # a cache smaller than this forgets nothing
    LEAST_BUDGET = 32 << 20  # bytes; beyond that, a quarter of X's, with a packed genotype as one
    IDLE_TICKS = 2


cdef inline Py_ssize_t padded_rows(const Design* design) noexcept nogil:
    return round_up(design.weighting.count, CODE_ALIGNMENT)


cdef int open_cache(Residual* r) except -1 nogil:
    cdef const Design* design = r.design
    cdef Cache* cache = <Cache*> allocate_zeros(r.pool, sizeof(Cache))
    r.cache = cache
    cdef Py_ssize_t p = design.p
    cdef Py_ssize_t x_bytes = design.dense.n * p * (
        8 if design.dense.element == FLOAT64 else 4 if design.dense.element == FLOAT32 else 1)
    cache.capacity = min(p, max(x_bytes // 4, LEAST_BUDGET) // (8 * padded_rows(design)))
    cache.held = <double**> allocate_zeros(r.pool, p * sizeof(double*))
    cache.last_used = integers(r.pool, p)
    cache.columns = integers(r.pool, cache.capacity)
    cache.spare = <double**> allocate(r.pool, cache.capacity * sizeof(double*))
    reserve(r.pool, &cache.pointers, PANEL * sizeof(double*))
    reserve(r.pool, &cache.overflow,
            min(PANEL, p) * min(BLOCK, design.weighting.count) * sizeof(double))
    return 0


cdef int hold(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil:
    """Note that these columns are in use, and copy in those that there is room for."""
    cdef Cache* cache = r.cache
    cdef double* buffers[PANEL]
    cdef Py_ssize_t c, waiting = 0
    cdef int j, clock = cache.clock
    cdef bint all_held = True
    for c in range(m):
        cache.last_used[columns[c]] = clock
        all_held &= cache.held[columns[c]] != NULL
    for c in range(0 if all_held else m):
        j = columns[c]
        if not cache.held[j] and cache.count < cache.capacity:
            if not cache.spare_count:
                add_slab(r)
            cache.spare_count -= 1
            cache.held[j] = buffers[waiting] = cache.spare[cache.spare_count]
            cache.columns[cache.count] = j
            cache.count += 1
            waiting += 1
        if waiting == PANEL or (waiting and c == m - 1):
            load(r, cache.columns + cache.count - waiting, waiting, 0, r.weighting.count,
                 buffers)
            waiting = 0
    return hold_codes(r, columns, m) if cache.codes and not all_held else 0


cdef int add_slab(Residual* r) except -1 nogil:
    cdef Cache* cache = r.cache
    cdef Py_ssize_t i, stride = padded_rows(r.design)
    cache.spare_count = min(max(SLAB_VALUES // stride + 1, cache.count // 8),
                            cache.capacity - cache.count)
    cdef double* slab = doubles(r.pool, cache.spare_count * stride)
    for i in range(cache.spare_count):
        cache.spare[cache.spare_count - 1 - i] = slab + i * stride
    return 0


cdef int widen(Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t length) except -1 nogil:
    """Make room to view all these columns at once."""
    cdef Py_ssize_t c, missing = 0
    for c in range(m):
        missing += not r.cache.held[columns[c]]
    reserve(r.pool, &r.cache.pointers, m * sizeof(double*))
    return reserve(r.pool, &r.cache.overflow, missing * length * sizeof(double))


cdef const double** view(Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t start,
                         Py_ssize_t length) noexcept nogil:
    """Pointers to a block of rows of each column, good until the next call."""
    cdef double** held = r.cache.held
    cdef const double** pointers = r.cache.pointers
    cdef int missing[PANEL]
    cdef double* buffers[PANEL]
    cdef double* buffer = r.cache.overflow
    cdef Py_ssize_t c, waiting = 0
    for c in range(m):
        if held[columns[c]]:
            pointers[c] = held[columns[c]] + start
            continue
        pointers[c] = buffers[waiting] = buffer
        missing[waiting] = columns[c]
        waiting, buffer = waiting + 1, buffer + length
        if waiting == PANEL:
            load(r, missing, waiting, start, length, buffers)
            waiting = 0
    if waiting:
        load(r, missing, waiting, start, length, buffers)
    return pointers


cdef void load(const Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t start,
               Py_ssize_t length, double** buffers) noexcept nogil:
    cdef const double* raw[PANEL]
    cdef Py_ssize_t c
    cdef const Weighting* rows = r.weighting
    while r.design.dense.element == PACKED and m and load_coded(r, columns[m - 1], start, length,
                                                                buffers[m - 1]):
        m -= 1
    if m:
        gather(&r.design.dense, rows, start, length, columns, m, buffers, raw)
    for c in range(m):
        simd.centre(raw[c], rows.centre[columns[c]], rows.centre_rest[columns[c]],
                    roots_from(rows, start), rows.root, length, buffers[c])


cdef void age(Residual* r) noexcept nogil:
    """Advance the clock, and take back the memory of columns that have gone unused."""
    cdef Cache* cache = r.base.cache if r.base else r.cache
    cdef Py_ssize_t c, kept = 0
    cdef int j
    if not cache:
        return
    cache.clock += 1
    if cache.count * padded_rows(r.design) < KEPT_VALUES:
        return
    for c in range(cache.count):
        j = cache.columns[c]
        if cache.clock - cache.last_used[j] <= IDLE_TICKS:
            cache.columns[kept] = j
            kept += 1
        else:
            cache.spare[cache.spare_count] = cache.held[j]
            cache.spare_count += 1
            cache.held[j] = NULL
    cache.count = kept


cdef void share_columns(Residual* r, const Residual* other) noexcept nogil:
    """Use another residual's copies of the same design's columns."""
    if r.base and other.base:
        share_columns(r.base, other.base)
    elif r.cache and other.cache:
        r.cache = other.cache
