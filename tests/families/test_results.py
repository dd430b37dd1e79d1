"""The shapes, predictions and tables of every family's results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg

from ..models import FAMILIES, MEANS, plain_model
from ..saved_results import LABELS, NAMES, TARGETS, X
from ..test_saving import reloaded


@pytest.fixture(scope="module", params=FAMILIES)
def case(request):
    model = plain_model(request.param)
    vectors = (3,) if request.param.startswith("multi") else ()
    model.offset = np.random.default_rng(0).normal(size=(60, *vectors)) / 3
    return model, model.call(fastreg.fit_path, alphas=5, eps=0.1), vectors


def test_shapes(case):
    model, path, vectors = case
    fit = path[-1]
    assert path.family == fit.family == model.family
    assert path.coef.shape == (5, *vectors, 8) and path.intercept.shape == (5, *vectors)
    assert_array_equal(path.sparse_coef.toarray(), path.coef.reshape(5, -1))
    assert_array_equal(fit.coef, path.coef[-1])
    assert_array_equal(fit.sparse_coef.toarray(), fit.coef)
    assert_array_equal(fit.intercept, path.intercept[-1])
    assert (fit.classes is None) == ("nomial" not in model.family)
    assert f"{path.n_nonzero[-1]} of 8 non-zero" in repr(fit)
    assert path.predict(model.X[:0], offset=model.offset[:0]).shape == (0, *vectors, 5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_predictions_of_each_kind(case, container):
    model, path, vectors = case
    eta = np.stack([model.link(fit.coef, fit.intercept) for fit in path], axis=-1)
    eta = eta.reshape(60, *vectors, 5)
    expected = {"link": eta, "response": MEANS.get(model.family, np.asarray)(eta)}
    if path.classes is not None:
        expected["class"] = eta.argmax(axis=1) if vectors else 1 * (eta > 0)
    for kind, values in expected.items():
        options = {"offset": model.offset, "kind": kind}
        assert_allclose(path.predict(container(model.X), **options), values, atol=1e-12)
        assert_allclose(path[2].predict(container(model.X), **options), values[..., 2], atol=1e-12)


def test_predict_refuses(case):
    model, path, _ = case
    for options, message in [
        ({}, "offset is required"),
        ({"offset": model.offset[:5]}, "offset must have the shape"),
        ({"offset": model.offset * np.nan}, "offset .*NaN"),
        ({"offset": model.offset + np.inf}, "offset .*inf"),
        ({"offset": 0, "kind": "probability"}, "kind must be"),
        *[({"offset": 0, "kind": "class"}, "needs a model of classes")] * (path.classes is None),
    ]:
        for result in path, path[1], path.interpolate(path.alphas[1]):
            with pytest.raises(ValueError, match=message):
                result.predict(model.X, **options)


def test_interpolation(case):
    model, path, _ = case
    fit = path.interpolate(path.alphas[2:4].mean())
    links = [each.predict(model.X, offset=0, kind="link") for each in (fit, path)]
    assert_allclose(links[0], links[1][..., 2:4].mean(axis=-1), atol=1e-12)
    assert fit.family == model.family and not path.interpolate(1e9).coef.any()


def test_tables(case):
    _, path, vectors = case
    for result in path, path[-1]:
        frame = result.to_frame()
        assert_array_equal(frame.iloc[:, -8:], result.coef.reshape(-1, 8))
        assert_array_equal(frame.intercept, np.ravel(result.intercept))
        assert ("target" in frame) == bool(vectors)
    assert_array_equal(path.to_frame().alpha, np.repeat(path.alphas, 3 if vectors else 1))
    table, coef = path[-1].nonzero(), np.atleast_2d(path.coef[-1])
    assert_array_equal(table.to_numpy().T, [*coef.nonzero(), coef[coef != 0]])


def test_tables_name_classes_and_tasks():
    for y, family, labels in (LABELS, "multinomial", "abc"), (TARGETS, "multigaussian", "uv"):
        fit = fastreg.fit(X, y, 0.01, family=family, l1_ratio=0)
        assert fit.to_frame().target.tolist() == list(labels)
        pairs = [[label, name] for label in labels for name in NAMES]
        assert fit.nonzero()[["target", "feature"]].to_numpy().tolist() == pairs
        with pytest.raises(TypeError, match="several separate targets"):
            fit[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda Y: fastreg.cv_paths(X, Y, cv=3, alphas=[0.3]).best,
        lambda Y: fastreg.fit_ridge(X, Y, [1.0, 2.0]),
    ],
    ids=["sparse", "dense"],
)
def test_a_fit_of_several_targets_is_indexed_by_name_or_position(make):
    fit = reloaded(make(TARGETS))
    assert fit.target_names == ("u", "v") and set(fit.nonzero().target) == {"u", "v"}
    for key in 1, -1, "v":
        assert_allclose(fit[key].predict(X), fit.predict(X)[:, 1])
        assert fit[key].alpha == fit.alpha[1] and fit[key].feature_names == NAMES
    with pytest.raises(KeyError, match="no target is named 'w'"):
        fit["w"]
    with pytest.raises(IndexError):
        fit[2]
    numbered = make(TARGETS.set_axis([1, 0], axis=1))
    assert numbered.target_names is None
    assert_array_equal(numbered[1].coef, fit.coef[1])
