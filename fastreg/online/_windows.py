"""The windows of a series, as the rolling fits check them."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import as_count, as_floats, require_memory
from .._base.labels import text_names
from .._base.matrices import is_sparse
from .._base.pairing import first_index, paired
from .._base.types import Booleans, Floats, Integers, MatrixLike, Names
from .._data.data import check_data, require_one_target
from ._checks import require_weighable


class Windows(NamedTuple):
    X: Floats  # row-major
    y: Floats
    weights: Floats
    length: int  # 0 expands
    counts: Integers  # of the rows of positive weight in the window that ends at each row
    wanted: Booleans  # whether that window is fitted
    feature_names: Names
    labels: Any  # of the rows


def as_windows(
    X: MatrixLike, y: Any, window: Any, sample_weight: Any, min_periods: Any, nan_policy: Any
) -> Windows:
    window = 0 if window is None else as_count(window, "window")
    if min_periods is not None:
        min_periods = as_count(min_periods, "min_periods", 1, window or sys.maxsize)
    X, y, sample_weight = paired({"X": X, "y": y, "sample_weight": sample_weight})
    index = first_index(X, y)
    y, missing = _fill_missing(y, nan_policy)
    data = check_data(X, y, sample_weight)
    require_one_target(data.Y.shape[1], "one call for each")
    n, p = data.X.shape
    require_memory((n + p) * p, f"a rolling fit of X's {n} rows and {p} columns", "use fewer")
    data.require_finite()
    require_weighable(data)
    X = np.ascontiguousarray(data.X.toarray() if is_sparse(data.X) else data.X, np.float64)
    y = np.array(data.Y[:, 0])
    weights = np.ones(n) if data.weights is None else data.weights.copy()
    weights[missing] = 0.0

    counts = np.cumsum(weights > 0, dtype=np.int64)
    if 0 < window < n:
        counts[window:] -= counts[:-window].copy()
    wanted = counts >= (min_periods or 1)
    if min_periods is None:
        wanted[: max(window - 1, 0)] = False
    return Windows(X, y, weights, window, counts, wanted, text_names(data.feature_names), index)


def _fill_missing(y: Any, nan_policy: Any) -> tuple[Any, Any]:
    """y with zeros for the missing values that may be omitted, and their rows."""
    if not isinstance(nan_policy, str) or nan_policy not in ("raise", "omit"):
        raise ValueError(f'nan_policy must be "raise" or "omit", not {nan_policy!r}')
    if nan_policy == "raise" or y is None:
        return y, []
    values = as_floats(y, "y")
    missing = np.isnan(values)
    return np.where(missing, 0.0, values), np.flatnonzero(missing)
