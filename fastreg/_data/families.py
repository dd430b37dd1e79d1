"""The families: how each reads y, which of the core's losses it minimises, and its mean."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_choice, as_floats, require_memory
from .._base.labels import encode_labels, present_labels
from .._base.tables import as_narwhals, feature_names, is_table
from .._base.types import Booleans, Floats, Names
from .survival import as_survival

MAX_CLASSES = 10_000
# What the solver keeps at the least, for each row and class.
_FLOATS_PER_CELL = 4
COUNTS_ADVICE = (
    "For counts of failures and successes, pass y = successes / trials and sample_weight=trials"
)
_OF_MEANS = "deviance", "mse", "mae"
BASELINE_NEEDS = "start", "strata", "sample_weight"


class Outcome(NamedTuple):
    """What a result keeps of its problem: all that it needs to predict and to be drawn."""

    family: str = "gaussian"
    classes: Any = None
    n_vectors: int | None = None  # K, where the coefficients have that axis
    has_offset: bool = False
    ties: str | None = None
    target_names: Names = None  # of the targets, or of the K tasks
    feature_groups: Any = None  # an array of a label per column
    baseline_needs: tuple[str, ...] = ()  # those of BASELINE_NEEDS that Cox's training rows had
    # The `Markers` that a result uses. Until there is a result, the `Genotypes` that are fitted.
    markers: Any = None

    def using(self, columns: Any) -> "Outcome":
        """That of a model of genotypes with these non-zero columns, which rise without repeats."""
        return self._replace(markers=self.markers._markers_at(columns))

    @property
    def group_names(self) -> list[str]:
        """That of each column's group."""
        return [str(label) for label in self.feature_groups]

    @property
    def loss(self) -> str | None:
        """The core's name for it; None for squared error."""
        return self.ties or FAMILIES[self.family].loss

    @property
    def y_width(self) -> int:
        """How many columns of Y make one target."""
        return FAMILIES[self.family].y_width or self.n_vectors or 1


GAUSSIAN = Outcome()


class Family(NamedTuple):
    # From y, its name and which rows count (None: all), to Y as the core reads it, with NaN for
    # what is missing. Y is 1-D where y was.
    read: Callable[[Any, str, Booleans | None], tuple[Floats, Outcome]]
    mean: Callable[[Floats], Floats]  # of η, whose second axis has the K vectors
    # The unit deviance of Y from its mean; None where the loss is not a sum over rows.
    deviance: Callable[[Floats, Floats], Floats] | None
    loss: str | None = None  # the name that it registered in the core
    # Why no model fits a column of Y, given its least and greatest values; or None.
    defect: Callable[[float, float], str | None] | None = None
    y_width: int | None = 1  # None: K
    has_target_axis: bool = True  # whether the columns of a 2-D y can be separate targets
    metrics: tuple[str, ...] = _OF_MEANS
    stratifies: bool = False  # whether folds are dealt by the first column of Y


def as_family(family: Any) -> Family:
    return FAMILIES[as_choice(family, "family", FAMILIES)]


