# The columns of X as the solver sees them: centred if there is an intercept, and with rows
# weighted so that the weights sum to 1. However X is stored, it hides behind `Operations`.
from libc.math cimport fabs
from libc.stdint cimport int8_t, int16_t, int64_t

from ._host cimport Host
from ._memory cimport Pool
from ._source cimport Rows, Source


cdef struct Compressed:  # CSC
    const double* values
    const int* rows
    const int64_t* starts
    Py_ssize_t n
    const double* weights  # one for each of the n rows; NULL: all are equal
    const double* roots  # of the weights


# X rounded to int8. Column j is steps[j] * codes[j], give or take a vector of norm errors[j].
cdef struct Shadow:
    int8_t* codes
    double* steps
    double* errors


# What depends on X alone. Once built it is only read, so threads and targets share it.
cdef struct Design:
    Py_ssize_t p
    bint has_intercept
    Rows rows
    Source dense
    Compressed sparse
    Shadow shadow
    const double* gram
    bint defers_gram  # a solver whose support grows large forms one of its own
    const Operations* by_rows  # NULL where there are only moments
    double* centre  # what is subtracted from each column,
    double* centre_rest  # and what rounding dropped from that: for a large mean it matters
    double* variance
    double* square  # each column's squared norm
    double* reach  # |column j · d| <= reach[j] * distance, for a change d that `drift` measures


cdef struct Target:
    Source y  # one column; its data are NULL where there are only moments
    const double* xy  # with `square`, what the Gram form starts from
    double square
    double centre


# Dense columns, as float64 and ready for the kernels, for as long as they are in use.
cdef struct Cache:
    double** held  # by column; NULL if it is not held
    int* last_used
    int clock
    int* columns
    Py_ssize_t count, capacity
    double** spare
    Py_ssize_t spare_count
    double* overflow  # for parts of columns that found no room
    const double** pointers


# One solver's y - Xw, in whatever form suits the storage.
cdef struct Residual:
    const Design* design
    const Operations* ops
    Pool* pool
    Host* host
    Py_ssize_t size
    double* values
    double scalar  # sparse: a constant added to every value. Gram: the squared norm
    double* blank  # zeros, for `swap_blank`
    double* anchor  # the weighted residual when `drift` was last called
    double column_cost, cross_cost  # of one step and of one cross-product, in multiply-adds
    double outer_cost  # of a column's outer product; infinite unless `values` is a plain vector
    Py_ssize_t fast_columns  # with more than these in use, single columns are slow to reach
    Cache cache
    int16_t* codes


cdef struct Operations:
    # Allocate what the other operations need.
    int (*prepare)(Residual* r) except -1 nogil
    # r = y - its centre, which is noted in the target
    int (*reset)(Residual* r, Target* target) except -1 nogil
    # out = X[:, columns].T @ r
    int (*dots)(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil
    # r -= X[:, columns] @ steps
    int (*subtract)(Residual* r, const int* columns, Py_ssize_t m,
                    const double* steps) except -1 nogil
    # The same two for one column, as coordinate descent needs them.
    double (*dot)(Residual* r, int column) noexcept nogil
    void (*step)(Residual* r, int column, double step) noexcept nogil
    # rows[a][b] = X[:, columns[k + a]] @ X[:, columns[b]], for a < m and b <= k + a
    int (*cross)(Residual* r, const int* columns, Py_ssize_t k, Py_ssize_t m,
                 double** rows) except -1 nogil
    # r @ r
    double (*square)(Residual* r) noexcept nogil
    # out >= abs(X[:, columns].T @ r), as cheaply as the storage can
    int (*bounds)(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil
    # Split r into kept * anchor + d, return the size of d, and move the anchor to r.
    double (*drift)(Residual* r, double* kept) noexcept nogil


cdef int open_residual(Residual* r, const Design* design, const Operations* ops, Pool* pool,
                       Host* host) except -1 nogil
cdef int allocate_statistics(Design* design, Pool* pool) except -1 nogil
cdef int multiply(Residual* r, const int* columns, Py_ssize_t m, const double* v,
                  double* out) except -1 nogil
cdef double move_anchor(Residual* r, const double* weighted, bint by_maximum,
                        double* kept) noexcept nogil
cdef int exact_bounds(Residual* r, const int* columns, Py_ssize_t m, double* out) except -1 nogil


cdef inline void set_centre(Design* design, Py_ssize_t j, double origin,
                            double offset) noexcept nogil:
    """The column's mean is origin + offset."""
    cdef double mean = origin + offset
    design.centre[j] = mean if design.has_intercept else 0
    design.centre_rest[j] = (origin - mean) + offset if design.has_intercept else 0


cdef inline void drop_signs(double* values, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(m):
        values[c] = fabs(values[c])


cdef inline void swap_blank(Residual* r, double* scalar) noexcept nogil:
    """Exchange the residual for a blank one, whose scalar is given, or back again."""
    r.values, r.blank = r.blank, r.values
    r.scalar, scalar[0] = scalar[0], r.scalar
