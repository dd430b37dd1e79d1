"""Exact leave-one-out errors for a grid of penalties, from one pass over the left vectors."""

from collections.abc import Iterator

import numpy as np

from .._base.threads import split
from .._base.types import Floats, Integers
from .spectrum import EPSILON, Spectrum
from .standard_form import BLOCK_VALUES, squared_norms
from .tall import TallForm
from .wide import WideForm

_LEAST_SLACK = 1e-12


def leave_one_out(
    form: TallForm | WideForm, spectrum: Spectrum, alphas: Floats, out: Floats | None = None
) -> tuple[Floats, Floats]:
    """The mean squared errors, of shape (T, L), and the mean squared residuals of least squares.

    A row's residual and its slack 1 − h are those of least squares, plus what the penalty takes
    back from each component. Summed that way, neither cancels as the penalty vanishes.
    Zeros of shape (n, T, L) in `out` become the standard form's errors.
    """
    rows, fit_intercept = form.rows, form.standard.fit_intercept
    assert rows is not None
    penalties = form.standard.penalties(alphas)
    scores, eigenvalues = spectrum.scores, spectrum.values[:, None] ** 2
    removed = penalties / (eigenvalues + penalties)
    saturated = len(eigenvalues) + fit_intercept >= rows.count
    noise = np.inf if saturated else max(16 * EPSILON * spectrum.condition, _LEAST_SLACK)
    sums, floors = np.zeros((len(scores), len(penalties))), np.zeros(len(scores))

    def record(places: Integers, *terms: Floats) -> None:
        for targets, grid, errors in _errors(scores, *terms):
            sums[targets, grid] += np.einsum("itl,itl->tl", errors, errors)
            if out is not None:
                out[places, targets, grid] = errors

    for part, left in form.left_blocks(spectrum):
        places = np.arange(part.start, part.start + len(left))
        residuals = rows.targets[:, part] - scores @ left.T
        slack = 1 - fit_intercept * rows.shares[part] - squared_norms(left)
        exact = slack < noise
        if exact.any():
            # Least squares fits these rows exactly, so the penalty cancels out of their errors.
            if len(eigenvalues):
                ratios = relative_removal(spectrum.values, penalties).T
                zeros = np.zeros((len(scores), np.count_nonzero(exact)))
                record(places[exact], left[exact], zeros, zeros[0], ratios)
            left, residuals, slack = left[~exact], residuals[:, ~exact], slack[~exact]
        record(places[~exact], left, residuals, slack, removed)
        floors += squared_norms(residuals)
    return sums, floors


def relative_removal(values: Floats, penalties: Floats) -> Floats:
    """a / (dᵢ + a) over its largest value, of shape (L, r). It has a limit at a = 0."""
    return (values[-1] ** 2 + penalties[:, None]) / (values**2 + penalties[:, None])


def _errors(
    scores: Floats, left: Floats, residuals: Floats, slack: Floats, removed: Floats
) -> Iterator[tuple[slice, slice, Floats]]:
    """Some rows' e / (1 − h), by blocks of targets and penalties."""
    (n_rows, rank), n_alphas = left.shape, removed.shape[1]
    for grid in split(n_alphas, 1024 if n_rows else n_alphas):
        shares = removed[:, grid.start : grid.stop]
        slacks = (left * left) @ shares
        slacks += slack[:, None]
        for group in split(len(scores), BLOCK_VALUES // (max(n_rows, rank, 1) * len(grid)) + 1):
            targets = slice(group.start, group.stop)
            taken = scores[targets].T[:, :, None] * shares[:, None, :]
            errors = left @ taken.reshape(rank, len(group) * len(grid))
            errors = errors.reshape(n_rows, len(group), len(grid))
            errors += residuals[targets].T[:, :, None]
            errors /= slacks[:, None, :]
            yield targets, slice(grid.start, grid.stop), errors
