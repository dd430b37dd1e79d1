"""Targets spread over workers give the results of one process."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import fastreg
from fastreg import distributed

from ..genotypes import write_fileset

N, P, T = 90, 12, 11
_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(N, P))).add_prefix("x")
SIGNAL = X.to_numpy()[:, :4] @ _rng.normal(size=(4, T)) / 2
Y = pd.DataFrame(SIGNAL + _rng.normal(size=(N, T))).add_prefix("gene")
GAPS = _rng.random((N, T)) < 0.1
WINDOWS = [slice(t % 3 * 2, t % 3 * 2 + 6) if t % 2 else [0, 1, 6, 7] for t in range(T)]
CASES = {
    "windows": (X, Y.mask(GAPS), {"columns": WINDOWS, "nan_policy": "omit", "offset": SIGNAL / 2}),
    "labels": (
        X,
        pd.DataFrame(np.where(Y > 0, "up", "down"), columns=Y.columns),
        {"family": "binomial", "penalty_factor": {"x3": 0}, "bounds": ({"x1": 0}, None)},
    ),
    "counts": (
        scipy.sparse.csr_array(X),
        da.from_array(_rng.poisson(np.exp(SIGNAL / 2)), chunks=(N, 4)),
        {"family": "poisson", "offset": SIGNAL[:, 0] / 4, "sample_weight": np.arange(N) % 3},
    ),
    "groups": (
        X,
        da.from_array(Y.to_numpy(), chunks=(N, 4)),
        {"feature_groups": list("zzyyzyabccdd"), "penalty_factor": {"y": 0}, "max_features": 3}
        | {"bounds": ({"x6": 0}, {"x7": 0.01}), "standardize": True, "relax": 0.5},
    ),
}
each_case = pytest.mark.parametrize(("X", "Y", "options"), CASES.values(), ids=CASES)
TIGHT = {"alphas": 6, "tol": 1e-11}


def assert_same_paths(paths, expected):
    assert (paths.family, paths.target_names) == (expected.family, expected.target_names)
    assert_array_equal(paths.classes, expected.classes)
    assert_allclose(paths.alphas, expected.alphas, rtol=1e-8)
    for path, other in zip(paths, expected, strict=True):
        assert path.feature_names == other.feature_names
        assert_allclose(path.coef, other.coef, atol=1e-4)
        assert_allclose(path.intercept, other.intercept, atol=1e-4)


def assert_same_study(result, expected):
    for name in "alphas", "score", "mse", "held_out", "r2", "alpha_1se", "l1_ratio", "relax":
        assert_allclose(getattr(result, name), getattr(expected, name), 1e-4, 1e-4, err_msg=name)
    assert_allclose(result.best.coef, expected.best.coef, atol=1e-4)
    pd.testing.assert_frame_equal(result.summary(), expected.summary(), atol=1e-4)


@each_case
def test_paths_are_those_of_one_process(X, Y, options):
    assert_same_paths(*(own.fit_paths(X, Y, **options, **TIGHT) for own in (distributed, fastreg)))


@pytest.mark.slow_except("windows", "labels")
@each_case
def test_cross_validation_is_that_of_one_process(X, Y, options):
    options = options | TIGHT | {"cv": 3, "l1_ratio": [1, 0.5], "patience": 2, "metric": "mae"}
    assert_same_study(*(own.cv_paths(X, Y, **options) for own in (distributed, fastreg)))


@pytest.mark.slow_except("generator")
@pytest.mark.parametrize(
    "folding",
    [
        pytest.param(lambda: {"random_state": np.random.default_rng(3), "cv": 3}, id="generator"),
        lambda: {"cv": KFold(3, shuffle=True, random_state=np.random.RandomState(3))},
        lambda: {"cv": KFold(3).split(X)},
        lambda: {"cv": da.arange(N) % 3},
        lambda: {"cv": 3, "groups": np.arange(N) // 7, "relax": [0, 1]},
    ],
)
def test_all_blocks_have_the_same_folds(folding):
    assert_same_study(*(own.cv_paths(X, Y, **folding(), **TIGHT) for own in (distributed, fastreg)))


def test_genotypes_travel_as_a_path(client, tmp_path):
    def bytes_sent():
        totals = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(totals.values())

    counts = np.random.default_rng(0).integers(-1, 3, (2_000, 1_000), np.int8)
    write_fileset(tmp_path / "study", counts)
    G = fastreg.Genotypes.open(tmp_path / "study.bed", covariates=np.arange(2_000) % 5)
    traits = counts[:, :800:200] + np.random.default_rng(1).normal(size=(2_000, 4))
    options = {"columns": [slice(200 * t, 200 * t + 20) for t in range(4)], **TIGHT}
    before = bytes_sent()
    assert_same_paths(*(own.fit_paths(G, traits, **options) for own in (distributed, fastreg)))
    assert bytes_sent() - before < counts.size / 4 / 2
    studies = [own.cv_paths(G, traits, cv=3, **options) for own in (distributed, fastreg)]
    assert_same_study(*studies)
    reordered = G[:5, ::-1]
    for model in studies[0].best, distributed.fit_paths(G, traits, **options)[1]:
        assert np.allclose(model.predict(reordered), model.predict(G[:5].to_numpy()))


@pytest.mark.parametrize("function", [distributed.fit_paths, distributed.cv_paths])
@pytest.mark.parametrize(
    ("Y", "options", "message"),
    [
        ((Y > 0).assign(gene9=True), {"family": "binomial"}, "has only one class"),
        (Y.assign(gene9=np.nan), {"nan_policy": "omit"}, "is missing in every row"),
        (Y, {"columns": [[0]] * 9 + [[P], [0]]}, "columns holds a number outside"),
    ],
)
def test_a_target_is_refused_by_name_before_any_work(client, function, Y, options, message):
    with (
        get_task_stream(client) as stream,
        pytest.raises(ValueError, match=rf"target 9 \('gene9'\).*{message}"),
    ):
        function(X, Y, **options)
    assert not stream.data
