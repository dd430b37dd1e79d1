"""How well a fit, or each point of a path, predicts new rows."""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import as_choice, as_weights
from .._base.labels import places_by_name
from .._base.one_row import is_one_row
from .._base.pairing import paired
from .._base.tables import column_labels
from .._base.types import Floats, MatrixLike
from .._data.targets import apply_offset, read_targets
from .._families.classes import recoded
from .._families.outcome import Outcome
from .._families.survival import Survival, as_survival


class Predicted(NamedTuple):
    """New rows, as the core reads them, with what a model predicts there."""

    outcome: Outcome
    Y: Floats  # NaN where it is missing; for squared error, less the offset
    weights: Floats
    offsets: Floats  # those that are in η
    eta: Floats  # by row, then target or vector, then point of a path
    shape: tuple[int, ...]  # of the scores

    def score(self, metric: Any) -> Any:
        family, Y, eta = self.outcome.traits, self.Y, self.eta
        family.require_metric(metric)
        targets = [slice(None)]
        if family.has_target_axis:
            targets = [slice(target, target + 1) for target in range(Y.shape[1])]
        scores = np.array([self._score_target(Y[:, own], eta[:, own], metric) for own in targets])
        return scores.reshape(self.shape) if self.shape else scores.item()

    def _score_target(self, Y: Floats, eta: Floats, metric: str) -> Floats:
        rows = np.flatnonzero((self.weights > 0) & ~np.isnan(Y).any(axis=1))
        if not len(rows):
            raise ValueError("y has no row of positive weight, so there is nothing to score")
        loss = self.outcome.loss_on(Y[rows], self.weights[rows] / self.weights[rows].sum())
        return loss.scores(eta[rows].T.reshape(eta.shape[2], len(rows) * eta.shape[1]), metric)[2]


def predicted(
    model: Any, X: MatrixLike, y: Any, sample_weight: Any, offset: Any, nan_policy: Any, unseen: Any
) -> Predicted:
    """`model` is `Scored`."""
    fitted: Outcome = model._outcome
    omits = as_choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    given = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
    X, y, sample_weight, offset = paired(given, omits=omits)
    if is_one_row(X):
        raise ValueError("X must be 2-D to be scored, with a row for each value of y")
    eta = model._links(X, None if offset is None else 0.0, unseen)
    n_rows, shape = len(eta), eta.shape[1 + bool(fitted.n_vectors) :]
    width = fitted.n_vectors or (eta.shape[1] if model._has_targets else 1)
    eta = eta.reshape(n_rows, width, int(np.prod(eta.shape[1:])) // width)
    weights = as_weights(sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    Y, outcome = _read_as_fitted(y, width, weights, fitted, nan_policy)
    offsets = np.zeros((n_rows, 1))
    if offset is not None:
        Y, given_offsets = apply_offset(Y, outcome, offset)
        offsets = given_offsets if outcome.loss else offsets
    return Predicted(outcome, Y, weights, offsets, eta + offsets[:, :, None], shape)


def _read_as_fitted(
    y: Any, width: int, weights: Floats, fitted: Outcome, nan_policy: Any
) -> tuple[Floats, Outcome]:
    """Y in the order of the model's targets or tasks, and with its numbers for the classes."""
    family = fitted.traits
    if family.is_survival and not isinstance(y, Survival):  # so it does not say how ties count
        y = as_survival(y, "y")
        y.ties = str(fitted.ties)
    Y, read, _ = read_targets(y, "y", len(weights), weights, family, nan_policy)
    if fitted.target_names and width > 1 and (labels := column_labels(y)):
        per = "task" if fitted.n_vectors else "target"
        places = places_by_name(labels, fitted.target_names, "y", per, "use its to_numpy()")
        Y = Y if places is None else Y[:, places]
    if Y.shape[1] != (wanted := width if family.has_target_axis else fitted.y_width):
        raise ValueError(f"y has {Y.shape[1]} columns, but the model was fitted to {wanted}")
    if family.has_classes:
        Y = recoded(np.where(weights[:, None] > 0, Y, np.nan), read.classes, fitted.classes)
    return Y, fitted._replace(ties=read.ties)
