"""Every function that takes `penalty` agrees with `fit_path`, and its results keep it."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastreg
from fastreg import MCP, SCAD, SparseGroup
from fastreg.linear_model import GLM

from ..models import plain_model

GROUPS = np.array([0, 1, 2, 3] * 3)  # not side by side
CHOICES = [
    {"penalty": MCP()},
    {"penalty": SCAD(), "feature_groups": GROUPS, "l1_ratio": 0.9},
    {"penalty": SparseGroup(0.6), "feature_groups": GROUPS, "standardize": True},
]
each_choice = pytest.mark.parametrize("options", CHOICES, ids=["MCP", "SCAD", "SparseGroup"])
X, y = (MODEL := plain_model("gaussian", 90, 12)).X, MODEL.y
Y, FOLDS = np.c_[y, y[::-1] + X[:, 5]], np.arange(90) % 3


@each_choice
def test_many_targets_batches_and_moments(options):
    options = options | {"alphas": 20, "tol": 1e-12}
    alone = [fastreg.fit_path(X, own, **options) for own in Y.T]
    moments = fastreg.Moments.from_data(X, Y)
    for paths in (
        fastreg.fit_paths(X, Y, **options),
        fastreg.fit_paths(moments, **options),
        fastreg.fit_batch([X, X], list(Y.T), **options),
    ):
        assert paths.penalty == paths[1].penalty == paths[1][3].penalty == options["penalty"]
        for path, expected in zip(paths, alone, strict=True):
            assert_allclose(path.coef, expected.coef, atol=1e-7)


@each_choice
def test_a_targets_own_columns(options):
    columns = np.flatnonzero(GROUPS != 1)
    paths = fastreg.fit_paths(X, Y, columns=[columns, slice(None)], alphas=9, **options)
    own = options | ({"feature_groups": GROUPS[columns]} if "feature_groups" in options else {})
    expected = fastreg.fit_path(X[:, columns], y, alphas=9, **own)
    assert_allclose(paths[0].coef[:, columns], expected.coef, atol=1e-7)


@each_choice
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_cross_validation_scores_each_folds_own_path(options, family):
    model = plain_model(family, 90, 12)
    options = options | {"family": family, "tol": 1e-12}
    cv = fastreg.cv_path(X, model.y, cv=FOLDS, alphas=12, **options)
    for fold in range(3):
        train, test = fold != FOLDS, fold == FOLDS
        path = fastreg.fit_path(X[train], model.y[train], alphas=cv.alphas, **options)
        errors = (path.predict(X[test]) - model.y[test, None]) ** 2
        assert_allclose(cv.mse[fold], errors.mean(axis=0), rtol=1e-6)
    both = fastreg.cv_paths(X, np.c_[model.y[::-1], model.y], cv=FOLDS, alphas=12, **options)
    assert_allclose(both.score[1], cv.score, rtol=1e-6)
    assert both.best.penalty == cv.best.penalty == cv.path.penalty == options["penalty"]


@each_choice
def test_relaxing_refits_the_support(options):
    path = fastreg.fit_path(X, y, alphas=9, **options)
    relaxed = fastreg.fit_path(X, y, alphas=9, relax=1, **options)
    for penalised, coef in zip(path.coef, relaxed.coef, strict=True):
        used = np.c_[X[:, penalised != 0], np.ones(90)]
        assert_allclose(coef[penalised != 0], np.linalg.lstsq(used, y)[0][:-1], atol=1e-8)


def test_max_features_counts_coefficients_that_the_penalty_has_let_go():
    whole = fastreg.fit_path(X, y, penalty=MCP())
    assert len(fastreg.fit_path(X, y, penalty=MCP(), max_features=4)) == np.argmax(
        whole.n_nonzero > 4
    )


@each_choice
def test_stability_selection_finds_the_signal(options):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(120, 60))
    options = options | ({"feature_groups": np.arange(60) // 3} if len(options) > 1 else {})
    found = fastreg.stability_selection(
        wide, 2 * wide[:, 0] + rng.normal(size=120), n_resamples=20, alphas=10, **options
    )
    frequency = np.max(found.frequency, axis=0)
    assert frequency[0] == 1 > 0.9 > frequency[3:].max()


def test_a_groups_empty_columns_count_in_stability_selection():
    hashed = sparse.hstack([sparse.csc_array(X), sparse.csc_array((90, 3000))]).tocsc()
    options = {"penalty": SparseGroup(0.9), "feature_groups": np.arange(3012) % 12}
    options |= {"alphas": [0.1, 0.03, 0.01], "n_resamples": 4}
    found = [fastreg.stability_selection(own, y, **options) for own in (hashed, hashed.toarray())]
    assert_array_equal(found[0].frequency, found[1].frequency)


@each_choice
def test_files_pickles_and_plots(options, tmp_path):
    cv = fastreg.cv_path(pd.DataFrame(X).add_prefix("x"), y, alphas=9, cv=3, **options)
    for result in cv.best, cv.path, fastreg.fit_paths(X, Y, alphas=3, **options)[0]:
        result.save(tmp_path / "result.npz")
        for back in fastreg.load(tmp_path / "result.npz"), pickle.loads(pickle.dumps(result)):
            assert back.penalty == options["penalty"]
            assert_array_equal(back.coef, result.coef)
    cv.save(tmp_path / "cv.npz")
    assert fastreg.load(tmp_path / "cv.npz").best_1se.penalty == options["penalty"]
    lines = cv.path.plot(ax=Figure().subplots(), norms=False).get_lines()
    assert any(np.array_equal(line.get_xdata(), cv.alphas) for line in lines)
    assert cv.plot(ax=Figure().subplots()).has_data()


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"name": "Bridge", "power": 0.5}, "unknown to this release"),
        ("MCP", "unknown to this release"),
        ({"name": "MCP"}, "needs a number as gamma"),
        ({"name": "SCAD", "gamma": 1}, "gamma must be above 2"),
    ],
)
def test_a_files_penalty_is_checked(entry, words, tmp_path):
    fastreg.fit(X, y, 0.1, penalty=MCP()).save(file := tmp_path / "fit.npz")
    arrays = dict(np.load(file))
    header = json.loads(arrays["header"].item())
    assert header["models"][0]["penalty"] == {"name": "MCP", "gamma": 3}
    header["models"][0]["penalty"] = entry
    np.savez(file, **arrays | {"header": np.bytes_(json.dumps(header))})
    with pytest.raises(ValueError, match=words):
        fastreg.load(file)


def test_a_penalty_is_a_frozen_value():
    assert {MCP(), MCP(3), MCP(np.float32(3))} == {MCP(gamma=3.0)} != {SCAD(3)}
    assert repr(SparseGroup(1)) == "SparseGroup(l1_share=1.0)"
    assert b"_base" not in pickle.dumps(SCAD())
    with pytest.raises(dataclasses.FrozenInstanceError):
        MCP().gamma = 2


@each_choice
def test_one_alpha_by_every_door(options):
    alone = [fastreg.fit(X, own, 0.1, tol=1e-12, **options) for own in Y.T]
    together = fastreg.fit(X, Y, 0.1, tol=1e-12, **options)
    assert_allclose(together.coef, [own.coef for own in alone], atol=1e-7)
    estimator = GLM(0.1, tol=1e-12, **options).fit(X, y)
    assert_allclose(clone(estimator).fit(X, y).coef_, alone[0].coef, atol=1e-7)
    solver = fastreg.Solver(X, tol=1e-12, **options)
    assert_allclose(solver.fit(y, 0.1).coef, alone[0].coef, atol=1e-7)
    resumed = solver.fit(Y[:, 1], 0.1)
    assert fastreg.duality_gap(X, Y[:, 1], resumed.coef, 0.1, **options) < 1e-10
    assert together.penalty == resumed.penalty == estimator.result_.penalty == options["penalty"]


def test_nested_folds_whose_paths_end_early():
    classes = X[:, 0] + X[:, 1] + y / 20 > 0
    cv = fastreg.cv_path(X, classes, family="binomial", penalty=MCP(), cv=3, nested=True)
    assert np.isnan(cv.score_mean[-1])
    assert np.mean((cv.held_out > 0.5) == classes) > 0.6


def test_factors_stay_whole_under_group_mcp():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 4, (90, 3)), columns=list("abc")).astype("category")
    outcome = y / 5 + 2 * (frame.a == 1).to_numpy()
    options = {"penalty": MCP(), "alphas": 12, "tol": 1e-12}
    path = fastreg.fit_path(frame, outcome, feature_groups=frame.columns, **options)
    dummies = pd.get_dummies(frame).to_numpy(float)
    expected = fastreg.fit_path(dummies, outcome, feature_groups=np.arange(12) // 4, **options)
    assert_allclose(path.predict(frame), expected.predict(dummies), atol=1e-7)
    assert {0, 4} <= set(path.n_nonzero) <= {0, 4, 8, 12}
