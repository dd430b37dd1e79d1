"""`predict` for one row, beside NumPy's product of that row with the coefficients."""

from __future__ import annotations

import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

import fastreg

from .report import Figure, Figures, at_most, number, ratio, table
from .timing import best_reported_time, reported_clock

pytestmark = [reported_clock, pytest.mark.usefixtures("one_thread")]

LIMITS = {"vector": 3, "matrix": 3, "pandas": 10, "series": 10, "polars": 10}
CELLS = [
    (f"{kind}-{p}", side)
    for p in (10, 100, 1000)
    for kind in LIMITS
    for side in ("numpy", "fastreg")
]
CALLS = 200


def timer_of(row: str, column: str) -> timeit.Timer:
    kind, width = row.split("-")
    X = np.random.default_rng(0).standard_normal((200, int(width)))
    frame = pd.DataFrame(X).add_prefix("x")
    fit = fastreg.fit(frame, X[:, :5].sum(axis=1), 0.1)
    rows: dict[str, Any] = {"vector": X[0], "matrix": X[:1], "series": frame.iloc[0]}
    rows |= {"pandas": frame.iloc[:1], "polars": pl.DataFrame(X[:1], list(frame.columns))}
    product = "row @ coef" if kind in ("vector", "matrix") else "row.to_numpy() @ coef"
    names = {"row": rows[kind], "coef": fit.coef, "fit": fit}
    return timeit.Timer("fit.predict(row)" if column == "fastreg" else product, globals=names)


def test_one_row(benchmark: BenchmarkFixture, figure: Figure, row: str, column: str) -> None:
    timer = timer_of(row, column)
    figure["seconds"] = best_reported_time(benchmark, lambda: timer.timeit(CALLS), 50, 0.2) / CALLS


def report(figures: Figures) -> Iterator[str]:
    header = ["row", "columns", "NumPy, µs", "fastreg, µs", "ratio", "limit"]
    yield from table(header, _rows(figures), labels=2)


def _rows(figures: Figures) -> Iterator[list[str]]:
    for name, row in figures.items():
        kind, width = name.split("-")
        both = row.get("numpy"), row.get("fastreg")
        times = (number(1e6 * own["seconds"] if own else None) for own in both)
        value = ratio(*both[::-1])
        yield [kind, width, *times, number(value, "x"), at_most(value, LIMITS[kind], "x")]
