"""Ridge regression on rows that come and go: the summary that stands for them, and its solution.

With Z the rows of [X, y], centred if there is an intercept and scaled by their weights' roots:

    factor  (p, p + 1)  the first p rows of the triangular factor of ZᵀZ + αI, so [R, z]: Rw = z
    stats   (3, p + 1)  the columns' means as ORIGIN + OFFSET, zero without an intercept, and in
                        SQUARES the diagonal of ZᵀZ
    peaks   (2, p + 1)  the largest that SQUARES and R's squared diagonal have been. Taking rows
                        away leaves rounding errors in proportion to these

Rows enter by orthogonal transformations, so the condition number is never squared.
"""

import math

import numpy as np
import scipy.linalg

from .._base import lapack
from .._base.types import Booleans, Floats
from .._native.core import is_rounding
from ._cholesky import SMALLEST, downdate, in_place, inlined, inner, span, update

ORIGIN, OFFSET, SQUARES = range(3)

_SUSPECT_PIVOT = 1e-8  # of its column's norm: below this the singular values decide the rank
_RANK_TOLERANCE = 1e-12
# Rounding gives a component whose singular value is s a false score of about ε‖residual‖ / s.
# That matters only for a weak component, and its score must then be so many times larger.
_WEAK_PIVOT = 1e-6
_LEAST_SCORE = 500 * float(np.finfo(np.float64).eps)
_NARROW_SPREAD = 1e-14  # of a column's mean: well above any that `is_rounding` would reject
_PANEL_COLUMNS = 16
_NEAR_COLUMNS = 32


def rows_per_call(factor: Floats) -> int:
    """How many rows compiled code may absorb between two chances for Ctrl-C."""
    return 2**25 // (factor.size + 100) + 1


@inlined
def clear(factor: Floats, stats: Floats, peaks: Floats, alpha: float) -> None:
    """Make the summary that of no rows."""
    for j in span(0, stats.shape[1]):
        stats[ORIGIN, j] = stats[OFFSET, j] = stats[SQUARES, j] = peaks[0, j] = peaks[1, j] = 0.0
    for k in range(len(factor)):
        for j in span(0, factor.shape[1]):
            factor[k, j] = 0.0
        factor[k, k] = math.sqrt(alpha)


@inlined
def absorb(
    factor: Floats, stats: Floats, held: float, row: Floats, weight: float, centre: bool
) -> bool:
    """Add a row to rows of total weight `held`, or with a negative weight take it away.

    The row is used up. False, with the summary spoilt, if no valid factor is left.
    """
    if centre:
        weight *= move_means(stats, held, row, weight)
    scale, sign = math.sqrt(abs(weight)), math.copysign(1.0, weight)
    for j in span(0, len(row)):
        row[j] *= scale
        stats[SQUARES, j] += sign * row[j] * row[j]
    if weight < 0:
        return downdate(factor, row, True)
    update(factor, row)
    return True


@in_place
def absorb_rows(
    factor: Floats, stats: Floats, held: float, rows: Floats, weights: Floats, centre: bool
) -> float:
    """`absorb` each row. Returns the weight then held, or NaN if no valid factor is left."""
    for i in range(len(rows)):
        if weights[i] == 0:
            continue
        if held + weights[i] <= 0 or not absorb(factor, stats, held, rows[i], weights[i], centre):
            return math.nan
        held += weights[i]
    return held


@inlined
def fade(factor: Floats, stats: Floats, decay: float) -> None:
    """Multiply every row's weight by `decay`."""
    root = math.sqrt(decay)
    for k in range(len(factor)):
        for j in span(k, factor.shape[1]):
            factor[k, j] *= root
    for j in span(0, stats.shape[1]):
        stats[SQUARES, j] *= decay


@inner
def move_means(stats: Floats, held: float, row: Floats, weight: float) -> float:
    """Welford's step: centre the row on the old means, move them, and return their share."""
    kept, added = held / (held + weight), weight / (held + weight)
    for j in span(0, len(row)):
        origin, offset, value = stats[ORIGIN, j], stats[OFFSET, j], row[j]
        row[j] = (value - origin) - offset
        # Counting from the heavier side keeps a far-away light one from costing precision.
        if added > 0.5:
            origin, offset = value, -kept * row[j]
        else:
            offset += added * row[j]
        # The origin follows the data, and the offset keeps what that sum rounds away.
        stats[ORIGIN, j] = origin + offset
        stats[OFFSET, j] = offset - (stats[ORIGIN, j] - origin)
    return kept


