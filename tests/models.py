"""The oracle: problems of every family and penalty, and their mathematics in NumPy and cvxpy."""

import dataclasses
import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import expit, logsumexp, softmax, xlogy

import fastreg
from fastreg._native.columns import without

# Between them these take every route through the package, and recorded seeds choose among them.
FAMILIES = ["gaussian", "binomial", "poisson", "multinomial", "cox", "multigaussian"]
# These go Poisson's way with another loss, so only the tests of a loss itself take them.
MORE_FAMILIES = ["gamma", fastreg.Tweedie(1.5), fastreg.NegativeBinomial(2)]
ROBUST_FAMILIES = [fastreg.Huber(0.7), fastreg.Quantile(0.3)]
ALL_FAMILIES = FAMILIES + MORE_FAMILIES + ROBUST_FAMILIES
MEANS = {"binomial": expit}  # by name. The rest have η itself
MEANS |= dict.fromkeys(["poisson", "cox", "gamma", "tweedie", "negative_binomial"], np.exp)
MEANS["multinomial"] = lambda eta: softmax(eta, axis=1)
STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csc": scipy.sparse.csc_array,
    "csr": scipy.sparse.csr_array,
}


class RowLoss(NamedTuple):
    """Functions of y and η, both (n, K). None follows from the mean, so any link will do."""

    value: object  # half the unit deviance
    slope: object  # its derivative in η
    convex: object  # the value but for a constant, given the module cvxpy first


LOSSES = {
    "gaussian": RowLoss(
        lambda y, eta: (y - eta) ** 2 / 2,
        lambda y, eta: eta - y,
        lambda cp, y, eta: cp.square(eta) / 2 - cp.multiply(y, eta),
    ),
    "binomial": RowLoss(
        lambda y, eta: (
            y * np.logaddexp(0, -eta)
            + (1 - y) * np.logaddexp(0, eta)
            + (xlogy(y, y) + xlogy(1 - y, 1 - y))
        ),
        lambda y, eta: expit(eta) - y,
        lambda cp, y, eta: cp.logistic(eta) - cp.multiply(y, eta),
    ),
    "poisson": RowLoss(
        lambda y, eta: np.exp(eta) - y * eta + xlogy(y, y) - y,
        lambda y, eta: np.exp(eta) - y,
        lambda cp, y, eta: cp.exp(eta) - cp.multiply(y, eta),
    ),
    "multinomial": RowLoss(
        lambda y, eta: y * (logsumexp(eta, axis=1, keepdims=True) - eta),
        lambda y, eta: softmax(eta, axis=1) - y,
        lambda cp, y, eta: cp.log_sum_exp(eta, axis=1) - cp.sum(cp.multiply(y, eta), axis=1),
    ),
}
LOSSES["multigaussian"] = LOSSES["gaussian"]
LOSSES["gamma"] = RowLoss(
    lambda y, eta: np.expm1(np.log(y) - eta) - (np.log(y) - eta),
    lambda y, eta: 1 - y * np.exp(-eta),
    lambda cp, y, eta: cp.multiply(y, cp.exp(-eta)) + eta,
)


def tweedie(power):
    a, b = 2 - power, power - 1
    if not a * b:
        return LOSSES["poisson" if a else "gamma"]

    def value(y, eta):
        z = eta - np.log(np.where(y > 0, y, 1))
        return np.where(
            y > 0, y**a * (np.expm1(a * z) / a + np.expm1(-b * z) / b), np.exp(a * eta) / a
        )

    return RowLoss(
        value,
        lambda y, eta: np.exp(a * eta) - y * np.exp(-b * eta),
        lambda cp, y, eta: cp.exp(a * eta) / a + cp.multiply(y, cp.exp(-b * eta)) / b,
    )


def negative_binomial(theta):
    shift = np.log(theta)
    return RowLoss(
        lambda y, eta: (
            y * (np.logaddexp(0, shift - eta) - np.log1p(theta / np.where(y > 0, y, 1)))
            + theta * (np.logaddexp(0, eta - shift) - np.log1p(y / theta))
        ),
        lambda y, eta: theta * expit(eta - shift) - y * expit(shift - eta),
        lambda cp, y, eta: cp.multiply(y + theta, cp.logistic(eta - shift)) - cp.multiply(y, eta),
    )


def huber(delta):
    def value(y, eta):
        within = np.minimum(abs(y - eta), delta)
        return within * (abs(y - eta) - within / 2)

    return RowLoss(
        value,
        lambda y, eta: np.clip(eta - y, -delta, delta),
        lambda cp, y, eta: cp.huber(y - eta, delta) / 2,
    )


