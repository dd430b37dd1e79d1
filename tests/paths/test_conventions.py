"""Each row of "Other conventions" in docs/conventions.md."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ElasticNet, Ridge

from fastreg import alpha_max, cv_path, duality_gap, fit, fit_ridge

X, y = load_diabetes(return_X_y=True, scaled=False)
n, p = X.shape

WEIGHTS = 1 + (np.arange(n) % 7) ** 2
WITH_INF = [0, 1, 2, np.inf, 1, 2, 3, 1, 2, 5]

# The intercept and coefficients from glmnet 5.0, by
#   coef(glmnet(x, y, alpha = a, lambda = l, weights = sample_weight, intercept = fit_intercept,
#               standardize = standardize, penalty.factor = penalty_factor, control = tight))
# The cases with weights, no intercept or Inf had tight <- list(thresh = 1e-22, maxit = 1e8).
GLMNET = [
    (1, 2, {}, "-228.7628 0 -15.16686 5.57946 .9538362 -.0785938 0 -.7781679 0 44.36174 .1472023"),
    (0.3, 5, {}, "-220.9699 0 -15.86574 5.403842 .964904 -.06015387 -.02332042 -.832932 0 "
     "42.44253 .231101"),
    (0.6, 3, {"penalty_factor": [0, 1, 2, 3, 1, 2, 3, 1, 2, 5]}, "-256.5044 .06088868 -16.85571 "
     "5.763545 .917414 -.3077319 0 -.05283081 8.676358 46.7756 0"),
    (0.3, 5, {"sample_weight": WEIGHTS}, "-210.61025 0 -18.719418 6.565618 1.1170373 -.023002067 "
     "-.10822284 -.74788917 0 35.114367 0"),
    (0.3, 5, {"fit_intercept": False}, "0 0 -26.812554 4.4673094 .83333565 0 -.10764906 "
     "-1.9039629 0 22.22721 0"),
    (0.3, 5, {"fit_intercept": False, "sample_weight": WEIGHTS, "standardize": False}, "0 "
     "-.12112775 -19.905115 6.6412996 1.1026188 1.4173494 -1.5280647 -2.8964333 -3.6707878 0 "
     "-.29574867"),
    (0.6, 3, {"penalty_factor": WITH_INF}, "-231.55346 .25382766 -11.642262 6.5109242 0 "
     "-.27346742 0 -.045285654 7.2719581 51.948706 0"),
    (0, 20, {"penalty_factor": WITH_INF, "sample_weight": WEIGHTS}, "-156.91204 .25036114 "
     "-16.204086 6.2830082 0 -.082783385 -.11778734 -.5466214 3.8973309 36.940081 .23389107"),
]  # fmt: skip


def minimise(objective):
    """The w and b that minimise objective(RSS, w, b), by a generic convex solver."""
    w, b = cp.Variable(p), cp.Variable()
    problem = cp.Problem(cp.Minimize(objective(cp.sum_squares(y - b - X @ w), w, b)))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    return [b.value, *w.value]


def assert_is(result, expected):
    assert_allclose([result.intercept, *result.coef], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_scikit_learn_elastic_net(l1_ratio):
    theirs = ElasticNet(2.0, l1_ratio=l1_ratio, tol=1e-13, max_iter=100_000).fit(X, y)
    assert_is(fit(X, y, 2.0, l1_ratio=l1_ratio), [theirs.intercept_, *theirs.coef_])


def test_scikit_learn_tol():
    theirs = ElasticNet(0.1, l1_ratio=1, tol=1e-3, max_iter=100_000).fit(X, y)
    null_objective = y.var() / 2
    assert 1e-3 * null_objective < duality_gap(X, y, theirs.coef_, 0.1) <= 2e-3 * null_objective


def test_scikit_learn_ridge():
    theirs = Ridge(50.0).fit(X, y)
    assert_is(fit_ridge(X, y, 50.0), [theirs.intercept_, *theirs.coef_])
    assert_is(fit(X, y, 50.0 / n, l1_ratio=0), [theirs.intercept_, *theirs.coef_])


@pytest.mark.parametrize(("a", "penalty", "options", "expected"), GLMNET)
def test_glmnet(a, penalty, options, expected):
    v, f = options.get("sample_weight"), np.array(options.get("penalty_factor", np.ones(p)))
    s = np.sqrt(np.cov(y, aweights=v, ddof=0))
    if not options.get("fit_intercept", True):
        s = np.sqrt(np.average(y**2, weights=v))
    c = a + (1 - a) / s
    options = {"standardize": True, "tol": 1e-14} | options
    options["penalty_factor"] = f * p / np.where(np.isinf(f), 1, f).sum()
    assert_is(fit(X, y, penalty * c, l1_ratio=a / c, **options), np.array(expected.split(), float))


def test_glmnet_gamma():
    # coef(glmnet(x, y, lambda = c(20, 5), relax = TRUE, control = tight), s = 5, gamma = 0.25)
    expected = [-217.95988, 0, -17.935553, 5.6041058, 1.0293268, 0, 0, -0.93429181, 0, 42.596988, 0]
    assert_is(fit(X, y, 5, standardize=True, relax=1 - 0.25), expected)


def test_glmnet_weights_folds_by_their_total_weight():
    # cv.glmnet(x, y, lambda = c(20, 5, 1), weights = WEIGHTS, foldid = 1 + (0:441 %% 7) %% 3,
    #           control = tight)$cvm
    expected = [3337.5907, 2655.2908, 2589.0345]
    labels = np.arange(n) % 7 % 3
    pairs = [(labels != fold, labels == fold) for fold in range(3)]
    cv = cv_path(X, y, cv=pairs, alphas=[20, 5, 1], standardize=True, sample_weight=WEIGHTS)
    assert_allclose(
        np.average(cv.mse, axis=0, weights=np.bincount(labels, WEIGHTS)), expected, 1e-6
    )
    assert not np.allclose(cv.mse_mean, expected, rtol=1e-3)


def test_rss_plus_l1():
    assert_is(fit(X, y, 3000 / (2 * n)), minimise(lambda rss, w, b: rss + 3000 * cp.norm1(w)))
    assert 2 * n * alpha_max(X, y) == pytest.approx(2 * np.abs(X.T @ (y - y.mean())).max())


def test_mse_plus_two_penalties():
    l1, l2 = 6.0, 0.5
    expected = minimise(lambda rss, w, b: rss / n + l1 * cp.norm1(w) + l2 * cp.sum_squares(w))
    a = l1 / 2 + l2
    assert_is(fit(X, y, a, l1_ratio=l1 / (2 * a)), expected)


def test_ridge_with_a_penalised_intercept():
    expected = minimise(lambda rss, w, b: rss + 5 * (cp.square(b) + cp.sum_squares(w)))
    ours = fit_ridge(np.column_stack([np.ones(n), X]), y, 5.0, fit_intercept=False)
    assert_allclose(ours.coef, expected, rtol=1e-5)
