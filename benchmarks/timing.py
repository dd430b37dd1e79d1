"""Best-of-several timing on pytest-benchmark, in this process or by another's clock."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

ROOT = Path(__file__).parents[1]
BUDGET_SECONDS = 2.0  # rounds stop once they have taken about this long

_reported_seconds = 0.0


def _reported_clock() -> float:
    return _reported_seconds


# Marks a test that uses `best_reported_time`, so that pytest-benchmark records the same times.
reported_clock = pytest.mark.benchmark(timer=_reported_clock)


def best_time(benchmark: BenchmarkFixture, call: Callable[[], object]) -> float:
    """The least seconds that `call` takes."""
    start = perf_counter()
    call()
    first = perf_counter() - start
    return min(first, _best_of(benchmark, call, min(math.ceil(BUDGET_SECONDS / first), 5_000)))


def best_reported_time(
    benchmark: BenchmarkFixture, call: Callable[[], float], rounds: int
) -> float:
    """The least seconds that `call` returns, for work that another process times."""

    def advance_clock() -> None:
        global _reported_seconds
        _reported_seconds += call()

    return _best_of(benchmark, advance_clock, rounds)


def _best_of(benchmark: BenchmarkFixture, call: Callable[[], object], rounds: int) -> float:
    benchmark.pedantic(call, rounds=rounds)
    return benchmark.stats["min"]


def one_thread_environment() -> dict[str, str]:
    """The environment for a child process that is to use one core."""
    libraries = ("OMP", "OPENBLAS", "MKL", "NUMBA")
    return os.environ | {f"{library}_NUM_THREADS": "1" for library in libraries}
