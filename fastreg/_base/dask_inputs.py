"""Bring Dask collections into memory, with their rows still matched."""

import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .dask_names import BARRIERS
from .types import KeepsRows


class Source(NamedTuple):
    """How to make an object again from Dask collections, in one graph with a call's others."""

    make: Callable[..., Any]
    parts: dict[str, Any]  # its arguments
    keys: tuple[Any, ...] = ()  # with which it has been indexed since

    def indexed(self, key: Any) -> "Source":
        return self._replace(keys=(*self.keys, key))

    def __deepcopy__(self, memo: Any) -> "Source":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the object's values. A graph may not pickle, or outlive its cluster."""
        return type(None), ()


def source_of(make: Callable[..., Any], parts: dict[str, Any]) -> Source | None:
    return Source(make, parts) if any(map(is_lazy, parts.values())) else None


def is_lazy(value: object) -> bool:
    return hasattr(value, "__dask_graph__") and sys.modules["dask"].is_dask_collection(value)


def computed_together(*values: Any, compute: Any = None) -> tuple[Any, ...]:
    """The values, with the Dask collections among them computed in one graph.

    A shuffle (a sort, a merge, a new index) orders rows differently on each run, so all of them
    must come from the same run. What was made from an earlier run is made again.
    """
    if "dask" not in sys.modules:
        return values
    sources = {
        index: value._source
        for index, value in enumerate(values)
        if isinstance(value, KeepsRows) and value._source
    }
    if not sources or len(sources) + sum(map(is_lazy, values)) == 1:
        return _computed(values, compute)
    parts = [part for source in sources.values() for part in source.parts.values()]
    computed = iter(_computed((*values, *parts), compute))
    found = list(itertools.islice(computed, len(values)))
    for index, (make, names, keys) in sources.items():
        whole = make(**{name: next(computed) for name in names})
        found[index] = functools.reduce(operator.getitem, keys, whole)
    return tuple(found)


def shuffles_of(collection: Any) -> set[str]:
    """The shuffles behind an array or a frame that order its rows differently on each run."""
    if not _has_parts(collection):
        return set()
    if _is_frame(collection):
        collection = collection.to_delayed(optimize_graph=False)[0]
    names = {key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__()}
    return {name for name in map(str, names) if name.startswith(BARRIERS)}


def require_one_shuffle(values: Iterable[Any]) -> None:
    """An array made from a frame has a shuffle of its own, which one graph does not merge."""
    lazy = [value for value in values if is_lazy(value)]
    if len(lazy) < 2 or not any(shuffles_of(value) for value in lazy if not _is_frame(value)):
        return
    each = [(shuffles_of(value), _is_frame(value)) for value in lazy]
    for (one, is_frame), (other, is_too) in itertools.combinations(each, 2):
        if not (one <= other or other <= one or (is_frame and is_too)):
            raise ValueError(
                "Dask arrays made from a shuffled frame (after a merge, a sort or a new index) "
                "each run a shuffle of their own, so their rows would not match: pass the frame's "
                "columns as they are, or make one array of them all and slice that"
            )


def _computed(values: tuple[Any, ...], compute: Any) -> tuple[Any, ...]:
    lazy = {index: value for index, value in enumerate(values) if is_lazy(value)}
    if not lazy:
        return values
    require_one_shuffle(lazy.values())
    # The optimiser would give each collection a shuffle of its own, of only the columns it needs.
    graph = sys.modules["dask"].delayed(dict)(
        {index: _parts(value, len(lazy) == 1) for index, value in lazy.items()}
    )
    parts = compute(graph) if compute else graph.compute()
    return tuple(
        _joined(value, parts[index]) if index in lazy else value
        for index, value in enumerate(values)
    )


def in_order(partition: Any, columns: Any, name: str) -> Any:
    """A frame's partition with the `columns` that the frame declares, which Dask does not check."""
    if columns is None or list(partition.columns) == list(columns):
        return partition
    if len(partition.columns) != len(columns) or set(partition.columns) != set(columns):
        raise ValueError(
            f"{name} has the columns {list(columns)}, but a partition has {list(partition.columns)}"
        )
    return partition[list(columns)]


def _has_parts(collection: Any) -> bool:
    return bool(getattr(collection, "ndim", 0)) and hasattr(type(collection), "to_delayed")


def _is_frame(collection: Any) -> bool:
    return hasattr(type(collection), "divisions")


def _parts(collection: Any, optimize: bool) -> Any:
    if not _has_parts(collection):
        return collection
    parts = collection.to_delayed(optimize_graph=optimize)
    return parts if isinstance(parts, list) else parts.tolist()


def _joined(collection: Any, parts: Any) -> Any:
    if not _has_parts(collection):
        return parts
    if hasattr(collection, "chunks") and not _is_frame(collection):
        join, arguments = collection.__dask_postcompute__()
        return join(parts, *arguments)
    import pandas as pd

    parts = [part for part in parts if len(part)] or parts[:1]
    if collection.ndim == 2:
        parts = [in_order(part, collection.columns, "a Dask frame") for part in parts]
        if any(isinstance(dtype, pd.CategoricalDtype) for dtype in parts[0].dtypes):
            # pandas would turn categories that differ into plain values.
            return sys.modules["dask.dataframe"].dispatch.concat(parts, uniform=True)
    return parts[0].append(parts[1:]) if isinstance(parts[0], pd.Index) else pd.concat(parts)
