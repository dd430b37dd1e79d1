"""`PoissonRegressor`, `GammaRegressor` and `TweedieRegressor`."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn import linear_model

from .._base.checks import as_number, as_weights
from .._base.types import MatrixLike
from .._data.data import check_data
from .._data.targets import require_fittable
from .._families.parametric import Tweedie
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
from ._sklearn import LinkHooks


@dataclass(eq=False, repr=False, kw_only=True)
class _Generalised(FurtherKeywords, LinkHooks):
    alpha: float = 1.0
    l1_ratio: float = 0.0
    max_iter: int = 100
    tol: float = 1e-4
    warm_start: bool = False
    # These only concern scikit-learn's algorithms.
    solver: Any = "lbfgs"
    verbose: int = 0

    def _fit(self, X: MatrixLike, y: Any, sample_weight: Any, family: Any) -> Self:
        X, y = check_rows(self, X, y, multi_output=False)
        start = warm_coef(self, (X.shape[1],))
        weights = as_weights(sample_weight, len(y))
        # A resample's weights may leave only zeros, so only y as a whole has to have a model.
        data = check_data(X, y, weights, family=family, allow_empty=True, compact=True)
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
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(_Generalised, linear_model.PoissonRegressor):
    """`sklearn.linear_model.PoissonRegressor`, solved by `fastreg.fit`.

    It also takes that function's `l1_ratio`, here 0 by default, `standardize`, `penalty_factor`
    and `bounds`.
    """

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit counts, or rates with their exposures as weights."""
        return self._fit(X, y, sample_weight, "poisson")


@dataclass(eq=False, repr=False, kw_only=True)
class GammaRegressor(_Generalised, linear_model.GammaRegressor):
    """`sklearn.linear_model.GammaRegressor`, with the further keywords of `PoissonRegressor`."""

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit positive amounts."""
        return self._fit(X, y, sample_weight, "gamma")


@dataclass(eq=False, repr=False, kw_only=True)
class TweedieRegressor(_Generalised, linear_model.TweedieRegressor):
    """`sklearn.linear_model.TweedieRegressor`, with the further keywords of `PoissonRegressor`.

    fastreg solves a power from 1 to 2 under the log link, and 0 under the identity. Any other pair
    goes to scikit-learn's solver, which has none of those keywords.
    """

    power: float = 0.0
    link: str = "auto"

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit amounts, whose variance goes by a power of their mean."""
        if 1 <= self.power <= 2 and self.link != "identity":
            return self._fit(X, y, sample_weight, Tweedie(self.power))
        if self.power == 0 and self.link != "log":
            return self._fit(X, y, sample_weight, "gaussian")
        is_given = {"l1_ratio": self.l1_ratio, "standardize": self.standardize}
        is_given |= {name: getattr(self, name) is not None for name in ("penalty_factor", "bounds")}
        if given := [name for name in is_given if is_given[name]]:
            raise ValueError(
                f"{given[0]} needs a power from 1 to 2 under the log link, or 0 under the "
                f"identity, but power={self.power} with link={self.link!r} goes to scikit-learn"
            )
        self.__dict__.pop("_column_labels", None)
        return super().fit(X, y, sample_weight=sample_weight)
