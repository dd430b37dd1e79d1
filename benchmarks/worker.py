"""Serve one Python solver: `python -m benchmarks.worker NAME`. `worker.R` does so for glmnet.

A process of its own gives a solver its own environment, and lets a slow call be stopped.
The worker prints its solver's version, then answers each tab-separated line that it reads:

    load   FOLDER     read the problem in FOLDER                             prints "ok"
    solve  MODE  TOL  solve it, again and again if that is quick             prints the best seconds
    save   FILE       write the last coefficients as (alphas, p) float64     prints "ok"
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from .problem import Problem

BURST_SECONDS = 0.05  # a quick call repeats for this long, so that waking up does not count
NO_LIMIT = 10**8  # iterations: only the tolerance may end a fit

# Each function makes the public call, and returns the off-the-clock step to dense coefficients.
Coefficients = Callable[[], np.ndarray]


def solve_fastreg(fastreg: Any, problem: Problem, mode: str, tol: float) -> Coefficients:
    path = fastreg.fit_path(
        problem.X,
        problem.y,
        l1_ratio=problem.l1_ratio,
        alphas=problem.alphas,
        fit_intercept=False,
        tol=tol,
        n_jobs=1,
    )
    return lambda: path.coef


def solve_sklearn(linear_model: Any, problem: Problem, mode: str, tol: float) -> Coefficients:
    _, coef, _ = linear_model.enet_path(
        problem.X,
        problem.y,
        l1_ratio=problem.l1_ratio,
        alphas=problem.alphas,
        precompute=mode == "gram",
        copy_X=False,
        tol=tol,
        max_iter=NO_LIMIT,
    )
    return lambda: coef.T


def solve_celer(celer: Any, problem: Problem, mode: str, tol: float) -> Coefficients:
    _, coef, _ = celer.celer_path(
        problem.X,
        problem.y,
        "lasso",
        l1_ratio=problem.l1_ratio,
        alphas=problem.alphas,
        prune=mode == "prune",
        tol=tol,
        max_iter=1_000,  # working sets, for each of which celer allocates a slot
    )
    return lambda: coef.T


def solve_adelie(adelie: Any, problem: Problem, mode: str, tol: float) -> Coefficients:
    X, y, n = problem.X, problem.y, len(problem.y)
    options = {
        "alpha": problem.l1_ratio,
        "lmda_path": problem.alphas,
        "tol": tol,
        "max_iters": NO_LIMIT,
        "early_exit": False,
        "progress_bar": False,
    }
    if mode == "naive":
        matrix = X if isinstance(X, np.ndarray) else adelie.matrix.sparse(X)
        state = adelie.grpnet(matrix, adelie.glm.gaussian(y), intercept=False, **options)
    else:
        gram = (X.T @ X).T / n if mode == "gram" else adelie.matrix.lazy_cov(X / np.sqrt(n))
        state = adelie.gaussian_cov(gram, X.T @ y / n, **options)
    return lambda: state.betas.toarray()


SOLVERS = {
    "fastreg": ("fastreg", solve_fastreg),
    "sklearn": ("sklearn.linear_model", solve_sklearn),
    "celer": ("celer", solve_celer),
    "adelie": ("adelie", solve_adelie),
}


def serve(name: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a solver prints must not pass for a reply
    module_name, solve = SOLVERS[name]
    module = import_module(module_name)
    warnings.simplefilter("ignore")  # accuracy is judged from the coefficients
    print(getattr(import_module(name), "__version__", "unknown"), file=replies)

    for line in sys.stdin:
        reply: object = "ok"
        match line.rstrip("\n").split("\t"):
            case ["load", folder]:
                problem = Problem.read(Path(folder))
            case ["solve", mode, tol]:
                times: list[float] = []
                while sum(times) < BURST_SECONDS:
                    start = perf_counter()
                    coefficients = solve(module, problem, mode, float(tol))
                    times.append(perf_counter() - start)
                reply = min(times)
            case ["save", file]:
                np.ascontiguousarray(coefficients(), dtype=np.float64).tofile(file)
        print(reply, file=replies)


if __name__ == "__main__":
    serve(sys.argv[1])
