from ._covariance cimport Covariance
from ._design cimport Design, Operations, Target
from ._host cimport Host
from ._memory cimport Pool
from ._source cimport Source

cdef Operations gram_operations

cdef int form_gram(Design* design, const Source* Y, Covariance* moments, Pool* pool,
                   Host* host) except -1 nogil
cdef int adopt_covariance(Design* design, const Covariance* moments, bint may_overwrite,
                          Pool* pool) except -1 nogil
cdef void aim_at(Target* target, const Design* design, const Covariance* moments, Py_ssize_t t,
                 double* xy) noexcept nogil
