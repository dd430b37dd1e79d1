"""What `ridge_path` returns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import as_floats, as_number, require_finite, require_memory
from .._base.fixed import Fixed
from .._base.labels import text_names
from .._base.one_row import as_one_row, is_one_row
from .._base.pickling import Pickled, register
from .._base.threads import blas_limit
from .._base.types import Axes, DataFrame, Floats, MatrixLike
from .._families.outcome import Outcome
from .._results.fits import Fit, Scored
from .._results.predictions import new_predictions
from .._results.tables import checked_index, feature_table, printed_rows
from . import spectrum, tall, wide
from .fit import make_fit
from .loo import relative_removal
from .spectrum import Decomposition
from .standard_form import Standard, squared_norms
from .uncertainty import BiasVariance, Components, Posterior

register(Decomposition=Decomposition, Spectrum=spectrum.Spectrum, times=spectrum._times)
register(expand=wide._expand, expand_parts=wide._expand_parts, times_blocks=wide._times_blocks)
register(gram_rounding=tall._gram_rounding)


class SpectralPath(Fixed, Pickled, Scored):
    """Fits that weigh the same components differently. Several targets add a leading axis."""

    def __init__(self, standard: Standard, decomposition: Decomposition) -> None:
        self._standard = standard
        self._decomposition = decomposition
        self._spectrum = decomposition.spectrum
        self._n_jobs: int | None = None
        self.feature_names = text_names(standard.feature_names)
        self.eigenvalues: Floats = standard.weight * self._spectrum.values**2

    def __len__(self) -> int:
        raise NotImplementedError

    def _solutions(self) -> Floats:
        """The standard form's u, of shape (T, L, p)."""
        raise NotImplementedError

    @cached_property
    def coef(self) -> Floats:
        """The coefficients, a row per point of the path."""
        shape = len(self._spectrum.scores), len(self), len(self._standard.scales)
        require_memory(np.prod(shape, dtype=float), f"coef of shape {shape}", "index the path")
        with blas_limit(self._n_jobs):
            coef = self._solutions()
        coef *= self._standard.multipliers
        return self._own(coef)

    @cached_property
    def intercept(self) -> Floats:
        return self._own(self._standard.y_mean[:, None]) - self.coef @ self._standard.x_mean

    def predict(self, X: MatrixLike, *, unseen: str = "raise") -> Floats:
        """Predictions of shape (n, L), or (n, T, L) for several targets. A 1-D X is one row."""
        if is_one_row(X):
            return self.predict(as_one_row(X), unseen=unseen)[0]
        standard = self._standard
        coef, intercept = self.coef.reshape(-1, len(standard.scales)), self.intercept.ravel()
        flat = new_predictions(X, coef, intercept, standard.feature_names, standard.markers, unseen)
        return flat.reshape(len(flat), *self.intercept.shape)

    def _links(self, X: MatrixLike, offset: float | None, unseen: str) -> Floats:
        return self.predict(X, unseen=unseen)

    @property
    def _outcome(self) -> Outcome:
        return Outcome(target_names=self._standard.target_names)

    @property
    def _has_targets(self) -> bool:
        return not self._standard.one_target

    def _own(self, per_target: Any) -> Any:
        """Without the target axis, if the caller's y had none."""
        return per_target[0] if self._standard.one_target else per_target

    def _table(self, summaries: dict[str, Any]) -> DataFrame:
        shape, n_features = self.intercept.shape, len(self._standard.scales)
        if not self._standard.one_target:
            summaries = {"target": np.arange(shape[0])[:, None]} | summaries
        columns = {name: np.broadcast_to(value, shape).ravel() for name, value in summaries.items()}
        return feature_table(columns, self.coef.reshape(-1, n_features), self.feature_names)


