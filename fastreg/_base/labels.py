"""Labels of rows and of columns: coding them, and placing values by them."""

import numbers
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .dask_inputs import computed_together
from .levels import FactorNames
from .tables import as_narwhals, column_labels, is_table, present_values
from .types import Integers, Labels, Names


class NamesAttribute:
    """A result's `feature_names`. It keeps `Labels` too, which only `held_names` shows."""

    def __get__(self, result: Any, owner: Any = None) -> Any:
        return self if result is None else text_names(held_names(result))

    def __set__(self, result: Any, names: Any) -> None:
        result.__dict__["feature_names"] = names


def held_names(result: Any) -> Names:
    return result.__dict__.get("feature_names")


def text_names(names: Names) -> Names:
    return None if isinstance(names, Labels) else names


def first_mismatch(fitted: Names, given: Names) -> int | None:
    """The first column that shows two frames of one width not to match.

    Names must be equal. Other labels may differ, unless they are the same ones in another order.
    """
    if not fitted or not given or fitted == given:
        return None
    if not (text_names(fitted) and text_names(given)) and sorted(fitted) != sorted(given):
        return None
    return next(j for j, (one, other) in enumerate(zip(fitted, given, strict=True)) if one != other)


def require_same_order(labels: Names, given: Names, name: str, owner: str) -> None:
    """For `Labels`, which are no names to go by."""
    if labels and given and labels != given and sorted(labels) == sorted(given):
        raise ValueError(
            f"{name} has the labels of {owner}'s columns in another order: put them in "
            f"{owner}'s order, or to go by position use its to_numpy()"
        )


def label_text(label: Any) -> str:
    """What labels are compared by where one side may have been read as numbers."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def places_by_name(
    given: Sequence[Any], wanted: Sequence[Any], name: str, per: str, remedy: str
) -> list[int] | None:
    """The place of each wanted label among those of the argument `name`; None to go by position.

    Extra labels are ignored. Where some are absent, position counts if a side is 0, 1, 2…, or if
    the given ones are numbers that name nothing.
    """
    texts, keys = list(map(label_text, given)), list(map(label_text, wanted))
    if texts == keys:
        return None
    places = {text: place for place, text in enumerate(texts)}
    if absent := [label for label, key in zip(wanted, keys, strict=True) if key not in places]:
        is_text = any(isinstance(label, str) for label in given)
        if any(list(side) == list(range(len(side))) for side in (given, wanted)) or (
            not is_text and places.keys().isdisjoint(keys)
        ):
            return None
        raise ValueError(
            f"{name} goes by name, but has nothing for the {per} {absent[0]!r}: "
            f"name every {per}, or to go by position {remedy}"
        )
    counts = Counter(texts)
    if repeated := [key for key in keys if counts[key] > 1]:
        raise ValueError(f"{name} names {repeated[0]!r} twice")
    return [places[key] for key in keys]


def by_target(value: Any, name: str, Y: Any, names: Names = None) -> Any:
    """A mapping or a Series as a list in the order of Y's columns; anything else as it is.

    `Moments` have no Y, but the `names` of its columns.
    """
    if not may_be_labelled(value):
        return value
    (value,) = computed_together(value)
    given, targets = list(value.keys()), list(names) if names else column_labels(Y)
    if isinstance(names, Labels):  # these were kept as text
        originals = {str(label): label for label in (*range(len(names)), *given)}
        targets = [originals.get(label, label) for label in names]
    if isinstance(value, Mapping):
        if targets is None:
            raise TypeError(
                f"{name} is a mapping, but the targets have no names: pass them as a frame, or "
                "give a sequence with an entry for each"
            )
        if absent := [target for target in targets if target not in value]:
            raise ValueError(f"{name} goes by name, but has nothing for the target {absent[0]!r}")
        return [value[target] for target in targets]
    places = targets and places_by_name(given, targets, name, "target", "give a list")
    return (value.iloc[places] if places else value).tolist()


def may_be_labelled(value: Any) -> bool:
    return isinstance(value, Mapping) or (hasattr(value, "iloc") and value.ndim == 1)


def by_label(
    value: Any, name: str, labels: Sequence[Hashable] | None, default: Any, per: str = "column"
) -> Any:
    """A mapping or a labelled Series as a list in the order of `labels`; anything else as it is.

    A Series is labelled if its index holds text, or one of the labels. Labels that are left out
    get the `default`, which is one value or one for each. The values are the caller's to check.
    What goes by a frame's column holds for each of its levels, unless that has a value of its own.
    """
    if isinstance(labels, FactorNames):
        return _by_level(value, name, labels, default)
    if not may_be_labelled(value):
        return value
    unnamed = labels if isinstance(labels, Labels) else None
    labels = () if labels is None or unnamed else labels
    known = set(labels)
    if not isinstance(value, Mapping):
        (value,) = computed_together(value)
        index = value.index.tolist()
        require_same_order(unnamed, Labels(map(str, index)), name, "X")
        if known.isdisjoint(index):
            if known and (text := next((own for own in index if isinstance(own, str)), None)):
                raise ValueError(
                    f"{name}'s labels, such as {text!r}, match no {per}, such as {labels[0]!r}: "
                    "rename them, or to go by position use its to_numpy()"
                )
            return value
        if index == list(labels):
            return value
        if value.index.has_duplicates:
            raise ValueError(f"{name} names {index[value.index.duplicated().argmax()]!r} twice")
    given = dict(value.items())
    for label in given:
        if label not in known:
            cause = f"there is no such {per}" if known else f"X's {per}s have no names"
            raise ValueError(f"{name} names {label!r}, but {cause}")
    if not known:
        return default
    defaults = np.broadcast_to(default, len(labels)).tolist()
    return [given.get(label, other) for label, other in zip(labels, defaults, strict=True)]


def _by_level(value: Any, name: str, names: FactorNames, default: Any) -> Any:
    (value,) = computed_together(value)
    if not may_be_labelled(value):
        return names.per_level(value)
    if not isinstance(value, Mapping):
        if isinstance(names.columns, Labels):
            require_same_order(names.columns, Labels(map(str, value.index)), name, "X")
        if tuple(value.index) in (names, names.columns):
            return names.per_level(value)
    known, absent = list(dict.fromkeys((*names.columns, *names))), object()
    found = by_label(value, name, known, absent)
    if found is value and value.index.tolist() != known:
        return names.per_level(value)
    given = {label: own for label, own in zip(known, found, strict=True) if own is not absent}
    each = zip(names, names.owners, np.broadcast_to(default, len(names)).tolist(), strict=True)
    return [given.get(level, given.get(column, other)) for level, column, other in each]


def encode_labels(
    value: Any, name: str, length: int, per: str = "row", *, among: Integers | None = None
) -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and the number among them of each entry.

    There must be `length` entries, one `per` row or column. Only those `among` count, if given.
    """
    labels, missing = _read_labels(value, name)
    if labels.shape != (length,):
        raise ValueError(
            f"{name} must have one label per {per} ({length}), but its shape is {labels.shape}"
        )
    places = range(length) if among is None else among
    if among is not None:
        labels, missing = labels[among], missing[among]
    boxed, missing = labels.dtype.kind == "O", missing | _are_missing(labels)
    rule = f"{name} must hold labels of one kind, with none missing, but"
    if missing.any():
        raise MissingLabelError(f"{rule} has none for {per} {places[missing.argmax()]}")
    if not boxed or not len(labels):
        return np.unique(labels, return_inverse=True)
    kinds = {kind: _family(kind) for kind in set(map(type, labels))}
    if len(set(kinds.values())) > 1:
        first = kinds[type(labels[0])]
        other = next(i for i, label in enumerate(labels) if kinds[type(label)] != first)
        raise TypeError(
            f"{rule} has {labels[0]!r} for {per} {places[0]} "
            f"and {labels[other]!r} for {per} {places[other]}"
        )
    try:  # sorting only the distinct objects is much quicker than np.unique
        distinct = sorted(set(labels))
    except TypeError as error:
        raise TypeError(f"{rule} they cannot be sorted: {error}") from None
    codes = {label: code for code, label in enumerate(distinct)}
    return _narrowed(distinct), np.fromiter(map(codes.__getitem__, labels), np.intp, len(labels))


