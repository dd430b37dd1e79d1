"""Ridge regression: one fit, or a path from one decomposition."""

import math
from typing import Any

import numpy as np

from .._base.checks import (
    as_alphas,
    as_factors,
    as_flag,
    as_floats,
    as_number,
    memory_bytes,
    require_memory,
)
from .._base.labels import by_target
from .._base.matrices import is_sparse
from .._base.threads import blas_limit, check_n_jobs
from .._base.types import Floats, MatrixLike
from .._data.data import Data, check_data, count_rows
from .._data.moments import Moments, check_moments, moments_of, shape_of, targets_of
from .._results.fits import Fit
from .fit import make_fit
from .loo import leave_one_out
from .path import RidgePath, default_alphas
from .small import MOST_COLUMNS, solve_small
from .standard_form import Terms
from .tall import TallForm
from .wide import WideForm

MOST_FACTORISATIONS = 12  # an eigendecomposition costs about this many
# How many arrays as large as the Gram matrix are held at once.
_FACTORISATION_SQUARES, _DECOMPOSITION_SQUARES = 4, 6
_MOST_SPARSE_QR_WORK = 1e10
_ITERATIVE_GOAL = 1e-18  # a gap over the null objective that leaves about nine digits
_SMALL_WORK = 1e8  # up to here, even an idle limit on BLAS would show in the time
_MOST_STEPS = 20_000
_LEAST_STEPS_PER_DIGIT = 1.5  # of the gap, on the easiest problems


def fit_ridge(
    X: MatrixLike,
    y: Any = None,
    alpha: Any = 1.0,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    n_jobs: int | None = None,
) -> Fit:
    """Minimise Σ sᵢ (yᵢ − b − xᵢ·w)² + α Σ fⱼ wⱼ², for weights s and factors f.

    Parameters
    ----------
    X : array-like, sparse matrix, frame or Moments, (n, p)
        Never changed.
    y : array-like, (n,) or (n, T)
        Several targets share the factorisation, and add a leading axis to the result. Left out
        when X is a `Moments`.
    alpha : float, or one per target
        0 is least squares, of least penalty where the columns are dependent.
    fit_intercept : bool
        The intercept is never penalised.
    standardize : bool
        Penalise as if each column had standard deviation 1. Coefficients stay on the caller's
        scale.
    sample_weight : array-like, (n,), optional
        Used as given: doubling them is the same as halving `alpha`.
    penalty_factor : array-like, (p,), optional
        0 leaves a column unpenalised, and `inf` leaves it out.
    n_jobs : int, optional
        The most cores that BLAS may use; -1 for all. By default, its own limit.

    Warns
    -----
    ConvergenceWarning
        If `gap` is over 1e-6 times the objective with only the unpenalised terms fitted.
    """
    data = (check_moments if isinstance(X, Moments) else check_data)(X, y, sample_weight, "y")
    n_rows, n_features, n_targets = shape_of(data)
    options = check_options(
        fit_intercept, standardize, as_factors(penalty_factor, n_features, data.feature_names)
    )
    alphas = as_target_alphas(by_target(alpha, "alpha", y, targets_of(X)), n_targets)
    if n_jobs is None and n_rows * n_features**2 <= _SMALL_WORK:
        return solve_ridge(data, options, alphas)
    with blas_limit(check_n_jobs(n_jobs)):
        return solve_ridge(data, options, alphas)


