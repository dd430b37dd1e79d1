"""Stability selection counts the supports of paths on halves of the rows."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import fit_path, stability_selection

from ..oracle import each_layout, each_shape, make_problem


def supports_of_every_half(problem, alphas):
    rows = np.flatnonzero(problem.shares)
    halves = itertools.combinations(rows, len(rows) // 2)
    return np.array([problem.take(list(h)).call(fit_path, alphas=alphas).coef != 0 for h in halves])


@each_layout
@pytest.mark.parametrize("p", [4, 60])
@pytest.mark.slow_except("4-dense", "60-column-major", "60-sparse")
def test_frequencies_estimate_the_share_of_all_halves(storage, p):
    weights = np.array([1, 2, 0, 1, 3, 1, 1, 2, 1, 1])
    problem = make_problem(10, p, standardize=True, sample_weight=weights)
    result = problem.call(stability_selection, storage=storage, n_resamples=1000, alphas=4, eps=0.1)
    assert_allclose(result.alphas, problem.call(fit_path, alphas=4, eps=0.1).alphas)
    supports = supports_of_every_half(problem, result.alphas)
    assert_allclose(result.frequency, supports.mean(axis=0), atol=0.07)  # 4.4 standard errors
    one = problem.call(stability_selection, storage=storage, n_resamples=1, alphas=result.alphas)
    assert (supports == one.frequency).all(axis=(1, 2)).any()


@each_layout
def test_the_true_columns_are_selected(storage):
    problem = make_problem(120, 300, correlation=0, signals=0)
    problem = problem.but(y=problem.y + problem.X[:, [7, 50, 299]] @ [2, -2, 2])
    result = problem.call(stability_selection, storage=storage, n_resamples=20, eps=0.3, alphas=5)
    assert result.selected(0.9).tolist() == [7, 50, 299]
    assert len(result.selected(0)) == 300
    assert repr(result) == "Stability(5 alphas, 300 features)"
    with pytest.raises(ValueError, match="threshold"):
        result.selected(60)


@each_shape
def test_factors_force_columns_in_and_out(shape):
    factors = np.concatenate([[0, np.inf], np.ones(shape[1] - 2)])
    problem = make_problem(*shape, penalty_factor=factors)
    result = problem.call(stability_selection, n_resamples=5, max_features=3)
    assert_allclose(result.alphas, problem.call(fit_path, max_features=3).alphas)
    assert np.all(result.frequency[:, :2] == [1, 0])


@each_layout
@each_shape
@pytest.mark.usefixtures("four_cores")
def test_only_the_seed_and_the_rows_of_positive_weight_matter(storage, shape):
    problem = make_problem(*shape, sample_weight=np.arange(shape[0]) % 4)

    def frequency(problem, **options):
        options |= {"storage": storage, "n_resamples": 9, "alphas": 6}
        return problem.call(stability_selection, **options).frequency

    expected = frequency(problem, n_jobs=1)
    assert_array_equal(frequency(problem, n_jobs=4), expected)
    assert_array_equal(frequency(problem.take(problem.shares > 0)), expected)
    assert not np.array_equal(frequency(problem, random_state=1), expected)


def test_one_row_has_no_half():
    with pytest.raises(ValueError, match="at least 2 rows"):
        stability_selection([[1.0]], [1.0])


@pytest.mark.parametrize(
    "options",
    [{}, {"bounds": (0, None)}, {"feature_groups": np.arange(600)[::-1] // 3, "max_features": 4}],
    ids=lambda options: ", ".join(options),
)
def test_empty_columns_change_nothing(options):
    random = np.random.default_rng(0)
    X = np.zeros((40, 600))
    X[:, 7::100] = random.standard_normal((40, 6))
    y = X[:, 107] - X[:, 507] + 0.3 * random.standard_normal(40)
    sparse, dense = (
        stability_selection(own, y, n_resamples=5, alphas=8, **options)
        for own in (scipy.sparse.csr_array(X), X)
    )
    assert_allclose(sparse.alphas, dense.alphas)
    assert_array_equal(sparse.frequency, dense.frequency)
    assert sparse.expected_false(0.9) == dense.expected_false(0.9)
