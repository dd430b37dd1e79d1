"""A small change to an easy problem must not switch its fast method off."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from fastreg import fit, fit_path
from fastreg._native.columns import counting, without

from ..models import FAMILIES, Model, plain_model


def work_of(function, *arguments, **options):
    with counting() as work:
        result = function(*arguments, **options)
    assert np.all(result.converged)
    return result, work


def correlated(n, p, k=10):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    return X, X[:, :k] @ rng.normal(size=k) + rng.normal(size=n)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("unpenalised", [0, 3])
@pytest.mark.usefixtures("stay_sparse")
def test_dual_steps_take_near_ridge_paths(storage, unpenalised):
    X, y = correlated(40, 1500)
    options = {"l1_ratio": 0.01, "penalty_factor": 1.0 * (np.arange(1500) >= unpenalised)}
    weights = np.linspace(0.5, 2, 40)
    path, work = work_of(fit_path, storage(X), y, sample_weight=weights, tol=1e-10, **options)
    assert work["dual steps"] > 50
    assert work["sweeps"] + work["conjugate gradient steps"] < 500
    assert Model("gaussian", X, y, sample_weight=weights, **options).stationarity(path[-1]) < 1e-4


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.usefixtures("stay_sparse")
def test_many_one_hot_covariates_are_not_factored(family):
    rng = np.random.default_rng(0)
    n, levels = 6000, 1500
    one_hot = scipy.sparse.csc_array((np.ones(n), (np.arange(n), np.arange(n) % levels)))
    X = scipy.sparse.hstack([one_hot, rng.normal(size=(n, 4))], format="csc")
    y = 1 + rng.poisson(np.exp(1 + X @ rng.normal(size=levels + 4) / 4))
    factors = np.r_[np.zeros(levels), np.ones(4)]
    path, work = work_of(fit_path, X, y, family=family, penalty_factor=factors, alphas=10)
    assert work["factor updates"] < levels / 10
    assert abs(one_hot.T @ (y - path[-1].predict(X))).max() < 0.1


def test_a_cold_fit_of_a_large_easy_support_is_not_factored():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 600))
    result, work = work_of(fit, X, X @ rng.normal(size=600), 0.1)
    assert np.count_nonzero(result.coef) > 500
    assert work["factor updates"] < 150


@pytest.mark.parametrize(("alpha", "matrices"), [(0.3, 0), (0.001, 1)])
def test_a_single_tall_fit_forms_the_gram_matrix_only_for_a_large_support(alpha, matrices):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 150))
    y = X[:, :5].sum(axis=1) + rng.normal(size=2000)
    result, work = work_of(fit, X, y, alpha, tol=1e-12)
    assert work["gram matrices"] == matrices
    assert Model("gaussian", X, y).stationarity(result) < 1e-9


def test_a_straight_stretch_of_the_lasso_takes_no_solve():
    X, y = correlated(100, 12)
    path, work = work_of(fit_path, X, y, alphas=1000)
    assert work["newton steps"] < 400
    assert max(Model("gaussian", X, y).stationarity(point) for point in path) < 1e-12


def test_relaxing_solves_once_for_each_support():
    X, y = correlated(100, 12)
    path, plain = work_of(fit_path, X, y)
    _, relaxed = work_of(fit_path, X, y, relax=1)
    supports = len(np.unique(path.coef != 0, axis=0))
    assert relaxed["newton steps"] - plain["newton steps"] <= 3 * supports


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "cox"])
def test_a_path_takes_few_hessians_and_gradients(family):
    path, work = work_of(plain_model(family, 400, 600).call, fit_path, eps=0.05)
    assert work["factor updates"] < 15 * path.sparse_coef[[-1]].nnz
    assert work["gradients"] < 330


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_cold_ridge_model_takes_few_steps(family):
    model = plain_model(family, 100, 800, l1_ratio=0)
    assert model.call(fit, 0.01, tol=1e-11).n_iter <= 10


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize("storage", ["rows", "float32"])
def test_rows_beyond_the_cache_are_read_as_rows(family, storage):
    """The cache holds 32 MB, and this X is half as much again as float64."""
    model = plain_model(family, 60_000, 104, l1_ratio=0, standardize=True)
    weights = np.arange(60_000) % 16 * 1.0
    model = model.but(X=model.X.astype(np.float32).astype(float) + 8, sample_weight=weights)
    with without("gram"):
        path = model.but(storage=storage).call(fit_path, alphas=[1, 0.5], tol=1e-12)
    assert_allclose(model.stationarity(path[-1]), 0, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("order", ["C", "F"])
def test_sweeps_on_the_shadow_end_at_the_exact_optimum(order, scale):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(size=(5000, 700)) + 3, np.float32, order)
    y = scale * (X @ rng.normal(size=700))
    result, work = work_of(fit, X, y, 0.05 * scale, tol=1e-10)
    assert work["factor updates"] < 150
    assert Model("gaussian", X.astype(float), y).stationarity(result) < 1e-8 * scale


@pytest.mark.parametrize("family", FAMILIES)
def test_a_small_sparse_matrix_is_solved_as_its_dense_copy(family):
    model = plain_model(family, 80, 12, sample_weight=np.arange(80) % 4 + 1.0)
    model = model.but(X=model.X * (abs(model.X) > 0.5), feature_groups=np.arange(12) % 5)
    dense, sparse = (model.but(storage=storage).call(fit_path) for storage in ("columns", "csr"))
    assert np.array_equal(dense.coef, sparse.coef)


@pytest.mark.parametrize("family", FAMILIES)
def test_groups_far_wider_than_n(family):
    model = plain_model(family, 20, 150, feature_groups=np.arange(150) // 50, standardize=True)
    path = model.call(fit_path, alphas=8, tol=1e-12)
    assert model.stationarity(path[-1]) < 1e-6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("storage", ["columns", "csr"])
@pytest.mark.parametrize("has_lone_columns", [False, True])
@pytest.mark.usefixtures("stay_sparse")
def test_solving_for_the_norms_of_wide_groups_saves_passes(family, storage, has_lone_columns):
    groups, options = np.arange(600) // 6, {}
    if has_lone_columns:
        groups[:60] = np.arange(-60, 0)
        factors = np.r_[0, 0.3, np.ones(58), np.full(90, 2)]
        options = {"penalty_factor": factors, "standardize": True}
    model = plain_model(
        family, 60, 600, feature_groups=groups, sample_weight=np.arange(60) % 3 + 1.0, **options
    ).but(storage=storage)
    with without("block momentum"):
        path, work = work_of(model.call, fit_path, alphas=30, eps=0.03, tol=1e-8)
    with without("block momentum", "garrote"):
        plain, plain_work = work_of(model.call, fit_path, alphas=30, eps=0.03, tol=1e-8)
    assert work["garrotes"] > plain_work["garrotes"] == 0
    if family != "cox":  # where conjugate gradients end every round, whatever the method
        assert work["conjugate gradient steps"] < plain_work["conjugate gradient steps"]
    assert model.objective(path[-1]) - model.objective(plain[-1]) <= path.gap[-1]
    assert model.stationarity(path[-1]) < 1e-3


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "cox"])
def test_a_wide_model_reaches_a_small_alpha_from_afar(family):
    model = plain_model(family, 60, 600)
    alpha = 1e-4 * model.call(fit_path, alphas=1).alphas[0]
    _, work = work_of(model.call, fit, alpha)
    assert work["gradients"] < 250
