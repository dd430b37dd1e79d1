"""`Solver` equals the loop of `fit`, from Python and from Numba, and survives bad input."""

import gc
import pickle
import re
import threading
import tracemalloc
import weakref
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg._native.columns import counting

from .models import reaching
from .oracle import LAYOUTS, assert_certified, make_problem, problems, with_targets
from .subprocesses import run_python


def in_python(solver, y, alpha, w):
    return solver.solve(y, alpha, w)


compiled = numba.njit(nogil=True)(in_python)
each_caller = pytest.mark.parametrize("solve", [in_python, compiled], ids=["python", "numba"])


@numba.njit(nogil=True)
def repeat(solver, ys, alpha, w, count):
    for i in range(count):
        solver.solve(ys[i % len(ys)], alpha, w)


@given(problems(rows=(3, 60)), st.sampled_from(list(LAYOUTS)))
def test_each_refit_is_certified(problem, storage):
    rng, y = np.random.default_rng(0), problem.y
    if problem.sample_weight is not None and np.count_nonzero(problem.sample_weight) < 2:
        problem = problem.but(sample_weight=None)
    with reaching(storage):
        solver = fastreg.Solver(LAYOUTS[storage](problem.X), **problem.options)
    steps = (0.1, 0.1), (0.1, 0.1), (0.1, 0.4), (5, 0.02), (0, 1.5), (0.1, 0.05), (0.01, 0.04)
    for noise, share in steps:
        one = problem.but(y=y + noise * rng.standard_normal(len(y)))
        assert_certified(one, [solver.fit(one.y, share * min(one.alpha_max(), 10))])


@each_caller
@pytest.mark.parametrize("tol", [1e-1, 1e-6])
@pytest.mark.parametrize("shape", [(80, 60), (30, 300)])
def test_the_gap_is_true(solve, shape, tol):
    problem = make_problem(*shape, l1_ratio=0.3)
    solver, w = fastreg.Solver(problem.X, l1_ratio=0.3, tol=tol), np.zeros(shape[1] + 1)
    for y in with_targets(problem, 2).y.T:
        gap, converged = solve(solver, y, 0.02, w)
    last = problem.but(y=y)
    assert converged
    assert last.profiled(w[:-1], 0.02) - last.profiled(last.solve(0.02), 0.02) <= gap
    assert_allclose(w[-1], last.intercept(w[:-1]))


OFFSET = np.linspace(-1, 1, 60)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial"},
        {"family": "poisson", "offset": np.where(np.arange(60) == 3, -np.inf, OFFSET)},
        {"offset": OFFSET, "fit_intercept": False},
        {"relax": 0.5},
        {"penalty": fastreg.MCP(30)},
        {"family": fastreg.Tweedie(1.5)},
        {"feature_groups": np.arange(12) % 5, "coef_init": np.arange(12.0)},
        {"nan_policy": "omit", "sample_weight": np.arange(60.0), "offset": OFFSET},
        {"nan_policy": "omit", "family": "binomial"},
    ],
    ids=lambda options: "+".join(options),
)
def test_the_other_options(options):
    many, options = with_targets(make_problem(60, 12), 4), options | {"tol": 1e-12}
    Y = (many.y > np.median(many.y, axis=0)) * 1.0 if "family" in options else many.y
    Y[3] = 0
    if "nan_policy" in options:
        Y[[1, 5, 9], [0, 2, 2]] = np.nan
    solver, w = fastreg.Solver(many.X, **options), np.zeros(13)
    for y, alpha in zip(Y.T, [0.02, 0.05, 0.1, 0.03], strict=True):
        one, ours = fastreg.fit(many.X, y, alpha, **options), solver.fit(y, alpha)
        assert solver.solve(y, alpha, w)[1]
        assert_allclose(w, [*one.coef, one.intercept], atol=1e-5)
        assert_allclose(ours.coef, one.coef, atol=1e-5)
        offset = OFFSET if "offset" in options else None
        assert_allclose(*(own.predict(many.X, offset=offset) for own in (ours, one)), atol=1e-4)


def test_fit_takes_labels_and_keeps_names():
    problem = make_problem(40, 3)
    X, y = pd.DataFrame(problem.X, columns=list("abc")), problem.y > problem.y.mean()
    y = pd.Series(np.where(y, "yes", "no"))
    solver = fastreg.Solver(X, family="binomial", penalty_factor={"b": 0})
    one = fastreg.fit(X, y, 0.05, family="binomial", penalty_factor={"b": 0})
    assert solver.fit(y, 0.05).feature_names == ("a", "b", "c")
    assert_array_equal(*(own.predict(X, kind="class") for own in (solver.fit(y, 0.05), one)))
    with pytest.raises(ValueError, match="index"):
        solver.fit(y[::-1], 0.05)


@pytest.mark.parametrize(("bounds", "counter"), [(None, "settled"), ((-9, 9), "resumed")])
def test_the_factor_is_kept(bounds, counter):
    problem = make_problem(100, 30, signals=20)
    solver, w = fastreg.Solver(problem.X, bounds=bounds), np.zeros(31)
    solver.solve(problem.y, 0.01, w)
    with counting() as work:
        solver.solve(problem.y * (1 + 1e-7), 0.01, w)
    assert work[f"solves {counter}"] == work["newton steps"] == 1
    assert work["factor updates"] == work["refactorisations"] == 0


@pytest.mark.parametrize("storage", LAYOUTS)
def test_later_changes_to_the_callers_arrays_do_not_reach_it(storage):
    problem = make_problem(20, 600)
    X, options = LAYOUTS[storage](problem.X), {"sample_weight": np.arange(20.0)}
    options |= {"penalty_factor": np.ones(600), "offset": np.arange(20.0)}
    solver, one = fastreg.Solver(X, **options), fastreg.fit(X, problem.y, 0.1, **options)
    for array in X.data if storage == "sparse" else X, *options.values():
        array[:] = np.nan
    assert_allclose(solver.fit(problem.y, 0.1).coef, one.coef, atol=1e-8)


