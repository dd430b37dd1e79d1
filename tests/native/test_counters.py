"""The private counters see the work of each method, on any thread, and only inside their block."""

import numpy as np
import pytest
from scipy import sparse

import fastreg
from fastreg._native.columns import COUNTERS, counting, without


def problem(n, p):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X[:, :20].sum(axis=1) + rng.standard_normal(n)


def work_of(function, *data, **options):
    with counting() as work:
        function(*data, **options)
    return work


def test_a_block_counts_its_own_work_alone():
    data = problem(50, 80)
    with counting() as outer:
        first, second = work_of(fastreg.fit_path, *data), work_of(fastreg.fit_path, *data)
    with counting() as idle:
        pass
    assert first == second != idle == dict.fromkeys(COUNTERS, 0)
    assert outer == {name: 2 * count for name, count in first.items()}


def test_descent_alone_counts_a_sweep_for_each_iteration():
    with without("newton", "conjugate gradients", "dual", "stages"), counting() as work:
        path = fastreg.fit_path(*problem(50, 80), alphas=10)
    assert work["sweeps"] == path.n_iter.sum() > 0


def test_threads_count_what_one_thread_does(four_cores):
    X, y = problem(50, 80)
    Y = y[:, None] + X[:, :40]
    one, four = (work_of(fastreg.fit_paths, X, Y, alphas=10, n_jobs=jobs) for jobs in (1, 4))
    assert one == four
    assert one["columns read"] > 0


@pytest.mark.parametrize(
    ("lever", "counter", "shape", "options"),
    [
        ("gram", "gram matrices", (300, 30), {}),
        ("newton", "newton steps", (50, 80), {}),
        ("newton", "factor updates", (50, 80), {}),
        ("dual", "dual steps", (40, 1000), {"l1_ratio": 0.01}),
    ],
)
def test_a_method_is_counted_unless_it_is_switched_off(lever, counter, shape, options):
    data = problem(*shape)
    assert work_of(fastreg.fit_path, *data, **options)[counter] > 0
    with without(lever, "dual"):
        assert work_of(fastreg.fit_path, *data, **options)[counter] == 0


def test_skipping_leaves_most_columns_unvisited():
    data = problem(100, 2000)
    visited = work_of(fastreg.fit_path, *data)["columns bounded"]
    with without("skipping"):
        assert work_of(fastreg.fit_path, *data)["columns bounded"] > 2 * visited > 0


def test_shuffled_sweeps_and_conjugate_gradients_are_counted():
    rng = np.random.default_rng(0)
    X = sparse.random_array((800, 1600), density=0.005, random_state=rng, format="csc")
    data, options = (X, rng.standard_normal(800)), {"alphas": 10, "eps": 0.01}
    assert work_of(fastreg.fit_path, *data, **options)["shuffled sweeps"] > 0
    with without("momentum"):
        assert work_of(fastreg.fit_path, *data, **options)["conjugate gradient steps"] > 0
    with without("momentum", "conjugate gradients"):
        assert work_of(fastreg.fit_path, *data, **options)["conjugate gradient steps"] == 0
