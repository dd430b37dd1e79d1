"""New `Genotypes` in a model's own terms: its markers, its alleles and its means."""

from typing import Any

import numpy as np

from .._base.checks import as_new_rows
from .._base.convergence import warn
from .._base.labels import text_names
from .._base.types import Booleans, Floats, Integers, Matrix, Names, SparseArray
from .._data.markers import Markers


class _Counts:
    """Rows that are unpacked a block at a time. A negative mean stands for the column's own."""

    def __init__(self, genotypes: Any, means: Floats, swapped: Booleans) -> None:
        self._genotypes, self._swapped, self.shape = genotypes, swapped, genotypes.shape
        self._means = np.where(swapped, 2 - means, means)

    def __getitem__(self, key: tuple[slice, Any]) -> Floats:
        block = self._genotypes[key]._filled(self._means[key[1]])
        swapped = self._swapped[key[1]]
        block[:, swapped] = 2 - block[:, swapped]
        return block


def used_columns(coef: Floats | SparseArray) -> Integers:
    """Those in which any row of `coef` is not zero."""
    if isinstance(coef, np.ndarray):
        return np.flatnonzero(np.atleast_2d(coef).any(axis=0))
    return np.unique(coef.indices[coef.data != 0])


def as_fitted(
    X: Any, coef: Floats | SparseArray, names: Names, markers: Markers | None
) -> tuple[Matrix, Floats | SparseArray]:
    """The columns that `coef` uses, as they were counted in the fit; and their coefficients."""
    used, n_features = used_columns(coef), coef.shape[-1]
    if markers is not None:
        markers = markers._markers_at(used)
        is_marker = ~np.isin(used, markers.covariates)
        if is_marker.sum() > len(markers.columns):  # the caller has written to coef
            markers = None
    if markers is None or markers.sites is None or X._origin is None:
        as_new_rows(X, n_features, names, compact=True)
        if X._origin is not None and text_names(names):
            warn(
                "this model does not know its markers' alleles, so it cannot check that X counts "
                "the same ones: fit it again on Genotypes.open(...), with this release"
            )
        if markers is None:
            return X, coef
    columns, means, swapped = used.copy(), np.full(len(used), -1.0), np.zeros(len(used), bool)
    means[is_marker] = markers.means
    if markers.sites is None or X._origin is None:
        return _Counts(X[:, columns], means, swapped), coef[..., used]
    found = X._catalogue().find(markers.sites, markers.origin)
    if found.doubt:
        warn(found.doubt)
    covariates = _covariates_of(X, markers.covariates, text_names(names))
    columns[~is_marker] = covariates[markers.covariates.searchsorted(used[~is_marker])]
    columns[is_marker], swapped[is_marker] = X._columns_of(found.lines), found.swapped
    return _Counts(X[:, columns], means, swapped), coef[..., used]


def _covariates_of(X: Any, fitted: Integers, names: Names) -> Integers:
    """X's column for each of those that were `fitted`."""
    columns = np.array(X._covariate_columns(), np.int64)
    given = list(X[:, columns].feature_names) if len(columns) else []
    wanted = [names[column] for column in fitted] if names else None
    if len(given) != len(fitted) or (wanted and given != wanted):
        raise ValueError(
            f"X must have the fitted covariates in the fitted order, {wanted or len(fitted)}, but "
            f"has {given or 'none'}: give them to Genotypes.open"
        )
    return columns
