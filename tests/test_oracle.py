"""The oracle's formulas agree with each other."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from fastreg import Fit

from .models import ALL_FAMILIES, plain_model
from .oracle import problems


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_the_gradient_is_that_of_the_loss(family):
    model = plain_model(family, sample_weight=np.arange(60) % 4)
    eta, step = np.random.default_rng(0).normal(size=(2, *model.targets.shape))
    slope = (model.loss(eta + 1e-5 * step) - model.loss(eta - 1e-5 * step)) / 2e-5
    assert_allclose(np.sum(model.gradient(eta) * step), slope, rtol=1e-6)


@given(problems(columns=(1, 9)))
def test_least_squares_gives_the_general_objective(problem):
    coef = np.clip(np.linspace(-1, 1, len(problem.norms)), *problem.box)
    fit = Fit(coef, problem.intercept(coef), 0.3, 0, 0, 0, None)
    general = problem.but(penalty_factor=problem.factors).objective(fit)
    assert_allclose(problem.profiled(coef, 0.3), general, rtol=1e-9, atol=1e-20)
