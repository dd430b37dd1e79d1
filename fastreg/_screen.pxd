from ._state cimport Solver


cdef struct Check:
    Py_ssize_t violators  # admitted
    bint complete  # every column still outside is proved to be optimal at zero


cdef int check(Solver* s, double level, double next_level, Py_ssize_t room,
               Check* result) except -1 nogil
cdef void prune(Solver* s, double next_level) noexcept nogil
cdef double strongest_pull(Solver* s) except -1 nogil
cdef void adapt_foresight(Solver* s, bint was_surprised) noexcept nogil
