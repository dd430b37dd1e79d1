from ._design cimport Design, Residual
from ._kernels cimport CODE_ALIGNMENT
from ._memory cimport round_up

cdef enum:
    PANEL = 64  # the most columns, and
    BLOCK = 1024  # the most rows, that `view` takes without `widen`

cdef int open_cache(Residual* r) except -1 nogil
cdef int hold(Residual* r, const int* columns, Py_ssize_t m) except -1 nogil
cdef int widen(Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t length) except -1 nogil
cdef const double** view(Residual* r, const int* columns, Py_ssize_t m, Py_ssize_t start,
                         Py_ssize_t length) noexcept nogil
cdef void age(Residual* r) noexcept nogil


cdef inline Py_ssize_t padded_rows(const Design* design) noexcept nogil:
    return round_up(design.rows.count, CODE_ALIGNMENT)
