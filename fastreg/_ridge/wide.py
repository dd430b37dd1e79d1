"""Ridge on the n × n Gram matrix, for more columns than rows; and B as an operator."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._base import lapack
from .._base.checks import require_memory
from .._base.types import DenseOrSparse, Floats, Integers
from .._data.data import Data
from .spectrum import (
    RANK_TOLERANCE,
    Decomposition,
    Spectrum,
    Unpenalised,
    cholesky,
    decompose_matrix,
    expand_by,
    gram_condition,
    split_eigenvectors,
)
from .standard_form import (
    BLOCK_VALUES,
    Rows,
    Standard,
    Terms,
    real_variances,
    slices,
    squared_norms,
    stack,
)

_LEAST_RCOND = 1e-9
_SURELY_USABLE = 1e200  # a column's mean square; past it, or NaN, its values are looked at
_PRODUCT_COLUMNS = 2048  # enough that adding up the blocks' n × n products costs little
_UNBROKEN_WORK = 2 * 10**10  # of one product, during which Ctrl-C must wait


class WideForm:
    """Works with BBᵀ, for B's penalised columns projected off the unpenalised ones.

    With `keep` it copies X, so that its spectrum stays right whatever becomes of the caller's.
    """

    def __init__(self, data: Data, options: Terms, *, keep: bool = False) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # bad values are refused by name
            self.rows = rows = Rows(data, options.fit_intercept)
            kept = list(rows.by_columns()) if keep and not rows.sparse else None
            means, squares = rows.column_means(kept)
            if not (squares + rows.origin**2 < _SURELY_USABLE).all():
                data.require_finite()
        self._offset = means * options.fit_intercept
        variances = squares = np.maximum(squares - self._offset**2, 0.0)
        if options.fit_intercept:
            variances = squares = real_variances(rows.origin + means, squares, rows.count)
        elif options.standardize:
            variances = Rows(data, True).variances()
        scales = options.scales(variances)
        multipliers = (squares > 0) / scales
        self._scaled = options.standardize or options.factors is not None
        self._in_place = _may_skip_origin(rows, squares)
        # v ↦ v·(X − origin), for any v that sums to zero if there is an origin
        self._product: Callable[[Floats], Floats]
        if keep:
            self._product = partial(_times_blocks, kept or [rows.X.copy()])
        elif self._in_place or rows.sparse:
            self._product = expand_by(rows.X)
        else:
            self._product = lambda vectors: _times_blocks(rows.by_columns(), vectors)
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
            data.outcome.target_names,
        )
        self.norms = np.sqrt(squares) * multipliers
        self._free = free = options.free(multipliers > 0)
        self.penalised = multipliers if free is None else multipliers * ~free
        # Orthonormal rows that span the intercept's column and the unpenalised ones.
        self._fitted = rows.roots[None, :] if options.fit_intercept else np.empty((0, rows.count))
        self.complete: Callable[..., None] | None = None
        if free is not None:
            unpenalised = Unpenalised(free, self._columns(free.nonzero()[0]), rows.targets)
            overlap = self.times(unpenalised.basis.T)
            self.complete = partial(unpenalised.complete, overlap=overlap)
            self._fitted = np.vstack([self._fitted, unpenalised.basis.T])
        self.targets = self.project(rows.targets)
        self.nulls = squared_norms(self.targets)

    def project(self, vectors: Floats) -> Floats:
        """Rows of length n, less what the intercept and the unpenalised columns fit."""
        return vectors - vectors @ self._fitted.T @ self._fitted

    def times(self, vectors: Floats) -> Floats:
        """vectors·B, for rows of length n."""
        return self._product(self.project(vectors) * self.rows.roots) * self.penalised

    @cached_property
    def _kernel(self) -> tuple[Floats, float]:
        """BBᵀ, and the size of its entries before the projection."""
        roots, fitted = self.rows.roots, self._fitted
        kernel = self._row_products()
        kernel *= roots
        kernel *= roots[:, None]
        size = kernel.diagonal().max()
        overlap = fitted @ kernel
        overlap -= 0.5 * (overlap @ fitted.T) @ fitted
        kernel -= np.vstack([fitted, overlap]).T @ np.vstack([overlap, fitted])
        return kernel, size

    def _row_products(self) -> Floats:
        """The products of the scaled rows, which may be off by any shift that centring removes."""
        rows, X = self.rows, self.rows.X
        if rows.sparse:
            scaled = X.tocsr() * self.penalised
            return (scaled @ scaled.T).toarray(order="C")
        in_place = self._in_place and not self._scaled
        width = max(_UNBROKEN_WORK // rows.count**2 if in_place else 0, _PRODUCT_COLUMNS)
        products: Any = 0.0
        for columns in slices(X.shape[1], rows.count, width):
            block = X[:, columns] if in_place else rows.columns(columns)
            if not in_place:
                block *= self.penalised[columns]
            products = np.add(product := block @ block.T, products, out=product)
        return products

    def factorise(self, penalty: float, least_rcond: float = _LEAST_RCOND) -> Floats | None:
        """The Cholesky factor of BBᵀ + penalty·I; None if it would lose too much."""
        kernel, size = self._kernel
        if not penalty:  # a column too small to show in the kernel may still decide the rank
            return None
        # The targets have no part in the fitted directions, so any eigenvalue will do there.
        matrix = (size * self._fitted.T) @ self._fitted
        matrix += kernel
        matrix.flat[:: len(matrix) + 1] += penalty
        return cholesky(matrix, least_rcond, size)

    def inverse_diagonal(self, factor: Floats, penalty: float) -> Floats:
        """That of (BBᵀ + penalty·I)⁻¹ off the fitted directions, using up their `factor`."""
        inverse = np.triu(lapack.call("dtrtri", factor, overwrite_c=True)[0])
        return squared_norms(inverse) - squared_norms(self._fitted.T) / (self._kernel[1] + penalty)

    def solve(self, penalty: float, targets: Any) -> tuple[Floats, Floats, Floats] | None:
        """Some targets' u, gaps and null objectives; None if Cholesky would lose too much."""
        factor = self.factorise(penalty)
        if factor is None:
            return None
        return self.from_duals(
            lapack.call("dpotrs", factor, self.targets[targets].T)[0].T, penalty, targets
        )

    def from_duals(
        self, duals: Floats, penalty: Any, targets: Any
    ) -> tuple[Floats, Floats, Floats]:
        """What `solve` returns, given the targets' (BBᵀ + penalty·I)⁻¹b."""
        solutions = self.times(duals)
        if self.complete:
            self.complete(solutions, targets=targets)
        errors = self.targets[targets] - duals @ self._kernel[0] - penalty * duals
        return solutions, squared_norms(errors), self.nulls[targets]

    def decompose(self, *, quick: bool = True) -> Decomposition:
        """By the kernel's eigenvectors where they suffice, else orthogonally."""
        kernel, size = self._kernel
        values, vectors, doubtful = split_eigenvectors(kernel, size)
        if len(doubtful) > len(self._fitted):
            # They may be dropped only if every column shows them to be null.
            limits = 10 * RANK_TOLERANCE * self.norms
            parts = np.array_split(doubtful, 1 + len(doubtful) * len(limits) // (32 * BLOCK_VALUES))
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
        return partial(_expand, self._product, multipliers, mix * self.rows.roots)

    def _columns(self, which: Integers) -> Floats:
        """Some columns of B, dense and not projected."""
        what = f"{len(which)} columns of X as a dense array"
        require_memory(4 * self.rows.count * len(which), what, "use fewer unpenalised columns")
        block = self.rows.columns(which) - self._offset[which]
        return block * self.standard.multipliers[which] * self.rows.roots[:, None]

    def _decompose_orthogonally(self) -> Decomposition:
        n, p = self.rows.count, len(self.norms)
        if not self.rows.sparse or n * p <= max(2 * n * n, 4 * BLOCK_VALUES):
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
            R = stack(R, self.project(self._columns(which[part]).T))[0]
        _, values, vectors = np.linalg.svd(R)
        clear = values > RANK_TOLERANCE * np.linalg.norm(self.norms[which])
        return values[clear], vectors[clear]


def _may_skip_origin(rows: Rows, squares: Floats) -> bool:
    """Whether BLAS can read X as it is, and lose no more than a few digits to its means."""
    X, origins = rows.X, rows.origin**2
    if rows.sparse or rows.index is not None or X.dtype != np.float64 or not X.flags.forc:
        return False
    each = (origins <= 1e4 * squares)[squares > 0]
    return bool(origins.sum() <= 100 * squares.sum() and each.all())


def _times_blocks(blocks: Iterable[DenseOrSparse], vectors: Floats) -> Floats:
    return np.concatenate([vectors @ block for block in blocks], axis=-1)


def _expand(
    product: Callable[[Floats], Floats], multipliers: Floats, mix: Floats, coordinates: Floats
) -> Floats:
    solutions = product(coordinates @ mix)
    solutions *= multipliers
    return solutions


def _expand_parts(
    expand: Callable[[Floats], Floats], columns: Integers, direct: Floats, coordinates: Floats
) -> Floats:
    solutions = expand(coordinates)
    solutions[:, columns] = coordinates @ direct
    return solutions
