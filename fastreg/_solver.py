"""X prepared once, for one y after another."""

import copy
from typing import Any

import numpy as np

from ._base.checks import as_number, read_matrix, require_memory
from ._base.matrices import core_matrix
from ._base.pairing import paired
from ._base.threads import blas_limit, check_n_jobs
from ._base.types import Floats, MatrixLike
from ._data.data import require_one_target
from ._data.moments import Moments, moments_of
from ._data.targets import as_offset, read_targets
from ._families.family import Family
from ._families.table import as_family
from ._native import core
from ._paths.designs import make_design, repays_wide_gram
from ._paths.options import Options
from ._paths.problem import pose
from ._results.fits import Fit, point_fit
from ._results.points import Points

_SOLVES = 1000  # that X's preparation is expected to serve


class Solver:
    """X prepared once, for many y. It takes the options of `fit`, and keeps copies of all.

    The family's y must be one number for each row. One thread may use a solver at a time.
    `solve` also works inside `numba.njit`, and from Cython through `fastreg/capi.pxd`.
    """

    def __init__(
        self, X: MatrixLike, *, coef_init: Any = None, n_jobs: int | None = None, **options: Any
    ) -> None:
        if unknown := options.keys() - ({*Options._fields} - {"alphas", "eps", "max_features"}):
            raise TypeError(f"Solver takes the options of fit, and {min(unknown)!r} is not one")
        if isinstance(X, Moments):
            raise TypeError("X must be rows, not Moments, since each new y needs them")
        given = Options(**options)
        family = as_family(given.family)
        if not family.has_target_axis:
            raise ValueError(f"Solver needs a y of one number for each row, unlike {family}")
        rows = paired({"X": X, "sample_weight": given.sample_weight, "offset": given.offset})
        n_rows = _count_rows_to_copy(rows[0])
        X, weights, offset = copy.deepcopy(rows)
        self._X, self._options = X, given._replace(sample_weight=weights, offset=offset)
        limits = _limits_of_y(family, n_rows, offset)
        stand_in = np.clip(np.resize([0.25, 0.75], limits.shape[1]), *limits)
        problem = pose(X, stand_in, self._options, plural="fit", alpha=1.0)
        data, settings = problem.rows, copy.deepcopy(problem.settings)
        data = data._replace(
            # A frame's values may still be a view of the caller's array.
            X=np.array(data.X, order="F") if isinstance(data.X, np.ndarray) else data.X,
            Y=np.tile(data.Y, 2),  # one target's Gram matrix might be deferred
            weights=copy.copy(data.weights),
            offsets=copy.copy(data.offsets),
        )
        if type(X) is np.ndarray:
            self._X = data.X
        self._problem, matrix = problem._replace(data=data, settings=settings), core_matrix(data.X)
        self._start = None
        if coef_init is not None:
            layout = settings.layout._replace(order=None)
            self._start = np.zeros(problem.n_features)
            self._start.put(*layout.nonzeros(coef_init, "coef_init", problem.names))
        with blas_limit(check_n_jobs(n_jobs)):
            moments = moments_of(data) if repays_wide_gram(data, _SOLVES) else None
            design = make_design(data, settings, _SOLVES, moments=moments, matrix=matrix)
        if data.weights is not None:  # a row that does not count may hold 0
            limits[0, data.weights == 0] = min(family.y_range[0], 0)
        shift = None if data.offsets is None or settings.loss else data.offsets[:, 0].copy()
        self._core = core.Embedded(
            design, settings, matrix, data.Y, data.offsets, data.weights, limits, shift,
            given.nan_policy == "omit",
        )  # fmt: skip
        self._address = self._core.address  # for Numba

    def fit(self, y: Any, alpha: float) -> Fit:
        """What `fastreg.fit` gives for this y and alpha, started from the last call's result."""
        problem, outcome = self._problem, self._problem.settings.outcome
        alpha = as_number(alpha, "alpha")
        if type(y) is not np.ndarray or y.dtype != float or y.ndim != 1 or outcome.loss:
            y, classes = self._read(y)
            outcome = outcome._replace(classes=classes)
        point = Points(*self._core.fit(y, alpha, self._start))
        self._start = None
        problem.warn([point.records])
        return point_fit(
            problem.settings.layout.restore(point), problem.n_features, problem.names, outcome
        )

    def _read(self, y: Any) -> tuple[Any, Any]:
        """Any y that `fit` takes as numbers, and its classes."""
        policy, weights = self._options.nan_policy, self._problem.rows.weights
        _, y = paired({"X": self._X, "y": y}, omits=policy == "omit")
        n_rows, family = self._problem.n_rows, self._options.family
        Y, outcome, _ = read_targets(y, "y", n_rows, weights, family, policy)
        require_one_target(Y.shape[1], "fastreg.fit", outcome.traits.has_classes)
        return Y[:, 0], outcome.classes

    def solve(self, y: Any, alpha: float, w: Any) -> tuple[float, bool]:
        """Fit a float64 y in place, and return the gap and whether it converged.

        `w` is a contiguous float64 array of the p coefficients and then the intercept: the start,
        and the result. Bad input raises `ValueError` and leaves it as it was. Nothing warns.
        """
        return self._core.solve(y, alpha, w)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks any object for this, so it is loaded only once it is in use."""
        from .online._solver_type import SOLVER

        return SOLVER

    @property
    def _capsule(self) -> Any:
        """For `acquire` in capi.pxd."""
        return self._core.capsule()

    def __reduce__(self) -> Any:
        raise TypeError("a Solver cannot be pickled or copied: make another from X")

    def __repr__(self) -> str:
        return f"Solver({self._problem.n_rows} rows, {self._problem.n_features} features)"


def _count_rows_to_copy(X: MatrixLike) -> int:
    """An X that is past a limit is refused here, before a copy is tried."""
    matrix, _ = read_matrix(X, compact=True)
    if isinstance(matrix, np.ndarray):
        what = f"the solver's copy of X, of shape {matrix.shape},"
        require_memory(matrix.nbytes / 8, what, "use fastreg.fit, which reads X in place")
    return int(matrix.shape[0])


def _limits_of_y(family: Family, n_rows: int, offset: Any) -> Floats:
    """The least and the greatest y of each row. Without exposure it can only be 0."""
    limits = np.repeat(np.clip(family.y_range, -1e150, 1e150)[:, None], n_rows, axis=1)
    if offset is not None:
        limits[:, np.isneginf(as_offset(offset, n_rows, 1, family)[:, 0])] = 0
    return limits
