"""scikit-learn's `enet_path` and `lasso_path`, and its meanings of `tol` and of a grid."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.utils import check_array

from .._base.checks import (
    as_flag,
    as_floats,
    as_number,
    require_unmasked,
)
from .._base.dask_inputs import computed_together
from .._base.labels import by_label
from .._base.tables import feature_names
from .._base.types import DenseOrSparse, MatrixLike
from .._data.data import Data
from .._paths.options import Options
from .._paths.problem import Problem
from .._paths.settings import make_settings
from .._paths.single import alpha_max, fit_path
from ._base import (
    array_checks,
    combined_bounds,
    placed_factors,
    read_table,
    result_type,
    sklearn_warnings,
)
from ._gram import given_moments

_ALGORITHM_PARAMS = {"random_state", "selection", "do_screening", "early_stopping"}
# By these scikit-learn's estimators describe data that they have partly centred and weighted.
_INTERNAL_PARAMS = {"X_offset", "X_scale", "sample_weight"}
_FLAT_GRID_ALPHA = np.finfo(np.float64).resolution
# Measured, on raw and on scaled data: with this, fits end nearer the optimum than scikit-learn's.
_GAP_PER_SQUARED_TOL = 1e-3
_LEAST_GAP = 1e-15


def stopping(tol: Any, max_iter: Any) -> dict[str, Any]:
    """scikit-learn compares the gap with tol·‖y‖²/n, which is twice the null objective."""
    limit = {} if max_iter is None else {"max_iter": max_iter}
    return {"tol": 2 * as_number(tol, "tol"), **limit}


def gradient_stopping(tol: float, max_iter: int) -> dict[str, Any]:
    """scikit-learn's logistic and Poisson solvers compare `tol` with the gradient.

    The objective's error goes as the square of that.
    """
    return {
        "tol": max(_GAP_PER_SQUARED_TOL * min(tol, 1.0) ** 2, _LEAST_GAP),
        "max_iter": max(max_iter, 1),
    }


def pose(
    estimator: Any, data: Data, l1_ratio: float, alphas: Any = 1, alpha: float | None = None
) -> Problem:
    """A logistic or Poisson problem, even if the weights leave one class or only zeros."""
    limits = gradient_stopping(estimator.tol, estimator.max_iter)
    options = Options(alphas=alphas, **estimator._objective(data.X, l1_ratio), **limits)
    n_rows, n_features = data.X.shape
    settings = make_settings(options, n_features, alpha, outcome=data.outcome)
    return Problem(data, settings, n_rows, n_features, 1)


def solve_on_grid(
    solve: Callable[..., Any], X: DenseOrSparse, y: Any, alphas: Any, problem: dict[str, Any]
) -> Any:
    """Call `solve`, `fit_path` or `cv_path`, on the grid that scikit-learn would use."""
    result = solve(X, y, alphas=alphas, **problem)
    # The grids differ only where alpha_max is 0, for which ours starts at 1.
    is_count = isinstance(alphas, numbers.Integral)
    if is_count and result.alphas[0] == 1 and not alpha_max(X, y, **problem):
        return solve(X, y, alphas=np.full(alphas, _FLAT_GRID_ALPHA), **problem)
    return result


def enet_path(
    X: MatrixLike,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    **params: Any,
) -> tuple[Any, ...]:
    """`sklearn.linear_model.enet_path`: the alphas, (p, L) coefficients and gaps of a path.

    No intercept is fitted. `standardize`, `penalty_factor` and `bounds` are `fastreg.fit_path`'s.
    A 2-D y asks for the multi-task elastic net, whose coefficients are (K, p, L).
    """
    X, y = computed_together(X, y)
    names, X = feature_names(X), read_table(X)
    require_unmasked(X, "X")
    require_unmasked(y, "y")
    if alphas is None:
        alphas = 100 if n_alphas is None else n_alphas
    shared = {"l1_ratio": l1_ratio, "eps": eps, "alphas": alphas, "coef_init": coef_init}
    if _INTERNAL_PARAMS & params.keys():
        if standardize or penalty_factor is not None or bounds is not None:
            raise ValueError(
                "standardize, penalty_factor and bounds cannot go with sample_weight, X_offset or "
                "X_scale; use fastreg.fit_path"
            )
        params.pop("early_stopping", None)  # scikit-learn before 1.10 would refuse it
        params |= {"precompute": precompute, "Xy": Xy, "copy_X": copy_X, "verbose": verbose}
        params |= {"return_n_iter": return_n_iter, "positive": positive, "check_input": check_input}
        return linear_model.enet_path(X, y, **shared, **params)

    limits = stopping(params.pop("tol", 1e-4), params.pop("max_iter", 1000))
    if unknown := params.keys() - _ALGORITHM_PARAMS:
        raise ValueError(f"Unexpected parameters in params: {sorted(unknown)}")
    X = check_array(X, input_name="X", **array_checks(X))
    y = as_floats(y, "y")
    # scikit-learn solves several tasks from the rows, whatever products it is given.
    given = given_moments(X, y, precompute, Xy if y.ndim == 1 else None, check_input=check_input)
    rows = (given[0], None) if given and y.ndim == 1 else (X, y)
    if y.ndim > 1 and positive:
        raise ValueError("positive=True is not allowed for a 2-D y, whose tasks share a penalty")
    problem = {
        "family": "multigaussian" if y.ndim > 1 else "gaussian",
        "l1_ratio": l1_ratio,
        "fit_intercept": False,
        "standardize": standardize,
        "penalty_factor": placed_factors(penalty_factor, names),
        "bounds": combined_bounds(bounds, as_flag(positive, "positive"), X.shape[1], names),
    }
    coef_init = by_label(coef_init, "coef_init", names, 0.0)
    solve = partial(fit_path, eps=eps, coef_init=coef_init, progress=bool(verbose), **limits)
    with sklearn_warnings():
        path = solve_on_grid(solve, rows[0], rows[1], alphas, problem)
    result = path.alphas, np.moveaxis(path.coef, 0, -1).astype(result_type(X), copy=False), path.gap
    return (*result, path.n_iter.tolist()) if return_n_iter else result


def lasso_path(
    X: MatrixLike,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    **params: Any,
) -> tuple[Any, ...]:
    """`sklearn.linear_model.lasso_path`: `enet_path` with `l1_ratio=1`."""
    return enet_path(
        X, y, l1_ratio=1.0, eps=eps, n_alphas=n_alphas, alphas=alphas, precompute=precompute, Xy=Xy,
        copy_X=copy_X, coef_init=coef_init, verbose=verbose, return_n_iter=return_n_iter,
        positive=positive, standardize=standardize, penalty_factor=penalty_factor, bounds=bounds,
        **params,
    )  # fmt: skip
