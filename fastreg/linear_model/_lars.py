"""`LassoLars`, `LassoLarsCV` and `LassoLarsIC`: the exact path, and two ways to choose on it.

Each inherits its arguments, tags and metadata routing from scikit-learn's class.
"""

import math
import sys
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import process_routing

from .._base.convergence import warn
from .._base.types import Floats, Matrix, MatrixLike
from .._data.data import Data
from .._paths.homotopy import Homotopy, Knots, follow
from .._results.predictions import linear_predictions
from .._selection.knots import errors_at, validate_knots
from ._base import (
    ReadsTables,
    check_rows,
    fitting,
    require_routing,
    result_type,
    with_checked_groups,
)
from ._gram import given_moments
from ._lars_path import plain_data, rounding


class _Exact(ReadsTables):
    fit_intercept: bool
    positive: bool
    max_iter: int
    precompute: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags

    def _homotopy(self, X: Matrix, alpha: float = 0.0, keeps_path: bool = True) -> Homotopy:
        steps = min(self.max_iter, sys.maxsize)
        return Homotopy(steps, alpha, True, self.positive, keeps_path, rounding(X))

    def _follow(self, data: Data, homotopy: Homotopy, Xy: Any = None) -> list[Knots]:
        """The path of each target, on the caller's own products where they differ from X's."""
        if Xy is None and not isinstance(self.precompute, np.ndarray):
            return follow(data, homotopy, self.fit_intercept)
        n_targets, single = data.Y.shape[1], rounding(self.precompute)
        if Xy is not None and math.prod(np.shape(Xy)[1:]) != n_targets:
            raise ValueError(f"Xy must have a column for each of y's {n_targets}, as X.T @ y has")
        as_given = homotopy._replace(rounding=rounding(data.X, Xy) or single, gram_rounding=single)
        paths = []
        for target in range(n_targets):
            own = data._replace(Y=data.Y[:, [target]])
            xy = None if Xy is None else np.reshape(Xy, (-1, n_targets))[:, target]
            given = given_moments(
                own.X, own.Y, self.precompute, xy, fit_intercept=self.fit_intercept
            )
            paths += follow(
                given[0] if given else own, as_given if given else homotopy, self.fit_intercept
            )
        return paths

    def _keep(self, X: Matrix, y: Any, paths: list[Knots], fit_path: bool = True) -> None:
        """As in scikit-learn, without `fit_path` even one target has an axis in `coef_`."""
        dtype, tables = result_type(X), [path.coef(X.shape[1], result_type(X)) for path in paths]
        own: Any = slice(None) if len(paths) > 1 else 0
        coef = np.array([table[-1] for table in tables])
        intercept = np.array([path.intercepts[-1] for path in paths], dtype)
        self.alphas_: Any = [path.alphas.astype(dtype) for path in paths][own]
        self.n_iter_: Any = [path.steps for path in paths][own]
        if fit_path:
            coef, intercept = coef[own], intercept.reshape(y.shape[1:])[()]
            self.active_: Any = [path.active for path in paths][own]
            self.coef_path_: Any = [table.T for table in tables][own]
        self.coef_, self.intercept_ = coef, intercept if self.fit_intercept else 0.0


class LassoLars(_Exact, linear_model.LassoLars):
    """`sklearn.linear_model.LassoLars`, by an exact homotopy down to `alpha`."""

    @fitting
    def fit(self, X: MatrixLike, y: Any, Xy: Any = None) -> Self:
        """Fit each column of y on its own."""
        X, y = check_rows(self, X, y)
        if self.jitter is not None:
            noise = check_random_state(self.random_state).uniform(high=self.jitter, size=len(y))
            y = (y.T + noise).T
        paths = self._follow(plain_data(X, y), self._homotopy(X, self.alpha, self.fit_path), Xy)
        self._keep(X, y, paths, self.fit_path)
        return self


