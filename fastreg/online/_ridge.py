"""A ridge fit that takes rows in and gives them up, without storing them."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import (
    MAX_DIMENSION,
    as_count,
    as_flag,
    as_new_rows,
    as_number,
    checked_rows,
    require_memory,
    with_levels,
)
from .._base.factors import has_factors, read_factors
from .._base.fixed import Fixed
from .._base.labels import held_names, text_names
from .._base.matrices import is_sparse
from .._base.one_row import as_one_row, is_one_row
from .._base.pairing import paired
from .._base.pickling import register
from .._base.stored import Stored
from .._base.threads import split
from .._base.types import Floats, MatrixLike, Names
from .._data.data import Data, check_data, count_rows, require_one_target
from .._results.predictions import linear_predictions
from . import _summary
from ._checks import as_forget, require_weighable
from ._summary import OFFSET, ORIGIN, SQUARES

_BLOCK_ROWS = 1024
_LEAST_LAPACK_ROWS = 100
# A sum that has fallen to 1/k of its peak carries k times the usual rounding error. The solution
# is linear in Xᵀy, so the sums of squares that bound it cost only √k.
_MOST_SHRINKAGE = 1e6
_MOST_FLATTENING = _MOST_SHRINKAGE**2


@dataclass
class Summary:
    """All that is kept of the rows. The arrays are those that `_stream` describes."""

    factor: Floats
    stats: Floats
    peaks: Floats
    count: int = 0
    weight: float = 0.0
    peak_weight: float = 0.0

    @classmethod
    def empty(cls, n_features: int, alpha: float) -> Summary:
        factor, stats, peaks = (np.zeros((rows, n_features + 1)) for rows in (n_features, 3, 2))
        _summary.clear(factor, stats, peaks, alpha)
        return cls(factor, stats, peaks)

    def copy(self) -> Summary:
        arrays = self.factor.copy(), self.stats.copy(), self.peaks.copy()
        return Summary(*arrays, self.count, self.weight, self.peak_weight)


register(Summary=Summary)


class OnlineRidge(Fixed, Stored):
    """`fit_ridge` on the rows added so far, at O(p²) for each row and in O(p²) memory.

    With `forget` below 1, a row's weight is multiplied by that for each later row, and `alpha`
    does not decay. Reading the fit after a change then costs O(p³), and `remove` is refused.
    """

    def __init__(
        self,
        n_features: int,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        forget: float = 1.0,
    ) -> None:
        self._n_features = p = as_count(n_features, "n_features", 1, MAX_DIMENSION)
        self._alpha = as_number(alpha, "alpha")
        self._centre = as_flag(fit_intercept, "fit_intercept")
        self._forget = as_forget(forget)
        require_memory(3 * p * p, f"a factor for n_features={p}", "use fit_ridge")
        # A penalty inside the factor would fade with the rows, so then it is added when reading.
        self._summary = Summary.empty(p, self._alpha if self._forget == 1 else 0.0)
        self._solution: tuple[Floats, float] | None = None
        self.feature_names: Names = None

    @property
    def n_features(self) -> int:
        return self._n_features

    @property
    def alpha(self) -> float:
        return self._alpha

    @property
    def fit_intercept(self) -> bool:
        return self._centre

    @property
    def forget(self) -> float:
        return self._forget

    @property
    def coef(self) -> Floats:
        return self._solve()[0].copy()

    @property
    def intercept(self) -> float:
        return self._solve()[1]

    def predict(self, X: MatrixLike, *, unseen: str = "raise") -> Any:
        """Predictions of shape (n,); or a float, for one row given as a 1-D X."""
        if is_one_row(X):
            return float(self.predict(as_one_row(X), unseen=unseen)[0])
        rows = as_new_rows(X, self._n_features, held_names(self), compact=True, unseen=unseen)
        return linear_predictions(rows, *self._solve())

    def add(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> None:
        """Take in rows, oldest first; or one row, as a 1-D X and a scalar y.

        After an error the model is as it was.
        """
        data = self._check(X, y, sample_weight)
        # A batch can be interrupted, so it works on a copy. For one row that would double the cost.
        summary = self._summary if len(data.Y) == 1 else self._summary.copy()
        self._solution = None
        for rows, weights in _blocks(data):
            if self._forget < 1:
                weights = weights * self._forget ** np.arange(len(weights))[::-1]
                summary.weight *= (decay := self._forget ** len(weights))
                _summary.fade(summary.factor, summary.stats, decay)
            state = summary.factor, summary.stats, summary.weight
            if len(rows) < _LEAST_LAPACK_ROWS:
                summary.weight = _summary.absorb_rows(*state, rows, weights, self._centre)
            else:
                summary.weight = _summary.absorb_block(*state, rows, weights, self._centre)
        summary.count += count_rows(data)
        self._summary = summary
        self.feature_names = (
            self.feature_names
            or text_names(data.feature_names)
            or held_names(self)
            or data.feature_names
        )

    def remove(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> None:
        """Give up rows that were added, with the weights that they were added with.

        Raises `ValueError`, and leaves the model as it was, if the factor that remains would be
        invalid or inaccurate. The remedy is a new model of the remaining rows. The cases are:

        - No positive definite factor remains: the rows were never added, or `alpha` is 0 and the
          remaining columns are dependent.
        - A column's sum of squares plus `alpha`, or the part of it that earlier columns do not
          explain, falls under 1e-6 of its peak: an outlier in X is leaving.
        - The sum of squares of y, or of all of X, falls under 1e-12 of its peak: an outlier in y is
          leaving, or the remaining y is constant, which cannot be told from that.
        - The total weight falls under 1e-6 of its peak: a very heavy row is leaving.

        Each removal leaves a rounding error behind, but removing all rows resets the model exactly.
        """
        if self._forget < 1:
            raise ValueError("remove needs forget=1, since the model does not know a row's age")
        data = self._check(X, y, sample_weight)
        count, held = count_rows(data), self._summary.count
        if count > held:
            raise ValueError(f"X has {count} rows to remove, but the model holds {held}")
        if not count:
            return
        summary = self._summary.copy()
        _summary.raise_peaks(summary.factor, summary.stats, summary.peaks)
        summary.peak_weight = max(summary.peak_weight, summary.weight)
        summary = self._remove_all(summary, data) if count == held else self._remove(summary, data)
        self._summary, self._solution = summary, None

    def __copy__(self) -> OnlineRidge:
        """A snapshot. A shallow copy would share the factor, which `add` changes in place."""
        return copy.deepcopy(self)

    def _arrays(self) -> dict[str, Any]:
        summary = self._summary
        return {
            "alpha": np.float64(self._alpha),
            "fit_intercept": np.bool_(self._centre),
            "forget": np.float64(self._forget),
            "count": np.int64(summary.count),
            "weight": np.float64(summary.weight),
            "mean": summary.stats[[ORIGIN, OFFSET]],
            "factor": summary.factor,
            "squares": summary.stats[SQUARES],
            "peak_weight": np.float64(summary.peak_weight),
            "peak_squares": summary.peaks[0],
            "peak_pivots": summary.peaks[1, :-1],
        }

    def __repr__(self) -> str:
        return (
            f"OnlineRidge({self._summary.count} rows, {self._n_features} features, "
            f"alpha={self._alpha:g}, fit_intercept={self._centre}, forget={self._forget:g})"
        )

    def _check(self, X: MatrixLike, y: Any, sample_weight: Any) -> Data:
        X, y, sample_weight = paired({"X": X, "y": y, "sample_weight": sample_weight})
        if (np.isscalar(y) or getattr(y, "ndim", None) == 0) and np.ndim(X) == 1:
            X, y = as_one_row(X), [y]
        names: Names
        fitted = held_names(self)
        if fitted is None and has_factors(X):
            X, names = read_factors(X)
        else:
            X, names = with_levels(X, self._n_features, fitted)
        matrix = checked_rows(X, names, self._n_features, fitted)
        data = check_data(matrix, y, sample_weight, allow_empty=True)
        require_one_target(data.Y.shape[1], "a model for each")
        require_weighable(data)
        return data._replace(feature_names=names) if names else data

    def _remove(self, summary: Summary, data: Data) -> Summary:
        factor, stats, peaks = summary.factor, summary.stats, summary.peaks
        for rows, weights in _blocks(data, _summary.rows_per_call(factor)):
            held = _summary.absorb_rows(factor, stats, summary.weight, rows, -weights, self._centre)
            if math.isnan(held):
                raise ValueError(
                    "removing X would leave no valid factor: these rows were never added, or "
                    "those that remain are too few or too small beside them for this alpha"
                )
            summary.weight = held
        summary.count -= count_rows(data)
        spoilt = summary.weight < summary.peak_weight / _MOST_SHRINKAGE
        spoilt |= _summary.has_shrunk(factor, stats, peaks, self._alpha, _MOST_SHRINKAGE)
        if self._centre and summary.count == 1:
            # One row has no spread, so its factor is known, and what must survive is its y.
            spoilt |= summary.weight * stats[ORIGIN, -1] ** 2 < peaks[0, -1] / _MOST_FLATTENING
            summary.factor = Summary.empty(self._n_features, self._alpha).factor
            stats[SQUARES] = 0.0
        else:
            spoilt |= _summary.has_flattened(stats, peaks, _MOST_FLATTENING)
        if spoilt:
            raise ValueError(
                "removing X and y would cancel too many digits, since the remaining rows vary or "
                "weigh far less than earlier ones; add them to a new model, or use rolling_ridge"
            )
        return summary

    def _remove_all(self, summary: Summary, data: Data) -> Summary:
        """Start afresh, which is exact, if the rows have the weight and spread of those held."""
        weight, squares = summary.weight, summary.stats[SQUARES]
        for rows, weights in _blocks(data):
            weight -= weights.sum()
            squares -= weights @ ((rows - summary.stats[ORIGIN]) - summary.stats[OFFSET]) ** 2
        left, peaks = np.append(squares, weight), np.append(summary.peaks[0], summary.peak_weight)
        if (np.abs(left) > peaks / _MOST_SHRINKAGE).any():
            raise ValueError("X, y and sample_weight are not the rows that the model holds")
        return Summary.empty(self._n_features, self._alpha)

    def _solve(self) -> tuple[Floats, float]:
        if self._solution is None:
            factor, stats = self._summary.factor, self._summary.stats
            if self._forget < 1 and self._alpha:
                factor = _summary.penalised(factor, self._alpha)
            coef = _summary.solve(factor, stats, self._summary.weight, self._summary.count)
            self._solution = coef, _summary.intercept_of(stats, coef)
        return self._solution


def _blocks(data: Data, size: int = _BLOCK_ROWS) -> Iterator[tuple[Floats, Floats]]:
    """Dense copies of [X, y], a few rows at a time, with their weights."""
    sparse = is_sparse(data.X)
    X = data.floats.tocsr() if sparse else data.floats
    for block in split(len(data.Y), size):
        own = slice(block.start, block.stop)
        rows = np.empty((len(block), X.shape[1] + 1))
        rows[:, :-1] = X[own].toarray() if sparse else X[own]
        rows[:, -1:] = data.Y[own]
        yield rows, np.ones(len(block)) if data.weights is None else data.weights[own].copy()
