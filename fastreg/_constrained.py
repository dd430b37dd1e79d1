"""Least squares within an L1 or L2 ball, by finding the penalty whose fit lies on its surface.

If w is feasible and has gap g at penalty α, its loss is within g + α (budget − used) of the best.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._base.checks import as_choice, as_number
from ._base.convergence import warn_missed
from ._base.types import Floats, MatrixLike
from ._data.data import Data, check_data, require_one_target
from ._paths.designs import make_design, solve
from ._paths.options import Options
from ._paths.settings import make_settings
from ._results.fits import Fit, point_fit
from ._ridge.api import check_options, make_form, solve_ridge
from ._ridge.fit import TOL, make_fit
from ._ridge.spectrum import EPSILON
from ._ridge.standard_form import Rows, Terms, squared_norms

_LASSO_TOL = 1e-13
_LASSO_STEPS = 10_000
_EXPECTED_SOLVES = 20
_STRIDE = 4.0  # by which the penalty falls until the budget is spent
_STRIDES_TO_SLACK = 5  # after so many, least squares is worth computing
_MOST_SOLVES = 200
_SAME_FIT = 1e-20  # a change in the fitted values' mean square, over y's


def fit_constrained(
    X: MatrixLike,
    y: Any,
    radius: float,
    *,
    norm: str = "l1",
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Fit:
    """Least squares subject to ‖w‖₁ ≤ `radius`, or with `norm="l2"` to ‖w‖₂ ≤ `radius`.

    With `standardize`, the norm is that of the standardised coefficients. The result's `alpha`
    gives the same fit in `fit` (L1) or `fit_ridge` (L2), and is 0 where the constraint is slack.
    Its `gap` bounds the excess loss in the units of that function's objective.
    """
    as_choice(norm, "norm", ("l1", "l2"))
    radius, options = as_number(radius, "radius"), check_options(fit_intercept, standardize)
    data = check_data(X, y, sample_weight)._replace(one_target=True)
    require_one_target(data.Y.shape[1], "one call for each")
    if norm == "l2":
        return _fit_l2(data, options, radius)
    return _LassoSearch(data, options).fit(radius)


def _fit_l2(data: Data, options: Terms, radius: float) -> Fit:
    form = make_form(data, options, decomposed=True)
    decomposition = form.decompose()
    values, scores = decomposition.spectrum.values, decomposition.spectrum.scores[0]
    penalty = _penalty_for_length(values, scores, radius)
    solutions, gaps = np.zeros((1, data.X.shape[1])), np.zeros(1)
    if penalty < np.inf:
        solutions, gaps = decomposition.solve(np.array([penalty]))
        length = math.hypot(*solutions[0])
        if length > radius:  # by rounding alone
            solutions *= radius / length * (1 - 4 * EPSILON)
        if penalty:
            gaps += penalty * abs(radius - length) * (radius + length)
    alphas = np.array([penalty * form.standard.weight])
    return make_fit(form.standard, alphas, solutions, gaps, decomposition.nulls)


def _penalty_for_length(values: Floats, scores: Floats, radius: float) -> float:
    """The least penalty at which the ridge solution's length is at most `radius`."""
    products, eigenvalues = values * scores, values**2
    if math.hypot(*(scores / values)) <= radius:
        return 0.0
    penalty = max(math.hypot(*products) / radius - float(eigenvalues[0]), 0.0) if radius else np.inf
    # Newton's method on 1/length, which is concave, rises to the root from any point below it.
    while penalty < np.inf:
        coordinates = products / (eigenvalues + penalty)
        length = math.hypot(*coordinates)
        step = (length / radius - 1) / np.sum((coordinates / length) ** 2 / (eigenvalues + penalty))
        if not step > 4 * EPSILON * penalty:
            break
        penalty += step
    return penalty


class _Point(NamedTuple):
    alpha: float
    coef: Floats
    used: float  # of the budget


