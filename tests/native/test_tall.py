"""Fused passes over tall X, and the native threads that share them."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._native.columns import counting, without

from .. import models
from ..subprocesses import run_python

FAMILIES = ["binomial", "poisson", *models.MORE_FAMILIES]


def tall(family, n=1203, p=11, seed=0, signal=1.0, **options):
    """Correlated columns, of which every third has a heavy tail. float32 holds them."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, p)) + random.standard_normal((n, 1))
    X[:, ::3] = np.exp(X[:, ::3] / 1.5)
    X = X.astype(np.float32).astype(float)
    eta = (X - X.mean(axis=0)) @ random.standard_normal((p, 1))
    y = models.outcomes(family, signal * eta / eta.std(), random)
    return models.Model(family, X, y, **{"storage": "columns"} | options)


def reference(model, alphas):
    with without("fused passes"):
        return model.call(fastreg.fit_path, alphas=alphas, tol=1e-12)


def assert_gaps_hold(model, path):
    """Against another method's solutions, whose optimality the oracle confirms."""
    best = reference(model, path.alphas)
    assert path.converged.all()
    assert model.stationarity(best[-1]) < 1e-5
    for i in range(1, len(path), 3):
        assert model.objective(path[i]) - model.objective(best[i]) <= path.gap[i] + 1e-14


@settings(max_examples=30)
@given(
    st.sampled_from(FAMILIES),
    st.sampled_from([1, 0.5, 0]),
    st.sampled_from(["rows", "columns", "columns", "float32"]),
    st.tuples(*[st.booleans()] * 7),
)
def test_fused_passes_serve_every_option(family, l1_ratio, storage, flags):
    model = tall(family, l1_ratio=l1_ratio, fit_intercept=flags[0], standardize=flags[1])
    model.storage = storage
    if flags[2]:
        model.sample_weight = np.resize([1.0, 2, 3, 0.1, 5, 1, 1, 1, flags[1]], 1203)
    if flags[3]:
        model.penalty_factor = np.array([1, 0, 2, 0.5, np.inf, 1, 1, 1, 3, 1, 1])
    if flags[4]:
        model.bounds = np.resize([0, -np.inf, -0.05], 11), np.resize([0.05, np.inf], 11)
    if flags[5]:
        model.offset = np.cos(np.arange(1203.0))
    if flags[6] and flags[0]:
        model.X[:, 2] = (model.X[:, 2] + 300).astype(np.float32)  # too far to be read raw
    with counting() as work:
        path = model.call(fastreg.fit_path, alphas=40, eps=0.01, tol=1e-6)
    assert work["fused passes"] > 25
    assert_gaps_hold(model, path)


@pytest.mark.parametrize(("n", "p"), [(14_000, 31), (50_000, 41)])
def test_a_large_x_is_read_once_for_several_alphas(n, p):
    model = tall("binomial", n, p)
    with counting() as work:
        path = model.call(fastreg.fit_path, alphas=48, eps=0.02, n_jobs=1)
    assert work["fused passes"] < 28
    assert path.converged.all()
    best = reference(model, path.alphas[[17, 47]])
    for found, optimum in zip((path[17], path[47]), best, strict=True):
        assert model.objective(found) - model.objective(optimum) <= found.gap
    losses = [model.loss(model.link(path.coef[i], path.intercept[i])) for i in (0, 47)]
    assert_allclose(1 - path.r2[47], losses[1] / losses[0], 1e-12)


def long_objectives(model, path):
    X, y, w = (np.asarray(a, np.longdouble) for a in (model.X, model.y[:, None], path.coef))
    eta = X @ w.T + path.intercept
    means = np.exp(eta) if model.family == "poisson" else np.logaddexp(0, eta)
    return (means - y * eta).mean(axis=0) + path.alphas * abs(w).sum(axis=1)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("spread", [1, 0.03, 0.01, 1e-3, 0])
