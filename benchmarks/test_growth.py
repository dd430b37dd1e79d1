"""CPU time and peak extra memory at ten times the size, one thread."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from scipy import sparse

import fastreg
from fastreg.linear_model import lars_path
from fastreg.online import rolling_lasso

from . import memory, work
from .pairs import arguments
from .problem import Model
from .report import Figure, Figures, at_most, milliseconds, number, ratio, table
from .timing import reported_clock
from .workloads import BINOMIAL, COX, MANY_TALL, MULTINOMIAL, POISSON, TASKS, Synthetic

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("one_thread"), reported_clock]

CAP_SECONDS = 60.0
SCALES = {"base": 1, "tenfold": 10}
LIMIT = 12  # about tenfold, with room for the larger case to fall out of the cache
# Beyond the lasso, each with its number of tasks or classes.
MODELS = {BINOMIAL: 1, POISSON: 1, COX: 1, MULTINOMIAL: 3, TASKS: 3, Model("gaussian", 5): 1}


def _path(workload: Synthetic, **changes: object) -> partial[object]:
    X, y, options = arguments(workload)
    return partial(fastreg.fit_path, X, y, **options | changes)


def _rows_of(model: Model, tasks: int, scale: int) -> partial[object]:
    n = 100_000 if model == COX else 20_000
    return _path(Synthetic(n * scale, 50, k=5, ar=0.5, model=model, tasks=tasks))


def _non_zeros_of(model: Model, tasks: int, scale: int) -> partial[object]:
    plan = Synthetic(5_000, 10_000, k=10, eps=0.2, density=4e-3 * scale, model=model, tasks=tasks)
    return _path(plan)


def _text(n: int, classes: int, p: int = 20_000, length: int = 50) -> partial[object]:
    """Counts of words, by Zipf's law. A fifth of a document's come from its class's own 20."""
    rng = np.random.default_rng(0)
    labels, shape = rng.integers(classes, size=n), (n, length)
    frequencies = 1 / np.arange(10, p + 10)
    common = rng.choice(p, shape, p=frequencies / frequencies.sum())
    topical = rng.integers(p // 10, size=(classes, 20))[
        labels[:, None], rng.integers(20, size=shape)
    ]
    words = np.where(rng.random(shape) < 0.2, topical, common).ravel()
    X = sparse.csr_matrix((np.ones(words.size), (np.arange(n).repeat(length), words)), (n, p))
    return partial(fastreg.fit_path, X, labels, family="multinomial", eps=5e-2)


def _plain(n: int, p: int, n_targets: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    Y = X[:, :5] @ rng.uniform(0.2, 0.4, (5, n_targets)) + rng.standard_normal((n, n_targets))
    return X, Y.squeeze()


def _amounts(family: object, scale: int) -> partial[object]:
    X, y = _plain(10_000 * scale, 30)
    return partial(fastreg.fit_path, X, np.ceil(np.exp(y / 2)), family=family)


def _robust(family: object, scale: int) -> partial[object]:
    return partial(fastreg.fit_path, *_plain(5_000 * scale, 30), family=family)


def _factors(n: int, levels: int) -> partial[object]:
    """Counts, from five numbers, a small factor and a large one."""
    rng, (X, y) = np.random.default_rng(1), _plain(n, 5)
    small, large = rng.integers(8, size=n), rng.integers(levels, size=n)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame["small"], frame["large"] = pd.Categorical(small), pd.Categorical(large)
    counts = rng.poisson(np.exp(y / 4 + small / 8 + rng.normal(0, 0.3, levels)[large] - 1))
    return partial(fastreg.fit_path, frame, counts, family="poisson", eps=1e-4)


GROWING: dict[str, Callable[[int], partial[object]]] = {
    "rows": lambda scale: _path(Synthetic(20_000 * scale, 200, k=20, ar=0.8)),
    "columns": lambda scale: _path(
        Synthetic(500, 10_000 * scale, k=30, eps=1e-2), max_features=200
    ),
    "non-zeros": lambda scale: _path(
        Synthetic(10_000, 50_000, k=200, eps=5e-2, density=2e-3 * scale), max_features=2_000
    ),
    "targets": lambda scale: partial(fastreg.fit_paths, *MANY_TALL.targets(200 * scale)),
    **{f"{model.name}-rows": partial(_rows_of, model, width) for model, width in MODELS.items()},
    **{
        f"{model.name}-non-zeros": partial(_non_zeros_of, model, width)
        for model, width in MODELS.items()
    },
    "tasks": lambda scale: _path(
        Synthetic(1_000, 300, k=10, eps=5e-2, ar=0.5, model=TASKS, tasks=5 * scale)
    ),
    "classes": lambda scale: _path(
        Synthetic(3_000, 50, k=10, eps=5e-2, ar=0.5, model=MULTINOMIAL, tasks=3 * scale)
    ),
    "text-classes": lambda scale: _text(10_000, 10 * scale),
    "text-rows": lambda scale: _text(1_000 * scale, 100),
    "factor-rows": lambda scale: _factors(10_000 * scale, 200),
    "factor-levels": lambda scale: _factors(50_000, 1_000 * scale),
    "fit-targets": lambda scale: partial(fastreg.fit, *_plain(64, 128, 2_000 * scale), 0.1),
    "windows": lambda scale: partial(rolling_lasso, *_plain(10_000 * scale, 30), 200, 0.05),
    "window-rows": lambda scale: partial(rolling_lasso, *_plain(20_000, 30), 200 * scale, 0.05),
    "lars-rows": lambda scale: partial(lars_path, *_plain(5_000 * scale, 100), method="lasso"),
    "nested-rows": lambda scale: partial(fastreg.cv_path, *_plain(10_000 * scale, 50), nested=True),
    "mcp-rows": lambda scale: _path(Synthetic(10_000 * scale, 100, k=10), penalty=fastreg.MCP()),
    "gamma-rows": partial(_amounts, "gamma"),
    "tweedie-rows": partial(_amounts, fastreg.Tweedie(1.5)),
    "negative-binomial-rows": partial(_amounts, fastreg.NegativeBinomial(2)),
    "huber-rows": partial(_robust, fastreg.Huber(1)),
    "quantile-rows": partial(_robust, fastreg.Quantile(0.5)),
}
CELLS = [(name, size) for name in GROWING for size in SCALES]


def test_growth(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    call = GROWING[row](SCALES[column])
    if "n_jobs" in inspect.signature(call).parameters:
        call = partial(call, n_jobs=1)
    figure |= work.measure(benchmark, call, CAP_SECONDS)
    if "seconds" in figure:
        figure["bytes"] = memory.measure(call)["bytes"]


def report(figures: Figures) -> Iterator[str]:
    header = ["tenfold", "ms", "then", "ratio", "limit", "MB", "then", "ratio", "limit", "work"]
    yield from table(header, _rows(figures))


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        base, tenfold = (row.get(size, {}) for size in SCALES)
        cells = [name]
        for key, show in (("seconds", milliseconds), ("bytes", _megabytes)):
            value = ratio(tenfold, base, key)
            cells += [show(base), show(tenfold), number(value, "x"), at_most(value, LIMIT, "x")]
        yield [*cells, work.remarks(tenfold)]


def _megabytes(figure: Figure) -> str:
    return number(figure["bytes"] / 1e6) if "bytes" in figure else ""
