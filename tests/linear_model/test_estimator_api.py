"""`fastreg.linear_model` within scikit-learn: its checks, tools, routing and warnings."""

import inspect
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as theirs
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg
from fastreg import linear_model as ours

X, y = load_diabetes(return_X_y=True, scaled=False)
ESTIMATORS = "Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "Ridge", "RidgeCV"
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def tight(module, name, **params):
    limits = {} if name == "RidgeCV" else {"tol": 1e-12, "max_iter": 100_000}
    grid = {"alphas": 8, "eps": 0.02} if name in ("LassoCV", "ElasticNetCV") else {}
    return getattr(module, name)(**limits | grid | params)


@parametrize_with_checks(
    [getattr(ours, name)() for name in ESTIMATORS] + [ours.Ridge(positive=True)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@parametrize_with_checks([ours.LogisticRegression()])
def test_scikit_learns_checks_of_a_classifier(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
@parametrize_with_checks(
    [
        ours.LogisticRegression(l1_ratio=1),
        ours.LogisticRegressionCV(cv=3),
        ours.LogisticRegressionCV(l1_ratios=[0.5, 1], use_legacy_attributes=False, cv=3),
        ours.PoissonRegressor(),
        ours.QuantileRegressor(),
        *(getattr(ours, name)() for name in ours.__all__ if name.startswith("MultiTask")),
    ]
)
def test_scikit_learns_checks_of_the_other_models(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in ours.__all__ if not name.startswith("GLM")])
def test_arguments_and_defaults_are_scikit_learns(name):
    own, expected = (inspect.signature(getattr(m, name)).parameters for m in (ours, theirs))
    for argument, parameter in expected.items():
        if parameter.default not in ("deprecated", "warn", None):
            assert own[argument].default == parameter.default
        if parameter.default != "deprecated":
            assert own[argument].kind == parameter.kind
    further = {"standardize", "penalty_factor", "bounds", "one_se", "n_alphas"}
    further |= {"l1_ratio"} if name.endswith("Regressor") else set()
    assert own.keys() - expected.keys() <= further


@each_estimator
def test_pipeline_and_grid_search(name):
    searches = [
        GridSearchCV(
            make_pipeline(StandardScaler(), tight(module, name)),
            {f"{name.lower()}__fit_intercept": [False, True]},
            cv=2,
        ).fit(X, y)
        for module in (ours, theirs)
    ]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches), rtol=1e-6)
    assert_allclose(*(search.predict(X) for search in searches), rtol=1e-6)


@each_estimator
def test_select_from_model(name):
    scaled = StandardScaler().fit_transform(X)
    own, expected = (SelectFromModel(tight(m, name)).fit(scaled, y) for m in (ours, theirs))
    assert_array_equal(own.get_support(), expected.get_support())


