from ._state cimport Solver

cdef void measure(Solver* s) noexcept nogil
cdef double gradient_noise(const Solver* s, double loss) noexcept nogil
