from ._memory cimport Pool


# A dense matrix where the caller keeps it. Strides are in bytes.
cdef struct Source:
    const char* data
    Py_ssize_t n, p, row_stride, column_stride
    bint is_float32


# The rows of positive weight. Their weights are scaled to sum to 1.
cdef struct Rows:
    Py_ssize_t count
    const int* index  # NULL: every row
    const double* roots  # the weights' square roots; NULL: each is `root`
    double root
    Py_ssize_t heaviest  # a place in this list


cdef int choose_rows(Rows* rows, Pool* pool, const int* index, const double* weights,
                     Py_ssize_t count) except -1 nogil
cdef void gather(const Source* source, const Rows* rows, Py_ssize_t start, Py_ssize_t length,
                 const int* columns, Py_ssize_t m, double** buffers,
                 const double** out) noexcept nogil
cdef int require_usable(double mean_square) except -1 nogil


cdef inline bint is_in_place(const Source* source, const Rows* rows) noexcept nogil:
    """Whether the kernels can read a column where it is, so that `gather` copies nothing."""
    return not source.is_float32 and not rows.index and source.row_stride == sizeof(double)


cdef inline const double* roots_from(const Rows* rows, Py_ssize_t start) noexcept nogil:
    return rows.roots + start if rows.roots else NULL


cdef inline double entry(const Source* source, const Rows* rows, Py_ssize_t place,
                         Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t row = rows.index[place] if rows.index else place
    cdef const char* at = source.data + row * source.row_stride + column * source.column_stride
    return (<const float*> at)[0] if source.is_float32 else (<const double*> at)[0]
