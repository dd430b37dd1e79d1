"""Held-out errors along the folds' exact paths, at any alpha."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from .._base.matrices import count_entries
from .._base.threads import Scheduler, schedule
from .._base.types import Floats
from .._data.data import Data
from .._data.moments import Moments, moments_of
from .._native import core
from .._paths.homotopy import Homotopy, follow, repays_gram
from .folds import FoldPlan

_THREADED_ENTRIES = 2**14  # with fewer, the folds are done before threads have started


class KnotErrors(NamedTuple):
    """Residuals are linear between knots, so these give their mean square there too."""

    alphas: Floats  # falling
    squares: Floats  # at each knot
    step_squares: Floats  # of the change from each knot to the next


def validate_knots(
    data: Data, cv: Any, homotopy: Homotopy, fit_intercept: bool, n_jobs: Any, progress: bool
) -> tuple[list[KnotErrors], Moments | None]:
    """Each fold's errors, and the moments of all rows if they came with them."""
    folds, (n_rows, n_features) = FoldPlan(data, cv, False, None, None).folds(data), data.X.shape
    data.require_finite()  # a row may be in tests alone

    def errors(fold: int) -> KnotErrors:
        (train, moments), (test, _) = folds.split(fold)
        (path,) = follow(data, homotopy, fit_intercept, scheduler, rows=train, moments=moments)
        residuals = data.X[test][:, path.used] @ path.values.T
        residuals += path.intercepts
        residuals -= data.Y[test]
        steps = residuals[:, 1:] - residuals[:, :-1]
        squares = (np.einsum("ij,ij->j", own, own) / len(own) for own in (residuals, steps))
        scheduler.poll(1)
        return KnotErrors(path.alphas, *squares)

    threads: Any = contextlib.nullcontext(Scheduler(1))
    if progress or n_jobs is not None or count_entries(data.X) >= _THREADED_ENTRIES:
        threads = schedule(n_jobs, len(folds), "fold", progress)
    is_tall = n_rows * n_features**2 > core.costs.BLAS_WORK and n_rows > len(folds) * n_features
    with threads as scheduler:
        if is_tall and folds.trains is None and repays_gram(data, homotopy):
            parts = scheduler.map(lambda rows: moments_of(data, rows, scheduler), folds.tests)
            folds.use_moments(parts, scheduler)
        return scheduler.map(errors, range(len(folds))), folds.whole_moments


def errors_at(fold: KnotErrors, alphas: Floats) -> Floats:
    """Beyond the path's ends they are those of the ends."""
    knots = np.arange(len(fold.alphas))
    places = np.interp(-alphas, -fold.alphas, knots)
    before = places.astype(np.intp)
    share = places - before
    chord = np.interp(places, knots, fold.squares)
    return np.maximum(chord - share * (1 - share) * np.append(fold.step_squares, 0)[before], 0)
