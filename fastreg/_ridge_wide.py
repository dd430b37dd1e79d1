"""Ridge on the n × n Gram matrix, for more columns than rows; and B as an operator."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ._checks import require_memory
from ._data import Data
from ._ridge_rows import BLOCK_VALUES, Options, Rows, Standard, slices, squared_norms
from ._ridge_spectrum import (
    RANK_TOLERANCE,
    Decomposition,
    Spectrum,
    Unpenalised,
    cholesky,
    decompose_matrix,
    gram_condition,
    split_eigenvectors,
)
from ._types import Floats, Integers, Matrix

_LEAST_RCOND = 1e-9
_SURELY_USABLE = 1e200  # a column's mean square; past it, or NaN, its values are looked at

Blocks = Iterable[tuple[slice, Matrix]]


class WideForm:
    """Works with BBᵀ, for B's penalised columns projected off the unpenalised ones.

    With `keep` it copies X, so that its spectrum stays right whatever becomes of the caller's.
    """

    def __init__(self, data: Data, options: Options, *, keep: bool = False) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # bad values are refused by name
            self.rows = rows = Rows(data, options.fit_intercept)
            self._kept: list[tuple[slice, Matrix]] | None = [] if keep else None
            self._offset, squares, scales = self._read(data, options)
        multipliers = (squares > 0) / scales
        self.standard = Standard(
            rows.count,
            rows.weight,
            options.fit_intercept,
            rows.origin + self._offset,
            rows.y_mean,
            scales,
            multipliers,
            squared_norms(rows.targets),
            data.one_target,
            data.feature_names,
        )
        self.norms = np.sqrt(squares) * multipliers
        self._free = free = options.free(multipliers > 0)
        self.penalised = multipliers if free is None else multipliers * ~free
        # Orthonormal rows that span the intercept's column and the unpenalised ones.
        self._fitted = rows.roots[None, :] if options.fit_intercept else np.empty((0, rows.count))
        self.complete: Callable[[Floats], None] | None = None
        if free is not None:
            unpenalised = Unpenalised(free, self._columns(free.nonzero()[0]), rows.targets)
            overlap = self.times(unpenalised.basis.T)
            self.complete = partial(unpenalised.complete, overlap=overlap)
            self._fitted = np.vstack([self._fitted, unpenalised.basis.T])
        self.targets = self.project(rows.targets)
        self.nulls = squared_norms(self.targets)

    def _read(self, data: Data, options: Options) -> tuple[Floats, Floats, Floats]:
        """The columns' offsets, mean squares and scales, in a pass that also sums dense BBᵀ."""
        rows, p = self.rows, data.X.shape[1]
        offset, squares, scales = np.zeros(p), np.empty(p), np.empty(p)
        self._products = None if rows.sparse else np.zeros((rows.count, rows.count))
        # Standard deviations are about the mean even where the fit has no intercept.
        off_centre = options.standardize and not options.fit_intercept
        centred = Rows(data, True).by_columns() if off_centre else None
        for columns, block in rows.by_columns():
            means, squares[columns] = _means(block, rows.shares)
            if not (squares[columns] + rows.origin[columns] ** 2 < _SURELY_USABLE).all():
                data.require_finite()
            if options.fit_intercept:
                offset[columns] = means
                squares[columns] = np.maximum(squares[columns] - means**2, 0.0)
            variances = squares[columns]
            if centred is not None:
                means, variances = _means(next(centred)[1], rows.shares)
                variances -= means**2
            factors = None if options.factors is None else options.factors[columns]
            scales[columns] = options._replace(factors=factors).scales(variances)
            if self._kept is not None:
                self._kept.append((columns, block.copy() if rows.sparse else block))
            if self._products is not None:
                if options.standardize or factors is not None:
                    block = block * ((True if factors is None else factors > 0) / scales[columns])
                self._products += block @ block.T
        return offset, squares, scales

    def project(self, vectors: Floats) -> Floats:
        """Rows of length n, less what the intercept and the unpenalised columns fit."""
        return vectors - vectors @ self._fitted.T @ self._fitted

    def times(self, vectors: Floats) -> Floats:
        """vectors·B, for rows of length n."""
        blocks = self._kept or self.rows.by_columns()
        return _times(blocks, self.penalised, self.project(vectors) * self.rows.roots)

    @cached_property
    def _kernel(self) -> tuple[Floats, float]:
        """BBᵀ, and the size of its entries before the projection."""
        kernel, roots, fitted = self._products, self.rows.roots, self._fitted
        if kernel is None:
            require_memory(3 * len(roots) ** 2, "the Gram matrix of X's rows", "use fit_ridge")
            scaled = self.rows.X.tocsr() * self.penalised
            kernel = (scaled @ scaled.T).toarray(order="C")
        kernel *= roots
        kernel *= roots[:, None]
        size = kernel.diagonal().max()
        overlap = fitted @ kernel
        overlap -= 0.5 * (overlap @ fitted.T) @ fitted
        kernel -= np.vstack([fitted, overlap]).T @ np.vstack([overlap, fitted])
        return kernel, size

    def solve(self, penalty: float, targets: Any) -> tuple[Floats, Floats, Floats] | None:
        """Some targets' u, gaps and null objectives; None if Cholesky would lose too much."""
        kernel, size = self._kernel
        if not penalty:  # a column too small to show in the kernel may still decide the rank
            return None
        # The targets have no part in the fitted directions, so any eigenvalue will do there.
        matrix = (size * self._fitted.T) @ self._fitted
        matrix += kernel
        matrix.flat[:: len(matrix) + 1] += penalty
        factor = cholesky(matrix, _LEAST_RCOND, size)
        if factor is None:
            return None
        b = self.targets[targets]
        duals = lapack.dpotrs(factor, b.T, lower=True)[0].T
        solutions = np.zeros((len(self.targets), len(self.norms))) if self.complete else None
        found = self.times(duals)
        if self.complete and solutions is not None:
            solutions[targets] = found
            self.complete(solutions)
            found = solutions[targets]
        return found, squared_norms(b - duals @ kernel - penalty * duals), self.nulls[targets]

    def decompose(self, *, quick: bool = True) -> Decomposition:
        """By the kernel's eigenvectors where they suffice, else orthogonally."""
        kernel, size = self._kernel
        values, vectors, doubtful = split_eigenvectors(kernel, size)
        if len(doubtful) > len(self._fitted):
            # They may be dropped only if every column shows them to be null.
            limits = 10 * RANK_TOLERANCE * self.norms
            parts = np.array_split(doubtful, 1 + len(doubtful) * len(limits) // (8 * BLOCK_VALUES))
            if any((np.abs(self.times(part)) > limits).any() for part in parts):
                return self._decompose_orthogonally()
        mix, left = vectors / values[:, None], vectors.T
        expand = self._expander(self.project(mix), self.penalised)
        scores, condition = self.targets @ left, gram_condition(values)
        spectrum = Spectrum(values, scores, expand, (mix, kernel, left), left, condition)
        return Decomposition(spectrum, self.nulls, self.complete)

    def left_blocks(self, spectrum: Spectrum) -> Iterator[tuple[slice, Floats]]:
        """U, by blocks of rows."""
        assert spectrum.left is not None
        return ((rows, spectrum.left[rows]) for rows in slices(*spectrum.left.shape))

    def _expander(self, mix: Floats, multipliers: Floats) -> Callable[[Floats], Floats]:
        blocks = self._kept or _Reread(self.rows)
        return partial(_expand, blocks, multipliers, mix * self.rows.roots)

    def _columns(self, which: Integers) -> Floats:
        """Some columns of B, dense and not projected."""
        what = f"{len(which)} columns of X as a dense array"
        require_memory(4 * self.rows.count * len(which), what, "use fewer unpenalised columns")
        block = self.rows.columns(which) - self._offset[which]
        return block * self.standard.multipliers[which] * self.rows.roots[:, None]

    def _decompose_orthogonally(self) -> Decomposition:
        n, p = self.rows.count, len(self.norms)
        if not self.rows.sparse or n * p <= max(2 * n * n, BLOCK_VALUES):
            matrix, targets = self._columns(np.arange(p)), self.rows.targets
            return decompose_matrix(matrix, targets, self.norms, self._free, self.standard.totals)
        # The n largest columns of a sparse X are made dense, and n more stand for all the rest.
        live = self.penalised.nonzero()[0]
        large, small = np.split(live[np.argsort(-self.norms[live])], [n])
        values, vectors = self._row_space(small)
        matrix = self.project(np.vstack([self._columns(large).T, values[:, None] * vectors])).T
        norms = np.concatenate([self.norms[large], np.full(len(values), values.max(initial=0.0))])
        spectrum = decompose_matrix(matrix, self.targets, norms, None, self.nulls).spectrum
        direct, mix = np.split(spectrum.expand(np.eye(len(spectrum.values))), [len(large)], axis=1)
        multipliers = np.zeros(p)
        multipliers[small] = self.penalised[small]
        expand_small = self._expander(self.project(mix / values @ vectors), multipliers)
        expand = partial(_expand_parts, expand_small, large, direct)
        return Decomposition(spectrum._replace(expand=expand), self.nulls, self.complete)

    def _row_space(self, which: Integers) -> tuple[Floats, Floats]:
        """The singular values and left vectors, as rows, of some columns of B."""
        n = self.rows.count
        R = np.zeros((n, n), order="F")
        for part in slices(len(which), n):
            R = lapack.dtpqrt(0, min(32, n), R, self.project(self._columns(which[part]).T), 1, 1)[0]
        _, values, vectors = np.linalg.svd(R)
        clear = values > RANK_TOLERANCE * np.linalg.norm(self.norms[which])
        return values[clear], vectors[clear]


class _Reread:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def __iter__(self) -> Iterator[tuple[slice, Matrix]]:
        return self._rows.by_columns()


def _means(block: Matrix, shares: Floats) -> tuple[Floats, Floats]:
    """The weighted means of the columns, and of their squares."""
    return shares @ block, shares @ block**2


def _times(blocks: Blocks, multipliers: Floats, vectors: Floats) -> Floats:
    product = np.empty((*vectors.shape[:-1], len(multipliers)))
    for columns, block in blocks:
        product[..., columns] = vectors @ block
    product *= multipliers
    return product


def _expand(blocks: Blocks, multipliers: Floats, mix: Floats, coordinates: Floats) -> Floats:
    return _times(blocks, multipliers, coordinates @ mix)


def _expand_parts(
    expand: Callable[[Floats], Floats], columns: Integers, direct: Floats, coordinates: Floats
) -> Floats:
    solutions = expand(coordinates)
    solutions[:, columns] = coordinates @ direct
    return solutions