@inner
def larger(a: float, b: float) -> float:
    """`max`, which is slower to compile."""
    return a if a > b else b


@inlined
def raise_peaks(factor: Floats, stats: Floats, peaks: Floats) -> None:
    for j in span(0, stats.shape[1]):
        peaks[0, j] = larger(peaks[0, j], stats[SQUARES, j])
    for j in span(0, len(factor)):
        peaks[1, j] = larger(peaks[1, j], factor[j, j] * factor[j, j])


@inlined
def has_shrunk(factor: Floats, stats: Floats, peaks: Floats, alpha: float, limit: float) -> bool:
    """Whether a column of X, or the part that earlier ones do not explain, is far off its peak."""
    shrunk = False
    for j in span(0, len(factor)):
        shrunk |= limit * (stats[SQUARES, j] + alpha) < peaks[0, j]
        shrunk |= limit * factor[j, j] ** 2 < peaks[1, j]
    return shrunk


@inlined
def has_flattened(stats: Floats, peaks: Floats, limit: float) -> bool:
    """Whether y or all of X is far off its peak. Then so is Xᵀy, which no penalty props up."""
    total = peak = 0.0
    for j in span(0, stats.shape[1] - 1):
        total += stats[SQUARES, j]
        peak += peaks[0, j]
    return limit * total < peak or limit * stats[SQUARES, -1] < peaks[0, -1]


@inner
def may_hold_rounding(factor: Floats, stats: Floats, held: float) -> bool:
    """Whether a column might vary by rounding alone, and yet not be drowned by the penalty."""
    found = False
    for j in span(0, len(factor)):
        squares, narrow = stats[SQUARES, j], held * (_NARROW_SPREAD * stats[ORIGIN, j]) ** 2
        found |= ((_RANK_TOLERANCE * factor[j, j]) ** 2 < squares) & (squares < narrow)
    return found


@inlined
def intercept_of(stats: Floats, coef: Floats) -> float:
    intercept = stats[ORIGIN, -1]
    for j in span(0, len(coef)):
        intercept -= stats[ORIGIN, j] * coef[j]
    return intercept


def _dot(factor: Floats, k: int, coef: Floats, start: int) -> float:
    total = 0.0
    for j in span(start, len(coef)):
        total += factor[k, j] * coef[j]
    return total


_vector_dot = inner(_dot, "reassoc")  # the other kernels depend on the order of their sums


@inlined
def back_substitute(factor: Floats, stats: Floats, coef: Floats) -> bool:
    """Solve Rw = z into `coef`. False if rounding may rule it, other than by a column of zeros."""
    p = len(factor)
    sound = True
    for k in range(p - 1, -1, -1):
        pivot, rest, squares = factor[k, k], factor[k, p], stats[SQUARES, k]
        if pivot * pivot < _WEAK_PIVOT**2 * squares:
            sound &= pivot * pivot >= _SUSPECT_PIVOT**2 * squares
            sound &= (rest * pivot) ** 2 / squares >= _LEAST_SCORE**2 * stats[SQUARES, p]
        far = k + _NEAR_COLUMNS if k + _NEAR_COLUMNS < p else p
        if far < p:
            rest -= _vector_dot(factor, k, coef, far)
        # The newest coefficients last and one by one, so that most of the sum need not wait.
        for back in span(1, far - k):
            j = np.uintp(far) - back
            rest -= factor[k, j] * coef[j]
        coef[k] = rest * (1 / pivot) if pivot >= SMALLEST else 0.0
    return sound