def quantile(level):
    return RowLoss(
        lambda y, eta: np.maximum(level * (y - eta), (level - 1) * (y - eta)),
        lambda y, eta: (eta > y) - level,
        lambda cp, y, eta: cp.maximum(level * (y - eta), (level - 1) * (y - eta)),
    )


# These take the parameter.
LOSSES |= {loss.__name__: loss for loss in (tweedie, negative_binomial, huber, quantile)}


def name_of(family):
    return getattr(family, "name", family)


def row_loss(family):
    return LOSSES[family] if isinstance(family, str) else LOSSES[family.name](family.parameter)


def mean_of(family, eta):
    return MEANS.get(name_of(family), np.asarray)(eta)


def reaching(storage):
    """The core solves a small sparse matrix as a dense copy. These storages ask it not to."""
    return without(*["expansion"] * (storage in ("csc", "sparse")))


@dataclasses.dataclass(eq=False)
class Model:
    """Coefficients are (K, p) here, and η is (n, K), whatever the family."""

    family: object
    X: np.ndarray
    y: object
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    sample_weight: object = None
    offset: object = None
    feature_groups: object = None
    penalty_factor: object = None
    bounds: object = None
    storage: str = "rows"

    but = dataclasses.replace

    def call(self, function, *arguments, **options):
        own = {name: value for name, value in vars(self).items() if name not in ("X", "y")}
        with reaching(storage := own.pop("storage")):
            return function(STORAGES[storage](self.X), self.y, *arguments, **own | options)

    def take(self, rows):
        weights, offset = (v if v is None else v[rows] for v in (self.sample_weight, self.offset))
        return self.but(X=self.X[rows], y=self.y[rows], sample_weight=weights, offset=offset)

    @property
    def shares(self):
        weights = np.ones(len(self.X)) if self.sample_weight is None else self.sample_weight
        return np.asarray(weights, float) / np.sum(weights)

    @property
    def targets(self):
        if self.family == "multinomial":
            return 1.0 * (self.y[:, None] == np.unique(self.y[self.shares > 0]))
        return (self.y.event if self.family == "cox" else self.y).reshape(len(self.X), -1) * 1.0

    @property
    def has_intercept(self):
        return self.fit_intercept and self.family != "cox"

    def centred(self, values):
        """Counting from a row first leaves a constant column exactly zero."""
        values = np.asarray(values, float)
        values = values - values[np.argmax(self.shares)]
        return values - self.shares @ values

    @property
    def scales(self):
        if not self.standardize:
            return np.ones(self.X.shape[1])
        deviations = np.sqrt(self.shares @ self.centred(self.X) ** 2)
        return np.where(deviations > 0, deviations, 1.0)

    @property
    def box(self):
        sides = self.bounds or (-np.inf, np.inf)
        return [np.broadcast_to(side, self.X.shape[1]) for side in sides]

    def terms(self):
        """Each term of the penalty: its factor, its vectors and its columns."""
        K, p = self.targets.shape[1], self.X.shape[1]
        labels = np.arange(p) if self.feature_groups is None else np.asarray(self.feature_groups)
        spans = self.feature_groups is not None or self.family == "multigaussian"
        for number, label in enumerate(dict.fromkeys(labels.tolist())):
            columns = np.flatnonzero(labels == label)
            factors = self.penalty_factor
            factor = np.sqrt(len(columns)) if factors is None else factors[number]
            for vectors in [slice(None)] if spans else [slice(k, k + 1) for k in range(K)]:
                yield factor, vectors, columns

    def risk_sets(self):
        """Each term of the partial likelihood: its weight, and how much each row counts in it."""
        y, s = self.y, self.shares
        strata = np.zeros(len(s)) if y.strata is None else y.strata
        start = np.full(len(s), -np.inf) if y.start is None else y.start
        events = y.event & (s > 0)
        for stratum, time in sorted(set(zip(strata[events], y.time[events], strict=True))):
            at_risk = (strata == stratum) & (start < time) & (time <= y.time)
            tied = at_risk & events & (y.time == time)
            count = tied.sum() if y.ties == "efron" else 1
            for share in np.arange(count) / count:
                total = s[tied].sum()
                yield total / count, s * (at_risk - share * tied), total * (1 - share)

    def link(self, coef, intercept):
        eta = self.X @ np.atleast_2d(coef).T + intercept
        return eta if self.offset is None else eta + self.offset.reshape(len(eta), -1)

    def loss(self, eta):
        counted = self.shares > 0
        if self.family == "cox":
            logs = [
                weight * (logsumexp(eta[counts > 0, 0], b=counts[counts > 0]) - np.log(saturated))
                for weight, counts, saturated in self.risk_sets()
            ]
            return sum(logs) - self.shares @ (self.targets * eta)[:, 0]
        losses = row_loss(self.family).value(self.targets[counted], eta[counted])
        return self.shares[counted] @ losses.sum(axis=1)

    def gradient(self, eta):
        """Of the loss, in η."""
        eta = np.where(self.shares[:, None] > 0, eta, 0)
        if self.family == "cox":
            gradient = -self.shares * self.targets[:, 0]
            for weight, counts, _ in self.risk_sets():
                rows = counts > 0
                gradient[rows] += weight * softmax(eta[rows, 0] + np.log(counts[rows]))
            return gradient[:, None]
        return self.shares[:, None] * row_loss(self.family).slope(self.targets, eta)

    def penalty(self, coef):
        scaled, total = np.atleast_2d(coef) * self.scales, 0.0
        for factor, vectors, columns in self.terms():
            if norm := np.linalg.norm(scaled[vectors, columns]):
                total += factor * (self.l1_ratio * norm + (1 - self.l1_ratio) * norm**2 / 2)
        return total

    def objective(self, fit):
        penalty = fit.alpha * self.penalty(fit.coef) if fit.alpha else 0
        return self.loss(self.link(fit.coef, fit.intercept)) + penalty

    def stationarity(self, fit):
        """How far a proximal gradient step would move, which is 0 only at an optimum."""
        coef, scales = np.atleast_2d(fit.coef), self.scales
        gradient = self.gradient(self.link(coef, fit.intercept))
        columns = self.X - self.shares @ self.X if self.fit_intercept else self.X
        stepped = coef * scales - (columns.T @ gradient).T / scales
        for factor, vectors, own in self.terms():
            norm = np.linalg.norm(stepped[vectors, own])
            level = fit.alpha * factor if factor < np.inf else np.inf
            is_in = level < np.inf and norm > level * self.l1_ratio
            kept = (1 - level * self.l1_ratio / norm) if is_in else 0
            stepped[vectors, own] *= kept and kept / (1 + level * (1 - self.l1_ratio))
        moves = np.clip(stepped / scales, *self.box) - coef
        return max(abs(moves * scales).max(), abs(gradient.sum(axis=0)).max() * self.has_intercept)

    def convex_fit(self, alpha, further=lambda cp, coef: 0):
        """The solution of a conic solver, or None if it fails. `further` adds to the objective."""
        import cvxpy as cp

        s, y = self.shares, self.targets
        coef, intercept = cp.Variable((y.shape[1], self.X.shape[1])), cp.Variable((1, y.shape[1]))
        eta = self.X @ coef.T + np.ones((len(s), 1)) @ intercept + self.link(0 * y.T @ self.X, 0)
        if self.family == "cox":
            loss = sum(
                weight * cp.log_sum_exp(eta[counts > 0, 0] + np.log(counts[counts > 0]))
                for weight, counts, _ in self.risk_sets()
            )
            loss -= cp.sum(cp.multiply(s[:, None] * y, eta))
        else:
            loss = cp.sum(s @ row_loss(self.family).convex(cp, y, eta))
        lower, upper = self.box
        held = [coef[:, j] >= lower[j] for j in np.flatnonzero(np.isfinite(lower))]
        held += [coef[:, j] <= upper[j] for j in np.flatnonzero(np.isfinite(upper))]
        left_out = np.zeros(len(lower), bool)
        for factor, vectors, columns in self.terms():
            part = cp.multiply(coef[vectors, columns], self.scales[None, columns])
            if factor == np.inf:
                held, left_out[columns] = [*held, part == 0], True
            elif factor and alpha:
                loss += alpha * factor * self.l1_ratio * cp.norm(part, "fro")
                loss += alpha * factor * (1 - self.l1_ratio) * cp.sum_squares(part) / 2
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                fixed = [] if self.has_intercept else [intercept == 0]
                cp.Problem(cp.Minimize(loss + further(cp, coef)), held + fixed).solve(cp.CLARABEL)
            except cp.SolverError:
                return None
        if coef.value is None:
            return None
        feasible = np.where(left_out, 0, np.clip(coef.value, lower, upper))
        return fastreg.Fit(feasible, intercept.value[0] * self.has_intercept, alpha, 0, 0, 0, None)


