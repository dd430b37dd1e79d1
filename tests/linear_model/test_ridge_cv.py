"""RidgeCV's scores against refits and against scikit-learn, and the check of a Gram matrix."""

import numpy as np
import pytest
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg
from fastreg._data.data import check_data
from fastreg._ridge import grid
from fastreg._ridge.standard_form import Terms
from fastreg.linear_model import ElasticNet, RidgeCV, enet_path, lasso_path

from ..streams import make_rows, numpy_ridge

ALPHAS = [3.0, 0.1, 40.0]


def test_a_scorer_changes_only_the_choice():
    X, y = sparse.csr_array(1.7e9 + np.arange(5.0)[:, None]), [0, 1, 2, 4, 9]
    model = RidgeCV([1], scoring="r2")
    assert_allclose(model.fit(X[:4], y[:4]).coef_, 6.5 / 6)
    assert_allclose(model.fit(X, y, sample_weight=[1, 1, 1, 1, 0]).coef_, 6.5 / 6)


@given(
    p=st.sampled_from([2, 9, 20]),
    centre=st.booleans(),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
    seed=st.integers(0, 1000),
)
def test_stored_predictions_are_those_of_refits(p, centre, container, seed):
    X, y = make_rows(12, p, seed)
    weights = np.random.default_rng(seed).permutation(np.arange(12.0) % 4)
    model = RidgeCV(ALPHAS, fit_intercept=centre, scoring="r2", store_cv_results=True)
    model.fit(container(X), y, sample_weight=weights)
    for row, (index, alpha) in zip(range(12), 4 * list(enumerate(ALPHAS)), strict=True):
        coef, intercept = numpy_ridge(X, y, alpha, centre, weights * (np.arange(12) != row))
        assert_allclose(model.cv_results_[row, index], X[row] @ coef + intercept, atol=1e-8)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("p", [4, 40])
def test_scores_of_rows_equal_scikit_learns(scoring, per_target, p):
    X, y = make_rows(25, p)
    Y, weights = np.column_stack([y, np.sin(y)]), 1 + np.arange(25.0) % 3
    options = {"scoring": scoring, "alpha_per_target": per_target, "store_cv_results": True}
    ours = RidgeCV(ALPHAS, **options).fit(X, Y, weights)
    theirs = sklearn.linear_model.RidgeCV(ALPHAS, **options).fit(X, Y, weights)
    for name in "alpha_", "best_score_", "coef_", "intercept_", "cv_results_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"scoring": "r2"}, {"alphas": range(1, 9)}])
@pytest.mark.parametrize("shape", [(300_000, 400_000), (400_000, 300_000)])
def test_a_huge_sparse_problem_is_refused_with_advice(options, shape):
    with pytest.raises(ValueError, match=r"RidgeCV\(cv=5\)"):
        RidgeCV(**options).fit(sparse.eye_array(*shape, format="csr"), np.arange(shape[0]))


@pytest.mark.parametrize("path", [enet_path, lasso_path])
def test_paths_take_early_stopping_and_check_a_gram_matrix(path):
    X, y = make_rows(20, 3)
    expected = path(X, y, alphas=3)[1]
    assert_allclose(path(X, y, alphas=3, early_stopping=False, precompute=X.T @ X)[1], expected)
    assert path(X, np.column_stack([y, y]), alphas=3, early_stopping=True)[1].shape == (2, 3, 3)
    for wrong in 2 * X.T @ X, np.eye(2):
        with pytest.raises(ValueError, match=r"Gram matrix.*did not pass validation"):
            path(X, y, precompute=wrong)


def test_estimators_check_a_gram_matrix():
    (X, y), weights = make_rows(20, 3), np.arange(20.0)
    with pytest.warns(UserWarning, match="X was centered"):
        ElasticNet(precompute=X.T @ X).fit(X, y)
    X -= np.average(X, axis=0, weights=weights)
    gram = X.T * (weights / weights.mean()) @ X
    ElasticNet(precompute=gram).fit(X, y, weights)
    with pytest.raises(ValueError, match=r"Gram matrix.*did not pass validation"):
        ElasticNet(precompute=X.T @ X).fit(X, y, weights)


