"""What the path functions ask of X, answered for arrays, sparse arrays and our own storages."""

import sys
from typing import Any, TypeGuard

import numpy as np

from .types import Integers, KeepsRows, Matrix, SparseArray

BYTES = (np.dtype(np.int8), np.dtype(np.uint8), np.dtype(np.bool_))  # the core reads these too


class PackedMatrix(KeepsRows):
    """A `Matrix` in a storage of our own, such as `Genotypes`. It is checked when it is made."""

    feature_names: Any
    to_numpy: Any
    _for_core: Any  # what `bind` in the core takes
    _covariate_columns: Any
    _markers_at: Any  # what a model that uses some of its columns keeps, to match new rows


def is_sparse(value: object) -> TypeGuard[SparseArray]:
    # Nobody holds a sparse matrix without having imported the module, which is slow to load.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def is_compact(X: object) -> bool:
    """Whether X is read without being made floats, and so can hold no NaN."""
    return X.dtype in BYTES if isinstance(X, np.ndarray) else isinstance(X, PackedMatrix)


def is_mapped(X: object) -> bool:
    while X is not None and not isinstance(X, np.memmap):
        X = getattr(X, "base", None)
    return X is not None


def count_entries(X: Matrix) -> int:
    if isinstance(X, np.ndarray):
        return X.size
    return X.nnz if is_sparse(X) else X.shape[0] * X.shape[1]


def covariate_columns(X: Matrix) -> tuple[int, ...]:
    """The columns whose default penalty factor is 0."""
    return X._covariate_columns() if isinstance(X, PackedMatrix) else ()


def by_columns(X: Matrix) -> Matrix:
    """X in a form whose columns are quick to take."""
    return X.tocsc() if is_sparse(X) else X


def take_columns(X: Matrix, columns: Integers) -> Matrix:
    """A view, where X is dense and the columns are consecutive."""
    return X[:, columns[0] : columns[-1] + 1] if (np.diff(columns) == 1).all() else X[:, columns]


def dense_block(X: Matrix, rows: slice, columns: Any) -> Any:
    """Part of an X that is not sparse, as an array."""
    block = X[rows, columns]
    return block.to_numpy() if isinstance(block, PackedMatrix) else block


def core_matrix(X: Matrix) -> Any:
    """X as the core reads it. Sparse arrays are shared if they have the right form and types."""
    if isinstance(X, np.ndarray):
        return X
    if isinstance(X, PackedMatrix):
        return X._for_core()
    csc: SparseArray = by_columns(X)
    return (
        np.require(csc.data, np.float64, "A"),
        np.require(csc.indices, np.int32, "A"),
        np.require(csc.indptr, np.int64, "A"),
    )
