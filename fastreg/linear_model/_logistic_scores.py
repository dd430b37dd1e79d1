"""Held-out scores of a classifier's paths. The usual scorers take a fold's whole grid at once.

Each of those is given η of shape (n, points, 1 or K), the rows' class numbers and their weights.
"""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.metrics import get_scorer

from .._base.checks import as_weights
from .._base.types import DenseOrSparse, Floats, Integers
from .._data.data import Data
from .._families.outcome import Outcome
from ._sklearn import params_of_rows, with_labels

_BLOCK_ENTRIES = 2**18  # of X, copied at a time
_EPSILON = np.finfo(np.float64).eps


def _predicted(eta: Floats) -> Any:
    return eta[..., 0] > 0 if eta.shape[2] == 1 else eta.argmax(axis=2)


def _for_each_class(eta: Floats) -> Floats:
    return np.concatenate([np.zeros_like(eta), eta], axis=2) if eta.shape[2] == 1 else eta


def _accuracy(eta: Floats, codes: Integers, weights: Floats) -> Floats:
    return weights @ (_predicted(eta) == codes[:, None]) / weights.sum()


def _balanced_accuracy(eta: Floats, codes: Integers, weights: Floats) -> Floats:
    totals = np.bincount(codes, weights)
    return _accuracy(eta, codes, weights / np.where(totals, totals, 1)[codes])


def _neg_log_loss(eta: Floats, codes: Integers, weights: Floats) -> Floats:
    if eta.shape[2] == 1:
        logs = -np.logaddexp(0, eta[..., 0] * (1 - 2 * codes[:, None]))
    else:
        logs = log_softmax(eta, axis=2)[np.arange(len(codes)), :, codes]
    # scikit-learn keeps probabilities this far from 0 and 1.
    return weights @ np.clip(logs, np.log(_EPSILON), -_EPSILON) / weights.sum()


def _neg_brier_score(eta: Floats, codes: Integers, weights: Floats) -> Floats:
    errors = softmax(_for_each_class(eta), axis=2)
    errors[np.arange(len(codes)), :, codes] -= 1
    halved = 2 if eta.shape[2] == 1 else 1
    return -weights @ np.square(errors).sum(axis=2) / (halved * weights.sum())


def _roc_auc(eta: Floats, codes: Integers, weights: Floats) -> Floats:
    return Outcome("binomial").loss_on(codes, weights).scores(eta[..., 0].T, "auc")[2]


_AT_ONCE = {
    None: _accuracy,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "neg_log_loss": _neg_log_loss,
    "neg_brier_score": _neg_brier_score,
    "roc_auc": _roc_auc,
}


def score_folds(
    model: Any,
    scoring: Any,
    params: dict[str, Any],
    data: Data,
    tests: list[Integers],
    Cs: Floats,
    paths: Floats,
) -> Floats:
    """The scores, (folds, ratios, Cs). Other scorers are shown each solution in `model`."""
    X = data.X if isinstance(data.X, np.ndarray) else data.floats.tocsr()
    codes, classes = data.Y[:, 0].astype(np.intp), data.outcome.classes
    weights = as_weights(params.get("sample_weight"), len(codes))
    at_once = None if callable(scoring) else _AT_ONCE.get(scoring)
    if params.keys() - {"sample_weight"} or (scoring == "roc_auc" and len(classes) > 2):
        at_once = None
    scores = np.full(paths.shape[:3], np.nan)
    for test, path, score in zip(tests, paths, scores, strict=True):
        own = np.ones(len(test)) if weights is None else weights[test]
        if not own.any():
            continue
        if at_once:
            for ratio, vectors in enumerate(path):
                score[ratio] = at_once(_link(X, test, vectors), codes[test], own)
            continue
        scorer, rows = with_labels(get_scorer(scoring), classes), X[test]
        own_params = params_of_rows(params, len(codes), test)
        model.classes_, model.n_features_in_ = classes, X.shape[1]
        for place in np.ndindex(score.shape):
            model.C = Cs[place[1]]
            model.coef_, model.intercept_ = path[place][:, :-1], path[place][:, -1]
            score[place] = scorer(model, rows, classes[codes[test]], **own_params)
    return scores


def _link(X: DenseOrSparse, rows: Integers, vectors: Floats) -> Floats:
    flat = vectors.reshape(-1, vectors.shape[-1])
    coef, eta = flat[:, :-1].T, np.empty((len(rows), len(flat)))
    step = max(_BLOCK_ENTRIES // X.shape[1], 64) if isinstance(X, np.ndarray) else len(rows)
    for start in range(0, len(rows), step):
        eta[start : start + step] = X[rows[start : start + step]] @ coef
    eta += flat[:, -1]
    return eta.reshape(len(rows), *vectors.shape[:2])
