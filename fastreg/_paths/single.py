"""Lasso and elastic net for one target."""

from typing import Any

import numpy as np

from .._base.checks import as_flag, as_number
from .._base.matrices import count_entries
from .._base.penalties import Penalty
from .._base.threads import Scheduler, blas_limit, check_n_jobs, count_threads
from .._base.types import MatrixLike
from .._data.moments import Moments
from .._families.family import Family
from .._native import core
from .._results.fits import Fit, point_fit
from .._results.paths import ElasticNetPath
from .._results.points import Points
from .designs import gains_from_parts, make_design, shared_design, solve
from .options import Options
from .problem import Problem, pose


def fit_path(
    X: MatrixLike,
    y: Any = None,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    max_features: int | None = None,
    coef_init: Any = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ElasticNetPath:
    """Fit the elastic net along a falling grid of penalties, with a duality gap at each.

    With η = offset + b + Xw, weights s, factors f and ρ = `l1_ratio`, each point minimises

        Σ sᵢ ℓ(yᵢ, ηᵢ) / Σ sᵢ  +  α Σ f_g (ρ ‖w_g‖ + (1 − ρ) ‖w_g‖² / 2),

    where ℓ is half the family's unit deviance, (y − η)² / 2 by default, and each group g is one
    coefficient by default.

    Parameters
    ----------
    X : array-like, sparse matrix, frame or Moments, (n, p)
        Never changed. Dense float64, float32, int8, uint8 and boolean arrays are read in place,
        in either order, and so are `Genotypes`.
    y : array-like, (n,)
        Left out when X is a `Moments`.
    family : str or family
        "gaussian"; "binomial", for two labels or proportions; "poisson" or
        `NegativeBinomial(theta)`, for counts; "gamma" or `Tweedie(power)`, for amounts;
        `Huber(delta)` or `Quantile(level)`, for numbers with outliers; "multinomial", for labels;
        "cox", for a `Survival`; or "multigaussian", for a y of shape (n, K)
        whose tasks share their columns.
    l1_ratio : float
        From 1, the lasso, to 0, ridge.
    alphas : int or sequence
        How many penalties, log-spaced from `alpha_max` to `eps * alpha_max`; or which.
    eps : float, optional
        By default 1e-3 where n ≥ p, otherwise 1e-2; or less, while the penalty holds back a column
        on a far smaller scale than the first to enter.
    fit_intercept : bool
        The intercept is never penalised.
    standardize : bool
        Penalise as if each column had standard deviation 1. Coefficients and bounds stay on
        the caller's scale.
    sample_weight : array-like, (n,), optional
        Only their ratios matter.
    offset : array-like, (n,) or (n, K), optional
        A known part of η. The result's `predict` then needs one too.
    nan_policy : "raise" or "omit"
        Whether a missing y is refused, or its row left out.
    penalty : SparseGroup, MCP or SCAD, optional
        Stands in for each term α ρ f_g ‖w_g‖. MCP and SCAD are not convex: the path follows one
        local optimum down from `alpha_max`, and `gap` proves a stationary point. Unless `alphas`
        is a sequence, it ends before the first point that has no optimum.
    feature_groups : array-like, (p,), optional
        A label for each column. A group enters the model whole or not at all. `penalty_factor`
        then has a value for each group, by default the root of its number of columns.
    penalty_factor : array-like, (p,), optional
        Used as given: 0 leaves a column unpenalised, and `inf` leaves it out.
    bounds : (lower, upper), optional
        Scalars or one per column, with lower ≤ 0 ≤ upper.
    relax : float
        The share of the way from each fit to the unpenalised one on its support. `gap` describes
        the penalised fit, and `r2` the one returned.
    max_features : int, optional
        The path ends before the first point with more penalised non-zeros.
    coef_init : array-like, (p,), optional
        Where to start. It changes the time taken, and the solution only under MCP or SCAD.
    tol : float
        A fit has converged when its gap is at most `tol` times the objective with only the
        intercept and the unpenalised columns fitted.
    max_iter : int
        The most sweeps and Newton steps for each penalty; or for a loss other than squared error,
        the most proximal Newton steps.
    n_jobs : int, optional
        The most cores in use, BLAS included; -1 for all. By default, the BLAS limit.
    progress : bool
        Show a progress bar.

    Warns
    -----
    ConvergenceWarning
        Once, if any point misses `tol`.
    """
    options = Options.__new__(  # calling the class would pack the keywords into a dict
        Options,
        family=family, l1_ratio=l1_ratio, alphas=alphas, eps=eps, fit_intercept=fit_intercept,
        standardize=standardize, sample_weight=sample_weight, offset=offset, nan_policy=nan_policy,
        penalty=penalty, feature_groups=feature_groups, penalty_factor=penalty_factor,
        bounds=bounds, relax=relax, max_features=max_features, tol=tol, max_iter=max_iter,
    )  # fmt: skip
    problem = pose(X, y, options, plural="fit_paths")
    points = solve_problem(problem, coef_init, n_jobs, as_flag(progress, "progress"))
    problem.warn([points.records])
    return ElasticNetPath(points, problem.n_features, problem.names, problem.settings.outcome)


def fit(
    X: MatrixLike,
    y: Any = None,
    alpha: Any = None,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    coef_init: Any = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
) -> Fit:
    """Fit the elastic net at one penalty, which is required. The options are `fit_path`'s.

    A y of shape (n, T), for T ≥ 2, gives a `Fit` with a target axis, in the families that
    `fit_paths` takes. `alpha` may then have a value, and `coef_init` a row, for each target.
    """
    options = Options.__new__(  # as in `fit_path`
        Options,
        family=family, l1_ratio=l1_ratio, fit_intercept=fit_intercept, standardize=standardize,
        sample_weight=sample_weight, offset=offset, nan_policy=nan_policy,
        penalty=penalty, feature_groups=feature_groups, penalty_factor=penalty_factor,
        bounds=bounds, relax=relax, tol=tol, max_iter=max_iter,
    )  # fmt: skip
    is_number = type(alpha) is float or not np.iterable(alpha)
    number = as_number(alpha, "alpha") if is_number else 0.0
    problem = pose(X, y, options, plural="fit_paths", alpha=number)
    if problem.n_targets > 1:
        from .targets import fit_targets

        return fit_targets(problem, y, alpha, coef_init, n_jobs)
    if not is_number:
        raise TypeError(f"alpha must be a real number for one target, not {type(alpha).__name__}")
    point = solve_problem(problem, coef_init, n_jobs, False)
    problem.warn([point.records])
    return point_fit(point, problem.n_features, problem.names, problem.settings.outcome)


def alpha_max(
    X: MatrixLike,
    y: Any = None,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
) -> float:
    """The smallest penalty at which every penalised coefficient is zero; `inf` for ridge."""
    options = Options.of(locals())
    data, settings, *_ = pose(X, y, options, plural="fit_paths")
    l1_max = make_design(data, settings, 0).l1_max(settings)
    if not l1_max:
        return 0.0
    return l1_max / float(l1_ratio) if l1_ratio else np.inf


def duality_gap(
    X: MatrixLike,
    y: Any,
    coef: Any,
    alpha: float,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
) -> float:
    """A bound on how far any solver's `coef`, with its best intercept, is above the optimum.

    It is `inf` if `coef` is outside the bounds or uses a column that is left out. Under MCP or SCAD
    it is that of the weighted lasso which is tangent at `coef`, and is 0 at a stationary point.
    """
    options = Options.of(locals())
    # Under a loss other than squared error, the dual point is found by solving on from `coef`.
    problem = pose(X, y, options._replace(tol=1e-12), plural="one call for each")
    data, settings, *_ = problem
    alpha = as_number(alpha, "alpha")
    columns, values = settings.layout.nonzeros(coef, "coef", problem.names)
    design = make_design(data, settings, 0)
    if settings.factors is not None and np.isinf(settings.factors[columns]).any():
        return np.inf
    if settings.lower is not None and settings.upper is not None:
        outside = (values < settings.lower[columns]) | (values > settings.upper[columns])
        if outside.any():
            return np.inf
    return design.gap(settings, (columns, values), alpha)


def solve_problem(problem: Problem, coef_init: Any, n_jobs: int | None, progress: bool) -> Points:
    """One target's path, with its columns in the caller's order."""
    data, settings, n_rows, n_features, _ = problem
    start = (
        None
        if coef_init is None
        else settings.layout.nonzeros(coef_init, "coef_init", problem.names)
    )
    if n_jobs is not None:
        check_n_jobs(n_jobs)
    solves = settings.n_alphas * settings.n_vectors
    # Setting up threads and BLAS limits would cost a small problem more than solving it.
    is_small = isinstance(data, Moments) or (
        count_entries(data.X) < core.costs.THREADED_ENTRIES
        and (n_rows * n_features * (n_features + 1) <= core.costs.BLAS_WORK or n_jobs is None)
    )
    if is_small and not progress:
        paths = solve(make_design(data, settings, solves), settings, start=start)
    else:
        threads = count_threads(n_jobs)
        by_parts = threads > 1 and gains_from_parts(data, solves)
        scheduler = Scheduler(threads, settings.n_alphas, "alpha", progress)
        with blas_limit(1 if by_parts else n_jobs), scheduler:
            if by_parts:
                design = shared_design(data, settings, scheduler)
            else:
                design = make_design(data, settings, solves, scheduler, threads)
            paths = solve(
                design, settings, start=start, scheduler=scheduler, threads=threads,
                counts_points=True,
            )  # fmt: skip
    return settings.layout.restore(paths.points, in_place=True)
