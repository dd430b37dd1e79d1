"""What the results of the rolling fits have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from .._base.pickling import Pickled
from .._base.types import Floats, Names
from .._results.tables import feature_table

if TYPE_CHECKING:
    from pandas import DataFrame


class RollingFits(Pickled):
    _SCALARS: ClassVar[tuple[str, ...]]
    coef: Floats
    feature_names: Names
    _index: Any

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per row of X: the scalars, then a column per feature."""
        summaries = {name: getattr(self, name) for name in self._SCALARS}
        table = feature_table(summaries, self.coef, self.feature_names)
        return table if self._index is None else table.set_axis(self._index)

    def __repr__(self) -> str:
        return f"{self._kind}({len(self.coef)} rows, {self.coef.shape[1]} features)"
