"""One call of `cv_path` or `cv_paths`: check it, validate any range of its targets, join those."""

import contextlib
import copy
from typing import Any

import numpy as np

from .._base.checks import require_memory
from .._base.labels import by_target
from .._base.pairing import paired
from .._base.threads import Scheduler, split
from .._base.types import Floats, MatrixLike
from .._paths.designs import OneThread
from .._paths.options import Options
from .._paths.parts import Parts
from .._paths.problem import Problem, pose
from .._results.fits import Fit, point_fit
from .._results.paths import ElasticNetPath
from .._results.points import FIT_FIELDS, Points
from .._results.selection import MAXIMISED, CrossValidation
from .folds import FoldPlan, Folds
from .nested import require_nestable
from .validation import Block, Search, Validation

_TARGETS_PER_THREAD = 4  # with fewer, threads share each target's folds instead
_LARGEST_TASK = 16  # targets that share no work


def plan_study(
    X: MatrixLike,
    y: Any,
    options: Options,
    folding: tuple[Any, Any, Any, Any],
    search: Search,
    columns: Any = None,
    *,
    plural: str | None = None,
) -> "Study":
    """`folding` is cv, shuffle, groups and random_state. `plural` is as for `pose`."""
    cv, shuffle, groups, random_state = folding
    X, y, weights, offset, groups, cv = paired(
        {"X": X, "y" if plural else "Y": y, "sample_weight": options.sample_weight}
        | {"offset": options.offset, "groups": groups, "cv": cv},
        omits=options.nan_policy == "omit",
    )
    options = options._replace(
        sample_weight=weights, offset=offset, l1_ratio=search.ratios[0], relax=0.0
    )
    problem = pose(X, y, options, plural=plural, needs_rows=True)
    plan = FoldPlan(problem.rows, cv, shuffle, groups, random_state)
    parts = Parts(problem, by_target(columns, "columns", y))
    return Study(parts, search, plan, is_lone=plural is not None)


