"""One small scheduler: Python threads over the GIL-free core, BLAS limits, progress and Ctrl-C."""

import _thread
import contextlib
import functools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from .cgroups import cpu_limits
from .checks import as_count, as_flag

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_WAKE_SECONDS = 0.1  # not every platform interrupts a waiting thread for Ctrl-C


def check_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and as_count(n_jobs, "n_jobs", -(2**16)) == 0:
        raise ValueError("n_jobs must be positive, -1 for all cores, or None; not 0")
    return n_jobs


def count_threads(n_jobs: int | None) -> int:
    """The most cores that a call may use. Slow for None, so small problems do not ask."""
    cores = min([_count_cores(), *cpu_limits()])
    if n_jobs is None:
        # A BLAS built without threads, as some packages bundle, says nothing of the user's wishes.
        pools = (pool for pool in _blas().info() if pool.get("threading_layer") != "disabled")
        return min([cores, *(pool["num_threads"] for pool in pools)])
    return min(int(n_jobs), cores) if n_jobs > 0 else max(cores + 1 + int(n_jobs), 1)


def _count_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextlib.contextmanager
def blas_limit(n_jobs: int | None) -> Iterator[None]:
    """Hold BLAS to `n_jobs` threads, or for None to a container's quota, of which it is unaware."""
    if n_jobs is None and not (cpu_limits() and min(cpu_limits()) < _count_cores()):
        yield
        return
    call, threads = object(), count_threads(n_jobs)
    try:
        _shared_pools.hold(call, threads)
        with _per_thread_blas().limit(limits=threads):
            yield
    finally:
        _shared_pools.release(call)


class _SharedPools:
    """The libraries with one limit for the whole process: the least of any call that is running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wanted: dict[object, int] = {}
        self._imposed: dict[Any, int] = {}
        self._original: dict[Any, int] = {}

    def hold(self, call: object, threads: int) -> None:
        with self._lock:
            self._wanted[call] = threads
            self._impose()

    def release(self, call: object) -> None:
        with self._lock:
            self._wanted.pop(call, None)
            self._impose()

    def _impose(self) -> None:
        from threadpoolctl import OpenBLASController

        for library in {*_blas().lib_controllers} - {*_per_thread_blas().lib_controllers}:
            if (current := library.num_threads) != self._imposed.get(library):
                self._original[library] = current  # the program has set it since
            threads = min(self._wanted.values(), default=self._original[library])
            # threadpoolctl ignores all threads but the first to set a limit, until that is cleared.
            OpenBLASController.clear_controlling_thread(force=True)
            self._imposed[library] = threads
            library.set_num_threads(threads)
            OpenBLASController.clear_controlling_thread()
        if not self._wanted:
            self._imposed.clear()


_shared_pools = _SharedPools()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _per_thread_blas() -> Any:
    """The libraries in which each thread has a limit of its own."""
    return _blas().select(internal_api="mkl", threading_layer="openmp")


class _Cancelled(Exception):
    """Unwinds a worker whose call has already failed."""


class Scheduler:
    """Runs the pieces of one call. The core reports to `poll` some tens of times a second.

    `concurrent.futures` and `Thread.start` wait on conditions written in Python, which Ctrl-C can
    leave locked for good. So the calling thread uses only `_thread` and `SimpleQueue`, which are C.
    """

    def __init__(self, threads: int, total: int = 0, unit: str = "", progress: bool = False):
        self.threads = threads
        self._n_workers = 0
        self._exits: SimpleQueue[None] = SimpleQueue()
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._cancelled = False
        self._running: set[int] = set()
        self._bar = None
        if progress:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=total, unit=unit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cancelled = True
        self._jobs.put(None)
        for _ in range(self._n_workers):
            self._exits.get()
        if self._bar is not None:
            self._bar.close()

    def expect(self, more: int) -> None:
        """Add units of work that were not foreseen."""
        if self._bar is not None:
            self._bar.total += more

    def poll(self, finished: int = 0) -> None:
        """Count finished units, and stop a worker whose call has failed or been interrupted."""
        if self._cancelled:
            raise _Cancelled
        if self._bar is not None and finished:
            with self._bar.get_lock():
                self._bar.update(finished)

    def map(
        self, task: Callable[[_Item], _Result], items: Sequence[_Item], *, threaded: bool = True
    ) -> list[_Result]:
        """The results in order. Of maps within each other, only one may be threaded."""
        if self.threads == 1 or len(items) == 1 or not threaded:
            return [task(item) for item in items]
        results: list[Any] = [None] * len(items)
        waiting = deque(range(len(items)))
        endings: SimpleQueue[BaseException | None] = SimpleQueue()

        def job() -> None:
            self._running.add(threading.get_ident())
            ending = None
            try:
                for index in _drain(waiting):
                    self.poll()
                    results[index] = task(items[index])
            except BaseException as error:
                ending = error
            self._running.remove(threading.get_ident())
            endings.put(ending)

        busy = min(self.threads, len(items))
        try:
            self._start_workers(busy)
            for _ in range(busy):
                self._jobs.put(job)
            while busy:
                with contextlib.suppress(Empty):
                    if (ending := endings.get(timeout=_WAKE_SECONDS)) is not None:
                        raise ending
                    busy -= 1
        except BaseException:
            # Tasks may use memory that the core frees on this error, so none may outlive it.
            self._cancelled = True
            while self._running:
                with contextlib.suppress(KeyboardInterrupt):
                    time.sleep(_WAKE_SECONDS / 100)
            raise
        return results

    def _start_workers(self, count: int) -> None:
        while self._n_workers < count:
            _thread.start_new_thread(self._work, (_per_thread_blas(),))
            self._n_workers += 1

    def _work(self, blas: Any) -> None:
        blas.limit(limits=1)
        while job := self._jobs.get():
            job()
            del job  # and with it the results
        self._jobs.put(None)  # for the next worker
        self._exits.put(None)


def _drain(waiting: deque[int]) -> Iterator[int]:
    """Each number goes to one of the threads that share them."""
    with contextlib.suppress(IndexError):
        while True:
            yield waiting.popleft()


@contextlib.contextmanager
def schedule(n_jobs: Any, total: int, unit: str, progress: Any) -> Iterator[Scheduler]:
    """A scheduler for many problems. Its threads take all the cores, so BLAS gets no more."""
    threads, progress = count_threads(check_n_jobs(n_jobs)), as_flag(progress, "progress")
    with blas_limit(1), Scheduler(threads, total, unit, progress) as scheduler:
        yield scheduler


def blocks_of(n_problems: int) -> list[range]:
    """Enough blocks to keep many threads even, but few enough that Python's share is small."""
    return split(n_problems, min(math.isqrt(n_problems) * 3 // 4 + 1, 256))


def split(count: int, size: int) -> list[range]:
    """Consecutive ranges of at most `size` that cover range(count)."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
