"""One solution, or one for each of several targets."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.labels import held_names
from .._base.matrices import is_sparse
from .._base.penalties import Penalty
from .._base.pickling import register
from .._base.stored import Stored
from .._base.types import Floats, Integers, MatrixLike, Names, SparseArray
from .._families.outcome import GAUSSIAN, Outcome
from .new_genotypes import used_columns
from .points import DTYPES, FIT_FIELDS, Points
from .predictions import predict
from .tables import (
    find_target,
    require_dense_memory,
    result_table,
)

if TYPE_CHECKING:
    from pandas import DataFrame

    from .baseline import Baseline

register(Outcome=Outcome)


class OfFamily(Stored):
    _outcome: Outcome

    @property
    def family(self) -> Any:
        """Its name, or the object if it has a parameter."""
        return self._outcome.family

    @property
    def penalty(self) -> Penalty | None:
        """The `penalty` that was fitted; None for the elastic net."""
        return self._outcome.penalty

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels of a binomial or multinomial y."""
        return self._outcome.classes

    @property
    def target_names(self) -> Names:
        """The names of the targets or tasks, from a frame."""
        return self._outcome.target_names

    @property
    def _vector_labels(self) -> NDArray[Any] | None:
        """The class or task of each of K coefficient vectors."""
        if not self._outcome.n_vectors:
            return None
        labels = self.target_names if self.classes is None else self.classes
        return np.arange(self._outcome.n_vectors) if labels is None else np.asarray(labels)

    def _header(self) -> dict[str, Any]:
        from .descriptions import describe

        return super()._header() | describe([self._outcome])


class Scored:
    """Gives `score` to what has an `_outcome` and predicts."""

    @property
    def _has_targets(self) -> bool:
        return False

    def _links(self: Any, X: MatrixLike, offset: float | None, unseen: str) -> Any:
        return self.predict(X, offset=offset, kind="link", unseen=unseen)

    def score(
        self,
        X: MatrixLike,
        y: Any,
        *,
        metric: str = "deviance",
        sample_weight: Any = None,
        offset: Any = None,
        nan_policy: str = "raise",
        unseen: str = "raise",
    ) -> Any:
        """Any metric of `cv_path`, on these rows: one for each target, and each alpha of a path.

        For Cox the deviance is these rows' own. `unseen` is as for `predict`.
        """
        from .scores import predicted

        return predicted(self, X, y, sample_weight, offset, nan_policy, unseen).score(metric)


