"""scikit-learn's `lars_path`."""

from typing import Any

import numpy as np

from .._base.checks import (
    as_choice,
    as_count,
    as_flag,
    as_number,
    as_real_array,
    require_finite,
)
from .._base.dask_inputs import computed_together
from .._base.types import MatrixLike
from .._data.data import Data, check_data
from .._data.moments import Moments
from .._paths.homotopy import Homotopy, follow
from ._gram import as_products, given_moments

EPS = np.finfo(float).eps
_SINGLE_EPS = float(np.finfo(np.float32).eps)


def lars_path(
    X: MatrixLike,
    y: Any,
    Xy: Any = None,
    *,
    Gram: Any = None,
    max_iter: int = 500,
    alpha_min: float = 0,
    method: str = "lar",
    copy_X: bool = True,
    eps: Any = EPS,
    copy_Gram: bool = True,
    verbose: bool | int = 0,
    return_path: bool = True,
    return_n_iter: bool = False,
    positive: bool = False,
) -> tuple[Any, ...]:
    """`sklearn.linear_model.lars_path`: the knots' alphas, the active columns, and (p, L) values.

    No intercept is fitted. The alphas fall strictly, and between them the path is linear.
    """
    is_lasso = as_choice(method, "method", ("lar", "lasso")) == "lasso"
    if as_flag(positive, "positive") and not is_lasso:
        raise ValueError("Positive constraint not supported for 'lar': use method=\"lasso\"")
    if X is None or y is None:
        raise ValueError("X and y are required, even with Gram and Xy")
    is_given = hasattr(Gram, "__array__") and np.ndim(Gram) > 0
    if not (is_given or Gram is None or isinstance(Gram, bool | np.bool_) or Gram == "auto"):
        raise ValueError(f'Gram must be an array, "auto", True, False or None, not {Gram!r:.80}')
    X, y = computed_together(X, y)
    rows = plain_data(X, y)
    if rows.Y.shape[1] != 1:
        raise ValueError(f"y has {rows.Y.shape[1]} columns; for several targets use LassoLars")
    homotopy = Homotopy(
        as_count(max_iter, "max_iter", 0), as_number(alpha_min, "alpha_min"), is_lasso,
        bool(positive), as_flag(return_path, "return_path"), rounding(X, y, Xy, Gram),
        rounding(Gram),
    )  # fmt: skip
    data: Data | Moments = rows
    if is_given:
        data = _as_given(rows, Gram, Xy)
    elif Xy is not None and (given := given_moments(rows.X, rows.Y, Gram, Xy)):
        data = given[0]
    (knots,) = follow(data, homotopy, False)
    arrays = X, y, *(own for own in (Xy, Gram) if hasattr(own, "dtype"))
    dtype = np.float32 if all(map(rounding, arrays)) else np.float64
    coef = knots.coef(rows.X.shape[1], dtype)
    result = knots.alphas.astype(dtype), knots.active, coef.T if return_path else coef[0]
    return (*result, knots.steps) if return_n_iter else result


def plain_data(X: MatrixLike, y: Any) -> Data:
    """`check_data`, whose time a small path would feel, only where it could have work."""
    is_plain = type(X) is type(y) is np.ndarray and X.dtype == y.dtype == np.float64
    if is_plain and X.ndim == 2 and 0 < X.size < 2**31 and y.shape == (len(X),):
        require_finite(y := as_real_array(y, "y"), "y")
        return Data(as_real_array(X, "X"), y[:, None], None, None, True)
    return check_data(X, y, None, compact=True)


def rounding(*arrays: Any) -> float:
    """That of single precision, if any of them has it."""
    is_single = [getattr(array, "dtype", None) is np.dtype(np.float32) for array in arrays]
    return _SINGLE_EPS * any(is_single)


def _as_given(rows: Data, Gram: Any, Xy: Any) -> Moments:
    """As in scikit-learn, X then gives no more than the shape and a missing Xy."""
    (n, p), y = rows.X.shape, rows.Y[:, 0]
    gram = as_real_array(Gram, "Gram")
    if gram.shape != (p, p):
        raise ValueError(f"Gram must have shape {p, p}, as X.T @ X has, not {gram.shape}")
    require_finite(gram, "Gram")
    if gram.diagonal().min() < 0:
        raise ValueError("Gram has a negative number on its diagonal, which X.T @ X cannot have")
    if Xy is None:
        rows.require_finite()
    yx = as_products(y @ rows.floats if Xy is None else Xy, p)
    require_finite(yx[0], "Xy")
    xx, means = np.divide(gram, n, dtype=np.float64, order="C"), np.zeros(p + 1)
    return Moments(n, n, means, means, xx, yx / n, np.array([y @ y / n]), True, None)
