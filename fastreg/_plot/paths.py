"""Pictures of paths. Penalties fall from left to right, so curves are named where they end."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from .._base.checks import as_choice, as_count
from .._base.matrices import is_sparse
from .._base.types import Floats, Integers, Names, SparseArray

try:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.text import Annotation
    from matplotlib.textpath import text_to_path
    from matplotlib.ticker import LogLocator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("plots need Matplotlib: pip install matplotlib") from error

UNNAMED_COLOUR = "0.72"
_MOST_VECTOR_CURVES = 500  # more than this would make a PDF or SVG slow to open
_LONGEST_NAME = 24
_LEADER_POINTS = 14
_LINE_SPACING = 1.3


def plot_coefficients(
    alphas: Floats,
    coef: Floats | SparseArray,
    names: Sequence[str] | None,
    ax: Axes | None,
    x: str,
    labels: int,
    what: str = "coefficient",
) -> Axes:
    """Draw each column of an (L, p) `coef` that is ever non-zero, and name the largest."""
    as_choice(x, "x", ("alpha", "norm"))
    labels = as_count(labels, "labels", 0)
    columns, curves = _nonzero_columns(coef)
    sizes = np.abs(curves)
    ax = axes_or_new(ax)
    if x == "alpha":
        positions = alphas
        set_alpha_axis(ax, alphas)
    else:
        norms = sizes.sum(axis=1)
        positions = norms / (norms.max(initial=0) or 1)
        ax.set(xlabel="‖w‖₁ / max ‖w‖₁", xticks=np.linspace(0, 1, 6), xlim=(-0.02, 1.02))
    ax.set_ylabel(what, parse_math=False)
    ax.axhline(0, color="0.3", linewidth=0.6, zorder=1)
    order = np.argsort(-sizes.max(axis=0, initial=0), kind="stable")
    draw_curves(ax, positions, curves.T[order], _names_of(columns[order[:labels]], names))
    return ax


def plot_stability(
    alphas: Floats, frequency: Floats, names: Names, ax: Axes | None, labels: int
) -> Axes:
    """Draw how often each column was selected, and name the most stable."""
    labels = as_count(labels, "labels", 0)
    columns, curves = _nonzero_columns(frequency)
    ax = axes_or_new(ax)
    set_alpha_axis(ax, alphas)
    ax.set(ylabel="selection frequency", ylim=(-0.03, 1.03))
    # Many columns reach 1 in the end; those that get there first are the more stable.
    order = np.lexsort((-curves.sum(axis=0), -curves.max(axis=0, initial=0)))
    draw_curves(ax, alphas, curves.T[order], _names_of(columns[order[:labels]], names))
    return ax


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a Matplotlib Axes or None, not {type(ax).__name__}")
    return ax


def set_alpha_axis(ax: Axes, alphas: Floats) -> None:
    """A falling logarithmic axis. To reach alpha = 0 it is linear below the least other value."""
    ax.set_xlabel("alpha")
    positive = alphas[alphas > 0]
    if not len(positive):
        ax.set(xticks=[0], xlim=(1, -1))
        return
    high, low = positive.max(), positive.min()
    decades = max(np.log10(high) - np.log10(low), 1)
    margin = 10 ** (decades / 50)
    ticks = _round_numbers(low, high)
    if len(positive) == len(alphas):
        ax.set(xscale="log", xlim=(high * margin, low / margin))
    else:
        ax.set_xscale("symlog", linthresh=low, linscale=decades / 6)
        ax.set_xlim(high * margin, -low / 8)
        ticks.append(0.0)
    # Matplotlib's own ticks collide on a short range, and would go on below the curves' names.
    ax.set_xticks(ticks, [re.sub(r"e\+?(-?)0?", r"e\1", f"{tick:.3g}") for tick in ticks])  # 1e6
    ax.set_xticks([], minor=True)


def _round_numbers(low: float, high: float) -> list[float]:
    """A few values in [low, high] that are about evenly spaced on a logarithmic axis."""
    decades = np.log10(high) - np.log10(low)
    if decades <= 1:  # the locator would fall back on linear ticks, which collide
        return sorted({low, high})
    locator = LogLocator(subs=(1, 3) if decades < 2.5 else (1,), numticks=6)
    values = np.asarray(locator.tick_values(low, high))
    inside = values[(low <= values) & (values <= high)].tolist()
    return inside if len(inside) > 1 else sorted({low, high})


def _nonzero_columns(matrix: Any) -> tuple[Integers, Floats]:
    """The numbers of the columns that are not all zero, and those columns as a dense array."""
    if is_sparse(matrix):
        columns = np.unique(matrix.indices[matrix.data != 0])
        return columns, matrix[:, columns].toarray()
    columns = np.flatnonzero(matrix.any(axis=0))
    return columns, matrix[:, columns]


def _names_of(columns: Integers, names: Sequence[str] | None) -> list[str]:
    """Long names lose their middle, since those of one-hot columns differ only at the end."""
    half = _LONGEST_NAME // 2
    whole = (names[column] if names else f"x{column}" for column in columns)
    return [
        name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
        for name in whole
    ]


def draw_curves(ax: Axes, positions: Floats, curves: Floats, names: Sequence[str]) -> None:
    """Draw a curve per row: the first ones in colour with their `names`, the others in grey."""
    named, others = curves[: len(names)], curves[len(names) :]
    marker = "o" if len(np.unique(positions)) == 1 else ""  # a line of no length would not show
    lines = [
        ax.plot(positions, curve, marker=marker, label=name)[0]
        for curve, name in zip(named, names, strict=True)
    ]
    points = np.stack(np.broadcast_arrays(positions, others), axis=-1)
    grey: dict[str, Any] = {"color": UNNAMED_COLOUR, "zorder": 0.9}
    grey["rasterized"] = len(others) > _MOST_VECTOR_CURVES
    if marker:
        ax.scatter(*points.reshape(-1, 2).T, marker=".", **grey)
    else:
        ax.add_collection(LineCollection(list(points), linewidth=0.6, **grey))
    ax.autoscale_view()
    if not names:
        return
    ends = np.column_stack(np.broadcast_arrays(positions[-1], named[:, -1]))
    labels = [_Label(names[i], lines[i].get_color(), ends, i) for i in range(len(names))]
    for label in labels:
        ax.add_artist(label)
    _widen(ax, max(label.width() for label in labels))


def _widen(ax: Axes, points: float) -> None:
    """Extend the x axis to the right, to leave that many points free, or at most half of it."""
    share = min(points * ax.figure.dpi / 72 / ax.bbox.width, 0.5)
    to_data = ax.transAxes + ax.transData.inverted()
    ax.set_xlim(right=to_data.transform((1 / (1 - share), 0))[0])


class _Label(Annotation):
    """A curve's name, near `ends[index]` and clear of the names at the other `ends`.

    It finds its place whenever it is drawn, so names stay apart at any size of the figure.
    """

    def __init__(self, name: str, colour: Any, ends: Floats, index: int) -> None:
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)}
        super().__init__(
            name,
            tuple(ends[index]),
            (_LEADER_POINTS, 0),
            textcoords="offset points",
            arrowprops=leader | {"patchA": None},
            color=colour,
            fontsize="small",
            verticalalignment="center",
            parse_math=False,
            in_layout=False,
        )
        self._ends, self._index = ends, index
        self._full_size = self.get_fontproperties().get_size_in_points()

    def width(self) -> float:
        """In points, with the leader."""
        measure = text_to_path.get_text_width_height_descent
        return _LEADER_POINTS + measure(self.get_text(), self.get_fontproperties(), False)[0]

    def update_positions(self, renderer: Any) -> None:
        assert self.axes is not None
        pixel = 72 / self.axes.figure.dpi
        heights = pixel * self.axes.transData.transform(self._ends)[:, 1]
        bottom, top = pixel * self.axes.bbox.intervaly
        step = min(_LINE_SPACING * self._full_size, (top - bottom) / len(heights))
        self.set_fontsize(step / _LINE_SPACING)
        places = _spaced_out(heights, step, bottom, top)
        self.xyann = _LEADER_POINTS, places[self._index] - heights[self._index]
        super().update_positions(renderer)


def _spaced_out(heights: Floats, step: float, bottom: float, top: float) -> Floats:
    """The places nearest to `heights` in least squares that are `step` apart and in range."""
    order = np.argsort(-heights, kind="stable")[::-1]  # of equal heights, the first is on top
    stack = step * (np.arange(len(heights)) + 0.5)
    base = isotonic_regression(heights[order] - stack).x.clip(bottom, top - step * len(heights))
    return (base + stack)[np.argsort(order)]
