"""From η to the mean of y, and back. The second axis has the K vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.types import Floats


class Link(NamedTuple):
    mean: Callable[[Floats], Floats]
    eta: Callable[[Floats], Floats]  # which stays finite where a mean was rounded to its bound


def _exponential(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(eta)


def _logistic(eta: Floats) -> Floats:
    from scipy.special import expit

    return expit(eta)


def _softmax(eta: Floats) -> Floats:
    from scipy.special import softmax

    return softmax(eta, axis=1) if len(eta) else eta


def _log(means: Floats) -> Floats:
    return np.log(np.maximum(means, np.finfo(float).tiny))


def _logit(means: Floats) -> Floats:
    return _log(means) - np.log(np.maximum(1 - means, np.finfo(float).epsneg))


IDENTITY, LOG = Link(np.asarray, np.asarray), Link(_exponential, _log)
LOGIT, SOFTMAX = Link(_logistic, _logit), Link(_softmax, _log)
