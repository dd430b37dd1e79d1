from libc.stdint cimport int32_t, int64_t

from ._memory cimport Pool
from ._state cimport Solver


cdef packed struct Point:
    double alpha, intercept, gap, r2
    int64_t n_iter, n_nonzero
    char converged


# Consecutive solutions, with their non-zeros one after another.
cdef struct Output:
    Pool pool
    Point* points
    int32_t* columns
    double* values
    Py_ssize_t n_points, n_values


cdef Point* write_point(Output* out, Solver* s) except NULL nogil
cdef tuple output_arrays(const Output* out)
