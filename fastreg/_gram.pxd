from ._covariance cimport Covariance
from ._design cimport Design, Operations, Target
from ._memory cimport Pool

cdef Operations gram_operations

cdef int adopt_covariance(Design* design, const Covariance* moments, bint may_overwrite,
                          Pool* pool) except -1 nogil
cdef void aim_at(Target* target, const Design* design, const Covariance* moments, Py_ssize_t t,
                 double* xy) noexcept nogil
