"""The moments of sparse rows, from one product of X with itself."""

import numpy as np
import scipy.sparse

from .._base.matrices import core_matrix
from .._base.threads import Scheduler, split
from .._base.types import Booleans, Floats, Integers, SparseArray
from .._native import core
from .data import Data

_BLAS_SPEEDUP = 50  # multiplications by BLAS in the time of one in a sparse product
_BLOCK_VALUES = 2**19


def sparse_moments(
    data: Data, rows: Integers | None, weights: Floats | None, scheduler: Scheduler | None = None
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The origin, offset, xx, yx and yy of `Moments`; `weights` are those of `rows`."""
    data.require_finite()
    X, Y = (data.floats, data.Y) if rows is None else (data.X[rows], data.Y[rows])
    X = X.tocsr().astype(np.float64, copy=False)
    n_rows, n_features = X.shape
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    heaviest = int(np.argmax(shares))

    # Subtracting products of means cancels only where a column is nearly all stored, since
    # otherwise its zeros give it a spread like its mean. Such columns are shifted first.
    stored = np.bincount(X.indices, np.repeat(shares, np.diff(X.indptr)), n_features)
    X, x_origin = count_from_row(X, heaviest, stored > 0.9)
    x_offset = X.T @ shares
    products = _gram(scipy.sparse.diags_array(np.sqrt(shares)) @ X, scheduler or Scheduler(1))
    xx = core.blend(1.0, products, 0.0, products, -x_offset, x_offset)

    y_origin = Y[heaviest]
    y_offset = shares @ (Y - y_origin)
    Y = (Y - y_origin) - y_offset
    yx = np.ascontiguousarray((X.T @ (shares[:, None] * Y)).T)
    origin, offset = np.concatenate([x_origin, y_origin]), np.concatenate([x_offset, y_offset])
    return origin, offset, xx, yx, shares @ (Y * Y)


def count_from_row(X: SparseArray, row: int, columns: Booleans) -> tuple[SparseArray, Floats]:
    """X less an origin, and that origin: the row's values in these columns, and otherwise 0."""
    origin = np.where(columns, X[[row]].toarray()[0], 0.0)
    if origin.any():
        X = X - scipy.sparse.csr_array(np.ones((X.shape[0], 1))) @ scipy.sparse.csr_array([origin])
    return X, origin


def _gram(X: SparseArray, scheduler: Scheduler) -> Floats:
    """X.T @ X of CSR X: by BLAS on blocks of rows, if those are full enough."""
    n_rows, n_features = X.shape
    work = int(np.square(np.diff(X.indptr), dtype=np.float64).sum())
    if _BLAS_SPEEDUP * work <= n_rows * n_features**2:
        X.sort_indices()
        return core.sparse_gram(core_matrix(X), core_matrix(X.T), n_rows, scheduler)
    products = np.zeros((n_features, n_features))
    for rows in split(n_rows, max(_BLOCK_VALUES // n_features, n_features // 2)):
        block = X[rows.start : rows.stop].toarray()
        products += block.T @ block
        scheduler.poll()
    return products
