"""Which fold each row of a chunk is in. A chunk that is read again gets the same folds."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import numpy as np

from .._base.checks import as_count
from .._base.labels import encode_labels
from .._base.types import Floats, Integers
from .._data.data import Data
from .._selection.folds import as_random, counted_rows
from ._chunks import Chunk

RowsByFold = dict[Any, Integers]


class Folding(NamedTuple):
    rows_by_fold: Callable[[Chunk], RowsByFold]
    least: int  # how many folds must get rows
    labels: Any = None

    def in_order(self, folds: Any) -> list[Any]:
        """The labels that the chunks gave, sorted."""
        if len(folds) < self.least:
            raise ValueError(
                f"cv needs {self.least} folds, but the rows of positive weight fill {len(folds)}"
            )
        _, ranks = encode_labels(list(folds), "cv", len(folds), "fold")  # chunks may differ in kind
        return [fold for _, fold in sorted(zip(ranks, folds, strict=True))]


def _all_rows(chunk: Chunk) -> RowsByFold:
    return {0: counted_rows(chunk.data)}


ONE_FOLD = Folding(_all_rows, 0)


def as_folding(cv: Any, random_state: Any) -> Folding:
    if isinstance(cv, int | np.integer):
        n_folds, seed = as_count(cv, "cv", 2), int.from_bytes(as_random(random_state).bytes(16))
        return Folding(functools.partial(_dealt_rows, n_folds, seed), n_folds)
    if dask.is_dask_collection(cv) or _is_flat(cv):
        return Folding(_labelled_rows, 2, cv)
    raise TypeError(
        f"cv must be a number of folds or a label for each row, not {type(cv).__name__}"
    )


def _is_flat(labels: Any) -> bool:
    if isinstance(labels, list | tuple):
        return not any(np.iterable(label) and not np.isscalar(label) for label in labels)
    return np.ndim(labels) == 1


def _dealt_rows(n_folds: int, seed: int, chunk: Chunk) -> RowsByFold:
    """Deal evenly and at random, and under the binomial family each class evenly too."""
    data, rows = chunk.data, counted_rows(chunk.data)
    if data.outcome.loss:  # which takes many passes, and a shuffle orders rows anew in each
        rows = rows[np.argsort(row_keys(data)[rows], kind="stable")]
    rows = np.random.default_rng([seed, chunk.number]).permutation(rows)
    if data.outcome.traits.has_classes:
        is_event = data.Y[rows, 0] > 0.5
        is_common = is_event == (2 * is_event.sum() > len(rows))
        rows = rows[np.argsort(is_common, kind="stable")]
    # Starting at another fold in each chunk spreads the rows that are left over.
    hands = range(min(n_folds, len(rows)))
    return {(chunk.number + hand) % n_folds: np.sort(rows[hand::n_folds]) for hand in hands}


def _labelled_rows(chunk: Chunk) -> RowsByFold:
    rows = counted_rows(chunk.data)
    folds, codes = encode_labels(chunk.labels, "cv", len(chunk.data.Y), among=rows)
    return {fold: rows[codes == code] for code, fold in enumerate(folds)}


def row_keys(data: Data) -> Floats:
    """A number for each row that depends on all of its values, and not on its place."""
    mix = np.random.default_rng(0).uniform(1, 2, data.X.shape[1] + 3)
    # BLAS would round a row differently in different places.
    X = data.floats
    keys = np.einsum("ij,j->i", X, mix[3:]) if isinstance(X, np.ndarray) else X @ mix[3:]
    for factor, values in zip(mix, (data.Y, data.weights, data.offsets), strict=False):
        keys += 0 if values is None else factor * values.ravel()
    return np.asarray(keys)
