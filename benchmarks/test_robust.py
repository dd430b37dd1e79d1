"""Huber and quantile paths at equal accuracy, one thread: ms (tolerance, mode)."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from statistics import geometric_mean

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .problem import Problem
from .report import Figure, Figures, Row, at_least, lead, milliseconds, number, table
from .robust import HUBER, WORKLOADS
from .solvers import NAIVE, Solver
from .test_penalties import CAP_SECONDS, DEFAULT_DIGITS, TARGET, PenaltyRace
from .timing import reported_clock

RIVALS = ("skglm", "sklearn")
COLUMNS = (*RIVALS, "fastreg", "default")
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
    race.load(WORKLOADS[row])
    name, digits = ("fastreg", DEFAULT_DIGITS) if column == "default" else (column, None)
    figure |= race.time(benchmark, name, CAP_SECONDS, digits)


def report(figures: Figures) -> Iterator[str]:
    header = ["path", *RIVALS, "fastreg", "at its default", "ratio", "target"]
    yield from table(header, (_cells(name, row) for name, row in figures.items()))
    if leads := [value for row in figures.values() if (value := lead(row, RIVALS)[1])]:
        yield f"geometric mean over {len(leads)}: {number(geometric_mean(leads), 'x')}"


def _cells(name: str, row: Row) -> list[str]:
    times, value = [milliseconds(row.get(column)) for column in COLUMNS], lead(row, RIVALS)[1]
    return [name, *times, number(value, "x"), at_least(value, TARGET)]
