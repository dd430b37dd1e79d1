"""What every result that can be saved has in common."""

from collections.abc import Sequence
from typing import Any

from .labels import NamesAttribute, held_names
from .pickling import Pickled
from .types import File, Labels, Names


class Stored(Pickled):
    """docs/files.md defines each kind's arrays, and `_load.py` reads them; keep all in step."""

    feature_names: Any = NamesAttribute()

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
    """The header's entry for the labels that are not names, if there are any."""
    labels = [own if isinstance(own, Labels) else None for own in names]
    return {"column_labels": labels} if any(labels) else {}
