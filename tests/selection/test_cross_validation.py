"""Cross-validation equals folds fitted by hand, and held-out rows leak into none of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.linear_model import ElasticNetCV, LassoCV

from fastreg import cv_path, cv_paths, fit_path

from ..oracle import (
    LAYOUTS,
    Problem,
    assert_certified,
    each_layout,
    each_shape,
    make_problem,
    problems,
    with_targets,
)

TIGHT = {"alphas": 8, "tol": 1e-11}


def errors_by_hand(problem, pairs, alphas, **options):
    errors = []
    for train, test in pairs:
        path = problem.take(train).call(fit_path, alphas=alphas, tol=1e-11, **options)
        test = problem.take(test)
        errors.append(test.shares @ (test.X @ path.coef.T + path.intercept - test.y[:, None]) ** 2)
    return np.array(errors)


def k_fold(problem, n_folds, seed=0):
    rows = np.flatnonzero(problem.shares)
    splitter = model_selection.KFold(n_folds, shuffle=True, random_state=seed)
    return [(rows[train], rows[test]) for train, test in splitter.split(rows)]


@given(problems(rows=(12, 60)), st.sampled_from(list(LAYOUTS)), st.integers(2, 4))
def test_any_mix_of_options_agrees_with_folds_by_hand(problem, storage, n_folds):
    # Held-out errors are unique only where the coefficients are.
    problem = problem.but(
        l1_ratio=min(problem.l1_ratio, 0.9),
        penalty_factor=np.maximum(problem.factors, 0.01),
        sample_weight=None if problem.sample_weight is None else problem.sample_weight + 0.1,
    )
    result = problem.call(cv_path, storage=storage, cv=n_folds, eps=0.05, **TIGHT)
    assert_certified(problem, result.path, TIGHT["tol"])
    expected = errors_by_hand(problem, k_fold(problem, n_folds), result.alphas)
    assert_allclose(result.mse, expected, rtol=1e-3, atol=1e-9 * problem.null_objective)


GROUPS = np.arange(48) // 4
SPLITTERS = [
    model_selection.KFold(3),
    model_selection.LeaveOneOut(),
    model_selection.ShuffleSplit(3, test_size=7, train_size=30, random_state=0),
    model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    model_selection.TimeSeriesSplit(3, gap=2),
    model_selection.GroupKFold(4),
    model_selection.PredefinedSplit(GROUPS % 3 - 1),
]


@each_layout
@pytest.mark.parametrize("p", [6, 70])
@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda splitter: type(splitter).__name__)
def test_splitters_and_their_pairs(storage, p, splitter):
    problem = make_problem(48, p, standardize=True, sample_weight=np.linspace(1, 5, 48))
    groups = GROUPS if isinstance(splitter, model_selection.GroupKFold) else None
    pairs = list(splitter.split(problem.X, groups=groups))
    result = problem.call(cv_path, storage=storage, cv=splitter, groups=groups, **TIGHT)
    assert_allclose(result.mse, errors_by_hand(problem, pairs, result.alphas), rtol=1e-6)
    assert_array_equal(
        problem.call(cv_path, storage=storage, cv=iter(pairs), **TIGHT).mse, result.mse
    )


@each_layout
@each_shape
@pytest.mark.parametrize("weighted", [False, True])
def test_pairs_may_repeat_rows_in_any_order_or_be_masks(storage, shape, weighted):
    n = shape[0]
    problem = make_problem(*shape, sample_weight=np.linspace(1, 5, n) if weighted else None)
    draws, mask = np.random.default_rng(0).integers(n, size=(2, n)), np.arange(n) % 3 > 0
    pairs = [draws, (mask, ~mask), (np.arange(n)[::-1], [4, 4, 0])]
    result = problem.call(cv_path, storage=storage, cv=pairs, **TIGHT)
    assert_allclose(result.mse, errors_by_hand(problem, pairs, result.alphas), rtol=1e-6)


@each_layout
@each_shape
@pytest.mark.parametrize(("peer", "options"), [(LassoCV, {}), (ElasticNetCV, {"l1_ratio": 0.5})])
def test_agreement_with_scikit_learn(storage, shape, peer, options):
    problem = make_problem(*shape, **options)
    ours = problem.call(cv_path, storage=storage, cv=4, shuffle=False, eps=0.01, **TIGHT)
    theirs = peer(cv=4, alphas=8, eps=0.01, tol=1e-12, max_iter=10**6, **options)
    theirs.fit(problem.X, problem.y)
    assert_allclose(ours.mse, theirs.mse_path_.T, rtol=1e-5)
    assert ours.alpha_min == pytest.approx(theirs.alpha_)
    assert_allclose(ours.best.coef, theirs.coef_, atol=1e-5)


@each_layout
@each_shape
def test_folds_are_relaxed_and_max_features_cuts_only_the_grid(storage, shape):
    problem = make_problem(*shape)
    result = problem.call(cv_path, storage=storage, cv=3, relax=0.5, max_features=4, **TIGHT)
    assert_allclose(result.alphas, problem.call(fit_path, max_features=4, **TIGHT).alphas)
    expected = errors_by_hand(problem, k_fold(problem, 3), result.alphas, relax=0.5)
    assert_allclose(result.mse, expected, rtol=1e-6)
    with pytest.raises(ValueError, match="max_features"):
        problem.call(cv_path, storage=storage, alphas=[1e-3], max_features=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_summaries_follow_their_definitions(seed):
    result = make_problem(60, 20, seed, noise=4).call(cv_path, cv=5)
    mean, error = result.mse.mean(axis=0), result.mse.std(axis=0, ddof=1) / np.sqrt(5)
    assert_allclose([result.mse_mean, result.mse_se], [mean, error])
    assert_array_equal(result.to_frame(), np.c_[result.alphas, result.mse_mean, result.mse_se])
    least = np.argmin(mean)
    first = np.flatnonzero(mean <= mean[least] + error[least])[0]
    assert result.alpha_1se == result.alphas[first] >= result.alphas[least] == result.alpha_min
    assert_array_equal([result.best.coef, result.best_1se.coef], result.path.coef[[least, first]])
    assert repr(result).startswith("CrossValidation(5 folds, 100 alphas, alpha_min=")


def test_one_fold_has_no_standard_error():
    result = make_problem(30, 4).call(cv_path, cv=[(range(20), range(20, 30))])
    assert np.isnan(result.mse_se).all()
    assert result.alpha_1se == result.alpha_min


def test_random_state_decides_the_folds():
    problem = make_problem(30, 4)
    result = problem.call(cv_path, cv=3, random_state=7, **TIGHT)
    assert_allclose(result.mse, errors_by_hand(problem, k_fold(problem, 3, 7), result.alphas))
    first, second = (
        problem.call(cv_path, cv=3, random_state=np.random.default_rng(1), **TIGHT) for _ in "ab"
    )
    assert_array_equal(first.mse, second.mse)
    assert not np.allclose(first.mse, result.mse)


@each_shape
@pytest.mark.parametrize("shuffle", [True, False])
def test_a_number_of_folds_keeps_groups_whole(shape, shuffle):
    problem, groups = make_problem(*shape), np.resize(list("abcab"), shape[0])
    result = problem.call(cv_path, cv=3, groups=groups, shuffle=shuffle, **TIGHT)
    pairs = [(groups != label, groups == label) for label in "abc"]
    expected = errors_by_hand(problem, pairs, result.alphas)
    assert_allclose(np.sort(result.mse, axis=0), np.sort(expected, axis=0), rtol=1e-6)


@each_layout
@each_shape
def test_zero_weights_delete_rows(storage, shape):
    problem = make_problem(*shape, standardize=True, sample_weight=np.arange(shape[0]) % 3)
    problem.X[::3], problem.y[::3] = 1e100, 1e100
    results = [
        given.call(cv_path, storage=storage, cv=4, **TIGHT)
        for given in (problem, problem.take(problem.shares > 0))
    ]
    assert_allclose(results[0].mse, results[1].mse, rtol=1e-6)


@each_layout
@each_shape
@pytest.mark.parametrize("function", [cv_path, cv_paths])
@pytest.mark.parametrize("partition", [True, False])
@pytest.mark.parametrize("oddity", ["huge x", "huge y", "only variation"])
def test_nothing_leaks_from_rows_that_a_fold_does_not_train_on(
    storage, shape, function, partition, oddity
):
    problem = make_problem(*shape, standardize=True)
    pairs = list(model_selection.KFold(3).split(problem.X))
    if oddity == "huge x":
        problem.X[0, 1] = 1e9
    elif oddity == "huge y":
        problem.y[0] = 1e9
    else:
        problem.X[3:, 1] = 0.1
    if not partition:
        pairs = [(pairs[0][0], pairs[0][1][3:])]
    result = problem.call(function, storage=storage, cv=pairs, alphas=[1, 0.1], tol=1e-11)
    expected = errors_by_hand(problem, pairs[:1], [1, 0.1])
    assert_allclose(result.mse.reshape(-1, 2)[:1], expected, rtol=1e-7)


@each_layout
def test_tiny_held_out_errors_keep_their_digits(storage):
    problem = make_problem(90, 4, noise=1e-7)
    result = problem.call(cv_path, storage=storage, cv=3, alphas=[0.0])
    assert_allclose(result.mse, errors_by_hand(problem, k_fold(problem, 3), [0.0]), rtol=1e-4)


@each_layout
@each_shape
@pytest.mark.parametrize("n_targets", [1, 3, 25])
@pytest.mark.parametrize("options", [{}, {"max_features": 3, "relax": 0.5}], ids=["plain", "cut"])
def test_cv_paths_is_a_loop_over_cv_path(storage, shape, n_targets, options):
    many = with_targets(make_problem(*shape, sample_weight=np.linspace(1, 2, shape[0])), n_targets)
    options = TIGHT | options | {"storage": storage, "cv": 3}
    result = many.call(cv_paths, **options)
    assert result.path is None and f"{n_targets} targets, 3 folds" in repr(result)
    for t, y in enumerate(many.y.T):
        single = many.but(y=y).call(cv_path, **options)
        for name in "alphas", "mse", "mse_mean", "mse_se":
            own, padding = np.split(getattr(result, name)[t], [len(single.alphas)], axis=-1)
            assert_allclose(own, getattr(single, name), rtol=1e-6)
            assert np.isnan(padding).all()
        for ours, theirs in (result.best, single.best), (result.best_1se, single.best_1se):
            assert ours.alpha[t] == pytest.approx(theirs.alpha)
            assert_allclose(ours.coef[t], theirs.coef, atol=1e-7)
    assert len(result.to_frame()) == np.isfinite(result.alphas).sum()


def assert_predicts_as_single_targets(many, new_rows, targets):
    """With two unpenalised columns, which every chosen fit must use."""
    many = many.but(penalty_factor=np.arange(many.X.shape[1]) > 1)
    options = {"cv": 3, "alphas": 10, "eps": 0.1, "tol": 1e-11}
    result = many.call(cv_paths, **options)
    assert result.best.sparse_coef.shape == (many.y.shape[1], many.X.shape[1])
    assert result.best_1se.coef[:, :2].all()
    assert np.all(result.alpha_1se >= result.alpha_min)
    expected = [many.but(y=many.y[:, t]).call(cv_path, **options).best for t in targets]
    assert_allclose(
        result.best.predict(new_rows)[:, targets].T,
        [single.predict(new_rows) for single in expected],
        atol=1e-4,
    )


@each_shape
def test_cv_paths_down_to_predictions(shape):
    many = with_targets(make_problem(*shape), 12)
    assert_predicts_as_single_targets(many, make_problem(5, shape[1], 1).X, range(12))


def test_cv_paths_on_yeast_down_to_predictions(data_folder):
    data = np.load(data_folder / "yeast_eqtl.npz")
    X = np.column_stack([np.random.default_rng(0).standard_normal((109, 2)), data["X"]])
    # Markers that repeat on a fold's training rows share their weight only under an L2 term.
    many = Problem(X[:100], data["Y"][:100, :100], l1_ratio=0.9)
    assert_predicts_as_single_targets(many, X[100:], range(0, 100, 20))


@each_layout
@pytest.mark.parametrize("shape", [(5000, 20), (40, 200)], ids=str)
@pytest.mark.usefixtures("four_cores")
def test_any_n_jobs_gives_the_same_errors(storage, shape):
    problem = make_problem(*shape)
    for function, given_problem in (cv_path, problem), (cv_paths, with_targets(problem, 20)):
        serial, threaded = (
            given_problem.call(function, storage=storage, cv=3, alphas=8, n_jobs=n_jobs)
            for n_jobs in (1, 4)
        )
        assert_array_equal(threaded.mse, serial.mse)
        assert_array_equal(threaded.best.coef, serial.best.coef)
