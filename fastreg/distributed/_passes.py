"""A loss's paths over chunks of rows, for all rows and each fold in the same passes.

One pass surveys the rows and samples them. The null fits follow, then the paths, which start from
the sample's, and then the unpenalised refits that `relax` needs. `_newton` takes the steps.

The null fit usually takes 1 pass, or about 4 with an offset or unpenalised columns; each l1_ratio's
path 3 to 5, and its scores 1; the test of a default grid's end 1; and `relax` 4 to 8. `patience`
and `max_features` give the results that they do in memory, but save few passes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_matrix, require_memory
from .._base.labels import encode_labels
from .._base.threads import Scheduler
from .._base.types import Booleans, Floats
from .._data.data import Data
from .._data.targets import require_fittable
from .._families.outcome import Outcome, read_outcome
from .._families.table import as_family
from .._native import core
from .._paths.designs import make_design, solve
from .._paths.layout import Layout
from .._paths.options import Options
from .._paths.settings import Settings, make_settings
from .._results.points import Points
from .._selection.folds import Folds
from ._chunks import Chunks
from ._folds import Folding
from ._held_back import HeldBack
from ._model import Model
from ._newton import Newton, Problem
from ._sums import Reader, Request, add_scores, add_sums, coded, score_chunk, sum_chunk
from ._survey import Survey, survey

_HESSIAN_VALUES = 2**22  # in one chunk's result, unless that leaves a fold without any
_LARGE_MEAN = 3  # standard deviations. Such a column is mostly stored, so centring keeps X sparse
_NULL_MOVE = 1e-5  # of a null fit's last step. Its square is the error in alpha_max
_NULL_POINTS = 2  # that stay known: the intercept alone, and the null fit
_GUESS_TOL, _GUESS_STEPS = 1e-6, 100


class Path(NamedTuple):
    """One set of training rows' solutions. Between a fit and its refit, r2 takes another pass."""

    records: NDArray[Any]
    coef: Floats
    refits: "Path | None" = None

    def relaxed(self, share: float) -> "Path":
        if not share or self.refits is None:
            return self
        records, (own, coef, _) = self.records.copy(), self.refits
        records["r2"] = own["r2"] if share == 1 else np.nan
        records["converged"] &= own["converged"] | own["separated"]
        records["separated"] |= own["separated"]
        return Path(records, coef if share == 1 else self.coef + share * (coef - self.coef))


