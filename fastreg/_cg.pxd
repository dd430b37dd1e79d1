from ._state cimport Solver

cdef double conjugate_gradients(Solver* s, double threshold, Py_ssize_t most_steps,
                                double decrease) except -1 nogil
