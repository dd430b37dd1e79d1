"""The public names, which `__init__.py` imports on first use."""

from . import distributed as distributed
from . import linear_model as linear_model
from . import online as online
from ._base.convergence import ConvergenceWarning as ConvergenceWarning
from ._base.penalties import MCP as MCP
from ._base.penalties import SCAD as SCAD
from ._base.penalties import SparseGroup as SparseGroup
from ._constrained import fit_constrained as fit_constrained
from ._data.genotypes import Genotypes as Genotypes
from ._data.moments import Moments as Moments
from ._families.parametric import Huber as Huber
from ._families.parametric import NegativeBinomial as NegativeBinomial
from ._families.parametric import Quantile as Quantile
from ._families.parametric import Tweedie as Tweedie
from ._families.survival import Survival as Survival
from ._load import load as load
from ._paths.many import fit_batch as fit_batch
from ._paths.many import fit_paths as fit_paths
from ._paths.single import alpha_max as alpha_max
from ._paths.single import duality_gap as duality_gap
from ._paths.single import fit as fit
from ._paths.single import fit_path as fit_path
from ._results.baseline import Baseline as Baseline
from ._results.fits import Fit as Fit
from ._results.paths import ElasticNetPath as ElasticNetPath
from ._results.paths import ElasticNetPaths as ElasticNetPaths
from ._results.selection import CrossValidation as CrossValidation
from ._results.selection import Stability as Stability
from ._ridge.api import fit_ridge as fit_ridge
from ._ridge.api import ridge_path as ridge_path
from ._ridge.components import ComponentPath as ComponentPath
from ._ridge.components import pcr_path as pcr_path
from ._ridge.path import RidgePath as RidgePath
from ._ridge.uncertainty import BiasVariance as BiasVariance
from ._ridge.uncertainty import Posterior as Posterior
from ._selection.api import cv_path as cv_path
from ._selection.api import cv_paths as cv_paths
from ._selection.api import stability_selection as stability_selection
from ._solver import Solver as Solver

__version__: str
