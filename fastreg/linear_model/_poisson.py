"""`PoissonRegressor`."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn import linear_model

from .._base.checks import as_number, as_weights
from .._base.dask_inputs import computed_together
from .._base.types import MatrixLike
from .._data.data import check_data
from .._data.targets import require_fittable
from .._paths.single import solve_problem
from .._results.fits import point_fit
from ._base import (
    FurtherKeywords,
    check_rows,
    fitting,
    linear_predictor,
    set_solution,
    warm_coef,
)
from ._paths import pose
from ._sklearn import PoissonHooks


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(FurtherKeywords, PoissonHooks, linear_model.PoissonRegressor):
    """`sklearn.linear_model.PoissonRegressor`, solved by `fastreg.fit`.

    It also takes that function's `l1_ratio`, here 0 by default, `standardize`, `penalty_factor`
    and `bounds`.
    """

    alpha: float = 1.0
    l1_ratio: float = 0.0
    max_iter: int = 100
    tol: float = 1e-4
    warm_start: bool = False
    # These only concern scikit-learn's algorithms.
    solver: Any = "lbfgs"
    verbose: int = 0

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit counts, or rates with their exposures as weights."""
        X, y, sample_weight = computed_together(X, y, sample_weight)
        X, y = check_rows(self, X, y, multi_output=False)
        start = warm_coef(self, (X.shape[1],))
        weights = as_weights(sample_weight, len(y))
        # A resample's weights may leave only zeros, so only y as a whole has to have a model.
        data = check_data(X, y, weights, family="poisson", allow_empty=True, compact=True)
        require_fittable(data.Y, "y", data.outcome, None)
        problem = pose(self, data, self.l1_ratio, alpha=as_number(self.alpha, "alpha"))
        point = solve_problem(problem, start, None, False)
        problem.warn([point.records])
        solution = point_fit(point, X.shape[1], None, data.outcome)
        set_solution(self, X, y, solution.coef, solution.intercept)
        self.n_iter_ = solution.n_iter
        self._keep_loss()
        return self

    _eta = linear_predictor

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
