"""The exact path and its estimators, against optimality conditions and scikit-learn."""

import _thread
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn import linear_model as theirs
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastreg import linear_model as ours
from fastreg._native.columns import without

X, y = load_diabetes(return_X_y=True)
RAW = load_diabetes(return_X_y=True, scaled=False)[0]
KINDS = [("lar", False), ("lasso", False), ("lasso", True)]
each_kind = pytest.mark.parametrize(("method", "positive"), KINDS)


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n, p))
    rows[:, 1:] += 0.6 * rows[:, :-1]
    return rows, rows[:, :5] @ [3, -2, 1, 1, -1] + rng.standard_normal(n)


def assert_is_path(rows, target, alphas, coefs, method="lasso", positive=False, tol=1e-10):
    """The optimality conditions hold at every knot, and halfway between them."""
    assert (np.diff(alphas) < 0).all()
    assert not coefs[:, 0].any()
    alphas = np.r_[alphas, (alphas[1:] + alphas[:-1]) / 2]
    coefs = np.c_[coefs, (coefs[:, 1:] + coefs[:, :-1]) / 2]
    products = rows.T @ (target[:, None] - rows @ coefs) / len(rows)
    norms = np.linalg.norm(rows, axis=0)
    slack = tol * np.outer(norms, np.linalg.norm(target) + norms @ abs(coefs)) / len(rows)
    assert ((products if positive else abs(products)) <= alphas + slack).all()
    tight = products * np.sign(coefs) if method == "lasso" else abs(products)
    assert (tight >= alphas - slack)[coefs != 0].all()
    assert not positive or (coefs >= 0).all()


def assert_whole_path(rows, target, method, positive, stored=None, tol=1e-10):
    options = {"method": method, "positive": positive, "max_iter": 10**6}
    alphas, active, coefs = ours.lars_path(rows if stored is None else stored, target, **options)
    assert_is_path(rows, target, alphas, coefs, method, positive, tol)
    assert alphas[-1] == 0
    assert set(np.flatnonzero(coefs[:, -1])) <= set(active)
    assert len(set(active)) == len(active) <= min(rows.shape)
    return alphas, active, coefs


def test_the_diabetes_columns_enter_in_efrons_order():
    alphas, active, coefs = ours.lars_path(X, y)
    assert [column + 1 for column in active] == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    assert len(alphas) == 11
    assert_allclose(coefs[:, -1], np.linalg.lstsq(X, y)[0], rtol=1e-10)
    assert ours.lars_path(X, y, method="lasso", return_n_iter=True)[3] == 12


@pytest.mark.parametrize("shape", [(60, 12), (30, 200), (400, 130)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_iter": 0},
        {"max_iter": 7},
        {"alpha_min": 0.3},
        {"alpha_min": 100},
        {"alpha_min": 0.3, "return_path": False},
        {"alpha_min": 0.3, "positive": True},
        {"Gram": "auto", "method": "lar", "max_iter": 4},
    ],
    ids=str,
)
def test_paths_are_scikit_learns(shape, options):
    rows, target = problem(*shape)
    options = {"method": "lasso", "return_n_iter": True} | options
    own, expected = (module.lars_path(rows, target, **options) for module in (ours, theirs))
    assert (own[1], own[3]) == (expected[1], expected[3])
    for place in 0, 2:
        assert_allclose(own[place], expected[place], atol=1e-9, strict=True)


@each_kind
@pytest.mark.parametrize("shape", [(300, 20), (60, 1500), (90, 80)])
@pytest.mark.parametrize("store", ["C", "F", "sparse", "int8", "no-gram"])
def test_every_storage_gives_a_whole_path(shape, store, method, positive):
    rows, target = problem(*shape)
    if store == "sparse":
        rows *= abs(rows) > 1.5
        with without("expansion"):
            assert_whole_path(rows, target, method, positive, scipy.sparse.csr_array(rows))
    elif store == "int8":
        rows = (rows > 0) + 1.0 * (rows > 1)
        assert_whole_path(rows, target, method, positive, rows.astype(np.int8))
    elif store == "no-gram":
        with without("gram"):
            assert_whole_path(rows, target, method, positive)
    else:
        assert_whole_path(np.asarray(rows, order=store), target, method, positive)


