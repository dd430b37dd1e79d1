"""The door between Python and the core. Every array that comes in has been checked."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from . cimport _covariance, _prepare, _state
from ._covariance cimport Covariance
from ._design cimport Compressed, Target
from ._driver cimport Start, fit_null, gap_of, solve_path
from ._host cimport Host, report
from ._memory cimport Pool, allocate_zeros, doubles, release
from ._output cimport Output, Point, output_arrays
from ._prepare cimport Problem, choose_target, prepare
from ._score cimport mean_squared_error
from ._source cimport Rows, Source, choose_rows
from ._state cimport Solver, open_solver, start_target

import numpy as np

from ._covariance import BLAS_WORK
from ._output import POINT

cnp.import_array()

DEFERRED_GRAM_COLUMNS = _prepare.DEFERRED_GRAM


cdef inline void* data(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Source as_source(cnp.ndarray array) noexcept:
    """A vector is one column."""
    cdef bint is_matrix = array.ndim == 2
    return Source(data=array.data, n=array.shape[0], p=array.shape[1] if is_matrix else 1,
                  row_stride=array.strides[0], column_stride=array.strides[1] if is_matrix else 0,
                  is_float32=cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32)


cdef Compressed as_compressed(tuple arrays, Py_ssize_t n) except *:
    return Compressed(values=<double*> data(arrays[0]), rows=<int*> data(arrays[1]),
                      starts=<int64_t*> data(arrays[2]), n=n, weights=NULL, roots=NULL)


cdef Covariance as_covariance(origin, offset, xx, yx, yy) except *:
    return Covariance(origin=<double*> data(origin), offset=<double*> data(offset),
                      xx=<double*> data(xx), yx=<double*> data(yx), yy=<double*> data(yy))


cdef Host as_host(scheduler, Py_ssize_t threads) noexcept:
    return Host(scheduler=<void*> scheduler, threads=threads, unreported_work=0, finished=0)


cdef int bind(Problem* problem, X, cnp.ndarray Y, cnp.ndarray weights,
              bint fit_intercept) except -1:
    """X is an array, or CSC as (float64 values, int32 rows, int64 starts)."""
    problem.Y = as_source(Y)
    problem.n_rows, problem.weights = problem.Y.n, <double*> data(weights)
    problem.design.has_intercept = fit_intercept
    if type(X) is tuple:
        problem.design.sparse = as_compressed(X, problem.Y.n)
        problem.design.p = len(X[2]) - 1
    else:
        problem.design.dense = as_source(X)
        problem.design.p = problem.design.dense.p
    return 0


cdef class Settings:
    """The options of a path. `alphas` is a count or a falling array."""

    cdef _state.Settings values
    cdef readonly bint fit_intercept
    cdef readonly object alphas, factors, lower, upper
    cdef const double* grid

    def __init__(self, double l1_ratio, alphas, double eps, bint fit_intercept, bint standardize,
                 factors, lower, upper, double relax, Py_ssize_t max_features, double tol,
                 Py_ssize_t max_iter):
        self.alphas, self.factors, self.lower, self.upper = alphas, factors, lower, upper
        self.fit_intercept = fit_intercept
        self.grid = NULL if type(alphas) is int else <double*> data(alphas)
        self.values = _state.Settings(
            l1_ratio=l1_ratio, tol=tol, relax=relax, eps=eps, max_iter=max_iter,
            n_alphas=len(alphas) if self.grid else alphas, max_features=max_features,
            standardize=standardize, factors=<double*> data(factors),
            lower=<double*> data(lower), upper=<double*> data(upper))

    @property
    def n_alphas(self):
        return self.values.n_alphas


cdef class Design:
    """X and its targets, prepared once for any number of solves on any number of threads."""

    cdef Problem problem
    cdef Pool pool
    cdef tuple borrowed

    def __init__(self, X, Y, cnp.ndarray rows, weights, moments, bint fit_intercept, double solves,
                 bint may_shadow, scheduler, Py_ssize_t threads):
        cdef Host host = as_host(scheduler, threads)
        self.borrowed = X, Y, rows, weights, moments
        if X is not None:
            bind(&self.problem, X, Y, weights, fit_intercept)
        if rows is not None:
            self.problem.rows, self.problem.n_rows = <int*> rows.data, len(rows)
        if moments is not None:
            self.problem.moments = as_covariance(moments._origin, moments._offset, moments._xx,
                                                 moments._yx, moments._yy)
        if X is None:
            self.problem.design.p, self.problem.n_rows = len(moments._xx), moments.count
            self.problem.design.has_intercept = fit_intercept
        with nogil:
            prepare(&self.problem, solves, may_shadow, &self.pool, &host)

    def __dealloc__(self):
        release(&self.pool)

    def solve(self, Settings settings, Py_ssize_t first, Py_ssize_t stop, cnp.ndarray grids,
              start, bint counts_points, scheduler, Py_ssize_t threads):
        """The arrays of the paths of targets first to stop, and their lengths.

        `grids`, if given, has a row of alphas for each of them, padded with NaN, and
        `max_features` does not cut those short.
        """
        cdef Run run = Run(scheduler, threads)
        cdef cnp.ndarray lengths = np.empty(stop - first, np.int64)
        cdef Start coef = as_start(start)
        cdef const double* alphas = settings.grid
        cdef Py_ssize_t t, n_alphas = settings.values.n_alphas
        cdef Py_ssize_t width = 0 if grids is None else grids.shape[1]
        cdef const double* rows = <double*> data(grids)
        cdef _state.Settings options = settings.values
        if rows:
            options.max_features = self.problem.design.p
        with nogil:
            run.open(&self.problem, &options)
            for t in range(stop - first):
                if rows:
                    alphas, n_alphas = rows + t * width, count_numbers(rows + t * width, width)
                (<int64_t*> lengths.data)[t] = solve_path(
                    &run.solver, run.aim(&self.problem, first + t), alphas, n_alphas,
                    &coef if coef.count else NULL, counts_points, &run.out) if n_alphas else 0
                run.host.finished += not counts_points
        return run.finish(), lengths

    def errors(self, Settings settings, Py_ssize_t first, arrays, cnp.ndarray lengths,
               scheduler):
        """The mean squared error on these rows of each point that another design's `solve` gave."""
        cdef Run run = Run(scheduler, 1)
        cdef cnp.ndarray errors = np.empty(len(arrays[0]))
        cdef double* error = <double*> errors.data
        cdef const Point* point = <Point*> data(arrays[0])
        cdef const int* columns = <int*> data(arrays[1])
        cdef const double* values = <double*> data(arrays[2])
        cdef Py_ssize_t t
        with nogil:
            run.open(&self.problem, &settings.values)
            for t in range(lengths.shape[0]):
                start_target(&run.solver, run.aim(&self.problem, first + t))
                for _ in range((<int64_t*> lengths.data)[t]):
                    error[0] = mean_squared_error(&run.solver, point, columns, values)
                    columns, values = columns + point.n_nonzero, values + point.n_nonzero
                    error, point = error + 1, point + 1
        return errors

    def strongest_pull(self, Settings settings):
        """alpha_max * l1_ratio"""
        cdef Run run = Run(None, 1)
        cdef double strongest
        with nogil:
            run.open(&self.problem, &settings.values)
            strongest = fit_null(&run.solver, run.aim(&self.problem, 0))
        return strongest

    def gap(self, Settings settings, start, double alpha):
        cdef Run run = Run(None, 1)
        cdef Start coef = as_start(start)
        cdef double gap
        with nogil:
            run.open(&self.problem, &settings.values)
            gap = gap_of(&run.solver, run.aim(&self.problem, 0), &coef, alpha)
        return gap


