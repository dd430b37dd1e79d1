"""Pickles that name only public classes, so that private code can move.

An object's state is its attributes and a version. A private object among them is written as a dict
of its fields, under the key that it was registered with.
"""

import copyreg
import sys
from functools import partial
from typing import Any, Self

import numpy as np

from . import released

VERSION = 1  # raise it when attributes change, and convert the earlier ones in `__setstate__`
_PRIVATE: dict[str, Any] = {}
_KEYS: dict[Any, str] = {}

sys.meta_path.insert(0, released.Finder(_PRIVATE))


def register(**private: Any) -> None:
    """The private classes and functions that a public class holds. A key must never change."""
    _PRIVATE.update(private)
    _KEYS.update({value: key for key, value in private.items()})


class Pickled:
    _kind = ""  # the name of the class, or for a user's subclass that of its base

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("fastreg."):
            # A function can take a public name. A class that did would hide from `inspect`.
            def blank() -> Any:
                return object.__new__(cls)

            blank.__module__ = cls.__module__.partition("._")[0]
            blank.__qualname__ = f"{cls.__name__}._blank"
            cls._kind, cls._blank = cls.__name__, staticmethod(blank)  # type: ignore[attr-defined]

    def __reduce__(self) -> tuple[Any, ...]:
        own: Any = type(self)
        if "_blank" in vars(own):
            return own._blank, (), self.__getstate__()
        return copyreg.__newobj__, (own,), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        return _each(_plain, vars(self)) | {"_fastreg_version": VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_fastreg_version", 0)
        if version > VERSION:
            raise ValueError(f"this {self._kind} was pickled by a newer release; upgrade fastreg")
        state = state if version else released.as_version_1(self._kind, state)
        vars(self).update(_each(_restored, state))

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


def _each(convert: Any, fields: dict[str, Any]) -> dict[str, Any]:
    return {name: convert(value) for name, value in fields.items()}


def _is_nested(value: Any) -> bool:
    """Names are left alone, since there may be millions."""
    return type(value) in (list, tuple) and bool(value) and not isinstance(value[0], str)


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind is partial and value.func in _KEYS:
        return {"fastreg": _KEYS[value.func], "partial": _plain(value.args)}
    if kind is np.ndarray and value.dtype == object and value.size and type(value.flat[0]) in _KEYS:
        return {"fastreg": "array", "items": _plain(value.tolist())}
    if kind not in _KEYS:
        return kind(map(_plain, value)) if _is_nested(value) else value
    if isinstance(value, tuple):
        fields = value._asdict() if hasattr(value, "_asdict") else {"items": tuple(value)}
    else:
        fields = value.__getstate__()
    return {"fastreg": _KEYS[kind], **_each(_plain, fields)}


def _restored(value: Any) -> Any:
    if type(value) is not dict or not isinstance(value.get("fastreg"), str):
        return type(value)(map(_restored, value)) if _is_nested(value) else value
    fields = _each(_restored, value)
    if (key := fields.pop("fastreg")) == "array":
        return np.fromiter(fields["items"], object)
    kind = _PRIVATE[key]
    if "partial" in fields:
        return partial(kind, *fields["partial"])
    if issubclass(kind, tuple):
        return kind(**fields) if hasattr(kind, "_fields") else kind(fields["items"])
    own = object.__new__(kind)
    getattr(own, "__setstate__", vars(own).update)(fields)
    return own
