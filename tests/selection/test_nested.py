"""`nested=True` against the plain double loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, ShuffleSplit

import fastreg
from fastreg import cv_path, cv_paths, fit_path

from ..models import ALL_FAMILIES, plain_model

TIGHT = {"tol": 1e-12}


def double_loop(model, labels, alphas, **options):
    """Each row's prediction, by a cross-validation that never saw its fold."""
    held_out = [None] * len(labels)
    for fold in np.unique(labels):
        train, test = model.take(labels != fold), model.take(labels == fold)
        inner = train.call(cv_path, cv=labels[labels != fold], alphas=alphas, **TIGHT | options)
        eta = test.link(inner.best.coef, inner.best.intercept)
        if model.family == "cox":
            means = np.exp(eta - train.shares @ train.link(inner.best.coef, 0))[:, 0]
        else:
            means = inner.best.predict(test.X, offset=test.offset)
        for row, mean in zip(np.flatnonzero(labels == fold), means, strict=True):
            held_out[row] = mean
    return np.array(held_out)


def assert_nested(model, n_folds=4, alphas=12, **options):
    labels = np.arange(len(model.X)) % n_folds
    alphas = model.call(fit_path, alphas=alphas, eps=0.03).alphas
    plain, nested = (
        model.call(cv_path, cv=labels, alphas=alphas, nested=own, **TIGHT | options)
        for own in (False, True)
    )
    expected = double_loop(model, labels, alphas, **options)
    assert_allclose(nested.held_out, expected, rtol=1e-4, atol=1e-5)
    for name in "score", "alpha_min", "alpha_1se", "search":
        assert_array_equal(getattr(nested, name), getattr(plain, name))
    assert_array_equal(nested.best.coef, plain.best.coef)
    return nested


@pytest.mark.parametrize("family", ALL_FAMILIES)
@pytest.mark.parametrize(("n", "p", "storage"), [(120, 6, "rows"), (48, 60, "csc")])
def test_every_family_equals_the_double_loop(family, n, p, storage):
    rng = np.random.default_rng(1)
    model = plain_model(family, n, p, storage=storage, l1_ratio=0.8, standardize=True)
    offset = rng.normal(size=model.targets.shape).squeeze() / 4
    assert_nested(model.but(sample_weight=rng.uniform(1, 3, n), offset=offset))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox"])
@pytest.mark.parametrize("patience", [None, 2])
@pytest.mark.parametrize("seed", range(3))
def test_each_fold_gets_its_own_combination_and_patience(family, patience, seed):
    model = plain_model(family, 100, 12, seed)
    assert_nested(model, 5, 20, l1_ratio=[0.3, 1], relax=[0, 0.5], patience=patience)


def test_a_default_grid_that_was_lengthened():
    model, labels = plain_model("gaussian", 120, 20, l1_ratio=0.5), np.arange(120) % 4
    model.y *= 1e6
    result = model.call(cv_path, cv=labels, alphas=30, nested=True, **TIGHT)
    assert result.alphas[-1] < 1e-5 * result.alphas[0]
    assert_allclose(result.held_out, double_loop(model, labels, result.alphas), atol=10)


def test_a_fold_may_need_an_alpha_beyond_the_calls_patience():
    for seed in range(12):
        assert_nested(plain_model("gaussian", 40, 30, seed), alphas=15, patience=1)


@pytest.mark.parametrize("n_folds", [3, 5, 7, 8])
def test_folds_that_are_solved_on_moments(n_folds):
    model = plain_model("gaussian", 2100, 30, feature_groups=np.arange(30) // 2)
    model.y += np.random.default_rng(0).normal(0, 10, 2100)
    result, labels = assert_nested(model, n_folds), np.arange(2100) % n_folds
    null = np.array([model.y[labels != fold].mean() for fold in range(n_folds)])[labels]
    errors = [np.sum((model.y - own) ** 2) for own in (result.held_out, null)]
    assert_allclose(result.r2, 1 - errors[0] / errors[1], rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "metric"), [("gaussian", "mae"), ("binomial", "auc"), ("cox", "concordance")]
)
def test_the_metric_chooses_within_too(family, metric):
    assert_nested(plain_model(family, 160, 10, seed=3), metric=metric)


@pytest.mark.parametrize("penalty", [fastreg.MCP(), fastreg.SparseGroup(0.5)])
def test_other_penalties(penalty):
    assert_nested(
        plain_model("gaussian", 100, 8, feature_groups=np.arange(8) // 2), penalty=penalty
    )


@pytest.mark.parametrize("patience", [None, 3])
@pytest.mark.parametrize("has_parts", [False, True])
def test_each_target_is_as_if_alone_on_any_threads(patience, has_parts, four_cores):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 20))
    Y = X[:, :6] * np.arange(6) / 3 + rng.normal(size=(60, 6))
    Y[:5, 1] = np.nan if has_parts else 0
    options = {"cv": 4, "alphas": 10, "l1_ratio": [0.5, 1], "patience": patience, "nested": True}
    options |= TIGHT | {"nan_policy": "omit"}
    columns = [slice(t, t + 12) if has_parts else slice(None) for t in range(6)]
    one, three = (
        cv_paths(X, Y, columns=columns if has_parts else None, n_jobs=own, **options)
        for own in (1, 3)
    )
    assert_array_equal(one.held_out, three.held_out)
    for t, own in enumerate(columns):
        alone = cv_path(X[:, own], Y[:, t], **options)
        assert_allclose(one.held_out[:, t], alone.held_out, atol=1e-5)
        assert_allclose(one.r2[t], alone.r2, atol=1e-6)


@pytest.mark.parametrize("patience", [None, 10])
def test_noise_explains_nothing(patience):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(60, 30)), rng.normal(size=(60, 150))
    options = {"cv": 5, "alphas": 20, "eps": 0.1, "patience": patience}
    plain, nested = (cv_paths(X, Y, nested=own, **options).r2 for own in (False, True))
    assert nested.mean() <= 0 < plain.mean()


def test_folds_that_cannot_be_nested_are_refused():
    model = plain_model("gaussian")
    with pytest.raises(ValueError, match="nested=True needs 3 or more folds, but cv gives 2"):
        model.call(cv_path, cv=2, nested=True)
    with pytest.raises(ValueError, match="nested=True needs folds that each train on all"):
        model.call(cv_path, cv=ShuffleSplit(4, random_state=0), nested=True)
    with pytest.raises(TypeError, match="nested must be True or False"):
        model.call(cv_path, nested="yes")
    labels = np.arange(60) % 3
    Y = np.c_[model.y, np.where(labels, model.y, np.nan)]
    with pytest.raises(ValueError, match=r"target 1.*3 or more folds"):
        cv_paths(model.X, Y, cv=labels, nan_policy="omit", nested=True)
    given = [model.call(cv_path, cv=cv, shuffle=False, nested=True).r2 for cv in (3, KFold(3))]
    assert given[0] == given[1]


def test_progress_counts_every_path(capsys):
    plain_model("gaussian").call(cv_path, cv=3, alphas=[0.5, 0.1], nested=True, progress=True)
    assert "10/10" in capsys.readouterr().err
