"""The checks that `OnlineRidge` and `rolling_ridge` share."""

import math
from typing import Any

import numpy as np

from .._base.checks import as_number
from .._data.data import Data


def as_forget(value: Any) -> float:
    forget = as_number(value, "forget", 0, 1)
    if not forget:
        raise ValueError("forget must be above 0")
    return forget


def require_weighable(data: Data) -> None:
    """A summary holds weighted sums, not means, so large weights can overflow it."""
    if data.weights is not None and len(data.Y):
        largest = float(max(data.floats.max(), -data.floats.min(), np.abs(data.Y).max()))
        if largest * math.sqrt(data.weights.max()) > 1e150:
            raise ValueError("sample_weight is too large: weighted squares would overflow")
