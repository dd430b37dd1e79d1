"""The lasso shrinks true effects and makes up for it with false ones. MCP does neither."""

import numpy as np
from matplotlib.figure import Figure

import fastreg

random = np.random.default_rng(0)
X = random.standard_normal((200, 1000))
groups, truth = np.arange(1000) // 20, np.zeros(1000)
truth[[3, 7, 11, 44, 48, 55]] = 1.5, -1, 0.8, -1.2, 1, 0.7  # in two groups of twenty
y = X @ truth + random.standard_normal(200)

choices = {
    "lasso": {},
    "MCP": {"penalty": fastreg.MCP()},
    "group lasso": {"feature_groups": groups},
    "sparse-group lasso": {"feature_groups": groups, "penalty": fastreg.SparseGroup(0.9)},
}
figure = Figure(figsize=(9, 5), layout="constrained")
axes = figure.subplots(2, 2, sharex=True, sharey=True)
for ax, (name, options) in zip(axes.flat, choices.items(), strict=True):
    coef = fastreg.cv_path(X, y, **options).best_1se.coef
    real, false = np.flatnonzero(truth), np.flatnonzero((coef != 0) & (truth == 0))
    verdict = f"{name}: {len(false)} false columns, error {np.linalg.norm(coef - truth):.2f}"
    ax.plot(real, truth[real], "o", color="grey", fillstyle="none", markersize=8, label="truth")
    for columns, colour, label in (real, "C0", "true column"), (false, "C3", "false column"):
        ax.vlines(columns, 0, coef[columns], colour)
        ax.plot(columns, coef[columns], ".", color=colour, label=label)
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set(title=verdict, xlim=(-2, 100))
    print(verdict)
axes[0, 1].legend(loc="upper right")
figure.supxlabel("column (the first 100 of 1,000)")
figure.supylabel("coefficient")
figure.savefig("penalties.png", dpi=100)
print("Saved penalties.png")
