"""Choose alpha from the folds of `Passes`, by the rules of `fastreg.cv_path`."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.convergence import are_suspect
from .._base.types import Floats
from .._native import core
from .._paths.designs import make_design
from .._paths.problem import Problem, pose
from .._results.points import Points
from .._results.selection import SEARCH, as_loss, choose_alphas
from .._selection.grid_search import GridSearch, Tried
from .._selection.grids import require_first_alphas
from .._selection.held_out import explained
from .._selection.validation import Block, Search
from ._passes import Passes, Path


class _Trial(NamedTuple):
    """One combination of l1_ratio and relax."""

    l1_ratio: float
    relax: float
    alphas: Floats
    scores: Floats  # (3, folds, 1 + L): the deviance, mse and metric, from the null fit on
    path: Points
    missed: NDArray[Any]


def validate(passes: Passes, search: Search) -> tuple[Problem, Block]:
    """The problem that the survey's moments stand for, and its results."""
    problem = Problem(passes.moments, passes.settings, passes.moments.count, len(passes.origin), 1)
    trials = []
    for ratio in search.ratios:
        grid, paths = passes.solve_grid(ratio, any(search.shares), for_selection=True)
        for trial in _score(passes, search, ratio, search.shares, grid, paths):
            longer = _longer_grid(passes, problem, search, trial)
            trials.append(trial if longer is None else _try(passes, search, trial, longer))
    choices = [choose_alphas(trial.scores[2, :, 1:], search.metric) for trial in trials]
    records = np.array(
        [
            (trial.l1_ratio, trial.relax, trial.alphas[best], score)
            for trial, (best, _, score) in zip(trials, choices, strict=True)
        ],
        SEARCH,
    )
    winner = as_loss(records["score"], search.metric).argmin()
    won, (best, within, _) = trials[winner], choices[winner]
    deviance = passes.fold_weights @ won.scores[0]
    score = won.scores[None, 2, :, 1:]
    return problem, Block(
        won.alphas[None], score, score if search.metric == "mse" else won.scores[None, 1, :, 1:],
        None, explained(deviance[[1 + best]], deviance[:1]), records[None], np.array([winner]),
        won.path.take(np.array([best, within])),
        np.concatenate([trial.missed for trial in trials]), won.path,
    )  # fmt: skip


def _try(passes: Passes, search: Search, trial: _Trial, alphas: Floats) -> _Trial:
    """The same combination on other alphas."""
    paths = passes.solve(trial.l1_ratio, alphas, trial.relax > 0)
    return _score(passes, search, trial.l1_ratio, [trial.relax], alphas, paths)[0]


def _score(
    passes: Passes, search: Search, ratio: float, shares: Any, alphas: Floats, paths: list[Path]
) -> list[_Trial]:
    whole, *folds = paths
    require_first_alphas(np.array([len(whole.records)]))
    alphas, fits = alphas[: len(whole.records)], passes.fits[1:]
    # One more pass scores every share: the folds on their own rows, and a relaxed path on all.
    wanted: list[tuple[int | None, Floats]] = []
    for share in shares:
        for fit, path in zip(fits, folds, strict=True):
            coef = np.vstack([passes.null(fit).best.coef, path.relaxed(share).coef])
            wanted.append((fit.held_out, coef))
        wanted += [(None, whole.relaxed(share).coef)] if share else []
    scored, trials = iter(passes.score(search.metric, wanted)), []
    null_r2 = np.array([1 - fit.null_objective / (fit.null_loss or np.inf) for fit in fits])
    r2 = np.column_stack([path.records["r2"] for path in folds])
    gains = ((r2 - null_r2) / np.fmax(1 - null_r2, 1e-300)).mean(axis=1)
    n_rows, release = fits[0].model.moments.count, functools.partial(passes.release, ratio)
    for share in shares:
        scores = np.stack([next(scored) for _ in folds], axis=1)
        points = passes.points(whole.relaxed(share), next(scored)[0] if share else None)
        # All alphas share their passes, so patience saves none. It only makes the same choice.
        deviances = scores[0, :, 1:].mean(axis=0)
        end = core.count_walked(alphas, deviances, gains, n_rows, search.patience, release)
        scores[:, :, 1 + end :] = np.nan
        records = np.concatenate([own.relaxed(share).records[:end] for own in (whole, *folds)])
        missed = records[are_suspect(records)]
        points = points.part(slice(end), slice(points.pointers()[end]))
        trials.append(_Trial(ratio, share, alphas, scores, points, missed))
    return trials


def _longer_grid(passes: Passes, problem: Problem, search: Search, trial: _Trial) -> Floats | None:
    if not passes.settings.has_default_grid or len(trial.alphas) < 2:
        return None

    def probe(grids: Floats, are_below: bool) -> Floats:
        plain = search._replace(metric="deviance", patience=0)
        return _try(passes, plain, trial, grids[0]).scores[None, 0, :, 1:]

    options = passes.options._replace(family="gaussian", sample_weight=None, offset=None)
    design = make_design(passes.moments, pose(passes.moments, None, options).settings, 1)
    deviance, whole = trial.scores[None, 0, :, 1:], passes.fits[0]
    first = Tried(
        range(1), trial.l1_ratio, trial.alphas[None], deviance, ~np.isnan(deviance[:, 0, -1]),
        trial.path.records["r2"][None, [0, -1]], np.array([2 * whole.null_loss]),
        np.array([passes.null_curvature]),
    )  # fmt: skip
    return GridSearch(problem, design, None).longer_grids(first, probe).get(0)
