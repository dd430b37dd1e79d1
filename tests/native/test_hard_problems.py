"""Real data sets, and random problems made hard in one way each."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fastreg import alpha_max, fit, fit_path

from ..oracle import LAYOUTS, Problem, assert_certified, each_layout, make_problem, problems, seeds


def magnitudes(rng, decades, size):
    return 10 ** rng.uniform(-decades, decades, size)


def column_scales(problem, rng, n, p):
    return problem.but(X=problem.X * magnitudes(rng, 8, p))


def uneven_weights(problem, rng, n, p):
    return problem.but(sample_weight=magnitudes(rng, 8, n))


def uneven_factors(problem, rng, n, p):
    return problem.but(penalty_factor=magnitudes(rng, 6, p))


def uneven_bounds(problem, rng, n, p):
    return problem.but(bounds=(-magnitudes(rng, 12, p), magnitudes(rng, 12, p)))


def half_unpenalised(problem, rng, n, p):
    return problem.but(penalty_factor=rng.integers(2, size=p))


def large_means_without_intercept(problem, rng, n, p):
    return problem.but(X=problem.X + 1e4, fit_intercept=False)


def all_ties(problem, rng, n, p):
    return problem.but(X=1.0 * (rng.random((n, p)) < 0.2), y=1.0 * rng.integers(2, size=n))


def nearly_pure_penalty(problem, rng, n, p):
    return problem.but(l1_ratio=rng.choice([1e-9, 1 - 1e-7, 1 - 1e-12]))


def smooth_columns(problem, rng, n, p):
    return problem.but(X=problem.X.cumsum(axis=1).cumsum(axis=1))


HARDSHIPS = [
    column_scales,
    uneven_weights,
    uneven_factors,
    uneven_bounds,
    half_unpenalised,
    large_means_without_intercept,
    all_ties,
    nearly_pure_penalty,
    smooth_columns,
]


@given(problems(), st.sampled_from(list(LAYOUTS)), st.sampled_from(HARDSHIPS), seeds)
def test_hard_problems_are_certified(problem, storage, harden, seed):
    problem = harden(problem, np.random.default_rng(seed), *problem.X.shape)
    assert_certified(problem, problem.call(fit_path, storage=storage, alphas=5, eps=1e-4))


@each_layout
@pytest.mark.parametrize("harden", [uneven_bounds, smooth_columns])
@pytest.mark.parametrize("shape", [(76, 221), (201, 122), (261, 253)], ids=str)
def test_one_leap_to_a_tiny_alpha_with_many_columns_at_their_bounds(storage, harden, shape):
    problem = make_problem(*shape, noise=10, bounds=(-0.5, 0.5))
    problem = harden(problem, np.random.default_rng(0), *shape)
    assert_certified(problem, [problem.call(fit, 1e-5 * problem.alpha_max(), storage=storage)])


@each_layout
@pytest.mark.parametrize("degree", [10, 12, 14])  # condition numbers from 1e7 to 1e10
def test_least_squares_on_a_polynomial_matches_an_orthogonal_basis(storage, degree):
    t = np.linspace(0, 1, 200)
    y = np.sin(9 * t) + 0.1 * np.random.default_rng(0).standard_normal(len(t))
    X = np.vander(t, degree + 1)[:, :-1]
    result = Problem(X, y).call(fit, 0.0, storage=storage)
    least = np.sum((y - np.polynomial.Legendre.fit(t, y, degree)(t)) ** 2)
    assert result.converged and result.n_iter < 200
    assert np.sum((y - result.predict(X)) ** 2) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("name", ["leukemia", "riboflavin", "gasoline", "california", "ames"])
@pytest.mark.parametrize(("l1_ratio", "standardize"), [(1, False), (1, True), (0.5, True)])
def test_real_data_is_certified(data_folder, name, l1_ratio, standardize):
    data = np.load(data_folder / f"{name}.npz")
    problem = Problem(data["X"], data["y"], l1_ratio, standardize=standardize)
    assert_certified(problem, list(problem.call(fit_path))[::11])


def test_real_sparse_data_is_certified(data_folder):
    data = np.load(data_folder / "we8there.npz")
    X = scipy.sparse.csc_array((data["data"], data["indices"], data["indptr"]), data["shape"])
    X, y = X[:2000], data["y"][:2000]
    path = fit_path(X, y, standardize=True)
    assert_certified(Problem(X.toarray(), y, standardize=True), list(path)[::33])


@each_layout
def test_columns_too_small_to_square_count_as_constant(storage):
    problem = make_problem(50, 300)
    problem.X[:, 1:] *= 1e-170
    result = problem.call(fit, 0.0, storage=storage)
    assert result.converged and result.n_iter < 20 and np.flatnonzero(result.coef).tolist() == [0]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("is_one_hot", [True, False])
def test_a_group_too_large_for_its_eigenvectors(family, is_one_hot):
    random = np.random.default_rng(0)
    n, width = 1500, 1250
    X = np.eye(width)[random.integers(width, size=n)]
    if not is_one_hot:
        X = random.standard_normal((n, width)) + random.standard_normal((n, 1))
    y = X @ random.standard_normal(width)
    y, groups = y if family == "gaussian" else 1.0 * (y > 0), np.arange(width) > 2
    alpha = alpha_max(X, y, family=family, feature_groups=groups) / 20
    result = fit(X, y, alpha, family=family, feature_groups=groups, tol=1e-12)
    w, correlation = result.coef[3:], X[:, 3:].T @ (y - result.predict(X)) / n
    slope = alpha * np.sqrt(width - 3) * w / np.linalg.norm(w)
    assert np.linalg.norm(correlation - slope) <= 1e-4 * np.linalg.norm(slope)
