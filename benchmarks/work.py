"""CPU time and the solver's work counters, which a busy machine disturbs little."""

from __future__ import annotations

import signal
import warnings
from collections.abc import Callable
from time import thread_time

from pytest_benchmark.fixture import BenchmarkFixture

import fastreg
from fastreg._native.columns import counting

from .report import Figure
from .timing import best_reported_time

BUDGET_SECONDS, MAX_ROUNDS = 0.03, 5


def measure(benchmark: BenchmarkFixture, call: Callable[[], object], cap: float) -> Figure:
    """The call's least "seconds", its "work" and whether it "converged"; or "over" the cap."""
    figure: Figure = {}

    def once() -> float:
        signal.setitimer(signal.ITIMER_PROF, cap)
        with counting() as work, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            start = thread_time()  # under the timer, the process clock moves only by ticks
            call()
            seconds = thread_time() - start
        figure["work"] = {name: count for name, count in work.items() if count}
        figure["converged"] = not any(
            isinstance(w.message, fastreg.ConvergenceWarning) for w in caught
        )
        return seconds

    handler = signal.signal(signal.SIGPROF, _give_up)
    try:
        figure["seconds"] = best_reported_time(benchmark, once, MAX_ROUNDS, BUDGET_SECONDS)
    except TimeoutError:
        benchmark.skipped = True
        return {"over": cap}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    return figure


def _give_up(*_: object) -> None:
    raise TimeoutError


def least_seconds(figure: Figure) -> float:
    """The time taken, or the cap that it passed, or 0 if it was not run."""
    return figure.get("seconds") or figure.get("over", 0)


def remarks(figure: Figure) -> str:
    """The counters by their initials, after a mark if the fit did not converge."""
    counts = [
        f"{''.join(word[0] for word in name.split()) if ' ' in name else name[:3]}={count}"
        for name, count in figure.get("work", {}).items()
    ]
    return " ".join(counts if figure.get("converged", True) else ["UNCONVERGED", *counts])
