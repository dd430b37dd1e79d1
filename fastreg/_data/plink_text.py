"""The text files of a PLINK 1 fileset: a line for each marker in .bim, and for each sample in .fam.

Neither has a header, and fields lie between tabs or spaces.
"""

import array
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._base.types import Integers

_BIM_FIELDS = "chromosome, name, centimorgans, position, first allele and second allele"
_FAM_FIELDS = "family, name, father, mother, sex and phenotype"
_CONTROL = re.compile(r"[\x00-\x1f]")
_FIELD = re.compile(r"[^ \t\n]+")
# R writes 1e+05 and pandas 100000.0, but 100.000 could be either of two numbers.
_POSITION = re.compile(r"[-+]?\d+(\.0|(\.\d+)?[eE]\+?\d+)?")
_NUMBERED_ALLELES = "0", "1", "2", "3", "4"


@dataclass(eq=False, repr=False)
class Bim:
    """The markers of a file, by their lines, which count from 0 and only where there is one."""

    names: tuple[str, ...]
    chromosomes: tuple[str, ...]
    positions: Integers
    alleles: tuple[tuple[str, str], ...]

    def lines_named(self, names: Any) -> list[Any]:
        """For each name, its only line; or -1 if it has none, and None if it may have several."""
        hashes, lines = self._by_name
        wanted = np.fromiter(map(hash, names), np.int64, len(names))
        starts, stops = hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right")
        firsts = lines[starts.clip(max=len(lines) - 1)].tolist()
        return [
            None if count > 1 else line if self.names[line] == name else -1
            for name, line, count in zip(names, firsts, (stops - starts).tolist(), strict=True)
        ]

    def lines_at(self, position: int) -> list[int]:
        """Those at this position of any chromosome."""
        positions, lines = self._by_position
        own = slice(positions.searchsorted(position), positions.searchsorted(position, "right"))
        return lines[own].tolist()

    @cached_property
    def _by_name(self) -> tuple[Integers, Integers]:
        """Sorted hashes take a fifth of the memory of a dict."""
        return _sorted(np.fromiter(map(hash, self.names), np.int64, len(self.names)))

    @cached_property
    def _by_position(self) -> tuple[Integers, Integers]:
        return _sorted(self.positions)


def _sorted(keys: Integers) -> tuple[Integers, Integers]:
    lines = keys.argsort().astype(np.int32)
    return keys[lines], lines


def read_bim(path: Path) -> Bim:
    """As in PLINK, a file of five fields has no centimorgans."""
    names, chromosomes, positions, alleles = [], [], array.array("q"), []
    shared: dict[Any, Any] = {}  # few chromosomes and pairs are distinct
    for number, fields in _records(path, _BIM_FIELDS, 5, 6):
        text, pair = fields[-3], (fields[-2], fields[-1])
        if pair not in shared:
            _check_alleles(pair, path, number)
        is_plain = text.isdecimal() and len(text) < 16
        positions.append(int(text) if is_plain else _as_position(text, path, number))
        names.append(fields[1])
        if fields[0] not in shared:
            shared[fields[0]] = re.sub(r"^(\d+)\.0$", r"\1", fields[0])  # as pandas may write it
        chromosomes.append(shared[fields[0]])
        alleles.append(shared.setdefault(pair, pair))
    return Bim(tuple(names), tuple(chromosomes), np.array(positions, np.int64), tuple(alleles))


def _as_position(text: str, path: Path, number: int) -> int:
    value = float(text) if _POSITION.fullmatch(text) else np.nan
    if not (abs(value) < 2**53 and value.is_integer()):
        raise ValueError(
            f"{path}, line {number}: the position {text!r} is not a whole number in plain digits. "
            f"The fields are {_BIM_FIELDS}, with no header"
        )
    return int(value)


def _check_alleles(pair: tuple[str, str], path: Path, number: int) -> None:
    """A number shows that the fields are out of place, as when a file has lost its last one."""
    for allele in pair:
        if allele.isdecimal() and allele not in _NUMBERED_ALLELES:
            raise ValueError(
                f"{path}, line {number}: {allele!r} is not an allele. The fields are {_BIM_FIELDS}"
            )


def read_fam(path: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each sample's family, and its name."""
    records = list(_records(path, _FAM_FIELDS, 6, sys.maxsize))  # some tools add phenotypes
    number, first = records[0]
    # A header would shift every name by one, and may not change the size of the .bed file.
    if first[1].upper() == "IID" or first[4].lower() in ("sex", "gender", "v5"):
        raise ValueError(f"{path}, line {number}: a .fam file has no header, so remove this one")
    families, names = (tuple(fields[place] for _, fields in records) for place in (0, 1))
    if len(first) > 6 and len(set(zip(families, names, strict=True))) < len(names):
        raise ValueError(
            f"{path} has {len(first)} fields a line and samples that repeat, as when a family's "
            "name holds a space: write _ for it, or keep only the first six fields"
        )
    return families, names


def _records(path: Path, meaning: str, least: int, most: int) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields, as many in all. Blank lines and comments do not count."""
    width = 0
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                fields = line.split() if line.isascii() and '"' not in line else _fields_of(line)
                if not fields or fields[0][0] == "#":
                    continue
                width = width or (len(fields) if least <= len(fields) <= most else 6)
                if len(fields) != width:
                    raise ValueError(
                        f"{path}, line {number}: expected {width} fields between tabs or spaces "
                        f"({meaning}), but found {len(fields)}"
                    )
                if "\t" in line and (" " in line or width == 5):
                    _check_tabbed(line, width, path, number)
                if not fields[1].isprintable() and _CONTROL.search(fields[1]):
                    raise ValueError(
                        f"{path}, line {number}: the name {fields[1]!r} holds a control character"
                    )
                yield number, fields
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}): save it as that") from None
    if not width:
        raise ValueError(f"{path} is empty")


def _fields_of(line: str) -> list[str]:
    """`str.split` would also part a name at a no-break space, and keep the quotes that R writes."""
    fields = (field.strip('"').strip() for field in _FIELD.findall(line))
    return [field for field in fields if field]


def _check_tabbed(line: str, width: int, path: Path, number: int) -> None:
    """Where tabs alone give six fields, one that is empty or holds a space would move the rest."""
    cells = [cell.strip() for cell in line.rstrip().split("\t")]
    if width == 5 and len(cells) == 6 and not all(cells):
        raise ValueError(f"{path}, line {number}: field {cells.index('') + 1} is empty")
    cells = [cell for cell in cells if cell]
    spaced = [cell for cell in cells[:6] if " " in cell]
    if spaced and len(cells) >= 6:
        raise ValueError(
            f"{path}, line {number}: the field {spaced[0]!r} holds a space, "
            "at which PLINK would part it: write _ for the space"
        )
