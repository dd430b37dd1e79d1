"""Huber and quantile paths: their workloads, their judge, and each solver's call.

`python -m benchmarks.robust NAME` serves a solver, as `worker.py` does for the elastic net.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .calls import MAX_WORKING_SETS, Answer
from .families import FAMILIES, Family
from .problem import Matrix, Model, Problem
from .worker import serve
from .workloads import Synthetic

DELTA, LEVEL = 1.0, 0.8
HUBER, QUANTILE = Model("huber"), Model("quantile")


class RobustProblem(Problem):
    """A lasso with no intercept. Its loss is the most of θ·r - softness·θ²/2 over a range of θ."""

    is_concave = False

    @classmethod
    def on_grid(
        cls,
        X: Matrix,
        y: np.ndarray,
        model: Model,
        eps: float,
        l1_ratio: float,
        n_alphas: int = 100,
    ) -> RobustProblem:
        """A quantile's solution is not unique at alpha_max, so its grid starts lower."""
        top = abs(cls(X, y, np.ones(1), l1_ratio, model)._pull(y) @ X).max() / len(y)
        alphas = top * np.geomspace(1 if model == HUBER else 0.9, eps, n_alphas)
        return cls(X, y, alphas, l1_ratio, model)

    @cached_property
    def family(self) -> Family:
        """Only for the shape of a solution."""
        return FAMILIES["gaussian"](self.y)

    @cached_property
    def null_objective(self) -> float:
        return float(self._dual(self._pull(self.y), self.y))

    def objective(self, solution: np.ndarray) -> np.ndarray:
        residuals = self.y - (coef := solution[:, 0, :-1]) @ self.X.T
        return self._dual(self._pull(residuals), residuals) + self.alphas * abs(coef).sum(axis=1)

    def lower_bound(self, solution: np.ndarray) -> np.ndarray:
        theta = np.array(list(map(self._subgradient, solution[:, 0, :-1], self.alphas)))
        norms = abs(theta @ self.X).max(axis=1) / len(self.y)
        return self._dual(theta * np.minimum(self.alphas / norms, 1)[:, None], self.y)

    def _pull(self, residuals: np.ndarray) -> np.ndarray:
        return residuals.clip(-DELTA, DELTA) if self.model == HUBER else LEVEL - (residuals < 0)

    def _dual(self, theta: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        return (theta * (residuals - (self.model == HUBER) * theta / 2)).mean(axis=-1)

    def _subgradient(self, coef: np.ndarray, alpha: float) -> np.ndarray:
        """The rows at which the loss bends take up what the optimality conditions lack."""
        theta, used = self._pull(residuals := self.y - self.X @ coef), self.X[:, coef != 0]
        lacking = len(theta) * alpha * np.sign(coef[coef != 0]) - theta @ used
        if self.model == HUBER:
            inside = used[rows := abs(residuals) < DELTA]
            theta[rows] += inside @ np.linalg.solve(inside.T @ inside, lacking)
            return theta.clip(-DELTA, DELTA)
        rows = np.argsort(abs(residuals))[: used.shape[1]]
        theta[rows] += np.linalg.solve(used[rows].T, lacking)
        return theta.clip(LEVEL - 1, LEVEL)


@dataclass(frozen=True)
class HeavyTails:
    """A signal of deviation 2, plus Student's t with two degrees of freedom."""

    source: Synthetic
    model: Model

    def problem(self, data: Path | None = None) -> RobustProblem:
        (X, _), plan, rng = self.source.prepared(), self.source, np.random.default_rng(1)
        eta = X[:, rng.choice(plan.p, plan.k, replace=False)] @ rng.standard_normal(plan.k)
        y = 2 * eta / eta.std() + rng.standard_t(2, plan.n)
        return RobustProblem.on_grid(X, y, self.model, plan.eps, 1.0, plan.n_alphas)


WORKLOADS = {
    "huber-wide": HeavyTails(Synthetic(500, 5_000, k=20, eps=0.05, ar=0.5), HUBER),
    "huber-tall": HeavyTails(Synthetic(10_000, 200, k=30, eps=0.002, ar=0.5), HUBER),
    "quantile": HeavyTails(Synthetic(2_000, 100, k=10, eps=0.05, ar=0.5, n_alphas=10), QUANTILE),
}


def solve_fastreg(fastreg: Any, problem: RobustProblem, mode: str, tol: float) -> Answer:
    family = fastreg.Huber(DELTA) if problem.model == HUBER else fastreg.Quantile(LEVEL)
    path = fastreg.fit_path(
        problem.X, problem.y, family=family, alphas=problem.alphas, fit_intercept=False, tol=tol,
        n_jobs=1,
    )  # fmt: skip
    return lambda: (path.coef, 0)


def solve_skglm(skglm: Any, problem: RobustProblem, mode: str, tol: float) -> Answer:
    X, y, (n, p) = problem.X, problem.y, problem.X.shape
    solver = skglm.solvers.AndersonCD(tol=tol, fit_intercept=False, max_iter=MAX_WORKING_SETS)
    datafit, penalty = skglm.datafits.Huber(DELTA), skglm.penalties.L1(0.0)
    w, eta, path = np.zeros(p), np.zeros(n), np.zeros((len(problem.alphas), p))
    for row, alpha in zip(path, problem.alphas, strict=True):
        penalty.alpha = alpha
        solver.solve(X, y, datafit, penalty, w, eta)  # in place, so the next one starts warm
        row[:] = w
    return lambda: (path, 0)


def solve_sklearn(models: Any, problem: RobustProblem, mode: str, tol: float) -> Answer:
    """Its linear programs are solved to a vertex, whatever the tolerance."""
    options = {"quantile": LEVEL, "fit_intercept": False, "solver": mode}
    path = [
        models.QuantileRegressor(alpha=alpha, **options).fit(problem.X, problem.y).coef_
        for alpha in problem.alphas
    ]
    return lambda: (np.array(path), 0)


CALLS = {
    "fastreg": ("fastreg", solve_fastreg),
    "skglm": ("skglm", solve_skglm),
    "sklearn": ("sklearn.linear_model", solve_sklearn),
}

if __name__ == "__main__":
    serve(sys.argv[1], CALLS, RobustProblem)
