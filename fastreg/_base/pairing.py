"""Pair the rows of a call's arguments. Labels on both sides are matched or refused.

Only pandas has labels of rows, and nobody holds its objects without having imported it.
"""

import itertools
import numbers
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dask_inputs import computed_together
from .labels import label_text
from .types import Integers, KeepsRows

# Folds refuse a missing label themselves, and need none for a row that does not count.
_FOLD_LABELS = "groups", "cv"


class Samples(NamedTuple):
    """Who the rows of a file are."""

    names: Sequence[str]
    families: Sequence[str]


def paired(given: dict[str, Any], *, omits: bool = False) -> tuple[Any, ...]:
    """The arguments, by name, in memory and in the order of the first one's rows.

    A sample of the first that another lacks is missing there, which is refused unless the caller
    `omits` such rows. Pairing the result again changes nothing.
    """
    values = computed_together(*given.values())
    if "pandas" not in sys.modules:
        return values
    indexes = {
        name: index
        for name, value in zip(given, values, strict=True)
        if (index := row_index(value)) is not None
    }
    if not indexes:
        return values
    first, found = values[0], dict(zip(given, values, strict=True))
    if isinstance(first, KeepsRows) and (samples := first._samples()):
        named = {name: indexes.pop(name) for name in list(indexes) if _has_names(indexes[name])}
        found |= _matched(samples, named, found, omits)
    require_one_order(indexes)
    return tuple(found.values())


def of_samples(samples: Samples, value: Any, name: str) -> Any:
    """One argument in memory, with a row for each sample if its index has names."""
    (value,) = computed_together(value)
    index = row_index(value)
    if index is None or not _has_names(index):
        return value
    return _matched(samples, {name: index}, {name: value}, False).get(name, value)


def row_index(value: Any) -> Any:
    """The pandas index of a frame or a Series in memory, or of what was made from one; or None."""
    if type(value) is np.ndarray or value is None:
        return None
    if isinstance(value, KeepsRows):
        return value._row_index()
    pandas = sys.modules.get("pandas")
    return value.index if pandas and isinstance(value, pandas.Series | pandas.DataFrame) else None


def first_index(*values: Any) -> Any:
    return next((index for index in map(row_index, values) if index is not None), None)


def require_one_order(indexes: dict[str, Any]) -> None:
    for (first, one), (name, other) in itertools.combinations(indexes.items(), 2):
        if one is not None and other is not None and _is_reordered(one, other):
            raise ValueError(
                f"{name} has the index labels of {first} in another order. To pair the rows by "
                f"label, use {name}.loc[{first}.index]; to pair them by position, {name}.to_numpy()"
            )


def _is_reordered(one: Any, other: Any) -> bool:
    if (len(one), one.nlevels) != (len(other), other.nlevels) or one.equals(other):
        return False
    if not other.isin(one[:1]).any():  # which spares most unrelated indexes the joint table
        return False
    codes, labels = one.append(other).factorize(use_na_sentinel=False)
    halves = codes.reshape(2, -1)
    counts = [np.bincount(half, minlength=len(labels)) for half in halves]
    return bool((counts[0] == counts[1]).all() and (halves[0] != halves[1]).any())


def _has_names(index: Any) -> bool:
    """Unnamed whole numbers only count rows."""
    if index.nlevels > 1 or index.name is not None:
        return True
    return index.dtype.kind not in "iu" and not all(map(_is_whole, index.tolist()))


def _is_whole(label: Any) -> bool:
    return isinstance(label, numbers.Real) and label % 1 == 0


def _matched(
    samples: Samples, indexes: dict[str, Any], values: dict[str, Any], omits: bool
) -> dict[str, Any]:
    """The values that have `indexes`, with a row for each sample."""
    matched, unused = {}, np.zeros(len(samples.names), bool)
    for name, index in indexes.items():
        places = _sample_places(samples, index, name)
        if places is None:
            continue
        absent = places < 0
        if absent.any() and not omits and name not in _FOLD_LABELS:
            remedy = "a smaller fileset" if name == "covariates" else 'a slice or nan_policy="omit"'
            raise ValueError(
                f"{name} is missing for {absent.sum():,} of the {len(absent):,} samples, such as "
                f"{samples.names[int(absent.argmax())]!r}, which its index lacks: add them, "
                f"or leave them out with {remedy}"
            )
        value, in_order = values[name], sys.modules["pandas"].Index(samples.names)
        if isinstance(value, KeepsRows):
            matched[name] = value._at(places, in_order)
        else:
            matched[name] = _rows_at(value, places).set_axis(in_order)
        if name.lower() == "y":
            unused = absent
        elif name == "sample_weight" and (absent & unused).any():  # one table lacked them both
            matched[name] = matched[name].mask(absent & unused, 0)
    return matched


def _rows_at(table: Any, places: Integers) -> Any:
    """Place -1 gives a missing row."""
    dtypes = table.dtypes.tolist() if table.ndim == 2 else [table.dtype]
    if (places < 0).any() and any(dtype.kind in "biu" for dtype in dtypes):
        table = table.convert_dtypes()  # or classes would turn into floats
    return table.reset_index(drop=True).reindex(places)


def _sample_places(samples: Samples, index: Any, name: str) -> Integers | None:
    """Each sample's place in the index, or -1. None if the index lists them in order."""
    is_pairs = index.nlevels == 2 or (len(index) and isinstance(index[0], tuple))
    labels = index.tolist()
    if is_pairs and all(isinstance(label, tuple) and len(label) == 2 for label in labels):
        levels = zip(*labels, strict=True) if labels else ((), ())
        sides = map(_as_keys, (samples.families, samples.names), levels)
        wanted, given = (list(zip(*side, strict=True)) for side in zip(*sides, strict=True))
    else:
        wanted, given = _as_keys(samples.names, labels)
    if wanted == given:
        return None
    numbered = {key: place for place, key in enumerate(given)}
    places = np.array([numbered.get(key, -1) for key in wanted], np.intp)
    if len(places) and places.max() < 0:
        example = f", such as {labels[0]!r}," if labels else ""
        raise ValueError(
            f"{name}'s index{example} matches none of the sample names, such as "
            f"{samples.names[0]!r}. Index it by those, or to go by position use {name}.to_numpy()"
        )
    in_file, in_index = Counter(wanted), Counter(given)
    for key in wanted:
        if in_file[key] > 1 or in_index[key] > 1:
            where = "the genotypes have" if in_file[key] > 1 else "its index has"
            raise ValueError(
                f"{name} cannot be matched by sample name, since {where} repeated names, such as "
                f"{key!r}. Index it by distinct (family, name) pairs, or to go by position use "
                f"{name}.to_numpy()"
            )
    return places


def _as_keys(names: Sequence[str], labels: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Both as text. A reader of tables makes the number 7 of the name 007, so those then match."""
    if not any(isinstance(label, str) for label in labels):
        names = [name.lstrip("0") or "0" if name.isdecimal() else name for name in names]
    return list(names), list(map(label_text, labels))
