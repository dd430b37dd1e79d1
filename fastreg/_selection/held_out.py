"""Each row's prediction by the folds that left it out, and the share of deviance explained."""

from typing import Any

import numpy as np

from .._base.threads import Scheduler, split
from .._base.types import Floats
from .._data.data import Data
from .._native import core
from .._results.predictions import linear_predictions
from .samples import Samples

_PIECE_VALUES = 2**17  # of X, which stay in the cache between their copy and their product
_LINE_BYTES = 64  # of the cache: the least that is read of a column
_FREE_VECTORS = 32  # a product with no more costs about what reading X does


def predict_held_out(
    samples: Samples, targets: range, picks: list[Floats], scheduler: Scheduler
) -> Floats:
    """The mean that each row's folds predict, (n, T or K), from what `FoldWalk.pick` gave.

    Squared error's offset is not in it. Cox's risks are relative to the training rows' mean η.
    """
    data, folds = samples.problem.rows, samples.folds
    width = len(targets) * samples.problem.settings.n_vectors
    if data.outcome.traits.is_survival:
        links = _centred_links(samples, picks, scheduler)
    elif samples.keeps_links:
        links = [pick.reshape(width, -1).T for pick in picks]
    else:
        links = _links(samples, picks, scheduler)
        if data.offsets is not None and data.outcome.loss:
            offsets = data.offsets[:, targets.start : targets.start + width]
            links = [eta + offsets[rows] for eta, rows in zip(links, folds.tests, strict=True)]
    rows, means = np.concatenate(folds.tests), _mean(data, np.concatenate(links))
    held_out = np.full((len(data.Y), width), np.nan)
    if not folds.test_rows_twice():
        held_out[rows] = means
        return held_out
    held_out[rows] = 0
    np.add.at(held_out, rows, means / np.bincount(rows)[rows, None])
    return held_out


def explained(deviance: Floats, null: Floats) -> Floats:
    """Where the null fit is perfect, nothing is left to explain."""
    with np.errstate(all="ignore"):
        return np.where(null > 0, 1 - deviance / null, 0.0)


def total_deviance(data: Data, targets: range, means: Floats) -> Floats:
    """For each target, over the rows that have a prediction."""
    rows, family = np.flatnonzero(~np.isnan(means[:, 0])), data.outcome.traits
    Y, means = data.Y[rows, targets.start : targets.start + means.shape[1]], means[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if family.is_squared_error:
        return (weights @ (Y - means) ** 2).reshape(len(targets), -1).sum(axis=1)
    etas = family.link.eta(means).T.reshape(len(targets), 1, -1)
    losses = (data.outcome.loss_on(y, weights) for y in Y.T)
    return np.array([loss.scores(eta)[0, 0] for loss, eta in zip(losses, etas, strict=True)])


def _mean(data: Data, eta: Floats) -> Floats:
    means = data.outcome.traits.link.mean(eta)
    if data.outcome.n_vectors and (absent := np.isneginf(eta)).any():
        rest = 1 - core.ABSENT_PROBABILITY * absent.sum(axis=1, keepdims=True)
        return np.where(absent, core.ABSENT_PROBABILITY, means * rest)
    return means


def _models(samples: Samples, picks: list[Floats]) -> tuple[Floats, Floats]:
    """Each fold's coefficients in X's order, (folds, T or K, p), and its intercepts."""
    (_, settings, _, p, _), tests = samples.problem, samples.folds.tests
    K, both = settings.n_vectors, np.array(picks)
    intercepts = both[..., p * K :].reshape(len(tests), -1)
    coef = (
        both[..., : p * K].reshape(len(tests), -1, p, K).swapaxes(2, 3).reshape(len(tests), -1, p)
    )
    if settings.order is not None:
        coef = coef[..., np.argsort(settings.order)]
    return coef, intercepts


def _centred_links(samples: Samples, picks: list[Floats], scheduler: Scheduler) -> list[Floats]:
    """η on each fold's test rows, less its weighted mean on the training rows.

    Without an intercept, η has a level of its own in each fold, which would swamp the pooled risks.
    """
    from scipy.sparse import csr_array

    assert not samples.keeps_links
    data, (coef, _) = samples.problem.rows, _models(samples, picks)

    def by_fold(fold: int) -> Floats:
        scheduler.poll()
        train, test = (sample.rows for sample in samples.folds.split(fold))
        eta = linear_predictions(data.X, csr_array(coef[fold]), 0.0)
        if data.offsets is not None:
            eta += data.offsets
        weights = None if data.weights is None else data.weights[train]
        return eta[test] - np.average(eta[train, 0], weights=weights)

    return scheduler.map(by_fold, range(len(coef)))


def _links(samples: Samples, picks: list[Floats], scheduler: Scheduler) -> list[Floats]:
    """η on each fold's test rows, without the offset."""
    (_, _, n_rows, p, _), tests = samples.problem, samples.folds.tests
    X: Any = samples.problem.rows.X
    coef, intercepts = _models(samples, picks)
    is_array = isinstance(X, np.ndarray)
    height = _PIECE_VALUES // p + 64 if is_array else n_rows

    def by_fold(fold: int) -> Floats:
        parts = []
        for piece in split(len(tests[fold]), height):
            scheduler.poll()
            rows = tests[fold][piece.start : piece.stop]
            own = X.take(rows, axis=0) if is_array and X.flags.c_contiguous else X[rows, :]
            parts.append(linear_predictions(own, coef[fold], intercepts[fold]))
        return np.concatenate(parts)

    if not is_array or intercepts.size > _FREE_VECTORS or samples.folds.test_rows_twice():
        return scheduler.map(by_fold, range(len(tests)))
    # One pass over X serves all folds: each row keeps the prediction of its own.
    fold_of_row, eta = np.zeros(n_rows, np.intp), np.empty((n_rows, coef.shape[1]))
    for fold, rows in enumerate(tests):
        fold_of_row[rows] = fold
    coef = np.ascontiguousarray(coef)

    def by_rows(piece: range) -> None:
        scheduler.poll()
        own = slice(piece.start, piece.stop)
        if X.dtype == np.float64 and X.flags.c_contiguous:
            core.own_products(X[own], coef, fold_of_row[own], eta[own])
        else:
            every = (coef.reshape(-1, p) @ X[own].T).reshape(len(tests), -1, len(piece))
            eta[own] = every[fold_of_row[own], :, np.arange(len(piece))]

    if X.dtype == np.float64:
        height = 8 * _PIECE_VALUES // (p + intercepts.size) + 64
    else:  # the product makes a float64 copy of its piece
        height = _PIECE_VALUES // (p + intercepts.size) + _LINE_BYTES // X.itemsize
    scheduler.map(by_rows, split(n_rows, height))
    return [eta.take(rows, axis=0) + intercepts[fold] for fold, rows in enumerate(tests)]
