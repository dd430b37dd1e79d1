"""Choose alpha by cross-validation, or columns by their stability."""

from typing import Any

import numpy as np

from .._base.checks import as_count
from .._base.penalties import Penalty
from .._base.threads import schedule
from .._base.types import MatrixLike
from .._families.family import Family
from .._paths.options import Options
from .._paths.problem import pose
from .._results.selection import CrossValidation, Stability
from .folds import as_random, counted_rows
from .stability import PILOTS, HalfSamples
from .study import Study, plan_study
from .validation import as_search

_MAX_RESAMPLES = 1_000_000


def cv_path(
    X: MatrixLike,
    y: Any = None,
    *,
    cv: Any = 10,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = 0,
    metric: str = "deviance",
    patience: int | None = None,
    nested: bool = False,
    family: str | Family = "gaussian",
    l1_ratio: Any = 1.0,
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
    relax: Any = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """Fit a path, and estimate the error on new rows at each of its penalties.

    Every fold uses the grid of the whole data's path, and centres and scales on its own training
    rows. Unless a sequence of `alphas`, `eps` or `max_features` sets that grid, it is spread over
    a range that is long enough to hold the best alpha.

    The options not described here are `fit_path`'s.

    Parameters
    ----------
    cv : int, labels, splitter or (train, test) pairs
        A number of folds, the fold of each row, a scikit-learn splitter, or pairs of row numbers.
        A number of folds is stratified by class or event, unless `groups` is given.
    shuffle : bool
        With a number of folds, deal the rows at random rather than in order.
    groups : array-like, (n,), optional
        A label for each row. A number of folds keeps each group whole; a splitter is given them.
    random_state : int, Generator, RandomState or None
        The seed for `shuffle`.
    metric : str
        What chooses alpha: "deviance"; "mse" or "mae" of the predicted mean; "misclassification";
        "auc" for the binomial family; or "concordance" for Cox.
    patience : int, optional
        Stop after this many alphas without a better mean deviance. Later scores are NaN. Alphas
        do not count while the fit stands still, or a column on a small scale waits to enter.
    nested : bool
        Predict each fold at the alpha and combination that the other folds choose without its
        rows, so that `held_out` and `r2` are not optimistic. Nothing else changes. It needs three
        or more folds that each train on all the others' rows, and one more path for each pair.
    l1_ratio, relax : float or sequence
        Every combination is tried on the same folds, and the result describes the best.
    """
    options = Options.of(locals())
    folding = cv, shuffle, groups, random_state
    search = as_search(options, metric, patience, nested)
    study = plan_study(X, y, options, folding, search, plural="cv_paths")
    return _run(study, n_jobs, progress)


def cv_paths(
    X: MatrixLike,
    Y: Any = None,
    *,
    cv: Any = 10,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = 0,
    metric: str = "deviance",
    patience: int | None = None,
    nested: bool = False,
    columns: Any = None,
    family: str | Family = "gaussian",
    l1_ratio: Any = 1.0,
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
    relax: Any = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """`cv_path` for each column of Y, with a leading target axis.

    No paths are kept: `best` and `best_1se` each hold a sparse (T, p) matrix. `columns` and
    `nan_policy` are as in `fit_paths`.
    """
    options = Options.of(locals())
    folding = cv, shuffle, groups, random_state
    search = as_search(options, metric, patience, nested)
    return _run(plan_study(X, Y, options, folding, search, columns), n_jobs, progress)


def _run(study: Study, n_jobs: int | None, progress: bool) -> CrossValidation:
    with schedule(n_jobs, study.n_paths, "path", progress) as scheduler:
        blocks = study.validate(range(study.problem.n_targets), scheduler)
    return study.join(blocks)


def stability_selection(
    X: MatrixLike,
    y: Any = None,
    *,
    n_resamples: int = 100,
    random_state: Any = 0,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Stability:
    """Count how often each column is selected in paths fitted to random halves of the rows.

    This is the method of Meinshausen and Bühlmann (2010). All halves use one grid, which ends
    where a half selects about sqrt(0.8 p) of the p penalised columns. To find more than that, end
    it with `max_features`, `eps` or a sequence of `alphas`.

    The bound on false selections assumes columns of one scale, so `standardize` defaults to True
    unless `alphas` is a sequence. The other options are `fit_path`'s.
    """
    options = Options.of(locals())
    if standardize is None:
        options = options._replace(standardize=not np.iterable(alphas))
    problem = pose(X, y, options, plural="one call for each", needs_rows=True)
    data = problem.rows
    n_resamples = as_count(n_resamples, "n_resamples", 1, _MAX_RESAMPLES)
    rows, random = counted_rows(data), as_random(random_state)
    if len(rows) < 2:
        raise ValueError("X must have at least 2 rows of positive weight to take half of them")
    # A seed for each half, so that only those being solved take memory.
    sequence = np.random.SeedSequence(int.from_bytes(random.bytes(16)))
    seeds = sequence.generate_state(n_resamples + PILOTS).tolist()
    with schedule(n_jobs, n_resamples + 1, "path", progress) as scheduler:
        halves = HalfSamples(problem, options, rows, scheduler)
        result = halves.count_selections(seeds[:n_resamples], seeds[n_resamples:])
    problem.warn(halves.missed)
    return result
