"""The least-squares fit by which a default grid is judged."""

import numpy as np
from scipy.linalg import lapack

from .._base.types import Floats
from .._data.moments import Moments

_DAMPING = 1e-12  # of a correlation matrix, whose columns may be dependent
_LEAST_PIVOT = 1e-5  # in its Cholesky factor, of a column that counts in the rank


def explained_by_least_squares(
    moments: Moments, fit_intercept: bool, factors: Floats | None
) -> tuple[Floats, Floats] | None:
    """For each column of Y, how far the unpenalised fit lowers the mean squared error.

    With it come the Cholesky pivots of X's independent columns, scaled to norm 1.
    """
    xx, yx = moments._xx, moments._yx
    if not fit_intercept:
        means = moments.x_mean
        xx, yx = xx + np.outer(means, means), yx + np.outer(moments.y_mean, means)
    norms = np.sqrt(np.maximum(xx.diagonal(), 0))
    used = norms > 0 if factors is None else (norms > 0) & (factors < np.inf)
    scales = used / np.where(used, norms, 1.0)
    correlations = xx * scales * scales[:, None]
    np.fill_diagonal(correlations, 1 + _DAMPING)
    factor, failed = lapack.dpotrf(correlations.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return None
    effects = lapack.dtrtrs(factor, (yx * scales).T, lower=True)[0]
    pivots = factor.diagonal()[used]
    return np.square(effects).sum(axis=0), pivots[pivots > _LEAST_PIVOT]
