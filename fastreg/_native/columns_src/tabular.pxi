"""Sparse X seen as a table: some dense columns, and factors with one code for each row.

A factor is a run of 0/1 columns that share no row. Its products with a vector take one pass over
the rows, whatever its levels, and so does a weighted Gram matrix. Small factors are crossed, so
that one code serves several.
"""

cdef enum:
    TABULAR_ROWS = 2000  # at a time, which stay in the processor's cache
    MOST_RUNS = 250  # so that a byte can number them


# Consecutive columns. `covered` counts the rows of a factor, and is -1 for a dense column.
cdef struct Run:
    int first, stop
    int64_t covered


cdef Py_ssize_t find_runs(const Design* design, uint8_t* marks, Run* runs,
                          Host* host) except -1 nogil:
    """Return how many; or 0, as soon as there are too many."""
    cdef const Compressed* X = &design.sparse
    cdef Py_ssize_t count = 0
    cdef int64_t length
    cdef int j
    cdef bint is_indicator
    for j in range(design.p):
        length = X.stops[j] - X.starts[j]
        spend(host, 2 * length)
        is_indicator = are_ones(X.values + X.starts[j], length)
        if (is_indicator and count and 0 <= runs[count - 1].covered <= X.n - length
                and not mark_rows(X.rows + X.starts[j], length, count, marks)):
            runs[count - 1].stop, runs[count - 1].covered = j + 1, runs[count - 1].covered + length
            continue
        if count == MOST_RUNS:
            return 0
        runs[count] = Run(first=j, stop=j + 1, covered=length if is_indicator else -1)
        count += 1
        mark_rows(X.rows + X.starts[j], length if is_indicator else 0, count, marks)
    return count


cdef inline bint are_ones(const double* values, int64_t count) noexcept nogil:
    """Each value equals the next."""
    return not count or values[0] == 1 and not memcmp(values, values + 1,
                                                      (count - 1) * sizeof(double))


cdef bint mark_rows(const int* rows, int64_t count, uint8_t mark, uint8_t* marks) noexcept nogil:
    """Return whether any had this mark already."""
    cdef int64_t at
    cdef int clashes = 0
    for at in range(count):
        clashes |= marks[rows[at]] == mark
        marks[rows[at]] = mark
    return clashes


cdef int find_tabular(const Design* design, Pool* pool, Host* host, Tabular** found) except -1 nogil:
    """Leave `found` as it is, unless X is such a table, with few columns beside one factor's."""
    cdef const Compressed* X = &design.sparse
    cdef Run runs[MOST_RUNS]
    cdef Pool scratch = Pool(first=NULL)
    cdef Py_ssize_t a, count, largest = 0, n_dense = 0
    if not is_sparse(design) or design.n_vectors > 1 or not is_on(TABULAR):
        return 0
    try:
        count = find_runs(design, <uint8_t*> allocate_zeros(&scratch, X.n), runs, host)
    finally:
        release(&scratch)
    for a in range(count):
        n_dense += runs[a].covered < 0
        if runs[a].stop - runs[a].first > runs[largest].stop - runs[largest].first:
            largest = a
    if not count or runs[largest].stop - runs[largest].first < 2:
        return 0
    cdef double q = FIRST_DENSE + design.p - (runs[largest].stop - runs[largest].first)
    if (n_dense * X.n <= 2 * X.entries and design.p * q <= TABULAR_VALUES * X.entries
            and design.p * q * q <= TABULAR_WORK * X.entries and design.p * q < 2e9):
        found[0] = lay_tabular(design, runs, count, largest, pool, host)
    return 0


