"""The multi-task lasso and elastic net, whose tasks use the same columns."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from .._base.checks import as_floats, as_weights
from .._base.types import DenseOrSparse, Floats, MatrixLike
from .._paths.single import fit
from .._results.fits import Fit
from ._base import check_rows, fitting, result_type, warm_coef
from ._lasso import CrossValidated, SquaredError
from ._paths import enet_path, lasso_path, stopping

# scikit-learn looks at the gap only once its steps are short, and so ends far within its bound.
_OVERSHOOT = 100


class _Tasks(SquaredError):
    def _targets(self, y: Any) -> Floats:
        if y.ndim == 1:
            single = type(self).__name__.removeprefix("MultiTask")
            raise ValueError(f"For mono-task outputs, use {single}: y is 1-D")
        return as_floats(y, "y")

    def _problem(self, X: DenseOrSparse, l1_ratio: float, sample_weight: Any) -> dict[str, Any]:
        return super()._problem(X, l1_ratio, sample_weight) | {"family": "multigaussian"}

    def _stopping(self) -> dict[str, Any]:
        return stopping(self.tol / _OVERSHOOT, self.max_iter)

    def _keep(self, X: DenseOrSparse, y: Any, fits: list[Fit]) -> None:
        (solution,), dtype = fits, result_type(X)
        self.coef_ = np.asarray(solution.coef, dtype)
        self.intercept_ = np.asarray(solution.intercept, dtype) if self.fit_intercept else 0.0
        self.dual_gap_, self.n_iter_ = float(solution.gap), solution.n_iter


@dataclass(eq=False, repr=False)
class _OneAlpha(_Tasks):
    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False

    l1_ratio = 1.0
    path = staticmethod(enet_path)

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit the columns of y together."""
        X, y = check_rows(self, X, y)
        y, weights = self._targets(y), as_weights(sample_weight, len(y))
        options = self._problem(X, self.l1_ratio, weights) | self._stopping()
        start = warm_coef(self, (y.shape[1], X.shape[1]))
        self._keep(X, y, [fit(X, y, self.alpha, coef_init=start, **options)])
        centred = y - np.average(y, axis=0, weights=weights) if self.fit_intercept else y
        squares = np.einsum("ij,ij->i", centred, centred)
        self.eps_ = float(self.tol * len(y) * np.average(squares, weights=weights))
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class MultiTaskElasticNet(_OneAlpha, linear_model.MultiTaskElasticNet):
    """`sklearn.linear_model.MultiTaskElasticNet`, solved by `fastreg.fit`.

    It also takes that function's `standardize` and `penalty_factor`, and for one task `bounds`.
    """

    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class MultiTaskLasso(_OneAlpha, linear_model.MultiTaskLasso):
    """`sklearn.linear_model.MultiTaskLasso`, solved by `fastreg.fit`.

    It also takes that function's `standardize` and `penalty_factor`, and for one task `bounds`.
    """


@dataclass(eq=False, repr=False, kw_only=True)
class MultiTaskElasticNetCV(_Tasks, CrossValidated, linear_model.MultiTaskElasticNetCV):
    """`sklearn.linear_model.MultiTaskElasticNetCV`, solved by `fastreg.cv_path`.

    It also takes the further keywords of `MultiTaskElasticNet`, and `ElasticNetCV`'s `one_se`.
    """

    l1_ratio: Any = 0.5

    path = staticmethod(enet_path)


@dataclass(eq=False, repr=False, kw_only=True)
class MultiTaskLassoCV(_Tasks, CrossValidated, linear_model.MultiTaskLassoCV):
    """`sklearn.linear_model.MultiTaskLassoCV`, solved by `fastreg.cv_path`.

    It also takes the further keywords of `MultiTaskLasso`, and `LassoCV`'s `one_se`.
    """

    path = staticmethod(lasso_path)
