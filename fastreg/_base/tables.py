"""Read the frames and columns of any library, through Narwhals.

It is imported only once a table needs it. Nulls become NaN, for `require_finite` to report.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .convergence import warn
from .matrices import PackedMatrix
from .types import DenseOrSparse, Floats, Labels, Names, SparseArray

_MARKS = "iloc", "__arrow_c_stream__", "__arrow_c_array__", "collect_schema", "to_native"
_FACTOR_ADVICE = (
    '; to fit it as a factor, use astype("category"), or in polars cast(pl.Categorical). '
    "The drop-in estimators need it encoded"
)


def is_table(value: object) -> bool:
    """Whether it is a frame or a column."""
    kind = type(value)
    return kind not in (np.ndarray, list, float) and any(hasattr(kind, mark) for mark in _MARKS)


def feature_names(X: Any) -> Names:
    """A frame's column names; or its `Labels`, unless all of them are text."""
    if not is_table(X):
        return getattr(X, "feature_names", None) if isinstance(X, PackedMatrix) else None
    table = X if hasattr(X, "iloc") else as_narwhals(X, "X")
    if not hasattr(type(table), "columns"):
        return None
    columns = table.columns if isinstance(table.columns, list) else table.columns.tolist()
    is_text = all(issubclass(kind, str) for kind in set(map(type, columns)))
    return tuple(columns) if is_text else Labels(map(str, columns))


def column_labels(table: Any) -> list[Any] | None:
    """A frame's, of whatever type, without computing one of Dask's. None for anything else."""
    if hasattr(type(table), "iloc"):
        return table.columns.tolist() if table.ndim == 2 else None
    names = feature_names(table) if is_table(table) else None
    return None if names is None else list(names)


def as_narwhals(table: Any, name: str) -> Any:
    """A Narwhals frame or series; or the table itself, if Narwhals does not know its library."""
    import narwhals.stable.v2 as nw

    if type(table).__module__.startswith("pyarrow"):  # Narwhals takes only the chunked forms
        import pyarrow as pa

        if isinstance(table, pa.Array):
            table = pa.chunked_array([table])
        elif isinstance(table, pa.RecordBatch):
            table = pa.table(table)
    table = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame: collect it first")
    return table


def table_values(table: Any, name: str) -> DenseOrSparse:
    """The numbers of a frame or a column: sparse if a frame has sparse columns."""
    direct = _pandas_values(table, name) if hasattr(table, "iloc") else None
    if direct is not None:
        return direct
    names = feature_names(table)
    if hasattr(table, "iloc") and table.ndim == 2:  # Narwhals refuses repeated labels
        table = table.set_axis(range(table.shape[1]), axis=1)
    table = as_narwhals(table, name)
    if not hasattr(table, "to_native"):
        return np.asarray(table)
    if names is None:
        return _column_values(table, name, "")
    if all(map(_is_plain, set(table.schema.dtypes()))):  # in one call, and perhaps with no copy
        return table.to_numpy()
    values = np.empty(table.shape, order="F")
    for index, column in enumerate(table.iter_columns()):
        values[:, index] = _column_values(column, name, in_column(index, names))
    return values


def present_values(column: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A Narwhals series's values without its nulls, and a mask of where those were."""
    import narwhals.stable.v2 as nw

    if column.dtype in (nw.Categorical, nw.String, nw.Binary, nw.Unknown) and (
        column.implementation.is_pyarrow() or hasattr(column.to_native().dtype, "pyarrow_dtype")
    ):
        column = _decoded(column)
    missing = column.is_null().to_numpy()
    return (column.drop_nulls() if missing.any() else column).to_numpy(), missing


def _decoded(column: Any) -> Any:
    """Arrow's dictionaries can hold a null that no mask shows, and its views cannot drop one."""
    import pyarrow as pa

    array = column.to_arrow()
    is_coded = pa.types.is_dictionary(array.type)
    kind = array.type.value_type if is_coded else array.type
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind)
    if plain and is_coded:
        array = array.cast(pa.dictionary(array.type.index_type, plain))
    return as_narwhals(array.cast(plain or kind), "") if plain or is_coded else column