class Fit(OfFamily, Scored):
    """One solution, or one per target: then every attribute has a leading target axis.

    `gap` bounds how far the objective is above its minimum, and `converged` says that it met
    the tolerance. `n_iter` counts sweeps and Newton steps. With K classes or tasks, `coef` is
    (K, p) and `intercept` (K,).
    """

    def __init__(
        self,
        coef: Floats | SparseArray,
        intercept: Any,
        alpha: Any,
        gap: Any,
        converged: Any,
        n_iter: Any,
        feature_names: Names,
        outcome: Outcome = GAUSSIAN,
    ) -> None:
        self._outcome = outcome if outcome.markers is None else outcome.using(used_columns(coef))
        self._coef = coef
        self.intercept = intercept
        self.alpha = alpha
        self.gap = gap
        self.converged = converged
        self.n_iter = n_iter
        self.feature_names = feature_names

    @cached_property
    def coef(self) -> Floats:
        if isinstance(self._coef, np.ndarray):
            return self._coef
        require_dense_memory(*self._coef.shape)
        return self._coef.toarray()

    @cached_property
    def sparse_coef(self) -> SparseArray:
        import scipy.sparse

        has_no_csr = self._coef.ndim == 1 and scipy.__version__.startswith("1.13.")
        return (scipy.sparse.coo_array if has_no_csr else scipy.sparse.csr_array)(self._coef)

    def predict(
        self, X: MatrixLike, *, offset: Any = None, kind: str = "response", unseen: str = "raise"
    ) -> Any:
        """Predictions of shape (n,); or (n, T) for several targets, and (n, K) for K vectors.

        `kind` is "response" for the family's mean, "link" for η, or "class" for the likeliest one.
        A 1-D X is one row, and the result then has no axis of rows. A value that is none of
        a factor's levels is refused, or with `unseen="ignore"` adds nothing.
        """
        names = held_names(self)
        return predict(
            X, offset, kind, self._coef, self.intercept, names, self._outcome, None, unseen
        )

    def baseline(
        self, X: MatrixLike, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> Baseline:
        """A Cox model's baseline hazard, from its training rows. It leaves out a missing y.

        The weights, offset, strata and starts that the fit had must be given again.
        """
        from .baseline import estimate_baseline

        if not self._outcome.traits.is_survival:
            raise ValueError(f'baseline needs a model of family="cox", not {self.family!r}')
        return estimate_baseline(self, X, y, sample_weight, offset)

    @property
    def _has_targets(self) -> bool:
        return self._coef.ndim == 2 and not self._outcome.n_vectors

    def __getitem__(self, target: int | str) -> Fit:
        """The fit of one of several targets, by its position or its name."""
        if not self._has_targets:
            raise TypeError("only a Fit of several separate targets can be indexed")
        index = find_target(target, self.target_names, self._coef.shape[0])
        coef: Any = self._coef[[index]]
        intercept, alpha, gap, converged, n_iter = (
            np.broadcast_to(getattr(self, field), self._coef.shape[:1])[index].item()
            for field in ("intercept", "alpha", "gap", "converged", "n_iter")
        )
        outcome = self._outcome._replace(target_names=None)
        coef = (coef.toarray() if is_sparse(coef) else coef)[0]
        return Fit(coef, intercept, alpha, gap, converged, n_iter, held_names(self), outcome)

    def nonzero(self) -> DataFrame:
        """A pandas table with a row per non-zero coefficient: `target`, `feature` and `coef`.

        Targets and features are given by name where they have names, and otherwise by position.
        With K vectors the target is the class or task. A model of `Genotypes` adds each marker's
        training `mean`, and from a fileset its `chromosome`, `position`, counted `allele` and
        `other_allele`.
        """
        import pandas as pd
        from scipy.sparse import csr_array

        coef = csr_array(self._coef.reshape(-1, self._coef.shape[-1])).sorted_indices()
        coef.eliminate_zeros()
        targets = np.repeat(np.arange(coef.shape[0]), np.diff(coef.indptr))
        labels = self.target_names if self._vector_labels is None else self._vector_labels

        def named(positions: Integers, names: Any) -> Any:
            return (
                positions.astype(np.int64)
                if names is None
                else pd.Index(list(names), tupleize_cols=False)[positions]
            )

        features = named(coef.indices, self.feature_names)
        table = {"target": named(targets, labels), "feature": features, "coef": coef.data}
        markers = self._outcome.markers
        return pd.DataFrame(table if markers is None else table | markers.table(coef.indices))

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per target: the scalars, then a column per feature."""
        return result_table(self, ("alpha", "intercept", "gap", "converged", "n_iter"))

    def _arrays(self) -> dict[str, Any]:
        coef: Any = self._coef
        arrays: dict[str, Any] = {
            field: np.broadcast_to(
                np.asarray(getattr(self, field), DTYPES[kind]),
                coef.shape[:-1] if self._has_targets or field == "intercept" else (),
            )
            for field, kind in FIT_FIELDS.items()
        }
        arrays["n_features"] = np.int64(coef.shape[-1])
        if coef.ndim == 1 or not is_sparse(coef):
            return arrays | {"coef": self.coef}
        coef = coef.sorted_indices()
        return arrays | {
            "n_nonzero": np.diff(coef.indptr).astype(np.int64),
            "coef_columns": coef.indices.astype(np.int32),
            "coef_values": coef.data,
        }

    def __repr__(self) -> str:
        *targets, n_features = self._coef.shape
        converged = f"converged={bool(np.all(self.converged))}"
        if self._has_targets:
            return f"Fit({targets[0]} targets, {n_features} features, {converged})"
        family = "" if self._outcome.traits.is_plain else f"{self.family}, "
        used = np.count_nonzero(np.atleast_2d(self.coef).any(axis=0))
        return (
            f"Fit({family}alpha={self.alpha:.6g}, {used} of {n_features} non-zero, "
            f"gap={self.gap:.1e}, {converged})"
        )


def point_fit(point: Points, n_features: int, names: Names, outcome: Outcome = GAUSSIAN) -> Fit:
    """The `Fit` of a lone point."""
    alpha, intercept, gap, _, n_iter, _, converged = point.records.item(0)[:7]
    coef: Floats = np.zeros((outcome.n_vectors or 1) * n_features)
    coef.put(point.columns, point.values)
    if outcome.n_vectors:
        coef = coef.reshape(outcome.n_vectors, n_features)
        intercept = (
            np.array([intercept]) if point.intercepts is None else point.intercepts[0].copy()
        )
    return Fit(coef, intercept, alpha, gap, converged, n_iter, names, outcome)


def targets_fit(points: Points, n_features: int, names: Names, outcome: Outcome) -> Fit:
    """The `Fit` of a point for each target."""
    fields = "intercept", "alpha", "gap", "converged", "n_iter"
    intercept, alpha, gap, converged, n_iter = (points.records[field].copy() for field in fields)
    coef = points.sparse_coef(n_features)
    return Fit(coef, intercept, alpha, gap, converged, n_iter, names, outcome)
