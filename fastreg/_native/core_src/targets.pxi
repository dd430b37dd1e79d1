"""One alpha for each of many targets, with no Python between them."""

from .columns cimport zeros
from .solver cimport NOTHING, resume

MOST_TINY_COLUMNS = storage.TINY_SIDE


def solve_targets(Prepared design, settings, targets, cnp.ndarray alphas, starts, scheduler):
    """The fields of a `Points`. `starts` is what `as_starts` takes."""
    cdef Run run = Run(scheduler, 1)
    cdef PathOptions options = path_options(settings)
    cdef Starts given = as_starts(starts)
    cdef Py_ssize_t t, first = targets.start, stop = targets.stop
    cdef Solution start
    with nogil:
        run.open(&design.dataset, &options)
        for t in range(first, stop):
            start = start_of(&given, t)
            resume(run.solver, run.select(&design.dataset, t), &start, (<double*> alphas.data)[t],
                   NOTHING, &run.out)
    return run.finish(1, False)


def solve_gapped_targets(X, Y, offsets, weights, settings, targets, cnp.ndarray alphas, starts,
                         scheduler):
    """The same, where each target leaves out the rows in which it is NaN."""
    cdef Run run = Run(scheduler, 1)
    cdef PathOptions options = path_options(settings)
    cdef Starts given = as_starts(starts)
    cdef Py_ssize_t t, first = targets.start, stop = targets.stop
    cdef Solution start
    cdef Dataset dataset
    memset(&dataset, 0, sizeof(Dataset))
    bind(&dataset, X, Y, offsets, weights, settings)
    with nogil:
        for t in range(first, stop):
            start = start_of(&given, t)
            solve_known_rows(dataset, t, &options, (<double*> alphas.data)[t], &start, &run.host,
                             &run.out)
    return run.finish(1, False)


def solve_side_by_side(Prepared design, settings, cnp.ndarray Y, cnp.ndarray alphas, tuple fields,
                       scheduler):
    """Fill the coef, intercept, gap, converged and n_iter of those targets that converge so."""
    cdef Run run = Run(scheduler, 1)
    cdef PathOptions options = path_options(settings)
    cdef storage.Targets targets = storage.Targets(
        y=Y.data, stride=Y.strides[1], count=Y.shape[1], alpha=<double*> alphas.data,
        coef=<double*> data(fields[0]), intercept=<double*> data(fields[1]),
        gap=<double*> data(fields[2]), converged=<char*> data(fields[3]),
        n_iter=<int64_t*> data(fields[4]))
    with nogil:
        run.open(&design.dataset, &options)
        solver.solve_side_by_side(run.solver, &targets, Y.strides[0])


# The non-zeros of one start for all targets, or of each one's.
cdef struct Starts:
    Solution all
    const int64_t* pointers


cdef Starts as_starts(starts) except *:
    """From None, or from columns, values, and pointers or None."""
    cdef const int64_t* pointers = <int64_t*> data(starts and starts[2])
    return Starts(all=as_solution(starts), pointers=pointers)


cdef inline Solution start_of(const Starts* starts, Py_ssize_t t) noexcept nogil:
    cdef Solution start = starts.all
    if starts.pointers:
        start.columns += starts.pointers[t]
        start.values += starts.pointers[t]
        start.count = starts.pointers[t + 1] - starts.pointers[t]
    return start


cdef Source matrix_at(const double* values, Py_ssize_t n, Py_ssize_t p) noexcept nogil:
    """Row-major."""
    cdef Source source
    memset(&source, 0, sizeof(Source))
    source.data, source.element, source.n, source.p = <const char*> values, FLOAT64, n, p
    source.row_stride, source.column_stride = p * sizeof(double), sizeof(double)
    return source


cdef int solve_known_rows(Dataset dataset, Py_ssize_t t, const PathOptions* options, double alpha,
                          const Solution* start, Host* host, Output* out) except -1 nogil:
    """Prepare a bound dataset for the rows in which target t is not NaN, and append its point."""
    cdef Pool pool = Pool(first=NULL)
    cdef Py_ssize_t i, n = dataset.Y.n
    cdef const char* column = dataset.Y.data + t * dataset.Y.column_stride
    cdef double* y
    cdef double* weights
    cdef double value
    cdef Target* target
    try:
        y, weights = zeros(&pool, n), zeros(&pool, n)
        for i in range(n):
            value = (<const double*> (column + i * dataset.Y.row_stride))[0]
            if value == value:
                y[i], weights[i] = value, dataset.weights[i] if dataset.weights else 1
        dataset.Y, dataset.weights = matrix_at(y, n, 1), weights
        if dataset.offsets.data:
            dataset.offsets.data += t * dataset.offsets.column_stride
        prepare(&dataset, 0 if options.loss else 1, False, &pool, host)
        target = open_targets(&dataset, &pool)
        select_target(target, &dataset, 0)
        solve_path(open_solver(dataset.solved, options, &pool, host), target, &alpha, 1,
                   start if start.count else NULL, False, out)
    finally:
        release(&pool)
    return 0
