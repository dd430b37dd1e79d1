"""Pictures of held-out scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats
from .paths import UNNAMED_COLOUR, Axes, axes_or_new, set_alpha_axis

_METRICS = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "misclassification": "misclassification rate",
    "auc": "AUC",
}
_MOST_COUNTS = 10
_LEGEND_ROOM = 1.4  # times its height, since a layout may yet shrink the axes


def score_label(metric: str, is_squared_error: bool) -> str:
    if metric == "deviance" and is_squared_error:
        metric = "mse"
    return f"held-out {_METRICS.get(metric, metric)}"


def plot_cross_validation(
    alphas: Floats,
    mean: Floats,
    standard_error: Floats,
    choices: tuple[float, float],
    counts: dict[float, int],
    ax: Axes | None,
) -> Axes:
    """Draw the mean score with bars of one standard error, and both choices of alpha.

    `counts` has the number of non-zeros at some alphas, the most important first.
    """
    ax = axes_or_new(ax)
    alpha_min, alpha_1se = choices
    ax.errorbar(
        alphas, mean, standard_error, fmt=".", color="C3", ecolor=UNNAMED_COLOUR, elinewidth=1
    )
    for name, alpha, style in (("alpha_1se", alpha_1se, ":"), ("alpha_min", alpha_min, "--")):
        ax.axvline(alpha, color="0.2", linestyle=style, linewidth=1, label=f"{name} = {alpha:.3g}")
    set_alpha_axis(ax, alphas)
    _legend_above_data(ax)
    _count_above(ax, alphas, counts)
    return ax


def _legend_above_data(ax: Axes) -> None:
    """Matplotlib's "best" place takes no notice of error bars, so make room above them all."""
    legend = ax.legend(loc="upper center", fontsize="small", framealpha=1)
    depth = ax.bbox.y1 - legend.get_window_extent().y0
    share = min(_LEGEND_ROOM * depth / ax.bbox.height, 0.7)
    bottom, top = ax.get_ylim()
    ax.set_ylim(top=bottom + (top - bottom) / (1 - share), auto=None)


def _count_above(ax: Axes, alphas: Floats, counts: dict[float, int]) -> None:
    """Write as many of the counts along the top as stay clear of each other."""
    to_shares = ax.transData + ax.transAxes.inverted()
    shown: dict[float, float] = {}
    for alpha in counts:
        share = to_shares.transform((alpha, 0))[0]
        if all(abs(share - other) >= 1 / _MOST_COUNTS for other in shown.values()):
            shown[alpha] = share
    # Matplotlib's secondary axis cannot follow the scale that reaches alpha = 0.
    top = ax.inset_axes((0, 1, 1, 1e-9), navigate=False, frame_on=False)
    set_alpha_axis(top, alphas)
    top.set_xticks(list(shown), [str(counts[alpha]) for alpha in shown])
    top.set(xlabel="non-zero columns", yticks=[])
    top.xaxis.set(ticks_position="top", label_position="top")
    ax.callbacks.connect("xlim_changed", lambda ax: top.set_xlim(ax.get_xlim()))


def plot_search(search: NDArray[Any], x: str, winner: int, ax: Axes | None) -> Axes:
    """Draw each combination's best score against `x`, with a line for each value of the other."""
    ax = axes_or_new(ax)
    other = "relax" if x == "l1_ratio" else "l1_ratio"
    for value in np.unique(search[other]):
        own = np.sort(search[search[other] == value], order=x)
        ax.plot(own[x], own["score"], marker=".", label=f"{other} = {value:g}")
    best = search[winner]
    label = f"best, at alpha = {best['alpha']:.3g}"
    ax.plot(best[x], best["score"], "o", color="0.2", fillstyle="none", markersize=11, label=label)
    ax.set_xlabel(x)
    ax.legend()
    return ax