def present_labels(value: Any, name: str) -> NDArray[np.bool_]:
    """Which entries are not missing."""
    labels, missing = _read_labels(value, name)
    return ~(missing | _are_missing(labels)) if labels.ndim == 1 else ~missing


def _are_missing(labels: NDArray[Any]) -> NDArray[np.bool_]:
    if labels.dtype.kind == "O":
        return np.fromiter(map(_is_missing, labels), bool, len(labels))
    return labels != labels


class MissingLabelError(ValueError, TypeError):
    """Both, since None among numbers is a wrong type, and NaN a wrong value."""


def _read_labels(value: Any, name: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels, and those that their container marks as missing."""
    (value,) = computed_together(value)
    if is_table(value) and len(getattr(value, "shape", ())) < 2:
        column = as_narwhals(value, name)
        if hasattr(column, "is_null"):
            present, missing = present_values(column)
            labels = np.zeros(len(missing), present.dtype)
            labels[~missing] = present
            return labels, missing
    if isinstance(value, list | tuple):  # NumPy would turn [1, "a"] and ["a", nan] into text
        labels = np.fromiter(value, object, len(value))
        if len(value) and isinstance(value[0], list | np.ndarray):
            labels = np.array(value, object)
    else:
        labels = np.asarray(value)
    masked = isinstance(value, np.ma.MaskedArray)
    return labels, np.ma.getmaskarray(value) if masked else np.zeros(labels.shape, bool)


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas's NA has no truth value
        return True


def _family(kind: type) -> type:
    if issubclass(kind, numbers.Number | np.bool_):
        return numbers.Number
    return next((base for base in (str, bytes, tuple) if issubclass(kind, base)), object)


def _narrowed(labels: list[Any]) -> NDArray[Any]:
    """An array of NumPy's own type for the labels, where that keeps them all."""
    if all(map(np.isscalar, labels)) and (array := np.array(labels)).tolist() == labels:
        return array
    return np.fromiter(labels, object, len(labels))
