"""The first pass: each fold's moments, and for a loss its classes and a sample of the rows."""

import functools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from dask.sizeof import sizeof

from .._base.checks import require_memory
from .._base.matrices import is_sparse
from .._base.types import DenseOrSparse, Floats, Integers
from .._data.data import Data, count_rows, require_one_target
from .._data.moments import Moments, merge, moments_of
from ._chunks import Chunk, Chunks
from ._folds import Folding, row_keys

# The sample only gives a first guess. It has about this many values, within these rows.
_SAMPLE_VALUES, _MOST_SAMPLE_ROWS, _LEAST_ROWS_PER_COLUMN = 2**21, 20_000, 5
_LEAST_ROWS_PER_CHUNK = 4


@sizeof.register(Moments)
def _moments_bytes(moments: Moments) -> int:
    """Dask places and spills results by their size."""
    return moments._xx.nbytes + moments._yx.nbytes


def fold_moments(chunks: Chunks, folding: Folding) -> list[Moments]:
    parts = chunks.reduce(functools.partial(_chunk_moments, folding.rows_by_fold), _merge_moments)
    return [parts[fold] for fold in folding.in_order(parts)]


def _chunk_moments(rows_by_fold: Any, chunk: Chunk) -> dict[Any, Moments]:
    return _moments_by_fold(chunk, rows_by_fold(chunk))


def _moments_by_fold(chunk: Chunk, folds: dict[Any, Integers]) -> dict[Any, Moments]:
    what = f"a Gram matrix for each of {len(folds)} folds"
    require_memory(len(folds) * chunk.data.X.shape[1] ** 2, what, "use fewer folds or columns")
    return {fold: moments_of(chunk.data, rows, chunk.scheduler) for fold, rows in folds.items()}


def _merge_moments(*parts: dict[Any, Moments]) -> dict[Any, Moments]:
    folds = {fold for part in parts for fold in part}
    return {fold: merge([part[fold] for part in parts if fold in part]) for fold in folds}


class Sample(NamedTuple):
    """Some rows, with weights that make up for the others."""

    X: DenseOrSparse
    y: Any  # objects, as the caller wrote them
    offset: Floats
    weights: Floats


class Survey(NamedTuple):
    moments: dict[Any, Moments]  # of each fold's X and offset
    outcomes: Counter[tuple[Any, Any]]  # the weight of a fold's rows with one value of y
    checksums: dict[int, Floats]  # of each chunk
    sample: Sample | None


def survey(chunks: Chunks, folding: Folding) -> Survey:
    size = min(_SAMPLE_VALUES // chunks.n_features, _MOST_SAMPLE_ROWS)
    size = max(size, _LEAST_ROWS_PER_COLUMN * chunks.n_features)
    quota = max(size // len(chunks), _LEAST_ROWS_PER_CHUNK)
    task = functools.partial(_survey_chunk, folding.rows_by_fold, quota)
    return chunks.reduce(task, _merge_surveys)


def checksum(data: Data) -> Floats:
    """The number of rows, the sum of their keys, and how much of that may be rounding."""
    keys = row_keys(data)
    return np.array([count_rows(data), keys.sum(), 1e-10 * abs(keys).sum()])


def weights_and_offset(data: Data) -> tuple[Floats, Floats]:
    weights = np.ones(len(data.Y)) if data.weights is None else data.weights
    return weights, np.zeros(len(data.Y)) if data.offsets is None else data.offsets[:, 0]


def labels_of(data: Data, rows: Integers) -> Any:
    """y as the caller wrote it. A chunk's own codes depend on which classes it happens to hold."""
    classes, y = data.outcome.classes, data.Y[rows, 0]
    return y if classes is None or are_proportions(classes) else classes[y.astype(np.intp)]


def are_proportions(classes: Any) -> bool:
    return classes.dtype.kind == "i" and classes.tolist() == [0, 1]


def _survey_chunk(rows_by_fold: Any, quota: int, chunk: Chunk) -> Survey:
    data = chunk.data
    require_one_target(data.Y.shape[1], "one call for each")
    weights, offset = weights_and_offset(data)
    folds = {fold: rows for fold, rows in rows_by_fold(chunk).items() if len(rows)}
    moments = _moments_by_fold(chunk._replace(data=data._replace(Y=offset[:, None])), folds)
    outcomes: Any = Counter()
    for fold, rows in folds.items():
        for label, weight in _outcomes(data, rows, weights[rows]):
            outcomes[fold, label] += weight
    return Survey(moments, outcomes, {chunk.number: checksum(data)}, _draw(chunk, quota))


def _outcomes(data: Data, rows: Integers, weights: Floats) -> list[tuple[Any, float]]:
    """The weight of each value of y. Of many numbers, a few that have the same mean."""
    labels, codes = np.unique(data.Y[rows, 0], return_index=True, return_inverse=True)[1:]
    labels = labels_of(data, rows[labels])
    if len(labels) <= 2:
        if labels.dtype.kind == "f" and np.isin(labels, [0, 1]).all():
            labels = labels.astype(np.int64)  # other chunks may show them to be labels
        return list(zip(labels.tolist(), np.bincount(codes, weights).tolist(), strict=True))
    mean = np.average(labels[codes], weights=weights).clip(labels[0], labels[-1])
    return [(float(labels[0]), 0), (float(labels[-1]), 0), (float(mean), weights.sum())]


def _draw(chunk: Chunk, quota: int) -> Sample | None:
    """Priority sampling (Duffield, Lund and Thorup 2007), which here favours the rarer outcome."""
    data = chunk.data
    weights, offset = weights_and_offset(data)
    rows = np.flatnonzero(weights)
    if not len(rows):
        return None
    kinds = (data.Y[rows, 0] > 0).astype(np.intp)
    importance = weights[rows] * (weights.sum() / np.bincount(kinds, weights[rows])[kinds])
    priority = importance / (1 - np.random.default_rng(chunk.number).random(len(rows)))
    order = np.argsort(-priority)
    kept, threshold = order[:quota], priority[order[quota:]].max(initial=0)
    rows, X = rows[kept], scipy.sparse.csr_array(data.X) if is_sparse(data.X) else data.X
    weights = weights[rows] * np.maximum(1, threshold / importance[kept])
    return Sample(X[rows], labels_of(data, rows).astype(object), offset[rows], weights)


def _merge_surveys(*parts: Survey) -> Survey:
    outcomes: Any = Counter()
    for part in parts:
        outcomes.update(part.outcomes)
    checksums = {number: sums for part in parts for number, sums in part.checksums.items()}
    samples = [part.sample for part in parts if part.sample is not None]
    moments = _merge_moments(*(part.moments for part in parts))
    return Survey(moments, outcomes, checksums, _merge_samples(samples) if samples else None)


def _merge_samples(samples: list[Sample]) -> Sample:
    Xs, *others = zip(*samples, strict=True)
    is_dense = all(isinstance(X, np.ndarray) for X in Xs)
    X = np.vstack(Xs) if is_dense else scipy.sparse.vstack(list(map(scipy.sparse.csr_array, Xs)))
    return Sample(X, *map(np.concatenate, others))
