"""Objects of every class, and a use of each. `python tests/pickled.py FILE` pickles both.

saved/v0.1.0.pickle was written so by that release. It leaves out what holds SciPy's objects, whose
layout is not ours to keep; `--all` puts those in. `released.py` has what 0.2.0 wrote.
"""

import inspect
import pickle
import sys

import numpy as np
from scipy import sparse

import fastreg
from fastreg import linear_model, online

X = np.array([[1, 4, 0], [2, 1, 1], [3, 5, 0], [4, 2, 1], [5, 7, 1], [6, 3, 0]], float)
Y = np.array([[3, 1], [1, 4], [6, 1], [4, 5], [9, 9], [6, 2]], float)
y = Y[:, 0]
WIDE = np.column_stack([X, X**2, np.sin(X)])
ALPHAS = [9, 1, 0.3]


def stream(forget):
    model = online.OnlineRidge(3, 0.5, forget=forget)
    model.add(X, y)
    return model


def make(with_scipy=False):
    tall = fastreg.ridge_path(X, y, alphas=ALPHAS)
    objects = {
        "fit": fastreg.fit(X, y, 0.3),
        "fit of targets": fastreg.fit_ridge(X, Y, [1.0, 2.0]),
        "path": fastreg.fit_path(X, y, alphas=ALPHAS),
        "paths": fastreg.fit_paths(X, Y, alphas=ALPHAS),
        "cross-validation": fastreg.cv_path(X, y, alphas=ALPHAS, cv=3),
        "stability": fastreg.stability_selection(X, y, alphas=ALPHAS, n_resamples=4),
        "moments": fastreg.Moments.from_data(X, y),
        "tall ridge": tall,
        "wide ridge": fastreg.ridge_path(WIDE, Y, alphas=ALPHAS),
        "ridge of moments": fastreg.ridge_path(fastreg.Moments.from_data(X, y), alphas=ALPHAS),
        "components": fastreg.pcr_path(X, y),
        "wide components": fastreg.pcr_path(WIDE, y),
        "posterior": tall.posterior(1.0),
        "bias and variance": tall.bias_variance(np.ones(3), 1.0),
        "online": stream(1.0),
        "forgetful": stream(0.9),
        "rolling": online.rolling_ridge(X, y, 4),
        "warning": fastreg.ConvergenceWarning("missed"),
    }
    for name in ("Lasso", "ElasticNet", "Ridge", "RidgeCV"):
        objects[name] = getattr(linear_model, name)().fit(X, y)
    for name in ("LassoCV", "ElasticNetCV"):
        objects[name] = getattr(linear_model, name)(alphas=ALPHAS, cv=3).fit(X, y)
    if with_scipy:
        objects["cross-validations"] = fastreg.cv_paths(X, Y, alphas=ALPHAS, cv=3)
        objects["sparse ridge"] = fastreg.ridge_path(sparse.csr_array(X), y, alphas=ALPHAS)
        objects["sparse wide ridge"] = fastreg.ridge_path(sparse.csr_array(WIDE), y, alphas=ALPHAS)
    return objects


def _use_stream(model, rows):
    model.add(rows[:2], y[:2])
    return model.predict(rows)


def _use_estimator(model, rows):
    return model.predict(rows), model.score(rows, y), model.fit(rows[1:], y[1:]).coef_


USES = {
    "Fit": lambda fit, rows: (fit.predict(rows), fit.coef, fit.sparse_coef.toarray(), fit.alpha),
    "ElasticNetPath": lambda path, rows: (
        path.predict(rows), path.r2, path.n_nonzero, use(path[1]), path.interpolate(2).coef,
    ),
    "ElasticNetPaths": lambda paths, _: (paths.alphas, paths.converged, *map(use, paths)),
    "CrossValidation": lambda cv, _: (cv.mse, cv.mse_se, cv.alpha_1se, use(cv.best)),
    "Stability": lambda stability, _: (stability.frequency, stability.alphas),
    "Moments": lambda moments, _: fastreg.fit_ridge(moments + moments).coef,
    "RidgePath": lambda path, rows: (path.predict(rows), path.df, path.at(2.0).predict(rows)),
    "ComponentPath": lambda path, rows: (path.predict(rows), path.eigenvalues),
    "Posterior": lambda posterior, rows: (posterior.predict(rows), posterior.cov),
    "BiasVariance": lambda split, _: (split.bias2, split.error),
    "OnlineRidge": _use_stream,
    "RollingRidge": lambda rolling, _: (rolling.coef, rolling.prediction),
    "ConvergenceWarning": lambda warning, _: len(str(warning)),
}  # fmt: skip


def use(result, rows=X):
    """Some numbers that come of using it, as one vector."""
    return _flat(USES.get(type(result).__name__, _use_estimator)(result, rows))


def _flat(values):
    return np.concatenate([*map(_flat, values)]) if isinstance(values, tuple) else np.ravel(values)


def rows_for(name):
    return WIDE if "wide" in name else X


def public_names():
    """Each public class and function, and the module and name that a pickle knows it by."""
    from fastreg import distributed

    return {
        f"{package.__name__}:{name}": f"{value.__module__}:{value.__qualname__}"
        for package in (fastreg, distributed, linear_model, online)
        for name in package.__all__
        if inspect.isclass(value := getattr(package, name)) or inspect.isfunction(value)
    }


if __name__ == "__main__":
    pickles = {name: pickle.dumps(value, 4) for name, value in make("--all" in sys.argv).items()}
    cases = {name: (p, use(pickle.loads(p), rows_for(name))) for name, p in pickles.items()}
    with open(sys.argv[1], "wb") as file:
        pickle.dump({"cases": cases, "names": public_names()}, file, 4)