class Passes:
    """`fits[0]` trains on all rows, and `fits[1 + k]` on those outside fold k."""

    def __init__(
        self, chunks: Chunks, options: Options, folding: Folding, scheduler: Scheduler
    ) -> None:
        self.chunks, self.options, self.scheduler = chunks, options, scheduler
        found = survey(chunks, folding)
        labels = folding.in_order(found.moments)
        outcome = _outcome_of(found, options)
        self.settings = make_settings(options, chunks.n_features, None, chunks.names, outcome)
        self.folds = Folds([None] * len(labels))
        self.folds.use_moments([found.moments[label] for label in labels])
        self.fold_weights = np.array([found.moments[label].weight for label in labels])
        assert self.folds.whole_moments is not None and found.sample is not None
        self.moments = whole = self.folds.whole_moments
        is_large = abs(whole.x_mean) > _LARGE_MEAN * np.sqrt(whole._xx.diagonal().clip(0))
        self.origin = np.where(is_large & self.settings.fit_intercept, whole.x_mean, 0.0)
        numbers = {label: number for number, label in enumerate(labels)}
        self.reader = Reader(folding.rows_by_fold, numbers, self.origin, outcome, found.checksums)
        X, y, offset, weights = found.sample
        self._sample = Data(
            as_matrix(X), coded(y, outcome.classes)[:, None], weights, None,
            True, outcome, offset[:, None],
        )  # fmt: skip

        held_out = [None, *range(len(labels))] if len(labels) > 1 else [None]
        self.fits = [self._newton(fold, found) for fold in held_out]
        size = len(self.fits) * (chunks.n_features + 1) ** 2
        require_memory(8 * size, "a few Hessians for each fold", "use fewer folds or columns")
        self._most_anchors = max(_HESSIAN_VALUES // size, 2)
        self._nulls: dict[Newton, Problem] = {}
        self._ratio: float | None = None
        self._fit_nulls()

    def solve_grid(
        self, l1_ratio: float, relaxes: bool, *, start: Any = None, for_selection: bool = False
    ) -> tuple[Floats, list[Path]]:
        """The call's grid and `solve`'s paths. A default one ends where the core's would."""
        settings, whole = self.settings._replace(l1_ratio=l1_ratio), self.fits[0]
        plain, levels = settings.alphas, self._entry_levels(whole)
        if isinstance(plain, int):
            factors = settings.column_factors
            p = self.chunks.n_features if factors is None else np.isfinite(factors).sum()
            plain = core.default_grid(settings, levels.max(), self.moments.count >= p)
        if not settings.has_default_grid or len(plain) < 2:
            return plain, self.solve(l1_ratio, plain, relaxes, start)

        # The sample's length is nearly always right, and the ends that show so share its passes.
        guess = self._sample_decades(l1_ratio, for_selection)
        alphas = plain / np.geomspace(1, 10.0**guess, len(plain))
        self._begin(l1_ratio, alphas, start)
        ends = plain[-1] / 10.0 ** np.arange(guess + 1)
        at_ends, paths = self._pose_path(whole, ends), self.solve(l1_ratio, alphas, relaxes)
        first = int(levels.argmax()) if levels.any() else None
        test = HeldBack(self.chunks, self.reader, whole, first, for_selection)
        releases: dict[float, float] = dict(enumerate(test.releases(at_ends, ends)))
        decades, top, end = 0.0, *np.log10(plain[[0, -1]])
        while decades < (most := min(core.margins.MOST_DECADES + end - top, end + 290)):
            if decades not in releases:
                ends = plain[-1:] / 10.0**decades
                at_ends = self._pose_path(whole, ends)
                self._iterate()
                (releases[decades],) = test.releases(at_ends, ends)
            if releases[decades] == np.inf:
                break
            decades = min(np.ceil(end - np.log10(releases[decades])), most)
        if decades == guess:
            return alphas, paths
        alphas = plain / np.geomspace(1, 10.0**decades, len(plain))
        return alphas, self.solve(l1_ratio, alphas, relaxes)

    def release(self, l1_ratio: float, alpha: float) -> float:
        """Where the sample lets go of the columns on a small scale that `alpha` holds back."""
        design, settings = self._sampled(self.options._replace(l1_ratio=l1_ratio), 1)
        return design.release(settings, alpha)

    def _sample_decades(self, l1_ratio: float, for_selection: bool) -> int:
        """By how many the sample's default grid goes further."""
        design, settings = self._sampled(self.options._replace(l1_ratio=l1_ratio, alphas=4), 4)
        settings = settings._replace(for_selection=for_selection)
        plain = design.survey(settings, range(1), self.scheduler)[0][0, -1]
        path = solve(design, settings, scheduler=self.scheduler)
        return round(np.log10(plain / path.points.records["alpha"][-1]))

    def _sampled(self, options: Options, solves: int) -> tuple[core.Prepared, Settings]:
        options = options._replace(relax=0.0, tol=_GUESS_TOL, max_iter=_GUESS_STEPS)
        p, outcome = self.chunks.n_features, self.settings.outcome
        settings = make_settings(options, p, None, self.chunks.names, outcome)
        return make_design(self._sample, settings, solves, self.scheduler), settings

    def null(self, fit: Newton) -> Problem:
        return self._nulls[fit]

    def solve(
        self, l1_ratio: float, alphas: Floats, relaxes: bool, start: Any = None
    ) -> list[Path]:
        """A path for each of `fits`, as far as `max_features` lets that of all rows go."""
        self._begin(l1_ratio, alphas, start)
        paths = [self._pose_path(fit, alphas) for fit in self.fits]
        self._iterate(lambda: self._cut(paths))
        for fit, path in zip(self.fits, paths, strict=True):
            fit.known = [*fit.known[:_NULL_POINTS], *(problem.best for problem in path)]
        refits: Any = [None] * len(paths)
        if relaxes:
            posed = [self._pose_refits(*both) for both in zip(self.fits, paths, strict=True)]
            self._iterate()
            refits = [self._path(*both, alphas) for both in zip(self.fits, posed, strict=True)]
        return [
            self._path(fit, path, alphas)._replace(refits=own)
            for fit, path, own in zip(self.fits, paths, refits, strict=True)
        ]

    def _begin(self, l1_ratio: float, alphas: Floats, start: Any) -> None:
        """A new l1_ratio needs new models, and the sample's path to start from."""
        if l1_ratio != self._ratio:
            self._ratio, options = l1_ratio, self.options._replace(l1_ratio=l1_ratio)
            for fit in self.fits:
                fit.model = Model(fit.model.moments, self.origin, options, self.settings)
            guesses = self._guesses(options, alphas)
            if start is not None:
                guesses = np.vstack([guesses, self._as_guess(start)])
            self._evaluate(lambda fit: guesses)

    def score(self, metric: str, fits: list[tuple[int | None, Floats]]) -> list[Floats]:
        """The mean deviance, squared error and metric of coefficients on one fold or all rows."""
        task, weights = functools.partial(score_chunk, self.reader, metric, fits), self.fold_weights
        sums = zip(fits, self.chunks.reduce(task, add_scores), strict=True)
        return [own / (weights.sum() if fold is None else weights[fold]) for (fold, _), own in sums]

    def points(self, path: Path, deviance: Floats | None = None) -> Points:
        """A path of all rows in the caller's terms. If it is relaxed, give its deviance."""
        records, model = path.records.copy(), self.fits[0].model
        slopes = path.coef[:, :-1].clip(model.lower, model.upper)
        records["intercept"] = path.coef[:, -1] - slopes @ self.origin
        records["n_nonzero"] = np.count_nonzero(slopes, axis=1)
        if deviance is not None:
            records["r2"] = _explained(self.fits[0], deviance / 2)
        points = Points(records, slopes.nonzero()[1].astype(np.int32), slopes[slopes != 0])
        variances = model.scales[points.columns] ** 2
        return points._replace(variances=variances if self.settings.standardize else None)

    def _newton(self, fold: int | None, found: Survey) -> Newton:
        moments: Any = self.moments if fold is None else self.folds.split(fold)[0].moments
        model = Model(moments, self.origin, self.options, self.settings)
        outcome, numbers = self.settings.outcome, self.reader.folds
        trained = [key for key in found.outcomes if numbers[key[0]] != fold]
        y = np.fromiter((value for _, value in trained), object)
        weights = np.array([found.outcomes[key] for key in trained])
        loss = outcome.loss_on(coded(y, outcome.classes), weights / weights.sum())
        return Newton(model, fold, loss, float(self.options.tol), self.settings.max_iter)

    def _fit_nulls(self) -> None:
        """Fit the intercept alone, to which r2 refers, and with it the unpenalised columns."""
        options, p = self.options._replace(l1_ratio=1), self.chunks.n_features
        top = np.array([np.inf])
        guesses, nothing = np.empty((0, p + 1)), np.zeros(p, bool)
        if self.settings.outcome.has_offset:
            no_columns = options._replace(penalty_factor=np.inf, feature_groups=None)
            guesses = self._guesses(no_columns, top)
        if self.fits[0].model.unpenalised.any():
            guesses = np.vstack([guesses, self._guesses(options, top)])

        def with_intercept(fit: Newton) -> Floats:
            link = fit.loss.intercept - fit.model.moments.y_mean
            return np.vstack([np.append(np.zeros(p), link * fit.model.fit_intercept), guesses])

        self._evaluate(with_intercept)
        plains = {}
        for fit in self.fits:
            if fit.model.fit_intercept and fit.loss.is_degenerate:
                # A fold that lacks a class has no optimum, and nothing to explain.
                null = Problem(0, nothing, fit.known[0], 0, dual=np.zeros(p + 1), is_done=True)
                self._nulls[fit] = plains[fit] = null
                continue
            frees = [nothing, fit.model.unpenalised][: 1 + fit.model.unpenalised.any()]
            problems = fit.pose([(0.0, free) for free in frees])
            plains[fit], self._nulls[fit] = plain, null = problems[0], problems[-1]
            fit.null_loss = fit.null_objective = plain.objective
            plain.largest_move = null.largest_move = _NULL_MOVE
            fit.certify(plain, plain.best, plain.best.correlation, 0.0)
            plain.dual, plain.is_done = plain.best.correlation, plain.lower > 0  # no step is needed
        self._iterate()
        # The mean of the loss's second derivative.
        self.null_curvature = (
            self.fits[0].nearest(self.null(self.fits[0]).best.coef).hessian[-1, -1]
        )
        for fit, null in self._nulls.items():
            fit.null_loss, fit.null_objective = plains[fit].objective, null.objective
            fit.known, fit.is_separated = [plains[fit].best, null.best], null.is_separated
            null.n_iter = 0

    def _entry_levels(self, fit: Newton) -> Floats:
        null = self._nulls[fit]
        if null.objective <= fit.resolution or null.dual is None:
            return np.zeros(1)
        return fit.model.entry_levels(null.dual, fit.noise(null.best))

    def _guesses(self, options: Options, alphas: Floats) -> Floats:
        """The sample's path."""
        (design, settings), p = self._sampled(options, len(alphas)), self.chunks.n_features
        path = solve(design, settings, grids=alphas[None], scheduler=self.scheduler)
        points = settings.layout.restore(path.points)
        slopes = points.sparse_coef(p).toarray()
        return np.column_stack([slopes, points.records["intercept"] + slopes @ self.origin])

    def _as_guess(self, coef_init: Any) -> Floats:
        """With the intercept that leaves the null fit's mean η as it is."""
        model, null = self.fits[0].model, self._nulls[self.fits[0]].best.coef
        layout, coef = Layout(len(self.origin)), np.zeros_like(null)
        columns, values = layout.nonzeros(coef_init, "coef_init", self.chunks.names)
        coef[columns] = values * model.movable[columns]
        coef = model.clipped(coef)
        coef[-1] = (null[-1] - model.means @ (coef - null)[:-1]) * model.fit_intercept
        return coef

    def _pose_path(self, fit: Newton, alphas: Floats) -> list[Problem]:
        """Above alpha_max the null fit stands, and its certificate too."""
        l1_top = self._entry_levels(fit).max() * (1 - core.margins.ALPHA_MAX_ROUNDING)
        is_below = alphas * fit.model.l1_ratio < l1_top
        problems = fit.pose([(alpha, fit.model.movable) for alpha in alphas[is_below]])
        return [self._nulls[fit]] * (len(alphas) - len(problems)) + problems

    def _pose_refits(self, fit: Newton, path: list[Problem]) -> list[Problem]:
        """One for each distinct support."""
        null = self._nulls[fit]
        supports = [problem.best.coef[:-1] != 0 for problem in path]
        distinct: dict[bytes, Booleans] = {
            own.tobytes(): own for own, problem in zip(supports, path, strict=True)
            if problem is not null
        }  # fmt: skip
        posed = dict(
            zip(distinct, fit.pose([(0.0, own) for own in distinct.values()]), strict=True)
        )
        return [posed.get(support.tobytes(), null) for support in supports]

    def _cut(self, paths: list[list[Problem]]) -> None:
        """End all paths before the first solution of all rows that has too many features."""
        most, model = self.options.max_features, self.fits[0].model
        for end, problem in enumerate(paths[0] if most is not None else ()):
            if problem.is_done and model.count_features(problem.best.coef) > most:
                for path in paths:
                    for dropped in path[end:]:
                        dropped.is_done = True
                    del path[end:]
                return

    def _path(self, fit: Newton, problems: list[Problem], alphas: Floats) -> Path:
        records = np.zeros(len(problems), core.POINT)
        records["alpha"] = alphas[: len(problems)]
        records["gap"] = [fit.gap(problem) for problem in problems]
        records["r2"] = _explained(fit, np.array([problem.best.loss for problem in problems]))
        records["n_iter"] = [problem.n_iter for problem in problems]
        records["separated"] = [problem.is_separated or fit.is_separated for problem in problems]
        records["converged"] = [fit.is_converged(problem) for problem in problems]
        records["converged"] &= ~records["separated"]
        coef = np.array([problem.best.coef for problem in problems])
        return Path(records, coef.reshape(-1, self.chunks.n_features + 1))

    def _evaluate(self, guesses: Callable[[Newton], Floats]) -> None:
        self._answer([fit.ask_about(guesses(fit), self._most_anchors) for fit in self.fits])

    def _iterate(self, review: Callable[[], None] = lambda: None) -> None:
        def ask(fit: Newton) -> Request | None:
            return fit.ask(self._most_anchors, self.scheduler)

        while self._answer(self.scheduler.map(ask, self.fits)):
            review()

    def _answer(self, requests: Sequence[Request | None]) -> bool:
        """One pass, if anything is asked."""
        asked = {fit: own for fit, own in zip(self.fits, requests, strict=True) if own}
        if asked:
            task = functools.partial(sum_chunk, self.reader, list(asked.values()))
            for fit, sums in zip(asked, self.chunks.reduce(task, add_sums), strict=True):
                fit.take(sums, self._most_anchors)
        return bool(asked)


def _explained(fit: Newton, loss: Floats) -> Floats:
    return 1 - loss / fit.null_loss if fit.null_loss > fit.resolution else np.ones_like(loss)


def _outcome_of(found: Survey, options: Options) -> Outcome:
    """Read the values that the chunks found as if they were all of y."""
    values = [value for _, value in found.outcomes]
    if not values:
        raise ValueError("y has no row of positive weight, so no model can be fitted")
    distinct, _ = encode_labels(values, "y", len(values), "chunk's value")
    Y, outcome = read_outcome(as_family(options.family), distinct, "y", None)
    require_fittable(Y[:, None], "y", outcome, None)
    return outcome._replace(has_offset=options.offset is not None)
