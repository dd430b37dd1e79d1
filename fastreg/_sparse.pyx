"""Column operations on CSC X. The residual is values + scalar, one value for each row of X.

Centring a column would fill it in, so a step changes only the stored rows and the scalar. That
cancels badly where a column's mean dwarfs its spread. Such a column is nearly all stored, so it is
centred explicitly, at about the same cost.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from ._design cimport (
    Compressed, Residual, Target, allocate_statistics, exact_bounds, swap_blank,
)
from ._host cimport spend, spread
from ._kernels cimport PREFETCH
from ._memory cimport zeros
from ._source cimport Rows, require_usable

cdef enum:
    OFF_CENTRE = 16  # mean² / variance beyond which a column is centred explicitly
    FEW_ENTRIES = 30  # rows per stored entry beyond which a maximum bounds better than a norm
    AHEAD = 8


cdef inline double weight(const Design* design, Py_ssize_t row) noexcept nogil:
    return design.sparse.weights[row] if design.sparse.weights else 1.0 / design.sparse.n


cdef inline bint is_explicit(const Design* design, int j) noexcept nogil:
    return design.has_intercept and design.centre[j] ** 2 > OFF_CENTRE * design.square[j]


cdef inline bint has_few_entries(const Design* design) noexcept nogil:
    return FEW_ENTRIES * <double> design.sparse.starts[design.p] < <double> design.p * design.sparse.n


cdef inline double column_cost(const Design* design) noexcept nogil:
    return 4.0 * design.sparse.starts[design.p] / design.p + 40


cdef inline double next_entry(const Compressed* X, int j, Py_ssize_t row,
                              int64_t* at) noexcept nogil:
    """X[row, j], for rows visited in order with `at` starting from the column's first entry."""
    if at[0] < X.starts[j + 1] and X.rows[at[0]] == row:
        at[0] += 1
        return X.values[at[0] - 1]
    return 0


cdef int weigh_sparse_rows(Design* design, Pool* pool) except -1 nogil:
    """Spread the weights over all rows of X: leaving rows out of CSC would mean copying it."""
    cdef const Rows* rows = &design.rows
    cdef Py_ssize_t i
    if not rows.index and not rows.roots:
        return 0
    cdef double* weights = zeros(pool, design.sparse.n)
    for i in range(rows.count):
        weights[rows.index[i] if rows.index else i] += (rows.roots[i] if rows.roots
                                                        else rows.root) ** 2
    design.sparse.weights = weights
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
    cdef double mean, second, variance, weighted
    cdef int64_t at
    cdef int j
    for j in range(start, stop):
        mean = second = 0
        for at in range(X.starts[j], X.starts[j + 1]):
            weighted = weight(design, X.rows[at]) * X.values[at]
            mean += weighted
            second += weighted * X.values[at]
        require_usable(second)
        variance = second - mean * mean
        if mean * mean > OFF_CENTRE * variance:
            variance = explicit_variance(design, j, &mean)
        design.variance[j] = variance
        design.centre[j] = mean if design.has_intercept else 0
        design.square[j] = variance if design.has_intercept else second
    return 0


cdef double explicit_variance(const Design* design, int j, double* mean) noexcept nogil:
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
    mean[0] = origin + offset
    return max(second - offset * offset, 0)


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
                total += weight(design, X.rows[at]) * fabs(X.values[at])
            design.reach[j] = total
        else:  # this serves for a maximum too, which is at least the norm
            design.reach[j] = sqrt(design.square[j])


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
            total += (weight(design, i) * (next_entry(X, j, i, &at) - design.centre[j])
                      * (r.values[i] + r.scalar))
        return total
    if X.weights:
        for at in range(X.starts[j], X.starts[j + 1]):
            total += X.values[at] * X.weights[X.rows[at]] * r.values[X.rows[at]]
    else:
        for at in range(X.starts[j], X.starts[j + 1]):
            total += X.values[at] * r.values[X.rows[at]]
        total *= design.rows.root * design.rows.root
    return total + r.scalar * design.centre[j] if design.has_intercept else total


cdef inline void step(Residual* r, int j, double step) noexcept nogil:
    cdef const Design* design = r.design
    cdef const Compressed* X = &design.sparse
    cdef int64_t at = X.starts[j]
    cdef Py_ssize_t i
    if is_explicit(design, j):
        for i in range(X.n):
            r.values[i] -= step * (next_entry(X, j, i, &at) - design.centre[j])
        return
    for at in range(X.starts[j], X.starts[j + 1]):
        r.values[X.rows[at]] -= step * X.values[at]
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
    cdef double[4] totals = [0, 0, 0, 0]
    cdef double value
    cdef Py_ssize_t i
    for i in range(r.size):
        value = r.values[i] + r.scalar
        totals[i & 3] += weight(r.design, i) * value * value
    return totals[0] + totals[1] + totals[2] + totals[3]


cdef double drift(Residual* r, double* kept) noexcept nogil:
    cdef double before = 0, product = 0, squares = 0, most = 0, share, value, change, weighted
    cdef Py_ssize_t i
    for i in range(r.size):
        weighted = weight(r.design, i) * r.anchor[i]
        before += weighted * r.anchor[i]
        product += weighted * (r.values[i] + r.scalar)
    share = product / before if before else 1
    for i in range(r.size):
        value = r.values[i] + r.scalar
        change = value - share * r.anchor[i] if weight(r.design, i) else 0
        squares += weight(r.design, i) * change * change
        most = max(most, fabs(change))
        r.anchor[i] = value
    kept[0] = share
    return most if has_few_entries(r.design) else sqrt(squares)


sparse_operations = Operations(prepare=prepare, reset=reset, dots=dots, subtract=subtract, dot=dot,
                               step=step, cross=cross, square=square, bounds=exact_bounds,
                               drift=drift)
