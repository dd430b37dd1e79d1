"""A Dask frame with known levels gives the result of its one-hot matrix."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import distributed

from ..factors import LEVELS, link, one_hot, policies

FRAME = policies(300)
DENSE = one_hot(FRAME)
FRAME["y"] = np.random.default_rng(0).poisson(np.exp(link(FRAME)))
FRAME["fold"] = np.arange(len(FRAME)) % 3
COLUMNS = ["age", "town", "diesel", "band"]
OPTIONS = {"alphas": [0.1, 0.01], "l1_ratio": 0.7, "tol": 1e-12}


def own_codes(part):
    """Dask does not check that a partition has the categories that the frame declares."""
    return part.assign(town=part.town.astype(str).astype("category"))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_chunks_of_rows(family):
    lazy = dd.from_pandas(FRAME, npartitions=2)
    lazy = lazy.map_partitions(own_codes, meta=FRAME[:0], enforce_metadata=False)
    options = {"family": family, **OPTIONS}
    cv = distributed.cv_path(
        lazy[COLUMNS], lazy.y, cv=lazy.fold, penalty_factor=[1, 2, 1, 0.5], **options
    )
    factors = np.repeat([1, 2, 1, 0.5], [1, 4, 1, 3])
    expected = fastreg.cv_path(DENSE, FRAME.y, cv=FRAME.fold, penalty_factor=factors, **options)
    assert cv.levels == LEVELS
    assert_allclose(cv.score, expected.score, rtol=1e-5)
    assert_allclose(cv.best.predict(FRAME[COLUMNS]), expected.best.predict(DENSE), atol=1e-4)


def test_targets_on_workers():
    Y, options = FRAME[["y", "fold"]], {"penalty_factor": {"town": 3}, **OPTIONS}
    paths = distributed.fit_paths(FRAME[COLUMNS], Y, **options)
    assert paths.levels == LEVELS
    assert_allclose(paths[0].coef, fastreg.fit_paths(FRAME[COLUMNS], Y, **options)[0].coef)


def test_unknown_levels_are_refused():
    lazy = dd.from_pandas(FRAME, npartitions=2)
    X = lazy[COLUMNS].assign(town=lazy.town.cat.as_unknown())
    with pytest.raises(ValueError, match=r"'town' has unknown levels.*categorize"):
        distributed.moments(X, lazy.y)
