"""The families of counts and amounts, whose mean is exp η."""

import math
from typing import Any

import numpy as np

from .._base.checks import as_floats
from .._base.types import Booleans, Floats
from .family import Family, Reading
from .links import LOG


class NonNegative(Family):
    link = LOG

    @property
    def has_exposure(self) -> bool:  # type: ignore[override]
        """Whether y may be 0, as it must be in a row without exposure."""
        return self.loss != Gamma.loss

    @property
    def y_range(self) -> tuple[float, float]:  # type: ignore[override]
        return 0.0 if self.has_exposure else math.ulp(0), math.inf

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        Y = as_floats(y, name)
        remedy = "" if self.has_exposure else ". For amounts that may be 0, use Tweedie(1.5)"
        rule = "not be negative" if self.has_exposure else "be positive"
        is_wrong = Y < 0
        if not self.has_exposure and Y.ndim and (counted is None or len(counted) == len(Y)):
            is_wrong |= ((Y == 0).T & (True if counted is None else counted)).T
        if is_wrong.any():
            raise ValueError(f"{name} must {rule} for {self}, but is {_first(Y, is_wrong)}{remedy}")
        return Y, {}

    def defect(self, least: float, most: float) -> str | None:
        return None if most else "is all zeros"


class Poisson(NonNegative):
    name = loss = "poisson"


class Gamma(NonNegative):
    name = loss = "gamma"


def _first(Y: Floats, marked: Booleans) -> str:
    place = np.argwhere(np.atleast_1d(marked))[0]
    target = f" of target {place[1]}" if Y.ndim == 2 else ""
    return f"{np.atleast_1d(Y)[tuple(place)]:g} in row {place[0]}{target}"
