"""y of any family, with its offset and its missing values, checked against the rows of X."""

from typing import Any

import numpy as np

from .._base.checks import as_choice, as_floats, require_dimensions, require_finite, require_no_path
from .._base.labels import label_text, places_by_name
from .._base.tables import as_narwhals, column_labels, feature_names
from .._base.types import Booleans, Floats
from .._families.family import Family
from .._families.outcome import Outcome, read_outcome, target_names
from .._families.survival import Survival
from .._families.table import as_family


def read_targets(
    y: Any, name: str, n_rows: int, weights: Floats | None, family: Any, nan_policy: Any
) -> tuple[Floats, Outcome, bool]:
    """Y as a matrix, what it is, and whether y was 1-D. Y holds NaN only under "omit"."""
    omits = nan_policy != "raise" and as_choice(nan_policy, "nan_policy", ("raise", "omit"))
    if y is None:
        raise TypeError(f"{name} is required with the rows of X")
    require_no_path(y, name)
    traits = as_family(family)
    if isinstance(y, Survival) and not traits.is_survival:
        raise TypeError(f'{name} is a Survival, which needs family="cox", not {family!r}')
    if len(getattr(y, "shape", ())) == 2:  # before a conversion
        require_dimensions(n_rows, y.shape[1], name)
    is_masked = isinstance(y, np.ma.MaskedArray) and y.dtype.kind in "biuf"
    if omits and is_masked and not traits.has_classes:  # labels keep their type
        y = y.astype(np.float64).filled(np.nan)
    Y, outcome = read_outcome(traits, y, name, None if weights is None else weights > 0)
    if Y.ndim not in (1, 2) or 0 in Y.shape[1:]:
        raise ValueError(f"{name} must be 1-D, or 2-D with a column per target, not {Y.shape}")
    if len(Y) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(Y)}")
    if Y.ndim == 1:
        require_finite(np.where(np.isnan(Y), 0.0, Y) if omits else Y, name)
        return Y[:, None], outcome, True
    shown = Y[:, 0] if traits.is_survival else Y
    require_finite(
        np.where(np.isnan(shown), 0.0, shown) if omits else shown, name, feature_names(y)
    )
    names = None if traits.has_classes and traits.has_vectors else target_names(y)
    return Y, outcome._replace(target_names=names), traits.is_survival


def named_offset(offset: Any, outcome: Outcome) -> Any:
    """A frame with its columns in the order of the classes, targets or tasks."""
    given = column_labels(offset)
    are_classes = outcome.traits.has_classes and outcome.traits.has_vectors
    wanted = outcome.classes.tolist() if are_classes else outcome.target_names
    if not given or not wanted:
        return offset
    wanted = list(map(label_text, wanted))
    if len(given) == 1 and label_text(given[0]) not in wanted:  # it serves for all
        return offset
    per = "class" if are_classes else "task" if outcome.n_vectors else "target"
    places = places_by_name(given, wanted, "offset", per, "use its to_numpy()")
    if places is None:
        return offset
    if hasattr(offset, "iloc"):
        return offset.iloc[:, places]
    return as_narwhals(offset, "offset")[:, places].to_native()


def as_offset(offset: Any, n_rows: int, width: int, family: Family) -> Floats:
    """An offset with a column for each target or coefficient vector; one column serves for all.

    It may hold -inf if the family reads that as no exposure. NaN is the caller's to refuse.
    """
    values = as_floats(offset, "offset")
    if values.shape not in ((), (n_rows,), (n_rows, 1), (n_rows, width)):
        shapes = f"({n_rows},)" + (f" or ({n_rows}, {width})" if width > 1 else "")
        raise ValueError(f"offset must have the shape {shapes}, not {values.shape}")
    excused = np.isnan(values) | (np.isneginf(values) & family.has_exposure)
    require_finite(np.where(excused, 0.0, values), "offset")
    return np.broadcast_to(values[:, None] if values.ndim == 1 else values, (n_rows, width))


def apply_offset(Y: Floats, outcome: Outcome, offset: Any) -> tuple[Floats, Floats]:
    """Y and the offset. Squared error has it subtracted, and rows without exposure become NaN."""
    width = outcome.n_vectors or Y.shape[1] // outcome.y_width
    offsets = as_offset(named_offset(offset, outcome), len(Y), width, outcome.traits)
    if not np.isfinite(offsets).all():
        missing: Any = np.isnan(Y)
        if not outcome.traits.has_target_axis:
            missing = missing.any(axis=1, keepdims=True)
        unexposed = np.isneginf(offsets)
        if unexposed.any() and (impossible := unexposed & (Y > 0)).any():
            row, target = np.argwhere(impossible)[0]
            raise ValueError(
                f"offset is -inf in row {row}, which means no exposure, "
                f"but its count is {Y[row, target]:g}"
            )
        offsets = np.where(missing | unexposed, 0.0, offsets)
        require_finite(offsets[:, 0] if width == 1 else offsets, "offset")
        Y = np.where(unexposed, np.nan, Y) if unexposed.any() else Y
    return Y if outcome.loss else Y - offsets, offsets


def leave_out_missing(
    Y: Floats, outcome: Outcome, weights: Floats | None
) -> tuple[Floats, Floats | None, bool]:
    """Give weight 0 to the rows that no target has. Also say whether Y still has gaps."""
    missing = np.isnan(Y)
    whole: Any = missing.all(axis=1) if outcome.traits.has_target_axis else missing.any(axis=1)
    if whole.any():
        weights = np.where(whole, 0.0, 1.0 if weights is None else weights)
        Y = np.where(whole[:, None], 0.0, Y)
    return Y, weights, bool(missing[~whole].any())


def require_fittable(Y: Floats, name: str, outcome: Outcome, weights: Floats | None) -> None:
    """Refuse, by its name, a target with no rows or with no model."""
    firsts = Y[:, :: outcome.y_width]
    counted: Booleans | bool = True if weights is None else (weights > 0)[:, None]
    least = np.fmin.reduce(firsts, axis=0, where=counted, initial=np.inf).tolist()
    most = np.fmax.reduce(firsts, axis=0, where=counted, initial=-np.inf).tolist()
    for target, (low, high) in enumerate(zip(least, most, strict=True)):
        cause = "is missing in every row" if low > high else outcome.traits.defect(low, high)
        if cause:
            if firsts.shape[1] > 1 or (outcome.target_names and outcome.y_width == 1):
                label = f" ({outcome.target_names[target]!r})" if outcome.target_names else ""
                name = f"target {target}{label} of {name}"
            weighted = "" if weights is None or low > high else " in the rows that count"
            raise ValueError(f"{name} {cause}{weighted}, so no model can be fitted")
