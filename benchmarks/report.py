"""Figures, and the tables that show them.

A benchmark module records into its `figures` fixture, and defines `report(figures)`, which gives
the lines to print under the first line of its docstring.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

# A figure holds "seconds" or "bytes"; or "over", the cap that a call passed; or "absent".
Figure = dict[str, Any]
Row = dict[str, Figure]
Figures = dict[str, Row]


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> list[str]:
    """Align the first `labels` columns to the left and the others to the right."""
    body = list(rows)
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ).rstrip()
        for cells in (header, ["-" * width for width in widths], *body)
    ]


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits, or the whole integer part."""
    if value is None:
        return ""
    return (f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}") + unit


def milliseconds(figure: Figure | None) -> str:
    """A time, with the tolerance and mode that it was measured at where those are known."""
    match figure:
        case {"seconds": seconds, "digits": digits, "mode": mode}:
            return f"{number(1e3 * seconds)} (1e-{digits}{'' if mode == 'naive' else ' ' + mode})"
        case {"seconds": seconds}:
            return number(1e3 * seconds)
        case {"over": cap}:
            return f"over {cap:.3g} s"
        case {"absent": _}:
            return "absent"
    return ""


def ratio(top: Figure | None, bottom: Figure | None, key: str = "seconds") -> float | None:
    """One figure over another, where both were measured."""
    if top and bottom and key in top and bottom.get(key):
        return top[key] / bottom[key]
    return None


def lead(row: Row, peers: Iterable[str]) -> tuple[str, float | None]:
    """The fastest peer, and its time over fastreg's."""
    times = {peer: row[peer]["seconds"] for peer in peers if "seconds" in row.get(peer, {})}
    fastest = min(times, key=times.__getitem__, default="")
    return fastest, ratio(row.get(fastest), row.get("fastreg"))


def at_least(value: float | None, target: float | None) -> str:
    """A target for a ratio, marked if `value` falls short."""
    if target is None:
        return ""
    return f"{'MISSED ' if value is not None and value < target else ''}{target:.3g}x"


def at_most(value: float | None, limit: float | None, unit: str) -> str:
    """A limit, marked if `value` passes it."""
    if limit is None:
        return ""
    return f"{'MISSED ' if value is not None and value > limit else ''}{number(limit, unit)}"


def sklearn_table(figures: Figures, target_of: Callable[[str], float]) -> Iterator[str]:
    """A table of rows that are named "call-data"."""
    rows = []
    for name, row in figures.items():
        (call, data), both = name.split("-"), (row.get("sklearn"), row.get("fastreg"))
        value = ratio(*both)
        verdict = at_least(value, target_of(call))
        rows.append([call, data, *map(milliseconds, both), number(value, "x"), verdict])
    header = ["name", "data", "sklearn, ms", "fastreg, ms", "ratio", "target"]
    yield from table(header, rows, labels=2)
