"""Genotypes packed at two bits each, in memory or in a mapped PLINK file."""

import functools
import os
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._base.checks import (
    aligned,
    as_numbers,
    as_real_array,
    column_words,
    naming,
    require_dimensions,
    require_finite,
    require_memory,
    require_no_path,
)
from .._base.dask_inputs import source_of
from .._base.factors import has_factors, read_factors
from .._base.labels import text_names
from .._base.matrices import PackedMatrix, is_sparse
from .._base.pairing import Samples, first_index, of_samples, paired
from .._base.pickling import register
from .._base.tables import feature_names
from .._base.threads import split
from .._base.types import Floats, Integers, MatrixLike, Names
from .._native import core
from .markers import Catalogue, Markers

_TILE_COLUMNS, _TILE_VALUES = 2**11, 2**19

Places = range | NDArray[np.int32]


class Packed(NamedTuple):
    """What the core reads. `Packing` in columns.pxd describes it."""

    shape: tuple[int, int]
    codes: NDArray[np.uint8]
    covariates: Floats
    means: Floats
    samples: Integers | None
    columns: Integers | None


class _Whole:
    """The matrix that all its slices share."""

    def __init__(
        self,
        codes: NDArray[np.uint8],
        covariates: Floats,
        covariate_names: Names,
        markers: Names,
        fileset: Any = None,
    ) -> None:
        self.codes, self.covariates, self.fileset = codes, aligned(covariates), fileset
        self.covariate_names, self.markers = covariate_names, markers
        self.shape = len(covariates), covariates.shape[1] + len(codes)
        require_dimensions(*self.shape, "the matrix of genotypes")
        self.means = np.full(len(codes), -1.0)  # the core fills in those that it needs

    @functools.cached_property
    def names(self) -> Names:
        if not (self.markers or self.covariate_names):
            return None
        first = self.covariate_names or _numbered("covariate", self.covariates.shape[1])
        return first + (self.markers or _numbered("marker", len(self.codes)))

    @functools.cached_property
    def alleles(self) -> tuple[tuple[str, str], ...] | None:
        return self.fileset and (("", ""),) * self.covariates.shape[1] + self.fileset.bim.alleles

    def __getstate__(self) -> dict[str, Any]:
        state = {"covariates": self.covariates, "covariate_names": self.covariate_names}
        if self.fileset is None:
            return state | {"codes": self.codes, "markers": self.markers}
        path, stamp = os.fspath(self.fileset.path), (self.fileset.status, self.fileset.digest)
        return state | {"path": path, "n_markers": len(self.codes), "stamp": stamp}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(_mapped(**state) if "path" in state else _Whole(**state)))


register(Whole=_Whole)


