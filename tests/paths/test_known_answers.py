"""Answers worked by hand, and tables from textbooks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import alpha_max, duality_gap, fit

from ..oracle import Problem, each_storage
from ..routes import each_route

x = np.array([-1.0, 1, -1, 1])
TWINS = Problem(np.column_stack([x, x]), 4 * x + 10)


@each_storage
@pytest.mark.parametrize(("l1_ratio", "expected"), [(1, 4), (0.5, 8), (0, np.inf)])
def test_alpha_max_by_hand(storage, l1_ratio, expected):
    assert TWINS.call(alpha_max, storage=storage, l1_ratio=l1_ratio) == pytest.approx(expected)


@each_route
def test_lasso_by_hand(route):
    (found,) = route(TWINS, alphas=[1.0])
    assert found.coef.min() >= 0
    assert_allclose([found.coef.sum(), found.intercept], [3, 10])


@each_route
def test_elastic_net_by_hand(route):
    (found,) = route(TWINS.but(l1_ratio=0.5), alphas=[1.0])
    assert_allclose([*found.coef, found.intercept], [1.4, 1.4, 10])


@each_storage
def test_duality_gap_by_hand(storage):
    # At zero the objective is 8, and the rescaled residual is the dual optimum, of value 3.5.
    assert TWINS.call(duality_gap, [0, 0], 1, storage=storage) == pytest.approx(4.5)
    assert TWINS.call(duality_gap, [1, 2], 1, storage=storage) == pytest.approx(0, abs=1e-12)


@pytest.fixture(scope="module")
def crime(data_folder):
    table = np.loadtxt(data_folder / "crime.csv", delimiter=",", skiprows=1)
    return Problem(table[:, :5], table[:, 5], standardize=True)


@each_storage
def test_alpha_max_of_the_crime_data(crime, storage):
    assert crime.call(alpha_max, storage=storage) == pytest.approx(155.152, abs=1e-3)


@each_route
@pytest.mark.parametrize(
    ("alpha", "relax", "expected"),
    [
        (0.0, 0, [10.98, -6.09, 5.48, 0.38, 5.50]),
        (30.10, 0, [8.84, -1.41, 3.12, 0, 0]),
        (30.10, 1, [11.29, -4.76, 3.44, 0, 0]),
    ],
)
def test_table_2_2_of_statistical_learning_with_sparsity(crime, route, alpha, relax, expected):
    assert_allclose(route(crime, alphas=[alpha], relax=relax).coef[0], expected, atol=0.01)


@each_storage
@pytest.mark.parametrize(
    ("alpha", "expected", "test_error"),
    [
        (0.0, [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], 0.521),
        (0.2092, [2.468, 0.533, 0.169, 0, 0.002, 0.094, 0, 0, 0], 0.479),
    ],
)
def test_table_3_3_of_the_elements_of_statistical_learning(
    data_folder, storage, alpha, expected, test_error
):
    table = np.loadtxt(data_folder / "prostate.csv", delimiter=",", skiprows=1)
    X, y, train = table[:, :8], table[:, 8], table[:, 9] == 1
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    found = Problem(X, y, standardize=True).take(train).call(fit, alpha, storage=storage)
    assert_allclose([found.intercept, *found.coef], expected, atol=0.002)
    assert np.mean((found.predict(X) - y)[~train] ** 2) == pytest.approx(test_error, abs=0.002)
