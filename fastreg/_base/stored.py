"""What every result that can be saved has in common."""

from collections.abc import Sequence
from typing import Any

from .labels import NamesAttribute, held_names
from .levels import FactorNames, Level, levels_by_column
from .pickling import Pickled
from .types import File, Labels, Names


class Stored(Pickled):
    """docs/files.md defines each kind's arrays, and `_load.py` reads them; keep all in step."""

    feature_names: Any = NamesAttribute()

    @property
    def levels(self) -> dict[str, tuple[Level, ...]]:
        """Each factor's levels, in the order of their coefficients."""
        return levels_by_column(self.feature_names)

    def save(self, file: File) -> None:
        """Write an .npz that `fastreg.load` opens. A path is replaced whole or not at all."""
        from . import archive

        header, arrays = self._header(), self._arrays()
        for name, part in self._parts().items():
            header.setdefault("parts", {})[name] = part._header()
            arrays |= {f"{name}/{key}": array for key, array in part._arrays().items()}
        archive.write(file, header, arrays)

    def _parts(self) -> dict[str, "Stored"]:
        """The results that this one holds, which `_load._read_part` opens by name."""
        return {}

    def _header(self) -> dict[str, Any]:
        labels = labels_entry([held_names(self)])
        return {"kind": self._kind, "feature_names": self.feature_names, **labels}

    def _arrays(self) -> dict[str, Any]:
        raise NotImplementedError


def labels_entry(names: Sequence[Names]) -> dict[str, Any]:
    """The header's entries for factors and for labels that are not names, if there are any."""
    labels = [own if isinstance(own, Labels) else None for own in names]
    factors = [_factors_entry(own) if isinstance(own, FactorNames) else None for own in names]
    entries: dict[str, list[Any]] = {"column_labels": labels, "factors": factors}
    return {key: entry for key, entry in entries.items() if any(entry)}


def _factors_entry(names: FactorNames) -> dict[str, Any]:
    return names._asdict() | {"are_names": not isinstance(names.columns, Labels)}
