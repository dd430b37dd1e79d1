"""`GLM` and `GLMCV`: `fastreg.fit` and `fastreg.cv_path` as scikit-learn regressors."""

import contextlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._base.checks import as_choice, require_unmasked
from .._base.dask_inputs import computed_together
from .._base.matrices import PackedMatrix
from .._base.pickling import Pickled
from .._base.tables import is_table
from .._base.types import MatrixLike
from .._families.links import LOG
from .._families.table import as_family
from .._paths.single import fit
from .._results.fits import Fit
from .._results.scores import Predicted, predicted
from .._selection.api import cv_path
from ._base import array_checks, fitting, for_names


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(Pickled, RegressorMixin, BaseEstimator):
    family: Any = "gaussian"
    l1_ratio: Any = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    nan_policy: str = "raise"
    penalty: Any = None
    feature_groups: Any = None
    penalty_factor: Any = None
    bounds: Any = None
    relax: Any = 0.0
    tol: float = 1e-6
    max_iter: int = 100_000
    n_jobs: int | None = None
    unseen: str = "raise"

    def predict(self, X: MatrixLike, offset: Any = None) -> Any:
        """The family's mean, as from `Fit.predict`: for two classes, the second's probability."""
        check_is_fitted(self)
        X, offset = computed_together(X, offset)
        return self._model.predict(self._checked(X), offset=offset, unseen=self.unseen)

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of these rows' deviance that is explained; for Cox, the concordance."""
        check_is_fitted(self)
        X, y, sample_weight, offset = computed_together(X, y, sample_weight, offset)
        given = self._checked(X), _as_target(y), sample_weight, offset
        rows = predicted(self._model, *given, self.nan_policy, self.unseen)
        if rows.outcome.traits.is_survival:
            return float(rows.score("concordance"))
        deviance, null = rows.score("deviance"), _null_deviance(rows)
        return float(1 - deviance / null if null > 0 else deviance <= 0)

    def _call(self, function: Any, X: MatrixLike, y: Any, least_rows: int, **rows: Any) -> Any:
        """The function's result, with all parameters as its options but those of `_OWN`."""
        if (family := as_family(self.family)).has_vectors:
            raise ValueError(
                f"{type(self).__name__} takes a family with one coefficient vector, but {family} "
                f"has several: use fastreg.{function.__name__}"
            )
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        as_choice(self.unseen, "unseen", ("raise", "ignore"))
        options = {name: own for name, own in self.get_params(False).items() if name not in _OWN}
        X = self._checked(X, reset=True, ensure_min_samples=least_rows)
        return function(X, _as_target(y), **options, **rows)

    def _checked(self, X: MatrixLike, reset: bool = False, **checks: Any) -> MatrixLike:
        """Frames keep their factors and their index, and genotypes their markers."""
        if not (is_table(X) or isinstance(X, PackedMatrix)) or len(getattr(X, "shape", ())) == 1:
            require_unmasked(X, "X")
            return validate_data(self, X, reset=reset, **array_checks(X), **checks)
        if is_table(X):
            validate_data(self, for_names(X), reset=reset, skip_check_array=True)
        elif reset:
            validate_data(self, X, skip_check_array=True)
        return X

    def _keep(self, model: Fit) -> Self:
        self._model, self.coef_, self.intercept_ = model, model.coef, model.intercept
        self.n_iter_ = max(model.n_iter, 1)  # scikit-learn counts the check that ends a fit
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        with contextlib.suppress(ValueError):  # which is `fit`'s to raise
            tags.target_tags.positive_only = as_family(self.family).link is LOG
        return tags


_OWN = "unseen", "one_se"


@dataclass(eq=False, repr=False)
class GLM(_Regressor):
    """`fastreg.fit`, for any family with one coefficient vector, with its options and defaults.

    It reads factors and genotypes, and pairs labelled rows, as that function does. `unseen` is
    `Fit.predict`'s. The `Fit` is kept in `result_`, and gives `coef_` and `intercept_`.
    """

    alpha: float = 1.0

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        self.result_ = self._call(fit, X, y, 1, sample_weight=sample_weight, offset=offset)
        return self._keep(self.result_)


@dataclass(eq=False, repr=False, kw_only=True)
class GLMCV(_Regressor):
    """`fastreg.cv_path`, as `GLM` is `fastreg.fit`. The `CrossValidation` is kept in `result_`.

    It predicts with that one's `best`, or with `one_se` its `best_1se`, whose `alpha_` and
    `l1_ratio_` it shows.
    """

    cv: Any = 10
    shuffle: bool = True
    random_state: Any = 0
    metric: str = "deviance"
    patience: int | None = None
    nested: bool = False
    alphas: Any = 100
    eps: float | None = None
    max_features: int | None = None
    one_se: bool = False

    @fitting
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        rows = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        self.result_ = result = self._call(cv_path, X, y, 2, **rows)
        model = result.best_1se if self.one_se else result.best
        self.alpha_, self.l1_ratio_ = model.alpha, result.l1_ratio
        return self._keep(model)


def _as_target(y: Any) -> Any:
    """A y of one column, as a vector. A Series and a `Survival` keep their labels."""
    if hasattr(y, "__array__") and not hasattr(y, "shape") and not is_table(y):
        y = np.asarray(y)
    shape = np.shape(y) if isinstance(y, list | tuple) else getattr(y, "shape", ())
    if len(shape) < 2:
        return y
    require_unmasked(y, "y")
    vector = column_or_1d(y, warn=True)
    return y.iloc[:, 0] if hasattr(y, "iloc") else vector


def _null_deviance(rows: Predicted) -> float:
    """That of the intercept that suits these rows best, with their offset."""
    family, y = rows.outcome.traits, rows.Y[:, 0]
    counted = y[(rows.weights > 0) & ~np.isnan(y)]
    least, most = counted.min(), counted.max()
    if family.defect(least, most) or (least == most and not np.ptp(rows.offsets)):
        return 0.0
    given: Any = {"sample_weight": rows.weights, "offset": rows.offsets, "nan_policy": "omit"}
    null = fit(np.zeros((len(y), 1)), y, 1.0, family=family, **given)
    return float(rows._replace(eta=(null.intercept + rows.offsets)[:, :, None]).score("deviance"))
