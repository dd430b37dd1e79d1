"""A call beside a yardstick, with a limit on the ratio of their times."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import sklearn.linear_model

import fastreg.linear_model

from . import work
from .pairs import arguments
from .report import Figure, at_most, milliseconds, number
from .workloads import Synthetic

HEADER = ["call", "work", "yardstick", "its ms", "fastreg, ms", "ratio", "limit"]
Call = Callable[[], object]


class Cliff(NamedTuple):
    """Each side builds its data only when asked, and gives the call to time."""

    ours: Callable[[], Call]
    yardstick: str
    theirs: Callable[[], Call]
    limit: float = 5  # our time over the yardstick's


def beside_sklearn(side: Callable[[ModuleType], Call]) -> Cliff:
    """`side` makes the call from either library's `linear_model`."""
    return Cliff(
        partial(side, fastreg.linear_model), "sklearn", partial(side, sklearn.linear_model), 1
    )


def cold_lasso(plan: Synthetic, dtype: str) -> Cliff:
    def side(module: ModuleType) -> Call:
        X, y = (array.astype(dtype, order="C") for array in arguments(plan)[:2])
        return partial(module.Lasso(plan.eps * fastreg.alpha_max(X, y)).fit, X, y)

    return beside_sklearn(side)


def cells(name: str, ours: Figure, label: str, theirs: Figure, limit: float) -> list[str]:
    """A row under `HEADER`."""
    seconds = work.least_seconds(ours), work.least_seconds(theirs)
    value = seconds[0] / seconds[1] if all(seconds) else None
    times = milliseconds(theirs), milliseconds(ours)
    return [name, work.remarks(ours), label, *times, number(value, "x"), at_most(value, limit, "x")]
