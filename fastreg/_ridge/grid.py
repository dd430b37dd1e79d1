"""One problem at each of some given penalties, as choosing among them needs it."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from .._base.matrices import is_sparse
from .._base.threads import split
from .._base.types import Floats, Integers
from .._data.data import Data
from .._results.fits import Fit
from .._results.predictions import linear_predictions
from .api import MOST_FACTORISATIONS, make_form, solve_ridge, steps_for_grid
from .fit import make_fit
from .grid_cholesky import few_errors, graded_solutions
from .loo import leave_one_out
from .path import RidgePath
from .spectrum import Decomposition
from .standard_form import Terms
from .wide import WideForm

_HELD_VALUES = 2**23  # results are made for so few penalties at a time that they fit in this
_USUAL_STEPS = 100  # of conjugate gradients at one penalty
_SHARED_GOAL = 1e-14  # a gap over the null objective


def solve_grid(
    data: Data, options: Terms, alphas: Floats, goal: float
) -> Iterator[tuple[Floats, Floats]]:
    """Coefficients (l, T, p) and intercepts (l, T), for the next few alphas each time."""
    data = data._replace(one_target=False)
    steps = steps_for_grid(data, len(alphas)) if is_sparse(data.X) else 0
    if steps > _USUAL_STEPS:
        for group in _groups(alphas, data.Y.shape[1] * max(data.X.shape)):
            found = _iterate(data, options, group, int(min(steps, 2 * _USUAL_STEPS * len(group))))
            if found is None:
                break
            yield found
            alphas = alphas[len(group) :]
    if steps >= _USUAL_STEPS * len(alphas):
        for alpha in alphas:  # one at a time, they can be preconditioned
            fit = solve_ridge(data, options, np.full(data.Y.shape[1], alpha), goal)
            yield fit.coef[None], fit.intercept[None]
    else:
        yield from Grid(data, options, alphas).solutions()


def _iterate(
    data: Data, options: Terms, alphas: Floats, max_iter: int
) -> tuple[Floats, Floats] | None:
    """All the alphas in one run for each target, unless that takes too many steps."""
    from .iterative import IterativeSolver

    form = WideForm(data, options)
    solver, standard = IterativeSolver(form), form.standard
    coef = np.empty((len(alphas), len(form.targets), len(standard.scales)))
    for target, (b, null) in enumerate(zip(form.targets, form.nulls, strict=True)):
        found = solver.solve_all(b, standard.penalties(alphas), _SHARED_GOAL * null, max_iter)
        if found is None:
            return None
        coef[:, target] = found * standard.multipliers
    return coef, standard.y_mean - coef @ standard.x_mean


class Grid:
    """One Gram matrix, at most one decomposition, and penalties in the caller's order."""

    def __init__(self, data: Data, options: Terms, alphas: Floats) -> None:
        self._data, self._alphas = data, alphas
        self._form = make_form(data, options, decomposed=True)
        self._quick_fit: Callable[[Integers], Fit] | None = None

    @cached_property
    def _decomposition(self) -> Decomposition:
        return self._form.decompose()

    def fit_at(self, choices: Integers) -> Fit:
        """Each target at the alpha of a given number."""
        if self._quick_fit:
            return self._quick_fit(choices)
        return self._path(self._alphas)._fit(self._alphas[choices])

    def solutions(self) -> Iterator[tuple[Floats, Floats]]:
        """What `solve_grid` gives."""
        standard, alphas = self._form.standard, self._alphas
        while 0 < len(alphas) <= MOST_FACTORISATIONS:
            found = self._form.solve(standard.penalties(alphas)[0], slice(None))
            if found is None:
                break
            fit = make_fit(standard, np.full(len(standard.totals), alphas[0]), *found)
            yield fit.coef[None], fit.intercept[None]
            alphas = alphas[1:]
        for group in _groups(alphas, len(standard.totals) * max(self._data.X.shape)):
            decomposed = "_decomposition" in vars(self)
            graded = None if decomposed else graded_solutions(self._form, standard.penalties(group))
            if graded is None:
                coef = self._path(group).coef.swapaxes(0, 1)
            else:
                coef = graded * standard.multipliers
            yield coef, standard.y_mean - coef @ standard.x_mean

    def errors(self) -> Floats:
        """The weighted mean squared leave-one-out errors, of shape (T, L)."""
        if "_decomposition" not in vars(self) and (found := few_errors(self._form, self._alphas)):
            errors, self._quick_fit = found
            return errors
        return self._leave_one_out(self._alphas)

    def residuals(self) -> Iterator[Floats]:
        """For each alpha, y less each row's prediction from all the others, of shape (n, T)."""
        data, rows = self._data, self._form.rows
        assert rows is not None
        unused = np.zeros(len(data.Y), bool) if data.weights is None else data.weights == 0
        for alphas in _groups(self._alphas, data.Y.size):
            errors = np.zeros((rows.count, data.Y.shape[1], len(alphas)))
            self._leave_one_out(alphas, errors)
            for index, alpha in enumerate(alphas):
                residuals = np.empty(data.Y.shape)
                residuals[~unused] = errors[..., index] / rows.roots[:, None]
                if unused.any():  # every fit leaves these rows out
                    fit = self._path(alphas)._fit(alpha)
                    fitted = linear_predictions(data.X[unused], fit.coef, fit.intercept)
                    residuals[unused] = data.Y[unused] - fitted.reshape(len(fitted), -1)
                yield residuals

    def _path(self, alphas: Floats) -> RidgePath:
        return RidgePath(self._form.standard, self._decomposition, alphas, None, None, None)

    def _leave_one_out(self, alphas: Floats, out: Floats | None = None) -> Floats:
        return leave_one_out(self._form, self._decomposition.spectrum, alphas, out)[0]


def _groups(alphas: Floats, values_each: int) -> Iterator[Floats]:
    for group in split(len(alphas), _HELD_VALUES // values_each + 1):
        yield alphas[group.start : group.stop]
