"""Bad input is a ValueError or TypeError that names the argument and the cause."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import fastreg
from fastreg import Moments, duality_gap, fit, fit_path

from ..oracle import LAYOUTS, each_layout, each_shape, make_problem
from ..routes import CALLS, each_call

REFUSAL = ValueError, TypeError
PROBLEM = make_problem(12, 3)
X, y = PROBLEM.X, PROBLEM.y
UNUSABLE = [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"), (-1e200, "too large")]
each_unusable = pytest.mark.parametrize(("value", "cause"), UNUSABLE)


def holding(array, index, value, dtype=float):
    array = np.array(array, dtype)
    array[index] = value
    return array


@each_call
@each_shape
@each_unusable
def test_an_unusable_value_in_x_is_located(call, shape, value, cause):
    problem = make_problem(*shape)
    for layout in *LAYOUTS.values(), scipy.sparse.csr_array:
        for row, column in (0, 0), (5, 2), (shape[0] - 1, shape[1] - 1):
            with pytest.raises(ValueError, match=f"X holds .*{cause}.* column {column}, row {row}"):
                call(layout(holding(problem.X, (row, column), value)), problem.y)


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"Moments"}))
@each_layout
@each_shape
@pytest.mark.parametrize("hidden_by", ["sample_weight", "penalty_factor"])
def test_nan_is_refused_even_where_it_would_not_count(name, storage, shape, hidden_by):
    problem = make_problem(*shape)
    options = {
        "sample_weight": holding(np.ones(shape[0]), 4, 0),
        "penalty_factor": holding(np.ones(shape[1]), 2, np.inf),
    }
    bad = LAYOUTS[storage](holding(problem.X, (4, 2), np.nan))
    with pytest.raises(ValueError, match="column 2, row 4"):
        CALLS[name](bad, problem.y, **{hidden_by: options[hidden_by]})


@each_call
@each_unusable
def test_an_unusable_target_or_weight_is_located(call, value, cause):
    with pytest.raises(ValueError, match=f"[yY] holds .*{cause}.* position 7"):
        call(X, holding(y, 7, value))
    with pytest.raises(ValueError, match=f"sample_weight holds .*{cause}.* position 7"):
        call(X, y, sample_weight=holding(np.ones(12), 7, value))


def frame_with_a_gap(library, dtype):
    columns = {"age": [1] * 12, "height": [1, 0, None] + [1] * 9, "mass": [0] * 12}
    frame = library.DataFrame(columns)
    return frame.astype(dtype) if library is pd else frame.cast(dtype)


MISSING = r"missing value in column 1 \('height'\), row 2"
BAD_DATA = {
    "missing Int64": (frame_with_a_gap(pd, "Int64"), y, MISSING),
    "missing boolean": (frame_with_a_gap(pd, "boolean"), y, MISSING),
    "missing object": (frame_with_a_gap(pd, "Int64").astype(object), y, MISSING),
    "polars null": (frame_with_a_gap(pl, pl.Int64), y, MISSING),
    "polars boolean null": (frame_with_a_gap(pl, pl.Boolean), y, MISSING),
    "None": (holding(X, (2, 1), None, object), y, "X holds .*missing value in column 1"),
    "missing y": (X, pd.Series([None] + [1] * 11, dtype="Int8"), "[yY] holds .*missing"),
    "float32 NaN": (holding(X, (2, 1), np.nan, "f4"), y, "X holds NaN.* column 1"),
    "masked": (np.ma.masked_equal(X, X[2, 1]), y, "X has a masked entry in column 1"),
    "masked y": (X, np.ma.masked_equal(y, y[2]), "[yY] has a masked entry"),
    "complex": (X + 0j, y, "X must hold real numbers, not complex"),
    "complex y": (X, y + 0j, "[yY] must hold real numbers, not complex"),
    "complex sparse": (scipy.sparse.csc_array(X + 1j), y, "X must hold real .* complex"),
    "complex object": (holding(X, (2, 1), 1j, object), y, "X must hold real .* complex"),
    "text": (X.astype(str), y, "X must hold real numbers, not text"),
    "text y": (X, y.astype(str), "[yY] must hold real numbers, not text"),
    "text column": (pd.DataFrame({"a": y, "b": "1.5"}), y, "X .* not text in column 1"),
    "polars text": (pl.DataFrame({"a": y, "b": ["1"] * 12}), y, "X .* not text in column 1"),
    "polars dates": (
        pl.DataFrame({"a": y, "b": pl.Series(range(12)).cast(pl.Date)}),
        y,
        "X .* not Date in column 1",
    ),
    "dates": (np.zeros((12, 3), "datetime64[s]"), y, "X must hold real numbers"),
    "huge integer": ([[10**400]] * 12, y, "X .* column 0"),
    "ragged": ([[1, 2]] * 11 + [[1]], y, "X is not a rectangular"),
    "no rows": (X[:0], y[:0], "no rows"),
    "no columns": (X[:, :0], y, "X has no columns"),
    "sparse, no columns": (scipy.sparse.csr_array((12, 0)), y, "X has no columns"),
    "1-D X": (y, y, "X must be 2-D.*reshape"),
    "1-D sparse X": (scipy.sparse.coo_array(y), y, "X must be 2-D"),
    "3-D X": (X[:, :, None], y, "X must be 2-D"),
    "short y": (X, y[1:], "X has 12 rows, but [yY] has 11"),
    "scalar y": (X, 1.0, "[yY] must be 1-D"),
    "3-D y": (X, y[:, None, None], "[yY] must be 1-D"),
    "no targets": (X, X[:, :0], "[yY] must be 1-D"),
    "no y": (X, None, "[yY] is required"),
    "sparse y": (X, scipy.sparse.csc_array(y[:, None]), "[yY] must be dense"),
}


@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data(case):
    *data, message = BAD_DATA[case]
    for call in CALLS.values():
        with pytest.raises(REFUSAL, match=message):
            call(*data)


@pytest.mark.parametrize(("name", "plural"), [("fit_path", "fit_paths"), ("cv_path", "cv_paths")])
def test_several_targets_are_pointed_to_the_plural(name, plural):
    with pytest.raises(ValueError, match=f"y has 3 columns.*{plural}"):
        CALLS[name](X, X)


@each_call
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (holding(np.ones(12), 3, -1e-9), "is negative at position 3"),
        (np.zeros(12), "is zero for every row"),
        (np.ones(11), "must have one value per row"),
        (np.ones((12, 2)), "must have one value per row"),
        (["a"] * 12, "must hold real numbers"),
    ],
)
def test_bad_weights(call, weights, message):
    with pytest.raises(REFUSAL, match=f"sample_weight {message}|Moments of no rows"):
        call(X, y, sample_weight=weights)


BAD_OPTIONS = {
    "l1_ratio": [-0.1, 1.1, np.nan, "1", None, [0.5], 10**400],
    "alphas": [0, -1, 1.0, True, 10**9, [], [1, -1], [np.nan], [np.inf], [[1.0]], "auto", None],
    "eps": [0, -1, 2, np.nan, "0.1"],
    "fit_intercept": ["no", None, [True]],
    "standardize": ["no", 0.5],
    "penalty_factor": [-1, [1, -1, 1], [1, np.nan, 1], [1, 1], [[1, 1, 1]], "a"],
    "bounds": [(1, 2), (-2, -1), (1, -1), (np.nan, 1), ([0, 0], 1), 1, (0,), (-1, 0, 1), "ab"],
    "relax": [-0.1, 1.1, np.nan],
    "max_features": [-1, 1.5, True],
    "coef_init": [[1, 2], [1, np.nan, 1], 0.0, np.zeros((2, 3))],
    "tol": [-1, np.nan, np.inf, None],
    "max_iter": [0, -1, 1.5, 10**30, None],
    "n_jobs": [0, 1.5, "all"],
    "progress": ["yes"],
    "cv": [1, 0, -1, 13, 2.5, "loo", None, [], [1, 2], [([0], [12])], [([-1], [1])], [([], [1])]],
    "shuffle": ["no"],
    "groups": [np.arange(11), np.zeros((12, 1)), np.zeros(12), [None, "a"] * 6],
    "random_state": [-1, 1.5, "a"],
    "n_resamples": [0, 1.5, 10**12],
}


@pytest.mark.parametrize(
    ("name", "option"),
    [
        (name, option)
        for name in CALLS
        for option in inspect.signature(getattr(fastreg, name)).parameters
        if option in BAD_OPTIONS
    ],
)
def test_bad_options_are_named(name, option):
    takes_a_sequence = name.startswith("cv_") and option == "l1_ratio"
    for value in BAD_OPTIONS[option]:
        with pytest.raises(REFUSAL, match=option):
            CALLS[name](X, y, **{option: [value] if takes_a_sequence else value})


@pytest.mark.parametrize("alpha", [-1, np.nan, np.inf, None, [1.0], "1", 1j])
def test_a_bad_alpha(alpha):
    with pytest.raises(REFUSAL, match="alpha must be"):
        fit(X, y, alpha)
    with pytest.raises(REFUSAL, match="alpha must be"):
        duality_gap(X, y, np.zeros(3), alpha)


@pytest.mark.parametrize("coef", BAD_OPTIONS["coef_init"])
def test_bad_coefficients_to_certify(coef):
    with pytest.raises(ValueError, match="coef"):
        duality_gap(X, y, coef, 1)


def test_what_moments_cannot_do():
    moments = Moments.from_data(X, y)
    with pytest.raises(ValueError, match="y must be left out"):
        fit_path(moments, y)
    with pytest.raises(ValueError, match=r"sample_weight .* Moments\.from_data"):
        fit_path(moments, sample_weight=np.ones(12))
    with pytest.raises(ValueError, match="fit_paths"):
        fit_path(Moments.from_data(X, X))
    for function in fastreg.cv_path, fastreg.cv_paths, fastreg.stability_selection:
        with pytest.raises(TypeError, match="X must be rows, not Moments"):
            function(moments)
