"""What a later pass sums over a chunk: losses, gradients, Hessians, dual points and scores.

Coefficients are rows of p + 1 values. They go with the columns of X less an origin, and then a
column of ones. Arrays over rows of X have a line for each vector of coefficients.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._base.types import DenseOrSparse, Floats, Integers
from .._families.outcome import Outcome
from .._native import core
from ._chunks import Chunk
from ._survey import are_proportions, checksum, labels_of, weights_and_offset

_BLOCK_ROWS = 2048  # enough for BLAS to make a Gram matrix at full speed


class Rows(NamedTuple):
    """A block of one fold's rows."""

    fold: int
    Z: DenseOrSparse
    loss: core.RowLoss
    weights: Floats
    offset: Floats

    def times(self, coef: Floats) -> Floats:
        return np.ascontiguousarray(coef @ self.Z.T)

    def eta(self, coef: Floats) -> Floats:
        eta = self.times(coef)
        eta += self.offset
        return eta


class Reader(NamedTuple):
    """What the first pass found out, and every later one needs."""

    rows_by_fold: Any
    folds: dict[Any, int]  # the number of each label
    origin: Floats
    outcome: Outcome
    checksums: dict[int, Floats]

    def blocks(self, chunk: Chunk) -> Iterator[Rows]:
        data = chunk.data
        if self.checksums:
            difference = abs(checksum(data) - (expected := self.checksums[chunk.number]))
            if difference[0] or not difference[1] <= expected[2]:
                raise ValueError(
                    "its rows are not those of the first pass; seed whatever is random in X and y, "
                    "or persist() them"
                )
        X = data.X if isinstance(data.X, np.ndarray) else scipy.sparse.csr_array(data.X)
        weights, offset = weights_and_offset(data)
        for label, members in self.rows_by_fold(chunk).items():
            for start in range(0, len(members), _BLOCK_ROWS):
                chunk.scheduler.poll()
                rows = members[start : start + _BLOCK_ROWS]
                is_run = rows[-1] - rows[0] == len(rows) - 1  # which is read without a copy
                block = X[rows[0] : rows[-1] + 1] if is_run else X[rows]
                y = coded(labels_of(data, rows), self.outcome.classes)
                Z, loss = self._shifted(block), self.outcome.loss_on(y, weights[rows])
                yield Rows(self.folds[label], Z, loss, weights[rows], offset[rows])

    def _shifted(self, X: DenseOrSparse) -> DenseOrSparse:
        if isinstance(X, np.ndarray):
            Z = np.empty_like(X, np.float64, shape=(len(X), X.shape[1] + 1))
            Z[:, -1] = 1
            np.subtract(X, self.origin, out=Z[:, :-1])
            return Z
        ones = np.ones((X.shape[0], 1))
        X = X - scipy.sparse.csr_array(ones) @ scipy.sparse.csr_array([self.origin])
        return scipy.sparse.hstack([X, scipy.sparse.csr_array(ones)], format="csr")


def coded(labels: Any, classes: Any) -> Floats:
    is_number = classes is None or are_proportions(classes)
    return np.asarray(labels if is_number else labels == classes[1], np.float64)


class Request(NamedTuple):
    """Trials at base + length · step, on the rows outside one fold. Each has a dual point.

    That is θ = r(base) - W·Z·step, where W holds the curvatures at the trial's anchor.
    """

    held_out: int | None
    bases: Floats
    steps: Floats
    lengths: Floats
    anchor_of: Integers | None  # None where there are no steps yet
    anchors: Floats
    new_anchors: Floats  # where Hessians are wanted
    slack: float  # the rounding in θ


class Sums(NamedTuple):
    """Over rows, with their weights."""

    loss: Floats
    correlation: Floats  # Zᵀr, which is minus the gradient
    divergence: Floats  # a bound on the loss's Fenchel gap at θ; inf outside the dual's domain
    move: Floats  # not a sum: the step's largest change in a residual, over its curvature
    hessians: Floats


def add_sums(*parts: list[Sums]) -> list[Sums]:
    def add(sums: tuple[Sums, ...]) -> Sums:
        move = np.max([part.move for part in sums], axis=0)
        return Sums._make(map(sum, zip(*sums, strict=True)))._replace(move=move)

    with np.errstate(over="ignore", invalid="ignore"):
        return [add(sums) for sums in zip(*parts, strict=True)]


def sum_chunk(reader: Reader, requests: list[Request], chunk: Chunk) -> list[Sums]:
    width = chunk.data.X.shape[1] + 1
    totals = [
        Sums(
            np.zeros(n), np.zeros((n, width)), np.zeros(n), np.zeros(n), np.zeros((k, width, width))
        )
        for n, k in ((len(request.bases), len(request.new_anchors)) for request in requests)
    ]
    with np.errstate(all="ignore"):  # a trial that overflows is rejected
        for rows in reader.blocks(chunk):
            for request, sums in zip(requests, totals, strict=True):
                if request.held_out != rows.fold:
                    _add_trials(request, rows, sums)
                    _add_hessians(request.new_anchors, rows, sums.hessians)
    return totals


def _add_trials(request: Request, rows: Rows, sums: Sums) -> None:
    etas, changes, curvatures = rows.eta(request.bases), None, None
    if request.anchor_of is not None:
        changes = rows.times(request.steps)
        curvatures = rows.loss.curvatures(rows.eta(request.anchors))
    losses, gaps, moves = rows.loss.try_steps(
        etas, changes, request.lengths, curvatures, request.anchor_of, request.slack
    )
    sums.loss[:] += losses
    sums.divergence[:] += gaps
    sums.correlation[:] += etas @ rows.Z
    np.maximum(sums.move, moves, out=sums.move)


def _add_hessians(anchors: Floats, rows: Rows, hessians: Floats) -> None:
    if not len(anchors):
        return
    roots = np.sqrt(rows.loss.curvatures(rows.eta(anchors)) * rows.weights)
    scaled = np.empty_like(rows.Z) if isinstance(rows.Z, np.ndarray) else None
    for root, hessian in zip(roots, hessians, strict=True):
        if scaled is None:
            sparse = scipy.sparse.diags_array(root) @ rows.Z
            hessian += (sparse.T @ sparse).toarray()
        else:
            np.multiply(rows.Z, root[:, None], out=scaled)
            hessian += scaled.T @ scaled


def score_chunk(
    reader: Reader, metric: str, fits: list[tuple[int | None, Floats]], chunk: Chunk
) -> list[Floats]:
    """The sums of the deviance, the squared error and the metric of each fit's coefficients.

    Each is scored on one fold, or on all rows.
    """
    totals = [np.zeros((3, len(c))) for _, c in fits]
    with np.errstate(all="ignore"):
        for rows in reader.blocks(chunk):
            for (fold, coef), total in zip(fits, totals, strict=True):
                if fold in (None, rows.fold):
                    total += rows.loss.scores(rows.eta(coef), metric)
    return totals


def add_scores(*parts: list[Floats]) -> list[Floats]:
    return [np.sum(scores, axis=0) for scores in zip(*parts, strict=True)]
