"""Starting up in a fresh process, beyond importing NumPy and scipy.linalg."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

from pytest_benchmark.fixture import BenchmarkFixture

from .report import Figure, Figures, at_most, milliseconds, table
from .timing import ROOT, best_reported_time, reported_clock

LIMIT_MS = 50
SCRIPT = """
import time, numpy, scipy.linalg
rng = numpy.random.default_rng(0)
X, y = rng.standard_normal((100, 20)), rng.standard_normal(100)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
STEPS = {
    "import": "import fastreg",
    "import-and-fit": "import fastreg; fastreg.fit_path(X, y)",
}
CELLS = [(step, "fastreg") for step in STEPS]


@reported_clock
def test_import(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    command = [sys.executable, "-c", SCRIPT.format(STEPS[row])]
    figure["seconds"] = best_reported_time(
        benchmark, lambda: float(subprocess.check_output(command, cwd=ROOT)), max_rounds=5
    )


def report(figures: Figures) -> Iterator[str]:
    rows = (
        [step, milliseconds(figure), at_most(1e3 * figure.get("seconds", 0), LIMIT_MS, "")]
        for step, row in figures.items()
        for figure in row.values()
    )
    yield from table(["step", "ms", "limit"], rows)
