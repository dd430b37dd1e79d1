"""The test of `solver_src/checks/held_back.pxi`, which lengthens a grid, from sums over chunks."""

import functools
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._native import core
from ._chunks import Chunk, Chunks
from ._newton import Newton, Problem
from ._sums import Reader, add_scores


class HeldBack(NamedTuple):
    """`fit` trains on all rows. Unless `any_scale`, only columns on a small scale count."""

    chunks: Chunks
    reader: Reader
    fit: Newton
    first_term: int | None  # the first to enter
    any_scale: bool

    def releases(self, problems: list[Problem], alphas: Floats) -> list[float]:
        """For each solution, where z falls to 1 for the columns that it holds back; or inf."""
        if not self._candidates().any():
            return [np.inf] * len(problems)
        model, coef = self.fit.model, np.array([problem.best.coef for problem in problems])
        centres = np.append(model.means, 0) * model.fit_intercept
        task = functools.partial(_sum_chunk, self.reader, coef, centres, model.moments.weight)
        (sums,) = self.chunks.reduce(task, add_scores)
        return list(map(self._release, problems, alphas, sums))

    def _candidates(self) -> Floats:
        """The scale of each column that may be held back, as the penalty sees it; otherwise 0."""
        model = self.fit.model
        levels = model.factors[model.term_of] * model.scales
        scales = model.norms * model.movable / np.where(levels > 0, levels, np.inf)
        first = scales[model.term_of == self.first_term].max(initial=0)
        return scales * (self.any_scale | (scales < core.margins.SMALL_SCALE * first))

    def _release(self, problem: Problem, alpha: float, sums: Floats) -> float:
        model, at, scales = self.fit.model, problem.best, self._candidates()
        if not at.loss > core.margins.LEAST_DEVIANCE * self.fit.null_loss > 0:
            return np.inf
        own, count, ratio = np.flatnonzero(scales), model.moments.count, model.l1_ratio
        squares, curvature, share = sums[2, :3]
        threshold, error = np.sqrt(2 * np.log(2 * len(scales))) + 1, np.sqrt(squares * share)
        variances, least_score = sums[0, own], error / 4
        if self.any_scale and self.fit.loss.has_counts:
            variances = np.minimum(variances, sums[1, own])
            least_score = min(least_score, np.sqrt(curvature / count))
        centred = at.correlation[:-1] - model.means * model.fit_intercept * at.correlation[-1]
        sizes, norms, w = abs(centred[own]), model.norms[own], at.coef[own]
        # The penalty's slope for each unit of alpha, once a step has removed the correlation.
        reached = model.scales[own] * (abs(w) + sizes / (curvature * norms**2))
        slopes = norms / scales[own] * (ratio + (1 - ratio) * reached)
        errors = np.sqrt(variances.clip(0))
        is_held = np.minimum(sizes, alpha * slopes) > threshold * least_score * norms
        is_held &= sizes > threshold * errors
        is_held &= w != np.where(centred > 0, model.upper, model.lower)[own]
        least = (errors / slopes)[is_held].min(initial=np.inf)
        if not least * threshold < alpha:
            return np.inf
        if self.any_scale and ratio and 2 * len(scales) <= count:  # the folds would ask for it
            return float(min(least, error * scales[own].min() / ratio / 4))
        return float(least)


def _sum_chunk(
    reader: Reader, coef: Floats, centres: Floats, weight: float, chunk: Chunk
) -> list[Floats]:
    """For each row of `coef`: every Σ(s·x·r)², every Σ(s·x)²·h, and then Σs·r², Σs·h and Σs²."""
    sums = np.zeros((len(coef), 3, max(len(centres), 3)))
    for rows in reader.blocks(chunk):
        shares, residuals = rows.weights / weight, rows.eta(coef)
        curvatures = rows.loss.curvatures(residuals.copy()) * shares
        rows.loss.try_steps(residuals, None, np.ones(len(coef)), None, None, 0.0)
        squares, squared = (residuals / weight) ** 2, rows.Z * rows.Z
        for kind, by_row in enumerate((squares, curvatures * shares)):
            total = by_row.sum(axis=1, keepdims=True)
            about_centres = by_row @ squared - centres * (2 * (by_row @ rows.Z) - centres * total)
            sums[:, kind, : len(centres)] += about_centres
        sums[:, 2, 0] += squares @ (1 / shares)
        sums[:, 2, 1] += curvatures.sum(axis=1)
        sums[:, 2, 2] += shares @ shares
    return [sums]
