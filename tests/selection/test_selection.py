"""Every family's scores, held-out predictions and searches equal folds refitted by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn import metrics, model_selection

from fastreg import Survival, cv_path, cv_paths, fit_path, stability_selection

from ..models import FAMILIES, mixed_model, plain_model

TIGHT = {"alphas": 6, "eps": 0.05, "tol": 1e-12}
each_family = pytest.mark.parametrize("family", FAMILIES)
MEANS = {
    "binomial": expit,
    "poisson": np.exp,
    "cox": np.exp,
    "multinomial": lambda v: softmax(v, 1),
}


def pairs_of(labels):
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def weight_of(model, rows):
    return model.shares[rows].sum()


def deviance(model, eta, rows):
    """Over some rows, times their share of the weight."""
    if model.family == "cox":
        return 2 * model.take(rows).loss(eta[rows]) * weight_of(model, rows)
    weights = model.shares * np.isin(np.arange(len(eta)), rows)
    if model.family == "multinomial":  # these rows may lack a class
        return -2 * weights @ np.log((softmax(eta, 1) * model.targets).sum(axis=1).clip(1e-300))
    return 2 * model.but(sample_weight=weights).loss(eta) * weights.sum()


def by_hand(model, pairs, alphas, **options):
    """Each fold's η on all rows, (folds, L, n, K), and its deviance on its test rows."""
    links, scores = [], []
    for train, test in pairs:
        path = model.take(train).call(fit_path, alphas=alphas, tol=1e-12, **options)
        links.append([model.link(fit.coef, fit.intercept) for fit in path])
        own = [deviance(model, eta, test) for eta in links[-1]]
        if model.family == "cox":
            both = np.r_[train, test]
            own = [deviance(model, eta, both) - deviance(model, eta, train) for eta in links[-1]]
        scores.append(np.array(own) / weight_of(model, test))
    return np.array(links), np.array(scores)


def assert_as_by_hand(model, pairs, result, **options):
    links, scores = by_hand(model, pairs, result.alphas, **options)
    assert_allclose(result.score, scores, rtol=2e-4)
    if model.family == "cox":
        for eta, (train, _) in zip(links, pairs, strict=True):
            eta -= np.average(eta[:, train], 1, model.shares[train], keepdims=True)
    best = result.score_mean.argmin()
    assert result.alpha_min == result.alphas[best]
    tested = np.array([np.isin(np.arange(len(model.X)), test) for _, test in pairs])
    tested &= model.shares > 0
    rows, mean = np.flatnonzero(tested.any(axis=0)), MEANS.get(model.family, np.asarray)

    def averaged(links):
        total = sum(own[:, None] * mean(eta) for own, eta in zip(tested, links, strict=True))
        return total / np.maximum(tested.sum(axis=0), 1)[:, None] + 0.5 * ~tested.any(0)[:, None]

    held_out, expected = result.held_out.reshape(len(model.X), -1), averaged(links[:, best])
    assert_allclose(held_out[rows], expected[rows], rtol=1e-3, atol=1e-4)
    assert np.isnan(np.delete(held_out, rows, axis=0)).all()
    null_links, null_scores = by_hand(model.but(l1_ratio=1), pairs, [1e30])
    if model.family == "cox":
        weights = [weight_of(model, test) for _, test in pairs]
        share = (scores[:, best] @ weights) / (null_scores[:, 0] @ weights)
    else:
        links_of = {"binomial": logit, "poisson": np.log, "multinomial": np.log}
        link = links_of.get(model.family, np.asarray)
        fitted, null = (link(own) for own in (expected, averaged(null_links[:, 0])))
        share = deviance(model, fitted, rows) / deviance(model, null, rows)
    assert result.r2 == pytest.approx(1 - share, abs=1e-3)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore:.*no optimum")
def test_any_mix_of_options(seed):
    model = mixed_model(seed, shapes=((45, 4), (45, 20)))
    # Predictions are unique and finite under an L2 term.
    factors = None if model.penalty_factor is None else np.maximum(model.penalty_factor, 0.1)
    model = model.but(l1_ratio=np.clip(model.l1_ratio, 0.05, 0.9), penalty_factor=factors)
    pairs = [(np.union1d(range(6), train), test) for train, test in pairs_of(np.arange(45) % 3)]
    pairs = [(train, np.setdiff1d(test, train)) for train, test in pairs]
    assert_as_by_hand(model, pairs, model.call(cv_path, cv=pairs, **TIGHT))


