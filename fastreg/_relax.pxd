from ._output cimport Output
from ._state cimport Solver

cdef int relax_path(Solver* s, Output* out, Py_ssize_t first_point,
                    Py_ssize_t first_value) except -1 nogil
