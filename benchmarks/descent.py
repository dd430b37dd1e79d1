"""The rival for refits and windows: warm coordinate descent on a kept Gram matrix, in Numba."""

import numpy as np
from numba import njit


@njit(fastmath=True)
def descend(gram, gradient, w, l1, l2, threshold):
    """Sweep until no step gains `threshold`. `gradient` is xy - gram @ w, and stays so."""
    gain = np.inf
    while gain > threshold:
        gain = 0.0
        for j in range(len(w)):
            pull = gradient[j] + gram[j, j] * w[j]
            if w[j] or abs(pull) > l1:
                step = np.sign(pull) * max(abs(pull) - l1, 0.0) / (gram[j, j] + l2) - w[j]
                w[j] += step
                gain = max(gain, gram[j, j] * step * step)
                for k in range(len(w)):
                    gradient[k] -= step * gram[j, k]


@njit(fastmath=True)
def start_gradient(gram, xy, w, gradient):
    gradient[:] = xy
    for j in range(len(w)):
        if w[j]:
            for k in range(len(w)):
                gradient[k] -= w[j] * gram[j, k]


@njit(fastmath=True)
def refits(X, ys, alpha, l1_ratio, tol):
    n, p = X.shape
    columns = np.ascontiguousarray((X - X.sum(axis=0) / n).T)
    gram, w, gradient, coef = (
        columns @ columns.T / n,
        np.zeros(p),
        np.empty(p),
        np.empty((len(ys), p)),
    )
    for t, y in enumerate(ys):
        start_gradient(gram, columns @ y / n, w, gradient)
        descend(gram, gradient, w, alpha * l1_ratio, alpha * (1 - l1_ratio), tol)
        coef[t] = w
    return coef


@njit(fastmath=True)
def rolling(X, y, window, alpha, tol):
    """Each row enters and leaves the centred moments by a rank-one update."""
    n, p = X.shape
    x_mean, y_mean = X[:window].sum(axis=0) / window, y[:window].mean()
    centred = X[:window] - x_mean
    gram, xy = centred.T @ centred, centred.T @ y[:window]
    w, gradient, coef = np.zeros(p), np.empty(p), np.empty((n - window + 1, p))
    new, old, share = np.empty(p), np.empty(p), window / (window + 1)
    for t in range(window - 1, n):
        if t >= window:
            for j in range(p):
                new[j] = X[t, j] - x_mean[j]
                x_mean[j] += new[j] / (window + 1)
                old[j] = X[t - window, j] - x_mean[j]
                x_mean[j] -= old[j] / window
            y_new = y[t] - y_mean
            y_mean += y_new / (window + 1)
            y_old = y[t - window] - y_mean
            y_mean -= y_old / window
            for j in range(p):
                added, removed = new[j] * share, old[j] / share
                xy[j] += added * y_new - removed * y_old
                for k in range(p):
                    gram[j, k] += added * new[k] - removed * old[k]
        start_gradient(gram, xy, w, gradient)
        descend(gram, gradient, w, alpha * window, 0.0, tol * window)
        coef[t - window + 1] = w
    return coef
