"""Rows beyond one machine's memory, and targets beyond its cores, on Dask's current client.

What crosses the network, for p columns:

- Arguments in memory pass through the scheduler, which keeps them during the call so that it can
  replace a lost worker's copy.
- Squared error sends 8p² bytes for each chunk and fold, merged in a tree. The client gets their
  sums, and solves the paths.
- Another loss's pass, for all rows and again for each fold, sends out 16p bytes an alpha. Each
  chunk returns 8p bytes an alpha and 8p² a Hessian, merged likewise.
- `fit_paths` and `cv_paths` send X once to each worker, and each block of Y once. A Y that stays on
  the cluster is read twice, so that a target that cannot be fitted is refused before any is solved.
"""

from .._base.public import publish as _publish
from . import _cluster  # noqa: F401  (first, since it says what to do without Dask)
from ._rows import cv_path, fit_path, moments
from ._targets import cv_paths, fit_paths

__all__ = ["cv_path", "cv_paths", "fit_path", "fit_paths", "moments"]

_publish(globals())
