"""What a model of genotypes keeps of its markers, and how it finds them in another fileset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.pickling import register
from .._base.types import Booleans, Floats, Integers

if TYPE_CHECKING:
    from .plink_text import Bim

# What singled a marker out among those that were fitted. "place" stands for its alleles too.
TOLD_BY = "name", "place", "line"
_NO_NAME, _NO_ALLELE = ".", ("0", ".")
_BOTH_STRANDS = {"A", "T"}, {"C", "G"}
# PLINK 1.9 writes numbers for these, whatever it read.
_CHROMOSOMES = {"X": "23", "Y": "24", "XY": "25", "PAR1": "25", "PAR2": "25", "M": "26", "MT": "26"}
_LISTED = 5  # markers, in a message


class Site(NamedTuple):
    """One marker, as its .bim file gave it."""

    name: str
    chromosome: str
    position: int
    allele: str  # the one that is counted
    other_allele: str
    line: int
    told_by: str

    def __str__(self) -> str:
        return f"{self.name!r} at {self.chromosome}:{self.position}"


@dataclass(frozen=True, eq=False)
class Markers:
    """Some of the markers that were fitted. Nothing here is as long as the fileset."""

    columns: Integers  # rising
    means: Floats  # what stood for a missing call
    covariates: Integers  # the columns that are not markers, whether or not they are used
    sites: NDArray[Any] | None = None  # a `Site` each, if they came from a fileset
    origin: str | None = None  # that fileset's `digest`

    def _markers_at(self, columns: Integers) -> "Markers":
        """Those among `columns`, which rise without repeats. `Genotypes` answer this too."""
        kept = np.isin(self.columns, columns, assume_unique=True)
        sites = None if self.sites is None else self.sites[kept]
        return replace(self, columns=self.columns[kept], means=self.means[kept], sites=sites)

    def entry(self) -> dict[str, Any]:
        """For a file's header. `read_markers` is its inverse."""
        entry = {key: getattr(self, key).tolist() for key in ("columns", "means", "covariates")}
        if self.sites is None:
            return entry
        return entry | {"sites": self.sites.tolist(), "origin": self.origin}

    def table(self, columns: Integers) -> dict[str, Any]:
        """The fields of a table with a row for each of `columns`. A covariate's are missing."""
        import pandas as pd

        table = pd.DataFrame({"mean": self.means})
        if self.sites is not None:
            sites = pd.DataFrame(self.sites.tolist(), columns=Site._fields).iloc[:, 1:5]
            table = sites.astype({"position": "Int64"}).join(table)
        return dict(table.set_axis(self.columns).reindex(columns).reset_index(drop=True))


register(Markers=Markers, Site=Site)


def as_sites(sites: list[Site]) -> NDArray[Any]:
    return np.fromiter(sites, object, len(sites))


def pooled(one: Markers | None, other: Markers | None, share: float) -> Markers | None:
    """The markers of two sets of rows, of which `other` has this share of the weight."""
    if one is None or other is None:
        return one or other
    if not np.array_equal(one.columns, other.columns):
        raise ValueError("cannot add Moments of Genotypes whose covariates differ")
    if one.sites is not None and other.sites is not None:
        for first, second in zip(one.sites, other.sites, strict=True):
            is_placed = first.told_by == second.told_by == "name" or _place(first) == _place(second)
            if not is_placed or _orientation(first[3:5], second[3:5]) != 1:
                raise ValueError(
                    f"cannot add Moments whose markers differ: one has {first} with the alleles "
                    f"{'/'.join(first[3:5])}, and the other {second} with {'/'.join(second[3:5])}. "
                    "Write the filesets in one order, with plink --keep-allele-order"
                )
    means = one.means + share * (other.means - one.means)
    return replace(other if one.sites is None else one, means=means)


class Found(NamedTuple):
    """Where a model's markers are in a fileset."""

    lines: Integers
    swapped: Booleans
    doubt: str | None  # a warning


