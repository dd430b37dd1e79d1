"""Count the selections of half-samples on one grid (Meinshausen and Bühlmann 2010)."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._base.checks import require_memory
from .._base.convergence import are_suspect
from .._base.matrices import core_matrix, is_sparse
from .._base.penalties import SparseGroup
from .._base.threads import Scheduler
from .._base.types import Floats, Integers
from .._native import core
from .._paths.designs import make_design, shared_design, solve
from .._paths.options import Options
from .._paths.problem import Problem
from .._paths.settings import as_bounds, make_settings
from .._results.points import Points
from .._results.selection import Stability
from .grids import require_first_alphas, selection_size, stability_grid

# The half-samples that find where the default grid ends, and their steps of 5%.
PILOTS = 10
_PILOT_ALPHAS, _PILOT_EPS = 450, 1e-10


class HalfSamples:
    """Random halves of `rows`. A group counts as one term, and so do a column's K coefficients."""

    def __init__(self, problem: Problem, options: Options, rows: Integers, scheduler: Scheduler):
        self.rows, self.scheduler, self._given = rows, scheduler, problem
        self.missed: list[NDArray[Any]] = []
        settings, n_features = problem.settings, problem.n_features
        factors, groups = settings.column_factors, settings.feature_groups
        self._factors = np.ones(n_features) if factors is None else factors
        self._terms = np.arange(n_features) if groups is None else groups.of_column
        self._is_penalised = (self._factors > 0) & (self._factors < np.inf)
        self._n_terms = int(np.count_nonzero(np.bincount(self._terms[self._is_penalised])))
        self.problem, self.options, self._columns = _without_empty_columns(problem, options)
        self._matrix = core_matrix(self.problem.rows.X)

    def count_selections(self, seeds: list[int], pilots: list[int]) -> Stability:
        """Solve a half for each seed. Those of `pilots` set a default grid."""
        (data, settings, *_), n_features = self.problem, self._given.n_features
        size = settings.n_alphas * n_features
        require_memory(size, "the table of frequencies", "use fewer alphas")
        design = shared_design(data, settings, self.scheduler, self._matrix)
        # Ridge selects every column at any alpha.
        if settings.has_default_grid and settings.l1_ratio > 0:
            grid = self._default_grid(design, pilots)
        elif settings.may_end_early:
            grid = self._solve(design, None).records["alpha"].copy()
            require_first_alphas(len(grid))
        else:
            grid = design.survey(settings, range(1), self.scheduler)[0][0]
            self.scheduler.poll(1)
        counts, lock = csr_array((len(grid), n_features)), threading.Lock()

        def count(seed: int) -> int:
            nonlocal counts
            places, columns = self._selected(self._solve(self._half(seed), grid[None]))
            own = csr_array((np.ones(len(places)), (places, columns)), counts.shape)
            with lock:
                counts = counts + own.sign()  # once, even if a pair is listed K times
            return len(np.unique(self._terms[columns[self._is_penalised[columns]]]))

        sizes = float(np.mean(self.scheduler.map(count, seeds))), self._n_terms
        counts.data /= len(seeds)
        return Stability(grid, counts, self._given.names, sizes)

    def _half(self, seed: int) -> core.Prepared:
        data, settings, *_ = self.problem
        half = np.random.default_rng(seed).choice(self.rows, len(self.rows) // 2, replace=False)
        solves = settings.n_alphas * settings.n_vectors
        return make_design(
            data, settings, solves, self.scheduler, rows=np.sort(half), matrix=self._matrix
        )

    def _solve(self, design: core.Prepared, grids: Floats | None) -> Points:
        points, _ = solve(design, self.problem.settings, grids=grids, scheduler=self.scheduler)
        self.missed.append(points.records[are_suspect(points.records)])
        return points

    def _selected(self, points: Points) -> tuple[Integers, Integers]:
        """The place in the grid and the column of X of each non-zero."""
        settings = self.problem.settings
        columns, order = points.columns // settings.n_vectors, settings.order
        places = np.repeat(np.arange(len(points.records)), points.records["n_nonzero"])
        return places, self._columns[columns if order is None else order[columns]]

    def _default_grid(self, design: core.Prepared, pilots: list[int]) -> Floats:
        _, settings, _, n_features, _ = self.problem
        spare = np.inf
        if settings.l1_ratio == 1:  # the lasso selects no more terms than it has rows to spare
            spare = len(self.rows) // 2 - np.sum(self._factors == 0)
        size = selection_size(self._n_terms, spare)
        most = int(1.25 * size) + 1
        options = self.options._replace(alphas=_PILOT_ALPHAS, eps=_PILOT_EPS, max_features=most)
        described = self.problem.names, settings.outcome, settings.covariates
        short = make_settings(options, n_features, None, *described)

        def pilot(seed: int) -> tuple[Floats, Integers]:
            points, _ = solve(self._half(seed), short, scheduler=self.scheduler)
            alphas, (places, columns) = points.records["alpha"], self._selected(points)
            width = len(self._terms)
            pairs = (places * width + self._terms[columns])[self._is_penalised[columns]]
            counts = np.bincount(np.unique(pairs) // width, minlength=len(alphas))
            if len(alphas) < _PILOT_ALPHAS:  # the next point passed max_features
                step = _PILOT_EPS ** (1 / (_PILOT_ALPHAS - 1))
                return np.append(alphas, alphas[-1] * step), np.append(counts, most + 1)
            return alphas, counts

        self.scheduler.expect(len(pilots) - 1)
        alpha_max = float(design.survey(settings, range(1), self.scheduler)[0][0, 0])
        return stability_grid(alpha_max, settings.n_alphas, size, self.scheduler.map(pilot, pilots))


def _without_empty_columns(problem: Problem, options: Options) -> tuple[Problem, Options, Integers]:
    """Hashed features are mostly empty, and every solve has work for each column."""
    data, (_, settings, n_rows, n_features, _) = problem.rows, problem
    used = np.arange(n_features)
    if not is_sparse(data.X) or 2 * max(data.X.nnz, n_rows) > n_features:
        return problem, options, used
    if isinstance(options.penalty, SparseGroup):  # which counts a group's empty columns too
        return problem, options, used
    X = data.X.tocsc()
    used = used[(np.diff(X.indptr) > 0) | (used <= n_rows)]  # X stays wide, and so keeps its eps
    factors = None if settings.column_factors is None else settings.column_factors[used]
    if (groups := settings.feature_groups) is not None and factors is not None:
        options = options._replace(feature_groups=groups.of_column[used])
        factors = factors[np.sort(np.unique(groups.of_column[used], return_index=True)[1])]
    sides = as_bounds(options.bounds, n_features, problem.names)
    bounds = [side[used] for side in sides if side is not None] or None
    options = options._replace(penalty_factor=factors, bounds=bounds)
    settings = make_settings(options, len(used), None, None, settings.outcome)
    data = data._replace(X=X[:, used], feature_names=None)
    return Problem(data, settings, n_rows, len(used), 1), options, used
