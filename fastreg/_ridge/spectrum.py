"""The singular value decomposition of the standard form, and the careful way to reach it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from .._base import lapack
from .._base.types import Booleans, Floats
from .standard_form import squared_norms

EPSILON = float(np.finfo(np.float64).eps)
RANK_TOLERANCE = 1e-12  # a column this close to the span of others, for its norm, depends on them
CLEAR_EIGENVALUE = 1e-8  # of the largest: below it a Gram matrix keeps too few digits
_PREFERENCE = 7.0  # the log of the most that a large column is favoured by as a pivot
_GRADED = 1e6  # the ratio of column norms from which only Jacobi's method keeps the small ones


class Spectrum(NamedTuple):
    """B = U diag(values) Vᵀ, without its null space. Coordinates t stand for u = V·t."""

    values: Floats  # (r,), falling
    scores: Floats  # (T, r): Uᵀb
    expand: Callable[[Floats], Floats]  # rows of t to rows of u; wide data never forms V
    image: tuple[Floats, Floats, Floats]  # factors of VᵀBᵀU, the middle one from the data
    left: Floats | None  # U, unless it is left to be made from the rows
    condition: float  # by how much rounding in U has grown

    def coordinates(self, penalties: Floats) -> Floats:
        """The solutions at `penalties`, which broadcast against the targets."""
        return self.scores * (self.values / (self.values**2 + penalties[..., None]))

    def gaps(self, coordinates: Floats, penalties: Floats) -> Floats:
        """gᵀ(BᵀB + aI)⁻¹g for the gradient g that the data give: the gap at the best dual point."""
        first, data, last = self.image
        residuals = self.scores - coordinates @ first @ data @ last
        gradients = self.values * residuals - penalties[:, None] * coordinates
        return squared_norms(gradients / np.sqrt(self.values**2 + penalties[:, None]))


class Unpenalised:
    """Columns that are projected out of a problem, and fitted once the others are known."""

    def __init__(self, free: Booleans, columns: Floats, targets: Floats) -> None:
        self.free = free
        spectrum = orthogonal_spectrum(columns, targets, np.linalg.norm(columns, axis=0))
        assert spectrum.left is not None
        self.basis = spectrum.left
        self._scores = spectrum.scores
        self._inverse = spectrum.expand(np.diag(1 / spectrum.values))

    def project(self, rows: Floats) -> Floats:
        return rows - rows @ self.basis @ self.basis.T

    def complete(self, solutions: Floats, overlap: Floats, targets: Any = slice(None)) -> None:
        """Fill in the free coefficients. `overlap` is basisᵀB."""
        solutions[:, self.free] = (self._scores[targets] - solutions @ overlap.T) @ self._inverse


def expand_by(basis: Floats) -> Callable[[Floats], Floats]:
    """t ↦ t·basis. Unlike a closure, it pickles."""
    return partial(_times, basis)


def _times(basis: Floats, coordinates: Floats) -> Floats:
    return coordinates @ basis


def split_eigenvectors(gram: Floats, size: float) -> tuple[Floats, Floats, Floats]:
    """The roots of the clear eigenvalues, falling, their vectors, and the other vectors, as rows.

    `size` is that of the entries before any cancellation.
    """
    eigenvalues, vectors = np.linalg.eigh(gram)
    eigenvalues, vectors = eigenvalues[::-1], np.ascontiguousarray(vectors.T[::-1])
    rank = np.count_nonzero(eigenvalues > CLEAR_EIGENVALUE * eigenvalues.max(initial=size))
    return np.sqrt(eigenvalues[:rank]), vectors[:rank], vectors[rank:]


def gram_condition(values: Floats) -> float:
    return float(values[0] / values[-1]) ** 2 if len(values) else 1.0


def orthogonal_spectrum(matrix: Floats, targets: Floats, norms: Floats) -> Spectrum:
    """The spectrum of a dense matrix, whose rank is decided on its columns over their `norms`.

    Small singular values that come from small columns keep their digits. A column whose norm is
    given as zero is left out.
    """
    live = np.flatnonzero(norms)
    Q, R = matrix[:, :0], np.zeros((0, 0))
    if len(live) and len(matrix):  # SciPy 1.13 refuses an empty matrix
        Q, R, order = scipy.linalg.qr(matrix[:, live] / norms[live], mode="economic", pivoting=True)
        live = live[order]
    rank = np.count_nonzero(np.abs(R.diagonal()) > RANK_TOLERANCE)
    basis = np.zeros((rank, len(norms)))
    if rank in (0, len(live)):
        left, values, basis[:, live[:rank]] = _graded_svd(R[:rank, :rank] * norms[live[:rank]])
    else:
        square, row_space = _drop_null_space(R[:rank], norms[live])
        left, values, right = _graded_svd(square)
        basis[:, live] = right @ row_space
    left = Q[:, :rank] @ left
    condition = float(np.max(np.abs(basis) @ norms / values, initial=1.0))
    image = basis, matrix.T, left
    return Spectrum(values, targets @ left, expand_by(basis), image, left, condition)


def _drop_null_space(R: Floats, norms: Floats) -> tuple[Floats, Floats]:
    """A square matrix and orthonormal rows whose product is the trapezoid R times `norms`."""
    rank, log_range = len(R), np.log(norms.max() / norms.min())
    # Other columns are written as recipes of a basis, for which large columns are preferred.
    preference = (norms / norms.max()) ** (_PREFERENCE / max(log_range, _PREFERENCE))
    repivoted, chosen = scipy.linalg.qr(R * preference, mode="r", pivoting=True)
    repivoted /= preference[chosen]
    recipes = np.empty_like(R)
    recipes[:, chosen] = scipy.linalg.solve_triangular(repivoted[:, :rank], repivoted)
    # Otherwise the rounding of a large repeated column could stand in for a small real one.
    recipes[np.abs(recipes) < RANK_TOLERANCE] = 0.0
    # With the basis first, no reflection moves a small column's digits into a large one's row.
    Q, triangle = np.linalg.qr((recipes * norms).T[chosen])
    return R[:, chosen[:rank]] @ triangle.T, Q[np.argsort(chosen)].T


def _graded_svd(square: Floats) -> tuple[Floats, Floats, Floats]:
    norms = np.linalg.norm(square, axis=0)
    if len(square) and norms.max() > _GRADED * norms.min():
        values, left, right, scale, *_ = lapack.call("dgejsv", square, joba=0, jobr=0, jobp=0)
        return left, values * (scale[0] / scale[1]), right.T
    order = np.argsort(-norms)
    left, values, right = np.linalg.svd(square[:, order])
    return left, values, right[:, np.argsort(order)]


class Decomposition(NamedTuple):
    """A spectrum of the penalised columns, and what else a solution needs."""

    spectrum: Spectrum
    nulls: Floats  # each target's objective with only the unpenalised columns fitted
    complete: Callable[[Floats], None] | None = None  # fills in their coefficients
    rounding: Callable[[Floats, Floats], Floats] | None = None  # what moments add to a gap

    def solve(self, penalties: Floats) -> tuple[Floats, Floats]:
        """Each target's u at its own penalty, and its gap."""
        coordinates = self.spectrum.coordinates(penalties)
        solutions = self.spectrum.expand(coordinates)
        gaps = self.spectrum.gaps(coordinates, penalties)
        if self.complete:
            self.complete(solutions)
        return solutions, gaps + self.rounding(solutions, penalties) if self.rounding else gaps


