"""The moments of sparse rows, from one product of X with itself."""

import numpy as np
import scipy.sparse

from . import _core
from ._data import Data
from ._threads import Scheduler, split
from ._types import Floats, Integers, SparseArray

_BLAS_SPEEDUP = 150  # multiplications by BLAS in the time of one in a sparse product
_PIECE_WORK = 2**26  # multiplications in a sparse product between two looks for Ctrl-C
_BLOCK_VALUES = 2**19


def sparse_moments(
    data: Data, rows: Integers | None, weights: Floats | None, scheduler: Scheduler | None = None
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
    products = _gram(scipy.sparse.diags_array(np.sqrt(shares)) @ X, scheduler or Scheduler(1))
    xx = _core.blend(1.0, products, 0.0, products, -x_offset, x_offset)

    y_origin = Y[heaviest]
    y_offset = shares @ (Y - y_origin)
    Y = (Y - y_origin) - y_offset
    yx = np.ascontiguousarray((X.T @ (shares[:, None] * Y)).T)
    origin, offset = np.concatenate([x_origin, y_origin]), np.concatenate([x_offset, y_offset])
    return origin, offset, xx, yx, shares @ (Y * Y)


def _gram(X: SparseArray, scheduler: Scheduler) -> Floats:
    """X.T @ X of CSR X, in pieces: by BLAS on blocks of rows, if those are full enough."""
    n_rows, n_features = X.shape
    work = int(np.square(np.diff(X.indptr), dtype=np.float64).sum())
    products = np.zeros((n_features, n_features))
    if _BLAS_SPEEDUP * work > n_rows * n_features**2:
        for rows in split(n_rows, max(_BLOCK_VALUES // n_features, n_features // 2)):
            block = X[rows.start : rows.stop].toarray()
            products += block.T @ block
            scheduler.poll()
    else:
        transposed = X.T.tocsr()
        for columns in split(n_features, n_features * _PIECE_WORK // (work + 1) + 1):
            piece = slice(columns.start, columns.stop)
            (transposed[piece] @ X).toarray(out=products[piece])
            scheduler.poll()
    return products
