"""The linear predictor of a single row, whose checks in Python would take ten times as long."""

cdef enum:
    ROW_WORK = 1 << 16  # more is left to NumPy, which releases the GIL


def row_product(X, coef, intercept):
    """X @ coef.T + intercept for one row of usable floats, 1-D or 2-D. Otherwise None."""
    if not cnp.PyArray_CheckExact(X) or not is_float64_block(coef):
        return None
    cdef cnp.ndarray row = X, w = coef, out
    cdef int ndim = row.ndim, has_vectors = w.ndim == 2
    cdef Py_ssize_t k, p = w.shape[has_vectors], K = w.shape[0] if has_vectors else 1
    if not (1 <= ndim <= 2 and row.shape[ndim - 1] == p == cnp.PyArray_SIZE(row)
            and cnp.PyArray_ISFLOAT(row) and cnp.PyArray_ITEMSIZE(row) <= 8 and p * K <= ROW_WORK):
        return None
    if not is_float64_block(row):
        row = cnp.PyArray_FROM_OTF(row, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_CARRAY_RO)
    if not is_surely_usable(row):
        return None
    if has_vectors and not (is_float64_block(intercept) and cnp.PyArray_SIZE(intercept) == K):
        return None
    if not has_vectors and not isinstance(intercept, float):
        return None
    cdef double first = 0 if has_vectors else intercept
    cdef const double* intercepts = <double*> data(intercept) if has_vectors else &first
    cdef cnp.npy_intp[2] shape = [1, K]
    out = cnp.PyArray_EMPTY(ndim - 1 + has_vectors, &shape[2 - ndim], cnp.NPY_FLOAT64, 0)
    for k in range(K):
        (<double*> out.data)[k] = intercepts[k] + simd.dot(<double*> row.data,
                                                           <double*> w.data + k * p, p)
    return out if out.ndim else (<double*> out.data)[0]


cdef inline bint is_float64_block(array) noexcept:
    return (cnp.PyArray_Check(array) and cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64
            and cnp.PyArray_ISCARRAY_RO(array))
