"""Column operations on the Gram matrix. The residual is known only by X.T @ r and r @ r."""


cdef int form_gram(Design* design, const Source* Y, Covariance* moments, Pool* pool,
                   Host* host) except -1 nogil:
    """Compute the moments of dense rows, and adopt them."""
    cdef Py_ssize_t p = design.p
    moments.xx = zeros(pool, p * p + Y.p * p + 2 * p + 3 * Y.p)
    moments.yx = moments.xx + p * p
    moments.yy = moments.yx + Y.p * p
    moments.origin = moments.yy + Y.p
    moments.offset = moments.origin + p + Y.p
    accumulate(&design.dense, Y, &design.weighting, host, moments)
    return adopt_covariance(design, moments, True, pool)


cdef int adopt_covariance(Design* design, const Covariance* moments, bint may_overwrite,
                          Pool* pool) except -1 nogil:
    """Take the column statistics and the Gram matrix from moments, which must outlive them."""
    cdef Py_ssize_t j, p = design.p
    cdef double* gram = moments.xx
    allocate_statistics(design, pool)
    cdef double* centre = design.weighting.centre
    for j in range(p):
        centre[j] = moments.origin[j] + moments.offset[j]
        design.variance[j] = gram[j * p + j]
    if not design.has_intercept:
        if not may_overwrite:
            gram = doubles(pool, p * p)
        blend(1, moments.xx, 0, moments.xx, centre, p, centre, p, gram)
    for j in range(p):
        set_centre(design, j, moments.origin[j], moments.offset[j])
        design.weighting.square[j] = gram[j * p + j]
        design.drift_norm[j] = sqrt(design.weighting.square[j])
        level_rounding(design, j, moments.origin[j] + moments.offset[j])
    design.gram = gram
    return 0


cdef Design* gram_design(const double* gram, Py_ssize_t p, Pool* pool) except NULL nogil:
    """Columns that are known only by these products."""
    cdef Design* design = <Design*> allocate_zeros(pool, sizeof(Design))
    cdef Py_ssize_t j
    design.p, design.n_vectors, design.gram, design.weighting.count = p, 1, gram, p
    allocate_statistics(design, pool)
    for j in range(p):
        design.weighting.centre[j] = 0
        design.weighting.square[j] = design.variance[j] = gram[j * p + j]
    return design


cdef void describe_target(Target* target, const Design* design, const Covariance* moments,
                          Py_ssize_t t, double* xy) noexcept nogil:
    """Describe the moments' target t, with `xy` as a buffer for its products with the columns."""
    cdef Py_ssize_t j, p = design.p
    cdef double mean = moments.origin[p + t] + moments.offset[p + t]
    cdef double left_in = 0 if design.has_intercept else mean
    for j in range(p):
        xy[j] = moments.yx[t * p + j] + left_in * (moments.origin[j] + moments.offset[j])
    target.xy, target.square, target.centre = xy, moments.yy[t] + left_in * left_in, mean - left_in


cdef int gram_prepare(Residual* r) except -1 nogil:
    r.size = round_up(r.design.p, 8)
    r.column_cost = r.size / 2 + GRAM_OVERHEAD  # a product is free, and a step costs twice this
    r.cross_cost = GRAM_LOOKUP_COST
    return 0


cdef int gram_reset(Residual* r, Target* target) except -1 nogil:
    memcpy(r.values, target.xy, r.design.p * sizeof(double))
    r.scalar = target.square
    return 0


cdef double gram_dot(Residual* r, int column) noexcept nogil:
    return r.values[column]


cdef int gram_dots(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    cdef Py_ssize_t c
    for c in range(m):
        out[c] = r.values[columns[c]]
    return 0


cdef inline void subtract_panel(Residual* r, const int* columns, Py_ssize_t m,
                                const double* steps) noexcept nogil:
    cdef const double* rows[PANEL]
    cdef double before = 0, after = 0
    cdef Py_ssize_t c
    for c in range(m):
        rows[c] = r.design.gram + columns[c] * r.design.p
        before += steps[c] * r.values[columns[c]]
    simd.subtract(rows, m, steps, r.design.p, r.values)
    for c in range(m):
        after += steps[c] * r.values[columns[c]]
    r.scalar -= before + after


cdef void gram_step(Residual* r, int column, double step) noexcept nogil:
    subtract_panel(r, &column, 1, &step)


cdef int gram_subtract(Residual* r, const int* columns, Py_ssize_t m,
                  const double* steps) except -1 nogil:
    cdef Py_ssize_t first
    first = 0
    while first < m:
        subtract_panel(r, columns + first, min(PANEL, m - first), steps + first)
        first += PANEL
    return spend(r.host, 2 * m * r.column_cost)


cdef int gram_cross(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
               double** rows) except -1 nogil:
    cdef const double* products
    cdef Py_ssize_t a, b
    for a in range(m):
        products = r.design.gram + columns[k + a] * r.design.p
        for b in range(k + a + 1):
            rows[a][b] = products[columns[b]]
    return 0


cdef double gram_square(Residual* r) noexcept nogil:
    return max(r.scalar, 0)


cdef double gram_drift(Residual* r, double* kept) noexcept nogil:
    """Products cost nothing here, so no bound is worth keeping."""
    kept[0] = 1
    return INFINITY


gram_operations.prepare = gram_prepare
gram_operations.reset = gram_reset
gram_operations.dots = gram_dots
gram_operations.subtract = gram_subtract
gram_operations.dot = gram_dot
gram_operations.step = gram_step
gram_operations.cross = gram_cross
gram_operations.square = gram_square
gram_operations.bounds = exact_bounds
gram_operations.drift = gram_drift
gram_operations.dots_many = dots_in_turn
gram_operations.subtract_many = subtract_in_turn
