"""Read a PLINK 1 binary fileset: genotypes in a .bed file, markers in .bim and samples in .fam.

After three bytes of header, the .bed file has ceil(samples / 4) bytes for each marker. The other
two are text with no header, with a line for each marker or sample and fields between white space.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.convergence import caller_level

_MAGIC, _MARKER_MAJOR = b"\x6c\x1b", b"\x01"
_HEADER_BYTES = 3
_BIM_FIELDS = "chromosome, name, centimorgans, position, first allele and second allele"
_FAM_FIELDS = "family, name, father, mother, sex and phenotype"
_PADDED_MARKERS = 32  # whose padding is looked at


class Fileset(NamedTuple):
    path: Path  # of the .bed file, in full
    codes: NDArray[np.uint8]  # a row for each marker, mapped
    markers: tuple[str, ...]
    alleles: tuple[tuple[str, str], ...]
    samples: tuple[str, ...]
    families: tuple[str, ...]


def read_fileset(path: str | os.PathLike[str]) -> Fileset:
    """`path` is the .bed file's, or the stem that the three files share."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a .bed file, not {type(path).__name__}")
    given = Path(path).absolute()
    bed = given if given.suffix.lower() == ".bed" else Path(f"{given}.bed")
    if given.is_file() and not bed.exists():
        raise ValueError(f"path must name a .bed file, or its stem, not {given}")
    bim, fam = (bed.with_suffix(s.upper() if bed.suffix.isupper() else s) for s in (".bim", ".fam"))
    with bed.open("rb") as file:
        _check_header(file.read(_HEADER_BYTES), bed)
        (markers, alleles), (families, samples) = _read_bim(bim), _read_fam(fam)
        shape = len(markers), (len(samples) + 3) // 4
        size, needed = file.seek(0, os.SEEK_END), _HEADER_BYTES + shape[0] * shape[1]
        if size != needed:
            raise ValueError(
                f"{bed} has {size:,} bytes, but the {len(markers):,} markers of {bim.name} and "
                f"the {len(samples):,} samples of {fam.name} need {needed:,}: "
                f"{'it is truncated, or ' if size < needed else ''}the files' counts disagree"
            )
        codes = np.asarray(np.memmap(file, np.uint8, "r", _HEADER_BYTES, shape))
    _check_padding(codes, len(samples), bed, fam)
    return Fileset(bed, codes, markers, alleles, samples, families)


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
        warnings.warn(
            f"{bed} seems to hold genotypes beyond the {n_samples:,} samples of {fam.name}, "
            "which may have lost lines",
            stacklevel=caller_level(),
        )


def _read_bim(bim: Path) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    names, alleles = [], []
    pairs: dict[tuple[str, str], tuple[str, str]] = {}  # few are distinct
    for number, fields in _records(bim, _BIM_FIELDS, 6):
        if not _is_number(fields[3]):
            raise ValueError(
                f"{bim}, line {number}: the position {fields[3]!r} is not a number. "
                f"The fields are {_BIM_FIELDS}, with no header"
            )
        pair = fields[4], fields[5]
        names.append(fields[1])
        alleles.append(pairs.setdefault(pair, pair))
    return tuple(names), tuple(alleles)


def _read_fam(fam: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each sample's family, and its name."""
    records = list(_records(fam, _FAM_FIELDS, sys.maxsize))  # some tools add phenotypes
    number, first = records[0]
    # A header would shift every name by one, and may not change the size of the .bed file.
    if first[1].upper() == "IID" or first[4].lower() in ("sex", "gender", "v5"):
        raise ValueError(f"{fam}, line {number}: a .fam file has no header, so remove this one")
    return tuple(fields[0] for _, fields in records), tuple(fields[1] for _, fields in records)


def _records(path: Path, meaning: str, most: int) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and its 6 to `most` fields. Blank lines and comments do not count."""
    width = 0
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                fields = line.split()
                if not fields or fields[0][0] == "#":
                    continue
                width = width or min(max(len(fields), 6), most)
                if len(fields) != width:
                    raise ValueError(
                        f"{path}, line {number}: expected {width} fields between tabs or spaces "
                        f"({meaning}), but found {len(fields)}"
                    )
                yield number, fields
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}): save it as that") from None
    if not width:
        raise ValueError(f"{path} is empty")


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
