"""What each speed lever buys: the time without it over the time with all, one thread."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg
from fastreg._native.columns import without

from . import pricing
from .problem import Model, Problem
from .report import Figure, Figures, milliseconds, number, ratio, table
from .timing import best_time, reported_clock
from .workloads import GLM_PATHS, GROUP_PATHS, PATHS, POISSON, AbsentError, Real, Synthetic

pytestmark = [
    pytest.mark.long,
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore::fastreg.ConvergenceWarning"),
    reported_clock,
]


class Claims:
    """The one-hot matrix of the pricing workload for claim counts, without its weights."""

    def problem(self, data: Path | None) -> Problem:
        if data is None or not (data / pricing.FILE).exists():
            raise AbsentError(f"{pricing.FILE} is absent: name its folder with --data")
        posed = pricing.pose("frequency", data)
        return Problem.on_grid(posed.one_hot.tocsc(), posed.y, POISSON, 1e-2, 1.0)


WORKLOADS = PATHS | GLM_PATHS | GROUP_PATHS
WORKLOADS |= {
    "leukemia-near-ridge": Real("leukemia", eps=1e-4, l1_ratio=1e-3),
    "one-large-fit": Synthetic(4_000, 4_000, k=1_000, eps=2e-2, n_alphas=1),
    "claims": Claims(),
    "groups-of-100": Synthetic(200, 5_000, k=1, eps=2e-2, ar=0.5, model=Model("gaussian", 100)),
    "nearly-dense": Synthetic(500, 2_000, k=30, eps=1e-2, density=0.4),
}
# Each lever, and the workloads that it is meant for.
USES = {
    "warm start": ("small", "wide", "sparse"),
    "working set": ("wide", "leukemia", "sparse"),
    "skipping": ("wide", "leukemia", "sparse"),
    "shadow": ("wide", "leukemia"),
    "gram": ("small", "tall", "square"),
    "factors": ("claims",),
    "indicators": ("ames",),
    "newton": ("wide", "gasoline", "ames", "group-powers"),
    "prediction": ("small", "wide", "wheat", "we8there"),
    "settling": ("small",),
    "stale factor": ("wide-enet", "wheat"),
    "conjugate gradients": ("square", "multinomial-digits"),
    "momentum": ("we8there", "logistic-we8there", "text-lasso-0.01"),
    "lanes": ("we8there", "logistic-we8there"),
    "stages": ("wide-lasso-0.01", "text-logistic-0.001"),
    "dual": ("leukemia-near-ridge",),
    "stale hessian": ("logistic-wide", "poisson-square"),
    "block momentum": ("group-wide", "group-logistic", "tasks-wheat", "tasks-wide"),
    "fused passes": ("logistic-tall", "logistic-spam", "poisson-visits"),
    "single hessians": ("logistic-tall", "logistic-spam"),
    "garrote": ("group-wide", "group-logistic", "groups-of-100"),
    "sketch": ("one-large-fit",),
    "expansion": ("nearly-dense",),
}
ALL = "all"
CELLS = [
    (name, lever)
    for name in WORKLOADS
    for lever in (ALL, *USES)
    if any(name in names for use, names in USES.items() if lever in (ALL, use))
]


@lru_cache(maxsize=1)
def _problem(name: str, data: Path | None) -> Problem:
    return WORKLOADS[name].problem(data)


def test_lever(
    benchmark: BenchmarkFixture, data: Path | None, figure: Figure, row: str, column: str
) -> None:
    problem = _problem(row, data)
    options = {"alphas": problem.alphas, "l1_ratio": problem.l1_ratio}
    options |= {"family": problem.model.family, "fit_intercept": problem.model.has_intercept}
    if (size := problem.model.group_size) > 1:
        options["feature_groups"] = np.arange(problem.X.shape[1]) // size
    with without(*{column} - {ALL}):
        figure["seconds"] = best_time(
            benchmark, lambda: fastreg.fit_path(problem.X, problem.y, **options)
        )


def report(figures: Figures) -> Iterator[str]:
    rows = (
        [lever, name, *map(milliseconds, both), number(ratio(*both), "x")]
        for lever, names in USES.items()
        for name in names
        if lever in figures.get(name, {})
        for both in [(figures[name][lever], figures[name].get(ALL))]
    )
    yield from table(["lever", "workload", "without, ms", "with, ms", "ratio"], rows, labels=2)