def solve_each(Xs, ys, weights, Settings settings, scheduler):
    """Like Design.solve, for unrelated problems. The three lists keep their arrays alive."""
    cdef Py_ssize_t b, count = len(Xs)
    cdef Run run = Run(scheduler, 1)
    cdef cnp.ndarray lengths = np.empty(count, np.int64)
    cdef Problem* problems = <Problem*> allocate_zeros(&run.out.pool, count * sizeof(Problem))
    for b in range(count):
        bind(problems + b, Xs[b], ys[b], weights[b], settings.fit_intercept)
    with nogil:
        for b in range(count):
            prepare(problems + b, settings.values.n_alphas, True, &run.pool, &run.host)
            run.open(problems + b, &settings.values)
            (<int64_t*> lengths.data)[b] = solve_path(
                &run.solver, run.aim(problems + b, 0), settings.grid, settings.values.n_alphas,
                NULL, False, &run.out)
            run.host.finished += 1
            release(&run.pool)
    return run.finish(), lengths


cdef class Run:
    """The memory of one call on one thread, freed however the call ends."""

    cdef Pool pool
    cdef Host host
    cdef Solver solver
    cdef Target target
    cdef double* target_room
    cdef Output out

    def __cinit__(self, scheduler, Py_ssize_t threads):
        self.host = as_host(scheduler, threads)

    def __dealloc__(self):
        release(&self.pool)
        release(&self.out.pool)

    cdef int open(self, const Problem* problem, const _state.Settings* settings) except -1 nogil:
        self.target_room = doubles(&self.pool, problem.design.p)
        return open_solver(&self.solver, &problem.design, settings, &self.pool, &self.host)

    cdef Target* aim(self, const Problem* problem, Py_ssize_t t) noexcept nogil:
        choose_target(&self.target, problem, t, self.target_room)
        return &self.target

    cdef tuple finish(self):
        release(&self.pool)
        report(&self.host)
        return output_arrays(&self.out)


