"""The exact path and its estimators beside scikit-learn's, one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import pytest
import sklearn.linear_model
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg.linear_model

from .report import Figure, Figures, sklearn_table
from .timing import best_time, reported_clock
from .workloads import Synthetic

pytestmark = [
    reported_clock,
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

MODULES = {"fastreg": fastreg.linear_model, "sklearn": sklearn.linear_model}
DATA = {
    "100x10": Synthetic(100, 10, k=5, ar=0.5),
    "500x50": Synthetic(500, 50, k=10, ar=0.5),
    "5000x100": Synthetic(5_000, 100, k=20, ar=0.5),
    "100x2000": Synthetic(100, 2_000, k=10, ar=0.5),
    "400x5000": Synthetic(400, 5_000, k=30, ar=0.5),
}
NAMES = "lars_path", "LassoLarsIC", "LassoLarsCV"
CELLS = [(f"{name}-{data}", side) for data in DATA for name in NAMES for side in MODULES]
TARGET = 10


def call_of(row: str, column: str) -> Callable[[], object]:
    """The lasso's path, at the other defaults."""
    name, data = row.split("-")
    X, Y = DATA[data].targets(1)
    target, y = getattr(MODULES[column], name), Y[:, 0]
    if name == "lars_path":
        return partial(target, X, y, method="lasso")
    is_wide = X.shape[1] >= len(X)
    params = {"noise_variance": 0.1} if name == "LassoLarsIC" and is_wide else {}
    return partial(target(**params).fit, X, y)


def test_lars(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    figure["seconds"] = best_time(benchmark, call_of(row, column), budget=0.3)


def report(figures: Figures) -> Iterator[str]:
    yield from sklearn_table(figures, lambda name: TARGET)
