"""The rows of a ridge problem, centred and weighted a block at a time.

Every ridge solver works on one standard form. With weights that sum to 1,

    minimise ‖b − B·u‖² + a‖u‖²,    B = √s (X − x̄) diag(multipliers),    b = √s (y − ȳ),

where a is α over the total weight and the caller's coefficients are `multipliers * u`.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._base import lapack
from .._base.matrices import is_sparse
from .._base.types import Booleans, DenseOrSparse, Floats, Names
from .._data.data import Data
from .._native.core import is_rounding

BLOCK_VALUES = 2**17
_LEAST_BLOCK = 256  # rows or columns: thinner blocks slow the matrix products down
_PANEL_COLUMNS = 32


class Terms(NamedTuple):
    """Which terms a ridge model has, and how each is penalised."""

    fit_intercept: bool
    standardize: bool
    factors: Floats | None = None

    def scales(self, variances: Floats) -> Floats:
        """The root of each column's penalty over α; an unpenalised column counts as factor 1."""
        scales = np.ones(len(variances))
        if self.standardize:
            np.sqrt(variances, out=scales, where=variances > 0)
        if self.factors is not None:
            scales *= np.sqrt(np.where(self.factors > 0, self.factors, 1.0))
        return scales

    def free(self, live: Booleans) -> Booleans | None:
        """The unpenalised columns among the `live` ones, if there are any."""
        if self.factors is None:
            return None
        free = live & (self.factors == 0)
        return free if free.any() else None


class Standard(NamedTuple):
    """What leads from the standard form back to the caller's problem."""

    n_rows: int
    weight: float
    fit_intercept: bool
    x_mean: Floats  # both means are zero without an intercept
    y_mean: Floats
    scales: Floats
    multipliers: Floats  # 1 / scales, but 0 for a column that is constant or left out
    totals: Floats  # ‖b‖² of each target
    one_target: bool
    feature_names: Names
    target_names: Names = None
    markers: Any = None  # those of the moments of `Genotypes`

    def penalties(self, alphas: Floats) -> Floats:
        """α over the total weight, short of overflow."""
        return np.minimum(alphas, 1e300 * self.weight) / self.weight


