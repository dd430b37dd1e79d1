"""Turn the caller's numbers and arrays into checked ones, or say what is wrong with them."""

import contextlib
import math
import numbers
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native.core import find_unusable
from .dask_inputs import computed_together
from .factors import has_factors, match_factors, read_factors
from .labels import by_label, first_mismatch
from .levels import FactorNames
from .matrices import PackedMatrix, is_compact, is_sparse
from .memory import memory_bytes
from .missing_calls import require_no_marks
from .tables import feature_names, is_table, table_values, unbox
from .types import DenseOrSparse, Floats, Matrix, MatrixLike, Names

MAX_DIMENSION = 2**31 - 1  # BLAS and the core's index lists use 32-bit integers
MAX_ALPHAS = 1_000_000
_SURELY_FITS = 2**17  # floats; small calls are spared asking the system
_UNSEEN_ADVICE = 'fit with it among the categories, or predict with unseen="ignore"'
_READ_IN_PLACE = (np.dtype(np.float64), np.dtype(np.float32))


def as_number(value: Any, name: str, low: float = 0.0, high: float = math.inf) -> float:
    """A finite float in [low, high]."""
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
        try:
            value = float(value)
        except OverflowError:
            value = math.inf if value > 0 else -math.inf
    if not (low <= value <= high and math.isfinite(value)):
        limits = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:.9g}"
        raise ValueError(f"{name} must be finite and {limits}, not {value!r}")
    return value


def as_count(value: Any, name: str, low: int = 1, high: int = sys.maxsize) -> int:
    """An integer in [low, high]."""
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        value = int(value)
    if not low <= value <= high:
        limit = f"at least {low}" if value < low else f"at most {high:,}"
        raise ValueError(f"{name} must be {limit}, not {value}")
    return value


def as_flag(value: Any, name: str) -> bool:
    if value is True or value is False or isinstance(value, np.bool_ | numbers.Integral):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        *others, last = (f'"{choice}"' for choice in choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")
    return value


def as_alphas(alphas: Any) -> int | Floats:
    """A number of grid points, or the given penalties in falling order."""
    if type(alphas) is int or isinstance(alphas, int | np.integer):
        return as_count(alphas, "alphas", 1, MAX_ALPHAS)
    if isinstance(alphas, range):  # it may be too long to write out
        as_count(len(alphas), "the number of alphas", 1, MAX_ALPHAS)
    values = as_floats(alphas, "alphas")
    if values.ndim == 0:
        raise TypeError(
            f"alphas must be an int (how many) or a sequence (which); for one write [{alphas}]"
        )
    if values.ndim != 1 or not 1 <= len(values) <= MAX_ALPHAS:
        raise ValueError(
            f"alphas must be a sequence of 1 to {MAX_ALPHAS:,} values, not of shape {values.shape}"
        )
    require_finite(values, "alphas")
    values = np.sort(values)[::-1].copy()
    if values[-1] < 0:
        raise ValueError(f"alphas must not be negative, but holds {values[-1]}")
    return values


def as_real_array(value: Any, name: str) -> NDArray[Any]:
    """A float64 or float32 array of any shape: `value` itself where it already is one."""
    if type(value) is np.ndarray and value.dtype in _READ_IN_PLACE and value.flags.aligned:
        return value
    if is_sparse(value):
        raise TypeError(f"{name} must be dense, not a sparse matrix")
    array = as_numbers(value, name)
    return _as_float_array(array.toarray() if is_sparse(array) else array, name)


def as_floats(value: Any, name: str) -> Floats:
    """A float64 array of any shape, which may be the caller's own."""
    array = as_real_array(value, name)
    return array if array.dtype == np.float64 else _converted(array, np.dtype(np.float64), name)


def as_vector(value: Any, name: str, length: int, per: str) -> Floats:
    """A contiguous float64 vector with one value `per` row or column; a scalar is repeated."""
    vector = as_floats(value, name)
    if vector.ndim == 0:
        return np.full(length, vector)
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have one value per {per} ({length}), but its shape is {vector.shape}"
        )
    return np.ascontiguousarray(vector)


def as_weights(value: Any, n_rows: int, *, allow_all_zero: bool = False) -> Floats | None:
    if value is None:
        return None
    weights = as_vector(value, "sample_weight", n_rows, "row")
    require_finite(weights, "sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative{_place([np.argmax(weights < 0)])}")
    if not (allow_all_zero or weights.any()):
        raise ValueError("sample_weight is zero for every row")
    return weights


