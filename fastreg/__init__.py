"""Fast, certified lasso, elastic-net and ridge regression."""

from ._convergence import ConvergenceWarning
from ._path import alpha_max, duality_gap, fit, fit_path
from ._results import ElasticNetPath, Fit

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "ElasticNetPath",
    "Fit",
    "alpha_max",
    "duality_gap",
    "fit",
    "fit_path",
]
