"""Huber and quantile paths at equal accuracy, one thread: ms (tolerance, mode)."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .problem import Problem
from .report import Figure, Figures
from .robust import HUBER, WORKLOADS
from .solvers import NAIVE, Solver
from .test_penalties import PenaltyRace, ratios
from .timing import reported_clock

RIVALS = ("skglm", "sklearn")
CELLS = [
    (row, column)
    for row, workload in WORKLOADS.items()
    for column in ("fastreg", "default", "skglm" if workload.model == HUBER else "sklearn")
]


class RobustSolver(Solver):
    def modes(self, problem: Problem) -> tuple[str, ...]:
        return ("highs", "highs-ipm") if self.name == "sklearn" else NAIVE


@pytest.fixture(scope="module")
def race(pytestconfig: pytest.Config) -> Iterator[PenaltyRace]:
    peers, own = pytestconfig.getoption("peers_python"), sys.executable
    usual = {"fastreg": (own, 4), "skglm": (peers, 4), "sklearn": (own, 1)}
    solvers: dict[str, Solver] = {
        name: RobustSolver(name, [python, "-m", "benchmarks.robust", name], digits, 13)
        for name, (python, digits) in usual.items()
    }
    race = PenaltyRace(solvers, pytestconfig.cache)
    yield race
    race.close()


@reported_clock
def test_robust(
    benchmark: BenchmarkFixture, race: PenaltyRace, figure: Figure, row: str, column: str
) -> None:
    figure |= race.time_column(benchmark, WORKLOADS[row], column)


def report(figures: Figures) -> Iterator[str]:
    yield from ratios(figures, RIVALS)
