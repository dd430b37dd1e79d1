"""Open a PLINK 1 binary fileset: genotypes in a .bed file, markers in .bim and samples in .fam.

After three bytes of header, the .bed file has ceil(samples / 4) bytes for each marker.
"""

import hashlib
import os
import weakref
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from .plink_text import read_bim, read_fam

_MAGIC, _MARKER_MAJOR = b"\x6c\x1b", b"\x01"
_HEADER_BYTES = 3
_PADDED_MARKERS = 256  # whose padding is looked at
_HEAD_BYTES = 2**12  # they can show a change that came within one tick of the file system's clock


class Fileset:
    """`codes` is mapped, with a row for each marker. `digest` tells this fileset from others."""

    def __init__(self, bed: Path, bim: Path, fam: Path) -> None:
        self.path = bed
        with bed.open("rb") as file:
            self._descriptor = os.dup(file.fileno())  # the path may come to name another file
            weakref.finalize(self, os.close, self._descriptor)
            self.status, self._head = self._status(), file.read(_HEADER_BYTES + _HEAD_BYTES)
            _check_header(self._head[:_HEADER_BYTES], bed)
            self.digest = _digest(self._head, bim, fam)
            self.bim, (self.families, self.samples) = read_bim(bim), read_fam(fam)
            self.codes = _mapped(file, len(self.bim.names), len(self.samples), bed, bim, fam)
        _check_padding(self.codes, len(self.samples), bed, fam)

    def require_unchanged(self) -> None:
        """Reading a file that was written again would give other genotypes, or a bus error."""
        head = self._head[_HEADER_BYTES:]
        if self._status() != self.status or self.codes.ravel()[: len(head)].tobytes() != head:
            raise ValueError(
                f"{self.path} has been written since it was opened: call Genotypes.open again"
            )

    def _status(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def read_fileset(path: str | os.PathLike[str]) -> Fileset:
    """`path` is the .bed file's, or the stem that the three files share."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a .bed file, not {type(path).__name__}")
    given = Path(path).absolute()
    bed = given if given.suffix.lower() == ".bed" else Path(f"{given}.bed")
    if given.is_file() and not bed.exists():
        raise ValueError(f"path must name a .bed file, or its stem, not {given}")
    bim, fam = (bed.with_suffix(s.upper() if bed.suffix.isupper() else s) for s in (".bim", ".fam"))
    return Fileset(bed, bim, fam)


def _digest(head: bytes, bim: Path, fam: Path) -> str:
    digest = hashlib.sha256(head)
    for path in bim, fam:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def _mapped(
    file: BinaryIO, n_markers: int, n_samples: int, bed: Path, bim: Path, fam: Path
) -> NDArray[np.uint8]:
    shape = n_markers, (n_samples + 3) // 4
    size, needed = file.seek(0, os.SEEK_END), _HEADER_BYTES + shape[0] * shape[1]
    if size != needed:
        raise ValueError(
            f"{bed} has {size:,} bytes, but the {n_markers:,} markers of {bim.name} and "
            f"the {n_samples:,} samples of {fam.name} need {needed:,}: "
            f"{'it is truncated, or ' if size < needed else ''}the files' counts disagree"
        )
    return np.asarray(np.memmap(file, np.uint8, "r", _HEADER_BYTES, shape))


def _check_header(header: bytes, bed: Path) -> None:
    if len(header) < _HEADER_BYTES and _MAGIC.startswith(header):
        raise ValueError(f"{bed} is truncated: it has only {len(header)} bytes")
    if header == _MAGIC + b"\x00":
        raise ValueError(f"{bed} is sample-major: rewrite it with plink --make-bed")
    if header != _MAGIC + _MARKER_MAJOR:
        raise ValueError(
            f"{bed} is not a PLINK .bed file: it begins with the bytes {header.hex(' ')}, "
            "not the magic number 6c 1b 01"
        )


def _check_padding(codes: NDArray[np.uint8], n_samples: int, bed: Path, fam: Path) -> None:
    """A .fam file can lose up to three lines and still fit. Not every writer pads with zeros."""
    if n_samples % 4 and np.ptp(codes[:_PADDED_MARKERS, -1] >> 2 * (n_samples % 4)):
        raise ValueError(
            f"{bed} holds genotypes beyond the {n_samples:,} samples of {fam.name}, which may have "
            "lost lines. If it is whole, write the fileset again with plink --make-bed"
        )
