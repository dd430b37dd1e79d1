"""Four workloads of very many small problems. A solver returns a row of coefficients for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

import fastreg

from . import descent
from .workloads import Synthetic

ALPHA, WINDOW, COUNT = 0.05, 250, 20_000
STAINS = [[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]]  # haematoxylin, eosin, DAB


@dataclass(frozen=True)
class Small:
    ours: Callable[[], Any]  # at its default tolerance
    objectives: Callable[[np.ndarray], np.ndarray]
    numba: Callable[[float], np.ndarray] | None = None  # of a tolerance
    spams: tuple[np.ndarray, np.ndarray, float, bool] | None = None  # X, Y, weight, positive


def _coding(X: np.ndarray, Y: np.ndarray, weight: float, positive: bool) -> Small:
    """½‖y − Xw‖² + weight·‖w‖₁ for each column of Y"""
    bounds = (0, None) if positive else None

    def ours() -> Any:
        fit = fastreg.fit(X, Y, weight / len(X), fit_intercept=False, bounds=bounds, n_jobs=1)
        return fit.coef if positive else fit.sparse_coef

    def objectives(coef: np.ndarray) -> np.ndarray:
        return ((Y - X @ coef.T) ** 2).sum(axis=0) / 2 + weight * np.abs(coef).sum(axis=1)

    return Small(ours, objectives, spams=(X, Y, weight, positive))


def patches() -> Small:
    grey = load_sample_image("china.jpg").mean(axis=2)
    found = extract_patches_2d(grey, (8, 8), max_patches=2 * COUNT, random_state=0).reshape(-1, 64)
    found = found[found.std(axis=1) > 1e-9]
    found -= found.mean(axis=1, keepdims=True)
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    return _coding(found[:256].T, found[256 : 256 + COUNT].T, 0.15, False)


def pixels() -> Small:
    colours = load_sample_image("china.jpg").reshape(-1, 3)
    densities = -np.log((np.resize(colours, (1_000_000, 3)) + 1.0) / 256)
    return _coding(np.transpose(STAINS) / np.linalg.norm(STAINS, axis=1), densities.T, 0.01, True)


@njit
def _solve_each(solver, ys, p):
    w, coef = np.zeros(p + 1), np.empty((len(ys), p))
    for t, y in enumerate(ys):
        solver.solve(y, ALPHA, w)
        coef[t] = w[:p]
    return coef


def refits() -> Small:
    X, y = Synthetic(200, 50, k=10, ar=0.7).prepared()
    ys = y + 0.5 * np.random.default_rng(1).standard_normal((COUNT, len(y)))

    def objectives(coef: np.ndarray) -> np.ndarray:
        penalty = ALPHA * (np.abs(coef) / 2 + coef**2 / 4).sum(axis=1)
        return (ys - coef @ X.T).var(axis=1) / 2 + penalty

    def ours() -> np.ndarray:
        return _solve_each(fastreg.Solver(X, l1_ratio=0.5), ys, X.shape[1])

    return Small(ours, objectives, partial(descent.refits, X, ys, ALPHA, 0.5))


def rolling() -> Small:
    X, y = Synthetic(COUNT, 50, k=10, ar=0.7).prepared()
    X = np.ascontiguousarray(X)
    Xs, ys = sliding_window_view(X, WINDOW, axis=0), sliding_window_view(y, WINDOW)

    def objectives(coef: np.ndarray) -> np.ndarray:
        residuals = ys - np.einsum("tj,tji->ti", coef, Xs)
        return residuals.var(axis=1) / 2 + ALPHA * np.abs(coef).sum(axis=1)

    def ours() -> np.ndarray:
        return fastreg.online.rolling_lasso(X, y, WINDOW, ALPHA).coef[WINDOW - 1 :]

    return Small(ours, objectives, partial(descent.rolling, X, y, WINDOW, ALPHA))


WORKLOADS = {"patches": patches, "pixels": pixels, "refits": refits, "rolling": rolling}