cdef Start as_start(start) except *:
    if start is None:
        return Start(columns=NULL, values=NULL, count=0)
    return Start(columns=<int*> data(start[0]), values=<double*> data(start[1]),
                 count=len(start[0]))


cdef Py_ssize_t count_numbers(const double* padded, Py_ssize_t width) noexcept nogil:
    while width and padded[width - 1] != padded[width - 1]:
        width -= 1
    return width


def prefers_gram(double n, double p, double entries, double solves):
    return _prepare.prefers_gram(n, p, entries, solves)


def dense_moments(cnp.ndarray X, cnp.ndarray Y, index, cnp.ndarray weights, scheduler):
    """The origin, offset, xx, yx and yy of Moments. `weights` are those of the indexed rows."""
    cdef Source x = as_source(X), y = as_source(Y)
    shapes = x.p + y.p, x.p + y.p, (x.p, x.p), (y.p, x.p), y.p
    arrays = tuple([np.full(shape, 0.0) for shape in shapes])  # np.zeros faults each page twice
    cdef Covariance moments = as_covariance(arrays[0], arrays[1], arrays[2], arrays[3], arrays[4])
    cdef Run run = Run(scheduler, 1)
    cdef Rows rows
    if index is not None:
        index = np.ascontiguousarray(index, np.int32)
    cdef Py_ssize_t count = x.n if index is None else len(index)
    if count:
        choose_rows(&rows, &run.pool, <int*> data(index), <double*> data(weights), count)
        with nogil:
            _covariance.accumulate(&x, &y, &rows, &run.host, &moments)
    return arrays


def sparse_gram(by_columns, by_rows, Py_ssize_t n_rows, scheduler):
    """X.T @ X, given X both as CSC and as CSR, each in the form that `bind` takes."""
    cdef Compressed columns = as_compressed(by_columns, n_rows)
    cdef Py_ssize_t p = len(by_columns[2]) - 1
    cdef Compressed rows = as_compressed(by_rows, p)
    cdef cnp.ndarray gram = np.full((p, p), 0.0)
    cdef Run run = Run(scheduler, 1)
    with nogil:
        _covariance.sparse_gram(&columns, &rows, <double*> gram.data, &run.pool, &run.host)
    return gram


def blend(double a_share, cnp.ndarray a, double b_share, cnp.ndarray b, cnp.ndarray left,
          cnp.ndarray right):
    """a_share * a + b_share * b + outer(left, right), for C-contiguous float64 arrays"""
    cdef cnp.ndarray out = np.empty_like(a)
    with nogil:
        _covariance.blend(a_share, <double*> a.data, b_share, <double*> b.data, <double*> left.data,
                          left.shape[0], <double*> right.data, right.shape[0], <double*> out.data)
    return out