class LassoLarsCV(_Exact, linear_model.LassoLarsCV):
    """`sklearn.linear_model.LassoLarsCV`: the folds' exact paths are compared at their knots."""

    @fitting
    def fit(self, X: MatrixLike, y: Any, **params: Any) -> Self:
        """Choose alpha, and follow all rows' path to it. `params` are routed to the splitter."""
        require_routing(self, params)
        X, y = check_rows(self, X, y, multi_output=False)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).splitter.split
        cv = 5 if self.cv is None else self.cv
        if not (type(cv) is int and 2 <= cv <= len(y)):  # which we split as `KFold` does, sooner
            cv = list(check_cv(cv).split(X, y, **with_checked_groups(params, len(y))))
        if isinstance(self.precompute, np.ndarray):
            warn('Parameter "precompute" cannot be an array in LassoLarsCV, and is ignored')
        data = plain_data(X, y)
        folds, moments = validate_knots(
            data, cv, self._homotopy(X), self.fit_intercept, self.n_jobs, bool(self.verbose)
        )
        alphas = np.unique(np.concatenate([fold.alphas for fold in folds]))
        alphas = alphas[:: max(len(alphas) // self.max_n_alphas, 1)]
        self.mse_path_ = np.array([errors_at(fold, alphas) for fold in folds]).T
        best = self.mse_path_.sum(axis=1).argmin()
        self.cv_alphas_ = alphas.astype(result_type(X))
        self.alpha_ = self.cv_alphas_[best]
        homotopy = self._homotopy(X, alphas[best])
        self._keep(X, y, follow(data, homotopy, self.fit_intercept, moments=moments))
        return self


class LassoLarsIC(_Exact, linear_model.LassoLarsIC):
    """`sklearn.linear_model.LassoLarsIC`: the knot of the exact path with the least AIC or BIC."""

    @fitting
    def fit(self, X: MatrixLike, y: Any, copy_X: bool | None = None) -> Self:
        """X is never overwritten, whatever `copy_X` says."""
        X, y = check_rows(self, X, y, multi_output=False)
        data, (n, p), dtype = plain_data(X, y), X.shape, result_type(X)
        spare = n - p - self.fit_intercept
        if self.noise_variance is None and spare <= 0:
            raise ValueError(
                "LassoLarsIC cannot estimate the noise where the number of samples is smaller "
                f"than the number of features, or no larger (n_samples={n}, n_features={p}): "
                "give noise_variance"
            )
        (path,) = self._follow(data, self._homotopy(X))
        is_given = isinstance(self.precompute, np.ndarray)
        squares = _each_square(data, path) if is_given else _residual_squares(data, path)
        variance = self.noise_variance
        if variance is None and (path.alphas[-1] or is_given):
            whole = self._homotopy(X, keeps_path=False)._replace(max_steps=sys.maxsize)
            (end,) = follow(data, whole, self.fit_intercept)
            variance = _residual_squares(data, end)[0] / spare
        self.noise_variance_ = variance = squares[-1] / spare if variance is None else variance
        price = 2 if self.criterion == "aic" else math.log(n)
        # Without noise only the residual counts, and the logarithm of 0 would hide that.
        variance = max(variance, squares[0] * 1e-40, sys.float_info.min)
        self.criterion_ = (n * math.log(2 * math.pi * variance) + squares / variance) + price * (
            path.values != 0
        ).sum(axis=1)
        best = int(self.criterion_.argmin())
        self.alphas_, self.n_iter_ = path.alphas.astype(dtype), path.steps
        self.alpha_ = self.alphas_[best]
        self.coef_ = path.coef(p, dtype, slice(best, best + 1))[0]
        self.intercept_ = dtype(path.intercepts[best]) if self.fit_intercept else 0.0
        return self


def _residual_squares(data: Data, path: Knots) -> Floats:
    """At each knot of the data's own path: their sum falls by 2·n·alpha for each unit of ‖w‖₁."""
    coef = path.coef(data.X.shape[1], np.float64, slice(-1, None))[0]
    residual = data.Y[:, 0] - linear_predictions(data.X, coef, path.intercepts[-1])
    norms = abs(path.values).sum(axis=1)
    falls = np.empty(len(norms))
    falls[:-1] = len(residual) * (path.alphas[:-1] + path.alphas[1:]) * (norms[1:] - norms[:-1])
    falls[-1] = residual @ residual
    return falls[::-1].cumsum()[::-1]


def _each_square(data: Data, path: Knots) -> Floats:
    """The same for any coefficients."""
    fitted = linear_predictions(data.X[:, path.used], path.values, path.intercepts)
    return np.square(data.Y - fitted).sum(axis=0)
