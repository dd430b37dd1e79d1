"""The core's order of coefficients, and the caller's.

The core wants a group's columns side by side, and a column's K coefficients too: its column j·K + k
is vector k's coefficient of X's column order[j]. Results have K vectors of p, in X's own order.
X itself is never reordered.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_floats, as_vector, require_finite
from .._base.labels import by_label, encode_labels
from .._base.types import Floats, Integers, Names
from .._native import core
from .._results.points import Points


class Groups(NamedTuple):
    labels: NDArray[Any]  # in order of first appearance
    of_column: Integers
    sizes: Integers


def as_groups(feature_groups: Any, n_features: int, names: Names) -> Groups:
    given = by_label(feature_groups, "feature_groups", names, None)
    labels, codes = encode_labels(given, "feature_groups", n_features, "column")
    appearance = np.argsort(np.unique(codes, return_index=True)[1])
    of_column = np.argsort(appearance)[codes]
    return Groups(labels[appearance], of_column, np.bincount(of_column))


def group_factors(penalty_factor: Any, groups: Groups, covariates: tuple[int, ...] = ()) -> Floats:
    """By default the root of a group's size, or 0 if it holds only `covariates`."""
    unpenalised = np.bincount(groups.of_column[list(covariates)], minlength=len(groups.sizes))
    factors = np.sqrt(groups.sizes) * (unpenalised < groups.sizes)
    labels = groups.labels.tolist()
    if penalty_factor is not None:
        given = by_label(penalty_factor, "penalty_factor", labels, factors, "group")
        factors = as_vector(given, "penalty_factor", len(labels), "group")
    if not (factors >= 0).all():
        group = np.argmin(factors >= 0)
        raise ValueError(
            f"penalty_factor must not be negative or NaN, but is {factors[group]} "
            f"for group {labels[group]!r}"
        )
    return factors


class Layout(NamedTuple):
    n_features: int
    n_vectors: int | None = None
    order: Integers | None = None

    def to_core(self, by_column: Any) -> Any:
        """A value for each of X's columns, or None, as one for each of the core's."""
        if by_column is not None and self.order is not None:
            by_column = by_column[self.order]
        if by_column is not None and self.n_vectors:
            by_column = np.repeat(by_column, self.n_vectors)
        return by_column

    def nonzeros(self, coef: Any, name: str, names: Names = None) -> tuple[Integers, Floats]:
        """The core's columns and values of a caller's coefficients."""
        values = as_floats(by_label(coef, name, names, 0.0), name)
        if self.n_vectors and values.shape != (self.n_vectors, self.n_features):
            raise ValueError(
                f"{name} must have a row for each class or task and a value per column, "
                f"{self.n_vectors, self.n_features}, but its shape is {values.shape}"
            )
        if not self.n_vectors and values.shape != (self.n_features,):
            raise ValueError(
                f"{name} must have one value per column ({self.n_features}), "
                f"but its shape is {values.shape}"
            )
        require_finite(values, name)
        flat = (values.T if self.order is None else values.T[self.order]).ravel()
        columns = flat.nonzero()[0]
        return columns.astype(np.int32), flat[columns]

    def restore(self, points: Points, in_place: bool = False) -> Points:
        """The core's points, with their coefficients in the caller's order."""
        if self.order is not None:
            n_vectors = self.n_vectors or 1
            features, vectors = np.divmod(points.columns, np.int32(n_vectors))
            columns = vectors * np.int32(self.n_features) + self.order[features]
            return points._replace(columns=columns).sorted(n_vectors * self.n_features)
        if self.n_vectors and self.n_vectors > 1:
            points = points if in_place else points.take(np.arange(len(points.records)))
            counts = points.records["n_nonzero"].copy()  # the records are packed, and so unaligned
            arrays = points.columns, points.values, points.variances
            core.order_by_vector(counts, *arrays, self.n_features, self.n_vectors)
        return points
