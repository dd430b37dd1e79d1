"""Each estimator at its defaults beside scikit-learn's, one thread."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pytest
import sklearn.linear_model
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg.linear_model

from .problem import Matrix
from .report import Figure, Figures, at_least, milliseconds, number, ratio, table
from .timing import best_time, reported_clock
from .workloads import SMALL, Synthetic

pytestmark = [
    reported_clock,
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

MODULES = {"fastreg": fastreg.linear_model, "sklearn": sklearn.linear_model}
DATA = {
    "small": SMALL,
    "tall": Synthetic(20_000, 200, k=20, ar=0.5),
    "wide": Synthetic(100, 2_000, k=10, ar=0.5),
    "sparse": Synthetic(1_000, 3_000, k=20, density=0.01),
}
CELLS = [
    (f"{name}-{data}", side)
    for data in DATA
    for name in fastreg.linear_model.__all__
    for side in MODULES
]


@lru_cache(maxsize=1)
def _data(name: str) -> tuple[Matrix, np.ndarray]:
    """As users hold it, but scaled so that the default alpha of 1 is a twentieth of alpha_max."""
    workload = DATA[name]
    X, y = workload.raw() if workload.density == 1 else workload.prepared()
    X = X if isinstance(X, np.ndarray) else X.tocsr()
    return X, y * (20 / fastreg.alpha_max(X, y))


def test_estimator(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    name, data = row.split("-")
    X, y = _data(data)
    target = getattr(MODULES[column], name)
    if name.endswith("_path"):  # these fit no intercept, so their users centre first
        X, y = X - X.mean(axis=0) if isinstance(X, np.ndarray) else X, y - y.mean()
        figure["seconds"] = best_time(benchmark, lambda: target(X, y))
    else:
        figure["seconds"] = best_time(benchmark, lambda: target().fit(X, y))


def report(figures: Figures) -> Iterator[str]:
    header = ["name", "data", "sklearn, ms", "fastreg, ms", "ratio", "target"]
    yield from table(header, _rows(figures), labels=2)


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        both = row.get("sklearn"), row.get("fastreg")
        value = ratio(*both)
        yield [*name.split("-"), *map(milliseconds, both), number(value, "x"), at_least(value, 1)]
