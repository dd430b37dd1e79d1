"""The door between Python and the core. Every array that comes in has been checked."""

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from . cimport columns as storage
from .columns cimport (
    LARGEST, Compressed, Covariance, Dataset, Host, Pool, Source, Target, Weighting, allocate,
    allocate_zeros, choose_rows, doubles, integers, open_targets, prepare, publish_counts,
    read_column, release, report, reserve, select_target, simd, spend,
)
from .losses cimport loss_named
from .solver cimport (
    ALL_SCALES, FIXED, SMALL_SCALES, Output, PathOptions, Point, Solution, Solver, advance_path,
    begin_path, describe_path, deviance_at, fit_null, gap_of, link, mean_squared_error,
    open_solver, relax_point, release_alpha, solve_path, start_target,
)

import types

import numpy as np

cnp.import_array()

include "costs.pxi"
include "core_src/sources.pxi"
include "core_src/values.pxi"
include "core_src/metrics.pxi"
include "core_src/walks.pxi"
include "core_src/summaries.pxi"

costs = types.SimpleNamespace(
    BLAS_WORK=BLAS_WORK, THREADED_ENTRIES=THREADED_ENTRIES,
    LEAST_PART_ROWS=LEAST_PART_ROWS, MOST_PARTS=MOST_PARTS)

POINT = np.dtype([("alpha", "f8"), ("intercept", "f8"), ("gap", "f8"), ("r2", "f8"),
                  ("n_iter", "i8"), ("n_nonzero", "i8"), ("converged", "?"), ("separated", "?")])
assert POINT.itemsize == sizeof(Point)


