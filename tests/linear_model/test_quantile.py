"""`QuantileRegressor` against scikit-learn's linear program."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model as theirs

from fastreg import Quantile, fit
from fastreg import linear_model as ours

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 6))
y = 5 + X[:, :3] @ [2, -1, 0.5] + rng.standard_t(2, 80)


@pytest.mark.parametrize("alpha", [0, 0.03, 1])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_it_finds_scikit_learns_vertex(alpha, fit_intercept, storage):
    options = {"quantile": 0.77, "alpha": alpha, "fit_intercept": fit_intercept}
    found, expected = (
        module.QuantileRegressor(**options).fit(storage(X), y, np.arange(80) % 3)
        for module in (ours, theirs)
    )
    assert_allclose(found.coef_, expected.coef_, atol=1e-7)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-7)


def test_the_further_keywords_are_those_of_fit():
    options = {"l1_ratio": 0.5, "standardize": True, "bounds": (0, 1)}
    found = ours.QuantileRegressor(alpha=0.02, **options).fit(X, y)
    assert_allclose(found.coef_, fit(X, y, 0.02, family=Quantile(0.5), tol=1e-10, **options).coef)
