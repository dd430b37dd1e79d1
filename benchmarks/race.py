"""The race at equal accuracy.

Tolerances mean different things to different solvers. So each runs at the loosest power of ten
that keeps its objective, recomputed from its coefficients, near the optimum at every alpha.
"""

from __future__ import annotations

import hashlib
import math
import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .problem import Problem
from .solvers import REQUIRED, Solver, WorkerError
from .timing import best_reported_time
from .workloads import AbsentError, Workload

# Both are relative to the null objective.
ACCURACY = 1e-6
OPTIMUM_GAP = ACCURACY / 100

OPTIMUM_CAP_SECONDS = 60.0
MAX_DIGITS = 16


@dataclass(frozen=True)
class Run:
    """How a solver was set, and what came of it."""

    mode: str
    digits: int
    seconds: float
    excess: float  # the worst distance to the optimum, relative to the null objective


class Race:
    """Runs solvers on one workload at a time, and remembers what is slow to find."""

    def __init__(self, solvers: dict[str, Solver], cache: pytest.Cache, data: Path | None) -> None:
        self.solvers = solvers
        self._cache = cache
        self._data = data
        self._workload: Workload | None = None
        self._scratch = Path(tempfile.mkdtemp(prefix="fastreg-race-"))
        self._folder = Path(tempfile.mkdtemp(dir=self._scratch))

    def load(self, workload: Workload) -> Problem:
        """Make `workload` the current one."""
        if workload != self._workload:
            self._problem = workload.problem(self._data)
            self._workload = workload
            shutil.rmtree(self._folder)
            self._folder = Path(tempfile.mkdtemp(dir=self._scratch))
            self._problem.write(self._folder)
        return self._problem

    def time(
        self,
        benchmark: BenchmarkFixture,
        name: str,
        cap: float,
        digits: int | None = None,
        max_rounds: int = 100,
    ) -> dict[str, Any]:
        """A solver's figures at equal accuracy, or else at `digits`, within `cap` seconds."""
        solver = self._installed(name)
        if digits is not None:
            run = self._run(solver, solver.modes(self._problem)[0], digits, cap)
        elif name == "fastreg":  # it changes from run to run, though its version does not
            run = self._calibrate(solver, cap)
        else:
            run = self._calibrate_once(solver, cap)
        if run is None:
            benchmark.skipped = True
            return {"over": cap}
        seconds = best_reported_time(
            benchmark, lambda: solver.solve(self._folder, run.mode, run.digits), max_rounds
        )
        return asdict(run) | {"seconds": seconds, "version": solver.version}

    def close(self) -> None:
        for solver in self.solvers.values():
            solver.stop()
        shutil.rmtree(self._scratch)

    def _installed(self, name: str) -> Solver:
        if self.solvers[name].version is None:
            raise (WorkerError if name in REQUIRED else AbsentError)(f"{name} is not installed")
        return self.solvers[name]

    def _calibrate_once(self, solver: Solver, cap: float) -> Run | None:
        key = self._key(f"{solver.name}-{solver.version}")
        known = self._cache.get(key, {"over": 0})
        if known.get("over", math.inf) < cap:
            run = self._calibrate(solver, cap)
            self._cache.set(key, known := asdict(run) if run else {"over": cap})
        return Run(**known) if known.get("seconds", math.inf) <= cap else None

    def _calibrate(self, solver: Solver, cap: float) -> Run | None:
        """The quickest accurate run over the solver's modes, or None if all pass the cap."""
        runs, digits, too_few = [], solver.usual_digits, 0
        for mode in solver.modes(self._problem):
            if run := self._loosest_accurate(solver, mode, cap, digits, too_few):
                runs.append(run)
                cap = min(cap, 1 + 2 * run.seconds)  # a slower mode need not finish
                digits, too_few = run.digits, max(run.digits - 2, 0)  # modes agree within a digit
        return min(runs, key=lambda run: run.seconds, default=None)

    def _loosest_accurate(
        self, solver: Solver, mode: str, cap: float, digits: int, too_few: int
    ) -> Run | None:
        """Close in from `digits`: by single digits, or by halves after passing the cap."""
        loosest, enough = None, MAX_DIGITS + 1
        while too_few < digits < enough:
            run = self._run(solver, mode, digits, cap)
            if run is None:
                enough, digits = digits, (too_few + digits) // 2
            elif run.excess > ACCURACY:
                too_few, digits = digits, digits + 1
            else:
                loosest, enough, digits = run, digits, digits - 1
        assert too_few < MAX_DIGITS, f"{solver.name} ({mode}) misses at every tolerance"
        return loosest

    def _run(self, solver: Solver, mode: str, digits: int, cap: float) -> Run | None:
        optimum = self._optimum()
        try:
            seconds = solver.solve(self._folder, mode, digits, cap)
        except TimeoutError:
            return None
        excess = np.max(self._problem.objective(self._coefficients(solver)) - optimum)
        return Run(mode, digits, seconds, float(excess) / self._problem.null_objective)

    def _optimum(self) -> np.ndarray:
        key = self._key("optimum")
        if (optimum := self._cache.get(key, None)) is None:
            self._cache.set(key, optimum := self._find_optimum())
        return np.array(optimum)

    def _find_optimum(self) -> list[float]:
        """The least objectives of tight runs. The duality gap vouches for them, not the solver."""
        problem = self._problem
        upper, lower = np.full_like(problem.alphas, np.inf), np.zeros_like(problem.alphas)
        for solver in (solver for solver in self.solvers.values() if solver.version):
            mode = solver.modes(problem)[0]
            try:
                solver.solve(self._folder, mode, solver.tight_digits, OPTIMUM_CAP_SECONDS)
            except (TimeoutError, WorkerError):  # that is for the solver's own test to report
                continue
            coef = self._coefficients(solver)
            upper = np.fmin(upper, problem.objective(coef))
            lower = np.fmax(lower, problem.lower_bound(coef))
            if np.max(upper - lower) <= OPTIMUM_GAP * problem.null_objective:
                return upper.tolist()
        pytest.fail(f"no solver certified the optimum: the gap is {np.max(upper - lower):.1e}")

    def _coefficients(self, solver: Solver) -> np.ndarray:
        coef = solver.coefficients().reshape(-1, self._problem.X.shape[1])
        assert len(coef) == len(self._problem.alphas), f"{solver.name} ended the path early"
        assert np.isfinite(coef).all(), f"{solver.name} gave coefficients that are not finite"
        return coef

    def _key(self, what: str) -> str:
        # alpha_max depends on X and y, so a change to the data changes the key.
        identity = f"{self._workload} {self._problem.alphas[0]:.9e}"
        return f"fastreg/{hashlib.sha256(identity.encode()).hexdigest()[:16]}/{what}"