def as_factors(
    value: Any, n_columns: int, names: Names = None, covariates: Sequence[int] = ()
) -> Floats | None:
    """The default is 1, or 0 for the columns that are `covariates`."""
    if value is None and not covariates:
        return None
    default = np.ones(n_columns)
    default[list(covariates)] = 0
    value = default if value is None else by_label(value, "penalty_factor", names, default)
    factors = as_vector(value, "penalty_factor", n_columns, "column")
    if not (factors >= 0).all():
        column = np.argmin(factors >= 0)
        raise ValueError(
            f"penalty_factor must not be negative or NaN, but is {factors[column]} "
            f"for {column_words(column, names)}"
        )
    return factors


def as_matrix(
    X: MatrixLike, name: str = "X", *, allow_no_rows: bool = False, compact: bool = False
) -> Matrix:
    """A dense or sparse matrix whose shape and structure are checked, but not yet its values.

    `compact` leaves bytes and `Genotypes` as they are, for a caller that can read them.
    """
    is_ready = type(X) is np.ndarray or (compact and isinstance(X, PackedMatrix))
    if not is_ready:
        require_no_path(X, name)
    matrix = X if is_ready else as_numbers(X, name)
    if len(matrix.shape) != 2:
        hint = "; for one column use reshape(-1, 1), and for one row reshape(1, -1)"
        problem = f"{name} must be 2-D, but its shape is {matrix.shape}"
        raise ValueError(problem + hint if matrix.ndim == 1 else problem)
    _require_entries(matrix, name, allow_no_rows)
    if compact and is_compact(matrix):
        return matrix
    if not isinstance(matrix, np.ndarray):
        from .sparse_checks import as_compressed

        return as_compressed(matrix, _float_type(matrix.dtype, name), name)
    require_no_marks(matrix, name)
    return as_real_array(matrix, name)


def read_matrix(
    X: MatrixLike, *, allow_no_rows: bool = False, compact: bool = False
) -> tuple[Matrix, Names]:
    """`as_matrix`, with a column for each level of a frame's factors; and the columns' names."""
    if type(X) is np.ndarray:
        return as_matrix(X, allow_no_rows=allow_no_rows, compact=compact), None
    if not has_factors(X):
        names = feature_names(X)
        return as_matrix(X, allow_no_rows=allow_no_rows, compact=compact), names
    _require_entries(X, "X", allow_no_rows)
    return read_factors(X)


def _require_entries(matrix: Any, name: str, allow_no_rows: bool) -> None:
    n_rows, n_columns = matrix.shape
    if n_columns == 0 or (n_rows == 0 and not allow_no_rows):
        raise ValueError(f"{name} has no {'rows' if n_columns else 'columns'}")
    require_dimensions(n_rows, n_columns, name)


def require_no_path(value: Any, name: str) -> None:
    if isinstance(value, str | os.PathLike):
        raise PathError(
            f"{name} must be data, not text or a file's name ({str(value)!r:.80}): read the file "
            "first, with fastreg.Genotypes.open for PLINK's, numpy.load or pandas.read_csv"
        )


class PathError(ValueError, TypeError):
    """Both, since text is a wrong type, and as an array has a wrong shape."""


def as_new_rows(
    X: MatrixLike, n_features: int, names: Names, *, compact: bool = False, unseen: Any = "raise"
) -> Matrix:
    """Rows to predict for, checked against the columns that were fitted."""
    (X,) = computed_together(X)
    return checked_rows(*with_levels(X, n_features, names, unseen), n_features, names, compact)


def with_levels(
    X: MatrixLike, n_features: int, names: Names, unseen: Any = "raise"
) -> tuple[MatrixLike, Names]:
    """New rows with a column for each level, where they have factors; and their columns' names."""
    ignores = unseen != "raise" and as_choice(unseen, "unseen", ("raise", "ignore")) == "ignore"
    given = feature_names(X)
    if not given or given == names:
        return X, given
    if isinstance(names, FactorNames) and is_table(X):
        if len(given) == len(names.columns):
            require_same_columns(names.columns, given)
            return match_factors(X, names, None if ignores else _UNSEEN_ADVICE), names
        if len(given) != n_features:
            raise ValueError(
                f"X has {len(given)} columns, but the fit's frame had {len(names.columns)}"
                + _differences(names.columns, given)
            )
    # A model with a single coefficient for a categorical column takes it as numbers.
    return read_factors(X) if len(given) != n_features and has_factors(X) else (X, given)


def checked_rows(
    X: MatrixLike, given: Names, n_features: int, names: Names, compact: bool = False
) -> Matrix:
    """X, whose columns are called `given`, as a matrix with those that were fitted."""
    matrix = as_matrix(X, allow_no_rows=True, compact=compact)
    if matrix.shape[1] != n_features:
        advice = "; factors must come in a frame" * (isinstance(names, FactorNames) and not given)
        raise ValueError(
            f"X has {matrix.shape[1]} columns, but the fit has {n_features}"
            + (advice or _differences(names, given))
        )
    require_same_columns(names, given)
    require_finite(matrix, "X", given)
    return matrix


