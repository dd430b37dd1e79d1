"""Stages on the way to a far alpha, and shuffled sweeps on large sparse supports."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._native.columns import counting, without
from fastreg.linear_model import Lasso, LogisticRegression, MultiTaskLasso

from .. import models
from ..subprocesses import run_python


def words(family, n=600, p=500, seed=0, **options):
    """Counts of words, of which the first are in most rows."""
    random = np.random.default_rng(seed)
    X = 1.0 * random.poisson(4 / (np.arange(p) + 2) + 0.02, (n, p))
    eta = (X - X.mean(axis=0)) @ random.standard_normal((p, 1)) / 6
    return models.Model(family, X, models.outcomes(family, eta, random), storage="csc", **options)


def violation(model, alpha, coef, intercept):
    """The furthest that a gradient is from the subdifferential, over alpha."""
    slopes = -model.X.T @ model.gradient(model.link(coef, intercept))[:, 0]
    factors = 1 if model.penalty_factor is None else model.penalty_factor
    level = alpha * model.l1_ratio * factors * model.scales
    slopes -= alpha * (1 - model.l1_ratio) * factors * model.scales**2 * coef
    up = np.where(coef < model.box[1], slopes - np.where(coef >= 0, level, -level), 0)
    down = np.where(coef > model.box[0], -slopes - np.where(coef <= 0, level, -level), 0)
    return max(up.max(), down.max()) / alpha


@settings(max_examples=25)
@given(
    st.sampled_from(["gaussian", "binomial", "poisson"]),
    st.sampled_from([1, 0.5]),
    st.tuples(*[st.booleans()] * 6),
)
def test_shuffled_sweeps_reach_the_optimum_under_any_options(family, l1_ratio, flags):
    model = words(family, l1_ratio=l1_ratio, fit_intercept=flags[0], standardize=flags[1])
    if flags[2]:
        model.sample_weight = np.arange(600) % 4 * 1.0
    if flags[3]:
        model.penalty_factor = np.resize([1, 2, 0.5, 1], 500) * (np.arange(500) != 3)
    if flags[4]:
        model.bounds = np.resize([0, -np.inf, -0.05], 500), np.resize([0.05, np.inf], 500)
    if flags[5] and flags[0]:
        model.X[:, 9] += 2000  # which is centred explicitly
    with without("newton"), counting() as work:
        path = model.call(fastreg.fit_path, alphas=50, eps=0.01, tol=1e-10)
    assert work["shuffled sweeps"] > work["sweeps"]
    for i in 20, 35, 49:
        assert violation(model, path.alphas[i], path.coef[i], path.intercept[i]) < 1e-3


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_lanes_save_sweeps_and_keep_true_gaps(family, tol):
    model, runs = words(family), {}
    for lever in "lanes", "dual":
        with without(lever, "newton"), counting() as work:
            runs[lever] = model.call(fastreg.fit_path, eps=0.01, tol=tol), work["shuffled sweeps"]
    with without("momentum"):
        exact = model.call(fastreg.fit_path, eps=0.01, tol=1e-12)
    (path, sweeps), (_, alone) = runs["dual"], runs["lanes"]
    assert sweeps < alone / 2 or tol > 1e-6
    for i in range(0, 100, 7):
        own, least = (
            model.loss(model.link(fit.coef, fit.intercept)) + fit.alpha * abs(fit.coef).sum()
            for fit in (path[i], exact[i])
        )
        assert own - least <= path.gap[i] + 1e-14


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_single_precision_does_not_limit_the_units(unit):
    model = words("gaussian")
    with without("newton"):
        plain = model.call(fastreg.fit_path, alphas=40, eps=0.02, tol=1e-10)
        scaled = model.but(y=model.y * unit, X=model.X * unit**0.2).call(
            fastreg.fit_path, alphas=40, eps=0.02, tol=1e-10
        )
    assert_allclose(scaled.coef / unit**0.8, plain.coef, atol=1e-5)


def test_rows_beyond_sixteen_bits():
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((70_000, 300), density=0.002, format="csc", random_state=random)
    y = X @ random.standard_normal(300) + random.standard_normal(70_000)
    with without("newton", "gram"), counting() as work:
        path = fastreg.fit_path(X, y, alphas=30, eps=0.05, tol=1e-10)
    assert work["shuffled sweeps"]
    assert_allclose(path.coef, fastreg.fit_path(X, y, alphas=30, eps=0.05).coef, atol=1e-3)


def test_the_order_of_sweeps_repeats_for_any_threads(four_cores):
    model = words("binomial")
    Y = np.c_[model.y, model.y[::-1], model.y]
    with without("newton"):
        one, four = (
            model.but(y=Y).call(fastreg.fit_paths, alphas=30, eps=0.05, n_jobs=jobs)
            for jobs in (1, 4)
        )
    assert_array_equal(one[0].coef, four[0].coef)
    assert_array_equal(one[0].coef, one[2].coef)


@pytest.mark.parametrize("level", fastreg._native.columns.SUPPORTED)
def test_each_instruction_level_sweeps(level):
    code = """
        from tests.native.test_cold_and_sparse import *
        for family in "gaussian", "binomial":
            model = words(family)
            with without("newton"), counting() as work:
                fit = model.call(fastreg.fit_path, eps=0.02, tol=1e-10)[-1]
            assert violation(model, fit.alpha, fit.coef, fit.intercept) < 1e-3
            assert work["shuffled sweeps"] > work["sweeps"]
    """
    run_python(code, FASTREG_SIMD=level)


def wide(family):
    random = np.random.default_rng(0)
    X = random.standard_normal((100, 1000))
    eta = X[:, :20] @ random.standard_normal((20, 3 if family.startswith("multi") else 1)) / 4
    return X, models.outcomes(family, eta, random)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multigaussian"])
@pytest.mark.parametrize("from_afar", [False, True])
def test_a_cold_fit_does_no_more_work_than_a_path_to_it(family, from_afar):
    X, y = wide(family)
    with counting() as by_path:
        path = fastreg.fit_path(X, y, family=family, alphas=30, eps=1e-4)
    start = path.coef[3] if from_afar else None
    with counting() as cold:
        fit = fastreg.fit(X, y, path.alphas[-1], family=family, coef_init=start)
    steps = "sweeps", "block sweeps", "newton steps", "conjugate gradient steps"
    assert sum(map(cold.get, steps)) < 1.5 * sum(map(by_path.get, steps))
    assert_allclose(fit.predict(X), path[-1].predict(X), atol=0.01)


def test_estimators_converge_far_below_alpha_max():
    for family, estimator in ("gaussian", Lasso), ("multigaussian", MultiTaskLasso):
        X, y = wide(family)
        model = estimator(1e-4 * fastreg.alpha_max(X, y, family=family)).fit(X, y)
        assert model.n_iter_ < model.max_iter
    X, y = wide("binomial")
    model = LogisticRegression(C=1e4, l1_ratio=1).fit(X, y > 0.5)
    assert model.n_iter_[0] < model.max_iter
