"""A result's family, classes, groups and markers as entries of a file's header, and back.

docs/files.md defines the entries. Whatever is read is checked.
"""

import dataclasses
import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.archive import Header, require
from .._base.checks import MAX_DIMENSION
from .._base.levels import FactorNames, as_level
from .._base.penalties import PENALTIES
from .._base.types import Labels, Names
from .._data.markers import TOLD_BY, Markers, Site, as_sites
from .._families.outcome import BASELINE_NEEDS, Outcome
from .._families.parametric import PARAMETRIC
from .._families.survival import TIES
from .._families.table import FAMILIES

_NUMPY_TYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w+\]")
# NumPy pads every string to the longest. Past this many characters, classes stay objects.
_MOST_PADDED = 2**22


def describe(outcomes: Sequence[Outcome]) -> Header:
    entries = [_entry(outcome) for outcome in outcomes]
    if all(entry == entries[0] for entry in entries):
        entries = entries[:1]
    return {"models": entries} if any(entries) else {}


def _entry(outcome: Outcome) -> Header:
    defaults = Outcome._field_defaults
    entry = outcome._asdict()
    if not isinstance(family := outcome.family, str):
        entry["family"] = {"name": family.name, **vars(family)}
    if outcome.classes is not None:
        entry["classes"] = write_labels(outcome.classes, "class")
    if outcome.feature_groups is not None:
        entry["feature_groups"] = outcome.group_names
    if outcome.penalty is not None:
        entry["penalty"] = {"name": outcome.penalty.name, **vars(outcome.penalty)}
    if outcome.markers is not None:
        entry["markers"] = outcome.markers.entry()
    return {key: value for key, value in entry.items() if value != defaults[key]}


def write_labels(classes: NDArray[Any], each: str) -> Header:
    """Sorted labels, `each` of which is a "class" or a "stratum"."""
    kind, values = classes.dtype.kind, classes.tolist()
    if _NUMPY_TYPES.fullmatch(classes.dtype.name):
        values = classes.astype(np.int64).tolist() if kind in "mM" else values
        return {"type": classes.dtype.name, "values": values}
    if kind == "S":
        return {"type": "bytes", "values": [value.decode("latin-1") for value in values]}
    if all(type(value) is datetime.date for value in values):
        return {"type": "date", "values": [value.isoformat() for value in values]}
    values = [_as_json(value, each) for value in values]
    return {"type": "str" if kind == "U" else "object", "values": values}


def _as_json(label: Any, each: str) -> Any:
    label = label.item() if isinstance(label, np.bool_ | np.number | np.str_) else label
    if type(label) is tuple:
        return [_as_json(part, each) for part in label]
    if type(label) not in (bool, int, float, str):
        raise TypeError(
            f"a {each} of type {type(label).__name__} cannot be saved: fit labels that are text, "
            "numbers, dates or tuples of text and numbers, or pickle the result"
        )
    return label


def read_outcomes(header: Header, widths: Sequence[int] | NDArray[Any]) -> list[Outcome]:
    """An outcome for each of the models that have `widths` columns, or one for all."""
    entries = header.get("models", [{}])
    is_list = isinstance(entries, list) and len(entries) in (1, len(widths))
    require(is_list, "models must have an entry for each path, or one for all")
    outcomes = list(map(_read_entry, entries, np.split(np.asarray(widths), len(entries))))
    require(len({own.family for own in outcomes}) == 1, "its models must be of one family")
    return outcomes


def _read_entry(entry: Any, widths: NDArray[Any]) -> Outcome:
    require(isinstance(entry, dict), "each of models must be an object")
    outcome = Outcome(**{key: entry[key] for key in Outcome._fields if key in entry})
    family, n_vectors = _read_family(outcome.family), outcome.n_vectors
    outcome = outcome._replace(family=family)
    traits = outcome.traits
    require(isinstance(outcome.has_offset, bool), "has_offset must be true or false")
    require(
        outcome.ties in (TIES if traits.is_survival else [None]), f"ties does not suit {family}"
    )
    needs = outcome.baseline_needs
    allowed = BASELINE_NEEDS if traits.is_survival else ()
    suits = isinstance(needs, list | tuple) and all(need in allowed for need in needs)
    require(suits, f"baseline_needs does not suit {family}")
    if traits.has_vectors:
        in_range = type(n_vectors) is int and 1 <= n_vectors <= MAX_DIMENSION // widths.max()
        require(in_range, "n_vectors must be positive, with under 2**31 coefficients in all")
    else:
        require(n_vectors is None, f"n_vectors does not suit {family}")
    classes = None if outcome.classes is None else read_labels(outcome.classes, "classes")
    wanted = (n_vectors or 2) if traits.has_classes else None
    found = None if classes is None else len(classes)
    require(found == wanted, f"it has {found or 'no'} classes, but needs {wanted or 'none'}")
    groups = read_strings(outcome.feature_groups, widths, "feature_groups", "feature")
    names = outcome.target_names
    count = n_vectors or (len(names) if isinstance(names, list) else 0)
    return outcome._replace(
        classes=classes,
        markers=read_markers(outcome.markers, int(widths.min())),
        penalty=None if outcome.penalty is None else _read_penalty(outcome.penalty),
        baseline_needs=tuple(needs),
        target_names=read_strings(names, count, "target_names", "target"),
        feature_groups=None if groups is None else np.array(groups, object),
    )


