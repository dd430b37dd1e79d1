"""`Ridge` and `RidgeCV`, built like the lasso's estimators."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import process_routing

from .._base.checks import as_factors, as_floats
from .._base.matrices import is_sparse
from .._base.types import Floats, MatrixLike
from .._data.data import Data, check_data
from .._paths.single import fit
from .._results.fits import Fit
from .._ridge.api import as_target_alphas, check_options, solve_ridge
from .._ridge.grid import Grid
from ._base import (
    ReadsTables,
    check_alphas,
    check_rows,
    combined_bounds,
    fitted_names,
    fitting,
    placed_factors,
    require_routing,
    result_type,
    set_solution,
)
from ._ridge_scores import best_of, score_folds, score_rows

# Iterations aim for a gap of tol² times the null objective, but between these limits.
_GOALS = 1e-18, 1e-8
_BOUNDED_TOLS = 1e-13, 1e-8


class _Tagged(ReadsTables):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False)
class Ridge(_Tagged, linear_model.Ridge):
    """`sklearn.linear_model.Ridge`, solved as `fastreg.fit_ridge` does.

    It also takes that function's `standardize` and `penalty_factor`. With `positive` or
    `bounds`, `fastreg.fit` solves it.
    """

    alpha: Any = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    max_iter: int | None = None
    tol: float = 1e-4
    solver: str = "auto"
    positive: bool = False
    random_state: Any = None
    standardize: bool = False
    penalty_factor: Any = None
    bounds: Any = None

    _reads_bytes: ClassVar = False

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit every column of y, with one `alpha` for all or one for each."""
        X, y = check_rows(self, X, y)
        data = check_data(X, y, sample_weight)
        alpha = as_floats(self.alpha, "alpha")
        alphas = as_target_alphas(alpha.item() if alpha.size == 1 else alpha, data.Y.shape[1])
        bounds = combined_bounds(self.bounds, self.positive, X.shape[1], fitted_names(self))
        fits = [self._free(data, alphas)] if bounds is None else self._bounded(data, alphas, bounds)
        set_solution(self, X, y, [fit.coef for fit in fits], [fit.intercept for fit in fits])
        self.n_iter_ = np.maximum(np.ravel([fit.n_iter for fit in fits]), 1)
        self.solver_ = self.solver
        if self.solver == "auto":  # scikit-learn's choice, so that it can be passed back to either
            self.solver_ = "lbfgs" if self.positive else "sparse_cg" if is_sparse(X) else "cholesky"
        return self

    def _free(self, data: Data, alphas: Floats) -> Fit:
        factors = as_factors(self.penalty_factor, data.X.shape[1], fitted_names(self))
        options = check_options(self.fit_intercept, self.standardize, factors)
        # `tol` means nothing to scikit-learn's direct solvers.
        goal = 0.0 if self.solver in ("svd", "cholesky") else self.tol**2
        return solve_ridge(data, options, alphas, min(max(goal, _GOALS[0]), _GOALS[1]))

    def _bounded(self, data: Data, alphas: Floats, bounds: Any) -> list[Fit]:
        # The elastic net's loss is a mean, and ridge's a sum.
        weight = len(data.Y) if data.weights is None else data.weights.sum()
        return [
            fit(
                data.X,
                target,
                alpha / weight,
                l1_ratio=0.0,
                fit_intercept=self.fit_intercept,
                standardize=self.standardize,
                sample_weight=data.weights,
                penalty_factor=placed_factors(self.penalty_factor, fitted_names(self)),
                bounds=bounds,
                tol=np.clip(self.tol**2, *_BOUNDED_TOLS),
                max_iter=self.max_iter or 100_000,
            )
            for target, alpha in zip(data.Y.T, alphas, strict=True)
        ]


@dataclass(eq=False, repr=False)
class RidgeCV(_Tagged, linear_model.RidgeCV):
    """`sklearn.linear_model.RidgeCV`, solved as `fastreg.ridge_path` does, with `standardize`."""

    alphas: Any = (0.1, 1.0, 10.0)
    _: KW_ONLY
    fit_intercept: bool = True
    scoring: Any = None
    cv: Any = None
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    standardize: bool = False

    _reads_bytes: ClassVar = False

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha, and fit all rows there. `params` are routed to the scorer and splitter."""
        require_routing(self, params)
        alphas = check_alphas(self.alphas, allow_zero=self.cv is not None)
        choose = self._leave_one_out if self.cv is None else self._search
        choose(X, y, sample_weight, alphas, params)
        return self

    def _leave_one_out(
        self, X: MatrixLike, y: Any, sample_weight: Any, alphas: Floats, params: dict[str, Any]
    ) -> None:
        X, y = check_rows(self, X, y)
        data = check_data(X, y, sample_weight)
        grid = Grid(data, check_options(self.fit_intercept, self.standardize), alphas)
        choices, score = best_of(self._row_scores(grid, data, y, params))
        best = grid.fit_at(np.broadcast_to(choices, data.Y.shape[1]))
        self.alpha_, self.best_score_ = alphas[choices], score
        set_solution(self, X, y, best.coef, best.intercept)

    def _row_scores(self, grid: Grid, data: Data, y: Any, params: dict[str, Any]) -> Floats:
        per_target = self.alpha_per_target and data.Y.shape[1] > 1
        if data.weights is not None:
            params = params | {"sample_weight": data.weights}
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).scorer.score
        residuals: Iterable[Floats] = grid.residuals()
        if self.store_cv_results:
            residuals = list(residuals)
            self._store(data, y, np.stack(residuals, axis=-1))
        if self.scoring is None:
            # scikit-learn divides by the number of rows, not by their total weight.
            scores = -grid.errors() * (1.0 if data.weights is None else data.weights.mean())
            return scores if per_target else scores.mean(axis=0)
        scorer = check_scoring(self, self.scoring)
        return score_rows(scorer, y, residuals, params, per_target)

    def _store(self, data: Data, y: Any, residuals: Floats) -> None:
        """Keep each row's prediction if there is a scorer, or else its weighted squared error."""
        if self.scoring is not None:
            results = data.Y[..., None] - residuals
        else:
            results = residuals**2 * (1.0 if data.weights is None else data.weights[:, None, None])
        self.cv_results_ = results.reshape(*y.shape, -1).astype(result_type(data.X), copy=False)

    def _search(
        self, X: MatrixLike, y: Any, sample_weight: Any, alphas: Floats, params: dict[str, Any]
    ) -> None:
        for name in ("store_cv_results", "alpha_per_target"):
            if getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        matrix, targets = check_rows(self, X, y)
        ridge = Ridge(fit_intercept=self.fit_intercept, standardize=self.standardize)
        if sample_weight is not None:
            params = params | {"sample_weight": sample_weight}
        routing, cv, scores = get_config()["enable_metadata_routing"], self.cv, None
        if routing:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        if not (routing and params):
            cv = list(check_cv(cv).split(X, y))
            data = check_data(matrix, targets, sample_weight)
            scores = score_folds(ridge, X, y, data, alphas, cv, self.scoring)
        if scores is None:  # scikit-learn routes the metadata, and reports folds that fail
            search = GridSearchCV(
                ridge, {"alpha": alphas}, cv=cv, scoring=self.scoring, refit=False
            )
            scores = search.fit(X, y, **params).cv_results_["mean_test_score"]
        choice, self.best_score_ = best_of(scores)
        self.alpha_ = ridge.alpha = alphas[choice]
        ridge.fit(matrix, targets, sample_weight)
        self.coef_, self.intercept_ = ridge.coef_, ridge.intercept_
