"""What the estimators share: scikit-learn's checks on the way in, and its shapes on the way out."""

import contextlib
import functools
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import exceptions, get_config
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_scalar, check_X_y, validate_data

from .._base import convergence
from .._base.checks import (
    as_floats,
    as_matrix,
    as_new_rows,
    require_dimensions,
    require_finite,
    require_unmasked,
)
from .._base.dask_inputs import computed_together
from .._base.labels import by_label, encode_labels
from .._base.matrices import BYTES, is_compact, is_sparse
from .._base.missing_calls import require_no_marks
from .._base.pickling import Pickled
from .._base.tables import as_narwhals, feature_names, is_table
from .._base.types import DenseOrSparse, Floats, Labels, MatrixLike, Names
from .._paths.settings import as_bounds
from .._results.predictions import new_predictions
from ._sklearn import check_params

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


class ScoresTogether(Pickled):
    """Makes `score` compute Dask collections in one graph, as `fit` does."""

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Any:
        """scikit-learn's score: R², the accuracy, or the share of deviance explained."""
        X, y, sample_weight = computed_together(X, y, sample_weight)
        return super().score(X, y, sample_weight=sample_weight)  # type: ignore[misc]


@dataclass(eq=False, repr=False, kw_only=True)
class FurtherKeywords(ScoresTogether):
    """As dataclasses, estimators store their arguments untouched, as scikit-learn requires."""

    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    bounds: Any = None

    @property
    def penalty(self) -> str | None:
        """By "l1", `SelectFromModel` knows to keep every column that is in the model."""
        ratio = getattr(self, "l1_ratio_", getattr(self, "l1_ratio", 1.0))
        return "l1" if isinstance(ratio, numbers.Real) and math.isclose(ratio, 1) else None

    def _objective(self, X: DenseOrSparse, l1_ratio: Any) -> dict[str, Any]:
        """The functions' options that define the penalty and the intercept."""
        names, positive = fitted_names(self), getattr(self, "positive", False)
        return {
            "l1_ratio": l1_ratio,
            "fit_intercept": self.fit_intercept,
            "standardize": self.standardize,
            "penalty_factor": placed_factors(self.penalty_factor, names),
            "bounds": combined_bounds(self.bounds, positive, X.shape[1], names),
        }


class ConvergenceWarning(exceptions.ConvergenceWarning, convergence.ConvergenceWarning):
    """Matches a filter for either library's class."""


@contextlib.contextmanager
def sklearn_warnings() -> Iterator[None]:
    """Give the functions' warning scikit-learn's class."""
    token = convergence.category.set(ConvergenceWarning)
    try:
        yield
    finally:
        convergence.category.reset(token)


def array_checks(X: MatrixLike, reads_bytes: bool = True) -> dict[str, Any]:
    """Options for `check_array` that leave X's values and sparse structure to the functions."""
    dtype = None if is_sparse(X) else [np.float64, np.float32, *(BYTES if reads_bytes else ())]
    return {"accept_sparse": True, "dtype": dtype, "ensure_all_finite": False}


def fitting(fit: _Fit) -> _Fit:
    """Check the parameters first, warn with scikit-learn's class, and undo a fit that fails.

    Dask collections among the arguments reach `fit` in memory, computed in one graph.
    """

    @functools.wraps(fit)
    def checked(estimator: Any, *args: Any, **kwargs: Any) -> Any:
        check_params(estimator)
        before, values = vars(estimator).copy(), computed_together(*args, *kwargs.values())
        args, kwargs = values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))
        try:
            with sklearn_warnings():
                return fit(estimator, *args, **kwargs)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(_Fit, checked)


def warm_coef(estimator: Any, shape: tuple[int, ...]) -> Any:
    """The last fit's coefficients under `warm_start`, and otherwise None."""
    coef = getattr(estimator, "coef_", None)
    if coef is None or not estimator.warm_start:
        return None
    coef = coef.toarray() if is_sparse(coef) else np.asarray(coef)
    if np.atleast_2d(coef).shape != (1, *shape)[-2:]:
        raise ValueError(
            f"warm_start needs data like the last fit's, but coef_ has shape {coef.shape} "
            f"and these data need {shape}"
        )
    return coef.reshape(shape)


def require_routing(estimator: Any, params: dict[str, Any]) -> None:
    if params and not get_config()["enable_metadata_routing"]:
        raise ValueError(
            f"{type(estimator).__name__}.fit was given {sorted(params)}, which is only supported "
            "if enable_metadata_routing=True is set by sklearn.set_config"
        )


def check_rows(
    estimator: Any, X: MatrixLike, y: Any, *, multi_output: bool = True, y_numeric: bool = True
) -> tuple[DenseOrSparse, Any]:
    """Check the data, and record the number and names of X's columns."""
    vars(estimator).pop("_column_labels", None)
    if _are_plain(X, y, 2 if multi_output else 1):
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return X, y
    require_unmasked(X, "X")
    require_unmasked(y, "y")
    names = feature_names(X)
    if isinstance(names, Labels):
        estimator._column_labels = names
    y = as_floats(y, "y") if y_numeric and is_table(y) else y
    options = {"multi_output": multi_output, "y_numeric": y_numeric}
    matrix = read_table(X)
    reads_bytes = getattr(estimator, "_reads_bytes", True)
    if not reads_bytes:
        require_no_marks(matrix)  # before scikit-learn turns them into floats
    checks = array_checks(matrix, reads_bytes)
    if matrix is X or y is None:
        return validate_data(estimator, X, y, **options, **checks)
    validate_data(estimator, for_names(X), skip_check_array=True)
    return check_X_y(matrix, y, estimator=estimator, **options, **checks)


