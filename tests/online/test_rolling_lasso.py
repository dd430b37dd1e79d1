"""`rolling_lasso` gives each window as `fit` does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._native.columns import counting, without
from fastreg.online import rolling_lasso, rolling_ridge

from ..oracle import Problem, data_sets, make_problem


def assert_as_fit(X, y, window, alpha, *, forget=1.0, sample_weight=None, every=1, **options):
    shared = {name: options[name] for name in ("l1_ratio", "fit_intercept") if name in options}
    found = rolling_lasso(
        X, y, window, alpha, forget=forget, sample_weight=sample_weight, **options
    )
    weights = np.where(np.isnan(y), 0, 1.0 if sample_weight is None else sample_weight)
    for t in np.flatnonzero(~np.isnan(found.gap))[::every]:
        rows = np.arange(max(t + 1 - window, 0) if window else 0, t + 1)
        rows = rows[weights[rows] > 0]
        own = Problem(
            X[rows], y[rows], sample_weight=weights[rows] * forget ** (t - rows), **shared
        )
        one, coef = own.call(fastreg.fit, alpha, tol=1e-9), found.coef[t]
        rounding = own.rounding(coef) + own.rounding(one.coef)
        assert found.converged[t]
        assert own.profiled(coef, alpha) - own.profiled(one.coef, alpha) <= found.gap[t] + rounding
        assert found.gap[t] <= options.get("tol", 1e-6) * own.null_objective + rounding
        size = 1e-10 * (np.abs(y[rows]).max() + np.abs(X[rows[0] : t + 2]).max(0) @ np.abs(coef))
        assert abs(found.intercept[t] - own.intercept(coef)) <= size
        if t + 1 < len(X):
            assert abs(found.prediction[t + 1] - X[t + 1] @ coef - found.intercept[t]) <= size
    return found


@given(
    data_sets((20, 40), (1, 60)),
    st.sampled_from([1, 2, 7, 15, None]),
    st.sampled_from([0.01, 0.3, 0.0]),
    st.fixed_dictionaries(
        {
            "l1_ratio": st.sampled_from([1.0, 0.5, 0.0]),
            "fit_intercept": st.booleans(),
            "forget": st.sampled_from([1.0, 0.9]),
            "tol": st.sampled_from([1e-6, 0.1]),
        }
    ),
    st.booleans(),
    st.sets(st.sampled_from(["settling", "resuming"])),
)
def test_each_window_is_as_fit_gives_it(problem, window, alpha, options, has_gaps, levers):
    y, rng = problem.y.copy(), np.random.default_rng(0)
    if has_gaps:
        y[rng.random(len(y)) < 0.2] = np.nan
        options |= {"nan_policy": "omit", "sample_weight": rng.integers(0, 4, len(y)) ** 3.0}
    with without(*levers):
        assert_as_fit(problem.X, y, window, alpha, every=4, **options)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("flaw", ["X", "y", "weight", "constant", "zero", "flat y", "far"])
def test_hard_series(flaw, fit_intercept):
    problem = make_problem(90, 6)
    X, y, weights = problem.X, problem.y, np.ones(90)
    if flaw in ("X", "y", "weight"):
        {"X": X[:, 2], "y": y, "weight": weights}[flaw][30] = 1e8
    elif flaw == "far":
        X[:, 1] += 1e9 if fit_intercept else 1e3
    else:
        {"constant": X[:, 0], "zero": X[:, 1], "flat y": y}[flaw][25:60] = 0.7 * (flaw != "zero")
    found = assert_as_fit(X, y, 20, 0.05, sample_weight=weights, fit_intercept=fit_intercept)
    for t in 50, 51, 59, 89:
        one = fastreg.fit(X[t - 19 : t + 1], y[t - 19 : t + 1], 0.05, fit_intercept=fit_intercept)
        assert_allclose(found.coef[t], one.coef, atol=1e-6)


def test_a_long_series_slides_and_keeps_its_digits():
    problem = make_problem(20_000, 10)
    with counting() as work:
        found = rolling_lasso(problem.X, problem.y, 100, 0.05)
    assert work["gram matrices"] < 20
    assert work["solves settled"] > 19_800
    last = problem.but(X=problem.X[-100:], y=problem.y[-100:])
    assert_allclose(found.coef[-1], last.call(fastreg.fit, 0.05).coef, atol=1e-10)
    optimum = last.profiled(last.solve(0.05), 0.05)
    assert last.profiled(found.coef[-1], 0.05) - optimum <= found.gap[-1]


@pytest.mark.parametrize("options", [{}, {"min_periods": 3, "horizon": 4}, {"horizon": 0}])
def test_its_windows_are_those_of_ridge(options):
    problem = make_problem(30, 3)
    X = pd.DataFrame(problem.X, pd.date_range("2020", periods=30), list("abc"))
    lasso = rolling_lasso(X, problem.y, 8, 1e-12, l1_ratio=0, **options)
    table = pickle.loads(pickle.dumps(lasso)).to_frame()
    ridge = rolling_ridge(X, problem.y, 8, 1e-12, **options).to_frame()
    assert_array_equal(table[ridge.columns].isna(), ridge.isna())
    pd.testing.assert_frame_equal(table[ridge.columns][12:], ridge[12:], atol=1e-7)
    assert_array_equal(lasso.converged, ridge["a"].notna())


def test_windows_that_miss_warn_once():
    problem = make_problem(30, 40)
    with pytest.warns(fastreg.ConvergenceWarning, match="Raise max_iter") as caught:
        assert not rolling_lasso(problem.X, problem.y, 20, 1e-3, max_iter=1).converged.all()
    assert len(caught) == 1
