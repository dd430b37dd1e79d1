"""The one warning that a call gives when some of its fits miss their tolerance."""

import os
import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native.core import has_suspects


class ConvergenceWarning(UserWarning):
    """Some fits missed `tol`. They keep their best iterate and its true gap."""


# The estimators warn with a subclass that scikit-learn's filters also match.
category: ContextVar[type[Warning]] = ContextVar("category", default=ConvergenceWarning)


def are_suspect(records: NDArray[Any]) -> NDArray[np.bool_]:
    """Which points call for a warning."""
    return ~records["converged"] | records["separated"]


def warn_unconverged(
    records: Iterable[NDArray[Any]], max_iter: int, *, only_moments: bool = False
) -> None:
    """Warn once if any of the points in `records` did not converge."""
    failures = [part[are_suspect(part)] for part in records if has_suspects(part)]
    if not failures:
        return
    points = np.concatenate(failures)
    if separated := int(points["separated"].sum()):
        warn(
            f"{separated} {'fit has' if separated == 1 else 'fits have'} no optimum: columns that "
            "are not penalised (by alpha = 0, relax, a penalty_factor of 0, or where MCP or SCAD "
            "is flat) separate the outcomes, so their coefficients grow without bound. They were "
            "stopped once nothing was left to gain. Penalise those columns, or leave them out."
            + (f" {len(points) - separated} more missed tol." if len(points) > separated else ""),
            category.get(),
        )
        return
    worst = points[np.argmax(points["gap"])]
    if (points["n_iter"] >= max_iter).any():
        advice = f"Raise max_iter (now {max_iter}) or tol."
    elif only_moments:
        advice = "Moments hold too few digits to do better: raise tol, or fit the rows."
    else:
        advice = "Rounding stopped progress: raise tol or alpha, or remove near-dependent columns."
    warn_missed(len(points), worst["gap"], advice, "tol", f", at alpha = {worst['alpha']:.6g}")


def warn_missed(
    count: int, gap: float, advice: str, goal: str = "the tolerance", where: str = ""
) -> None:
    warn(
        f"{count} {'fit' if count == 1 else 'fits'} missed {goal}; the largest duality gap is "
        f"{gap:.3g}{where}. {advice}",
        category.get(),
    )


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """At the first frame outside the package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, kind, stacklevel=level)