def _are_plain(X: Any, y: Any, most_y_axes: int) -> bool:
    """Whether scikit-learn's checks, which take longer than a small fit, would change nothing."""
    return (
        type(X) is type(y) is np.ndarray
        and X.ndim == 2
        and 1 <= y.ndim <= most_y_axes
        and X.dtype in (np.float64, np.float32)
        and y.dtype.kind in "biuf"
        and X.size * y.size > 0
        and len(X) == len(y)
        and bool(np.isfinite(y).all())
    )


def read_table(X: MatrixLike) -> MatrixLike:
    """A frame as the functions read it. Anything else is left to scikit-learn, if not too large."""
    if len(getattr(X, "shape", ())) == 2:
        require_dimensions(X.shape[0], X.shape[1], "X")
    names = feature_names(X)
    if not names or not is_table(X) or not len(X):
        return X
    matrix: DenseOrSparse = as_matrix(X, compact=True)
    require_finite(matrix, "X", names)  # while the names are known
    # scikit-learn keeps single precision only for floats.
    is_narrow = matrix.dtype == np.float32 and not _holds_floats(X)
    return matrix.astype(np.float64) if is_narrow else matrix


def _holds_floats(frame: Any) -> bool:
    if hasattr(frame, "iloc"):
        return frame.dtypes.iloc[0].kind == "f"
    return as_narwhals(frame, "X").schema.dtypes()[0].is_float()


def for_names(frame: Any) -> Any:
    return frame if hasattr(frame, "iloc") else as_narwhals(frame, "X").to_native()


def fitted_names(estimator: Any) -> Names:
    """The names, or else the labels, of the columns that `check_rows` last saw."""
    if hasattr(estimator, "feature_names_in_"):
        return tuple(estimator.feature_names_in_)
    return getattr(estimator, "_column_labels", None)


class ReadsTables(ScoresTogether):
    """Makes `predict` read frames as `fit` does."""

    coef_: Any
    intercept_: Any

    def predict(self, X: MatrixLike) -> Any:
        """Predictions of shape (n,), or (n, T) for several targets."""
        return linear_predictor(self, X, super().predict)  # type: ignore[misc]


def linear_predictor(estimator: Any, X: MatrixLike, inherited: Callable[[Any], Any]) -> Any:
    """Read frames and bytes as `fit` does, and leave the rest to scikit-learn's method."""
    (X,) = computed_together(X)
    if is_compact(X) and len(X.shape) == 2 and len(X) and hasattr(estimator, "coef_"):
        return _compact_predictor(estimator, X)
    if not feature_names(X) or not hasattr(estimator, "coef_"):
        return inherited(X)
    validate_data(estimator, for_names(X), reset=False, skip_check_array=True)
    rows = as_new_rows(X, estimator.coef_.shape[-1], fitted_names(estimator))
    return safe_sparse_dot(rows, estimator.coef_.T, dense_output=True) + estimator.intercept_


def _compact_predictor(estimator: Any, X: DenseOrSparse) -> Floats:
    """scikit-learn would widen all of X, and does not know `Genotypes`."""
    if isinstance(X, np.ndarray):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    coef = estimator.coef_.toarray() if is_sparse(estimator.coef_) else estimator.coef_
    coef = np.asarray(coef, np.float64)
    return new_predictions(X, coef, estimator.intercept_, fitted_names(estimator), None)


def with_checked_groups(params: dict[str, Any], n_rows: int) -> dict[str, Any]:
    if params.get("groups") is None:
        return params
    labels, codes = encode_labels(params["groups"], "groups", n_rows)
    return {**params, "groups": labels[codes]}


def check_alphas(alphas: Any, *, allow_zero: bool) -> Floats:
    """A list of penalties, in the caller's order."""
    sides = "left" if allow_zero else "neither"
    for index, alpha in enumerate(alphas if np.iterable(alphas) else [alphas]):
        check_scalar(alpha, f"alphas[{index}]", numbers.Real, min_val=0.0, include_boundaries=sides)
    return np.array(alphas, np.float64, ndmin=1)


def result_type(X: DenseOrSparse) -> type[np.floating[Any]]:
    return np.float32 if X.dtype == np.float32 else np.float64


def combined_bounds(bounds: Any, positive: bool, n_features: int, names: Names = None) -> Any:
    """The bounds by position, since the functions are given no names."""
    if bounds is None:
        return (0.0, None) if positive else None
    lower, upper = as_bounds(bounds, n_features, names)
    return 0.0 if positive else lower, upper


def placed_factors(penalty_factor: Any, names: Names) -> Any:
    return by_label(penalty_factor, "penalty_factor", names, 1.0)


def set_solution(estimator: Any, X: DenseOrSparse, y: Any, coef: Any, intercept: Any) -> None:
    """`coef_` has a target axis only for several targets, but `intercept_` for any 2-D y."""
    dtype = result_type(X)
    coef = np.asarray(coef, dtype).reshape(-1, X.shape[1])
    estimator.coef_ = coef[0] if len(coef) == 1 else coef
    intercept = np.asarray(intercept, dtype).reshape(y.shape[1:])[()]
    estimator.intercept_ = intercept if estimator.fit_intercept else 0.0