def require_same_columns(fitted: Names, given: Names) -> None:
    column = first_mismatch(fitted, given)
    if fitted and given and column is not None:
        raise ValueError(
            f"X must have the fitted column names in the fitted order, but column {column} "
            f"is {given[column]!r}, not {fitted[column]!r}{_differences(fitted, given)}"
        )


def _differences(fitted: Names, given: Names) -> str:
    """The columns that only one side has, and any remedy, as the end of a message."""
    words = ""
    for verb, own, other in ("lacks", fitted, given), ("also has", given, fitted):
        known = set(other or ())
        if known and (only := [name for name in own or () if name not in known]):
            more = f" and {len(only) - 5:,} more" if len(only) > 5 else ""
            words += f"; it {verb} {', '.join(map(repr, only[:5]))}{more}"
    if fitted and given and set(fitted) <= set(given):
        more = f" and {len(fitted) - 20:,} more" if len(fitted) > 20 else ""
        words += f"; select the columns {list(fitted[:20])}{more}"
    return words


def require_finite(array: Any, name: str, names: Names = None) -> None:
    """Refuse NaN, infinity and values too large to square, saying where the first one is."""
    if isinstance(array, PackedMatrix):
        return
    sparse = type(array) is not np.ndarray and is_sparse(array)
    values = array.data if sparse else array
    index = find_unusable(values)
    if index is None:
        return
    value = values[index]
    if sparse:
        outer = int(np.searchsorted(array.indptr, index[0], "right")) - 1
        inner = int(array.indices[index])
        index = (inner, outer) if array.format == "csc" else (outer, inner)
    if np.isnan(value):
        cause = "NaN or a missing value"
    elif np.isinf(value):
        cause = "infinity"
    else:
        cause = f"{value:g}, which is too large (sums of squares would overflow),"
    raise ValueError(f"{name} holds {cause}{_place(index, names)}")


def require_unmasked(value: Any, name: str) -> None:
    """Converting a masked array would bring the values under its mask back."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        place = _place(np.argwhere(np.ma.getmaskarray(value))[0])
        raise ValueError(f"{name} has a masked entry{place}")


def require_dimensions(n_rows: int, n_columns: int, name: str) -> None:
    if n_rows > MAX_DIMENSION or n_columns > MAX_DIMENSION:
        raise ValueError(
            f"{name} has shape {n_rows, n_columns}; each dimension must be under 2**31"
        )


def require_memory(n_floats: float, what: str, advice: str) -> None:
    """Refuse an array of float64 that is larger than the memory that this process may have."""
    if n_floats > _SURELY_FITS and 8 * n_floats > memory_bytes():
        size = f"{8 * n_floats / 1e9:,.1f}".removesuffix(".0")
        raise ValueError(f"{what} needs {size} GB, more than fits; {advice}")


def column_words(column: Any, names: Names) -> str:
    return f"column {column}" + (f" ({names[column]!r})" if names else "")


@contextlib.contextmanager
def naming(part: str) -> Iterator[None]:
    """Say which part of the input an error is about, since it counts from that part's start."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{part}: {error}") from None


def as_numbers(value: Any, name: str) -> DenseOrSparse:
    """An array of any type, or a sparse frame's matrix."""
    (value,) = computed_together(value)
    if is_sparse(value):
        return value
    if is_table(value):
        return table_values(value, name)
    require_unmasked(value, name)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None


def _as_float_array(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.dtype.kind == "O":
        _require_copy_memory(array, 8, name)
        return unbox(array, name, _place)
    return _converted(array, _float_type(array.dtype, name), name)


def _converted(array: NDArray[Any], dtype: np.dtype[Any], name: str) -> NDArray[Any]:
    if array.dtype != dtype or not array.flags.aligned:
        _require_copy_memory(array, dtype.itemsize, name)
    return np.require(array, dtype, "A")


def _require_copy_memory(array: NDArray[Any], itemsize: int, name: str) -> None:
    what = f"a copy of {name} as floats, of shape {array.shape},"
    require_memory(array.size * itemsize / 8, what, "pass floats, or less at a time")


def aligned(value: Any) -> Any:
    """For the core: an unpickled array can lie at any byte of the message that brought it."""
    return value.copy("K") if isinstance(value, np.ndarray) and not value.flags.aligned else value


def _float_type(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """The narrower of float32 and float64 that loses nothing."""
    if dtype.kind not in "biuf":
        found = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}.get(dtype.kind)
        raise TypeError(f"{name} must hold real numbers, not {found or dtype}")
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def _place(index: Any, names: Names = None) -> str:
    if len(index) == 0:
        return ""
    if len(index) == 1:
        return f" at position {index[0]}"
    problem = f" of problem {index[0]}" if len(index) == 3 else ""
    return f" in {column_words(index[-1], names)}, row {index[-2]}{problem}"
