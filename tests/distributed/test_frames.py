"""Frames whose rows come in another order on each run, or whose partitions' columns do."""

import copy
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import distributed, linear_model
from fastreg.online import OnlineRidge

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(_rng.standard_normal((200, 2)), columns=["x", "z"]).assign(
    y=lambda t: 3 * t.x + _rng.standard_normal(200),
    w=_rng.random(200),
    key=_rng.integers(0, 8, 200),
    fold=_rng.integers(0, 3, 200),
)
SHUFFLES = {
    "sort_values": lambda t: t.sort_values("key"),
    "merge": lambda t: t.merge(t[["key"]].drop_duplicates(split_out=4), on="key", broadcast=False),
    "set_index": lambda t: t.set_index("key"),
}
ON_DISK = {"scheduler": "threads", "dataframe.shuffle.method": "disk"}
OPTIONS = {"alphas": [0.1], "tol": 1e-12, "penalty_factor": {"z": 0}}


def online(X, y, **weights):
    model = OnlineRidge(2)
    model.add(X, y, **weights)
    return model.coef


def answers(t, library):
    X, weights = t[["x", "z"]], {"sample_weight": t.w}
    folds = {"cv": t.fold} if library is distributed else {"cv": 3, "groups": t.fold}
    return [
        library.fit_paths(X, t[["y"]], **weights, **OPTIONS)[0].coef,
        np.sort(library.cv_path(X, t.y, **folds, **weights, **OPTIONS).mse, axis=0),
        np.sort(fastreg.cv_path(X, t.y, cv=3, groups=t.fold, **weights, **OPTIONS).mse, axis=0),
        fastreg.fit_ridge(X, t.y, **weights).coef,
        online(X, t.y, **weights),
        linear_model.Lasso(0.1, tol=1e-12).fit(X, t.y, **weights).coef_,
    ]


def test_targets_keep_their_rows_after_a_shuffle():
    t = dd.from_pandas(TABLE.assign(y=3 * TABLE.x), npartitions=4).set_index("key")
    assert_allclose(distributed.fit_paths(t[["x"]], t[["y"]], alphas=[0.0])[0].coef, [[3]])


@pytest.mark.slow
@pytest.mark.parametrize("name", SHUFFLES)
def test_a_shuffled_frame_gives_the_fit_in_memory(name):
    frame = SHUFFLES[name](dd.from_pandas(TABLE, npartitions=4))
    for found, expected in zip(answers(frame, distributed), answers(TABLE, fastreg), strict=True):
        assert_allclose(found, expected, atol=1e-6)


def test_what_was_made_from_a_shuffle_is_made_again_with_the_call():
    table = TABLE.assign(time=np.exp(-TABLE.y), event=TABLE.w < 0.8, g=TABLE.fold)

    def coefs(t):
        y = fastreg.Survival(t.time, t.event, strata=t.fold)
        G = fastreg.Genotypes(t[["g"]], t[["x", "z"]])[:, :2]
        return [
            fastreg.fit(t[["x", "z"]], y, 0.01, family="cox", tol=1e-12).coef,
            fastreg.fit(G, t.y, 0.01, tol=1e-12).coef,
            fastreg.fit(G, copy.deepcopy(y), 0.01, family="cox", tol=1e-12).coef,
        ], y

    with dask.config.set(ON_DISK):
        found, y = coefs(SHUFFLES["merge"](dd.from_pandas(table, npartitions=4)))
    assert_allclose(found, coefs(table)[0], atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(y)).time, y.time)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "name", ["Lasso", "RidgeCV", "PoissonRegressor", "LogisticRegression", "LogisticRegressionCV"]
)
def test_an_estimator_scores_a_shuffled_frame(name):
    def rows(t):
        return t[["x", "z"]], 10 * (t.y > 0).astype(int), t.w

    model = getattr(linear_model, name)().fit(*rows(TABLE))
    with dask.config.set(ON_DISK):
        found = model.score(*rows(SHUFFLES["merge"](dd.from_pandas(TABLE, npartitions=4))))
    assert found == pytest.approx(model.score(*rows(TABLE)))


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_arrays_with_a_shuffle_each_are_refused(method):
    t = dd.from_pandas(TABLE, npartitions=4).shuffle("key", shuffle_method=method)
    y = t.y.to_dask_array()
    for X in t[["x", "z"]].to_dask_array(), t[["x", "z"]]:
        for call in fastreg.fit_path, distributed.fit_path, linear_model.Lasso().fit:
            with pytest.raises(ValueError, match="each run a shuffle of their own"):
                call(X, y)


def test_slices_of_one_shuffled_array_keep_their_rows():
    t = dd.from_pandas(TABLE.assign(y=3 * TABLE.x), npartitions=4)
    whole = t.shuffle("key", shuffle_method="disk")[["x", "y"]].to_dask_array(lengths=True)
    paths = distributed.fit_paths(whole[:, :1], whole[:, 1:], alphas=[0.0])
    assert_allclose(paths[0].coef, [[3]])


def test_labels_are_matched_or_refused_on_the_cluster():
    X, Y, offset = TABLE[["x", "z"]], TABLE[["y", "w"]], TABLE[["w", "y"]] / 2
    options = {"family": "multigaussian", "alphas": [0.1], "tol": 1e-12}
    expected = fastreg.fit_path(X, Y, offset=Y.to_numpy() / 2, **options).coef
    frame, array = dd.from_pandas(X, npartitions=2), da.from_array(X.to_numpy(), (100, 2))
    lazy = dd.from_pandas(Y, npartitions=2), dd.from_pandas(offset, npartitions=2)
    for rows, (y, own) in (frame, lazy), (array, (Y, offset)):
        assert_allclose(distributed.fit_path(rows, y, offset=own, **options).coef, expected)
    backwards = lazy[0].y.map_partitions(lambda part: part[::-1])
    for call in (
        lambda: distributed.fit_path(frame, backwards),
        lambda: distributed.cv_path(frame, lazy[0].y, cv=backwards > 0),
        lambda: distributed.moments(array, TABLE.y, TABLE.w[::-1]),
        lambda: distributed.fit_paths(X, Y[::-1]),
        lambda: distributed.cv_paths(X, Y, groups=TABLE.key[::-1], cv=2),
    ):
        with pytest.raises(ValueError, match="in another order"):
            call()
    paths = distributed.fit_paths(X, Y, columns={"w": [0], "y": [1]}, alphas=[0.0])
    assert [path.coef[0].nonzero()[0].tolist() for path in paths] == [[1], [0]]
    found, expected = (
        distributed.cv_path(array, TABLE.y, cv=cv, alphas=[0.1]).mse
        for cv in (pa.chunked_array([TABLE.fold]), TABLE.fold.to_numpy())
    )
    assert_allclose(found, expected)


def uneven(table, second):
    parts = [dask.delayed(part) for part in (table[:100], table[100:][second])]
    return dd.from_delayed(parts, meta=table, verify_meta=False)


def test_partitions_are_matched_by_name():
    X, Y = TABLE[["x", "z"]], TABLE[["y", "w"]]
    lazy = uneven(X, ["z", "x"]), uneven(Y, ["w", "y"])
    expected = fastreg.fit_ridge(X, Y).coef
    assert_allclose(fastreg.fit_ridge(distributed.moments(*lazy)).coef, expected)
    assert_allclose(fastreg.fit_ridge(*lazy).coef, expected)
    for call in (distributed.moments, fastreg.fit_ridge):
        with pytest.raises(ValueError, match=r"but a partition has \['z'\]"):
            call(uneven(X, ["z"]), lazy[1])
