"""From coefficients and new rows to a family's predictions."""

from typing import Any

import numpy as np

from .._base.checks import as_choice, as_new_rows, require_finite
from .._base.matrices import PackedMatrix, dense_block, is_compact, is_sparse
from .._base.missing_calls import may_hold_marks, require_no_marks
from .._base.one_row import as_one_row, is_one_row, row_values
from .._base.pairing import paired
from .._base.threads import split
from .._base.types import Floats, Matrix, MatrixLike, Names, SparseArray
from .._data.targets import as_offset, named_offset
from .._families.family import Family
from .._families.links import IDENTITY
from .._families.outcome import Outcome
from .._native.core import row_product
from .new_genotypes import as_fitted, used_columns

_BLOCK_VALUES = 2**20
_LEAST_LOG, _MOST_LOG = np.log([np.finfo(float).tiny, np.finfo(float).max])


def predict(
    X: MatrixLike,
    offset: Any,
    kind: Any,
    coef: Floats | SparseArray,
    intercept: Any,
    names: Names,
    outcome: Outcome,
    n_points: int | None = None,
    unseen: Any = "raise",
) -> Any:
    """`coef` has a row for each target or vector, and for a path those of each point in turn."""
    if offset is None and kind == "response" and unseen == "raise" and not outcome.has_offset:
        eta = row_product(X if type(X) is np.ndarray else row_values(X, names), coef, intercept)
        if eta is not None:
            traits = outcome.traits
            if traits.link is IDENTITY:
                return eta
            if np.ndim(eta) == coef.ndim:
                return _responses(eta, traits)
            return _responses(np.array([eta]), traits)[0]
    if is_one_row(X):
        if offset is not None and is_one_row(offset):
            offset = as_one_row(offset, "offset")
        X = as_one_row(X)
        return predict(X, offset, kind, coef, intercept, names, outcome, n_points, unseen)[0]
    if kind != "response":
        as_choice(kind, "kind", ("response", "link", "class"))
    if kind == "class" and outcome.classes is None:
        raise ValueError(f'kind="class" needs a model of classes, not {outcome.traits}')
    if offset is None and outcome.has_offset:
        raise ValueError("offset is required, since the model was fitted with one")
    X, offset = paired({"X": X, "offset": offset})
    eta = new_predictions(X, coef, intercept, names, outcome.markers, unseen)
    if n_points is not None and outcome.n_vectors:
        eta = eta.reshape(len(eta), n_points, outcome.n_vectors).transpose(0, 2, 1)
    if offset is not None:
        one_point = eta.shape[: eta.ndim - (n_points is not None)]
        offset = named_offset(offset, outcome)
        offsets = as_offset(offset, len(eta), (*one_point, 1)[1], outcome.traits)
        require_finite(np.where(np.isneginf(offsets), 0.0, offsets).reshape(one_point), "offset")
        eta += offsets.reshape(one_point + (1,) * (n_points is not None))
    if kind == "class":
        return outcome.classes[eta.argmax(axis=1) if outcome.n_vectors else (eta > 0).astype(int)]
    return eta if kind == "link" else _responses(eta, outcome.traits)


def _responses(eta: Floats, family: Family) -> Floats:
    if family.is_survival:
        _require_relative_risks(eta)
    return family.link.mean(eta)


def _require_relative_risks(eta: Floats) -> None:
    """Only ratios of risks have a meaning, and those of infinities or zeros are lost."""
    if (is_lost := (eta < _LEAST_LOG) | (eta > _MOST_LOG)).any():
        place = tuple(np.argwhere(is_lost)[0])
        raise ValueError(
            f"the relative risk of row {place[0]}, exp({eta[place]:.6g}), would "
            f'{"overflow" if eta[place] > 0 else "vanish"}: use kind="link" for its logarithm, '
            "or centre the columns that have large means"
        )


def new_predictions(
    X: MatrixLike,
    coef: Floats | SparseArray,
    intercept: Any,
    names: Names,
    markers: Any,
    unseen: Any = "raise",
) -> Floats:
    """η for the caller's rows, once their columns are matched to those that were fitted."""
    if isinstance(X, PackedMatrix):
        rows, coef = as_fitted(X, coef, names, markers)
    else:
        rows = as_new_rows(X, coef.shape[-1], names, compact=True, unseen=unseen)
    return linear_predictions(rows, coef, intercept)


def linear_predictions(X: Matrix, coef: Floats | SparseArray, intercept: Any) -> Floats:
    """X @ coef.T + intercept in float64, reading only the columns that a sparse `coef` uses."""
    if is_sparse(X):
        product = X @ coef.T
        return (product.toarray() if is_sparse(product) else product) + intercept
    used: Any = slice(None)
    if not isinstance(coef, np.ndarray):
        used = np.unique(coef.indices)
        coef = coef[:, used]
        if coef.shape[0] * len(used) <= 16 * max(coef.nnz, _BLOCK_VALUES):
            coef = coef.toarray()
    elif is_compact(X) and not coef.all():
        used = used_columns(coef)
        coef = coef[..., used]
    predictions = np.empty((X.shape[0], *coef.shape[:-1]))
    is_checked = False
    # By blocks, so that selecting columns or widening them never copies all of X.
    for rows in split(X.shape[0], _BLOCK_VALUES // max(coef.shape[-1], 1) + 1):
        own = slice(rows.start, rows.stop)
        block = dense_block(X, own, used)
        if not is_checked and may_hold_marks(block):
            require_no_marks(X)
            is_checked = True
        predictions[own] = block @ coef.T
    predictions += intercept
    return predictions
