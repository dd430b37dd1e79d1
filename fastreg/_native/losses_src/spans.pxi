"""Sums over the spans [start, stop) that hold each time, and over the times in each span.

Nothing is subtracted, so a large value leaves no rounding behind it. A span is the end of one block
of times, the start of a later one, and the whole blocks between, which are two cells of a disjoint
sparse table. A span within one block is walked.
"""

cdef enum:
    BLOCK_BITS = 3
    BLOCK = 1 << BLOCK_BITS


cdef struct Spans:
    Py_ssize_t count, n_blocks, n_levels
    int* ends  # each span's start and stop, and its two cells
    double* sums  # by time, heads and then tails; and the table by level, after one empty cell


cdef int open_spans(Spans* s, Py_ssize_t count, Py_ssize_t n_times, Pool* pool) except -1 nogil:
    s.count, s.n_blocks = count, n_times // BLOCK + 1
    s.n_levels = bit_length(s.n_blocks) + 1
    reserve(pool, &s.ends, 4 * count * sizeof(int))
    return reserve(pool, &s.sums, sums_size(s) * sizeof(double))


cdef inline Py_ssize_t sums_size(const Spans* s) noexcept nogil:
    return (2 * BLOCK + s.n_levels) * s.n_blocks + 1


cdef inline int bit_length(Py_ssize_t value) noexcept nogil:
    cdef int length = 0
    while value >> length:
        length += 1
    return length


cdef void set_span(Spans* s, Py_ssize_t i, int start, int stop) noexcept nogil:
    """At level k, a cell reaches to the middle of its run of 2 ** k blocks."""
    cdef int low = (start >> BLOCK_BITS) + 1, high = (stop >> BLOCK_BITS) - 1
    cdef int row = 1 + bit_length(low ^ high) * s.n_blocks if low <= high else 0
    cdef int* ends = s.ends + 4 * i
    ends[0], ends[1] = start, stop
    ends[2], ends[3] = row + low if low <= high else 0, row + high if low < high else 0


cdef void accumulate(double* values, Py_ssize_t count, bint is_forward) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    if is_forward:
        for i in range(count):
            total = values[i] = total + values[i]
    else:
        for i in range(count - 1, -1, -1):
            total = values[i] = total + values[i]


cdef void sweep_spans(const Spans* s, bint is_inwards) noexcept nogil:
    """Accumulate from the spans' ends to their middles, or the other way."""
    cdef Py_ssize_t b, level, half, B = s.n_blocks
    cdef double* row = s.sums + 2 * BLOCK * B + 1
    for b in range(B):
        accumulate(s.sums + b * BLOCK, BLOCK, is_inwards)
        accumulate(s.sums + (B + b) * BLOCK, BLOCK, not is_inwards)
    for level in range(2, s.n_levels):
        b, half = 0, 1 << (level - 1)
        while b < B:
            accumulate(row + level * B + b, min(half, B - b), is_inwards != (b & half != 0))
            b += half


cdef void sum_by_time(const Spans* s, const double* x, double* out) noexcept nogil:
    """For each time, to the end of its block, Σ x over the spans that hold it."""
    cdef Py_ssize_t i, t, b, level, size = s.n_blocks * BLOCK
    cdef double* heads = <double*> memset(s.sums, 0, sums_size(s) * sizeof(double))
    cdef double* tails = heads + size
    cdef double* table = tails + size
    cdef const int* ends
    cdef double whole
    memset(out, 0, size * sizeof(double))
    for i in range(s.count):
        ends = s.ends + 4 * i
        if (ends[0] ^ ends[1]) < BLOCK:
            for t in range(ends[0], ends[1]):
                out[t] += x[i]
            continue
        heads[ends[0]] += x[i]
        tails[ends[1] - 1] += x[i] if ends[1] & (BLOCK - 1) else 0
        table[ends[2]] += x[i]
        table[ends[3]] += x[i]
    sweep_spans(s, True)
    for b in range(s.n_blocks):
        whole = 0
        for level in range(s.n_levels):
            whole += table[1 + level * s.n_blocks + b]
        for t in range(b * BLOCK, (b + 1) * BLOCK):
            out[t] += heads[t] + tails[t] + whole


cdef void add_by_span(const Spans* s, const double* steps, double* out) noexcept nogil:
    """To each span, add Σ steps over its times. `steps` runs to the end of the last block."""
    cdef Py_ssize_t i, t, b, level, size = s.n_blocks * BLOCK
    cdef double* heads = <double*> memcpy(s.sums, steps, size * sizeof(double))
    cdef double* tails = <double*> memcpy(heads + size, steps, size * sizeof(double))
    cdef double* table = tails + size
    cdef const int* ends
    cdef double total
    table[0] = 0
    for b in range(s.n_blocks):
        total = 0
        for t in range(b * BLOCK, (b + 1) * BLOCK):
            total += steps[t]
        for level in range(s.n_levels):
            table[1 + level * s.n_blocks + b] = total
    sweep_spans(s, False)
    for i in range(s.count):
        ends = s.ends + 4 * i
        if (ends[0] ^ ends[1]) < BLOCK:
            for t in range(ends[0], ends[1]):
                out[i] += steps[t]
            continue
        out[i] += (heads[ends[0]] + (tails[ends[1] - 1] if ends[1] & (BLOCK - 1) else 0)
                   + (table[ends[2]] + table[ends[3]]))
