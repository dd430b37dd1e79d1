"""Faults that the fuzzer found, and a short run of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import (
    MCP,
    SCAD,
    ConvergenceWarning,
    Huber,
    Quantile,
    Survival,
    alpha_max,
    cv_path,
    fit,
    fit_path,
)
from fastreg._native.columns import counting
from fastreg.online import rolling_lasso

from ..fuzz import FAULTS, Dice, draw_case, run_seed
from ..models import Model, outcomes, plain_model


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
        (_LATE, {"family": "cox", "offset": 400 * _TIME}),
        (_LATE, {"family": "cox", "sample_weight": np.exp(-170 * (_TIME - 1))}),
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


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("n", [9, 20, 150])
def test_late_entries_whose_risks_span_a_hundred_orders(ties, n):
    rng = np.random.default_rng(n)
    time = rng.integers(1, n, n) * 1.0
    start = time - rng.choice([0.5, 2.5, n / 10, n / 2], n)
    y = Survival(time, rng.random(n) < 0.8, start=start, ties=ties)
    for slope in 230 / n, -230 / n:
        model = Model("cox", rng.normal(size=(n, 3)), y, offset=slope * time)
        found = model.call(fit, model.call(alpha_max) / 10, tol=1e-12)
        assert model.stationarity(found) < 1e-6


def test_a_wide_cox_path_with_late_entries_is_certified_to_its_end():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((120, 1500))
    X[:, 1:] += 0.5 * X[:, :-1]
    y = outcomes("cox", X[:, :20] @ rng.standard_normal((20, 1)) / 4, rng)
    assert y.start is not None
    assert fit_path(X, y, family="cox", alphas=30, eps=1e-4).converged.all()


@pytest.mark.parametrize("family", ["gamma", "poisson"])
def test_gains_under_the_rounding_of_the_loss_end_a_concave_fit(family, monkeypatch):
    """Weights over ten orders, on unpenalised columns that are nearly constant."""
    monkeypatch.setattr("tests.fuzz.draw_other_family", lambda dice: dice.pick("gamma"))
    case, _, _ = draw_case(Dice(14106))
    with pytest.warns(ConvergenceWarning):
        found = case.but(family=family).call(
            fit_path, "rows", alphas=2, eps=0.9, max_iter=500, tol=1e-10
        )
    assert found.n_iter.max() < 50


@pytest.mark.parametrize("reach", [20, 700])
def test_a_start_that_is_near_no_optimum_is_dropped(reach):
    model = plain_model("poisson", fit_intercept=False)
    start = np.eye(8)[0] * reach / model.X[:, 0].max()
    cold, found = (model.call(fit, 0.1, penalty=SCAD(), coef_init=w) for w in (None, start))
    assert_allclose(found.coef, cold.coef, atol=1e-5)


@pytest.mark.usefixtures("stay_sparse")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.parametrize("standardize", [False, True])
def test_only_one_of_the_unique_words_of_a_row_enters(family, standardize):
    rng, n = np.random.default_rng(0), 100
    X = sparse.random_array((n, 5000), density=0.004, random_state=rng).toarray()
    y = outcomes(family, np.zeros((n, 3 if family == "multinomial" else 1)), rng)
    weights = rng.integers(5, size=n)
    model = Model(family, X, y, standardize=standardize, sample_weight=weights, storage="csc")
    with counting() as work:
        found = model.call(fit, model.call(alpha_max) / 20, tol=1e-12)
    assert model.stationarity(found) < 1e-6
    entries = X[weights > 0] != 0
    unique = (np.atleast_2d(found.coef) != 0) & (entries.sum(axis=0) == 1)
    assert (entries @ unique.T.astype(int)).max() == 1
    assert work["newton steps"] < 1000


@pytest.mark.parametrize("p", [60, 82, 200])
@pytest.mark.parametrize("min_periods", [1, 40])
def test_a_column_that_is_constant_in_the_first_window_enters_a_later_one(p, min_periods):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, p))
    X[:50, 0] = 0
    y = 5 * X[:, 0] + rng.normal(size=100)
    found = rolling_lasso(X, y, 90, 1e-3, min_periods=min_periods, tol=1e-10)
    assert_allclose(found.coef[-1], fit(X[10:], y[10:], 1e-3, tol=1e-10).coef, atol=1e-5)


def test_a_settled_quantile_fit_does_not_narrow_and_widen_for_ever():
    case, _, _ = draw_case(Dice(1680))
    found = case.call(fit, "columns", alpha=0.003142696805235821, max_iter=2000)
    assert found.converged
    assert found.n_iter < 1000


def test_the_tangents_of_a_quantile_path_under_mcp_meet_tol():
    model = plain_model("gaussian", 100, 20, 1).but(family=Quantile(0.8))
    assert model.call(fit_path, penalty=MCP()).converged.all()


@pytest.mark.parametrize("seed", [1022678, 2009483, 2011548, 3003787])
def test_a_wild_step_leaves_no_trace_in_the_link_or_the_screen(seed):
    """Unpenalised columns that separate the outcomes, or repeat each other."""
    assert not set(run_seed(seed)) & set(FAULTS)


def test_a_mean_that_underflows_beside_a_huge_theta_still_counts_in_the_gap():
    assert not set(run_seed(4091145)) & set(FAULTS)


def test_a_relaxed_fit_keeps_an_intercept_that_has_run_far_off():
    assert not set(run_seed(4153736)) & set(FAULTS)


@pytest.mark.parametrize("family", ["poisson", Huber(1.0)])
def test_a_concave_fit_from_a_full_support_exchanges_its_columns(family):
    """The penalty is all but the lasso's, so there is one optimum to find."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(12, 50)), rng.poisson(20, 12)
        alpha = alpha_max(X, y, family=family) / 100
        start = fit(X, y[::-1], alpha, family=family).coef
        found = fit(X, y, alpha, family=family, penalty=MCP(1e9), coef_init=start, tol=1e-10)
        assert_allclose(found.coef, fit(X, y, alpha, family=family, tol=1e-10).coef, atol=1e-4)