def read_only(array):
    array.flags.writeable = False
    return array


@each_caller
def test_bad_input_is_refused_and_changes_nothing(solve):
    problem = make_problem(20, 4)
    solver, y, w = fastreg.Solver(problem.X), problem.y, np.ones(5)
    for bad_y, alpha, bad_w, message in [
        (y[:-1], 0.1, w, "one value for each row"),
        (y.astype(np.float32), 0.1, w, "y must be a 1-D array of float64"),
        (y[:, None], 0.1, w, "y must be a 1-D array of float64"),
        (np.r_[y[1:], np.nan], 0.1, w, "finite"),
        (y * 1e200, 0.1, w, "at most 1e150"),
        (np.full(20, 0.1), 0.1, w, "constant"),
        (y, -1.0, w, "alpha"),
        (y, np.nan, w, "alpha"),
        (y, 0.1, np.ones(4), "then the intercept"),
        (y, 0.1, read_only(np.ones(5)), "writable"),
        (y, 0.1, np.ones(10)[::2], "contiguous"),
        (y, 0.1, np.r_[w[1:], np.inf], "begin with zeros"),
        (y, 0.1, np.r_[np.nan, w[1:]], "begin with zeros"),
    ]:
        before = bad_w.copy()
        with pytest.raises(ValueError, match=message):
            solve(solver, bad_y, alpha, bad_w)
        assert_array_equal(bad_w, before)
    for start in w, w * 1e300:
        assert solve(solver, y, 0.1, start)[1]
        assert_allclose(start[:-1], fastreg.fit(problem.X, y, 0.1).coef, atol=1e-9)


@each_caller
def test_a_familys_own_refusals(solve):
    X, w, y = make_problem(20, 4).X, np.zeros(5), np.arange(20.0) % 2
    solver = fastreg.Solver(X, family="binomial", fit_intercept=False)
    for bad, message in (2 * y, "suit the family"), (0 * y, "constant"):
        with pytest.raises(ValueError, match=message):
            solve(solver, bad, 0.1, w)
    solver = fastreg.Solver(X, family="poisson", fit_intercept=False, offset=400 * y)
    with pytest.raises(ValueError, match="too wide a range"):
        solve(solver, y, 0.1, w)
    assert not w.any()


def test_what_a_solver_cannot_be():
    X = make_problem(20, 4).X
    with pytest.raises(ValueError, match="one number for each row"):
        fastreg.Solver(X, family="multinomial")
    with pytest.raises(TypeError, match="'alphas' is not one"):
        fastreg.Solver(X, alphas=3)
    with pytest.raises(TypeError, match="not Moments"):
        fastreg.Solver(fastreg.Moments.from_data(X, X[:, 0]))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(fastreg.Solver(X))


def test_compiled_code_keeps_its_solver_alive_and_no_longer():
    problem = make_problem(20, 4)
    solver, w = fastreg.Solver(problem.X), np.zeros(5)
    held, watch = numba.typed.List([solver]), weakref.ref(solver)
    del solver
    gc.collect()
    assert compiled(held[0], problem.y, 0.1, w)[1]
    del held
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize(
    ("shape", "options", "count"),
    [
        ((20, 4), {}, 1_000_000),
        ((20, 600), {"l1_ratio": 0.5}, 300),
        ((40, 6), {"family": "binomial"}, 300),
        ((40, 6), {"relax": 1, "penalty_factor": np.arange(6.0)}, 300),
        ((40, 6), {"feature_groups": np.arange(6) // 2}, 300),
    ],
)
def test_a_warm_solver_allocates_nothing(shape, options, count):
    many = with_targets(make_problem(*shape), 4)
    ys = np.ascontiguousarray((many.y > np.median(many.y, axis=0)).T, float)
    solver, w = fastreg.Solver(many.X, **options), np.zeros(shape[1] + 1)
    repeat(solver, ys, 0.05, w, 20)
    tracemalloc.start()
    try:
        repeat(solver, ys, 0.05, w, count)
        assert tracemalloc.get_traced_memory()[1] < 600  # Numba's own, for the call
    finally:
        tracemalloc.stop()


def test_a_second_thread_is_refused_but_may_use_another_solver():
    many = with_targets(make_problem(200, 100), 2)
    ys, refusals = many.y.T.copy(), []
    shared, other = fastreg.Solver(many.X), fastreg.Solver(many.X)

    def use(solver):
        while not refusals:
            try:
                repeat(solver, ys, 1e-3, np.zeros(101), 20)
            except RuntimeError as error:
                refusals.append((solver, str(error)))

    threads = [threading.Thread(target=use, args=[own]) for own in (shared, shared, other)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(own is shared and "another thread" in message for own, message in refusals)
    assert_certified(many.but(y=ys[0]), [shared.fit(ys[0], 0.1)])


def test_a_solver_loads_no_numba():
    run_python(
        "import sys, numpy as np, fastreg\n"
        "fastreg.Solver(np.eye(3)).solve(np.arange(3.0), 0.1, np.zeros(4))\n"
        "assert 'numba' not in sys.modules"
    )


def test_the_shipped_declarations_are_the_cores():
    shared = re.compile(r"cdef enum Status:.*?FAILED\n|    int \(\*solve\).*?nogil\n", re.DOTALL)
    shipped, own = (
        shared.findall((Path(fastreg.__file__).parent / file).read_text(encoding="utf-8"))
        for file in ("capi.pxd", "_native/core_src/embedded.pxi")
    )
    assert len(shipped) == 2
    assert shipped == own
