"""The Gamma, Tweedie and negative binomial families: known answers, and hard inputs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import (
    ConvergenceWarning,
    NegativeBinomial,
    Tweedie,
    cv_path,
    fit,
    fit_path,
    fit_paths,
)

from ..models import MORE_FAMILIES, Model, plain_model
from ..paths.test_raw_data import assert_matches

AMOUNTS = ["gamma", Tweedie(1.1), Tweedie(1.5), Tweedie(1.9)]
each_family = pytest.mark.parametrize("family", MORE_FAMILIES)


def claims(family, n=600, p=8, seed=0, zeros=0.7, strength=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = np.exp(strength * (X[:, 0] - X[:, 1] / 2)) * rng.gamma(0.7, 1, n)
    if isinstance(family, NegativeBinomial):
        y = rng.poisson(3 * y) * 1.0
    return Model(family, X, y if family == "gamma" else y * (rng.random(n) >= zeros))


def assert_solved(model, **options):
    """A path, and a cold fit at its end, converge to where NumPy finds the optimum."""
    path = model.call(fit_path, alphas=8, **options)
    best = model.call(fit, path.alphas[-1], tol=1e-12)
    cold = model.call(fit, path.alphas[-1])
    null = model.objective(path[0])
    assert path.converged.all() and best.converged and cold.converged
    eta = model.link(best.coef, best.intercept)
    assert abs(model.gradient(eta).sum()) < 1e-6 * abs(model.gradient(eta)).sum()
    slopes = model.gradient(eta)[:, 0] @ model.X / best.alpha
    assert_allclose(np.where(best.coef, -np.sign(best.coef), slopes.clip(-1, 1)), slopes, atol=2e-3)
    for own in path[-1], cold:
        assert model.objective(own) - model.objective(best) <= own.gap + 1e-13 * null
        assert own.gap <= 1.001e-6 * null
    return path


def of_statsmodels(family):
    log = sm.families.links.Log()
    if family == "gamma":
        return sm.families.Gamma(log)
    if isinstance(family, Tweedie):
        return sm.families.Tweedie(log, family.power)
    return sm.families.NegativeBinomial(log, 1 / family.theta)


def assert_as_statsmodels(family, X, y, weights, offset):
    def theirs(columns):
        model = sm.GLM(y, columns, of_statsmodels(family), offset=offset, var_weights=weights)
        return model.fit(tol=1e-13, tol_criterion="params", maxiter=300)

    full, null = theirs(np.c_[np.ones(len(y)), X]), theirs(np.ones(len(y)))
    options = {"family": family, "sample_weight": weights, "offset": offset, "tol": 1e-12}
    path = fit_path(X, y, alphas=[0.0], **options)
    assert_allclose(np.r_[path.intercept, path.coef[0]], full.params, rtol=1e-4, atol=1e-6)
    assert_allclose(path.r2, 1 - full.deviance / null.deviance, rtol=1e-8)
    assert_allclose(path[0].predict(X, offset=offset), full.fittedvalues, rtol=1e-5)


@pytest.mark.parametrize("family", [*AMOUNTS, NegativeBinomial(0.2), NegativeBinomial(30)])
def test_without_a_penalty_the_fit_is_statsmodels(family):
    model, rng = claims(family), np.random.default_rng(1)
    assert_as_statsmodels(family, model.X, model.y, rng.uniform(0.1, 3, 600), rng.normal(size=600))


@each_family
def test_motor_policies_as_by_statsmodels(family, data_folder):
    table = pd.read_csv(data_folder / "belgium.csv.gz", nrows=30_000)
    table = table[table.amount > 0] if family == "gamma" else table
    X = pd.get_dummies(table[["ageph", "bm", "power", "coverage", "fuel"]], drop_first=True) * 1.0
    y, weights, offset = table.amount, table.nclaims + 0.5, np.log(table.expo)
    y = table.nclaims if isinstance(family, NegativeBinomial) else y
    assert_as_statsmodels(family, *(own.to_numpy(float) for own in (X, y, weights, offset)))


@pytest.mark.parametrize(
    ("family", "of_amounts", "expected"),
    [
        ("gamma", lambda y: y, [-0.37255821, 0.39995994, -0.15718808]),
        (Tweedie(1.5), lambda y: y * (y > 0.3), [-0.54111262, 0.44693128, -0.1745723]),
        (NegativeBinomial(2), lambda y: np.floor(3 * y), [0.37694404, 0.52042773, -0.20961874]),
    ],
)
def test_with_a_penalty_the_fit_is_glums(family, of_amounts, expected):
    """From glum 3.4.1 with gradient_tol=1e-11. Its negative binomial's theta is 1 over ours."""
    rng = np.random.default_rng(0)
    model = claims("gamma", p=4, seed=rng)
    rows = {"sample_weight": rng.uniform(0.1, 3, 600), "offset": rng.normal(size=600) / 2}
    found = fit(model.X, of_amounts(model.y), 0.1, family=family, l1_ratio=0.5, tol=1e-13, **rows)
    assert_allclose([found.intercept, *found.coef], [*expected, 0, 0], atol=2e-7)


