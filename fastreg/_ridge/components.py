"""Principal-components regression: the hard selection beside ridge's soft one."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.types import DataFrame, Floats, MatrixLike
from .._data.data import check_data
from .api import check_options, make_form
from .path import SpectralPath


class ComponentPath(SpectralPath):
    """Least squares on the first 1 to r principal components: row k of `coef` uses k + 1."""

    def __len__(self) -> int:
        return len(self.eigenvalues)

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per number of components, then a column per feature."""
        return self._table({"components": np.arange(len(self)) + 1, "intercept": self.intercept})

    def __repr__(self) -> str:
        return f"ComponentPath({len(self)} components, {len(self._standard.scales)} features)"

    def _solutions(self) -> Floats:
        spectrum = self._spectrum
        steps = spectrum.scores[:, :, None] * spectrum.expand(np.diag(1 / spectrum.values))
        return np.cumsum(steps, axis=1, out=steps)


def pcr_path(
    X: MatrixLike,
    y: Any,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> ComponentPath:
    """Regress y on the first principal component of X, the first two, and so on to X's rank.

    The components are those of the weighted columns, centred if there is an intercept, and
    scaled with `standardize`. Coefficients are on the caller's scale.
    """
    data = check_data(X, y, sample_weight)
    form = make_form(data, check_options(fit_intercept, standardize), keep=True, decomposed=True)
    return ComponentPath(form.standard, form.decompose())
