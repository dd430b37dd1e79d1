"""Survival curves, against R's `survfit` and against sums over each risk set."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp

import fastreg

from ..models import plain_model
from ..test_saving import reloaded
from .from_r import R, X

PLAIN = fastreg.Survival(R["stop"], R["event"])
NAMED = fastreg.Survival(R["stop"], R["event"], strata=np.array(["-", "a", "b"])[R["stratum"]])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", ["plain", "full"])
@pytest.mark.parametrize("shift", [0, 1e5])
def test_fits_and_curves_are_those_of_r(ties, case, shift):
    parts, rows, new = {}, {}, {}
    if case == "full":
        parts = {"start": R["start"], "strata": R["stratum"]}
        rows = {"sample_weight": R["w"], "offset": R["o"]}
        new = {"strata": R["stratum"][:3], "offset": R["o"][:3]}
    y, shifted = (
        fastreg.Survival(R["stop"], R["event"], ties=ties, **parts),
        X + shift * np.eye(4)[0],
    )
    fit = reloaded(fastreg.fit(shifted, y, 0, family="cox", tol=1e-14, **rows))
    assert_allclose(fit.coef, R[f"{ties} {case} coef"], atol=1e-6)
    curves = fit.baseline(shifted, y, **rows).survival(shifted[:3], R["times"], **new)
    assert_allclose(curves, R[f"{ties} {case} curves"], atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([1, 30, 1000]))
def test_curves_are_sums_over_risk_sets_for_any_spread_of_risks(seed, spread):
    rng = np.random.default_rng(seed)
    weights, eta = np.r_[1, rng.integers(0, 3, 19)], spread * rng.normal(size=20)
    model = plain_model("cox", 20, 3, seed, sample_weight=weights)
    y, times = model.y, np.unique(model.y.time)
    strata = np.zeros(20) if y.strata is None else y.strata
    expected = np.zeros((20, len(times)))
    for weight, counts, _ in model.risk_sets():
        rows = counts > 0
        own, time = strata == strata[rows][0], y.time[rows & y.event].min()
        with np.errstate(over="ignore"):
            hazards = weight * np.exp(eta[own] - logsumexp(eta[rows], b=counts[rows]))
        expected[np.ix_(own, times >= time)] += hazards[:, None]
    null = fastreg.fit(model.X, y, 1e9, family="cox")
    curves = null.baseline(model.X, y, weights, eta).survival(model.X, times, y.strata, eta)
    assert_allclose(curves, np.exp(-expected), atol=1e-10)


def test_containers_missing_rows_and_strata_without_events():
    fit = fastreg.fit(X, NAMED, 0.01, family="cox")
    expected = fit.baseline(X, NAMED).survival(X[:2], [9, 1], "b")
    more = fastreg.Survival(
        [*NAMED.time, np.nan, 3], [*NAMED.event, 1, 0], strata=pd.Series([*NAMED.strata, "b", "c"])
    )
    baseline = pickle.loads(pickle.dumps(fit.baseline(sparse.csr_array(np.r_[X, X[:2]]), more)))
    assert_allclose(baseline.survival(pd.DataFrame(X[:2]), pd.Series([9, 1]), ["b", "b"]), expected)
    assert_array_equal(baseline.survival(X[:2], [-np.inf, np.inf], "c"), np.ones((2, 2)))
    assert baseline.survival(X[:0], [1, 2], []).shape == (0, 2)
    assert baseline.survival(X, 1, "a").shape == (40, 1)


def test_refusals():
    fit = fastreg.fit(X, PLAIN, 0.01, family="cox")
    plain, named = fit.baseline(X, PLAIN), fit.baseline(X, NAMED)
    with_offset = fastreg.fit(X, PLAIN, 0.01, family="cox", offset=R["o"])
    for call, message in [
        (lambda: fastreg.fit(X, R["o"], 1).baseline(X, PLAIN), 'needs a model of family="cox"'),
        (lambda: fit.baseline(X[:9], PLAIN), "X has 9 rows, but y has 40"),
        (lambda: fit.baseline(X[:, :3], PLAIN), "3 (columns|features)"),
        (lambda: fit.baseline(X, PLAIN, 1 - R["event"]), "no events"),
        (lambda: with_offset.baseline(X, PLAIN), "offset is required"),
        (lambda: with_offset.baseline(X, PLAIN, None, R["o"]).survival(X, 1), "offset is required"),
        (lambda: plain.survival(X, [1, np.nan]), "times must"),
        (lambda: plain.survival(X, [[1, 2]]), "times must"),
        (lambda: plain.survival(X, [1], "a"), "training rows had none"),
        (lambda: named.survival(X, [1]), "strata is required"),
        (lambda: named.survival(X, [1], "z"), "'z', which no training row had"),
        (lambda: named.survival(X, [1], ["a"]), "one label per row"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


FULL = {"start": R["start"], "strata": R["stratum"], "sample_weight": R["w"]}
WAYS = {
    "fit": lambda y, w: fastreg.fit(X, y, 0.01, family="cox", sample_weight=w),
    "path": lambda y, w: reloaded(fastreg.fit_path(X, y, family="cox", sample_weight=w))[9],
    "cv": lambda y, w: fastreg.cv_path(X, y, family="cox", sample_weight=w, alphas=[0.1]).best,
    "batch": lambda y, w: reloaded(
        fastreg.fit_batch([X, X], [PLAIN, y], family="cox", sample_weight=[None, w], alphas=2)
    )[1][1],
}


def rows_with(sample_weight=None, **parts):
    return fastreg.Survival(R["stop"], R["event"], **parts), sample_weight


@pytest.mark.parametrize("way", WAYS)
def test_what_the_fit_had_must_be_given_again(way):
    made = WAYS[way](*rows_with(**FULL))
    for fit in made, reloaded(made), pickle.loads(pickle.dumps(made)):
        assert len(fit.baseline(X, *rows_with(**FULL)).to_frame())
        for part in FULL:
            with pytest.raises(ValueError, match=f"{part}.*since the model was fitted with"):
                fit.baseline(X, *rows_with(**FULL | {part: None}))


def test_equal_weights_one_stratum_and_early_starts_are_not_needed():
    fit = WAYS["fit"](*rows_with(np.full(40, 2), strata=np.zeros(40), start=np.full(40, -1)))
    expected = WAYS["fit"](PLAIN, None).baseline(X, PLAIN).survival(X, 3)
    assert_allclose(fit.baseline(X, PLAIN).survival(X, 3), expected)


@pytest.mark.parametrize("y", [PLAIN, NAMED])
def test_a_saved_baseline_and_its_table_give_the_same_curves(y):
    frame, stratum = pd.DataFrame(X + 50).add_prefix("c"), None if y.strata is None else "b"
    fit = fastreg.fit(frame, y, 0.01, family="cox", offset=R["o"])
    baseline = fit.baseline(frame, y, offset=R["o"])
    loaded, table = reloaded(baseline), baseline.to_frame()
    pd.testing.assert_frame_equal(loaded.to_frame(), table)
    assert loaded.feature_names == ("c0", "c1", "c2", "c3") and repr(loaded) == repr(baseline)
    own = table[table.stratum == stratum] if stratum else table
    curves = loaded.survival(frame, own.time, stratum, offset=0)
    assert_array_equal(curves, baseline.survival(frame, own.time, stratum, offset=0))
    risks = np.exp(fit.predict(frame, offset=0, kind="link")[:, None] - own.link.to_numpy())
    assert_allclose(curves, own.survival.to_numpy() ** risks)
    assert_allclose(curves, np.exp(-own.cumulative_hazard.to_numpy() * risks))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("time", np.flip, "time must rise"),
        ("stratum", np.flip, "stratum must count"),
        ("stratum", lambda stratum: stratum + 1, "stratum must count"),
        ("log_cumulative_hazard", lambda logs: logs * np.nan, "holds NaN"),
        ("span", lambda span: span[:1], "span has shape"),
        ("resolution", np.negative, "resolution is negative"),
    ],
)
def test_a_damaged_baseline_is_refused(name, change, message, tmp_path):
    WAYS["fit"](NAMED, None).baseline(X, NAMED).save(file := tmp_path / "baseline.npz")
    with np.load(file) as saved:
        arrays = dict(saved)
    np.savez(file, **arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match=message):
        fastreg.load(file)


def test_a_baseline_pickled_by_the_second_release():
    old = pickle.loads((Path(__file__).parents[1] / "saved/v0.2.0-baseline.pickle").read_bytes())
    expected = WAYS["fit"](NAMED, None).baseline(X, NAMED).survival(X, R["times"], "a")
    for baseline in old, reloaded(old):
        assert_allclose(baseline.survival(X, R["times"], "a"), expected, atol=1e-4)
