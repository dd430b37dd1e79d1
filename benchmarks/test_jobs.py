"""Whole jobs at default tolerances, one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from . import jobs
from .report import Figure, Figures, at_least, milliseconds, number, ratio, table
from .timing import best_time, reported_clock
from .workloads import CV_TALL, CV_WIDE, EQTL_TARGETS, LOO_TALL, TALL, WIDE

pytestmark = [
    reported_clock,
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


@dataclass(frozen=True)
class Job:
    prepare: Callable[[Path | None], jobs.Calls]  # from the folder of real data
    targets: dict[str, float | None]  # each rival's time over fastreg's
    paths: int | None = None


JOBS = {
    "raw-wide": Job(lambda _: jobs.raw_path(WIDE), {"sklearn": 50, "fastreg-prepared": 1 / 1.5}),
    "raw-tall": Job(lambda _: jobs.raw_path(TALL), {"sklearn": 1.3, "fastreg-prepared": None}),
    "one-fit": Job(lambda _: jobs.one_fit(), {"sklearn": 8}),
    "warm-refit": Job(lambda _: jobs.warm_refit(), {"sklearn": None, "fastreg-cold": None}),
    "eqtl": Job(jobs.eqtl, {"sklearn": 100}, paths=EQTL_TARGETS),
    "many-tall": Job(lambda _: jobs.many_tall(), {"sklearn": 5}, paths=jobs.MANY_TARGETS),
    "batch": Job(lambda _: jobs.batch(), {"sklearn": 200}, paths=jobs.BATCH_SIZE),
    "small-enet": Job(lambda _: jobs.small_elastic_net(), {"fastreg-lasso": 1 / 1.5}),
    "cv-tall": Job(lambda _: jobs.cross_validation(CV_TALL), {"sklearn": 6}),
    "cv-wide": Job(lambda _: jobs.cross_validation(CV_WIDE), {"sklearn": 25}),
    "ridge": Job(lambda _: jobs.ridge(), {"sklearn": 1.15}),
    "loo-tall": Job(lambda _: jobs.leave_one_out(LOO_TALL), {"sklearn": 35}),
    "loo-wide": Job(lambda _: jobs.leave_one_out(WIDE), {"sklearn": 3}),
    "rolling": Job(lambda _: jobs.rolling(), {"statsmodels": 20}),
    "add-10": Job(lambda _: jobs.online_add(10), {"sklearn": None, "fastreg-refit": None}),
    "add-100": Job(lambda _: jobs.online_add(100), {"sklearn": None, "fastreg-refit": None}),
    "add-1000": Job(lambda _: jobs.online_add(1_000), {"sklearn": None, "fastreg-refit": None}),
}
CELLS = [(name, side) for name, job in JOBS.items() for side in ("fastreg", *job.targets)]


@lru_cache(maxsize=1)
def _calls(name: str, data: Path | None) -> jobs.Calls:
    return JOBS[name].prepare(data)


def test_job(
    benchmark: BenchmarkFixture, data: Path | None, figure: Figure, row: str, column: str
) -> None:
    call = _calls(row, data)[column]
    figure["seconds"] = best_time(benchmark, call)
    if isinstance(call, jobs.OnSample):
        figure |= {"seconds": figure["seconds"] / call.share, "sampled": call.share}


def report(figures: Figures) -> Iterator[str]:
    header = ["job", "rival", "rival, ms", "fastreg, ms", "ratio", "target", "fastreg, paths/s"]
    yield from table(header, _rows(figures), labels=2)


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        ours, paths = row.get("fastreg", {}), JOBS[name].paths
        rate = number(paths / ours["seconds"]) if paths and "seconds" in ours else ""
        for rival, target in JOBS[name].targets.items():
            theirs = row.get(rival, {})
            label = f"{rival}, scaled from a sample" if "sampled" in theirs else rival
            value = ratio(theirs, ours)
            times = milliseconds(theirs), milliseconds(ours)
            yield [name, label, *times, number(value, "x"), at_least(value, target), rate]
