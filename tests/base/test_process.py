"""Running inside someone else's program: imports, threads, Ctrl-C and leaks."""

import contextlib
import gc
import os
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
import scipy.sparse
from numpy.lib import NumpyVersion
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from fastreg import cv_path, fit_path, fit_paths
from fastreg._base.threads import Scheduler, blas_limit, count_threads

from ..oracle import make_problem
from ..routes import CALLS, each_call
from ..subprocesses import run_python


def test_import_and_a_first_fit_load_no_heavy_library():
    loaded = run_python("""
        X = np.random.default_rng(0).random((20, 5))
        path = fastreg.fit_path(X, X[:, 0])
        path.coef, repr(path), fastreg.fit(X, X[:, 0], 0.01).predict(X)
        print(*sys.modules)
    """).split()
    assert "fastreg" in loaded
    heavy = {"sklearn", "numba", "pandas", "matplotlib", "dask"}
    if NumpyVersion(scipy.__version__) >= "1.17.0":  # earlier, scipy.linalg itself loads it
        heavy.add("scipy.sparse")
    assert not heavy & {*loaded}
    assert not {"fastreg._data.genotypes", "fastreg._selection.api"} & {*loaded}


def test_no_home_or_cache_folder_is_needed():
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], os.devnull)
    assert (
        run_python("print(fastreg.fit([[1], [3]], [0, 4], 0).coef.round(9))", **nowhere) == "[2.]"
    )