@pytest.mark.parametrize(
    ("family", "same"),
    [
        (Tweedie(1), "poisson"),
        (Tweedie(2), "gamma"),
        (Tweedie(1 + 1e-12), "poisson"),
        (Tweedie(2 - 1e-12), "gamma"),
        (NegativeBinomial(1e9), "poisson"),
        (NegativeBinomial(1e100), "poisson"),
    ],
)
def test_the_limits_are_poisson_and_gamma(family, same):
    model = plain_model(same)
    found, expected = (
        own.call(fit_path, alphas=6, tol=1e-11) for own in (model.but(family=family), model)
    )
    assert found.family == family and found.converged.all()
    for name in "alphas", "coef", "intercept", "r2":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("family", AMOUNTS)
@pytest.mark.parametrize("unit", [1e-100, 1e-8, 1e9, 1e100])
def test_the_unit_of_y_moves_only_the_intercept_and_alpha(family, unit):
    model = claims(family, 200).but(l1_ratio=0.5)
    plain, scaled = (model.but(y=model.y * own).call(fit_path, alphas=6) for own in (1, unit))
    assert scaled.converged.all()
    assert_allclose(scaled.alphas, plain.alphas * unit ** (2 - getattr(family, "power", 2)))
    assert_allclose(scaled.coef, plain.coef, atol=1e-3)
    assert_allclose(scaled.intercept, plain.intercept + np.log(unit), atol=1e-3)


@pytest.mark.parametrize("family", [*AMOUNTS, *map(NegativeBinomial, [1e-3, 2, 1e9])])
@pytest.mark.parametrize("storage", ["rows", "csc"])
@pytest.mark.parametrize("kind", ["decades", "explained decades", "zeros", "claim", "level"])
def test_hard_amounts_converge(family, storage, kind):
    model, rng = claims(family, zeros=0.97 if kind == "zeros" else 0.5), np.random.default_rng(1)
    X, y = model.X, model.y
    if kind == "decades":
        y = 10 ** rng.uniform(-8, 9, len(y))
    if kind == "explained decades":
        y = y * 10 ** (3 * X[:, 0]).clip(-8, 9)
    if kind == "claim":
        y[y.argmax()] = 1000 * y.mean()
    if kind == "level":
        X[:, 2] = np.arange(len(y)) % 9 == 0
        y[::9] = 1e-8 if family == "gamma" else 0
    assert_solved(model.but(y=y, storage=storage))


@pytest.mark.parametrize("family", MORE_FAMILIES[1:])
def test_a_level_of_zeros_has_no_optimum_without_a_penalty(family):
    model = claims(family)
    model.X[:, 2], model.y[::9] = np.arange(600) % 9 == 0, 0
    with pytest.warns(ConvergenceWarning, match="no optimum"):
        found = model.call(fit, 0.0)
    rest = model.take(model.X[:, 2] == 0).call(fit, 0.0)
    assert found.predict(model.X[::9]).max() < 1e-6
    assert_allclose(np.delete(found.coef - rest.coef, 2), 0, atol=1e-3)


