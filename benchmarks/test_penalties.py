"""MCP and sparse-group paths at equal accuracy, one thread: ms (tolerance, mode).

MCP has no one optimum, so its accuracy is stationarity, and the objectives are given beside it.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .penalties import WORKLOADS, PenalisedProblem
from .problem import Problem
from .race import OPTIMUM_GAP, Race, Run
from .report import Figure, Figures, Row, at_least, lead, milliseconds, number, table
from .solvers import NAIVE, Solver
from .timing import reported_clock
from .workloads import Workload

CAP_SECONDS, TARGET, DEFAULT_DIGITS = 10.0, 5, 6
RIVALS = ("pycasso", "skglm")
COLUMNS = (*RIVALS, "fastreg", "default")
CELLS = [
    (row, column)
    for row in WORKLOADS
    for column in ("fastreg", "default", *RIVALS)
    if (row, column) != ("sparse-group", "pycasso")
]


class PenaltySolver(Solver):
    def modes(self, problem: Problem) -> tuple[str, ...]:
        if self.name != "pycasso":
            return NAIVE
        n, p = problem.X.shape
        return ("naive-rows", "covariance-rows")[: 1 + (n >= p)]


class PenaltyRace(Race):
    _problem: PenalisedProblem

    def __init__(self, solvers: dict[str, Solver], cache: pytest.Cache) -> None:
        super().__init__(solvers, cache, None)
        # By solver, mode and digits: the mean along the path, relative to the null objective.
        self.objectives: dict[tuple[str, str, int], float] = {}

    def _run(self, solver: Solver, mode: str, digits: int, cap: float) -> Run | None:
        problem = self._problem
        optimum = None if problem.is_concave else self._optimum()
        try:
            seconds = solver.solve(self._folder, mode, digits, cap)
        except TimeoutError:
            return None
        cost, solution = min(seconds, solver.cpu), self._solution(solver)
        objectives = problem.objective(solution) / problem.null_objective
        self.objectives[solver.name, mode, digits] = float(objectives.mean())
        if optimum is None:
            excess = problem.stationarity(solution)
        else:
            excess = objectives - optimum / problem.null_objective
        return Run(mode, digits, seconds, cost, float(excess.max()))

    def _find_optimum(self) -> list[float]:
        """The gap, recomputed in NumPy, vouches for it."""
        problem, solver = self._problem, self.solvers["fastreg"]
        solver.solve(self._folder, NAIVE[0], solver.tight_digits)
        upper = problem.objective(solution := self._solution(solver))
        assert np.max(upper - problem.lower_bound(solution)) <= OPTIMUM_GAP * problem.null_objective
        return list(upper)

    def time_column(self, benchmark: BenchmarkFixture, workload: Workload, column: str) -> Figure:
        self.load(workload)
        name, digits = ("fastreg", DEFAULT_DIGITS) if column == "default" else (column, None)
        figure = self.time(benchmark, name, CAP_SECONDS, digits)
        if "seconds" in figure:
            figure["objective"] = self.objectives[name, figure["mode"], figure["digits"]]
        return figure

    def _key(self, what: str) -> str:
        return super()._key(f"penalised-{what}")


@pytest.fixture(scope="module")
def race(pytestconfig: pytest.Config) -> Iterator[PenaltyRace]:
    peers = pytestconfig.getoption("peers_python")
    usual = {"fastreg": (sys.executable, 3), "pycasso": (peers, 7), "skglm": (peers, 4)}
    solvers: dict[str, Solver] = {
        name: PenaltySolver(name, [python, "-m", "benchmarks.penalties", name], digits, 10)
        for name, (python, digits) in usual.items()
    }
    race = PenaltyRace(solvers, pytestconfig.cache)
    yield race
    race.close()


@reported_clock
def test_penalty(
    benchmark: BenchmarkFixture, race: PenaltyRace, figure: Figure, row: str, column: str
) -> None:
    figure |= race.time_column(benchmark, WORKLOADS[row], column)


def report(figures: Figures) -> Iterator[str]:
    yield from ratios(figures, RIVALS)
    yield ""
    objectives = (
        [name, *(_objective(row.get(column, {})) for column in COLUMNS)]
        for name, row in figures.items()
    )
    yield from table(["mean objective / null", *COLUMNS], objectives)


def ratios(figures: Figures, rivals: tuple[str, ...]) -> Iterator[str]:
    header = ["path", *rivals, "fastreg", "at its default", "fastest peer", "ratio", "target"]
    yield from table(header, (_cells(name, row, rivals) for name, row in figures.items()))
    if leads := [value for row in figures.values() if (value := lead(row, rivals)[1])]:
        yield f"geometric mean over {len(leads)}: {number(geometric_mean(leads), 'x')}"


def _cells(name: str, row: Row, rivals: tuple[str, ...]) -> list[str]:
    fastest, value = lead(row, rivals)
    times = [milliseconds(row.get(column)) for column in (*rivals, "fastreg", "default")]
    return [name, *times, fastest, number(value, "x"), at_least(value, TARGET)]


def _objective(figure: Figure) -> str:
    return f"{figure['objective']:.7f}" if "objective" in figure else ""