def test_gaps_from_single_precision_hold_in_long_double(family, spread):
    """A column nears another until the Hessian's rounding would hide their difference."""
    model = tall(family, signal=3)
    model.X[:, 1] = model.X[:, 2] + spread * model.X[:, 1]
    for tol in 1e-4, 1e-9:
        with counting() as work:
            path = model.call(fastreg.fit_path, alphas=50, eps=1e-4, tol=tol)
        errors = long_objectives(model, path) - long_objectives(
            model, reference(model, path.alphas)
        )
        assert path.converged.all()
        assert (errors <= path.gap).all()
        assert work["fused passes"] > 30
        assert (
            work["single hessians"] > 2 if spread == 1 else spread or work["single hessians"] == 2
        )


@pytest.mark.parametrize("seed", range(4))
def test_nearly_separated_classes(seed):
    model = tall("binomial", seed=seed, signal=300)
    assert_gaps_hold(model, model.call(fastreg.fit_path, alphas=60, eps=1e-5))


def test_columns_outside_the_hessian_are_checked():
    model = tall("poisson", 2500, 100)
    with counting() as work:
        path = model.call(fastreg.fit_path, alphas=60, tol=1e-4)
    assert work["fused passes"] > 20
    assert_gaps_hold(model, path)


def test_other_methods_go_on_from_a_fused_point():
    model = tall("binomial", sample_weight=np.arange(1203) % 3 + 1.0)
    close = np.geomspace(1, 0.3, 12)
    alphas = model.call(fastreg.alpha_max) * np.r_[close, close / 30, 1e-4, 0]
    with counting() as work:
        path = model.call(fastreg.fit_path, alphas=alphas)
    assert work["fused passes"] > 20
    assert_gaps_hold(model, path)
    assert model.stationarity(path[-1]) < 1e-4


@pytest.mark.parametrize("options", [{}, {"relax": 0.5}, {"patience": 5}])
def test_folds_and_grids_that_grow_agree_with_the_other_methods(options):
    model = tall("binomial", 1600, 6)
    model.X[:, 1] *= 1e-5
    with counting() as work:
        found = model.call(fastreg.cv_path, cv=3, tol=1e-10, **options)
    with without("fused passes"):
        expected = model.call(fastreg.cv_path, cv=3, tol=1e-10, **options)
    assert work["fused passes"] > 100
    assert_allclose(found.alphas, expected.alphas, 1e-9)
    assert_allclose(found.score, expected.score, 1e-4)


def test_a_target_is_solved_as_if_it_were_alone():
    model = tall("poisson")
    alone = model.call(fastreg.fit_path)
    last = model.but(y=np.c_[model.y[::-1], 0 * model.y + 1, model.y]).call(fastreg.fit_paths)[2]
    assert_array_equal(last.coef, alone.coef)


@pytest.mark.usefixtures("four_cores")
@pytest.mark.parametrize("storage", ["columns", "rows"])
def test_threads_change_no_bit(storage):
    model = tall("binomial", 30_000, 35, storage=storage)
    paths = [model.call(fastreg.fit_path, alphas=20, eps=0.1, n_jobs=k) for k in (1, 2, 3)]
    for path in paths[1:]:
        assert_array_equal(path.coef, paths[0].coef)
        assert_array_equal(path.gap, paths[0].gap)


@pytest.mark.usefixtures("four_cores")
@pytest.mark.parametrize("column", [0, 1500, 2999])
def test_an_error_on_any_thread_reaches_the_caller(column):
    X = np.ones((400, 3000), order="F")
    X[7, column] = np.nan
    with pytest.raises(ValueError, match=f"column {column}"):
        fastreg.fit_path(X, np.arange(400.0), n_jobs=4)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc, and forks")
def test_ctrl_c_stops_the_native_threads_and_a_child_can_start_its_own():
    output = run_python("""
        import os, signal, time
        os.sched_getaffinity = lambda _: range(2)
        rng = np.random.default_rng(0)
        X = rng.standard_normal((30, 60_000)).T
        y = X[:, 0] > rng.logistic(size=60_000)

        def fit(count):
            return fastreg.fit_path(X, y, family="binomial", alphas=count, eps=0.1, n_jobs=2).coef

        def threads():
            return len(os.listdir("/proc/self/task"))

        coef = fit(15)
        time.sleep(0.01)
        before = threads()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            fit(1_000_000)
        except KeyboardInterrupt:
            while threads() > before:
                time.sleep(0.001)
            if not os.fork():
                os._exit(int((fit(15) != coef).any()))
            print(os.wait()[1])
    """)
    assert output.split() == ["0"]
