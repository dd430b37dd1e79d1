"""The certificate, and the solution's symmetries, over generated mixes of everything."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastreg import ConvergenceWarning, alpha_max, duality_gap, fit, fit_path
from fastreg._native.columns import LEVERS, without

from ..models import ALL_FAMILIES, FAMILIES, mixed_model, name_of, plain_model

seeds = st.integers(0, 2**32 - 1)
tols = st.sampled_from([1e-1, 1e-3, 1e-6])
each_family = pytest.mark.parametrize("family", ALL_FAMILIES)
LARGER = (150, 90), (40, 200)
share_of_cases = settings(max_examples=settings().max_examples // 4)


def solved(model, function, *arguments, **options):
    """The result, unless an unpenalised column separates the outcomes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = model.call(function, *arguments, **options)
    assume(not any("no optimum" in str(warning.message) for warning in caught))
    return result


def slack(objective):
    return 1e-12 * (1 + abs(objective))


@each_family
@settings(max_examples=settings().max_examples // 8)
@given(seed=seeds, tol=tols, point=st.integers(1, 4))
def test_the_gap_bounds_the_error_against_a_convex_solver(family, seed, tol, point):
    model = mixed_model(seed, family, shapes=((24, 4), (16, 20)))
    ours = solved(model, fit_path, alphas=5, eps=0.02, tol=tol)[point]
    theirs = model.convex_fit(ours.alpha)
    assume(theirs is not None)
    best = model.objective(theirs)
    assert ours.converged
    assert model.objective(ours) - best <= ours.gap + slack(best)


@pytest.mark.parametrize("family", [own for own in ALL_FAMILIES if "gaussian" not in str(own)])
@settings(max_examples=settings().max_examples // 15)
@given(seed=seeds, tol=tols)
def test_the_gap_bounds_the_error_without_a_penalty(family, seed, tol):
    model = mixed_model(seed, family, shapes=((50, 3),))
    ours, theirs = solved(model, fit, 0.0, tol=tol), model.convex_fit(0.0)
    assume(theirs is not None)
    best = model.objective(theirs)
    assert ours.converged
    assert model.objective(ours) - best <= ours.gap + slack(best)


@each_family
@share_of_cases
@given(seed=seeds, tol=tols, steps=st.integers(1, 3), larger=st.booleans())
def test_early_stops_keep_a_true_gap(family, seed, tol, steps, larger):
    """The optimum is ours, but NumPy checks its optimality conditions."""
    model = mixed_model(seed, family, LARGER) if larger else mixed_model(seed, family)
    tight = solved(model, fit_path, alphas=5, tol=1e-12)
    best = tight[-1]
    assert tight.converged.all()
    if name_of(family) == "quantile":  # which has no gradient there
        assert (theirs := model.convex_fit(best.alpha)) is not None
        assert model.objective(best) <= model.objective(theirs) + 1e-9
    else:
        assert model.stationarity(best) < 1e-3
    loose = solved(model, fit_path, alphas=tight.alphas, tol=tol)[-1]
    cut = solved(model, fit, best.alpha, tol=0, max_iter=steps)
    optimum = model.objective(best)
    for early in loose, cut:
        error = model.objective(early) - optimum
        assert error <= early.gap + slack(optimum)
    assert loose.gap <= tol * model.objective(tight[0]) + slack(optimum)


@each_family
@share_of_cases
@given(seed=seeds, noise=st.sampled_from([0, 0.01, 1]))
def test_duality_gap_bounds_anyones_error(family, seed, noise):
    model = mixed_model(seed, family).but(fit_intercept=False)
    best = solved(model, fit_path, alphas=3, eps=0.05, tol=1e-12)[-1]
    other = solved(model, fit, best.alpha * 2, tol=1e-3)
    other.alpha, other.coef = best.alpha, best.coef + noise * (other.coef - best.coef)
    other.coef = np.clip(other.coef, *model.box)
    error = model.objective(other) - model.objective(best)
    gap = model.call(duality_gap, other.coef, best.alpha)
    assert error <= gap + slack(error)
    assert noise or gap < 1e-5


@each_family
@share_of_cases
@given(seed=seeds)
def test_weights_are_repeated_rows(family, seed):
    model = mixed_model(seed, family)
    if family == "cox":  # Efron's method counts tied rows, so there they differ
        model.y.ties = "breslow"
    counts = np.r_[np.ones(6, int), np.random.default_rng(seed).integers(0, 4, len(model.X) - 6)]
    weighted = model.but(sample_weight=counts * 1.0)
    repeated = model.take(np.repeat(np.arange(len(counts)), counts)).but(sample_weight=None)
    one = solved(weighted, fit_path, alphas=4, eps=0.05, tol=1e-12)
    other = solved(repeated, fit_path, alphas=4, eps=0.05, tol=1e-12)
    assert_allclose(one.alphas, other.alphas, rtol=1e-7)
    assert_allclose(weighted.objective(one[-1]), weighted.objective(other[-1]), 1e-7, 1e-10)


@each_family
@share_of_cases
@given(seed=seeds)
def test_the_order_of_rows_and_columns_changes_nothing(family, seed):
    model, rng = mixed_model(seed, family), np.random.default_rng(seed)
    rows, columns = (rng.permutation(length) for length in model.X.shape)
    groups, factors = model.feature_groups, model.penalty_factor
    if factors is not None and groups is not None:
        factors = dict(zip(dict.fromkeys(groups.tolist()), factors, strict=True))
    elif factors is not None:
        factors = factors[columns]
    shuffled = model.take(rows).but(
        X=model.X[rows][:, columns],
        feature_groups=None if groups is None else groups[columns],
        penalty_factor=factors,
        bounds=model.bounds and tuple(side[columns] for side in model.bounds),
    )
    one = solved(model, fit_path, alphas=4, eps=0.05, tol=1e-12)[-1]
    other = solved(shuffled, fit_path, alphas=4, eps=0.05, tol=1e-12)[-1]
    other.coef = other.coef[..., np.argsort(columns)]
    assert_allclose(one.alpha, other.alpha, rtol=1e-7)
    assert_allclose(model.objective(one), model.objective(other), 1e-7, 1e-10)


@each_family
@share_of_cases
@given(seed=seeds)
def test_alpha_max_is_where_the_first_coefficient_enters(family, seed):
    model = mixed_model(seed, family).but(l1_ratio=0.7, penalty_factor=None)
    top = model.call(alpha_max)
    assume(top > 0)
    assert not model.call(fit, top).coef.any()
    assert model.call(fit, 0.99 * top, tol=1e-12).coef.any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("lever", LEVERS)
def test_no_lever_changes_the_optimum(family, lever):
    groups = np.arange(120) // 3 if len(lever) % 2 else None
    model = plain_model(family, 50, 120, l1_ratio=0.8, feature_groups=groups)
    expected = model.call(fit_path, alphas=6, eps=0.1, tol=1e-9)[-1]
    with without(lever), warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        found = model.call(fit_path, alphas=6, eps=0.1, tol=1e-9)[-1]
    assert abs(model.objective(found) - model.objective(expected)) <= max(
        found.gap, expected.gap
    ) + slack(1)
