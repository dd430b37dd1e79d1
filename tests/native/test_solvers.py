"""Every solver and every CPU level reaches the same certified fits."""

import os
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastreg import fit, fit_path
from fastreg._native import columns as _kernels
from fastreg._native.columns import LEVERS, without

from ..oracle import (
    LAYOUTS,
    Problem,
    assert_certified,
    assert_same_fits,
    each_layout,
    make_problem,
    problems,
)

layouts = st.sampled_from(list(LAYOUTS))
# Without Newton steps, correlated columns take more sweeps than `max_iter` allows.
optional_levers = st.sets(st.sampled_from(sorted(LEVERS.keys() - {"newton"})))


def with_every_option(problem):
    (n, p), rng = problem.X.shape, np.random.default_rng(0)
    return problem.but(
        l1_ratio=0.7,
        standardize=True,
        sample_weight=rng.integers(0, 4, n),
        penalty_factor=np.concatenate([[0, 0, np.inf], rng.uniform(0.5, 2, p - 3)]),
        bounds=(-1.0, rng.choice([0, 0.5, np.inf], p)),
    )


# Supports here outgrow what is solved exactly. The sizes are odd, so that vector loops have tails.
LARGE = {
    "wide": lambda: make_problem(131, 1501, signals=40),
    "square": lambda: make_problem(307, 293, signals=200, correlation=0.7),
    "tall": lambda: make_problem(2503, 131, signals=100, correlation=0.8),
    "support above n": lambda: make_problem(67, 601, signals=60, l1_ratio=0.05),
    "near ridge": lambda: make_problem(37, 703, correlation=0.9, l1_ratio=0.01, bounds=(-1, 0.02)),
    "elastic net": lambda: make_problem(211, 499, signals=99, correlation=0.8, l1_ratio=0.5),
    "mostly zeros": lambda: make_problem(701, 907, signals=300, density=0.02),
    "every option": lambda: with_every_option(make_problem(263, 701, signals=90, density=0.4)),
}


@cache
def reference(name):
    problem = LARGE[name]()
    path = problem.call(fit_path, alphas=15)
    assert_certified(problem, path)
    assert path.n_nonzero.max() > 64
    return problem, path


@given(problems(), layouts, optional_levers)
def test_no_mix_of_levers_changes_a_path(problem, storage, levers):
    with without(*levers):
        path = problem.call(fit_path, storage=storage, alphas=8)
    assert_certified(problem, path)
    assert_same_fits(problem, path, problem.call(fit_path, alphas=path.alphas))


@given(problems(rows=(70, 200), columns=(70, 300)), layouts, optional_levers)
def test_larger_problems_are_certified_with_any_mix_of_levers(problem, storage, levers):
    with without(*levers):
        assert_certified(problem, problem.call(fit_path, storage=storage, alphas=6))


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("storage", ["dense", "sparse"])
@pytest.mark.parametrize("lever", LEVERS)
def test_no_lever_changes_a_large_path(name, storage, lever):
    problem, expected = reference(name)
    with without(lever):
        path = problem.call(fit_path, storage=storage, alphas=15)
    assert_same_fits(problem, path, expected)


@pytest.mark.parametrize(
    ("lever", "name"),
    [
        ("warm start", "wide"),
        ("working set", "wide"),
        ("gram", "tall"),
        ("newton", "square"),
        ("prediction", "wide"),
        ("shadow", "wide"),
        ("stale factor", "elastic net"),
        ("conjugate gradients", "square"),
        ("momentum", "mostly zeros"),
        ("dual", "near ridge"),
    ],
)
def test_the_large_problems_reach_each_solver(lever, name):
    problem, _ = reference(name)
    options = {"alphas": 15, "storage": "sparse" if name == "mostly zeros" else "dense"}
    path = problem.call(fit_path, **options)
    with without(lever):
        assert not np.array_equal(problem.call(fit_path, **options).gap, path.gap)


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("storage", [*LAYOUTS, "moments"])
def test_a_cold_start_reaches_the_end_of_a_large_path(name, storage):
    problem, path = reference(name)
    cold = problem.call(fit, path.alphas[-1], storage=storage)
    assert_certified(problem, [cold])
    assert_same_fits(problem, [cold], [path[-1]])


