"""Nested cross-validation (Stone 1974): each fold is predicted at the other folds' own choice.

Those score each other with fits that leave out two folds, and each such fit serves both.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import require_memory
from .._base.threads import Scheduler
from .._base.types import Floats, Integers
from .._native import core
from .._paths.settings import Settings
from .._results.selection import as_loss, choose_alphas
from .folds import Folds
from .samples import Samples, after_null_fit


class Candidate(NamedTuple):
    """One combination of l1_ratio and relax, with each target's grid."""

    settings: Settings
    share: float
    grids: Floats
    walks: list[core.FoldWalk]  # of the plain cross-validation
    deviance: Floats  # theirs by target, fold and alpha; NaN where they hold no fit


class OuterFits(NamedTuple):
    deviance: Floats  # held out, by target and fold
    picks: list[Floats]  # by fold, as `FoldWalk.pick` gives them


def require_nestable(folds: Folds, n_alphas: int) -> None:
    if folds.trains is not None:
        raise ValueError(
            "nested=True needs folds that each train on all the others' rows, which those of cv do "
            "not: give a number of folds, or a label for each row"
        )
    if len(folds) < 3:
        raise ValueError(f"nested=True needs 3 or more folds, but cv gives {len(folds)}")
    _require_room_for_pairs(len(folds), n_alphas)


def _require_room_for_pairs(n_folds: int, n_points: int) -> None:
    """Each pair of folds keeps a walk, and the scores of its points."""
    n_floats = (4 * n_points + 200) * n_folds**2
    require_memory(n_floats, f"nested=True with {n_folds:,} folds", "use fewer folds")


class Nested:
    """For one block of targets. `missed` gathers the records of fits that call for a warning."""

    def __init__(
        self, samples: Samples, metric: str, patience: int, targets: range, scheduler: Scheduler
    ) -> None:
        self.samples, self.metric, self.patience = samples, metric, patience
        self.targets, self.scheduler, self.n_folds = targets, scheduler, len(samples.folds)
        self.missed: list[NDArray[Any]] = []

    def fit(self, candidates: Sequence[Candidate]) -> OuterFits:
        choices = []
        for alike in _alike(candidates):
            for scores in self._inner_scores(alike):
                places, _, best = choose_alphas(scores, self.metric)
                choices.append((places, as_loss(best, self.metric)))
        places, losses = map(np.array, zip(*choices, strict=True))  # (candidates, targets, folds)
        is_chosen = losses.argmin(axis=0) == np.arange(len(candidates))[:, None, None]
        ends = np.where(is_chosen, places + 1, 0)
        deviances, picks = zip(
            *self.scheduler.map(
                lambda fold: self._outer_fit(fold, candidates, ends[..., fold]), range(self.n_folds)
            ),
            strict=True,
        )
        return OuterFits(np.column_stack(deviances), list(picks))

    def _inner_scores(self, alike: list[Candidate]) -> Floats:
        """The metric by candidate, target, outer fold, inner fold and alpha."""
        (settings, _, grids, *_), n = alike[0], self.n_folds
        shares, grids = np.array([own.share for own in alike]), after_null_fit(grids)
        _require_room_for_pairs(n, len(shares) * grids.size)
        self.scheduler.expect(len(grids) * n * (n - 1))
        walks: dict[tuple[int, int], core.FoldWalk] = {}  # by outer and inner fold

        def begin(pair: tuple[int, int]) -> list[core.FoldWalk]:
            one, other = (
                core.FoldWalk(
                    *designs, settings, shares, self.metric, False, self.targets.start, grids, None,
                    self.scheduler,
                )
                for designs in self.samples.designs_without(pair)
            )  # fmt: skip
            one.lead(other)
            walks[pair[::-1]], walks[pair] = one, other
            return [one, other]

        pairs = list(itertools.combinations(range(n), 2))
        if self.patience:
            self.samples.require_room_in_step(len(pairs))
            self.scheduler.map(begin, pairs)
            core.walk_folds([walks[key] for key in sorted(walks)], self.patience, self.scheduler, n)
        else:
            self.scheduler.map(lambda pair: core.walk_folds(begin(pair), 0, self.scheduler), pairs)
        ordered = [walks[key] for key in sorted(walks)]
        self.missed += [own[1] for walk in ordered if (own := walk.missed())]
        scores = np.array([walk.scores[..., ::2, 1:] for walk in ordered])
        deviance, metric = scores.reshape(n, n - 1, *scores.shape[1:]).transpose(4, 3, 2, 0, 1, 5)
        return np.where(np.isnan(deviance).any(axis=-2, keepdims=True), np.nan, metric)

    def _outer_fit(
        self, fold: int, candidates: Sequence[Candidate], ends: Integers
    ) -> tuple[Floats, Floats]:
        """`ends` counts a target's alphas up to the chosen one; 0 for the other candidates."""
        deviance, picks = np.empty(len(self.targets)), []
        for candidate, end in zip(candidates, ends, strict=True):
            chosen = np.flatnonzero(end)
            deviance[chosen] = candidate.deviance[chosen, fold, end[chosen] - 1]
            is_new = (end > 0) & np.isnan(deviance)
            places = np.where((end > 0) & ~is_new, end, -1)
            picks.append(candidate.walks[fold].pick(places, candidate.share))
            if is_new.any():
                found, pick = self._walk_again(fold, candidate, end * is_new)
                deviance[is_new] = found[is_new]
                picks.append(pick)
        return deviance, np.sum(picks, axis=0)

    def _walk_again(self, fold: int, candidate: Candidate, ends: Integers) -> tuple[Floats, Floats]:
        """Where the grid was redone, or the plain cross-validation's patience ran out sooner."""
        settings, share, grids, *_ = candidate
        grids = np.where(np.arange(ends.max()) < ends[:, None], grids[:, : ends.max()], np.nan)
        self.scheduler.expect(int(np.count_nonzero(ends)))
        walk = core.FoldWalk(
            *self.samples.designs(fold), settings, np.array([share]), "deviance",
            self.samples.keeps_links, self.targets.start, after_null_fit(grids), None,
            self.scheduler,
        )  # fmt: skip
        core.walk_folds([walk], 0, self.scheduler)
        self.missed += [own[1]] if (own := walk.missed()) else []
        # Under a penalty that is not convex, the path may have ended before.
        curves = walk.scores[:, 0, 0]
        places = np.where(np.isnan(curves), -1, np.arange(curves.shape[1])).max(axis=1)
        return curves[np.arange(len(curves)), places], walk.pick(places, share)


def _alike(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The runs that differ only in relax, and so can share their walks."""
    runs = itertools.groupby(candidates, lambda own: (own.settings.l1_ratio, own.grids.tobytes()))
    return [list(run) for _, run in runs]
