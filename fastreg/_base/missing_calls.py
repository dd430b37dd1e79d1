"""Bytes in which -127 is not a value, but bed-reader's mark of a missing call."""

from typing import Any

import numpy as np

_MARK, _BLOCK_VALUES = -127, 2**18


def require_no_marks(X: Any, name: str = "X") -> None:
    """Refuse int8 that holds -127, and otherwise only 0, 1 and 2. Other bytes soon show as such."""
    if not isinstance(X, np.ndarray) or X.dtype != np.int8 or not X.size:
        return
    X = X.T if abs(X.strides[0]) < abs(X.strides[-1]) else X
    is_marked, step = False, _BLOCK_VALUES * len(X) // X.size + 1
    for start in range(0, len(X), step):
        block = X[start : start + step]
        if block.view(np.uint8).max() > 2:
            if ((block.view(np.uint8) > 2) & (block != _MARK)).any():
                return
            is_marked = True
    if is_marked:
        raise ValueError(
            f"{name} holds only 0, 1, 2 and -127, which is how bed-reader marks a missing call: "
            f"pass fastreg.Genotypes({name}), or its to_numpy(); or floats, if -127 is a value"
        )


def may_hold_marks(part: Any) -> bool:
    """For a caller that reads only a part of X, and so need not check the whole otherwise."""
    return part.dtype == np.int8 and part.min(initial=0) == _MARK
