"""Throughput on one core and on two."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg

from .report import Figure, Figures, at_least, milliseconds, number, ratio, table
from .timing import best_time, reported_clock
from .workloads import CV_TALL, CV_WIDE, EQTL, MANY_TALL, SMALL, TALL, WIDE, read_data_set

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")

PROBLEMS = 1_000
CV_PATHS = 11  # ten folds and the whole data


@dataclass(frozen=True)
class Job:
    prepare: Callable[[Path | None], partial[object]]  # from the folder of real data
    paths: int
    target: float | None = 1.8  # one core's time over two cores'


def _eqtl(data: Path | None) -> partial[object]:
    X, Y = read_data_set(EQTL.name, data)
    return partial(fastreg.fit_paths, X, Y[:, :PROBLEMS], eps=EQTL.eps)


JOBS = {
    "many-tall": Job(lambda _: partial(fastreg.fit_paths, *MANY_TALL.targets(PROBLEMS)), PROBLEMS),
    "eqtl": Job(_eqtl, PROBLEMS),
    "batch": Job(lambda _: partial(fastreg.fit_batch, *SMALL.batch(PROBLEMS)), PROBLEMS),
    "cv-tall": Job(lambda _: partial(fastreg.cv_path, *CV_TALL.raw()), CV_PATHS),
    "cv-wide": Job(lambda _: partial(fastreg.cv_path, *CV_WIDE.raw()), CV_PATHS),
    "raw-tall": Job(lambda _: partial(fastreg.fit_path, *TALL.raw()), 1, target=None),
    "raw-wide": Job(lambda _: partial(fastreg.fit_path, *WIDE.raw()), 1, target=None),
}
CORES = {"one-core": 1, "two-cores": 2}
CELLS = [(name, cores) for name in JOBS for cores in CORES]


@lru_cache(maxsize=1)
def _call(name: str, data: Path | None) -> partial[object]:
    return JOBS[name].prepare(data)


@reported_clock
def test_threads(
    benchmark: BenchmarkFixture, data: Path | None, figure: Figure, row: str, column: str
) -> None:
    figure["seconds"] = best_time(benchmark, partial(_call(row, data), n_jobs=CORES[column]))
    figure["paths_per_second"] = JOBS[row].paths / figure["seconds"]


def report(figures: Figures) -> Iterator[str]:
    header = ["job", "one, ms", "two, ms", "one, paths/s", "two, paths/s", "ratio", "target"]
    yield from table(header, _rows(figures))


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        both = [row.get(cores, {}) for cores in CORES]
        rates = [number(figure.get("paths_per_second")) for figure in both]
        value = ratio(both[0], both[1])
        target = at_least(value, JOBS[name].target)
        yield [name, *map(milliseconds, both), *rates, number(value, "x"), target]
