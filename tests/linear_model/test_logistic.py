"""`LogisticRegression`, its cross-validated form and `PoissonRegressor`, against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from sklearn import datasets
from sklearn import linear_model as theirs
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

from fastreg import linear_model as ours

NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
SAGA = {"solver": "saga", "tol": 1e-10, "max_iter": 100_000, "random_state": 0}
CHOSEN = {"l1_ratios": (0,), "scoring": "neg_log_loss", "use_legacy_attributes": False}
GRID = CHOSEN | {"Cs": [0.3, 0.01, 5.0], "cv": 3}
each_count = pytest.mark.parametrize("n_classes", [2, 3])


def make_data(n_classes=2, n=60, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((n, p)) + 0.3) * (rng.random((n, p)) < 0.7)
    eta = X[:, :2] @ rng.standard_normal((2, n_classes)) + rng.gumbel(size=(n, n_classes))
    y = eta.argmax(axis=1)
    y[: 3 * n_classes] = np.arange(3 * n_classes) % n_classes
    return X, y, rng.uniform(0.2, 3, n)


def assert_same(actual, expected, name, atol):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    assert np.shape(actual) == np.shape(expected), name
    if np.asarray(expected).dtype.kind == "f":
        assert_allclose(actual, expected, atol=atol, err_msg=name)
    elif name != "n_iter_":
        assert_array_equal(actual, expected, err_msg=name)


def assert_like_theirs(name, params, X, y, weights=None, atol=1e-6, **routed):
    own, expected = (
        getattr(module, name)(**params).fit(X, y, weights, **routed) for module in (ours, theirs)
    )
    attributes = [{key for key in vars(model) if key.endswith("_")} for model in (own, expected)]
    assert attributes[0] == attributes[1]
    for key in attributes[1]:
        assert_same(getattr(own, key), getattr(expected, key), key, atol)
    method = "predict" if name == "PoissonRegressor" else "predict_proba"
    assert_allclose(getattr(own, method)(X), getattr(expected, method)(X), atol=10 * atol)
    assert own.score(X, y) == pytest.approx(expected.score(X, y), abs=10 * atol)


class TestOneC:
    @settings(max_examples=25)
    @given(
        n_classes=st.integers(2, 4),
        seed=st.integers(0, 999),
        C=st.floats(0.05, 20),
        fit_intercept=st.booleans(),
        class_weight=st.sampled_from([None, "balanced", {0: 3, 1: 0.5}]),
        weighted=st.booleans(),
        container=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    )
    def test_ridge(self, n_classes, seed, weighted, container, **params):
        X, y, weights = make_data(n_classes, seed=seed)
        weights = weights if weighted else None
        assert_like_theirs("LogisticRegression", params | NEWTON, container(X), y, weights)

    @each_count
    @pytest.mark.parametrize("l1_ratio", [0.4, 1])
    def test_lasso_and_elastic_net(self, n_classes, l1_ratio):
        params = {"C": 0.2, "l1_ratio": l1_ratio, "class_weight": "balanced"} | SAGA
        assert_like_theirs("LogisticRegression", params, *make_data(n_classes))

    @each_count
    def test_weights_are_repeated_rows(self, n_classes):
        X, y, weights = make_data(n_classes, 20, 30)
        counts, model = weights.astype(int), ours.LogisticRegression(class_weight="balanced")
        repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
        assert_allclose(model.fit(X, y, counts).coef_, repeated.coef_, atol=1e-5)

    @each_count
    def test_no_penalty(self, n_classes):
        params = NEWTON | {"C": np.inf, "solver": "newton-cg"}
        assert_like_theirs("LogisticRegression", params, *make_data(n_classes))

    @pytest.mark.parametrize("labels", [["b", "a"], [True, False], [-1, 1], [2.0, 7.0, 5.0]])
    def test_labels_of_any_kind(self, labels):
        X, y, _ = make_data(len(labels))
        params = NEWTON | {"class_weight": {labels[0]: 2}}
        assert_like_theirs("LogisticRegression", params, X, np.array(labels)[y])

    @pytest.mark.parametrize(
        ("penalty", "meaning"),
        [
            ("l1", {"l1_ratio": 1}),
            ("l2", {"l1_ratio": 0}),
            ("elasticnet", {}),
            (None, {"C": np.inf}),
        ],
    )
    def test_the_deprecated_penalty_overrules(self, penalty, meaning):
        X, y, _ = make_data()
        params = {"C": 0.1, "l1_ratio": 0.5}
        with pytest.warns((FutureWarning, UserWarning)) as caught:
            model = ours.LogisticRegression(penalty, **params).fit(X, y)
        assert "'penalty' was deprecated" in str(caught[0].message)
        assert {warning.filename for warning in caught} == {__file__}
        assert_allclose(model.coef_, ours.LogisticRegression(**params | meaning).fit(X, y).coef_)

    @each_count
    def test_liblinear_warns_that_the_intercept_is_free(self, n_classes):
        X, y, _ = make_data(n_classes)
        with pytest.warns(UserWarning, match="penalises the intercept"):
            model = ours.LogisticRegression(solver="liblinear", C=0.01).fit(X, y)
        assert_allclose(model.predict_proba(X).mean(axis=0), np.bincount(y) / len(y), atol=1e-6)

    @each_count
    def test_separable_classes_end_finite_with_a_warning(self, n_classes):
        X, y = np.arange(30.0)[:, None], np.arange(30) * n_classes // 30
        with pytest.warns(ConvergenceWarning, match="separate"):
            model = ours.LogisticRegression(C=np.inf).fit(X, y)
        assert np.isfinite(model.coef_).all()
        assert_array_equal(model.predict(X), y)

    @pytest.mark.parametrize("l1_ratio", [0, 1])
    def test_a_class_without_weight_is_kept_but_never_predicted(self, l1_ratio):
        X, y, _ = make_data(4)
        X += 1000
        model = ours.LogisticRegression(l1_ratio=l1_ratio, class_weight={1: 0}).fit(X, y)
        without = ours.LogisticRegression(l1_ratio=l1_ratio).fit(X[y != 1], y[y != 1])
        expected = np.insert(without.predict_proba(X), 1, 0, axis=1)
        assert_allclose(model.predict_proba(X), expected, atol=1e-5)

    @each_count
    def test_a_warm_start_saves_work_and_changes_no_result(self, n_classes):
        X, y, _ = make_data(n_classes)
        model = ours.LogisticRegression(warm_start=True).fit(X, y)
        coef, n_iter = model.coef_, model.n_iter_
        assert_allclose(model.sparsify().fit(X, y).coef_, coef, atol=1e-5)
        assert model.n_iter_ < n_iter
        with pytest.raises(ValueError, match="warm_start needs data like the last fit's"):
            model.fit(X[:, 1:], y)
        assert model.n_features_in_ == X.shape[1]


class TestCrossValidated:
    @each_count
    @pytest.mark.parametrize("legacy", [False, True])
    @pytest.mark.parametrize("refit", [False, True])
    def test_both_layouts(self, n_classes, legacy, refit):
        X, y, weights = make_data(n_classes)
        params = GRID | NEWTON | {"use_legacy_attributes": legacy, "refit": refit}
        params |= {"class_weight": "balanced", "fit_intercept": refit or legacy}
        assert_like_theirs("LogisticRegressionCV", params, X, np.array(list("cab"))[y], weights)

    @each_count
    @pytest.mark.parametrize("legacy", [False, True])
    def test_several_ratios(self, n_classes, legacy):
        params = GRID | SAGA | {"Cs": [0.2, 1.0], "l1_ratios": [0.8, 0.0, 0.3], "cv": 2}
        params["use_legacy_attributes"] = legacy
        assert_like_theirs("LogisticRegressionCV", params, *make_data(n_classes)[:2], atol=1e-5)

    @each_count
    def test_the_defaults_and_their_warnings(self, n_classes):
        X, y, _ = make_data(n_classes)
        with pytest.warns(FutureWarning) as caught:
            assert_like_theirs("LogisticRegressionCV", NEWTON | {"Cs": 4}, X, y, atol=1e-5)
        assert len(caught) == 6

    @each_count
    @pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csc_array])
    @pytest.mark.parametrize(
        "scoring",
        ["accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "f1_macro"],
    )
    def test_scores_are_the_scorers_own(self, n_classes, container, scoring):
        X, y, weights = make_data(n_classes)
        X = container(X.round())  # for ties
        scoring += "_ovr" if scoring == "roc_auc" and n_classes > 2 else ""
        train, test = np.r_[0:35, 3, 3, 1], np.arange(30, 60)
        model = ours.LogisticRegressionCV(**GRID | {"scoring": scoring, "cv": [(train, test)]})
        model.set_params(l1_ratios=[1], tol=1e-8).fit(X, y, weights)
        for C, score in zip(model.Cs_, model.scores_[0, 0], strict=True):
            fit = ours.LogisticRegression(C=C, l1_ratio=1, tol=1e-8)
            fit.fit(X[train], y[train], weights[train])
            expected = get_scorer(scoring)(fit, X[test], y[test], sample_weight=weights[test])
            assert score == pytest.approx(expected, abs=1e-6)

    def test_metadata_is_routed(self):
        X, y, weights = make_data()
        groups = np.arange(len(y)) % 7
        params = GRID | NEWTON | {"cv": GroupKFold(3)}
        with pytest.raises(ValueError, match="enable_metadata_routing"):
            ours.LogisticRegressionCV(**params).fit(X, y, groups=groups)
        with sklearn.config_context(enable_metadata_routing=True):
            scorer = make_scorer(log_loss, response_method="predict_proba", greater_is_better=False)
            params["scoring"] = scorer.set_score_request(sample_weight="held_out")
            routed = {"groups": groups, "held_out": weights[::-1]}
            assert_like_theirs("LogisticRegressionCV", params, X, y, **routed)

    def test_without_refit_the_ratio_is_the_folds_mean(self):
        X, y, _ = make_data(3)
        for ratios in ([1], [0.1, 0.9]):
            model = ours.LogisticRegressionCV(**GRID | {"l1_ratios": ratios}, refit=False).fit(X, y)
            best = [np.unravel_index(fold.argmax(), fold.shape) for fold in model.scores_]
            assert model.l1_ratio_ == pytest.approx(np.mean([ratios[r] for r, _ in best]))
            mean = np.mean([model.coefs_paths_[f][place] for f, place in enumerate(best)], axis=0)
            assert_allclose(np.c_[model.coef_, model.intercept_], mean)

    def test_the_one_standard_error_rule(self):
        X, y, _ = make_data(n=200)
        least = ours.LogisticRegressionCV(**CHOSEN, Cs=30).fit(X, y)
        model = clone(least).set_params(one_se=True).fit(X, y)
        mean, error = least.scores_[:, 0].mean(axis=0), least.scores_[:, 0].std(axis=0, ddof=1)
        within = mean >= mean.max() - error[mean.argmax()] / np.sqrt(5)
        assert model.C_ == least.Cs_[within].min() < least.C_
        refit = theirs.LogisticRegression(C=model.C_, **NEWTON).fit(X, y)
        assert_allclose(model.coef_, refit.coef_, atol=1e-5)

    @each_count
    @pytest.mark.parametrize("refit", [False, True])
    def test_a_training_fold_may_lack_a_class(self, n_classes, refit):
        X, y, _ = make_data(n_classes)
        cv = [(y != 0, y == 0), (y != 1, y == 1), (np.arange(40), np.arange(40, 60))]
        model = ours.LogisticRegressionCV(**GRID | {"cv": cv}, refit=refit).fit(X, y)
        assert ((model.scores_[:2] > -40) & (model.scores_[:2] < np.log(1e-5))).all()
        assert np.isfinite(model.coefs_paths_).all()
        assert np.isfinite(model.predict_proba(X)).all()

    def test_a_fold_without_a_score_is_left_out(self):
        X, y, _ = make_data()
        cv = [(np.arange(40), np.arange(40, 60)), (np.arange(40), y == 1)]
        params = GRID | {"scoring": "roc_auc", "l1_ratios": [1], "Cs": [1e-3, 1]}
        model = ours.LogisticRegressionCV(**params | {"cv": cv}).fit(X, y)
        assert np.isnan(model.scores_[1]).all()
        assert model.C_ == 1

    @each_count
    def test_threads_change_nothing(self, n_classes):
        X, y, _ = make_data(n_classes)
        one, two = (ours.LogisticRegressionCV(**GRID, n_jobs=n).fit(X, y) for n in (1, 2))
        assert_array_equal(one.coefs_paths_, two.coefs_paths_)


class TestPoisson:
    @settings(max_examples=20)
    @given(
        seed=st.integers(0, 999),
        alpha=st.sampled_from([0, 0.01, 1]),
        fit_intercept=st.booleans(),
        container=st.sampled_from([np.asarray, scipy.sparse.csr_array]),
    )
    def test_ridge(self, seed, container, **params):
        X, y, weights = make_data(5, seed=seed)
        assert_like_theirs("PoissonRegressor", params | NEWTON, container(X), y / 2, weights)

    def test_the_elastic_net_meets_its_optimality_conditions(self):
        X, y, _ = make_data(5)
        model = ours.PoissonRegressor(alpha=0.2, l1_ratio=0.7, tol=1e-8).fit(X, y)
        slope = X.T @ (y - model.predict(X)) / len(y) - 0.06 * model.coef_
        used = model.coef_ != 0
        assert 0 < used.sum() < len(used)
        assert_allclose(slope[used], 0.14 * np.sign(model.coef_[used]), atol=1e-7)
        assert (np.abs(slope[~used]) <= 0.14).all()


MODELS = [
    ours.LogisticRegression(tol=1e-8),
    ours.LogisticRegressionCV(**CHOSEN, Cs=[0.5], cv=2, tol=1e-8),
    ours.PoissonRegressor(tol=1e-8),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@each_count
class TestEachModel:
    def test_standardize_and_factors_are_scaling_the_columns(self, model, n_classes):
        X, y, _ = make_data(n_classes)
        factors = np.array([0.5, 1, 4, 2])
        scales = X.std(axis=0) * np.sqrt(factors)
        own = clone(model).set_params(standardize=True, penalty_factor=factors).fit(X, y)
        assert_allclose(own.coef_, clone(model).fit(X / scales, y).coef_ / scales, atol=1e-6)

    @pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
    def test_frames_name_their_bounds_and_survive_pickling(self, model, n_classes, frame):
        X, y, _ = make_data(n_classes)
        table = frame(dict(zip("abcd", X.T, strict=True)))
        named = clone(model).set_params(bounds=({"a": -1e-3}, {"a": 1e-3}))
        named = pickle.loads(pickle.dumps(named.fit(table, frame({"y": y})["y"])))
        limits = np.array([1e-3, np.inf, np.inf, np.inf])
        placed = clone(model).set_params(bounds=(-limits, limits)).fit(X, y)
        assert np.abs(named.coef_[..., 0]).max() == 1e-3
        assert_allclose(named.predict(table), placed.predict(X), atol=1e-6)
        with pytest.raises(ValueError, match="same order"):
            named.predict(table[list("dcba")])

    def test_float32(self, model, n_classes):
        X, y, _ = make_data(n_classes)
        single = clone(model).fit(X.astype(np.float32), y)
        assert single.coef_.dtype == (np.float64 if hasattr(model, "cv") else np.float32)
        assert_allclose(single.coef_, clone(model).fit(X, y).coef_, atol=1e-5)

    def test_one_warning_when_steps_run_out(self, model, n_classes):
        X, y, _ = make_data(n_classes)
        with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
            hasty = clone(model).set_params(max_iter=1).fit(X, y)
        assert [warning.filename for warning in caught] == [__file__]
        assert np.max(hasty.n_iter_) == 1


@pytest.mark.filterwarnings("ignore:lbfgs failed")
@pytest.mark.parametrize("prepare", [np.asarray, scale])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_the_defaults_are_as_accurate_as_scikit_learns(name, prepare):
    counts = name == "diabetes"
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, **{"scaled": False} if counts else {})
    X = prepare(X)

    def objective(module):
        model = (module.PoissonRegressor if counts else module.LogisticRegression)().fit(X, y)
        if counts:
            loss = np.mean(model.predict(X) - xlogy(y, model.predict(X)))
        else:
            loss = log_loss(y, model.predict_proba(X), normalize=False)
        return loss + np.sum(model.coef_**2) / 2

    assert objective(ours) <= objective(theirs)


X, y, _ = make_data()


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (ours.LogisticRegression(), 0 * y, "only one class, 0"),
        (ours.LogisticRegression(class_weight={0: 0, 1: 0}), y, "no class in the rows of positive"),
        (ours.LogisticRegression(class_weight={0: -1}), y, r"class_weight\[0\]"),
        (ours.LogisticRegression(class_weight={"0": 2}), y, "not in class_weight"),
        (ours.LogisticRegression(), X[:, 0], "Unknown label type"),
        (ours.LogisticRegression(C=0), y, "'C' parameter"),
        (ours.LogisticRegressionCV(**CHOSEN, Cs=[1, 0]), y, "Cs must be"),
        (ours.LogisticRegressionCV(**CHOSEN | {"l1_ratios": [2]}), y, "l1_ratios must be"),
        (ours.LogisticRegressionCV(**CHOSEN, cv=[([0, 60], [1])]), y, "fold 0 of cv must hold"),
        (ours.LogisticRegressionCV(**CHOSEN, cv=[]), y, "no folds"),
        (ours.PoissonRegressor(), -y, "must not be negative"),
        (ours.PoissonRegressor(), 0 * y, "all zeros"),
        (ours.PoissonRegressor(l1_ratio=2), y, "'l1_ratio' parameter"),
    ],
)
def test_refusals_leave_the_model_unfitted(model, target, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, target)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_bagging_fits_resamples_whose_weights_leave_one_class(n_classes, fit_intercept):
    X = np.random.default_rng(0).standard_normal((120, 3))
    y = np.r_[1, n_classes - 1, np.zeros(118, int)]
    own, expected = (
        BaggingClassifier(
            module.LogisticRegression(fit_intercept=fit_intercept, tol=1e-8), 15, random_state=0
        ).fit(X, y)
        for module in (ours, theirs)
    )
    assert any(not y[rows].any() for rows in own.estimators_samples_)
    assert_allclose(own.predict_proba(X), expected.predict_proba(X), atol=2e-5)


def test_counts_whose_weights_leave_only_zeros():
    X, y, _ = make_data()
    assert 0 < ours.PoissonRegressor().fit(X, y, 1 - y).predict(X).max() < 2e-5
    own, expected = (
        module.PoissonRegressor(fit_intercept=False, **NEWTON).fit(X, y, 1 - y)
        for module in (ours, theirs)
    )
    assert_allclose(own.coef_, expected.coef_, atol=1e-7)


def test_a_scikit_learn_that_narrows_arguments_and_makes_attributes_read_only(monkeypatch):
    X, y, _ = make_data()
    expected = ours.LogisticRegressionCV(**GRID).fit(X, y)
    parent = theirs.LogisticRegressionCV
    narrowed = {"l1_ratios": ["array-like"], "scoring": [None], "use_legacy_attributes": [bool]}
    monkeypatch.setattr(parent, "_parameter_constraints", narrowed)
    for name in "C_", "Cs_":
        monkeypatch.setattr(parent, name, property(lambda model: 1 / model.alpha_), raising=False)
    model = ours.LogisticRegressionCV(**GRID)
    assert not hasattr(model, "C_")
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert (model.C_, [*model.Cs_]) == (expected.C_, GRID["Cs"])
    with pytest.warns(FutureWarning):
        assert ours.LogisticRegressionCV().fit(X, y).score(X, y) > 0.5
    with pytest.raises(ValueError, match="'Cs' parameter"):
        ours.LogisticRegressionCV(Cs=0).fit(X, y)
