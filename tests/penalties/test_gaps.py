"""The certificates of sparse groups, MCP and SCAD, over generated mixes of everything."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fastreg import MCP, SCAD, Fit, Quantile, SparseGroup, alpha_max, duality_gap, fit, fit_path
from fastreg._native.columns import LEVERS, without

from ..families.test_gaps import LARGER, seeds, slack, solved, tols
from ..models import ALL_FAMILIES
from ..penalised import mixed

each_kind = pytest.mark.parametrize("kind", [SparseGroup, MCP, SCAD])
families = st.sampled_from(ALL_FAMILIES)
# The quantile loss has no gradient at its optimum, so the convex solver alone judges it.
smooth_families = families.filter(lambda family: not isinstance(family, Quantile))
SMALL = (24, 4), (16, 20)


@pytest.mark.parametrize(("kind", "share"), [(SparseGroup, 2), (MCP, 4), (SCAD, 4)])
def test_the_gap_bounds_the_error_against_a_convex_solver(kind, share):
    """Under MCP and SCAD the convex problem is the tangent at our fit."""

    @settings(max_examples=settings().max_examples // share)
    @given(seed=seeds, family=families, tol=tols, steps=st.sampled_from([1, 2, 1000]))
    def check(seed, family, tol, steps):
        problem = mixed(seed, kind, family, shapes=SMALL)
        ours = solved(problem, fit_path, alphas=4, eps=0.05, tol=tol, max_iter=steps)[-1]
        theirs = problem.convex_fit(ours)
        assume(theirs is not None)
        best = problem.tangent_objective(theirs, ours)
        assert ours.converged or steps < 1000
        assert problem.tangent_objective(ours, ours) - best <= ours.gap + slack(best)

    check()


@each_kind
@given(
    seed=seeds, family=smooth_families, larger=st.booleans(), lever=st.sampled_from([None, *LEVERS])
)
def test_numpy_finds_the_path_stationary(kind, seed, family, larger, lever):
    problem = mixed(seed, kind, family, **{"shapes": LARGER} if larger and seed % 3 == 0 else {})
    with without(*[lever] * (lever is not None)):
        path = solved(problem, fit_path, alphas=5, eps=0.05, tol=1e-12)
    assert path.converged.all()
    assert max(map(problem.stationarity, (path[len(path) // 2], path[-1]))) < 1e-4


@each_kind
@settings(max_examples=settings().max_examples // 2)
@given(seed=seeds, family=families)
def test_alpha_max_is_where_the_first_term_enters(kind, seed, family):
    problem = mixed(seed, kind, family)
    top = problem.call(alpha_max)
    assume(0 < top < np.inf)
    above, below = (solved(problem, fit, share * top, tol=1e-12) for share in (1 + 1e-9, 0.999))
    penalised = [(vectors, own) for factor, vectors, own in problem.model.terms() if factor]
    counts = [
        sum(np.count_nonzero(np.atleast_2d(own.coef)[place]) for place in penalised)
        for own in (above, below)
    ]
    assert counts[0] == 0 < counts[1]
    assert isinstance(family, Quantile) or problem.stationarity(above) < 1e-6


@each_kind
@settings(max_examples=settings().max_examples // 6)
@given(seed=seeds, family=st.sampled_from(["gaussian", "poisson", "multigaussian"]))
def test_the_gap_of_anyones_coefficients(kind, seed, family):
    problem = mixed(seed, kind, family, shapes=((24, 4), (40, 10)))
    problem.model = problem.model.but(fit_intercept=False)
    ours = solved(problem, fit_path, alphas=4, eps=0.1, tol=1e-12)[-1]
    assert problem.call(duality_gap, ours.coef, ours.alpha) < 1e-7 * (1 + problem.objective(ours))
    other = Fit(0.7 * ours.coef, ours.intercept, ours.alpha, 0, 0, 0, None)
    theirs = problem.convex_fit(other)
    assume(theirs is not None)
    best = problem.tangent_objective(theirs, other)
    error = problem.tangent_objective(other, other) - best
    assert error <= problem.call(duality_gap, other.coef, other.alpha) + slack(best)
