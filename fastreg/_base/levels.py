"""The names and levels of a frame with factors, each of which stands for a 0/1 column per level."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from .pickling import register
from .types import Integers, Names

Level = str | int | float
Levels = tuple[Level, ...] | None  # None for a column of numbers


class FactorNames(tuple[str, ...]):
    """A name for each coefficient. It keeps the frame's own `columns`, and the `levels` of each."""

    _fields = "columns", "levels"
    columns: tuple[str, ...]  # or `Labels`
    levels: tuple[Levels, ...]

    def __new__(cls, columns: tuple[str, ...], levels: Iterable[Levels]) -> Self:
        levels = tuple(levels)
        each = list(map(_names_of, columns, levels))
        names = super().__new__(cls, (name for own in each for name in own))
        names.columns, names.levels = columns, levels
        factors = {j for j, own in enumerate(levels) if own is not None}
        counts = Counter(names) + Counter(columns[j] for j in factors)
        for j in sorted(factors):
            if repeated := next((name for name in each[j] if counts[name] > 1), None):
                raise ValueError(
                    f"X's factor {columns[j]!r} has a level whose name, {repeated!r}, is also that "
                    "of another level or column: rename one of them"
                )
        return names

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.columns, self.levels

    def _asdict(self) -> dict[str, Any]:
        return {"columns": self.columns, "levels": self.levels}

    @cached_property
    def widths(self) -> Integers:
        """The number of coefficients of each of the frame's columns."""
        return np.array([1 if own is None else len(own) for own in self.levels], np.int64)

    @cached_property
    def owners(self) -> list[str]:
        """The frame's column of each coefficient."""
        return np.repeat(np.array(self.columns, object), self.widths).tolist()

    @cached_property
    def places(self) -> list[dict[Level, int] | None]:
        """For each factor, the number of each level."""
        return [own and {level: i for i, level in enumerate(own)} for own in self.levels]  # type: ignore[misc]

    def per_level(self, value: Any) -> Any:
        """A value for each of the frame's columns as one for each coefficient; else as it is."""
        is_list = isinstance(value, list | tuple)
        if is_list and not (value and isinstance(value[0], list | np.ndarray)):
            if len(value) != len(self.columns):
                return value
            return [
                own for own, width in zip(value, self.widths, strict=True) for _ in range(width)
            ]
        if is_list:
            return [self.per_level(row) for row in value]
        if np.shape(value)[-1:] != (len(self.columns),):
            return value
        return np.repeat(np.asanyarray(value), self.widths, axis=-1)


register(FactorNames=FactorNames)


def _names_of(column: str, levels: Levels) -> Sequence[str]:
    return [column] if levels is None else [f"{column}={level}" for level in levels]


def as_level(value: Any) -> Level:
    """Text, booleans and finite numbers stay. Others, such as intervals and dates, go by text."""
    if type(value) in (str, int, bool):
        return value
    value = value.item() if isinstance(value, np.bool_ | np.number | np.str_) else value
    is_kept = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return value if is_kept else str(value)


def levels_by_column(names: Names) -> dict[str, tuple[Level, ...]]:
    pairs = zip(names.columns, names.levels, strict=True) if isinstance(names, FactorNames) else ()
    return {column: levels for column, levels in pairs if levels is not None}


def require_same_levels(one: Names, other: Names, action: str) -> None:
    first, second = levels_by_column(one), levels_by_column(other)
    for column, levels in first.items():
        if second.get(column, levels) != levels:
            raise ValueError(
                f"cannot {action} whose factor {column!r} has different levels: give it the same "
                "ones in every frame, with a pandas CategoricalDtype or a polars Enum"
            )
