"""Default grids find the best alpha in any unit of y, and keep false selections in bounds."""

import pickle

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import cv_path, cv_paths, fit_path, stability_selection
from fastreg.distributed import cv_path as cv_path_on_dask
from fastreg.linear_model import ElasticNetCV

from ..cluster import local_client
from ..oracle import LAYOUTS, each_layout
from ..test_old_pickles import RELEASED

each_ratio = pytest.mark.parametrize("l1_ratio", [0, 0.05, 0.5, 1])


def synthetic(kind, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((40, 70) if "wide" in kind else (150, 12))
    noise, signal = random.standard_normal(len(X)), X[:, 1:4] @ [2, -1, 0.5]
    if "noise" in kind:
        return X, noise
    if "precise" in kind:
        return X, signal + 1e-5 * noise
    if "hidden" in kind:  # behind a column of noise on a far larger scale
        X[:, 0] *= 1e7
    if "contrast" in kind:  # only differences between nearly equal columns predict
        X, signal = X[:, :1] + 1e-4 * X, X[:, 0] + 3 * (X[:, 1] - X[:, 2])
    return X, signal + noise


def assert_scores_as_a_wide_grid(X, y, **options):
    result = cv_path(X, y, cv=5, **options)
    high, low = max(result.alphas[0], 1e17), min(result.alphas[-1] / 100, 1e-9)
    alphas = np.geomspace(high, low, int(3 * np.log10(high / low)))
    wide = cv_path(X, y, cv=5, alphas=alphas, **options)
    best = wide.mse_mean.argmin()
    assert result.mse_mean.min() <= wide.mse_mean[best] + wide.mse_se[best]
    assert len(result.alphas) == 100
    assert_array_equal(result.path.alphas, result.alphas)
    return result


@each_ratio
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    "kind", ["plain", "noise", "precise", "hidden", "contrast", "wide", "wide noise", "wide hidden"]
)
def test_no_alpha_scores_clearly_better(kind, unit, l1_ratio):
    X, y = synthetic(kind)
    assert_scores_as_a_wide_grid(X, unit * y, l1_ratio=l1_ratio)


@pytest.mark.usefixtures("stay_sparse")
@settings(max_examples=30)
@given(
    st.sampled_from(["plain", "precise", "hidden", "wide"]),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([0, 0.05, 0.5, 1]),
    st.integers(-8, 8),
    st.tuples(*[st.booleans()] * 4),
)
def test_nor_with_any_options(kind, storage, l1_ratio, exponent, flags):
    X, y = synthetic(kind, exponent + 8)
    factors = np.resize([1, 1e3, 1, 1e-2, np.inf, 1], X.shape[1])
    factors[7] = 0
    assert_scores_as_a_wide_grid(
        LAYOUTS[storage](X),
        y * 10.0**exponent,
        l1_ratio=l1_ratio,
        standardize=flags[0],
        fit_intercept=flags[1],
        sample_weight=np.arange(len(y)) % 5 if flags[2] else None,
        penalty_factor=factors if flags[3] else None,
    )


def test_house_prices_in_dollars(data_folder):
    data = np.load(data_folder / "california.npz")
    y = data["y"] * (2e5 / data["y"].mean())
    result = assert_scores_as_a_wide_grid(data["X"], y, l1_ratio=0.5, standardize=True)
    assert 1 - result.mse_mean.min() / y.var() > 0.59


@pytest.mark.slow
@each_ratio
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("name", ["california", "ames", "riboflavin", "gasoline"])
def test_real_data(data_folder, name, unit, standardize, l1_ratio):
    data = np.load(data_folder / f"{name}.npz")
    y = unit * data["y"].astype(float)
    assert_scores_as_a_wide_grid(data["X"], y, l1_ratio=l1_ratio, standardize=standardize)


@pytest.mark.parametrize(
    ("kind", "unit", "l1_ratio"),
    [("plain", 1, 1), ("plain", 1e-8, 0), ("noise", 1, 1), ("wide", 1, 1)],
)
def test_a_grid_that_holds_the_best_score_stays(kind, unit, l1_ratio):
    X, y = synthetic(kind)
    result, path = (call(X, unit * y, l1_ratio=l1_ratio) for call in (cv_path, fit_path))
    assert_allclose(result.alphas, path.alphas)


def test_a_gain_counts_by_the_folds_paired_differences():
    X, y = synthetic("noise")
    result, short = (cv_path(X, 1e8 * y, l1_ratio=0, eps=eps) for eps in (None, 1e-3))
    gains = short.mse[:, short.mse_mean.argmin()] - result.mse[:, result.mse_mean.argmin()]
    assert gains.std(ddof=1) / np.sqrt(10) / 2 < gains.mean() < short.mse_se.min() / 2


@pytest.mark.parametrize("options", [{"eps": 1e-3}, {"max_features": 12}, {"alphas": [1e8, 1e7]}])
def test_a_callers_grid_stays_and_shows_its_edge(options):
    X, y = synthetic("plain")
    options = options | {"l1_ratio": 0.5}
    result = cv_path(X, 1e8 * y, **options)
    assert_allclose(result.alphas, fit_path(X, 1e8 * y, **options).alphas)
    assert result.at_edge is True
    assert "at_edge" not in vars(result)  # so results pickled without it have it too
    assert pickle.loads(pickle.dumps(result)).at_edge