cdef inline void* data(cnp.ndarray array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Compressed as_compressed(tuple arrays, Py_ssize_t n) except *:
    cdef const int64_t* starts = <int64_t*> data(arrays[2])
    return Compressed(values=<double*> data(arrays[0]), rows=<int*> data(arrays[1]), starts=starts,
                      stops=starts + 1, n=n, entries=starts[len(arrays[2]) - 1],
                      has_explicit=False)


cdef Covariance as_covariance(tuple arrays) except *:
    origin, offset, xx, yx, yy = arrays
    return Covariance(origin=<double*> data(origin), offset=<double*> data(offset),
                      xx=<double*> data(xx), yx=<double*> data(yx), yy=<double*> data(yy))


cdef int bind(Dataset* dataset, X, cnp.ndarray Y, offsets, cnp.ndarray weights,
              Settings settings) except -1:
    """X is None, what `as_source` takes, or CSC as (float64 values, int32 rows, int64 starts)."""
    dataset.design.has_intercept = settings.fit_intercept
    dataset.n_vectors, dataset.y_width = settings.n_vectors, settings.y_width
    if X is None:
        return 0
    dataset.Y, dataset.columns = as_source(Y), <int*> data(settings.order)
    dataset.n_rows, dataset.weights = dataset.Y.n, <double*> data(weights)
    if offsets is not None:
        dataset.offsets = as_source(offsets)
    if type(X) is tuple:
        dataset.design.sparse = as_compressed(X, dataset.Y.n)
        dataset.design.p = len(X[2]) - 1
    else:
        dataset.design.dense = as_source(X)
        dataset.design.p = dataset.design.dense.p
    return 0


cdef class Settings:
    """The options of a path. `alphas` is a count or a falling array.

    The solver's column j·K + k is vector k's coefficient of X's column order[j]. The factors, the
    bounds and the groups' labels are given for those columns.
    """

    cdef PathOptions values
    cdef readonly bint fit_intercept
    cdef readonly object alphas, factors, lower, upper, groups, order, loss
    cdef readonly Py_ssize_t n_vectors, y_width
    cdef const double* grid

    def __init__(self, double l1_ratio, alphas, double eps, bint fit_intercept, bint standardize,
                 factors, lower, upper, double relax, Py_ssize_t max_features, double tol,
                 Py_ssize_t max_iter, loss, Py_ssize_t n_vectors, Py_ssize_t y_width, groups,
                 order):
        self.loss, self.n_vectors, self.y_width = loss, n_vectors, y_width
        self.groups, self.order = groups, order
        self.alphas, self.factors, self.lower, self.upper = alphas, factors, lower, upper
        self.fit_intercept = fit_intercept
        self.grid = NULL if type(alphas) is int else <double*> data(alphas)
        self.values = PathOptions(
            l1_ratio=l1_ratio, tol=tol, relax=relax, eps=eps, max_iter=max_iter,
            n_alphas=len(alphas) if self.grid else alphas, max_features=max_features,
            standardize=standardize, factors=<double*> data(factors),
            lower=<double*> data(lower), upper=<double*> data(upper),
            groups=<int*> data(groups), loss=loss_named(loss), loss_parameter=0, reach=FIXED)
        if self.has_default_grid:
            self.values.reach = SMALL_SCALES

    @property
    def n_alphas(self):
        return self.values.n_alphas

    @property
    def max_iter(self):
        return self.values.max_iter

    @property
    def l1_ratio(self):
        return self.values.l1_ratio

    @property
    def standardize(self):
        return self.values.standardize

    @property
    def may_end_early(self):
        return self.values.max_features < PY_SSIZE_T_MAX

    @property
    def has_default_grid(self):
        return not (self.grid != NULL or self.values.eps != 0 or self.may_end_early)

    def varied(self, double l1_ratio, double relax):
        """A copy with these two options."""
        cdef Settings other = type(self).__new__(type(self))
        vars(other).update(vars(self))
        other.values, other.grid, other.alphas = self.values, self.grid, self.alphas
        other.values.l1_ratio, other.values.relax = l1_ratio, relax
        other.loss, other.n_vectors, other.y_width = self.loss, self.n_vectors, self.y_width
        other.factors, other.lower, other.upper = self.factors, self.lower, self.upper
        other.groups, other.order, other.fit_intercept = self.groups, self.order, self.fit_intercept
        return other

    def for_selection(self):
        """A copy whose default grid goes on for columns of any scale."""
        cdef Settings other = self.varied(self.values.l1_ratio, self.values.relax)
        other.values.reach = ALL_SCALES if self.has_default_grid else FIXED
        return other

    def narrowed(self, factors, lower, upper, groups, order):
        """A copy for other columns. `order` may leave some of X's out."""
        cdef Settings other = self.varied(self.values.l1_ratio, self.values.relax)
        other.factors, other.lower, other.upper = factors, lower, upper
        other.groups, other.order = groups, order
        other.values.factors, other.values.groups = <double*> data(factors), <int*> data(groups)
        other.values.lower, other.values.upper = <double*> data(lower), <double*> data(upper)
        return other


cdef bint repays_shadow(const Dataset* dataset, const PathOptions* options) noexcept nogil:
    """Ridge screens nothing, and one fit of a tall model only a few times."""
    return options.l1_ratio > 0 and (options.n_alphas > 1 or options.loss == NULL
                                     or dataset.n_rows < dataset.design.p)


cdef class Prepared:
    """X and its targets, prepared once for any number of solves on any number of threads.

    `moments` is None, or a count of rows followed by the arrays of `dense_moments`.
    """

    cdef Dataset dataset
    cdef Pool pool
    cdef tuple borrowed

    def __init__(self, X, Y, offsets, cnp.ndarray rows, weights, moments, Settings settings,
                 double solves, bint may_shadow, scheduler, Py_ssize_t threads):
        cdef Run run = Run(scheduler, threads)
        self.borrowed = X, Y, offsets, rows, weights, moments, settings
        bind(&self.dataset, X, Y, offsets, weights, settings)
        if rows is not None:
            self.dataset.rows, self.dataset.n_rows = <int*> rows.data, len(rows)
        if moments is not None:
            self.dataset.moments = as_covariance(moments[1:])
        if X is None:
            self.dataset.design.p, self.dataset.n_rows = len(moments[3]), moments[0]
        may_shadow &= repays_shadow(&self.dataset, &settings.values)
        with nogil:
            prepare(&self.dataset, 0 if settings.values.loss else solves, may_shadow, &self.pool,
                    &run.host)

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
        cdef Solution coef = as_solution(start)
        cdef const double* alphas = settings.grid
        cdef Py_ssize_t t, n_alphas = settings.values.n_alphas
        cdef Py_ssize_t width = 0 if grids is None else grids.shape[1]
        cdef const double* rows = <double*> data(grids)
        cdef PathOptions options = settings.values
        if rows:
            options.max_features = self.dataset.solved.p
        with nogil:
            run.open(&self.dataset, &options)
            for t in range(stop - first):
                if rows:
                    alphas, n_alphas = rows + t * width, count_numbers(rows + t * width, width)
                (<int64_t*> lengths.data)[t] = solve_path(
                    run.solver, run.select(&self.dataset, first + t), alphas, n_alphas,
                    &coef if coef.count else NULL, counts_points, &run.out) if n_alphas else 0
                run.host.finished += n_alphas > 0 and not counts_points
        return run.finish(settings.n_vectors), lengths

    def survey(self, Settings settings, Py_ssize_t first, Py_ssize_t stop, scheduler):
        """Each target's grid, before any lengthening; its intercept's deviance and the loss's
        curvature there; and whether a column on a small scale is held back there.
        """
        cdef Run run = Run(scheduler, scheduler.threads)
        cdef Py_ssize_t t, width = settings.values.n_alphas
        cdef cnp.ndarray grids = np.empty((stop - first, width))
        cdef cnp.ndarray nulls = np.empty((stop - first, 3))
        with nogil:
            run.open(&self.dataset, &settings.values)
            for t in range(stop - first):
                begin_path(run.solver, run.select(&self.dataset, first + t), settings.grid, width,
                           NULL)
                describe_path(run.solver, <double*> grids.data + t * width,
                              <double*> nulls.data + 3 * t)
        return grids, nulls[:, 0], nulls[:, 1], nulls[:, 2] > 0

    def release(self, Settings settings, double alpha):
        """Where the columns on a small scale that `alpha` holds back are let go; or inf."""
        cdef Run run = Run(None, 1)
        cdef PathOptions options = settings.values
        options.reach = SMALL_SCALES
        with nogil:
            run.open(&self.dataset, &options)
            solve_path(run.solver, run.select(&self.dataset, 0), &alpha, 1, NULL, False, &run.out)
            alpha = release_alpha(run.solver, alpha, False)
        return alpha

    def spreads(self):
        """Each column's mean square as the solver sees it, and its variance."""
        cdef Py_ssize_t p = self.dataset.design.p
        cdef cnp.ndarray both = np.empty((2, p))
        memcpy(both.data, self.dataset.design.weighting.square, p * sizeof(double))
        memcpy(<double*> both.data + p, self.dataset.design.variance, p * sizeof(double))
        return both

    def l1_max(self, Settings settings):
        """alpha_max * l1_ratio"""
        cdef Run run = Run(None, 1)
        cdef double l1_top
        with nogil:
            run.open(&self.dataset, &settings.values)
            l1_top = fit_null(run.solver, run.select(&self.dataset, 0))
        return l1_top

    def gap(self, Settings settings, start, double alpha):
        cdef Run run = Run(None, 1)
        cdef Solution coef = as_solution(start)
        cdef double gap
        with nogil:
            run.open(&self.dataset, &settings.values)
            gap = gap_of(run.solver, run.select(&self.dataset, 0), &coef, alpha)
        return gap


def solve_each(Xs, ys, offsets, weights, list settings, scheduler):
    """Like Prepared.solve, for unrelated problems. The lists keep their arrays alive."""
    cdef Py_ssize_t b, count = len(Xs)
    cdef Run run = Run(scheduler, 1)
    cdef cnp.ndarray lengths = np.empty(count, np.int64)
    cdef Dataset* datasets = <Dataset*> allocate_zeros(&run.out.pool, count * sizeof(Dataset))
    cdef PathOptions** options = <PathOptions**> allocate(&run.out.pool, count * sizeof(void*))
    cdef Settings own = settings[0]
    cdef const double* grid = own.grid
    for b in range(count):
        own = settings[b]
        bind(datasets + b, Xs[b], ys[b], offsets[b], weights[b], own)
        options[b] = &own.values
        if own.order is not None:
            datasets[b].design.p = len(own.order)
    with nogil:
        for b in range(count):
            prepare(datasets + b, 0 if options[b].loss else options[b].n_alphas,
                    repays_shadow(datasets + b, options[b]), &run.pool, &run.host)
            run.open(datasets + b, options[b])
            (<int64_t*> lengths.data)[b] = solve_path(
                run.solver, run.select(datasets + b, 0), grid, options[b].n_alphas, NULL, False,
                &run.out)
            run.host.finished += 1
            release(&run.pool)
    return run.finish(own.n_vectors), lengths


cdef class Run:
    """The memory of one call on one thread, freed however the call ends."""

    cdef Pool pool
    cdef Host host
    cdef Solver* solver
    cdef Target* targets
    cdef Output out

    def __cinit__(self, scheduler, Py_ssize_t threads):
        self.host.scheduler, self.host.threads = <void*> scheduler, threads

    def __dealloc__(self):
        release(&self.pool)
        release(&self.out.pool)
        publish_counts(&self.host)

    cdef int open(self, const Dataset* dataset, const PathOptions* settings) except -1 nogil:
        self.targets = open_targets(dataset, &self.pool)
        self.solver = open_solver(dataset.solved, settings, &self.pool, &self.host)
        return 0

    cdef Target* select(self, const Dataset* dataset, Py_ssize_t t) noexcept nogil:
        select_target(self.targets, dataset, t)
        return self.targets

    cdef tuple finish(self, Py_ssize_t n_vectors):
        release(&self.pool)
        report(&self.host)
        return output_arrays(&self.out, n_vectors)


cdef tuple output_arrays(const Output* out, Py_ssize_t n_vectors):
    """The fields of a `Points`."""
    cdef cnp.npy_intp n_values = out.n_values
    cdef cnp.ndarray records = np.empty(out.n_points, POINT)
    cdef cnp.ndarray columns = cnp.PyArray_EMPTY(1, &n_values, cnp.NPY_INT32, 0)
    cdef cnp.ndarray values = cnp.PyArray_EMPTY(1, &n_values, cnp.NPY_FLOAT64, 0)
    cdef cnp.ndarray intercepts = np.empty((out.n_points, n_vectors)) if n_vectors > 1 else None
    if out.n_points:
        if n_vectors > 1:
            memcpy(intercepts.data, out.intercepts, out.n_points * n_vectors * sizeof(double))
        with nogil:
            memcpy(records.data, out.points, out.n_points * sizeof(Point))
            memcpy(columns.data, out.columns, n_values * sizeof(int32_t))
            memcpy(values.data, out.values, n_values * sizeof(double))
    return records, columns, values, intercepts


cdef Solution as_solution(start) except *:
    if start is None:
        return Solution(columns=NULL, values=NULL, count=0, intercepts=NULL)
    return Solution(columns=<int*> data(start[0]), values=<double*> data(start[1]),
                    count=len(start[0]), intercepts=NULL)


cdef Py_ssize_t count_numbers(const double* padded, Py_ssize_t width) noexcept nogil:
    while width and padded[width - 1] != padded[width - 1]:
        width -= 1
    return width


def expands(double n, double p, double entries):
    return storage.expands(n, p, entries)


def prefers_gram(double n, double p, double entries, double solves):
    return storage.prefers_gram(n, p, entries, solves)


def defers_gram(double n, double p, double solves):
    return storage.defers_gram(n, p, solves)


def is_rounding(cnp.ndarray means, cnp.ndarray variances, double count):
    """For each column of `count` rows, whether it is constant but for rounding."""
    means, variances = np.ascontiguousarray(means, float), np.ascontiguousarray(variances, float)
    cdef cnp.ndarray found = np.empty(len(means), bool)
    cdef Py_ssize_t j
    for j in range(means.shape[0]):
        found.data[j] = storage.is_rounding((<double*> means.data)[j],
                                            (<double*> variances.data)[j], count)
    return found


def dense_moments(X, cnp.ndarray Y, index, cnp.ndarray weights, scheduler):
    """The origin, offset, xx, yx and yy of Moments. `weights` are those of the indexed rows."""
    cdef Source x = as_source(X), y = as_source(Y)
    shapes = x.p + y.p, x.p + y.p, (x.p, x.p), (y.p, x.p), y.p
    arrays = tuple([np.full(shape, 0.0) for shape in shapes])  # np.zeros faults each page twice
    cdef Covariance moments = as_covariance(arrays)
    cdef Run run = Run(scheduler, 1)
    cdef Weighting rows
    if index is not None:
        index = np.ascontiguousarray(index, np.int32)
    cdef Py_ssize_t count = x.n if index is None else len(index)
    if count:
        choose_rows(&rows, &run.pool, <int*> data(index), <double*> data(weights), count)
        with nogil:
            storage.accumulate(&x, &y, &rows, &run.host, &moments)
    return arrays


def sparse_gram(by_columns, by_rows, Py_ssize_t n_rows, scheduler):
    """X.T @ X, given X both as CSC and as CSR, each in the form that `bind` takes."""
    cdef Compressed columns = as_compressed(by_columns, n_rows)
    cdef Py_ssize_t p = len(by_columns[2]) - 1
    cdef Compressed rows = as_compressed(by_rows, p)
    cdef cnp.ndarray gram = np.full((p, p), 0.0)
    cdef Run run = Run(scheduler, 1)
    with nogil:
        storage.sparse_gram(&columns, &rows, <double*> gram.data, &run.pool, &run.host)
    return gram


def blend(double a_share, cnp.ndarray a, double b_share, cnp.ndarray b, cnp.ndarray left,
          cnp.ndarray right):
    """a_share * a + b_share * b + outer(left, right), for C-contiguous float64 arrays"""
    cdef cnp.ndarray out = np.empty_like(a)
    with nogil:
        storage.blend(a_share, <double*> a.data, b_share, <double*> b.data, <double*> left.data,
                          left.shape[0], <double*> right.data, right.shape[0], <double*> out.data)
    return out
