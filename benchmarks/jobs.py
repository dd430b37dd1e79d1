"""Whole jobs, each as fastreg does it and as its rivals do, all at their default tolerances."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import Lasso, LassoCV, Ridge, RidgeCV, lasso_path
from sklearn.model_selection import KFold

import fastreg

from . import workloads
from .workloads import EQTL, MANY_TALL, ROLLING, SMALL, TALL, AbsentError, Synthetic

# The calls that do one job, by who makes them. Preparing data for a call is on its clock.
Calls = dict[str, Callable[[], object]]

BATCH_SIZE = 500
MANY_TARGETS = 200


@dataclass(frozen=True)
class OnSample:
    """A call that does only `share` of the job, since all of it would take minutes."""

    call: Callable[[], object]
    share: float

    def __call__(self) -> object:
        return self.call()


def raw_path(workload: Synthetic) -> Calls:
    X, y = workload.raw()
    fit_path = partial(fastreg.fit_path, eps=workload.eps, n_jobs=1)
    return {
        "fastreg": partial(fit_path, X, y),
        "sklearn": lambda: lasso_path(_centred(X), y - y.mean(), eps=workload.eps, copy_X=False),
        "fastreg-prepared": partial(fit_path, *workload.prepared(), fit_intercept=False),
    }


def one_fit() -> Calls:
    X, y = SMALL.raw()
    alpha = _alpha_max(X, y) / 20
    return {
        "fastreg": lambda: fastreg.fit(X, y, alpha),
        "sklearn": lambda: Lasso(alpha).fit(X, y),
    }


def warm_refit() -> Calls:
    """Fit again after y has moved a little, from the earlier coefficients."""
    X, y = workloads.CV_WIDE.raw()
    alpha = _alpha_max(X, y) / 20
    model = Lasso(alpha, warm_start=True).fit(X, y)
    earlier = model.coef_.copy()
    y += 0.01 * y.std() * np.random.default_rng(2).standard_normal(len(y))

    def sklearn_refit() -> Lasso:
        model.coef_ = earlier.copy()
        return model.fit(X, y)

    return {
        "fastreg": lambda: fastreg.fit(X, y, alpha, coef_init=earlier),
        "sklearn": sklearn_refit,
        "fastreg-cold": lambda: fastreg.fit(X, y, alpha),
    }


def eqtl(data: Path | None) -> Calls:
    X, Y = workloads.read_data_set(EQTL.name, data)
    sample = np.random.default_rng(0).choice(Y.shape[1], 12, replace=False)
    return {
        "fastreg": lambda: fastreg.fit_paths(X, Y, eps=EQTL.eps, n_jobs=1),
        "sklearn": OnSample(
            lambda: _lasso_paths(_centred(X), _centred(Y[:, sample]).T, eps=EQTL.eps),
            len(sample) / Y.shape[1],
        ),
    }


def many_tall() -> Calls:
    X, Y = MANY_TALL.targets(MANY_TARGETS)

    def on_shared_gram() -> list[object]:
        gram, correlations = X.T @ X, Y.T @ X
        return [  # with its checks on, lasso_path would read all of X for each target
            lasso_path(X, y, eps=MANY_TALL.eps, precompute=gram, Xy=Xy, check_input=False)
            for y, Xy in zip(Y.T, correlations, strict=True)
        ]

    return {
        "fastreg": lambda: fastreg.fit_paths(
            X, Y, eps=MANY_TALL.eps, fit_intercept=False, n_jobs=1
        ),
        "sklearn": on_shared_gram,
    }


def small_elastic_net() -> Calls:
    path = partial(fastreg.fit_path, *SMALL.prepared(), eps=SMALL.eps, fit_intercept=False)
    return {"fastreg": partial(path, l1_ratio=0.5), "fastreg-lasso": path}


def batch() -> Calls:
    Xs, ys = SMALL.batch(BATCH_SIZE)
    return {
        "fastreg": lambda: fastreg.fit_batch(Xs, ys, eps=SMALL.eps, fit_intercept=False, n_jobs=1),
        "sklearn": lambda: [lasso_path(X, y, eps=SMALL.eps) for X, y in zip(Xs, ys, strict=True)],
    }


def cross_validation(workload: Synthetic) -> Calls:
    X, y = workload.raw()
    folds = KFold(10, shuffle=True, random_state=0)
    return {
        "fastreg": lambda: fastreg.cv_path(X, y, cv=folds, eps=workload.eps, n_jobs=1),
        "sklearn": lambda: LassoCV(cv=folds, eps=workload.eps).fit(X, y),
    }


def ridge() -> Calls:
    X, y = TALL.raw()
    return {
        "fastreg": lambda: fastreg.fit_ridge(X, y, 1.0, n_jobs=1),
        "sklearn": lambda: Ridge(1.0).fit(X, y),
    }


def leave_one_out(workload: Synthetic) -> Calls:
    X, y = workload.raw()
    alphas = np.geomspace(1e6, 1e-2, 100)
    return {
        "fastreg": lambda: fastreg.ridge_path(X, y, alphas=alphas, n_jobs=1).best,
        "sklearn": lambda: RidgeCV(alphas).fit(X, y),
    }


def rolling(window: int = 500) -> Calls:
    X, y = ROLLING.raw()

    def rolling_ridge() -> object:
        from fastreg import online

        return online.rolling_ridge(X, y, window)

    def rolling_ols() -> object:
        try:
            from statsmodels.regression.rolling import RollingOLS
        except ImportError as error:
            raise AbsentError("statsmodels is not installed") from error
        with_ones = np.column_stack([np.ones(len(y)), X])
        return RollingOLS(y, with_ones, window).fit(params_only=True)

    return {"fastreg": rolling_ridge, "statsmodels": rolling_ols}


def online_add(p: int, n: int = 5_000) -> Calls:
    """Take in one more row and read the coefficients, or refit all the rows."""
    from fastreg import online

    X, y = Synthetic(n, p, k=5, ar=0.5).raw()
    model = online.OnlineRidge(p)
    model.add(X[:-1], y[:-1])
    last_X, last_y = X[-1:], y[-1:]

    def add_and_read() -> np.ndarray:
        model.add(last_X, last_y)
        return model.coef

    return {
        "fastreg": add_and_read,
        "sklearn": lambda: Ridge(1.0).fit(X, y),
        "fastreg-refit": lambda: fastreg.fit_ridge(X, y, 1.0, n_jobs=1),
    }


def _centred(X: np.ndarray) -> np.ndarray:
    """In one pass and in the order that lasso_path wants, since it fits no intercept."""
    return np.subtract(X, X.mean(axis=0), order="F")


def _alpha_max(X: np.ndarray, y: np.ndarray) -> float:
    return float(np.abs(X.T @ (y - y.mean())).max() / len(y))


def _lasso_paths(X: np.ndarray, ys: Iterable[np.ndarray], eps: float) -> list[object]:
    return [lasso_path(X, y, eps=eps, copy_X=False) for y in ys]