def decompose_matrix(
    matrix: Floats, targets: Floats, norms: Floats, free: Booleans | None, totals: Floats
) -> Decomposition:
    """Decompose B, or any rotation of it and of the targets, whose ‖b‖² are `totals`."""
    if free is None:
        spectrum = orthogonal_spectrum(matrix, targets, norms)
        return Decomposition(_without_rounding(spectrum, norms, totals), totals)
    unpenalised = Unpenalised(free, matrix[:, free], targets)
    complete = partial(unpenalised.complete, overlap=unpenalised.basis.T @ matrix)
    rest = unpenalised.project(targets)
    nulls = np.maximum(totals - squared_norms(targets), 0.0) + squared_norms(rest)
    spectrum = orthogonal_spectrum(unpenalised.project(matrix.T).T, rest, norms * ~free)
    return Decomposition(_without_rounding(spectrum, norms, nulls), nulls, complete)


def _without_rounding(spectrum: Spectrum, norms: Floats, totals: Floats) -> Spectrum:
    """Take for 0 the scores that rounding in B could have made.

    It turns a left singular vector towards the residual by ε times its condition (Wedin 1973).
    Over a tiny singular value, that noise would become a huge coefficient.
    """
    values, scores, _, (basis, *_), *_ = spectrum
    residuals = np.sqrt(np.maximum(totals * (1 - 1e3 * EPSILON) - squared_norms(scores), 0))
    noise = np.outer(residuals, EPSILON * (np.abs(basis) @ norms) / values)
    return spectrum._replace(scores=np.where(np.abs(scores) > noise, scores, 0.0))


def cholesky(matrix: Floats, least_rcond: float, size: float = 0.0) -> Floats | None:
    """The upper, column-major factor of a symmetric matrix, if it is well conditioned."""
    try:
        factor: Any = np.linalg.cholesky(matrix.T).T  # unlike SciPy's, it releases the GIL
    except np.linalg.LinAlgError:
        return None
    norm = max(scipy.linalg.lapack.dlange("1", matrix.T), size)
    rcond, info = scipy.linalg.lapack.dpocon(factor, norm)
    return factor if not info and rcond >= least_rcond else None
