"""Newton steps on a table of factors reach the optimum that the dense solver finds."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg
from fastreg._native.columns import counting, without

# Each family's loss of η and y, and a y for a mean.
LOSSES = {
    "binomial": (lambda eta, y: np.logaddexp(0, eta) - y * eta, lambda r, mu: r.poisson(mu) > 0),
    "poisson": (lambda eta, y: np.exp(eta) - y * eta, lambda r, mu: r.poisson(mu)),
    "gamma": (lambda eta, y: y * np.exp(-eta) + eta, lambda r, mu: r.exponential(mu)),
    fastreg.Tweedie(1.5): (
        lambda eta, y: 2 * np.exp(eta / 2) + 2 * y * np.exp(-eta / 2),
        lambda r, mu: r.gamma(r.poisson(mu)),
    ),
}


def table(random, n):
    """Factors that are crossed, nested, repeated or short of a level, among numbers."""
    levels = random.integers(2, 40)
    largest = np.sort(random.integers(0, levels, n))
    blocks = [np.eye(levels + random.integers(2))[largest]]
    for kind in random.integers(0, 8, random.integers(1, 7)):
        small = np.eye(4)[random.choice(4, n, p=[0.8, 0.1, 0.08, 0.02])]
        number = random.normal(size=(n, 1))
        kinds = [small, small[:, 1:], small[:, :1], np.eye(3)[largest % 3], blocks[-1][:, :2]]
        blocks.append([*kinds, number, number + 1000, np.maximum(number, -0.5) + 0.5][kind])
    return np.hstack([blocks[i] for i in random.permutation(len(blocks))])


@given(st.integers(0, 10**6), st.sampled_from(list(LOSSES)), st.sampled_from([1e-3, 1e-6, 1e-9]))
def test_gaps_bound_the_error_under_any_options(seed, family, tol):
    random, n, (loss, draw) = np.random.default_rng(seed), 400, LOSSES[family]
    X = table(random, n)
    p, offset = X.shape[1], random.normal(size=n) / 3 * random.integers(2)
    y = draw(random, np.exp((X - X.mean(axis=0)) @ random.normal(size=p) / 3 + offset))
    weights = random.integers(0, 3, n) if random.integers(2) else np.ones(n)
    ratio, factors = random.choice([1, 1, 0.5, 0]), random.choice([1, 1, 1, 0.3, np.inf], p)
    factors[(X < 0).any(axis=0)] *= random.integers(2) if np.isfinite(factors).all() else 1
    options = {"family": family, "l1_ratio": ratio, "penalty_factor": factors, "offset": offset}
    options |= {"sample_weight": weights, "fit_intercept": X.max() > 100 or random.random() < 0.8}
    if random.random() < 0.3:
        options["bounds"] = random.choice([0, -0.1, -np.inf], p), random.choice([0.2, np.inf], p)
    options["alphas"] = [[0.03, 0.025, 0.02, 0.005], [1e-4]][random.integers(2)]

    def objectives(path):
        losses = weights @ loss(path.predict(X, offset=offset, kind="link"), y[:, None])
        sizes = ratio * abs(path.coef) + (1 - ratio) * path.coef**2 / 2
        return losses / weights.sum() + path.alphas * (sizes @ np.nan_to_num(factors, posinf=0))

    with without("expansion"):
        path = fastreg.fit_path(scipy.sparse.csc_array(X), y, tol=tol, **options)
    best = fastreg.fit_path(X, y, tol=1e-11, **options)
    assert path.converged.all()
    assert (objectives(path) - objectives(best) <= path.gap + 1e-12).all()


def policies(n=6000):
    random = np.random.default_rng(0)
    codes = [random.integers(0, levels, n) for levels in (2, 60, 3, 25, 20)]
    columns = [random.normal(size=(n, 2)), *(np.eye(own.max() + 1)[own] for own in codes)]
    X = np.hstack(columns)
    return X, random.poisson(np.exp(X @ random.normal(size=X.shape[1]) / 5))


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"penalty_factor": "free"}])
def test_a_path_takes_few_steps_and_no_other_method(options, stay_sparse):
    X, y = policies()
    if "penalty_factor" in options:
        options = {"penalty_factor": np.arange(X.shape[1]) > 3}
    options = options | {"family": "poisson", "alphas": 50}
    with counting() as work:
        path = fastreg.fit_path(scipy.sparse.csc_array(X), y, **options)
    assert 49 <= work["schur steps"] <= 100
    with counting() as null:
        fastreg.fit_path(scipy.sparse.csc_array(X), y, **options | {"alphas": 1})
    assert all(
        work[other] == null[other] for other in ("newton steps", "sweeps", "shuffled sweeps")
    )
    with without("factors"), counting() as work:
        other = fastreg.fit_path(scipy.sparse.csc_array(X), y, **options)
    assert not work["schur steps"]
    assert_allclose(path.r2, other.r2, atol=1e-3)


def test_folds_and_relaxed_fits_are_those_of_the_dense_matrix(stay_sparse):
    X, y = policies(1500)
    options = {"family": "poisson", "alphas": [0.03, 0.01], "cv": 3, "tol": 1e-11}
    options |= {"l1_ratio": 0.8, "relax": [0, 0.5]}
    with counting() as work:
        one = fastreg.cv_path(scipy.sparse.csc_array(X), y, **options)
    assert work["schur steps"]
    assert_allclose(one.score, fastreg.cv_path(X, y, **options).score, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e9])
@pytest.mark.parametrize("family", list(LOSSES)[1:], ids=str)
def test_skewed_amounts_converge_from_a_cold_start(family, unit, stay_sparse):
    X, _ = policies(3000)
    random = np.random.default_rng(1)
    y = random.exponential(np.exp(X[:, 0]))
    if family != "gamma":  # mostly zeros, and a level with nothing else
        y *= (random.random(len(y)) < 0.03) & (X[:, 5] == 0)
    y[np.flatnonzero(y)[0]] = 1000 * y.mean()
    alpha = 1e-4 * fastreg.alpha_max(X, unit * y, family=family)
    with counting() as work:
        fit = fastreg.fit(scipy.sparse.csc_array(X), unit * y, alpha, family=family)
    assert fit.converged and fit.n_iter == work["schur steps"] < 60
    best = fastreg.fit(X, unit * y, alpha, family=family, tol=1e-9)
    ours, least = (
        LOSSES[family][0](own.predict(X, kind="link"), unit * y).mean()
        + alpha * abs(own.coef).sum()
        for own in (fit, best)
    )
    assert ours - least <= fit.gap + 1e-13 * abs(least)
