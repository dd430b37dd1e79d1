"""All that fastreg knows of Dask's private names."""

from typing import Any

# The task that ends a shuffle on disk or between workers. Other shuffles keep one order.
BARRIERS = "barrier-", "shuffle-barrier-"
UNKNOWN_LEVEL = "__UNKNOWN_CATEGORIES__"  # written out, since arrays must not import pandas for it


def without_rows(value: Any) -> Any:
    """A collection's empty model of its parts, with their columns. Anything else is as it is."""
    return getattr(value, "_meta", value)


def current_task(worker: Any) -> Any:
    """Its `state` becomes "cancelled" once nobody waits for it."""
    return worker.state.tasks[worker.get_current_task()]
