"""What every storage does alike."""

cdef double ROUNDING_ULPS = 4


cdef int open_residual(Residual* r, const Design* design, const Operations* ops, Pool* pool,
                       Host* host) except -1 nogil:
    memset(r, 0, sizeof(Residual))
    r.design, r.ops, r.pool, r.host, r.fast_columns = design, ops, pool, host, design.p
    r.weighting = &design.weighting
    r.outer_cost = INFINITY
    if design.base:
        open_stack(r, ops)
    else:
        ops.prepare(r)
    r.values = zeros(pool, 3 * r.size)
    r.blank, r.anchor = r.values + r.size, r.values + 2 * r.size
    return 0


cdef int allocate_statistics(Design* design, Pool* pool) except -1 nogil:
    cdef double* values = doubles(pool, 5 * design.p)
    design.weighting.centre, design.weighting.centre_rest = values, values + design.p
    design.weighting.square = values + 2 * design.p
    design.variance, design.drift_norm = values + 3 * design.p, values + 4 * design.p
    return 0


cdef int multiply(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                  double* out) except -1 nogil:
    """out = -X[:, columns].T @ X[:, columns] @ v, leaving the residual as it is"""
    if r.ops.multiply:
        return r.ops.multiply(r, columns, m, v, out)
    multiply_in_blank(r, columns, m, v, out)
    memset(r.blank, 0, r.size * sizeof(double))
    return 0


cdef int multiply_in_blank(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                           double* out) except -1 nogil:
    """`multiply`, leaving what the step v adds to r.values in r.blank, for the caller to clear."""
    cdef double scalar = 0
    swap_blank(r, &scalar)
    r.ops.subtract(r, columns, m, v)
    r.ops.dots(r, columns, m, out)
    swap_blank(r, &scalar)
    return 0


cdef double move_anchor(Residual* r, const double* weighted, bint by_maximum,
                        double* kept) noexcept nogil:
    """The rest of `drift`, given sqrt(weight) * r. It is a Euclidean norm or a maximum."""
    cdef double before = simd.dot(r.anchor, r.anchor, r.size)
    kept[0] = simd.dot(r.anchor, weighted, r.size) / before if before else 1
    cdef double share = kept[0]
    cdef Py_ssize_t i
    for i in range(r.size):
        r.anchor[i] = weighted[i] - share * r.anchor[i]
    cdef double distance = (simd.maximum(r.anchor, r.size) if by_maximum
                            else sqrt(simd.dot(r.anchor, r.anchor, r.size)))
    memcpy(r.anchor, weighted, r.size * sizeof(double))
    return distance


cdef int exact_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil:
    """For storages that have nothing cheaper than the products themselves."""
    r.ops.dots(r, columns, m, out)
    drop_signs(out, m)
    return 0


cdef inline void set_centre(Design* design, Py_ssize_t j, double origin,
                            double offset) noexcept nogil:
    """The column's mean is origin + offset."""
    cdef double mean = origin + offset
    design.weighting.centre[j] = mean if design.has_intercept else 0
    design.weighting.centre_rest[j] = (origin - mean) + offset if design.has_intercept else 0


cdef inline void drop_signs(double* values, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(m):
        values[c] = fabs(values[c])


cdef inline void swap_blank(Residual* r, double* scalar) noexcept nogil:
    """Exchange the residual for a blank one, whose scalar is given, or back again."""
    r.values, r.blank = r.blank, r.values
    r.scalar, scalar[0] = scalar[0], r.scalar


cdef bint is_rounding(double mean, double variance, double count) noexcept nogil:
    """Whether a column differs from a constant by a few ulps, as 0.1 + 0.2 does from 0.3.

    Whole numbers are exact, so a spread that they could have is real, however large they are.
    """
    cdef bint may_be_whole = fabs(mean) <= 2 / DBL_EPSILON + 8 and variance * count >= 0.25
    return variance <= (ROUNDING_ULPS * DBL_EPSILON * mean) ** 2 and not may_be_whole


cdef void level_rounding(Design* design, Py_ssize_t j, double mean) noexcept nogil:
    """Take such a column as constant: standardising would make a feature of its rounding."""
    if is_rounding(mean, design.variance[j], design.weighting.count):
        design.variance[j] = 0
        if design.has_intercept:
            design.weighting.square[j] = 0


cdef int dots_in_turn(Residual* r, const int* columns, Py_ssize_t m, Bundle vectors, bint keeps,
                      double* out) except -1 nogil:
    """`dots_many` for storages in which a column, once read, is still at hand for the next."""
    cdef Residual each = r[0]
    cdef Py_ssize_t c, v
    for c in range(m):
        for v in range(vectors.count):
            each.values = vectors.values + v * vectors.stride
            each.scalar = vectors.scalars[v] if vectors.scalars else 0
            out[c * vectors.count + v] = r.ops.dot(&each, columns[c])
    return spend(r.host, m * vectors.count * r.column_cost)


cdef int subtract_in_turn(Residual* r, const int* columns, Py_ssize_t m, const double* steps,
                          Bundle vectors) except -1 nogil:
    cdef Residual each = r[0]
    cdef Py_ssize_t c, v
    for c in range(m):
        for v in range(vectors.count):
            each.values, each.scalar = vectors.values + v * vectors.stride, vectors.scalars[v]
            r.ops.step(&each, columns[c], steps[c * vectors.count + v])
            vectors.scalars[v] = each.scalar
    return spend(r.host, m * vectors.count * r.column_cost)
