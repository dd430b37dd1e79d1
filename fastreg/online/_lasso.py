"""The lasso and the elastic net on every window of a series.

Each fit starts from the last, on moments that slide with the window. The gap counts their rounding,
and where that is too much the rows are fitted.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import as_count, as_flag, as_number
from .._base.convergence import warn_unconverged
from .._base.threads import Scheduler
from .._base.types import Booleans, Floats, MatrixLike, Names
from .._native import core
from .._paths.options import Options
from .._paths.settings import make_settings
from ._checks import as_forget
from ._fits import RollingFits
from ._windows import as_windows


@dataclass(frozen=True, eq=False, repr=False)
class RollingLasso(RollingFits):
    """A fit per row, as in `RollingRidge`. Where there is none, `converged` is false."""

    coef: Floats
    intercept: Floats
    prediction: Floats
    gap: Floats
    converged: Booleans
    feature_names: Names
    _index: Any


def rolling_lasso(
    X: MatrixLike,
    y: Any,
    window: int | None,
    alpha: float,
    *,
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    horizon: int = 1,
    forget: float = 1.0,
    sample_weight: Any = None,
    min_periods: int | None = None,
    nan_policy: str = "raise",
    tol: float = 1e-6,
    max_iter: int = 100_000,
    progress: bool = False,
) -> RollingLasso:
    """`fastreg.fit` on each of `rolling_ridge`'s windows, with the same weights.

    The loss is a weighted mean, as in `fit`, so `alpha` need not grow with the window.
    """
    alpha, forget = as_number(alpha, "alpha"), as_forget(forget)
    horizon, progress = as_count(horizon, "horizon", 0), as_flag(progress, "progress")
    X, y, weights, window, counts, wanted, names, index = as_windows(
        X, y, window, sample_weight, min_periods, nan_policy
    )
    n, p = X.shape
    options = Options(l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=tol, max_iter=max_iter)
    settings = make_settings(options, p, alpha)
    coef, prediction, records = np.zeros((n, p)), np.full(n, np.nan), np.zeros(n, core.POINT)
    with Scheduler(1, n, "rows", progress) as scheduler:
        rolling = core.Window(settings, X, y, weights, min(window, n), forget, scheduler)
        rolling.roll(wanted, counts, min(horizon, n), coef, prediction, records)
    warn_unconverged([records[wanted & ~records["converged"]]], settings.max_iter)
    coef[~wanted] = np.nan
    intercept, gap = (np.where(wanted, records[field], np.nan) for field in ("intercept", "gap"))
    return RollingLasso(coef, intercept, prediction, gap, records["converged"].copy(), names, index)
