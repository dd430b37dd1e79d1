"""`score` on new rows, against the folds of `cv_path`, NumPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import fastreg
from fastreg import cv_path, fit, fit_path
from fastreg._families.table import as_family

from ..models import ALL_FAMILIES, plain_model

TRAIN, TEST = np.arange(50), np.arange(50, 90)


@pytest.mark.parametrize("family", ALL_FAMILIES)
@pytest.mark.parametrize("is_plain", [True, False])
def test_every_metric_is_that_of_a_fold(family, is_plain):
    model, rng = plain_model(family, 90), np.random.default_rng(0)
    if not is_plain:
        model.offset = rng.normal(size=model.targets.shape).squeeze() / 3
        model.sample_weight = np.r_[np.ones(6), rng.integers(0, 4, 84)]
    grid, test = {"alphas": [0.2, 0.05, 0.02], "tol": 1e-12}, model.take(TEST)
    path = model.take(TRAIN).call(fit_path, **grid)
    rows = {"sample_weight": test.sample_weight, "offset": test.offset}
    deviances = [2 * test.loss(test.link(own.coef, own.intercept)) for own in path]
    assert_allclose(path.score(test.X, test.y, **rows), deviances, rtol=1e-10)
    for metric in as_family(family).metrics[1:]:
        scores = path.score(test.X, test.y, metric=metric, **rows)
        fold = model.call(cv_path, cv=[(TRAIN, TEST)], metric=metric, **grid)
        assert_allclose(scores, fold.score[0], rtol=1e-5)
        last = path[-1].score(test.X, test.y, metric=metric, **rows)
        assert type(last) is float and last == pytest.approx(scores[-1], rel=1e-12)


@pytest.mark.parametrize(
    "labels", [("no", "yes"), (1, 2), (-1, 1), (-1, 0), (0.5, 1.5), (False, True), (0, 1)]
)
def test_new_rows_keep_the_models_classes(labels):
    X = plain_model("gaussian").X
    y = np.array(labels)[1 * (np.random.default_rng(0).logistic(X[:, 0]) > 0)]
    model = fit(X, y, 0.02, family="binomial")
    chances = model.predict(X)
    assert_allclose(model.score(X, y, metric="auc"), metrics.roc_auc_score(y == labels[1], chances))
    for label, own in zip(labels, (1 - chances, chances), strict=True):
        rows = y == label
        assert_allclose(model.score(X[rows], y[rows]), -2 * np.log(own[rows]).mean())
    with pytest.raises(ValueError, match="y holds 7, which is none of the classes"):
        model.score(X, np.full(60, 7))


def test_new_rows_may_lack_some_of_many_classes():
    model = plain_model("multinomial", K=4)
    y, rows = np.array(list("abcd"))[model.y], model.y % 2 == 1
    fitted = fit(model.X, y, 0.02, family="multinomial")
    expected = metrics.log_loss(y[rows], fitted.predict(model.X[rows]), labels=list("abcd"))
    assert_allclose(fitted.score(model.X[rows], y[rows]), 2 * expected)
    unknown = np.where(rows, y, "z")
    assert_allclose(fitted.score(model.X, unknown, sample_weight=rows), 2 * expected)


def test_targets_and_tasks_are_matched_by_name():
    model = plain_model("multigaussian")
    X, Y = model.X, pd.DataFrame(model.y, columns=list("uvw"))
    separate = fastreg.cv_paths(X, Y, cv=3, alphas=4).best
    expected = ((separate.predict(X) - model.y) ** 2).mean(axis=0)
    assert_allclose(separate.score(X, Y[["w", "u", "v"]]), expected)
    assert_allclose(separate["v"].score(X, Y.v), expected[1])
    joint = fit(X, Y, 0.1, family="multigaussian")
    assert joint.score(X, Y[["w", "u", "v"]]) == joint.score(X, model.y)
    gappy = Y.mask(np.eye(60, 3, dtype=bool))
    errors = np.nanmean((separate.predict(X) - gappy.to_numpy()) ** 2, axis=0)
    assert_allclose(separate.score(X, gappy, nan_policy="omit"), errors)
    ridge = fastreg.fit_ridge(X, model.y, 1.0)
    assert_allclose(ridge.score(X, model.y, metric="mae"), abs(ridge.predict(X) - model.y).mean(0))


@pytest.mark.parametrize("function", [fastreg.ridge_path, fastreg.pcr_path])
def test_ridge_and_component_paths_have_a_score_for_each_point(function):
    model = plain_model("multigaussian")
    X, Y = model.X, pd.DataFrame(model.y, columns=list("uvw"))
    several, one = function(X, Y), function(X, Y.v)
    expected = ((several.predict(X) - model.y[:, :, None]) ** 2).mean(axis=0)
    assert_allclose(several.score(X, Y[["w", "u", "v"]]), expected)
    assert_allclose(one.score(X, Y.v + 3, offset=3), expected[1])


def test_factors_and_rows_without_exposure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "kind": pd.Categorical(list("abc") * 20)})
    y, offset = rng.poisson(1, 60), rng.normal(size=60) / 2
    model = fit(X, y, 0.001, family="poisson", offset=offset)
    new = X.assign(kind=list("abz") * 20)
    means = model.predict(new, offset=offset, unseen="ignore")
    kept = y > 0
    found = model.score(new, y, offset=np.where(kept, offset, -np.inf), unseen="ignore")
    assert_allclose(found, metrics.mean_poisson_deviance(y[kept], means[kept]))
    with pytest.raises(ValueError, match="'z'"):
        model.score(new, y, offset=offset)
    with pytest.raises(ValueError, match="offset is required"):
        model.score(X, y)
    with pytest.raises(ValueError, match="another order"):
        model.score(X, pd.Series(y)[::-1], offset=offset)


def test_refusals_leave_the_arguments_alone():
    model = plain_model("poisson")
    X, y, fitted = model.X, model.y.copy(), model.call(fit, 0.1)
    for given, options, message in [
        ((X, y), {"metric": "auc"}, "metric must be one of 'deviance', 'mse', 'mae'"),
        ((X, y[1:]), {}, "X has 60 rows, but y has 59"),
        ((X[0], y[:1]), {}, "X must be 2-D"),
        ((X[:0], y[:0]), {}, "nothing to score"),
        ((X, np.c_[y, y]), {}, "y has 2 columns, but the model was fitted to 1"),
        ((X, -1 - y), {}, "must not be negative"),
        ((X, y * np.nan), {}, "NaN"),
        ((X, y * np.nan), {"nan_policy": "omit"}, "nothing to score"),
        ((X, y), {"sample_weight": -np.ones(60)}, "sample_weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.score(*given, **options)
    assert_array_equal(y, model.y)
