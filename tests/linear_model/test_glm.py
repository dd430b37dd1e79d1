"""`GLM`, `GLMCV`, `GammaRegressor` and `TweedieRegressor`."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as theirs
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg
from fastreg import NegativeBinomial, Tweedie
from fastreg.linear_model import GLM, GLMCV, GammaRegressor, TweedieRegressor

from ..models import ALL_FAMILIES, plain_model

ONE_VECTOR = [own for own in ALL_FAMILIES if not str(own).startswith("multi")]


@parametrize_with_checks([GLM(tol=1e-12)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(
    [
        GLM(0.1, family=Tweedie(1.5), l1_ratio=0.5, tol=1e-12),
        GLMCV(cv=3, alphas=10, tol=1e-12),
        GammaRegressor(),
        TweedieRegressor(),
        TweedieRegressor(power=1.5),
    ]
)
def test_scikit_learns_checks_of_the_others(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("kind", "function"), [(GLM, fastreg.fit), (GLMCV, fastreg.cv_path)])
def test_the_options_and_defaults_are_the_functions(kind, function):
    own, expected = (
        {name: parameter.default for name, parameter in inspect.signature(each).parameters.items()}
        for each in (kind, function)
    )
    of_rows = set(inspect.signature(kind.fit).parameters)
    assert expected.keys() - own.keys() - of_rows <= {"coef_init", "progress"}
    assert own.keys() - expected.keys() <= {"unseen", "one_se"}
    assert all(own[name] == expected[name] for name in own.keys() & expected.keys() - {"alpha"})


@pytest.mark.parametrize("family", ONE_VECTOR)
def test_the_result_is_the_functions(family):
    rng, options = np.random.default_rng(0), {"family": family, "l1_ratio": 0.7}
    model = plain_model(family, sample_weight=rng.uniform(1, 2, 60), offset=rng.normal(size=60) / 3)
    X, y, rows = model.X, model.y, {"sample_weight": model.sample_weight, "offset": model.offset}
    found, expected = (
        GLM(0.02, **options).fit(X, y, **rows),
        model.call(fastreg.fit, 0.02, **options),
    )
    assert_array_equal(found.coef_, expected.coef)
    assert_array_equal(found.predict(X, model.offset), expected.predict(X, offset=model.offset))
    share = model.call(fastreg.fit_path, alphas=[0.02], tol=1e-10, **options).r2[0]
    if family == "cox":
        share = expected.score(X, y, metric="concordance", **rows)
    assert found.score(X, y, **rows) == pytest.approx(share, abs=1e-3)
    back = pickle.loads(pickle.dumps(found))
    assert back.result_.family == clone(found).family == family
    assert back.score(X, y, **rows) == found.score(X, y, **rows)

    options |= {"cv": GroupKFold(3), "alphas": 6, "eps": 0.1, "nested": True}
    rows["groups"] = np.arange(60) // 4
    found = GLMCV(one_se=True, **options).fit(X, y, **rows)
    expected = fastreg.cv_path(X, y, **options, **rows)
    assert_array_equal(found.result_.held_out, expected.held_out)
    assert_array_equal(found.coef_, expected.best_1se.coef)
    assert (found.alpha_, found.l1_ratio_) == (expected.alpha_1se, 0.7)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_the_score_of_new_rows_is_scikit_learns(power):
    model = plain_model(Tweedie(power))
    found = GLM(0.01, family=model.family).fit(model.X[:30], model.y[:30])
    X, y, weights = model.X[30:], model.y[30:], np.arange(30)
    expected = metrics.d2_tweedie_score(y, found.predict(X), sample_weight=weights, power=power)
    assert found.score(X, y, weights) == pytest.approx(expected)
    assert found.score(X, np.full(30, 0.3 * (power == 2))) == 0  # nothing is left to explain


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_factors_and_penalties_in_a_search(frame):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=90), "kind": pd.Categorical(list("abc") * 30)})
    X, y = frame(table), rng.poisson(np.exp(table.x / 2 + (table.kind == "b")))
    options = {"feature_groups": ["x", "kind"], "penalty": fastreg.SparseGroup(0.5)}
    families = ["poisson", NegativeBinomial(3)]
    search = GridSearchCV(GLM(0.01, **options), {"family": families}, cv=3).fit(X, y)
    best = search.best_estimator_
    assert (list(best.feature_names_in_), best.n_features_in_) == (["x", "kind"], 2)
    assert best.result_.feature_names == ("x", "kind=a", "kind=b", "kind=c")
    assert_array_equal(best.coef_, fastreg.fit(X, y, 0.01, family=best.family, **options).coef)
    new = frame(pd.DataFrame({"x": [0.0], "kind": ["z"]}))
    with pytest.raises(ValueError, match="'z'"):
        best.predict(new)
    assert_allclose(best.set_params(unseen="ignore").predict(new), np.exp(best.intercept_))


def test_survival_and_genotypes_go_through_scikit_learns_folds():
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.4, (120, 10))
    y = fastreg.Survival(rng.exponential(np.exp(-2 * codes[:, 0])), rng.random(120) < 0.8)
    scores = [
        cross_val_score(GLM(0.05, family="cox", tol=1e-12), X, y, cv=3)
        for X in (codes, fastreg.Genotypes(codes))
    ]
    assert_allclose(*scores)
    assert scores[0].min() > 0.55


def test_refusals_leave_it_unfitted():
    model = plain_model("multinomial")
    X, y = pd.DataFrame(model.X), pd.Series(model.y)
    for estimator, target, message in [
        (GLM(family="multinomial"), y, "one coefficient vector.*use fastreg.fit"),
        (GLMCV(family="multigaussian"), y, "use fastreg.cv_path"),
        (GLM(family="tweedie"), y, "family must be"),
        (GLM(unseen="skip"), y, "unseen must be"),
        (GLM(-1), y, "alpha"),
        (GLM(), y[::-1], "another order"),
        (GLM(), np.c_[y, y], "1d array"),
        (TweedieRegressor(power=3, l1_ratio=1), y + 1, "l1_ratio needs a power from 1 to 2"),
        (TweedieRegressor(link="log", bounds=(0, 1)), y + 1, "bounds needs a power"),
        (GammaRegressor(), y, "must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, target)
        assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    "options",
    [
        None,
        *({"power": power} for power in (0, 1, 1.5, 2, 3)),
        {"power": 0, "link": "log"},
        {"power": 1.5, "link": "log", "fit_intercept": False},
    ],
)
def test_the_drop_ins_agree_with_scikit_learn(options):
    model, weights = plain_model("gamma", 100), np.arange(100) % 4
    kind = GammaRegressor if options is None else TweedieRegressor
    options = {"alpha": 0.05, "tol": 1e-9, "solver": "newton-cholesky"} | (options or {})
    found, expected = (
        own(**options).fit(model.X, model.y + 1, weights)
        for own in (kind, getattr(theirs, kind.__name__))
    )
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)
    assert_allclose(found.predict(model.X), expected.predict(model.X), rtol=1e-5)
    assert_allclose(*(own.score(model.X, model.y, weights) for own in (found, expected)), rtol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "family"),
    [(GammaRegressor(), "gamma"), (TweedieRegressor(power=1.2), Tweedie(1.2))],
)
def test_the_drop_ins_take_the_further_keywords(estimator, family):
    model, options = plain_model("gamma"), {"l1_ratio": 1, "standardize": True, "bounds": (0, None)}
    found = clone(estimator).set_params(alpha=0.05, **options).fit(model.X, model.y)
    expected = model.call(fastreg.fit, 0.05, family=family, tol=1e-12, **options)
    assert_allclose(found.coef_, expected.coef, atol=1e-5)
    assert 0 < np.count_nonzero(found.coef_) < 8
