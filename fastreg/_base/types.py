"""Type aliases shared by the package."""

import os
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .pickling import Pickled, register

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from pandas import DataFrame as DataFrame
else:  # both are optional, and slow to import
    Axes = DataFrame = Any

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]

# Whatever the caller holds: an array-like, a sparse matrix, a frame. NumPy's ArrayLike omits most.
MatrixLike: TypeAlias = Any
# SciPy's sparse arrays have no annotations.
SparseArray: TypeAlias = Any
DenseOrSparse: TypeAlias = Any  # a `Matrix` that is not compact
Names: TypeAlias = tuple[str, ...] | None  # or `Labels`
File: TypeAlias = str | os.PathLike[str] | IO[bytes]


class Matrix(Protocol):
    """A checked X. Whatever else is asked of one is in `matrices`.

    It is a 2-D float64 or float32 array, or a SciPy sparse array in CSC or CSR form. Where it may
    be compact, it can also be an int8, uint8 or boolean array, or a `PackedMatrix`.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, key: Any, /) -> Any: ...


class KeepsRows(Pickled):
    """Made of the caller's tables, it keeps what `paired` needs to pair its rows with others'."""

    _source: Any = None  # a `Source`, if any of those tables was a Dask collection
    _at: Any  # its rows at some places, of which -1 is missing, under a new index

    def _row_index(self) -> Any:
        """The pandas index of those tables, or None."""

    def _samples(self) -> Any:
        """The `Samples` that name its rows, or None."""


class Labels(tuple[str, ...]):
    """Column labels that are not all text, written out. They show the order, but are not names."""


register(Labels=Labels)
