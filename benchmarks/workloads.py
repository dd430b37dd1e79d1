"""Seeded data for the benchmarks. `PATHS["wide"].problem()` builds one of the single paths."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import sparse, special
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer

from .problem import Matrix, Model, Problem

SIGNAL_TO_NOISE = 3.0  # a ratio of variances
GAUSSIAN, BINOMIAL, POISSON = Model(), Model("binomial"), Model("poisson")
TASKS = Model("multigaussian")
MULTINOMIAL, COX = Model("multinomial"), Model("cox")


class AbsentError(Exception):
    """A data set or an optional peer is not on this machine."""


@dataclass(frozen=True)
class Synthetic:
    """Gaussian columns, of which `k` groups at random places carry a signal."""

    n: int
    p: int
    k: int
    eps: float = 1e-3
    l1_ratio: float = 1.0
    ar: float = 0.0  # columns i and j have correlation ar ** |i - j|
    equi: float = 0.0  # any two columns have this correlation
    density: float = 1.0  # below 1, X is sparse and its columns are independent
    n_alphas: int = 100
    model: Model = GAUSSIAN
    tasks: int = 1  # targets or classes that share their k groups

    def problem(self, data: Path | None = None) -> Problem:
        return Problem.on_grid(*self.prepared(), self.model, self.eps, self.l1_ratio, self.n_alphas)

    def prepared(self, seed: int = 0) -> tuple[Matrix, np.ndarray]:
        """Standardised X and y, as solvers like them."""
        X, Y = self.targets(1, seed)
        return X, Y.squeeze()

    def raw(self) -> tuple[np.ndarray, np.ndarray]:
        """Dense X and y as users hold them: row-major, off-centre and unscaled."""
        X, y = self.prepared()
        rng = np.random.default_rng(1)
        X = np.ascontiguousarray(X)
        X *= rng.uniform(0.5, 2, self.p)
        X += rng.normal(0, 5, self.p)
        return X, 3 * y + 10

    def targets(self, count: int, seed: int = 0) -> tuple[Matrix, np.ndarray]:
        """Standardised X, and Y of shape (n, count) with a signal of its own in each column."""
        rng = np.random.default_rng(seed)
        X = standardize(self._dense(rng) if self.density == 1 else self._sparse(rng))
        Y = np.column_stack([self._response(X, rng) for _ in range(count)])
        return X, _scaled(Y, self.model)

    def batch(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Unrelated dense problems, as arrays of shape (count, n, p) and (count, n)."""
        Xs, ys = np.empty((count, self.n, self.p)), np.empty((count, self.n))
        for seed in range(count):
            Xs[seed], ys[seed] = self.prepared(seed)
        return Xs, ys

    def _dense(self, rng: np.random.Generator) -> np.ndarray:
        columns = rng.standard_normal((self.p, self.n))
        if self.ar:
            for j in range(1, self.p):
                columns[j] = self.ar * columns[j - 1] + np.sqrt(1 - self.ar**2) * columns[j]
        if self.equi:
            columns *= np.sqrt(1 - self.equi)
            columns += np.sqrt(self.equi) * rng.standard_normal(self.n)
        return columns.T

    def _sparse(self, rng: np.random.Generator) -> sparse.csc_matrix:
        size = round(self.n * self.p * self.density)
        columns, rows = np.divmod(rng.choice(self.n * self.p, size, replace=False), self.n)
        return sparse.csc_matrix((rng.standard_normal(size), (rows, columns)), (self.n, self.p))

    def _response(self, X: Matrix, rng: np.random.Generator) -> np.ndarray:
        groups = np.arange(self.p).reshape(-1, self.model.group_size)
        support = groups[rng.choice(len(groups), self.k, replace=False)].ravel()
        eta = X[:, support] @ rng.standard_normal((len(support), self.tasks))
        eta /= eta.std(axis=0)
        match self.model.family:
            case "binomial":
                return rng.binomial(1, special.expit(3 * eta)).astype(np.float64)
            case "poisson":
                return rng.poisson(np.exp(eta)).astype(np.float64)
            case "multinomial":
                return np.argmax(2 * eta + rng.gumbel(size=eta.shape), axis=1).astype(np.float64)
            case "cox":
                death, censor = rng.exponential(np.exp(-1.5 * eta)), rng.exponential(3, eta.shape)
                time = np.ceil(100 * np.minimum(death, censor)) / 100  # rounded, to make ties
                return np.column_stack([time, death <= censor])
        return eta + rng.standard_normal(eta.shape) / np.sqrt(SIGNAL_TO_NOISE)


