from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
_Points: TypeAlias = tuple[NDArray[Any], NDArray[np.int32], Floats, Floats | None, Floats | None]
_Start: TypeAlias = tuple[Integers, Floats]

costs: Any
margins: Any
ABSENT_PROBABILITY: float
MOST_TINY_COLUMNS: int
REFUSALS: dict[int, tuple[type[BaseException], str]]
W_FORM: str
Y_FORM: str
METRICS: tuple[str, ...]
POINT: np.dtype[Any]

class Scheduler(Protocol):
    def poll(self, finished: int = 0) -> None: ...
    def map(self, task: Any, items: Any) -> list[Any]: ...

_Settings: TypeAlias = Any  # a `Settings`, of a floor that this one cannot import

class Prepared:
    def __init__(
        self,
        settings: _Settings,
        solves: float,
        moments: tuple[Any, ...] | None,
        X: Any = None,
        Y: Floats | None = None,
        offsets: Floats | None = None,
        rows: Integers | None = None,
        weights: Floats | None = None,
        may_shadow: bool = False,
        scheduler: Scheduler | None = None,
        threads: int = 1,
    ) -> None: ...
    def solve(
        self,
        settings: _Settings,
        targets: range,
        grids: Floats | None,
        start: _Start | None,
        counts_points: bool,
        scheduler: Scheduler | None,
        threads: int,
    ) -> tuple[_Points, Integers]: ...
    def survey(
        self, settings: _Settings, targets: range, scheduler: Scheduler
    ) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]: ...
    def release(self, settings: _Settings, alpha: float) -> float: ...
    def squares_and_variances(self) -> Floats: ...
    def l1_max(self, settings: _Settings) -> float: ...
    def gap(self, settings: _Settings, start: _Start, alpha: float) -> float: ...

class Embedded:
    address: int
    def __init__(
        self,
        design: Prepared,
        settings: _Settings,
        X: Any,
        Y: Floats,
        offsets: Floats | None,
        weights: Floats | None,
        limits: Floats,
        shift: Floats | None,
        omits: bool,
    ) -> None: ...
    def capsule(self) -> Any: ...
    def solve(self, y: Any, alpha: float, w: Any) -> tuple[float, bool]: ...
    def fit(
        self, y: Floats, alpha: float, start: Floats | None
    ) -> tuple[NDArray[Any], NDArray[np.int32], Floats]: ...

class Window:
    def __init__(
        self,
        settings: _Settings,
        X: Floats,
        y: Floats,
        weights: Floats,
        length: int,
        forget: float,
        scheduler: Scheduler,
    ) -> None: ...
    def roll(
        self,
        wanted: NDArray[np.bool_],
        counts: Integers,
        horizon: int,
        coef: Floats,
        prediction: Floats,
        records: NDArray[Any],
    ) -> None: ...

def solve_targets(
    design: Prepared,
    settings: _Settings,
    targets: range,
    alphas: Floats,
    starts: Any,
    scheduler: Scheduler,
) -> _Points: ...
def solve_gapped_targets(
    X: Any,
    Y: Floats,
    offsets: Floats | None,
    weights: Floats | None,
    settings: _Settings,
    targets: range,
    alphas: Floats,
    starts: Any,
    scheduler: Scheduler,
) -> _Points: ...
def solve_side_by_side(
    design: Prepared,
    settings: _Settings,
    Y: Floats,
    alphas: Floats,
    fields: tuple[NDArray[Any], ...],
    scheduler: Scheduler,
) -> None: ...

class RowLoss:
    n: int
    intercept: float
    magnitude: float
    unit: float
    is_degenerate: bool
    has_counts: bool
    def __init__(self, name: Any, parameter: float, y: Any, weights: Floats, K: int) -> None: ...
    def scores(self, etas: Floats, metric: str = ...) -> Floats: ...
    def curvatures(self, etas: Floats) -> Floats: ...
    def try_steps(
        self, etas: Floats, changes: Any, lengths: Floats, curvatures: Any, of: Any, slack: float, /
    ) -> Floats: ...

class FoldWalk:
    scores: Floats
    keeps_links: bool
    def __init__(
        self,
        train: Prepared,
        test: Prepared,
        both: Prepared | None,
        settings: _Settings,
        shares: Floats,
        metric: str,
        keeps_links: bool,
        first: int,
        grids: Floats,
        earlier: FoldWalk | None,
        scheduler: Scheduler,
    ) -> None: ...
    def lead(self, follower: FoldWalk) -> None: ...
    def missed(self) -> tuple[Integers, NDArray[Any]] | None: ...
    def pick(self, places: Integers, share: float) -> Floats: ...

def mean_and_standard_error(score: Floats) -> tuple[Floats, Floats]: ...
def own_products(X: Floats, coef: Floats, fold_of_row: Integers, out: Floats) -> None: ...
def walk_folds(
    walks: list[FoldWalk], patience: int, scheduler: Scheduler, n_panels: int = ...
) -> None: ...
def solve_each(
    Xs: list[Any],
    ys: list[Any],
    offsets: list[Any],
    weights: list[Any],
    settings: list[Any],
    scheduler: Scheduler,
) -> tuple[_Points, Integers]: ...
def knots(
    design: Prepared, target: int, options: Any, scheduler: Scheduler | None
) -> tuple[Floats, NDArray[np.int32], Floats, Floats, list[int], int]: ...
def row_product(X: Any, coef: Any, intercept: Any) -> Any: ...
def expands(n: float, p: float, entries: float) -> bool: ...
def defers_gram(n: float, p: float, solves: float) -> bool: ...
def prefers_gram(n: float, p: float, entries: float, solves: float) -> bool: ...
def dense_moments(
    X: Any,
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
def pack(counts: NDArray[np.int8], out: NDArray[np.uint8]) -> None: ...
def unpack(X: Any) -> Floats: ...
def rows_by_level(codes: NDArray[Any], n_levels: int, rows: NDArray[Any]) -> NDArray[Any]: ...
def find_unusable(array: NDArray[Any]) -> tuple[int, ...] | None: ...
def is_rounding(means: Floats, variances: Floats, count: float) -> NDArray[np.bool_]: ...
def count_walked(
    alphas: Floats, deviances: Floats, gains: Floats, n_rows: float, patience: int, release: Any
) -> int: ...
def default_grid(settings: Any, l1_top: float, is_tall: bool) -> Floats: ...
def order_by_vector(
    counts: NDArray[Any], columns: NDArray[Any], values: Floats, variances: Floats | None, p: int,
    K: int,
) -> None: ...  # fmt: skip
def has_suspects(records: NDArray[Any]) -> bool: ...
def solve_quadratic(
    gram: Floats,
    correlation: Floats,
    start: Floats,
    square: float,
    settings: Any,
    alpha: float,
    allowed: float,
    scheduler: Scheduler,
) -> Floats: ...
