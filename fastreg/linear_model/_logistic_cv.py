"""`LogisticRegressionCV`: a path for each fold and each `l1_ratio`, on row numbers of one X.

Within this file, scores and steps have the axes (fold, l1_ratio, C), and solutions two more.
"""

import itertools
import numbers
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from .._base.checks import as_floats, as_weights, require_memory
from .._base.convergence import warn
from .._base.dask_inputs import computed_together
from .._base.matrices import core_matrix
from .._base.threads import schedule
from .._base.types import Floats, Integers, MatrixLike
from .._data.data import Data
from .._paths.designs import make_design, solve
from ._base import check_rows, fitting, require_routing, with_checked_groups
from ._logistic import (
    RATIO_OF_PENALTY,
    Classifier,
    LogisticRegression,
    alphas_of,
    count_steps,
    solutions,
)
from ._logistic_scores import score_folds
from ._paths import pose
from ._sklearn import Learned

# The arguments whose defaults scikit-learn is changing: today's, and how it warns of that.
_CHANGING = {
    "l1_ratios": (None, "The default value for l1_ratios will change to (0.0,)"),
    "scoring": (
        None,
        "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss'",
    ),
    "use_legacy_attributes": (
        True,
        "The fitted attributes of LogisticRegressionCV will be simplified. "
        "The default value of use_legacy_attributes will change from True to False",
    ),
}


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(Classifier, linear_model.LogisticRegressionCV):
    """`sklearn.linear_model.LogisticRegressionCV`, for any number of classes and any penalty.

    It also takes `fastreg.fit`'s `standardize`, `penalty_factor` and `bounds`. With `one_se`,
    `C_` is the smallest within one standard error of the best, at the best `l1_ratio`.
    """

    Cs: Any = 10
    l1_ratios: Any = "warn"
    penalty: str = "deprecated"
    cv: Any = None
    scoring: Any = "warn"
    refit: bool = True
    one_se: bool = False
    use_legacy_attributes: Any = "warn"

    C_ = Cs_ = cast(Any, Learned())

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose C and `l1_ratio`. `params` are routed to the splitter and the scorer."""
        require_routing(self, params)
        self._warn_of_arguments(self.penalty, "l1_ratios")
        listed, scoring, is_legacy = map(self._argument, _CHANGING)
        Cs, ratios = _as_grid(self.Cs), self._ratios(listed)
        X, y = check_rows(self, X, y, multi_output=False, y_numeric=False)
        weights = as_weights(sample_weight, len(y))
        data = self._read(X, y, weights)
        split_params, score_params = self._route(scoring, weights, params)
        trains, tests = self._folds(data, y, split_params)

        paths, n_iter, records = self._solve_folds(data, trains, Cs, ratios)
        scores = score_folds(LogisticRegression(), scoring, score_params, data, tests, Cs, paths)
        folds, at_ratio, at_C = self._choose(scores, Cs)
        solution = paths[folds, at_ratio, at_C].mean(axis=0)
        C, ratio = np.mean(Cs[at_C]), np.mean(ratios[at_ratio])
        if self.refit:
            solution, record = self._solve(data, C, ratio, solution[:, :-1])
            records.append(record)
        self._warn_of_fits(records)
        self._keep(solution, np.float64)

        self.Cs_, self.l1_ratios_ = Cs, np.array([None]) if listed is None else ratios
        self.C_ = float(C)
        self.l1_ratio_: Any = float(ratio)
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths if self.fit_intercept else paths[..., :-1]
        self.n_iter_ = n_iter
        if is_legacy:
            self._use_legacy_layout(has_ratios=listed is not None)
        return self

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None, **score_params: Any) -> Any:
        """The score that `scoring` names. `score_params` are routed to the scorer."""
        X, y, weights, *routed = computed_together(X, y, sample_weight, *score_params.values())
        params = dict(zip(score_params, routed, strict=True))
        return linear_model.LogisticRegressionCV.score(self, X, y, sample_weight=weights, **params)

    def _argument(self, name: str) -> Any:
        value = getattr(self, name)
        if isinstance(value, str) and value == "warn":
            value, change = _CHANGING[name]
            warn(f"{change}, as in scikit-learn. Set {name} to choose.", FutureWarning)
        return value

    def _ratios(self, listed: Any) -> Floats:
        if self.penalty in RATIO_OF_PENALTY:
            if listed is not None:
                warn("l1_ratios parameter is only used when penalty is 'elasticnet'")
            return np.full(max(np.size(listed), 1), RATIO_OF_PENALTY[self.penalty])
        if listed is None and self.penalty == "deprecated":
            return np.zeros(1)
        ratios = np.array([] if listed is None else as_floats(listed, "l1_ratios"))
        if ratios.ndim != 1 or not len(ratios) or not ((ratios >= 0) & (ratios <= 1)).all():
            raise ValueError(f"l1_ratios must be an array-like of numbers from 0 to 1: {listed!r}")
        return ratios

    def _route(self, scoring: Any, weights: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """The splitter's arguments and the scorer's. The default scorer always has the weights."""
        weighted = {} if weights is None else {"sample_weight": weights}
        if not get_config()["enable_metadata_routing"]:
            return {}, weighted
        routed = process_routing(self, "fit", sample_weight=weights, **params)
        return routed.splitter.split, weighted if scoring is None else routed.scorer.score

    def _folds(self, data: Data, y: Any, params: Any) -> tuple[list[Integers], list[Integers]]:
        splitter, rows = check_cv(self.cv, y, classifier=True), np.arange(len(y), dtype=np.int32)
        trains: list[Integers] = []
        tests: list[Integers] = []
        for train, test in splitter.split(data.X, y, **with_checked_groups(params, len(y))):
            try:
                train, test = rows[np.asarray(train)], rows[np.asarray(test)]
            except IndexError as error:
                raise ValueError(f"fold {len(tests)} of cv must hold rows of X: {error}") from None
            trains.append(train if data.weights is None else train[data.weights[train] > 0])
            if train.ndim != 1 or not len(trains[-1]):
                raise ValueError(f"fold {len(tests)} of cv has no row of positive weight to fit")
            tests.append(test)
        if not tests:
            raise ValueError("cv has no folds")
        return trains, tests

    def _solve_folds(
        self, data: Data, trains: list[Integers], Cs: Floats, ratios: Floats
    ) -> tuple[Floats, Integers, list[Any]]:
        shape = len(trains), len(ratios), len(Cs)
        vectors = data.outcome.n_vectors or 1, data.X.shape[1] + 1
        require_memory(np.prod(shape + vectors, dtype=float), "coefs_paths_", "use fewer Cs")
        paths, n_iter = np.empty(shape + vectors), np.empty(shape, np.int32)
        problems = [pose(self, data, ratio, len(Cs)) for ratio in ratios]
        matrix, rising = core_matrix(data.X), np.argsort(Cs, kind="stable")
        pairs = list(itertools.product(range(len(trains)), range(len(ratios))))

        def solve_pair(pair: tuple[int, int]) -> Any:
            rows, settings = trains[pair[0]], problems[pair[1]].settings
            design = make_design(data, settings, len(Cs), scheduler, rows=rows, matrix=matrix)
            grid = alphas_of(Cs[rising], data, rows)[None]
            points = solve(design, settings, grids=grid, scheduler=scheduler).points
            paths[pair][rising] = solutions(settings.layout.restore(points), data)
            n_iter[pair][rising] = count_steps(points.records)
            return points.records

        with schedule(self.n_jobs, len(pairs), "path", bool(self.verbose)) as scheduler:
            return paths, n_iter, scheduler.map(solve_pair, pairs)

    def _choose(self, scores: Floats, Cs: Floats) -> tuple[Integers, Any, Any]:
        """The folds that have scores, and the place of the best l1_ratio and C: one, or one each.

        Ties go to the first of the Cs, and then of the ratios.
        """
        folds = np.flatnonzero(~np.isnan(scores).all(axis=(1, 2)))
        if not len(folds):
            raise ValueError("scoring is undefined on every fold of cv, so C cannot be chosen")
        by_C = np.where(np.isnan(scores), -np.inf, scores)[folds].swapaxes(1, 2)
        if not (self.refit or self.one_se):
            at_C, at_ratio = np.divmod(by_C.reshape(len(folds), -1).argmax(axis=1), by_C.shape[2])
            return folds, at_ratio, at_C
        totals = by_C.sum(axis=0)
        at_C, at_ratio = np.divmod(totals.argmax(), by_C.shape[2])
        if self.one_se and len(folds) > 1 and np.isfinite(totals.max()):
            error = by_C[:, at_C, at_ratio].std(ddof=1) * np.sqrt(len(folds))  # of the total
            within = np.flatnonzero(totals[:, at_ratio] >= totals.max() - error)
            at_C = within[Cs[within].argmin()]
        return folds, at_ratio, at_C

    def _use_legacy_layout(self, has_ratios: bool) -> None:
        """An entry for each vector's class, with the ratios' axis after the Cs' or left out."""

        def turned(array: Any) -> Any:
            return array.swapaxes(1, 2) if has_ratios else array[:, 0]

        labels, paths = self.classes_[-len(self.coef_) :], turned(self.coefs_paths_)
        self.coefs_paths_ = {label: paths[..., k, :] for k, label in enumerate(labels)}
        self.scores_ = {label: turned(self.scores_).copy() for label in labels}
        self.n_iter_ = turned(self.n_iter_)[None]
        self.C_ = np.full(len(labels), self.C_)
        is_named = has_ratios or not self.refit
        self.l1_ratio_ = np.full(len(labels), self.l1_ratio_ if is_named else None)


def _as_grid(Cs: Any) -> Floats:
    if isinstance(Cs, numbers.Integral):
        require_memory(float(Cs), "the grid of Cs", "use fewer")
        return np.logspace(-4, 4, int(Cs))
    grid = np.array(as_floats(Cs, "Cs"))
    if grid.ndim != 1 or not len(grid) or not (grid > 0).all():
        raise ValueError(f"Cs must be a count, or a sequence of positive numbers, not {Cs!r}")
    return grid
