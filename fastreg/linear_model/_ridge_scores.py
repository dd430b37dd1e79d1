"""The scores by which `RidgeCV` chooses alpha, in scikit-learn's conventions."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import check_scoring

from .._base.matrices import is_sparse
from .._base.types import Floats
from .._data.data import Data, check_data
from .._ridge.api import check_options
from .._ridge.grid import solve_grid
from ._base import check_rows, set_solution
from ._sklearn import take_rows

_BY_SQUARES = (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")

Solutions = Iterator[tuple[Floats, Floats]]


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer, which wants an estimator and rows, score predictions already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions

    decision_function = predict


def score_rows(
    scorer: Callable[..., float],
    y: Any,
    residuals: Iterable[Floats],
    params: dict[str, Any],
    per_target: bool,
) -> Floats:
    """A score for each alpha's (n, T) residuals: of shape (L,), or (T, L) if `per_target`."""
    model, scores = _Predicted(), list[Any]()
    for residual in residuals:
        predictions = y - residual.reshape(y.shape)
        if per_target:
            pairs = zip(predictions.T, y.T, strict=True)
            scores.append([scorer(model, *pair, **params) for pair in pairs])
        else:
            scores.append(scorer(model, predictions, y, **params))
    return np.array(scores, np.float64).T


def score_folds(
    ridge: Any, X: Any, y: Any, data: Data, alphas: Floats, splits: list[Any], scoring: Any
) -> Floats | None:
    """The mean test scores that a grid search over `ridge` would give, solving each fold once.

    X and y are `data` as the caller gave them. None if a fold cannot be fitted or scored.
    """
    options, scores = check_options(ridge.fit_intercept, ridge.standardize), []
    data = data._replace(X=data.X.tocsr()) if is_sparse(data.X) else data
    for train, test in splits:
        try:
            solutions = solve_grid(_rows(data, train), options, alphas, ridge.tol**2)
            if scoring in _BY_SQUARES:
                scores.append(_by_squares(solutions, _rows(data, test), scoring))
            else:
                given = take_rows(X, test), take_rows(y, test)
                weights = None if data.weights is None else data.weights[test]
                scores.append(_by_scorer(solutions, ridge, alphas, *given, weights, scoring))
        except (ValueError, TypeError):
            data.require_finite()
            return None
    return np.mean(scores, axis=0) if scores and np.isfinite(scores).all() else None


def _rows(data: Data, which: Any) -> Data:
    weights = None if data.weights is None else data.weights[which]
    return check_data(data.X[which], data.Y[which], weights)


def _by_squares(solutions: Solutions, test: Data, scoring: str | None) -> Floats:
    """The usual scores for many alphas at once: a scorer's checks cost more than a small fit."""
    test.require_finite()
    parts = []
    for coef, intercept in solutions:
        errors = (test.floats @ coef.reshape(-1, coef.shape[-1]).T).reshape(-1, *intercept.shape)
        errors += intercept
        errors -= test.Y[:, None]
        parts.append(np.average(errors**2, axis=0, weights=test.weights))
    squares = np.concatenate(parts)
    if scoring in (None, "r2"):
        centred = test.Y - np.average(test.Y, axis=0, weights=test.weights)
        variances = np.average(centred**2, axis=0, weights=test.weights)
        # A constant y is left to scikit-learn's conventions.
        return 1 - np.mean(squares / np.where(variances > 0, variances, np.nan), axis=1)
    return -np.mean(squares if scoring == "neg_mean_squared_error" else np.sqrt(squares), axis=1)


def _by_scorer(
    solutions: Solutions, ridge: Any, alphas: Floats, X: Any, y: Any, weights: Any, scoring: Any
) -> Floats:
    scorer, model, scores = check_scoring(ridge, scoring), clone(ridge), []
    rows = check_rows(model, X, y)
    params = {} if weights is None else {"sample_weight": weights}
    each = (pair for group in solutions for pair in zip(*group, strict=True))
    for alpha, solution in zip(alphas, each, strict=True):
        model.alpha = alpha
        set_solution(model, *rows, *solution)
        scores.append(scorer(model, X, y, **params))
    return np.array(scores, np.float64)


def best_of(scores: Floats) -> tuple[Any, Any]:
    """The first greatest score's place along the last axis, and that score. NaN is the least."""
    choices = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1)
    return choices, np.take_along_axis(scores, choices[..., None], -1)[..., 0][()]
