"""Ridge regression on every window of a series, at O(p²) a row.

Rounding does not build up, since the data are centred on the current window, and the factor is
rebuilt from its rows now and then, or as soon as a sum of squares falls far below its peak. At
alpha = 0, a window with dependent columns costs a singular value decomposition and often a rebuild.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import as_count, as_flag, as_number
from .._base.threads import Scheduler
from .._base.types import Booleans, Floats, MatrixLike, Names
from ._checks import as_forget
from ._cholesky import in_place, inlined, inner, span, update
from ._fits import RollingFits
from ._summary import (
    OFFSET,
    ORIGIN,
    absorb,
    back_substitute,
    clear,
    fade,
    has_flattened,
    has_shrunk,
    intercept_of,
    larger,
    may_hold_rounding,
    raise_peaks,
    rows_per_call,
    solve,
)
from ._windows import as_windows

# Rounding errors are in proportion to the largest that a sum of squares has been, and grow with
# the steps taken. So the factor is rebuilt from the window's rows when a sum has fallen by
# _MOST_SHRINKAGE, and in any case after _MOST_WINDOWS windows' worth of steps.
_MOST_SHRINKAGE = 1e3
_MOST_WINDOWS = 32


@dataclass(frozen=True, eq=False, repr=False)
class RollingRidge(RollingFits):
    """A fit per row. `coef[t]` and `intercept[t]` come from the window that ends at row t, and
    `prediction[t]` from the one that ends at `t - horizon`. They are NaN where there is none.
    """

    coef: Floats
    intercept: Floats
    prediction: Floats
    feature_names: Names
    _index: Any


def rolling_ridge(
    X: MatrixLike,
    y: Any,
    window: int | None,
    alpha: float = 1.0,
    *,
    fit_intercept: bool = True,
    horizon: int = 1,
    forget: float = 1.0,
    sample_weight: Any = None,
    min_periods: int | None = None,
    nan_policy: str = "raise",
    progress: bool = False,
) -> RollingRidge:
    """`fit_ridge` on each run of `window` rows, or with None on all the rows so far.

    In the window that ends at row t, row i has weight `sample_weight[i] * forget ** (t - i)`.
    `nan_policy="omit"` gives weight 0 to the rows whose y is missing. A window is fitted if it has
    `min_periods` rows whose `sample_weight` is positive; by default, if it is full and has one.
    """
    alpha, forget = as_number(alpha, "alpha"), as_forget(forget)
    centre, progress = as_flag(fit_intercept, "fit_intercept"), as_flag(progress, "progress")
    horizon = as_count(horizon, "horizon", 0)
    X, y, weights, window, counts, wanted, names, index = as_windows(
        X, y, window, sample_weight, min_periods, nan_policy
    )
    n, p = X.shape
    coef, intercept, prediction = np.empty((n, p)), np.full(n, np.nan), np.full(n, np.nan)
    coef[~wanted] = np.nan

    factor, stats, peaks = np.empty((p, p + 1)), np.empty((3, p + 1)), np.empty((2, p + 1))
    fading = forget if forget < 1 else None  # Numba compiles no branch that None rules out
    problem = X, y, weights, wanted, min(window, n), alpha, fading, centre
    summary = factor, stats, peaks, np.empty(p + 1)
    outputs = coef, intercept, prediction, min(horizon, n)
    steps = rows_per_call(factor) // (p if forget < 1 and alpha else 1) + 1
    now = int(wanted.argmax())
    start = t = max(now - window + 1, 0) if window else 0
    held, shown, stop = 0.0, 0, n if wanted.any() else 0
    with Scheduler(1, n, "rows", progress) as scheduler:
        while t < stop:
            start, t, now, held, doubtful = _advance(
                *problem, *summary, start, t, now, held, steps, *outputs
            )
            if doubtful:
                coef[now] = solve(factor, stats, held, counts[now])
                _record(X, stats, now, *outputs)
            scheduler.poll(now + 1 - shown)
            shown = now + 1
    return RollingRidge(coef, intercept, prediction, names, index)


@in_place
def _advance(
    X: Floats,
    y: Floats,
    weights: Floats,
    wanted: Booleans,
    window: int,
    alpha: float,
    forget: float | None,
    centre: bool,
    factor: Floats,
    stats: Floats,
    peaks: Floats,
    row: Floats,
    start: int,
    t: int,
    now: int,
    held: float,
    steps: int,
    coef: Floats,
    intercept: Floats,
    prediction: Floats,
    horizon: int,
) -> tuple[int, int, int, float, bool]:
    """Take in rows from t on, into a summary begun at row `start`. A window of 0 expands.

    Ages count from row `now`, which t trails while the summary is being rebuilt. `held` is the
    summary's weight, whose peak is the last entry of `peaks`. Returns where to go on from, and
    whether the window that ends at `now` is left for `solve`.
    """
    for _ in range(steps):
        if t == len(X):
            break
        if t == start:
            clear(factor, stats, peaks, alpha)
            held = 0.0
        if t > now:
            now = t
            if forget is not None:
                _age(factor, stats, peaks, row, alpha, forget)
                held *= forget
        worn = 0 < window * _MOST_WINDOWS < t - start
        # Row t comes in, and then the oldest goes out.
        for leaves in range(2 if 0 < window <= t - start else 1):
            index = t - leaves * window
            weight = weights[index]
            if forget is not None:
                weight *= math.pow(forget, float(now - index))
            if weight == 0:
                continue
            if leaves:
                raise_peaks(factor, stats, peaks)
                peaks[1, -1] = larger(peaks[1, -1], held)
                weight = -weight
                worn |= _MOST_SHRINKAGE * (held + weight) < peaks[1, -1]
            _copy_row(X, y, index, row)
            worn |= not absorb(factor, stats, held, row, weight, centre)
            held += weight
            if leaves:
                worn |= has_shrunk(factor, stats, peaks, alpha, _MOST_SHRINKAGE)
                worn |= has_flattened(stats, peaks, _MOST_SHRINKAGE)
        if worn:
            start = t = t - window + 1
            continue
        t += 1
        if t > now and wanted[now]:
            doubtful = may_hold_rounding(factor, stats, held)
            if doubtful or not back_substitute(factor, stats, coef[now]):
                return start, t, now, held, True
            _record(X, stats, now, coef, intercept, prediction, horizon)
    return start, t, now, held, False


@inner
def _age(
    factor: Floats, stats: Floats, peaks: Floats, row: Floats, alpha: float, forget: float
) -> None:
    """Fade the rows, and give back what the penalty lost with them, which costs O(p³)."""
    fade(factor, stats, forget)
    for j in span(0, len(row)):
        peaks[0, j] *= forget
        peaks[1, j] *= forget
    for k in range(len(factor) if alpha else 0):
        for j in span(0, len(row)):
            row[j] = 0.0
        row[k] = math.sqrt((1 - forget) * alpha)
        update(factor, row)


@inner
def _copy_row(X: Floats, y: Floats, index: int, row: Floats) -> None:
    for j in span(0, X.shape[1]):
        row[j] = X[index, j]
    row[-1] = y[index]


@inlined
def _record(
    X: Floats,
    stats: Floats,
    t: int,
    coef: Floats,
    intercept: Floats,
    prediction: Floats,
    horizon: int,
) -> None:
    """Write the intercept and the prediction that go with coef[t]."""
    intercept[t] = intercept_of(stats, coef[t])
    if t + horizon < len(X):
        # From the means, since the intercept of a column near 1e9 has lost those digits.
        total = stats[OFFSET, -1]
        for j in span(0, X.shape[1]):
            total += ((X[t + horizon, j] - stats[ORIGIN, j]) - stats[OFFSET, j]) * coef[t, j]
        prediction[t + horizon] = stats[ORIGIN, -1] + total
