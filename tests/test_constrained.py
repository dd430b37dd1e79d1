"""`fit_constrained` against the penalised fits and the conditions for a constrained optimum."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg
from fastreg import fit_constrained

from . import ridge_oracle as oracle
from .oracle import make_problem
from .ridge_oracle import assert_close, call, each_shape, each_storage_of_rows

ORDERS = {"l1": 1, "l2": 2}
each_norm = pytest.mark.parametrize("norm", ORDERS)


def size(problem, coef, norm):
    return np.linalg.norm(coef * problem.scales, ORDERS[norm])


def test_crime(data_folder):
    table = pd.read_csv(data_folder / "crime.csv")
    y = table.pop("crime_rate")
    fit = fit_constrained(table, y, 153.396, standardize=True)
    assert_allclose([fit.alpha, *fit.coef], [30.10, 8.84, -1.41, 3.12, 0, 0], atol=0.01)


@each_norm
@each_shape
@each_storage_of_rows
@pytest.mark.parametrize("share", [1e-3, 0.3, 0.6])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "fit_intercept": False}])
def test_equals_the_penalised_fit_at_its_alpha(norm, shape, storage, share, options):
    problem = make_problem(*shape, sample_weight=np.arange(shape[0]) % 4, **options)
    radius = share * size(problem, oracle.solve(problem, 0), norm)
    fit = call(fit_constrained, problem, radius, norm=norm, storage=storage)
    assert size(problem, fit.coef, norm) == pytest.approx(radius, rel=1e-11)
    if norm == "l1":
        assert_close(fit.coef, problem.call(fastreg.fit, fit.alpha, tol=1e-13).coef, 7)
    else:
        assert_close(fit.coef, oracle.solve(problem, fit.alpha))
    assert_close(fit.intercept, problem.intercept(fit.coef))


@given(
    oracle.ridge_problems(),
    st.sampled_from(list(ORDERS)),
    st.sampled_from([0, 1e-6, 0.2, 0.7, 0.9, 0.999, 1, 1.5]),
    st.sampled_from(["dense", "sparse"]),
)
def test_any_fit_is_feasible_and_optimal(problem, norm, share, storage):
    radius = share * size(problem, oracle.solve(problem, 0), norm)
    fit = call(fit_constrained, problem, radius, norm=norm, storage=storage)
    assert size(problem, fit.coef, norm) <= radius * (1 + 1e-13)
    # By convexity, no point of the ball gains more than the gradient promises.
    gradient = problem.weighted[0].T @ problem.residual(fit.coef)
    pull = np.linalg.norm(gradient / problem.scales, np.inf if norm == "l1" else 2)
    promised = radius * pull - gradient @ fit.coef
    assert promised <= 1e-7 * problem.null_objective + problem.rounding(fit.coef)
    assert fit.converged
    assert fit.gap >= 0


@each_norm
def test_a_slack_constraint_gives_least_squares(norm):
    problem = make_problem(30, 5)
    fit = call(fit_constrained, problem, 1e300, norm=norm)
    assert fit.alpha == 0
    assert_close(fit.coef, oracle.solve(problem, 0))


@pytest.mark.parametrize("short", [0, 1e-15, 1e-12, 1e-9])
def test_an_l1_budget_just_short_of_least_squares_is_certified(short):
    for seed in range(20):
        problem = make_problem(20, 8, seed)
        best = oracle.solve(problem, 0)
        fit = call(fit_constrained, problem, (1 - short) * size(problem, best, "l1"))
        assert fit.converged
        assert_close(fit.coef, best, 6)


@pytest.mark.parametrize("seed", range(4))
def test_the_l1_budget_is_slack_from_the_sparsest_interpolation_on(seed):
    problem = make_problem(10, 25, seed)
    A, b = problem.weighted
    least = scipy.optimize.linprog(np.ones(50), A_eq=np.hstack([A, -A]), b_eq=b).fun
    assert 1.001 * least < size(problem, oracle.solve(problem, 0), "l1")
    tight, slack = (call(fit_constrained, problem, share * least) for share in (0.9999, 1.0001))
    assert tight.alpha > slack.alpha == 0
    assert size(problem, tight.coef, "l1") == pytest.approx(0.9999 * least, rel=1e-12)
    assert size(problem, slack.coef, "l1") <= 1.0001 * least
    assert_close(slack.predict(problem.X), problem.y)


@each_norm
def test_a_radius_of_zero(norm):
    problem = make_problem(30, 5)
    fit = call(fit_constrained, problem, 0, norm=norm)
    assert not fit.coef.any()
    assert fit.intercept == pytest.approx(problem.y.mean())
    assert fit.alpha == pytest.approx(problem.alpha_max() if norm == "l1" else np.inf)


@each_norm
@each_shape
def test_standardize_undoes_any_scale_or_offset(norm, shape):
    problem = make_problem(*shape, standardize=True)
    X = problem.X * np.geomspace(1e-8, 1e8, shape[1])
    X[:, 2] = 1.7e9 + 100 * problem.X[:, 2]
    fit, plain = (call(fit_constrained, p, 1.5, norm=norm) for p in (problem.but(X=X), problem))
    assert_close(fit.predict(X), plain.predict(problem.X), 7)


@pytest.mark.parametrize("share", [1e-12, 1e-6, 1e-2, 0.9])
def test_an_l1_budget_on_columns_of_very_different_scales(share):
    problem = make_problem(40, 5)
    problem = problem.but(X=problem.X * np.geomspace(1e-5, 1e5, 5))
    radius = share * size(problem, oracle.solve_exactly(problem.X, problem.y, 1e-60)[0], "l1")
    fit = call(fit_constrained, problem, radius)
    assert size(problem, fit.coef, "l1") == pytest.approx(radius, rel=1e-9)
    assert problem.gap(fit.coef, fit.alpha) <= 1e-6 * problem.null_objective


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"radius": -1}, ValueError, "radius"),
        ({"radius": np.nan}, ValueError, "radius"),
        ({"radius": "1"}, TypeError, "radius"),
        ({"norm": 1}, ValueError, "norm"),
        ({"y": np.eye(3)}, ValueError, "y has 3 columns"),
    ],
)
def test_refusals(change, error, message):
    with pytest.raises(error, match=message):
        fit_constrained(**{"X": np.eye(3), "y": np.arange(3), "radius": 1} | change)


@each_norm
@pytest.mark.parametrize("shape", [(40_000, 100), (200, 20_000)], ids=["tall", "wide"])
def test_x_is_not_copied(norm, shape):
    X = np.random.default_rng(0).standard_normal(shape)
    tracemalloc.start()
    try:
        fit = fit_constrained(X, X[:, 0], 0.05, norm=norm, standardize=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.linalg.norm(fit.coef * X.std(axis=0), ORDERS[norm]) == pytest.approx(0.05)
    assert peak < 0.6 * X.nbytes
