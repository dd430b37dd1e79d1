"""Paths on a few columns, and their handing over to the other methods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastreg import fit_path
from fastreg._native.columns import counting, without

from ..oracle import assert_certified, make_problem


@given(
    st.integers(1, 32),
    st.integers(0, 1000),
    st.sampled_from([0, 0.5, 0.95]),
    st.sampled_from([1, 0.5, 0.01]),
    st.sampled_from([None, (0, np.inf)]),
    st.booleans(),
)
def test_pivoting_finds_the_same_path(p, seed, correlation, l1_ratio, bounds, standardize):
    problem = make_problem(60, p, seed, correlation=correlation).but(
        l1_ratio=l1_ratio, bounds=bounds, standardize=standardize
    )
    with counting() as work:
        path = problem.call(fit_path, alphas=30)
    with without("settling"):
        other = problem.call(fit_path, alphas=30, tol=1e-13)
    assert work["solves settled"] == np.count_nonzero(path.n_nonzero)
    assert_certified(problem, path)
    assert_allclose(path.coef, other.coef, atol=1e-7)


@pytest.mark.parametrize("n", [8, 60])
def test_other_methods_take_over_where_columns_depend_on_each_other(n):
    problem = make_problem(n, 20, signals=20)
    problem.X[:, 1] = problem.X[:, 0] + 1e-5 * problem.y**2
    alphas = np.r_[np.geomspace(10, 1e-9, 40), 0]
    with counting() as work:
        path = problem.call(fit_path, alphas=alphas)
    assert 0 < work["solves settled"] < np.count_nonzero(path.n_nonzero)
    assert_certified(problem, path)
