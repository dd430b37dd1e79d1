"""Rank-one changes to a Cholesky factor in O(p²), compiled by Numba.

The kernels work on the upper factor R = Lᵀ, whose rows they sweep. R may have further columns,
which are carried along: that is how a right-hand side stays current.
"""

import contextlib
import hashlib
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import overload

from .._base.checks import as_floats
from .._base.types import Floats

SMALLEST = float(np.finfo(np.float64).smallest_normal)
_NOT_FLOATS = "L must be a writable 2-D array of float64 or float32, since it is changed in place"
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()


class _OptionalCache(FunctionCache):
    """A folder that was writable at import may be full or gone by the time that code is ready."""

    def _index_key(self, *arguments: Any) -> Any:
        # Numba looks only at a kernel's own file, but its code holds the kernels that it calls.
        return super()._index_key(*arguments), _DIGEST

    def load_overload(self, *arguments: Any) -> Any:
        with contextlib.suppress(OSError):
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(*arguments)


def kernel(function: Callable[..., Any], *fastmath: str, **options: Any) -> Any:
    """Compile on first use, free of the GIL, and keep the code on disk if there is a place."""
    options |= {"nogil": True, "error_model": "numpy", "fastmath": {"contract", *fastmath}}
    options["no_cfunc_wrapper"] = True
    compiled = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        compiled._cache = _OptionalCache(function)  # what `cache=True` does, with Numba's class
    return compiled


# Numba optimises each function, its wrapper for Python, and again all that it calls. These spare
# the first call much of that. An `inner` kernel must never be called from Python.
inner = partial(kernel, no_cpython_wrapper=True, _nrt=False)
inlined = partial(kernel, inline="always", _nrt=False)
in_place = partial(kernel, _nrt=False)  # it allocates nothing, so it counts no references


@inner
def span(start: int, stop: int) -> range:
    """An unsigned range: Numba's test for negative indices would keep loops from vectorising."""
    return range(np.uintp(start), np.uintp(stop))


@inlined
def update(R: Floats, x: Floats) -> None:
    """RᵀR += xxᵀ by Givens rotations, using up x. R may be singular."""
    for k in range(len(R)):
        pivot, entry = np.float64(R[k, k]), x[k]
        if abs(entry) < SMALLEST:  # a subnormal has too few digits to define a rotation
            continue
        length = math.sqrt(pivot * pivot + entry * entry)
        if not 1e-150 < length < 1e150:
            length = math.hypot(pivot, entry)  # safe at any size, but slow
        cos, sin = pivot / length, entry / length
        R[k, k] = length
        for j in span(k + 1, len(x)):
            R[k, j], x[j] = cos * R[k, j] + sin * x[j], cos * x[j] - sin * R[k, j]


@inner
def downdate(R: Floats, x: Floats, write: bool) -> bool:
    """RᵀR -= xxᵀ, using up x. False, with R spoilt if `write`, unless that leaves it definite.

    These are hyperbolic rotations in the stable, mixed form: R's new row comes from the new x.
    Their scale is kept apart from x, so that one row need not wait for the last one's root.
    """
    slack = 1.0  # 1 - ‖R⁻ᵀx‖² over the rows so far
    for k in range(len(R)):
        if x[k] == 0:
            continue
        ratio = x[k] / R[k, k]
        remaining = slack - ratio * ratio
        if not remaining > 0:
            return False
        scale = 1 / math.sqrt(slack * remaining)
        shrink, shear = remaining * scale, ratio * scale
        for j in span(k + 1, len(x)):
            x[j] -= ratio * R[k, j]
            if write:
                R[k, j] = shrink * R[k, j] - shear * x[j]
        if write:
            R[k, k] *= shrink
        slack = remaining
    return True


def cholesky_update(L: Floats, x: Floats) -> None:
    """Make the lower Cholesky factor L of A that of A + xxᵀ, in place. x is not changed.

    Only L's lower triangle is used. The function can be called from `numba.njit` code.
    """
    _update_lower(_as_factor(L), _as_row(x))


def cholesky_downdate(L: Floats, x: Floats) -> None:
    """Make the lower Cholesky factor L of A that of A - xxᵀ, in place. x is not changed.

    If that is not positive definite, L stays as it was and `numpy.linalg.LinAlgError`, a
    `ValueError`, is raised. The function can be called from `numba.njit` code.
    """
    _downdate_lower(_as_factor(L), _as_row(x))


@overload(cholesky_update, strict=False)  # a strict match would want annotations on the lambda
def _compiled_update(L: Any, x: Any) -> Any:
    _require_factor_type(L)
    return lambda L, x: _update_lower(L, x)


@overload(cholesky_downdate, strict=False)
def _compiled_downdate(L: Any, x: Any) -> Any:
    _require_factor_type(L)
    return lambda L, x: _downdate_lower(L, x)


@kernel
def _update_lower(L: Floats, x: Floats) -> None:
    update(L.T, _checked_copy(L, x))


@kernel
def _downdate_lower(L: Floats, x: Floats) -> None:
    for write in (False, True):
        if not downdate(L.T, _checked_copy(L, x), write):
            raise np.linalg.LinAlgError("x is too large: L Lᵀ - x xᵀ is not positive definite")


@kernel
def _checked_copy(L: Floats, x: Floats) -> Floats:
    if L.shape[0] != L.shape[1]:
        raise ValueError("L must be square")
    if len(x) != len(L):
        raise ValueError("x must have one value per row of L")
    copy = np.empty(len(x))
    for k in range(len(x)):
        if not math.isfinite(x[k]):
            raise ValueError("x holds NaN or infinity")
        if not math.isfinite(L[k, k]):
            raise ValueError("L holds NaN or infinity")
        copy[k] = x[k]
    return copy


def _as_factor(L: Any) -> Floats:
    is_floats = isinstance(L, np.ndarray) and L.dtype in (np.float64, np.float32)
    if not (is_floats and L.ndim == 2 and L.flags.writeable):
        raise TypeError(_NOT_FLOATS)
    return np.asarray(L)


def _require_factor_type(L: Any) -> None:
    is_floats = isinstance(L, numba.types.Array) and isinstance(L.dtype, numba.types.Float)
    if not (is_floats and L.ndim == 2 and L.mutable):
        raise numba.TypingError(_NOT_FLOATS)


def _as_row(x: Any) -> Floats:
    row = as_floats(x, "x")
    if row.ndim != 1:
        raise ValueError(f"x must be 1-D, but its shape is {row.shape}")
    return row
