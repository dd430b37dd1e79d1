"""`Solver` as a type of Numba's, whose `solve` calls the core through the solver's handle."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    models,
    overload_method,
    register_model,
    unbox,
)

from .._native.core import REFUSALS, W_FORM, Y_FORM


class SolverType(types.Type):
    def __init__(self) -> None:
        super().__init__("fastreg.Solver")


SOLVER = SolverType()


@register_model(SolverType)
class _Model(models.StructModel):
    """Numba counts references to `meminfo`, which keeps the Python object alive."""

    def __init__(self, manager: Any, kind: SolverType) -> None:
        members = [
            ("meminfo", types.MemInfoPointer(types.voidptr)),
            ("parent", types.pyobject),
            ("handle", types.voidptr),
        ]
        super().__init__(manager, kind, members)


@unbox(SolverType)
def _unbox(kind: SolverType, solver: Any, c: Any) -> NativeValue:
    native = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    address = c.pyapi.object_getattr_string(solver, "_address")
    has_failed = cgutils.is_null(c.builder, address)
    with c.builder.if_then(c.builder.not_(has_failed)):
        native.handle, native.parent = c.pyapi.long_as_voidptr(address), solver
        native.meminfo = c.pyapi.nrt_meminfo_new_from_pyobject(native.handle, solver)
        c.pyapi.decref(address)
    return NativeValue(native._getvalue(), is_error=has_failed)


@box(SolverType)
def _box(kind: SolverType, value: Any, c: Any) -> Any:
    solver = cgutils.create_struct_proxy(kind)(c.context, c.builder, value).parent
    c.pyapi.incref(solver)
    c.context.nrt.decref(c.builder, kind, value)
    return solver


@intrinsic
def _call(typing: Any, solver: Any, y: Any, alpha: Any, w: Any) -> Any:
    """`solve`, once the arrays' types have been checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        handle = cgutils.create_struct_proxy(solver)(context, builder, values[0]).handle
        ys = context.make_array(y)(context, builder, values[1])
        ws = context.make_array(w)(context, builder, values[3])
        stride = builder.extract_value(ys.strides, 0)
        gap = cgutils.alloca_once(builder, ir.DoubleType())
        arguments = [handle, ys.data, stride, ys.nitems, values[2], ws.data, ws.nitems, gap]
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments])
        solve = builder.load(builder.bitcast(handle, kind.as_pointer().as_pointer()))
        status = builder.call(solve, arguments)
        for refusal, (error, message) in REFUSALS.items():
            is_it = builder.icmp_signed("==", status, status.type(refusal))
            with cgutils.if_unlikely(builder, is_it):
                context.call_conv.return_user_exc(builder, error, (message,))
        results = builder.load(gap), cgutils.is_null(builder, status)
        return context.make_tuple(builder, signature.return_type, results)

    return types.Tuple([types.float64, types.boolean])(solver, y, types.float64, w), generate


def _is_vector(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.ndim, kind.dtype, kind.aligned) == (
        1,
        types.float64,
        True,
    )


@overload_method(SolverType, "solve")
def _solve(solver, y, alpha, w):  # type: ignore[no-untyped-def]
    """The wrong type of array is a ValueError when the call runs, as it is in Python."""
    fault = Y_FORM if not _is_vector(y) else None if _is_vector(w) and w.mutable else W_FORM

    def refuse(solver, y, alpha, w):  # type: ignore[no-untyped-def]
        if len(fault):  # always; Numba infers the result's type from the other branch
            raise ValueError(fault)
        return np.nan, False

    def solve(solver, y, alpha, w):  # type: ignore[no-untyped-def]
        if w.strides[0] != w.itemsize:
            raise ValueError(W_FORM)
        return _call(solver, y, alpha, w)

    return refuse if fault else solve
