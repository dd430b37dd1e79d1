"""Many paths in one call: targets that share X, or unrelated problems."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import MAX_DIMENSION, as_floats, as_real_array, naming
from .._base.convergence import are_suspect, warn_unconverged
from .._base.labels import by_target, may_be_labelled
from .._base.levels import FactorNames
from .._base.matrices import core_matrix, covariate_columns, is_compact, is_sparse
from .._base.missing_calls import require_no_marks
from .._base.pairing import paired
from .._base.penalties import Penalty
from .._base.threads import Scheduler, blocks_of, schedule, split
from .._base.types import Floats, Integers, MatrixLike, Names
from .._data.data import Data, require_one_target
from .._data.moments import Moments, targets_of
from .._families.family import Family
from .._families.outcome import GAUSSIAN
from .._families.table import as_family
from .._native import core
from .._native.core import find_unusable
from .._results.paths import ElasticNetPaths
from .._results.points import Paths, Points
from .designs import make_design, shared_design, solve
from .options import Options
from .parts import Parts
from .problem import check_rows, pose, require_room_for_paths
from .settings import Settings, make_settings


def fit_paths(
    X: MatrixLike,
    Y: Any = None,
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
    n_jobs: int | None = None,
    progress: bool = False,
) -> ElasticNetPaths:
    """Fit a path for each column of Y, of shape (n, T), each on its own grid.

    The work that depends on X alone is done once. The options are `fit_path`'s, and the result
    has the same bits for any `n_jobs`. `nan_policy="omit"` leaves out each target's own rows.

    Parameters
    ----------
    columns : sequence or mapping, optional
        For each target, a slice or the numbers of the columns that it may use, besides the
        unpenalised ones. It must hold whole `feature_groups`. Results keep all p columns.
        A mapping or a Series goes by the names of Y's columns.
    """
    options = Options.of(locals())
    problem = pose(X, Y, options)
    parts = Parts(problem, by_target(columns, "columns", Y, targets_of(X)))
    with schedule(n_jobs, problem.n_targets, "path", progress) as scheduler:
        blocks, missed = solve_blocks(parts, range(problem.n_targets), scheduler)
    problem.warn(missed)
    widths = np.full(problem.n_targets, problem.n_features)
    return ElasticNetPaths(blocks, widths, [problem.names], [problem.settings.outcome])


def solve_blocks(
    parts: Parts, targets: range, scheduler: Scheduler
) -> tuple[list[Paths], list[NDArray[Any]]]:
    """The paths of some targets, and the records of the points that call for a warning."""
    data, settings, *_ = parts.problem
    if not parts.differ:
        design = shared_design(data, settings, scheduler)
    elif isinstance(data, Data):
        parts.require_finite(targets, scheduler)
        matrix = core_matrix(parts.data.X)

    def solve_block(block: range) -> Paths:
        if not parts.differ:
            return _restored(solve(design, settings, block, scheduler=scheduler), settings)
        own = [parts.settings_of(t) for t in block]
        if isinstance(data, Moments):
            points, lengths = _solve_windows(data, block, own, scheduler)
            return Paths(parts.restore(points, lengths, [one.order for one in own]), lengths)
        rows = [parts.rows_of(t) for t in block]
        ys, offsets = [one.Y for one in rows], [one.offsets for one in rows]
        weights = [one.weights for one in rows]
        arrays, lengths = core.solve_each([matrix] * len(own), ys, offsets, weights, own, scheduler)
        if parts.windows is None:
            return _restored(Paths(Points(*arrays), lengths), settings)
        orders = [one.order for one in own]
        return Paths(parts.restore(Points(*arrays), lengths, orders), lengths)

    return _map_blocks(
        solve_block, [targets[b.start : b.stop] for b in blocks_of(len(targets))], scheduler
    )


def _solve_windows(
    moments: Moments, targets: range, settings: list[Settings], scheduler: Scheduler
) -> Paths:
    """Each target on its own columns' part of the Gram matrix."""
    each = [
        solve(make_design(moments._of_target(t), own, own.n_alphas), own, scheduler=scheduler)
        for t, own in zip(targets, settings, strict=True)
    ]
    fields = zip(*(paths.points for paths in each), strict=True)
    joined: Any = [None if field[0] is None else np.concatenate(field) for field in fields]
    return Paths(Points(*joined), np.concatenate([paths.lengths for paths in each]))


