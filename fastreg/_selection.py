"""Choose alpha by cross-validation, or columns by their stability."""

from typing import Any

import numpy as np

from ._checks import as_count
from ._data import Data, check_data, require_one_target
from ._folds import as_random, counted_rows, make_folds
from ._moments import Moments
from ._resampling import Resampling
from ._selection_results import CrossValidation, Stability
from ._settings import path_settings
from ._threads import schedule
from ._types import MatrixLike

_MAX_RESAMPLES = 1_000_000


def cv_path(
    X: MatrixLike,
    y: Any = None,
    *,
    cv: Any = 10,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = 0,
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """Fit a path, and estimate the error on new rows at each of its penalties.

    Every fold uses the grid of the whole data's path, and centres and scales on its own training
    rows. The options not described here are `fit_path`'s.

    Parameters
    ----------
    cv : int, splitter or (train, test) pairs
        A number of folds, a scikit-learn splitter, or pairs of row numbers.
    shuffle : bool
        With a number of folds, deal the rows at random rather than in order.
    groups : array-like, (n,), optional
        A label for each row. A number of folds keeps each group whole; a splitter is given them.
    random_state : int, Generator, RandomState or None
        The seed for `shuffle`.
    """
    data = _check_rows(X, y, sample_weight, "y")
    require_one_target(data.Y.shape[1], "cv_paths")
    settings = path_settings(data.X.shape[1], locals())
    folds = make_folds(data, cv, shuffle, groups, random_state)
    with schedule(n_jobs, len(folds) + 1, "path", progress) as scheduler:
        resampling = Resampling(data, settings, scheduler)
        result = resampling.cross_validate(folds)
    resampling.warn(max_iter)
    return result


def cv_paths(
    X: MatrixLike,
    Y: Any = None,
    *,
    cv: Any = 10,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = 0,
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """`cv_path` for each column of Y on the same folds, with a leading target axis.

    No paths are kept: `best` and `best_1se` each hold a sparse (T, p) matrix.
    """
    data = _check_rows(X, Y, sample_weight, "Y")
    settings = path_settings(data.X.shape[1], locals())
    folds = make_folds(data, cv, shuffle, groups, random_state)
    with schedule(n_jobs, (len(folds) + 2) * data.Y.shape[1], "path", progress) as scheduler:
        resampling = Resampling(data, settings, scheduler)
        result = resampling.cross_validate_each(folds)
    resampling.warn(max_iter)
    return result


def stability_selection(
    X: MatrixLike,
    y: Any = None,
    *,
    n_resamples: int = 100,
    random_state: Any = 0,
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Stability:
    """Count how often each column is selected in paths fitted to random halves of the rows.

    This is the method of Meinshausen and Bühlmann (2010). All halves use the grid of the whole
    data's path. At a small enough alpha every column is selected, so end the grid early with
    `max_features` or `eps`. The other options are `fit_path`'s.
    """
    data = _check_rows(X, y, sample_weight, "y")
    require_one_target(data.Y.shape[1], "one call for each")
    settings = path_settings(data.X.shape[1], locals())
    n_resamples = as_count(n_resamples, "n_resamples", 1, _MAX_RESAMPLES)
    rows, random = counted_rows(data), as_random(random_state)
    if len(rows) < 2:
        raise ValueError("X must have at least 2 rows of positive weight to take half of them")
    # A seed for each half, so that only those being solved take memory.
    seeds = np.random.SeedSequence(int.from_bytes(random.bytes(16))).generate_state(n_resamples)
    with schedule(n_jobs, n_resamples + 1, "path", progress) as scheduler:
        resampling = Resampling(data, settings, scheduler)
        grid, counts = resampling.count_selections(rows, seeds.tolist())
    resampling.warn(max_iter)
    return Stability(grid, counts / n_resamples, data.feature_names)


def _check_rows(X: MatrixLike, y: Any, sample_weight: Any, y_name: str) -> Data:
    if isinstance(X, Moments):
        raise TypeError("X must be rows, not Moments, since resampling needs them")
    return check_data(X, y, sample_weight, y_name)
