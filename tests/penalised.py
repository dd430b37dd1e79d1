"""The oracle for `penalty=`: the mathematics of sparse groups, MCP and SCAD in NumPy and cvxpy."""

import dataclasses

import numpy as np

import fastreg

from .models import Model, mixed_model


def concave_value(penalty, norm, level):
    """Zhang's (2010) equation 2.1, and the integral of Fan and Li's (2001) equation 2.7."""
    gamma = penalty.gamma
    if isinstance(penalty, fastreg.MCP):
        return (
            level * norm - norm**2 / (2 * gamma) if norm < gamma * level else gamma * level**2 / 2
        )
    if norm <= level:
        return level * norm
    if norm < gamma * level:
        return (2 * gamma * level * norm - norm**2 - level**2) / (2 * (gamma - 1))
    return level**2 * (gamma + 1) / 2


def concave_slope(penalty, norm, level):
    if isinstance(penalty, fastreg.MCP):
        return max(level - norm / penalty.gamma, 0)
    return level if norm <= level else max(penalty.gamma * level - norm, 0) / (penalty.gamma - 1)


@dataclasses.dataclass(eq=False)
class Penalised:
    """A model under a penalty. For MCP and SCAD, the convex parts are of the tangent at a fit."""

    model: Model
    penalty: object

    def call(self, function, *arguments, **options):
        return self.model.call(function, *arguments, penalty=self.penalty, **options)

    def weights(self, at):
        """For each term: where it lies, and the weights of its 2-norm, 1-norm and squared norm."""
        model, scaled = self.model, np.atleast_2d(at.coef) * self.model.scales
        for factor, vectors, columns in model.terms():
            if factor == np.inf:
                continue
            level, ridge = at.alpha * factor * np.array([model.l1_ratio, 1 - model.l1_ratio])
            if isinstance(self.penalty, fastreg.SparseGroup):
                share = self.penalty.l1_share
                norms = level * (1 - share), level * share / np.sqrt(len(columns))
            else:
                norm = np.linalg.norm(scaled[vectors, columns])
                norms = concave_slope(self.penalty, norm, level), 0
            yield (vectors, columns), *norms, ridge

    def tangent_objective(self, fit, at):
        model, scaled = self.model, np.atleast_2d(fit.coef) * self.model.scales
        total = model.loss(model.link(fit.coef, fit.intercept))
        for place, two, one, ridge in self.weights(at):
            norm = np.linalg.norm(scaled[place])
            total += two * norm + one * abs(scaled[place]).sum() + ridge * norm**2 / 2
        return total

    def objective(self, fit):
        total = self.tangent_objective(fit, fit)
        if isinstance(self.penalty, fastreg.SparseGroup):
            return total
        scaled = np.atleast_2d(fit.coef) * self.model.scales
        for factor, vectors, columns in self.model.terms():
            if norm := np.linalg.norm(scaled[vectors, columns]):
                given = self.penalty, norm, fit.alpha * self.model.l1_ratio * factor
                total += concave_value(*given) - concave_slope(*given) * norm
        return total

    def stationarity(self, fit):
        """How far a proximal gradient step on the tangent would move."""
        model, coef = self.model, np.atleast_2d(fit.coef)
        gradient = model.gradient(model.link(coef, fit.intercept))
        columns = model.X - model.shares @ model.X if model.fit_intercept else model.X
        stepped = coef * model.scales - (columns.T @ gradient).T / model.scales
        moved = np.zeros_like(stepped)
        for place, two, one, ridge in self.weights(fit):
            part = np.sign(stepped[place]) * np.maximum(abs(stepped[place]) - one, 0)
            if (norm := np.linalg.norm(part)) > two:
                moved[place] = part * (1 - two / norm) / (1 + ridge)
        moves = (np.clip(moved / model.scales, *model.box) - coef) * model.scales
        return max(abs(moves).max(), abs(gradient.sum(axis=0)).max() * model.has_intercept)

    def convex_fit(self, at):
        """A conic solver's solution of the tangent, or None if it fails."""

        def penalty(cp, coef):
            total = 0
            for (vectors, columns), two, one, ridge in self.weights(at):
                part = cp.multiply(coef[vectors, columns], self.model.scales[None, columns])
                total += two * cp.norm(part, "fro") if two else 0
                total += one * cp.sum(cp.abs(part)) if one else 0
                total += ridge * cp.sum_squares(part) / 2 if ridge else 0
            return total

        return self.model.convex_fit(0.0, penalty)


def mixed(seed, kind, family=None, **shapes):
    """A mix of options under a penalty of this class. Sparse groups always get groups."""
    rng, model = np.random.default_rng([seed, 2]), mixed_model(seed, family, **shapes)
    if kind is not fastreg.SparseGroup:
        return Penalised(model, kind(rng.choice([2.1, 3.7, 10, 100])))
    if model.feature_groups is None:
        p = model.X.shape[1]
        groups = rng.integers(0, max(p // rng.choice([2, 4, 8]), 2), p)
        model = model.but(feature_groups=groups, penalty_factor=None, bounds=None)
    return Penalised(model, kind(rng.choice([0.05, 0.5, 0.5, 0.95, 1])))
