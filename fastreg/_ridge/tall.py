"""Ridge on the p × p Gram matrix, for more rows than columns and for moments."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.linalg

from .._base import lapack
from .._base.labels import held_names
from .._base.types import Floats
from .._data.data import Data
from .._data.moments import Moments, moments_of
from .spectrum import (
    CLEAR_EIGENVALUE,
    EPSILON,
    RANK_TOLERANCE,
    Decomposition,
    Spectrum,
    cholesky,
    decompose_matrix,
    expand_by,
    gram_condition,
    split_eigenvectors,
)
from .standard_form import Rows, Standard, Terms, real_variances, squared_norms

LEAST_RCOND = 1e-9
# Least squares is held to more digits: nothing damps its small coefficients' errors.
LEAST_UNPENALISED_RCOND = 1e-4
_LEAST_PIVOT = 1e-13  # of a column's sum of squares: moments cannot tell less from zero


class TallForm:
    """Holds BᵀB and Bᵀb for the columns that can have a coefficient, unpenalised ones first."""

    def __init__(
        self, data: Data | Moments, options: Terms, moments: Moments | None = None
    ) -> None:
        """`moments` are those of the data, if they are at hand."""
        self._data = data if isinstance(data, Data) else None
        if moments is None:
            moments = moments_of(data) if isinstance(data, Data) else data
        self._moments = moments
        gram, products, totals = moments._xx, moments._yx, moments._yy
        p, means = len(gram), moments._origin + moments._offset
        variances = real_variances(means[:p], gram.diagonal(), moments.count)
        scales = options.scales(variances)
        if not options.fit_intercept:
            gram = gram + np.outer(means[:p], means[:p])
            products = products + np.outer(means[p:], means[:p])
            totals, means = totals + means[p:] ** 2, np.zeros_like(means)
        multipliers = ((variances if options.fit_intercept else gram.diagonal()) > 0) / scales
        self.standard = Standard(
            moments.count,
            moments.weight,
            options.fit_intercept,
            means[:p],
            means[p:],
            scales,
            multipliers,
            totals,
            moments._one_target,
            held_names(moments),
            data.outcome.target_names if isinstance(data, Data) else data.target_names,
            moments._markers,
        )
        self._free = free = options.free(multipliers > 0)
        self._n_free = 0 if free is None else int(free.sum())
        self._live = live = multipliers.nonzero()[0]
        if free is not None:
            self._live = live = live[np.argsort(~free[live], kind="stable")]
        if free is not None or len(live) < p:
            gram, products = gram[np.ix_(live, live)], products[:, live]
        if options.standardize or options.factors is not None:
            gram = gram * multipliers[live] * multipliers[live, None]
            products = products * multipliers[live]
        self._gram, self.products = gram, products

    @cached_property
    def rows(self) -> Rows | None:
        return self._data and Rows(self._data, self.standard.fit_intercept)

    def factorise(self, penalty: float, least_rcond: float) -> tuple[Floats, Floats] | None:
        """The Cholesky factor of BᵀB + penalty·I scaled to a unit diagonal, and those scales."""
        if not len(self._live):
            return None
        units = 1 / np.sqrt(self._gram.diagonal() + self._diagonal(penalty))
        matrix = self._gram * units
        matrix *= units[:, None]
        matrix.flat[:: len(matrix) + 1] = 1.0
        factor = cholesky(matrix, least_rcond)
        return None if factor is None else (factor, units)

    def _diagonal(self, penalty: float) -> Floats:
        diagonal = np.full(len(self._live), penalty)
        diagonal[: self._n_free] = 0.0
        return diagonal

    def solve(self, penalty: float, targets: Any) -> tuple[Floats, Floats, Floats] | None:
        """Some targets' u, gaps and null objectives; None if Cholesky would lose too much."""
        diagonal = self._diagonal(penalty)
        found = self.factorise(penalty, LEAST_RCOND if diagonal.any() else LEAST_UNPENALISED_RCOND)
        if found is None:
            return None
        factor, units = found
        products = self.products[targets]
        scores = lapack.call("dtrtrs", factor, (products * units).T, trans=True)[0]
        solutions = lapack.call("dtrtrs", factor, scores)[0].T * units
        gradients = products - solutions @ self._gram - diagonal * solutions
        gaps = squared_norms(lapack.call("dtrtrs", factor, (gradients * units).T, trans=True)[0].T)
        nulls = self.standard.totals[targets] - squared_norms(scores[: self._n_free].T)
        return self.scatter(solutions), gaps, nulls

    def decompose(self, *, quick: bool = True) -> Decomposition:
        """By the Gram matrix's eigenvectors if `quick` and they suffice, else orthogonally."""
        standard = self.standard
        spectrum = self.eigen_spectrum if quick else None
        if spectrum is not None:
            return Decomposition(spectrum, standard.totals)
        norms = self.scatter(np.sqrt(self._gram.diagonal()))
        if self.rows is not None:
            R, targets = self.rows.triangle(self._offset())
            R *= standard.multipliers
            return decompose_matrix(R, targets, norms, self._free, standard.totals)
        R, targets = self._gram_triangle()
        rounding = partial(
            _gram_rounding, self._live, self._n_free, self._gram, self.products, standard.totals
        )
        decomposition = decompose_matrix(R, targets, norms, self._free, standard.totals)
        return decomposition._replace(rounding=rounding)

    def left_blocks(self, spectrum: Spectrum) -> Iterator[tuple[slice, Floats]]:
        """U, by blocks of rows."""
        return self._images(spectrum.expand(np.diag(1 / spectrum.values)))

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The live columns of a dense B, by blocks of rows."""
        assert self.rows is not None
        offset, multipliers, live = self._offset(), self.standard.multipliers, self._live
        for rows, block in self.rows.by_rows():
            block -= offset
            block *= multipliers
            block *= self.rows.roots[rows, None]
            yield rows, block if len(live) == len(offset) else block[:, live]

    def _images(self, vectors: Floats) -> Iterator[tuple[slice, Floats]]:
        """B·vectorsᵀ, by blocks of rows."""
        assert self.rows is not None
        vectors = np.ascontiguousarray((vectors * self.standard.multipliers).T)
        centre = self._offset() @ vectors
        for rows, block in self.rows.by_rows():
            image = block @ vectors
            image -= centre
            image *= self.rows.roots[rows, None]
            yield rows, image

    def _offset(self) -> Floats:
        """The means, less the origin of the rows."""
        assert self.rows is not None
        moments, p = self._moments, len(self.rows.origin)
        offset = (moments._origin[:p] - self.rows.origin) + moments._offset[:p]
        return offset * self.standard.fit_intercept

    @cached_property
    def eigen_spectrum(self) -> Spectrum | None:
        """The spectrum, if the Gram matrix's eigenvectors keep enough of its digits."""
        if self._free is not None:
            return None
        diagonal = self._gram.diagonal()
        if (diagonal < CLEAR_EIGENVALUE * diagonal.max(initial=0.0)).any():
            return None  # the largest column's rounding drowns the least
        values, vectors, doubtful = split_eigenvectors(self._gram, 0.0)
        if len(doubtful):
            # They may be dropped only if the rows show them to be null, even for the least column.
            noise = 10 * RANK_TOLERANCE * np.sqrt(diagonal.min())
            if self.rows is None:
                return None
            squares = [squared_norms(part.T) for _, part in self._images(self.scatter(doubtful))]
            if np.sum(squares, axis=0).max() > noise**2:
                return None
        left = vectors.T / values
        expand, image = expand_by(self.scatter(vectors)), (vectors, self._gram, left)
        return Spectrum(values, self.products @ left, expand, image, None, gram_condition(values))

    def _gram_triangle(self) -> tuple[Floats, Floats]:
        """What `Rows.triangle` would give for B, as far as the Gram matrix knows it."""
        norms = np.sqrt(self._gram.diagonal())
        equilibrated = self._gram / norms / norms[:, None]
        # Its `info` says only that the rank is not full.
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(equilibrated, tol=_LEAST_PIVOT)
        factor, pivots = np.triu(factor[:rank]), pivots - 1
        targets = (self.products / norms)[:, pivots[:rank]]
        if rank:  # SciPy 1.13 refuses an empty system
            targets = scipy.linalg.solve_triangular(factor[:, :rank], targets.T, trans="T").T
        return self.scatter(factor[:, np.argsort(pivots)] * norms), targets

    def scatter(self, values: Floats) -> Floats:
        """From the live columns to all of X's."""
        full = np.zeros((*values.shape[:-1], len(self.standard.scales)))
        full[..., self._live] = values
        return full


def _gram_rounding(
    live: Any,
    n_free: int,
    gram: Floats,
    products: Floats,
    totals: Floats,
    solutions: Floats,
    penalties: Floats,
) -> Floats:
    """What the objective may hide in the digits, and the directions, that the moments lack."""
    solutions = solutions[:, live]
    diagonal = penalties[:, None] * (np.arange(len(live)) >= n_free)
    gradients = products - solutions @ gram - diagonal * solutions
    mass = np.sqrt(totals) + np.abs(solutions) @ np.sqrt(gram.diagonal())
    curvatures = diagonal + EPSILON * gram.diagonal()
    return EPSILON * mass**2 + squared_norms(gradients / np.sqrt(curvatures))