cdef Tabular* lay_tabular(const Design* design, const Run* runs, Py_ssize_t count,
                          Py_ssize_t largest, Pool* pool, Host* host) except NULL nogil:
    cdef Tabular* T = <Tabular*> allocate_zeros(pool, sizeof(Tabular))
    cdef Py_ssize_t a, most = design.p + FIRST_DENSE + 1
    T.n, T.width, T.size, T.pool, T.host = design.weighting.count, count, FIRST_DENSE, pool, host
    T.columns, T.centres = integers(pool, most), zeros(pool, most)
    T.columns[NOWHERE] = T.columns[INTERCEPT] = -1
    T.dense = <const double**> allocate(pool, 2 * count * sizeof(double*))
    T.panel, T.cells = T.dense + count, <Cells*> allocate_zeros(pool, count * sizeof(Cells))
    T.scaled, T.places = doubles(pool, 2 * TABULAR_ROWS), integers(pool, 2 * TABULAR_ROWS)
    for a in range(count):
        if runs[a].covered < 0:
            add_dense(T, design, runs[a].first)
            spend(host, design.sparse.n)
    for a in range(count):
        if runs[a].covered >= 0 and a != largest:
            add_small_factor(T, design, runs + a)
            spend(host, design.sparse.n)
    for a in range(T.n_sets):
        T.cells[a].codes = <uint16_t*> counted_rows(design, T.cells[a].codes, sizeof(uint16_t), pool)
    T.q, T.columns[T.size] = T.size, -1
    T.size += 1
    add_largest_factor(T, design, runs + largest)
    return T


cdef void* counted_rows(const Design* design, const void* values, size_t size,
                        Pool* pool) except NULL nogil:
    """Of a value for each of X's rows, those of the rows that count."""
    cdef const Weighting* rows = &design.weighting
    cdef Py_ssize_t i
    if not rows.index:
        return <void*> values
    cdef char* chosen = <char*> allocate(pool, rows.count * size)
    for i in range(rows.count):
        memcpy(chosen + i * size, <const char*> values + rows.index[i] * size, size)
    return chosen


cdef inline void add_place(Tabular* T, int column, double centre) noexcept nogil:
    T.columns[T.size], T.centres[T.size] = column, centre
    T.size += 1


cdef int add_dense(Tabular* T, const Design* design, int j) except -1 nogil:
    cdef const Compressed* X = &design.sparse
    cdef const double* values = X.values + X.starts[j]
    cdef double* copy
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    cdef bint is_centred = is_explicit(design, j)
    if is_centred or X.stops[j] - at < X.n:
        values = copy = doubles(T.pool, X.n)
        for i in range(X.n):
            copy[i] = next_centred(design, j, i, &at) if is_centred else next_entry(X, j, i, &at)
    T.dense[T.n_dense] = <double*> counted_rows(design, values, sizeof(double), T.pool)
    T.n_dense += 1
    add_place(T, j, 0 if is_centred else design.weighting.centre[j])
    return 0


