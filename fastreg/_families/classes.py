"""The families whose y holds labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_floats, require_memory
from .._base.labels import encode_labels, present_labels
from .._base.tables import as_narwhals, is_table
from .._base.types import Booleans, Floats
from .family import Family, Reading
from .links import LOGIT, SOFTMAX

MAX_CLASSES = 10_000
# What the solver keeps at the least, for each row and class.
_FLOATS_PER_CELL = 4
COUNTS_ADVICE = (
    "For counts of failures and successes, pass y = successes / trials and sample_weight=trials"
)
_ONE_CLASS = "has only one class"


class Binomial(Family):
    name = loss = "binomial"
    link, has_classes = LOGIT, True
    y_range = 0.0, 1.0

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        if type(y) is np.ndarray and y.dtype.kind in "iuf" and not ((y < 0) | (y > 1)).any():
            return as_floats(y, name), {"classes": np.array([0, 1])}
        classes, codes = _read_classes(y, name, counted)
        if classes.dtype.kind in "iuf" and ((classes >= 0) & (classes <= 1)).all():
            known = ~np.isnan(codes)
            codes[known] = classes[codes[known].astype(np.intp)]
            return codes, {"classes": np.array([0, 1])}
        if len(classes) <= 2:
            return codes, {"classes": classes}
        found = f'{len(classes)} labels: {_some(classes)}; for more use family="multinomial"'
        if codes.shape[1:] == (2,) and classes.dtype.kind in "iuf":
            found = f"two columns of other numbers. {COUNTS_ADVICE}"
        raise ValueError(
            f"{name} must hold two labels, or proportions within 0 to 1, for {self}, "
            f"but has {found}"
        )

    def defect(self, least: float, most: float) -> str | None:
        return _ONE_CLASS if most == 0 or least == 1 else None


class Multinomial(Family):
    name = loss = "multinomial"
    link, has_classes, has_vectors = SOFTMAX, True, True

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        classes, codes = _read_classes(y, name, counted)
        n_rows, K = len(codes), len(classes)
        if codes.ndim == 2 and codes.shape[1] != 1:
            raise ValueError(
                f"{name} must be one label per row for {self}, not of shape {codes.shape}"
            )
        if classes.dtype.kind == "f" and (classes % 1).any() and max(n_rows, 40) < 2 * K:
            raise ValueError(
                f"{name} must hold labels for {self}, but its {K:,} distinct "
                f"values look like measurements: {_some(classes)}"
            )
        if K > MAX_CLASSES:
            raise ValueError(f"{name} has {K:,} classes; the most is {MAX_CLASSES:,}")
        what = f"a model of {n_rows:,} rows by {K:,} classes"
        require_memory(_FLOATS_PER_CELL * n_rows * K, what, "use fewer of either")
        return codes, {"classes": classes, "n_vectors": K}

    def defect(self, least: float, most: float) -> str | None:
        return _ONE_CLASS if least == most else None


def recoded(Y: Floats, classes: NDArray[Any], fitted: NDArray[Any]) -> Floats:
    """New rows' Y, which was read with its own `classes`, as numbers among a model's."""
    if classes.tolist() == fitted.tolist() == [0, 1] and fitted.dtype.kind == "i":
        return Y  # which may be proportions
    known = ~np.isnan(Y)
    values, places = np.unique(Y[known], return_inverse=True)
    labels = values if classes.tolist() == [0, 1] else classes[values.astype(np.intp)]
    numbers = {label: number for number, label in enumerate(fitted.tolist())}
    for label in labels.tolist():
        if label not in numbers:
            raise ValueError(f"y holds {label!r}, which is none of the classes {_some(fitted)}")
    Y = Y.copy()
    Y[known] = np.array([numbers[label] for label in labels.tolist()])[places]
    return Y


def _read_classes(y: Any, name: str, counted: Booleans | None) -> tuple[NDArray[Any], Floats]:
    """The sorted labels of the rows that count, and each entry's number among them."""
    columns = _columns_of(y)
    parts = []
    for column in [y] if columns is None else columns:
        present = present_labels(column, name)
        if present.ndim != 1:
            raise ValueError(
                f"{name} must have a label for each row, not the shape {present.shape}"
            )
        wanted = present if counted is None or len(counted) != len(present) else present & counted
        labels, codes = encode_labels(column, name, len(present), among=np.flatnonzero(wanted))
        if labels.dtype.kind in "fc" and not np.isfinite(as_floats(labels, name)).all():
            raise ValueError(f"{name} holds infinity, which is not a label")
        parts.append((labels, codes, present, wanted))
    if not parts:
        raise ValueError(f"{name} has no columns")
    classes, *others = each = [labels for labels, *_ in parts]
    if others:
        is_one_type = all(labels.dtype == classes.dtype for labels in others)
        every = np.concatenate(each) if is_one_type else [v for own in each for v in own.tolist()]
        classes, _ = encode_labels(every, name, len(every), "distinct label")
    Y = np.full((len(parts[0][2]), len(parts)), np.nan, order="F")
    for target, (labels, codes, present, wanted) in enumerate(parts):
        Y[present, target] = 0
        Y[wanted, target] = np.searchsorted(classes, labels)[codes]
    return classes, Y[:, 0] if columns is None else Y


def _columns_of(y: Any) -> list[Any] | None:
    """None if y is not 2-D."""
    if is_table(y) and len(getattr(y, "shape", ())) == 2:
        if hasattr(y, "iloc"):  # whose labels may repeat
            return [y.iloc[:, column] for column in range(y.shape[1])]
        return [column.to_native() for column in as_narwhals(y, "y").iter_columns()]
    if isinstance(y, list | tuple) and len(y) and isinstance(y[0], list | np.ndarray):
        y = np.array(y, object)
    if isinstance(y, np.matrix):  # whose columns are 2-D
        y = y.A
    return list(y.T) if isinstance(y, np.ndarray) and y.ndim == 2 else None


def _some(labels: NDArray[Any]) -> str:
    return ", ".join(map(repr, labels[:4].tolist())) + (", …" if len(labels) > 4 else "")
