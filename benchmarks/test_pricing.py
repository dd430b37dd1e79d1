"""Pricing models from a frame with factors, beside glum at equal accuracy, one thread: ms."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from .pricing import FILE, SOLVERS, WORKLOADS, pose
from .race import ACCURACY
from .report import Figure, Figures, at_least, milliseconds, number, ratio, table
from .timing import ROOT, best_reported_time, one_thread_environment, reported_clock
from .workloads import AbsentError

pytestmark = reported_clock

CELLS = list(product(WORKLOADS, SOLVERS))
LEAST, MEAN = 3, 10
SECONDS = 1.0  # for which a quick fit is repeated
TIGHT_DIGITS, FIRST_DIGITS = 10, {"fastreg": 2, "glum": 3}


def test_pricing(
    benchmark: BenchmarkFixture,
    pytestconfig: pytest.Config,
    tmp_path: Path,
    data: Path | None,
    figure: Figure,
    row: str,
    column: str,
) -> None:
    if data is None or not (data / FILE).exists():
        raise AbsentError(f"{FILE} is absent: name its folder with --data")
    pythons = {"fastreg": sys.executable, "glum": pytestconfig.getoption("peers_python")}
    if subprocess.run([pythons[column], "-c", f"import {column}"], cwd=ROOT).returncode:
        raise AbsentError(f"{column} is not installed")
    problem, file = pose(row, data), tmp_path / "run.npz"

    def run(solver: str, digits: int) -> dict[str, Any]:
        arguments = solver, row, data.resolve(), f"1e-{digits}", SECONDS, file
        command = [pythons[solver], "-m", "benchmarks.pricing", *map(str, arguments)]
        subprocess.run(command, cwd=ROOT, env=one_thread_environment(), check=True)
        with np.load(file) as saved:
            found = {"seconds": saved["seconds"].item(), "version": saved["version"].item()}
            return found | {"digits": digits, "objectives": problem.objectives(saved["solution"])}

    optimum = run("fastreg", TIGHT_DIGITS)["objectives"]

    def excess(found: dict[str, Any]) -> float:
        relative = (found["objectives"] - optimum) / problem.loss(0.0)
        assert relative.min() > -ACCURACY / 100, "the optimum is not one"
        return float(relative.max())

    # The loosest tolerance that is accurate enough. A peer's is remembered, as it is slow to find.
    key = f"pricing/{row}/{column}"
    known = pytestconfig.cache.get(key, None) if column != "fastreg" else None
    found = run(column, known or FIRST_DIGITS[column])
    is_loosest = known is not None
    while excess(found) > ACCURACY:
        found, is_loosest = run(column, found["digits"] + 1), True
    while not is_loosest and found["digits"] > 1:
        looser = run(column, found["digits"] - 1)
        found, is_loosest = (found, True) if excess(looser) > ACCURACY else (looser, False)
    pytestconfig.cache.set(key, found["digits"])
    best_reported_time(benchmark, lambda: found["seconds"], 1)
    figure |= {name: found[name] for name in ("seconds", "digits", "version")}
    figure |= {"mode": "naive", "excess": excess(found)}
    if column == "fastreg":
        figure["default"] = {"seconds": run(column, 6)["seconds"]}


def report(figures: Figures) -> Iterator[str]:
    rows, leads = [], []
    for name, row in figures.items():
        ours, theirs = row.get("fastreg", {}), row.get("glum")
        lead, default = ratio(theirs, ours), ours.get("default")
        leads += [lead] if lead else []
        cells = milliseconds(ours), milliseconds(theirs), number(lead, "x"), at_least(lead, LEAST)
        rows.append((name, *cells, milliseconds(default), number(ratio(theirs, default), "x")))
    header = "workload", "fastreg", "glum", "lead", "target", "at default tol", "lead"
    yield from table(header, rows)
    if leads:
        mean = geometric_mean(leads)
        yield f"geometric mean of {len(leads)}: {number(mean, 'x')}, target {at_least(mean, MEAN)}"
