"""The families that have a parameter. Each is a public, frozen dataclass of one field."""

from dataclasses import dataclass

from .._base.checks import as_number
from .._base.pickling import Pickled
from .family import Family
from .positive import Gamma, NonNegative, Poisson


class Parametric(Family, Pickled):
    def _check(self, low: float, high: float) -> None:
        """Keep the field as a float within these limits."""
        ((field, value),) = vars(self).items()
        vars(self)[field] = as_number(value, field, low, high)

    @property
    def parameter(self) -> float:
        (value,) = vars(self).values()
        return value

    def __str__(self) -> str:
        return repr(self)


@dataclass(frozen=True)
class Tweedie(Parametric, NonNegative):
    """The family of amounts whose variance goes by `mean ** power`, under a log link.

    `power` is from 1, which is Poisson's, to 2, which is Gamma's. Below 2, y may be 0.
    """

    name = "tweedie"
    power: float

    def __post_init__(self) -> None:
        self._check(1, 2)

    @property
    def loss(self) -> str | None:  # type: ignore[override]
        return {1.0: Poisson.loss, 2.0: Gamma.loss}.get(self.power, self.name)


@dataclass(frozen=True)
class NegativeBinomial(Parametric, NonNegative):
    """The family of counts whose variance is `mean + mean**2 / theta`, under a log link."""

    name = loss = "negative_binomial"
    theta: float

    def __post_init__(self) -> None:
        self._check(1e-100, 1e100)


@dataclass(frozen=True)
class Huber(Parametric):
    """Squared error for residuals within `delta`, in y's unit, and absolute error beyond."""

    name = loss = "huber"
    has_pieces = True
    delta: float

    def __post_init__(self) -> None:
        self._check(1e-100, 1e100)


@dataclass(frozen=True)
class Quantile(Parametric):
    """The loss whose fit has the share `level` of y below it: 0.5 gives the median."""

    name = loss = "quantile"
    has_pieces = True
    level: float

    def __post_init__(self) -> None:
        self._check(1e-9, 1 - 1e-9)


# By the names that saved files give them.
PARAMETRIC = {kind.name: kind for kind in (Tweedie, NegativeBinomial, Huber, Quantile)}
