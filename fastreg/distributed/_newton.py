"""Proximal Newton steps (Lee, Sun and Saunders 2014) for many problems at once, one to a pass.

A pass gives the exact gradient of every problem, but Hessians only at a few anchors, which nearby
problems share. Whatever its Hessian ZᵀWZ, a step d gives the dual point θ = r - W·Z·d, whose
correlations are those of the model's solution, and so feasible. The pass that evaluates the step
also evaluates θ, so the gap is exact and of second order.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._base.threads import Scheduler
from .._base.types import Booleans, Floats
from .._native import core
from ._model import EPSILON, Model, Point
from ._sums import Request, Sums

# An anchor serves the points whose η is within this root mean square of its own. After the first
# rounds, which settle most problems, that shrinks by a factor in each.
_RADIUS, _EASY_ROUNDS, _SHRINK = 0.3, 2, 4
_RESTLESS_MOVE = core.margins.RESTLESS_MOVE  # steps that stay this long are going to no optimum
_LONG_STEP = 4  # tried beside such a step, to get there in fewer passes
_RUNGS = 8  # the lengths of a line search
_PATIENCE = 4  # rounds without progress


@dataclasses.dataclass
class Anchor:
    coef: Floats
    hessian: Floats


@dataclasses.dataclass(eq=False)
class Problem:
    """One alpha, with the best point and the best lower bound on the optimum so far."""

    alpha: float
    free: Booleans  # the columns that may be non-zero
    best: Point
    objective: float
    largest_move: float = _RESTLESS_MOVE  # of a last step, which shows that there is an optimum
    lower: float = 0.0
    dual: Floats | None = None  # the correlations of the last dual point
    move: float = np.inf
    least_move: float = np.inf
    lengths: tuple[float, ...] = (1.0,)
    n_iter: int = 0
    stalls: int = 0
    is_hard: bool = False  # wants a Hessian of its own
    is_separated: bool = False
    is_done: bool = False


class Trial(NamedTuple):
    problem: Problem | None  # None for a guess
    base: Floats
    step: Floats
    length: float
    coef: Floats
    anchor: Anchor | None = None


class Newton:
    """The problems of one set of training rows, which leaves out the fold `held_out`."""

    def __init__(
        self, model: Model, held_out: int | None, loss: core.RowLoss, tol: float, max_iter: int
    ) -> None:
        """`loss` is on a summary of y, with weights that sum to 1."""
        self.model, self.held_out, self.tol, self.max_iter = model, held_out, tol, max_iter
        self.loss, self.resolution = loss, 16 * EPSILON * loss.magnitude
        curvature = loss.curvatures(np.full((1, loss.n), loss.intercept)).min()
        self.slack = EPSILON * loss.unit * curvature
        self.null_loss = self.null_objective = 0.0
        self.is_separated = False  # by the unpenalised columns
        self.anchors: list[Anchor] = []
        self.known: list[Point] = []  # from which new problems start
        self.problems: list[Problem] = []
        self._trials: list[Trial] = []
        self._new_anchors: list[Floats] = []

    def pose(self, tasks: list[tuple[float, Booleans]]) -> list[Problem]:
        """Add a problem for each alpha and set of free columns, at the best of the known points."""
        known = [point for point in self.known if point.loss < np.inf]
        if not known:
            raise ValueError("the loss overflows at the null fit: offset or y is too large")
        losses, used = (
            np.array([p.loss for p in known]),
            np.array([p.coef[:-1] != 0 for p in known]),
        )
        penalties, problems = np.array([self.model.penalty(point.coef) for point in known]), []
        for alpha, free in tasks:
            objectives = np.where(used[:, ~free].any(axis=1), np.inf, losses + alpha * penalties)
            problems.append(Problem(alpha, free, known[objectives.argmin()], objectives.min()))
        self.problems += problems
        return problems

    def objective(self, point: Point, alpha: float) -> float:
        return point.loss + (alpha * self.model.penalty(point.coef) if alpha else 0)

    def gap(self, problem: Problem) -> float:
        rounding = 4 * EPSILON * problem.objective + self.resolution / 16
        return max(problem.objective - problem.lower, 0) + rounding

    def is_converged(self, problem: Problem) -> bool:
        return self.gap(problem) <= self.tol * self.null_objective + self.resolution

    def noise(self, point: Point) -> Floats:
        return self.model.noise(point, self.nearest(point.coef).hessian)

    def ask_about(self, guesses: Floats, most_anchors: int) -> Request:
        """Points that are to become known, with Hessians near them if any are allowed."""
        self._trials = [Trial(None, coef, 0 * coef, 0.0, coef) for coef in guesses]
        self._choose_anchors(guesses, np.full(len(guesses), _RADIUS), most_anchors)
        return self._request()

    def ask(self, most_anchors: int, scheduler: Scheduler) -> Request | None:
        """The next step of each open problem."""
        self.problems = [problem for problem in self.problems if not problem.is_done]
        self._trials, wanted = [], []
        for problem in self.problems:
            base, anchor = problem.best.coef, self.nearest(problem.best.coef)
            end = self.model.newton_point(
                problem.best, anchor.hessian, problem.alpha, problem.free, scheduler
            )
            radius = _RADIUS / _SHRINK ** min(max(problem.n_iter - _EASY_ROUNDS, 0), 20)
            radius = 0 if problem.is_hard or problem.largest_move < _RESTLESS_MOVE else radius
            for length in problem.lengths:
                coef = end if length == 1 else base + length * (end - base)
                if length <= 1 or np.array_equal(coef, self.model.clipped(coef)):
                    self._trials.append(Trial(problem, base, end - base, length, coef, anchor))
                    wanted.append((coef, radius))
            if len(problem.lengths) == _RUNGS:  # in case no trial is accepted
                wanted.append((base, radius))
        if not wanted:
            return None
        points, radii = map(np.array, zip(*wanted, strict=True))
        self._choose_anchors(points, radii, most_anchors)
        return self._request()

    def take(self, sums: Sums, most_anchors: int) -> None:
        """Learn from the pass that answered the last request."""
        with np.errstate(over="ignore", invalid="ignore"):
            losses, correlations, divergences, _, hessians = (
                values / self.model.moments.weight for values in sums
            )
        for coef, hessian in zip(self._new_anchors, hessians, strict=True):
            if np.isfinite(hessian).all():
                self.anchors.append(Anchor(coef, hessian))
        results: dict[Problem, list[tuple[Trial, Point, float, float]]] = {}
        for i, trial in enumerate(self._trials):
            is_finite = np.isfinite(correlations[i]).all() and np.isfinite(losses[i])
            point = Point(trial.coef, float(losses[i]) if is_finite else np.inf, correlations[i])
            if trial.problem is None:
                self.known.append(point)
            else:
                results.setdefault(trial.problem, []).append(
                    (trial, point, divergences[i], sums.move[i] / self.loss.unit)
                )
        for problem, own in results.items():
            self._advance(problem, own)
        if results and len(self.anchors) > 2 * most_anchors:
            used = {id(self.nearest(problem.best.coef)) for problem in self.problems}
            self.anchors = [anchor for anchor in self.anchors if id(anchor) in used]

    def certify(self, problem: Problem, at: Point, dual: Floats, divergence: float) -> None:
        """Raise the lower bound to the objective of a dual point, if that is higher."""
        model, hessian = self.model, self.nearest(at.coef).hessian
        posed = problem.alpha, problem.free
        gap = model.gap(at, dual, divergence, model.noise(at, hessian), *posed)
        if (lower := self.objective(at, problem.alpha) - gap) > problem.lower:
            problem.lower = max(problem.lower, lower - model.hidden_gain(at, dual, hessian, *posed))

    def _advance(self, problem: Problem, results: list[tuple[Trial, Point, float, float]]) -> None:
        (first, _, _, move), before, gap = results[0], problem.objective, self.gap(problem)
        assert first.anchor is not None
        is_fresh = np.array_equal(first.anchor.coef, first.base)
        problem.dual = problem.best.correlation - first.anchor.hessian @ first.step
        objectives = [self.objective(point, problem.alpha) for _, point, _, _ in results]
        trial, point, divergence, _ = results[int(np.argmin(objectives))]
        rounding = 16 * EPSILON * before + self.resolution
        is_accepted = min(objectives) <= before + rounding
        if is_accepted:
            problem.best, problem.objective = point, min(objectives)
            self.certify(problem, point, problem.dual, divergence)
            if not self.is_converged(problem):  # the residual itself is a dual point too
                self.certify(problem, point, point.correlation, 0.0)

        gain, allowed = before - problem.objective, self.tol * self.null_objective
        is_restless = not move < _RESTLESS_MOVE
        may_run_off = self.is_separated or not problem.alpha
        is_spent = gain <= max(core.margins.SEPARATED_GAIN * self.null_loss, allowed / 100)
        is_spent |= problem.best.loss <= self.tol * self.null_loss
        is_full = is_accepted and trial.length >= 1
        runs_off = may_run_off and is_restless and is_full and is_fresh
        problem.is_separated = bool(runs_off and is_spent and move >= problem.move / 2)
        is_progress = self.gap(problem) < 0.8 * gap or move < problem.least_move / 2
        if not is_progress and gain > max(rounding, allowed / 100):
            # Along a direction that the Hessian cannot see, short steps would creep on for ever.
            at = problem.best, problem.dual, first.anchor.hessian, problem.alpha, problem.free
            is_progress = is_restless or self.model.hidden_gain(*at) < np.inf
        problem.stalls = 0 if is_progress else problem.stalls + 1
        problem.n_iter, problem.move = problem.n_iter + 1, move
        problem.least_move = min(problem.least_move, move)
        is_unproven = not divergence < np.inf or (may_run_off and is_restless)
        problem.is_hard |= not is_full or (is_unproven and problem.n_iter >= _EASY_ROUNDS)
        if is_full:
            problem.lengths = (1.0, _LONG_STEP) if runs_off else (1.0,)
        else:  # a whole line search goes into the next pass
            least = trial.length / 8 if is_accepted else min(problem.lengths) / 64
            least = min(least, np.fmax(core.margins.LONGEST_MOVE / (1 + move), least / 1e4))
            problem.lengths = tuple(np.geomspace(1, max(least, 1e-300), _RUNGS).tolist())
        is_settled = self.is_converged(problem) and (problem.alpha or move < problem.largest_move)
        is_stuck = problem.stalls >= _PATIENCE or problem.n_iter >= self.max_iter
        problem.is_done = bool(is_settled or problem.is_separated or is_stuck)

    def _distances(self, points: Floats, coef: Floats) -> Floats:
        """The root mean squares of the differences in η, in the loss's unit."""
        differences, moments = points - coef, self.model.moments
        slopes = differences[:, :-1]
        squares = ((slopes @ moments._xx) * slopes).sum(axis=1).clip(0)
        shifts = slopes @ self.model.means + differences[:, -1]
        return np.sqrt(squares + shifts**2) / self.loss.unit

    def nearest(self, coef: Floats) -> Anchor:
        places = np.array([anchor.coef for anchor in self.anchors])
        distances = self._distances(places, coef) + 1e-300 * (places != coef).any(axis=1)
        return self.anchors[int(distances.argmin())]

    def _choose_anchors(self, points: Floats, radii: Floats, most: int) -> None:
        """Add the point that is worst served, until each has an anchor within its radius."""
        distances, radii = np.full(len(points), 1e100), np.maximum(radii, 1e-100)
        for anchor in self.anchors if most else ():
            distances = np.fmin(distances, self._distances(points, anchor.coef))
        self._new_anchors = []
        while len(self._new_anchors) < most and (distances > radii).any():
            self._new_anchors.append(points[np.argmax(distances / radii)])
            distances = np.fmin(distances, self._distances(points, self._new_anchors[-1]))

    def _request(self) -> Request:
        _, bases, steps, lengths, _, anchors = zip(*self._trials, strict=True)
        used = {id(anchor): anchor.coef for anchor in anchors if anchor is not None}
        numbers = {key: number for number, key in enumerate(used)}
        return Request(
            self.held_out, np.array(bases), np.array(steps), np.array(lengths),
            np.array([numbers[id(anchor)] for anchor in anchors]) if used else None,
            np.array(list(used.values())), np.array(self._new_anchors), self.slack,
        )  # fmt: skip
