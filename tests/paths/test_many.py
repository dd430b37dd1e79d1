"""`fit_paths` and `fit_batch` are a loop over `fit_path`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import ConvergenceWarning, fit_batch, fit_path, fit_paths

from ..oracle import (
    LAYOUTS,
    STORAGES,
    assert_certified,
    assert_same_fits,
    data_sets,
    each_shape,
    each_storage,
    make_problem,
    problems,
    seeds,
    with_targets,
)


def assert_same_bits(paths, others):
    for path, other in zip(paths, others, strict=True):
        for name in "alphas", "coef", "intercept", "gap", "n_iter", "r2":
            assert_array_equal(getattr(path, name), getattr(other, name))


def stacks(count, n, p):
    rng = np.random.default_rng(0)
    Xs = rng.standard_normal((count, n, p))
    return Xs, Xs[:, :, :3].sum(axis=2) + rng.standard_normal((count, n))


@given(problems(), st.sampled_from(STORAGES), st.integers(1, 9), seeds)
def test_fit_paths_is_a_loop_over_targets(problem, storage, n_targets, seed):
    many = with_targets(problem, n_targets, seed)
    singles = [problem.but(y=y) for y in many.y.T]
    assume(storage != "moments" or all(single.moments_can_certify() for single in singles))
    paths = many.call(fit_paths, storage=storage, alphas=5)
    for single, path in zip(singles, paths, strict=True):
        assert_certified(single, path)
        assert_same_fits(single, path, single.call(fit_path, alphas=5))


@each_storage
@pytest.mark.parametrize("shape", [(61, 9), (23, 75), (120, 200)], ids=str)
@pytest.mark.parametrize("options", [{"relax": 0.5}, {"max_features": 4}, {"alphas": [0.3, 3]}])
def test_one_target_leaves_nothing_behind_for_the_next(storage, shape, options):
    many = with_targets(make_problem(*shape, bounds=(-1, 2)), 40)
    many.y[:, 4], many.y[:, 9] = 0.1, 1e9 * many.y[:, 9]
    options = {"alphas": 8, "eps": 0.05, "tol": 1e-10, "storage": storage} | options
    for y, path in zip(many.y.T, many.call(fit_paths, **options), strict=True):
        expected = many.but(y=y).call(fit_path, **options)
        assert_allclose(path.alphas, expected.alphas)
        assert_allclose(path.coef, expected.coef, atol=1e-5)


@pytest.mark.usefixtures("stay_sparse")
@given(
    st.lists(st.tuples(data_sets(), st.sampled_from(list(LAYOUTS))), min_size=1, max_size=5),
    st.sampled_from([{}, {"l1_ratio": 0.5, "standardize": True}, {"bounds": (0, 1)}]),
    st.booleans(),
)
def test_fit_batch_is_a_loop_over_problems_of_any_shapes(batch, options, weighted):
    Xs, ys = [LAYOUTS[storage](item.X) for item, storage in batch], [item.y for item, _ in batch]
    weights = [1.0 - np.arange(len(y)) % 3 / 2 for y in ys] if weighted else None
    paths = fit_batch(Xs, ys, sample_weight=weights, alphas=5, **options)
    assert len(paths) == len(batch)
    for b, (problem, _) in enumerate(batch):
        problem = problem.but(sample_weight=weights and weights[b], **options)
        assert_certified(problem, paths[b])
        assert_same_fits(problem, paths[b], problem.call(fit_path, alphas=5))


@each_shape
@pytest.mark.parametrize(
    "container",
    [np.asarray, np.asfortranarray, np.float32, np.int8, list, iter, np.ndarray.tolist],
)
def test_fit_batch_takes_stacks(shape, container):
    Xs, ys = (np.round(8 * stack) for stack in stacks(7, *shape))
    weights = np.abs(ys)
    for given_weights in None, container(weights):
        paths = fit_batch(container(Xs), container(ys), sample_weight=given_weights, alphas=5)
        for X, y, s, path in zip(Xs, ys, weights, paths, strict=True):
            expected = fit_path(X, y, sample_weight=None if given_weights is None else s, alphas=5)
            assert_allclose(path.coef, expected.coef, atol=1e-9)


@each_storage
@pytest.mark.parametrize("shape", [(61, 9), (40, 300), (9000, 60)], ids=str)
@pytest.mark.usefixtures("four_cores")
def test_fit_paths_gives_the_same_bits_for_any_n_jobs(storage, shape):
    many = with_targets(make_problem(*shape, density=0.5), 30)
    serial = many.call(fit_paths, storage=storage, alphas=10, n_jobs=1)
    for n_jobs in None, 3, -1:
        assert_same_bits(many.call(fit_paths, storage=storage, alphas=10, n_jobs=n_jobs), serial)


@each_shape
@pytest.mark.usefixtures("four_cores")
def test_fit_batch_gives_the_same_bits_for_any_n_jobs(shape):
    Xs, ys = stacks(50, *shape)
    serial = fit_batch(Xs, ys, alphas=10, n_jobs=1)
    for n_jobs in None, 3, -1:
        assert_same_bits(fit_batch(Xs, ys, alphas=10, n_jobs=n_jobs), serial)


def test_the_result_is_a_sequence_with_padded_grids():
    Xs, ys = stacks(70, 20, 6)
    Xs[:30:7] *= 100  # these pass max_features at once
    options = {"alphas": np.geomspace(3, 0.01, 9), "max_features": 3}
    paths = fit_batch(Xs, ys, **options)
    expected = [fit_path(X, y, **options) for X, y in zip(Xs, ys, strict=True)]
    assert_same_bits(paths, expected)
    assert_same_bits(paths[-3:10:-4], expected[-3:10:-4])
    assert_same_bits(pickle.loads(pickle.dumps(paths)), expected)
    assert paths.lengths.tolist() == [len(path) for path in expected] and 0 in paths.lengths
    for grid, path in zip(paths.alphas, expected, strict=True):
        assert_array_equal(grid[: len(path)], path.alphas)
        assert np.isnan(grid[len(path) :]).all()
    assert repr(paths) == "ElasticNetPaths(70 paths, 70 converged)"
    with pytest.raises(IndexError):
        paths[70]


def test_one_warning_covers_all_problems_and_converged_says_which():
    Xs, ys = stacks(40, 20, 30)
    easy = np.arange(40) % 3 == 0
    ys[easy] = 1
    with pytest.warns(ConvergenceWarning) as caught:
        paths = fit_batch(Xs, ys, alphas=[0.01], max_iter=1)
    assert len(caught) == 1
    assert_array_equal(paths.converged, easy)


def test_a_bad_target_is_named():
    many = with_targets(make_problem(10, 3), 6)
    many.y[2, 4] = np.nan
    with pytest.raises(ValueError, match=r"Y holds NaN.* column 4, row 2"):
        many.call(fit_paths)


@pytest.mark.parametrize("container", [np.asarray, list])
@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        (0, np.nan, "X holds NaN"),
        (0, 1e200, "X holds .* too large"),
        (1, np.inf, "y holds infinity"),
        (2, -1, "sample_weight is negative"),
    ],
)
def test_a_bad_value_in_a_batch_names_its_problem(container, argument, value, message):
    arrays = *stacks(9, 10, 3), np.ones((9, 10))
    arrays[argument][5, 2] = value
    Xs, ys, weights = map(container, arrays)
    with pytest.raises(ValueError, match=f"problem 5 .*{message}"):
        fit_batch(Xs, ys, sample_weight=weights if argument == 2 else None)


X, y = np.eye(3), np.arange(3.0)


@pytest.mark.parametrize(
    ("Xs", "ys", "options", "message"),
    [
        ([], [], {}, "Xs has no problems"),
        ([X, X], [y], {}, "Xs has 2 problems, but ys has 1"),
        ([X, X], [y, y[:2]], {}, "problem 1 .* X has 3 rows, but y has 2"),
        ([X, X], [y, X], {}, "problem 1 .* fit_paths"),
        ([X, X[:, :0]], [y, y], {}, "problem 1 .* no columns"),
        (X, y, {}, "problem 0 .* X must be 2-D"),
        (pd.DataFrame(X), y, {}, "problem 0 .* X must be 2-D"),
        (scipy.sparse.csr_array(X), y, {}, "Xs must have an item for each problem"),
        ([X] * 3, [y] * 3, {"sample_weight": 1 + y}, "sample_weight must have a value for each"),
        ([X, X], [y, y], {"sample_weight": [y, 0 * y]}, "problem 1 .* zero for every row"),
        ([X, X[:, :2]], [y, y], {"penalty_factor": y}, "penalty_factor .* problem 1 has 2"),
        ([X, X[:, :2]], [y, y], {"bounds": (0, y)}, "bounds .* problem 1 has 2"),
    ],
)
def test_a_misshapen_batch_is_refused(Xs, ys, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_batch(Xs, ys, **options)
