"""Pictures of what ridge does to each principal component, and to bias and variance."""

import numpy as np

from .._base.types import Floats
from .paths import Axes, axes_or_new

_MOST_MARKERS = 40


def plot_shrinkage(kept: Floats, alpha: float, ax: Axes | None) -> Axes:
    """Draw ridge's factors beside the cut that keeps as many degrees of freedom."""
    ax, rank, df = axes_or_new(ax), len(kept), kept.sum()
    cut = round(df)
    marker = "o" if rank <= _MOST_MARKERS else ""
    ax.plot(
        np.arange(rank) + 1, kept, marker=marker, label=f"ridge, alpha = {alpha:.3g}, df = {df:.1f}"
    )
    label = f"{cut} principal component{'' if cut == 1 else 's'}"
    ax.stairs(
        np.arange(rank) < cut,
        np.arange(rank + 1) + 0.5,
        baseline=None,
        color="C1",
        linewidth=1.5,
        linestyle="--",
        label=label,
    )
    ax.set(xlabel="principal component", ylabel="share kept", ylim=(-0.03, 1.03))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend()
    return ax


def plot_bias_variance(
    df: Floats, bias2: Floats, variance: Floats, error: Floats, ax: Axes | None
) -> Axes:
    """Draw the expected error and its two changing parts, and mark its least value."""
    ax, best = axes_or_new(ax), np.argmin(error)
    for curve, label, colour in (
        (error, "error, with the noise", "0.2"),
        (bias2, "bias²", "C0"),
        (variance, "variance", "C1"),
    ):
        ax.plot(df, curve, color=colour, label=label, marker="o" if len(df) == 1 else "")
    ax.plot(df[best], error[best], "o", color="C3", label=f"least error, at df = {df[best]:.1f}")
    ax.set(xlabel="degrees of freedom", ylabel="expected squared error")
    ax.set_ylim(bottom=0)
    ax.legend()
    return ax
