"""Ridge's two readings of uncertainty: the Bayesian posterior, and bias against variance."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import as_new_rows, require_memory
from .._base.fixed import Fixed
from .._base.matrices import is_sparse
from .._base.one_row import as_one_row, is_one_row
from .._base.pickling import Pickled, register
from .._base.threads import split
from .._base.types import Axes, DenseOrSparse, Floats, MatrixLike
from .._results.fits import Fit
from .spectrum import Spectrum
from .standard_form import BLOCK_VALUES, Standard, squared_norms


class Components:
    """The principal directions, written out."""

    def __init__(self, standard: Standard, spectrum: Spectrum) -> None:
        rank, n_features = len(spectrum.values), len(standard.scales)
        require_memory(rank * n_features, f"X's {rank} principal directions", "use fewer columns")
        self.standard = standard
        self.eigenvalues = standard.weight * spectrum.values**2
        self.directions = spectrum.expand(np.eye(rank))  # Vᵀ
        self.intercept_variance = standard.fit_intercept / standard.weight

    def scaled_blocks(self, X: DenseOrSparse) -> Iterator[Floats]:
        """New rows, centred and on the penalty's scale, a dense block at a time."""
        X = X.tocsr() if is_sparse(X) else X
        for rows in split(X.shape[0], BLOCK_VALUES // X.shape[1] + 16):
            block = X[rows.start : rows.stop]
            block = block.toarray() if is_sparse(block) else block
            yield (block - self.standard.x_mean) / self.standard.scales

    def bias_variance(
        self, alphas: Floats, truth: Floats, noise_var: float, X: MatrixLike
    ) -> BiasVariance:
        standard, eigenvalues = self.standard, self.eigenvalues
        kept = eigenvalues / (eigenvalues + alphas[:, None])
        removed = alphas[:, None] / (eigenvalues + alphas[:, None])
        truth = truth * standard.scales
        inside = truth @ self.directions.T
        if X is None:
            spreads = eigenvalues / standard.weight
            bias2 = (spreads * inside**2) @ removed.T**2
        else:
            rows = as_new_rows(X, len(standard.scales), standard.feature_names)
            if not rows.shape[0]:
                raise ValueError("X has no rows")
            unseen = truth - inside @ self.directions
            spreads, bias2 = np.zeros(len(eigenvalues)), np.zeros((*truth.shape[:-1], len(alphas)))
            for block in self.scaled_blocks(rows):
                scores = block @ self.directions.T
                spreads += squared_norms(scores.T) / rows.shape[0]
                bias = (inside[..., None, :] * removed) @ scores.T + (unseen @ block.T)[
                    ..., None, :
                ]
                bias2 += squared_norms(bias) / rows.shape[0]
        variance = noise_var * (kept**2 @ (spreads / eigenvalues) + self.intercept_variance)
        return BiasVariance(kept.sum(axis=1), bias2, variance, noise_var)


register(Components=Components, Standard=Standard)


class Posterior(Fixed, Pickled):
    """A normal distribution of the coefficients. The intercept's prior is flat."""

    def __init__(self, components: Components, fit: Fit, alpha: float, noise_var: Any) -> None:
        self._components = components
        self._fit = fit
        self._alpha = alpha
        self._has_null_space = len(components.eigenvalues) < len(components.standard.scales)
        self.mean: Floats = fit.coef
        self.noise_var = noise_var

    @cached_property
    def cov(self) -> Floats:
        """`noise_var` × (XᵀX + αI)⁻¹, of shape (p, p)."""
        directions, scales = self._components.directions, self._components.standard.scales
        require_memory(3 * self.mean.size * len(scales), "cov", "use predict")
        root = directions / np.sqrt(self._components.eigenvalues + self._alpha)[:, None]
        inverse = root.T @ root
        if self._has_null_space:  # where the data say nothing, the prior stands
            inverse += (np.eye(len(scales)) - directions.T @ directions) / self._alpha
        return np.multiply.outer(self.noise_var, inverse / np.outer(scales, scales))

    def predict(self, X: MatrixLike, *, unseen: str = "raise") -> tuple[Floats, Floats]:
        """The mean and standard deviation of a new observation at each row, noise included."""
        if is_one_row(X):
            mean, deviation = self.predict(as_one_row(X), unseen=unseen)
            return mean[0], deviation[0]
        components, mean = self._components, self._fit.predict(X, unseen=unseen)
        rows = as_new_rows(X, self.mean.shape[-1], components.standard.feature_names, unseen=unseen)
        variances = [np.empty(0)]
        for block in components.scaled_blocks(rows):
            scores = block @ components.directions.T
            variances.append(scores**2 @ (1 / (components.eigenvalues + self._alpha)))
            if self._has_null_space:
                variances[-1] += squared_norms(block - scores @ components.directions) / self._alpha
        relative = np.concatenate(variances) + components.intercept_variance + 1
        return mean, np.sqrt(np.multiply.outer(relative, self.noise_var))

    def __repr__(self) -> str:
        return f"Posterior(alpha={self._alpha:.6g}, {self.mean.shape[-1]} features)"


class BiasVariance(Pickled):
    """For each penalty, `bias2`, `variance` and their sum with the noise's variance, `error`."""

    def __init__(self, df: Floats, bias2: Floats, variance: Floats, noise_var: float) -> None:
        self._df = df
        self.bias2 = bias2
        self.variance = np.broadcast_to(variance, bias2.shape).copy()
        self.error = bias2 + variance + noise_var

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw all three against the degrees of freedom; several targets are averaged."""
        from .._plot.ridge import plot_bias_variance

        curves = self.bias2, self.variance, self.error
        bias2, variance, error = (np.atleast_2d(curve).mean(axis=0) for curve in curves)
        return plot_bias_variance(self._df, bias2, variance, error, ax)

    def __repr__(self) -> str:
        return f"BiasVariance({len(self._df)} alphas, least error {self.error.min():.6g})"
