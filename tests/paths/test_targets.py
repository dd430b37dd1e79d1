"""`fit` of many targets, and `point`, each equal the loop that they replace."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg
from fastreg._native.columns import counting, without

from ..oracle import (
    STORAGES,
    assert_certified,
    assert_same_fits,
    make_problem,
    problems,
    with_targets,
)


def assert_as_if_alone(X, Y, alphas, many, **options):
    for t, alpha in enumerate(np.broadcast_to(alphas, Y.shape[1])):
        one = fastreg.fit(X, Y[:, t], alpha, **options)
        assert_allclose(many.coef[t], one.coef, atol=1e-5)
        assert_allclose(many.intercept[t], one.intercept, atol=1e-5)
        assert many.converged[t]
        assert many.alpha[t] == alpha


@given(problems() | problems((12, 60), (1, 12)), st.sampled_from(STORAGES[:3]))
def test_each_target_is_certified_and_as_if_alone(problem, storage):
    many = with_targets(problem, 3)
    each = [problem.but(y=y) for y in many.y.T]
    shares = zip((0.02, 0.3, 1.1), each, strict=True)
    alphas = [share * min(one.alpha_max(), 10) for share, one in shares]
    fits = many.call(fastreg.fit, alphas, storage=storage)
    for t, one in enumerate(each):
        assert_certified(one, [fits[t]])
        assert_same_fits(one, [fits[t]], [one.call(fastreg.fit, alphas[t])])


@pytest.mark.parametrize("tol", [1e-1, 1e-6])
@pytest.mark.parametrize("shape", [(30, 6), (30, 70)])
def test_the_gap_is_true(shape, tol):
    problem = make_problem(*shape, correlation=0.9, bounds=(-0.4, None), l1_ratio=0.9)
    many = with_targets(problem.but(bounds=(-0.4, np.inf)), 2)
    fits = many.call(fastreg.fit, 0.01, tol=tol)
    for t, y in enumerate(many.y.T):
        one = many.but(y=y)
        assert one.profiled(fits.coef[t], 0.01) - one.profiled(one.solve(0.01), 0.01) <= fits.gap[t]


@pytest.mark.parametrize("p", [5, 40])
@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "poisson", "offset": np.linspace(-1, 1, 60)},
        {"offset": np.linspace(-1, 1, 60)},
        {"relax": 0.5},
        {"penalty": fastreg.MCP(3)},
        {"groups": True},
        {"nan_policy": "omit", "sample_weight": np.arange(60.0)},
        {"nan_policy": "omit", "family": "poisson", "offset": np.linspace(-1, 1, 60)},
    ],
    ids=lambda options: "+".join(options),
)
def test_the_other_options(p, options):
    many, options = with_targets(make_problem(60, p), 4), options | {"tol": 1e-12}
    Y = (many.y > np.median(many.y, axis=0)) * 1.0 if "family" in options else many.y
    if options.pop("groups", False):
        options["feature_groups"] = np.arange(p) % 3
    if "nan_policy" in options:
        Y[[1, 5, 9], [0, 2, 2]] = np.nan
    alphas = [0.02, 0.05, 0.1, 0.03]
    assert_as_if_alone(many.X, Y, alphas, fastreg.fit(many.X, Y, alphas, **options), **options)


@pytest.mark.parametrize("alpha", [0, 0.05])
@pytest.mark.parametrize("bounds", [None, (0, None), (-0.2, 0.3)])
@pytest.mark.parametrize("p", [1, 3, 24])
def test_lanes_solve_tiny_problems_exactly(p, bounds, alpha):
    many = with_targets(make_problem(40, p, correlation=0.5), 70)
    with counting() as work:
        lanes = fastreg.fit(many.X, many.y, alpha, bounds=bounds)
    with without("side by side"):
        in_turn = fastreg.fit(many.X, many.y, alpha, bounds=bounds)
    assert work["targets side by side"] == 70
    assert work["newton steps"] < 70
    assert_allclose(lanes.coef, in_turn.coef, atol=1e-8)
    assert_allclose(lanes.intercept, in_turn.intercept, atol=1e-8)
    assert_array_equal(lanes.coef == 0, in_turn.coef == 0)


@pytest.mark.parametrize(("p", "count"), [(3, 1_000_000), (5, 2_000), (30, 300)])
def test_zero_and_equal_targets_have_the_same_bits_on_any_threads(p, count, four_cores):
    rng = np.random.default_rng(0)
    X, Y = rng.random((4, p)), rng.random((count, 4)).T
    X[:, 4:5] = X[:, :1]
    Y[:, 7], Y[:, -1] = 0, Y[:, 3]
    one, four = (fastreg.fit(X, Y, 1e-3, fit_intercept=False, n_jobs=jobs) for jobs in (1, 4))
    for field in "coef", "intercept", "gap", "converged", "n_iter":
        assert_array_equal(getattr(one, field), getattr(four, field))
    assert_array_equal(one.coef[-1], one.coef[3])
    assert one.converged.all()
    assert not one.coef[7].any()
    alone = fastreg.fit(X, Y[:, 3], 1e-3, fit_intercept=False)
    assert_allclose(one.predict(X)[:, 3], alone.predict(X), atol=1e-8)


def test_names_moments_starts_and_files(tmp_path):
    many = with_targets(make_problem(50, 30), 3)
    X, Y = many.X, pd.DataFrame(many.y, columns=list("abc"))
    fits = fastreg.fit(X, Y, {"c": 0.3, "a": 0.1, "b": 0.2})
    assert_as_if_alone(X, many.y, [0.1, 0.2, 0.3], fits)
    assert_array_equal(fits["b"].coef, fits.coef[1])
    assert_allclose(fastreg.fit(fastreg.Moments.from_data(X, Y), None, fits.alpha).coef, fits.coef)
    for start in fits.coef, sparse.csr_array(fits.coef), fits.coef[0]:
        again = fastreg.fit(X, Y, fits.alpha, coef_init=start)
        assert_allclose(again.coef, fits.coef, atol=1e-9)
        assert again.n_iter[0] == 1
    fits.save(tmp_path / "fits.npz")
    assert_array_equal(fastreg.load(tmp_path / "fits.npz")["c"].coef, fits.coef[2])


@pytest.mark.parametrize(
    ("alpha", "options", "message"),
    [
        ([1, 2], {}, "alpha must have one value per target"),
        ([1, -1, 1], {}, "alpha of target 1 must be finite and at least 0"),
        ([1, 1, np.nan], {}, "alpha of target 2"),
        (1, {"coef_init": np.ones((2, 4))}, "coef_init must be of shape"),
    ],
)
def test_refusals(alpha, options, message):
    many = with_targets(make_problem(20, 4), 3)
    with pytest.raises(ValueError, match=message):
        fastreg.fit(many.X, many.y, alpha, **options)


def test_targets_that_miss_warn_once():
    many = with_targets(make_problem(20, 40), 3)
    with pytest.warns(fastreg.ConvergenceWarning, match="3 fits missed") as caught:
        assert not fastreg.fit(many.X, many.y, 1e-3, max_iter=1).converged.any()
    assert len(caught) == 1


@pytest.mark.parametrize("index", [0, 2, -1, -2])
def test_a_point_of_every_path(index):
    many = with_targets(make_problem(30, 12), 20)
    paths = fastreg.fit_paths(many.X, many.y, alphas=30, max_features=6)
    assert np.ptp(paths.lengths)
    point = paths.point(index)
    for field in "coef", "intercept", "alpha", "gap", "converged", "n_iter":
        assert_array_equal(getattr(point, field), [getattr(path[index], field) for path in paths])
    with pytest.raises(IndexError, match="out of range"):
        paths.point(paths.lengths.min())


def test_unlike_paths_have_no_common_point():
    one, other = make_problem(20, 3), make_problem(20, 4)
    with pytest.raises(ValueError, match="same columns"):
        fastreg.fit_batch([one.X, other.X], [one.y, other.y]).point(0)
    with pytest.raises(ValueError, match="multinomial"):
        fastreg.fit_batch([one.X], [np.arange(20) % 3], family="multinomial", alphas=2).point(0)
