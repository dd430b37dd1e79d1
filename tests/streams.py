"""What the tests of streams share: rows, and ridge regression by NumPy alone."""

import numpy as np


def make_rows(n, p, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)) + random.normal(size=p)
    return X, X @ random.normal(size=p) + 2 + random.normal(size=n)


def numpy_ridge(X, y, alpha=1.0, fit_intercept=True, weights=None):
    """The coefficients and intercept, as least squares on rows stacked over √α I."""
    weights = np.ones(len(y)) if weights is None else weights
    Z, p = np.column_stack([X, y]), X.shape[1]
    origin = mean = np.zeros(p + 1)
    if fit_intercept:
        origin = Z[np.argmax(weights)]
        mean = np.average(Z - origin, axis=0, weights=weights)
    Z = np.sqrt(weights)[:, None] * ((Z - origin) - mean)
    Z = np.vstack([Z, np.sqrt(alpha) * np.eye(p, p + 1)])
    coef = np.linalg.lstsq(Z[:, :p], Z[:, p], rcond=1e-12)[0]
    return coef, (origin + mean) @ np.append(-coef, 1)


def assert_same_coef(actual, expected, tolerance=1e-9):
    """Relative to the largest coefficient."""
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max() + 1e-14
