"""Faults that the fuzzer found, and a short run of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import ConvergenceWarning, Survival, alpha_max, cv_path, fit, fit_path

from ..fuzz import FAULTS, Dice, draw_case, run_seed
from ..models import Model, plain_model


@pytest.mark.slow
def test_the_fuzzer_finds_no_fault():
    for seed in range(500):
        assert not set(run_seed(seed)) & set(FAULTS), seed


@pytest.mark.parametrize("family", ["multinomial", "cox"])
@pytest.mark.parametrize("tol", [1e-1, 1e-6, 1e-10])
def test_a_saturated_fit_keeps_its_coefficients_and_says_why_it_stopped(family, tol):
    for seed in range(12):
        model = plain_model(family, 10, 20, seed)
        with pytest.warns(ConvergenceWarning, match="no optimum"):
            found = model.call(fit, 0.0, tol=tol)
        assert model.objective(found) <= found.gap + 1e-9
        assert found.gap <= max(tol, 1e-6) * model.loss(model.link(0 * found.coef, 0))


@pytest.mark.parametrize("family", ["multinomial", "cox"])
def test_separation_by_unpenalised_columns_leaves_a_modest_alpha_max(family):
    for seed in range(12):
        model = plain_model(family, 10, 20, seed, penalty_factor=np.arange(20) // 12 * 1.0)
        assert model.call(alpha_max) < 1e-3


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "cox"])
def test_max_iter_leaves_the_null_fit_whole(family):
    model = plain_model(family, penalty_factor=np.arange(8) // 4 * 1.0)
    top = model.call(fit_path, alphas=1, max_iter=1)[0]
    assert top.converged
    assert model.stationarity(top) < 1e-10
    assert_allclose(top.alpha, model.call(alpha_max), 1e-10)


@pytest.mark.parametrize("K", [1, 3])
def test_sparse_columns_that_nearly_sum_to_a_constant(K):
    """Their huge coefficients cancel in the intercept, which sparse storage keeps apart."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, z, Y = 30 * rng.normal(size=22), rng.normal(size=22), rng.normal(size=(22, K))
        family, y = ("multigaussian", Y) if K > 1 else ("gaussian", Y[:, 0])
        model = Model(family, np.c_[x, 100 - x + 1e-6 * z], y, storage="csc")
        found = model.call(fit, 0.0)
        least = np.linalg.lstsq(np.c_[np.ones(22), x, z], Y, rcond=None)[1].sum() / 44
        assert model.objective(found) - least <= found.gap + 1e-6


@pytest.mark.parametrize("seed", [202054, 12380])
def test_a_step_along_the_null_space_leaves_the_fit_that_was_certified(seed):
    """Wide models at alpha = 0, with offsets that spread the curvature over many orders."""
    assert not set(run_seed(seed)) & set(FAULTS)


_TIME = np.linspace(1, 5, 40)
_LATE = Survival(_TIME, np.ones(40), start=_TIME - 0.5)


@pytest.mark.parametrize("function", [fit_path, cv_path, alpha_max])
@pytest.mark.parametrize(
    ("y", "options"),
    [
        (_LATE, {"family": "cox", "offset": 40 * _TIME}),
        (_LATE, {"family": "cox", "sample_weight": np.exp(-30 * _TIME)}),
        (_TIME, {"family": "poisson", "offset": 120 * _TIME, "fit_intercept": False}),
    ],
)
def test_a_null_loss_beyond_float64_is_refused_and_not_certified(function, y, options):
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(ValueError, match="offset or sample_weight spans too wide a range"):
        function(X, y, **options)


@pytest.mark.slow
def test_an_unpenalised_fit_that_only_creeps_gives_up():
    """A wide multinomial model, with weights over twelve orders."""
    case, _, _ = draw_case(Dice(292550))
    with pytest.warns(ConvergenceWarning):
        found = case.call(fit, "columns", alpha=0.0, tol=1e-10, max_iter=500)
    assert found.n_iter < 500


@pytest.mark.parametrize("seed", [38112, 41106])
def test_a_robust_loss_claims_no_more_than_its_rounding_allows(seed):
    assert not set(run_seed(seed)) & set(FAULTS)