def _read_family(entry: Any) -> Any:
    name, known = (entry.get("name"), PARAMETRIC) if isinstance(entry, dict) else (entry, FAMILIES)
    is_known = isinstance(name, str) and name in known
    require(is_known, f"its family, {entry!r}, is unknown to this release; upgrade fastreg")
    if isinstance(entry, str):
        return entry
    kind: Any = PARAMETRIC[entry["name"]]
    (field,) = dataclasses.fields(kind)
    value = entry.get(field.name)
    require(type(value) in (int, float), f"its family, {name!r}, needs a number as {field.name}")
    return kind(value)


def _read_penalty(entry: Any) -> Any:
    name: Any = entry.get("name") if isinstance(entry, dict) else None
    is_known = isinstance(name, str) and name in PENALTIES
    require(is_known, f"its penalty, {entry!r}, is unknown to this release; upgrade fastreg")
    (field,) = dataclasses.fields(PENALTIES[name])
    value = entry.get(field.name)
    require(type(value) in (int, float), f"its penalty, {name!r}, needs a number as {field.name}")
    return PENALTIES[name](value)


def read_labels(entry: Any, name: str) -> NDArray[Any]:
    is_whole = isinstance(entry, dict) and isinstance(entry.get("values"), list)
    require(is_whole, f"{name} must have a type and values")
    try:
        with np.errstate(all="ignore"):
            classes = _as_array(entry.get("type"), entry["values"])
        faithful = classes.ndim == 1 and write_labels(classes, name)["values"] == entry["values"]
        rises = faithful and (classes[:-1] < classes[1:]).all()
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError):
        rises = False
    require(rises, f"{name} must be distinct, sorted and of their stated type")
    return classes


def _as_array(kind: Any, values: list[Any]) -> NDArray[Any]:
    if kind == "date":
        return np.array(list(map(datetime.date.fromisoformat, values)), object)
    if kind in ("str", "bytes"):
        encode: Any = str.__str__ if kind == "str" else lambda text: text.encode("latin-1")
        is_small = len(values) * max(map(len, values)) <= _MOST_PADDED
        return np.array(list(map(encode, values)), None if is_small else object)
    if kind == "object":
        return np.fromiter(map(_as_label, values), object, len(values))
    require(_NUMPY_TYPES.fullmatch(kind), "unknown type")
    return np.array(values, kind)


def _as_label(value: Any) -> Any:
    return tuple(map(_as_label, value)) if isinstance(value, list) else value


def read_strings(strings: Any, counts: Any, name: str, per: str) -> Names:
    if strings is None:
        return None
    is_text = isinstance(strings, list) and all(isinstance(each, str) for each in strings)
    require(is_text and np.all(counts == len(strings)), f"{name} must be a string per {per}")
    return tuple(strings)


def read_levels(entry: Any, names: Names) -> Names:
    """The names, with the frame's columns and levels that they stand for."""
    if entry is None:
        return names
    require(isinstance(entry, dict), "each of factors must be an object")
    columns, levels = entry.get("columns"), entry.get("levels")
    are_lists = _is_list(columns, str) and _is_list(levels, list, type(None))
    require(are_lists and len(columns) == len(levels), "factors must have levels for each column")
    for own in filter(None, levels):
        are_plain = all(as_level(level) is level for level in own)
        require(are_plain and len(set(own)) == len(own), "levels must be distinct text or numbers")
    kind = tuple if entry.get("are_names", True) else Labels
    found = FactorNames(kind(columns), (None if own is None else tuple(own) for own in levels))
    require(found == names, "the levels of factors must match feature_names")
    return found


def read_markers(entry: Any, n_features: int) -> Markers | None:
    if entry is None:
        return None
    require(isinstance(entry, dict), "markers must be an object")
    columns, covariates = (
        _read_columns(entry, key, n_features) for key in ("columns", "covariates")
    )
    require(not np.isin(columns, covariates).any(), "a column of markers is a covariate too")
    means: Any = entry.get("means")
    are_counts = _is_list(means, float, int) and all(0 <= mean <= 2 for mean in means)
    require(are_counts and len(means) == len(columns), "markers must have a mean from 0 to 2 each")
    sites, origin = entry.get("sites"), entry.get("origin")
    if sites is not None:
        are_whole = _is_list(sites, list) and all(map(_is_site, sites)) and isinstance(origin, str)
        require(are_whole and len(sites) == len(columns), "markers must have a whole site each")
        sites = as_sites([Site(*site) for site in sites])
    return Markers(columns, np.array(means, float), covariates, sites, origin)


def _read_columns(entry: Header, key: str, n_features: int) -> Any:
    values: Any = entry.get(key)
    are_inside = _is_list(values, int) and all(0 <= value < n_features for value in values)
    rise = are_inside and values == sorted(set(values))
    require(rise, f"the {key} of markers must rise, within the features")
    return np.array(values, np.int64)


def _is_list(values: Any, *kinds: type) -> bool:
    return isinstance(values, list) and all(type(value) in kinds for value in values)


def _is_site(fields: list[Any]) -> bool:
    if list(map(type, fields)) != list(Site.__annotations__.values()):
        return False
    site = Site(*fields)
    return abs(site.position) < 2**53 and site.line >= 0 and site.told_by in TOLD_BY
