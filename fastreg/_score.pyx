"""The error of a solution on rows that it was not fitted to."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from ._state cimport use_rows

# The most rounding, as a share of the error, that the Gram form may leave in it.
cdef double PRECISION = 1e-10


cdef double mean_squared_error(Solver* s, const Point* point, const int* columns,
                               const double* values) except -1 nogil:
    """np.average((y - intercept - X @ w) ** 2, weights=weights), on the solver's target"""
    cdef Py_ssize_t i
    s.residual.ops.reset(s.residual, s.target)
    s.residual.ops.subtract(s.residual, columns, point.n_nonzero, values)
    cdef double bias = s.target.centre - point.intercept, mass = s.y_norm
    for i in range(point.n_nonzero):
        bias -= values[i] * s.design.centre[columns[i]]
        mass += fabs(values[i]) * sqrt(s.design.square[columns[i]])
    cdef double error = s.residual.ops.square(s.residual) + bias * bias
    if DBL_EPSILON * mass * mass > PRECISION * error and use_rows(s):
        return mean_squared_error(s, point, columns, values)
    return error
