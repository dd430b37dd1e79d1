"""Sparse groups, MCP and SCAD on Dask, against the functions for rows in memory."""

import dask.array as da
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import distributed

from ..penalties.test_functions import FOLDS, X, Y, each_choice, y


@each_choice
def test_many_targets(options):
    ours, theirs = (home.fit_paths(X, Y, alphas=9, **options) for home in (distributed, fastreg))
    assert ours.penalty == options["penalty"]
    assert_allclose(ours[1].coef, theirs[1].coef, atol=1e-7)


@each_choice
def test_chunks_of_rows(options):
    chunks, folds = [da.from_array(own, chunks=40) for own in (X, y)], da.from_array(FOLDS, 40)
    options = options | {"alphas": 12, "tol": 1e-12}
    path, cv = distributed.fit_path(*chunks, **options), fastreg.cv_path(X, y, cv=FOLDS, **options)
    assert_allclose(path.coef, fastreg.fit_path(X, y, **options).coef, atol=1e-7)
    assert_allclose(distributed.cv_path(*chunks, cv=folds, **options).score, cv.score, rtol=1e-6)
    with pytest.raises(ValueError, match=r"penalty=\w+\(.*binomial.* all rows in one process"):
        distributed.fit_path(chunks[0], chunks[1] > 0, family="binomial", **options)
