"""The designs of the whole data and of its folds, and the walks that score a grid on them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.checks import require_memory
from .._base.matrices import core_matrix, count_entries
from .._base.threads import Scheduler
from .._base.types import Floats
from .._data.data import Data
from .._data.moments import Moments, moments_of
from .._native import core
from .._paths.designs import OneThread, make_design, shared_design, wants_gram
from .._paths.problem import Problem
from .._paths.settings import Settings
from .folds import Folds, Sample

# The folds' moments may always take this many values, and otherwise as many as X has.
_MOMENT_VALUES = 2**27
# The folds' designs are kept if they fit in these bytes, where only probes would use them again;
# or where other targets or ratios will, in these or in half of X's.
_SPARE_BYTES, _SHARED_BYTES = 2**25, 2**28
_SMALL_GRAMS = 2**22  # products, up to which each fold forms its own sooner than it merges them
_SPARSE_LINKS = 2**16  # the most rows of a sparse X whose η is kept at every alpha

# Of the training rows, the test rows, and for Cox both together.
_Designs = tuple[core.Prepared, core.Prepared, core.Prepared | None]


class Scores(NamedTuple):
    """Held-out scores by target, fold and alpha, which are NaN where patience ran out."""

    deviance: Floats
    mse: Floats
    metric: Floats
    null_deviance: Floats  # by target and fold


def scores_of(walks: list[core.FoldWalk], share: int) -> Scores:
    """At one of the walks' values of relax, given by its place."""
    by_fold = [walk.scores[:, share, :, None] for walk in walks]
    deviance, mse, metric = np.concatenate(by_fold, axis=2).swapaxes(0, 1)
    return Scores(deviance[..., 1:], mse[..., 1:], metric[..., 1:], null_deviance=deviance[..., 0])


