"""MCP and sparse-group paths: their workloads, their judge, and each solver's call.

`python -m benchmarks.penalties NAME` serves a solver, as `worker.py` does for the elastic net.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize

from .calls import MAX_WORKING_SETS, Answer
from .problem import Model, Problem
from .worker import serve
from .workloads import Synthetic

GAMMA, L1_SHARE = 3.0, 0.5


class PenalisedProblem(Problem):
    """Squared error with no intercept: under the sparse-group lasso if it has groups, or MCP."""

    @property
    def is_concave(self) -> bool:
        return self.model.group_size == 1

    def objective(self, solution: np.ndarray) -> np.ndarray:
        coef, alphas = solution[:, 0, :-1], self.alphas[:, None]
        loss = np.square(self._residuals(solution)).mean(axis=1) / 2
        if self.is_concave:
            size = np.minimum(abs(coef), GAMMA * alphas)
            return loss + (alphas * size - size**2 / (2 * GAMMA)).sum(axis=1)
        norms = np.sqrt(self.model.group_size) * self._norms(coef[:, None]).sum(axis=1)
        return loss + self.alphas * ((1 - L1_SHARE) * norms + L1_SHARE * abs(coef).sum(axis=1))

    def stationarity(self, solution: np.ndarray) -> np.ndarray:
        """MCP's squared distance of the gradient from the subdifferential, over y's variance."""
        coef, pull = solution[:, 0, :-1], self._pull(self._residuals(solution))
        slope = np.maximum(self.alphas[:, None] - abs(coef) / GAMMA, 0)
        distance = np.where(coef, pull - np.sign(coef) * slope, np.maximum(abs(pull) - slope, 0))
        return np.square(distance).sum(axis=1) / self.y.var()

    def lower_bound(self, solution: np.ndarray) -> np.ndarray:
        residuals = self._residuals(solution)
        norms = np.array(list(map(self.dual_norm, self._pull(residuals))))
        theta = residuals * np.minimum(self.alphas / norms, 1)[:, None]
        return (theta * (self.y - theta / 2)).mean(axis=1)

    def dual_norm(self, pull: np.ndarray) -> float:
        """The least alpha at which the sparse-group penalty bears these correlations."""
        groups = abs(pull).reshape(-1, size := self.model.group_size)

        def surplus(alpha: float) -> float:
            norms = np.linalg.norm(np.maximum(groups - alpha * L1_SHARE, 0), axis=1)
            return float(norms.max() - alpha * (1 - L1_SHARE) * np.sqrt(size))

        return float(optimize.brentq(surplus, 0, groups.max() / L1_SHARE, xtol=1e-300))

    def _residuals(self, solution: np.ndarray) -> np.ndarray:
        return self.y - solution[:, 0, :-1] @ self.X.T

    def _pull(self, residuals: np.ndarray) -> np.ndarray:
        return residuals @ self.X / len(self.y)


@dataclass(frozen=True)
class Penalised:
    source: Synthetic

    def problem(self, data: Path | None = None) -> PenalisedProblem:
        (X, y), plan = self.source.prepared(), self.source
        problem = PenalisedProblem.on_grid(X, y, plan.model, plan.eps, 1.0)
        assert isinstance(problem, PenalisedProblem)
        if problem.is_concave:
            return problem
        top = problem.dual_norm(y @ X / len(y))
        return replace(problem, alphas=problem.alphas * (top / problem.alphas[0]))


WORKLOADS = {
    "mcp-wide": Penalised(Synthetic(500, 20_000, k=30, eps=0.05, ar=0.5)),
    "mcp-tall": Penalised(Synthetic(10_000, 1_000, k=50, eps=0.01, ar=0.5)),
    "sparse-group": Penalised(
        Synthetic(500, 5_000, k=8, eps=0.05, ar=0.5, model=Model("gaussian", 10))
    ),
}


def solve_fastreg(fastreg: Any, problem: PenalisedProblem, mode: str, tol: float) -> Answer:
    options = {"penalty": fastreg.MCP(GAMMA)}
    if not problem.is_concave:
        groups = np.arange(problem.X.shape[1]) // problem.model.group_size
        options = {"penalty": fastreg.SparseGroup(L1_SHARE), "feature_groups": groups}
    path = fastreg.fit_path(
        problem.X, problem.y, alphas=problem.alphas, fit_intercept=False, tol=tol, n_jobs=1,
        **options,
    )  # fmt: skip
    return lambda: (path.coef, 0)


def solve_pycasso(pycasso: Any, problem: PenalisedProblem, mode: str, tol: float) -> Answer:
    solver = pycasso.Solver(
        problem.X, problem.y, problem.alphas, penalty="mcp", gamma=GAMMA, useintercept=False,
        standardize=False, type_gaussian=mode.removesuffix("-rows"), prec=tol, max_ite=100_000,
    )  # fmt: skip
    solver.train()
    return lambda: (solver.coef()["beta"], 0)


def solve_skglm(skglm: Any, problem: PenalisedProblem, mode: str, tol: float) -> Answer:
    X, y, (n, p), size = problem.X, problem.y, problem.X.shape, problem.model.group_size
    options = {"tol": tol, "fit_intercept": False, "max_iter": MAX_WORKING_SETS}
    if problem.is_concave:
        solver, datafit = skglm.solvers.AndersonCD(**options), skglm.datafits.Quadratic()
        penalty = skglm.penalties.MCPenalty(0.0, GAMMA)
    else:
        groups = np.arange(0, p + 1, size, dtype=np.int32), np.arange(p, dtype=np.int32)
        solver = skglm.solvers.GroupBCD(ws_strategy="fixpoint", **options)
        datafit = skglm.datafits.QuadraticGroup(*groups)
        weights = np.full(p // size, (1 - L1_SHARE) * np.sqrt(size)), np.full(p, L1_SHARE)
        penalty = skglm.penalties.WeightedL1GroupL2(0.0, *weights, *groups)
    w, eta, path = np.zeros(p), np.zeros(n), np.zeros((len(problem.alphas), p))
    for row, alpha in zip(path, problem.alphas, strict=True):
        penalty.alpha = alpha
        solver.solve(X, y, datafit, penalty, w, eta)  # in place, so the next one starts warm
        row[:] = w
    return lambda: (path, 0)


CALLS = {
    "fastreg": ("fastreg", solve_fastreg),
    "pycasso": ("pycasso", solve_pycasso),
    "skglm": ("skglm", solve_skglm),
}

if __name__ == "__main__":
    serve(sys.argv[1], CALLS, PenalisedProblem)