class Rows:
    """The rows of positive weight, less an origin among them, so that large means cost no digits.

    Without an intercept the origin is zero. Sparse X stays sparse.
    """

    def __init__(self, data: Data, fit_intercept: bool) -> None:
        X, Y, weights = data.floats, data.Y, data.weights
        self.index = None if weights is None or weights.all() else np.flatnonzero(weights)
        if weights is not None and self.index is not None:
            Y, weights = Y[self.index], weights[self.index]
        self.count, self._weighted = len(Y), weights is not None
        self.weight = float(len(Y) if weights is None else weights.sum())
        self.shares = np.full(len(Y), 1 / len(Y)) if weights is None else weights / self.weight
        self.roots = np.sqrt(self.shares)
        self.sparse = is_sparse(X)
        self._is_wide = len(Y) < X.shape[1]  # blocks cut across the longer side, or they are all X
        if self.sparse and self.index is not None:
            X, self.index = X[self.index], None
        self.X = X.astype(np.float64, copy=False) if self.sparse else X
        self.origin, self.y_mean = np.zeros(X.shape[1]), np.zeros(Y.shape[1])
        if fit_intercept:
            heaviest = int(np.argmax(self.shares))
            self._move_origin(heaviest)
            shifted = Y - Y[heaviest]
            y_offset = self.shares @ shifted
            Y, self.y_mean = shifted - y_offset, Y[heaviest] + y_offset
        self.targets = Y.T * self.roots  # b, of shape (T, n)

    def _move_origin(self, row: int) -> None:
        if not self.sparse:
            self.origin[:] = self.X[row if self.index is None else self.index[row]]
            return
        from .._data.sparse_moments import count_from_row

        # Only a column that is nearly all stored can have a mean that dwarfs its spread.
        means, squares = self._sparse_means
        offset = means**2 > 0.9 * squares
        if offset.any():
            self.X, self.origin = count_from_row(self.X, row, offset)
            del self.squared, self._sparse_means

    @cached_property
    def squared(self) -> DenseOrSparse:
        """The squares of a sparse X's entries."""
        return type(self.X)((self.X.data**2, self.X.indices, self.X.indptr), self.X.shape)

    @cached_property
    def _sparse_means(self) -> tuple[Floats, Floats]:
        return self.shares @ self.X, self.shares @ self.squared

    def column_means(self, blocks: Iterable[Floats] | None = None) -> tuple[Floats, Floats]:
        """The weighted means of X − origin and of its squares, from `by_columns`' blocks."""
        if self.sparse:
            return self._sparse_means
        shares, parts = self.shares, []
        for block in blocks or self.by_columns():
            squares = shares @ block**2 if self._weighted else squared_norms(block.T) / self.count
            parts.append((shares @ block, squares))
        means, squares = np.concatenate(parts, axis=1)
        return means, squares

    def variances(self) -> Floats:
        """For rows with an origin. A column that varies only by rounding has none."""
        if self.sparse or self._is_wide:
            means, squares = self.column_means()
        else:
            means, squares = np.zeros((2, len(self.origin)))
            for rows, block in self.by_rows():
                means += self.shares[rows] @ block
                squares += self.shares[rows] @ block**2
        return real_variances(self.origin + means, squares - means**2, self.count)

    def predict(self, coef: Floats) -> Floats:
        """(X − origin)·coef"""
        if self.sparse:
            return self.X @ coef
        if self._is_wide:
            used, total = np.flatnonzero(coef), np.zeros(self.count)
            for part in slices(len(used), self.count):
                total += self.columns(used[part]) @ coef[used[part]]
            return total
        return np.concatenate([block @ coef for _, block in self.by_rows()])

    def by_rows(self) -> Iterator[tuple[slice, DenseOrSparse]]:
        """Blocks of X less its origin. Each is new, and the caller may change it."""
        X = self.X.tocsr() if self.sparse else self.X
        for rows in slices(self.count, X.shape[1]):
            block = X[rows if self.index is None else self.index[rows]]
            yield rows, block if self.sparse else block - self.origin

    def by_columns(self) -> Iterator[Floats]:
        """Dense blocks of X less its origin."""
        return map(self.columns, slices(self.X.shape[1], self.count))

    def columns(self, which: Any) -> Floats:
        """Some columns of X less its origin, as a new dense array."""
        block = self.X[:, which]
        if self.sparse:
            return block.toarray()
        return (block if self.index is None else block[self.index]) - self.origin[which]

    def triangle(self, offset: Floats) -> tuple[Floats, Floats]:
        """R and (Qᵀb)ᵀ, where QR is the weighted X less its origin and `offset`."""
        p = len(offset)
        R, rotated = np.zeros((p, p), order="F"), np.zeros((p, len(self.targets)), order="F")
        for rows, block in self.by_rows():
            block = np.subtract(block.toarray() if self.sparse else block, offset, order="F")
            block *= self.roots[rows, None]
            R, v, t = stack(R, block)
            rotated = lapack.call("dtpmqrt", 0, v, t, rotated, self.targets[:, rows].T, trans="T")[
                0
            ]
        return R, rotated.T


def real_variances(means: Floats, variances: Floats, count: int) -> Floats:
    """The variances, but 0 for a column that is constant except for rounding."""
    return np.where(is_rounding(means, variances, count), 0.0, variances)


def stack(R: Floats, block: Floats) -> list[Floats]:
    """The triangular factor of R on top of `block`, using both up, and the reflectors."""
    panel = min(_PANEL_COLUMNS, len(R))
    return lapack.call("dtpqrt", 0, panel, R, block, overwrite_a=True, overwrite_b=True)


def slices(count: int, width: int, least: int = _LEAST_BLOCK) -> list[slice]:
    """Blocks that cover `count` lines of `width` values each, sized for the cache."""
    size = max(BLOCK_VALUES // max(width, 1), least)
    return [slice(start, start + size) for start in range(0, count, size)]


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("...i,...i->...", rows, rows)
