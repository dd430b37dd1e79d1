"""Sparse data that is too large to make dense: the iterative solver, and wide decompositions."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import fastreg
from fastreg import fit_ridge, ridge_path
from fastreg._ridge import api as _ridge

from .. import ridge_oracle as oracle
from ..oracle import make_problem
from ..ridge_oracle import assert_close, call, each_shape


def fit_without_a_gram_matrix(problem, alpha, steps=2000):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_ridge, "memory_bytes", lambda: 0)
        patch.setattr(_ridge, "_MOST_STEPS", steps)
        return call(fit_ridge, problem, alpha, storage="sparse")


def random_rows(n, p, density):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((n, p), density=density, format="csr", random_state=random)
    return X, X @ random.normal(size=p) + random.normal(size=n) + 5


@given(oracle.ridge_problems(factors=True), st.sampled_from([0.0, 1e-3, 1.0, 1e4]))
def test_iterations_reach_the_optimum(problem, alpha):
    fit, best = fit_without_a_gram_matrix(problem, alpha), oracle.solve(problem, alpha)
    excess = oracle.objective(problem, fit.coef, alpha) - oracle.objective(problem, best, alpha)
    assert fit.converged
    assert excess <= fit.gap + oracle.total_weight(problem) * problem.rounding(best)
    if problem.penalty_factor is None:
        assert_close(fit.coef, best, 4)


@each_shape
@pytest.mark.parametrize("alpha", [0, 0.1, 10])
@pytest.mark.parametrize("steps", [1, 3])
def test_too_few_steps_give_a_true_gap_and_one_warning(shape, alpha, steps):
    problem = make_problem(*shape, density=0.5, penalty_factor=np.minimum(np.arange(shape[1]), 2))
    with pytest.warns(fastreg.ConvergenceWarning, match="raise alpha") as caught:
        fit = fit_without_a_gram_matrix(problem, alpha, steps)
    assert (len(caught), fit.converged, fit.n_iter) == (1, False, steps)
    best = oracle.objective(problem, oracle.solve(problem, alpha), alpha)
    assert 0 < oracle.objective(problem, fit.coef, alpha) - best <= fit.gap * (1 + 1e-12)


@each_shape
def test_iterations_for_several_targets(shape):
    problem = make_problem(*shape, density=0.5)
    Y = np.column_stack([problem.y, np.ones(shape[0]), problem.y**2])
    fit = fit_without_a_gram_matrix(problem.but(y=Y), [1, 2, 3])
    assert_close(fit.coef, [oracle.solve(problem.but(y=Y[:, t]), t + 1) for t in range(3)], 7)


@pytest.mark.parametrize("shape", [(100_000, 60_000), (60_000, 100_000)])
def test_neither_gram_matrix_fits(shape):
    X, y = random_rows(*shape, 3e-5)
    tracemalloc.start()
    fit = fit_ridge(X, y, 2.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 8 * (X.nnz + sum(shape))
    residual = y - fit.predict(X)
    assert abs(residual.mean()) < 1e-12
    assert_close(2.0 * fit.coef, X.T @ residual, 6)


def test_a_path_whose_gram_matrix_cannot_fit_is_refused():
    X = scipy.sparse.eye_array(2_000_000, format="csr")
    with pytest.raises(ValueError, match="Gram matrix"):
        ridge_path(X, np.ones(X.shape[0]))


def test_slow_iteration_gives_way_to_a_factorisation():
    X, y = random_rows(700, 600, 0.01)
    easy, hard = fit_ridge(X, y, 100.0), fit_ridge(X, y, 1e-6)
    assert easy.n_iter > hard.n_iter == 1
    for fit in (easy, hard):
        assert_close(fit.coef, fit_ridge(X.toarray(), y, fit.alpha).coef, 7)


def test_least_squares_on_many_one_hot_rows_is_the_group_means():
    random = np.random.default_rng(0)
    groups, y = random.integers(400, size=100_000), random.normal(size=100_000)
    fit = fit_ridge(scipy.sparse.eye_array(400, format="csr")[groups], y, 0)
    means = np.bincount(groups, y) / np.bincount(groups)
    assert_close([fit.intercept, *fit.coef], [means.mean(), *(means - means.mean())])


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("with_free", [False, True])
@pytest.mark.parametrize("large", [1, 1e9])
def test_wide_rows_that_repeat_beside_a_large_column(alpha, with_free, large):
    X, y = random_rows(30, 20_000, 0.02)
    X = X.toarray()
    X[:, 5] = large * np.random.default_rng(1).normal(3, 1, 30)
    X[:, 6] = np.arange(30)
    X[1] = X[0]
    factors = np.where(np.arange(20_000) == 6, 0, 1) if with_free else None
    sparse, dense = (
        fit_ridge(rows, y, alpha, penalty_factor=factors) for rows in (scipy.sparse.csc_array(X), X)
    )
    assert_close(sparse.coef * X.std(axis=0), dense.coef * X.std(axis=0))
    if not alpha:
        assert_close(sparse.predict(X), [y[:2].mean()] * 2 + [*y[2:]])
    if not with_free:
        paths = [ridge_path(rows, y, alphas=[alpha]) for rows in (scipy.sparse.csc_array(X), X)]
        assert_close(paths[0].loo, paths[1].loo, 7)
