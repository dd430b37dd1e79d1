"""Each estimator at its defaults beside scikit-learn's, one thread."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pytest
import sklearn.linear_model
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg.linear_model

from .problem import Matrix
from .report import Figure, Figures, sklearn_table
from .timing import best_time, reported_clock
from .workloads import SMALL, Synthetic

pytestmark = [
    reported_clock,
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]

MODULES = {"fastreg": fastreg.linear_model, "sklearn": sklearn.linear_model}
DATA = {
    "small": SMALL,
    "tall": Synthetic(20_000, 200, k=20, ar=0.5),
    "wide": Synthetic(100, 2_000, k=10, ar=0.5),
    "sparse": Synthetic(1_000, 3_000, k=20, density=0.01),
}
# scikit-learn would take minutes on those to cross-validate classes or tasks.
SMALLER_DATA = {
    "small": Synthetic(100, 10, k=5, ar=0.5),
    "tall": Synthetic(2_000, 30, k=10, ar=0.5),
    "wide": Synthetic(40, 150, k=5, ar=0.5),
    "sparse": Synthetic(200, 150, k=10, density=0.05),
}
N_CLASSES, N_TASKS = 5, 3
L1 = {"l1_ratios": [1], "solver": "saga", "random_state": 0}


class Case(NamedTuple):
    name: str
    outcome: str = "numbers"
    params: dict[str, Any] | None = None
    data: dict[str, Synthetic] = DATA
    speedup: float = 1


SINGLE = "Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "Ridge", "RidgeCV"
CASES = {name: Case(name) for name in (*SINGLE, "lasso_path", "enet_path")} | {
    "LogisticRegression": Case("LogisticRegression", "two classes"),
    "LogisticRegression_classes": Case("LogisticRegression", "classes"),
    "LogisticRegressionCV": Case("LogisticRegressionCV", "two classes", None, SMALLER_DATA),
    "LogisticRegressionCV_classes": Case("LogisticRegressionCV", "classes", None, SMALLER_DATA),
    "LogisticRegressionCV_L1": Case("LogisticRegressionCV", "two classes", L1, SMALLER_DATA, 20),
    "LogisticRegressionCV_L1_classes": Case(
        "LogisticRegressionCV", "classes", L1, SMALLER_DATA, 20
    ),
    "PoissonRegressor": Case("PoissonRegressor", "counts"),
    "MultiTaskLasso": Case("MultiTaskLasso", "tasks"),
    "MultiTaskElasticNet": Case("MultiTaskElasticNet", "tasks"),
    "MultiTaskLassoCV": Case("MultiTaskLassoCV", "tasks", None, SMALLER_DATA),
    "MultiTaskElasticNetCV": Case("MultiTaskElasticNetCV", "tasks", None, SMALLER_DATA),
    "lasso_path_tasks": Case("lasso_path", "tasks", None, SMALLER_DATA),
}
CELLS = [(f"{case}-{data}", side) for data in DATA for case in CASES for side in MODULES]


@lru_cache(maxsize=2)
def _columns(workload: Synthetic) -> tuple[Matrix, np.ndarray]:
    """X as users hold it, and standardised signals with noise."""
    X, Y = workload.targets(N_CLASSES)
    return workload.raw()[0] if workload.density == 1 else X.tocsr(), Y


def posed(workload: Synthetic, outcome: str) -> tuple[Matrix, np.ndarray]:
    X, Y = _columns(workload)
    if outcome.endswith("classes"):
        return X, Y[:, 0] > 0 if outcome == "two classes" else Y.argmax(axis=1)
    if outcome == "counts":
        return X, np.random.default_rng(0).poisson(np.exp(Y[:, 0].clip(-4, 4)))
    # Scaled so that the default alpha of 1 is a twentieth of alpha_max.
    y, family = (Y[:, :N_TASKS], "multigaussian") if outcome == "tasks" else (Y[:, 0], "gaussian")
    y = y if workload.density < 1 else 3 * y + 10
    return X, y * (20 / fastreg.alpha_max(X, y, family=family))


def test_estimator(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    label, data = row.split("-")
    case = CASES[label]
    X, y = posed(case.data[data], case.outcome)
    target = getattr(MODULES[column], case.name)
    if case.name.endswith("_path"):  # these fit no intercept, so their users centre first
        X, y = X - X.mean(axis=0) if isinstance(X, np.ndarray) else X, y - y.mean(axis=0)
        call = partial(target, X, y)
    else:
        call = partial(target(**case.params or {}).fit, X, y)
    figure["seconds"] = best_time(benchmark, call, budget=0.15)


def report(figures: Figures) -> Iterator[str]:
    yield from sklearn_table(figures, lambda name: CASES[name].speedup)