@pytest.mark.parametrize(
    "model",
    [
        ours.PoissonRegressor(alpha=0.05, l1_ratio=1),
        ours.LogisticRegression(C=0.1, l1_ratio=1),
        ours.LogisticRegressionCV(
            Cs=[0.1], l1_ratios=[1], scoring="accuracy", use_legacy_attributes=False
        ),
        *(getattr(ours, task + "Lasso")(0.1) for task in ("", "MultiTask")),
        *(getattr(ours, task + "LassoCV")(alphas=[0.1]) for task in ("", "MultiTask")),
        *(getattr(ours, task + "ElasticNet")(0.1, l1_ratio=1) for task in ("", "MultiTask")),
        ours.ElasticNetCV(alphas=[0.1], l1_ratio=[1]),
        ours.MultiTaskElasticNetCV(alphas=[0.1], l1_ratio=[1]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_select_from_model_keeps_every_column_of_a_lasso(model):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((300, 6)) * [1, 100, 1, 1, 1, 1]
    target = rng.poisson(np.exp(0.8 * rows[:, 0] + 0.005 * rows[:, 1]))
    if "Logistic" in type(model).__name__:
        target = target > 1
    elif "MultiTask" in type(model).__name__:
        target = np.c_[target, target]
    selector = SelectFromModel(model).fit(rows, target)
    assert selector.get_support()[1]
    assert_array_equal(selector.get_support(), np.atleast_2d(selector.estimator_.coef_).any(axis=0))


@each_estimator
def test_clone_and_pickle(name):
    model = tight(ours, name, standardize=True).fit(X, y)
    fresh = clone(model)
    assert isinstance(fresh, getattr(theirs, name))
    assert fresh.get_params() == model.get_params()
    assert not hasattr(fresh, "coef_")
    assert_array_equal(fresh.fit(X, y).coef_, model.coef_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        *(getattr(ours, name)() for name in ESTIMATORS),
        ours.RidgeCV(cv=2),
        ours.RidgeCV(scoring="r2", standardize=True),
    ],
    ids=str,
)
def test_frames_keep_their_names(model, frame):
    names = list("abcdefghij")
    table = frame(dict(zip(names, X.T, strict=True)))
    model = clone(model).fit(table, y)
    assert list(model.feature_names_in_) == names
    assert_allclose(model.predict(table), clone(model).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[names[::-1]])


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_groups_are_routed_to_the_splitter(name):
    groups, weights = np.arange(len(y)) % 7, 1.0 + np.arange(len(y)) % 3
    own, expected = (tight(module, name, cv=GroupKFold(3)) for module in (ours, theirs))
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        own.fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        for model in (own, expected):
            model.fit(X, y, sample_weight=weights, groups=groups)
    score = "best_score_" if name == "RidgeCV" else "mse_path_"
    assert_allclose(getattr(own, score), getattr(expected, score), rtol=1e-6)


UNCONVERGED = {
    "Lasso": lambda: ours.Lasso(1e-3, max_iter=1, tol=1e-12).fit(X, y),
    "two-targets": lambda: ours.ElasticNet(1e-3, max_iter=1, tol=1e-12).fit(X, np.c_[y, -y]),
    "LassoCV": lambda: ours.LassoCV(alphas=[1e-3], max_iter=1, tol=1e-12).fit(X, y),
    "Ridge": lambda: ours.Ridge(positive=True, max_iter=1).fit(X, y),
    "lasso_path": lambda: ours.lasso_path(X, y, alphas=[1e-3], max_iter=1, tol=1e-12),
}


@pytest.mark.parametrize("call", UNCONVERGED.values(), ids=UNCONVERGED)
def test_one_warning_that_is_of_both_libraries_and_points_at_the_caller(call):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        call()
    assert len(caught) == 1
    assert issubclass(caught[0].category, fastreg.ConvergenceWarning)
    assert caught[0].filename == __file__


def test_fits_on_threads_lose_no_warning_and_leave_the_functions_theirs():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: UNCONVERGED["LassoCV"](), range(40)))
        fastreg.fit(X, y, 1e-3, max_iter=1, tol=1e-12)
    assert [issubclass(w.category, ConvergenceWarning) for w in caught] == [True] * 40 + [False]


@each_estimator
def test_a_malformed_sparse_matrix_is_refused(name):
    matrix = scipy.sparse.csr_array(X.astype(np.int32))
    matrix.indices[5] = 10**6
    with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
        getattr(ours, name)().fit(matrix, y)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (ours.Lasso(-1), y, "'alpha' parameter"),
        (ours.Lasso(standardize="yes"), y, "'standardize' parameter"),
        (ours.ElasticNet(penalty_factor=[1, 2]), y, "penalty_factor must have one value per"),
        (ours.Lasso(bounds=(1, 2), positive=True), y, "bounds must include 0"),
        (ours.LassoCV(alphas=[1, -1]), y, r"alphas\[1\]"),
        (ours.LassoCV(), np.c_[y, y], "MultiTaskLassoCV"),
        (ours.ElasticNetCV(l1_ratio=[0.5, 2]), y, "l1_ratio"),
        (ours.ElasticNetCV(l1_ratio=[]), y, "l1_ratio"),
        (ours.Ridge([1, 2, 3]), np.c_[y, y], "one per target"),
        (ours.RidgeCV([1, 0]), y, r"alphas\[1\]"),
        (ours.RidgeCV(cv=3, alpha_per_target=True), y, "incompatible"),
    ],
)
def test_refusals(model, target, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, target)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    "fit",
    [getattr(ours, name)().fit for name in ESTIMATORS]
    + [ours.RidgeCV(scoring="r2").fit, ours.RidgeCV(cv=2).fit, ours.lasso_path],
)
def test_a_masked_entry_is_refused(fit):
    with pytest.raises(ValueError, match="X has a masked entry in column 2"):
        fit(np.ma.masked_equal(X, X[0, 2]), y)
    with pytest.raises(ValueError, match="y has a masked entry at position 0"):
        fit(X, np.ma.masked_equal(y, y[0]))