@pytest.mark.parametrize("options", [lambda problem: problem, with_every_option])
def test_a_deferred_gram_matrix_takes_over_in_mid_path(options):
    problem = options(make_problem(1503, 911, signals=150))
    path = problem.call(fit_path)
    with without("gram"):
        on_rows = problem.call(fit_path)
    assert_certified(problem, list(path)[::9])
    assert_same_fits(problem, list(path)[::9], list(on_rows)[::9])
    assert np.array_equal(path.gap[:3], on_rows.gap[:3]) and path.gap[-1] != on_rows.gap[-1]


@pytest.mark.parametrize("scale", [1e5, 1e7, 1e8])
@pytest.mark.parametrize("alphas", [[0.01], np.geomspace(10, 1e-4, 30)], ids=["cold", "path"])
def test_wild_dual_trials_leave_no_rounding_in_the_certificate(scale, alphas):
    problem = make_problem(30, 500, correlation=0, l1_ratio=0)
    problem.X[:, :3] *= scale
    path = problem.call(fit_path, alphas=alphas)
    with without("dual"):
        other = problem.call(fit_path, alphas=alphas)
    assert path.converged.all()
    assert_same_fits(problem, path, other)


@each_layout
def test_the_shadow_misses_no_column_whose_signal_it_rounds_away(storage):
    # One huge entry in each column leaves the int8 codes of all the others at zero.
    problem = make_problem(97, 1200, correlation=0, signals=20)
    problem.X[0] = 1e4
    problem = problem.but(penalty_factor=np.arange(1200) > 0)
    assert_certified(problem, problem.call(fit_path, storage=storage, alphas=20))


@pytest.mark.parametrize("shape", [(203, 30_011), (20_011, 83)], ids=["wide", "tall"])
@pytest.mark.usefixtures("four_cores")
def test_threads_within_one_path_change_nothing(shape):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    problem = Problem(X, X[:, :20].sum(axis=1) + rng.standard_normal(len(X)))
    serial, threaded = (problem.call(fit_path, alphas=6, eps=0.1, n_jobs=jobs) for jobs in (1, 3))
    assert_certified(problem, threaded)
    assert_same_fits(problem, threaded, serial)


SOLVE_AT_LEVEL = """
import pickle, sys
import fastreg
paths = [fastreg.fit_path(X, y, **options) for X, y, options in pickle.load(sys.stdin.buffer)]
pickle.dump((fastreg._native.columns.LEVEL, paths), sys.stdout.buffer)
"""


def run_at_level(level, code, message=b""):
    environment = os.environ | {"FASTREG_SIMD": level}
    command = [sys.executable, "-W", "error", "-c", code]
    return subprocess.run(command, input=message, env=environment, capture_output=True)


@pytest.mark.parametrize("level", _kernels.SUPPORTED)
def test_every_cpu_level_is_certified(level):
    cases = [(reference(name)[0], storage) for name in LARGE for storage in ("dense", "sparse")]
    # Every remainder of the rows, and of the columns, by the vector widths and unrollings.
    for size in range(4, 72):
        for shape in (size, 70), (75, size):
            plain = make_problem(*shape, size)
            cases += [(plain, "column-major"), (with_every_option(plain), "dense")]
    one_hot = make_problem(1203, 70)
    one_hot.X[:, 9:] = one_hot.X[:, 9:] > 1
    cases.append((one_hot, "column-major"))
    for size in range(1, 33):  # every width of the tableau
        cases.append((make_problem(40, size, size, l1_ratio=(1, 0.5)[size % 2]), "dense"))
    calls = [
        (LAYOUTS[storage](problem.X), problem.y, problem.options | {"alphas": 8, "eps": 0.01})
        for problem, storage in cases
    ]
    process = run_at_level(level, SOLVE_AT_LEVEL, pickle.dumps(calls))
    assert process.returncode == 0, process.stderr.decode()
    used, paths = pickle.loads(process.stdout)
    assert used == level
    for (problem, _), path in zip(cases, paths, strict=True):
        assert_certified(problem, path)


def test_an_unknown_cpu_level_is_refused():
    assert b"FASTREG_SIMD is 'mmx'" in run_at_level("mmx", "import fastreg").stderr
