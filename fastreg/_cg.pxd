from ._factor cimport Factor
from ._state cimport Solver

cdef double conjugate_gradients(Solver* s, const Factor* factor, double threshold,
                                Py_ssize_t most_steps, double decrease) except -1 nogil
