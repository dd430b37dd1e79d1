"""Targets with their own columns, rows and folds equal calls on copies of just those."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import StratifiedKFold

from fastreg import Genotypes, Moments, cv_path, cv_paths, fit_path, fit_paths

from ..models import STORAGES, outcomes

each_function = pytest.mark.parametrize("function", [fit_paths, cv_paths])
TIGHT = {"alphas": 6, "eps": 0.05, "tol": 1e-12}


def study(family="gaussian", n=60, p=24, n_targets=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)).astype(np.float32).astype(float)
    Y = [outcomes(family, X[:, [t % p]], random) for t in range(n_targets)]
    return X, np.array(Y, float).T


@pytest.mark.usefixtures("stay_sparse")
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(["gaussian", "binomial", "poisson"]))
def test_any_mix_equals_windows_copied_out_and_rows_dropped(seed, family):
    random, (X, Y) = np.random.default_rng(seed), study(family, seed=seed)
    grouped, windowed, gaps, weighted, shifted, factored = random.random(6) < 0.6
    groups = random.permutation(np.arange(24) // 2) if grouped else np.arange(24)
    factors = np.r_[0, random.choice([1, 2, np.inf], 23)] if factored else np.ones(24)
    windows = [np.flatnonzero(np.isin(groups, random.choice(12, 5))) for _ in range(4)]
    windows = [*windows[:3], windows[3] if grouped else slice(20, 3, -2)]
    Y[6:][gaps * random.random((54, 4)) > 0.8] = np.nan
    weights = random.uniform(1, 2, 60) if weighted else np.ones(60)
    offset = random.normal(size=(60, 4)) / 3 if shifted else None
    upper = np.full(24, np.inf) if grouped else random.choice([0.1, np.inf], 24)
    storage = STORAGES[random.choice(list(STORAGES))]
    shared = TIGHT | {"family": family, "l1_ratio": 0.8, "standardize": seed % 2 == 0}

    def by_column(own):
        labels = groups[own]
        options = {"penalty_factor": factors[list(dict.fromkeys(labels))]}
        return options | {
            "feature_groups": labels if grouped else None,
            "bounds": (-np.inf, upper[own]),
        }

    options = shared | by_column(slice(None)) | {"sample_weight": weights, "offset": offset}
    options |= {"columns": windows if windowed else None, "nan_policy": "omit"}
    paths, many = fit_paths(storage(X), Y, **options), cv_paths(storage(X), Y, cv=3, **options)
    for t, y in enumerate(Y.T):
        rows, own = ~np.isnan(y), np.arange(24)[windows[t] if windowed else slice(None)]
        own = np.union1d(own, np.flatnonzero(factors[groups] == 0))
        alone = shared | by_column(own) | {"sample_weight": weights[rows]}
        alone["offset"] = offset[rows, t] if shifted else None
        path, one = (
            fit_path(X[rows][:, own], y[rows], **alone),
            cv_path(X[rows][:, own], y[rows], cv=3, **alone),
        )
        assert_allclose(paths[t].alphas, path.alphas)
        assert_allclose(paths[t].coef[:, own], path.coef, atol=1e-4)
        assert_array_equal(paths[t].n_nonzero, np.count_nonzero(paths[t].coef[:, own], axis=1))
        assert paths[t].sparse_coef.has_sorted_indices
        assert_allclose(many.score[t], one.score, rtol=1e-4)
        assert_allclose(many.best.coef[t, own], one.best.coef, atol=1e-4)
        assert_allclose(many.best_1se.coef[t, own], one.best_1se.coef, atol=1e-4)
        assert_allclose(many.held_out[rows, t], one.held_out, rtol=1e-3, atol=1e-4)
        assert np.isnan(many.held_out[~rows, t]).all()
        assert many.r2[t] == pytest.approx(one.r2, abs=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("p", [3, 24])
@pytest.mark.parametrize("cv", [3, np.arange(60) % 3], ids=["count", "labels"])
def test_each_target_has_its_own_folds_grid_and_winner(family, p, cv):
    X, Y = study(family, p=p, n_targets=14)
    options = {"family": family, "cv": cv, "l1_ratio": [0.2, 0.9], "alphas": 12, "patience": 3}
    many = cv_paths(X, Y, random_state=np.random.default_rng(1), **options)
    for t in 0, 7, 13:
        one = cv_path(X, Y[:, t], random_state=np.random.default_rng(1), **options)
        for name in "alphas", "score", "mse", "l1_ratio", "r2", "alpha_1se":
            assert_allclose(getattr(many, name)[t], getattr(one, name), rtol=1e-3)
        assert_allclose(many.held_out[:, t], one.held_out, atol=1e-3)
        assert_allclose(many.search[t].tolist(), one.search.tolist(), rtol=1e-3)


def test_a_splitter_sees_each_targets_classes():
    X, Y = study("binomial")
    options = TIGHT | {"family": "binomial", "cv": StratifiedKFold(3)}
    expected = [cv_path(X, y, **options).score for y in (Y > 0.5).T]
    assert_array_equal(cv_paths(X, Y > 0.5, **options).score, expected)


def test_a_fold_without_a_targets_rows_keeps_its_place():
    (X, Y), labels = study(), np.arange(60) % 3
    Y[labels == 1, 2] = np.nan
    many = cv_paths(X, Y, cv=labels, nan_policy="omit", **TIGHT)
    one = cv_path(X, Y[:, 2], cv=labels, nan_policy="omit", **TIGHT)
    assert np.isnan(many.score[2, 1]).all()
    assert_allclose(many.score[2, ::2], one.score)
    assert_allclose(many.score_se[2], one.score_se)


def test_an_empty_window_gives_the_null_fit():
    X, Y = study(n_targets=2)
    paths = fit_paths(X, Y, columns=[[], slice(5, 5)])
    result = cv_paths(X, Y, columns=[[], slice(5, 5)])
    assert not paths[0].coef.any() and not result.best.coef.any() and not result.r2.any()
    assert_allclose([paths[1].intercept[-1], result.best.intercept[1]], Y[:, 1].mean())


@pytest.mark.usefixtures("four_cores")
@pytest.mark.parametrize("n_targets", [3, 70])
@pytest.mark.parametrize("own", [False, True])
def test_any_n_jobs_gives_the_same_bits(n_targets, own):
    X, Y = study(p=12, n_targets=n_targets)
    Y[own * np.arange(n_targets) % 60, np.arange(n_targets)] = np.nan
    columns = [slice(t % 6, t % 6 + 6) for t in range(n_targets)] if own else None
    options = {"columns": columns, "nan_policy": "omit", "alphas": 10}
    first, second = (cv_paths(X, Y, cv=3, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    for name in "score", "held_out", "r2":
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert_array_equal(first.best.coef, second.best.coef)
    first, second = (fit_paths(X, Y, n_jobs=n_jobs, **options) for n_jobs in (1, 4))
    assert_array_equal([path.coef for path in first], [path.coef for path in second])


@each_function
def test_memory_does_not_grow_with_the_columns_that_no_target_uses(function):
    X, Y = study(n_targets=30)
    p = 2_000_000
    wide = scipy.sparse.hstack([scipy.sparse.csc_array(X), scipy.sparse.csc_array((60, p))], "csc")
    tracemalloc.start()
    function(wide, Y, columns=[slice(0, 24)] * 30, alphas=5, n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * 8 * p


@each_function
@pytest.mark.parametrize("windowed", [False, True])
def test_the_bar_ends_at_its_total(function, windowed, capsys):
    X, Y = study(n_targets=9)
    columns = [slice(0, 12)] * 9 if windowed else None
    function(X, 1e8 * Y, l1_ratio=0.5, alphas=10, columns=columns, progress=True)
    assert capsys.readouterr().err.split("\r")[-1].startswith("100%")


@each_function
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": slice(3)}, "a slice or column numbers for each target"),
        ({"columns": [[0]] * 3}, "Y has 4 targets, but columns has 3"),
        ({"columns": [[0], [1], [24], [2]]}, r"target 2 \('c'\): columns holds a number outside"),
        ({"columns": [[0], [-1], [2], [2]]}, r"target 1 \('b'\): columns holds a number outside"),
        ({"columns": [0, 1, 2, 3]}, "target 0 .*a slice or a list"),
        ({"columns": [slice(0.5, 3)] * 4}, "target 0 .*columns has slice"),
        (
            {"columns": [slice(0, 3)] * 4, "feature_groups": np.arange(24) // 2},
            "whole feature_groups, but has 1 of the 2 columns of group 1",
        ),
    ],
)
def test_bad_columns(function, options, message):
    X, Y = study()
    with pytest.raises((TypeError, ValueError), match=message):
        function(X, pd.DataFrame(Y, columns=list("abcd")), **options)


@each_function
def test_bad_data_are_refused_by_name(function):
    X, Y = study()
    Y, columns = pd.DataFrame(Y, columns=list("abcd")), [[0], [1], [2], [9, 20]]
    with pytest.raises(TypeError, match="Moments"):
        cv_paths(Moments.from_data(X, Y), columns=columns)
    with pytest.raises(ValueError, match=r"target 3 \('d'\) of Y is missing in every row"):
        function(X, Y.assign(d=np.nan), nan_policy="omit")
    with pytest.raises(ValueError, match=r"target 1 \('b'\): cv asks for 10 folds"):
        cv_paths(X, Y.assign(b=Y.b[:5]), nan_policy="omit")
    X[7, 20] = np.nan
    with pytest.raises(ValueError, match=r"column 20, row 7"):
        function(X, Y, columns=columns)


@pytest.mark.parametrize("shape", [(103, 12), (40, 60)], ids=str)
@pytest.mark.parametrize("columns", [None, [slice(3, 10), [9, 11, 8]]])
def test_genotypes_equal_their_dense_matrix(shape, columns):
    random = np.random.default_rng(0)
    G = Genotypes(random.integers(-1, 3, shape), random.normal(size=(shape[0], 2)))[3:, 1:]
    X = G.to_numpy()
    Y = X[:, [5, 9]] + random.normal(size=(len(X), 2))
    options = TIGHT | {"columns": columns, "l1_ratio": 0.9}
    dense = options | {"penalty_factor": np.arange(X.shape[1]) > 0}
    assert_allclose(cv_paths(G, Y, **options).held_out, cv_paths(X, Y, **dense).held_out, atol=1e-4)
    assert_allclose(fit_paths(G, Y, **options)[1].coef, fit_paths(X, Y, **dense)[1].coef, atol=1e-4)


@each_function
@pytest.mark.parametrize("storage", [np.array, scipy.sparse.csr_array])
def test_a_missing_value_outside_every_window_is_refused(function, storage):
    X, Y = study(n_targets=2)
    X[7, 20] = np.nan
    with pytest.raises(ValueError, match=r"X holds NaN .* column 20, row 7"):
        function(storage(X), Y, columns=[[0], [1]])


def test_of_a_mapped_file_only_the_windows_are_checked(tmp_path):
    X, Y = study(n_targets=2)
    X[7, 20] = np.nan
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    paths = fit_paths(mapped, Y, columns=[[0], [1]], **TIGHT)
    assert_allclose(paths[1].coef[:, 1:2], fit_path(X[:, 1:2], Y[:, 1], **TIGHT).coef, atol=1e-9)
    with pytest.raises(ValueError, match=r"X holds NaN .* column 20, row 7"):
        fit_paths(mapped, Y, columns=[[0], [20]])
