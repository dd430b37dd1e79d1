"""From the caller's options to the checked ones that the core takes."""

import sys
from typing import Any

import numpy as np

from . import _core
from ._checks import (
    as_alphas,
    as_count,
    as_factors,
    as_flag,
    as_floats,
    as_number,
    as_vector,
    require_finite,
)
from ._types import Floats, Integers


def make_settings(
    n_features: int,
    *,
    l1_ratio: Any,
    fit_intercept: Any,
    standardize: Any,
    penalty_factor: Any,
    bounds: Any,
    alphas: Any = 1,
    alpha: float | None = None,
    eps: Any = None,
    relax: Any = 0.0,
    max_features: Any = None,
    tol: Any = 1e-6,
    max_iter: Any = 100_000,
) -> _core.Settings:
    """Check the options. One `alpha`, already checked, stands in for `alphas`."""
    if eps is not None and not as_number(eps, "eps", 0, 1) > 0:
        raise ValueError("eps must be above 0: to end a path at alpha = 0, list the alphas")
    lower, upper = as_bounds(bounds, n_features)
    return _core.Settings(
        as_number(l1_ratio, "l1_ratio", 0, 1),
        as_alphas(alphas) if alpha is None else np.array([alpha]),
        0.0 if eps is None else eps,
        as_flag(fit_intercept, "fit_intercept"),
        as_flag(standardize, "standardize"),
        as_factors(penalty_factor, n_features),
        lower,
        upper,
        as_number(relax, "relax", 0, 1),
        sys.maxsize if max_features is None else as_count(max_features, "max_features", 0),
        as_number(tol, "tol"),
        as_count(max_iter, "max_iter"),
    )


_OPTIONS = make_settings.__annotations__.keys() - {"n_features", "alpha", "return"}


def path_settings(n_features: int, arguments: dict[str, Any]) -> _core.Settings:
    """Check the options among a public function's `locals()`, where it has their usual names."""
    return make_settings(n_features, **{name: arguments[name] for name in _OPTIONS & {*arguments}})


def as_bounds(bounds: Any, n_features: int) -> tuple[Floats | None, Floats | None]:
    if bounds is None:
        return None, None
    try:
        lower, upper = bounds
    except (TypeError, ValueError):
        raise TypeError("bounds must be a pair (lower, upper)") from None
    lower = as_vector(-np.inf if lower is None else lower, "bounds", n_features, "column")
    upper = as_vector(np.inf if upper is None else upper, "bounds", n_features, "column")
    valid = (lower <= 0) & (upper >= 0)
    if not valid.all():
        column = np.argmin(valid)
        raise ValueError(
            f"bounds must include 0, but are ({lower[column]}, {upper[column]}) for column {column}"
        )
    return lower, upper


def nonzeros(coef: Any, name: str, n_features: int) -> tuple[Integers, Floats]:
    """The columns and values of a caller's coefficients."""
    vector = as_floats(coef, name)
    if vector.shape != (n_features,):
        raise ValueError(
            f"{name} must have one value per column ({n_features}), but its shape is {vector.shape}"
        )
    require_finite(vector, name)
    columns = vector.nonzero()[0]
    return columns.astype(np.int32), vector[columns]
