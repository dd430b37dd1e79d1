"""Time and peak extra memory at ten times the size, one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg

from . import memory
from .report import Figure, Figures, at_most, milliseconds, number, ratio, table
from .timing import best_time, reported_clock
from .workloads import MANY_TALL, Synthetic

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("one_thread"), reported_clock]

SCALES = {"base": 1, "tenfold": 10}
LIMIT = 12  # about tenfold, with room for the larger case to fall out of the cache


def _path(workload: Synthetic, **options: object) -> partial[object]:
    return partial(fastreg.fit_path, *workload.prepared(), eps=workload.eps, **options)


GROWING: dict[str, Callable[[int], partial[object]]] = {
    "rows": lambda scale: _path(Synthetic(20_000 * scale, 200, k=20, ar=0.8)),
    "columns": lambda scale: _path(
        Synthetic(500, 10_000 * scale, k=30, eps=1e-2), max_features=200
    ),
    "non-zeros": lambda scale: _path(
        Synthetic(10_000, 50_000, k=200, eps=5e-2, density=2e-3 * scale), max_features=2_000
    ),
    "targets": lambda scale: partial(fastreg.fit_paths, *MANY_TALL.targets(200 * scale)),
}
CELLS = [(name, size) for name in GROWING for size in SCALES]


def test_growth(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    call = partial(GROWING[row](SCALES[column]), n_jobs=1)
    figure["seconds"] = best_time(benchmark, call)
    figure["bytes"] = memory.measure(call)["bytes"]


def report(figures: Figures) -> Iterator[str]:
    header = ["tenfold", "ms", "then", "ratio", "limit", "MB", "then", "ratio", "limit"]
    yield from table(header, _rows(figures))


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        base, tenfold = (row.get(size, {}) for size in SCALES)
        cells = [name]
        for key, show in (("seconds", milliseconds), ("bytes", _megabytes)):
            value = ratio(tenfold, base, key)
            cells += [show(base), show(tenfold), number(value, "x"), at_most(value, LIMIT, "x")]
        yield cells


def _megabytes(figure: Figure) -> str:
    return number(figure["bytes"] / 1e6) if "bytes" in figure else ""
