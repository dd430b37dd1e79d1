from ._state cimport Solver

cdef int dual_round(Solver* s, double aim) except -1 nogil
