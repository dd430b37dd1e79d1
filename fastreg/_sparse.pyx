"""Column operations on CSC X. The residual is values + scalar, one value for each row of X.

Centring a column would fill it in, so a step changes only the stored rows and the scalar. That
cancels badly where a column's mean dwarfs its spread. Such a column is stored in nearly all
the rows that have weight, so it is centred explicitly, at about the same cost.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from ._design cimport (
    Compressed, Residual, Target, allocate_statistics, exact_bounds, move_anchor, set_centre,
    swap_blank,
)
from ._host cimport spend, spread
from ._kernels cimport PREFETCH, simd
from ._memory cimport zeros
from ._source cimport Rows, require_usable

cdef enum:
    OFF_CENTRE = 16  # mean² / variance beyond which a column is centred explicitly
    FEW_ENTRIES = 30  # rows per stored entry beyond which a maximum bounds better than a norm
    AHEAD = 8


cdef inline double weight(const Design* design, Py_ssize_t row) noexcept nogil:
    return design.sparse.weights[row] if design.sparse.weights else 1.0 / design.sparse.n


cdef inline double root(const Design* design, Py_ssize_t row) noexcept nogil:
    return design.sparse.roots[row] if design.sparse.roots else design.rows.root


cdef inline bint is_explicit(const Design* design, int j) noexcept nogil:
    return design.has_intercept and design.centre[j] ** 2 > OFF_CENTRE * design.square[j]


cdef inline bint has_few_entries(const Design* design) noexcept nogil:
    return design.sparse.starts[design.p] < <double> design.p * design.sparse.n / FEW_ENTRIES


cdef inline double column_cost(const Design* design) noexcept nogil:
    return 4.0 * design.sparse.starts[design.p] / design.p + 40


cdef inline double next_entry(const Compressed* X, int j, Py_ssize_t row,
                              int64_t* at) noexcept nogil:
    """X[row, j], for rows visited in order with `at` starting from the column's first entry."""
    if at[0] < X.starts[j + 1] and X.rows[at[0]] == row:
        at[0] += 1
        return X.values[at[0] - 1]
    return 0


cdef inline double next_centred(const Design* design, int j, Py_ssize_t row,
                                int64_t* at) noexcept nogil:
    return (next_entry(&design.sparse, j, row, at) - design.centre[j]) - design.centre_rest[j]


cdef int weigh_sparse_rows(Design* design, Pool* pool) except -1 nogil:
    """Spread the weights over all rows of X: leaving rows out of CSC would mean copying it."""
    cdef const Rows* rows = &design.rows
    cdef Py_ssize_t i
    if not rows.index and not rows.roots:
        return 0
    cdef double* weights = zeros(pool, 2 * design.sparse.n)
    for i in range(rows.count):
        weights[rows.index[i] if rows.index else i] += (rows.roots[i] if rows.roots
                                                        else rows.root) ** 2
    for i in range(design.sparse.n):
        weights[design.sparse.n + i] = sqrt(weights[i])
    design.sparse.weights, design.sparse.roots = weights, weights + design.sparse.n
    return 0


cdef inline Py_ssize_t heaviest_row(const Design* design) noexcept nogil:
    return design.rows.index[design.rows.heaviest] if design.rows.index else design.rows.heaviest


cdef int survey_sparse(Design* design, Pool* pool, Host* host) except -1 nogil:
    allocate_statistics(design, pool)
    spread(host, survey_columns, design, design.p, column_cost(design))
    measure_reach(design)
    return 0


