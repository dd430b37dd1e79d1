"""A few wild rows ruin the lasso, but not Huber's loss. Quantiles show how the spread changes."""

import numpy as np
from matplotlib.figure import Figure

import fastreg

random = np.random.default_rng(0)
X = random.uniform(0, 2, (400, 100))  # only the first column matters
y = 1 + 2 * X[:, 0] + (0.1 + 0.6 * X[:, 0]) * random.standard_normal(400)
y[:12] *= 100  # as if these had been recorded in the wrong unit

choices = {
    "squared error": ("gaussian", "C3", "-"),
    "Huber(1)": (fastreg.Huber(1), "C0", "-"),
    "Quantile(0.1)": (fastreg.Quantile(0.1), "C2", "--"),
    "Quantile(0.9)": (fastreg.Quantile(0.9), "C1", "--"),
}
rows = np.tile(X.mean(axis=0), (2, 1))
rows[:, 0] = 0, 2
figure = Figure(figsize=(8, 4.5), layout="constrained")
ax = figure.subplots()
ax.plot(X[:, 0], y, ".", color="grey", markersize=3)
for name, (family, colour, style) in choices.items():
    fit = fastreg.cv_path(X, y, family=family, alphas=30, eps=0.05, cv=5).best
    verdict = f"{name}: slope {fit.coef[0]:.2f}"
    ax.plot(rows[:, 0], fit.predict(rows), style, color=colour, label=verdict)
    print(verdict)
ax.set(xlabel="the first of 100 columns", ylabel="y (12 wild rows lie far above)", ylim=(-1, 18))
ax.legend(loc="upper left", ncols=2)
figure.savefig("robust.png", dpi=100)
print("Saved robust.png")
