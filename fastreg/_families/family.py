"""What a family is: how it reads y, which of the core's losses it minimises, and its traits."""

import math
from typing import Any

from .._base.checks import as_floats
from .._base.types import Booleans, Floats
from .links import IDENTITY

# Y as the core reads it, with NaN for what is missing, and the fields of `Outcome` that y decides.
Reading = tuple[Floats, dict[str, Any]]


class Family:
    """The defaults are squared error's. Those with a parameter are in `parametric`."""

    name: str
    loss: str | None = None  # the name that it registered in the core
    link = IDENTITY
    y_range = -math.inf, math.inf  # of y as numbers, with both ends
    has_classes = False  # y holds labels
    has_vectors = False  # there is a coefficient vector for each class or task
    has_exposure = False  # an offset of -inf leaves a row out
    has_pieces = False  # the loss is linear in places, so that it has no curvature there
    is_survival = False  # the loss is a sum over risk sets, and ignores a constant in η

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a family cannot be changed")

    def __str__(self) -> str:
        return f'family="{self.name}"'

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        """`counted` says which rows count; None for all. Y is 1-D where y was."""
        return as_floats(y, name), {}

    def defect(self, least: float, most: float) -> str | None:
        """Why no model fits a column of Y with these least and greatest values."""
        return None

    @property
    def parameter(self) -> float:
        """The number that the loss is given."""
        return 0.0

    @property
    def has_tasks(self) -> bool:
        """Whether each coefficient vector has its own column of y."""
        return self.has_vectors and not self.has_classes

    @property
    def has_target_axis(self) -> bool:
        """Whether the columns of a 2-D y are separate targets."""
        return not (self.has_vectors or self.is_survival)

    @property
    def is_squared_error(self) -> bool:
        return self.loss is None

    @property
    def is_plain(self) -> bool:
        """Whether it is the default: squared error, with one coefficient vector."""
        return self.loss is None and not self.has_vectors

    @property
    def metrics(self) -> tuple[str, ...]:
        if self.is_survival:
            return "deviance", "concordance"
        of_classes = ("misclassification",) if self.has_vectors else ("misclassification", "auc")
        return "deviance", "mse", "mae", *(of_classes if self.has_classes else ())

    def require_metric(self, metric: Any) -> None:
        if not (isinstance(metric, str) and metric in self.metrics):
            allowed = ", ".join(map(repr, self.metrics))
            raise ValueError(f"metric must be one of {allowed} for {self}, not {metric!r}")
