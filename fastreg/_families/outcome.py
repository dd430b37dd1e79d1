"""A family, together with what one problem's y adds to it."""

from typing import Any, NamedTuple

from .._base.tables import feature_names
from .._base.types import Booleans, Floats, Names
from .._native import core
from .family import Family
from .table import FAMILIES

BASELINE_NEEDS = "start", "strata", "sample_weight"


class Outcome(NamedTuple):
    """What a result keeps of its problem: all that it needs to predict and to be drawn."""

    family: Any = "gaussian"  # its name, or the object if it has a parameter
    classes: Any = None
    n_vectors: int | None = None  # K, where the coefficients have that axis
    has_offset: bool = False
    ties: str | None = None
    target_names: Names = None  # of the targets, or of the K tasks
    feature_groups: Any = None  # an array of a label per column
    baseline_needs: tuple[str, ...] = ()  # those of BASELINE_NEEDS that Cox's training rows had
    # The `Markers` that a result uses. Until there is a result, the `Genotypes` that are fitted.
    markers: Any = None
    penalty: Any = None  # a `Penalty`; None is the elastic net's

    def using(self, columns: Any) -> "Outcome":
        """That of a model of genotypes with these non-zero columns, which rise without repeats."""
        return self._replace(markers=self.markers._markers_at(columns))

    def loss_on(self, y: Any, weights: Floats) -> core.RowLoss:
        return core.RowLoss(self.loss, self.traits.parameter, y, weights, self.n_vectors or 1)

    @property
    def group_names(self) -> list[str]:
        """That of each column's group."""
        return [str(label) for label in self.feature_groups]

    @property
    def traits(self) -> Family:
        return FAMILIES.get(self.family) or self.family

    @property
    def loss(self) -> str | None:
        """The core's name for it; None for squared error."""
        return self.ties or self.traits.loss

    @property
    def y_width(self) -> int:
        """How many columns of Y make one target."""
        family = self.traits
        return 3 if family.is_survival else (family.has_tasks and self.n_vectors) or 1


GAUSSIAN = Outcome()


def read_outcome(
    family: Family, y: Any, name: str, counted: Booleans | None
) -> tuple[Floats, Outcome]:
    Y, fields = family.read(y, name, counted)
    return Y, Outcome(family.name if FAMILIES.get(family.name) is family else family, **fields)


def target_names(y: Any) -> Names:
    """Only text labels are names."""
    names = feature_names(y) if len(getattr(y, "shape", ())) == 2 else None
    return names if type(names) is tuple else None
