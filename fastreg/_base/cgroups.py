"""A container's limits: those of this process's control group and of the groups above it."""

import contextlib
import functools
import math
from pathlib import Path


@functools.cache
def memory_limits(root: str = "/") -> tuple[int, ...]:
    """In bytes."""
    return tuple(size for (size,) in _read(root, "memory", "max", ["limit_in_bytes"]))


@functools.cache
def cpu_limits(root: str = "/") -> tuple[int, ...]:
    """In cores, rounded up."""
    quotas = _read(root, "cpu", "max", ["cfs_quota_us", "cfs_period_us"])
    return tuple(math.ceil(quota / period) for quota, period in quotas if quota > 0)


def _read(root: str, controller: str, name: str, first_names: list[str]) -> list[list[int]]:
    """The numbers of each group that has a limit. Version 1 keeps them under `first_names`."""
    found, mount = [], Path(root, "sys/fs/cgroup")
    with contextlib.suppress(OSError):
        for line in Path(root, "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            files = [f"{controller}.{each}" for each in (first_names if controllers else [name])]
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # not mounted, or "max"
                    texts = [(mount / controllers / level / file).read_text() for file in files]
                    found.append([int(word) for text in texts for word in text.split()])
    return found
