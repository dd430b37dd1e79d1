"""Huber's loss and the quantile loss, against linear programs, a conic solver and known answers."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

from fastreg import (
    MCP,
    SCAD,
    Huber,
    Quantile,
    Solver,
    SparseGroup,
    alpha_max,
    cv_path,
    cv_paths,
    duality_gap,
    fit,
    fit_path,
    fit_paths,
    stability_selection,
)

from .. import penalised
from ..models import ROBUST_FAMILIES, Model, mixed_model

seeds = st.integers(0, 2**32 - 1)
each_family = pytest.mark.parametrize("family", ROBUST_FAMILIES)


def heavy_tails(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, :3] @ [2, -1.5, 1] + rng.standard_t(2, n)


def in_unit(family, unit):
    return Huber(family.delta * unit) if isinstance(family, Huber) else family


def least_objective(X, y, level, alpha):
    """The optimum of the dual linear program."""
    n, p = X.shape
    limits = {"A_ub": np.r_[X.T, -X.T] / n, "b_ub": np.full(2 * p, alpha)}
    return -linprog(-y / n, A_eq=np.ones((1, n)), b_eq=[0], bounds=(level - 1, level), **limits).fun


def least_alpha(X, y, level, n_free=0):
    """The least largest correlation, over the dual optima of the fit on the first columns."""
    n, held = len(y), X[:, n_free:].T / len(y)
    equal, box = np.r_[np.ones((1, n)), X[:, :n_free].T], [(level - 1, level)] * n
    best = -linprog(-y, A_eq=equal, b_eq=np.zeros(len(equal)), bounds=box).fun
    return linprog(
        np.r_[np.zeros(n), 1],
        np.r_[np.c_[np.r_[held, -held], -np.ones(2 * len(held))], [np.r_[-y, 0]]],
        np.r_[np.zeros(2 * len(held)), -best],
        np.c_[equal, np.zeros(len(equal))],
        np.zeros(len(equal)),
        [*box, (0, None)],
    ).fun


def test_engels_food_expenditure():
    from statsmodels.datasets import engel

    data = engel.load_pandas().data
    found = fit(data[["income"]], data["foodexp"], 0.0, family=Quantile(0.5))
    assert found.converged
    assert found.intercept == pytest.approx(81.4822, abs=5e-5)
    assert found.coef[0] == pytest.approx(0.56018, abs=5e-6)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("shape", [(200, 8), (30, 70)])
@pytest.mark.parametrize("step", [0, 3])
def test_quantiles_solve_their_linear_program(level, shape, step):
    X, y = heavy_tails(*shape)
    y = np.round(y.clip(-4, 4) / step) if step else y
    model = Model(Quantile(level), X, y)
    top = model.call(alpha_max)
    assert top == pytest.approx(least_alpha(X, y, level), rel=1e-6, abs=1e-10)
    path = model.call(fit_path, alphas=(top or 1) * np.array([1.01, 1, 0.99, 0.3, 0.01]))
    assert path.converged.all() and not path.coef[:2].any() and path.coef[2].any() == (top > 0)
    for point in path:
        error = model.objective(point) - least_objective(X, y, level, point.alpha)
        assert -1e-9 <= error <= point.gap + 1e-9


@settings(max_examples=settings().max_examples // 5)
@given(seed=seeds, level=st.sampled_from([0.1, 0.5, 0.75]), n_free=st.integers(0, 2))
def test_alpha_max_is_the_least_over_tied_rows(seed, level, n_free):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (40, 6)) * 1.0
    y = np.round(X[:, -1] + rng.normal(size=40))
    factors = np.arange(6) >= n_free
    top = alpha_max(X, y, family=Quantile(level), penalty_factor=factors * 1.0)
    assert top == pytest.approx(least_alpha(X, y, level, n_free), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("shape", [(200, 8), (30, 70)])
def test_hubers_ends_are_least_squares_and_the_median(shape):
    X, y = heavy_tails(*shape)
    squares, wide = fit_path(X, y, alphas=6, tol=1e-12), Huber(1e4)
    found = fit_path(X, y, alphas=6, tol=1e-12, family=wide)
    assert_allclose(found.alphas, squares.alphas, rtol=1e-10)
    assert_allclose(found.coef, squares.coef, atol=1e-7)
    assert_allclose(found.r2, squares.r2, atol=1e-8)
    for delta in 1e-3, 1e-12:
        model = Model(Huber(delta), X, y)
        path = model.call(fit_path, alphas=4, eps=0.02)
        assert path.converged.all()
        for point in path:  # the two losses differ by at most delta² / 2
            median = 2 * delta * least_objective(X, y, 0.5, point.alpha / delta / 2)
            assert -(delta**2) / 2 - 1e-9 * delta <= model.objective(point) - median
            assert model.objective(point) - median <= point.gap + 1e-9 * delta


@each_family
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_y_may_be_in_any_unit(family, unit):
    X, y = heavy_tails(120, 10)
    options = {"alphas": 12, "cv": 3, "tol": 1e-9}
    expected = cv_path(X, y, family=family, **options)
    found = cv_path(X, (y + 100) * unit, family=in_unit(family, unit), **options)
    assert found.best.converged
    assert_allclose(found.best.coef / unit, expected.best.coef, atol=1e-5)
    assert found.best.intercept / unit == pytest.approx(expected.best.intercept + 100)


@each_family
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_the_default_grid_holds_the_best_alpha_with_an_l2_term(family, l1_ratio, unit):
    X, y = heavy_tails(60, 15)
    options = {"family": in_unit(family, unit), "l1_ratio": l1_ratio, "cv": 3}
    found = cv_path(X, y * unit, alphas=30, **options)
    everywhere = cv_path(X, y * unit, alphas=np.geomspace(1e12, 1e-12, 50), **options)
    assert found.score.min() <= 1.06 * everywhere.score.min()


@each_family
def test_a_far_outlier_moves_nothing(family):
    """It makes the null objective, to which tol refers, a billion times larger."""
    X, y = heavy_tails(300, 20)
    near, far = (fit_path(X, np.r_[first, y[1:]], family=family, alphas=8) for first in (99, 1e11))
    assert far.converged.all()
    assert_allclose(far.alphas, near.alphas)
    assert_allclose(far.coef, near.coef, atol=0.01)


@each_family
def test_a_y_that_is_mostly_zeros_beside_large_values(family):
    X, y = heavy_tails(100, 5)
    model = Model(family if isinstance(family, Huber) else Quantile(0.7), X, y.clip(0.5) - 0.5)
    small = model.but(family=in_unit(model.family, 1e-6))
    ours = model.but(y=1e6 * model.y).call(fit_path, alphas=4)
    assert ours.converged.all()
    assert_allclose(ours.coef / 1e6, small.call(fit_path, alphas=4).coef, atol=1e-3)


@each_family
@pytest.mark.parametrize("value", [0.0, 3.7])
def test_a_constant_y_is_its_own_fit(family, value):
    found = fit(heavy_tails(20, 3)[0], np.full(20, value), 0.0, family=family)
    assert found.converged and found.intercept == value and not found.coef.any()


@each_family
def test_duality_gap_takes_the_best_intercept(family):
    X, y = heavy_tails(80, 6)
    assert (
        duality_gap(X, y, fit(X, y, 0.02, family=family, tol=1e-12).coef, 0.02, family=family)
        < 1e-6
    )


@each_family
@pytest.mark.parametrize("kind", [SparseGroup, MCP, SCAD])
@settings(max_examples=settings().max_examples // 20)
@given(seed=seeds, tol=st.sampled_from([1e-2, 1e-6]), point=st.integers(1, 3))
def test_the_gap_holds_under_the_other_penalties(family, kind, seed, tol, point):
    case = penalised.mixed(seed, kind, family, shapes=((24, 4), (16, 20)))
    ours = case.call(fit_path, alphas=4, eps=0.05, tol=tol)[point]
    theirs = case.convex_fit(ours)
    assume(theirs is not None)
    assert ours.converged
    error = case.tangent_objective(ours, ours) - case.tangent_objective(theirs, ours)
    assert error <= ours.gap + 1e-11


@each_family
@settings(max_examples=settings().max_examples // 20)
@given(seed=seeds, tol=st.sampled_from([1e-1, 1e-6]))
def test_the_gap_holds_on_supports_that_are_swept(family, seed, tol):
    model = mixed_model(seed, family, shapes=((150, 90), (80, 150)))
    ours = model.call(fit_path, alphas=3, eps=0.02, tol=tol)[-1]
    theirs = model.convex_fit(ours.alpha)
    assume(theirs is not None)
    assert ours.converged
    assert model.objective(ours) - model.objective(theirs) <= ours.gap + 1e-11


@pytest.mark.parametrize("penalty", [MCP(), SCAD()])
def test_concave_penalties_settle_where_a_quantile_nears_interpolation(penalty):
    X, y = heavy_tails(100, 400)
    path = fit_path(X, y, family=Quantile(0.7), penalty=penalty, alphas=6, eps=0.1)
    assert path.converged.all() and path.n_iter.sum() < 2000


@each_family
def test_a_solver_forgets_the_last_y(family):
    X, y = heavy_tails(80, 8)
    solver = Solver(X, family=family, tol=1e-12)
    for own in y, 1e5 * y[::-1], np.round(y), y:
        model = Model(family, X, own)
        expected = model.objective(model.call(fit, 0.03, tol=1e-12))
        assert model.objective(solver.fit(own, 0.03)) == pytest.approx(expected, rel=1e-10)


@each_family
def test_sparse_rows_that_stay_sparse(family, stay_sparse):
    X = scipy.sparse.random_array((400, 300), density=0.05, format="csc", random_state=0)
    y = X[:, :20].sum(axis=1) + np.random.default_rng(0).standard_t(2, 400) / 3
    model = Model(family, X.toarray(), y)
    sparse = fit_path(X, y, family=family, alphas=8, eps=0.05)
    dense = model.call(fit_path, alphas=sparse.alphas)
    assert sparse.converged.all()
    for one, other in zip(sparse, dense, strict=True):
        assert abs(model.objective(one) - model.objective(other)) <= one.gap + other.gap + 1e-13


@each_family
def test_many_targets_are_each_as_if_alone(family):
    X, y = heavy_tails(60, 8)
    Y = np.c_[y, np.round(y), 1e6 * y[::-1]]
    paths, studies = (
        fit_paths(X, Y, family=family, alphas=5),
        cv_paths(X, Y, family=family, cv=3, alphas=5),
    )
    for t, column in enumerate(Y.T):
        assert_allclose(paths[t].coef, fit_path(X, column, family=family, alphas=5).coef, atol=1e-9)
        assert_allclose(studies.score[t], cv_path(X, column, family=family, cv=3, alphas=5).score)


@each_family
def test_stability_selection_sees_through_outliers(family):
    X, y = heavy_tails(200, 30)
    y[:10] += 1e4
    found = stability_selection(X, y, family=family)
    assert_array_equal(np.sort(np.argsort(-found.frequency.max(axis=0))[:3]), [0, 1, 2])


@pytest.mark.parametrize(
    ("kind", "bad"), [(Huber, 0), (Quantile, 0), (Quantile, 1), (Quantile, 50)]
)
def test_a_parameter_out_of_range_is_refused(kind, bad):
    with pytest.raises(ValueError, match=r"(delta|level) must be"):
        kind(bad)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 4])
def test_a_median_of_many_rows_converges_though_its_gap_falls_unevenly(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((50_000, 30))
    y = X[:, :5] @ rng.uniform(0.2, 0.4, 5) + rng.standard_normal(50_000)
    assert fit_path(X, y, family=Quantile(0.5), n_jobs=1).converged.all()
