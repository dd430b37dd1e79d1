"""Drop-in replacements for `sklearn.linear_model`'s lasso, elastic net and ridge."""

from ._estimator_paths import enet_path, lasso_path
from ._lasso_estimators import ElasticNet, ElasticNetCV, Lasso, LassoCV
from ._ridge_estimators import Ridge, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
]
