"""Means and covariances of some rows: all that a tall problem needs of them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import aligned, as_count, require_memory
from .._base.labels import first_mismatch, held_names, text_names
from .._base.levels import require_same_levels
from .._base.matrices import core_matrix, is_sparse
from .._base.stored import Stored
from .._base.tables import feature_names
from .._base.threads import Scheduler
from .._base.types import Floats, Integers, MatrixLike, Names
from .._native import core
from .data import Data, check_data
from .markers import Markers, pooled


class Moments(Stored):
    """The count, total weight, means and centred cross-products of some rows.

    Make them with `Moments.from_data` or `Moments.from_covariance`, merge them with `+` in any
    order, and pass them to a fitting function in place of `X, y`.
    """

    def __init__(
        self,
        count: int,
        weight: float,
        origin: Floats,
        offset: Floats,
        xx: Floats,
        yx: Floats,
        yy: Floats,
        one_target: bool,
        feature_names: Names,
        markers: Markers | None = None,
        target_names: Names = None,
        excess: Floats | None = None,
    ) -> None:
        self.count = count
        self.weight = weight
        # The means of X's columns, then Y's, are origin + offset. The origin is a row of the data,
        # so the difference of two large means keeps the digits that their sums would round away.
        self._origin = origin
        self._offset = offset
        # Centred cross-products over the total weight, of shapes (p, p), (T, p) and (T,).
        self._xx = xx
        self._yx = yx
        self._yy = yy
        self._one_target = one_target
        self.feature_names = feature_names
        self._markers = markers  # of all columns, if the rows were `Genotypes`
        self._target_names = target_names  # or `Labels`
        # Summary statistics can explain more than y's variance, and no gap would then be a bound.
        # So `_yy` is raised by this, which `r2` and `tol` take off again.
        self._excess = excess

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: aligned(value) for name, value in state.items()})

    @classmethod
    def from_data(cls, X: MatrixLike, y: Any, sample_weight: Any = None) -> Moments:
        """The moments of X and of one target or several. No rows give the neutral element."""
        data = check_data(X, y, sample_weight, allow_empty=True, compact=True)
        moments = moments_of(data)
        if data.outcome.markers is not None:
            moments._markers = data.outcome.using(np.arange(data.X.shape[1])).markers
        if not data.one_target:
            moments._target_names = feature_names(y)
        return moments

    @classmethod
    def from_covariance(
        cls,
        cov_xx: Any,
        cov_xy: Any,
        var_y: Any,
        count: int,
        *,
        x_mean: Any = 0,
        y_mean: Any = 0,
        shrink: float = 0,
    ) -> Moments:
        """Moments from summary statistics: centred cross-products, each divided by `count`.

        `cov_xy` is (p,), or (p, T) for several targets. Frames give names, and labelled rows are
        matched to them. The matrix that is fitted is `(1 - shrink)·cov_xx + shrink·diag(cov_xx)`.
        It must be positive semidefinite, with `cov_xy` in its range; the error otherwise names a
        `shrink` that suffices. If they explain more than `var_y`, `r2` can pass 1.
        """
        from .covariance import read_summary

        is_whole = isinstance(count, float | np.floating) and float(count).is_integer()
        count = as_count(int(count) if is_whole else count, "count")
        own = read_summary(cov_xx, cov_xy, var_y, x_mean, y_mean, shrink)
        yy = np.maximum(own.var_y, own.explained)
        return Moments(
            count, float(count), own.means, np.zeros_like(own.means), own.xx, own.yx, yy,
            own.one_target, own.feature_names, None, own.target_names,
            yy - own.var_y if (yy > own.var_y).any() else None,
        )  # fmt: skip

    @property
    def target_names(self) -> Names:
        """The names of the targets, from a frame."""
        return text_names(self._target_names)

    @property
    def x_mean(self) -> Floats:
        return (self._origin + self._offset)[: len(self._xx)]

    @property
    def y_mean(self) -> Floats | float:
        means = (self._origin + self._offset)[len(self._xx) :]
        return float(means[0]) if self._one_target else means

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        require_same_levels(held_names(self), held_names(other), "add Moments")
        if self._yx.shape != other._yx.shape:
            raise ValueError(f"cannot add {other!r} to {self!r}: their shapes differ")
        if first_mismatch(held_names(self), held_names(other)) is not None:
            raise ValueError("cannot add Moments whose column names differ")
        if first_mismatch(self._target_names, other._target_names) is not None:
            raise ValueError(
                "cannot add Moments whose target names differ: give every y the same columns in "
                "the same order, or pass its to_numpy()"
            )
        # Counting from the heavier part keeps a far-away light one from costing precision.
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.count:
            return heavy
        weight = heavy.weight + light.weight
        kept, added = heavy.weight / weight, light.weight / weight
        step = (light._origin - heavy._origin) + (light._offset - heavy._offset)
        scaled = (kept * added) ** 0.5 * step
        dx, dy = scaled[: len(self._xx)], scaled[len(self._xx) :]
        parts = (kept, heavy._excess), (added, light._excess)
        excesses = [share * excess for share, excess in parts if excess is not None]
        return Moments(
            self.count + other.count,
            weight,
            heavy._origin,
            heavy._offset + added * step,
            core.blend(kept, heavy._xx, added, light._xx, dx, dx),
            core.blend(kept, heavy._yx, added, light._yx, dy, dx),
            kept * heavy._yy + added * light._yy + dy * dy,
            self._one_target and other._one_target,
            self.feature_names or other.feature_names or held_names(self) or held_names(other),
            pooled(heavy._markers, light._markers, added),
            self.target_names or other.target_names or self._target_names or other._target_names,
            np.sum(excesses, axis=0) if excesses else None,
        )

    def __radd__(self, other: int) -> Moments:
        """Lets `sum` start from 0."""
        return self if other == 0 else NotImplemented

    def _for_core(self, order: Integers | None = None) -> tuple[Any, ...]:
        """The count and the arrays, of the columns in `order` if it is given."""
        origin, offset, xx, yx = self._origin, self._offset, self._xx, self._yx
        if order is not None:
            means = np.concatenate([order, len(xx) + np.arange(len(yx))])
            origin, offset = origin[means], offset[means]
            xx, yx = xx[np.ix_(order, order)], np.ascontiguousarray(yx[:, order])
        return self.count, origin, offset, xx, yx, self._yy, self._excess

    def _of_target(self, target: int) -> Moments:
        """Without names."""
        own, p = slice(target, target + 1), len(self._xx)
        origin, offset = (np.append(m[:p], m[p + target]) for m in (self._origin, self._offset))
        return Moments(
            self.count, self.weight, origin, offset, self._xx, self._yx[own], self._yy[own], True,
            None, excess=None if self._excess is None else self._excess[own],
        )  # fmt: skip

    def _header(self) -> dict[str, Any]:
        key = "target_names" if self.target_names else "target_labels"
        own = {"markers": self._markers and self._markers.entry(), key: self._target_names}
        return super()._header() | {key: value for key, value in own.items() if value}

    def _arrays(self) -> dict[str, Any]:
        targets = 0 if self._one_target else slice(None)
        return {
            "count": np.int64(self.count),
            "weight": np.float64(self.weight),
            "mean": np.array([self._origin, self._offset]),
            "cov_xx": self._xx,
            "cov_yx": self._yx[targets],
            "var_y": self._yy[targets],
        } | ({} if self._excess is None else {"excess": self._excess[targets]})

    def __repr__(self) -> str:
        n_targets, n_features = self._yx.shape
        return f"Moments({self.count} rows, {n_features} features, {n_targets} targets)"


def merge(parts: Sequence[Moments]) -> Moments:
    return functools.reduce(operator.add, parts)


def moments_of(
    data: Data, rows: Integers | None = None, scheduler: Scheduler | None = None
) -> Moments:
    """The moments of `rows`, by default all, in one pass that also checks X's values."""
    n_features = data.X.shape[1]
    require_memory(n_features**2, f"the Gram matrix of X's {n_features} columns", "fit the rows")
    weights = data.weights
    if weights is not None:
        rows = np.flatnonzero(weights) if rows is None else rows[weights[rows] > 0]
        weights = weights[rows]
    count = len(data.Y) if rows is None else len(rows)
    total = float(count if weights is None else weights.sum())
    if is_sparse(data.X) and count:
        from .sparse_moments import sparse_moments

        arrays = sparse_moments(data, rows, weights, scheduler)
    else:
        # Without rows nothing is read, so a stand-in of the same width serves for sparse X.
        X, Y = data.X if count else np.empty((0, n_features)), data.Y
        if count and rows is not None and (np.diff(rows) == 1).all():  # a view is read faster
            X, Y, rows = X[rows[0] : rows[-1] + 1], Y[rows[0] : rows[-1] + 1], None
        try:
            arrays = core.dense_moments(core_matrix(X), Y, rows, weights, scheduler)
        except FloatingPointError:
            data.require_finite()
            raise
    names = data.feature_names, None, data.outcome.target_names
    return Moments(count, total, *arrays, data.one_target, *names)


def check_moments(X: Moments, y: Any, sample_weight: Any, y_name: str) -> Moments:
    if y is not None:
        raise ValueError(f"{y_name} must be left out with Moments, which hold their own targets")
    if sample_weight is not None:
        raise ValueError("sample_weight needs rows: with Moments, give it to Moments.from_data")
    if not X.count:
        raise ValueError("X is a Moments of no rows")
    return X


def names_of(data: Data | Moments) -> Names:
    """What a result should keep of the columns: their names, or their `Labels`."""
    return held_names(data) if isinstance(data, Moments) else data.feature_names


def targets_of(X: MatrixLike) -> Names:
    """The targets' names or `Labels`, if X is a `Moments` and so stands for y too."""
    return X._target_names if isinstance(X, Moments) else None


def shape_of(data: Data | Moments) -> tuple[int, int, int]:
    """The numbers of rows, features and targets."""
    if isinstance(data, Moments):
        return data.count, data._yx.shape[1], data._yx.shape[0]
    return len(data.Y), data.X.shape[1], data.Y.shape[1]
