"""A worker that dies, and a caller who gives up."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import distributed

from ..cluster import fatal_once, local_client
from ..models import MORE_FAMILIES, ROBUST_FAMILIES, plain_model

pytestmark = pytest.mark.slow

MODEL = plain_model("binomial", 240, 6)
X, ROWS = MODEL.X, da.from_array(MODEL.X, chunks=(24, -1))
Y = X[:, :3] @ np.arange(63).reshape(3, 21) / 20 + MODEL.y[:, None]


@pytest.fixture
def client():
    """Each test has its own cluster, since Dask does not always restart a lost worker."""
    with local_client() as client:
        yield client


@pytest.fixture
def marker(client, tmp_path):
    workers = set(client.nthreads())
    yield tmp_path / "lost"
    assert len(workers - set(client.nthreads())) == 1


@pytest.mark.parametrize(
    ("family", "spared"),
    [("gaussian", 0), ("binomial", 0), *((family, 3) for family in ["binomial", *MORE_FAMILIES])],
)
def test_a_lost_worker_changes_no_digit(marker, family, spared):
    options = {"family": family, "alphas": 12, "cv": 3}
    model = plain_model(family, 240, 6)
    rows = da.from_array(model.X, chunks=ROWS.chunks)
    expected = distributed.cv_path(rows, model.y, **options)
    result = distributed.cv_path(fatal_once(rows, marker, spared=spared), model.y, **options)
    assert_array_equal(result.score, expected.score)
    assert_array_equal(result.path.coef, expected.path.coef)
    assert_array_equal(result.path.gap, expected.path.gap)


def test_a_lost_worker_loses_no_target(marker):
    targets = fatal_once(da.from_array(Y, chunks=(-1, 2)), marker, axis=1)
    paths = distributed.fit_paths(X, targets, alphas=12, tol=1e-12)
    for path, expected in zip(paths, fastreg.fit_paths(X, Y, alphas=12, tol=1e-12), strict=True):
        assert_allclose(path.coef, expected.coef, atol=1e-5)


@pytest.mark.parametrize("family", ROBUST_FAMILIES)
def test_a_lost_worker_changes_no_robust_target(marker, family):
    targets, options = da.from_array(Y, chunks=(-1, 2)), {"family": family, "alphas": 12}
    expected = distributed.fit_paths(X, targets, **options)
    paths = distributed.fit_paths(X, fatal_once(targets, marker, axis=1), **options)
    assert_array_equal([path.coef for path in paths], [path.coef for path in expected])


def running(client, name=""):
    keys = client.run(lambda dask_worker: list(map(str, dask_worker.active_keys)))
    return {worker for worker, own in keys.items() if any(name in key for key in own)}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def many_targets(n_targets, **options):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(200, 2_000)), rng.normal(size=(200, n_targets))
    return distributed.cv_paths(X, Y, **options)


def many_chunks():
    rows = da.random.default_rng(0).standard_normal((10**7, 300), chunks=(10_000, -1))
    return distributed.fit_path(rows, rows[:, 0] > 0, family="binomial")


def test_a_worker_killed_within_a_block_changes_no_digit(client, marker):
    def kill():
        worker = min(wait_until(lambda: running(client, "run_block")))
        os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)

    expected = many_targets(32, cv=3, eps=0.05)
    with ThreadPoolExecutor(1) as pool:
        killed, result = pool.submit(kill), many_targets(32, cv=3, eps=0.05)
    killed.result()
    assert_array_equal(result.score, expected.score)
    assert_array_equal(result.held_out, expected.held_out)


@pytest.mark.parametrize(
    ("job", "task"),
    [
        # Each block would take many minutes, so this also shows that running tasks stop.
        pytest.param(
            lambda: many_targets(8_000, cv=50, alphas=20, eps=1e-4), "run_block", id="targets"
        ),
        pytest.param(many_chunks, "read", id="rows"),
    ],
)
def test_ctrl_c_leaves_nothing_on_the_cluster(client, ctrl_c, job, task):
    def interrupt():
        try:
            wait_until(lambda: running(client, task))
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        pressed = pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            job()
    pressed.result()
    wait_until(
        lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    )
    wait_until(lambda: not running(client))
    assert distributed.moments(ROWS, MODEL.y).count == len(X)