def blas_threads():
    """A peer may have loaded a BLAS that was built without threads."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return [pool["num_threads"] for pool in pools if pool.get("threading_layer") != "disabled"]


@pytest.mark.parametrize("function", [fit_path, fit_paths, cv_path])
@pytest.mark.usefixtures("four_cores")
def test_the_callers_thread_limits_come_back_after_success_and_failure(function):
    problem, threads = make_problem(6000, 90), set(sys._current_frames())
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        for n_jobs in 1, 3:
            problem.call(function, alphas=3, n_jobs=n_jobs)
            assert blas_threads() == before
        problem.X[-1, -1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            problem.call(function, n_jobs=3)
        assert blas_threads() == before
    deadline = time.monotonic() + 60
    while set(sys._current_frames()) - threads:  # a worker's last act is to say that it ends
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_one_job_leaves_every_other_thread_idle():
    shares = run_python("""
        import time
        def spent_elsewhere():
            return time.process_time() - time.thread_time()
        rng = np.random.default_rng(0)
        for shape in (20_000, 150), (400, 1500), (450, 400):
            X, y = rng.random(shape), rng.random(shape[0])
            for call in (
                lambda **o: fastreg.fit_path(X, y, **o),
                lambda **o: fastreg.fit_paths(X, np.c_[y, -y], **o),
                lambda **o: fastreg.fit_batch([X, X], [y, y], **o),
                lambda **o: fastreg.cv_path(X, y, cv=2, **o),
            ):
                # BLAS's threads spin for a while after they start.
                before = -1
                while spent_elsewhere() - before > 1e-3:
                    before = spent_elsewhere()
                    time.sleep(0.02)
                start = time.process_time()
                call(alphas=10, l1_ratio=0.5, n_jobs=1)
                print((spent_elsewhere() - before) / (time.process_time() - start))
    """)
    assert max(map(float, shares.split())) < 0.05


@pytest.mark.usefixtures("four_cores")
def test_calls_from_several_threads_give_the_serial_results():
    problems = [make_problem(*shape) for shape in [(61, 9), (40, 300), (6000, 90)]]

    def run(job):
        call, problem = job
        return call(problem.X, problem.y)

    jobs = [(call, problem) for problem in problems for call in CALLS.values()]
    with threadpool_limits(1, "blas"):
        expected = list(map(run, jobs))
        with ThreadPoolExecutor(4) as pool:
            for found, serial in zip(pool.map(run, 3 * jobs), 3 * expected, strict=True):
                assert_array_equal(found, serial)


@pytest.mark.usefixtures("four_cores")
def test_overlapping_calls_leave_the_thread_limits_as_they_were():
    problem = make_problem(30, 5)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = blas_threads()
        list(pool.map(lambda _: problem.call(cv_path, cv=2, alphas=5, n_jobs=2), range(40)))
        assert blas_threads() == before


@pytest.mark.usefixtures("four_cores")
def test_a_limit_holds_while_another_thread_controls_blas():
    def limited():
        with blas_limit(1):
            return {*blas_threads()}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}
        assert {*blas_threads()} == {2}


@pytest.mark.usefixtures("four_cores")
def test_the_least_limit_holds_until_its_own_call_ends():
    first, second = blas_limit(2), blas_limit(1)
    with threadpool_limits(3, "blas"):
        for step, expected in [
            (first.__enter__, 2),
            (second.__enter__, 1),
            (lambda: first.__exit__(None, None, None), 1),
            (lambda: second.__exit__(None, None, None), 3),
        ]:
            step()
            assert {*blas_threads()} == {expected}


@pytest.mark.usefixtures("four_cores")
def test_a_limit_that_the_program_sets_during_a_call_outlasts_it():
    with threadpool_limits(3, "blas"):
        with blas_limit(1):
            threadpool_limits(2, "blas")
        assert {*blas_threads()} == {2}


@pytest.mark.usefixtures("four_cores")
def test_a_containers_quota_limits_our_threads_and_blas(monkeypatch):
    monkeypatch.setattr("fastreg._base.threads.cpu_limits", lambda: (3, 2))
    with threadpool_limits(4, "blas"):
        assert [count_threads(n_jobs) for n_jobs in (None, -1, -2, 4)] == [2, 2, 1, 2]
        with blas_limit(None):
            assert {*blas_threads()} == {2}
        assert {*blas_threads()} == {4}


@pytest.mark.usefixtures("four_cores")
def test_a_blas_built_without_threads_does_not_limit_ours(monkeypatch):
    pools = [
        {"num_threads": 1, "threading_layer": "disabled"},
        {"num_threads": 3, "threading_layer": "pthreads"},
    ]
    monkeypatch.setattr("fastreg._base.threads._blas", lambda: SimpleNamespace(info=lambda: pools))
    assert count_threads(None) == 3


# Each would take far longer than `run_python` waits. The timer needs the GIL to be released.
ENDLESS = {
    "fit_path": "fit_path(X, y, **crawl)",
    "fit, sparse": "fit(scipy.sparse.csc_array(X), y, 1e-9, max_iter=10**12, n_jobs=n_jobs)",
    "fit_paths": "fit_paths(X, np.c_[y, y, y], **crawl)",
    "fit_batch": "fit_batch([X] * 3, [y] * 3, **crawl)",
    "cv_path": "cv_path(X, y, **crawl)",
    "cv_paths": "cv_paths(X, np.c_[y, y, y], **crawl)",
    "short paths": "stability_selection(X, y, n_resamples=50_000, n_jobs=n_jobs, eps=0.5)",
    "fit, targets": "fit(X, np.c_[y, y, y], 1e-9, max_iter=10**12, n_jobs=n_jobs)",
    "nested": "cv_path(X[:, :9], y, cv=300, nested=True, n_jobs=n_jobs)",
    "MCP": "fit_path(X, y, penalty=fastreg.MCP(), **crawl)",
    "Tweedie": "fit_path(X, y, family=fastreg.Tweedie(1.5), **crawl)",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ENDLESS)
@pytest.mark.slow_except("fit_path", "cv_paths")
def test_ctrl_c_stops_every_thread_and_the_next_call_works(name):
    output = run_python(f"""
        import os, signal, threading, time, scipy.sparse
        from fastreg._native.columns import without
        os.sched_getaffinity = lambda _: range(2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X, y = rng.random((300, 1)) + 1e-4 * rng.random((300, 2000)), rng.random(300)
        for n_jobs in 1, 2:
            crawl = dict(alphas=np.geomspace(1e-7, 1e-10, 999), max_iter=10**12, n_jobs=n_jobs)
            timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
            try:
                with without("newton", "conjugate gradients"):
                    timer.start()
                    fastreg.{ENDLESS[name]}
            except KeyboardInterrupt:
                while len(sys._current_frames()) > 1:
                    time.sleep(0.001)
                print(fastreg.cv_path(X, y, alphas=2).best.converged)
    """)
    assert output.splitlines() == ["True"] * 2


# Each of these would look at signals only a few times if one of its native loops did not.
LONG = {
    "targets": "fastreg.fit(X[:64, :256], rng.random((64, 2000)), 1e-4, n_jobs=1)",
    "rolling_lasso": "rolling_lasso(X[:, :300], y, 200, 1e-5)",
    "lars_path": "lars_path(X, y, method='lasso', max_iter=10**6)",
    "quantile": "fastreg.fit(X[:400, :400], y[:400], 1e-5, family=fastreg.Quantile(0.5), n_jobs=1)",
    "moments": "fastreg.Moments.from_data(X[:500], np.broadcast_to(y[:500, None], (500, 20_000)))",
    "factors": "fastreg.fit(frame, counts, 1e-3, family='poisson', n_jobs=1)",
    "Solver": "fastreg.Solver(X, n_jobs=1).solve(y, 1e-6, np.zeros(1001))",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", LONG)
@pytest.mark.slow
def test_a_long_call_listens_for_signals_throughout(name):
    """The measure is the share of the call's own CPU time in which a signal would wait."""
    share = run_python(f"""
        import pandas, signal, time
        from fastreg.linear_model import lars_path
        from fastreg.online import rolling_lasso
        rng = np.random.default_rng(0)
        X, y = rng.random((1000, 1000)), rng.random(1000)
        frame = pandas.DataFrame(rng.integers(12, size=(100_000, 40))).astype("category")
        counts = rng.poisson(1 + (frame[0] == 3))
        heard = [time.thread_time()]
        signal.signal(signal.SIGPROF, lambda *_: heard.append(time.thread_time()))
        signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
        {LONG[name]}
        signal.setitimer(signal.ITIMER_PROF, 0)
        waits = np.diff([*heard, time.thread_time()])
        print(waits.max() / waits.sum())
    """)
    assert float(share) < 0.3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_at_any_instant_leaves_no_lock_held():
    output = run_python("""
        import signal
        from fastreg._base.threads import Scheduler
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        schedulers = [Scheduler(2) for _ in range(1000)]  # Python ignores Ctrl-C in a finaliser
        with Scheduler(2) as scheduler:
            scheduler.map(abs, range(2))
        delays, stopped = np.random.default_rng(0).uniform(1e-5, 1e-3, 1000), 0
        for each, delay in zip(schedulers, delays):
            try:
                with each:
                    signal.setitimer(signal.ITIMER_REAL, delay)
                    while True:
                        assert each.map(abs, range(-20, 0)) == [*range(20, 0, -1)]
            except KeyboardInterrupt:
                stopped += 1
        print(stopped)
    """)
    assert output == "1000"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads():
    output = run_python("""
        import os
        os.sched_getaffinity = lambda _: range(2)
        X = np.random.default_rng(0).random((30, 8))
        expected = fastreg.fit_paths(X, X, n_jobs=2)[7].coef
        if not os.fork():
            os._exit(not np.array_equal(fastreg.fit_paths(X, X, n_jobs=2)[7].coef, expected))
        print(os.wait()[1])
    """)
    assert output == "0"


@each_call
@pytest.mark.slow_except("fit_path", "fit_batch", "Moments")
def test_memory_stays_flat_over_calls_and_failures(call):
    tall, wide = make_problem(12, 3), make_problem(8, 60)
    spoilt = wide.X.copy()
    spoilt[-1, -1] = np.nan
    cases = [(tall.X, tall.y), (wide.X, wide.y), (scipy.sparse.csc_array(wide.X), wide.y)]

    def traced_after(rounds):
        for _ in range(rounds):
            for X, y in cases:
                call(X, y)
            with contextlib.suppress(ValueError):
                call(spoilt, wide.y)
        gc.collect()
        # A bounded cache in Python keeps the attribute names that libraries build as they run.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(wide.X), sys.getrefcount(spoilt)

    tracemalloc.start()
    try:
        sizes, *references = zip(*map(traced_after, [10, 30, 30, 30]), strict=True)
    finally:
        tracemalloc.stop()
    assert not np.diff(references).any()
    # The count takes in the test runner's own threads too, but only a leak shows in every stretch.
    assert np.diff(sizes).min() < 2000


def test_an_error_in_a_threaded_pass_waits_for_the_other_threads():
    output = run_python("""
        import os
        os.sched_getaffinity = lambda _: range(2)
        X = np.random.default_rng(0).random((30_000, 1000)).T
        X[0, 0] = np.nan
        for _ in range(5):
            try:
                fastreg.fit_path(X, X[:, 1], n_jobs=2)
            except ValueError as error:
                print(error)
    """)
    assert output.splitlines() == ["X holds NaN or a missing value in column 0, row 0"] * 5


def test_no_task_outlives_a_failed_map():
    started, finished = threading.Event(), []

    def task(fails):
        if fails:
            started.wait()
            raise ZeroDivisionError
        started.set()
        time.sleep(0.05)
        finished.append(True)

    with Scheduler(2) as scheduler:
        with pytest.raises(ZeroDivisionError):
            scheduler.map(task, [True, False])
        assert finished
