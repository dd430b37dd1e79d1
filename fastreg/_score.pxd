from ._output cimport Point
from ._state cimport Solver


cdef double mean_squared_error(Solver* s, const Point* point, const int* columns,
                               const double* values) except -1 nogil
