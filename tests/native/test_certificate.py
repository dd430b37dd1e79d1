"""For any mix of options, the fits are optimal and their gaps tell the truth."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fastreg import ConvergenceWarning, alpha_max, duality_gap, fit, fit_path

from ..oracle import STORAGES, assert_certified, problems, seeds

storages = st.sampled_from(STORAGES)
shares = st.sampled_from([0.3, 0.9, 0.03, 1e-3, 0.0, 2.0])


def alpha_at(problem, share):
    return share * (problem.but(l1_ratio=max(problem.l1_ratio, 0.05)).alpha_max() or 1.0)


def assert_bounds_excess(problem, coef, alpha, gap, best):
    excess = problem.profiled(coef, alpha) - problem.profiled(best, alpha)
    assert excess <= gap * (1 + 1e-12) + problem.rounding(coef) + problem.rounding(best)


@given(problems(), storages, st.sampled_from([1, 4, 25]), st.sampled_from([1e-6, 1e-3, 1e-9]))
def test_every_point_of_a_path_is_certified(problem, storage, length, tol):
    assume(storage != "moments" or problem.moments_can_certify(tol))
    path = problem.call(fit_path, storage=storage, alphas=length, tol=tol)
    assert len(path) == length
    assert_certified(problem, path, tol)


@given(problems(), storages, shares)
def test_a_fit_agrees_with_a_convex_solver(problem, storage, share):
    assume(storage != "moments" or problem.moments_can_certify())
    alpha = alpha_at(problem, share)
    ours, theirs = problem.call(fit, alpha, storage=storage), problem.solve(alpha)
    assert_certified(problem, [ours])
    assert_bounds_excess(problem, ours.coef, alpha, ours.gap, theirs)
    assert_bounds_excess(problem, theirs, alpha, 1e-8 * problem.mass(0 * theirs) ** 2, ours.coef)


@given(problems(), storages, shares, st.integers(1, 6))
def test_the_gap_of_a_fit_cut_short_still_bounds_its_excess(problem, storage, share, max_iter):
    alpha = alpha_at(problem, share)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        rough = problem.call(fit, alpha, storage=storage, max_iter=max_iter)
    assert len(caught) == (not rough.converged)
    assert rough.n_iter <= max_iter
    assert_bounds_excess(problem, rough.coef, alpha, rough.gap, problem.call(fit, alpha).coef)


@given(problems(), storages, shares, st.sampled_from([1e-2, 1e-5, 1.0, 100.0]), seeds)
def test_duality_gap_bounds_the_excess_of_any_coefficients(problem, storage, share, spread, seed):
    alpha = alpha_at(problem, share)
    best, rng = problem.call(fit, alpha).coef, np.random.default_rng(seed)
    moved = (best != 0) | (rng.random(len(best)) < 0.1)
    coef = np.clip(best + spread * moved * rng.standard_normal(len(best)), *problem.box)
    gap = problem.call(duality_gap, coef, alpha, storage=storage)
    assert np.isfinite(gap)
    assert_bounds_excess(problem, coef, alpha, gap, best)
    assert_bounds_excess(problem, coef, alpha, problem.gap(coef, alpha), best)


@given(problems(), storages, shares)
def test_duality_gap_closes_at_the_optimum(problem, storage, share):
    alpha = alpha_at(problem, share)
    coef = problem.call(fit, alpha, tol=1e-9).coef
    gap = problem.call(duality_gap, coef, alpha, storage=storage)
    assert 0 <= gap <= 1e-8 * problem.null_objective + 16 * problem.rounding(coef)


@given(problems(), storages, shares, seeds)
def test_duality_gap_is_the_documented_formula(problem, storage, share, seed):
    alpha = alpha_at(problem, share)
    coef = np.random.default_rng(seed).normal(0, 0.1, problem.X.shape[1]).round(1)
    coef = np.clip(coef, *problem.box)
    expected = pytest.approx(problem.gap(coef, alpha), rel=1e-6, abs=16 * problem.rounding(coef))
    assert problem.call(duality_gap, coef, alpha, storage=storage) == expected


@given(problems(), storages)
def test_alpha_max_is_where_the_first_coefficient_enters(problem, storage):
    assume(storage != "moments" or problem.moments_can_certify())
    top = problem.call(alpha_max, storage=storage)
    assert top == pytest.approx(problem.alpha_max(), rel=1e-7, abs=0)
    if 0 < top < np.inf:
        path = problem.call(fit_path, storage=storage, alphas=[2 * top, top, 0.999 * top])
        assert path.coef[:, problem.factors > 0].any(axis=1).tolist() == [False, False, True]
        assert not path.n_iter[:2].any()
