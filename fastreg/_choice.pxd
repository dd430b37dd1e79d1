from ._state cimport Solver


cdef enum Method:
    DESCENT, NEWTON_STEPS, DUAL_STEPS


cdef Method choose_method(const Solver* s, Py_ssize_t stalls) noexcept nogil
cdef double sweeps_allowed(const Solver* s) noexcept nogil
cdef bint is_overfull(const Solver* s) noexcept nogil
cdef void learn(Solver* s) noexcept nogil
