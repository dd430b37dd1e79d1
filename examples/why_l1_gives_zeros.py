"""An L1 budget has corners on the axes, and the error's contours tend to touch it there."""

import numpy as np
from matplotlib.figure import Figure

import fastreg

random = np.random.default_rng(0)
X = random.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 200)
y = X @ [0.5, 2.0] + 0.3 * random.standard_normal(200)


def error(coef):
    return np.mean((y - coef @ X.T) ** 2, axis=-1)


least_squares = fastreg.fit_ridge(X, y, 0.0, fit_intercept=False).coef
plane = np.stack(np.meshgrid(np.linspace(-1.5, 2.5, 150), np.linspace(-1.3, 3.7, 150)), axis=-1)
angles = np.linspace(0, 2 * np.pi, 361)
circle = np.array([np.cos(angles), np.sin(angles)])

figure = Figure(figsize=(9, 5.5), layout="constrained")
for ax, order in zip(figure.subplots(1, 2, sharey=True), (1, 2), strict=True):
    coef = fastreg.fit_constrained(X, y, 1.0, norm=f"l{order}", fit_intercept=False).coef
    levels = np.interp([0.1, 0.45, 1], [0, 1], [error(least_squares), error(coef)])
    ax.fill(*circle / np.linalg.norm(circle, order, axis=0), alpha=0.3)
    ax.contour(plane[..., 0], plane[..., 1], error(plane), levels, colors="C3")
    ax.plot(*least_squares, "+", color="C3", label="least squares")
    ax.plot(*coef, "ko", label=f"within the budget: ({coef[0]:.2f}, {coef[1]:.2f})")
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.axvline(0, color="grey", linewidth=0.5)
    ax.set(title=f"L{order} budget", xlabel="$w_1$", ylabel="$w_2$", aspect="equal")
    ax.legend(loc="upper left")
    print(f"L{order} budget: {coef}")
figure.savefig("why_l1_gives_zeros.png", dpi=150)
print("Saved why_l1_gives_zeros.png")