@dataclass(frozen=True)
class Real:
    """A public data set, standardised, with its first target unless the model takes several."""

    name: str
    eps: float
    l1_ratio: float = 1.0
    model: Model = GAUSSIAN
    threshold: float | None = None  # the target becomes whether it reaches this

    def problem(self, data: Path | None) -> Problem:
        X, Y = read_data_set(self.name, data)
        y = Y if self.model in (TASKS, COX) else Y[:, 0]
        if self.threshold is not None:
            y = (y >= self.threshold).astype(np.float64)
        if (size := self.model.group_size) > 1:  # a group is the first powers of one column
            X = (standardize(X)[:, :, None] ** np.arange(1, size + 1)).reshape(len(X), -1)
        X, y = standardize(X), _scaled(y, self.model)
        return Problem.on_grid(X, y, self.model, self.eps, self.l1_ratio)


@dataclass(frozen=True)
class Text:
    """Sublinear tf-idf of documents on 20 topics, with y of ±1 for the first ten."""

    n: int = 20_000
    p: int = 47_000

    def prepared(self, seed: int = 0) -> tuple[sparse.csc_matrix, np.ndarray]:
        counts, y = self.counts(seed)
        return sparse.csc_matrix(TfidfTransformer(sublinear_tf=True).fit_transform(counts)), y

    def counts(self, seed: int = 0) -> tuple[sparse.csr_matrix, np.ndarray]:
        """How often each word is in each document, and y."""
        rng, n, n_topics = np.random.default_rng(seed), self.n, 20
        lengths = np.maximum(rng.lognormal(np.log(79) - 0.7**2 / 2, 0.7, n).round(), 5)
        rows = np.repeat(np.arange(n), lengths.astype(int))
        words = _zipf(rng, self.p, len(rows))

        common = min(self.p, 20_000)
        lexicons = np.array([rng.permutation(common)[: common // 10] for _ in range(n_topics)])
        own = rng.integers(n_topics, size=n)
        other = (own + rng.integers(1, n_topics, size=n)) % n_topics
        topical = rng.random(len(rows)) < 0.3
        at = rows[topical]
        topics = np.where(rng.random(len(at)) < 0.7, own[at], other[at])
        words[topical] = lexicons[topics, _zipf(rng, lexicons.shape[1], len(at))]

        labels = np.where(rng.random(n) < 0.1, rng.integers(n_topics, size=n), own)
        counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words)), (n, self.p))
        return counts, np.where(labels < n_topics // 2, 1.0, -1.0)


def _zipf(rng: np.random.Generator, words: int, size: int) -> np.ndarray:
    """Draws in which word j has a probability in proportion to 1 / (j + 10)."""
    weights = 1 / (np.arange(words) + 10)
    return rng.permutation(
        np.repeat(np.arange(words), rng.multinomial(size, weights / weights.sum()))
    )


@dataclass(frozen=True)
class Cold:
    """One fit at `eps * alpha_max`, with no intercept. Its logistic y is the Gaussian's sign."""

    source: Synthetic | Text
    eps: float
    model: Model
    l1_ratio: float = 1.0

    def problem(self, data: Path | None = None) -> Problem:
        X, y = _prepared(self.source)
        if self.model.family == "binomial":
            y = (y > 0).astype(np.float64)
        return Problem.on_grid(X, y, self.model, self.eps, self.l1_ratio, n_alphas=1)


@lru_cache(maxsize=1)  # six rows in turn share their data
def _prepared(source: Synthetic | Text) -> tuple[Matrix, np.ndarray]:
    return source.prepared()


Workload = Synthetic | Real | Cold


def read_data_set(name: str, data: Path | None) -> tuple[Matrix, np.ndarray]:
    """X and Y, of shape (n, targets), from `name.npz` in the folder `data`."""
    if name == "digits":  # this one comes with scikit-learn
        X, y = load_digits(return_X_y=True)
        return X, y[:, None].astype(np.float64)
    if data is None or not (file := data / f"{name}.npz").exists():
        raise AbsentError(f"{name}.npz is absent: name its folder with --data")
    with np.load(file) as arrays:
        Y = np.column_stack([arrays["Y" if "Y" in arrays else "y"]])
        if "X" in arrays:
            X = arrays["X"]
        else:
            parts = arrays["data"], arrays["indices"], arrays["indptr"]
            X = sparse.csc_matrix(parts, arrays["shape"].tolist())
    return X.astype(np.float64), Y.astype(np.float64)


def standardize(X: Matrix) -> Matrix:
    """Scale columns to unit mean square, having centred them unless they are sparse."""
    if isinstance(X, np.ndarray):
        X = np.asfortranarray(X - X.mean(axis=0))
        X /= _nonzero(X.std(axis=0))
        return X
    scale = _nonzero(np.sqrt(np.ravel(X.power(2).mean(axis=0))))
    data = X.data / np.repeat(scale, np.diff(X.indptr))
    return sparse.csc_matrix((data, X.indices, X.indptr), X.shape)


def _scaled(y: np.ndarray, model: Model) -> np.ndarray:
    return standardize(y) if model.family in ("gaussian", "multigaussian") else y


def _nonzero(scale: np.ndarray) -> np.ndarray:
    return np.where(scale > 0, scale, 1.0)


SMALL = Synthetic(100, 20, k=5, ar=0.5)
TALL = Synthetic(50_000, 500, k=50, ar=0.8)
WIDE = Synthetic(500, 20_000, k=30, eps=1e-2)

PATHS: dict[str, Workload] = {
    "small": SMALL,
    "tall": TALL,
    "square": Synthetic(2_000, 2_000, k=100, eps=1e-2, ar=0.5),
    "wide": WIDE,
    "wide-correlated": Synthetic(500, 20_000, k=30, eps=1e-2, equi=0.8),
    "wide-enet": Synthetic(500, 20_000, k=30, eps=1e-2, l1_ratio=0.5, ar=0.9),
    "leukemia": Real("leukemia", eps=1e-2),
    "gasoline": Real("gasoline", eps=1e-3),
    "wheat": Real("wheat", eps=1e-2, l1_ratio=0.5),
    "ames": Real("ames", eps=1e-3),
    "sparse": Synthetic(10_000, 100_000, k=200, eps=5e-2, density=1e-3),
    "we8there": Real("we8there", eps=1e-2),
}

GLM_PATHS: dict[str, Workload] = {
    "logistic-small": Synthetic(200, 20, k=5, ar=0.5, model=BINOMIAL),
    "logistic-tall": Synthetic(20_000, 200, k=30, ar=0.8, model=BINOMIAL),
    "logistic-wide": Synthetic(500, 20_000, k=30, eps=1e-2, model=BINOMIAL),
    "logistic-enet": Synthetic(
        1_000, 5_000, k=30, eps=2e-2, l1_ratio=0.5, equi=0.5, model=BINOMIAL
    ),
    "logistic-leukemia": Real("leukemia", eps=1e-2, model=BINOMIAL),
    "logistic-spam": Real("spam", eps=1e-3, model=BINOMIAL),
    "logistic-we8there": Real("we8there", eps=2e-2, model=BINOMIAL, threshold=4),
    "poisson-square": Synthetic(2_000, 1_000, k=20, eps=1e-2, ar=0.5, model=POISSON),
    "poisson-visits": Real("visits", eps=1e-3, model=POISSON),
}

GROUP_PATHS: dict[str, Workload] = {
    "group-wide": Synthetic(500, 20_000, k=8, eps=2e-2, ar=0.5, model=Model("gaussian", 10)),
    "group-powers": Real("gasoline", eps=1e-2, model=Model("gaussian", 3)),
    "group-logistic": Synthetic(1_000, 2_000, k=10, eps=2e-2, ar=0.8, model=Model("binomial", 5)),
    "tasks-wheat": Real("wheat", eps=5e-2, model=TASKS),
    "tasks-wide": Synthetic(200, 5_000, k=20, eps=5e-2, ar=0.7, model=TASKS, tasks=20),
}

MULTINOMIAL_COX_PATHS: dict[str, Workload] = {
    "multinomial-digits": Real("digits", eps=2e-3, model=MULTINOMIAL),
    "multinomial-khan": Real("khan", eps=1e-2, model=MULTINOMIAL),
    "cox-wide": Synthetic(300, 5_000, k=15, eps=5e-2, ar=0.5, model=COX),
    "cox-flchain": Real("flchain", eps=1e-3, model=COX),
}

COLD_DATA = {"text": Text(), "wide": Synthetic(500, 20_000, k=100, ar=0.6)}
COLD: dict[str, Workload] = {
    f"{data}-{loss}-{eps}": Cold(source, eps, Model(family, cold=True))
    for data, source in COLD_DATA.items()
    for loss, family in (("lasso", "gaussian"), ("logistic", "binomial"))
    for eps in (0.1, 0.01, 0.001)
}

SETS = {
    "gaussian": PATHS,
    "glm": GLM_PATHS,
    "groups": GROUP_PATHS,
    "multinomial-cox": MULTINOMIAL_COX_PATHS,
    "cold": COLD,
}

# The data of the whole jobs that is not one of the single paths'.
MANY_TALL = Synthetic(5_000, 200, k=20, ar=0.7)
CV_TALL = Synthetic(20_000, 400, k=40, ar=0.8)
CV_WIDE = Synthetic(200, 5_000, k=20, eps=1e-2, ar=0.5)
LOO_TALL = Synthetic(20_000, 300, k=30, ar=0.5)
ROLLING = Synthetic(100_000, 20, k=5, ar=0.5)
EQTL = Real("yeast_eqtl", eps=0.05)
EQTL_TARGETS = 4_482
