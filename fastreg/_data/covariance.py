"""Summary statistics, checked to pose a problem that has a minimum.

Everything is judged on the scale of correlations, so that the columns' units do not matter.
"""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import (
    as_floats,
    as_number,
    as_numbers,
    as_vector,
    column_words,
    require_finite,
    require_memory,
)
from .._base.labels import may_be_labelled, places_by_name
from .._base.matrices import is_sparse
from .._base.tables import column_labels, feature_names
from .._base.types import Floats, Labels, Names

_EPSILON = float(np.finfo(float).eps)
_COPIES = 5  # of a matrix, that its checks hold at once
_ADVISED_EIGENVALUE = 0.01  # a shrink that barely suffices would give huge coefficients


class Summary(NamedTuple):
    means: Floats  # of the columns, then the targets
    xx: Floats
    yx: Floats  # (T, p)
    var_y: Floats
    explained: Floats  # cov_xyᵀ G⁺ cov_xy, or a bound on it that is no more than var_y
    one_target: bool
    feature_names: Names
    target_names: Names


def read_summary(
    cov_xx: Any, cov_xy: Any, var_y: Any, x_mean: Any, y_mean: Any, shrink: Any
) -> Summary:
    shrink = as_number(shrink, "shrink", 0, 1)
    columns = _first_named(column_labels(cov_xx), _row_labels(cov_xx), _row_labels(cov_xy))
    targets = column_labels(cov_xy)
    names = None if columns is None else _as_names(columns)
    xx, xx_rounding = _read(cov_xx, "cov_xx", columns, "column")
    if xx.ndim != 2 or xx.shape[0] != xx.shape[1] or not xx.size:
        raise ValueError(f"cov_xx must be a square matrix, but its shape is {xx.shape}")
    xy, xy_rounding = _read(cov_xy, "cov_xy", columns, "column")
    if xy.ndim not in (1, 2) or len(xy) != len(xx) or not xy.size:
        p = len(xx)
        raise ValueError(f"cov_xy must have the shape ({p},) or ({p}, T), not {xy.shape}")
    yx = np.array(xy.reshape(len(xy), -1).T, order="C")
    var_y, y_mean, x_mean = (
        as_vector(_read(value, name, labels, per)[0], name, length, per).copy()
        for value, name, labels, length, per in (
            (var_y, "var_y", targets, len(yx), "target"),
            (y_mean, "y_mean", targets, len(yx), "target"),
            (x_mean, "x_mean", columns, len(xx), "column"),
        )
    )
    _require_variances(xx, yx, var_y, names)
    xx, yx, explained = _bounded(xx, yx, var_y, shrink, xx_rounding, xy_rounding, names)
    means = np.concatenate([x_mean, y_mean])
    return Summary(means, xx, yx, var_y, explained, xy.ndim == 1, names, feature_names(cov_xy))


def _row_labels(table: Any) -> list[Any] | None:
    if hasattr(table, "iloc"):
        return table.index.tolist()
    return list(table) if may_be_labelled(table) else None


def _first_named(*sides: list[Any] | None) -> list[Any] | None:
    """Labels that are 0, 1, 2… count only if there are no others."""
    return next((own for own in sides if own and own != list(range(len(own)))), sides[0])


def _as_names(labels: list[Any]) -> Names:
    is_text = all(isinstance(label, str) for label in labels)
    return tuple(labels) if is_text else Labels(map(str, labels))


def _read(value: Any, name: str, wanted: list[Any] | None, per: str) -> tuple[Floats, float]:
    """The values, with labelled rows in the wanted order, and the rounding of their type."""
    given = _row_labels(value)
    if given is not None and not hasattr(value, "iloc"):
        value = list(value.values())
    array = as_numbers(value, name)
    size = math.prod(array.shape)
    require_memory(_COPIES * size, f"checking {name} of shape {array.shape}", "fit it by blocks")
    array = array.toarray() if is_sparse(array) else array
    rounding = float(np.finfo(array.dtype).eps) if array.dtype.kind == "f" else 0.0
    if given and wanted and (places := places_by_name(given, wanted, name, per, "give an array")):
        array = array[places]
    array = as_floats(array, name)
    require_finite(array, name)
    return array, max(rounding, _EPSILON)


def _require_variances(xx: Floats, yx: Floats, var_y: Floats, names: Names) -> None:
    """What no shrink could mend."""
    if (var_y < 0).any():
        raise ValueError(f"var_y must not be negative, but holds {var_y.min():g}")
    if yx[var_y == 0].any():
        raise ValueError("var_y is 0 for a target whose cov_xy is not: give its variance")
    for j in np.flatnonzero(xx.diagonal() <= 0):
        if xx[j].any() or xx[:, j].any() or yx[:, j].any():
            raise ValueError(
                f"cov_xx gives {column_words(j, names)} the variance {xx[j, j]:g}, which needs "
                "all its covariances in cov_xx and cov_xy to be 0: leave that column out"
            )


