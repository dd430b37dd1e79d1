"""A cluster that has no workers until there is work."""

import numpy as np
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import fastreg
from fastreg.distributed import _targets


def test_an_adaptive_cluster_gets_enough_tasks_to_grow_on(monkeypatch):
    rng, counts, compute = np.random.default_rng(0), [], _targets.compute
    X, Y = rng.random((100, 6000)), rng.random((100, 160))

    def counted(tasks, progress):
        counts.append(len(tasks))
        return compute(tasks, progress)

    monkeypatch.setattr(_targets, "compute", counted)
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, dashboard_address=None, **local) as cluster,
        Client(cluster) as client,
        client.as_current(),
    ):
        cluster.adapt(minimum=0, maximum=2, interval="100ms")
        paths = fastreg.distributed.fit_paths(X, Y, alphas=2, eps=0.9)
    assert counts == [20]
    assert_allclose(
        paths[-1].coef, fastreg.fit_path(X, Y[:, -1], alphas=2, eps=0.9).coef, atol=1e-6
    )
