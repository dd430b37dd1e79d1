"""Changes to the data that change nothing, or only what they should."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import Fit, fit_path

from ..oracle import LAYOUTS, assert_same_fits, problems, seeds
from ..routes import ROUTES

layouts = st.sampled_from(list(LAYOUTS))


def solve(problem, storage="dense", alphas=6):
    return problem.call(fit_path, storage=storage, alphas=alphas)


def mapped(path, change):
    return [Fit(change(f.coef), f.intercept, f.alpha, f.gap, f.converged, 0, None) for f in path]


@given(problems(), st.sampled_from(ROUTES))
def test_every_function_and_storage_gives_the_same_path(problem, route):
    assume(problem.moments_can_certify() or route.storage != "moments")
    assume(problem.moments_can_certify() or route.name != "cv_path")
    assert_same_fits(
        problem, route(problem, alphas=6, eps=0.01), problem.call(fit_path, alphas=6, eps=0.01)
    )


@given(problems(), layouts, seeds)
def test_permuting_rows_changes_nothing(problem, storage, seed):
    order = np.random.default_rng(seed).permutation(len(problem.y))
    assert_same_fits(problem, solve(problem.take(order), storage), solve(problem))


@given(problems(), layouts, seeds)
def test_permuting_columns_permutes_the_coefficients(problem, storage, seed):
    order = np.random.default_rng(seed).permutation(problem.X.shape[1])
    permuted = problem.columns(order)
    expected = mapped(solve(problem), lambda coef: coef[order])
    assert_same_fits(permuted, solve(permuted, storage), expected)


@given(problems(), layouts, st.integers(-200, 200))
def test_rescaling_y_by_a_power_of_two_rescales_a_lasso_exactly(problem, storage, exponent):
    problem, unit = problem.but(l1_ratio=1), 2.0**exponent
    bounds = problem.bounds and tuple(unit * side for side in problem.bounds)
    path = solve(problem, storage)
    scaled = solve(problem.but(y=unit * problem.y, bounds=bounds), storage, unit * path.alphas)
    assert_array_equal(scaled.coef, unit * path.coef)
    assert_allclose(scaled.gap, unit**2 * path.gap, rtol=0, atol=1e-300)


@given(problems(), layouts)
def test_negating_y_and_the_bounds_negates_the_coefficients(problem, storage):
    bounds = problem.bounds and (-problem.bounds[1], -problem.bounds[0])
    negated = solve(problem.but(y=-problem.y, bounds=bounds), storage)
    assert_same_fits(problem, mapped(negated, np.negative), solve(problem))


@given(problems(), layouts, seeds)
def test_with_an_intercept_shifting_columns_changes_nothing_else(problem, storage, seed):
    # On a grid of 2⁻¹⁰, so that the shift is exact.
    problem = problem.but(X=np.round(problem.X * 1024) / 1024, fit_intercept=True)
    shifts = np.random.default_rng(seed).choice([0, 1, -1e3, 1e9], problem.X.shape[1])
    assert_same_fits(problem, solve(problem.but(X=problem.X + shifts), storage), solve(problem))


@given(problems(), layouts, st.sampled_from([1e-6, 3.0, 1e6]))
def test_multiplying_all_factors_divides_the_grid(problem, storage, factor):
    assume(problem.alpha_max() > 0)
    path, scaled = (
        solve(problem),
        solve(problem.but(penalty_factor=factor * problem.factors), storage),
    )
    assert_allclose(scaled.alphas * factor, path.alphas, rtol=1e-7)
    fits = mapped(scaled, np.asarray)
    for found in fits:
        found.alpha *= factor
    assert_same_fits(problem, fits, path)