class Genotypes(PackedMatrix):
    """Counts of an allele, at two bits each. They stand for X in the lasso functions and `predict`.

    A missing code counts as its column's mean, or as 0 if all are missing. The means belong to
    the whole matrix: slices and folds keep them. `G[rows, columns]` takes slices, numbers or
    masks, picks rows and columns independently, and reads nothing.

    Parameters
    ----------
    codes : array or frame of shape (n, p)
        0, 1 or 2, with anything negative or NaN as missing.
    covariates : array or frame of shape (n, q), optional
        Dense columns, which come first, count in column numbers, and have a default penalty
        factor of 0.
    """

    _index: Any = None  # pandas's, of the whole matrix

    def __init__(self, codes: MatrixLike, covariates: MatrixLike = None) -> None:
        given = {"codes": codes, "covariates": covariates}
        codes, covariates = paired(given)
        self._source, self._index = source_of(Genotypes, given), first_index(codes, covariates)
        names, counts = feature_names(codes), _as_counts(codes)
        dense = _as_covariates(covariates, len(counts))
        self._show(_Whole(_packed(counts, names), *dense, text_names(names)))

    @classmethod
    def open(cls, path: str | os.PathLike[str], covariates: MatrixLike = None) -> "Genotypes":
        """Map a PLINK .bed file where it lies, and count the first allele of each marker.

        Names come from the .bim and .fam files beside it. pandas `covariates` are matched by
        sample name, as `y` is. Pickles hold the path, not the genotypes.

        Notes
        -----
        .bed
            PLINK 1, marker-major. A sample-major or truncated file, or one whose size disagrees
            with the other two, is refused.
        .bim
            Six fields a line, or five without the centimorgans. The second is the name, and stays
            text, so "007" and "NA" survive. A position is a whole number. As in PLINK, a marker
            whose position is negative is left out, and has no column.
        .fam
            Six or more fields a line, of which the second is the name. It is refused if the .bed
            file's padding shows that it has lost lines.

        The last two are UTF-8 with no header. Tabs or spaces, any line ends, a byte-order mark,
        double quotes, blank lines and lines that begin with "#" make no difference. A field cannot
        hold a space, but may hold a no-break one.
        """
        from .plink import read_fileset

        fileset = read_fileset(path)
        covariates = of_samples(
            Samples(fileset.samples, fileset.families), covariates, "covariates"
        )
        dense = _as_covariates(covariates, len(fileset.samples))
        whole = _Whole(fileset.codes, *dense, fileset.bim.names, fileset)
        genotypes, kept = cls.__new__(cls)._show(whole), fileset.bim.positions >= 0
        if kept.all():
            return genotypes
        if not kept.any():
            raise ValueError(f"every marker of {fileset.path} has a negative position")
        return genotypes[:, np.concatenate([np.ones(dense[0].shape[1], bool), kept])]

    def _show(
        self, whole: _Whole, rows: Places | None = None, columns: Places | None = None
    ) -> "Genotypes":
        self._whole = whole
        self._rows = range(whole.shape[0]) if rows is None else rows
        self._columns = range(whole.shape[1]) if columns is None else columns
        return self

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of columns, covariates included."""
        return len(self._rows), len(self._columns)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """A name for each column, from the .bim file or from frames."""
        return _take(self._whole.names, self._columns)

    @property
    def sample_names(self) -> tuple[str, ...] | None:
        """The second field of the .fam file, or None without one."""
        return _take(self._whole.fileset and self._whole.fileset.samples, self._rows)

    @property
    def alleles(self) -> tuple[tuple[str, str], ...] | None:
        """Each column's counted allele and its other one, or None without a .bim file.

        A covariate's are empty.
        """
        return _take(self._whole.alleles, self._columns)

    def to_numpy(self) -> Floats:
        """The matrix as float64, with means in place of missing codes."""
        n_rows, n_columns = self.shape
        require_memory(n_rows * n_columns, f"an array of shape {self.shape}", "take a slice first")
        return core.unpack(self._for_core())

    def __getitem__(self, key: Any) -> "Genotypes":
        keys = key if isinstance(key, tuple) else (key,)
        keys = tuple(slice(None) if own is Ellipsis else own for own in keys)
        if not 1 <= len(keys) <= 2:
            raise IndexError(f"Genotypes have rows and columns, but got {len(keys)} indices")
        rows = _select(self._rows, keys[0], "rows")
        columns = _select(self._columns, keys[1], "columns") if keys[1:] else self._columns
        part = type(self).__new__(type(self))._show(self._whole, rows, columns)
        part._source, part._index = self._source and self._source.indexed(key), self._index
        return part

    def __len__(self) -> int:
        return len(self._rows)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "Genotypes stand for X in fastreg's lasso functions and in predict, but not here: "
            "pass to_numpy(), which takes 32 times the memory"
        )

    def __repr__(self) -> str:
        n_rows, n_columns = self.shape
        dense = len(self._covariate_columns())
        return f"Genotypes({n_rows} samples, {n_columns - dense} markers, {dense} covariates)"

    def _row_index(self) -> Any:
        return None if self._index is None else self._index[_listed(self._rows)]

    def _samples(self) -> Samples | None:
        if not (fileset := self._whole.fileset):
            return None
        return Samples(
            *(_take(own, self._rows) or () for own in (fileset.samples, fileset.families))
        )

    def _covariate_columns(self) -> tuple[int, ...]:
        count = self._whole.covariates.shape[1]
        return tuple(np.flatnonzero(_listed(self._columns) < count).tolist()) if count else ()

    @property
    def _origin(self) -> str | None:
        """What tells its fileset from others, if it has one."""
        return self._whole.fileset and self._whole.fileset.digest

    def _lines(self) -> Integers:
        """Each column's number among the whole matrix's markers. A covariate's is negative."""
        return _listed(self._columns) - self._whole.covariates.shape[1]

    def _columns_of(self, lines: Integers) -> Integers:
        """A column for each of these markers, all of which it shows."""
        columns = np.empty(self._whole.shape[1], np.int32)
        columns[_listed(self._columns)] = np.arange(self.shape[1], dtype=np.int32)
        return columns[lines + self._whole.covariates.shape[1]]

    def _catalogue(self) -> Catalogue:
        return Catalogue(self._whole.fileset.bim, self._whole.fileset.digest, self._lines)

    def _markers_at(self, columns: Integers) -> Markers:
        """What a model that uses these columns keeps."""
        covariates = np.array(self._covariate_columns(), np.int64)
        columns = np.setdiff1d(columns, covariates, assume_unique=True).astype(np.int64)
        part = self[:1, columns]
        part.to_numpy()  # the core fills in the means of the markers that it reads
        lines = part._lines()
        sites = self._catalogue().sites(lines.tolist()) if self._origin else None
        return Markers(columns, self._whole.means[lines], covariates, sites, self._origin)

    def _filled(self, means: Floats) -> Floats:
        """As `to_numpy`, with these for each column's missing calls."""
        lines, by_line = self._lines(), np.empty(len(self._whole.codes))
        by_line[lines[lines >= 0]] = means[lines >= 0]
        return core.unpack(self._for_core()._replace(means=by_line))

    def _for_core(self) -> Packed:
        whole = self._whole
        if whole.fileset:
            whole.fileset.require_unchanged()
        rows, columns = (
            None if isinstance(own, range) and own == range(length) else _listed(own)
            for own, length in zip((self._rows, self._columns), whole.shape, strict=True)
        )
        return Packed(self.shape, whole.codes, whole.covariates, whole.means, rows, columns)


