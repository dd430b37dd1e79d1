"""Options that go by name, and labels of rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold

import fastreg
from fastreg import linear_model
from fastreg._base.labels import by_label, encode_labels

from ..routes import CALLS

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(_rng.standard_normal((30, 3)), columns=list("abc"))
y = FRAME.to_numpy() @ [1, -2, 3] + _rng.standard_normal(30)


def coef_of(estimator, **fixed):
    return lambda X, y, **options: estimator(**fixed, **options).fit(X, y).coef_


TAKERS = CALLS | {
    "Lasso": coef_of(linear_model.Lasso, alpha=0.1),
    "positive": coef_of(linear_model.ElasticNet, alpha=0.1, positive=True),
    "ElasticNetCV": coef_of(linear_model.ElasticNetCV, alphas=3, cv=2),
    "Ridge": coef_of(linear_model.Ridge),
    "lasso_path": lambda X, y, **options: linear_model.lasso_path(X, y, alphas=3, **options)[1],
}


@pytest.mark.parametrize("call", TAKERS.values(), ids=TAKERS)
@pytest.mark.parametrize("hold", [dict, pd.Series])
def test_options_go_by_name(call, hold):
    named = {"penalty_factor": hold({"c": 5, "a": 0}), "bounds": (hold({"b": -1}), hold({"c": 2}))}
    placed = {"penalty_factor": [0, 1, 5], "bounds": ([-np.inf, -1, -np.inf], [np.inf, np.inf, 2])}
    assert_array_equal(call(FRAME, y, **named), call(FRAME, y, **placed))
    with pytest.raises(ValueError, match="penalty_factor names 'z', but there is no such column"):
        call(FRAME, y, penalty_factor=hold({"a": 1, "z": 2}))
    with pytest.raises(ValueError, match="bounds names 'a', but X's columns have no names"):
        call(FRAME.to_numpy(), y, bounds=(None, {"a": 1}))


def test_ridge_factors_go_by_name():
    expected = fastreg.fit_ridge(FRAME, y, penalty_factor=[1, 1, 9]).coef
    assert_array_equal(fastreg.fit_ridge(FRAME, y, penalty_factor={"c": 9}).coef, expected)
    assert_allclose(linear_model.Ridge(penalty_factor={"c": 9}).fit(FRAME, y).coef_, expected)


@pytest.mark.parametrize("index", [[2, 1, 0], [7, 3, 5]])
def test_a_series_without_any_name_goes_by_position(index):
    found = fastreg.fit(FRAME, y, 0.5, penalty_factor=pd.Series([0, 1, 5], index))
    assert_array_equal(found.coef, fastreg.fit(FRAME, y, 0.5, penalty_factor=[0, 1, 5]).coef)


def test_each_problem_of_a_batch_goes_by_its_own_names():
    frames = [FRAME, FRAME[["c", "a"]], FRAME[["b", "c", "a"]]]
    options = {"penalty_factor": {"c": 5}, "bounds": (None, pd.Series({"a": 0.5})), "alphas": 4}
    for frame, path in zip(frames, fastreg.fit_batch(frames, [y] * 3, **options), strict=True):
        assert_allclose(path.coef, fastreg.fit_path(frame, y, **options).coef, atol=1e-6)


def test_coefficients_go_by_name():
    coef = pd.Series(fastreg.fit(FRAME, y, 0.1, tol=1e-12).coef, FRAME.columns)[::-1]
    assert fastreg.duality_gap(FRAME, y, coef, 0.1) < 1e-10
    with pytest.raises(ValueError, match="coef_init names 'z'"):
        fastreg.fit(FRAME, y, 0.1, coef_init={"z": 1})


def test_defaults_may_differ_and_labels_need_not_be_text():
    assert by_label({7: 0}, "f", [3, 7, 5], [1, 2, 4], "group") == [1, 0, 4]
    with pytest.raises(ValueError, match="f names 7 twice"):
        by_label(pd.Series([1, 2], [7, 7]), "f", [3, 7], 1)


HOLDERS = [list, np.array, pd.Series, pd.Categorical, pd.array, pl.Series, pa.array]
HOLDERS += [lambda labels: pa.array(labels).dictionary_encode()]
HOLDERS += [lambda labels: pd.Series(labels, dtype="category")]
KINDS = st.integers(-(2**62), 2**62), st.text("ab"), st.booleans(), st.floats(allow_nan=False)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.one_of([st.lists(kind, min_size=1, max_size=8) for kind in KINDS]))
def test_codes_lead_back_to_the_labels(labels):
    for hold in HOLDERS:
        distinct, codes = encode_labels(hold(labels), "g", len(labels))
        assert distinct.tolist() == sorted(set(labels))
        assert distinct[codes].tolist() == labels


MISSING = [
    *(hold([label, label, None, label]) for hold in HOLDERS for label in (1, "a")),
    ["a", "a", np.nan, "b"],
    [1, 1, pd.NA, 2],
    [pd.Timestamp(0), pd.Timestamp(1), pd.NaT, pd.Timestamp(1)],
    np.array([1, 1, "NaT", 2], "M8[D]"),
    np.ma.masked_equal([1, 1, 0, 2], 0),
    pl.Series([1.0, 1.0, np.nan, 2.0]),
]


@pytest.mark.parametrize("groups", MISSING)
@pytest.mark.parametrize("cv", [2, GroupKFold(2)])
def test_a_missing_group_is_refused(groups, cv):
    with pytest.raises(ValueError, match=r"groups must .* has none for row 2"):
        fastreg.cv_path(FRAME[:4], y[:4], cv=cv, groups=groups)


def test_mixed_kinds_are_refused():
    with pytest.raises(TypeError, match=r"groups must .* 1 for row 0 and '1' for row 2"):
        fastreg.cv_path(FRAME[:4], y[:4], cv=2, groups=[1, 2.0, "1", 2])


def test_tuples_are_labels():
    distinct, codes = encode_labels([(2, "a"), (1, "b"), (2, "a")], "g", 3)
    assert (distinct.tolist(), codes.tolist()) == ([(1, "b"), (2, "a")], [1, 0, 1])


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "RidgeCV"])
def test_a_wrong_keyword_names_the_public_class(name):
    with pytest.raises(TypeError, match=rf"^{name}\.__init__.*'relax'"):
        getattr(linear_model, name)(relax=1)
