"""Each row of the package's table of families agrees with the core, and with NumPy."""

import ast
import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import cv_path, fit
from fastreg._families.outcome import read_outcome
from fastreg._families.table import FAMILIES, Poisson

from .. import models

TRAIN, TEST = np.arange(40), np.arange(40, 60)


def test_every_family_has_its_mathematics():
    assert sorted(models.FAMILIES) == sorted(FAMILIES)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "cox"])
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


@dataclasses.dataclass(frozen=True)
class Counts(Poisson):
    """A family that is in no table."""

    name = "counts"
    power: float


def test_an_object_serves_as_a_family():
    model, options = models.plain_model("poisson"), {"alphas": 4, "cv": 3}
    result = cv_path(model.X, model.y, family=Counts(1.5), **options)
    expected = cv_path(model.X, model.y, family="poisson", **options)
    assert (result.family, expected.family) == (Counts(1.5), "poisson")
    assert_allclose(result.score, expected.score, rtol=0)
    assert_allclose(result.best.predict(model.X), expected.best.predict(model.X), rtol=0)
    with pytest.raises(AttributeError, match="cannot be changed"):
        FAMILIES["poisson"].loss = None


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_the_compiled_loss_and_the_link_agree_with_numpy(family):
    model = models.plain_model(family, seed=2)
    Y, outcome = read_outcome(FAMILIES[family], model.y, "y", None)
    eta = np.random.default_rng(0).normal(size=(len(Y), outcome.n_vectors or 1))
    loss, link = outcome.loss_on(Y, model.shares), outcome.traits.link
    for own in eta, link.eta(link.mean(eta)):
        assert_allclose(loss.scores(own.T.reshape(1, -1))[0], 2 * model.loss(eta), rtol=1e-12)
