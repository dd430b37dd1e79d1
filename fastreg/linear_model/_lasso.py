"""`Lasso`, `ElasticNet` and their cross-validated forms.

Each inherits `predict`, its tags and its metadata routing from scikit-learn's class, and replaces
`fit`.
"""

import numbers
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import process_routing

from .._base.types import DenseOrSparse, MatrixLike
from .._paths.many import fit_paths
from .._paths.single import fit
from .._results.fits import Fit
from .._selection.api import cv_path
from ._base import (
    FurtherKeywords,
    ReadsTables,
    check_alphas,
    check_rows,
    fitting,
    require_routing,
    result_type,
    set_solution,
    warm_coef,
    with_checked_groups,
)
from ._gram import given_moments
from ._paths import enet_path, lasso_path, solve_on_grid, stopping


@dataclass(eq=False, repr=False, kw_only=True)
class SquaredError(FurtherKeywords, ReadsTables):
    max_iter: int = 1000
    tol: float = 1e-4
    # These only choose among scikit-learn's algorithms.
    copy_X: bool = True
    random_state: Any = None
    selection: str = "cyclic"

    def _problem(self, X: DenseOrSparse, l1_ratio: float, sample_weight: Any) -> dict[str, Any]:
        """The functions' options that define the objective."""
        return self._objective(X, l1_ratio) | {"sample_weight": sample_weight}

    def _stopping(self) -> dict[str, Any]:
        return stopping(self.tol, self.max_iter)

    def _keep(self, X: DenseOrSparse, y: Any, fits: list[Fit]) -> None:
        set_solution(self, X, y, [fit.coef for fit in fits], [fit.intercept for fit in fits])
        own: Any = 0 if len(fits) == 1 else slice(None)
        self.dual_gap_: Any = np.array([fit.gap for fit in fits], result_type(X))[own]
        self.n_iter_: Any = [fit.n_iter for fit in fits][own]


@dataclass(eq=False, repr=False)
class _OneAlpha(SquaredError):
    alpha: float = 1.0
    _: KW_ONLY
    positive: bool = False
    warm_start: bool = False
    precompute: Any = False

    l1_ratio = 1.0
    path = staticmethod(enet_path)

    @fitting
    def fit(
        self, X: MatrixLike, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> Self:
        """Fit each column of y on its own. The data is checked whatever `check_input` says."""
        X, y = check_rows(self, X, y)
        given = given_moments(
            X, y, self.precompute, fit_intercept=self.fit_intercept, sample_weight=sample_weight
        )
        options = self._problem(X, self.l1_ratio, None if given else sample_weight)
        options |= self._stopping()
        targets = y.reshape(len(y), -1).T
        starts = warm_coef(self, (len(targets), X.shape[1]))
        if given or starts is not None:
            problems = [(own, None) for own in given] if given else [(X, own) for own in targets]
            starts = [None] * len(targets) if starts is None else starts
            fits = [
                fit(*problem, self.alpha, coef_init=start, **options)
                for problem, start in zip(problems, starts, strict=True)
            ]
        elif len(targets) == 1:
            fits = [fit(X, y, self.alpha, **options)]
        else:
            fits = [path[0] for path in fit_paths(X, y, alphas=[self.alpha], **options)]
        self._keep(X, y, fits)
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(_OneAlpha, linear_model.ElasticNet):
    """`sklearn.linear_model.ElasticNet`, solved by `fastreg.fit`.

    It also takes that function's `standardize`, `penalty_factor` and `bounds`.
    """

    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(_OneAlpha, linear_model.Lasso):
    """`sklearn.linear_model.Lasso`, solved by `fastreg.fit`.

    It also takes that function's `standardize`, `penalty_factor` and `bounds`.
    """


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidated(SquaredError):
    eps: float = 1e-3
    alphas: Any = 100
    cv: Any = None
    one_se: bool = False
    verbose: bool | int = False
    n_jobs: int | None = None

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha, and keep the fit to all rows there. `params` are routed to the splitter."""
        require_routing(self, params)
        X, y = check_rows(self, X, y)
        y = self._targets(y)
        is_count = isinstance(self.alphas, numbers.Integral)
        alphas = self.alphas if is_count else check_alphas(self.alphas, allow_zero=True)
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0))
        if not len(ratios):
            raise ValueError("l1_ratio must hold at least one value")
        solve = partial(
            cv_path,
            cv=self._folds(X, y, sample_weight, params),
            eps=self.eps,
            n_jobs=self.n_jobs,
            progress=bool(self.verbose),
            **self._stopping(),
        )
        problems = [self._problem(X, ratio, sample_weight) for ratio in ratios]
        results = [solve_on_grid(solve, X, y, alphas, problem) for problem in problems]

        winner = np.argmin([result.mse_mean.min() for result in results])
        best = results[winner].best_1se if self.one_se else results[winner].best
        self._keep(X, y, [best])
        self.alpha_ = np.float64(best.alpha)
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[winner]
        grids = np.array([result.alphas for result in results])
        self.alphas_ = grids if is_count and len(grids) > 1 else grids[0]
        self.mse_path_ = np.squeeze([result.mse.T for result in results]) / (y.size // len(y))
        return self

    def _targets(self, y: Any) -> Any:
        if y.ndim == 2 and y.shape[1] > 1:
            name = type(self).__name__
            raise ValueError(f"For multi-task outputs, use MultiTask{name}; or fastreg.cv_paths")
        return column_or_1d(y, warn=True)

    def _folds(
        self, X: DenseOrSparse, y: Any, sample_weight: Any, params: dict[str, Any]
    ) -> list[Any]:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            params = routed.splitter.split
        return list(check_cv(self.cv).split(X, y, **with_checked_groups(params, len(y))))


@dataclass(eq=False, repr=False, kw_only=True)
class _OneTargetCV(CrossValidated):
    positive: bool = False
    precompute: Any = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_OneTargetCV, linear_model.ElasticNetCV):
    """`sklearn.linear_model.ElasticNetCV`, solved by `fastreg.cv_path`.

    It also takes that function's `standardize`, `penalty_factor` and `bounds`. With `one_se`,
    `alpha_` is the largest within one standard error of the best, at the best `l1_ratio`.
    """

    l1_ratio: Any = 0.5

    path = staticmethod(enet_path)


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_OneTargetCV, linear_model.LassoCV):
    """`sklearn.linear_model.LassoCV`, solved by `fastreg.cv_path`.

    It also takes that function's `standardize`, `penalty_factor` and `bounds`. With `one_se`,
    `alpha_` is the largest within one standard error of the best.
    """

    path = staticmethod(lasso_path)