@pytest.mark.usefixtures("stay_sparse")
@each_family
@pytest.mark.parametrize(("p", "storage"), [(5, "rows"), (5, "csr"), (30, "columns")])
@pytest.mark.parametrize("repeated", [False, True])
def test_offsets_covariates_and_rows_tested_twice(family, p, storage, repeated):
    random = np.random.default_rng(1)
    model = plain_model(family, 60, p, storage=storage, sample_weight=random.uniform(1, 3, 60))
    model.offset = random.normal(size=model.targets.shape).squeeze() / 3
    model.feature_groups = np.r_[0, 1 + np.arange(p - 1) % (p // 2)]
    model.penalty_factor = np.r_[0, np.ones(p // 2)]
    labels = np.arange(60) % 3
    pairs = pairs_of(labels) + repeated * pairs_of(np.arange(60) // 2 % 2)[:1]
    result = model.call(cv_path, cv=pairs if repeated else labels, **TIGHT)
    assert_as_by_hand(model, pairs, result)
    assert result.family == family and (result.mse is None) == (family == "cox")
    assert_array_equal(result.classes, result.path.classes)


@pytest.mark.parametrize(
    ("family", "metric"),
    [
        *((family, "mae") for family in FAMILIES if family != "cox"),
        ("poisson", "mse"),
        ("binomial", "auc"),
        ("binomial", "misclassification"),
        ("multinomial", "misclassification"),
    ],
)
@pytest.mark.parametrize("p", [4, 40])
def test_metrics_agree_with_scikit_learn(family, metric, p):
    random = np.random.default_rng(0)
    model = plain_model(family, 90, p, sample_weight=random.uniform(1, 3, 90), l1_ratio=0.8)
    model.X, pairs = model.X.round(), pairs_of(np.arange(90) % 3)  # so that predictions tie
    if family == "binomial":
        model.y = np.where(np.arange(90) % 5, model.y, 0.25)
    result = model.call(cv_path, cv=pairs, metric=metric, **TIGHT)
    for fold, links in enumerate(by_hand(model, pairs, result.alphas)[0]):
        test = pairs[fold][1]
        for place, eta in enumerate(links[:, test]):
            y, w, mean = model.targets[test], model.shares[test], MEANS.get(family, np.asarray)(eta)
            if family == "binomial":  # a proportion is two weighted rows
                w = np.r_[w * y[:, 0], w * (1 - y[:, 0])]
                y, mean = np.repeat([[1], [0]], len(y), axis=0), np.r_[mean, mean].round(12)
            mse = metrics.mean_squared_error(y, mean, sample_weight=w) * y.shape[1]
            expected = mse
            if metric == "mae":
                expected = metrics.mean_absolute_error(y, mean, sample_weight=w) * y.shape[1]
            elif metric == "auc":
                expected = metrics.roc_auc_score(y, mean, sample_weight=w)
            elif metric == "misclassification":
                labels = (y, mean > 0.5) if family == "binomial" else (y.argmax(1), mean.argmax(1))
                expected = metrics.zero_one_loss(*labels, sample_weight=w)
            found = result.score[fold, place], result.mse[fold, place]
            assert_allclose(found, (expected, mse), rtol=1e-5)
    loss = -result.score_mean if metric == "auc" else result.score_mean
    assert result.alpha_min == result.alphas[loss.argmin()] and result.metric == metric
    limit = loss.min() + result.score_se[loss.argmin()]
    assert result.alpha_1se == result.alphas[np.argmax(loss <= limit)]


def concordance(y, eta, weights):
    start = np.full(len(y), -np.inf) if y.start is None else y.start
    strata, time = np.zeros(len(y)) if y.strata is None else y.strata, y.time[:, None]
    later = (y.time > time) | ((y.time == time) & ~y.event)
    pairs = y.event[:, None] & later & (start < time) & (strata == strata[:, None])
    pairs = pairs * np.outer(weights, weights)
    return (pairs * (1 + np.sign(eta[:, None] - eta))).sum() / pairs.sum() / 2


def concordance_of(y, eta, weights):
    """The offset is all of η, and the one fold tests every row."""
    rows, X = np.arange(len(y)), np.zeros((len(y), 1))
    options = {"offset": eta, "sample_weight": weights, "metric": "concordance", "alphas": [1]}
    return cv_path(X, y, family="cox", cv=[(rows, rows)], **options).score.item()


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_concordance_counts_pairs(seed, late, stratified):
    random = np.random.default_rng(seed)
    time, eta = random.integers(1, 9, 60), random.integers(0, 9, 60) / 2
    start, strata = time - random.integers(1, 6, 60), random.integers(0, 3, 60)
    y = Survival(
        time, random.random(60) < 0.6, start=start if late else None, strata=strata * stratified
    )
    weights = random.integers(0, 4, 60)
    assert concordance_of(y, eta, weights) == pytest.approx(concordance(y, eta, weights))


def test_concordance_is_that_of_r_survival():
    i = np.arange(1, 61)
    y = Survival(i * 7 % 11 + 1, i % 3 > 0, start=i * 7 % 11 - i % 5, strata=i % 2)
    assert concordance_of(y, i * 5 % 13 / 4, 1 + i % 4) == pytest.approx(0.455313159747, abs=1e-10)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_folds_are_stratified_as_scikit_learns(family, shuffle):
    model = plain_model(family)
    if family == "binomial":
        model.y = model.y > 0.5
    splitter = model_selection.StratifiedKFold(4, shuffle=shuffle, random_state=shuffle * 3 or None)
    ours = model.call(cv_path, cv=4, shuffle=shuffle, random_state=3, **TIGHT)
    assert_array_equal(ours.score, model.call(cv_path, cv=splitter, **TIGHT).score)


def test_rare_classes_and_undefined_folds():
    X, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) < 3
    result = cv_path(X, y, family="binomial", metric="auc")
    assert np.isnan(result.score).all(axis=1).sum() == 7
    known = result.score[~np.isnan(result.score[:, 0])]
    assert_allclose(result.score_mean, known.mean(axis=0))
    assert_allclose(result.score_se, known.std(axis=0, ddof=1) / np.sqrt(3), atol=1e-12)
    lacking = cv_path(X, y, family="binomial", cv=np.arange(2000) // 500)
    assert_allclose(lacking.held_out[:500], 1e-5, rtol=1e-3)
    assert np.isfinite(lacking.score).all()
    with pytest.raises(ValueError, match="undefined in every fold"):
        cv_path(X[:6], y[:6], family="binomial", metric="auc", cv=6)


@pytest.mark.parametrize("p", [3, 40])
def test_a_class_that_a_fold_lacks(p):
    model, labels = plain_model("multinomial", 60, p), np.arange(60) % 3
    model.y = np.r_[7, model.y[1:]]
    result = model.call(cv_path, cv=labels, relax=0.0, **TIGHT)
    assert_allclose(result.held_out[labels == 0, 3], 1e-5)
    assert_allclose(result.held_out.sum(axis=1), 1)
    losses = -2 * np.log((result.held_out * model.targets).sum(axis=1))
    assert result.score_mean.min() == pytest.approx(losses.mean())


@each_family
@pytest.mark.parametrize("p", [4, 25])
@pytest.mark.parametrize("patience", [None, 2])
@pytest.mark.filterwarnings("ignore:.*no optimum")
def test_sequences_equal_one_call_for_each(family, p, patience):
    model, options = plain_model(family, 150, p), TIGHT | {"cv": 3, "patience": patience}
    combinations = [(ratio, share) for ratio in (0.5, 1) for share in (0.4, 0, 1)]
    each = [model.call(cv_path, l1_ratio=a, relax=b, **options) for a, b in combinations]
    result = model.call(cv_path, l1_ratio=[0.5, 1], relax=(0.4, 0, 1), **options)
    expected = [(one.l1_ratio, one.relax, one.alpha_min, np.nanmin(one.score_mean)) for one in each]
    assert_allclose(result.search.tolist(), expected, rtol=1e-9)
    winner = each[result.search["score"].argmin()]
    for name in "l1_ratio", "relax", "alphas", "score", "held_out", "r2", "alpha_1se":
        assert_allclose(getattr(result, name), getattr(winner, name), rtol=1e-9)
    assert_allclose(result.path.coef, winner.path.coef)
    if p == 4 and not patience:
        pairs = pairs_of(np.arange(150) % 3)
        assert_as_by_hand(
            model, pairs, model.call(cv_path, cv=pairs, relax=0.4, **TIGHT), relax=0.4
        )


@each_family
@pytest.mark.usefixtures("four_cores")
def test_patience_ends_the_same_curve(family):
    model, options = plain_model(family, 60, 40), {"cv": 3, "alphas": 30, "eps": 0.02}
    full, short = (model.call(cv_path, patience=patience, **options) for patience in (None, 3))
    stop = next(i for i in range(30) if i - full.score_mean[: i + 1].argmin() == 3) + 1
    assert_array_equal(short.score[:, :stop], full.score[:, :stop])
    assert np.isnan(short.score[:, stop:]).all() and len(short.path) == stop
    assert_array_equal(model.call(cv_path, patience=3, n_jobs=4, **options).score, short.score)


@pytest.mark.parametrize(("l1_ratio", "unit"), [(1, 1), (0.5, 1e8), (0, 1e8), (0, 1e-8)])
def test_patience_waits_out_a_flat_start(l1_ratio, unit):
    model = plain_model("gaussian", 100, 10, l1_ratio=l1_ratio)
    model.y *= unit
    alphas = np.geomspace(1e6, 1e-3, 100) if l1_ratio == 1 else 100
    assert model.call(cv_path, alphas=alphas, patience=5).r2 > model.call(cv_path).r2 - 0.02


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize(("l1_ratio", "unit", "first"), [(0, 1e-3, 1), (0, 1e4, 1), (1, 1, 1e6)])
def test_default_grids_find_a_good_model(family, l1_ratio, unit, first):
    model = plain_model(family, 150, 6, l1_ratio=l1_ratio)
    model.X = np.c_[first * np.random.default_rng(5).normal(size=150), model.X] * unit
    result = model.call(cv_path, cv=4, alphas=30)
    wide = model.call(cv_path, cv=4, alphas=np.geomspace(1e11, 1e-11, 45))
    best = wide.score_mean.argmin()
    assert result.score_mean.min() <= wide.score_mean[best] + wide.score_se[best]


def test_the_summary_and_names():
    model = plain_model("multigaussian")
    Y = pd.DataFrame(model.y, columns=list("abc"))
    result = cv_paths(model.X, Y, l1_ratio=[0.1, 1], **TIGHT)
    assert result.best.target_names == result.best_1se.target_names == ("a", "b", "c")
    for name in "abc":
        one = cv_path(model.X, Y[name], l1_ratio=[0.1, 1], **TIGHT)
        row = [one.alpha_min, one.l1_ratio, one.score_mean.min(), one.r2]
        row += [np.count_nonzero(one.best.coef), one.at_edge, True]
        assert_allclose(result.summary().loc[name].astype(float), row)
        assert_allclose(one.summary().astype(float), [row])
        assert_allclose(result.best[name].coef, one.best.coef, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "metric must be one of 'deviance', 'mse', 'mae' for family"),
        ({"metric": "r2"}, "metric must"),
        ({"patience": 0}, "patience must"),
        ({"l1_ratio": []}, "l1_ratio must have at least one"),
        ({"relax": [0, 2]}, "relax must"),
        ({"cv": [1] * 60}, "at least 2 labels"),
        ({"cv": [1, 2]}, "cv must have one label per row"),
        ({"cv": [1, 2, None] * 20}, "has none for row 2"),
        ({"cv": [1, 2] * 30, "groups": range(60)}, "groups cannot be used"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        plain_model("gaussian").call(cv_path, **options)


@each_family
@pytest.mark.parametrize("storage", ["rows", "csc"])
@pytest.mark.parametrize("grouped", [False, True])
def test_stability_counts_each_group_and_column_once(family, storage, grouped):
    groups = np.arange(24) % 12 if grouped else None
    model = plain_model(family, 300, 24, feature_groups=groups, storage=storage)
    result = model.call(stability_selection, n_resamples=1, alphas=8, eps=0.2)
    assert result.frequency.shape == (8, 24) and set(result.frequency.ravel()) == {0, 1}
    q, p = result.frequency.any(axis=0).sum() / (1 + grouped), 24 / (1 + grouped)
    assert result.expected_false(1) == pytest.approx(q**2 / p)
    default = model.call(stability_selection, n_resamples=10, alphas=8)
    assert default.frequency[-1].sum() / (1 + grouped) == pytest.approx(np.sqrt(0.8 * p), rel=0.4)
    assert len(default.selected(0.9)) and set(default.selected(0.9) % 12) <= {0, 1, 2}


def test_a_metric_that_no_fold_defines_is_refused_before_solving(monkeypatch):
    monkeypatch.delattr("fastreg._selection.study.Validation")
    X, labels = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 3
    Y = pd.DataFrame({"mixed": np.arange(12) < 6, "apart": labels == 0})
    with pytest.raises(ValueError, match=r"target 1 \('apart'\): .* undefined in every fold"):
        cv_paths(X, Y, family="binomial", metric="auc", cv=labels)
    with pytest.raises(ValueError, match=r'^metric="concordance" is undefined in every fold'):
        cv_path(X, Survival(np.arange(12), labels > 0), family="cox", metric="concordance", cv=12)


@pytest.mark.parametrize("n_targets", [1, 3])
def test_small_folds_score_as_they_do_on_merged_moments(n_targets, monkeypatch):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(60, 8)) + 1e4, random.integers(0, 4, 60)
    Y = X[:, :n_targets] + random.normal(size=(60, n_targets))
    direct = cv_paths(X, Y, sample_weight=weights, tol=1e-12)
    monkeypatch.setattr("fastreg._selection.samples._SMALL_GRAMS", 0)
    merged = cv_paths(X, Y, sample_weight=weights, tol=1e-12)
    for name in "alphas", "score", "held_out", "r2":
        assert_allclose(getattr(direct, name), getattr(merged, name), rtol=1e-7)
