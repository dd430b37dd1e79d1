from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._moments import Moments
from ._threads import Scheduler
from ._types import Floats, Integers

_Points: TypeAlias = tuple[NDArray[Any], NDArray[np.int32], Floats]
_Start: TypeAlias = tuple[Integers, Floats]

BLAS_WORK: float
DEFERRED_GRAM_COLUMNS: int
POINT: np.dtype[Any]

class Settings:
    fit_intercept: bool
    alphas: int | Floats
    factors: Floats | None
    lower: Floats | None
    upper: Floats | None
    def __init__(
        self,
        l1_ratio: float,
        alphas: int | Floats,
        eps: float,
        fit_intercept: bool,
        standardize: bool,
        factors: Floats | None,
        lower: Floats | None,
        upper: Floats | None,
        relax: float,
        max_features: int,
        tol: float,
        max_iter: int,
    ) -> None: ...
    @property
    def n_alphas(self) -> int: ...

class Design:
    def __init__(
        self,
        X: Any,
        Y: Floats | None,
        rows: Integers | None,
        weights: Floats | None,
        moments: Moments | None,
        fit_intercept: bool,
        solves: float,
        may_shadow: bool,
        scheduler: Scheduler | None,
        threads: int,
    ) -> None: ...
    def solve(
        self,
        settings: Settings,
        first: int,
        stop: int,
        grids: Floats | None,
        start: _Start | None,
        counts_points: bool,
        scheduler: Scheduler | None,
        threads: int,
    ) -> tuple[_Points, Integers]: ...
    def errors(
        self,
        settings: Settings,
        first: int,
        arrays: _Points,
        lengths: Integers,
        scheduler: Scheduler | None,
    ) -> Floats: ...
    def strongest_pull(self, settings: Settings) -> float: ...
    def gap(self, settings: Settings, start: _Start, alpha: float) -> float: ...

def solve_each(
    Xs: list[Any], ys: list[Any], weights: list[Any], settings: Settings, scheduler: Scheduler
) -> tuple[_Points, Integers]: ...
def prefers_gram(n: float, p: float, entries: float, solves: float) -> bool: ...
def dense_moments(
    X: NDArray[Any],
    Y: Floats,
    index: Integers | None,
    weights: Floats | None,
    scheduler: Scheduler | None,
) -> tuple[Floats, Floats, Floats, Floats, Floats]: ...
def sparse_gram(
    by_columns: Any, by_rows: Any, n_rows: int, scheduler: Scheduler | None
) -> Floats: ...
def blend(
    a_share: float, a: Floats, b_share: float, b: Floats, left: Floats, right: Floats
) -> Floats: ...
