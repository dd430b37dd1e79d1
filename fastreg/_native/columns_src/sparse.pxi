"""Column operations on CSC X. The residual is values + scalar, one value for each row of X.

Centring a column would fill it in, so a step changes only the stored rows and the scalar. That
cancels badly where a column's mean dwarfs its spread. Such a column is stored in nearly all
the rows that have weight, so it is centred explicitly, at about the same cost.
"""

cdef enum:
    OFF_CENTRE = 16  # mean² / variance beyond which a column is centred explicitly


cdef inline double weight(const Weighting* rows, Py_ssize_t row) noexcept nogil:
    return rows.all_weights[row] if rows.all_weights else 1.0 / rows.count


cdef inline bint is_explicit(const Design* design, int j) noexcept nogil:
    cdef const Weighting* rows = &design.weighting
    return design.sparse.has_explicit and rows.centre[j] ** 2 > OFF_CENTRE * rows.square[j]


cdef inline bint has_few_entries(const Design* design) noexcept nogil:
    return design.sparse.entries < <double> design.p * design.sparse.n / FEW_ENTRIES


cdef inline double column_cost(const Design* design) noexcept nogil:
    return SPARSE_ENTRY_COST * design.sparse.entries / design.p + SPARSE_OVERHEAD


cdef double mean_cost(const Design* design, const int* columns, Py_ssize_t m) noexcept nogil:
    cdef const Compressed* X = &design.sparse
    cdef double total = 0, length
    cdef Py_ssize_t c
    cdef int j, K = design.n_vectors
    for c in range(m):
        j = columns[c] // K if K > 1 else columns[c]
        length = X.stops[j] - X.starts[j]
        total += length * (SPARSE_ENTRY_COST if length < X.n else 1)
    return total / max(m, 1) + SPARSE_OVERHEAD


cdef inline double next_entry(const Compressed* X, int j, Py_ssize_t row,
                              int64_t* at) noexcept nogil:
    """X[row, j], for rows visited in order with `at` starting from the column's first entry."""
    if at[0] < X.stops[j] and X.rows[at[0]] == row:
        at[0] += 1
        return X.values[at[0] - 1]
    return 0


cdef inline double next_centred(const Design* design, int j, Py_ssize_t row,
                                int64_t* at) noexcept nogil:
    cdef const Weighting* rows = &design.weighting
    return (next_entry(&design.sparse, j, row, at) - rows.centre[j]) - rows.centre_rest[j]


cdef Py_ssize_t sparse_rows(const Design* X) noexcept nogil:
    """How many rows `only_row` can name: all of X's, or 0 unless it is sparse."""
    return X.sparse.n if X.sparse.values else 0


cdef Py_ssize_t only_row(const Design* X, Py_ssize_t j) noexcept nogil:
    """Of the column's entries in the rows that count, or -1 unless there is just one."""
    cdef const double* weights = X.weighting.all_weights
    cdef Py_ssize_t at, row = -1
    for at in range(X.sparse.starts[j], X.sparse.stops[j]):
        if X.sparse.values[at] and (not weights or weights[X.sparse.rows[at]]):
            if row >= 0:
                return -1
            row = X.sparse.rows[at]
    return row


cdef int select_sparse_columns(Design* design, const int* columns, Pool* pool) except -1 nogil:
    cdef Compressed* X = &design.sparse
    cdef int64_t* ends = <int64_t*> allocate(pool, 2 * design.p * sizeof(int64_t))
    cdef Py_ssize_t j
    X.entries = 0
    for j in range(design.p):
        ends[j], ends[design.p + j] = X.starts[columns[j]], X.stops[columns[j]]
        X.entries += ends[design.p + j] - ends[j]
    X.starts, X.stops = ends, ends + design.p
    return 0


cdef int expand_sparse(Design* design, Pool* pool) except -1 nogil:
    cdef const Compressed* X = &design.sparse
    cdef double* values = zeros(pool, X.n * design.p)
    cdef Py_ssize_t j
    cdef int64_t at
    for j in range(design.p):
        for at in range(X.starts[j], X.stops[j]):
            values[j * X.n + X.rows[at]] = X.values[at]
    memset(&design.dense, 0, sizeof(Source))
    design.dense.data, design.dense.element = <char*> values, FLOAT64
    design.dense.n, design.dense.p = X.n, design.p
    design.dense.row_stride, design.dense.column_stride = sizeof(double), X.n * sizeof(double)
    memset(&design.sparse, 0, sizeof(Compressed))
    return 0