def solve(factor: Floats, stats: Floats, held: float, count: int) -> Floats:
    """The coefficients; of least norm where the equilibrated columns are dependent."""
    coef, squares = np.empty(len(factor)), stats[SQUARES, :-1]
    flat = is_rounding(stats[ORIGIN, :-1], squares / (held or 1.0), count) & (squares > 0)
    if flat.any():
        return _solve_without(flat, factor, stats, held, count)
    if back_substitute(factor, stats, coef):
        return coef
    norms = np.linalg.norm(factor[:, :-1], axis=0)
    used = np.flatnonzero(norms)
    if not len(used):  # SciPy 1.13 refuses an empty matrix
        return coef
    used = used[np.argsort(-norms[used])]  # QR keeps small rows' digits if large ones come first
    left, values, right = scipy.linalg.svd(factor[:, used] / norms[used], full_matrices=False)
    scores = factor[:, -1] @ left
    kept = values > _RANK_TOLERANCE * values[:1]
    residual = math.sqrt(abs(stats[SQUARES, -1] - scores[kept] @ scores[kept]))
    kept &= (values > _WEAK_PIVOT) | (np.abs(scores) * values >= _LEAST_SCORE * residual)
    if not kept.all():
        basis, triangle = scipy.linalg.qr((right[kept] * norms[used]).T, mode="economic")
        steps = scores[kept] / values[kept]
        coef[used] = basis @ scipy.linalg.solve_triangular(triangle, steps, trans="T")
    return coef


def _solve_without(
    columns: Booleans, factor: Floats, stats: Floats, held: float, count: int
) -> Floats:
    """`solve`, with some columns left out."""
    coef, others = np.zeros(len(factor)), np.append(~columns, True)
    if not columns.all():
        # Their rows still hold part of the other columns.
        smaller, rows = factor[np.ix_(~columns, others)], factor[np.ix_(columns, others)]
        for row in rows:
            update(smaller, row)
        coef[~columns] = solve(smaller, np.ascontiguousarray(stats[:, others]), held, count)
    return coef


def absorb_block(
    factor: Floats, stats: Floats, held: float, rows: Floats, weights: Floats, centre: bool
) -> float:
    """`absorb_rows` by LAPACK, for weights that are not negative."""
    weight = float(weights.sum())
    if not weight:
        return held
    stacked = np.zeros((len(rows) + 1, rows.shape[1]), order="F")
    block = stacked[:-1]
    block[:] = rows
    if centre:
        stacked[-1] = _merge_means(stats, held, _centre(block, weights), weight)
    block *= np.sqrt(weights)[:, None]
    stats[SQUARES] += np.einsum("ij,ij->j", stacked, stacked)
    factor[:] = _stack(factor, stacked, triangular=0)
    return held + weight


def _centre(block: Floats, weights: Floats) -> Floats:
    """Centre the rows in place, and return their means as an origin and an offset."""
    origin = block[np.argmax(weights)].copy()
    block -= origin
    offset = np.einsum("i,ij->j", weights / weights.sum(), block)
    block -= offset
    return np.array([origin, offset])


def _merge_means(stats: Floats, held: float, means: Floats, weight: float) -> Floats:
    """`move_means` for a block. Returns the row that stands for the distance between the means."""
    heavy, light = (stats, means) if held >= weight else (means, stats)
    step = (light[ORIGIN] - heavy[ORIGIN]) + (light[OFFSET] - heavy[OFFSET])
    share = min(held, weight) / (held + weight)
    origin, offset = heavy[ORIGIN].copy(), heavy[OFFSET] + share * step
    stats[ORIGIN] = origin + offset
    stats[OFFSET] = offset - (stats[ORIGIN] - origin)
    return math.sqrt(share * max(held, weight)) * step


def penalised(factor: Floats, alpha: float) -> Floats:
    """A copy of the factor with `alpha` added to its penalty, in O(p³)."""
    penalty = np.zeros(factor.shape, order="F")
    np.fill_diagonal(penalty, math.sqrt(alpha))
    return np.ascontiguousarray(_stack(factor, penalty, triangular=len(factor)))


def _stack(factor: Floats, rows: Floats, triangular: int) -> Floats:
    """The factor of `factor` on top of `rows`, of which the last `triangular` are a triangle."""
    size = factor.shape[1]
    square = np.zeros((size, size), order="F")
    square[:-1] = factor
    panel = min(_PANEL_COLUMNS, size)
    square, *_ = lapack.call(
        "dtpqrt", triangular, panel, square, rows, overwrite_a=True, overwrite_b=True
    )
    square *= np.copysign(1.0, square.diagonal())[:, None]
    return square[:-1]
