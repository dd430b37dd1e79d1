"""`Moments` equal their definition, however the rows were split and merged."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastreg import ConvergenceWarning, Moments, fit, fit_path, fit_paths, fit_ridge

from ..oracle import (
    LAYOUTS,
    assert_same_fits,
    each_layout,
    make_problem,
    problems,
    seeds,
    with_targets,
)
from ..test_saving import reloaded


def moments_of(problem, storage="dense"):
    return Moments.from_data(LAYOUTS[storage](problem.X), problem.y, problem.sample_weight)


def assert_moments(moments, problem):
    """To within rounding of each column's spread, whatever its mean."""
    columns = np.column_stack([problem.X, problem.y])
    centred, p = problem.centred(columns), problem.X.shape[1]
    covariance = centred.T @ (problem.shares[:, None] * centred)
    spreads = np.sqrt(np.diag(covariance))
    allowed = 1e-13 * np.outer(spreads, spreads)
    assert np.all(
        np.abs(np.vstack([moments._xx, moments._yx]) - covariance[:, :p]) <= allowed[:, :p]
    )
    assert_allclose(moments._yy, spreads[p:] ** 2, rtol=1e-13)
    error = np.append(moments.x_mean, moments.y_mean) - problem.shares @ columns
    assert np.all(np.abs(error) <= 1e-13 * np.abs(columns).max(axis=0))
    assert moments.count == np.count_nonzero(problem.shares)
    weights = np.ones(len(columns)) if problem.sample_weight is None else problem.sample_weight
    assert moments.weight == pytest.approx(weights.sum())


@given(problems(columns=(1, 30)), st.integers(1, 8), st.sampled_from([0, 1e3, 1e12]), seeds)
def test_parts_merge_in_any_order_to_the_moments_of_the_whole(problem, n_parts, mean, seed):
    rng = np.random.default_rng(seed)
    problem = with_targets(problem, 1 + seed % 3)
    problem = problem.but(X=problem.X + mean * rng.integers(-1, 2, problem.X.shape[1]))
    problem = problem.but(y=problem.y + mean)
    labels = rng.integers(n_parts, size=len(problem.y))
    parts = [
        moments_of(problem.take(labels == k), rng.choice(list(LAYOUTS))) for k in range(n_parts)
    ]
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    assert_moments(parts[0], problem)


@each_layout
@pytest.mark.parametrize("shape", [(80_001, 7), (4101, 130)], ids=str)
def test_many_blocks_of_rows_with_a_drifting_mean(storage, shape):
    problem = make_problem(*shape, sample_weight=np.arange(shape[0]) % 5)
    problem = problem.but(X=problem.X + 1.7e9 + np.arange(shape[0])[:, None])
    assert_moments(moments_of(problem, storage), problem)


@settings(max_examples=settings().max_examples // 4)
@given(n=st.integers(1000, 1600), share=st.sampled_from([0, 0.2, 0.34]), seed=st.integers(0, 99))
def test_columns_of_two_values_give_the_products_of_any_others(n, share, seed):
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((n, 70)) < rng.choice([0, 0.002, 0.1, 0.5, 1], 70))
    X[rng.integers(n, size=3), rng.integers(70, size=3)] = 0.5  # a third value, in one block alone
    X += rng.normal(size=X.shape) * (rng.random(70) < share)
    X = X * 10 ** rng.uniform(-5, 5, 70) + rng.choice([0, -3, 1e4], 70)
    centred = X.astype(np.longdouble) - X[0]
    centred -= centred.mean(axis=0)
    expected = (centred.T @ centred / n).astype(float)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert (abs(Moments.from_data(X, X[:, 0])._xx - expected) <= 1e-12 * scale).all()


@pytest.mark.parametrize("density", [0.03, 0.5])
def test_sparse_products_by_entries_and_by_blocks(density):
    problem = make_problem(400, 101, density=density, sample_weight=np.arange(400) % 5)
    assert_moments(moments_of(problem, "sparse"), problem)


def test_one_row_at_a_time_keeps_the_exact_variance():
    x = 1e15 + np.random.default_rng(0).integers(0, 9, 500)
    moments = sum(Moments.from_data([[value]], [0]) for value in x)
    mean = sum(map(Fraction, x)) / 500
    variance = sum((Fraction(value) - mean) ** 2 for value in x) / 500
    assert moments._xx.item() == pytest.approx(float(variance), rel=1e-13)


@each_layout
def test_merged_moments_give_the_path_of_the_rows(storage):
    problem = make_problem(90, 8, standardize=True, sample_weight=np.arange(90) // 30)
    problem.X[:, 0] += 1.7e9
    problem.X[:, 1] = 0.1
    parts = np.split(np.arange(90), [0, 20, 20, 45, 46])
    path = fit_path(
        sum(moments_of(problem.take(part), storage) for part in parts), standardize=True
    )
    assert not path.coef[:, 1].any()
    assert_same_fits(problem, path, problem.call(fit_path))


def test_adding_and_fitting_leave_the_parts_as_they_were():
    parts = [moments_of(make_problem(n, 3)) for n in (5, 9)]
    before = pickle.dumps(parts)
    assert repr(sum(parts)) == "Moments(14 rows, 3 features, 1 targets)"
    fit_path(parts[0], fit_intercept=False, standardize=True)
    assert pickle.dumps(parts) == before


def test_only_moments_of_the_same_columns_add():
    X, y = np.eye(3), np.arange(3)
    named = Moments.from_data(pd.DataFrame(X, columns=list("abc")), y)
    assert (Moments.from_data(X, y) + named).feature_names == tuple("abc")
    for other, message in [
        (Moments.from_data(X[:, :2], y), "shapes differ"),
        (Moments.from_data(X, X), "shapes differ"),
        (Moments.from_data(pd.DataFrame(X, columns=list("acb")), y), "names differ"),
    ]:
        with pytest.raises(ValueError, match=message):
            named + other
    with pytest.raises(TypeError):
        named + 1


def test_moments_warn_where_only_rows_could_certify():
    problem = make_problem(50, 4, penalty_factor=[0, 1, 1, 1])
    problem = problem.but(y=problem.y + 1e7 * problem.X[:, 0])
    with pytest.warns(ConvergenceWarning, match="fit the rows"):
        rough = problem.call(fit, 0.1, storage="moments")
    best = problem.call(fit, 0.1)
    assert problem.profiled(rough.coef, 0.1) - problem.profiled(best.coef, 0.1) <= rough.gap


@pytest.mark.parametrize("columns", [["u", "v"], [0, 1]])
@pytest.mark.parametrize("copy", [reloaded, lambda own: pickle.loads(pickle.dumps(own))])
def test_targets_in_another_order_are_not_added(columns, copy):
    X, Y = np.split(np.random.default_rng(0).normal(size=(9, 5)), [3], axis=1)
    frame = pd.DataFrame(Y, columns=columns)
    total = copy(Moments.from_data(X, Y) + Moments.from_data(X, frame))
    assert total.target_names == (("u", "v") if "u" in columns else None)
    assert fit_ridge(total).target_names == fit_paths(total).target_names == total.target_names
    assert_allclose((total + Moments.from_data(X, frame)).y_mean, Y.mean(axis=0))
    with pytest.raises(ValueError, match="target names differ: give every y the same columns"):
        total + Moments.from_data(X, frame.iloc[:, ::-1])
