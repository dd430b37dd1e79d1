"""The solvers in the race, each driven in a worker process (see `worker.py`)."""

from __future__ import annotations

import math
import select
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil

from .problem import Model, Problem
from .timing import ROOT, one_thread_environment

NAIVE, WORKING_SETS = ("naive",), ("prune", "grow")

# The models that each peer can fit, with its modes for them, the likeliest to win first.
MODES: dict[str, dict[str, tuple[str, ...]]] = {
    "sklearn": {
        "gaussian": NAIVE,
        "binomial": ("liblinear", "saga"),
        "multigaussian": NAIVE,
        "multinomial": ("saga",),
        "cold-gaussian": NAIVE,
        "cold-binomial": ("liblinear",),
    },
    "celer": {  # its logistic regression has no intercept
        "gaussian": WORKING_SETS,
        "group-gaussian": WORKING_SETS,
        "multigaussian": WORKING_SETS,
        "cold-gaussian": WORKING_SETS,
        "cold-binomial": WORKING_SETS,
    },
    "glmnet": {
        "gaussian": NAIVE,
        "binomial": ("naive", "bound"),
        "poisson": NAIVE,
        "multigaussian": NAIVE,
        "multinomial": NAIVE,
        "cox": NAIVE,
    },
    "adelie": {  # its multinomial penalty always groups the classes
        "gaussian": NAIVE,
        "binomial": NAIVE,
        "poisson": NAIVE,
        "group-gaussian": NAIVE,
        "group-binomial": NAIVE,
        "multigaussian": NAIVE,
        "cox": NAIVE,
    },
    "glum": {"binomial": NAIVE, "poisson": NAIVE},
    "skglm": {
        "binomial": NAIVE,
        "poisson": NAIVE,
        "group-gaussian": NAIVE,
        "group-binomial": NAIVE,
        "multigaussian": NAIVE,
        "cox": NAIVE,
        "cold-gaussian": NAIVE,
        "cold-binomial": NAIVE,
    },
}
PEERS = tuple(MODES)
REQUIRED = ("fastreg", "sklearn")
MAX_GRAM_COLUMNS = 10_000  # the modes that allocate p by p need 800 MB here
GRACE_SECONDS = 0.25  # past the cap, for a worker to give up by itself
POLL_SECONDS = 0.2


class WorkerError(Exception):
    """A worker gave no usable answer. If it ended, it has written why to the standard error."""


def can_fit(name: str, model: Model) -> bool:
    return name == "fastreg" or model.name in MODES[name]


@dataclass
class Solver:
    """A solver, with tolerances in digits: 6 stands for 1e-6."""

    name: str
    command: list[str]
    usual_digits: int  # where the search for its tolerance starts
    tight_digits: int  # enough to certify an optimum
    gram_modes: tuple[str, ...] = ()  # further modes, for the Gaussian model
    sparse_gram: bool = False  # whether those take sparse X
    cpu: float = field(default=0.0, init=False)  # the CPU seconds of the last request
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
        plain = NAIVE if self.name == "fastreg" else MODES[self.name][problem.model.name]
        if problem.l1_ratio < 1:
            plain = tuple(mode for mode in plain if mode != "liblinear")
        n, p = problem.X.shape
        dense = isinstance(problem.X, np.ndarray)
        if problem.model != Model() or p > MAX_GRAM_COLUMNS or not (dense or self.sparse_gram):
            return plain
        return self.gram_modes + plain if dense and n >= p else plain + self.gram_modes

    def solve(self, folder: Path, mode: str, digits: int, cap: float | None = None) -> float:
        """The seconds to solve the problem in `folder`. Past `cap` of CPU, `TimeoutError`."""
        if self._process is None:
            self._start()
        if self._loaded != folder:
            self._ask("load", folder)
            self._loaded = folder
        reply = self._ask(
            "solve", mode, f"1e-{digits}", cap or 0, timeout=cap and cap + GRACE_SECONDS
        )
        if math.isinf(seconds := float(reply)):
            raise TimeoutError
        return seconds

    def solution(self) -> np.ndarray:
        """The last answer, flat."""
        assert self._loaded is not None
        self._ask("save", self._loaded / "solution")
        return np.fromfile(self._loaded / "solution")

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
        before = self._cpu_seconds()
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        reply = self._reply(before + (timeout or math.inf))
        self.cpu = self._cpu_seconds() - before
        return reply

    def _cpu_seconds(self) -> float:
        assert self._process is not None
        return sum(psutil.Process(self._process.pid).cpu_times()[:2])

    def _reply(self, cpu_limit: float = math.inf) -> str:
        """The limit is on CPU time, so that a busy machine makes no solver pass it."""
        assert self._process is not None and self._process.stdout is not None
        ready: list[object] = []
        while not ready and self._cpu_seconds() < cpu_limit:
            ready, _, _ = select.select([self._process.stdout], [], [], POLL_SECONDS)
        if ready and (line := self._process.stdout.readline()):
            return line.strip()
        self.stop()
        raise WorkerError(f"{self.name}'s worker ended") if ready else TimeoutError


def make_solvers(rscript: str, adelie_python: str, peers_python: str) -> dict[str, Solver]:
    """Every solver by name, those quickest to reach a tight tolerance first."""

    def worker(name: str, python: str = sys.executable) -> list[str]:
        return [python, "-m", "benchmarks.worker", name]

    r_worker = [rscript, "--vanilla", str(Path(__file__).with_name("worker.R"))]
    solvers = (
        Solver("fastreg", worker("fastreg"), 6, 10),
        Solver("adelie", worker("adelie", adelie_python), 8, 21, gram_modes=("gram", "lazy-gram")),
        Solver("glmnet", r_worker, 8, 21, gram_modes=("lazy-gram",), sparse_gram=True),
        Solver("glum", worker("glum", peers_python), 4, 11),
        Solver("skglm", worker("skglm", peers_python), 4, 11),
        Solver("celer", worker("celer", peers_python), 4, 9),
        Solver("sklearn", worker("sklearn"), 4, 9, gram_modes=("gram",)),
    )
    return {solver.name: solver for solver in solvers}
