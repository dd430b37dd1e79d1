"""Fit many targets on one X, as when each gene's expression is regressed on the same markers."""

import time

import numpy as np

import fastreg

random = np.random.default_rng(0)
n_rows, n_markers, n_genes = 200, 1000, 200
markers = random.binomial(2, 0.3, (n_rows, n_markers)).astype(float)
effects = random.standard_normal((n_genes, n_markers))
effects *= random.random(effects.shape) < 5 / n_markers
expression = markers @ effects.T + 0.5 * random.standard_normal((n_rows, n_genes))
train, test = slice(150), slice(150, None)

start = time.perf_counter()
paths = fastreg.fit_paths(markers[train], expression[train], eps=0.05)
print(f"{paths}, at {len(paths) / (time.perf_counter() - start):,.0f} paths a second")

chosen = fastreg.cv_paths(markers[train], expression[train], eps=0.05, cv=5).best_1se
errors = expression[test] - chosen.predict(markers[test])
print(f"Cross-validation keeps {chosen.sparse_coef.nnz / n_genes:.1f} markers a gene")
print(
    f"and explains {1 - np.mean(errors**2) / expression[test].var(axis=0).mean():.0%} on new rows"
)
