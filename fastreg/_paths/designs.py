"""From checked data to the core's designs, which hold the work that depends on X alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.matrices import core_matrix, count_entries, is_mapped, is_sparse
from .._base.memory import memory_bytes
from .._base.threads import Scheduler, count_threads
from .._base.types import Floats, Integers, Matrix
from .._data.data import Data
from .._data.moments import Moments, merge, moments_of, shape_of
from .._native import core
from .._results.points import Paths, Points
from .settings import Settings

# A file-backed X may be larger than memory, and its shadow too.
_SMALL_SHADOW_BYTES = 2**27
_SHADOWS_SHARE = 1 / 3  # of the memory, for all those that are held at once
_WIDE_GRAM, _WIDE_GRAM_SHARE = 512, 8  # columns in all, and for each row
_THREADED_MERGE = 2**17  # fewer values are added in less time than a thread takes to wake


class OneThread(Scheduler):
    """For the work within one of a scheduler's tasks."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(1)
        self._outer = scheduler

    def expect(self, more: int) -> None:
        self._outer.expect(more)

    def poll(self, finished: int = 0) -> None:
        self._outer.poll(finished)


def wants_gram(data: Data, solves: int) -> bool:
    """Whether to solve the data on their moments."""
    n, p = data.X.shape
    if is_sparse(data.X) and core.expands(n, p, data.X.nnz):
        return False  # the core forms the Gram matrix of its dense copy sooner
    entries = min(data.X.nnz, n * p - 1) if is_sparse(data.X) else n * p
    return not data.outcome.loss and core.prefers_gram(n, p, entries, solves)


def repays_wide_gram(data: Data, n_targets: int) -> bool:
    """Whether many targets repay the Gram matrix of a small X with more columns than rows."""
    n, p = data.X.shape
    is_small = n < p <= min(_WIDE_GRAM_SHARE * n, _WIDE_GRAM, n_targets)
    return is_small and not (data.outcome.loss or is_sparse(data.X))


def make_design(
    data: Data | Moments,
    settings: Settings,
    solves: int,
    scheduler: Scheduler | None = None,
    threads: int = 1,
    *,
    rows: Integers | None = None,
    moments: Moments | None = None,
    matrix: Any = None,
) -> core.Prepared:
    """Do the work that depends on X alone, for about `solves` alphas; 0 asks for real residuals.

    Folds pass their `rows`, the `matrix` that `core_matrix` made for all of them, and their
    `moments` if they have them.
    """
    order = settings.order
    if isinstance(data, Moments):
        return core.Prepared(settings, solves, (moments or data)._for_core(order))
    X, weights = data.X, data.weights
    if type(X) is np.ndarray and X.size <= _SMALL_SHADOW_BYTES:
        matrix, may_shadow = X, solves > 0
    else:
        if moments is None and is_sparse(X) and wants_gram(data, solves):
            moments = moments_of(data, rows, scheduler)
        matrix = core_matrix(X) if matrix is None else matrix
        may_shadow = solves > 0 and _has_room_for_shadow(X, is_fold=rows is not None)
    if rows is not None:
        rows = np.ascontiguousarray(rows, np.int32)
        weights = None if weights is None else weights[rows]
    arrays = None if moments is None else moments._for_core(order)
    try:
        return core.Prepared(
            settings, solves, arrays, matrix, data.Y, data.offsets, rows, weights, may_shadow,
            scheduler, threads,
        )  # fmt: skip
    except FloatingPointError:
        data.require_finite()
        raise


def shared_design(
    data: Data | Moments,
    settings: Settings,
    scheduler: Scheduler,
    matrix: Any = None,
    moments: Moments | None = None,
) -> core.Prepared:
    """The design of all rows and targets, with the same bits for any number of threads."""
    solves = settings.n_alphas * shape_of(data)[2]
    if moments is None and isinstance(data, Data) and wants_gram(data, solves):
        parts = np.array_split(np.arange(len(data.Y), dtype=np.int32), _count_parts(data))
        each = scheduler.map(lambda rows: moments_of(data, rows, scheduler), parts)
        moments = merge_by_pairs(each, scheduler, keeps_levels=False)[-1][0]
    return make_design(
        data, settings, solves, scheduler, scheduler.threads, moments=moments, matrix=matrix
    )


def merge_by_pairs(
    parts: Sequence[Moments], scheduler: Scheduler, *, keeps_levels: bool = True
) -> list[Sequence[Moments]]:
    """The levels of a binary tree of sums, from the parts to their total."""
    levels = [parts]
    while len(last := levels[-1]) > 1:
        pairs = [last[start : start + 2] for start in range(0, len(last), 2)]
        levels = [*levels * keeps_levels, merge_each(pairs, scheduler)]
    return levels


def merge_each(lists: Sequence[Sequence[Moments]], scheduler: Scheduler) -> list[Moments]:
    first = lists[0][0]
    return scheduler.map(merge, lists, threaded=first._xx.size + first._yx.size >= _THREADED_MERGE)


def solve(
    design: core.Prepared,
    settings: Settings,
    targets: range = range(1),
    *,
    grids: Floats | None = None,
    start: tuple[Integers, Floats] | None = None,
    scheduler: Scheduler | None = None,
    threads: int = 1,
    counts_points: bool = False,
) -> Paths:
    """The paths of some of a design's targets, with their columns in the core's order.

    `grids` has a row of alphas for each, padded with NaN, which `max_features` does not cut short.
    The scheduler's progress is in paths, unless it `counts_points`.
    """
    fields, lengths = design.solve(
        settings, targets, grids, start, counts_points, scheduler, threads
    )
    # NamedTuple's own constructors would cost a small fit a twentieth of its time.
    return tuple.__new__(Paths, (tuple.__new__(Points, fields), lengths))


def gains_from_parts(data: Data | Moments, solves: int) -> bool:
    """Whether threads do better on parts of the rows than BLAS does on the whole Gram product."""
    if isinstance(data, Moments) or core.defers_gram(len(data.Y), data.X.shape[1], solves):
        return False
    return wants_gram(data, solves) and _count_parts(data) > 1


def _count_parts(data: Data) -> int:
    """The parts of the rows by which threads share a Gram product depend on the shape alone."""
    n_rows, n_features = data.X.shape
    size = max(core.costs.LEAST_PART_ROWS, 8 * n_features, n_rows // core.costs.MOST_PARTS)
    return 1 << (max(n_rows // size, 1).bit_length() - 1)


def _has_room_for_shadow(X: Matrix, is_fold: bool) -> bool:
    size = count_entries(X)
    if size <= _SMALL_SHADOW_BYTES or not is_mapped(X):
        return True
    # Each core may hold a fold's, beside that of all rows. Results must not depend on n_jobs.
    count = 1 + count_threads(-1) if is_fold else 1
    return count * size <= _SHADOWS_SHARE * memory_bytes()