cdef int weigh_sparse_rows(Design* design, Pool* pool) except -1 nogil:
    """Spread the weights over all rows of X: leaving rows out of CSC would mean copying it."""
    cdef Weighting* rows = &design.weighting
    cdef Py_ssize_t i
    if not rows.index and not rows.roots:
        return 0
    cdef double* weights = zeros(pool, 2 * design.sparse.n)
    for i in range(rows.count):
        weights[row_at(rows, i)] += (rows.roots[i] if rows.roots else rows.root) ** 2
    for i in range(design.sparse.n):
        weights[design.sparse.n + i] = sqrt(weights[i])
    rows.all_weights, rows.all_roots = weights, weights + design.sparse.n
    return 0


cdef inline Py_ssize_t heaviest_row(const Weighting* rows) noexcept nogil:
    return row_at(rows, rows.heaviest)


cdef int survey_sparse(Design* design, Pool* pool, Host* host) except -1 nogil:
    allocate_statistics(design, pool)
    survey_in_pieces(host, survey_sparse_columns, design, design.p, column_cost(design))
    choose_drift_norms(design)
    return 0


cdef int survey_sparse_columns(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Design* design = <Design*> context
    cdef const Compressed* X = &design.sparse
    cdef const Weighting* rows = &design.weighting
    cdef double mean, second
    cdef double sums[4]
    cdef int j
    for j in range(start, stop):
        simd.sparse_sums(X, j, rows.all_roots, rows.root, sums)
        mean, second, design.drift_norm[j] = sums[0], sums[1], sums[2]
        require_usable(X.values + X.starts[j], X.stops[j] - X.starts[j], 0, second, rows)
        design.variance[j] = second - mean * mean
        set_centre(design, j, mean, 0)
        if mean * mean > OFF_CENTRE * design.variance[j]:
            survey_explicitly(design, j)
        rows.square[j] = design.variance[j] if design.has_intercept else second
        level_rounding(design, j, mean)
    return 0


cdef void survey_explicitly(Design* design, int j) noexcept nogil:
    """Counting from the heaviest row makes a constant column's variance exactly zero."""
    cdef const Compressed* X = &design.sparse
    cdef const Weighting* rows = &design.weighting
    cdef double origin = 0, offset = 0, second = 0, value
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    for i in range(heaviest_row(rows) + 1):
        origin = next_entry(X, j, i, &at)
    at = X.starts[j]
    for i in range(X.n):
        value = next_entry(X, j, i, &at) - origin
        offset += weight(rows, i) * value
        second += weight(rows, i) * value * value
    set_centre(design, j, origin, offset)
    design.variance[j] = max(second - offset * offset, 0)


cdef void measure_drift_norms(Design* design) noexcept nogil:
    """Where the other statistics come from moments."""
    cdef double sums[4]
    cdef int j
    for j in range(design.p):
        simd.sparse_sums(&design.sparse, j, design.weighting.all_roots, design.weighting.root, sums)
        design.drift_norm[j] = sums[2]
    choose_drift_norms(design)


cdef void choose_drift_norms(Design* design) noexcept nogil:
    """They start as L1 norms: a short column sees few rows, so Hölder's bound beats Cauchy's."""
    cdef bint by_maximum = has_few_entries(design), has_explicit = False
    cdef int j
    design.sparse.has_explicit = design.has_intercept
    for j in range(design.p):
        has_explicit |= is_explicit(design, j)
        if is_explicit(design, j) or not by_maximum:
            # A norm is at most the root of the length times the maximum.
            design.drift_norm[j] = sqrt(design.weighting.square[j]
                                        * (design.sparse.n if by_maximum else 1))
    design.sparse.has_explicit = has_explicit


cdef int sparse_prepare(Residual* r) except -1 nogil:
    r.size = r.design.sparse.n
    r.table = <double**> allocate_zeros(r.pool, sizeof(double*))
    r.column_cost = r.cross_cost = column_cost(r.design)
    r.outer_cost = (r.weighting.count + DENSE_OVERHEAD) * r.weighting.count / OUTER_SPEEDUP
    return 0


cdef int sparse_reset(Residual* r, Target* target) except -1 nogil:
    cdef double origin = 0, offset = 0
    cdef Py_ssize_t i
    for i in range(r.size):
        r.values[i] = (<const double*> (target.y.data + i * target.y.row_stride))[0]
    if r.design.has_intercept:
        origin = r.values[heaviest_row(r.weighting)]
        for i in range(r.size):
            offset += weight(r.weighting, i) * (r.values[i] - origin)
    for i in range(r.size):
        r.values[i] = (r.values[i] - origin) - offset
    r.scalar = 0
    target.centre = origin + offset
    return 0


cdef inline double sparse_dot(Residual* r, int j) noexcept nogil:
    cdef const Design* design = r.design
    cdef const Compressed* X = &design.sparse
    cdef int64_t at = X.starts[j]
    cdef const Weighting* rows = r.weighting
    cdef double total = 0
    cdef Py_ssize_t i
    if is_explicit(design, j):
        for i in range(X.n):
            total += weight(rows, i) * next_centred(design, j, i, &at) * (r.values[i] + r.scalar)
        return total
    if X.stops[j] - at < X.n:
        total = simd.sparse_dot(X, j, rows.all_weights, r.values)
    elif rows.all_weights:  # a full column is a dense one
        total = simd.scaled_dot(X.values + at, rows.all_weights, r.values, X.n)
    else:
        total = simd.dot(X.values + at, r.values, X.n)
    if not rows.all_weights:
        total *= rows.root * rows.root
    return total + r.scalar * rows.centre[j] if design.has_intercept else total


cdef inline void sparse_step(Residual* r, int j, double step) noexcept nogil:
    cdef const Design* design = r.design
    cdef const Compressed* X = &design.sparse
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    if is_explicit(design, j):
        for i in range(X.n):
            r.values[i] -= step * next_centred(design, j, i, &at)
        return
    cdef const double* values = X.values + at
    if X.stops[j] - at < X.n:
        simd.sparse_subtract(values, X.rows + at, X.stops[j] - at, step, r.values)
    else:
        simd.subtract(&values, 1, &step, X.n, r.values)
    if design.has_intercept:
        r.scalar += step * r.weighting.centre[j]


cdef struct Products:
    Residual* residual
    const int* columns
    double* out


cdef int sparse_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    cdef Products products = Products(residual=r, columns=columns, out=out)
    return run_in_pieces(r.host, some_dots, &products, m, r.column_cost)


cdef void some_dots(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Products products = (<Products*> context)[0]
    cdef Residual* r = products.residual
    cdef const Compressed* X = &r.design.sparse
    cdef const Weighting* rows = r.weighting
    cdef double scale = 1 if rows.all_weights else rows.root * rows.root
    cdef double scalar = r.scalar if r.design.has_intercept else 0
    cdef double* out = products.out
    cdef Py_ssize_t c
    cdef int j
    simd.sparse_dots(X, products.columns + start, stop - start, rows.all_weights, r.values,
                     out + start)
    for c in range(start, stop):
        j = products.columns[c]
        if not out[c] and X.stops[j] - X.starts[j] == X.n or is_explicit(r.design, j):
            out[c] = sparse_dot(r, j)
        else:
            out[c] = scale * out[c] + (scalar * rows.centre[j] if scalar else 0)


cdef int sparse_subtract(Residual* r, const int* columns, Py_ssize_t m,
                  const double* steps) except -1 nogil:
    cdef Py_ssize_t c
    for c in range(m):
        fetch_column(&r.design.sparse, columns, c, m)
        sparse_step(r, columns[c], steps[c])
    return spend(r.host, m * r.column_cost)


cdef int sparse_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
               double** rows) except -1 nogil:
    cdef double scalar = 0
    cdef Py_ssize_t a
    swap_blank(r, &scalar)
    for a in range(m):
        sparse_step(r, columns[k + a], -1)
        sparse_dots(r, columns, k + a + 1, rows[a])
        sparse_step(r, columns[k + a], 1)  # back to exact zeros
    swap_blank(r, &scalar)
    return 0


cdef double sparse_square(Residual* r) noexcept nogil:
    cdef double total
    simd.shifted_sums(r.values, r.values, 0, -r.scalar, r.weighting.all_roots, r.weighting.root,
                      r.size, &total)
    return total


cdef double sparse_drift(Residual* r, double* kept) noexcept nogil:
    cdef const Design* design = r.design
    if design.sparse.entries < 2 * r.size:  # reading every column costs less
        kept[0] = 1
        return INFINITY
    simd.centre(r.values, -r.scalar, 0, r.weighting.all_roots, r.weighting.root, r.size,
                r.blank)
    cdef double distance = move_anchor(r, r.blank, has_few_entries(design), kept)
    memset(r.blank, 0, r.size * sizeof(double))
    return distance
