from ._state cimport Solver

cdef double descent_round(Solver* s, double threshold, Py_ssize_t most_steps) except -1 nogil
cdef int move_to_guess(Solver* s) except -1 nogil
