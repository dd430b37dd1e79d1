"""Each row of the package's table of families agrees with the core, and with NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import cv_path, fit
from fastreg._families.table import FAMILIES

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
