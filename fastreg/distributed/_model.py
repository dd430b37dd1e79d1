"""One set of training rows as this process sees it: its penalty, Newton steps and dual bounds."""

from typing import NamedTuple

import numpy as np

from .._base.threads import Scheduler
from .._base.types import Booleans, Floats
from .._data.moments import Moments
from .._families.outcome import GAUSSIAN
from .._native import core
from .._paths.options import Options
from .._paths.settings import Settings, make_settings

EPSILON = float(np.finfo(float).eps)
_NOISE = 32 * EPSILON  # of a correlation, relative to the terms that cancel in it
_MODEL_TOL = 1e-14  # a dual point is only as feasible as its quadratic model is solved
_MODEL_STEPS = 10_000


class Point(NamedTuple):
    """Coefficients, with the intercept last, at which a pass has evaluated the loss."""

    coef: Floats
    loss: float
    correlation: Floats


def by_position(options: Options, settings: Settings) -> Options:
    """The options without rows or names, for a solver that knows neither."""
    factors, groups, order = settings.column_factors, settings.feature_groups, settings.layout.order
    if groups is not None and factors is not None:
        factors = factors[np.unique(groups.of_column, return_index=True)[1]]
    bounds = None
    if settings.lower is not None and settings.upper is not None:
        places = slice(None) if order is None else np.argsort(order)
        bounds = settings.lower[places], settings.upper[places]
    return options._replace(
        alphas=settings.alphas, sample_weight=None, offset=None, penalty_factor=factors,
        feature_groups=None if groups is None else groups.of_column, bounds=bounds,
    )  # fmt: skip


