"""The caller's own products, `precompute` and `Xy`, which scikit-learn solves in place of X."""

from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._base.checks import as_floats, as_real_array, as_weights, require_finite
from .._base.convergence import warn
from .._base.matrices import is_sparse
from .._base.types import DenseOrSparse, Floats
from .._data.moments import Moments

_REFUSAL = "the Gram matrix in precompute did not pass validation"


def given_moments(
    X: DenseOrSparse,
    Y: Any,
    precompute: Any,
    Xy: Any = None,
    *,
    fit_intercept: bool = False,
    sample_weight: Any = None,
    check_input: bool = True,
) -> list[Moments] | None:
    """The moments for each column of Y, if the products say something else than the rows do.

    Otherwise None, since the rows hold more digits.
    """
    is_given = hasattr(precompute, "__array__") and np.ndim(precompute) > 0
    if not (is_given or Xy is not None) or is_sparse(X):
        return None
    (n, p), Y = X.shape, as_floats(Y, "y").reshape(len(Y), -1)
    if not (is_given or (n > p if precompute == "auto" else precompute)):
        return None  # as in scikit-learn, Xy counts only beside a Gram matrix
    if len(Y) != n:
        raise ValueError(f"y has {len(Y)} rows, but X has {n}")
    weights = as_weights(sample_weight, n)
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    x_mean, y_mean = (shares @ X, shares @ Y) if fit_intercept else (np.zeros(p), 0 * Y[0])
    if not np.allclose(x_mean, 0):
        warn(
            "Gram matrix was provided but X was centered to fit intercept: "
            "recomputing Gram matrix."  # scikit-learn's words, which callers filter by
        )
        return None
    require_finite(Y, "y")
    if check_input:
        require_finite(X, "X")
    gram = as_real_array(precompute, "precompute") if is_given else X.T @ as_floats(X, "X")
    rtol = 1e-4 if np.float32 in (gram.dtype, X.dtype, getattr(Xy, "dtype", None)) else 1e-7
    _check_gram(gram, X, shares if check_input else None, rtol)

    xx, Y = np.ascontiguousarray(gram, np.float64) / n, Y - y_mean
    sizes, yy = np.sqrt(abs(xx.diagonal())), shares @ Y**2
    probe = np.random.default_rng(0).standard_normal(p) / np.where(sizes, sizes, 1) / np.sqrt(p)
    with np.errstate(all="ignore"):  # an X that only gives the shape may hold anything
        own_yx, own_product = (shares * Y.T) @ X, (shares * (X @ probe)) @ X
    yx = own_yx if Xy is None else as_products(Xy, p) / n
    if (abs(xx @ probe - own_product) <= rtol * sizes).all() and (
        abs(yx - own_yx) <= rtol * np.outer(np.sqrt(yy), sizes)
    ).all():
        return None
    require_finite(yx, "Xy")
    yy = np.maximum(yy, _explained(xx, yx))  # or the duality gap would be no bound
    return [
        Moments(n, n, np.r_[x_mean, mean], np.zeros(p + 1), xx, xy[None], square[None], True, None)
        for mean, xy, square in zip(y_mean, np.ascontiguousarray(yx), yy, strict=True)
    ]


def _check_gram(gram: Any, X: DenseOrSparse, shares: Floats | None, rtol: float) -> None:
    """This tests the entry that scikit-learn tests, as loosely, so as to refuse no more."""
    n, p = X.shape
    if gram.shape != (p, p):
        raise ValueError(f"{_REFUSAL}: its shape is {gram.shape}, but X has {p} columns")
    require_finite(as_floats(gram, "precompute"), "precompute")
    if shares is not None:
        i, j = p // 2, min(p // 2 + 1, p - 1)
        entry = n * (shares * X[:, i]) @ X[:, j]
        if abs(gram[i, j] - entry) > 1e-5 + rtol * abs(entry):
            raise ValueError(f"{_REFUSAL}: entry {i, j} is {gram[i, j]:g}, but X gives {entry:g}")


def as_products(Xy: Any, n_features: int) -> Floats:
    Xy = as_floats(Xy, "Xy")
    if Xy.shape not in ((n_features,), (n_features, 1)):
        raise ValueError(f"Xy must have shape ({n_features},), as X.T @ y has, not {Xy.shape}")
    return Xy.reshape(1, -1)


def _explained(xx: Floats, yx: Floats) -> Floats:
    """The least mean square that each y with these products can have."""
    factor, pivots, rank, _ = lapack.dpstrf(xx, lower=True)
    if not rank:
        return np.zeros(len(yx))
    roots = solve_triangular(factor[:rank, :rank], yx.T[pivots[:rank] - 1], lower=True)
    return np.square(roots).sum(axis=0)