class _LassoSearch:
    """The lasso's solution is piecewise linear in α, so a secant within one piece is exact."""

    def __init__(self, data: Data, options: Terms) -> None:
        self._data, self._options, self._n_iter = data, options, 0
        own = Options(fit_intercept=options.fit_intercept, standardize=options.standardize)
        own = own._replace(tol=_LASSO_TOL, max_iter=_LASSO_STEPS)
        self._settings = make_settings(own, data.X.shape[1], 0.0)
        self._design = make_design(data, self._settings, _EXPECTED_SOLVES)
        self._rows = Rows(data, options.fit_intercept)
        self._null = squared_norms(self._rows.targets)[0] / 2
        self._scales = np.ones(data.X.shape[1])
        if options.standardize:
            self._scales = options.scales(Rows(data, True).variances())

    def fit(self, radius: float) -> Fit:
        above = _Point(self._design.l1_max(self._settings), 0 * self._scales, 0.0)
        if not (radius and above.alpha):
            return self._certify(above, radius)
        for stride in range(_MOST_SOLVES):
            below = self._solve(above.alpha / _STRIDE, above)
            if below.used >= radius:
                return self._certify(self._narrow(below, above, radius), radius)
            if stride >= _STRIDES_TO_SLACK and (end := self._slack_end(below, above, radius)):
                return self._certify(end, radius)
            above = below
        return self._certify(above, radius)

    @cached_property
    def _least_squares(self) -> Fit:
        return solve_ridge(self._data, self._options, np.zeros(1))

    def _slack_end(self, below: _Point, above: _Point, radius: float) -> _Point | None:
        """A least-squares fit within the budget, if the last two lasso fits lead to one."""
        shortest = self._point(0.0, self._least_squares.coef)
        if shortest.used <= radius * (1 + 1e-13):
            return shortest
        # With dependent columns the lasso ends at another, whose L1 norm is the least.
        end = self._point(0.0, _between(below, above, -1 / (_STRIDE - 1)).coef)
        # It stops moving once it is within its own tolerance of that end.
        near = 10 * _LASSO_TOL if np.array_equal(below.coef, above.coef) else _SAME_FIT
        return end if end.used <= radius and self._excess(end.coef) <= near * self._null else None

    def _narrow(self, below: _Point, above: _Point, radius: float) -> _Point:
        """Shrink a bracket until both ends have the same signs, and interpolate."""
        for step in range(_MOST_SOLVES):
            guess = _between(below, above, (below.used - radius) / (below.used - above.used))
            same_piece = np.array_equal(np.sign(below.coef), np.sign(above.coef))
            if same_piece or below.alpha >= above.alpha * (1 - 1e-13):
                break
            alpha = (below.alpha + above.alpha) / 2 if step % 3 == 2 else guess.alpha
            point = self._solve(alpha, guess)
            if abs(point.used - radius) <= 1e-14 * radius:
                return point
            below, above = (point, above) if point.used > radius else (below, point)
        return guess

    def _solve(self, alpha: float, start: _Point) -> _Point:
        settings = self._settings._replace(alphas=np.array([alpha]))
        path = solve(self._design, settings, start=settings.layout.nonzeros(start.coef, "coef"))
        fit = point_fit(path.points, len(self._scales), None)
        self._n_iter += fit.n_iter
        return self._point(alpha, fit.coef)

    def _point(self, alpha: float, coef: Floats) -> _Point:
        return _Point(alpha, coef, float(np.abs(coef) @ self._scales))

    def _excess(self, coef: Floats) -> float:
        """How far the loss is above that of least squares."""
        change = self._rows.predict(coef - self._least_squares.coef)
        change -= self._options.fit_intercept * (self._rows.shares @ change)
        return float(self._rows.shares @ change**2) / 2

    def _certify(self, point: _Point, radius: float) -> Fit:
        rows, (alpha, coef, used) = self._rows, self._point(point.alpha, point.coef)
        if used > radius:  # by rounding alone
            alpha, coef, used = self._point(alpha, coef * (radius / used * (1 - 4 * EPSILON)))
        gap = np.inf
        if alpha:
            start = self._settings.layout.nonzeros(coef, "coef")
            gap = self._design.gap(self._settings, start, alpha)
            gap += alpha * max(radius - used, 0.0)
        if gap > TOL * self._null:  # near α = 0, least squares gives the better bound
            own = self._least_squares.gap / (2 * rows.weight)
            gap = min(gap, (math.sqrt(self._excess(coef)) + math.sqrt(own)) ** 2)
        converged = bool(gap <= TOL * self._null)
        if not converged:
            warn_missed(1, gap, "Rounding stopped progress: lower radius, or set standardize=True.")
        x_part = rows.origin @ coef + rows.shares @ rows.predict(coef)
        intercept = float(rows.y_mean[0] - x_part) if self._options.fit_intercept else 0.0
        names = self._data.feature_names
        return Fit(coef, intercept, float(alpha), float(gap), converged, self._n_iter, names)


def _between(start: _Point, end: _Point, share: float) -> _Point:
    """The point that share of the way from `start` to `end`. `used` holds within one piece."""
    fields: list[Any] = [a + share * (b - a) for a, b in zip(start, end, strict=True)]  # type: ignore[operator]
    return _Point(*fields)
