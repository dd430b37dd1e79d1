from ._design cimport Residual

cdef enum:
    MAX_FACTOR = 6000  # columns: 144 MB, or twice that with an L2 term


# The Cholesky factor of X[:, columns].T @ X[:, columns] + diag(shifts).
cdef struct Factor:
    Py_ssize_t size, capacity
    int* columns
    double* shifts
    double* triangle
    bint keeps_gram  # so that the shifts can change without reading X again
    double* gram
    double** rows
    double* work


cdef int make_room(Factor* factor, Residual* r, Py_ssize_t size) except -1 nogil
cdef int extend(Factor* factor, Residual* r, Py_ssize_t m) except -1 nogil
cdef int refactor(Factor* factor, Residual* r) except -1 nogil
cdef void drop(Factor* factor, Py_ssize_t row, double* carried) noexcept nogil
cdef double pivot(const Factor* factor, Py_ssize_t row, Py_ssize_t k) noexcept nogil
