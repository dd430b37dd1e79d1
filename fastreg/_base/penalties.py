"""The penalties that can stand in for the lasso's term λ‖w‖, where λ = α·l1_ratio·factor."""

from dataclasses import astuple, dataclass
from typing import Any, ClassVar

from .checks import as_number
from .pickling import Pickled


@dataclass(frozen=True)
class Penalty(Pickled):
    """Each has one parameter. The core knows it by its class's name."""

    is_convex: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return self._kind

    @property
    def parameter(self) -> float:
        return float(astuple(self)[0])


@dataclass(frozen=True)
class SparseGroup(Penalty):
    """The sparse-group lasso, which selects groups and also columns within them.

    A group of c columns costs λ((1 − m)‖w‖₂ + m‖w‖₁/√c), where m is `l1_share`. So 0 is the group
    lasso, and with the default factors 1 is the lasso.
    """

    l1_share: float

    def __post_init__(self) -> None:
        vars(self)["l1_share"] = as_number(self.l1_share, "l1_share", 0, 1)


@dataclass(frozen=True)
class MCP(Penalty):
    """Zhang's minimax concave penalty, which does not shrink large coefficients.

    Its slope falls from λ at 0 to nothing at `gamma`·λ. `gamma` is above 1, and is meant for
    standardised columns; a huge one gives the lasso.
    """

    gamma: float = 3.0
    is_convex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        vars(self)["gamma"] = _as_gamma(self.gamma, 1, "MCP")


@dataclass(frozen=True)
class SCAD(Penalty):
    """Fan and Li's smoothly clipped absolute deviation, which does not shrink large coefficients.

    It is the lasso up to λ, and its slope then falls to nothing at `gamma`·λ. `gamma` is above 2,
    and is meant for standardised columns; a huge one gives the lasso.
    """

    gamma: float = 3.7
    is_convex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        vars(self)["gamma"] = _as_gamma(self.gamma, 2, "SCAD")


PENALTIES: dict[str, Any] = {kind.__name__: kind for kind in (SparseGroup, MCP, SCAD)}


def _as_gamma(value: Any, least: int, name: str) -> float:
    gamma = as_number(value, "gamma", -float("inf"))
    if not gamma > least:
        raise ValueError(f"gamma must be above {least} for {name}, not {gamma:g}")
    return gamma


def as_penalty(value: Any) -> Penalty:
    if not isinstance(value, tuple(PENALTIES.values())):
        raise TypeError(
            "penalty must be None, or an object such as fastreg.MCP(), fastreg.SCAD() or "
            f"fastreg.SparseGroup(0.5), not {value!r}; l1_ratio chooses between lasso and ridge"
        )
    assert isinstance(value, Penalty)
    return value
