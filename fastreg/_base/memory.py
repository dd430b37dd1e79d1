"""How much memory this process may have."""

import os
import sys

from .cgroups import memory_limits


def memory_bytes() -> int:
    """The least of the machine's memory, the container's limit and the process's own."""
    if sys.platform == "win32":  # no sysconf: assume a large machine and let allocation decide
        return 2**40
    import resource

    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min([machine, *(limit for limit in limits if limit > 0), *memory_limits()])
