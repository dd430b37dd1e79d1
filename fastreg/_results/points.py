"""Solutions as the core writes them: flat arrays, for any number of paths."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Integers, SparseArray

# What is kept of each solution besides its coefficients, and the kind of number that it is.
FIT_FIELDS = {"alpha": "f", "intercept": "f", "gap": "f", "converged": "b", "n_iter": "i"}
PATH_FIELDS = FIT_FIELDS | {"r2": "f"}
DTYPES = {"f": np.float64, "b": np.bool_, "i": np.int64}


class Points(NamedTuple):
    """Consecutive solutions as the core writes them: a record each, and their non-zeros."""

    records: NDArray[Any]  # of dtype core.POINT
    columns: NDArray[np.int32]
    values: Floats
    intercepts: Floats | None = None  # (L, K) for K > 1; otherwise they are in the records
    variances: Floats | None = None  # of each non-zero's column, if the penalty saw it standardised

    def pointers(self) -> Integers:
        """Where each solution's non-zeros start, and where the last one's end."""
        return np.concatenate(([0], self.records["n_nonzero"].cumsum()))

    def flat_intercepts(self) -> Floats:
        """Each solution's one or K, end to end."""
        return self.records["intercept"] if self.intercepts is None else self.intercepts.ravel()

    def part(self, points: slice | Integers, values: slice | Integers) -> Points:
        intercepts = None if self.intercepts is None else self.intercepts[points]
        variances = None if self.variances is None else self.variances[values]
        own = self.records[points], self.columns[values], self.values[values]
        return Points(*own, intercepts, variances)

    def sorted(self, width: int) -> Points:
        """With each solution's columns in rising order."""
        places: Any = np.arange(len(self.values))
        ranks = self._replace(values=places).sparse_coef(width)
        ranks.sort_indices()
        return self.part(slice(None), ranks.data)

    def take(self, index: Integers) -> Points:
        """A copy of some of the solutions."""
        counts = self.records["n_nonzero"][index]
        shifts = self.pointers()[index] - (counts.cumsum() - counts)
        return self.part(index, np.arange(counts.sum()) + shifts.repeat(counts))

    @classmethod
    def join(cls, parts: list[Points]) -> Points:
        fields: Any = zip(*parts, strict=True)
        joined: Any = (None if own[0] is None else np.concatenate(own) for own in fields)
        return cls(*joined)

    def sparse_coef(self, n_features: int) -> SparseArray:
        from scipy.sparse import csr_array

        pointers = self.pointers()
        if pointers[-1] < 2**31:
            pointers = pointers.astype(np.int32)
        shape = len(self.records), n_features
        return csr_array((self.values, self.columns, pointers), shape=shape, copy=True)


class Paths(NamedTuple):
    """Consecutive paths: their points, and how many each has."""

    points: Points
    lengths: Integers


def points_arrays(parts: list[Points]) -> dict[str, Any]:
    fields = [*PATH_FIELDS, "n_nonzero"]
    arrays: dict[str, Any] = {field: [own.records[field] for own in parts] for field in fields}
    if parts[0].variances is not None:
        arrays["variances"] = [points.variances for points in parts]
    return arrays | {
        "intercept": [points.flat_intercepts() for points in parts],
        "coef_columns": [points.columns for points in parts],
        "coef_values": [points.values for points in parts],
    }
