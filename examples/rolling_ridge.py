"""Follow drifting coefficients with a rolling ridge, whose predictions never look ahead."""

import numpy as np
from matplotlib.figure import Figure

from fastreg.online import rolling_ridge

random = np.random.default_rng(0)
steps = np.arange(5000)
truth = np.column_stack([np.sin(steps / 600), np.where(steps < 2500, 1.5, -0.5)])
X = random.standard_normal(truth.shape)
y = np.sum(X * truth, axis=1) + 0.5 * random.standard_normal(len(X))

rolling, expanding = rolling_ridge(X, y, window=200), rolling_ridge(X, y, window=None)
for name, result in {"the last 200 rows": rolling, "all earlier rows": expanding}.items():
    print(f"Mean squared error from {name}: {np.mean((y - result.prediction)[200:] ** 2):.3f}")

figure = Figure(layout="constrained")
ax = figure.subplots()
ax.plot(truth, "k:", label=["truth", "_"])
ax.plot(rolling.coef, label=["$w_1$", "$w_2$"])
ax.set(xlabel="row", ylabel="coefficient")
ax.legend()
figure.savefig("rolling_ridge.png", dpi=150)
print("Saved rolling_ridge.png")