def _read_numbers(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    return as_floats(y, name), GAUSSIAN


def _read_tasks(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    Y = as_floats(y, name)
    return Y, Outcome("multigaussian", n_vectors=Y.shape[1] if Y.ndim == 2 else 1)


def _read_counts(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    Y = as_floats(y, name)
    if (Y < 0).any():
        place = np.argwhere(Y < 0)[0]
        target = f" of target {place[1]}" if Y.ndim == 2 else ""
        raise ValueError(
            f'{name} must not be negative for family="poisson", but is {Y[tuple(place)]:g} '
            f"in row {place[0]}{target}"
        )
    return Y, Outcome("poisson")


def _read_two_classes(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    if type(y) is np.ndarray and y.dtype.kind in "iuf" and not ((y < 0) | (y > 1)).any():
        return as_floats(y, name), Outcome("binomial", np.array([0, 1]))
    classes, codes = _read_classes(y, name, counted)
    if classes.dtype.kind in "iuf" and ((classes >= 0) & (classes <= 1)).all():
        known = ~np.isnan(codes)
        codes[known] = classes[codes[known].astype(np.intp)]
        return codes, Outcome("binomial", np.array([0, 1]))
    if len(classes) > 2 and codes.shape[1:] == (2,) and classes.dtype.kind in "iuf":
        raise ValueError(
            f'{name} must hold two labels, or proportions within 0 to 1, for family="binomial", '
            f"but has two columns of other numbers. {COUNTS_ADVICE}"
        )
    if len(classes) > 2:
        raise ValueError(
            f'{name} must hold two labels, or proportions within 0 to 1, for family="binomial", '
            f'but has {len(classes)} labels: {_some(classes)}; for more use family="multinomial"'
        )
    return codes, Outcome("binomial", classes)


def _read_many_classes(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    classes, codes = _read_classes(y, name, counted)
    if codes.ndim == 2 and codes.shape[1] != 1:
        raise ValueError(
            f'{name} must be one label per row for family="multinomial", not of shape {codes.shape}'
        )
    if classes.dtype.kind == "f" and (classes % 1).any() and 2 * len(classes) > max(len(codes), 40):
        raise ValueError(
            f'{name} must hold labels for family="multinomial", but its {len(classes):,} distinct '
            f"values look like measurements: {_some(classes)}"
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"{name} has {len(classes):,} classes; the most is {MAX_CLASSES:,}")
    what = f"a model of {len(codes):,} rows by {len(classes):,} classes"
    require_memory(_FLOATS_PER_CELL * len(codes) * len(classes), what, "use fewer of either")
    return codes, Outcome("multinomial", classes, len(classes))


def _read_survival(y: Any, name: str, counted: Booleans | None) -> tuple[Floats, Outcome]:
    survival = as_survival(y, name)
    first = np.fmin.reduce(survival.time, initial=np.inf)
    enters_late = survival.start is not None and bool((survival.start >= first).any())
    needs = ("start",) * enters_late + ("strata",) * bool(survival._stratum.any())
    return survival._risk_sets(), Outcome("cox", ties=survival.ties, baseline_needs=needs)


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


def target_names(y: Any) -> Names:
    """Only text labels are names."""
    names = feature_names(y) if len(getattr(y, "shape", ())) == 2 else None
    return names if type(names) is tuple else None


def _exponential(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(eta)


def _logistic(eta: Floats) -> Floats:
    from scipy.special import expit

    return expit(eta)


def _softmax(eta: Floats) -> Floats:
    from scipy.special import softmax

    return softmax(eta, axis=1) if len(eta) else eta


def _squared_error(Y: Floats, means: Floats) -> Floats:
    return (Y - means) ** 2


def _poisson_deviance(Y: Floats, means: Floats) -> Floats:
    from scipy.special import kl_div

    return 2 * kl_div(Y, np.maximum(means, np.finfo(float).tiny))


def _binomial_deviance(Y: Floats, means: Floats) -> Floats:
    failures = np.maximum(1 - means, np.finfo(float).epsneg)
    return _poisson_deviance(Y, means) + _poisson_deviance(1 - Y, failures)


def _multinomial_deviance(codes: Floats, means: Floats) -> Floats:
    return _poisson_deviance(codes == np.arange(means.shape[1]), means)


_ONE_CLASS = "has only one class"
FAMILIES = {
    "gaussian": Family(_read_numbers, lambda eta: eta, _squared_error),
    "binomial": Family(
        _read_two_classes,
        _logistic,
        _binomial_deviance,
        "binomial",
        lambda least, most: _ONE_CLASS if most == 0 or least == 1 else None,
        metrics=(*_OF_MEANS, "misclassification", "auc"),
        stratifies=True,
    ),
    "poisson": Family(
        _read_counts,
        _exponential,
        _poisson_deviance,
        "poisson",
        lambda _, most: None if most else "is all zeros",
    ),
    "multinomial": Family(
        _read_many_classes,
        _softmax,
        _multinomial_deviance,
        "multinomial",
        lambda least, most: _ONE_CLASS if least == most else None,
        has_target_axis=False,
        metrics=(*_OF_MEANS, "misclassification"),
        stratifies=True,
    ),
    "cox": Family(
        _read_survival,
        _exponential,
        deviance=None,
        defect=lambda _, most: None if most else "has no events",
        y_width=3,
        has_target_axis=False,
        metrics=("deviance", "concordance"),
        stratifies=True,
    ),
    "multigaussian": Family(
        _read_tasks, lambda eta: eta, _squared_error, y_width=None, has_target_axis=False
    ),
}
