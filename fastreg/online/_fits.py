"""What the results of the rolling fits have in common."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from .._base.pickling import Pickled
from .._results.tables import feature_table

if TYPE_CHECKING:
    from pandas import DataFrame

_SCALARS = "prediction", "intercept", "gap", "converged"


class RollingFits(Pickled):
    """For dataclasses with `coef`, `feature_names`, `_index` and some of the scalars."""

    def to_frame(self: Any) -> DataFrame:
        """A pandas table with a row per row of X: the scalars, then a column per feature."""
        own = {field.name for field in fields(self)}
        summaries = {name: getattr(self, name) for name in _SCALARS if name in own}
        table = feature_table(summaries, self.coef, self.feature_names)
        return table if self._index is None else table.set_axis(self._index)

    def __repr__(self: Any) -> str:
        return f"{self._kind}({len(self.coef)} rows, {self.coef.shape[1]} features)"
