"""Closed forms, limits and hard inputs of sparse groups, MCP and SCAD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import MCP, SCAD, SparseGroup
from fastreg._native.columns import without

from ..models import ALL_FAMILIES, STORAGES, plain_model, reaching
from ..penalised import Penalised

each_concave = pytest.mark.parametrize("penalty", [MCP(), SCAD()], ids=str)
GROUPS = np.arange(12) // 3


def orthonormal(n=64, p=12):
    """X with XᵀX = n·I, and a y whose least-squares coefficients reach every piece of a rule."""
    X = np.sqrt(n) * np.linalg.qr(np.random.default_rng(0).normal(size=(n, p)))[0]
    z = np.geomspace(0.05, 6, p) * (-1) ** np.arange(p)
    return X, X @ z, z


def thresholded(penalty, z, level):
    """Of sizes z: firm thresholding (Zhang 2010), and equation 2.8 of Fan and Li (2001)."""
    gamma, soft = penalty.gamma, np.maximum(z - level, 0)
    if isinstance(penalty, MCP):
        return np.where(z <= gamma * level, soft / (1 - 1 / gamma), z)
    middle = ((gamma - 1) * z - gamma * level) / (gamma - 2)
    return np.select([z <= 2 * level, z <= gamma * level], [soft, middle], z)


@pytest.mark.parametrize("penalty", [MCP(), MCP(1.1), SCAD(), SCAD(2.1)], ids=str)
@pytest.mark.parametrize("storage", ["columns", "csc"])
def test_orthonormal_columns_follow_the_thresholding_rules(penalty, storage):
    X, y, z = orthonormal()
    with reaching(storage):
        path = fastreg.fit_path(STORAGES[storage](X), y, penalty=penalty, fit_intercept=False)
    expected = np.sign(z) * thresholded(penalty, abs(z), path.alphas[:, None])
    assert_allclose(path.coef, expected, atol=1e-9)


@each_concave
def test_orthonormal_groups_have_their_norms_thresholded(penalty):
    X, y, z = orthonormal()
    path = fastreg.fit_path(X, y, penalty=penalty, feature_groups=GROUPS, fit_intercept=False)
    norms = np.sqrt(np.bincount(GROUPS, z**2))[GROUPS]
    expected = z / norms * thresholded(penalty, norms, np.sqrt(3) * path.alphas[:, None])
    assert_allclose(path.coef, expected, atol=1e-9)


def test_orthonormal_sparse_groups_are_thresholded_twice():
    X, y, z = orthonormal()
    fit = fastreg.fit(
        X, y, 0.3, penalty=SparseGroup(0.75), feature_groups=GROUPS, fit_intercept=False
    )
    soft = np.sign(z) * np.maximum(abs(z) - 0.3 * 0.75, 0)
    norms = np.sqrt(np.bincount(GROUPS, soft**2)).clip(1e-300)[GROUPS]
    assert_allclose(fit.coef, soft * np.maximum(1 - 0.3 * 0.25 * np.sqrt(3) / norms, 0), atol=1e-12)
    assert 0 < np.count_nonzero(fit.coef[3:6]) < 3


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_the_ends_of_each_parameter_are_the_lassos(family):
    model = plain_model(family, p=12)

    def same(ours, theirs):
        paths = [
            own.call(fastreg.fit_path, alphas=6, eps=0.05, tol=1e-13, penalty=penalty)
            for own, penalty in (ours, (theirs, None))
        ]
        assert_allclose(paths[0].alphas, paths[1].alphas, rtol=1e-10)
        assert_allclose(paths[0].coef, paths[1].coef, atol=1e-6)

    grouped = model.but(feature_groups=GROUPS)
    same((grouped, SparseGroup(0)), grouped)
    same((grouped, SparseGroup(1e-12)), grouped)
    if family != "multigaussian":  # whose plain penalty has a group for each column
        same((grouped, SparseGroup(1)), model)
        same((model, SparseGroup(0.5)), model)
    for penalty in MCP(1e12), SCAD(1e300):
        same((model, penalty), model)
        same((grouped, penalty), grouped)


@each_concave
def test_one_fit_walks_to_the_paths_optimum_unless_it_has_a_start(penalty):
    """Either of two close columns can stand for both, so there are two local optima."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 30))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    y = 3 * X[:, 0] + X[:, 2] + 0.3 * rng.normal(size=80)
    path = fastreg.fit_path(X, y, penalty=penalty, eps=0.05)
    alone = fastreg.fit(X, y, path.alphas[-1], penalty=penalty)
    assert_allclose(alone.coef, path.coef[-1], atol=1e-9)
    assert np.count_nonzero(alone.coef[:2]) == 1
    start = alone.coef[[1, 0, *range(2, 30)]]
    other = fastreg.fit(X, y, alone.alpha, penalty=penalty, coef_init=start)
    assert_array_equal(other.coef != 0, start != 0)
    assert other.converged


@each_concave
def test_a_start_keeps_its_optimum_above_alpha_max(penalty):
    """On a small scale, the least-squares fit lies where the penalty is flat."""
    X = np.random.default_rng(0).normal(size=(50, 1)) / 100
    y = 100 * X[:, 0]
    alpha = 2 * fastreg.alpha_max(X, y, penalty=penalty)
    assert not fastreg.fit(X, y, alpha, penalty=penalty).coef.any()
    assert_allclose(fastreg.fit(X, y, alpha, penalty=penalty, coef_init=[90.0]).coef, 100)


