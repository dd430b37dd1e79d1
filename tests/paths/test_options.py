"""What each option of a path means."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import alpha_max, duality_gap, fit, fit_path

from ..oracle import (
    LAYOUTS,
    Problem,
    assert_certified,
    assert_same_fits,
    each_layout,
    each_shape,
    each_storage,
    make_problem,
    problems,
    seeds,
)
from ..routes import each_route, each_route_on_rows

layouts = st.sampled_from(list(LAYOUTS))


@each_route
@pytest.mark.parametrize(
    ("shape", "eps", "last"), [((9, 9), None, 1e-3), ((9, 10), None, 1e-2), ((9, 10), 0.2, 0.2)]
)
def test_the_default_grid_is_log_spaced_from_alpha_max(route, shape, eps, last):
    problem = make_problem(*shape)
    expected = problem.alpha_max() * np.geomspace(1, last, 7)
    assert_allclose(route(problem, alphas=7, eps=eps).alphas, expected, rtol=1e-12)


@each_route
@each_shape
def test_unsorted_and_repeated_alphas_are_each_solved_in_falling_order(route, shape):
    problem, alphas = make_problem(*shape), np.array([0.1, 2, 0.1, 0.01, 50, 2, 0.1])
    path = route(problem, alphas=alphas)
    assert path.alphas.tolist() == [50, 2, 2, 0.1, 0.1, 0.1, 0.01]
    assert alphas[0] == 0.1
    assert_certified(problem, path)


@each_route
@each_shape
@pytest.mark.parametrize("standardize", [False, True])
def test_integer_weights_repeat_rows(route, shape, standardize):
    problem = make_problem(*shape, l1_ratio=0.8, standardize=standardize)
    counts = np.arange(shape[0]) % 4
    path = route(problem.but(sample_weight=counts), eps=0.01)
    expected = route(problem.take(np.repeat(np.arange(shape[0]), counts)), eps=0.01)
    assert_same_fits(problem.but(sample_weight=counts), path, expected)
    assert_allclose(path.r2, expected.r2, atol=1e-6)


@each_route
@pytest.mark.parametrize("shape", [(61, 9), (23, 75), (30, 20)], ids=str)
def test_zero_weights_delete_rows_whatever_they_hold(route, shape):
    problem = make_problem(*shape, standardize=True, sample_weight=np.arange(shape[0]) % 2)
    problem.X[::2], problem.y[::2] = 1e100, -1e100
    kept = problem.take(slice(1, None, 2)).but(sample_weight=None)
    path = route(problem)
    assert_same_fits(kept, path, route(kept))
    assert_certified(kept, path)


@each_route
@each_shape
@pytest.mark.parametrize("unit", [1000, 1e140, 1e-300])
def test_only_the_ratios_of_weights_matter(route, shape, unit):
    problem = make_problem(*shape, l1_ratio=0.5, sample_weight=np.linspace(1, 9, shape[0]))
    scaled = problem.but(sample_weight=unit * problem.sample_weight)
    assert_same_fits(problem, route(scaled), route(problem))


@each_route_on_rows
@each_shape
def test_weights_may_span_many_orders_of_magnitude(route, shape):
    problem = make_problem(*shape, standardize=True, sample_weight=np.logspace(-12, 12, shape[0]))
    assert_certified(problem, route(problem))


@each_route_on_rows
@each_shape
@pytest.mark.parametrize("size", [1e4, 1e8])
def test_an_unpenalised_column_that_explains_nearly_all_costs_no_accuracy(route, shape, size):
    problem = make_problem(*shape, penalty_factor=np.arange(shape[1]) > 0)
    path = route(problem.but(y=problem.y + size * problem.X[:, 0]))
    expected = route(problem)
    assert_allclose(path.alphas, expected.alphas, rtol=1e-6)
    assert_allclose(path.coef[:, 1:], expected.coef[:, 1:], atol=1e-5)


@each_route
@each_shape
def test_unpenalised_columns_are_fitted_at_alpha_max_already(route, shape):
    problem = make_problem(*shape, penalty_factor=np.arange(shape[1]) > 1)
    first = route(problem)[0]
    expected = np.linalg.lstsq(np.insert(problem.X[:, :2], 0, 1, axis=1), problem.y)[0]
    assert_allclose([first.intercept, *first.coef[:2]], expected)
    assert not first.coef[2:].any()


@each_route
def test_with_all_factors_zero_every_point_is_least_squares(route):
    problem = make_problem(61, 9, penalty_factor=np.zeros(9))
    expected = np.linalg.lstsq(*problem.weighted)[0]
    assert_allclose(route(problem).coef, np.tile(expected, (12, 1)), atol=1e-10)


@each_layout
@pytest.mark.parametrize("bounds", [None, (0, np.inf), (-0.3, 0.3)], ids=str)
def test_unpenalised_columns_that_explain_y_exactly_converge(storage, bounds):
    rng = np.random.default_rng(0)
    for _ in range(20):
        X, y = rng.standard_normal((10, 40)), rng.standard_normal(10)
        problem = Problem(X, y, penalty_factor=0, bounds=bounds)
        assert_certified(problem, [problem.call(fit, 1.0, storage=storage)])


@each_route
@pytest.mark.parametrize("shape", [(61, 9), (23, 75), (15, 20)], ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_an_infinite_factor_deletes_the_column(route, shape, l1_ratio):
    kept = np.arange(shape[1]) % 2 == 0
    problem = make_problem(*shape, l1_ratio=l1_ratio, penalty_factor=np.where(kept, 2, np.inf))
    path, expected = route(problem, tol=1e-12), route(problem.columns(kept), tol=1e-12)
    assert not path.coef[:, ~kept].any()
    assert_allclose(path.alphas, expected.alphas)
    assert_allclose(path.coef[:, kept], expected.coef, atol=1e-5)


@each_route
@each_shape
def test_bounds_are_met_exactly_on_the_callers_scale(route, shape):
    problem = make_problem(*shape, standardize=True, bounds=(-0.1, 0.3))
    path = route(problem.but(y=3 * (problem.X[:, 0] - problem.X[:, 1])), relax=0.3)
    assert (path.coef.min(), path.coef.max()) == (-0.1, 0.3)


@each_storage
def test_duality_gap_is_infinite_for_infeasible_coefficients(storage):
    problem = make_problem(10, 2)
    for options in {"bounds": (0, np.inf)}, {"penalty_factor": [1, np.inf]}:
        assert problem.call(duality_gap, [1, -1], 0.1, storage=storage, **options) == np.inf


@given(problems(), layouts, st.sampled_from([1e-3, 0.1, 1e2, 1e12]), seeds)
def test_any_coef_init_gives_the_same_solution(problem, storage, spread, seed):
    alphas = (problem.but(l1_ratio=1).alpha_max() or 1) * np.array([1.5, 0.2, 0.05])[seed % 3 :]
    cold = problem.call(fit_path, storage=storage, alphas=alphas)
    start = cold.coef[-1] + np.random.default_rng(seed).normal(0, spread, len(problem.norms))
    warm = problem.call(fit_path, storage=storage, alphas=alphas, coef_init=start)
    assert_certified(problem, warm)
    assert_same_fits(problem, warm, cold)


@each_storage
@pytest.mark.parametrize("shape", [(200, 60), (60, 400)], ids=str)
def test_starting_at_the_solution_saves_steps(storage, shape):
    problem = make_problem(*shape, correlation=0.8)
    cold = problem.call(fit, 0.01, storage=storage)
    warm = problem.call(fit, 0.01, storage=storage, coef_init=cold.coef)
    assert warm.n_iter < cold.n_iter / 2
    assert_same_fits(problem, [warm], [cold])


@each_route
@pytest.mark.parametrize("shape", [(61, 9), (40, 75)], ids=str)
@pytest.mark.parametrize("relax", [0.25, 1])
@pytest.mark.parametrize("bounds", [None, (-1, 0.7)], ids=str)
def test_relax_moves_towards_least_squares_on_the_support(route, shape, relax, bounds):
    problem = make_problem(*shape, standardize=True, bounds=bounds)
    plain, relaxed = route(problem, eps=0.03), route(problem, eps=0.03, relax=relax)
    expected = [w + relax * (problem.least_squares(w != 0) - w) for w in plain.coef]
    assert_allclose(relaxed.coef, expected, atol=1e-7)
    assert_allclose(relaxed.intercept, [problem.intercept(w) for w in relaxed.coef])
    assert_array_equal(relaxed.gap, plain.gap)


@given(problems(), layouts)
def test_full_relaxation_is_least_squares_on_any_support(problem, storage):
    plain, relaxed = (problem.call(fit_path, storage=storage, alphas=5, relax=r) for r in (0, 1))
    for support, found in zip(plain.coef != 0, relaxed.coef, strict=True):
        assert not found[~support].any()
        restricted = problem.but(penalty_factor=np.where(support, 1, np.inf))
        allowed = 1.01e-6 * problem.null_objective + 16 * problem.rounding(found)
        assert restricted.gap(found, 0.0) <= allowed


@each_route
@each_shape
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("relax", [0, 0.5])
def test_r2_describes_the_coefficients_returned(route, shape, fit_intercept, relax):
    weights = np.linspace(1, 3, shape[0])
    problem = make_problem(*shape, fit_intercept=fit_intercept, sample_weight=weights)
    path = route(problem, relax=relax)
    losses = np.array([problem.profiled(w, 0) for w in path.coef])
    assert_allclose(path.r2, 1 - losses / problem.null_objective, atol=1e-10)


@each_route
@each_shape
@pytest.mark.parametrize("most", [0, 1, 4, 1000])
def test_max_features_ends_the_path_before_it_is_passed(route, shape, most):
    problem = make_problem(*shape, penalty_factor=np.arange(shape[1]) > 1)
    whole, cut = route(problem, eps=0.01), route(problem, eps=0.01, max_features=most)
    counts = np.count_nonzero(whole.coef[:, 2:], axis=1)
    length = np.argmax(np.append(counts, np.inf) > most)
    assert_array_equal(cut.coef, whole.coef[:length])


@each_storage
def test_a_path_may_have_no_points(storage):
    problem = make_problem(20, 5)
    path = problem.call(fit_path, storage=storage, alphas=[1e-3], max_features=1, relax=1)
    assert len(path) == 0 and list(path) == []
    assert path.coef.shape == path.sparse_coef.shape == (0, 5)
    assert path.predict(problem.X).shape == (20, 0)
    assert "0 alphas" in repr(path)


@each_storage
def test_numpy_scalars_serve_as_options(storage):
    problem = make_problem(20, 5, l1_ratio=0.5, standardize=True)
    options = {"l1_ratio": np.float32(0.5), "standardize": np.True_, "storage": storage}
    path = problem.call(
        fit_path, alphas=np.int8(5), eps=np.array(0.25), max_iter=np.uint16(99), **options
    )
    assert_same_fits(problem, path, problem.call(fit_path, alphas=5, eps=0.25))
    assert problem.call(alpha_max, **options) == pytest.approx(problem.alpha_max(), rel=1e-12)


@each_route
def test_progress_draws_a_bar_to_its_end_and_only_on_request(route, capsys):
    problem = make_problem(30, 8)
    quiet = route(problem)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(route(problem, progress=True).coef, quiet.coef)
    assert "100%" in capsys.readouterr().err.split("\r")[-1]