def _mapped(
    path: str, n_markers: int, covariates: Floats, covariate_names: Names, stamp: Any
) -> _Whole:
    from .plink import read_fileset

    fileset = read_fileset(path)
    then, now = (len(covariates), n_markers), (len(fileset.samples), len(fileset.codes))
    if then != now:
        raise ValueError(f"{path} had the shape {then} when it was pickled, but now has {now}")
    if stamp not in (None, (fileset.status, fileset.digest)):
        raise ValueError(
            f"{path}, or its .bim or .fam file, has been written since it was pickled: call "
            "Genotypes.open again. A copy of the file must keep its time, as by cp -p"
        )
    return _Whole(fileset.codes, covariates, covariate_names, fileset.bim.names, fileset)


def _as_counts(codes: MatrixLike) -> NDArray[Any]:
    if isinstance(codes, np.ma.MaskedArray):
        codes = np.ma.filled(codes.astype(np.result_type(codes.dtype, np.int8)), -1)
    require_no_path(codes, "codes")
    counts = as_numbers(codes, "codes")
    if is_sparse(counts):
        raise TypeError("codes must be dense, not a sparse matrix")
    if counts.ndim != 2 or not counts.size:
        raise ValueError(f"codes must be 2-D and not empty, but its shape is {counts.shape}")
    return counts if counts.dtype.kind in "biuf" else as_real_array(counts, "codes")


def _packed(counts: NDArray[Any], names: Names) -> NDArray[np.uint8]:
    """By tiles, so that no copy is as large as the counts."""
    n_rows, n_columns = counts.shape
    out = np.empty((n_columns, (n_rows + 3) // 4), np.uint8)
    is_column_major = abs(counts.strides[0]) < abs(counts.strides[1])
    height = _TILE_VALUES // (1 if is_column_major else min(n_columns, _TILE_COLUMNS)) // 32 * 32
    for columns in split(n_columns, _TILE_VALUES // min(height, n_rows)):
        for row in range(0, n_rows, height):
            tile = counts[row : row + height, columns.start : columns.stop]
            wrong = tile > 2
            if tile.dtype.kind == "f":
                wrong |= (tile > 0) & (tile != 1) & (tile != 2)
            if wrong.any():
                i, j = np.argwhere(wrong)[0]
                raise ValueError(
                    f"codes must be 0, 1 or 2, or negative or NaN if missing, but is {tile[i, j]} "
                    f"in {column_words(columns[j], text_names(names))}, row {row + i}"
                )
            if tile.dtype != np.int8:
                tile = np.where(tile >= 0, tile, np.int8(-1)).astype(np.int8)
            core.pack(tile, out[columns.start : columns.stop, row // 4 :])
    return out


def _as_covariates(covariates: MatrixLike, n_samples: int) -> tuple[Floats, Names]:
    if covariates is None:
        return np.empty((n_samples, 0), order="F"), None
    names = feature_names(covariates)
    if has_factors(covariates):
        with naming("covariates"):
            one_hot, levels = read_factors(covariates)
        require_memory(np.prod(one_hot.shape, dtype=float), "covariates", "use fewer levels")
        covariates, names = one_hot.toarray(), tuple(levels)
    values = as_real_array(covariates, "covariates")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != n_samples:
        raise ValueError(
            f"covariates must have a row for each of the {n_samples} samples, "
            f"but its shape is {values.shape}"
        )
    require_finite(values, "covariates", names)
    return np.array(values, np.float64, order="F"), text_names(names)


def _select(places: Places, key: Any, what: str) -> Places:
    if isinstance(key, slice):
        return places[key]
    index = np.atleast_1d(key)
    if index.ndim != 1 or (index.size and index.dtype.kind not in "biu"):
        raise IndexError(f"the {what} of Genotypes must be a slice, numbers or a mask, in one axis")
    if index.dtype == bool:
        if len(index) != len(places):
            raise IndexError(f"the mask has {len(index)} entries for {len(places)} {what}")
        index = np.flatnonzero(index)
    for end in (int(index.min()), int(index.max())) if index.size else ():
        if not -len(places) <= end < len(places):
            raise IndexError(f"index {end} is out of bounds for {len(places)} {what}")
    index = index.astype(np.int64) % max(len(places), 1)
    if isinstance(places, range):
        return (places.start + places.step * index).astype(np.int32)
    return places[index]


def _listed(places: Places) -> NDArray[np.int32]:
    if isinstance(places, range):
        return np.arange(places.start, places.stop, places.step).astype(np.int32)
    return aligned(np.ascontiguousarray(places))


def _take(values: tuple[Any, ...] | None, places: Places) -> tuple[Any, ...] | None:
    if values is None or (isinstance(places, range) and places == range(len(values))):
        return values
    if isinstance(places, range) and places and places.step > 0:
        return values[places.start : places.stop : places.step]
    return tuple(map(values.__getitem__, _listed(places).tolist()))


def _numbered(word: str, count: int) -> tuple[str, ...]:
    return tuple(f"{word}_{number}" for number in range(count))
