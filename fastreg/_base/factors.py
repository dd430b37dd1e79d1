"""Read a frame's categorical columns as factors, and the frame as its sparse one-hot matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._native.core import rows_by_level
from .levels import FactorNames, Level, as_level
from .tables import as_narwhals, column_numbers, feature_names, in_column, is_table
from .types import Integers, Names, SparseArray


class Coded(NamedTuple):
    """A column as distinct values, and each row's place among them, which is -1 for a null."""

    values: list[Any]
    codes: Integers


def has_factors(X: Any) -> bool:
    if not is_table(X):
        return False
    if hasattr(X, "iloc"):
        return X.ndim == 2 and any(map(_is_pandas_factor, X.dtypes.tolist()))
    schema = getattr(as_narwhals(X, "X"), "schema", None)
    return schema is not None and any(map(_is_narwhals_factor, schema.dtypes()))


def read_factors(frame: Any) -> tuple[SparseArray, FactorNames]:
    """The one-hot matrix of a frame that `has_factors`, and the names of its columns."""
    labels = feature_names(frame)
    assert labels is not None
    columns = [_coded(own) if _is_factor(own) else own for own in _columns(frame)]
    levels = (
        tuple(map(as_level, own.values)) if isinstance(own, Coded) else None for own in columns
    )
    names = FactorNames(labels, levels)
    for index, column in enumerate(columns):
        if isinstance(column, Coded):
            _require_no_null(column.codes, index, labels)
    parts = (
        own.codes if isinstance(own, Coded) else _numbers(own, index, labels)
        for index, own in enumerate(columns)
    )
    return _one_hot(parts, frame.shape[0], names), names


def match_factors(frame: Any, names: FactorNames, refusal: str | None) -> SparseArray:
    """The one-hot matrix of a frame with the fitted columns, whose levels are found by value.

    A value that is no level adds nothing, unless there is a `refusal`, which gives the remedy.
    """

    def part(index: int, column: Any) -> Any:
        places = names.places[index]
        if places is None:
            return _numbers(column, index, names.columns)
        values, codes = _coded(column)
        _require_no_null(codes, index, names.columns)
        found = np.array([places.get(as_level(value), -1) for value in values], np.int32)[codes]
        if refusal and (found < 0).any():
            row = int(np.argmax(found < 0))
            raise ValueError(
                f"X has {values[codes[row]]!r}{in_column(index, names.columns)}, row {row}, which "
                f"is none of the levels ({_some(list(places))}): {refusal}"
            )
        return found

    parts = (part(*numbered) for numbered in enumerate(_columns(frame)))
    return _one_hot(parts, frame.shape[0], names)


def _one_hot(parts: Iterator[Any], n_rows: int, names: FactorNames) -> SparseArray:
    """Each part is a column's numbers or a factor's codes, of which -1 is no level."""
    from scipy.sparse import csc_array

    # Pages that are never written, as for a column of mostly zeros, take no memory.
    size = n_rows * len(names.columns)
    values, rows = np.empty(size), np.empty(size, np.int32)
    counts: list[Any] = [[0]]
    count: Any
    stop = 0
    for part, levels in zip(parts, names.levels, strict=True):
        if levels is not None:
            count, entries = rows_by_level(part, len(levels), rows[stop:]), 1.0
        elif part.all():
            count, entries, rows[stop : stop + n_rows] = [n_rows], part, np.arange(n_rows)
        else:
            own = np.flatnonzero(part)
            count, entries, rows[stop : stop + len(own)] = [len(own)], part[own], own
        start, stop = stop, stop + int(np.sum(count))
        values[start:stop] = entries
        counts.append(count)
    pointers = np.concatenate(counts).cumsum(dtype=np.int32 if stop < 2**31 else np.int64)
    return csc_array((values[:stop], rows[:stop], pointers), shape=(n_rows, len(names)))


def _columns(frame: Any) -> Iterator[Any]:
    """pandas's own series, or else Narwhals's."""
    if hasattr(frame, "iloc"):
        return (column for _, column in frame.items())
    return as_narwhals(frame, "X").iter_columns()


def _numbers(column: Any, index: int, labels: Names) -> Any:
    return column_numbers(column, "X", in_column(index, labels))


def _is_factor(column: Any) -> bool:
    return (_is_pandas_factor if hasattr(column, "iloc") else _is_narwhals_factor)(column.dtype)


def _is_pandas_factor(dtype: Any) -> bool:
    is_arrow_dictionary = hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type")
    return is_arrow_dictionary or hasattr(dtype, "categories")


def _is_narwhals_factor(dtype: Any) -> bool:
    import narwhals.stable.v2 as nw

    return dtype in (nw.Categorical, nw.Enum)


def _coded(column: Any) -> Coded:
    """A factor's levels in their order; or a plain column's distinct values."""
    if hasattr(column, "iloc"):
        if hasattr(column.dtype, "categories"):
            return Coded(column.dtype.categories.tolist(), column.array.codes)
        if _is_factor(column):
            return _arrow_coded(column.array.__arrow_array__())
        codes, values = column.factorize()
        return Coded(values.tolist(), codes)
    if not _is_factor(column):
        return _listed(column.to_list())
    if column.implementation.is_polars():
        return _polars_coded(column.to_native())
    return _arrow_coded(column.to_native())


def _listed(values: list[Any], places: dict[Any, int] | None = None) -> Coded:
    """`places` holds the values that were met before, and gains the new ones."""
    places = {} if places is None else places
    codes = (
        -1 if value is None or value != value else places.setdefault(value, len(places))
        for value in values
    )
    numbered = np.fromiter(codes, np.int32, len(values))
    return Coded(list(places), numbered)


def _polars_coded(column: Any) -> Coded:
    import polars as pl

    if column.dtype != pl.Enum:
        column = column.cast(pl.Enum(column.drop_nulls().unique().cast(pl.String).sort()))
    codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Coded(column.dtype.categories.to_list(), codes)


def _arrow_coded(column: Any) -> Coded:
    """Each chunk has a dictionary of its own, which may hold repeats and nulls."""
    places: dict[Any, int] = {}
    codes, last = [np.empty(0, np.int32)], None
    for chunk in column.chunks:
        if last is None or not chunk.dictionary.equals(last):
            last = chunk.dictionary
            numbers = np.append(_listed(last.to_pylist(), places).codes, np.int32(-1))
        codes.append(numbers[chunk.indices.cast("int32").fill_null(-1).to_numpy()])
    return Coded(list(places), np.concatenate(codes))


def _require_no_null(codes: Integers, index: int, labels: Names) -> None:
    if len(codes) and codes.min() < 0:
        raise ValueError(
            f"X holds NaN or a missing value{in_column(index, labels)}, row {np.argmax(codes < 0)}"
            ": leave the row out, or give missing values a level of their own"
        )


def _some(levels: list[Level]) -> str:
    more = f" and {len(levels) - 5:,} more" if len(levels) > 5 else ""
    return ", ".join(map(repr, levels[:5])) + more