def test_estimators_keep_their_grid():
    X, y = synthetic("plain")
    assert_allclose(
        ElasticNetCV().fit(X, 1e8 * y).alphas_, fit_path(X, 1e8 * y, l1_ratio=0.5).alphas
    )


@pytest.mark.usefixtures("stay_sparse")
@each_layout
@pytest.mark.parametrize("kind", ["plain", "wide"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_each_target_gets_the_grid_that_it_gets_alone(storage, kind, l1_ratio):
    X, y = synthetic(kind)
    noise = np.random.default_rng(1).standard_normal(len(y))
    X, Y = LAYOUTS[storage](X), np.c_[y, 1e8 * y, 1e-8 * noise, 0 * y, X[:, 0], 1e6 * noise]
    options = {"l1_ratio": l1_ratio, "cv": 3, "alphas": 20, "tol": 1e-10}
    many = cv_paths(X, Y, **options)
    for t, target in enumerate(Y.T):
        one = cv_path(X, target, **options)
        assert_allclose(many.alphas[t], one.alphas)
        assert_allclose(many.mse[t], one.mse, rtol=1e-4, atol=1e-12 * target.var())
        assert_allclose(many.best.coef[t], one.best.coef, atol=1e-5 * target.std())
        assert many.at_edge[t] == one.at_edge


@pytest.mark.parametrize(("shape", "n_signals"), [((400, 23), 3), ((100, 300), 3), ((200, 3), 1)])
@pytest.mark.parametrize(("l1_ratio", "unit"), [(1, 1), (0.5, 1e8), (0.05, 1e-8), (1e-4, 1)])
@pytest.mark.parametrize("n_free", [0, 1])
def test_stability_finds_strong_signals(shape, n_signals, l1_ratio, unit, n_free):
    random = np.random.default_rng(0)
    X = random.standard_normal(shape)
    y = 2 * X[:, : n_free + n_signals].sum(axis=1) + random.standard_normal(len(X))
    factors = np.arange(shape[1]) >= n_free
    result = stability_selection(
        X, unit * y, l1_ratio=l1_ratio, penalty_factor=factors, n_resamples=30, alphas=20
    )
    selected = set(result.selected(0.8))
    assert selected >= set(range(n_free + n_signals)) and len(selected) <= n_free + n_signals + 1
    size = result.frequency[-1, n_free:].sum()
    assert size == pytest.approx(np.sqrt(0.8 * factors.sum()), rel=0.3, abs=0.6)


@pytest.mark.parametrize("shape", [(200, 20), (50, 200)], ids=str)
@pytest.mark.parametrize("signal", [0, 2])
def test_false_selections_stay_within_their_bound(shape, signal):
    thresholds, found, bounds = (0.6, 0.75, 0.9), [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = random.standard_normal(shape)
        y = signal * X[:, 0] + random.standard_normal(len(X))
        result = stability_selection(X, y, n_resamples=30, alphas=10, random_state=seed)
        found.append([np.sum(result.selected(t) >= bool(signal)) for t in thresholds])
        bounds.append([result.expected_false(t) for t in thresholds])
    assert np.all(np.mean(found, axis=0) <= np.mean(bounds, axis=0))
    assert np.mean(bounds, axis=0)[-1] == pytest.approx(1, abs=0.4)


def test_expected_false_counts_penalised_columns_selected_anywhere():
    X, y = synthetic("wide")
    factors = np.r_[0, np.inf, np.ones(68)]
    result = stability_selection(X, y, n_resamples=1, penalty_factor=factors, eps=1e-3)
    q = result.frequency[:, 2:].any(axis=0).sum()
    assert q > result.frequency[-1, 2:].sum()
    assert result.expected_false(0.75) == pytest.approx(q**2 / (0.5 * 68))
    with pytest.raises(ValueError, match=r"threshold must be above 0\.5"):
        result.expected_false(0.5)
    result = pickle.loads(RELEASED["cases"]["stability"][0])  # which lacks q
    with pytest.raises(ValueError, match="run stability_selection again"):
        result.expected_false(0.9)


@pytest.mark.parametrize(("kind", "unit"), [("plain", 1e8), ("hidden", 1), ("plain", 1)])
def test_moments_alone_give_the_same_grid(kind, unit):
    (X, y), labels = synthetic(kind), np.arange(150) % 3
    pairs = [(labels != fold, labels == fold) for fold in range(3)]
    expected = cv_path(X, unit * y, cv=pairs, l1_ratio=0.5)
    with local_client(processes=False, protocol="tcp://"):
        result = cv_path_on_dask(da.from_array(X, (50, -1)), unit * y, cv=labels, l1_ratio=0.5)
    assert_allclose(result.alphas, expected.alphas)
    assert_allclose(result.mse, expected.mse, rtol=1e-5)