def ridge_path(
    X: MatrixLike,
    y: Any = None,
    *,
    alphas: Any = 100,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> RidgePath:
    """Ridge at every penalty, with exact leave-one-out errors, from one decomposition.

    `alphas` is a sequence of penalties, or how many to space logarithmically from 100 times the
    largest eigenvalue of centred XᵀX to a hundredth of the least that is not zero. The other
    arguments are `fit_ridge`'s.
    """
    data = (check_moments if isinstance(X, Moments) else check_data)(X, y, sample_weight, "y")
    options, grid = check_options(fit_intercept, standardize), as_alphas(alphas)
    with blas_limit(check_n_jobs(n_jobs)):
        form = make_form(data, options, keep=True, decomposed=True)
        decomposition = form.decompose()
        standard, spectrum = form.standard, decomposition.spectrum
        if isinstance(grid, int):
            grid = default_alphas(standard.weight * spectrum.values**2, grid)
        loo = floors = None
        if form.rows is not None:
            loo, floors = leave_one_out(form, spectrum, grid)
    return RidgePath(standard, decomposition, grid, loo, floors, n_jobs)


def check_options(fit_intercept: Any, standardize: Any, factors: Floats | None = None) -> Terms:
    flags = as_flag(fit_intercept, "fit_intercept"), as_flag(standardize, "standardize")
    return Terms(*flags, factors)


def make_form(
    data: Data | Moments, options: Terms, *, keep: bool = False, decomposed: bool = False
) -> TallForm | WideForm:
    """The problem on the smaller of its two Gram matrices, if there is room to solve it."""
    if isinstance(data, Moments):
        return TallForm(data, options)
    n_rows, n_features = count_rows(data), data.X.shape[1]
    side = min(n_rows, n_features)
    require_memory(
        (_DECOMPOSITION_SQUARES if decomposed else _FACTORISATION_SQUARES) * side**2,
        f"a Gram matrix of side {side}",
        "on sparse X, fit_ridge, Ridge and RidgeCV(cv=5) need none",
    )
    return TallForm(data, options) if n_rows > n_features else WideForm(data, options, keep=keep)


def solve_ridge(
    data: Data | Moments, options: Terms, alphas: Floats, goal: float = _ITERATIVE_GOAL
) -> Fit:
    """`fit_ridge` on checked arguments. Iterations stop at a gap of `goal` × the null objective."""
    factors = options.factors
    if factors is not None and not factors.all() and np.isin(factors, (0, np.inf)).all():
        # Nothing is penalised, so this is least squares, and no column need be set apart.
        fit = solve_ridge(data, options._replace(factors=factors + 1), 0 * alphas, goal)
        fit.alpha = alphas if np.ndim(fit.alpha) else alphas.item()
        return fit
    sparse = False
    if isinstance(data, Data) and (sparse := is_sparse(data.X)):
        iterated = _iterate(data, options, alphas, goal)
        if iterated is not None:
            return iterated
    form: TallForm | WideForm
    n_rows, n_features, _ = shape_of(data)
    if isinstance(data, Data):
        n_rows = count_rows(data)
    if factors is None and len(alphas) == 1 and n_features < min(n_rows, MOST_COLUMNS):
        moments = moments_of(data) if isinstance(data, Data) else data
        if moments._one_target and (small := solve_small(moments, options, alphas.item())):
            return small
        form = TallForm(data, options, moments)
    else:
        form = make_form(data, options)
    penalties = form.standard.penalties(alphas)
    distinct = set(penalties.tolist())
    many = len(distinct) > MOST_FACTORISATIONS
    found = None if many else _factorise(form, penalties, distinct)
    if found is None:
        # Only a small problem, or a dense one, can afford the most accurate way at once.
        costly = (
            sparse and form.standard.n_rows * len(form.standard.scales) ** 2 > _MOST_SPARSE_QR_WORK
        )
        decomposition = form.decompose(quick=many or costly)
        found = *decomposition.solve(penalties), decomposition.nulls
    return make_fit(form.standard, alphas, *found)


def _factorise(
    form: TallForm | WideForm, penalties: Floats, distinct: set[float]
) -> tuple[Floats, Floats, Floats] | None:
    """A Cholesky factorisation for each distinct penalty, if all are well conditioned."""
    if len(distinct) == 1:
        return form.solve(penalties[0], slice(None))
    solutions = np.empty((len(penalties), len(form.standard.scales)))
    gaps, nulls = np.empty((2, len(penalties)))
    for penalty in distinct:
        targets = penalties == penalty
        found = form.solve(penalty, targets)
        if found is None:
            return None
        solutions[targets], gaps[targets], nulls[targets] = found
    return solutions, gaps, nulls


def _iterate(data: Data, options: Terms, alphas: Floats, goal: float) -> Fit | None:
    """Iterate on sparse X for as long as a factorisation would take; None if that is not enough."""
    side, steps = min(count_rows(data), data.X.shape[1]), _affordable_steps(data)
    may_factorise = 8 * 8 * side**2 < memory_bytes() and steps < _MOST_STEPS
    if may_factorise and (steps < -_LEAST_STEPS_PER_DIGIT * math.log10(goal) or not alphas.all()):
        return None
    from .iterative import IterativeSolver

    form = WideForm(data, options)
    solver, results = IterativeSolver(form), []
    penalties, limit = form.standard.penalties(alphas), steps if may_factorise else _MOST_STEPS
    for b, penalty, null in zip(form.targets, penalties, form.nulls, strict=True):
        results.append(solver.solve(b, penalty, goal * null, limit))
        if may_factorise and results[-1][1] > 4 * goal * null:
            return None
    solutions, gaps, n_iter = map(np.array, zip(*results, strict=True))
    if form.complete:
        form.complete(solutions)
    advice = "Iteration is too slow on these columns: raise alpha, or set standardize=True."
    return make_fit(form.standard, alphas, solutions, gaps, form.nulls, n_iter, advice)


def steps_for_grid(data: Data, n_alphas: int) -> float:
    """How many steps on sparse X take as long as solving directly at some penalties would."""
    if 8 * _DECOMPOSITION_SQUARES * min(count_rows(data), data.X.shape[1]) ** 2 > memory_bytes():
        return math.inf
    return _affordable_steps(data, min(n_alphas, MOST_FACTORISATIONS))


def _affordable_steps(data: Data, factorisations: int = 1) -> int:
    """How many steps for each target take as long as the Gram matrix and its factors would."""
    (side, other), entries = sorted(data.X.shape), data.floats.nnz
    # Both are in the time that a step spends on one entry.
    direct = 13 * entries + 3 * entries**2 / other + 8 * side**2 + factorisations * side**3 / 400
    step = entries + 2 * (side + other) + 20_000
    return int(direct / (step * data.Y.shape[1]))


def as_target_alphas(alpha: Any, n_targets: int) -> Floats:
    if type(alpha) is float or np.isscalar(alpha) or alpha is None:
        return np.array([as_number(alpha, "alpha")] * n_targets)
    alphas = as_floats(alpha, "alpha")
    if alphas.shape not in ((), (n_targets,)):
        raise ValueError(
            f"alpha must be a number or one per target ({n_targets}), but its shape is "
            f"{alphas.shape}; for a grid use ridge_path"
        )
    for extreme in (alphas.min(), alphas.max()):
        as_number(extreme, "alpha")
    return np.full(n_targets, alphas)
