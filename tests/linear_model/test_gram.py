"""`precompute` and `Xy` that say something else than X and y, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as theirs

from fastreg import linear_model as ours

TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def make_rows(n=100, p=3):
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.standard_normal((n, p)))
    return X, X[:, :2] @ [1.0, -2.0] + rng.standard_normal(n)


def assert_same_paths(own, expected):
    assert_allclose(own[0], expected[0], rtol=1e-10)
    assert_allclose(own[1], expected[1], atol=1e-6)


@pytest.mark.parametrize("shape", [(100, 3), (20, 30)])
@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("filler", [0.0, np.nan])
def test_an_x_that_only_gives_the_shape(shape, name, positive, filler):
    X, y = make_rows(*shape)
    options = TIGHT | {"alphas": 6, "eps": 0.05, "positive": positive}
    products = {"precompute": X.T @ X, "Xy": X.T @ y, "check_input": False}
    expected = getattr(theirs, name)(0 * X, y, **products, **options)
    assert expected[1].any()
    for target in y, 0 * y:
        own = getattr(ours, name)(np.full(shape, filler), target, **products, **options)
        assert_same_paths(own, expected)


@pytest.mark.parametrize("precompute", ["auto", True, False, "given"])
def test_xy_counts_where_there_is_a_gram_matrix(precompute):
    X, y = make_rows()
    options = {"precompute": X.T @ X if precompute == "given" else precompute, "Xy": X.T @ y / 2}
    assert_same_paths(*(m.lasso_path(X, y, alphas=5, **options, **TIGHT) for m in (ours, theirs)))


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_an_estimator_solves_a_gram_matrix_with_a_larger_diagonal(fit_intercept, n_targets):
    (X, y), weights = make_rows(), 1.0 + np.arange(100) % 3
    X -= np.average(X, axis=0, weights=weights)
    Y = np.c_[y + 5, 2 - y][:, :n_targets].squeeze()
    gram = X.T * (weights / weights.mean()) @ X + 30 * np.eye(3)
    own, expected = (
        m.Lasso(0.1, precompute=gram, fit_intercept=fit_intercept, **TIGHT).fit(X, Y, weights)
        for m in (ours, theirs)
    )
    assert_allclose(own.coef_, expected.coef_, atol=1e-8)
    assert_allclose(own.intercept_, expected.intercept_, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_that_agree_with_the_rows_change_nothing(dtype):
    X, y = (part.astype(dtype) for part in make_rows())
    given = ours.lasso_path(X, y, precompute=X.T @ X, Xy=X.T @ y, check_input=False)
    assert_array_equal(given[1], ours.lasso_path(X, y)[1])


@pytest.mark.parametrize(
    ("products", "message"),
    [
        ({"precompute": np.eye(2)}, "its shape is"),
        ({"precompute": np.full((3, 3), np.nan)}, "precompute holds NaN"),
        ({"precompute": np.eye(3), "Xy": np.ones(4)}, "Xy must have shape"),
        ({"precompute": np.eye(3), "Xy": np.full(3, np.nan)}, "Xy holds NaN"),
    ],
)
def test_refusals(products, message):
    with pytest.raises(ValueError, match=message):
        ours.lasso_path(*make_rows(), check_input=False, **products)
