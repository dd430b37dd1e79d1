"""One table gives one fit in every library, or a message that names the column and the cause."""

import datetime
import decimal
import io
import itertools
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import linear_model
from fastreg._base.checks import as_matrix
from fastreg.online import OnlineRidge, rolling_ridge

from ..subprocesses import run_python
from .test_containers import peak_bytes

_rng = np.random.default_rng(0)
X = _rng.integers(0, 4, (30, 3)).astype(float)
X[:, 2] = X[:, 2] > 1
y = X @ [1, -2, 3] + _rng.standard_normal(30)
TABLE = pa.table({"a": X[:, 0], "b": X[:, 1].astype(int), "c": X[:, 2].astype(bool)})


def as_polars(table):
    """Polars has no categories of numbers. It decodes them, but version 1.0 refused them."""
    numbers = pa.dictionary(pa.int32(), pa.int64())
    fields = [own.with_type(pa.int64()) if own.type == numbers else own for own in table.schema]
    return pl.from_arrow(table.cast(pa.schema(fields)))


def arrow_backed(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


CONTAINERS = {
    "pyarrow": lambda table: table,
    "record batch": lambda table: table.to_batches()[0],
    "polars": as_polars,
    "pandas": pa.Table.to_pandas,
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "arrow-backed": arrow_backed,
    "dask": lambda table: dd.from_pandas(arrow_backed(table), npartitions=2),
}


def online(X, y):
    model = OnlineRidge(3)
    model.add(X, y)
    return model


MODELS = {
    "fit": lambda X, y: fastreg.fit(X, y, 0.1),
    "point": lambda X, y: fastreg.fit_path(X, y, alphas=3)[2],
    "between": lambda X, y: fastreg.fit_path(X, y, alphas=[1, 0.1]).interpolate(0.5),
    "paths": lambda X, y: fastreg.fit_paths(X, y, alphas=3)[0],
    "batch": lambda X, y: fastreg.fit_batch([X], [y], alphas=3)[0],
    "cv": lambda X, y: fastreg.cv_path(X, y, alphas=3, cv=2).best,
    "moments": lambda X, y: fastreg.fit_path(sum([fastreg.Moments.from_data(X, y)] * 2), alphas=3),
    "ridge": fastreg.fit_ridge,
    "ridge_path": lambda X, y: fastreg.ridge_path(X, y, alphas=3),
    "online": online,
    "Lasso": lambda X, y: linear_model.Lasso(0.1).fit(X, y),
    "LassoCV": lambda X, y: linear_model.LassoCV(alphas=3, cv=2).fit(X, y),
    "Ridge": lambda X, y: linear_model.Ridge().fit(X, y),
    "RidgeCV": lambda X, y: linear_model.RidgeCV().fit(X, y),
}
each_container = pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
each_door = pytest.mark.parametrize("model", [MODELS["fit"], MODELS["Lasso"]], ids=["fit", "Lasso"])


def names_of(result):
    return getattr(result, "feature_names", getattr(result, "feature_names_in_", None))


@each_model
def test_one_table_gives_one_fit(model):
    expected = model(X, y).predict(X)
    for hold in CONTAINERS.values():
        result = model(hold(TABLE), y)
        assert tuple(names_of(result)) == ("a", "b", "c")
        assert_allclose(result.predict(hold(TABLE)), expected, atol=1e-10)
        with pytest.raises(ValueError, match="order"):
            result.predict(hold(TABLE.select(["b", "a", "c"])))


FAULTS = {
    "null": (pa.array([1, None] * 15), "missing"),
    "null flag": (pa.array([True, None] * 15), "missing"),
    "null category": (pa.array([1, None] * 15).dictionary_encode(), "missing"),
    "text": (pa.array(["1", "2"] * 15), "text"),
    "date": (pa.array([datetime.date(2020, 1, 1)] * 30), "(?i:date)"),
    "time": (pa.array(range(30), pa.timestamp("ns")), "(?i:date)"),
    "duration": (pa.array(range(30), pa.duration("ns")), "Duration"),
}


@each_door
@each_container
@pytest.mark.parametrize(("column", "cause"), FAULTS.values(), ids=FAULTS)
@pytest.mark.filterwarnings("ignore:X has categories")
def test_a_fault_is_named(model, hold, column, cause):
    with pytest.raises((TypeError, ValueError), match=rf"{cause}.* column 1 \('b'\)"):
        model(hold(TABLE.set_column(1, "b", column)), y)


@pytest.mark.parametrize("encoding", ["mask", "encode"])
@pytest.mark.parametrize("hold", [pa.table, lambda columns: arrow_backed(pa.table(columns))])
@pytest.mark.filterwarnings("ignore:X has categories")
def test_nulls_in_a_dictionary_are_refused(encoding, hold):
    column = pa.array([1, None] * 15).dictionary_encode(null_encoding=encoding)
    with pytest.raises(ValueError, match=r"missing value in column 0 \('b'\), row 1"):
        fastreg.fit(hold({"b": column}), y, 0.1)
    with pytest.raises(ValueError, match="y holds NaN or a missing value at position 1"):
        fastreg.fit(X, column, 0.1)


@each_container
def test_decimals_and_large_integers_are_numbers(hold):
    table = pa.table({"a": [decimal.Decimal("1.5")] * 2, "b": [2**60 + 1, 1]})
    assert_array_equal(as_matrix(hold(table)), [[1.5, 2.0**60], [1.5, 1]])


@pytest.mark.parametrize("hold", [pa.Table.to_pandas, arrow_backed, pa.table])
def test_an_estimator_takes_categories_of_integers_as_numbers_with_a_warning(hold):
    model = MODELS["Lasso"]
    table = hold(TABLE.set_column(1, "b", TABLE["b"].dictionary_encode()))
    with pytest.warns(UserWarning, match=r"categories in column 1 \('b'\)") as caught:
        result = model(table, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(result.predict(TABLE), model(X, y).predict(X))


@each_container
def test_mixed_number_types_lose_nothing(hold):
    types = {"uint64": 2**63, "int64": -(2**40) - 1, "int32": 2**30 + 1, "float32": 0.5}
    for pair in itertools.combinations(types, 2):
        table = pa.table({kind: np.array([types[kind]] * 2, kind) for kind in pair})
        assert as_matrix(hold(table))[0].tolist() == [types[kind] for kind in pair]


def test_repeated_names_are_read():
    frame = pd.DataFrame(X, columns=list("aab"), dtype=object)
    assert_array_equal(as_matrix(frame), X)


def test_a_lazy_polars_frame_is_refused():
    with pytest.raises(TypeError, match="X is a lazy frame"):
        fastreg.fit(pl.from_arrow(TABLE).lazy(), y, 0.1)


@each_model
@pytest.mark.parametrize("labels", [[2019, 2020, 2021], [0, 1, 2], [1.5, (1, 2), None]])
def test_other_labels_fix_the_order_but_are_not_names(model, labels):
    frame = pd.DataFrame(X, columns=pd.Index(labels, tupleize_cols=False))
    results = [model(frame, y)]
    results.append(pickle.loads(pickle.dumps(results[0])))
    if hasattr(results[0], "save"):
        results[0].save(file := io.BytesIO())
        results.append(fastreg.load(io.BytesIO(file.getvalue())))
    for result in results:
        assert names_of(result) is None
        assert_allclose(result.predict(frame), result.predict(X))
        assert_allclose(result.predict(frame.set_axis([7, 8, 9], axis=1)), result.predict(X))
        with pytest.raises(ValueError, match="fitted order"):
            result.predict(frame.iloc[:, ::-1])


def test_other_labels_in_results_that_do_not_predict():
    frame = pd.DataFrame(X, columns=[2019, 2020, 2021])
    assert fastreg.stability_selection(frame, y, n_resamples=2).feature_names is None
    assert rolling_ridge(frame, y, 10).feature_names is None
    with pytest.raises(ValueError, match="column names differ"):
        fastreg.Moments.from_data(frame, y) + fastreg.Moments.from_data(frame.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="fitted order"):
        online(frame, y).add(frame.iloc[:, ::-1], y)
    fastreg.fit_paths(frame, y, alphas=2).save(file := io.BytesIO())
    with pytest.raises(ValueError, match="fitted order"):
        fastreg.load(io.BytesIO(file.getvalue()))[0].predict(frame.iloc[:, ::-1])


def test_a_plain_frame_is_not_copied():
    assert np.shares_memory(as_matrix(pd.DataFrame(X, copy=False)), X)


@pytest.mark.parametrize("fill", [0.0, 1.0, np.nan])
@each_door
def test_sparse_columns_with_any_fill_value(model, fill):
    frame = TABLE.to_pandas().astype({"a": pd.SparseDtype(float, fill), "c": "Sparse[bool]"})
    assert scipy.sparse.issparse(as_matrix(frame))
    assert_array_equal(as_matrix(frame).toarray(), X)
    assert_allclose(model(frame, y).predict(frame), model(X, y).predict(X), atol=1e-3)


def test_the_gaps_of_a_sparse_column_can_be_missing_values():
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([1.0, np.nan, 2.0])})
    with pytest.raises(ValueError, match=r"missing value in column 0 \('a'\), row 1"):
        fastreg.fit(frame, [1, 2, 3], 0.1)


@each_door
def test_a_sparse_frame_stays_sparse(model):
    codes = np.random.default_rng(0).integers(0, 300, 30_000)
    frame = pd.get_dummies(codes, sparse=True)
    assert peak_bytes(model, frame, 1.0 * codes) < 8e6  # 72 MB if dense


@each_model
def test_a_shuffled_frame_is_computed_once(model):
    """Each run of this frame orders its rows differently, as a shuffle on a cluster does."""
    table = TABLE.to_pandas().assign(y=y)
    frame = dd.from_delayed([dask.delayed(table.sample)(frac=1)], meta=table)
    result = model(frame[["a", "b", "c"]], frame.y)
    assert np.corrcoef(np.reshape(result.predict(TABLE), (30, -1))[:, -1], y)[0, 1] > 0.9


def test_arrays_do_not_import_narwhals():
    code = """
        import sys, fastreg
        fastreg.cv_path(np.eye(4), [1, 2, 3, 4], cv=2, groups=[1, 1, 2, 2]).best.predict(np.eye(4))
        print("narwhals" in sys.modules)
    """
    assert run_python(code).strip() == "False"