class RidgePath(SpectralPath):
    """Ridge along a falling grid of penalties; `path[i]` is the `Fit` at `alphas[i]`.

    `eigenvalues` are the non-zero dᵢ of centred, weighted XᵀX, falling.
    """

    def __init__(
        self,
        standard: Standard,
        decomposition: Decomposition,
        alphas: Floats,
        loo: Floats | None,
        floors: Floats | None,
        n_jobs: int | None,
    ) -> None:
        """`floors` are the mean squared residuals of least squares, if rows have given them."""
        super().__init__(standard, decomposition)
        self.alphas = alphas
        self._loo = loo
        self._n_jobs = n_jobs
        if floors is None:
            floors = np.maximum(standard.totals - squared_norms(self._spectrum.scores), 0.0)
        self._floors = floors
        self._spare_rows = standard.n_rows - standard.fit_intercept - len(self.eigenvalues)

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Fit:
        return self._fit(self.alphas[checked_index(index, len(self))])

    def __iter__(self) -> Iterator[Fit]:
        return map(self._fit, self.alphas)

    def at(self, alpha: float) -> Fit:
        """The exact fit at any penalty, on the grid or off it; `inf` leaves only the intercept."""
        if not (isinstance(alpha, float) and alpha == np.inf):
            return self._fit(as_number(alpha, "alpha"))
        nulls = self._decomposition.nulls
        zeros = np.zeros((len(nulls), len(self._standard.scales)))
        return make_fit(self._standard, np.full(len(nulls), alpha), zeros, 0 * nulls, nulls)

    @cached_property
    def shrinkage(self) -> Floats:
        """dᵢ / (dᵢ + α), of shape (L, r): the share of each component that is kept."""
        return self.eigenvalues / (self.eigenvalues + self.alphas[:, None])

    @cached_property
    def df(self) -> Floats:
        """The degrees of freedom: the hat matrix's trace, without the intercept's 1."""
        return self.shrinkage.sum(axis=1)

    @cached_property
    def variance_factor(self) -> Floats:
        """The fitted values' summed variance over the noise's, without the intercept's 1."""
        return squared_norms(self.shrinkage)

    @property
    def loo(self) -> Floats:
        """The weighted mean squared error of each row's prediction from all the others."""
        return self._own(self._require_loo())

    @cached_property
    def gcv(self) -> Floats:
        """Generalised cross-validation: `loo` with every row's leverage set to the mean."""
        squares, spare = self._residuals(self.alphas, relative=True)
        return self._own(squares * (self._standard.n_rows / np.where(spare, spare, 1.0)) ** 2)

    @cached_property
    def best(self) -> Fit:
        """The fit with the least `loo`; each target has its own penalty."""
        return self._fit(self.alphas[np.argmin(self._require_loo(), axis=1)])

    def alpha_for_df(self, df: float) -> float:
        """The penalty that leaves `df` degrees of freedom: 0 at the rank, and `inf` at 0."""
        eigenvalues, rank = self.eigenvalues, len(self.eigenvalues)
        df = as_number(df, "df", 0, rank)
        if df in (0, rank):
            return 0.0 if df == rank else np.inf
        # Newton's method on 1/df(α), which is concave, rises to the root from any point below it.
        alpha = eigenvalues[-1] * (rank - df) / df
        while True:
            kept = eigenvalues / (eigenvalues + alpha)
            total = kept.sum()
            step = (total - df) / df / np.sum(kept / total / (eigenvalues + alpha))
            if not step > 1e-15 * alpha:
                return float(alpha)
            alpha += step

    def posterior(self, alpha: float, noise_var: float | None = None) -> Posterior:
        """The posterior under a normal prior of variance `noise_var / alpha`.

        By default `noise_var` is the residual sum of squares over its degrees of freedom.
        """
        alpha, n_targets = as_number(alpha, "alpha"), len(self._floors)
        if not alpha and len(self.eigenvalues) < len(self._standard.scales):
            raise ValueError("alpha must be above 0 for a posterior, since X has dependent columns")
        if noise_var is not None:
            variances = np.full(n_targets, as_number(noise_var, "noise_var"))
        else:
            squares, spare = self._residuals(np.array([alpha]))
            if not spare[0]:
                raise ValueError("noise_var must be given, since the fit leaves no residuals")
            variances = self._standard.weight * squares[:, 0] / spare[0]
        return Posterior(self._components, self._fit(alpha), alpha, self._own(variances))

    def bias_variance(self, coef: Any, noise_var: float, X: MatrixLike = None) -> BiasVariance:
        """The expected squared error at each penalty if `coef` is the truth, and its parts.

        They are averaged over the rows of X, or by default over the training rows.
        """
        noise_var, n_features = as_number(noise_var, "noise_var"), len(self._standard.scales)
        truth = as_floats(coef, "coef")
        if truth.shape not in ((n_features,), (*self._own(self._floors).shape, n_features)):
            raise ValueError(
                f"coef must have one value per column ({n_features}), not shape {truth.shape}"
            )
        require_finite(truth, "coef")
        with blas_limit(self._n_jobs):
            return self._components.bias_variance(self.alphas, truth, noise_var, X)

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per penalty: the summaries, then a column per feature."""
        summaries = {"alpha": self.alphas, "intercept": self.intercept, "df": self.df}
        loo = {} if self._loo is None else {"loo": self.loo}
        return self._table(summaries | loo | {"gcv": self.gcv})

    def plot(
        self, ax: Axes | None = None, *, x: str = "alpha", labels: int = 10, target: int = 0
    ) -> Axes:
        """Draw one target's coefficients against "alpha" or "norm"; name the `labels` largest.

        After `standardize=True`, each is multiplied by its column's standard deviation.
        """
        from .._plot.paths import plot_coefficients

        target = checked_index(target, len(self._floors))
        coef = self._solutions(slice(target, target + 1))[0] * (self._standard.multipliers > 0)
        what = "coefficient" if (self._standard.scales == 1).all() else "standardised coefficient"
        return plot_coefficients(self.alphas, coef, self.feature_names, ax, x, labels, what)

    def plot_shrinkage(self, ax: Axes | None = None, *, alpha: float | None = None) -> Axes:
        """Draw the share of each component that is kept, beside principal components' hard cut.

        By default `alpha` has the least error, as in the printed table.
        """
        from .._plot.ridge import plot_shrinkage

        if alpha is None:
            alpha = self.alphas[np.argmin(self._mean_errors())]
        alpha = as_number(alpha, "alpha")
        return plot_shrinkage(self.eigenvalues / (self.eigenvalues + alpha), alpha, ax)

    def __repr__(self) -> str:
        targets = "" if self._standard.one_target else f"{len(self._floors)} targets, "
        title = (
            f"RidgePath: {targets}{len(self)} alphas, {len(self._standard.scales)} features, "
            f"rank {len(self.eigenvalues)}"
        )
        name, errors = "gcv" if self._loo is None else "loo", self._mean_errors()
        rows = (
            f"{i:>5} {self.alphas[i]:>11.4g} {self.df[i]:>9.2f} {errors[i]:>11.5g}"
            for i in printed_rows(len(self))
        )
        return "\n".join([title, f"{'':>5} {'alpha':>11} {'df':>9} {name:>11}", *rows])

    @cached_property
    def _components(self) -> Components:
        with blas_limit(self._n_jobs):
            return Components(self._standard, self._spectrum)

    def _mean_errors(self) -> Floats:
        return np.atleast_2d(self.gcv if self._loo is None else self._loo).mean(axis=0)

    def _require_loo(self) -> Floats:
        if self._loo is None:
            raise ValueError("leave-one-out needs rows, which Moments do not hold; use gcv")
        return self._loo

    def _fit(self, alpha: float | Floats) -> Fit:
        alphas, decomposition = np.full(len(self._floors), alpha), self._decomposition
        with blas_limit(self._n_jobs):
            found = decomposition.solve(self._standard.penalties(alphas))
        return make_fit(self._standard, alphas, *found, decomposition.nulls)

    def _solutions(self, targets: slice = slice(None)) -> Floats:
        spectrum = self._spectrum
        coordinates = (spectrum.scores[targets] / spectrum.values)[:, None, :] * self.shrinkage
        n_targets, n_alphas, rank = coordinates.shape
        flat = spectrum.expand(coordinates.reshape(n_targets * n_alphas, rank))
        return flat.reshape(n_targets, n_alphas, -1)

    def _residuals(self, alphas: Floats, *, relative: bool = False) -> tuple[Floats, Floats]:
        """The mean squared residuals, of shape (T, L), and their degrees of freedom.

        If `relative`, the residuals and the degrees may share a factor, so as not to vanish.
        """
        removed = alphas[:, None] / (self.eigenvalues + alphas[:, None])
        squares = self._spectrum.scores**2
        if self._spare_rows > 0:
            return self._floors[:, None] + squares @ removed.T**2, self._spare_rows + removed.sum(1)
        if relative and len(self.eigenvalues):
            removed = relative_removal(self._spectrum.values, self._standard.penalties(alphas))
        return squares @ removed.T**2, removed.sum(axis=1)


def default_alphas(eigenvalues: Floats, count: int) -> Floats:
    largest, least = eigenvalues[[0, -1]] if len(eigenvalues) else (1.0, 1.0)
    return np.geomspace(100 * largest, least / 100, count)
