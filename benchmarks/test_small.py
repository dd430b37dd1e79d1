"""Very many small problems, at equal accuracy, one thread."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from scipy import sparse

from .race import ACCURACY, MAX_DIGITS
from .report import Figure, Figures, at_least, milliseconds, number, ratio, table
from .small import WORKLOADS, Small
from .timing import best_reported_time, best_time, one_thread_environment, reported_clock
from .workloads import AbsentError

pytestmark = [reported_clock, pytest.mark.usefixtures("one_thread")]

RIVALS = {"patches": "spams", "pixels": "spams", "refits": "numba", "rolling": "numba"}
CELLS = [(name, side) for name, rival in RIVALS.items() for side in ("fastreg", rival)]
TARGET, BUDGET_SECONDS = 2.5, 1.5


@lru_cache(maxsize=1)
def _loaded(name: str) -> tuple[Small, np.ndarray, np.ndarray]:
    """The workload, our objectives, and the null ones."""
    small = WORKLOADS[name]()
    coef = sparse.csr_array(small.ours()).toarray()
    return small, small.objectives(coef), small.objectives(np.zeros_like(coef))


def _excesses(name: str, coef: np.ndarray) -> np.ndarray:
    """Over our objectives, relative to the null ones."""
    small, ours, null = _loaded(name)
    return (small.objectives(coef) - ours) / np.maximum(null, 1e-300)


def test_small(
    benchmark: BenchmarkFixture,
    pytestconfig: pytest.Config,
    tmp_path: Path,
    figure: Figure,
    row: str,
    column: str,
) -> None:
    small = _loaded(row)[0]
    if column == "fastreg":
        figure["seconds"] = best_time(benchmark, small.ours, BUDGET_SECONDS)
        return
    if column == "numba":
        for digits in range(1, MAX_DIGITS):
            if _excesses(row, coef := small.numba(10.0**-digits)).max() <= ACCURACY:
                break
        seconds = best_time(benchmark, partial(small.numba, 10.0**-digits), BUDGET_SECONDS)
        figure |= {"seconds": seconds, "digits": digits, "mode": "naive"}
    else:
        X, Y, *options = small.spams
        np.save(tmp_path / "X.npy", X)
        np.save(tmp_path / "Y.npy", Y)
        worker = Path(__file__).with_name("spams_worker.py")
        command = [pytestconfig.getoption("peers_python"), worker, tmp_path, *map(str, options)]
        figure["seconds"] = best_reported_time(benchmark, partial(_run, command), 5, BUDGET_SECONDS)
        coef = sparse.load_npz(tmp_path / "coef.npz").toarray()
    assert _excesses(row, coef).min() >= -ACCURACY


def _run(command: list[object]) -> float:
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread_environment())
    if "ModuleNotFoundError" in done.stderr:
        raise AbsentError("spams is not installed")
    assert not done.returncode, done.stderr
    return float(done.stdout)


def report(figures: Figures) -> Iterator[str]:
    both = {name: (row.get(RIVALS[name]), row.get("fastreg")) for name, row in figures.items()}
    ratios = {name: ratio(*pair) for name, pair in both.items()}
    rows = (
        [name, RIVALS[name], *map(milliseconds, both[name]), number(own, "x"), at_least(own, 1)]
        for name, own in ratios.items()
    )
    yield from table(["workload", "rival", "rival, ms", "fastreg, ms", "ratio", "target"], rows, 2)
    if known := [own for own in ratios.values() if own]:
        mean = geometric_mean(known)
        yield f"geometric mean: {number(mean, 'x')}, target {at_least(mean, TARGET)}"
