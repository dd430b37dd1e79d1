"""Cold fits beside a short path to the same alpha, or scikit-learn, one thread: CPU ms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from types import ModuleType

from pytest_benchmark.fixture import BenchmarkFixture

import fastreg.linear_model

from . import pairs, test_estimators, work
from .cliffs import HEADER, Call, Cliff, beside_sklearn, cells, cold_lasso
from .report import Figure, Figures, milliseconds, table
from .workloads import BINOMIAL, COLD_DATA, TASKS, Synthetic, read_data_set

pytestmark = test_estimators.pytestmark

CAP_SECONDS, SKLEARN_CAP_SECONDS = 2.0, 20.0
PATH_POINTS, PATH_LIMIT = 30, 1.2
DEPTHS = (1e-2, 1e-4)

LARGE = COLD_DATA["wide"]
LARGE_PLANS = {
    "large+gaussian": LARGE,
    "large+binomial": replace(LARGE, model=BINOMIAL),
    "large+multigaussian": replace(LARGE, n=200, p=5_000, k=20, model=TASKS, tasks=3),
}
SHAPES = ("tall+{}", "square+{}", "wide+{}", "wide+{}+sparse", "wide+{}+groups", "tall+{}+groups")
NAMES = [shape.format(family) for shape in SHAPES for family in pairs.WIDTHS]
PLANS = {name: pairs.workload(name) for name in NAMES} | LARGE_PLANS


def _posed(plan: Synthetic, eps: float) -> tuple[object, object, float, dict[str, object]]:
    """X, y, the alpha at `eps * alpha_max`, and the options that `fit` and `fit_path` share."""
    X, y, options = pairs.arguments(plan)
    del options["alphas"], options["eps"]
    return X, y, eps * fastreg.fit_path(X, y, alphas=1, **options).alphas[0], options


def _fit(plan: Synthetic, eps: float) -> Call:
    X, y, alpha, options = _posed(plan, eps)
    return lambda: fastreg.fit(X, y, alpha, **options).coef


def _path(plan: Synthetic, eps: float) -> Call:
    X, y, _, options = _posed(plan, eps)
    return partial(fastreg.fit_path, X, y, alphas=PATH_POINTS, eps=eps, **options)


def _estimator(plan: Synthetic, eps: float) -> Call:
    X, y, alpha, _ = _posed(plan, eps)
    module, share = fastreg.linear_model, plan.l1_ratio
    if plan.model.family in ("binomial", "multinomial"):
        estimator = module.LogisticRegression(C=1 / (alpha * plan.n), l1_ratio=share, solver="saga")
    else:
        kind = module.MultiTaskElasticNet if plan.model == TASKS else module.ElasticNet
        estimator = kind(alpha, l1_ratio=share)
    return partial(estimator.fit, X, y)


def _small_sparse(outcome: str, module: ModuleType) -> Call:
    X, y = test_estimators.posed(test_estimators.DATA["sparse"], outcome)
    return partial(module.LogisticRegression().fit, X, y)


def _ratings(data: Path | None, module: ModuleType) -> Call:
    X, Y = read_data_set("we8there", data)
    return partial(module.LogisticRegressionCV().fit, X.tocsr(), Y[:, 0])


def _cliffs(data: Path | None = None) -> dict[str, Cliff]:
    return {
        f"{name}-{eps}": Cliff(
            partial(_fit, plan, eps), "path", partial(_path, plan, eps), PATH_LIMIT
        )
        for (name, plan), eps in product(PLANS.items(), DEPTHS)
    } | {
        "Lasso-float32": cold_lasso(Synthetic(3_300, 3_100, k=1_500, eps=5e-2), "float32"),
        "LogisticRegression": beside_sklearn(partial(_small_sparse, "two classes")),
        "LogisticRegression-classes": beside_sklearn(partial(_small_sparse, "classes")),
        "LogisticRegressionCV-we8there": beside_sklearn(partial(_ratings, data)),
    }


# The models that an estimator can fit with an L1 penalty. Each is to converge at its defaults.
ESTIMATORS = {
    f"estimator-{name}-{eps}": partial(_estimator, plan, eps)
    for (name, plan), eps in product(PLANS.items(), DEPTHS)
    if plan.model.name in ("gaussian", "binomial", "multinomial", "multigaussian")
}
CELLS = [*product(_cliffs(), ("fastreg", "yardstick")), *product(ESTIMATORS, ["fastreg"])]


def test_cold(
    benchmark: BenchmarkFixture, data: Path | None, figure: Figure, row: str, column: str
) -> None:
    if row in ESTIMATORS:
        figure |= work.measure(benchmark, ESTIMATORS[row](), CAP_SECONDS)
        return
    cliff = _cliffs(data)[row]
    build = cliff.ours if column == "fastreg" else cliff.theirs
    cap = SKLEARN_CAP_SECONDS if cliff.yardstick == "sklearn" else CAP_SECONDS
    figure |= work.measure(benchmark, build(), cap)


def report(figures: Figures) -> Iterator[str]:
    rows = (
        cells(name, row.get("fastreg", {}), cliff.yardstick, row.get("yardstick", {}), cliff.limit)
        for name, cliff in _cliffs().items()
        if (row := figures.get(name))
    )
    yield from table(HEADER, rows, labels=3)
    fits = {name: figures[name]["fastreg"] for name in ESTIMATORS if name in figures}
    missed = {name: fit for name, fit in fits.items() if not fit.get("converged")}
    yield ""
    yield f"estimators that converge at their defaults: {len(fits) - len(missed)} of {len(fits)}"
    for name, fit in missed.items():
        yield f"MISSED {name}: {milliseconds(fit)}"
