"""What can be read from a `Fit` and an `ElasticNetPath`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import (
    Moments,
    cv_path,
    cv_paths,
    fit,
    fit_batch,
    fit_path,
    fit_paths,
    stability_selection,
)

from ..oracle import make_problem

PROBLEM = make_problem(40, 6)
X, y = PROBLEM.X, PROBLEM.y
NAMES = tuple("abcdef")
each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def frame(library, names=NAMES):
    return library.DataFrame(dict(zip(names, X.T, strict=True)))


@pytest.fixture
def path():
    return fit_path(X, y, alphas=20)


def test_a_path_has_one_entry_per_alpha(path):
    kinds = dict.fromkeys(["alphas", "intercept", "gap", "r2"], "f")
    for name, kind in (kinds | {"converged": "b", "n_iter": "i", "n_nonzero": "i"}).items():
        assert (getattr(path, name).shape, getattr(path, name).dtype.kind) == ((20,), kind)
    assert_array_equal(path.n_nonzero, np.count_nonzero(path.coef, axis=1))
    assert path.feature_names is None


def test_sparse_coef_is_a_tidy_csr_array():
    problem = make_problem(30, 200)
    path = problem.call(fit_path)
    assert type(path.sparse_coef) is scipy.sparse.csr_array
    assert path.sparse_coef.has_canonical_format and path.sparse_coef.data.all()
    assert_array_equal(path.sparse_coef.toarray(), path.coef)
    assert_array_equal(path[-1].sparse_coef.toarray(), path.coef[-1], strict=True)


@pytest.mark.parametrize("index", [0, 7, 19, -1, -20, np.int8(3)])
def test_indexing_gives_the_fit_at_that_alpha(path, index):
    found = path[index]
    assert found.alpha == path.alphas[index]
    for name in "coef", "intercept", "gap", "converged", "n_iter":
        assert_array_equal(getattr(found, name), getattr(path, name)[index])


def test_bad_indices(path):
    for index, error in (20, IndexError), (-21, IndexError), (0.5, TypeError):
        with pytest.raises(error):
            path[index]


@pytest.mark.parametrize(
    "container", [np.asarray, np.float32, np.ndarray.tolist, scipy.sparse.coo_matrix, pd.DataFrame]
)
def test_predictions_are_the_linear_model_in_float64(path, container):
    new = np.random.default_rng(1).integers(-3, 4, (5, 6))
    expected = new @ path.coef.T + path.intercept
    assert_allclose(path.predict(container(new)), expected, strict=True)
    assert_allclose(path[9].predict(container(new)), expected[:, 9], strict=True)


def test_predictions_for_no_rows_and_for_many(path):
    assert path.predict(X[:0]).shape == (0, 20)
    many = np.random.default_rng(1).random((200_001, 6))
    assert_allclose(path[-1].predict(many), many @ path.coef[-1] + path.intercept[-1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [(X[:, :5], "X has 5 columns"), (X[None], "X must be 2-D"), (X * np.nan, "X holds NaN")],
)
def test_predict_refuses_bad_rows(path, rows, message):
    for result in path, path[0]:
        with pytest.raises(ValueError, match=message):
            result.predict(rows)


def test_interpolation_is_exact_where_the_support_does_not_change(path):
    signs = np.sign(path.coef)
    steady = np.flatnonzero((signs[1:] == signs[:-1]).all(axis=1))
    assert len(steady) > 5
    for index in steady:
        alpha = 0.3 * path.alphas[index] + 0.7 * path.alphas[index + 1]
        between, exact = path.interpolate(alpha), fit(X, y, alpha)
        assert_allclose([between.intercept, *between.coef], [exact.intercept, *exact.coef])
        assert between.alpha == alpha and np.isnan(between.gap)


def test_interpolation_at_grid_points_and_beyond():
    path = fit_path(X, y, alphas=[100, 1, 1, 0.1])
    for found in path:
        assert_allclose(path.interpolate(found.alpha).coef, found.coef)
    assert not path.interpolate(1e6).coef.any()
    for given, alpha in (path, 0.09), (path, np.nan), (fit_path(X, y, alphas=[1, 0.1]), 1.1):
        with pytest.raises(ValueError, match="alpha must be"):
            given.interpolate(alpha)


def test_interpolation_above_alpha_max_keeps_the_unpenalised_fit():
    path = fit_path(X, y, penalty_factor=[0, 1, 1, 1, 1, 1])
    assert_array_equal(path.interpolate(path.alphas[0]).coef, path.coef[0])


def test_tables_hold_the_summaries_and_the_coefficients(path):
    table = path.to_frame()
    assert_array_equal(table["alpha"], path.alphas)
    assert_array_equal(table["r2"], path.r2)
    assert_array_equal(table[[f"x{j}" for j in range(6)]], path.coef)
    row = path[4].to_frame()
    pd.testing.assert_frame_equal(row, table.loc[[4], row.columns].reset_index(drop=True))


def test_printing_is_short(path):
    lines = repr(fit_path(X, y, alphas=1000)).splitlines()
    assert len(lines) < 15 and "1000 alphas, 6 features" in lines[0]
    assert lines[1].split() == ["alpha", "n_nonzero", "r2", "gap"]
    assert [line.split()[0] for line in (lines[2], lines[-1])] == ["0", "999"]
    assert "0 of 6 non-zero" in repr(path[0])


PREDICTORS = {
    "fit_path": lambda X: fit_path(X, y),
    "indexed": lambda X: fit_path(X, y)[-1],
    "interpolated": lambda X: fit_path(X, y).interpolate(0.1),
    "fit": lambda X: fit(X, y, 0.1),
    "moments": lambda X: fit_path(Moments.from_data(X, y)),
    "fit_paths": lambda X: fit_paths(X, np.column_stack([y, y]))[1],
    "fit_batch": lambda X: fit_batch([np.eye(2), X], [[0, 1], y])[1],
    "cv_path": lambda X: cv_path(X, y).best_1se,
    "cv_paths": lambda X: cv_paths(X, np.column_stack([y, y])).best,
}


@each_library
@pytest.mark.parametrize("name", PREDICTORS)
def test_names_are_kept_and_checked(library, name):
    result = PREDICTORS[name](frame(library))
    assert result.feature_names == NAMES
    assert tuple(result.to_frame().columns[-6:]) == NAMES
    assert_allclose(result.predict(frame(library)), result.predict(X))
    for names in "abcdfe", "abcdeg":
        with pytest.raises(ValueError, match="X must have the fitted column names"):
            result.predict(frame(library, names))


@each_library
def test_stability_keeps_names(library):
    stability = stability_selection(frame(library), y, n_resamples=2)
    assert tuple(stability.to_frame().columns) == ("alpha", *NAMES)


@pytest.mark.parametrize("name", PREDICTORS)
def test_results_pickle(name):
    result = PREDICTORS[name](frame(pd))
    restored = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(restored.to_frame(), result.to_frame())
    assert repr(restored) == repr(result)


def test_results_do_not_depend_on_the_callers_arrays():
    given = X.copy(), y.copy(), np.array([1.0, 0.1])
    path = fit_path(given[0], given[1], alphas=given[2])
    for array in given:
        array[:] = 0
    pd.testing.assert_frame_equal(path.to_frame(), fit_path(X, y, alphas=[1, 0.1]).to_frame())
