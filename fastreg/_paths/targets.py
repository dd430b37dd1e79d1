"""One alpha for each of many targets that share X."""

import math
from typing import Any

import numpy as np

from .._base.checks import as_floats, as_number, as_vector, require_finite
from .._base.labels import by_target
from .._base.matrices import core_matrix, is_sparse
from .._base.threads import Scheduler, schedule, split
from .._base.types import Floats
from .._data.data import Data
from .._data.moments import moments_of, targets_of
from .._native import core
from .._results.fits import Fit, targets_fit
from .._results.points import Points
from .designs import repays_wide_gram, shared_design
from .problem import Problem

# Beyond this many rows, reading y costs more than lanes could save.
_MOST_TINY_ROWS = 2048
_TINY_BLOCK = 2**15  # targets


def fit_targets(problem: Problem, Y: Any, alpha: Any, coef_init: Any, n_jobs: int | None) -> Fit:
    """`Y` is the caller's, for its names."""
    data, settings, n_rows, n_features, n_targets = problem
    alphas = _as_alphas(by_target(alpha, "alpha", Y, targets_of(data)), n_targets)
    starts = _as_starts(coef_init, problem)
    is_tiny = (
        isinstance(data, Data)
        and n_features <= min(n_rows, core.MOST_TINY_COLUMNS)
        and n_rows <= _MOST_TINY_ROWS
        and settings.groups is settings.outcome.penalty is None
        and not (settings.loss or data.has_gaps)
    )
    with schedule(n_jobs, n_targets, "target", False) as scheduler:
        if is_tiny:
            return _fit_side_by_side(problem, alphas, scheduler)
        points = _solve_in_turn(problem, alphas, starts, scheduler)
    return targets_fit(points, n_features, problem.names, settings.outcome)


def _as_alphas(alpha: Any, n_targets: int) -> Floats:
    if not np.iterable(alpha):
        return np.full(n_targets, as_number(alpha, "alpha"))
    alphas = as_vector(alpha, "alpha", n_targets, "target").copy()
    if not (usable := (alphas >= 0) & (alphas < np.inf)).all():
        as_number(alphas[usable.argmin()], f"alpha of target {usable.argmin()}")
    return alphas


def _as_starts(coef_init: Any, problem: Problem) -> tuple[Any, ...] | None:
    """The core's columns and values, and where each target's begin if each has its own."""
    layout, shape = problem.settings.layout, (problem.n_targets, problem.n_features)
    if coef_init is None:
        return None
    if np.ndim(coef_init) != 2:
        return *layout.nonzeros(coef_init, "coef_init", problem.names), None
    values = as_floats(coef_init.toarray() if is_sparse(coef_init) else coef_init, "coef_init")
    if values.shape != shape:
        raise ValueError(f"coef_init must be of shape {shape} or {shape[1:]}, not {values.shape}")
    require_finite(values, "coef_init")
    values = layout.to_core(values.T).T
    targets, columns = values.nonzero()
    pointers = np.searchsorted(targets, np.arange(problem.n_targets + 1)).astype(np.int64)
    return columns.astype(np.int32), values[targets, columns], pointers


def _fit_side_by_side(problem: Problem, alphas: Floats, scheduler: Scheduler) -> Fit:
    """The few targets that lanes cannot certify are then solved in turn. Neither needs a start."""
    data, settings, count = problem.rows, problem.settings, problem.n_targets
    design = shared_design(data._replace(Y=data.Y[:, :1]), settings, scheduler)
    fields = coef, intercept, gap, converged, n_iter = (
        np.zeros((count, problem.n_features)), np.empty(count), np.empty(count),
        np.zeros(count, bool), np.empty(count, np.int64),
    )  # fmt: skip

    def solve(block: range) -> None:
        own = slice(block.start, block.stop)
        parts = tuple(field[own] for field in fields)
        core.solve_side_by_side(design, settings, data.Y[:, own], alphas[own], parts, scheduler)

    scheduler.map(solve, split(count, _TINY_BLOCK))
    if len(left := np.flatnonzero(~converged)):
        rest = problem._replace(data=data._replace(Y=data.Y[:, left]), n_targets=len(left))
        points = _solve_in_turn(rest, alphas[left], None, scheduler)
        coef[left] = 0
        coef[np.repeat(left, points.records["n_nonzero"]), points.columns] = points.values
        done = points.records
        intercept[left], gap[left] = done["intercept"], done["gap"]
        converged[left], n_iter[left] = done["converged"], done["n_iter"]
    return Fit(coef, intercept, alphas, gap, converged, n_iter, problem.names, settings.outcome)


def _solve_in_turn(problem: Problem, alphas: Floats, starts: Any, scheduler: Scheduler) -> Points:
    data, settings, *_, count = problem
    if isinstance(data, Data) and data.has_gaps:
        solve: Any = core.solve_gapped_targets
        shared: tuple[Any, ...] = core_matrix(data.X), data.Y, data.offsets, data.weights
    else:
        is_wide = isinstance(data, Data) and repays_wide_gram(data, count)
        moments = moments_of(problem.rows, None, scheduler) if is_wide else None
        solve = core.solve_targets
        shared = (shared_design(data, settings, scheduler, moments=moments),)
    blocks = scheduler.map(
        lambda block: Points(*solve(*shared, settings, block, alphas, starts, scheduler)),
        split(count, math.isqrt(count) + 1),
    )
    points = settings.layout.restore(Points.join(blocks))
    problem.warn([points.records])
    return points
