"""Choose the form in which a problem is solved, and do the work that depends on X alone."""

from libc.math cimport cbrt

from ._dense cimport dense_operations
from ._gram cimport adopt_covariance, aim_at, form_gram
from ._levers cimport GRAM, SHADOW, is_on
from ._shadow cimport survey_dense
from ._source cimport choose_rows
from ._sparse cimport measure_reach, sparse_operations, survey_sparse, weigh_sparse_rows

cdef enum:
    MAX_GRAM = 8000  # columns: 512 MB
    TINY = 48  # columns, whose Gram matrix pays even with fewer rows


cdef bint prefers_gram(double n, double p, double entries, double solves) noexcept nogil:
    """Whether the Gram matrix of n rows with this many stored entries repays `solves` alphas."""
    if not is_on(GRAM) or p > MAX_GRAM or not solves:
        return False
    if entries < n * p:  # a sparse product is slow, and must not outgrow the entries themselves
        return p * p <= 2 * entries and entries / n <= 4 * solves
    return p <= TINY or (p <= n and p <= 250 * cbrt(solves * solves))


cdef int prepare(Problem* problem, double solves, bint may_shadow, Pool* pool,
                 Host* host) except -1 nogil:
    cdef Design* design = &problem.design
    cdef bint is_sparse = design.sparse.starts != NULL
    cdef double n, p = design.p
    design.rows.count = problem.n_rows
    if problem.Y.data:
        choose_rows(&design.rows, pool, problem.rows, problem.weights, problem.n_rows)
        design.by_rows = &sparse_operations if is_sparse else &dense_operations
    n = design.rows.count
    if is_sparse:
        weigh_sparse_rows(design, pool)

    if problem.moments.xx:
        adopt_covariance(design, &problem.moments, False, pool)
        if is_sparse:
            measure_reach(design)
    elif is_sparse:
        survey_sparse(design, pool, host)
    elif prefers_gram(n, p, n * p, solves) and (p < DEFERRED_GRAM or problem.Y.p > 1):
        form_gram(design, &problem.Y, &problem.moments, pool, host)
    else:
        design.defers_gram = prefers_gram(n, p, n * p, solves)
        survey_dense(design, may_shadow and is_on(SHADOW), pool, host)
    return 0


cdef void choose_target(Target* target, const Problem* problem, Py_ssize_t t,
                        double* room) noexcept nogil:
    """`room` holds p numbers for as long as the target is in use."""
    target.y = problem.Y
    if problem.Y.data:
        target.y.data += t * problem.Y.column_stride
    if problem.moments.xx:
        aim_at(target, &problem.design, &problem.moments, t, room)
