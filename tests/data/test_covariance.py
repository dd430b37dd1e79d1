"""Moments from summary statistics, against the rows and a convex solver; and their windows."""

import pickle
import re

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import Moments

NAMES = list("abcdefghijkl")


def rows(n=200, p=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)).cumsum(axis=1) * rng.uniform(0.5, 2, p) + 3
    return X, X[:, :3] @ rng.standard_normal((3, 3)) + rng.standard_normal((n, 3))


def summarise(X, y, dtype=float):
    joint, p = np.cov(np.c_[X, y].T, bias=True).astype(dtype), X.shape[1]
    xy = joint[:p, p:].reshape(p, *y.shape[1:])
    return joint[:p, :p], xy, joint.diagonal()[p:].reshape(y.shape[1:]), len(X)


def panel(seed=0):
    """The correlations of eight other people, and products from a study."""
    X, Y = rows(seed=seed)
    _, xy, var_y, count = summarise(X / X.std(axis=0), Y)
    return np.corrcoef(rows(8, seed=seed + 50)[0].T), xy, var_y, count


def shrunk(xx, shrink):
    return (1 - shrink) * xx + shrink * np.diag(xx.diagonal())


@pytest.mark.parametrize("shape", [(200, 12), (10, 30)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"standardize": True}], ids=str)
def test_the_rows_own_statistics_give_the_rows_fit(shape, dtype, options):
    X, Y = rows(*shape)
    X[:, 5], X[:, 7] = X[:, 0], 4
    means = {"x_mean": X.mean(axis=0), "y_mean": Y.mean(axis=0)}
    moments = Moments.from_covariance(*summarise(X, Y, dtype), **means)
    options = options | {"alphas": [1, 0.1, 0.01], "tol": 1e-10}
    atol = 1e-6 if dtype is np.float64 else 2e-3
    both = fastreg.fit_paths(moments, **options), fastreg.fit_paths(X, Y, **options)
    for own, expected in zip(*both, strict=True):
        assert_allclose(own.predict(X), expected.predict(X), atol=atol)
        assert_allclose(own.r2, expected.r2, atol=atol)
    for alpha in 0, 2:
        ridges = fastreg.fit_ridge(moments, alpha=alpha), fastreg.fit_ridge(X, Y, alpha)
        assert_allclose(*(ridge.predict(X) for ridge in ridges), atol=atol)


def test_single_precision_keeps_a_real_but_tiny_direction():
    X, Y = rows()
    X[:, 1] = X[:, 0] + 2e-4 * (Y[:, 0] - Y[:, 0].mean() + rows(seed=1)[1][:, 0])
    fit = fastreg.fit(Moments.from_covariance(*summarise(X, Y[:, 0], np.float32)), alpha=0.05)
    expected = fastreg.fit(X, Y[:, 0], 0.05)
    assert_allclose(X @ fit.coef, X @ expected.coef, atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 0.5}, {"penalty_factor": np.r_[0, 0, np.ones(10)]}, {"bounds": (-1, 2)}],
    ids=["lasso", "net", "free", "bounded"],
)
def test_gaps_are_true_where_more_than_the_variance_is_explained(seed, options):
    xx, xy, var_y, count = panel(seed)
    xy, var_y, gram = xy[:, 0], var_y[0], shrunk(xx, 0.001)
    assert xy @ np.linalg.solve(gram, xy) > 2 * var_y
    moments = Moments.from_covariance(xx, xy, var_y, count, shrink=0.001)
    ratio, factors = options.get("l1_ratio", 1), options.get("penalty_factor", np.ones(12))
    alpha, w = 0.01 * abs(xy).max(), cp.Variable(12)
    penalty = factors @ (ratio * cp.abs(w) + (1 - ratio) / 2 * cp.square(w))
    objective = cp.quad_form(w, cp.psd_wrap(gram)) / 2 - xy @ w + alpha * penalty
    limits = [w >= -1, w <= 2] if "bounds" in options else []
    least = cp.Problem(cp.Minimize(objective), limits).solve("CLARABEL")
    slack = 1e-7 * abs(least)
    for tol in 0.9, 0.1, 1e-3, 1e-8:
        fit = fastreg.fit(moments, alpha=alpha, tol=tol, **options)
        w.value = fit.coef
        assert fit.converged
        assert objective.value - least - slack <= fit.gap <= tol * var_y / 2
        for share in 0, 0.5, 1:
            w.value = share * fit.coef
            gap = fastreg.duality_gap(moments, None, w.value, alpha, **options)
            assert gap >= objective.value - least - slack


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("relax", [0, 0.5])
def test_r2_is_of_the_stated_variance_and_can_pass_1(fit_intercept, relax):
    xx, xy, var_y, count = panel()
    moments = Moments.from_covariance(xx, xy, var_y, count, y_mean=1.5, shrink=0.01)
    options = {"fit_intercept": fit_intercept, "relax": relax, "alphas": 10}
    totals = var_y + (0 if fit_intercept else 1.5**2)

    def gain(w, products):
        return 2 * w @ products - np.einsum("...i,ij,...j", w, shrunk(xx, 0.01), w)

    for t, path in enumerate(fastreg.fit_paths(moments, **options)):
        assert_allclose(path.r2, gain(path.coef, xy[:, t]) / totals[t], atol=1e-8)
        assert path.r2[-1] > 1
    tasks = fastreg.fit_path(moments, family="multigaussian", **options)
    gains = sum(gain(tasks.coef[:, t], xy[:, t]) for t in range(3))
    assert_allclose(tasks.r2, gains / totals.sum(), atol=1e-8)


