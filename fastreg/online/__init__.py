"""Ridge and lasso on streams, at O(p²) a row. Importing it loads Numba."""

from .._base.public import publish as _publish
from ._cholesky import cholesky_downdate, cholesky_update
from ._lasso import RollingLasso, rolling_lasso
from ._ridge import OnlineRidge
from ._rolling import RollingRidge, rolling_ridge

__all__ = [
    "OnlineRidge",
    "RollingLasso",
    "RollingRidge",
    "cholesky_downdate",
    "cholesky_update",
    "rolling_lasso",
    "rolling_ridge",
]

_publish(globals())
