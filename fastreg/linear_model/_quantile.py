"""`QuantileRegressor`."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn import linear_model

from .._base.checks import as_number, as_weights
from .._base.types import MatrixLike
from .._data.data import check_data
from .._families.parametric import Quantile
from .._paths.options import Options
from .._paths.problem import Problem
from .._paths.settings import make_settings
from .._paths.single import solve_problem
from .._results.fits import point_fit
from ._base import FurtherKeywords, ReadsTables, check_rows, fitting, set_solution

_TOL = 1e-10  # scikit-learn solves to a vertex, so it has no tolerance to pass on


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileRegressor(FurtherKeywords, ReadsTables, linear_model.QuantileRegressor):
    """`sklearn.linear_model.QuantileRegressor`, solved by `fastreg.fit`.

    It also takes that function's `l1_ratio`, `standardize`, `penalty_factor` and `bounds`.
    """

    quantile: float = 0.5
    alpha: float = 1.0
    l1_ratio: float = 1.0
    # These only concern scikit-learn's linear programs.
    solver: Any = "highs"
    solver_options: Any = None

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        X, y = check_rows(self, X, y, multi_output=False)
        weights = as_weights(sample_weight, len(y))
        data = check_data(X, y, weights, family=Quantile(self.quantile), compact=True)
        options = Options(**self._objective(data.X, self.l1_ratio), tol=_TOL)
        alpha = as_number(self.alpha, "alpha")
        settings = make_settings(options, X.shape[1], alpha, outcome=data.outcome)
        problem = Problem(data, settings, len(y), X.shape[1], 1)
        point = solve_problem(problem, None, None, False)
        problem.warn([point.records])
        solution = point_fit(point, X.shape[1], None, data.outcome)
        set_solution(self, X, y, solution.coef, solution.intercept)
        self.n_iter_ = solution.n_iter
        return self
