"""Any container gives the result for the same numbers as float64, and is left as it was."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import Genotypes, Moments, cv_path, fit, fit_path, stability_selection

from ..oracle import each_shape
from ..routes import CALLS, each_call


def small_integers(n, p):
    """Numbers that every type holds exactly, and whose products overflow the narrow ones."""
    rng = np.random.default_rng(0)
    X = rng.integers(1, 120, (n, p)) * (rng.random((n, p)) < 0.6)
    X[:, 1] = 0
    y = np.clip(X[:, 0] - X[:, 2] // 2 + rng.integers(0, 60, n), 0, 127)
    return X.astype(float), y.astype(float), rng.integers(0, 120, n).astype(float)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("value", "f8"), ("flag", "f4")])
    records["value"] = array
    return records["value"]


DENSE = {
    **{
        name: lambda array, name=name: array.astype(name)
        for name in (
            "int8",
            "uint8",
            "int64",
            "float16",
            "float32",
            ">f8",
            ">f4",
            "longdouble",
            "O",
        )
    },
    "lists": np.ndarray.tolist,
    "column-major": np.asfortranarray,
    "column-major float32": lambda array: np.asfortranarray(array, np.float32),
    "strided": lambda array: np.repeat(array, 3, axis=-1)[..., ::3],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "reversed rows": lambda array: np.asfortranarray(array[::-1], np.float32)[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "field of records": field_of_records,
    "masked nowhere": np.ma.masked_invalid,
    "pandas": lambda array: (pd.Series, pd.DataFrame)[array.ndim - 1](array),
    "nullable": lambda array: (pd.Series, pd.DataFrame)[array.ndim - 1](array).astype("Int8"),
    "polars": lambda array: (pl.Series, pl.DataFrame)[array.ndim - 1](array.astype(np.int8)),
}


def with_long_indices(X):
    X = scipy.sparse.csc_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(X, container):
    """Every entry stored twice, as halves, in falling order; and the zeros stored too."""
    lines = X if container is scipy.sparse.csr_array else X.T
    count, length = lines.shape
    values, indices = np.tile(lines[:, ::-1] / 2, 2), np.tile(np.arange(length)[::-1], 2 * count)
    return container((values.ravel(), indices, np.arange(count + 1) * 2 * length), X.shape)


def with_stored_zeros(X):
    stored = scipy.sparse.csc_array(X + 1)
    stored.data -= 1
    return stored


def with_read_only_parts(X):
    X = scipy.sparse.csc_array(X)
    X.data, X.indices, X.indptr = map(read_only, (X.data, X.indices, X.indptr))
    return X


SPARSE = {
    **{
        f"{form}_{kind}": getattr(scipy.sparse, f"{form}_{kind}")
        for form in ("csc", "csr", "coo", "bsr", "lil", "dok", "dia")
        for kind in ("array", "matrix")
    },
    "int8": lambda X: scipy.sparse.csr_array(X.astype(np.int8)),
    "float32": lambda X: scipy.sparse.csc_array(X.astype(np.float32)),
    "64-bit indices": with_long_indices,
    "untidy csc": lambda X: untidy(X, scipy.sparse.csc_array),
    "untidy csr": lambda X: untidy(X, scipy.sparse.csr_array),
    "untidy coo": lambda X: untidy(X, scipy.sparse.csr_array).tocoo(),
    "stored zeros": with_stored_zeros,
    "read-only": with_read_only_parts,
}


def contents(containers):
    """Their bytes, down to the order of a sparse matrix's entries; but not pandas's caches."""
    return [pickle.dumps(c.to_numpy().tolist() if hasattr(c, "iloc") else c) for c in containers]


def assert_same_numbers(call, given, plain):
    before = contents(given)
    found, expected = (call(X, y, sample_weight=w, standardize=True) for X, y, w in (given, plain))
    assert contents(given) == before
    assert np.asarray(found).dtype == np.float64
    assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@each_shape
@pytest.mark.parametrize("container", DENSE)
def test_dense_containers(shape, container):
    plain = small_integers(*shape)
    for call in CALLS.values():
        assert_same_numbers(call, [DENSE[container](array) for array in plain], plain)


@each_shape
@pytest.mark.parametrize("container", SPARSE)
@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
def test_sparse_containers(shape, container):
    X, y, weights = plain = small_integers(*shape)
    for call in CALLS.values():
        assert_same_numbers(call, (SPARSE[container](X), y, weights), plain)


@each_call
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
def test_booleans_count_as_zero_and_one(call, container):
    X, y, weights = (array > 20 for array in small_integers(300, 6))
    assert_same_numbers(call, (container(X), y, weights), (1.0 * X, 1.0 * y, 1.0 * weights))


@each_call
@each_shape
@pytest.mark.parametrize("order", "CF")
def test_read_only_memory_maps(call, shape, order, tmp_path):
    plain = small_integers(*shape)
    files = [tmp_path / f"{name}.npy" for name in "Xyw"]
    for file, array in zip(files, plain, strict=True):
        np.save(file, np.asarray(array, order=order))
    assert_same_numbers(call, [np.load(file, mmap_mode="r") for file in files], plain)


@each_call
@each_shape
def test_overlapping_and_broadcast_views(call, shape):
    (n, p), rng = shape, np.random.default_rng(0)
    lags = np.lib.stride_tricks.sliding_window_view(rng.standard_normal(n + p - 1), p)
    given = lags, lags[:, 0] + rng.standard_normal(n), np.broadcast_to(2.0, n)
    assert_same_numbers(call, given, [array.copy() for array in given])


def test_repeated_small_integers_are_summed_without_overflow():
    entries = np.int8([100, 100, 100, 1]), ([0, 0, 0, 1], [0, 0, 0, 0])
    found = fit(scipy.sparse.coo_array(entries, (3, 1)), [600, 2, 0], 0.0)
    assert_allclose(found.coef, [2])


@each_call
def test_arrays_of_options_are_not_written_to(call):
    X, y, _ = small_integers(20, 5)
    options = {
        "penalty_factor": np.array([0, 1, 2, np.inf, 1]),
        "bounds": np.outer([-1.0, 1], X[0]),
    }
    before = copy.deepcopy(options)
    call(X, y, standardize=True, **options)
    np.testing.assert_equal(options, before)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_of_mixed_types_gives_the_same_numbers(library):
    X, y, _ = small_integers(40, 4)
    X[:, 1] = X[:, 0] > 60
    types = "Int64 boolean Float32 bool" if library is pd else "Int64 Boolean Float32 Boolean"
    X[:, 3] = X[:, 3] > 0
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    types = dict(zip("abcd", types.split(), strict=True))
    if library is pd:
        frame = frame.astype(types)
    else:
        frame = frame.cast({name: getattr(pl, kind) for name, kind in types.items()})
    path, expected = fit_path(frame, y), fit_path(X, y)
    assert_array_equal(path.coef, expected.coef)
    assert_allclose(path.predict(frame), expected.predict(X))


def peak_bytes(function, *arguments, **options):
    """The core allocates through Python's raw allocator, so tracemalloc sees it too."""
    tracemalloc.start()
    try:
        function(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(40_000, 100), (400, 10_000)], ids=["tall", "wide"])
