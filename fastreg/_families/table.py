"""The families that have a name as shorthand."""

from typing import Any

import numpy as np

from .._base.checks import as_choice, as_floats
from .._base.types import Booleans
from .classes import Binomial, Multinomial
from .family import Family, Reading
from .links import LOG
from .survival import Cox


class Gaussian(Family):
    name = "gaussian"


class MultiGaussian(Family):
    name, has_vectors = "multigaussian", True

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        Y = as_floats(y, name)
        return Y, {"n_vectors": Y.shape[1] if Y.ndim == 2 else 1}


class Poisson(Family):
    name = loss = "poisson"
    link, has_exposure = LOG, True

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        Y = as_floats(y, name)
        if (Y < 0).any():
            place = np.argwhere(Y < 0)[0]
            target = f" of target {place[1]}" if Y.ndim == 2 else ""
            raise ValueError(
                f"{name} must not be negative for {self}, but is {Y[tuple(place)]:g} "
                f"in row {place[0]}{target}"
            )
        return Y, {}

    def defect(self, least: float, most: float) -> str | None:
        return None if most else "is all zeros"


FAMILIES = {
    kind.name: kind() for kind in (Gaussian, Binomial, Poisson, Multinomial, Cox, MultiGaussian)
}


def as_family(family: Any) -> Family:
    return family if isinstance(family, Family) else FAMILIES[as_choice(family, "family", FAMILIES)]
