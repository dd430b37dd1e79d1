"""From solutions of the standard form to the caller's `Fit`."""

from typing import Any

import numpy as np

from .._base.convergence import warn_missed
from .._base.types import Floats
from .._families.outcome import Outcome
from .._results.fits import Fit
from .spectrum import EPSILON
from .standard_form import Standard

TOL = 1e-6
FEW_DIGITS = "Rounding hides the solution: raise alpha, or fit the rows rather than their moments."


def make_fit(
    standard: Standard,
    alphas: Floats,
    solutions: Floats,
    gaps: Floats,
    nulls: Floats,
    n_iter: Any = None,
    advice: str = FEW_DIGITS,
) -> Fit:
    """Each argument has a leading target axis. Warns if a gap misses the tolerance."""
    coef = solutions * standard.multipliers
    intercept = standard.y_mean - coef @ standard.x_mean
    # Where unpenalised columns explain all of y, what is left of the null objective is rounding.
    converged = gaps <= np.maximum(TOL * nulls, 1e3 * EPSILON * standard.totals)
    gaps = gaps * standard.weight
    n_iter = np.ones(len(coef), np.int64) if n_iter is None else n_iter
    if not converged.all():
        warn_missed(int(np.sum(~converged)), gaps[~converged].max(), advice)
    fields: list[Any] = [coef, intercept, alphas, gaps, converged, n_iter]
    if standard.one_target:
        fields = [coef[0], *(field.item() for field in fields[1:])]
    outcome = Outcome(target_names=standard.target_names, markers=standard.markers)
    fields += [standard.feature_names, outcome]
    return Fit(*fields)
