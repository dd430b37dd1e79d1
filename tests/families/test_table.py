"""Each row of the package's table of families agrees with the core, and with NumPy."""

import ast
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import cv_path, fit
from fastreg._families.outcome import read_outcome
from fastreg._families.parametric import PARAMETRIC
from fastreg._families.table import FAMILIES, as_family

from .. import models

TRAIN, TEST = np.arange(40), np.arange(40, 60)


def test_every_family_has_its_mathematics():
    assert sorted(map(models.name_of, models.ALL_FAMILIES)) == sorted([*FAMILIES, *PARAMETRIC])


@pytest.mark.parametrize("family", [own for own in models.ALL_FAMILIES if own != "cox"])
def test_folds_are_scored_by_the_familys_own_mean_and_deviance(family):
    model = models.plain_model(family, seed=1)
    grid = {"alphas": [0.05], "tol": 1e-12}
    once = model.call(cv_path, cv=[(TRAIN, TEST)], **grid)
    fitted, test = model.take(TRAIN).call(fit, 0.05, tol=1e-12), model.take(TEST)
    deviance = 2 * test.loss(test.link(fitted.coef, fitted.intercept))
    means = fitted.predict(test.X).reshape(len(TEST), -1)
    errors = (test.targets - means) ** 2
    if family == "binomial":  # a proportion is a row of 1 and a row of 0
        errors += test.targets * (1 - test.targets)
    assert_allclose(once.score.item(), deviance, rtol=1e-5)
    assert_allclose(once.mse.item(), errors.sum(axis=1).mean(), rtol=1e-5)
    # Rows that are tested twice are scored in Python, from their mean prediction.
    twice = model.call(cv_path, cv=[(TRAIN, TEST)] * 2, **grid)
    assert_allclose(twice.r2, once.r2, rtol=1e-5)


def is_a_name(node):
    parts = getattr(node, "elts", None) or getattr(node, "keys", None) or [node]
    return any(isinstance(part, ast.Constant) and part.value in FAMILIES for part in parts)


def branches_on_names(text):
    """The lines that compare a family's name, match it, or look something up by it."""
    tested = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Compare):
            tested += [node.left, *node.comparators]
        elif isinstance(getattr(node, "ctx", None), ast.Store):  # MCP has a field named gamma
            continue
        elif isinstance(node, ast.MatchValue | ast.Subscript):
            tested.append(getattr(node, "slice", node.value))
        elif isinstance(node, ast.Dict | ast.Set | ast.List | ast.Tuple):
            tested.append(node)
    return sorted({node.lineno for node in tested if is_a_name(node)})


def test_only_the_families_own_rooms_know_them_by_name():
    package, quoted = Path(fastreg.__file__).parent, re.compile(f"[\"']({'|'.join(FAMILIES)})[\"']")
    for file in package.rglob("*.p[xy]*"):
        if {"_families", "losses_src", "__pycache__"}.isdisjoint(file.relative_to(package).parts):
            find = branches_on_names if file.suffix in (".py", ".pyi") else quoted.findall
            assert not find(file.read_text(encoding="utf-8")), file


@pytest.mark.parametrize(
    "text", ['f == "cox"', 'f in ("a", "poisson")', '{"binomial": 2}[f]', 'S = "gaussian", "b"']
)
def test_a_branch_on_a_name_is_found(text):
    assert branches_on_names(text) == [1]


@pytest.mark.parametrize("family", [own for own in models.ALL_FAMILIES if not isinstance(own, str)])
def test_a_family_with_a_parameter_is_a_frozen_value(family):
    model, (field,) = models.plain_model(family), vars(family)
    result = model.call(cv_path, alphas=4, cv=3)
    same = type(family)(np.float64(family.parameter))
    assert result.family == result.best.family == same and hash(same) == hash(family)
    assert family != type(family)(family.parameter * 0.9)
    assert str(family) == repr(same) == f"{type(family).__name__}({field}={family.parameter})"
    assert str(family) in repr(result.best)
    message = pickle.dumps(result)
    assert pickle.loads(message).family == family and b"_families" not in message
    with pytest.raises(AttributeError):
        setattr(family, field, 1.0)
    for bad in -1, np.nan, np.inf:
        with pytest.raises(ValueError, match=field):
            type(family)(bad)
    with pytest.raises(TypeError, match=f"{field} must be a real number"):
        type(family)("1")
    for bad in family.name, type(family):
        with pytest.raises(ValueError, match=r"family must be .* an object with its parameter"):
            fit(model.X, model.y, 0.1, family=bad)


def test_a_named_family_is_frozen_too():
    with pytest.raises(AttributeError, match="cannot be changed"):
        FAMILIES["poisson"].loss = None


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", *models.MORE_FAMILIES])
def test_the_compiled_loss_and_the_link_agree_with_numpy(family):
    model = models.plain_model(family, seed=2)
    Y, outcome = read_outcome(as_family(family), model.y, "y", None)
    eta = np.random.default_rng(0).normal(size=(len(Y), outcome.n_vectors or 1))
    loss, link = outcome.loss_on(Y, model.shares), outcome.traits.link
    for own in eta, link.eta(link.mean(eta)):
        assert_allclose(loss.scores(own.T.reshape(1, -1))[0], 2 * model.loss(eta), rtol=1e-12)