class Study:
    """Whatever would refuse a target does so here, before any is solved."""

    def __init__(self, parts: Parts, search: Search, plan: FoldPlan, *, is_lone: bool) -> None:
        self.parts, self.search, self.plan, self.is_lone = parts, search, plan, is_lone
        self.problem, data = parts.problem, parts.data
        n_targets = self.problem.n_targets
        self._folds: Folds | None = None
        if data.has_gaps or (plan.depends_on_y and n_targets > 1):
            n_folds = max(len(self._folds_of(target).used) for target in self._doubtful())
        else:
            self._folds = plan.folds(data)
            n_folds = len(self._folds)
        for target in (self._doubtful() if self._folds is None else [0]) if search.nested else ():
            folds = self._folds_of(target)
            with self._naming(target) if self._folds is None else contextlib.nullcontext():
                require_nestable(folds, self.problem.settings.n_alphas)
        shape = n_targets, n_folds, self.problem.settings.n_alphas
        n_floats = np.prod(shape, dtype=float) + n_targets * len(data.Y)
        require_memory(n_floats, f"an mse of shape {shape}", "use fewer folds or targets")
        self._n_folds = n_folds
        for target in range(n_targets) if search.metric in MAXIMISED else ():
            y = parts.rows_of(target).Y[:, 0]
            if not any(_may_hold_pair(y[t], search.metric) for t in self._folds_of(target).tests):
                with self._naming(target):
                    raise _undefined(search.metric)
        self.n_paths = n_targets * len(search.ratios) * (n_folds + len(search.shares))

    def validate(self, targets: range, scheduler: Scheduler) -> list[Block]:
        if self._folds is not None and not self.parts.differ:
            folds = copy.copy(self._folds)
            validation = Validation(self.problem, self.search, folds, scheduler, self.is_lone)
            return validation.validate(targets)
        self.parts.require_finite(targets, scheduler)
        if len(targets) < _TARGETS_PER_THREAD * scheduler.threads:
            return [self._alone(target, scheduler) for target in targets]
        size = min(len(targets) // (16 * scheduler.threads) + 1, _LARGEST_TASK)
        inner = OneThread(scheduler)
        tasks = scheduler.map(
            lambda own: [self._alone(targets[place], inner) for place in own],
            split(len(targets), size),
        )
        return [block for blocks in tasks for block in blocks]

    def join(self, blocks: list[Block]) -> CrossValidation:
        """The result, from the blocks of all targets in order. It gives the call's one warning."""
        return join_blocks(self.problem, self.search.metric, blocks, self._naming)

    def _naming(self, target: int) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self.is_lone else self.parts.naming(target)

    def _doubtful(self) -> range | list[int]:
        """The targets whose folds might be refused."""
        data = self.parts.data
        if not self.plan.only_counts:
            return range(self.problem.n_targets)
        counted: Any = True if data.weights is None else (data.weights > 0)[:, None]
        return [int(np.isnan(data.Y).sum(axis=0, where=counted).argmax())]

    def _folds_of(self, target: int) -> Folds:
        if self._folds is not None:
            return copy.copy(self._folds)
        with self.parts.naming(target):
            return self.plan.folds(self.parts.rows_of(target))

    def _alone(self, target: int, scheduler: Scheduler) -> Block:
        (problem, columns), folds = self.parts.problem_of(target), self._folds_of(target)
        if len(folds) != self._n_folds:
            scheduler.expect(len(self.search.ratios) * (len(folds) - self._n_folds))
        (block,) = Validation(problem, self.search, folds, scheduler, False).validate(range(1))
        if columns is not None:
            block = block._replace(picks=self.parts.restore(block.picks, np.array([2]), [columns]))
        if self._folds is not None or len(folds) == self._n_folds:
            return block

        def padded(score: Floats) -> Floats:
            """A fold in which this target has no rows keeps its place."""
            full = np.full((1, self._n_folds, score.shape[2]), np.nan)
            full[:, np.flatnonzero(folds.used)] = score
            return full

        score = padded(block.score)
        return block._replace(
            score=score, mse=score if block.mse is block.score else padded(block.mse)
        )


def _may_hold_pair(y: Floats, metric: str) -> bool:
    """Whether test rows have both classes; or an event and another row, which may be at risk."""
    return bool(y.max() > 0 and (y.min() < 1 if metric == "auc" else len(y) > 1))


def _undefined(metric: str) -> ValueError:
    return ValueError(
        f'metric="{metric}" is undefined in every fold, since none has a pair of test rows to '
        "compare: use fewer folds, or the deviance"
    )


def _unreached(penalty: Any) -> ValueError:
    return ValueError(
        f"under {penalty} no alpha has an optimum in every fold, since the first columns to enter "
        "separate the outcomes: raise gamma, or add an L2 term with l1_ratio below 1"
    )


def cross_validate(
    problem: Problem, search: Search, folds: Folds, scheduler: Scheduler
) -> CrossValidation:
    """For one target whose folds are at hand, perhaps only as moments."""
    if search.nested:
        require_nestable(folds, problem.settings.n_alphas)
    blocks = Validation(problem, search, folds, scheduler, True).validate(range(1))
    return join_blocks(problem, search.metric, blocks)


def join_blocks(
    problem: Problem, metric: str, blocks: list[Block], naming: Any = contextlib.nullcontext
) -> CrossValidation:
    first, outcome = blocks[0], problem.settings.outcome
    width = max(int(np.isfinite(block.alphas).sum(axis=1).max()) for block in blocks)

    def joined(field: str, is_curve: bool = False) -> Any:
        parts = [getattr(block, field) for block in blocks]
        if parts[0] is None:
            return None
        parts = [part[..., :width] for part in parts] if is_curve else parts
        return parts[0][0] if first.path else np.concatenate(parts)

    search = np.concatenate([block.search for block in blocks])
    won = search[np.arange(len(search)), np.concatenate([block.winner for block in blocks])]
    if (undefined := np.isnan(won["score"])).any():
        with naming(int(undefined.argmax())):
            is_convex = outcome.penalty is None or outcome.penalty.is_convex
            raise _undefined(metric) if is_convex else _unreached(outcome.penalty)
    problem.warn(block.missed for block in blocks if len(block.missed))
    score, held_out, r2 = joined("score", True), joined("held_out"), joined("r2")
    mse = score if first.mse is first.score else joined("mse", True)
    picks = Points.join([block.picks for block in blocks])
    fits = [picks.take(np.arange(choice, len(picks.records), 2)) for choice in (0, 1)]
    described = problem.n_features, problem.names, outcome
    if held_out is not None and not outcome.n_vectors:
        held_out = held_out[..., 0].T
    if first.path:
        best, best_1se = (point_fit(point, *described) for point in fits)
        path, r2, search = ElasticNetPath(first.path, *described), float(r2), search[0]
        l1_ratio, relax = won[0].item()[:2]
    else:
        best, best_1se = (_fit_of_targets(points, problem) for points in fits)
        path, l1_ratio, relax = None, won["l1_ratio"].copy(), won["relax"].copy()
    return CrossValidation(
        joined("alphas", True), mse, best, best_1se, path, score=score, metric=metric,
        held_out=held_out, r2=r2, l1_ratio=l1_ratio, relax=relax, search=search,
    )  # fmt: skip


def _fit_of_targets(points: Points, problem: Problem) -> Fit:
    return Fit(
        points.sparse_coef(problem.n_features),
        **{field: points.records[field].copy() for field in FIT_FIELDS},
        feature_names=problem.names,
        outcome=problem.settings.outcome,
    )