def _map_blocks(
    solve: Callable[[range], Paths], blocks: list[range], scheduler: Scheduler
) -> tuple[list[Paths], list[NDArray[Any]]]:
    """Each thread also finds its own points that missed, so that no pass over all is left."""

    def task(block: range) -> tuple[Paths, NDArray[Any]]:
        paths = solve(block)
        return paths, paths.points.records[are_suspect(paths.points.records)]

    done = scheduler.map(task, blocks)
    return [paths for paths, _ in done], [missed for _, missed in done if len(missed)]


def fit_batch(
    Xs: Any,
    ys: Any,
    *,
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
    n_jobs: int | None = None,
    progress: bool = False,
) -> ElasticNetPaths:
    """Fit a path for each of B unrelated problems.

    `Xs` and `ys` are arrays of shapes (B, n, p) and (B, n), or sequences whose items may differ
    in shape. `sample_weight` and `offset` have an item for each problem. The other options are
    `fit_path`'s and are shared, so factors and bounds must be scalars or go by name
    where p differs. The result has the same bits for any `n_jobs`.
    """
    options = Options.of(locals())
    batch = _Batch(Xs, ys, options)
    n_problems, settings = len(batch.widths), batch.settings(options)
    require_room_for_paths(n_problems, settings[0], options)
    with schedule(n_jobs, n_problems, "path", progress) as scheduler:
        blocks, missed = _map_blocks(
            lambda own: batch.solve(own, settings[own.start % len(settings)], scheduler),
            blocks_of(n_problems) if len(settings) == 1 else split(n_problems, 1),
            scheduler,
        )
    warn_unconverged(missed, max_iter)
    outcomes = [
        own._replace(feature_groups=shared.outcome.feature_groups, penalty=shared.outcome.penalty)
        for own, shared in zip(batch.outcomes, itertools.cycle(settings))
    ]
    return ElasticNetPaths(blocks, batch.widths, batch.names, outcomes)


class _Batch:
    """Problems that are checked in full, so that none fails after others have been solved."""

    def __init__(self, Xs: Any, ys: Any, options: Options) -> None:
        Xs, ys, weights, offsets = paired(
            {"Xs": Xs, "ys": ys, "sample_weight": options.sample_weight, "offset": options.offset}
        )
        Xs = _as_items(Xs, "Xs")
        ys = _as_items(ys, "ys", len(Xs))
        is_plain = weights is None and offsets is None and options.nan_policy == "raise"
        weights, offsets = (
            [None] * len(Xs) if value is None else _as_items(value, name, len(Xs))
            for name, value in (("sample_weight", weights), ("offset", offsets))
        )
        self.names: Sequence[Names] = [None]
        self.outcomes = [GAUSSIAN]
        self.covariates: list[tuple[int, ...]] = [()]
        is_plain &= as_family(options.family).is_plain
        if is_plain and (stacked := _as_sound_stacks(Xs, ys)):
            self._parts: tuple[Any, ...] = (*stacked, offsets, weights)
            self.widths = np.full(len(Xs), Xs.shape[2])
            return
        problems = [
            _check_problem(b, Xs[b], ys[b], options._replace(sample_weight=own, offset=offsets[b]))
            for b, own in enumerate(weights)
        ]
        matrices, targets, weights, self.names, _, outcomes, offsets, _ = zip(
            *problems, strict=True
        )
        self._parts = [core_matrix(X) for X in matrices], targets, offsets, weights
        self.covariates = [covariate_columns(X) for X in matrices]
        self.widths, self.outcomes = np.array([X.shape[1] for X in matrices]), list(outcomes)

    def settings(self, options: Options) -> list[Settings]:
        """One for all problems; or one for each, if what the options go by differs."""
        by_name = any(may_be_labelled(value) for _, value in _column_options(options))
        # Values for a frame's columns are spread over levels, which each problem has of its own.
        by_name |= any(isinstance(names, FactorNames) for names in self.names)
        if not by_name:
            _require_shared_width(self.widths, options)
        first = self.outcomes[0]
        if not (
            (by_name and len(set(self.names)) > 1)
            or len(set(self.covariates)) > 1
            or ((by_name or first.n_vectors) and np.ptp(self.widths))
            or any(
                (own.loss, own.n_vectors) != (first.loss, first.n_vectors) for own in self.outcomes
            )
        ):
            shared = self.names[0], first, self.covariates[0]
            return [make_settings(options, int(self.widths.max()), None, *shared)]
        each = []
        problems = zip(self.widths, self.names, self.outcomes, self.covariates, strict=True)
        for index, own in enumerate(problems):
            with naming(f"problem {index} of Xs and ys"):
                each.append(make_settings(options, int(own[0]), None, *own[1:]))
        return each

    def solve(self, problems: range, settings: Settings, scheduler: Scheduler) -> Paths:
        Xs, ys, offsets, weights = (
            list(part[problems.start : problems.stop]) for part in self._parts
        )
        arrays, lengths = core.solve_each(Xs, ys, offsets, weights, [settings] * len(Xs), scheduler)
        return _restored(Paths(Points(*arrays), lengths), settings)


def _restored(paths: Paths, settings: Settings) -> Paths:
    return Paths(settings.layout.restore(paths.points), paths.lengths)


def _as_items(value: Any, name: str, count: int | None = None) -> Any:
    if is_sparse(value) or isinstance(value, str) or not np.iterable(value):
        raise TypeError(f"{name} must have an item for each problem, not be {type(value).__name__}")
    if not isinstance(value, np.ndarray):
        value = np.asarray(value) if hasattr(value, "__array__") else list(value)
    if count is not None and len(value) != count:
        raise ValueError(f"Xs has {count} problems, but {name} has {len(value)}")
    if not len(value):
        raise ValueError(f"{name} has no problems")
    return value


def _as_sound_stacks(Xs: Any, ys: Any) -> tuple[Any, Floats] | None:
    """Check two plain arrays at once. Anything doubtful is left to the check of each problem."""
    if not all(type(stack) in (np.ndarray, np.memmap) for stack in (Xs, ys)):
        return None
    if Xs.ndim != 3 or not Xs.size or max(Xs.shape) > MAX_DIMENSION or ys.shape != Xs.shape[:2]:
        return None
    if Xs.dtype.kind not in "biuf" or ys.dtype.kind not in "biuf":
        return None
    require_no_marks(Xs, "Xs")
    Xs, ys = Xs if is_compact(Xs) else as_real_array(Xs, "Xs"), as_floats(ys, "ys")
    sound = find_unusable(Xs) is None and find_unusable(ys) is None
    return (Xs, ys) if sound else None


def _check_problem(index: int, X: MatrixLike, y: Any, options: Options) -> Data:
    with naming(f"problem {index} of Xs and ys"):
        for name in "sample_weight", "offset":
            if np.isscalar(getattr(options, name)):
                raise ValueError(f"{name} must have a value for each row of each problem")
        data = check_rows(X, y, options)
        require_one_target(
            data.Y.shape[1] // data.outcome.y_width, "fit_paths", data.outcome.traits.has_classes
        )
        data.require_finite()
    return data


def _column_options(options: Options) -> list[tuple[str, Any]]:
    """The options that can have a value for each column, by name."""
    sides = options.bounds if np.iterable(options.bounds) else ()
    named = [(name, getattr(options, name)) for name in ("penalty_factor", "feature_groups")]
    return [*named, *(("bounds", side) for side in sides)]


def _require_shared_width(widths: Integers, options: Options) -> None:
    other = int(np.argmax(widths != widths[0]))
    for name, value in _column_options(options):
        if other and np.iterable(value):
            raise ValueError(
                f"{name} cannot have a value for each column, since problem 0 has {widths[0]} "
                f"columns and problem {other} has {widths[other]}"
            )
