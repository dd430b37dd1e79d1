"""Cross-validate targets that share their rows, columns and folds, a block of them at a time."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_count, as_flag, as_number
from .._base.convergence import are_suspect
from .._base.threads import Scheduler, blocks_of, split
from .._base.types import Booleans, Floats, Integers
from .._data.moments import Moments
from .._families.table import as_family
from .._native import core
from .._paths.designs import OneThread, solve
from .._paths.options import Options
from .._paths.problem import Problem
from .._paths.settings import Settings
from .._results.points import Paths, Points
from .._results.selection import SEARCH, as_loss, choose_alphas
from .folds import Folds
from .grid_search import GridSearch, Tried, padded_grids
from .grids import require_first_alphas
from .held_out import explained, predict_held_out, total_deviance
from .nested import Candidate, Nested
from .samples import Samples, Scores, scores_of

_BLOCK_BYTES = 2**26  # for the folds' paths of one block of targets
_BLOCKS_PER_THREAD = 4  # with fewer, threads share each block's folds instead
_LONG_BLOCK = 32  # targets, over which Python's share, or remaking the folds' designs, costs little


class Search(NamedTuple):
    """What is tried, and how it is judged."""

    ratios: list[float]
    shares: Floats  # the values of relax
    metric: str
    patience: int  # 0: unlimited
    nested: bool


def as_search(options: Options, metric: Any, patience: Any, nested: Any) -> Search:
    as_family(options.family).require_metric(metric)
    ratios, shares = _as_shares(options.l1_ratio, "l1_ratio"), _as_shares(options.relax, "relax")
    limit = 0 if patience is None else min(as_count(patience, "patience"), 2**30)
    return Search(ratios, np.array(shares), metric, limit, as_flag(nested, "nested"))


def _as_shares(value: Any, name: str) -> list[float]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:
        raise ValueError(f"{name} must have at least one value")
    return [as_number(each, name, 0, 1) for each in values]


class Block(NamedTuple):
    """The results of consecutive targets. The arrays have a leading target axis."""

    alphas: Floats
    score: Floats
    mse: Any  # the same array as `score` where they are equal; None for Cox
    held_out: Any  # (T, n, K); None without rows
    r2: Floats
    search: NDArray[Any]
    winner: Integers  # a place in `search`
    picks: Points  # at alpha_min and alpha_1se, for each target in turn
    missed: NDArray[Any]  # the records of the fits that call for a warning
    path: Points | None  # of a lone target


@dataclasses.dataclass
class _Trial:
    """One combination of l1_ratio and relax; or for each target, the best of several."""

    grids: Floats
    scores: Scores
    best: Integers
    best_score: Floats
    r2_at_ends: Floats
    picks: Points
    kept: list[Floats]  # what each fold's walk gave at `best`, and then perhaps at the null fit
    path: Points | None
    missed: list[tuple[Integers, NDArray[Any]]]  # records, with their targets
    walks: list[core.FoldWalk]  # kept only for nested folds,
    is_walked: Booleans  # and good for the targets whose grids were not redone

    @property
    def finished(self) -> Booleans:
        """Whether patience lasted to the grid's end."""
        return ~np.isnan(self.scores.deviance[:, 0, -1])

    def candidate(self, settings: Settings, share: float) -> Candidate:
        deviance = np.where(self.is_walked[:, None, None], self.scores.deviance, np.nan)
        return Candidate(settings, share, self.grids.copy(), self.walks, deviance)

    def adopt(self, other: "_Trial", chosen: Booleans) -> None:
        for name in "grids", "best", "best_score", "r2_at_ends":
            getattr(self, name)[chosen] = getattr(other, name)[chosen]
        for own, new in zip([*self.scores, *self.kept], [*other.scores, *other.kept], strict=True):
            own[chosen] = new[chosen]
        places = np.arange(2 * len(chosen)) + np.repeat(chosen, 2) * 2 * len(chosen)
        self.picks = Points.join([self.picks, other.picks]).take(places)
        self.path = other.path if chosen[0] else self.path


