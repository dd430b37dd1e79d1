from ._design cimport Design, Residual
from ._host cimport Host
from ._memory cimport Pool

cdef int survey_dense(Design* design, bint with_shadow, Pool* pool, Host* host) except -1 nogil
cdef int shadow_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil
