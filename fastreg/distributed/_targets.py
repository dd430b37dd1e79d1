"""Many targets that share one X, in blocks that are spread over the workers."""

import copy
import functools
import math
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .._base.checks import aligned, as_flag, naming
from .._base.dask_inputs import computed_together, shuffles_of
from .._base.labels import by_target
from .._base.matrices import PackedMatrix, by_columns
from .._base.penalties import Penalty
from .._base.threads import Scheduler, split
from .._base.types import Floats, MatrixLike
from .._data.data import Data
from .._data.moments import Moments
from .._data.targets import read_targets
from .._families.family import Family
from .._families.outcome import Outcome
from .._families.table import as_family
from .._paths.many import solve_blocks
from .._paths.options import Options
from .._paths.parts import Parts
from .._paths.problem import Problem, pose, require_room_for_paths
from .._paths.settings import make_settings
from .._results.paths import ElasticNetPaths
from .._results.selection import CrossValidation
from .._selection.study import Study, plan_study
from .._selection.validation import Block, as_search
from ._cluster import compute, count_threads, one_thread, shared
from ._model import by_position

# Enough to keep the threads even. Each task prepares X anew, so small ones waste time.
_TASKS_PER_THREAD = 4
# A cluster may grow, so there are more tasks wherever each is still long beside its preparation.
_MOST_TASKS = 1024
_AMPLE_TARGETS = 8
_AMPLE_ENTRIES = 2**22  # X's, times the targets
_PATH_IN_GRAM_ROWS = 2000  # a path on a Gram matrix takes about as long as this many rows of it


def fit_paths(
    X: MatrixLike,
    Y: Any,
    *,
    columns: Any = None,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    progress: bool = False,
) -> ElasticNetPaths:
    """`fastreg.fit_paths` with the targets spread over the workers, each of which gets X once.

    X must fit in one process, or be `Genotypes` from a file that every worker sees at its path.
    A Gaussian Y that is a Dask array, without an offset or missing values, stays on the cluster.
    """
    options = Options.of(locals())
    _require_rows(X, progress)
    # Unknown sizes are NaN. Rows that may be shuffled are computed in one graph.
    stays = isinstance(Y, da.Array) and Y.ndim == 2 and Y.size > 0
    stays = stays and not any(hasattr(type(part), "divisions") for part in (X, sample_weight))
    stays = stays and as_family(family).is_plain and offset is None and nan_policy == "raise"
    stays = stays and not shuffles_of(Y)
    X, targets, weights, offset = computed_together(
        X, np.zeros(len(Y)) if stays else Y, sample_weight, offset, compute=compute
    )
    problem = pose(X, targets, options._replace(sample_weight=weights, offset=offset))
    columns = by_target(columns, "columns", targets)
    if stays:
        problem = problem._replace(n_targets=Y.shape[1])
        require_room_for_paths(problem.n_targets, problem.settings, options)
    results = _map_blocks(
        _solve, None, Parts(problem, columns), options, Y if stays else None, progress
    )
    problem.warn(records for _, missed in results for records in missed)
    blocks = [block for own, _ in results for block in own]
    widths = np.full(problem.n_targets, problem.n_features)
    return ElasticNetPaths(blocks, widths, [problem.names], [problem.settings.outcome])


def cv_paths(
    X: MatrixLike,
    Y: Any,
    *,
    cv: Any = 10,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = 0,
    metric: str = "deviance",
    patience: int | None = None,
    nested: bool = False,
    columns: Any = None,
    family: str | Family = "gaussian",
    l1_ratio: Any = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: Any = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    progress: bool = False,
) -> CrossValidation:
    """`fastreg.cv_paths`, on the same folds, with the targets spread as in `fit_paths`."""
    options = Options.of(locals())
    _require_rows(X, progress)
    X, Y, weights, offset, groups, cv = computed_together(
        X, Y, sample_weight, offset, groups, cv, compute=compute
    )
    options = options._replace(sample_weight=weights, offset=offset)
    search = as_search(options, metric, patience, nested)
    study = plan_study(X, Y, options, (cv, shuffle, groups, random_state), search, columns)
    options = options._replace(l1_ratio=study.search.ratios[0], relax=0.0)
    # The folds travel as they were drawn here, and each task brings its own targets.
    plan: Any = copy.copy(study)
    plan.parts = plan.problem = None
    results = _map_blocks(_validate, plan, study.parts, options, None, progress)
    return study.join([block for blocks in results for block in blocks])


