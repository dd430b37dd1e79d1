"""What the families refuse, and the words that they use."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastreg
from fastreg import Survival

from ..models import FAMILIES, plain_model
from .test_hard_inputs import BITS, CLASSES, COUNTS, EVENTS, TIMES, X

ONES, MOMENTS = np.ones(80), fastreg.Moments.from_data(X, BITS)
STRUCTURED = np.zeros(80, [("event", bool), ("time", float)])


@pytest.mark.parametrize(
    ("family", "y", "options", "message"),
    [
        ("no such", BITS, {}, "family must be"),
        (None, BITS, {}, "family must be"),
        ("binomial", ONES, {}, "y has only one class"),
        ("binomial", ["a"] * 80, {}, "y has only one class"),
        ("binomial", 5 * ONES, {}, "y has only one class"),
        ("binomial", BITS, {"sample_weight": BITS}, "one class in the rows that count"),
        ("binomial", CLASSES, {}, "has 3 labels: 0, 1, 2"),
        ("binomial", ["a", 1] * 40, {}, "labels of one kind"),
        ("binomial", np.where(BITS, np.inf, 0), {}, "y .*inf"),
        ("binomial", BITS * 1j, {}, "y .*complex"),
        ("binomial", BITS[:5], {}, "X has 80 rows, but y has 5"),
        ("binomial", [], {}, "X has 80 rows, but y has 0"),
        ("binomial", 1, {}, "y must"),
        ("binomial", sparse.csr_array(BITS[:, None]), {}, "y must"),
        ("binomial", BITS, {"offset": -np.inf * ONES}, "offset .*inf"),
        ("poisson", 0 * ONES, {}, "y is all zeros"),
        ("poisson", COUNTS - 1, {}, "must not be negative"),
        ("poisson", COUNTS, {"offset": np.nan * ONES}, "offset .*NaN"),
        ("poisson", COUNTS, {"offset": X}, r"offset must have the shape \(80,\)"),
        ("multinomial", ONES, {}, "y has only one class"),
        ("multinomial", X[:, 0], {}, "look like measurements"),
        ("multinomial", np.eye(3)[CLASSES], {}, "one label per row"),
        ("multinomial", CLASSES, {"offset": X}, r"\(80,\) or \(80, 3\)"),
        ("multinomial", CLASSES, {"coef_init": X[0]}, r"coef_init must .*\(3, 5\)"),
        ("cox", TIMES, {}, "must be a fastreg.Survival"),
        ("cox", STRUCTURED, {}, "y has no events"),
        ("cox", Survival(TIMES, EVENTS), {"sample_weight": ~EVENTS}, "no events in the rows"),
        ("gaussian", Survival(TIMES, EVENTS), {}, 'needs family="cox"'),
        ("multigaussian", X, {"bounds": (0, None)}, "bounds cannot be set on a group"),
        ("gaussian", ONES, {"feature_groups": [0, 0, 1, 2, 3], "bounds": (0, 1)}, "on a group"),
        ("gaussian", ONES, {"feature_groups": [0, 1]}, "one label per column"),
        ("gaussian", ONES, {"feature_groups": [0, 1, 1, None, 2]}, "none for column 3"),
        ("gaussian", ONES, {"feature_groups": [0] * 5, "penalty_factor": X[0]}, "per group"),
        ("gaussian", ONES, {"nan_policy": "drop"}, "nan_policy must be"),
    ],
)
def test_one_problem(family, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fastreg.fit(X, y, 0.1, family=family, **options)


def test_a_path_of_two_binomial_columns():
    with pytest.raises(ValueError, match=r"use fit_paths\. For counts"):
        fastreg.fit_path(X, np.c_[BITS, BITS], family="binomial")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("storage", ["rows", "csc", "float32"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_x_must_be_finite(family, storage, value):
    model = plain_model(family, storage=storage)
    model.X[7, 2] = value
    for function in fastreg.fit_path, fastreg.alpha_max:
        with pytest.raises(ValueError, match=r"X .*column 2, row 7"):
            model.call(function)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"event": EVENTS + 1}, "event must be 0 or 1, but is 2"),
        ({"event": EVENTS[:3]}, "event must have"),
        ({"event": np.where(EVENTS, "dead", "alive")}, "event must"),
        ({"time": X}, "time must be 1-D"),
        ({"time": TIMES * np.inf}, "time must be finite"),
        ({"time": 2**60 + TIMES.astype(np.int64)}, "round to ties"),
        ({"start": TIMES}, "start must be before time"),
        ({"strata": [None] * 80}, "strata must hold labels"),
        ({"ties": "exact"}, "ties must be"),
    ],
)
def test_survival(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Survival(**{"time": TIMES, "event": EVENTS} | arguments)


@pytest.mark.parametrize("options", [{"offset": ONES}, *({"family": f} for f in FAMILIES[1:5])])
def test_moments_serve_only_squared_error(options):
    with pytest.raises(ValueError, match="needs rows"):
        fastreg.fit_path(MOMENTS, **options)


@pytest.mark.parametrize("family", ["multinomial", "cox", "multigaussian"])
@pytest.mark.parametrize("function", [fastreg.fit_paths, fastreg.cv_paths])
def test_families_without_a_target_axis(family, function):
    with pytest.raises(ValueError, match="cannot be fitted to each column of Y"):
        plain_model(family).call(function)


def test_a_target_or_problem_that_cannot_be_fitted_is_named():
    Y = pd.DataFrame({"fine": BITS, "flat": 0})
    for family in "binomial", "poisson":
        with pytest.raises(ValueError, match=r"target 1 \('flat'\) of Y"):
            fastreg.fit_paths(X, Y, family=family)
        with pytest.raises(ValueError, match="problem 1 of"):
            fastreg.fit_batch([X, X], Y.T.to_numpy(), family=family)
    with pytest.raises(ValueError, match="has 3 labels"):
        fastreg.fit_paths(X, np.array(["a", "b", "c"])[np.c_[BITS, BITS + 1]], family="binomial")


def test_the_most_classes():
    with pytest.raises(ValueError, match="10,001 classes; the most is 10,000"):
        fastreg.fit(np.ones((10_001, 1)), np.arange(10_001), 1, family="multinomial")


def test_the_most_coefficients_and_targets():
    with pytest.raises(ValueError, match=r"too many coefficients.*2\*\*31"):
        fastreg.fit(np.ones((2, 2**16)), np.ones((2, 2**15)), 1, family="multigaussian")
    with pytest.raises(ValueError, match=r"each dimension must be under 2\*\*31"):
        fastreg.fit_paths(X, np.broadcast_to(True, (80, 2**31)), family="binomial")


def test_rows_by_classes_must_fit_in_memory(monkeypatch):
    monkeypatch.setattr(fastreg._base.checks, "memory_bytes", lambda: 10**9)
    with pytest.raises(ValueError, match=r"50,000 rows by 10,000 classes needs .* GB"):
        fastreg.fit(np.ones((50_000, 1)), np.arange(50_000) % 10_000, 1, family="multinomial")


def test_strata_are_limited_only_by_the_rows():
    """Matched pairs, of which one has the event, are logistic regression on their differences."""
    pairs = np.random.default_rng(0).normal(size=(20_000, 2, 2)) + np.array([[0.3, 0], [0, 0]])
    y = Survival(np.ones(40_000), np.arange(40_000) % 2 == 0, strata=np.arange(40_000) // 2)
    cox = fastreg.fit(pairs.reshape(-1, 2), y, 0, family="cox", tol=1e-12)
    signs = np.resize([1, -1], 20_000)
    differences = (pairs[:, 0] - pairs[:, 1]) * signs[:, None]
    logistic = fastreg.fit(differences, signs, 0, family="binomial", fit_intercept=False, tol=1e-12)
    np.testing.assert_allclose(cox.coef, logistic.coef, atol=1e-5)
