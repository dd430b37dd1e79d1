"""The rules for the default grids of cross-validation and stability selection.

Two or three decades below alpha_max can miss the best alpha by many more: the L2 term does not
scale with y as alpha_max does, and columns on a small scale enter long after those on a large one.
The core lengthens a grid at whose end the training rows show a column to be held back. What only
the folds can show takes three more steps, of which most problems need only the first:

1. `may_gain_above`, `is_still_falling` and `is_held_back` judge whether to look outside the grid;
2. the folds are scored at a few alphas there, from `probes_above`, `next_decade` and
   `probes_below`;
3. if one of those is clearly better, `longer_grid` gives the grid to start again on.

Nothing here knows the loss. A deviance is per unit of weight, and grids fall.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Booleans, Floats, Integers
from .._native.core import mean_and_standard_error

_CLEAR_ERRORS = 0.5  # a gain is clear if it is this many standard errors of the folds' differences,
_CLEAR_SHARE = 0.05  # or this share of the deviance,
_ROUNDING = 1e-13  # but never below this share of the null deviance
_WORST = 1e302  # stands for a deviance that overflowed, or was not measured
_HALVINGS_AHEAD = 4  # of alpha, over which a falling curve is extrapolated
_INTERPOLATING = 0.1  # the training deviance, over the held-out one, that leaves nothing to fit
# The L2 term over a column's curvature: where it crushes every fit, where it holds back the
# column, where it may hold back a contrast of correlated columns, and where it no longer matters.
_L2_NULL, _L2_COLUMN, _L2_CONTRAST, _L2_NONE = 100, 0.1, 1e-3, 1e-4
_L1_NONE = 1e-3  # the correlation needed to enter at which the L1 term no longer matters
_PROBES_PER_DECADE = 3
_LEAST_PROBE_DECADES = 2
_MOST_DECADES = 30  # a longer grid would be too coarse, so it loses some of its flat end
_LEAST_ALPHA, _MOST_ALPHA = 1e-300, 1e300


class Curvature(NamedTuple):
    """The loss's second derivative along the penalised columns, in the units of the penalty.

    With h a column's second derivative at the null fit, on the scale on which it is penalised,
    and f its factor, these are the least h / f², the least h / f and the sum of h / f. The sum
    bounds the largest eigenvalue. Constant columns do not count.
    """

    least_l1: float
    least_l2: float
    total_l2: float

    @classmethod
    def of(cls, second_derivatives: Floats, factors: Floats) -> "Curvature":
        counts = (second_derivatives > 0) & (factors > 0) & (factors < np.inf)
        if not counts.any():
            return cls(1.0, 1.0, 1.0)
        l2 = second_derivatives[counts] / factors[counts]
        limited = np.clip(
            [(l2 / factors[counts]).min(), l2.min(), l2.sum()], _LEAST_ALPHA, _MOST_ALPHA
        )
        return cls(*limited.tolist())

    def times(self, scale: Any) -> "Curvature":
        """Under a loss whose own second derivative is `scale`, which may have a target axis."""
        return Curvature(*(np.maximum(value * scale, _LEAST_ALPHA) for value in self))


class Unpenalised(NamedTuple):
    """The fit at alpha = 0."""

    deviance: Floats  # on the training rows
    rank: int
    independence: float  # the least share of a column's curvature that earlier columns leave


class Curves(NamedTuple):
    """What the rules read from held-out deviances. Each field may have a leading target axis."""

    alphas: Floats
    deviance: Floats  # (folds, L); NaN is an alpha that was not tried
    mean: Floats
    best: Floats  # the least mean
    margin: Floats  # a smaller gain would not be clear
    least_gain: Floats  # and this one never counts

    @classmethod
    def of(
        cls,
        alphas: Floats,
        deviance: Floats,
        null_deviance: Floats,
        n_rows: int,
        rounding: float = _ROUNDING,
    ) -> "Curves":
        mean = np.fmin(deviance.mean(axis=-2), _WORST)
        best = mean.min(axis=-1)
        # A gain g between two close fits has a standard error of about 2 √(g·best / n).
        margin = best * min(4 * _CLEAR_ERRORS**2 / n_rows, _CLEAR_SHARE)
        least = np.maximum(margin / 10, rounding * null_deviance)
        return cls(alphas, deviance, mean, best, np.maximum(margin, least), least)

    def is_beaten_by(self, deviance: Floats) -> Booleans:
        return deviance < self.best - self.margin


def may_gain_above(curves: Curves, first_training: Floats, l1_ratio: float) -> Booleans:
    """With an L1 term the grid starts at the null fit. Without, it may start anywhere.

    The training deviance rises with alpha, and the held-out one is hardly ever below it.
    """
    return curves.is_beaten_by(first_training) & (l1_ratio == 0)


def is_still_falling(curves: Curves) -> Booleans:
    """Whether the curve's fall, fading as it has, would give a clear gain."""
    halvings = np.log2(curves.alphas[..., -2] / curves.alphas[..., -1])
    # On a fine grid, one step would show mostly the solver's tolerance.
    width = curves.mean.shape[-1]
    steps = int(np.clip(np.round(1 / halvings.max()), 1, max((width - 1) // 2, 1)))
    last, before, first = (curves.mean[..., max(-1 - k * steps, -width)] for k in range(3))
    fall, earlier = before - last, first - before
    with np.errstate(all="ignore"):  # the sum of a geometric series, in such falls
        series = np.where((earlier > fall) & (fall > 0), fall / (earlier - fall), np.inf)
    to_come = np.minimum(_HALVINGS_AHEAD / (steps * halvings), series)
    return curves.is_beaten_by(last - to_come * fall)


def is_held_back(
    curves: Curves,
    last_training: Floats,
    unpenalised: Unpenalised | None,
    l1_ratio: float,
    curvature: Callable[[], Curvature],
    shape: tuple[int, int],
) -> Booleans:
    """Whether the curve may be flat at its end only because the penalty holds some columns back.

    Give `unpenalised` where it is cheap to know, and has rows to spare. `curvature` may cost a
    pass over X, so it is called only if needed.
    """
    last, (n_rows, n_columns) = curves.mean[..., -1], shape
    if unpenalised is not None:
        least, rank, _ = unpenalised
        # Held-out rows gain less from a weaker penalty than training rows do, and no fit predicts
        # the noise, whose estimate is lowered here by half its standard error.
        by_training = last * (least / np.maximum(last_training, _LEAST_ALPHA))
        irreducible = least * (n_rows - np.sqrt(rank / 2)) / (n_rows - rank)
        return curves.is_beaten_by(np.maximum(by_training, irreducible))
    has_room = last_training > _INTERPOLATING * last
    if not has_room.any():
        return has_room
    least_l1, least_l2, _ = curvature()
    alpha = curves.alphas[..., -1]
    at_best = np.take_along_axis(curves.alphas, curves.mean.argmin(axis=-1)[..., None], axis=-1)
    is_level = (at_best[..., 0] <= 10 * alpha) | (last <= curves.best + curves.margin)
    by_l2 = alpha * (1 - l1_ratio) > least_l2 * np.where(is_level, _L2_CONTRAST, _L2_COLUMN)
    # The weakest column may not yet have had its chance: among many, it must stand out from noise.
    score = np.where(is_level & (n_rows >= 2 * n_columns), 1, 4 * np.log(2 * n_columns))
    by_l1 = alpha * l1_ratio > np.sqrt(least_l1) * np.sqrt(score / n_rows * last)
    return np.asarray(has_room & (by_l1 | by_l2))


def probes_above(first: float, curvature: Curvature) -> Floats:
    """Alphas above a ridge grid's first, over the range in which the fit changes."""
    lowest = max(first, _L2_NONE * curvature.least_l2)
    return _probes(first, max(_L2_NULL * curvature.total_l2, 10 * first), lowest)


def probes_below(
    last: float, deviance: float, l1_ratio: float, curvature: Curvature, independence: float = 1.0
) -> Floats:
    """Alphas below a grid's last, which has this deviance, until no column is held back."""
    highest, lowest = last, last / 10**_LEAST_PROBE_DECADES
    if l1_ratio < 1:
        highest = min(highest, _L2_NULL * curvature.total_l2 / (1 - l1_ratio))
        lowest = min(lowest, _L2_NONE * independence * curvature.least_l2 / (1 - l1_ratio))
    if l1_ratio > 0 and deviance > 0:
        least_norm = (independence * curvature.least_l1) ** 0.5
        lowest = min(lowest, _L1_NONE * least_norm * deviance**0.5 / l1_ratio)
    return _probes(last, highest, lowest)


def next_decade(last: float) -> Floats:
    """Alphas that follow a falling curve. They are the dearest to solve, so there are few."""
    return _probes(last, last, last / 10)


def _probes(origin: float, highest: float, lowest: float) -> Floats:
    """Whole steps from `origin`, so that rounding in the curvature does not move them."""
    ends = np.log10(np.clip([highest, lowest], _LEAST_ALPHA, _MOST_ALPHA)) - np.log10(origin)
    high, low = np.round(_PROBES_PER_DECADE * ends)
    steps = np.arange(high, low - 1, -1)
    return np.asarray(10 ** (np.log10(origin) + steps[steps != 0] / _PROBES_PER_DECADE))


def longer_grid(grid: Floats, curves: Curves) -> Floats | None:
    """A grid of the same size, if one target's `curves`, on it and beyond it, call for one."""
    alphas, deviance, mean, best, _, least_gain = curves
    inside = np.where((alphas <= grid[0]) & (alphas >= grid[-1]), mean, np.inf).argmin()
    with np.errstate(invalid="ignore"):  # where a fold's deviance overflowed
        _, error = mean_and_standard_error(deviance[:, [inside]] - deviance[:, [mean.argmin()]])
    clear = np.fmin(_CLEAR_ERRORS * error[0], _CLEAR_SHARE * best)
    if mean[inside] <= best + max(clear, least_gain):
        return None
    if alphas[mean.argmin()] > grid[0]:  # up to the null fit, since alpha_1se may lie there
        first = float(alphas[0])
        return np.geomspace(first, max(grid[-1], first / 10.0**_MOST_DECADES), len(grid))
    # A decade past the minimum, or past where the curve has all but reached it.
    last = float(max(alphas[np.argmax(mean <= best + least_gain)] / 10, alphas[-1]))
    return np.geomspace(min(grid[0], last * 10.0**_MOST_DECADES), last, len(grid))


def require_first_alphas(lengths: Any) -> None:
    if not np.all(lengths):
        raise ValueError("max_features is passed at the first of the alphas: raise one of them")


def selection_size(n_penalised: int, most_selected: float) -> float:
    """The q at which a threshold of 0.9 expects one false selection, if a half can reach it."""
    return float(max(min(np.sqrt(0.8 * n_penalised), 0.75 * most_selected), 1))


def stability_grid(
    alpha_max: float, n_alphas: int, size: float, pilots: Sequence[tuple[Floats, Integers]]
) -> Floats:
    """A grid that ends where half-samples select `size` columns on average.

    Each pilot is a half-sample's alphas, and how many penalised columns it selects at each.
    """
    knots = np.unique(np.concatenate([alphas for alphas, _ in pilots]))[::-1]
    sizes = [
        np.interp(-np.log(knots), -np.log(alphas), np.maximum.accumulate(counts))
        for alphas, counts in pilots
    ]
    mean = np.mean(sizes, axis=0)
    # Where fewer columns ever enter, a decade past the last of them.
    last = knots[mean <= size][-1] if mean[-1] > size else knots[mean.argmax()] / 10
    # Halves of noise select at larger alphas than the whole data do.
    first = alpha_max if alpha_max > 1.25 * last else max(knots[0], 1.25 * last)
    return np.geomspace(last, first, n_alphas)[::-1].copy()