class Samples:
    """`reuses` says that each fold is walked many times, and `in_step` that all are at once."""

    def __init__(
        self, problem: Problem, folds: Folds, scheduler: Scheduler, reuses: bool, in_step: bool
    ) -> None:
        self.problem, self.folds, self._scheduler = problem, folds, scheduler
        data, settings, n_rows, n_features, n_targets = problem
        self._matrix = None if isinstance(data, Moments) else core_matrix(data.X)
        self.moments = folds.whole_moments  # of all rows
        self.are_tiny = len(folds) * n_rows * n_features * (n_features + 16) <= _SMALL_GRAMS
        if isinstance(data, Data) and self.wants_moments(n_targets):
            # Each target is then scored on the test rows, which must be few if targets are many.
            is_short = n_targets == 1 or n_rows <= len(folds) * n_features
            if self.are_tiny and is_short and isinstance(data.X, np.ndarray):
                self.moments = moments_of(data, None, scheduler)
            else:
                parts = scheduler.map(lambda rows: moments_of(data, rows, scheduler), folds.tests)
                folds.use_moments(parts, scheduler)
                self.moments = folds.whole_moments
        self.whole: core.Prepared
        self._kept: dict[int, _Designs] = {}
        self._kept_pairs: dict[tuple[int, int], list[_Designs]] = {}
        self.keeps_links, entries = False, 0
        if isinstance(data, Data):
            entries, tested = count_entries(data.X), sum(map(len, folds.tests))
            # A point is kept as its η on the test rows if that is smaller than its coefficients,
            # unless moments score it without the rows.
            most = min(len(folds) * n_features, max(_SPARSE_LINKS, entries // 100))
            self.keeps_links = tested <= most and folds.whole_moments is None
            # Cox's `held_out` needs η on the training rows too, and so the coefficients.
            self.keeps_links &= not settings.outcome.traits.is_survival
        each = 200 * n_features * settings.n_vectors + 40 * n_rows * isinstance(data, Data)
        each += (
            entries if folds.whole_moments is None else 8 * n_features * (n_features + n_targets)
        )
        # Only a default grid is probed, and only threads make designs ahead.
        spare = _SPARE_BYTES if settings.has_default_grid or scheduler.threads > 1 else 0
        budget = max(_SHARED_BYTES, 4 * entries) if reuses else spare
        self.are_kept = in_step or len(folds) * each <= budget
        self._keeps_pairs = reuses and len(folds) * (len(folds) + 1) / 2 * each <= budget
        self._design_bytes = each
        if in_step:
            self.require_room_in_step(len(folds))

        def make_whole(scheduler: Scheduler) -> None:
            self.whole = shared_design(data, settings, scheduler, self._matrix, self.moments)

        # A small design is not worth sharing out, so the other threads make the folds' meanwhile.
        is_small = len(folds) * each <= _SPARE_BYTES and folds.whole_moments is None
        if is_small and scheduler.threads > 1:
            first = functools.partial(make_whole, OneThread(scheduler))
            tasks = range(-1, len(folds))
            scheduler.map(lambda k: first() if k < 0 else self._make_designs(k), tasks)
        else:
            make_whole(scheduler)

    def wants_moments(self, n_targets: int) -> bool:
        data, settings, _, n_features, _ = self.problem
        if isinstance(data, Moments) or self.folds.trains is not None:
            return isinstance(data, Moments)
        n_folds, width = len(self.folds), n_targets * settings.n_vectors
        values = 3 * n_folds * n_features * (n_features + width)
        fits = values <= max(_MOMENT_VALUES, count_entries(data.X))
        return fits and wants_gram(data, settings.n_alphas * width * n_folds)

    def require_room_in_step(self, n_walks: int) -> None:
        what = f"walking {n_walks} folds in step"
        require_memory(n_walks * self._design_bytes / 8, what, "use fewer folds, or no patience")

    def prepare(self, scheduler: Scheduler) -> None:
        """Make the designs that are kept, so that threads do not each make their own."""
        if self.are_kept and len(self._kept) < len(self.folds):
            scheduler.map(self.designs, range(len(self.folds)))

    def walk(
        self,
        settings: Settings,
        shares: Floats,
        metric: str,
        patience: int,
        first: int,
        grids: Floats,
        scheduler: Scheduler,
        *,
        earlier: list[core.FoldWalk] | None = None,
        beside: Callable[[], Floats | None] | None = None,
    ) -> list[core.FoldWalk]:
        """Score the null fit and then the grids in each fold.

        One more task may run `beside` them. If it returns other grids, those are walked instead.
        """
        latest = after_null_fit(grids)

        def begin(fold: int, own: Floats) -> core.FoldWalk:
            return core.FoldWalk(
                *self.designs(fold), settings, shares, metric, self.keeps_links, first, own,
                earlier[fold] if earlier else None, scheduler,
            )  # fmt: skip

        def task(fold: int) -> None:
            nonlocal latest
            if fold >= 0:
                walked[fold] = own = latest
                walks[fold] = begin(fold, own)
                core.walk_folds([walks[fold]], 0, scheduler)
            elif beside and (others := beside()) is not None:
                latest = after_null_fit(others)

        folds = range(len(self.folds))
        if patience:
            self.prepare(scheduler)
            in_step = [begin(fold, latest) for fold in folds]
            core.walk_folds(in_step, patience, scheduler)
            return in_step
        walks: dict[int, core.FoldWalk] = {}
        walked: dict[int, Floats] = {}
        scheduler.map(task, range(-bool(beside), len(folds)))
        if too_early := [fold for fold in folds if walked[fold] is not latest]:
            scheduler.expect(len(too_early) * len(grids))
            scheduler.map(task, too_early)
        return [walks[fold] for fold in folds]

    def designs(self, fold: int) -> _Designs:
        train, test, both = self._kept.get(fold) or self._make_designs(fold)
        return train, test, both or (self.whole if self._is_survival else None)

    def designs_without(self, pair: tuple[int, int]) -> list[_Designs]:
        """For each of two folds, those that test it on a fit to the rows outside both."""
        if pair in self._kept_pairs:
            return self._kept_pairs[pair]
        train, folds, designs = self._training_design(self.folds.without(pair)), self.folds, []
        for fold, other in pair, pair[::-1]:
            kept, both = self._kept.get(fold), None
            if self._is_survival:
                both = self._design(Sample(folds.rows_without([other])), 0)
            designs.append((train, kept[1] if kept else self._design(folds.tested(fold), 0), both))
        if self._keeps_pairs:
            self._kept_pairs[pair] = designs
        return designs

    @property
    def _is_survival(self) -> bool:
        return self.problem.settings.outcome.traits.is_survival

    def _make_designs(self, fold: int) -> _Designs:
        (train, test), both = self.folds.split(fold), None
        if self._is_survival and self.folds.trains is not None:
            both = self._design(Sample(np.r_[train.rows, test.rows]), 0)
        designs = self._training_design(train), self._design(test, 0), both
        if self.are_kept:
            self._kept[fold] = designs
        return designs

    def _training_design(self, sample: Sample) -> core.Prepared:
        _, settings, _, _, n_targets = self.problem
        return self._design(sample, settings.n_alphas * settings.n_vectors * n_targets)

    def _design(self, sample: Sample, solves: int) -> core.Prepared:
        data, settings, *_ = self.problem
        return make_design(
            data, settings, solves, self._scheduler,
            rows=sample.rows, moments=sample.moments, matrix=self._matrix,
        )  # fmt: skip


def after_null_fit(grids: Floats) -> Floats:
    return np.concatenate([np.full((len(grids), 1), np.inf), grids], axis=1)