def outcomes(family, signal, rng):
    """A y for a signal of shape (n, K), with every class and an event among the first rows."""
    n, K = signal.shape
    if family == "binomial":
        trials = rng.choice([1, 1, 4])
        return np.r_[0, 1, rng.binomial(trials, expit(signal[2:, 0])) / trials]
    if family == "poisson":
        return np.r_[1, rng.poisson(np.exp(signal[1:, 0].clip(-5, 5) / 2 + rng.choice([-1, 0, 3])))]
    if name_of(family) in ("gamma", "tweedie", "negative_binomial"):
        shape = rng.choice([0.5, 3])
        y = np.exp(signal[:, 0].clip(-5, 5) / 2 + rng.choice([-1, 0, 3]))
        y *= rng.gamma(shape, 1 / shape, n)
        if name_of(family) == "negative_binomial":
            return np.r_[1, rng.poisson(y[1:])]
        zeros = 0 if family in ("gamma", fastreg.Tweedie(2)) else rng.choice([0, 0.5])
        return y * np.r_[True, rng.random(n - 1) >= zeros]
    if family == "multinomial":
        return np.r_[:K, (signal + rng.gumbel(size=(n, K))).argmax(axis=1)[K:]]
    if family == "cox":
        time = np.ceil(rng.exponential(np.exp(-signal[:, 0])) * rng.choice([2, 1e6]))
        start = time - rng.uniform(0.1, 2, n) * np.median(time) if rng.random() < 0.3 else None
        return fastreg.Survival(
            time,
            np.r_[True, rng.random(n - 1) < 0.7],
            start=start,
            strata=rng.integers(0, 3, n) if rng.random() < 0.3 else None,
            ties=str(rng.choice(["efron", "breslow"])),
        )
    if name_of(family) in ("huber", "quantile"):
        y = signal[:, 0] + rng.standard_t(2, n)
        return np.round(y) if rng.random() < 0.4 else y
    y = signal + rng.normal(size=(n, K))
    return y if family == "multigaussian" else y[:, 0]


