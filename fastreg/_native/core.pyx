"""The door between Python and the core. Every array that comes in has been checked."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from . cimport columns as storage, solver
from .columns cimport (
    LARGEST, REPORT_WORK, Compressed, Covariance, Dataset, Host, Pool, Source, Target, Weighting,
    allocate, allocate_zeros, choose_rows, doubles, hand_over, integers, open_targets, prepare,
    publish_counts, read_column, release, report, reserve, select_target, simd, spend,
)
from .losses cimport IDENTITY, LOGIT, SOFTMAX, DualPoint, Link, Loss, Response, loss_named, mean_at
from .solver cimport (
    ALL_SCALES, FIXED, SMALL_SCALES, Output, PathOptions, Point, Solution, Solver, advance_path,
    begin_path, describe_path, deviance_at, fit_null, gap_of, link, mean_squared_error,
    open_solver, relax_point, release_alpha, solve_path, start_target,
)

import types

import numpy as np

cnp.import_array()

include "costs.pxi"
include "core_src/arguments.pxi"
include "core_src/sources.pxi"
include "core_src/runs.pxi"
include "core_src/vectors_order.pxi"
include "core_src/moments.pxi"
include "core_src/values.pxi"
include "core_src/levels.pxi"
include "core_src/metrics.pxi"
include "core_src/row_loss.pxi"
include "core_src/walks.pxi"
include "core_src/summaries.pxi"
include "core_src/knots.pxi"
include "core_src/one_row.pxi"
include "core_src/targets.pxi"
include "core_src/embedded.pxi"
include "core_src/rolling.pxi"

costs = types.SimpleNamespace(
    BLAS_WORK=BLAS_WORK, THREADED_ENTRIES=THREADED_ENTRIES,
    LEAST_PART_ROWS=LEAST_PART_ROWS, MOST_PARTS=MOST_PARTS)
margins = types.SimpleNamespace(
    ALPHA_MAX_ROUNDING=solver.ALPHA_MAX_ROUNDING, LONGEST_MOVE=solver.LONGEST_MOVE,
    RESTLESS_MOVE=solver.RESTLESS_MOVE, SEPARATED_GAIN=solver.SEPARATED_GAIN,
    LEAST_DEVIANCE=solver.LEAST_DEVIANCE, MOST_DECADES=solver.MOST_DECADES,
    SMALL_SCALE=solver.SMALL_SCALE)

POINT = np.dtype([("alpha", "f8"), ("intercept", "f8"), ("gap", "f8"), ("r2", "f8"),
                  ("n_iter", "i8"), ("n_nonzero", "i8"), ("converged", "?"), ("separated", "?")])
assert POINT.itemsize == sizeof(Point)


cdef bint repays_shadow(const Dataset* dataset, settings) except -1:
    """Ridge screens nothing, and one fit of a tall model only a few times."""
    return settings.l1_ratio > 0 and (settings.loss is None or settings.n_alphas > 1
                                      or dataset.n_rows < dataset.design.p)


cdef class Prepared:
    """X and its targets, prepared once for any number of solves on any number of threads.

    `solves` is about how many alphas are to come, which decides whether a Gram matrix repays.
    `moments` is None, or a count of rows, the arrays of `dense_moments`, and the excess or None.
    """

    cdef Dataset dataset
    cdef Pool pool
    cdef tuple borrowed

    def __init__(self, settings, double solves, moments, X=None, Y=None, offsets=None,
                 cnp.ndarray rows=None, weights=None, bint may_shadow=False, scheduler=None,
                 Py_ssize_t threads=1):
        cdef Run run = Run(scheduler, threads)
        self.borrowed = X, Y, offsets, rows, weights, moments, settings
        bind(&self.dataset, X, Y, offsets, weights, settings)
        if rows is not None:
            self.dataset.rows, self.dataset.n_rows = <int*> rows.data, len(rows)
        if moments is not None:
            self.dataset.moments = as_covariance(moments[1:6])
            self.dataset.excess = <double*> data(moments[6])
        if X is None:
            self.dataset.design.p, self.dataset.n_rows = len(moments[3]), moments[0]
        may_shadow = may_shadow and repays_shadow(&self.dataset, settings)
        solves = 0 if settings.loss else solves
        with nogil:
            prepare(&self.dataset, solves, may_shadow, &self.pool, &run.host)

    def __dealloc__(self):
        release(&self.pool)

    def solve(self, settings, targets, cnp.ndarray grids, start, bint counts_points, scheduler,
              Py_ssize_t threads):
        """The fields of a `Points`, and each path's length. Only `designs.solve` calls this."""
        cdef Run run = Run(scheduler, threads)
        cdef PathOptions options = path_options(settings)
        cdef cnp.npy_intp t, first = targets.start, count = len(targets)
        cdef cnp.ndarray lengths = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT64, 0)
        cdef Solution coef = as_solution(start)
        cdef const double* alphas = given_grid(settings)
        cdef Py_ssize_t n_alphas = options.n_alphas, width = 0 if grids is None else grids.shape[1]
        cdef const double* own_grids = <double*> data(grids)
        if own_grids:
            options.max_features = self.dataset.solved.p
        with nogil:
            run.open(&self.dataset, &options)
            for t in range(count):
                if own_grids:
                    alphas = own_grids + t * width
                    n_alphas = count_numbers(alphas, width)
                (<int64_t*> lengths.data)[t] = solve_path(
                    run.solver, run.select(&self.dataset, first + t), alphas, n_alphas,
                    &coef if coef.count else NULL, counts_points, &run.out) if n_alphas else 0
                run.host.finished += n_alphas > 0 and not counts_points
            if options.standardize:
                run.add_variances(&self.dataset)
        return run.finish(self.dataset.n_vectors, options.standardize), lengths

    def survey(self, settings, targets, scheduler):
        """Each target's grid, before any lengthening; its intercept's deviance and the loss's
        curvature there; and whether a column on a small scale is held back there.
        """
        cdef Run run = Run(scheduler, scheduler.threads)
        cdef PathOptions options = path_options(settings)
        cdef const double* alphas = given_grid(settings)
        cdef Py_ssize_t t, first = targets.start, count = len(targets), width = options.n_alphas
        cdef cnp.ndarray grids = np.empty((count, width)), nulls = np.empty((count, 3))
        with nogil:
            run.open(&self.dataset, &options)
            for t in range(count):
                begin_path(run.solver, run.select(&self.dataset, first + t), alphas, width, NULL)
                describe_path(run.solver, <double*> grids.data + t * width,
                              <double*> nulls.data + 3 * t)
        return grids, nulls[:, 0], nulls[:, 1], nulls[:, 2] > 0

    def release(self, settings, double alpha):
        """Where the columns on a small scale that `alpha` holds back are let go; or inf."""
        cdef Run run = Run(None, 1)
        cdef PathOptions options = path_options(settings)
        options.reach = SMALL_SCALES
        with nogil:
            run.open(&self.dataset, &options)
            solve_path(run.solver, run.select(&self.dataset, 0), &alpha, 1, NULL, False, &run.out)
            alpha = release_alpha(run.solver, alpha, False)
        return alpha

    def squares_and_variances(self):
        """Each column's mean square as the solver sees it, and its variance."""
        cdef Py_ssize_t p = self.dataset.design.p
        cdef cnp.ndarray both = np.empty((2, p))
        memcpy(both.data, self.dataset.design.weighting.square, p * sizeof(double))
        memcpy(<double*> both.data + p, self.dataset.design.variance, p * sizeof(double))
        return both

    def l1_max(self, settings):
        """alpha_max * l1_ratio"""
        cdef Run run = Run(None, 1)
        cdef PathOptions options = path_options(settings)
        cdef double l1_top
        with nogil:
            run.open(&self.dataset, &options)
            l1_top = fit_null(run.solver, run.select(&self.dataset, 0))
        return l1_top

    def gap(self, settings, start, double alpha):
        cdef Run run = Run(None, 1)
        cdef Solution coef = as_solution(start)
        cdef PathOptions options = path_options(settings)
        cdef double gap
        with nogil:
            run.open(&self.dataset, &options)
            gap = gap_of(run.solver, run.select(&self.dataset, 0), &coef, alpha)
        return gap


