"""Constant, dependent and badly scaled data, and the ends of the grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import (
    ConvergenceWarning,
    alpha_max,
    cv_path,
    cv_paths,
    duality_gap,
    fit,
    fit_path,
    stability_selection,
)

from ..oracle import (
    Problem,
    assert_certified,
    assert_same_fits,
    each_layout,
    each_shape,
    each_storage,
    make_problem,
)
from ..routes import each_route, each_route_on_rows

each_weighting = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def with_weights(problem, weighted):
    weights = np.random.default_rng(1).lognormal(size=len(problem.y)) if weighted else None
    return problem.but(sample_weight=weights)


@each_route
@each_shape
@each_weighting
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_columns_are_as_if_absent(route, shape, weighted, standardize):
    problem = with_weights(make_problem(*shape, standardize=standardize), weighted)
    padded = problem.but(X=np.insert(problem.X, [0, 3, 3, 7], [0.1, 0, -1e9, 1], axis=1))
    path, expected = route(padded, eps=0.01), route(problem, eps=0.01)
    constant = np.ptp(padded.X, axis=0) == 0
    assert not path.coef[:, constant].any()
    assert_allclose(path.coef[:, ~constant], expected.coef, atol=1e-7)
    assert_allclose(path.intercept, expected.intercept, atol=1e-7)


@each_route
@each_shape
def test_a_column_that_varies_only_in_rows_of_zero_weight_is_constant(route, shape):
    problem = make_problem(*shape, standardize=True, sample_weight=np.arange(shape[0]) % 3)
    problem.X[problem.shares > 0, 2] = 0.1
    path = route(problem, alphas=[0.1, 0.0])
    assert not path.coef[:, 2].any()
    assert_certified(problem, path)


@each_route
@each_shape
def test_a_constant_column_is_used_where_there_is_no_intercept(route, shape):
    problem = make_problem(*shape, fit_intercept=False, standardize=True)
    problem.X[:, 0] = 10
    path = route(problem)
    assert path.coef[:, 0].any()
    assert_certified(problem, path)


NOTHING_TO_EXPLAIN = {
    "constant y": lambda problem: problem.but(y=np.full_like(problem.y, 0.1)),
    "zero y": lambda problem: problem.but(y=0 * problem.y),
    "one row": lambda problem: problem.take([0]),
    "constant X": lambda problem: problem.but(X=0 * problem.X + problem.X[0]),
    "zero X": lambda problem: problem.but(X=0 * problem.X),
    "all left out": lambda problem: problem.but(penalty_factor=np.inf),
    "all held at zero": lambda problem: problem.but(bounds=(0, 0)),
}


@each_route
@each_shape
@pytest.mark.parametrize("case", NOTHING_TO_EXPLAIN)
@pytest.mark.filterwarnings("error")
def test_with_nothing_to_explain_the_fit_is_the_mean(route, shape, case):
    for weighted, l1_ratio in (False, 1), (True, 0):
        problem = with_weights(make_problem(*shape, l1_ratio=l1_ratio), weighted)
        problem = NOTHING_TO_EXPLAIN[case](problem.but(standardize=weighted))
        path = route(problem)
        assert not path.coef.any()
        assert_allclose(path.intercept, problem.shares @ problem.y, rtol=1e-14)
        assert path.alphas[0] == 1 and np.all(np.diff(path.alphas) < 0) and path.alphas[-1] > 0
        assert np.isfinite([path.gap, path.r2]).all() and path.converged.all()
        assert problem.call(alpha_max, storage=route.storage) == 0


@each_layout
@each_shape
@pytest.mark.parametrize("case", sorted(NOTHING_TO_EXPLAIN.keys() - {"one row"}))
@pytest.mark.filterwarnings("error")
def test_with_nothing_to_explain_resampling_selects_nothing(storage, shape, case):
    problem = NOTHING_TO_EXPLAIN[case](make_problem(*shape))
    for function in cv_path, cv_paths:
        result = problem.call(function, storage=storage, cv=3, alphas=5)
        assert np.isfinite([result.mse_mean, result.mse_se]).all()
        assert not result.best.coef.any()
        assert result.alpha_1se == 1
    stability = problem.call(stability_selection, storage=storage, n_resamples=3, alphas=5)
    assert not stability.frequency.any()


@each_route
def test_one_column_is_soft_thresholded(route):
    problem = make_problem(20, 1)
    path = route(problem)
    x, y = problem.X[:, 0] - problem.X.mean(), problem.y
    pull = x @ y / 20
    assert path.coef.shape == (12, 1)
    assert_allclose(path.coef[:, 0], (pull - np.sign(pull) * path.alphas) / x.var(), atol=1e-12)


@each_storage
def test_one_target_given_as_a_column_gives_the_usual_shapes(storage):
    problem = make_problem(20, 4)
    column = problem.but(y=problem.y[:, None])
    path, expected = (given.call(fit_path, storage=storage) for given in (column, problem))
    assert_array_equal(path.coef, expected.coef, strict=True)
    assert column.call(fit, 0.1, storage=storage).predict(problem.X).shape == (20,)


def repeated(X):
    return np.column_stack([X, X[:, ::-1], -X[:, :3]])


def combined(X):
    return np.column_stack([X, X[:, :4] + X[:, 4:8], X.mean(axis=1)])


def one_hot(X):
    levels = [np.eye(4)[np.argsort(column) % 4] for column in X.T]
    return np.column_stack(levels)


def nearly_repeated(X):
    return np.column_stack([X, X + 1e-7 * np.random.default_rng(0).standard_normal(X.shape)])


@each_route
@each_shape
@pytest.mark.parametrize("l1_ratio", [1, 0.7])
@pytest.mark.parametrize("dependent", [repeated, combined, one_hot, nearly_repeated])
def test_dependent_columns_converge(route, shape, l1_ratio, dependent):
    problem = make_problem(*shape, l1_ratio=l1_ratio)
    problem = problem.but(X=dependent(problem.X))
    assert_certified(problem, route(problem, eps=1e-4))


@each_route
@pytest.mark.parametrize("n", [8, 64])
def test_exact_ties_enter_together(route, n):
    signs = np.array([[(-1.0) ** (i & j).bit_count() for j in range(1, n)] for i in range(n)])
    path = route(Problem(signs, signs.sum(axis=1)))
    assert_allclose(path.coef, np.outer(1 - path.alphas, np.ones(n - 1)), atol=1e-12)


@each_route
@each_shape
@pytest.mark.parametrize("l1_ratio", [0.999, 0.5, 0])
def test_equal_columns_get_equal_coefficients_under_any_l2_term(route, shape, l1_ratio):
    problem = make_problem(*shape, l1_ratio=l1_ratio)
    for tol in 1e-6, 1e-11:
        path = route(problem.but(X=np.tile(problem.X, 2)), tol=tol)
        first, second = np.hsplit(path.coef, 2)
        # Averaging each pair would lower the objective by this much, which the gap bounds.
        gain = path.alphas * (1 - l1_ratio) * np.sum((first - second) ** 2, axis=1) / 4
        assert first.any() and np.all(gain <= path.gap)
    assert_allclose(first, second, atol=1e-4 * np.abs(first).max())


@each_route
@each_shape
def test_coefficients_are_exactly_zero_down_to_alpha_max_and_no_further(route, shape):
    problem = make_problem(*shape, l1_ratio=0.8)
    top = problem.call(alpha_max)
    path = route(problem, alphas=[1e100, 2 * top, top, top * (1 - 1e-9)])
    assert path.n_nonzero.tolist() == [0, 0, 0, 1]
    assert not path.n_iter[:3].any()


@each_route
@each_shape
@pytest.mark.parametrize("dependent", [np.asarray, repeated, one_hot])
def test_alpha_zero_is_least_squares(route, shape, dependent):
    problem = make_problem(*shape)
    problem = problem.but(X=dependent(problem.X))
    path = route(problem, alphas=[1.0, 0.1, 0.0])
    assert_certified(problem, path)
    A, b = problem.weighted
    assert_allclose(A @ path.coef[-1], A @ np.linalg.lstsq(A, b)[0], atol=1e-3 * np.linalg.norm(b))


@each_route
@pytest.mark.parametrize("shape", [(12, 40), (23, 75), (90, 300)], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_wide_lasso_converges_far_down_with_a_support_within_the_rank(
    route, shape, fit_intercept
):
    problem = make_problem(*shape, fit_intercept=fit_intercept)
    path = route(problem, eps=1e-6, alphas=30)
    assert_certified(problem, path)
    assert path.n_nonzero.max() <= shape[0] - fit_intercept


@each_route
@each_shape
@each_weighting
def test_l1_ratio_zero_is_ridge(route, shape, weighted):
    problem = with_weights(make_problem(*shape, l1_ratio=0), weighted)
    path, (A, b) = route(problem, tol=1e-12), problem.weighted
    assert path.alphas[0] == pytest.approx(problem.but(l1_ratio=0.001).alpha_max())
    assert_certified(problem, path, 1e-12)
    for found in path:
        expected = np.linalg.solve(A.T @ A + found.alpha * np.eye(shape[1]), A.T @ b)
        assert_allclose(found.coef, expected, atol=1e-5)


def mixed_scales(X):
    return X * np.logspace(-8, 8, X.shape[1])


def timestamps(X):
    return 1.7e9 + 100 * X


@each_route
@each_shape
@each_weighting
@pytest.mark.parametrize("distort", [mixed_scales, timestamps])
def test_standardize_undoes_any_scale_and_shift(route, shape, weighted, distort):
    problem = with_weights(make_problem(*shape, standardize=True), weighted)
    distorted = problem.but(X=distort(problem.X))
    path, expected = route(distorted), route(problem)
    assert_allclose(path.alphas, expected.alphas, rtol=1e-7)
    assert_allclose(path.predict(distorted.X), expected.predict(problem.X), atol=1e-5)


@each_route_on_rows
@each_shape
@pytest.mark.parametrize("distort", [mixed_scales, timestamps])
def test_badly_scaled_columns_converge_without_standardize(route, shape, distort):
    problem = make_problem(*shape)
    problem = problem.but(X=distort(problem.X))
    assert_certified(problem, route(problem))


@each_route
@each_shape
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e140, 1), (1e-140, 1), (1, 1e140), (1, 1e-140), (1e100, 1e100)]
)
def test_extreme_units_change_nothing(route, shape, x_unit, y_unit):
    problem = make_problem(*shape)
    path = route(problem.but(X=problem.X * x_unit, y=problem.y * y_unit))
    assert_allclose(path.coef * x_unit / y_unit, route(problem).coef, atol=1e-7)


@each_route
@each_shape
def test_a_large_mean_of_y_changes_only_the_intercept(route, shape):
    problem = make_problem(*shape)
    problem = problem.but(y=problem.y + 1e12 - 1e12)
    assert_same_fits(problem, route(problem.but(y=problem.y + 1e12)), route(problem))


@each_route
@each_shape
@pytest.mark.parametrize("tol", [0, 1e-30])
def test_a_tol_out_of_reach_returns_soon_with_the_best_iterate(route, shape, tol):
    problem = make_problem(*shape)
    with pytest.warns(ConvergenceWarning, match="gap is .* raise tol") as caught:
        path = route(problem, tol=tol)
    assert len(caught) == 1
    assert not path.converged.all()
    assert path.n_iter.max() < 1000
    for found in path:
        assert max(found.gap, problem.gap(found.coef, found.alpha)) < 1e-11 * problem.null_objective


@each_route
@each_shape
def test_a_small_max_iter_gives_the_true_gap_and_one_warning(route, shape):
    problem = make_problem(*shape, correlation=0.9)
    with pytest.warns(ConvergenceWarning, match=r"gap is .* max_iter \(now 1\)") as caught:
        path = route(problem, alphas=[0.01, 0.001], max_iter=1)
    assert len(caught) == 1
    assert not path.converged[0]
    assert path.n_iter.max() == 1
    for rough, best in zip(path, route(problem, alphas=path.alphas), strict=True):
        objective = problem.profiled(rough.coef, rough.alpha)
        assert objective <= problem.null_objective
        assert objective - problem.profiled(best.coef, best.alpha) <= rough.gap
        expected = problem.call(duality_gap, rough.coef, rough.alpha)
        assert rough.gap == pytest.approx(expected, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("function", [fit_path, cv_path, cv_paths, stability_selection])
def test_the_warning_points_at_the_callers_line(function):
    problem = make_problem(30, 8)
    with pytest.warns(ConvergenceWarning) as caught:
        function(problem.X, problem.y, alphas=[1e-3], max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]