def plain_model(family, n=60, p=8, seed=0, K=3, **options):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = outcomes(family, X[:, :3] @ rng.normal(size=(min(p, 3), K)) / 1.5, rng)
    return Model(family, X, y, **options)


def mixed_model(seed, family=None, shapes=((30, 4), (60, 12), (25, 60))):
    """A mix of shape, storage and options. With few enough columns, some are unpenalised."""
    rng = np.random.default_rng(seed)
    family = family or str(rng.choice(FAMILIES))
    n, p = shapes[rng.integers(len(shapes))]
    K = rng.integers(2, 6) if name_of(family).startswith("multi") else 1

    def sometimes(make, share=0.3):
        return make() if rng.random() < share else None

    X = rng.normal(size=(n, p)) + rng.choice([0, 0, 2]) * rng.normal(size=(n, 1))
    X *= rng.random((n, p)) < rng.choice([0.3, 1, 1])
    y = outcomes(family, X[:, :3] @ rng.normal(size=(3, K)) / X[:, :3].std().clip(0.1) / 2, rng)
    X = X * rng.choice([1, 1, 0.2, 5], p) + (rng.random(p) < 0.1) * rng.choice([0, 20])
    if rng.random() < 0.2:
        X[:, 1], X[:, -1] = X[:, 0], rng.choice([0, 2])
    groups = sometimes(lambda: rng.integers(0, max(p // rng.choice([1, 3, 8]), 2), p), 0.35)
    n_factors = p if groups is None else len(set(groups))
    factors = sometimes(lambda: rng.choice([1, 0.5, 3, np.inf], n_factors, p=[0.5, 0.2, 0.2, 0.1]))
    if factors is not None and (groups is None or (groups == groups[0]).sum() < n / 10):
        factors[0] = 0
    alone = np.ones(p, bool) if groups is None else (np.bincount(groups) == 1)[groups] & (K == 1)
    alone &= family != "multigaussian"
    sides = rng.choice([0, -0.1, -np.inf], p), rng.choice([0, 0.2, np.inf, np.inf], p)
    return Model(
        family,
        X.astype(np.float32).astype(float),
        y,
        l1_ratio=rng.choice([1, 1, 0.5, 0.05, 0]),
        fit_intercept=bool(rng.random() < 0.8),
        standardize=bool(rng.random() < 0.3),
        sample_weight=sometimes(lambda: np.r_[np.ones(6), rng.integers(0, 4, n - 6)]),
        offset=sometimes(lambda: rng.normal(size=(n, K) if K > 1 else n) / 2),
        feature_groups=groups,
        penalty_factor=factors,
        bounds=sometimes(
            lambda: (np.where(alone, sides[0], -np.inf), np.where(alone, sides[1], np.inf)), 0.25
        ),
        storage=str(rng.choice(list(STORAGES))),
    )
