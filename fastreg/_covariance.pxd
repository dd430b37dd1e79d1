from ._design cimport Compressed
from ._host cimport Host
from ._memory cimport Pool
from ._source cimport Rows, Source


# The arrays of a _moments.Moments, which describes them.
cdef struct Covariance:
    double* origin
    double* offset
    double* xx
    double* yx
    double* yy


cdef int accumulate(const Source* X, const Source* Y, const Rows* rows, Host* host,
                    const Covariance* out) except -1 nogil
cdef int sparse_gram(const Compressed* by_columns, const Compressed* by_rows, double* gram,
                     Pool* pool, Host* host) except -1 nogil
cdef void blend(double a_share, const double* a, double b_share, const double* b,
                const double* left, Py_ssize_t n_left, const double* right, Py_ssize_t n_right,
                double* out) noexcept nogil