class Model:
    """`moments` are those of the training rows, and `settings` those of the call."""

    def __init__(
        self, moments: Moments, origin: Floats, options: Options, settings: Settings
    ) -> None:
        p = len(moments.x_mean)
        self.moments, self.fit_intercept = moments, settings.fit_intercept
        self.l1_ratio, self.means = float(options.l1_ratio), moments.x_mean - origin
        variances = moments._xx.diagonal().clip(0)
        variances[core.is_rounding(moments.x_mean, variances, moments.count)] = 0
        self.scales = np.sqrt(np.where((variances > 0) & options.standardize, variances, 1.0))
        self.norms = np.sqrt(variances + (not self.fit_intercept) * moments.x_mean**2)
        factors = np.ones(p) if settings.column_factors is None else settings.column_factors
        groups = settings.feature_groups
        self.term_of = np.arange(p) if groups is None else groups.of_column
        plain = by_position(options, settings)
        self.lower: Floats
        self.upper: Floats
        self.lower, self.upper = plain.bounds or (np.full(p, -np.inf), np.full(p, np.inf))
        self.movable = (factors < np.inf) & ((variances > 0) | (not self.fit_intercept))
        self.unpenalised = self.movable & (factors == 0)
        self.factors = np.zeros(self.term_of.max() + 1)
        self.factors[self.term_of] = np.where(factors < np.inf, factors, 0)
        self._is_alone = (np.bincount(self.term_of) == 1)[self.term_of]
        # The core would standardise by the Hessian, so it is given columns that are scaled already.
        scaled = Options(
            l1_ratio=self.l1_ratio, tol=_MODEL_TOL, max_iter=_MODEL_STEPS,
            feature_groups=plain.feature_groups, penalty_factor=self.factors,
            bounds=(self.lower * self.scales, self.upper * self.scales),
        )  # fmt: skip
        self._settings = make_settings(scaled, p, None, None, GAUSSIAN)

    def penalty(self, coef: Floats) -> float:
        norms = self._norms(coef[:-1] * self.scales)
        return float(self.factors @ (norms * (self.l1_ratio + (1 - self.l1_ratio) * norms / 2)))

    def count_features(self, coef: Floats) -> int:
        return int(np.count_nonzero(self.factors[np.unique(self.term_of[coef[:-1] != 0])]))

    def clipped(self, coef: Floats) -> Floats:
        return np.append(coef[:-1].clip(self.lower, self.upper), coef[-1])

    def newton_point(
        self, at: Point, hessian: Floats, alpha: float, free: Booleans, scheduler: Scheduler
    ) -> Floats:
        """The minimum, over the `free` columns, of the penalised quadratic model about a point."""
        gram, correlation, p = hessian[:-1, :-1], at.correlation[:-1], len(free)
        if self.fit_intercept:  # which is eliminated by centring
            means = hessian[-1, :-1] / hessian[-1, -1]
            gram = gram - np.outer(means, hessian[-1, :-1])
            correlation = correlation - means * at.correlation[-1]
        units = (free & (gram.diagonal() > _NOISE * hessian.diagonal()[:-1])) / self.scales
        order = np.arange(p) if self._settings.order is None else self._settings.order
        gram = np.ascontiguousarray((gram * np.outer(units, units))[np.ix_(order, order)])
        start, coef = (at.coef[:-1] * self.scales * (units > 0))[order], np.zeros(p + 1)
        square = 2 * abs(at.loss)
        allowed = _MODEL_TOL * float(square + start @ gram @ start) / 2
        coef[order] = core.solve_quadratic(
            gram, (correlation * units)[order], start, square, self._settings, alpha, allowed,
            scheduler,
        ) / self.scales[order]  # fmt: skip
        if self.fit_intercept:
            coef[-1] = at.coef[-1] + at.correlation[-1] / hessian[-1, -1]
            coef[-1] -= means @ (coef - at.coef)[:-1]
        return self.clipped(coef)

    def noise(self, at: Point, hessian: Floats) -> Floats:
        """The rounding in each correlation, and in the solution of a quadratic model."""
        norms = np.sqrt(hessian.diagonal())
        return _NOISE * norms * (abs(at.coef) @ norms + np.sqrt(2 * abs(at.loss)) + norms[-1])

    def gap(
        self,
        at: Point,
        dual: Floats,
        divergence: float,
        noise: Floats,
        alpha: float,
        free: Booleans,
    ) -> float:
        """The duality gap at t·θ, given θ's correlations and the loss's Fenchel gap at θ.

        That is convex in θ, and is the loss itself at 0.
        """
        if not divergence < np.inf or (self.fit_intercept and not abs(dual[-1]) <= noise[-1]):
            return np.inf
        w, v = at.coef[:-1] * self.scales, np.where(free, dual[:-1], 0) / self.scales
        room = self._room(v)
        l1, l2 = alpha * self.factors * [[self.l1_ratio], [1 - self.l1_ratio]]
        raw = self._norms(v)
        norms = np.minimum(raw, np.maximum(raw - self._norms(noise[:-1] / self.scales), l1))
        aligned = np.bincount(self.term_of, v * w) @ (norms / np.where(raw > 0, raw, 1))
        over = (norms > l1) & (room == np.inf)
        scales = l1[over] / norms[over]
        gaps = []
        # The largest t that keeps the conjugate finite, and the largest that keeps it zero.
        for t in {scales[l2[over] == 0].min(initial=1), scales.min(initial=1)}:
            excess = np.where((l2 == 0) & over, 0, np.maximum(t * norms - l1, 0))
            with np.errstate(divide="ignore", invalid="ignore"):
                z = np.where(excess > 0, np.minimum(excess / l2, room), 0)
            by_penalty = alpha * self.penalty(at.coef) + z @ (excess - l2 * z / 2) - t * aligned
            gaps.append(t * divergence + (1 - t) * at.loss + by_penalty)
        return max(float(min(gaps)), 0.0)

    def hidden_gain(
        self, at: Point, dual: Floats, hessian: Floats, alpha: float, free: Booleans
    ) -> float:
        """What `gap` may miss by taking the unpenalised columns' small correlations as rounding.

        Where columns are so nearly dependent that the Hessian cannot tell, the gradient still can,
        and then nothing is proven.
        """
        slopes, norms = at.coef[:-1], np.sqrt(hessian.diagonal())
        is_inside = (self.lower < slopes) & (slopes < self.upper)
        is_smooth = free & is_inside & (alpha * self.factors[self.term_of] == 0)
        own = np.flatnonzero(np.append(is_smooth, self.fit_intercept) & (norms > 0))
        if len(own) < 2:
            return 0.0
        scaled = hessian[np.ix_(own, own)] / np.outer(norms[own], norms[own])
        values, vectors = np.linalg.eigh(scaled)
        is_flat = values < _NOISE * values[-1]
        gradient, curvatures = at.correlation[own] / norms[own], values[~is_flat]
        leak = np.linalg.norm(gradient) * values[-1] / curvatures[0]  # from the other directions
        noise = _NOISE * (np.sqrt(2 * abs(at.loss)) + norms[-1] + leak)
        if (abs(gradient @ vectors[:, is_flat]) > noise).any():
            return np.inf
        return float(np.square(dual[own] / norms[own] @ vectors[:, ~is_flat]) @ (1 / curvatures))

    def entry_levels(self, dual: Floats, noise: Floats) -> Floats:
        """For each term, the least L1 level at which these null correlations keep it out."""
        v = np.where(self.movable & (abs(dual) > noise)[:-1], dual[:-1], 0) / self.scales
        counts = (self.factors > 0) & (self._room(v) > 0)
        return self._norms(v) / np.where(counts, self.factors, np.inf)

    def _norms(self, values: Floats) -> Floats:
        return np.sqrt(np.bincount(self.term_of, values * values))

    def _room(self, v: Floats) -> Floats:
        """How far each term's bounds let it go in the direction of v."""
        room = np.full(len(self.factors), np.inf)
        sides = np.where(v > 0, self.upper, -self.lower) * self.scales
        room[self.term_of[self._is_alone]] = sides[self._is_alone]
        return room
