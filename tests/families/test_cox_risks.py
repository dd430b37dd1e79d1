"""Cox models on raw data: columns with large means, times with rounding, and records."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg
from fastreg import Survival

from .from_r import R, X


def cohort(n=120, p=3):
    """The first column is a calendar year, less 2010."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, Survival(rng.exponential(np.exp(X[:, 1] - X[:, 0])), rng.random(n) < 0.8)


@pytest.mark.usefixtures("stay_sparse")
@pytest.mark.parametrize("p", [3, 60])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_held_out_ignores_the_origins_of_columns(p, form):
    X, y = cohort(p=p)
    options = {"family": "cox", "cv": 3, "alphas": [0.2, 0.05], "tol": 1e-12}
    expected = fastreg.cv_path(X, y, **options).held_out
    raw = fastreg.cv_path(form(X + 2010 * np.eye(p)[0]), y, **options)
    assert_allclose(raw.held_out, expected, rtol=1e-4)
    assert np.corrcoef(np.log(raw.held_out), X[:, 0] - X[:, 1])[0, 1] > 0.85


@pytest.mark.parametrize(("year", "fate"), [(2010, "overflow"), (-2010, "vanish")])
def test_a_relative_risk_beyond_float64_is_refused(year, fate):
    X, y = cohort()
    X[:, 0] += year
    path = fastreg.fit_path(X, y, family="cox", alphas=3)
    for result in path, path[-1]:
        with pytest.raises(ValueError, match=f'would {fate}: use kind="link"'):
            result.predict(X)
    assert_allclose(path[-1].predict(X, kind="link"), X @ path[-1].coef)
    assert path[-1].predict(X[:0]).shape == (0,)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("has_start", [False, True])
def test_times_that_differ_by_rounding_are_tied(ties, has_start):
    age = np.random.default_rng(0).uniform(20, 80, len(X))
    fits, curves = [], []
    for origin in 0, age:
        start = (origin + R["start"] / 10) - origin if has_start else None
        y = Survival((origin + R["stop"] / 10) - origin, R["event"], start=start, ties=ties)
        fits.append(fastreg.fit(X, y, 0, family="cox"))
        curves.append(fits[-1].baseline(X, y).survival(X, np.unique(R["stop"] / 10)))
    assert len(np.unique(y.time)) > len(np.unique(R["stop"]))
    assert_array_equal(fits[0].coef, fits[1].coef)
    assert_allclose(*curves)


def places(times):
    return Survival(times, np.ones(len(times)))._risk_sets()[:, 2].tolist()


def test_which_times_are_tied():
    assert places([0, 1, 2, 1e15]) == places(2.0**52 + np.arange(4)) == [0, 1, 2, 3]
    assert places([0.1 + 0.2, 0.3]) == [0, 0]
    assert places(1 + np.array([0, 6e-12, 12e-12, 18e-12, 24e-12, 1])) == [0, 0, 1, 1, 2, 3]
    missing = Survival([0.1, 0.2, 1e15], [1, 1, np.nan])
    assert missing._risk_sets()[:2, 2].tolist() == [0, 1]


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), min_size=1, max_size=20))
def test_each_time_is_measured_from_the_first_of_its_run(parts):
    times = sorted(whole + 7e-12 * steps for whole, steps in parts)
    firsts, expected = [times[0]], []
    for time in times:
        if time - firsts[-1] > 1e-11 * (times[-1] - times[0]):
            firsts.append(time)
        expected.append(len(firsts) - 1)
    assert places(times) == expected


def test_a_long_tail_does_not_tie_the_early_times():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 1))
    times, events = rng.exponential(np.exp(-5 * x[:, 0])), np.ones(1000)
    fits = [fastreg.fit(x, Survival(t, events), 0, family="cox") for t in (times, np.log(times))]
    assert_allclose(fits[0].coef, fits[1].coef, rtol=1e-3)


def test_a_row_is_at_risk_at_its_own_end_however_short():
    y = Survival([0.1 + 0.2, 0.3, 1, 0.1], [1, 1, 1, 1], start=[0.3, 0, 0.3 - 1e-16, -np.inf])
    assert y._risk_sets()[:, 1:].tolist() == [[1, 1], [0, 1], [2, 2], [0, 0]]


def test_records_of_a_frame():
    frame = pd.DataFrame({"days": R["stop"], "died": R["event"].astype(int)})
    expected = fastreg.fit(X, Survival(frame.days, frame.died), 0.01, family="cox").coef
    for columns in ["days", "died"], ["died", "days"]:
        records = frame[columns].to_records(index=False)
        assert_array_equal(fastreg.fit(X, records, 0.01, family="cox").coef, expected)
    for records, error, message in [
        (frame.to_records(), TypeError, r"has 'index', 'days', 'died'.*to_records\(index=False\)"),
        (frame[["died"]].to_records(), TypeError, "has 'index', 'died'"),
        (frame, TypeError, r"pass fastreg.Survival\(time, event\)"),
        ((frame + 1).to_records(index=False), ValueError, "read as the event 'days'.*0 or 1"),
    ]:
        with pytest.raises(error, match=message):
            fastreg.fit(X, records, 0.01, family="cox")