def _bounded(
    xx: Floats,
    yx: Floats,
    var_y: Floats,
    shrink: float,
    xx_rounding: float,
    xy_rounding: float,
    names: Names,
) -> tuple[Floats, Floats, Floats]:
    """G and yx, mended where only rounding keeps them from a minimum, and what they explain."""
    scales = np.sqrt(np.where(xx.diagonal() > 0, xx.diagonal(), 1))
    with np.errstate(over="ignore"):
        unit, products = (xx / scales / scales[:, None]).clip(-1e50, 1e50), yx / scales
    require_finite(products, "cov_xy, over the columns' deviations,")
    _require_symmetric(unit, xx, 16 * xx_rounding + 1e-12, names)
    gram = (1 - shrink) / 2 * (xx + xx.T)
    np.fill_diagonal(gram, xx.diagonal())
    unit = (1 - shrink) / 2 * (unit + unit.T)
    np.fill_diagonal(unit, 1)
    noise = (2 * xx_rounding + 64 * _EPSILON) * float(np.linalg.norm(unit))  # of an eigenvalue
    with contextlib.suppress(np.linalg.LinAlgError):  # a tenth of the work of the eigenvectors
        bound = _explained(unit, products, noise)
        return gram, yx, bound if (bound <= var_y).all() else _explained(unit, products, 0.0)

    values, vectors = np.linalg.eigh(unit)
    if values[0] < -noise:
        raise ValueError(
            "cov_xx is not positive semidefinite: as correlations, its least eigenvalue is "
            f"{values[0]:.3g}. {_advice(values[0], shrink, noise)}"
        )
    scores, is_null = products @ vectors, values <= noise
    outside = np.linalg.norm(scores[:, is_null], axis=1)
    size = np.maximum(np.sqrt(var_y), abs(products).max(axis=1))
    solutions = np.linalg.norm(scores[:, ~is_null] / values[~is_null], axis=1)
    hidden = math.sqrt(noise) * size  # what an eigenvalue within the noise can account for
    rounding = np.minimum(noise * solutions, hidden) + 4 * xy_rounding * math.sqrt(len(xx)) * size
    if (outside > hidden + rounding).any():
        raise ValueError(
            "cov_xy is outside the range of the singular cov_xx, so the objective has no minimum. "
            + _advice(values[0], shrink, noise)
        )
    null, is_rounding = vectors[:, is_null], (outside <= rounding).all()
    mended = 0.0 if is_rounding else noise
    if not is_rounding or xx_rounding > _EPSILON or values[0] < -noise / 16:
        scaled = null * scales[:, None] * (xx.diagonal() > 0)[:, None]
        change = (scaled * (mended - values[is_null])) @ scaled.T
        gram += (change + change.T) / 2
    if is_rounding:
        yx = (products - scores[:, is_null] @ null.T) * scales * (xx.diagonal() > 0)
    return gram, yx, (scores**2 / np.where(is_null, mended or np.inf, values)).sum(axis=1)


def _require_symmetric(unit: Floats, xx: Floats, allowed: float, names: Names) -> None:
    differences = abs(unit - unit.T)
    i, j = np.unravel_index(differences.argmax(), unit.shape)
    if differences[i, j] > allowed:
        raise ValueError(
            f"cov_xx is not symmetric: {column_words(j, names)} has {xx[i, j]:.9g} in row {i}, "
            f"but {column_words(i, names)} has {xx[j, i]:.9g} in row {j}. Fill in both triangles, "
            "or average it with its transpose"
        )


def _explained(unit: Floats, products: Floats, shift: float) -> Floats:
    """With all eigenvalues less `shift`, which must leave them positive."""
    from scipy.linalg import solve_triangular

    factor = np.linalg.cholesky(unit - shift * np.eye(len(unit)))
    return np.square(solve_triangular(factor, products.T, lower=True)).sum(axis=0)


def _advice(least: float, shrink: float, noise: float) -> str:
    """Shrinking takes each eigenvalue the same share of its way to 1."""
    wanted = max(_ADVISED_EIGENVALUE, 2 * noise)
    enough = 1 - (1 - shrink) * (1 - wanted) / (1 - least)
    return f"shrink={min(math.ceil(1000 * enough - 1e-6) / 1000, 1):g} suffices"
