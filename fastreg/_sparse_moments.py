"""The moments of sparse rows, from one sparse product."""

import numpy as np
import scipy.sparse

from . import _core
from ._data import Data
from ._types import Floats, Integers


def sparse_moments(
    data: Data, rows: Integers | None, weights: Floats | None
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The origin, offset, xx, yx and yy of `Moments`; `weights` are those of `rows`."""
    data.require_finite()
    X, Y = (data.X, data.Y) if rows is None else (data.X[rows], data.Y[rows])
    X = X.tocsr().astype(np.float64, copy=False)
    n_rows, n_features = X.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    heaviest = int(np.argmax(shares))

    # Subtracting products of means cancels only where a column is nearly all stored, since
    # otherwise its zeros give it a spread like its mean. Such columns are shifted first.
    stored = np.bincount(X.indices, np.repeat(shares, np.diff(X.indptr)), n_features)
    x_origin = np.where(stored > 0.9, X[[heaviest]].toarray()[0], 0.0)
    if x_origin.any():
        X = X - scipy.sparse.csr_array(np.ones((n_rows, 1))) @ scipy.sparse.csr_array([x_origin])
    x_offset = X.T @ shares
    weighted = scipy.sparse.diags_array(np.sqrt(shares)) @ X
    products = (weighted.T @ weighted).toarray(order="C")
    xx = _core.blend(1.0, products, 0.0, products, -x_offset, x_offset)

    y_origin = Y[heaviest]
    y_offset = shares @ (Y - y_origin)
    Y = (Y - y_origin) - y_offset
    yx = np.ascontiguousarray((X.T @ (shares[:, None] * Y)).T)
    origin, offset = np.concatenate([x_origin, y_origin]), np.concatenate([x_offset, y_offset])
    return origin, offset, xx, yx, shares @ (Y * Y)
