"""Serve one Python solver: `python -m benchmarks.worker NAME`. `worker.R` does so for glmnet.

A process of its own gives a solver its own environment, and lets a slow call be stopped.
The worker prints its solver's version, then answers each tab-separated line that it reads:

    load   FOLDER          read the problem in FOLDER                        prints "ok"
    solve  MODE  TOL  CAP  solve it, again and again if that is quick        prints the best seconds
    save   FILE            write the last solution as float64                prints "ok"

A worker may give up after CAP seconds of CPU, unless that is 0, and then prints "inf".
"""

from __future__ import annotations

import math
import os
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from .calls import CALLS, Answer
from .problem import Problem

BURST_SECONDS = 0.05  # a quick call repeats for this long, so that waking up does not count


def serve(name: str, calls: Mapping[str, Any] = CALLS, kind: type[Problem] = Problem) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a solver prints must not pass for a reply
    module_name, call = calls[name]
    solve = partial(call, import_module(module_name))
    warnings.simplefilter("ignore")  # accuracy is judged from the coefficients
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    print(getattr(import_module(name), "__version__", "unknown"), file=replies)

    for line in sys.stdin:
        reply: object = "ok"
        match line.rstrip("\n").split("\t"):
            case ["load", folder]:
                problem = kind.read(Path(folder))
                if name == "skglm":  # Numba compiles at the first call, which must not count
                    X, y, model = problem.X, problem.y, problem.model
                    solve(kind.on_grid(X, y, model, 0.7, problem.l1_ratio, 5), "naive", 1e-6)
            case ["solve", mode, tol, cap]:
                wants_rows = mode in ("liblinear", "saga") or mode.endswith("-rows")
                posed = _by_rows(problem) if wants_rows else problem
                reply, answer = _time(partial(solve, posed, mode, float(tol)), float(cap))
            case ["save", file]:
                _solution(problem, answer).tofile(file)
        print(reply, file=replies)


def _by_rows(problem: Problem) -> Problem:
    """For the solvers that would otherwise convert X on the clock."""
    X = problem.X
    return replace(problem, X=np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X.tocsr())


def _time(solve: Callable[[], Answer], cap: float) -> tuple[float, Answer | None]:
    """The best seconds and the answer. Giving up here spares a restart, and Numba's compiling."""
    times: list[float] = []
    while sum(times) < BURST_SECONDS:
        signal.setitimer(signal.ITIMER_PROF, cap)
        start = perf_counter()
        try:
            answer = solve()
            times.append(perf_counter() - start)
            # Compiled code may swallow the interrupt, or turn it into another error.
            if _ran_out(cap):
                raise TimeoutError
        except BaseException:
            if not _ran_out(cap):
                raise
            return math.inf, None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return min(times), answer


def _ran_out(cap: float) -> bool:
    return cap > 0 and signal.getitimer(signal.ITIMER_PROF)[0] == 0


def _solution(problem: Problem, answer: Answer) -> np.ndarray:
    coef, intercept = answer()
    vectors = np.reshape(coef, (-1, problem.X.shape[1]))
    solution = np.empty((len(vectors), vectors.shape[1] + 1))
    solution[:, :-1], solution[:, -1] = vectors, np.ravel(intercept)
    return solution


if __name__ == "__main__":
    serve(sys.argv[1])
