"""Standardised paths are drawn as the penalty saw them, and a legend hides no error bar."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg

from ..test_saving import reloaded
from .test_plots import curves

RANDOM = np.random.default_rng(0)
Z = RANDOM.normal(size=(60, 4))
X, y = Z * [1e4, 1, 1e-3, 30] + 5, Z @ [1, -2, 3, 2] + 3 * RANDOM.normal(size=60)
WEIGHTS = RANDOM.uniform(0.2, 3, 60)
DEVIATIONS = np.sqrt(np.cov(X.T, aweights=WEIGHTS, ddof=0).diagonal())
OPTIONS = {"standardize": True, "sample_weight": WEIGHTS, "alphas": [1, 0.1, 0.01]}
PATHS = {
    "dense": lambda: fastreg.fit_path(X, y, **OPTIONS),
    "sparse": lambda: fastreg.fit_path(sparse.csr_array(X), y, fit_intercept=False, **OPTIONS),
    "groups": lambda: fastreg.fit_path(X, y, feature_groups=list("abab"), **OPTIONS),
    "classes": lambda: fastreg.fit_path(
        X, np.digitize(y, [-2, 2]), family="multinomial", **OPTIONS
    ),
    "moments": lambda: fastreg.fit_path(
        fastreg.Moments.from_data(X, y, sample_weight=WEIGHTS), standardize=True
    ),
    "cv": lambda: (
        fastreg.cv_path(X, y, l1_ratio=[0.5, 1], feature_groups=list("abab"), **OPTIONS).path
    ),
    "saved cv": lambda: reloaded(fastreg.cv_path(X, y, **OPTIONS | {"alphas": 20})).path,
    "targets": lambda: reloaded(fastreg.fit_paths(X, np.c_[y, -y], **OPTIONS))[1],
    "batch": lambda: reloaded(
        fastreg.fit_batch([Z[:, :3], X], [y, y], **OPTIONS | {"sample_weight": [WEIGHTS, WEIGHTS]})
    )[1],
    "windows": lambda: reloaded(
        fastreg.fit_paths(X, np.c_[y, y], columns=[[0], [1, 2, 3]], **OPTIONS)
    )[1],
    "windows of groups": lambda: fastreg.fit_paths(
        X, np.c_[y, y], columns=[[2], [0, 1, 3]], feature_groups=list("abca"), **OPTIONS
    )[1],
    "own rows": lambda: fastreg.fit_paths(
        np.r_[X, 9 * X[:5]],
        np.c_[np.r_[y, y[:5]], np.r_[y, np.full(5, np.nan)]],
        nan_policy="omit",
        **OPTIONS | {"sample_weight": np.r_[WEIGHTS, WEIGHTS[:5]]},
    )[1],
}


def assert_drawn(ax, coef):
    drawn = pd.DataFrame({name: curve[:, 1] for name, curve in curves(ax).items()})
    assert_allclose(drawn.reindex(columns=["x0", "x1", "x2", "x3"], fill_value=0), coef)


@pytest.mark.parametrize("kind", PATHS)
def test_a_standardised_path_is_drawn_on_the_penalised_scale(kind):
    made = PATHS[kind]()
    target, coef = (2, made.coef[:, 2]) if kind == "classes" else (None, made.coef)
    for path in made, reloaded(made), pickle.loads(pickle.dumps(made)):
        ax = path.plot(Figure().add_subplot(), norms=False, target=target)
        assert ax.get_ylabel().startswith("standardised coefficient")
        assert_drawn(ax, coef * DEVIATIONS)


def test_so_are_norms_and_ridge_paths():
    path = PATHS["groups"]()
    ax = path.plot(Figure().add_subplot())
    assert ax.get_ylabel() == "norm of a group's standardised coefficients"
    assert_allclose(curves(ax)["a"][:, 1], np.linalg.norm((path.coef * DEVIATIONS)[:, ::2], axis=1))
    ridge = fastreg.ridge_path(X, y, **OPTIONS)
    ax = ridge.plot(Figure().add_subplot())
    assert ax.get_ylabel() == "standardised coefficient"
    assert_drawn(ax, ridge.coef * DEVIATIONS)


@pytest.mark.parametrize("fit", [fastreg.fit_path, fastreg.ridge_path])
def test_other_paths_keep_the_callers_scale(fit):
    path = fit(X, y)
    ax = path.plot(Figure().add_subplot())
    assert ax.get_ylabel() == "coefficient"
    assert_drawn(ax, path.coef)


@pytest.mark.parametrize(("size", "layout"), [((6.4, 4.8), None), ((4, 2.5), "constrained")])
@pytest.mark.parametrize("metric", ["deviance", "auc"])
def test_the_legend_covers_no_error_bar(size, layout, metric):
    cv = fastreg.cv_path(Z, y > 0, family="binomial", metric=metric, cv=4, alphas=30)
    ax = cv.plot(Figure(size, layout=layout).add_subplot())
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    bars = [Bbox(ax.transData.transform(bar)) for bar in ax.collections[0].get_segments()]
    assert len(bars) == 30 and not legend.count_overlaps(bars)
    assert all(ax.bbox.contains(*corner) for box in (legend, *bars) for corner in box.corners())