@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4")])
def test_dense_data_is_not_copied(shape, order, dtype):
    X = np.random.default_rng(0).random(shape, dtype).astype(dtype, order, copy=False)
    y, weights = X[:, :5].sum(axis=1), 1 + X[:, 0]
    options = {"alphas": 5, "eps": 0.3, "standardize": True, "sample_weight": weights, "n_jobs": 1}
    assert peak_bytes(fit_path, X, y, **options) < 0.5 * X.nbytes
    assert peak_bytes(cv_path, X, y, cv=3, **options) < 0.75 * X.nbytes


@pytest.mark.parametrize(
    ("function", "options"),
    [(fit_path, {}), (cv_path, {"cv": 2}), (stability_selection, {"n_resamples": 2})],
)
def test_sparse_data_is_not_densified(function, options):
    X = scipy.sparse.random_array(
        (20_000, 30_000), density=1e-4, format="csr", random_state=np.random.default_rng(0)
    )
    y = X @ (np.arange(30_000) < 50)
    options = options | {"alphas": 5, "eps": 0.3, "standardize": True, "n_jobs": 1}
    assert peak_bytes(function, X, y, sample_weight=1 + y, **options) < 20e6


def test_sparse_moments_are_not_densified():
    X = scipy.sparse.random_array(
        (100_000, 200), density=1e-3, format="csc", random_state=np.random.default_rng(0)
    )
    assert peak_bytes(Moments.from_data, X, np.arange(100_000.0)) < 16e6


@pytest.mark.parametrize("kind", ["sparse", "moments", "genotypes"])
def test_arrays_that_arrive_unaligned_are_copied_for_the_core(kind):
    """As Dask delivers them. `make sanitize` stops at any unaligned read."""
    X, y, _ = small_integers(30, 4)
    data = {
        "sparse": (scipy.sparse.csc_array(X), y),
        "moments": (Moments.from_data(X, y),),
        "genotypes": (Genotypes(X % 3, covariates=X[:, :1] / 7)[np.arange(30)[::-1]], y),
    }[kind]
    buffers = []
    message = pickle.dumps(data, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
    assert_array_equal(fit_path(*pickle.loads(message, buffers=shifted)).coef, fit_path(*data).coef)
