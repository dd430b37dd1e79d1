"""`LogisticRegression`, and what it shares with its cross-validated form.

scikit-learn minimises C Σ sᵢ ℓᵢ + penalty, so alpha is 1 / (C Σ sᵢ). Two classes have one vector of
coefficients, and more have one each. Where scikit-learn has the same warning, ours opens with the
words that callers filter by.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.callback import with_callbacks
from sklearn.utils.multiclass import check_classification_targets

from .._base.checks import as_number, as_weights
from .._base.convergence import warn, warn_unconverged
from .._base.types import DenseOrSparse, Floats, Integers, MatrixLike
from .._data.data import Data, check_data
from .._families.classes import MAX_CLASSES
from .._families.outcome import Outcome
from .._paths.single import solve_problem
from .._results.paths import ElasticNetPath
from .._results.points import Points
from ._base import (
    FurtherKeywords,
    check_rows,
    fitting,
    linear_predictor,
    result_type,
    warm_coef,
)
from ._paths import gradient_stopping, pose
from ._sklearn import start_task

RATIO_OF_PENALTY = {"l2": 0.0, "l1": 1.0}
# A class without rows has an intercept of -inf. With these log odds it has probability 2e-16.
_ABSENT_LOG_ODDS = np.log(np.finfo(np.float64).eps)


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(FurtherKeywords):
    tol: float = 1e-4
    max_iter: int = 100
    class_weight: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    # These only concern scikit-learn's algorithms.
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Any = None

    def decision_function(self, X: MatrixLike) -> Any:
        """The log odds of `classes_[1]`, (n,); or for more classes a score for each, (n, K)."""
        scores = linear_predictor(self, X, super().decision_function)  # type: ignore[misc]
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.classifier_tags.multi_class = False, True
        return tags

    def _warn_of_arguments(self, penalty: str | None, ratio_name: str) -> None:
        if penalty != "deprecated":
            warn(
                f"'penalty' was deprecated in version 1.8 of scikit-learn: give {ratio_name}, "
                "which is 0 for 'l2' and 1 for 'l1', or an infinite C for no penalty",
                FutureWarning,
            )
        elif getattr(self, ratio_name) is None:
            warn(
                f"'{ratio_name}=None' was deprecated in version 1.8 of scikit-learn: it means 0",
                FutureWarning,
            )
        if self.solver == "liblinear" and self.fit_intercept:
            warn(
                'solver="liblinear" penalises the intercept in scikit-learn, but fastreg never '
                "does, so the fits differ. Any other solver gives this fit without the warning."
            )

    def _read(self, X: DenseOrSparse, y: Any, sample_weight: Any) -> Data:
        """The rows, with each class as its number and `class_weight` among the weights."""
        if y.dtype.kind not in "iub":
            check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if y.dtype.kind in "iub" and 2 * len(classes) > len(y):
            check_classification_targets(y)  # which warns that y looks like measurements
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes; the most is {MAX_CLASSES:,}")
        weights = _row_weights(self.class_weight, classes, codes, as_weights(sample_weight, len(y)))
        if len(classes) < 2:
            only = classes.tolist()[0]
            raise ValueError(f"y needs at least 2 classes, but has only one class, {only!r}")
        if weights is not None and not weights.any():
            raise ValueError("y has no class in the rows of positive weight: check class_weight")
        self.classes_ = classes
        outcome = Outcome("binomial", classes)
        if len(classes) > 2:
            outcome = Outcome("multinomial", classes, len(classes))
        # Unlike the families' readers, this keeps a class whose rows all have weight zero.
        return check_data(X, codes, weights, compact=True)._replace(outcome=outcome)

    def _solve(self, data: Data, C: float, l1_ratio: float, start: Any) -> tuple[Floats, Any]:
        """The fit to all rows, as one of `solutions`, and its record."""
        problem = pose(self, data, l1_ratio, alphas_of(np.array([C]), data))
        if start is not None and not data.outcome.n_vectors:
            start = start[0]
        point = solve_problem(problem, start, self.n_jobs, False)
        return solutions(point, data)[0], point.records

    def _warn_of_fits(self, records: list[Any]) -> None:
        warn_unconverged(records, gradient_stopping(self.tol, self.max_iter)["max_iter"])

    def _keep(self, solution: Floats, dtype: Any) -> None:
        self.coef_, self.intercept_ = solution[:, :-1].astype(dtype), solution[:, -1].astype(dtype)


def _row_weights(
    class_weight: Any, classes: Any, codes: Integers, weights: Floats | None
) -> Floats | None:
    if not class_weight:
        return weights
    if class_weight == "balanced":
        totals = np.bincount(codes, weights)
        factors = totals.sum() / (np.count_nonzero(totals) * np.where(totals, totals, np.inf))
    else:
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A table for more classes than a fold has is fine, if it has all of the fold's.
        if unknown and (missing := [label for label in labels if label not in class_weight]):
            raise ValueError(
                f"The classes, {missing}, are not in class_weight, and {unknown} are not in y"
            )
        given = [(class_weight.get(label, 1.0), f"class_weight[{label!r}]") for label in labels]
        factors = np.array([as_number(weight, name) for weight, name in given])
    return factors[codes] if weights is None else factors[codes] * weights


def alphas_of(Cs: Floats, data: Data, rows: Integers | None = None) -> Floats:
    """The penalties at which these rows have scikit-learn's objective."""
    own: Any = slice(None) if rows is None else rows
    total = len(data.Y[own]) if data.weights is None else data.weights[own].sum()
    with np.errstate(over="ignore", divide="ignore"):
        return np.minimum(1 / (Cs * total), 1e150)