def worst_error(model, X, y):
    return -np.abs(model.predict(X) - y).max() - 1e-3 * model.alpha


@pytest.mark.parametrize(
    ("scoring", "weighted", "p", "count"),
    [
        (None, True, 4, 14),
        (None, False, 50, 3),
        ("neg_mean_squared_error", True, 50, 14),
        ("neg_root_mean_squared_error", False, 4, 3),
        ("neg_mean_absolute_error", True, 4, 3),
        (worst_error, False, 4, 3),
    ],
)
def test_folds_equal_scikit_learns_grid_search(scoring, weighted, p, count):
    X, y = make_rows(30, p)
    Y, weights = np.column_stack([y, np.sin(y)]), np.arange(30.0) % 3 if weighted else None
    options = {"alphas": np.roll(np.logspace(-1, 2, count), 1), "cv": 3, "scoring": scoring}
    ours = RidgeCV(**options).fit(X, Y, weights)
    theirs = sklearn.linear_model.RidgeCV(**options).fit(X, Y, weights)
    for name in "alpha_", "best_score_", "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)


@pytest.mark.parametrize("shape", [(60, 20), (20, 60)])
@pytest.mark.parametrize("alphas", [[3.0, 0.01, 1e9, 3.0, 40.0], [2.0, 0.0]])
def test_sparse_folds_share_their_iterations(shape, alphas, monkeypatch):
    monkeypatch.setattr(grid, "steps_for_grid", lambda *_: np.inf)
    X, y = make_rows(*shape)
    X, weights = X * (np.abs(X) > 1), 1 + np.arange(len(y)) % 3
    data = check_data(sparse.csr_array(X), y, weights)
    groups = grid.solve_grid(data, Terms(True, False), np.array(alphas), 1e-18)
    coefs, intercepts = map(np.concatenate, zip(*groups, strict=True))
    for alpha, coef, intercept in zip(alphas, coefs, intercepts, strict=True):
        expected = np.append(*numpy_ridge(X, y, alpha, True, weights))
        assert_allclose(np.append(coef, intercept), expected, atol=1e-5)


@given(seed=st.integers(0, 1000), centre=st.booleans(), wobble=st.sampled_from([0, 1e-5, 1]))
def test_columns_of_unequal_scale_lose_no_digits(seed, centre, wobble):
    (X, y), random = make_rows(40, 6, seed), np.random.default_rng(seed)
    X = (X * [1e5, 1e3, 1e3, 1, 1, 1]).round()
    X[:, 3], X[:, 4] = X[:, 1] + X[:, 2] + wobble * random.normal(size=40), np.arange(40) == 7
    Y, weights = np.column_stack([y, X[:, 5]]), random.integers(0, 4, 40)
    model = RidgeCV(ALPHAS, fit_intercept=centre, alpha_per_target=True).fit(X, Y, weights)
    path = fastreg.ridge_path(X, Y, alphas=ALPHAS, fit_intercept=centre, sample_weight=weights)
    refits = [
        numpy_ridge(X, y, model.alpha_[0], centre, weights * others) for others in 1 - np.eye(40)
    ]
    errors = y - [row @ coef + intercept for row, (coef, intercept) in zip(X, refits, strict=True)]
    assert_allclose(-model.best_score_[0], np.mean(weights * errors**2), rtol=1e-8)
    assert_allclose(model.coef_, path.best.coef, atol=1e-9)
    path = fastreg.ridge_path(X, Y, alphas=np.geomspace(1e5, 0.1, 15), fit_intercept=centre)
    data, options = check_data(X, Y, None), Terms(centre, False)
    ((coef, _),) = grid.solve_grid(data, options, path.alphas, 0.0)
    assert_allclose(coef.swapaxes(0, 1), path.coef, atol=1e-9)