def _grids_of(paths: Paths, surveyed: Floats) -> Floats:
    """The default grids that these paths took, though one with no optimum ends before its grid."""
    alphas, lengths = paths.points.records["alpha"], paths.lengths
    if len(alphas) == surveyed.size:
        return np.array(alphas.reshape(surveyed.shape))
    grids = surveyed.copy()
    for grid, own in zip(grids, np.split(alphas, lengths.cumsum()[:-1]), strict=True):
        if len(own) > 1 and own[1] < grid[1]:
            grid[:] = own[0] * (own[1] / own[0]) ** np.arange(len(grid))
            grid[: len(own)] = own
    return grids


class Validation:
    """A block's folds keep their paths until alpha is chosen, so nothing is solved twice."""

    def __init__(
        self, problem: Problem, search: Search, folds: Folds, scheduler: Scheduler, keeps_path: bool
    ) -> None:
        self.problem, self.search, self.folds = problem, search, folds
        self.scheduler, self.keeps_path = scheduler, keeps_path
        self._settings = {
            ratio: problem.settings._replace(l1_ratio=ratio, relax=0.0, for_selection=True)
            for ratio in search.ratios
        }
        reuses = problem.n_targets > 1 or len(search.ratios) > 1
        self.samples = Samples(problem, folds, scheduler, reuses, search.patience > 0)
        # Moments that only several targets make worth having must not change a target's grid.
        moments = self.samples.moments if self.samples.wants_moments(1) else None
        self.grid_search = GridSearch(problem, self.samples.whole, moments)
        self.has_rows = not isinstance(problem.data, Moments)
        self.family = problem.settings.outcome.traits
        by_row = not self.family.is_survival
        self.averages_rows = self.has_rows and by_row and folds.test_rows_twice()

    def validate(self, targets: range) -> list[Block]:
        """The blocks depend on the shapes alone, so the bits do not depend on the threads."""
        scheduler = self.scheduler
        blocks = [targets[b.start : b.stop] for b in split(len(targets), self._size(len(targets)))]
        if len(blocks) < _BLOCKS_PER_THREAD * scheduler.threads:
            return [self._block(block, scheduler) for block in blocks]
        self.samples.prepare(scheduler)
        return scheduler.map(lambda block: self._block(block, OneThread(scheduler)), blocks)

    def _size(self, n_targets: int) -> int:
        _, settings, n_rows, n_features, _ = self.problem
        n_folds, width = len(self.folds), settings.n_alphas
        values = 1.5 * n_features * (1 + n_folds * (not self.samples.keeps_links))
        if self.samples.keeps_links:
            values += sum(map(len, self.folds.tests))
        each = 8 * width * (values * (1 + self.search.shares.any()) + 9 * n_folds)
        each += 32 * n_rows * self.has_rows
        is_costly = self.samples.are_tiny or not self.samples.are_kept
        size = max(len(blocks_of(n_targets)[0]), _LONG_BLOCK if is_costly else 1)
        return min(size, int(_BLOCK_BYTES / each) + 1)

    def _block(self, targets: range, scheduler: Scheduler) -> Block:
        ratios, shares, metric, patience, nested = self.search
        search = np.empty((len(targets), len(ratios) * len(shares)), SEARCH)
        winner, everyone = np.zeros(len(targets), np.intp), np.arange(len(targets))
        trials = (trial for ratio in ratios for trial in self._trials(targets, ratio, scheduler))
        missed, candidates = [np.empty(0, core.POINT)], []
        for place, trial in enumerate(trials):
            record = search[:, place]
            record["l1_ratio"] = ratio = ratios[place // len(shares)]
            record["relax"] = share = shares[place % len(shares)]
            if nested:
                candidates.append(trial.candidate(self._settings[ratio], share))
            record["alpha"], record["score"] = trial.grids[everyone, trial.best], trial.best_score
            missed += [records for _, records in trial.missed]
            if not place:
                won = trial
            elif (
                wins := as_loss(trial.best_score, metric) < as_loss(won.best_score, metric)
            ).any():
                won.adopt(trial, wins)
                winner[wins] = place
        deviance = won.scores.deviance[everyone, :, won.best]
        if nested:
            outer = Nested(self.samples, metric, patience, targets, scheduler)
            deviance, won.kept = outer.fit(candidates)
            missed += outer.missed
        settings = self.problem.settings
        score = won.scores.metric.copy()
        mse = score if "mse" in self.family.metrics else None
        if mse is not None and metric != "mse" and (settings.loss or metric != "deviance"):
            mse = won.scores.mse.copy()
        return Block(
            won.grids, score, mse, *self._out_of_fold(targets, won, deviance, scheduler), search,
            winner, settings.layout.restore(won.picks), np.concatenate(missed),
            won.path and settings.layout.restore(won.path),
        )  # fmt: skip

    def _trials(self, targets: range, ratio: float, scheduler: Scheduler) -> list[_Trial]:
        """One for each value of relax, on the grid that it would get alone."""
        settings, shares = self._settings[ratio], self.search.shares
        grids, null, curvature, is_held = self.samples.whole.survey(settings, targets, scheduler)
        if not settings.has_default_grid or settings.n_alphas == 1:
            return self._try(targets, ratio, shares, grids, scheduler)[0]
        if self.search.patience:
            trials, walks = self._try_patiently(targets, settings, grids, is_held, scheduler)
        else:
            trials, walks = self._try(targets, ratio, shares, grids, scheduler, may_lengthen=True)
        for place, trial in enumerate(trials):
            first = Tried(
                targets, ratio, trial.grids.copy(), trial.scores.deviance, trial.finished,
                trial.r2_at_ends, null, curvature,
            )  # fmt: skip
            self._lengthen(trial, first, shares[place : place + 1], walks, scheduler)
        return trials

    def _try_patiently(
        self,
        targets: range,
        settings: Settings,
        grids: Floats,
        is_held: Booleans,
        scheduler: Scheduler,
    ) -> tuple[list[_Trial], list[core.FoldWalk]]:
        """Only a whole path shows where its grid should end, so solve those that patience needs."""

        def reach(wanted: Booleans) -> Booleans:
            ends = grids[:, -1].copy()
            scheduler.expect(int(wanted.sum()))
            for t in np.flatnonzero(wanted):
                own = targets[t : t + 1]
                path = solve(self.samples.whole, settings, own, scheduler=scheduler)
                grids[t] = _grids_of(path, grids[t : t + 1])[0]
            return np.asarray(grids[:, -1] < ends)

        ratio, shares = settings.l1_ratio, self.search.shares
        reach(is_held)
        trials, walks = self._try(targets, ratio, shares, grids, scheduler)
        if reach(~is_held & np.any([trial.finished for trial in trials], axis=0)).any():
            scheduler.expect(len(targets) * (len(self.folds) + len(shares)))
            return self._try(targets, ratio, shares, grids, scheduler)
        return trials, walks

    def _lengthen(
        self,
        trial: _Trial,
        first: Tried,
        shares: Floats,
        walks: list[core.FoldWalk],
        scheduler: Scheduler,
    ) -> None:
        """Redo the default grids that miss the best alpha."""
        targets, settings = first.targets, self._settings[first.l1_ratio]

        def probe(grids: Floats, are_below: bool) -> Floats:
            nonlocal walks
            scheduler.expect(len(self.folds) * int(np.isfinite(grids[:, 0]).sum()))
            new = self.samples.walk(
                settings, shares, "deviance", 0, targets.start, grids, scheduler,
                earlier=walks if are_below else None,
            )  # fmt: skip
            walks = new if are_below else walks
            return scores_of(new, 0).deviance

        if longer := self.grid_search.longer_grids(first, probe):
            scheduler.expect((len(self.folds) + 1) * len(longer))
            grids = padded_grids(longer, len(targets))
            (again,), _ = self._try(targets, first.l1_ratio, shares, grids, scheduler)
            redone = ~np.isnan(grids[:, 0])
            trial.adopt(again, redone)
            trial.is_walked = ~redone
            kept = [(own[~redone[own]], records[~redone[own]]) for own, records in trial.missed]
            trial.missed = kept + again.missed

    def _try(
        self,
        targets: range,
        ratio: float,
        shares: Floats,
        grids: Floats,
        scheduler: Scheduler,
        *,
        may_lengthen: bool = False,
    ) -> tuple[list[_Trial], list[core.FoldWalk]]:
        """Walk the folds and the whole data. Targets whose grid is NaN are passed over.

        With `may_lengthen`, the whole data's default grids replace these.
        """
        settings, (_, _, metric, patience, _) = self._settings[ratio], self.search
        wholes: list[Paths] = []

        def solve_whole(share: float, own: Floats | None) -> None:
            relaxed = settings._replace(relax=share) if share else settings
            wholes.append(
                solve(self.samples.whole, relaxed, targets, grids=own, scheduler=scheduler)
            )

        def solve_rest() -> Floats | None:
            nonlocal grids
            given = grids
            if may_lengthen:
                solve_whole(shares[0], None)
                grids = _grids_of(wholes[0], grids)
                self.grid_search.least_squares()  # judging the grids needs it, and need not wait
            for share in shares[len(wholes) :]:
                solve_whole(share, grids)
            return grids if (grids[:, -1] < given[:, -1]).any() else None

        if settings.may_end_early:
            solve_whole(shares[0], None)
            require_first_alphas(wholes[0].lengths)
            grids = np.where(np.arange(grids.shape[1]) < wholes[0].lengths[:, None], grids, np.nan)
        walks = self.samples.walk(
            settings, shares, metric, patience, targets.start, grids, scheduler, beside=solve_rest
        )
        scores = [scores_of(walks, place) for place in range(len(shares))]
        for place in range(len(wholes), len(shares)):  # with patience, only as far as the folds
            solve_whole(
                shares[place], np.where(np.isnan(scores[place].deviance[:, 0]), np.nan, grids)
            )
        trials = [
            self._choose(grids.copy(), scores[place], whole, walks, share)
            for place, (share, whole) in enumerate(zip(shares, wholes, strict=True))
        ]
        return trials, walks

    def _choose(
        self, grids: Floats, scores: Scores, whole: Paths, walks: list[core.FoldWalk], share: float
    ) -> _Trial:
        points, lengths = whole
        if (penalty := self.problem.settings.outcome.penalty) and not penalty.is_convex:
            # An alpha counts only if all rows together, and each fold's, have an optimum there.
            is_beyond = np.arange(grids.shape[1]) >= lengths[:, None, None]
            is_beyond |= np.isnan(scores.deviance).any(axis=1, keepdims=True)
            for curves in scores.deviance, scores.mse, scores.metric:
                np.copyto(curves, np.nan, where=is_beyond)
        best, within, best_score = choose_alphas(scores.metric, self.search.metric)
        is_tried, records = lengths > 0, points.records
        places = np.array([best, within, 0 * best, lengths - 1]) + (lengths.cumsum() - lengths)
        places = (places * is_tried).T
        wanted = [best + 1, 0 * best][: 1 + self.averages_rows] if self.has_rows else []
        kept = [walk.pick(np.where(is_tried, own, -1), share) for own in wanted for walk in walks]
        missed = [own for walk in walks if (own := walk.missed())]
        if (suspects := are_suspect(records)).any():
            missed.append(
                (np.repeat(np.arange(len(lengths)), lengths)[suspects], records[suspects])
            )
        return _Trial(
            grids, scores, best, best_score, records["r2"][places[:, 2:]],
            points.take(places[:, :2].ravel()), kept, points if self.keeps_path else None, missed,
            walks if self.search.nested else [], is_tried,
        )  # fmt: skip

    def _out_of_fold(
        self, targets: range, won: _Trial, at_best: Floats, scheduler: Scheduler
    ) -> tuple[Floats | None, Floats]:
        """`held_out` and `r2`. Where no row is tested twice, the folds' deviances add up to it."""
        samples, n_folds, null = self.samples, len(self.folds), won.scores.null_deviance
        weights = self.folds.test_weights(self.problem.rows.weights if self.has_rows else None)
        weights /= weights.sum()
        r2 = explained((at_best * weights).sum(axis=1), (null * weights).sum(axis=1))
        if not self.has_rows:
            return None, r2
        data = self.problem.rows
        means = predict_held_out(samples, targets, won.kept[:n_folds], scheduler)
        if self.averages_rows:
            null = predict_held_out(samples, targets, won.kept[n_folds:], scheduler)
            r2 = explained(*(total_deviance(data, targets, own) for own in (means, null)))
        if data.offsets is not None and not data.outcome.loss:
            means += data.offsets[:, targets.start : targets.start + means.shape[1]]
        return means.reshape(len(means), len(targets), -1).swapaxes(0, 1), r2
