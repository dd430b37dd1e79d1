"""The defaults suit raw data: mixed units, strong signals, rare levels and timestamps."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_wine

import fastreg
from fastreg import cv_path, distributed, fit_batch, fit_path, fit_paths, stability_selection

from ..cluster import local_client
from ..models import FAMILIES

KINDS = "units", "strong", "levels", "timestamp"
each_family = pytest.mark.parametrize("family", FAMILIES)


def outcome(family, eta, random):
    n = len(eta)
    if family == "binomial":
        return random.random(n) < expit(eta)
    if family == "poisson":
        return random.poisson(np.exp(eta / 2))
    if family == "multinomial":
        return np.argmax(np.c_[eta, -eta / 2, 0 * eta] + random.gumbel(size=(n, 3)), axis=1)
    if family == "cox":
        return fastreg.Survival(random.exponential(np.exp(-eta)), random.random(n) < 0.8)
    if family == "multigaussian":
        return np.c_[eta, -eta / 2] + random.standard_normal((n, 2))
    return eta + random.standard_normal(n)


def raw(family, kind, seed, n=400):
    """X as it is held, the same on one scale, and y."""
    random = np.random.default_rng(seed)
    X, coef = random.standard_normal((n, 10)), np.r_[1, -0.7, 0.5, 0.3, np.zeros(6)]
    units = np.ones(10)
    if kind == "strong":
        coef *= 1000 if "gaussian" in family else 4
    if kind == "levels":
        X[:, 1:6] = random.random((n, 5)) < [0.05, 0.3, 0.01, 0.005, 0.005]
        coef[1], units[0] = 2, 3000
    if kind == "units":
        units = 10 ** random.uniform(-3, 4, 10)
    y = outcome(family, X @ coef, random)
    if kind == "timestamp":
        return np.c_[X, random.uniform(1.6e9, 1.7e9, n)], X, y
    return X * units, X, y


def shortfall(result, other):
    """How far one's best deviance is behind the other's, and the standard error of that."""
    own, best = (cv.score[:, np.nanargmin(cv.score_mean)] for cv in (result, other))
    return (own - best).mean(), (own - best).std(ddof=1) / np.sqrt(len(own))


def assert_matches(result, other, n_rows):
    """Two grids' alphas differ, which alone may cost a fraction of one row's deviance."""
    behind, error = shortfall(result, other)
    assert behind <= error + np.nanmin(other.score_mean) / n_rows / 2


@pytest.mark.filterwarnings("ignore::fastreg.ConvergenceWarning")  # the wide grid ends unpenalised
@each_family
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 6))]
)
def test_the_default_grid_matches_a_very_wide_one(family, kind, seed):
    X, _, y = raw(family, kind, seed)
    result = cv_path(X, y, family=family, cv=5)
    alphas = np.geomspace(result.alphas[0], 1e-9, 100)
    assert_matches(result, cv_path(X, y, family=family, cv=5, alphas=alphas), len(X))


@each_family
@pytest.mark.parametrize("kind", ["units", "timestamp"])
def test_patience_waits_for_columns_in_small_units(family, kind):
    X, _, y = raw(family, kind, 0)
    short, whole = (cv_path(X, y, family=family, cv=5, patience=own) for own in (10, None))
    assert_matches(short, whole, len(X))


def test_patience_on_wine():
    X, y = load_wine(return_X_y=True)
    assert cv_path(X, y, family="multinomial", patience=10).r2 > 0.9


def test_a_dummy_beside_a_large_column_enters():
    random = np.random.default_rng(3)
    X = np.c_[random.normal(0, 300, 3000), random.random((3000, 3)) < 0.3]
    y = random.random(3000) < expit(X @ [0.003, 0.4, 0, 0])
    assert cv_path(X, y, family="binomial").best.coef[1] == pytest.approx(0.35, abs=0.06)
    with local_client(processes=False, protocol="tcp://"):
        chunks = da.from_array(X, (1000, -1))
        for patience in None, 10:
            result = distributed.cv_path(chunks, y, family="binomial", cv=5, patience=patience)
            assert result.best.coef[1] == pytest.approx(0.35, abs=0.06)
        path = distributed.fit_path(chunks, y, family="binomial")
    assert_allclose(path.alphas, fit_path(X, y, family="binomial").alphas)


@pytest.mark.parametrize("seed", range(2))
def test_counts_that_span_many_decades(seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((100, 400))
    y = random.poisson(np.exp(X[:, :3] @ [4.5, 3.5, -2]))
    result, wide = (cv_path(X, y, family="poisson", cv=5, eps=eps) for eps in (None, 1e-8))
    assert result.r2 > wide.r2 - 0.02


@each_family
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csc_array])
def test_a_path_reaches_the_columns_in_small_units(family, storage):
    X, plain, y = raw(family, "timestamp", 1)
    path = fit_path(storage(X), y, family=family)
    assert len(path) == 100
    assert path.r2[-1] > fit_path(plain, y, family=family).r2[-1] - 0.01
    given = fit_path(storage(X), y, family=family, eps=path.alphas[-1] / path.alphas[0])
    assert_allclose(path.alphas, given.alphas)
    assert_allclose(path.r2, given.r2, atol=1e-4)


def test_each_target_and_problem_ends_where_it_would_alone():
    X, plain, y = raw("gaussian", "timestamp", 0)
    Y = np.c_[y, X[:, -1] / 1e7 + np.random.default_rng(0).standard_normal(len(y))]
    alone = [fit_path(X, target).alphas for target in Y.T]
    assert alone[0][-1] / alone[0][0] < 1e-6
    assert alone[1][-1] / alone[1][0] == pytest.approx(1e-3)
    assert_allclose([path.alphas for path in fit_paths(X, Y)], alone)
    assert_allclose(fit_batch([X, plain], [y, y])[0].alphas, alone[0])
    assert_allclose(fit_path(fastreg.Moments.from_data(X, y)).alphas, alone[0])


def test_a_column_at_its_bound_or_left_out_does_not_lengthen_a_path():
    random = np.random.default_rng(0)
    X = random.standard_normal((500, 2)) * [1e6, 1]
    y = X @ [1e-6, -1] + random.standard_normal(500)
    for options in {"bounds": (0, None)}, {"penalty_factor": [1, np.inf]}:
        alphas = fit_path(X, y, **options).alphas
        assert alphas[-1] / alphas[0] == pytest.approx(1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("n_markers", [40, 600])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csc_array])
def test_rare_variants_keep_the_grid_even_with_outliers(family, n_markers, storage):
    random = np.random.default_rng(0)
    frequency = np.resize([0.4, 1e-4, 0.1, 2e-4], n_markers)
    X = random.binomial(2, frequency, (5000, n_markers)).astype(np.int8)
    y = outcome(family, 0.5 * (X[:, 0] - 0.8), random)
    if family == "gaussian":
        y[X[:, 1::2].any(axis=1).argmax()] += 40
    alphas = fit_path(storage(X), y, family=family, alphas=16).alphas
    assert alphas[-1] / alphas[0] == pytest.approx(1e-3)


def test_wages(data_folder):
    table = pd.read_csv(data_folder / "wages.csv.gz")
    powers = [table.experience**power for power in range(1, 5)]
    X = np.column_stack([table.education, *powers, table.smsa == "yes", table.parttime == "yes"])
    assert fit_path(X, np.log(table.wage)).r2[-1] >= 0.44
    assert 0 in stability_selection(X, np.log(table.wage), n_resamples=20).selected(0.8)


def test_stability_does_not_select_noise_for_its_units():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((200, 100)), random.standard_normal(200)
    scaled = X * np.resize([100] + [1] * 9, 100)
    result, plain = (stability_selection(own, y, n_resamples=30) for own in (scaled, X))
    assert_allclose(result.frequency, plain.frequency)
    assert len(result.selected(0.8)) <= 1
    given, raw_units = (
        stability_selection(scaled, y, n_resamples=5, alphas=[1, 0.1], **options)
        for options in ({}, {"standardize": False})
    )
    assert_array_equal(given.frequency, raw_units.frequency)


def test_printing_says_when_the_best_alpha_is_the_last():
    X, _, y = raw("gaussian", "units", 0)
    assert "the last" in repr(cv_path(X, y, eps=0.5))
    assert "the last" not in repr(cv_path(X, y))
    assert "last alpha for 2" in repr(fastreg.cv_paths(X, np.c_[y, y], eps=0.5))
