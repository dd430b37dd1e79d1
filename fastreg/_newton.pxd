from ._state cimport Solver, System

cdef int newton_round(Solver* s, const double* expected_gradient, double aim) except -1 nogil
cdef int project(Solver* s) except -1 nogil
cdef int polish(Solver* s, System* system) except -1 nogil
cdef void forget_support(Solver* s) noexcept nogil
