"""A result of each kind that can be saved, and a view of it through its public attributes."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastreg

NAMES = ("größe", "with, comma", "")
X = pd.DataFrame(
    [[1, 4, 0], [2, 1, 1], [3, 5, 0], [4, 2, 1], [5, 7, 1], [6, 3, 0]], columns=list(NAMES)
)
Y = np.array([[3, 1], [1, 4], [6, 1], [4, 5], [9, 9], [6, 2]], float)
y = Y[:, 0]


def online(forget):
    model = fastreg.online.OnlineRidge(3, 0.5, forget=forget)
    model.add(X, y)
    if forget == 1:
        model.remove(X[:1], y[:1])
    return model


MAKERS = {
    "fit": lambda: fastreg.fit(X, y, 0.3),
    "fit-targets": lambda: fastreg.fit_ridge(X, Y, [1.0, 2.0]),
    "fit-sparse": lambda: fastreg.cv_paths(X, Y, cv=3, alphas=[0.3]).best,
    "path": lambda: fastreg.fit_path(X, y, alphas=[9, 0.3, 0]),
    "paths": lambda: fastreg.fit_paths(X, Y, alphas=[9, 0.3, 0]),
    "paths-unequal": lambda: fastreg.fit_batch([X, X.to_numpy()[:, :1]], Y.T, alphas=[9, 0.3, 0]),
    "moments": lambda: fastreg.Moments.from_data(X, y),
    "moments-targets": lambda: fastreg.Moments.from_data(X, Y),
    "online": lambda: online(1.0),
    "online-forget": lambda: online(0.9),
}


LABELS = np.array(["b", "a", "c", "a", "b", "c"])
TARGETS = pd.DataFrame(Y, columns=["u", "v"])
TIMES = fastreg.Survival(y, [1, 1, 0, 1, 0, 1], ties="breslow")
GRID = {"alphas": [9, 0.1, 0.03], "tol": 1e-12}
# What the first release did not have. Only the first of them was saved in format 1.
LATER_MAKERS = {
    "groups": lambda: fastreg.fit_paths(X, TARGETS, feature_groups=[7, 2, 7], **GRID),
    "offset": lambda: fastreg.fit(X, y, 0.3, offset=Y[:, 1]),
    "binomial": lambda: fastreg.fit_paths(X, TARGETS > 3, family="binomial", **GRID),
    "poisson": lambda: fastreg.fit_path(X, y, family="poisson", offset=np.log(Y[:, 1]), **GRID),
    "multinomial-fit": lambda: fastreg.fit(X, LABELS, 0.03, family="multinomial", tol=1e-12),
    "multinomial-batch": lambda: fastreg.fit_batch(
        [X, X.to_numpy()[:, :2]], [LABELS, y > 3], family="multinomial", **GRID
    ),
    "cox": lambda: fastreg.fit_path(X, TIMES, family="cox", **GRID),
    "multigaussian": lambda: fastreg.fit_path(X, TARGETS, family="multigaussian", **GRID),
}


def fixture(kind):
    version = 1 if kind in MAKERS or kind == "groups" else 2
    return Path(__file__).parent / f"saved/v{version}-{kind}.npz"


def view(result):
    """Every public attribute, with its type."""
    if isinstance(result, fastreg.ElasticNetPaths):
        shared = result.family, result.classes, result.target_names, result.lengths, result.alphas
        return repr(result), shared, result.converged, [*map(view, result)]
    values = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    return repr(result), {
        name: (type(value), value.toarray() if sparse.issparse(value) else value)
        for name, value in values.items()
        if not callable(value)
    }
