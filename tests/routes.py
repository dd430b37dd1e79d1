"""Every public way to the path of one problem, so that one test can try them all."""

import numpy as np
import pytest

from fastreg import (
    Moments,
    alpha_max,
    cv_path,
    cv_paths,
    duality_gap,
    fit,
    fit_batch,
    fit_path,
    fit_paths,
    stability_selection,
)

from .oracle import LAYOUTS, STORAGES


def _alone(problem, storage, **options):
    return problem.call(fit_path, storage=storage, **options)


def _as_second_target(problem, storage, **options):
    # The first target is the negative of the second, so that it is about as hard to solve.
    Y = np.column_stack([-problem.y, problem.y])
    return problem.but(y=Y).call(fit_paths, storage=storage, **options)[1]


def _as_second_problem(problem, storage, **options):
    def twice(X, y, sample_weight, **options):
        weights = None if sample_weight is None else [sample_weight] * 2
        return fit_batch([X, X], [-y, y], sample_weight=weights, **options)[1]

    return problem.call(twice, storage=storage, **options)


def _cross_validated(problem, storage, **options):
    rows = np.flatnonzero(problem.shares)
    folds = 3 if len(rows) > 2 else [(rows, rows)]
    return problem.call(cv_path, storage=storage, cv=folds, **options).path


class Route:
    """Called with a `Problem` and further options, it gives an `ElasticNetPath`."""

    def __init__(self, name, function, storage):
        self.name, self.function, self.storage = name, function, storage

    def __call__(self, problem, **options):
        return self.function(problem, self.storage, **{"alphas": 12} | options)

    def __repr__(self):
        return f"{self.name}-{self.storage}"


ROUTES = [
    *(Route("fit_path", _alone, storage) for storage in STORAGES),
    *(Route("fit_paths", _as_second_target, storage) for storage in ("dense", "sparse", "moments")),
    *(Route("fit_batch", _as_second_problem, storage) for storage in ("dense", "sparse")),
    *(Route("cv_path", _cross_validated, storage) for storage in ("dense", "sparse")),
]
each_route = pytest.mark.parametrize("route", ROUTES, ids=repr)
each_route_on_rows = pytest.mark.parametrize(
    "route", [route for route in ROUTES if route.storage in LAYOUTS], ids=repr
)


def _batch_of_one(X, y, sample_weight=None, **options):
    weights = None if sample_weight is None else [sample_weight]
    return fit_batch([X], [y], sample_weight=weights, **_SHORT | options)[0].coef


def _gap_at_zero(X, y, **options):
    n_features = len(X[0]) if isinstance(X, list) else X.shape[-1]
    return duality_gap(X, y, np.zeros(n_features), 1, **options)


def _through_moments(X, y, sample_weight=None, **options):
    return fit_path(Moments.from_data(X, y, sample_weight), **_SHORT | options).coef


def _short(function, result, **defaults):
    return lambda X, y, **options: result(function(X, y, **_SHORT | defaults | options))


_SHORT = {"alphas": 4, "eps": 0.2}
# Every function that takes rows, as `call(X, y, **options)` with an array for its result.
CALLS = {
    "fit_path": _short(fit_path, lambda path: path.predict(np.eye(path.coef.shape[1]))),
    "fit": lambda X, y, **options: fit(X, y, 0.1, **options).predict(X),
    "alpha_max": alpha_max,
    "duality_gap": _gap_at_zero,
    "fit_paths": _short(fit_paths, lambda paths: paths[0].coef),
    "fit_batch": _batch_of_one,
    "cv_path": _short(cv_path, lambda result: result.mse, cv=2),
    "cv_paths": _short(cv_paths, lambda result: result.mse, cv=2),
    "stability_selection": _short(stability_selection, lambda s: s.frequency, n_resamples=2),
    "Moments": _through_moments,
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
