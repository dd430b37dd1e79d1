from ._design cimport Design, Operations
from ._host cimport Host
from ._memory cimport Pool

cdef Operations sparse_operations

cdef int weigh_sparse_rows(Design* design, Pool* pool) except -1 nogil
cdef int survey_sparse(Design* design, Pool* pool, Host* host) except -1 nogil
cdef void measure_reach(Design* design) noexcept nogil