@each_concave
def test_one_of_equal_columns_enters(penalty):
    model = plain_model("gaussian")
    path = fastreg.fit_path(np.repeat(model.X, 3, axis=1), model.y, penalty=penalty)
    plain = fastreg.fit_path(model.X, model.y, penalty=penalty)
    assert_array_equal(path.n_nonzero, plain.n_nonzero)
    assert_allclose(path.coef.reshape(100, -1, 3).sum(axis=2), plain.coef, atol=1e-8)


@each_concave
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_y_may_have_any_unit(penalty, unit):
    model = plain_model("gaussian", 40, 100)
    paths = [
        fastreg.fit_path(model.X, own * model.y, penalty=penalty, eps=0.1) for own in (1, unit)
    ]
    assert_allclose(paths[1].coef / unit, paths[0].coef, atol=1e-8)


def separable(n=90, p=60):
    X = np.random.default_rng(0).normal(size=(n, p))
    return X, X[:, 0] + X[:, 1] + X[:, 2] / 2 > 0


@each_concave
def test_a_default_path_ends_before_the_classes_separate(penalty):
    X, y = separable()
    path = fastreg.fit_path(X, y, family="binomial", penalty=penalty)  # a warning would fail it
    assert 1 < len(path) < 100
    assert path.converged.all()
    assert ((path.predict(X)[:, -1] > 0.5) != y).any()
    beyond = path.alphas[-1] * path.alphas[1] / path.alphas[0]
    with pytest.warns(fastreg.ConvergenceWarning, match="no optimum.*MCP or SCAD"):
        given = fastreg.fit_path(
            X, y, family="binomial", penalty=penalty, alphas=[*path.alphas, beyond, beyond / 10]
        )
    assert_array_equal(given.converged, np.arange(len(path) + 2) < len(path))
    assert_array_equal(given.predict(X)[:, -2] > 0.5, y)


@each_concave
@pytest.mark.parametrize("options", [{}, {"patience": 5}, {"eps": 0.01}], ids=str)
def test_an_alpha_that_some_fold_did_not_reach_scores_nan(penalty, options):
    (X, y), folds = separable(), np.arange(90) % 3
    given = {"family": "binomial", "penalty": penalty}
    cv = fastreg.cv_path(X, y, cv=folds, **given, **options)
    with pytest.warns(fastreg.ConvergenceWarning, match="no optimum"):
        paths = [
            fastreg.fit_path(X[rows], y[rows], alphas=cv.alphas, **given)
            for rows in (folds != 0, folds != 1, folds != 2, folds >= 0)
        ]
    reached = np.all([path.converged for path in paths], axis=0)
    scored = np.isfinite(cv.score_mean)
    assert_array_equal(np.isfinite(cv.score), np.tile(scored, (3, 1)))
    walked = np.arange(len(scored)) < (scored.sum() if "patience" in options else np.inf)
    assert_array_equal(scored, reached & walked)
    assert cv.alpha_min in cv.alphas[reached]
    assert cv.best.converged


@pytest.mark.parametrize("penalty", [MCP(), SCAD(), SparseGroup(0.5), SparseGroup(1)], ids=str)
@pytest.mark.parametrize("levers", [(), ("newton",)], ids=str)
def test_a_wide_path_to_no_residual_converges(penalty, levers):
    model = plain_model("gaussian", 70, 240, feature_groups=np.arange(240) // 4)
    for own in model, model.but(feature_groups=None):
        problem = Penalised(own, penalty)
        with without(*levers):
            path = problem.call(fastreg.fit_path, alphas=20, eps=1e-3, tol=1e-9)
        assert path.converged.all()
        assert problem.stationarity(path[-1]) < 1e-6


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: MCP(1), ValueError, "gamma must be above 1 for MCP"),
        (lambda: MCP(-3), ValueError, "gamma must be above 1 for MCP"),
        (lambda: SCAD(2), ValueError, "gamma must be above 2 for SCAD"),
        (lambda: SCAD(np.nan), ValueError, "gamma must be finite"),
        (lambda: MCP("3"), TypeError, "gamma must be a real number"),
        (lambda: SparseGroup(1.5), ValueError, "l1_share must be finite and between 0 and 1"),
        (lambda: fastreg.fit(*separable(), 1, penalty="l1"), TypeError, "l1_ratio chooses"),
        (lambda: fastreg.cv_path(*separable(), penalty=MCP), TypeError, r"fastreg.MCP\(\)"),
    ],
)
def test_refusals(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_folds_that_separate_at_the_first_alpha_are_refused_with_remedies_that_work():
    X = np.random.default_rng(0).normal(size=(80, 6))
    given = {"X": X, "y": X[:, 0] > 0, "family": "binomial"}
    with pytest.raises(ValueError, match=r"no alpha has an optimum.*raise gamma.*l1_ratio"):
        fastreg.cv_path(**given, penalty=fastreg.MCP())
    for remedy in {"penalty": fastreg.MCP(30)}, {"penalty": fastreg.MCP(), "l1_ratio": 0.9}:
        assert fastreg.cv_path(**given, **remedy).best.coef[0] > 0
