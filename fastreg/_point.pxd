from ._state cimport Solver

cdef int solve_point(Solver* s, double alpha, double next_alpha, double trend) except -1 nogil
cdef int certify(Solver* s) except -1 nogil
