"""The solvers in the race, each driven in a worker process (see `worker.py`)."""

from __future__ import annotations

import select
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from .problem import Problem
from .timing import ROOT, one_thread_environment

PEERS = ("sklearn", "celer", "glmnet", "adelie")
REQUIRED = ("fastreg", "sklearn")
MAX_GRAM_COLUMNS = 10_000  # the modes that allocate p by p need 800 MB here


class WorkerError(Exception):
    """A worker ended. It has written why to the standard error."""


@dataclass
class Solver:
    """A solver, with tolerances in digits: 6 stands for 1e-6."""

    name: str
    command: list[str]
    usual_digits: int  # where the search for its tolerance starts
    tight_digits: int  # enough to certify an optimum
    plain_modes: tuple[str, ...] = ("naive",)
    gram_modes: tuple[str, ...] = ()
    sparse_gram: bool = False  # whether those take sparse X
    _process: subprocess.Popen[str] | None = field(default=None, init=False)
    _loaded: Path | None = field(default=None, init=False)

    @cached_property
    def version(self) -> str | None:
        """None where the solver is not installed."""
        try:
            return self._start()
        except (FileNotFoundError, WorkerError):
            return None

    def modes(self, problem: Problem) -> tuple[str, ...]:
        """The modes that suit `problem`, the likeliest to win first."""
        n, p = problem.X.shape
        dense = isinstance(problem.X, np.ndarray)
        if p > MAX_GRAM_COLUMNS or not (dense or self.sparse_gram):
            return self.plain_modes
        if dense and n >= p:
            return self.gram_modes + self.plain_modes
        return self.plain_modes + self.gram_modes

    def solve(self, folder: Path, mode: str, digits: int, cap: float | None = None) -> float:
        """The seconds to solve the problem in `folder`. Raises `TimeoutError` after `cap`."""
        if self._process is None:
            self._start()
        if self._loaded != folder:
            self._ask("load", folder)
            self._loaded = folder
        return float(self._ask("solve", mode, f"1e-{digits}", timeout=cap))

    def coefficients(self) -> np.ndarray:
        """The last answer, flat."""
        assert self._loaded is not None
        self._ask("save", self._loaded / "coef")
        return np.fromfile(self._loaded / "coef")

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
        self._process = self._loaded = None

    def _start(self) -> str:
        self._process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=one_thread_environment(),
        )
        return self._reply()

    def _ask(self, *words: object, timeout: float | None = None) -> str:
        assert self._process is not None
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        return self._reply(timeout)

    def _reply(self, timeout: float | None = None) -> str:
        assert self._process is not None and self._process.stdout is not None
        ready, _, _ = select.select([self._process.stdout], [], [], timeout)
        if ready and (line := self._process.stdout.readline()):
            return line.strip()
        self.stop()
        raise WorkerError(f"{self.name}'s worker ended") if ready else TimeoutError


def make_solvers(rscript: str, adelie_python: str) -> dict[str, Solver]:
    """Every solver by name, those quickest to reach a tight tolerance first."""

    def worker(name: str, python: str = sys.executable) -> list[str]:
        return [python, "-m", "benchmarks.worker", name]

    r_worker = [rscript, "--vanilla", str(Path(__file__).with_name("worker.R"))]
    solvers = (
        Solver("fastreg", worker("fastreg"), 6, 10),
        Solver("adelie", worker("adelie", adelie_python), 8, 21, gram_modes=("gram", "lazy-gram")),
        Solver("glmnet", r_worker, 8, 21, gram_modes=("lazy-gram",), sparse_gram=True),
        Solver("celer", worker("celer"), 4, 9, plain_modes=("prune", "grow")),
        Solver("sklearn", worker("sklearn"), 4, 9, gram_modes=("gram",)),
    )
    return {solver.name: solver for solver in solvers}