cdef int survey_columns(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Design* design = <Design*> context
    cdef const Compressed* X = &design.sparse
    cdef double mean, second, weighted
    cdef int64_t at
    cdef int j
    for j in range(start, stop):
        mean = second = 0
        for at in range(X.starts[j], X.starts[j + 1]):
            weighted = weight(design, X.rows[at]) * X.values[at]
            mean += weighted
            second += weighted * X.values[at]
        require_usable(second)
        design.variance[j] = second - mean * mean
        set_centre(design, j, mean, 0)
        if mean * mean > OFF_CENTRE * design.variance[j]:
            survey_explicitly(design, j)
        design.square[j] = design.variance[j] if design.has_intercept else second
    return 0


cdef void survey_explicitly(Design* design, int j) noexcept nogil:
    """Counting from the heaviest row makes a constant column's variance exactly zero."""
    cdef const Compressed* X = &design.sparse
    cdef double origin = 0, offset = 0, second = 0, value
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    for i in range(heaviest_row(design) + 1):
        origin = next_entry(X, j, i, &at)
    at = X.starts[j]
    for i in range(X.n):
        value = next_entry(X, j, i, &at) - origin
        offset += weight(design, i) * value
        second += weight(design, i) * value * value
    set_centre(design, j, origin, offset)
    design.variance[j] = max(second - offset * offset, 0)


cdef void measure_reach(Design* design) noexcept nogil:
    """A short column sees few of the residual's rows, so Hölder's bound beats Cauchy's."""
    cdef const Compressed* X = &design.sparse
    cdef bint by_maximum = has_few_entries(design)
    cdef double total
    cdef int64_t at
    cdef int j
    for j in range(design.p):
        if by_maximum and not is_explicit(design, j):
            total = 0
            for at in range(X.starts[j], X.starts[j + 1]):
                total += root(design, X.rows[at]) * fabs(X.values[at])
            design.reach[j] = total
        else:  # a norm is at most the root of the length times the maximum
            design.reach[j] = sqrt(design.square[j] * (X.n if by_maximum else 1))


cdef int prepare(Residual* r) except -1 nogil:
    r.size = r.design.sparse.n
    r.column_cost = r.cross_cost = column_cost(r.design)
    return 0


cdef int reset(Residual* r, Target* target) except -1 nogil:
    cdef double origin = 0, offset = 0
    cdef Py_ssize_t i
    for i in range(r.size):
        r.values[i] = (<const double*> (target.y.data + i * target.y.row_stride))[0]
    if r.design.has_intercept:
        origin = r.values[heaviest_row(r.design)]
        for i in range(r.size):
            offset += weight(r.design, i) * (r.values[i] - origin)
    for i in range(r.size):
        r.values[i] = (r.values[i] - origin) - offset
    r.scalar = 0
    target.centre = origin + offset
    return 0


cdef inline double dot(Residual* r, int j) noexcept nogil:
    cdef const Design* design = r.design
    cdef const Compressed* X = &design.sparse
    cdef int64_t at = X.starts[j]
    cdef double total = 0
    cdef Py_ssize_t i
    if is_explicit(design, j):
        for i in range(X.n):
            total += weight(design, i) * next_centred(design, j, i, &at) * (r.values[i] + r.scalar)
        return total
    total = simd.sparse_dot(X.values + at, X.rows + at, X.starts[j + 1] - at, X.weights, r.values)
    if not X.weights:
        total *= design.rows.root * design.rows.root
    return total + r.scalar * design.centre[j] if design.has_intercept else total


cdef inline void step(Residual* r, int j, double step) noexcept nogil:
    cdef const Design* design = r.design
    cdef const Compressed* X = &design.sparse
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    if is_explicit(design, j):
        for i in range(X.n):
            r.values[i] -= step * next_centred(design, j, i, &at)
        return
    simd.sparse_subtract(X.values + at, X.rows + at, X.starts[j + 1] - at, step, r.values)
    if design.has_intercept:
        r.scalar += step * design.centre[j]


cdef struct Products:
    Residual* residual
    const int* columns
    double* out


cdef int dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    cdef Products products = Products(residual=r, columns=columns, out=out)
    return spread(r.host, some_dots, &products, m, r.column_cost)


cdef int some_dots(void* context, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Products products = (<Products*> context)[0]
    cdef const Compressed* X = &products.residual.design.sparse
    cdef Py_ssize_t c
    cdef int64_t later
    for c in range(start, stop):
        later = X.starts[products.columns[min(c + AHEAD, stop - 1)]]
        PREFETCH(X.values + later)
        PREFETCH(X.rows + later)
        products.out[c] = dot(products.residual, products.columns[c])
    return 0


cdef int subtract(Residual* r, const int* columns, Py_ssize_t m,
                  const double* steps) except -1 nogil:
    cdef Py_ssize_t c
    for c in range(m):
        step(r, columns[c], steps[c])
    return spend(r.host, m * r.column_cost)


cdef int cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
               double** rows) except -1 nogil:
    cdef double scalar = 0
    cdef Py_ssize_t a
    swap_blank(r, &scalar)
    for a in range(m):
        step(r, columns[k + a], -1)
        dots(r, columns, k + a + 1, rows[a])
        step(r, columns[k + a], 1)  # back to exact zeros
    swap_blank(r, &scalar)
    return 0


cdef double square(Residual* r) noexcept nogil:
    cdef double total
    simd.shifted_sums(r.values, r.values, -r.scalar, r.design.sparse.roots, r.design.rows.root,
                      r.size, &total)
    return total


cdef double drift(Residual* r, double* kept) noexcept nogil:
    cdef const Design* design = r.design
    if design.sparse.starts[design.p] < 2 * r.size:  # reading every column costs less
        kept[0] = 1
        return INFINITY
    simd.centre(r.values, -r.scalar, 0, design.sparse.roots, design.rows.root, r.size, r.blank)
    cdef double distance = move_anchor(r, r.blank, has_few_entries(design), kept)
    memset(r.blank, 0, r.size * sizeof(double))
    return distance


sparse_operations = Operations(prepare=prepare, reset=reset, dots=dots, subtract=subtract, dot=dot,
                               step=step, cross=cross, square=square, bounds=exact_bounds,
                               drift=drift)
