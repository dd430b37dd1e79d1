from ._covariance cimport Covariance
from ._design cimport Design, Target
from ._host cimport Host
from ._memory cimport Pool
from ._source cimport Source


cdef enum:
    DEFERRED_GRAM = 900  # columns, from which it pays to see first whether the support stays small


# One problem's data as the caller holds them, and what is derived from them once.
cdef struct Problem:
    Design design
    Source Y  # its data are NULL where there are only moments
    const int* rows  # NULL: all
    const double* weights  # of those rows; NULL: equal
    Py_ssize_t n_rows
    Covariance moments  # its arrays are NULL unless the Gram form is used


cdef bint prefers_gram(double n, double p, double entries, double solves) noexcept nogil
cdef int prepare(Problem* problem, double solves, bint may_shadow, Pool* pool,
                 Host* host) except -1 nogil
cdef void choose_target(Target* target, const Problem* problem, Py_ssize_t t,
                        double* room) noexcept nogil