def solve_each(Xs, ys, offsets, weights, list settings, scheduler):
    """Like Prepared.solve, for unrelated problems. The lists keep their arrays alive."""
    cdef Py_ssize_t b, count = len(Xs)
    cdef Run run = Run(scheduler, 1)
    cdef cnp.ndarray lengths = np.empty(count, np.int64)
    cdef Dataset* datasets = <Dataset*> allocate_zeros(&run.out.pool, count * sizeof(Dataset))
    cdef PathOptions* options = <PathOptions*> allocate(&run.out.pool, count * sizeof(PathOptions))
    cdef bint* may_shadow = <bint*> allocate(&run.out.pool, count * sizeof(bint))
    cdef const double* grid = given_grid(settings[0])
    for b in range(count):
        own = settings[b]
        bind(datasets + b, Xs[b], ys[b], offsets[b], weights[b], own)
        options[b] = options[b - 1] if b and own is settings[b - 1] else path_options(own)
        if datasets[b].columns:
            datasets[b].design.p = len(own.layout.order)
        may_shadow[b] = repays_shadow(datasets + b, own)
    with nogil:
        for b in range(count):
            prepare(datasets + b, 0 if options[b].loss else options[b].n_alphas, may_shadow[b],
                    &run.pool, &run.host)
            run.open(datasets + b, options + b)
            (<int64_t*> lengths.data)[b] = solve_path(
                run.solver, run.select(datasets + b, 0), grid, options[b].n_alphas, NULL, False,
                &run.out)
            if options.standardize:
                run.add_variances(datasets + b)
            run.host.finished += 1
            release(&run.pool)
    return run.finish(datasets.n_vectors, options.standardize), lengths


def expands(double n, double p, double entries):
    return storage.expands(n, p, entries)


def prefers_gram(double n, double p, double entries, double solves):
    return storage.prefers_gram(n, p, entries, solves)


def defers_gram(double n, double p, double solves):
    return storage.defers_gram(n, p, solves)


def default_grid(settings, double l1_top, bint is_tall):
    """The grid before any lengthening, given alpha_max * l1_ratio."""
    cdef PathOptions options = path_options(settings)
    cdef solver.Grid grid = solver.log_grid(&options, l1_top, is_tall)
    return grid.top * np.exp(np.arange(grid.length) * grid.log_step)


def solve_quadratic(cnp.ndarray gram, cnp.ndarray correlation, start, double square, settings,
                    double alpha, double allowed, scheduler):
    """The penalised minimum of a `Quadratic`, within a gap. Columns are in the core's order."""
    cdef cnp.ndarray w = np.array(start)
    cdef PathOptions options = path_options(settings)
    cdef Run run = Run(scheduler, 1)
    cdef solver.Quadratic quadratic = solver.Quadratic(
        size=len(w), gram=<double*> gram.data, correlation=<double*> correlation.data,
        square=square, w=<double*> w.data, sweeps=0)
    with nogil:
        solver.solve_quadratic(&quadratic, &options, alpha, allowed, &run.host)
    return w
