"""Every kind of object that release 0.2.0 had, and all that a user can see of each.

`python -m tests.released FILE`, run with that release, wrote saved/v0.2.0.pickle.xz: for each
object its pickle, its saved file if it has one, and what `seen` then found.
"""

import io
import lzma
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastreg
from fastreg import linear_model

from . import pickled

HERE = Path(__file__).parent
random = np.random.RandomState(0)
ROWS = random.randint(0, 3, (24, 3))
X = pd.DataFrame(ROWS, columns=["a", "größe", "c"])
Y = pd.DataFrame(ROWS @ random.randn(3, 2) + random.randn(24, 2), columns=["u", "v"])
COUNTS, LABELS = random.poisson(1 + ROWS[:, 0]), np.array(["x", "y", "z"])[np.arange(24) % 3]
OFFSET = random.rand(24)
GRADED = pickled.WIDE * np.r_[1e7, np.ones(8)]
GRID = {"alphas": [0.3, 0.03, 0.01]}


def make():
    times = fastreg.Survival(np.exp(Y.u), COUNTS > 0, ties="breslow")
    late = fastreg.Survival(times.time, COUNTS > 0, start=times.time / 2, strata=LABELS)
    genotypes = fastreg.Genotypes(np.where(ROWS[::-1] + 2 == ROWS, -1, ROWS), Y)
    ys = {"gaussian": Y.u, "binomial": LABELS == "x", "poisson": COUNTS}
    ys |= {"multinomial": LABELS, "cox": times, "multigaussian": Y}
    objects = pickled.make(with_scipy=True)
    for family, y in ys.items():
        cv = fastreg.cv_path(X, y, family=family, cv=3, **GRID)
        objects |= {f"{family} fit": cv.best, f"{family} path": cv.path, f"{family} cv": cv}
        objects[f"{family} batch"] = fastreg.fit_batch([X, ROWS], [y, y], family=family, **GRID)
    for name in ("MultiTaskLasso", "MultiTaskElasticNet"):
        objects[name] = getattr(linear_model, name)(0.1).fit(X, Y)
        objects[f"{name}CV"] = getattr(linear_model, f"{name}CV")(cv=3, **GRID).fit(X, Y)
    return objects | {
        "offset": fastreg.fit_path(X, COUNTS, family="poisson", offset=OFFSET, **GRID),
        "groups": fastreg.fit_paths(X, Y, feature_groups=[7, 2, 7], **GRID),
        "labels": fastreg.fit(pd.DataFrame(ROWS), Y.u, 0.1),
        "search": fastreg.cv_paths(X, Y > 0, family="binomial", cv=3, l1_ratio=[0.5, 1], **GRID),
        "auc": fastreg.cv_path(X, Y.u > 0, family="binomial", cv=3, metric="auc", **GRID),
        "named stability": fastreg.stability_selection(X, Y.u, n_resamples=4, **GRID),
        "named moments": fastreg.Moments.from_data(X, Y),
        "named ridge": fastreg.ridge_path(X, Y, **GRID),
        "graded ridge": fastreg.ridge_path(GRADED, pickled.y, **GRID),
        "collinear moments": fastreg.ridge_path(
            fastreg.Moments.from_data(GRADED, pickled.y), **GRID
        ),
        "named ridge fit": fastreg.fit_ridge(X, Y),
        "survival": times,
        "survival with strata": late,
        "baseline": objects["cox fit"].baseline(X, times),
        "genotypes": genotypes,
        "some genotypes": genotypes[[3, 1, 4], 1:],
        "fit of genotypes": fastreg.fit(fastreg.Genotypes(ROWS), Y.u.to_numpy(), 0.1),
        "LogisticRegression": linear_model.LogisticRegression().fit(X, LABELS),
        "LogisticRegressionCV": linear_model.LogisticRegressionCV(Cs=2, cv=3).fit(X, LABELS),
        "PoissonRegressor": linear_model.PoissonRegressor().fit(X, COUNTS),
    }


def uses(name, value):
    """What comes of calling its methods."""
    if name in PICKLED:
        return pickled.use(value, pickled.rows_for(name))
    if isinstance(value, fastreg.ElasticNetPaths):
        return [seen(name, path) for path in value]
    if isinstance(value, fastreg.Survival):
        return fastreg.fit(X[2:], value[2:], 0.03, family="cox", tol=1e-14).coef
    if isinstance(value, fastreg.Genotypes):
        return value[1:].to_numpy()
    if isinstance(value, fastreg.Moments):
        return fastreg.fit_ridge(value + value).coef
    if isinstance(value, fastreg.Stability):
        return value.selected(0.6), value.expected_false(0.9)
    if isinstance(value, fastreg.CrossValidation):
        return value.summary().to_numpy(float)
    if name == "baseline":
        return value.survival(X, [0.5, 1, 2])
    if name in ("graded ridge", "collinear moments"):
        return value.predict(GRADED), value.at(2.0).coef
    rows = pd.DataFrame(ROWS) if name in ("labels", "fit of genotypes") else X
    return value.predict(rows, **({"offset": OFFSET} if name == "offset" else {}))


def attributes(value):
    """The public ones, as plain values. Those that the object's data cannot give are left out."""
    if sparse.issparse(value):
        return value.toarray()
    if not type(value).__module__.startswith("fastreg") or isinstance(value, tuple):
        return tuple(value) if isinstance(value, tuple) else value
    found = {}
    for name in vars(value) if hasattr(value, "get_params") else dir(value):
        try:
            if not name.startswith("_") and not callable(own := getattr(value, name)):
                found[name] = attributes(own)
        except (AttributeError, ValueError):
            continue
    return found


def seen(name, value):
    return {"attributes": attributes(value), "uses": uses(name, value)}


def _saved(value):
    if not hasattr(value, "save"):
        return None
    try:
        value.save(file := io.BytesIO())
    except TypeError:
        return None
    return file.getvalue()


PICKLED = pickle.loads((HERE / "saved" / "v0.1.0.pickle").read_bytes())["cases"].keys() | {
    "cross-validations", "sparse ridge", "sparse wide ridge",
}  # fmt: skip

if __name__ == "__main__":
    cases = {}
    for name, value in make().items():
        data, file = pickle.dumps(value, 4), _saved(value)
        cases[name] = data, file, seen(name, pickle.loads(data))
    bed = HERE / "data/plink/tiny.bed"
    mapped = pickle.dumps(fastreg.Genotypes.open(bed)[1:], 0).replace(bytes(bed), b"PATH")
    kept = {"cases": cases, "names": pickled.public_names(), "mapped": mapped}
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(kept, 4)))