@each_family
@pytest.mark.parametrize("shape", [(400, 10), (40, 150)])
@pytest.mark.parametrize("start", [-30, 30, 1000])
def test_a_far_start_reaches_the_same_fit(family, shape, start):
    model = claims(family, *shape, zeros=0.3)
    near = model.call(fit, 0.02, tol=1e-10)
    far = model.call(fit, 0.02, coef_init=np.eye(shape[1])[0] * start)
    assert far.converged and model.objective(far) - model.objective(near) <= far.gap + 1e-13


@each_family
@pytest.mark.parametrize("unit", [1e-8, 1e9])
@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"offset": np.linspace(-9, 9, 600)}])
def test_a_null_fit_far_from_y(family, unit, options):
    model = claims(family).but(**options)
    model.X[:, -1] = 1
    path = model.but(y=model.y * unit).call(fit_path, alphas=6)
    assert path.converged.all() and path.r2[-1] > 0


@pytest.mark.filterwarnings("ignore::fastreg.ConvergenceWarning")  # the wide grid ends unpenalised
@each_family
@pytest.mark.parametrize(("unit", "l1_ratio"), [(1e-8, 1), (1, 0.5), (1e9, 0), (1e9, 1)])
@pytest.mark.parametrize("kind", ["plain", "strong", "units"])
def test_the_default_grid_holds_the_best_alpha_in_any_unit(family, unit, l1_ratio, kind):
    model = claims(family, 300, zeros=0.3, strength=4 if kind == "strong" else 0.5)
    X = model.X * (10.0 ** np.arange(-3, 5) if kind == "units" else 1)
    model = model.but(X=X, y=model.y * unit, l1_ratio=l1_ratio)
    result = model.call(cv_path, cv=4, alphas=40)
    wide = model.call(cv_path, cv=4, alphas=result.alphas[0] * np.geomspace(1e3, 1e-22, 76))
    assert_matches(result, wide, len(X))


@pytest.mark.parametrize("family", ["gamma", Tweedie(2)])
def test_gamma_refuses_zeros_in_the_rows_that_count(family):
    model = claims("gamma", 50).but(family=family)
    y = np.where(np.arange(50) == 7, 0, model.y)
    for bad in y, y - 1e-9:
        with pytest.raises(ValueError, match=r"y must be positive .* in row 7\. .*Tweedie\(1.5\)"):
            model.but(y=bad).call(fit, 0.1)
    with pytest.raises(ValueError, match="in row 7 of target 1"):
        fit_paths(model.X, np.c_[model.y, y], family=family)
    with pytest.raises(ValueError, match="offset"):
        model.but(offset=np.where(y, 0, -np.inf)).call(fit, 0.1)
    expected = model.take(y > 0).call(cv_path, cv=3, alphas=4)
    weighted = model.but(y=y, sample_weight=y > 0).call(cv_path, cv=3, alphas=4)
    omitted = model.but(y=np.where(y, y, np.nan)).call(cv_path, cv=3, alphas=4, nan_policy="omit")
    for found in weighted, omitted:
        assert_allclose(found.score, expected.score, rtol=1e-5)


@pytest.mark.parametrize("family", MORE_FAMILIES[1:])
def test_zeros_are_allowed_but_not_alone(family):
    model = claims(family, 50)
    with pytest.raises(ValueError, match="must not be negative"):
        model.but(y=model.y - 1).call(fit, 0.1)
    with pytest.raises(ValueError, match="is all zeros"):
        model.but(y=0 * model.y).call(fit, 0.1)
    idle = (model.y == 0) & (np.arange(50) < 20)
    found = model.but(offset=np.where(idle, -np.inf, 0)).call(fit, 0.1, tol=1e-12)
    assert_allclose(found.coef, model.take(~idle).call(fit, 0.1, tol=1e-12).coef, atol=1e-6)
    lone = model.but(y=np.eye(50)[0]).call(cv_path, cv=5, alphas=5)  # one fold trains on zeros
    assert np.isfinite(lone.score).all()


@each_family
def test_a_constant_y_needs_no_column(family):
    path = claims(family, 50).but(y=np.full(50, 1e5)).call(fit_path, alphas=3)
    assert_array_equal(path.coef, 0)
    assert_allclose(path.intercept, np.log(1e5))
    assert path.converged.all()