@pytest.mark.parametrize("as_stored", [np.array, sparse.csc_array])
def test_two_whole_factors_without_a_penalty_do_not_run_along_their_dependence(as_stored):
    for seed in range(60):
        rng, n = np.random.default_rng(seed), 92
        levels = [np.eye(count)[rng.permutation(n) % count] for count in (46, 15)]
        X, y = np.column_stack([rng.normal(size=n), *levels]), rng.normal(size=n)
        found = fit(as_stored(X), y, 0.0)
        assert_allclose(found.predict(X), X @ np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "multigaussian", Quantile(0.3)])
def test_unpenalised_factors_beside_groups_keep_modest_coefficients(family):
    for seed in range(40):
        rng, n = np.random.default_rng(seed), 66
        levels = [np.eye(count)[rng.permutation(n) % count] for count in (33, 24)]
        X = np.column_stack([*levels, rng.normal(size=(n, 30))])
        y = rng.gamma(3, size=(n, 2) if family == "multigaussian" else n)
        groups = np.repeat(np.arange(12), [33, 24] + [3] * 10)
        options = {"feature_groups": groups, "penalty_factor": np.arange(12) // 2 > 0}
        path = fit_path(X, y, family=family, alphas=6, eps=0.03, **options)
        assert abs(path.coef).max() < 1e4


def test_a_quantile_fit_under_group_mcp_takes_tangents_while_its_gap_falls():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 30)), rng.gamma(3, size=60)
        options = {"family": Quantile(0.3), "penalty": MCP(), "feature_groups": np.arange(30) // 3}
        assert fit_path(X, y, alphas=6, eps=0.03, **options).converged.all()
