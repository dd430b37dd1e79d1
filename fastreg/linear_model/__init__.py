"""Drop-in replacements for `sklearn.linear_model`'s penalised linear models, and `GLM`."""

from .._base.public import publish as _publish
from ._glm import GLM, GLMCV
from ._lars import LassoLars, LassoLarsCV, LassoLarsIC
from ._lars_path import lars_path
from ._lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from ._log_linear import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._logistic import LogisticRegression
from ._logistic_cv import LogisticRegressionCV
from ._multitask import MultiTaskElasticNet, MultiTaskElasticNetCV, MultiTaskLasso, MultiTaskLassoCV
from ._paths import enet_path, lasso_path
from ._quantile import QuantileRegressor
from ._ridge import Ridge, RidgeCV

__all__ = [
    "GLM",
    "GLMCV",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LassoLarsCV",
    "LassoLarsIC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "TweedieRegressor",
    "enet_path",
    "lars_path",
    "lasso_path",
]

_publish(globals())
