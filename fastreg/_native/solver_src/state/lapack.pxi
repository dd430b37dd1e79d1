"""SciPy's LAPACK for symmetric matrices, of which the rows' lower triangle is given."""


cdef int eigenvectors(double* matrix, int side, double* values, Pool* pool,
                      double** work) except -1 nogil:
    """Replace the matrix by its eigenvectors, as rows, and write their values in rising order."""
    cdef int info, n_doubles = 1 + 6 * side + 2 * side * side, n_integers = 3 + 5 * side
    reserve(pool, work, (n_doubles + n_integers) * sizeof(double))
    dsyevd("V", "U", &side, matrix, &side, values, work[0], &n_doubles,
           <int*> (work[0] + n_doubles), &n_integers, &info)
    return require_convergence(info)


cdef int leading_eigenvectors(double* matrix, int side, int most, double* values, Pool* pool,
                              double** work) except -1 nogil:
    """The same for a matrix of rank `most` at most, in falling order, with zeros for the others.

    They are the singular vectors of its pivoted Cholesky factor.
    """
    cdef int info, rank, size = 8 * most * most + 8 * most + 64 * side
    cdef double tolerance = -1
    cdef Py_ssize_t a, b
    reserve(pool, work, (size + (side + most + 4) * <size_t> most + side) * sizeof(double))
    cdef double* factor = work[0] + size
    cdef double* right = factor + side * <size_t> most
    cdef int* pivots = <int*> (right + most * most)
    dpstrf("U", &side, matrix, &side, pivots, &rank, &tolerance, work[0], &info)
    memset(factor, 0, side * <size_t> most * sizeof(double))
    for a in range(side):
        for b in range(min(a + 1, rank, most)):
            factor[b * side + pivots[a] - 1] = matrix[a * side + b]
    memset(values, 0, side * sizeof(double))
    dgesdd("S", &side, &most, factor, &side, values, matrix, &side, right, &most, work[0], &size,
           pivots, &info)
    for a in range(most):
        values[a] *= values[a]
    return require_convergence(info)


cdef int require_convergence(int info) except -1 nogil:
    if info:
        with gil:
            raise ValueError("the cross-products of a group of X's columns have no eigenvectors: "
                             "rescale its columns or its penalty_factor")
    return 0


cdef bint invert(double* matrix, int side) noexcept nogil:
    """Replace the matrix by all of its inverse, or return False if it is not positive definite."""
    cdef int info
    dpotrf("U", &side, matrix, &side, &info)
    if not info:
        dpotri("U", &side, matrix, &side, &info)
    mirror(matrix, side, False)
    return not info