def unbox(array: NDArray[Any], name: str, place: Any, advice: str = "") -> Floats:
    """The numbers in an array of objects. `place` words an index, and `advice` is for text."""
    values = np.empty(array.shape)
    for index, item in np.ndenumerate(array):
        try:
            # float() would read "1.5" as a number and drop an imaginary part.
            if isinstance(item, str | bytes | np.complexfloating | np.datetime64 | np.timedelta64):
                raise TypeError
            values[index] = np.nan if item is None else float(item)
        except (TypeError, OverflowError):
            found = "text" if isinstance(item, str | bytes) else type(item).__name__
            problem = f"{name} must hold real numbers, not {found}{place(index)}"
            raise TypeError(problem + advice * (found == "text")) from None
    return values


def column_numbers(column: Any, name: str, where: str) -> NDArray[Any]:
    """The numbers in a frame's column: a pandas series, or a Narwhals one."""
    if hasattr(column, "iloc"):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return column.to_numpy()
        column = column.sparse.to_dense() if _is_sparse_type(column.dtype) else column
        column = as_narwhals(column, name)
    return _column_values(column, name, where)


def _column_values(column: Any, name: str, where: str) -> NDArray[Any]:
    import narwhals.stable.v2 as nw

    dtype = column.dtype
    if dtype.is_temporal() or dtype.is_nested():
        raise TypeError(f"{name} must hold real numbers, not {dtype}{where}")
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        column = column.cast(nw.Float64)
    present, missing = present_values(column)
    if present.dtype.kind not in "biuf":
        rows, row = np.flatnonzero(~missing), f"{where}, row" if where else " at position"
        if present.dtype.kind in "mM":
            raise TypeError(f"{name} must hold real numbers, not {present.dtype}{where}")
        advice = _FACTOR_ADVICE if where and name == "X" else ""
        present = unbox(present, name, lambda index: f"{row} {rows[index]}", advice)
    if where and dtype in (nw.Categorical, nw.Enum) and present.dtype.kind != "b":
        warn(
            f"{name} has categories{where}, which are taken as numbers; to give each its own "
            "coefficient, encode them as indicator columns"
        )
    if not missing.any():
        return present
    values = np.full(len(missing), np.nan)
    values[~missing] = present
    return values


def _pandas_values(table: Any, name: str) -> DenseOrSparse | None:
    """What pandas converts without a loop over columns, and what Narwhals has no type for."""
    dtypes = set(table.dtypes.tolist()) if table.ndim == 2 else {table.dtype}
    if table.ndim == 2 and any(map(_is_sparse_type, dtypes)):
        return _sparse_values(table, name)
    if not all(dtype.kind in "biuf" for dtype in dtypes):
        return None
    if len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype):
        return np.asarray(table)
    return table.to_numpy(dtype=np.float64, na_value=np.nan)


def _sparse_values(frame: Any, name: str) -> SparseArray:
    from scipy.sparse import csc_array

    names, rows, values = feature_names(frame), [], []
    for index, (_, column) in enumerate(frame.items()):
        numeric, array = column.dtype.kind in "biuf", column.array
        if numeric and _is_sparse_type(column.dtype) and _is_zero(array.fill_value):
            rows.append(array.sp_index.indices)
            values.append(array.sp_values)
            continue
        dense = column_numbers(column, name, in_column(index, names))
        rows.append(np.flatnonzero(dense).astype(np.int32))
        values.append(dense[rows[-1]])
    pointers = np.cumsum([0, *map(len, rows)])
    pointers = pointers.astype(np.int32) if pointers[-1] < 2**31 else pointers
    parts = np.concatenate(values, dtype=np.float64), np.concatenate(rows), pointers
    return csc_array(parts, shape=frame.shape)


def _is_plain(dtype: Any) -> bool:
    import narwhals.stable.v2 as nw

    is_number = dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean
    return is_number and dtype not in (nw.Int128, nw.UInt128)


def _is_sparse_type(dtype: Any) -> bool:
    return hasattr(dtype, "fill_value")


def in_column(index: int, names: Names) -> str:
    return f" in column {index}" + (f" ({names[index]!r})" if names else "")


def _is_zero(fill: Any) -> bool:
    return np.isscalar(fill) and fill == 0  # pandas's NA is no scalar, and cannot be compared
