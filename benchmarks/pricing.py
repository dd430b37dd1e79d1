"""Three lassos of motor insurance, each from a frame with factors.

`python -m benchmarks.pricing SOLVER WORKLOAD DATA TOL SECONDS FILE` times one in a process of its
own, so that glum can have its own environment, and saves the seconds and the solution.
"""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

FILE = "belgium.csv.gz"
NUMBERS = ["ageph", "power", "agec"]
FACTORS = ["coverage", "sex", "fuel", "use", "fleet", "bm", "postcode"]


class Workload(NamedTuple):
    """`amount` per unit of `weight`, whose variance goes by this `power` of its mean."""

    amount: str
    weight: str
    power: float
    eps: float
    n_alphas: int


WORKLOADS = {
    "frequency": Workload("nclaims", "expo", 1.0, 0.002, 1),
    "severity": Workload("amount", "nclaims", 2.0, 0.01, 100),
    "premium": Workload("amount", "expo", 1.5, 0.003, 100),
}


@dataclass
class Pricing:
    frame: pd.DataFrame
    y: np.ndarray  # with a weighted mean of 1
    weights: np.ndarray
    power: float
    one_hot: sparse.csr_array
    alphas: np.ndarray

    def objectives(self, solution: np.ndarray) -> np.ndarray:
        """Half the mean deviance plus the penalty, for each row of coefficients and intercept."""
        return np.array(
            [
                self.loss(self.one_hot @ row[:-1] + row[-1]) + alpha * abs(row[:-1]).sum()
                for row, alpha in zip(solution, self.alphas, strict=True)
            ]
        )

    def loss(self, eta: np.ndarray | float) -> float:
        y, a, b = self.y, 2 - self.power, self.power - 1
        log_y = np.log(y, out=np.zeros_like(y), where=y > 0)
        rising = (np.exp(a * eta) - y**a) / a if a else eta - log_y
        falling = (y * np.exp(-b * eta) - y**a) / b if b else y * (log_y - eta)
        return float(np.average(rising + falling, weights=self.weights))


@cache
def pose(name: str, data: Path) -> Pricing:
    workload, table = WORKLOADS[name], pd.read_csv(data / FILE)
    table[NUMBERS] = (table[NUMBERS] - table[NUMBERS].mean()) / table[NUMBERS].std(ddof=0)
    table = table.astype(dict.fromkeys(FACTORS, "category"))
    table = table[table[workload.weight] > 0]
    frame, weights = table[NUMBERS + FACTORS], table[workload.weight].to_numpy(float)
    y = table[workload.amount].to_numpy() / weights
    y /= np.average(y, weights=weights)
    dummies = pd.get_dummies(frame[FACTORS], sparse=True, dtype=float).sparse.to_coo()
    one_hot = sparse.csr_array(sparse.hstack([frame[NUMBERS].to_numpy(), dummies]))
    top = abs(one_hot.T @ (weights * (y - 1))).max() / weights.sum()
    alphas = top * np.geomspace(workload.eps, 1, workload.n_alphas)[::-1]
    return Pricing(frame, y, weights, workload.power, one_hot, alphas)


def solve_fastreg(fastreg: Any, problem: Pricing, tol: float) -> np.ndarray:
    family = {1: "poisson", 2: "gamma"}.get(problem.power) or fastreg.Tweedie(problem.power)
    options = {"family": family, "sample_weight": problem.weights, "tol": tol}
    if len(problem.alphas) == 1:
        result = fastreg.fit(problem.frame, problem.y, problem.alphas[0], **options)
    else:
        result = fastreg.fit_path(problem.frame, problem.y, alphas=problem.alphas, **options)
    return np.c_[np.atleast_2d(result.coef), result.intercept]


def solve_glum(glum: Any, problem: Pricing, tol: float) -> np.ndarray:
    family = {1: "poisson", 2: "gamma"}.get(problem.power) or f"tweedie ({problem.power})"
    is_path = len(problem.alphas) > 1
    model = glum.GeneralizedLinearRegressor(
        family=family,
        link="log",
        l1_ratio=1,
        alpha=list(problem.alphas) if is_path else problem.alphas[0],
        alpha_search=is_path,
        gradient_tol=tol,
    ).fit(problem.frame, problem.y, sample_weight=problem.weights)
    if is_path:
        return np.c_[model.coef_path_, model.intercept_path_]
    return np.c_[model.coef_[None], model.intercept_]


SOLVERS = {"fastreg": solve_fastreg, "glum": solve_glum}


def main(solver: str, name: str, data: str, tol: str, seconds: str, file: str) -> None:
    """Repeat for about this many seconds, and at least once."""
    warnings.simplefilter("ignore")  # accuracy is judged from the coefficients
    module, problem, times = import_module(solver), pose(name, Path(data)), []
    while not times or sum(times) < float(seconds):
        start = perf_counter()
        solution = SOLVERS[solver](module, problem, float(tol))
        times.append(perf_counter() - start)
    np.savez(file, seconds=min(times), solution=solution, version=module.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