class Catalogue:
    """The markers of a .bim file that some `Genotypes` show."""

    def __init__(self, bim: "Bim", origin: str, shown: Callable[[], Integers]) -> None:
        """`shown` gives their lines, and negative numbers for other columns. Few fits need it."""
        self._bim, self._origin, self._shown = bim, origin, shown

    @cached_property
    def _is_shown(self) -> Booleans:
        lines, is_shown = self._shown(), np.zeros(len(self._bim.names), bool)
        is_shown[lines[lines >= 0]] = True
        return is_shown

    def sites(self, lines: list[int]) -> NDArray[Any]:
        bim, sites = self._bim, []
        names = [bim.names[line] for line in lines]
        positions = bim.positions[lines].tolist()
        for name, line, at, only in zip(
            names, lines, positions, bim.lines_named(names), strict=True
        ):
            site = Site(name, bim.chromosomes[line], at, *bim.alleles[line], line, "name")
            if only is None or name == _NO_NAME:
                site = site._replace(told_by="place" if self._placed(site) == [line] else "line")
            sites.append(site)
        return as_sites(sites)

    def find(self, sites: NDArray[Any], origin: str | None) -> Found:
        """The lines of markers that were fitted from the fileset `origin`, or a refusal."""
        lines = [site.line for site in sites]
        is_same = origin == self._origin and max(lines, default=0) < len(self._is_shown)
        if not (is_same and self._is_shown[lines].all()):
            lines = self._search(sites)
        pairs = [self._bim.alleles[line] for line in lines]
        ways = [_orientation(site[3:5], pair) for site, pair in zip(sites, pairs, strict=True)]
        if others := [
            f"{site} is {'/'.join(pair)}, not {site.allele}/{site.other_allele}"
            for site, pair, way in zip(sites, pairs, ways, strict=True)
            if not way
        ]:
            raise ValueError(
                f"X has other alleles than were fitted: {_some(others)}. If the file is of the "
                "other strand, turn those markers with plink --flip"
            )
        swapped, doubt = np.array(ways) < 0, None
        if unsure := [
            sites[place]
            for place in np.flatnonzero(swapped)
            if {own.upper() for own in (*sites[place][3:5], *pairs[place])}.difference(_NO_ALLELE)
            in _BOTH_STRANDS
        ]:
            doubt = (
                f"the alleles of {_some(unsure)} are swapped in X, so their counts were flipped. "
                "They are A/T or C/G, where the other strand looks the same: check that X is of "
                "the strand that was fitted"
            )
        return Found(np.array(lines, np.int64), swapped, doubt)

    def _search(self, sites: NDArray[Any]) -> list[int]:
        named = self._bim.lines_named([site.name for site in sites])
        found = [
            [line] * int(self._is_shown[line])
            if site.told_by == "name" and line not in (None, -1)
            else self._placed(site)
            for site, line in zip(sites, named, strict=True)
        ]
        if absent := [site for site, lines in zip(sites, found, strict=True) if not lines]:
            raise ValueError(
                f"X lacks {len(absent):,} of the {len(sites):,} markers that the model uses: "
                f"{_some(absent)}. Add them to X, or fit the model on the markers that X has"
            )
        if doubtful := [
            site
            for site, lines in zip(sites, found, strict=True)
            if len(lines) > 1 or site.told_by == "line"
        ]:
            raise ValueError(
                f"name, place and alleles do not tell {_some(doubtful)} from another marker, in X "
                "or in the fileset that was fitted: give the markers of both names of their own"
            )
        return [line for (line,) in found]

    def _placed(self, site: Site) -> list[int]:
        """The lines at the site's place that could be it, narrowed as far as they can be."""
        bim, chromosome = self._bim, _place(site)[0]
        lines = [
            line
            for line in bim.lines_at(site.position)
            if self._is_shown[line]
            and (site.name == _NO_NAME or bim.names[line] in (site.name, _NO_NAME))
            and _chromosome(bim.chromosomes[line]) == chromosome
        ]
        if len(lines) < 2:
            return lines
        pair = site[3:5]
        lines = [line for line in lines if _orientation(pair, bim.alleles[line])] or lines[:1]
        if set(pair).isdisjoint(_NO_ALLELE):
            lines = [line for line in lines if set(bim.alleles[line]) == set(pair)] or lines
        return [line for line in lines if bim.names[line] == site.name != _NO_NAME] or lines


def _place(site: Site) -> tuple[str, int]:
    return _chromosome(site.chromosome), site.position


def _chromosome(text: str) -> str:
    text = text.upper().removeprefix("CHR")
    return _CHROMOSOMES.get(text, text)


def _orientation(fitted: tuple[Any, ...], given: tuple[Any, ...]) -> int:
    """1 if two pairs count the same allele, -1 if opposite ones, and 0 if they are not one pair."""
    if fitted == given:
        return 1
    a, b, c, d = (None if own in _NO_ALLELE else own.upper() for own in (*fitted, *given))
    for way, (first, second) in (1, (c, d)), (-1, (d, c)):
        counted, other = {a, first} - {None}, {b, second} - {None}
        if len(counted) < 2 and len(other) < 2 and counted.isdisjoint(other):
            return way
    return 0


def _some(items: list[Any]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more
