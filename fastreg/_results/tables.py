"""What results share to be indexed, printed and turned into frames."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import require_memory
from .._base.labels import text_names
from .._base.types import DataFrame, Floats, Integers, Names

_PRINTED_ROWS = 11


def checked_index(index: int, length: int) -> int:
    index = operator.index(index)
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for length {length}")
    return index % length


def printed_rows(length: int) -> Integers:
    """The points that a path's printed table shows."""
    return np.linspace(0, length - 1, min(length, _PRINTED_ROWS)).round().astype(int)


def column_labels(names: Names, n_features: int) -> Sequence[str]:
    return text_names(names) or [f"x{column}" for column in range(n_features)]


def require_dense_memory(n_rows: int, n_features: int) -> None:
    what = f"a dense coef of shape ({n_rows}, {n_features})"
    require_memory(n_rows * n_features, what, "use sparse_coef")


def feature_table(summaries: dict[str, Any], values: Floats, names: Names) -> DataFrame:
    """A pandas table of the summaries, then a column per feature."""
    import pandas as pd

    features = pd.DataFrame(values, columns=column_labels(names, values.shape[1]))
    return pd.concat([pd.DataFrame(summaries), features], axis=1)


def find_target(key: Any, names: Names, length: int) -> int:
    """Only text is a name, so an integer is always a position."""
    if not isinstance(key, str):
        return checked_index(key, length)
    if not names or key not in names:
        raise KeyError(f"no target is named {key!r}" if names else "the targets have no names")
    if names.count(key) > 1:
        raise KeyError(f"several targets are named {key!r}")
    return names.index(key)


def result_table(result: Any, fields: tuple[str, ...]) -> DataFrame:
    """A row for each solution, or with K vectors for each of its classes or tasks."""
    coef, vectors = result.coef, result._vector_labels
    summaries: dict[str, Any] = {}
    for field in fields:
        values = np.ravel(getattr(result, field))
        if vectors is not None and field != "intercept":
            values = np.repeat(values, len(vectors))
        summaries["alpha" if field == "alphas" else field] = values
    if vectors is not None:
        summaries = {"target": np.resize(vectors, len(summaries["alpha"]))} | summaries
    return feature_table(summaries, coef.reshape(-1, coef.shape[-1]), result.feature_names)
