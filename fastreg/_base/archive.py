"""The container of saved results: an uncompressed .npz of plain arrays and one JSON header."""

import contextlib
import copy
import io
import json
import math
import os
import secrets
import stat
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .types import File

VERSION = 3  # the one that is written, and the newest that is read

Header = dict[str, Any]
# A list holds the consecutive parts of one vector, which is written without being joined.
Arrays = Mapping[str, Any]

_KINDS = {"f": "64-bit floats", "i": "signed integers", "b": "booleans", "S": "bytes"}


def write(file: File, header: Header, arrays: Arrays) -> None:
    text = json.dumps({"format": "fastreg", "version": VERSION} | header)
    with _writing(file) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, value in {"header": np.bytes_(text), **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                _write_array(member, value)


def _write_array(member: IO[bytes], value: Any) -> None:
    if not isinstance(value, list):
        npy.write_array(member, np.asarray(value), version=(1, 0), allow_pickle=False)
        return
    layout = npy.header_data_from_array_1_0(value[0])
    npy.write_array_header_1_0(member, layout | {"shape": (sum(map(len, value)),)})
    for part in value:
        member.write(np.ascontiguousarray(part, value[0].dtype).data)


@contextlib.contextmanager
def _writing(file: File) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace a path's only once they are all on the disk."""
    if not isinstance(file, str | os.PathLike):
        yield _as_stream(file, "write")
        return
    # A pipe or a device must stay one, and `open` refuses a folder, even one that is not there.
    if (os.path.exists(file) and not os.path.isfile(file)) or not os.path.basename(file):
        with open(file, "wb") as stream:
            yield stream
        return
    earlier, target = _writable_status(file), os.path.realpath(file)
    draft = os.path.join(os.path.dirname(target), f".fastreg-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as stream:
            if earlier is not None:
                _inherit(draft, earlier)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        error.filename = os.fspath(file)  # the draft's name would mean nothing to the caller
        raise
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def _writable_status(path: Any) -> os.stat_result | None:
    """That of an existing file. Renaming over it needs no right to write it, so ask for that."""
    try:
        os.close(os.open(path, os.O_WRONLY))
    except FileNotFoundError:
        return None
    return os.stat(path)


def _inherit(draft: str, earlier: os.stat_result) -> None:
    if hasattr(os, "chown"):
        for owner in (-1, earlier.st_gid), (earlier.st_uid, -1):  # either may be forbidden
            with contextlib.suppress(OSError):
                os.chown(draft, *owner)
    os.chmod(draft, stat.S_IMODE(earlier.st_mode))


@contextlib.contextmanager
def reading(file: File) -> Iterator["Reader"]:
    """A reader of `file`. A ValueError raised while it is open comes to name the file."""
    with contextlib.ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            stream: IO[bytes] = stack.enter_context(open(file, "rb"))
            label = f"file {os.fspath(file)!r}"
        else:
            stream, label = _as_stream(file, "read"), "file"
        try:
            yield Reader(stream)
        except ValueError as error:
            raise ValueError(f"cannot load {label}: {error}") from error.__cause__


def _as_stream(file: Any, method: str) -> IO[bytes]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"file must be a path or an open binary file, not {type(file).__name__}")
    return file


class Reader:
    """Hands out arrays of a known type and shape, none of them larger than the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        if not stream.seekable():
            raise ValueError("it cannot seek; read it into an io.BytesIO first")
        self._n_bytes = stream.seek(0, os.SEEK_END)
        with _refusing("it is truncated, or not an .npz file"):
            self._archive = zipfile.ZipFile(stream)
        self._sizes: dict[str, int] = {}
        self._prefix = ""
        self.header = self._read_header()

    def __contains__(self, name: str) -> bool:
        return f"{self._prefix}{name}.npy" in self._archive.namelist()

    def part(self, name: str) -> "Reader":
        """A reader of the result that this one holds under `name`."""
        parts = self.header.get("parts")
        header: Any = parts.get(name) if isinstance(parts, dict) else None
        require(isinstance(header, dict), f"it has no part {name!r}")
        part = copy.copy(self)
        part.header, part._sizes, part._prefix = header, {}, f"{self._prefix}{name}/"
        return part

    def array(self, name: str, kind: str, *shapes: tuple[int | str, ...]) -> NDArray[Any]:
        """A writable, C-contiguous array in the machine's byte order, of one of the `shapes`.

        A size given by a name may be any at first, but must then be the same in all arrays.
        """
        require(name in self, f"it has no array {name!r}")
        info = self._archive.getinfo(f"{self._prefix}{name}.npy")
        require(info.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
        with _refusing(f"{name} is damaged"), self._archive.open(info) as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)
            # NumPy would allocate whatever the shape claims before it read anything.
            n_bytes = member.tell() + math.prod(shape) * dtype.itemsize
            require(n_bytes == info.file_size <= self._n_bytes, f"its size is not that of {shape}")
            member.seek(0)
            array = npy.read_array(member, allow_pickle=False)
        is_right = dtype.kind == kind and (kind != "f" or dtype.itemsize == 8)
        require(is_right, f"{name} must hold {_KINDS[kind]}, not {dtype}")
        self._match(name, shape, shapes)
        return np.require(array, dtype.newbyteorder("="), ["C", "A", "W"])

    def _match(self, name: str, shape: tuple[int, ...], shapes: Any) -> None:
        wanted = next((each for each in shapes if len(each) == len(shape)), shapes[0])
        for size, found in zip(wanted, shape, strict=False):
            if isinstance(size, str):
                self._sizes.setdefault(size, found)
        wanted = tuple(self._sizes.get(size, size) for size in wanted)
        require(shape == wanted, f"{name} has shape {shape}, not {wanted}")

    def _read_header(self) -> Header:
        foreign = "it is not a result saved by fastreg"
        require("header" in self, foreign)
        with _refusing(foreign):
            header = json.loads(self.array("header", "S", ()).item())
        require(isinstance(header, dict) and header.get("format") == "fastreg", foreign)
        version = header.get("version")
        require(type(version) is int and version >= 1, "it has no valid format version")
        newer = f"its format, version {version}, is newer than version {VERSION}; upgrade fastreg"
        require(version <= VERSION, newer)
        return header


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@contextlib.contextmanager
def _refusing(problem: str) -> Iterator[None]:
    """The parsers of zip, npy and JSON raise a dozen kinds of error for damaged input."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{problem} ({str(error) or type(error).__name__})") from error