def degenerate(seed):
    """Small whole numbers tie often, and some columns repeat or combine others."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 25), rng.integers(1, 70)
    rows = rng.integers(-rng.integers(2), 2, (n, p)).astype(float)
    if seed % 3 == 0:
        rows = rng.standard_normal((n, p))
    for _ in range(rng.integers(6)):
        j, a, b = rng.integers(p, size=3)
        one, other = [(1, 0), (-1, 0), (0.5, 0.5), (1, 1), (2, -1), (0, 0)][rng.integers(6)]
        rows[:, j] = one * rows[:, a] + other * rows[:, b]
    if seed % 5 == 0:
        rows -= rows.mean(axis=0)
    if seed % 7 == 0:
        rows *= 10.0 ** rng.integers(-4, 5, p)
    exact = rows @ (rng.integers(-1, 2, p) * (rng.random(p) < 0.2))
    return rows, exact if seed % 2 else rng.integers(-2, 3, n).astype(float)


@given(st.integers(0, 10**6), st.sampled_from(KINDS))
def test_ties_and_dependent_columns(seed, kind):
    assert_whole_path(*degenerate(seed), *kind)
    with without("gram"):
        assert_whole_path(*degenerate(seed), *kind)


def test_tied_columns_enter_at_one_knot():
    alphas, active, coefs = ours.lars_path(np.eye(4), np.array([2.0, -2, 1, 2]))
    assert_allclose(alphas, [0.5, 0.25, 0])
    assert active == [0, 1, 3, 2]
    assert_allclose(coefs.T, [[0, 0, 0, 0], [1, -1, 0, 1], [2, -2, 1, 2]])


@each_kind
@pytest.mark.parametrize("distance", [1e-4, 1e-6, 1e-7, 1e-8, 1e-11, 1e-14])
def test_nearly_equal_columns(distance, method, positive):
    rows, target = problem(80, 30)
    rows = np.c_[rows, rows + distance * problem(80, 30, 1)[0]]
    assert_whole_path(rows, target, method, positive, tol=1e-10 + min(distance, 1e-7))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_do_not_matter(unit):
    rows, target = problem(30, 100)
    alphas, active, coefs = ours.lars_path(rows, target, method="lasso")
    scaled = ours.lars_path(rows * unit, target, method="lasso")
    assert scaled[1] == active
    assert_allclose(scaled[0] / unit, alphas, rtol=1e-8)
    assert_allclose(scaled[2] * unit, coefs, atol=1e-9)


def test_a_path_to_zero_residual_finds_the_sparse_truth():
    rows, truth = problem(60, 300)[0], np.r_[3, -2, 1, np.zeros(297)]
    coefs = assert_whole_path(rows, rows @ truth, "lasso", False)[2]
    assert_allclose(coefs[:, -1], truth, rtol=1e-10)


def test_a_positive_path_ends_at_non_negative_least_squares():
    coef = ours.lars_path(X, y, method="lasso", positive=True, return_path=False)[2]
    assert_allclose(coef, nnls(X, y)[0], rtol=1e-9)
    # Within the last segment, scikit-learn's own LassoLars is not the lasso.
    lasso = theirs.Lasso(0.01, positive=True, tol=1e-14).fit(X, y)
    assert_allclose(ours.LassoLars(0.01, positive=True).fit(X, y).coef_, lasso.coef_, rtol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(60, 12), (20, 70)])
def test_products_are_solved_as_given(shape, dtype):
    rows, target = (own.astype(dtype) for own in problem(*shape))
    products = {"Gram": rows.T @ rows, "Xy": rows.T @ target}
    alphas, _, coefs = ours.lars_path(0 * rows, 0 * target, method="lasso", **products)
    assert alphas.dtype == coefs.dtype == dtype
    assert alphas[-1] == 0
    assert_is_path(rows.astype(float), target, alphas, coefs, tol=1e3 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positive": True}, "Positive constraint"),
        ({"method": "omp"}, "method must be"),
        ({"alpha_min": -1}, "alpha_min"),
        ({"max_iter": -1}, "max_iter"),
        ({"Gram": np.eye(3)}, "Gram must have shape"),
        ({"Gram": "yes"}, "Gram must be"),
        ({"Gram": -np.eye(10)}, "negative"),
        ({"Gram": np.full((10, 10), np.nan)}, "Gram holds NaN"),
        ({"Gram": np.eye(10), "Xy": np.ones(3)}, "Xy must have shape"),
        ({"X": np.where(X[3, 2] == X, np.nan, X)}, "X holds NaN"),
        ({"X": None}, "X and y are required"),
        ({"y": np.r_[y[1:], np.inf]}, "y holds infinity"),
        ({"y": y[1:]}, "rows"),
        ({"y": np.c_[y, y]}, "2 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        ours.lars_path(**{"X": X, "y": y} | arguments)


def test_ctrl_c_stops_a_long_path(ctrl_c):
    rows, target = problem(2000, 3000)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        ours.lars_path(rows, target, method="lasso", max_iter=10**6, return_path=False)
    assert "follow" in {entry.name for entry in caught.traceback}


def assert_same_attributes(name, rows, target, params, stored=None, **fit):
    own = getattr(ours, name)(**params).fit(rows if stored is None else stored, target, **fit)
    expected = getattr(theirs, name)(**params).fit(rows, target, **fit)
    assert vars(own).keys() == vars(expected).keys()
    for key in (key for key in vars(expected) if key.endswith("_")):
        pair = getattr(own, key), getattr(expected, key)
        is_ragged = isinstance(pair[1], list)
        for one, other in zip(*pair, strict=True) if is_ragged else [pair]:
            assert np.shape(one) == np.shape(other), key
            assert_allclose(one, other, rtol=1e-6, atol=1e-8, err_msg=key)
    assert_allclose(own.predict(rows), expected.predict(rows), rtol=1e-6, strict=True)


@pytest.mark.parametrize("target", [y, y[:, None], np.c_[y, RAW[:, 2] * y / 30]], ids=np.ndim)
@pytest.mark.parametrize(
    "params",
    [{}, {"fit_path": False}, {"fit_intercept": False}, {"max_iter": 3}, {"positive": True}],
    ids=str,
)
def test_lasso_lars_is_scikit_learns(target, params):
    assert_same_attributes("LassoLars", X + 0.01, target, {"alpha": 0.3} | params)


def test_jitter_and_products_are_scikit_learns():
    assert_same_attributes("LassoLars", X, y, {"alpha": 0.1, "jitter": 5, "random_state": 0})
    ridged = {"alpha": 0.1, "precompute": X.T @ X + np.eye(10)}
    assert_same_attributes("LassoLars", X, y, ridged, Xy=2 * X.T @ y[:, None])
    assert_same_attributes("LassoLarsIC", X, y, {"precompute": X.T @ X + np.eye(10)})


@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ((100, 10), {}),
        ((100, 10), {"fit_intercept": False, "max_n_alphas": 7}),
        ((100, 10), {"cv": ShuffleSplit(3, random_state=0), "max_iter": 6}),
        ((40, 150), {"cv": 3}),
        ((1500, 60), {"cv": KFold(4, shuffle=True, random_state=0), "n_jobs": 1}),
    ],
    ids=str,
)
def test_cross_validation_is_scikit_learns(shape, params):
    rows, target = problem(*shape)
    if shape[0] < shape[1]:  # scikit-learn ends each fold at its own rounding error, and not at 0
        params = params | {"max_iter": 20}
    assert_same_attributes("LassoLarsCV", rows + 2, target + 5, params)


def test_groups_reach_the_splitter_and_threads_change_nothing():
    groups, (rows, target) = np.arange(200) % 7, problem(200, 300)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = ours.LassoLarsCV(cv=GroupKFold(3), n_jobs=2).fit(rows, target, groups=groups)
    splits = list(GroupKFold(3).split(rows, groups=groups))
    alone = ours.LassoLarsCV(cv=splits, n_jobs=1).fit(rows, target)
    assert_array_equal(routed.mse_path_, alone.mse_path_)


@pytest.mark.parametrize(
    "params",
    [{}, {"criterion": "bic"}, {"max_iter": 4}, {"noise_variance": 900}, {"fit_intercept": False}],
    ids=str,
)
def test_information_criteria_are_scikit_learns(params):
    assert_same_attributes("LassoLarsIC", RAW, y, params)


def test_a_positive_criterion_takes_its_noise_from_non_negative_least_squares():
    own, expected = (m.LassoLarsIC(positive=True).fit(X, y) for m in (ours, theirs))
    assert_allclose(own.noise_variance_, expected.noise_variance_)


def test_criteria_without_noise():
    assert_allclose(ours.LassoLarsIC().fit(X, X[:, 2] + 1).coef_, np.eye(10)[2], atol=1e-12)
    assert not ours.LassoLarsIC().fit(X, 0 * y).coef_.any()
    with pytest.raises(ValueError, match="give noise_variance"):
        ours.LassoLarsIC().fit(X[:11], y[:11])


@pytest.mark.parametrize("shape", [(300, 12), (50, 400)])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("LassoLars", {"alpha": 0.05}),
        ("LassoLarsCV", {"max_iter": 15}),
        ("LassoLarsIC", {"noise_variance": 1, "max_iter": 15}),
    ],
)
def test_estimators_take_sparse_rows(shape, name, params):
    rows, target = problem(*shape)
    rows = abs(rows) * (rows > 1) + 50 * (np.arange(shape[1]) == 3)
    with without("expansion"):
        assert_same_attributes(name, rows, target, params, scipy.sparse.csr_array(rows))


@pytest.mark.parametrize("name", ["LassoLars", "LassoLarsCV", "LassoLarsIC"])
def test_single_precision_and_names_are_kept(name):
    frame = pd.DataFrame(RAW.astype(np.float32), columns=list("abcdefghij"))
    model = getattr(ours, name)().fit(frame, y)
    assert model.coef_.dtype == model.alphas_.dtype == np.float32
    assert_allclose(model.predict(frame), getattr(ours, name)().fit(RAW, y).predict(RAW), rtol=1e-4)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@parametrize_with_checks(
    [ours.LassoLars(), ours.LassoLarsCV(), ours.LassoLarsIC(noise_variance=1.0)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
