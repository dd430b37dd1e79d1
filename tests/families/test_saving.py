"""Results of every family come back from a file."""

import datetime
import decimal
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import fastreg

from ..models import ALL_FAMILIES, mixed_model
from ..saved_results import LABELS, LATER_MAKERS, MAKERS, TARGETS, TIMES, X, Y, fixture, view, y
from ..test_saving import reloaded

EDGES = {
    "no points": lambda: fastreg.fit_path(
        X, LABELS, family="multinomial", alphas=[1e-3], max_features=0
    ),
    "one task": lambda: fastreg.fit_path(X, y, family="multigaussian", alphas=3),
    "one task's fit": lambda: fastreg.fit(X, TARGETS[["v"]], 0.1, family="multigaussian"),
    "tasks of their own": lambda: fastreg.fit_batch(
        [X] * 4, [TARGETS, y, Y, TARGETS[["u"]]], family="multigaussian", alphas=3
    ),
    "classes of their own": lambda: fastreg.fit_batch(
        [X] * 3, [y > 3, np.where(y > 4, "x", "o"), y / 9], family="binomial", alphas=3, eps=0.1
    ),
    "named ys": lambda: fastreg.fit_batch([X, X], [TARGETS[["u"]]] * 2, alphas=3),
    "a frame of labels": lambda: fastreg.fit(
        X, pd.DataFrame({"a": LABELS}), 1, family="multinomial"
    ),
    "interpolated": lambda: LATER_MAKERS["multigaussian"]().interpolate(0.05),
}


def header_of(result):
    result.save(file := io.BytesIO())
    return json.loads(np.load(io.BytesIO(file.getvalue()))["header"].item())


@pytest.mark.parametrize("copy", [reloaded, lambda result: pickle.loads(pickle.dumps(result))])
@pytest.mark.parametrize("kind", LATER_MAKERS | EDGES)
def test_every_attribute_comes_back(kind, copy):
    result = (LATER_MAKERS | EDGES)[kind]()
    assert_equal(view(copy(result)), view(result))
    assert header_of(copy(result)) == header_of(result)


@pytest.mark.parametrize("family", ALL_FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_a_loaded_result_predicts_the_same(family, seed):
    model = mixed_model(seed, family).but(penalty_factor=None)
    path = model.call(fastreg.fit_path, alphas=3, eps=0.1)
    for result in path, path[-1]:
        predictions = [r.predict(model.X, offset=model.offset) for r in (result, reloaded(result))]
        assert_array_equal(*predictions)


@pytest.mark.parametrize("kind", LATER_MAKERS)
def test_kept_files_still_open(kind):
    kept, fresh = fastreg.load(fixture(kind)), LATER_MAKERS[kind]()
    assert header_of(kept) == header_of(fresh)
    is_many = isinstance(kept, fastreg.ElasticNetPaths)
    for one, other in zip(kept, fresh, strict=True) if is_many else [(kept, fresh)]:
        assert_allclose(one.coef, other.coef, atol=1e-4)
        assert_allclose(one.intercept, other.intercept, atol=1e-3)


@pytest.mark.parametrize("kind", MAKERS | LATER_MAKERS)
def test_the_present_format_is_written(kind):
    assert header_of((MAKERS | LATER_MAKERS)[kind]())["version"] == 3


def test_a_loaded_model_still_needs_its_offset():
    with pytest.raises(ValueError, match="offset is required"):
        reloaded(LATER_MAKERS["offset"]()).predict(X)


def test_the_header_is_as_documented():
    models = header_of(fastreg.fit(X, TIMES, 1, family="cox", feature_groups=[1, 1, 2]))["models"]
    assert models == [{"family": "cox", "ties": "breslow", "feature_groups": ["1", "1", "2"]}]
    assert "models" not in header_of(fastreg.fit(X, y, 1))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([1.1, 2.7], np.float32),
        np.array(["", "größe"]),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
        np.array([1, 2], "timedelta64[D]"),
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        ["a", "a\0"],
        [2, 2**80],
        [("a", 1), ("b", 2)],
    ],
    ids=str,
)
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_classes_keep_their_type(labels, family):
    given = np.tile(labels, 3) if isinstance(labels, np.ndarray) else labels * 3
    fit = fastreg.fit(X, given, 0.01, family=family)
    loaded = reloaded(fit)
    assert loaded.classes.dtype == fit.classes.dtype
    assert list(loaded.classes) == list(labels) == list(loaded.predict(X[:2], kind="class"))


@pytest.mark.parametrize("labels", [pd.cut(y, 2), [decimal.Decimal(2), decimal.Decimal(3)] * 3])
def test_other_classes_are_refused_before_anything_is_written(labels, tmp_path):
    fit = fastreg.fit(X, labels, 0.01, family="binomial")
    with pytest.raises(TypeError, match=r"class of type (Interval|Decimal) cannot be saved"):
        fit.save(tmp_path / "fit.npz")
    assert not list(tmp_path.iterdir())


def test_a_parameter_is_saved_with_its_family():
    fit = fastreg.fit(X, y, 0.1, family=fastreg.Tweedie(4 / 3))
    assert header_of(fit)["models"] == [{"family": {"name": "tweedie", "power": 4 / 3}}]
