"""All that the estimators know of scikit-learn's private names, and of those that it is changing.

`_safe_indexing` and `_init_callback_context` are documented in spite of their underscores.
"""

import copy
import functools
import inspect
from collections import ChainMap
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import get_config, linear_model
from sklearn.utils import _param_validation as rules
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import indexable

_SHARE = rules.Interval(Real, 0, 1, closed="both")
_WARN = rules.Hidden(rules.StrOptions({"warn"}))
_PENALTY = [
    rules.StrOptions({"l1", "l2", "elasticnet"}),
    rules.Hidden(rules.StrOptions({"deprecated"})),
]
# Our further keywords, and the arguments that later releases of scikit-learn drop or narrow.
_OWN_RULES: dict[type, dict[str, list[Any]]] = {
    object: {"standardize": ["boolean"], "one_se": ["boolean"]},
    linear_model.PoissonRegressor: {"l1_ratio": [_SHARE]},
    linear_model.GammaRegressor: {"l1_ratio": [_SHARE]},
    linear_model.TweedieRegressor: {"l1_ratio": [_SHARE]},
    linear_model.QuantileRegressor: {"l1_ratio": [_SHARE]},
    linear_model.LogisticRegression: {
        "penalty": [*_PENALTY, None],
        "C": [rules.Interval(Real, 0, None, closed="right")],
        "l1_ratio": [_SHARE, None],
        "n_jobs": [None, Integral],
    },
    linear_model.LogisticRegressionCV: {
        "penalty": _PENALTY,
        "Cs": [rules.Interval(Integral, 1, None, closed="left"), "array-like"],
        "l1_ratios": ["array-like", None, _WARN],
        "scoring": [*linear_model.RidgeCV._parameter_constraints["scoring"], _WARN],
        "use_legacy_attributes": ["boolean", _WARN],
    },
}


def check_params(estimator: Any) -> None:
    if not get_config()["skip_parameter_validation"]:
        kind: type = type(estimator)
        allowed = getattr(estimator, "_parameter_constraints", {}) | _own_rules(kind)
        rules.validate_parameter_constraints(allowed, estimator.get_params(False), kind.__name__)


@functools.cache
def _own_rules(kind: type) -> dict[str, list[Any]]:
    return dict(ChainMap(*(_OWN_RULES.get(base, {}) for base in kind.__mro__)))


class Learned:
    """An attribute that `fit` sets, even where scikit-learn's class has a read-only property."""

    def __get__(self, estimator: object, kind: type | None = None) -> Any:
        raise AttributeError("this attribute is set by fit")


class LinkHooks:
    """Makes the inherited `predict` and `score` take η from `_eta(X, inherited)`."""

    def _linear_predictor(self: Any, X: Any) -> Any:
        return self._eta(X, super()._linear_predictor)  # type: ignore[misc]

    def _keep_loss(self: Any) -> None:
        self._base_loss = self._get_loss()


def start_task(estimator: Any) -> Any:
    """The whole fit, as callbacks see it."""
    return estimator._init_callback_context()


def params_of_rows(params: dict[str, Any], n_rows: int, rows: Any) -> dict[str, Any]:
    """The routed metadata, with whatever has an entry for each row cut to `rows`."""

    def cut(value: Any) -> Any:
        shape = (len(value),) if isinstance(value, list | tuple) else np.shape(value)
        return take_rows(*indexable(value), rows) if shape[:1] == (n_rows,) else value

    return {name: cut(value) for name, value in params.items()}


def with_labels(scorer: Any, classes: Any) -> Any:
    """Name the classes to a metric that takes them, since a fold may lack some."""
    metric = getattr(scorer, "_score_func", None)
    accepted = inspect.signature(metric).parameters if metric else ()
    if "labels" not in accepted:
        return scorer
    named = {"labels": classes}
    if len(classes) == 2 and "pos_label" in accepted:
        named["pos_label"] = classes[1]
    scorer = copy.copy(scorer)
    scorer._kwargs = named | scorer._kwargs
    return scorer
