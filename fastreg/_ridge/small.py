"""One target with few columns, where NumPy's overhead per call outweighs the arithmetic."""

import numpy as np
from scipy.linalg.lapack import dpocon, dposv, dpotrs

from .._base.labels import held_names
from .._data.moments import Moments
from .._families.outcome import GAUSSIAN, Outcome
from .._native.core import is_rounding
from .._results.fits import Fit
from .fit import TOL
from .standard_form import Terms
from .tall import LEAST_RCOND, LEAST_UNPENALISED_RCOND

MOST_COLUMNS = 100  # these routines hold the GIL


def solve_small(moments: Moments, options: Terms, alpha: float) -> Fit | None:
    """The normal equations, if all is plain. None leaves the problem to `TallForm`."""
    matrix, products, null = moments._xx.copy(), moments._yx[0], moments._yy.item()
    p, means = len(matrix), moments._origin + moments._offset
    x_mean, y_mean, diagonal = means[:p], means.item(p), matrix.ravel()[:: p + 1]
    penalty = min(alpha / moments.weight, 1e300)
    flat = is_rounding(x_mean, diagonal, moments.count)
    if np.count_nonzero(flat) and (options.standardize or not penalty or diagonal[flat].any()):
        return None
    if options.standardize and penalty * max(diagonal.tolist()) > 1e300:
        return None
    penalties = penalty * diagonal if options.standardize else penalty
    if not options.fit_intercept:
        matrix += x_mean[:, None] * x_mean
        products, null = products + y_mean * x_mean, null + y_mean**2
    diagonal += penalties
    factor, coef, info = dposv(matrix.T, products)
    if info:
        return None
    # With a unit diagonal the norm is at most p, and the penalty's least share of the diagonal
    # bounds the least eigenvalue. That usually saves estimating the condition.
    if options.standardize:
        share = min((penalties / diagonal).tolist())
    else:
        share = penalty / max(diagonal.tolist())
    if share < p * LEAST_RCOND:
        rcond, info = dpocon(factor / np.sqrt(diagonal), p)
        if info or not rcond >= (LEAST_RCOND if penalty else LEAST_UNPENALISED_RCOND):
            return None
    gradient = products - matrix.dot(coef)
    step, info = dpotrs(factor, gradient)
    gap = abs(float(gradient.dot(step)))
    if info or not gap <= TOL * null:
        return None
    intercept = y_mean - float(coef.dot(x_mean)) if options.fit_intercept else 0.0
    outcome = GAUSSIAN if moments._markers is None else Outcome(markers=moments._markers)
    return Fit(coef, intercept, alpha, gap * moments.weight, True, 1, held_names(moments), outcome)
