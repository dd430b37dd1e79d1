"""Columns at the limits of float64, in every function and storage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csc_array, csr_array

from fastreg import cv_path, cv_paths, fit, fit_path

from ..routes import CALLS, each_call

pytestmark = pytest.mark.usefixtures("stay_sparse")
each_storage = pytest.mark.parametrize("store", [np.array, np.asfortranarray, csc_array, csr_array])
each_width = pytest.mark.parametrize("p", [2, 30], ids=["tall", "wide"])
STEPS = np.arange(12.0) % 2
# Predictions and held-out errors would hold the intercept, which a far column rounds.
COEFFICIENTS = CALLS | {
    "fit": lambda X, y, **options: fit(X, y, 0.1, **options).coef,
    "fit_path": lambda X, y, **options: fit_path(X, y, alphas=4, eps=0.2, **options).coef,
    "cv_path": lambda X, y, **options: cv_path(X, y, alphas=[0.1], cv=2, **options).best.coef,
    "cv_paths": lambda X, y, **options: cv_paths(X, y, alphas=[0.1], cv=2, **options).best.coef,
}


def with_first(column, p):
    X = np.random.default_rng(0).standard_normal((12, p))
    y = 3 * STEPS + X[:, 1]
    X[:, 0] = column
    return X, y


@each_call
@each_storage
@each_width
def test_a_huge_value_is_refused(call, store, p):
    for column in (1e151, np.where(STEPS, -1e151, 0)):
        X, y = with_first(column, p)
        with pytest.raises(ValueError, match=r"1e\+151, which is too large .* column 0"):
            call(store(X), y)


@each_call
@each_storage
@each_width
def test_a_column_that_varies_by_rounding_is_constant(call, store, p):
    (X, y), (constant, _) = with_first(np.where(STEPS, 0.1 + 0.2, 0.3), p), with_first(0.3, p)
    found, expected = (call(store(rows), y, standardize=True) for rows in (X, constant))
    assert_allclose(found, expected, atol=1e-9)


@each_storage
@each_width
@pytest.mark.parametrize("name", COEFFICIENTS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1, 2.0**52)])
def test_a_tiny_or_far_column_is_fitted(name, store, p, scale, shift):
    (X, y), (plain, _) = with_first(scale * STEPS + shift, p), with_first(STEPS, p)
    call = COEFFICIENTS[name]
    found, expected = (np.array(call(store(rows), y, standardize=True)) for rows in (X, plain))
    if name not in ("alpha_max", "duality_gap", "stability_selection"):
        found[..., 0] *= scale
    assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@each_storage
def test_known_answer(store):
    found = fit(store([[0.3], [0.1 + 0.2]] * 2), [0, 1, 0, 1], 0.01, standardize=True)
    assert (found.coef[0], found.intercept) == (0, 0.5)
