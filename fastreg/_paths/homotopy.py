"""The knots of an exact path, which `solver_src/path/homotopy.pxi` follows."""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import require_memory
from .._base.threads import Scheduler
from .._base.types import Floats, Integers
from .._data.data import Data
from .._data.moments import Moments, moments_of, shape_of
from .._native import core
from .designs import make_design, wants_gram
from .options import Options
from .settings import make_settings

_SETTINGS = {flag: make_settings(Options(fit_intercept=flag), 1) for flag in (False, True)}
_GRAM_COLUMNS = 20  # that each step repays


class Homotopy(NamedTuple):
    max_steps: int
    least_alpha: float = 0.0
    is_lasso: bool = True
    positive: bool = False
    keeps_path: bool = True  # otherwise only the last knot
    rounding: float = 0.0  # the relative error of data that came in single precision,
    gram_rounding: float = 0.0  # and of a Gram matrix that did


class Knots(NamedTuple):
    alphas: Floats  # falling
    used: Integers  # the columns that have entered, in the order that they first did
    values: Floats  # their coefficients, with a row for each knot
    intercepts: Floats
    active: list[int]  # at the last knot, in the order that they last entered
    steps: int

    def coef(self, n_features: int, dtype: Any, knots: slice = slice(None)) -> Any:
        """Of all columns, with a row for each of these knots."""
        values = self.values[knots]
        advice = "use a smaller max_iter, or keep only its end"
        require_memory(len(values) * n_features, "the table of the path's coefficients", advice)
        coef = np.zeros((len(values), n_features), dtype)
        coef[:, self.used] = values
        return coef


def repays_gram(data: Data, homotopy: Homotopy) -> bool:
    steps = min(homotopy.max_steps, data.X.shape[1]) * data.Y.shape[1]
    return data.X.shape[1] <= _GRAM_COLUMNS * steps and wants_gram(data, steps)


def follow(
    data: Data | Moments,
    homotopy: Homotopy,
    fit_intercept: bool,
    scheduler: Scheduler | None = None,
    *,
    rows: Integers | None = None,
    moments: Moments | None = None,
) -> list[Knots]:
    """The path of each target. A fold passes its `rows`, and their `moments` if it has them."""
    n_rows, n_features, n_targets = shape_of(data)
    is_large = n_rows * n_features**2 > core.costs.BLAS_WORK  # or the core chooses as well
    if is_large and moments is None and isinstance(data, Data) and repays_gram(data, homotopy):
        moments = moments_of(data, rows, scheduler)
    settings = _SETTINGS[bool(fit_intercept)]
    design = make_design(data, settings, 1, scheduler, rows=rows, moments=moments)
    return [Knots(*core.knots(design, t, homotopy, scheduler)) for t in range(n_targets)]
