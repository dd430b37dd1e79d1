"""Pair the chunks of Dask collections, read each once in a pass, and add the results in a tree."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from .._base.checks import as_floats, as_matrix, naming
from .._base.dask_inputs import in_order, require_one_shuffle
from .._base.dask_names import UNKNOWN_LEVEL, without_rows
from .._base.factors import has_factors, match_factors, read_factors
from .._base.labels import encode_labels
from .._base.levels import FactorNames, levels_by_column
from .._base.pairing import paired, require_one_order, row_index
from .._base.tables import feature_names
from .._base.threads import Scheduler, split
from .._base.types import Names
from .._data.data import Data, check_data
from .._data.targets import named_offset
from .._families.outcome import Outcome, target_names
from .._paths.options import Options
from ._cluster import compute, one_thread, shared

_FAN_IN = 4  # a worker holds this many chunks' results for each level of the tree


class Chunk(NamedTuple):
    number: int
    data: Data
    labels: Any  # of each row's fold, or None
    scheduler: Scheduler


class Chunks:
    """The rows of X, with their y, weights, offset and fold labels."""

    def __init__(
        self, X: Any, y: Any, options: Options, labels: Any = None, progress: bool = False
    ) -> None:
        self.n_features = count_columns(X)
        if y is None:
            raise TypeError("y is required with the rows of X")
        self.names = _names_of(without_rows(X))
        self.n_features = len(self.names) if self.names else self.n_features
        self.progress = progress
        offset = options.offset
        if not dask.is_dask_collection(offset):  # its names would not reach the chunks
            names = target_names(without_rows(y))
            offset = named_offset(offset, Outcome(target_names=names))
        others = {"y": y, "sample_weight": options.sample_weight, "offset": offset, "cv": labels}
        require_one_shuffle([X, *others.values()])
        require_one_order({name: row_index(value) for name, value in others.items()})
        matched = [_matching(X, *other) for other in others.items()]
        self._parts = list(zip(_chunks(X), *matched, strict=True))
        columns = _declared_columns(X), _declared_columns(y)
        self._reading = shared([*columns, options.family, options.nan_policy, self.names])

    def __len__(self) -> int:
        return len(self._parts)

    def reduce(self, task: Callable[[Chunk], Any], add: Callable[..., Any]) -> Any:
        """One pass. The order of additions is fixed, so a lost worker changes no digit."""
        read, join, task = dask.delayed(_read), dask.delayed(add), shared([task])
        level = [read(task, self._reading, i, *parts) for i, parts in enumerate(self._parts)]
        while len(level) > 1:
            level = [join(*level[near.start : near.stop]) for near in split(len(level), _FAN_IN)]
        return compute(level[0], self.progress)


def _read(
    task: Any, reading: Any, number: int, X: Any, y: Any, weights: Any, offset: Any, labels: Any
) -> Any:
    x_columns, y_columns, family, nan_policy, names = reading
    with naming(f"chunk {number}"), one_thread() as scheduler:
        X, y = in_order(X, x_columns, "X"), in_order(y, y_columns, "y")
        X, y, labels, weights, offset = paired(
            {"X": X, "y": y, "cv": labels, "sample_weight": weights, "offset": offset}
        )
        has_levels = isinstance(names, FactorNames)
        X = match_factors(X, names, "give X all of its categories") if has_levels else X
        data = check_data(
            X, y, weights, allow_empty=True, family=family, offset=offset, nan_policy=nan_policy
        )
        data = data._replace(feature_names=names) if has_levels else data
        return task[0](Chunk(number, data, labels, scheduler))


def count_columns(X: Any) -> int:
    if not (dask.is_dask_collection(X) and hasattr(X, "to_delayed") and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; "
            "for data in memory use the functions of fastreg itself"
        )
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, not {X.ndim}-D")
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns: call its compute_chunk_sizes()")
    return as_matrix(np.empty((0, X.shape[1])), allow_no_rows=True).shape[1]


def _names_of(meta: Any) -> Names:
    if not has_factors(meta):
        return feature_names(meta)
    names = read_factors(meta)[1]
    for column, levels in levels_by_column(names).items():
        if not levels or UNKNOWN_LEVEL in levels:
            raise ValueError(
                f"X's factor {column!r} has unknown levels: find them first, with X.categorize(), "
                "or give them in a pandas CategoricalDtype"
            )
    return names


def _declared_columns(value: Any) -> list[Any] | None:
    return (
        list(value.columns)
        if dask.is_dask_collection(value) and hasattr(type(value), "iloc")
        else None
    )


def _chunks(collection: Any) -> list[Delayed]:
    if isinstance(collection, da.Array) and collection.ndim > 1:
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    # Optimised apart, X and y would each read their common source, and split it differently.
    chunks = collection.to_delayed(optimize_graph=False)
    return chunks if isinstance(chunks, list) else list(chunks.flat)


def _matching(X: Any, name: str, value: Any) -> list[Any]:
    """The part of `value` that goes with each chunk of X."""
    n_chunks = X.numblocks[0] if isinstance(X, da.Array) else X.npartitions
    if not dask.is_dask_collection(value):
        if value is None or np.isscalar(value) or getattr(value, "ndim", 1) == 0:
            return [value] * n_chunks
        if not _has_known_rows(X):
            raise TypeError(f"{name} must be a Dask collection, since X's chunk sizes are unknown")
        if name == "y" and hasattr(value, "__getitem__"):  # as it is, since it may hold labels
            _require_rows(X, name, value)
            rows, starts = getattr(value, "iloc", value), np.cumsum([0, *X.chunks[0]]).tolist()
            return [shared(rows[start:stop]) for start, stop in itertools.pairwise(starts)]
        values = encode_labels(value, name, len(X))[1] if name == "cv" else as_floats(value, name)
        value = da.from_array(values, chunks=(X.chunks[0][0] or -1, *values.shape[1:]), name=False)
    if not getattr(value, "ndim", 0):
        raise ValueError(f"{name} must have an entry for each row of X")
    if _has_known_rows(X) and _has_known_rows(value):
        _require_rows(X, name, value)
        value = value.rechunk({0: X.chunks[0]})
    chunks = _chunks(value)
    if len(chunks) != n_chunks:
        raise ValueError(
            f"X has {n_chunks} chunks of rows, but {name} has {len(chunks)}; "
            "chunks of unknown size must match one to one"
        )
    return chunks


def _require_rows(X: Any, name: str, value: Any) -> None:
    if len(value) != len(X):
        raise ValueError(f"X has {len(X)} rows, but {name} has {len(value)}")


def _has_known_rows(collection: Any) -> bool:
    return isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