cdef int add_small_factor(Tabular* T, const Design* design, const Run* run) except -1 nogil:
    """Cross it with the last set of factors, or begin another. Rows with no level are state 0."""
    cdef const Compressed* X = &design.sparse
    cdef int j, has_none = run.covered < X.n, states = run.stop - run.first + has_none
    cdef int64_t at
    if not T.n_sets or T.cells[T.n_sets - 1].count * states > min(MOST_CELLS, T.n // CELL_ROWS):
        T.cells[T.n_sets].codes = <uint16_t*> allocate_zeros(T.pool, X.n * sizeof(uint16_t))
        T.cells[T.n_sets].count, T.cells[T.n_sets].first = 1, T.size
        T.n_sets += 1
    cdef Cells* cells = T.cells + T.n_sets - 1
    cdef uint16_t* codes = cells.codes
    cdef uint16_t code
    cdef Py_ssize_t f, cell, state, before = cells.count, after = before * states
    cdef int* members = integers(T.pool, (cells.n_factors + 1) * after)
    for cell in range(after):
        for f in range(cells.n_factors):
            members[f * after + cell] = cells.members[f * before + cell % before]
        state = cell // before - has_none
        members[cells.n_factors * after + cell] = T.size + state if state >= 0 else NOWHERE
    cells.members, cells.count, cells.n_factors = members, after, cells.n_factors + 1
    for j in range(run.first, run.stop):
        code = (j - run.first + has_none) * before
        for at in range(X.starts[j], X.stops[j] if code else 0):
            codes[X.rows[at]] += code
        add_place(T, j, design.weighting.centre[j])
    return 0


cdef int add_largest_factor(Tabular* T, const Design* design, const Run* run) except -1 nogil:
    cdef const Compressed* X = &design.sparse
    cdef int* levels = <int*> allocate_zeros(T.pool, X.n * sizeof(int))
    cdef int64_t at
    cdef int j
    for j in range(run.first, run.stop):
        for at in range(X.starts[j], X.stops[j]):
            levels[X.rows[at]] = j - run.first + 1
        add_place(T, j, design.weighting.centre[j])
    T.levels = <int*> counted_rows(design, levels, sizeof(int), T.pool)
    return 0


cdef inline Py_ssize_t point_at_panel(Tabular* T, Py_ssize_t start,
                                      double row_work) except -1 nogil:
    """Return the panel's number of rows, whose work is counted here."""
    cdef Py_ssize_t k, n = min(TABULAR_ROWS, T.n - start)
    for k in range(T.n_dense):
        T.panel[k] = T.dense[k] + start
    spend(T.host, n * row_work)
    return n


cdef double* cell_tables(Tabular* T, bint is_wide) except NULL nogil:
    """Zeros for each cell: one, or if `is_wide` one for each earlier place."""
    cdef Py_ssize_t b, size = 0
    for b in range(T.n_sets):
        T.cells[b].offset = size
        size += T.cells[b].count * (T.cells[b].first if is_wide else 1)
    reserve(T.pool, &T.tables, (size + 1) * sizeof(double))
    return <double*> memset(T.tables, 0, size * sizeof(double))


cdef int tabular_times(Tabular* T, const double* steps, double* out) except -1 nogil:
    """out = X @ steps, with a step for each place"""
    cdef double* tables = cell_tables(T, False)
    cdef const double* of_levels = steps + T.q
    cdef const double* table
    cdef const Cells* cells
    cdef double intercept = steps[INTERCEPT]
    cdef Py_ssize_t i, b, f, n, start = 0
    for b in range(T.n_sets):
        cells = T.cells + b
        for f in range(cells.n_factors):
            for i in range(cells.count):
                tables[cells.offset + i] += steps[cells.members[f * cells.count + i]]
    rescale(steps + FIRST_DENSE, -1, T.n_dense, T.scaled)
    while start < T.n:
        n = point_at_panel(T, start, T.width)
        for i in range(start, start + n):
            out[i] = intercept + of_levels[T.levels[i]]
        for b in range(T.n_sets):
            cells, table = T.cells + b, tables + T.cells[b].offset
            for i in range(start, start + n):
                out[i] += table[cells.codes[i]]
        simd.subtract(T.panel, T.n_dense, T.scaled, n, out + start)
        start += n
    return 0


ctypedef fused Code:
    int
    uint16_t


cdef inline void scatter(const Code* places, const double* v, Py_ssize_t n,
                         double* sums) noexcept nogil:
    """Rows are taken from four quarters in turn, since in sorted data each waits for the last."""
    cdef Py_ssize_t i, part, quarter = n // 4
    for i in range(quarter):
        for part in range(4):
            sums[places[i + part * quarter]] += v[i + part * quarter]
    for i in range(4 * quarter, n):
        sums[places[i]] += v[i]


cdef int tabular_dots(Tabular* T, const double* weights, const double* v,
                      double* out) except -1 nogil:
    """out = X.T @ (weights * v), with a product for each place"""
    cdef double* tables = cell_tables(T, False)
    cdef const Cells* cells
    cdef Py_ssize_t i, b, f, n, start = 0
    memset(out, 0, T.size * sizeof(double))
    while start < T.n:
        n = point_at_panel(T, start, T.width)
        multiply_each(v + start, weights + start, n, T.scaled)
        simd.dots(T.panel, T.n_dense, T.scaled, n, out + FIRST_DENSE)
        scatter(T.levels + start, T.scaled, n, out + T.q)
        for b in range(T.n_sets):
            scatter(T.cells[b].codes + start, T.scaled, n, tables + T.cells[b].offset)
        start += n
    for b in range(T.n_sets):
        cells = T.cells + b
        for f in range(cells.n_factors):
            for i in range(cells.count):
                out[cells.members[f * cells.count + i]] += tables[cells.offset + i]
    for i in range(T.q, T.size):
        out[INTERCEPT] += out[i]
    return 0


cdef int tabular_gram(Tabular* T, const double* weights, const double* scales,
                      double* gram) except -1 nogil:
    """The first q columns of X.T @ diag(weights * scales) @ X, with a row for each place.

    What remains of it is diagonal, and equals the intercept's column.
    """
    cdef double* tables = cell_tables(T, True)
    cdef double* scaled = T.scaled + TABULAR_ROWS
    cdef Py_ssize_t i, k, b, n, q = T.q, start = 0
    memset(gram, 0, T.size * q * sizeof(double))
    while start < T.n:
        n = point_at_panel(T, start, 0.5 * T.width * T.width)
        multiply_each(scales + start, weights + start, n, T.scaled)
        for k in range(T.n_dense):
            multiply_each(T.panel[k], T.scaled, n, scaled)
            simd.dots(T.panel, k + 1, scaled, n, gram + (FIRST_DENSE + k) * q + FIRST_DENSE)
        for b in range(T.n_sets):
            add_rows(T, T.cells[b].codes + start, start, n, b, T.cells[b].first,
                     tables + T.cells[b].offset)
        add_rows(T, T.levels + start, start, n, T.n_sets, q, gram + q * q)
        start += n
    for b in range(T.n_sets):
        add_cells(T.cells + b, tables + T.cells[b].offset, q, gram)
    memset(gram + INTERCEPT * q, 0, q * sizeof(double))
    for i in range(q, T.size):
        add_multiple(gram + i * q, 1, q, gram + INTERCEPT * q)
    for i in range(INTERCEPT + 1, q):
        gram[i * q + INTERCEPT] = gram[INTERCEPT * q + i]
        for k in range(INTERCEPT + 1, i):
            gram[k * q + i] = gram[i * q + k]
    return 0


cdef void add_rows(Tabular* T, const Code* codes, Py_ssize_t start, Py_ssize_t n, Py_ssize_t n_sets,
                   int width, double* table) noexcept nogil:
    """Add a panel's rows of the first `width` places, times T.scaled, to their codes' rows."""
    cdef int* rows = T.places
    cdef int* places = rows + TABULAR_ROWS
    cdef double* scaled = T.scaled + TABULAR_ROWS
    cdef const int* members
    cdef const uint16_t* cells
    cdef Py_ssize_t i, k, f
    for i in range(n):
        rows[i] = codes[i] * width
    scatter(rows, T.scaled, n, table + INTERCEPT)
    for k in range(T.n_dense):
        multiply_each(T.panel[k], T.scaled, n, scaled)
        scatter(rows, scaled, n, table + FIRST_DENSE + k)
    for k in range(n_sets):
        for f in range(T.cells[k].n_factors):
            members, cells = T.cells[k].members + f * T.cells[k].count, T.cells[k].codes + start
            for i in range(n):
                places[i] = rows[i] + members[cells[i]]
            scatter(places, T.scaled, n, table)


cdef void add_cells(const Cells* cells, const double* table, Py_ssize_t q,
                    double* gram) noexcept nogil:
    """Add each cell's sums to the rows of its members, as far as the diagonal."""
    cdef Py_ssize_t cell, f, other
    cdef const double* sums
    cdef double* row
    for cell in range(cells.count):
        sums = table + cell * cells.first
        for f in range(cells.n_factors if sums[INTERCEPT] else 0):
            row = gram + cells.members[f * cells.count + cell] * q
            add_multiple(sums, 1, cells.first, row)
            for other in range(f + 1):
                row[cells.members[other * cells.count + cell]] += sums[INTERCEPT]
