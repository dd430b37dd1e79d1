"""A single row gets the prediction, and the refusals, that it gets among others."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import fastreg

rng = np.random.default_rng(0)
X = rng.standard_normal((80, 5)).astype(np.float32).astype(float)
FRAME, SIGNAL = pd.DataFrame(X, columns=list("abcde")), X[:, :3] + rng.standard_normal((80, 3))
YS = {
    "gaussian": SIGNAL[:, 0],
    "binomial": SIGNAL[:, 0] > 0,
    "poisson": np.exp(SIGNAL[:, 0]).round(),
    "multinomial": SIGNAL.argmax(axis=1),
    "multigaussian": SIGNAL,
    "cox": fastreg.Survival(np.exp(SIGNAL[:, 0]), SIGNAL[:, 1] > -1),
}
VECTORS = [
    X[3], np.asfortranarray(X)[3], X[3].astype(np.float32), X[3].astype(">f8"), list(X[3]),
    X[3].astype(object), FRAME.iloc[3], FRAME.iloc[3].astype(object), pl.Series(X[3]),
    pa.array(X[3]), scipy.sparse.coo_array(X[3]),
]  # fmt: skip
MATRICES = [X[3:4], FRAME.iloc[3:4], pl.DataFrame(FRAME.iloc[3:4].to_dict("list"))]


def assert_alone_as_among_others(predict):
    expected = predict(X)
    for row in VECTORS:
        assert_allclose(predict(row), expected[3], rtol=1e-12, strict=True)
    for row in MATRICES:
        assert_allclose(predict(row), expected[3:4], rtol=1e-12, strict=True)


@pytest.mark.parametrize("family", YS)
def test_fits_and_paths(family):
    fit = fastreg.fit(FRAME, YS[family], 0.02, family=family)
    path = fastreg.fit_path(FRAME, YS[family], alphas=4, family=family)
    for model in fit, path, path[2]:
        assert_alone_as_among_others(model.predict)
    assert_allclose(fit.predict(X[3], kind="link"), fit.coef @ X[3] + fit.intercept, strict=True)
    if fit.classes is not None:
        assert fit.predict(X[3], kind="class") == fit.predict(X, kind="class")[3]


@pytest.mark.parametrize("y", [SIGNAL[:, 0], SIGNAL], ids=np.ndim)
def test_ridge(y):
    path = fastreg.ridge_path(FRAME, y)
    assert_alone_as_among_others(path.predict)
    assert_alone_as_among_others(fastreg.fit_ridge(FRAME, y, 1).predict)
    assert_alone_as_among_others(lambda rows: path.posterior(1).predict(rows)[1])


def test_survival_curves():
    baseline = fastreg.fit(FRAME, YS["cox"], 0.02, family="cox").baseline(FRAME, YS["cox"])
    assert_alone_as_among_others(lambda rows: baseline.survival(rows, [0.5, 1, 2]))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial"])
def test_offsets(family):
    offset = SIGNAL[::-1] / 9 if family == "multinomial" else SIGNAL[:, 2] / 9
    fit = fastreg.fit(X, YS[family], 0.02, family=family, offset=offset)
    assert_allclose(fit.predict(X[3], offset=offset[3]), fit.predict(X, offset=offset)[3])
    with pytest.raises(ValueError, match="offset is required"):
        fit.predict(X[3])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (X[3, :4], "4 columns"),
        (X[:, 0], "80 columns"),
        (np.r_[X[3, :4], np.nan], "NaN or a missing value in column 4"),
        (np.r_[X[3, :4], 1e200][None], "too large"),
        (np.ma.masked_equal(X[3], X[3, 1]), "masked"),
        (X[3] + 0j, "complex"),
        (FRAME.iloc[3, ::-1], "fitted order"),
        (FRAME.iloc[3:4, ::-1], "fitted order"),
        (MATRICES[2][:, ::-1], "fitted order"),
        (MATRICES[2].with_columns(a=pl.lit(None, pl.Float64)), "missing"),
        (MATRICES[2].with_columns(a=pl.date(2020, 1, 1)), "real numbers"),
        (FRAME.iloc[3:4].assign(a=pd.Timestamp(0)), "real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(row, message):
    fit = fastreg.fit(FRAME, YS["gaussian"], 0.02)
    fit.predict(FRAME.iloc[3])
    with pytest.raises((TypeError, ValueError), match=message):
        fit.predict(row)


def test_labels_that_suited_one_fit_are_checked_again_for_another():
    one, other = (fastreg.fit(own, YS["gaussian"], 0.02) for own in (FRAME, FRAME.iloc[:, ::-1]))
    one.predict(row := FRAME.iloc[3:4])
    with pytest.raises(ValueError, match="fitted order"):
        other.predict(row)
