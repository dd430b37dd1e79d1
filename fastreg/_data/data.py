"""The rows of one regression problem, checked against each other."""

from typing import Any, NamedTuple

import numpy as np

from .._base.checks import (
    as_weights,
    feature_names,
    read_matrix,
    require_finite,
)
from .._base.labels import require_same_order
from .._base.matrices import PackedMatrix
from .._base.missing_calls import require_no_marks
from .._base.pairing import paired
from .._base.types import DenseOrSparse, Floats, Labels, Matrix, MatrixLike, Names
from .._families.classes import COUNTS_ADVICE
from .._families.outcome import GAUSSIAN, Outcome
from .targets import apply_offset, leave_out_missing, read_targets, require_fittable


class Data(NamedTuple):
    """X's values are still unchecked: the first pass that reads them calls `require_finite`."""

    X: Matrix
    Y: Floats  # (n, T), whatever the caller's shape was
    weights: Floats | None
    feature_names: Names  # or `Labels`, which results keep but do not show
    one_target: bool  # the caller's y was 1-D
    outcome: Outcome = GAUSSIAN
    offsets: Floats | None = None  # a column per target or vector; squared error's Y is less them
    has_gaps: bool = False  # Y is NaN in rows that count for other targets

    @property
    def floats(self) -> DenseOrSparse:
        """X, for a caller that did not ask `check_data` to leave it compact."""
        return self.X

    def require_finite(self) -> None:
        require_finite(self.X, "X", self.feature_names)


def check_data(
    X: MatrixLike,
    y: Any,
    sample_weight: Any,
    y_name: str = "y",
    *,
    allow_empty: bool = False,
    family: Any = "gaussian",
    offset: Any = None,
    nan_policy: Any = "raise",
    compact: bool = False,
    in_parts: bool = False,
) -> Data:
    """Check shapes, targets and weights. `allow_empty` admits a part of some larger data.

    A caller that may read X only `in_parts` looks for missing calls itself.
    """
    X, y, sample_weight, offset = paired(
        {"X": X, y_name: y, "sample_weight": sample_weight, "offset": offset},
        omits=nan_policy == "omit",
    )
    matrix, names = read_matrix(X, allow_no_rows=allow_empty, compact=compact)
    n_rows, offsets, has_gaps = matrix.shape[0], None, False
    weights = as_weights(sample_weight, n_rows, allow_all_zero=allow_empty)
    Y, outcome, one_target = read_targets(y, y_name, n_rows, weights, family, nan_policy)
    if outcome.traits.is_survival and weights is not None and np.ptp(weights):
        outcome = outcome._replace(baseline_needs=(*outcome.baseline_needs, "sample_weight"))
    if offset is not None:
        require_same_order(_unnamed_columns(y), _unnamed_columns(offset), "offset", y_name)
        Y, offsets = apply_offset(Y, outcome, offset)
        outcome = outcome._replace(has_offset=True)
    if nan_policy == "omit" or offset is not None:
        Y, weights, has_gaps = leave_out_missing(Y, outcome, weights)
    if (nan_policy == "omit" or outcome.loss) and not allow_empty:
        require_fittable(Y, y_name, outcome, weights)
    if isinstance(matrix, PackedMatrix):
        outcome = outcome._replace(markers=matrix)
    elif not in_parts:
        require_no_marks(matrix)
    data = Data(matrix, Y, weights, names, one_target, outcome, offsets, has_gaps)
    if has_gaps or (weights is not None and not weights.all()):
        data.require_finite()  # no later pass reads the rows that are left out
    return data


def _unnamed_columns(table: Any) -> Names:
    names = feature_names(table)
    return names if isinstance(names, Labels) else None


def require_one_target(n_targets: int, plural: str, has_classes: bool = False) -> None:
    if n_targets != 1:
        hint = f". {COUNTS_ADVICE}" if has_classes and n_targets == 2 else ""
        raise ValueError(f"y has {n_targets} columns; for several targets use {plural}{hint}")


def count_rows(data: Data) -> int:
    """The number of rows of positive weight."""
    return len(data.Y) if data.weights is None else int(np.count_nonzero(data.weights))
