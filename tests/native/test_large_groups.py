"""Groups and tasks with large supports, large factors, and many coefficient vectors."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._native.columns import counting, without

from .. import models


def wide(family, width, tasks, n=50, p=240, **options):
    """Groups of mixed widths up to `width`, on correlated columns of mixed scales."""
    random = np.random.default_rng([width, tasks])
    X = random.normal(size=(n, p)) + 0.5 * random.normal(size=(n, 1))
    eta = X[:, :30] @ random.normal(size=(30, tasks)) / 6
    y = models.outcomes(family, eta, random) if tasks == 1 else eta + random.normal(size=eta.shape)
    groups = np.repeat(np.arange(p), np.resize([width, 1, width, (width + 1) // 2], p))[:p]
    X *= np.resize([1, 2, 0.7], p)
    return models.Model(family, X, y, feature_groups=groups if width > 1 else None, **options)


SHAPES = [(family, width, 1) for family in ("gaussian", "binomial", "poisson") for width in (2, 13)]
SHAPES += [("multigaussian", 1, tasks) for tasks in (2, 3, 4, 9)] + [("multigaussian", 3, 5)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@settings(max_examples=4)
@given(st.sampled_from([1, 0.5]), st.tuples(*[st.booleans()] * 4))
def test_block_sweeps_reach_the_optimum_under_any_options(shape, l1_ratio, flags):
    model = wide(*shape, l1_ratio=l1_ratio, fit_intercept=flags[0], standardize=flags[1])
    if flags[2]:
        model.sample_weight = np.arange(50) % 5 * 1.0
    if flags[3]:
        terms = 240 if model.feature_groups is None else model.feature_groups[-1] + 1
        model.penalty_factor = np.resize([1, 2, 0.5], terms) * (np.arange(terms) != 1)
    with without("newton"), counting() as work:
        path = model.call(fastreg.fit_path, alphas=15, eps=0.05, tol=1e-11)
    assert path.converged.all()
    assert work["block sweeps"] > work["sweeps"]
    assert model.stationarity(path[-1]) < 1e-4


@pytest.mark.parametrize("shape", [SHAPES[1], SHAPES[3], SHAPES[8]], ids=str)
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_gaps_after_block_sweeps_are_true(shape, tol):
    model = wide(*shape)
    with without("newton"):
        path = model.call(fastreg.fit_path, alphas=20, eps=0.05, tol=tol)
    with without("block momentum"), counting() as work:
        exact = model.call(fastreg.fit_path, alphas=20, eps=0.05, tol=1e-13)
    assert not work["block sweeps"]
    for rough, best in zip(path, exact, strict=True):
        assert model.objective(rough) - model.objective(best) <= rough.gap + 1e-14


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_single_precision_does_not_limit_the_scale(scale):
    model = wide(*SHAPES[1])
    with without("newton"):
        plain = model.call(fastreg.fit_path, alphas=10, eps=0.05, tol=1e-12)
        with counting() as work:
            path = model.but(X=model.X * scale).call(
                fastreg.fit_path, alphas=10, eps=0.05, tol=1e-12
            )
    assert work["block sweeps"] > work["sweeps"]
    assert_allclose(path.coef * scale, plain.coef, atol=1e-5)


def test_block_sweeps_give_the_same_bits_on_any_threads():
    model = wide(*SHAPES[1], n=80)
    Y = model.y[:, None] + np.random.default_rng(0).normal(size=(80, 4))
    options = {"feature_groups": model.feature_groups, "alphas": 20, "eps": 0.05}
    with counting() as work:
        one, many = (fastreg.fit_paths(model.X, Y, n_jobs=jobs, **options) for jobs in (1, 3))
    assert work["block sweeps"]
    for target in range(4):
        assert_array_equal(one[target].coef, many[target].coef)


def test_sweeping_the_norms_alone_saves_sweeps_over_whole_groups():
    model, sweeps = wide(*SHAPES[1]), {}
    for lever in "garrote", "dual":
        with without(lever, "newton"), counting() as work:
            model.call(fastreg.fit_path, alphas=30, eps=0.05)
        sweeps[lever] = work["block sweeps"]
    assert sweeps["dual"] < sweeps["garrote"] / 2


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(("levels", "n"), [(400, 3_000), (20_000, 30_000)])
def test_a_factor_of_any_size_is_one_group(family, levels, n):
    random = np.random.default_rng(0)
    level = (levels * random.random(n) ** 2).astype(int)
    X = scipy.sparse.csc_array((np.ones(n), (np.arange(n), level)), (n, levels))
    y = random.poisson(np.exp(random.normal(size=levels)[level] / 2))
    options = {"family": family, "feature_groups": np.zeros(levels, int), "tol": 1e-12}
    path = fastreg.fit_path(X, y, alphas=4, eps=0.1, **options)
    coef, eta = path.coef[-1], X @ path.coef[-1] + path.intercept[-1]
    slopes = X.T @ (y - (eta if family == "gaussian" else np.exp(eta))) / n
    pull = path.alphas[-1] * np.sqrt(levels) * coef / np.linalg.norm(coef)
    assert path.converged.all()
    assert np.linalg.norm(slopes - pull) < 1e-4 * np.linalg.norm(pull)


def test_a_result_too_large_to_copy_is_in_order_and_outlives_its_call():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(60, 20)), random.normal(size=(60, 700))
    path = fastreg.fit_path(X, Y, family="multigaussian", alphas=np.geomspace(1, 1e-9, 30))
    fastreg.fit_path(X, -Y, family="multigaussian", alphas=30)
    assert path.sparse_coef.nnz > 2**18
    assert path.sparse_coef.has_sorted_indices
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y, rcond=None)[0].T
    assert_allclose(path.coef[-1], expected, atol=1e-3)


@pytest.mark.parametrize("classes", [3, 5, 8, 11])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.usefixtures("stay_sparse")
def test_many_classes_on_sparse_columns(classes, l1_ratio, fit_intercept):
    random = np.random.default_rng(classes)
    X = 1.0 * random.poisson(0.2, (150, 70))
    y = (X @ random.normal(size=(70, classes)) / 3 + random.gumbel(size=(150, classes))).argmax(1)
    options = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "storage": "csc"}
    model = models.Model("multinomial", X, y, sample_weight=np.arange(150) % 4 * 1.0, **options)
    start = random.normal(size=(classes, 70)) / 10  # whose sums over the classes are not 0
    found = model.call(fastreg.fit, 0.003, tol=1e-12, coef_init=start)
    assert found.converged
    assert model.stationarity(found) < 1e-4


def test_a_large_factor_that_enters_late_is_not_inverted():
    random = np.random.default_rng(0)
    level, Z = random.integers(800, size=4_000), random.normal(size=(4_000, 3))
    factor = scipy.sparse.csc_array((np.ones(4_000), (np.arange(4_000), level)))
    y = Z[:, 0] + random.normal(size=800)[level] + random.logistic(size=4_000) > 0
    X, groups = scipy.sparse.hstack([factor, Z], format="csc"), np.r_[np.zeros(800), 1:4]
    with counting() as work:
        path = fastreg.fit_path(X, y, family="binomial", feature_groups=groups, eps=1e-3)
    assert path.converged.all()
    assert path.n_nonzero[-1] > 700 > work["factor updates"]
