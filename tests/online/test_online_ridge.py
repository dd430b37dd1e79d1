"""OnlineRidge equals a fresh fit to its rows, or refuses and stays as it was."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg
from fastreg.online import OnlineRidge
from fastreg.online import _summary as _stream

from ..streams import assert_same_coef, make_rows, numpy_ridge


def model_of(X, y, alpha=1.0, weights=None, **options):
    model = OnlineRidge(np.shape(X)[1], alpha, **options)
    model.add(X, y, weights)
    return model


def assert_fits(model, expected, tolerance=1e-9):
    assert_same_coef(model.coef, expected[0], tolerance)
    assert model.intercept == pytest.approx(expected[1], rel=tolerance, abs=10 * tolerance)


def assert_refused(model, change, error, message):
    before = pickle.dumps(model._summary), model.coef, model.feature_names
    with pytest.raises(error, match=message):
        change()
    np.testing.assert_equal((pickle.dumps(model._summary), model.coef, model.feature_names), before)


@pytest.mark.parametrize(
    ("second", "alpha", "expected"), [(1, 8, [1, 1]), (1, 0, [2, 2]), (2, 0, [0.8, 1.6])]
)
def test_answers_known_by_hand(second, alpha, expected):
    x = np.array([-1.0, 1, -1, 1])
    assert_fits(model_of(np.column_stack([x, second * x]), 4 * x + 10, alpha), (expected, 10))


@pytest.mark.parametrize("forget", [1.0, 0.9])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 1e-6, 3.0])
def test_equals_fit_ridge_after_every_row(alpha, fit_intercept, forget):
    X, y = make_rows(20, 7)
    model = OnlineRidge(7, alpha, fit_intercept=fit_intercept, forget=forget)
    for n in range(1, 21):
        model.add(X[n - 1], y[n - 1])
        weights = forget ** np.arange(n)[::-1]
        assert_fits(model, numpy_ridge(X[:n], y[:n], alpha, fit_intercept, weights))
        fit = fastreg.fit_ridge(
            X[:n], y[:n], alpha, fit_intercept=fit_intercept, sample_weight=weights
        )
        assert_fits(model, (fit.coef, fit.intercept), 1e-8)
    assert_allclose(model.predict(X), fit.predict(X))


@given(
    sizes=st.lists(st.sampled_from([0, 1, 2, 9, 150, 1100]), min_size=1, max_size=5),
    p=st.integers(1, 20) | st.just(70),
    alpha=st.sampled_from([0.0, 0.01, 50.0]),
    fit_intercept=st.booleans(),
    forget=st.sampled_from([1.0, 0.999, 0.7]),
    seed=st.integers(0, 1000),
)
def test_any_batches_with_any_weights(sizes, p, alpha, fit_intercept, forget, seed):
    X, y = make_rows(sum(sizes) + 1, p, seed)
    weights = np.append(np.random.default_rng(seed).choice([0, 0.1, 1, 30], sum(sizes)), 1)
    model = OnlineRidge(p, alpha, fit_intercept=fit_intercept, forget=forget)
    for rows in np.split(np.arange(len(y)), np.cumsum(sizes)):
        model.add(X[rows], y[rows], weights[rows])
    weights *= forget ** np.arange(len(y))[::-1]
    assert_fits(model, numpy_ridge(X, y, alpha, fit_intercept, weights), 1e-8)


@given(
    outlier=st.sampled_from([1, 1e2, 1e4, 1e8, 1e15]),
    where=st.sampled_from(["X", "row", "y", "weight"]),
    n_kept=st.integers(1, 30),
    n_removed=st.sampled_from([1, 5, 200]),
    alpha=st.sampled_from([0.0, 1e-8, 1.0]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_removal_is_accurate_or_refused(
    outlier, where, n_kept, n_removed, alpha, fit_intercept, seed
):
    X, y = make_rows(n_removed + n_kept, 4, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    {"X": X[:, 2], "row": X, "y": y, "weight": weights}[where][0] *= outlier
    model = model_of(X, y, alpha, weights, fit_intercept=fit_intercept)
    gone, kept = slice(n_removed), slice(n_removed, None)
    before = model.coef
    try:
        model.remove(X[gone], y[gone], weights[gone])
    except ValueError:
        assert outlier > 1 or n_kept < 10, "a harmless removal was refused"
        assert_array_equal(model.coef, before)
    else:
        assert_fits(model, numpy_ridge(X[kept], y[kept], alpha, fit_intercept, weights[kept]), 1e-7)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_can_be_removed_down_to_none(fit_intercept):
    X, y = make_rows(12, 5)
    model = model_of(X, y, fit_intercept=fit_intercept)
    for n in range(11, 0, -1):
        model.remove(X[n], y[n])
        assert_fits(model, numpy_ridge(X[:n], y[:n], 1.0, fit_intercept))
    model.remove(X[:1], y[:1])
    assert_array_equal(model.predict(X), 0)
    model.add(X, y)
    assert_fits(model, numpy_ridge(X, y, 1.0, fit_intercept))


def test_rounding_does_not_build_up_in_a_sliding_window():
    X, y = make_rows(200_100, 3)
    X[:, 0] += 1e9
    model = model_of(X[:100], y[:100])
    for t in range(100, len(y), 100):
        model.add(X[t : t + 100], y[t : t + 100])
        model.remove(X[t - 100 : t], y[t - 100 : t])
    assert_fits(model, numpy_ridge(X[-100:], y[-100:]), 1e-10)


@pytest.mark.parametrize("size", [1, 300])
def test_columns_that_are_constant_far_off_or_badly_scaled(size):
    X, y = make_rows(300, 4)
    scales = np.array([1e-8, 1e8, 100, 0])
    raw = X * scales + [0, 0, 1.7e9, 0.1]
    model = OnlineRidge(4, 0.0)
    for t in range(0, 300, size):
        model.add(raw[t : t + size], y[t : t + size])
    assert model.coef[3] == 0
    assert_same_coef((model.coef * scales)[:3], numpy_ridge(X[:, :3], y, 0.0)[0], 1e-8)


@pytest.mark.parametrize("size", [1, 500])
def test_forgetting_until_the_weights_underflow(size):
    X, y = make_rows(3000, 3)
    X[100:, 1] = 0.3
    model = OnlineRidge(3, 0.0, forget=0.5)
    for t in range(0, 3000, size):
        model.add(X[t : t + size], y[t : t + size])
        assert np.isfinite(model.coef).all()
    assert_fits(model, numpy_ridge(X, y, 0.0, True, 0.5 ** np.arange(3000)[::-1]))


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csc_array,
        sparse.coo_matrix,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f4"),
        lambda X: np.broadcast_to(X, X.shape),
    ],
)
def test_containers(convert):
    X, y = make_rows(200, 3)
    X = (10 * X).round()
    model = model_of(convert(X), y[:, None], weights=2.0)
    model.remove(convert(X[:50]), y[:50], 2.0)
    coef, intercept = numpy_ridge(X[50:], y[50:], 0.5)
    assert_allclose(model.predict(convert(X)), X @ coef + intercept)


def test_inputs_and_the_model_share_no_memory():
    X, y = make_rows(200, 3)
    inputs = X, y, np.full(200, 2.0)
    before = [array.copy() for array in inputs]
    model = OnlineRidge(3, forget=0.9)
    model.add(*inputs)
    np.testing.assert_equal(inputs, before)
    model.coef[:] = 0
    assert model.coef.all()


def test_a_copy_is_a_snapshot():
    X, y = make_rows(20, 3)
    model = model_of(X[:-1], y[:-1])
    snapshot = copy.copy(model)
    model.add(X[-1], y[-1])
    assert_same_coef(snapshot.coef, fastreg.fit_ridge(X[:-1], y[:-1]).coef, 1e-9)


def sparse_rows(X):
    """In SciPy 1.13 a sparse array cannot be indexed by row, and a vector can only be COO."""
    is_old = scipy.__version__.startswith("1.13.")
    return [*map(sparse.coo_array, X)] if is_old else sparse.csr_array(X)


@pytest.mark.parametrize("container", [np.array, sparse_rows, np.ndarray.tolist])
def test_one_row_is_whatever_indexing_gives(container):
    X, y = make_rows(6, 3)
    model, rows = OnlineRidge(3), container(X)
    for i in range(len(y)):
        model.add(rows[i], np.array(y[i]))
    assert_same_coef(model.coef, fastreg.fit_ridge(X, y).coef, 1e-9)


def test_the_first_frame_names_the_columns():
    X, y = make_rows(10, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = model_of(frame, y)
    model.add(X, y)
    assert model.feature_names == ("a", "b")
    swapped = frame[["b", "a"]]
    assert_refused(model, lambda: model.predict(swapped), ValueError, "column names")
    assert_refused(model, lambda: model.add(swapped, y), ValueError, "column names")
    assert_refused(model, lambda: model.add(swapped.iloc[0], y[0]), ValueError, "column names")


@pytest.mark.parametrize("method", ["add", "remove"])
@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        (([[0, 1], [1, np.nan]], [0, 1]), ValueError, "X holds NaN.*column 1, row 1"),
        (([[0, 1], [1e200, 0]], [0, 1]), ValueError, "X holds 1e.200"),
        (([0, 1], np.inf), ValueError, "y holds infinity"),
        (([[0, 1, 2]], [0]), ValueError, "X has 3 columns"),
        (([[0, 1]], [0, 1]), ValueError, "y has 2"),
        (([0, 1], [0, 1]), ValueError, "X must be 2-D"),
        (([[0, 1]], [[0, 1]]), ValueError, "y has 2 columns"),
        (([["a", "b"]], [0]), TypeError, "X must hold real numbers"),
        (([[0, 1]], [0], [-1]), ValueError, "sample_weight is negative"),
        (([[0, 1e100]], [0], [1e140]), ValueError, "sample_weight is too large"),
    ],
)
def test_a_bad_batch_changes_nothing(method, batch, error, message):
    model = model_of(*make_rows(10, 2))
    assert_refused(model, lambda: getattr(model, method)(*batch), error, message)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (lambda X, y: (100 * X[:3], y[:3]), "no valid factor"),
        (lambda X, y: (X[:1], y[:1], [50]), "no valid factor"),
        (lambda X, y: (X[:1], [1e12]), "cancel too many digits"),
        (lambda X, y: (X[-1:], y[-1:]), "cancel too many digits"),
        (lambda X, y: (X, y + 1e9), "not the rows that the model holds"),
        (lambda X, y: (np.vstack([X, X]), np.tile(y, 2)), "the model holds 10"),
    ],
)
def test_a_removal_that_cannot_be_right_changes_nothing(batch, message):
    X, y = make_rows(10, 2)
    X[-1, 0] = 1e5
    model = model_of(X, y)
    assert_refused(model, lambda: model.remove(*batch(X, y)), ValueError, message)


def test_a_model_that_forgets_refuses_to_remove():
    X, y = make_rows(10, 2)
    model = model_of(X, y, forget=0.9)
    assert_refused(model, lambda: model.remove(X[-1:], y[-1:]), ValueError, "forget=1")


def test_an_interrupted_batch_changes_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = make_rows(1025, 2)  # a block for LAPACK, then a single row
    model = model_of(X[:5], y[:5])
    monkeypatch.setattr(_stream, "absorb_rows", interrupt)
    assert_refused(model, lambda: model.add(X, y), KeyboardInterrupt, None)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"n_features": 0}, ValueError),
        ({"n_features": 2.0}, TypeError),
        ({"n_features": 10**8}, ValueError),
        ({"alpha": -1}, ValueError),
        ({"forget": 0}, ValueError),
        ({"forget": 1.1}, ValueError),
        ({"fit_intercept": "no"}, TypeError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        OnlineRidge(**{"n_features": 2} | options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("alpha", [0, 1e-20])
@pytest.mark.parametrize("batch", [1, 125])
def test_forgetting_on_a_repeated_row_gives_no_spike(seed, alpha, batch):
    random = np.random.default_rng(seed)
    X = np.vstack([random.normal(size=(50, 2)), np.tile([0.7, 0.3], (750, 1))])
    y = X @ [2, -1] + 0.01 * random.normal(size=800)
    model = OnlineRidge(2, alpha, fit_intercept=False, forget=0.9)
    model.add(X[:50], y[:50])
    for t in range(50, 800, batch):
        model.add(X[t : t + batch], y[t : t + batch])
        assert np.abs(model.coef).max() < 2.1
        assert abs(model.predict(X[-1]) - 1.1) < 0.02


def test_one_row_is_predicted_as_it_is_added():
    X, y = make_rows(9, 2)
    frame, model = pd.DataFrame(X, columns=["a", "b"]), OnlineRidge(2)
    model.add(frame, y)
    for row in X[3], X[3].tolist(), frame.iloc[3], sparse.coo_array(X[3]):
        assert model.predict(row) == pytest.approx(X[3] @ model.coef + model.intercept)
    with pytest.raises(ValueError, match="fitted order"):
        model.predict(frame.iloc[3, ::-1])