@pytest.mark.parametrize("count", [1, 5, 1e12])
def test_the_count_does_not_change_a_lasso(count):
    X, Y = rows(300, 100)
    xx, xy, var_y, n = summarise(X, Y[:, 0])
    own, expected = (
        fastreg.fit(Moments.from_covariance(xx, xy, var_y, own), alpha=0.01, tol=1e-12)
        for own in (count, n)
    )
    assert_allclose(own.coef, expected.coef, atol=1e-7)


@pytest.mark.parametrize("shrink", [0, 0.02])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_refusal_names_a_shrink_that_suffices(shrink, dtype):
    xx, *rest = panel()
    banded = xx * (abs(np.subtract.outer(range(12), range(12))) < 3)
    cases = [(banded, "not positive semidefinite")] + [(xx, "outside the range")] * (not shrink)
    for matrix, cause in cases:
        with pytest.raises(ValueError, match=cause) as caught:
            Moments.from_covariance(matrix.astype(dtype), *rest, shrink=shrink)
        enough = float(re.search(r"shrink=([\d.]+)", str(caught.value))[1])
        assert 0 < np.linalg.eigvalsh(shrunk(matrix, enough))[0] < 0.02
        moments = Moments.from_covariance(matrix.astype(dtype), *rest, shrink=enough)
        assert all(path.converged.all() for path in fastreg.fit_paths(moments))


