"""Run one graph on Dask's current client, and leave nothing running if the caller gives up."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

try:
    import dask
    import dask.array
    from dask import distributed
except ImportError as error:
    raise ImportError(
        "fastreg.distributed needs Dask: pip install 'dask[array,dataframe,distributed]'"
    ) from error

from .._base.checks import as_flag
from .._base.dask_names import current_task
from .._base.threads import Scheduler, blas_limit

# Dask's settings are process-wide, and overlapping changes would restore each other's.
_config_lock = threading.Lock()


def compute(graph: Any, progress: bool = False) -> Any:
    progress, client = as_flag(progress, "progress"), distributed.Client.current()
    # Data in memory travels in the graph on purpose: Dask cannot recover scattered data.
    with _config_lock, dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        futures = client.compute(graph)
    try:
        if progress:
            distributed.progress(futures)
        return client.gather(futures)
    finally:
        # A kept traceback would keep the futures, and so the cluster's work, alive.
        for future in distributed.futures_of(futures):
            future.release()


def count_threads() -> int:
    return max(sum(distributed.Client.current().nthreads().values()), 1)


def shared(value: Any) -> Any:
    """One task's result, so that a worker fetches it once and Dask can restore it after a loss."""
    return dask.delayed(value, traverse=False)


class _TaskScheduler(Scheduler):
    """Dask cannot interrupt a running task. It only marks it, so the task has to look."""

    def __init__(self) -> None:
        super().__init__(1)
        self._task = current_task(distributed.get_worker())

    def poll(self, finished: int = 0) -> None:
        # Not an error, since after the loss of a worker the task may be wanted again.
        if self._task.state == "cancelled":
            raise distributed.Reschedule


@contextlib.contextmanager
def one_thread() -> Iterator[Scheduler]:
    """The scheduler of a task on a worker, which stops the task once nobody waits for it."""
    with blas_limit(1), _TaskScheduler() as scheduler:
        yield scheduler
