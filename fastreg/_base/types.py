"""Type aliases shared by the package."""

import os
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .pickling import Pickled, register

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]

# Whatever the caller holds: an array-like, a sparse matrix, a frame. NumPy's ArrayLike omits most.
MatrixLike: TypeAlias = Any
# A checked X: a 2-D float64 or float32 array, or a SciPy sparse array in CSC or CSR form. Where it
# may be compact, also an int8, uint8 or boolean array, or `Genotypes`.
Matrix: TypeAlias = Any
SparseArray: TypeAlias = Any
Names: TypeAlias = tuple[str, ...] | None  # or `Labels`
File: TypeAlias = str | os.PathLike[str] | IO[bytes]


class KeepsRows(Pickled):
    """Made of the caller's tables, it keeps what `paired` needs to pair its rows with others'."""

    _source: Any = None  # a `Source`, if any of those tables was a Dask collection
    _at: Any  # its rows at some places, of which -1 is missing, under a new index

    def _row_index(self) -> Any:
        """The pandas index of those tables, or None."""

    def _samples(self) -> Any:
        """The `Samples` that name its rows, or None."""


class PackedMatrix(KeepsRows):
    """How this floor knows `Genotypes`, which are checked when they are made."""

    _for_core: Any
    _covariate_columns: Any
    to_numpy: Any


class Labels(tuple[str, ...]):
    """Column labels that are not all text, written out. They show the order, but are not names."""


register(Labels=Labels)