GOOD = {"cov_xx": np.eye(2), "cov_xy": [0.1, 0.2], "var_y": 1, "count": 9}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cov_xx": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"cov_xx": [[1e12, 0.5], [0.4, 1e-12]]}, "not symmetric"),
        ({"cov_xx": [[1e12, 2], [2, 1e-12]]}, "not positive semidefinite"),
        ({"cov_xx": np.ones((2, 3))}, "square"),
        ({"cov_xx": np.diag([1, -1])}, "column 1 the variance -1"),
        ({"cov_xx": np.diag([0, 1])}, "column 0 the variance 0"),
        ({"cov_xx": np.diag([1, np.nan])}, "cov_xx holds NaN"),
        ({"cov_xy": [1, 2, 3]}, "cov_xy must have the shape"),
        ({"cov_xy": [1, np.inf]}, "cov_xy holds infinity"),
        ({"var_y": -1}, "var_y must not be negative"),
        ({"var_y": 0}, "var_y is 0"),
        ({"var_y": [1, 1]}, "var_y must have one value per target"),
        ({"x_mean": [1, 2, 3]}, "x_mean must have one value per column"),
        ({"y_mean": np.nan}, "y_mean holds NaN"),
        ({"count": 0}, "count must be at least 1"),
        ({"shrink": 1.5}, "shrink must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        Moments.from_covariance(**GOOD | change)


def test_labels_are_matched():
    X, Y = rows()
    X, Y = pd.DataFrame(X, columns=NAMES), pd.DataFrame(Y, columns=list("uvw"))
    joint, other = X.join(Y).cov(ddof=0), NAMES[::-1]
    moments = Moments.from_covariance(
        joint.loc[NAMES[3:] + NAMES[:3], NAMES], joint.loc[other, list("uvw")],
        Y.var(ddof=0)[::-1], len(X), x_mean=X.mean()[other], y_mean=Y.mean()[::-1].to_dict(),
    )  # fmt: skip
    assert (moments.feature_names, moments.target_names) == (tuple(NAMES), tuple("uvw"))
    ridges = fastreg.fit_ridge(moments, alpha=3), fastreg.fit_ridge(X, Y, 3)
    assert_allclose(*(ridge.predict(X) for ridge in ridges))
    with pytest.raises(ValueError, match="nothing for the column 'a'"):
        Moments.from_covariance(joint.loc[NAMES, NAMES], joint.loc[NAMES[1:], "u"], 1, 9)


def test_they_are_kept_whole_and_apart_from_the_callers_arrays(tmp_path):
    xx, xy, var_y, count = panel()
    for target in 0, slice(None):
        given = [xx.copy(), xy[:, target].copy(), np.array(var_y[target])]
        moments = Moments.from_covariance(*given, count, shrink=0.01)
        assert_array_equal(given[0], xx)
        expected = fastreg.fit_paths(moments, alphas=5)[0]
        for array in given:
            array[...] = 0
        moments.save(tmp_path / "m.npz")
        for own in fastreg.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(moments)):
            assert_array_equal(fastreg.fit_paths(own, alphas=5)[0].r2, expected.r2)
        assert_allclose(fastreg.fit_paths(moments + moments, alphas=5)[0].r2, expected.r2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"standardize": True, "fit_intercept": False, "bounds": (-0.5, np.arange(12))},
        {"penalty_factor": np.r_[np.ones(11), 0], "relax": 0.5},
        {"feature_groups": np.arange(12) % 6},
        {"max_features": 2},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("labels", [list("uvw"), [7, 5, 6], [0, 1, 2]], ids=str)
def test_columns_work_as_with_rows(options, labels):
    X, Y = rows()
    Y = pd.DataFrame(Y, columns=labels)
    windows = {labels[2]: [0, 1, 6, 7], labels[0]: slice(0, 12, 2), labels[1]: []}
    options = options | {"columns": windows, "alphas": 6, "eps": 0.01, "tol": 1e-12}
    both = fastreg.fit_paths(Moments.from_data(X, Y), **options), fastreg.fit_paths(X, Y, **options)
    for own, expected in zip(*both, strict=True):
        for field in "alphas", "coef", "intercept", "r2":
            assert_allclose(getattr(own, field), getattr(expected, field), atol=1e-5)


def test_a_window_of_summary_statistics_is_their_own_part():
    xx, xy, var_y, count = panel()
    moments = Moments.from_covariance(xx, xy, var_y, count, shrink=0.01)
    windows = [slice(0, 3), slice(2, 12), slice(5, 9)]
    for t, path in enumerate(fastreg.fit_paths(moments, columns=windows, alphas=8, tol=1e-11)):
        own = windows[t]
        part = Moments.from_covariance(xx[own, own], xy[own, t], var_y[t], count, shrink=0.01)
        expected = fastreg.fit_path(part, alphas=8, tol=1e-11)
        assert_allclose(path.coef[:, own], expected.coef, atol=1e-5)
        assert_allclose(path.r2, expected.r2, atol=1e-7)
