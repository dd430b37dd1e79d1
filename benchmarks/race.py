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

from .polish import polish
from .problem import Problem
from .solvers import REQUIRED, Solver, WorkerError, can_fit
from .timing import BUDGET_SECONDS, best_reported_time
from .worker import BURST_SECONDS
from .workloads import AbsentError, Workload

# Both are relative to the null objective.
ACCURACY = 1e-6
OPTIMUM_GAP = ACCURACY / 100

OPTIMUM_CAP_SECONDS = 60.0
MAX_DIGITS = 16
MAX_ROUNDS = round(BUDGET_SECONDS / BURST_SECONDS)  # a short call's round is a whole burst

# A peer is given up after this many times the fastest peer's time, plus these seconds.
PATIENCE, PATIENCE_SECONDS = 2.5, 0.5


@dataclass(frozen=True)
class Run:
    """How a solver was set, and what came of it."""

    mode: str
    digits: int
    seconds: float
    cost: float  # the seconds less any wait for a core, by which modes and peers are judged
    excess: float  # the worst distance to the optimum, relative to the null objective


class Race:
    """Runs solvers on one workload at a time, and remembers what is slow to find."""

    def __init__(self, solvers: dict[str, Solver], cache: pytest.Cache, data: Path | None) -> None:
        self.solvers = solvers
        self._cache = cache
        self._data = data
        self._workload: Workload | None = None
        self._fastest_peer = math.inf  # its seconds, on the current workload
        self._scratch = Path(tempfile.mkdtemp(prefix="fastreg-race-"))
        self._folder = Path(tempfile.mkdtemp(dir=self._scratch))

    def load(self, workload: Workload) -> Problem:
        """Make `workload` the current one."""
        if workload != self._workload:
            self._problem = workload.problem(self._data)
            self._workload = workload
            self._fastest_peer = math.inf
            shutil.rmtree(self._folder)
            self._folder = Path(tempfile.mkdtemp(dir=self._scratch))
            self._problem.write(self._folder)
        return self._problem

    @property
    def patience(self) -> float:
        """The seconds after which a peer is far behind the fastest so far."""
        return PATIENCE * self._fastest_peer + PATIENCE_SECONDS

    def time(
        self,
        benchmark: BenchmarkFixture,
        name: str,
        cap: float,
        digits: int | None = None,
        max_rounds: int = MAX_ROUNDS,
    ) -> dict[str, Any]:
        """A solver's figures at equal accuracy, or else at `digits`, within `cap` seconds."""
        solver = self._installed(name)
        if digits is not None:
            run = self._run(solver, solver.modes(self._problem)[0], digits, cap)
        elif name == "fastreg":  # it changes from run to run, though its version does not
            run = self._calibrate(solver, cap)
        else:
            run, cap = self._calibrate_once(solver, cap)
        if run is None:
            benchmark.skipped = True
            return {"over": cap}
        first = [run.seconds]  # that run counts as a round, so a slow solver runs only once
        seconds = best_reported_time(
            benchmark,
            lambda: first.pop() if first else solver.solve(self._folder, run.mode, run.digits),
            max_rounds,
        )
        if name != "fastreg":
            self._fastest_peer = min(self._fastest_peer, seconds, run.cost)
        return asdict(run) | {"seconds": seconds, "version": solver.version}

    def close(self) -> None:
        for solver in self.solvers.values():
            solver.stop()
        shutil.rmtree(self._scratch)

    def _installed(self, name: str) -> Solver:
        if self.solvers[name].version is None:
            raise (WorkerError if name in REQUIRED else AbsentError)(f"{name} is not installed")
        return self.solvers[name]

    def _calibrate_once(self, solver: Solver, cap: float) -> tuple[Run | None, float]:
        """A fresh run at the remembered setting, and the cap that held."""
        key = self._key(f"{solver.name}-{solver.version}")
        known = self._cache.get(key, {"over": 0})
        if "digits" in known:
            return self._run(solver, known["mode"], known["digits"], cap), cap
        if known["over"] > 0.6 * cap:  # the cap moves with the fastest peer's time
            return None, known["over"]
        run = self._calibrate(solver, cap)
        self._cache.set(key, {"mode": run.mode, "digits": run.digits} if run else {"over": cap})
        return run, cap

    def _calibrate(self, solver: Solver, cap: float) -> Run | None:
        """The quickest accurate run over the solver's modes, or None if all pass the cap."""
        runs, digits, too_few = [], solver.usual_digits, 0
        for mode in solver.modes(self._problem):
            if run := self._loosest_accurate(solver, mode, cap, digits, too_few):
                runs.append(run)
                cap = min(cap, 1 + 2 * run.cost)  # a slower mode need not finish
                digits, too_few = run.digits, max(run.digits - 2, 0)  # modes agree within a digit
        return min(runs, key=lambda run: run.cost, default=None)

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
        cost = min(seconds, solver.cpu)
        excess = np.max(self._problem.objective(self._solution(solver)) - optimum)
        return Run(mode, digits, seconds, cost, float(excess) / self._problem.null_objective)

    def _optimum(self) -> np.ndarray:
        key = self._key("optimum")
        if (optimum := self._cache.get(key, None)) is None:
            self._cache.set(key, optimum := self._find_optimum())
        return np.array(optimum)

    def _find_optimum(self) -> list[float]:
        """The least objectives of tight runs. The duality gap vouches for them, not the solver."""
        problem = self._problem
        upper, lower = np.full_like(problem.alphas, np.inf), np.zeros_like(problem.alphas)
        # Squared error needs no polish, groups would need another, and text's support is too large.
        model = problem.model
        polished = "gaussian" not in model.family and model.group_size == 1 and not model.cold
        for solver in self.solvers.values():
            if not (can_fit(solver.name, problem.model) and solver.version):
                continue
            digits = solver.usual_digits + 2 if polished else solver.tight_digits
            try:
                solver.solve(self._folder, solver.modes(problem)[0], digits, OPTIMUM_CAP_SECONDS)
                solution = self._solution(solver)
            except (TimeoutError, WorkerError):  # that is for the solver's own test to report
                continue
            if polished:
                solution = polish(problem, solution)
            upper = np.fmin(upper, problem.objective(solution))
            lower = np.fmax(lower, problem.lower_bound(solution))
            if np.max(upper - lower) <= OPTIMUM_GAP * problem.null_objective:
                return upper.tolist()
        pytest.fail(f"no solver certified the optimum: the gap is {np.max(upper - lower):.1e}")

    def _solution(self, solver: Solver) -> np.ndarray:
        problem = self._problem
        solution = solver.solution().reshape(-1, problem.family.width, problem.X.shape[1] + 1)
        if len(solution) != len(problem.alphas):
            raise WorkerError(f"{solver.name} ended the path early")
        if not np.isfinite(solution).all():
            raise WorkerError(f"{solver.name} gave coefficients that are not finite")
        return solution

    def _key(self, what: str) -> str:
        # alpha_max depends on X and y, so a change to the data changes the key.
        problem, alphas = self._problem, self._problem.alphas
        grid = f"{alphas[0]:.9e} {alphas[-1]:.9e} {len(alphas)}"
        identity = f"{problem.model.name} {problem.X.shape} {problem.l1_ratio} {grid}"
        return f"fastreg/{hashlib.sha256(identity.encode()).hexdigest()[:16]}/{what}"
