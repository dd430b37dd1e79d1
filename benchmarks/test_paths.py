"""Single paths and cold fits at equal accuracy, one thread: ms (tolerance, mode)."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import geometric_mean, median

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .race import MAX_ROUNDS, Race
from .report import (
    Figure,
    Figures,
    Row,
    at_least,
    at_most,
    lead,
    milliseconds,
    number,
    ratio,
    table,
)
from .solvers import PEERS, can_fit
from .timing import best_time, reported_clock
from .workloads import SETS

CAP_SECONDS = 10.0
QUICK_ROUNDS = 2
DEFAULT, DEFAULT_DIGITS = "default", 6  # fastreg at its default tolerance
GRAM, GRAM_LIMIT = "gram", 1.15  # a bare X.T @ X, the floor for tall data

TARGETS = {  # the fastest peer's time over fastreg's
    "small": 8,
    "tall": 1,
    "square": 3,
    "wide": 11,
    "wide-correlated": 12,
    "wide-enet": 5,
    "leukemia": 15,
    "gasoline": 200,
    "wheat": 13,
    "ames": 18,
    "sparse": 4,
    "we8there": 7,
    "logistic-we8there": 6,
} | dict.fromkeys(SETS["cold"], 1)
WORKLOADS = {name: workload for paths in SETS.values() for name, workload in paths.items()}
DENSE = [name for name in SETS["gaussian"] if name not in ("sparse", "we8there")]

# The known winner runs first, so that the others can be given up early.
USUAL_ORDER = ("adelie", "glmnet", "glum", "celer", "skglm", "sklearn")
WINS = {
    "adelie": "tall wide wide-correlated wide-enet wheat logistic-small logistic-tall "
    "logistic-wide logistic-spam poisson-square group-wide group-powers group-logistic cox-wide",
    "glmnet": "small leukemia gasoline sparse we8there logistic-enet logistic-leukemia "
    "logistic-we8there tasks-wheat tasks-wide multinomial-digits multinomial-khan cox-flchain",
    "glum": "poisson-visits",
    "sklearn": "square ames",
}
FASTEST = {name: peer for peer, names in WINS.items() for name in names.split()}


def _columns(name: str) -> list[str]:
    first = FASTEST.get(name, "sklearn" if "logistic" in name else "skglm")
    order = sorted(USUAL_ORDER, key=lambda peer: peer != first)
    peers = [peer for peer in order if can_fit(peer, WORKLOADS[name].model)]
    return ["fastreg", DEFAULT, *([GRAM] if name == "tall" else []), *peers]


CELLS = [(name, column) for name in WORKLOADS for column in _columns(name)]
OUTSIDERS = {(name, peer) for name in FASTEST for peer in PEERS if peer != FASTEST[name]}


@reported_clock
@pytest.mark.usefixtures("one_thread")
def test_path(
    benchmark: BenchmarkFixture,
    pytestconfig: pytest.Config,
    race: Race,
    figure: Figure,
    row: str,
    column: str,
) -> None:
    X = race.load(WORKLOADS[row]).X
    cap = pytestconfig.getoption("cap") or min(CAP_SECONDS, race.patience)
    rounds = QUICK_ROUNDS if pytestconfig.getoption("quick") else MAX_ROUNDS
    if column == GRAM:
        figure["seconds"] = best_time(benchmark, lambda: X.T @ X)
    elif column == DEFAULT:
        figure |= race.time(benchmark, "fastreg", cap, DEFAULT_DIGITS, rounds)
    else:
        figure |= race.time(benchmark, column, cap, max_rounds=rounds)


def report(figures: Figures) -> Iterator[str]:
    for title, names in SETS.items():
        if rows := {name: figures[name] for name in names if name in figures}:
            yield from _report_set(title, rows)
            yield ""

    tall = figures.get("tall", {})
    if share := ratio(tall.get("fastreg"), tall.get(GRAM)):
        yield (
            f"tall: a bare X.T @ X takes {milliseconds(tall[GRAM])} ms, and fastreg "
            f"{number(share, 'x')} that (limit: {at_most(share, GRAM_LIMIT, 'x')})"
        )


def _report_set(title: str, rows: Figures) -> Iterator[str]:
    peers = [peer for peer in PEERS if any(peer in row for row in rows.values())]
    header = [title, *peers, "fastreg", "at its default", "fastest peer"]
    header += ["ratio", "target", "at default"]
    yield from table(header, (_cells(name, row, peers) for name, row in rows.items()))
    yield ""

    leads = {name: value for name, row in rows.items() if (value := lead(row, PEERS)[1])}
    for kind, names in (("dense workloads", DENSE), ("workloads", list(SETS[title]))):
        if values := [leads[name] for name in names if name in leads]:
            mean = number(geometric_mean(values), "x")
            yield f"geometric mean over {len(values)} of the {len(names)} {kind}: {mean}"
    if leads:
        worst = min(leads, key=leads.__getitem__)
        yield f"median: {number(median(leads.values()), 'x')}"
        yield f"worst: {number(leads[worst], 'x')} ({worst})"
    if defaults := {name: value for name, row in rows.items() if (value := _at_default(row))}:
        worst, mean = min(defaults, key=defaults.__getitem__), geometric_mean(defaults.values())
        yield (
            f"at the default tol, over {len(defaults)}: geometric mean {number(mean, 'x')}, "
            f"worst {number(defaults[worst], 'x')} ({worst})"
        )


def _at_default(row: Row) -> float | None:
    """The fastest peer's time over that of fastreg at its default tolerance."""
    return ratio(row.get(lead(row, PEERS)[0]), row.get(DEFAULT))


def _cells(name: str, row: Row, peers: list[str]) -> list[str]:
    times = [milliseconds(row.get(column)) for column in (*peers, "fastreg", DEFAULT)]
    fastest, value = lead(row, PEERS)
    target = at_least(value, TARGETS.get(name))
    return [name, *times, fastest, number(value, "x"), target, number(_at_default(row), "x")]
