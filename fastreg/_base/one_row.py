"""A single row to predict for: a 1-D X, or a frame that is read without the general checks."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .checks import as_real_array
from .dask_inputs import computed_together
from .matrices import is_sparse
from .missing_calls import require_no_marks
from .types import MatrixLike, Names

# The rows of a frame share its labels, which take longer to compare than a row takes to predict.
_last_match: list[tuple[Any, Names]] = [(None, None)]


def is_one_row(X: Any) -> bool:
    if isinstance(X, Sequence) and not isinstance(X, str | bytes):
        return bool(X) and not np.iterable(X[0])
    if hasattr(X, "shape"):
        return len(X.shape) == 1
    return hasattr(X, "__array__") and not hasattr(X, "columns") and np.ndim(X) == 1


def as_one_row(x: Any, name: str = "X") -> MatrixLike:
    """A 1-D `x` with an axis of rows."""
    (x,) = computed_together(x)
    if hasattr(x, "iloc"):  # a row of a pandas frame has the columns' names as its index
        return x.to_frame().T
    require_no_marks(x, name)
    return as_real_array(x.toarray() if is_sparse(x) else x, name)[None]


def row_values(X: Any, names: Names) -> Any:
    """Those of a one-row frame or a pandas row, if its labels are these names. Otherwise None."""
    kind = type(X)
    shape: Any = getattr(X, "shape", ()) if hasattr(kind, "to_numpy") else ()
    if len(shape) not in (1, 2):
        return None
    if hasattr(kind, "iloc"):
        labels = X.index if len(shape) == 1 else X.columns if shape[0] == 1 else None
        return X.to_numpy() if labels is not None and _are_names(labels, names) else None
    if not (kind.__module__.startswith("polars") and shape[:-1] == (1,)):
        return None
    dtypes = set(X.dtypes)
    is_plain = all(dtype.is_float() or dtype.is_integer() for dtype in dtypes)
    is_plain &= dtypes != {sys.modules["polars"].Int8}  # which may mark missing calls
    has_names = names is None or tuple(X.columns) == names
    return np.array([X.row(0)], float) if is_plain and has_names else None


def _are_names(labels: Any, names: Names) -> bool:
    known_labels, known_names = _last_match[0]
    if names is None or (names is known_names and labels.is_(known_labels)):
        return True
    if is_match := tuple(map(str, labels.tolist())) == names:
        _last_match[0] = labels, names
    return is_match
