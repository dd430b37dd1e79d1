from ._design cimport Target
from ._output cimport Output
from ._state cimport Solver


cdef struct Start:  # coefficients to start from or to certify, in rising order of column
    const int* columns
    const double* values
    Py_ssize_t count


cdef double fit_null(Solver* s, Target* target) except -1 nogil
cdef Py_ssize_t solve_path(Solver* s, Target* target, const double* alphas, Py_ssize_t n_alphas,
                           const Start* start, bint counts_points, Output* out) except -1 nogil
cdef double gap_of(Solver* s, Target* target, const Start* coef, double alpha) except -1 nogil