def count_steps(records: Any) -> Integers:
    """A fit of the intercept alone counts as a step, since scikit-learn promises at least one."""
    return np.maximum(records["n_iter"], 1).astype(np.int32)


def solutions(points: Points, data: Data) -> Floats:
    """Each point's vectors, with the intercept last: (L, 1 or K, p + 1)."""
    path = ElasticNetPath(points, data.X.shape[1], None, data.outcome)
    vectors = np.concatenate([path.coef, path.intercept[..., None]], axis=-1)
    vectors = vectors.reshape(len(path), -1, vectors.shape[-1])
    absent = np.isinf(vectors[0, :, -1])
    if absent.any():  # it must stay below the others wherever X lies
        vectors[:, absent] = vectors[:, ~absent].mean(axis=1, keepdims=True)
        vectors[:, absent, -1] += _ABSENT_LOG_ODDS
    return vectors


@dataclass(eq=False, repr=False)
class LogisticRegression(Classifier, linear_model.LogisticRegression):
    """`sklearn.linear_model.LogisticRegression`, for any number of classes and any penalty.

    It also takes `fastreg.fit`'s `standardize`, `penalty_factor` and `bounds`. The intercept is
    never penalised.
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    @fitting
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit the binomial model to two classes, and the multinomial one to more."""
        C, l1_ratio = self._penalty()
        X, y = check_rows(self, X, y, multi_output=False, y_numeric=False)
        data = self._read(X, y, sample_weight)
        start = warm_coef(self, (data.outcome.n_vectors or 1, X.shape[1]))
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self._warn_of_fits([self._run(data, C, l1_ratio, start, X=X, y=y, metadata=metadata)])
        return self

    @with_callbacks
    def _run(self, data: Data, C: float, l1_ratio: float, start: Any, **shown: Any) -> Any:
        """Callbacks see the fit as one task."""
        task = start_task(self)
        task.call_on_fit_task_begin(estimator=self, **shown)
        solution, record = self._solve(data, C, l1_ratio, start)
        self._keep(solution, result_type(data.X))
        self.n_iter_ = count_steps(record)
        task.call_on_fit_task_end(estimator=self, **shown, reconstruction_attributes={})
        return record

    def _penalty(self) -> tuple[float, float]:
        """C and l1_ratio, which the deprecated `penalty` overrules."""
        penalty, ratio = self.penalty, self.l1_ratio
        self._warn_of_arguments(penalty, "l1_ratio")
        if penalty == "elasticnet" and ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is 'elasticnet'")
        if penalty in ("deprecated", "elasticnet"):
            return self.C, ratio or 0.0
        if ratio is not None and 0 < ratio < 1:
            warn(
                f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got ({penalty=!s})"
            )
        if penalty is None:
            if self.C != 1:
                warn("Setting penalty=None will ignore the C and l1_ratio that were given")
            return np.inf, 0.0
        if ratio != RATIO_OF_PENALTY[penalty]:
            warn(f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}. penalty is used.")
        return self.C, RATIO_OF_PENALTY[penalty]
