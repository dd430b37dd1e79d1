"""Each entry that format 3 added, damaged in turn: the file is refused, or is safe to use."""

import contextlib
import copy
import io
import json
import tempfile
import warnings

import numpy as np
import pandas as pd
import pytest

import fastreg

from .genotypes import write_fileset
from .saved_results import TARGETS, TIMES, X, y

FRAME = X.iloc[:, :1].assign(kind=pd.Categorical(list("abcabc")))
COUNTS = np.array([[0, 1, 2, 1, -1, 0], [2, 0, 1, 1, 2, 0]]).T
GRID = {"alphas": [9, 0.05]}
JSON_VALUES = [None, True, -1, 0, 2**70, 0.5, float("nan"), "", "a", [], [[]], [0], {}]


def cases(stem):
    """A result of each new kind or with each new entry, and rows that it predicts."""
    write_fileset(stem, COUNTS)
    G, strata = fastreg.Genotypes.open(stem, y), list("aaabbb")
    times = fastreg.Survival(TIMES.time, TIMES.event, strata=strata)
    tweedie = {"family": fastreg.Tweedie(1.5), "penalty": fastreg.SCAD(), "standardize": True}
    return {
        "factors": (fastreg.fit_path(FRAME, y, **tweedie, **GRID), FRAME),
        "labels": (fastreg.fit_batch([X.set_axis([3, 1, 2], axis=1)], [y], **GRID), X.to_numpy()),
        "markers": (fastreg.fit(G, TARGETS["v"].to_numpy(), 0.01), G),
        "moments of markers": (fastreg.Moments.from_data(G, TARGETS.to_numpy()), G),
        "summary": (fastreg.Moments.from_covariance(np.eye(3), np.ones(3), 1, 9), np.eye(3)),
        "folds": (fastreg.cv_path(FRAME, y, cv=2, l1_ratio=[0.5, 1], **GRID), FRAME),
        "targets' folds": (fastreg.cv_paths(X, TARGETS, cv=2, metric="mae", **GRID), X),
        "baseline": (fastreg.fit(X, times, 0.1, family="cox").baseline(X, times), X),
    }


@pytest.fixture(scope="module")
def saved():
    with tempfile.TemporaryDirectory() as folder:
        found = {}
        for name, (result, rows) in cases(f"{folder}/study").items():
            result.save(file := io.BytesIO())
            found[name] = dict(np.load(io.BytesIO(file.getvalue()))), rows
        yield found


def damaged_json(value):
    """Copies with one value replaced or removed, at any depth."""
    yield from JSON_VALUES
    keys = range(len(value)) if isinstance(value, list) else value if type(value) is dict else ()
    for key in keys:
        del (shorter := copy.copy(value))[key]
        yield shorter
        for inner in damaged_json(value[key]):
            (changed := copy.copy(value))[key] = inner
            yield changed


def damaged_arrays(array):
    yield from (array[..., None], array.ravel()[1:], array.astype("U1"))
    numbers = {"f": [np.nan, np.inf, -1e300], "i": [-1, 2**31 - 1]}.get(array.dtype.kind, [])
    for number in numbers if array.size else ():
        (changed := array.astype(type(number))).flat[-1] = number
        yield changed


def damaged_files(arrays):
    for header in damaged_json(json.loads(arrays["header"].item())):
        yield arrays | {"header": np.bytes_(json.dumps(header))}
    for name in sorted(arrays.keys() - {"header"}):
        yield {key: array for key, array in arrays.items() if key != name}
        for array in damaged_arrays(arrays[name]):
            yield arrays | {name: array}


def use(result, rows):
    repr(result)
    result.save(io.BytesIO())
    if isinstance(result, fastreg.Moments):
        result = fastreg.fit_paths(result, alphas=2, max_iter=50, n_jobs=1)
    if isinstance(result, fastreg.ElasticNetPaths):
        result = result[0]
    result.to_frame()
    if isinstance(result, fastreg.Baseline):
        return result.survival(rows, [2.0, 5.0], strata="a")
    if isinstance(result, fastreg.CrossValidation):
        result.summary()
        result = result.best
    if isinstance(result, fastreg.Fit):
        result.nonzero()
    return result.predict(rows)


def load(arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return fastreg.load(file)


@pytest.mark.parametrize(
    "name",
    [
        "factors", "labels", "markers", "moments of markers", "summary", "folds", "targets' folds",
        "baseline",
    ],
)  # fmt: skip
@pytest.mark.slow_except("factors", "summary")
def test_each_entry_damaged_in_turn(saved, name):
    arrays, rows = saved[name]
    assert np.isfinite(use(load(arrays), rows)).all()
    for damaged in damaged_files(arrays):
        try:
            result = load(damaged)
        except ValueError as error:
            assert str(error).startswith("cannot load file: ")
            continue
        # The rows may no longer suit it, and nonsense numbers may be refused.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            use(result, rows)
