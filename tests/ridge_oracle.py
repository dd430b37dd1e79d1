"""Ridge from its definition, in NumPy and in exact fractions, sharing no code with the library."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from hypothesis import strategies as st

from fastreg import Moments

from .oracle import data_sets, option_mixes

STORAGES = "dense", "sparse", "moments"
SHAPES = {"tall": (40, 7), "wide": (12, 30)}

each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
each_storage = pytest.mark.parametrize("storage", STORAGES)
each_storage_of_rows = pytest.mark.parametrize("storage", STORAGES[:2])


def call(function, problem, *arguments, storage="dense", **options):
    """`function` on a `Problem`, with those of its options that ridge has."""
    X, y, weights = problem.X, problem.y, problem.sample_weight
    if storage == "moments":
        X, y, weights = Moments.from_data(X, y, weights), None, None
    elif storage == "sparse":
        X = scipy.sparse.csr_array(X)
    if problem.penalty_factor is not None:
        options["penalty_factor"] = problem.penalty_factor
    flags = {"fit_intercept": problem.fit_intercept, "standardize": problem.standardize}
    return function(X, y, *arguments, sample_weight=weights, **flags, **options)


def total_weight(problem):
    return len(problem.y) if problem.sample_weight is None else np.sum(problem.sample_weight)


def design(problem):
    """A and b such that the weighted sum of squares, with the best intercept, is ‖b − A·w‖²."""
    return tuple(np.sqrt(total_weight(problem)) * part for part in problem.weighted)


def penalties(problem, alpha):
    return alpha * np.where(np.isinf(problem.factors), 0, problem.factors) * problem.scales**2


def objective(problem, coef, alpha):
    A, b = design(problem)
    return np.sum((b - A @ coef) ** 2) + penalties(problem, alpha) @ coef**2


def solve(problem, alpha):
    """Least squares on the rows stacked over the penalty; of least norm if no factor is given."""
    (A, b), used = design(problem), np.isfinite(problem.factors) & (problem.norms > 0)
    stacked = np.vstack([A, np.diag(np.sqrt(penalties(problem, alpha)))]) / problem.scales
    coef = np.zeros(len(used))
    coef[used] = np.linalg.lstsq(stacked[:, used], np.append(b, coef), rcond=1e-11)[0]
    return coef / problem.scales


def solve_exactly(X, y, alpha):
    """The coefficients and fitted values, with an intercept and no rounding. α must be positive."""
    A, b = (np.vectorize(Fraction, otypes=[object])(part) for part in (X, y))
    A, mean = A - A.sum(axis=0) / len(A), b.sum() / len(b)
    system = np.column_stack([A.T @ A + np.diag([Fraction(alpha)] * A.shape[1]), A.T @ b])
    for k in range(len(system)):
        row = system[k] / system[k, k]
        system -= np.outer(system[:, k], row)
        system[k] = row
    return system[:, -1].astype(float), (A @ system[:, -1] + mean).astype(float)


def refit_errors(problem, alpha):
    """The leave-one-out error from a real refit for each row, with the whole data's scales."""
    X, y, shares = problem.X / problem.scales, problem.y, problem.shares
    errors = np.zeros(len(y))
    for row in np.flatnonzero(shares):
        weights = total_weight(problem) * shares * (np.arange(len(y)) != row)
        rest = problem.but(X=X, sample_weight=weights, standardize=False)
        coef = solve(rest, alpha)
        errors[row] = y[row] - X[row] @ coef - rest.intercept(coef)
    return shares @ errors**2


def assert_close(actual, expected, digits=9):
    """Agreement to so many digits of the largest value."""
    assert np.shape(actual) == np.shape(expected)
    limit = 10.0**-digits * np.max(np.abs(expected), initial=1e-3)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False)


@st.composite
def ridge_problems(draw, rows=(1, 30), columns=(1, 40), factors=False):
    problem = draw(data_sets(rows, columns))
    options = draw(option_mixes(*problem.X.shape))
    names = ["fit_intercept", "standardize", "sample_weight"] + ["penalty_factor"] * factors
    return problem.but(**{name: options[name] for name in names})