def _require_rows(X: Any, progress: Any) -> None:
    as_flag(progress, "progress")
    if isinstance(X, Moments):
        raise TypeError("X must be rows, not Moments; fastreg.fit_paths takes those")


def _solve(plan: None, parts: Parts, scheduler: Scheduler) -> Any:
    return solve_blocks(parts, range(parts.problem.n_targets), scheduler)


def _validate(plan: Study, parts: Parts, scheduler: Scheduler) -> list[Block]:
    study = copy.copy(plan)
    study.parts, study.problem = parts, parts.problem
    return study.validate(range(parts.problem.n_targets), scheduler)


class _Job(NamedTuple):
    """What all blocks have in common, besides X."""

    task: Callable[[Any, Parts, Scheduler], Any]
    plan: Any
    options: Options
    outcome: Outcome
    weights: Floats | None
    has_gaps: bool


def _map_blocks(
    task: Any, plan: Any, parts: Parts, options: Options, Y: Any, progress: bool
) -> Any:
    """The task's result for each block of targets. `Y` is given if it is on the cluster."""
    data, (_, settings, _, _, n_targets) = parts.data, parts.problem
    if parts.windows is None:
        data.require_finite()
    else:
        parts.require_finite(range(n_targets), Scheduler(1))
    if isinstance(data.X, PackedMatrix):  # as bytes, or the scheduler would open the file too
        X = dask.delayed(pickle.loads)(shared(pickle.dumps(data.X)))
    else:
        X = shared(by_columns(data.X))
    options, outcome = by_position(options, settings), Outcome(*settings.outcome[:5])
    job = shared([_Job(task, plan, options, outcome, data.weights, data.has_gaps)])
    size = _block_size(parts)
    if Y is not None:
        # Blocks no wider than Y's own chunks are sure to be of a size that the workers can hold.
        size = min(size, int(Y.chunksize[1]))
        Y = Y.rechunk((-1, size)).to_delayed()[0]
    blocks, tasks = split(n_targets, size), []
    if Y is not None:  # a read of Y costs little beside the solves that a late refusal would waste
        check = dask.delayed(_checked_block)
        compute([check(b.start, own).shape for b, own in zip(blocks, Y, strict=True)])
    for index, block in enumerate(blocks):
        own = slice(block.start, block.stop)
        targets = data.Y[:, own] if Y is None else Y[index]
        offsets = None if data.offsets is None else data.offsets[:, own]
        # Dask spreads tasks evenly only if they depend on few others, so these are not tasks.
        run = functools.partial(_run_block, block.start, parts.windows and parts.windows[own])
        tasks.append(dask.delayed(run)(job, X, targets, offsets))
    return compute(tasks, progress)


def _block_size(parts: Parts) -> int:
    _, settings, n, p, n_targets = parts.problem
    ample = [n_targets / _MOST_TASKS, _AMPLE_TARGETS, _AMPLE_ENTRIES / (n * p)]
    if parts.windows is None and settings.outcome.traits.is_plain:
        # A tall block shares one Gram product, and its targets should take four times as long.
        ample.append(4 * n * p / (n + _PATH_IN_GRAM_ROWS * p))
    return math.ceil(min(max(ample), n_targets / (_TASKS_PER_THREAD * count_threads())))


def _checked_block(first: int, Y: Any, nan_policy: str = "raise") -> Floats:
    with naming(f"the block of targets from {first}"):
        return read_targets(Y, "Y", len(Y), None, "gaussian", nan_policy)[0]  # numbers by now


def _run_block(first: int, windows: Any, job: list[_Job], X: Any, Y: Any, offsets: Any) -> Any:
    # Dask may leave any array unaligned, and copies mend that.
    X, (job, windows, offsets) = aligned(X), copy.deepcopy((job, windows, offsets))
    ((task, plan, options, outcome, weights, has_gaps),) = job
    (n_rows, n_features), Y = X.shape, _checked_block(first, Y, "omit" if has_gaps else "raise")
    with naming(f"the block of targets from {first}"), one_thread() as scheduler:
        data = Data(X, Y, weights, None, False, outcome, offsets, has_gaps)
        settings = make_settings(options, n_features, None, None, outcome)
        problem = Problem(data, settings, n_rows, n_features, Y.shape[1])
        return task(plan, Parts(problem, windows, is_checked=True), scheduler)
