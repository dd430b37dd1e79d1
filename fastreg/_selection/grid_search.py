"""Apply the rules of `grids` to one cross-validation."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Booleans, Floats
from .._data.data import count_rows
from .._data.moments import Moments
from .._native import core
from .._paths.problem import Problem
from . import grids as rules
from .grids import Curvature, Curves, Unpenalised
from .least_squares import explained_by_least_squares

# Separable classes gain for ever as alpha falls, so under this share of the null deviance the gain
# of a loss other than squared error does not count.
_LEAST_GAIN = 1e-4


class Tried(NamedTuple):
    """The first pass over some targets' grids. Each array has a leading target axis."""

    targets: range
    l1_ratio: float
    grids: Floats
    deviance: Floats  # held out: (T, folds, L)
    finished: Booleans  # whether patience lasted to the grid's end
    r2: Floats  # the whole data's, at each grid's two ends
    null: Floats  # the deviance to which that refers,
    curvature: Floats  # and the loss's second derivative there


class GridSearch:
    """`moments` are those of all rows, if the folds were solved on moments."""

    def __init__(self, problem: Problem, design: core.Prepared, moments: Moments | None) -> None:
        data, self.settings, n_rows, n_features, _ = problem
        self.design, self.moments = design, moments
        self.shape = n_rows if isinstance(data, Moments) else count_rows(data), n_features
        # Each is found once. `cached_property` has a lock that all threads' instances would share.
        self._found: dict[str, Any] = {}

    def longer_grids(
        self, first: Tried, score: Callable[[Floats, bool], Floats]
    ) -> dict[int, Floats]:
        """The new grid of each target that needs one, by its place in `first`.

        `score` gives the held-out deviances on grids that are padded with NaN. It is told whether
        they go on below the last ones.
        """
        _, l1_ratio, grids, deviance, finished, r2, null, scales = first
        first_training, last_training = (1 - r2.T) * null
        make_curves = functools.partial(Curves.of, n_rows=self.shape[0])
        if self.settings.loss and not self.settings.outcome.traits.has_pieces:
            make_curves = functools.partial(make_curves, rounding=_LEAST_GAIN)
        curves = make_curves(grids, deviance, null)
        above = rules.may_gain_above(curves, first_training, l1_ratio)
        unpenalised = self._unpenalised(first.targets, null)
        independence = 1.0 if unpenalised is None else unpenalised.independence
        falls = finished & rules.is_still_falling(curves)
        held = finished & rules.is_held_back(
            curves, last_training, unpenalised, l1_ratio,
            lambda: self._curvature(scales), self.shape,
        )  # fmt: skip
        tried = {int(t): (grids[t], deviance[t]) for t in np.flatnonzero(above | falls | held)}

        def curves_of(t: int) -> Curves:
            return make_curves(*tried[t], null[t])

        def first_above(t: int) -> Floats:
            return rules.probes_above(float(grids[t, 0]), self._curvature(scales[t]))

        def first_below(t: int) -> Floats:
            last, error = float(grids[t, -1]), float(curves.mean[t, -1])
            if not held[t]:
                return rules.next_decade(last)
            curvature = self._curvature(scales[t])
            return rules.probes_below(last, error, l1_ratio, curvature, independence)

        def probe(probes: dict[int, Floats], are_below: bool) -> list[int]:
            probes = {t: alphas for t, alphas in probes.items() if len(alphas)}
            if probes:
                errors = score(padded_grids(probes, len(grids)), are_below)
                for t, new in probes.items():
                    alphas = np.concatenate([tried[t][0], new])
                    both, order = np.hstack([tried[t][1], errors[t, :, : len(new)]]), -alphas
                    tried[t] = -np.sort(order), both[:, order.argsort()]
            return list(probes)

        probe({t: first_above(t) for t in tried if above[t]}, False)
        probed = probe({t: first_below(t) for t in tried if falls[t] or held[t]}, True)
        while probed:
            falling = [t for t in probed if rules.is_still_falling(curves_of(t))]
            probed = probe({t: rules.next_decade(tried[t][0][-1]) for t in falling}, True)
        longer = {t: rules.longer_grid(grids[t], curves_of(t)) for t in tried}
        return {t: grid for t, grid in longer.items() if grid is not None}

    def _unpenalised(self, targets: range, null: Floats) -> Unpenalised | None:
        if (fit := self.least_squares()) is None:
            return None
        explained, pivots = fit
        own = explained.reshape(-1, self.settings.n_vectors)[targets.start : targets.stop]
        least = np.maximum(null - own.sum(axis=1), 0)
        return Unpenalised(least, len(pivots), pivots.min(initial=1) ** 2)

    def least_squares(self) -> tuple[Floats, Floats] | None:
        settings, (n_rows, n_features) = self.settings, self.shape
        # Under bounds, or with few rows, least squares promises more than any alpha gives.
        if self.moments is None or settings.lower is not None or n_rows < 2 * n_features:
            return None
        if "fit" not in self._found:
            given = self.moments, settings.fit_intercept, settings.column_factors
            self._found["fit"] = explained_by_least_squares(*given)
        return self._found["fit"]

    def _curvature(self, scale: Any) -> Curvature:
        if "curvature" not in self._found:
            self._found["curvature"] = self._curvature_of_squared_error()
        return self._found["curvature"].times(scale)

    def _curvature_of_squared_error(self) -> Curvature:
        settings, (squares, variances) = self.settings, self.design.squares_and_variances()
        factors = settings.factors
        factors = np.ones_like(squares) if factors is None else factors[:: settings.n_vectors]
        with np.errstate(over="ignore", under="ignore"):
            if settings.standardize:
                squares = squares / np.where(variances > 0, variances, 1.0)
            return Curvature.of(squares, factors)


def padded_grids(grids: dict[int, Floats], n_targets: int) -> Floats:
    """A row for every target, of NaN where it has no alphas."""
    padded = np.full((n_targets, max(map(len, grids.values()))), np.nan)
    for target, alphas in grids.items():
        padded[target, : len(alphas)] = alphas
    return padded
