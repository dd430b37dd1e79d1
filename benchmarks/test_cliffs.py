"""Lasso calls that a small change could make slow, each beside a yardstick, one thread: CPU ms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from scipy import sparse

import fastreg

from . import work
from .cliffs import HEADER, Call, Cliff, cells, cold_lasso
from .pairs import arguments
from .problem import Model, Problem
from .race import Race
from .report import Figure, Figures, table
from .timing import reported_clock
from .workloads import GAUSSIAN, SMALL, TASKS, Synthetic, standardize

pytestmark = [reported_clock, pytest.mark.usefixtures("one_thread")]

CAP_SECONDS = 5.0


def _path(plan: Synthetic, storage: Callable = np.asarray, **changes: object) -> Call:
    X, y, options = arguments(plan)
    return partial(fastreg.fit_path, storage(X), y, **options | changes)


def _changed(plan: Synthetic, limit: float, **changes: object) -> Cliff:
    return Cliff(partial(_path, plan, **changes), "unchanged", partial(_path, plan), limit)


def _beside(plan: Synthetic, yardstick: str, easy: Synthetic, limit: float = 5) -> Cliff:
    return Cliff(partial(_path, plan), yardstick, partial(_path, easy), limit)


def _one_hot(levels: int, **options: object) -> Call:
    """A factor beside ten other columns."""
    rng, n = np.random.default_rng(0), 40_000
    level, dense = rng.integers(levels, size=n), rng.standard_normal((n, 10))
    factor = sparse.csc_matrix((np.ones(n), (np.arange(n), level)), (n, levels))
    y = dense[:, :4].sum(axis=1) + rng.standard_normal(levels)[level] + rng.standard_normal(n)
    X = sparse.hstack([factor, sparse.csc_matrix(dense)], format="csc")
    return partial(fastreg.fit_path, X, y, **options)


def _unpenalised_factor(levels: int) -> Call:
    return _one_hot(levels, penalty_factor=np.repeat([0, 1], [levels, 10]))


def _grouped_factor(levels: int) -> Cliff:
    groups = np.r_[np.zeros(levels, int), 1:11]
    grouped = partial(_one_hot, levels, feature_groups=groups, eps=1e-4)
    return Cliff(grouped, "lasso", partial(_one_hot, levels, eps=1e-4), 3)


def _classes(count: int) -> Call:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5_000, 50))
    eta = X[:, :10] @ rng.standard_normal((10, count)) / 2 + rng.gumbel(size=(5_000, count))
    return partial(fastreg.fit_path, X, eta.argmax(1), family="multinomial", alphas=20, eps=1e-2)


@dataclass(frozen=True)
class Zipf:
    """Sparse columns whose lengths fall as those of words in a text do."""

    n: int
    p: int
    eps: float

    def problem(self, data: Path | None = None) -> Problem:
        rng = np.random.default_rng(0)
        lengths = (0.8 * self.n / np.arange(1, self.p + 1) ** 0.8 + 2).astype(int)
        rows = np.concatenate([np.sort(rng.choice(self.n, k, replace=False)) for k in lengths])
        parts = rng.uniform(0.5, 1.5, len(rows)), rows, np.r_[0, lengths.cumsum()]
        X = sparse.csc_matrix(parts, (self.n, self.p))
        y = X[:, :60] @ rng.standard_normal(60) + rng.standard_normal(self.n)
        return Problem.on_grid(X, standardize(y), GAUSSIAN, self.eps, 1.0)


def _in_groups(plan: Synthetic, size: int) -> Synthetic:
    return replace(plan, model=Model("gaussian", size), k=max(plan.k // size, 1))


def _tasks(plan: Synthetic, count: int) -> Synthetic:
    return replace(plan, model=TASKS, tasks=count)


NEAR_RIDGE = Synthetic(200, 10_000, k=20, eps=1e-2, l1_ratio=0.01, equi=0.3)
MEDIUM = Synthetic(300, 50, k=5, ar=0.5)
SHAPES = {
    "tall": Synthetic(3_000, 1_000, k=50, eps=1e-2, ar=0.5),
    "wide": Synthetic(200, 5_000, k=50, eps=2e-2, ar=0.5),
}
TASK_SHAPES = {
    "tall": Synthetic(1_000, 100, k=10, eps=1e-2, ar=0.5),
    "wide": Synthetic(100, 1_000, k=10, eps=5e-2, ar=0.5),
}
MIXED_SIZES = np.repeat([1, 2, 5, 20, 100, 300], [100, 50, 20, 10, 2, 1])  # 1,000 columns


def _group_cliffs(shape: str) -> Iterator[tuple[str, Cliff]]:
    plan = SHAPES[shape]
    tens = _in_groups(plan, 10)
    yield "groups-of-1", _changed(plan, 1.2, feature_groups=np.arange(plan.p))
    for size in (2, 10, 100, 1_000):
        yield f"groups-of-{size}", _beside(_in_groups(plan, size), "lasso", plan)
    sizes = np.tile(np.random.default_rng(0).permutation(MIXED_SIZES), plan.p // 1_000)
    mixed = partial(_path, tens, feature_groups=np.repeat(np.arange(len(sizes)), sizes))
    yield "mixed-groups", Cliff(mixed, "groups of 10", partial(_path, tens))
    yield "groups-ar-0.99", _beside(replace(tens, ar=0.99), "ar 0.5", tens)
    yield "groups-l1-0.01", _beside(replace(tens, l1_ratio=0.01), "l1_ratio 1", tens)

    plan = TASK_SHAPES[shape]
    ten = _tasks(plan, 10)
    for count in (2, 10, 100, 500):
        yield f"tasks-{count}", _beside(_tasks(plan, count), "one task", plan, 2 * count)
    yield "tasks-ar-0.99", _beside(replace(ten, ar=0.99), "ar 0.5", ten)
    yield "tasks-l1-0.01", _beside(replace(ten, l1_ratio=0.01), "l1_ratio 1", ten)


CLIFFS = {
    "unpenalised": _changed(NEAR_RIDGE, 1.5, penalty_factor=np.repeat([0, 1], [3, 9_997])),
    "full-csc": _changed(
        replace(NEAR_RIDGE, p=20_000, l1_ratio=1e-3), 3, storage=sparse.csc_matrix
    ),
    "cold-square": cold_lasso(Synthetic(4_000, 4_000, k=1_000, eps=2e-2), "float32"),
    "cold-tall": cold_lasso(Synthetic(20_000, 1_000, k=250, eps=3e-3), "float64"),
    **{
        f"one-hot-{levels}": Cliff(
            partial(_unpenalised_factor, levels),
            "6,100 levels",
            partial(_unpenalised_factor, 6_100),
            1.5,
        )
        for levels in (300, 2_000, 5_900)
    },
    **{f"one-hot-group-{levels}": _grouped_factor(levels) for levels in (300, 1_000, 4_000)},
    "200-classes": Cliff(partial(_classes, 200), "20 classes", partial(_classes, 20), 12),
    **{
        f"enet-{plan.n}x{plan.p}-{share}": _changed(plan, 1.5, l1_ratio=share)
        for plan in (SMALL, MEDIUM)
        for share in (0.5, 0.05)
    },
    **{
        f"relax-{name}": _changed(plan, 2, relax=1)
        for name, plan in {"small": SMALL, **SHAPES}.items()
    },
    **{f"{shape}-{name}": cliff for shape in SHAPES for name, cliff in _group_cliffs(shape)},
}
RACED = {"unequal-columns": Zipf(3_000, 1_500, eps=1e-4)}  # at equal accuracy, by the wall clock
CELLS = [
    *((name, side) for name in CLIFFS for side in ("fastreg", "yardstick")),
    *((name, side) for name in RACED for side in ("fastreg", "glmnet")),
]


def test_cliff(
    benchmark: BenchmarkFixture, race: Race, figure: Figure, row: str, column: str
) -> None:
    if row in RACED:
        race.load(RACED[row])
        figure |= race.time(benchmark, column, CAP_SECONDS, max_rounds=2)
    else:
        build = CLIFFS[row].ours if column == "fastreg" else CLIFFS[row].theirs
        figure |= work.measure(benchmark, build(), CAP_SECONDS)


def report(figures: Figures) -> Iterator[str]:
    yield from table(HEADER, (_cells(name, row) for name, row in figures.items()), labels=3)


def _cells(name: str, row: dict[str, Figure]) -> list[str]:
    label, limit = ("glmnet", 1) if name in RACED else (CLIFFS[name].yardstick, CLIFFS[name].limit)
    ours, theirs = row.get("fastreg", {}), row.get("yardstick") or row.get("glmnet", {})
    return cells(name, ours, label, theirs, limit)
