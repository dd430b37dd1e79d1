"""Check the module built from refits.pyx against `fastreg.fit`."""

import numpy as np
from refits import refit_each

import fastreg

rng = np.random.default_rng(0)
X = rng.standard_normal((100, 20))
ys = X[:, :3].sum(axis=1) + rng.standard_normal((1_000, 100))
solver, ws = fastreg.Solver(X, l1_ratio=0.5), np.zeros((len(ys), 21))

with np.testing.assert_raises_regex(ValueError, "row 0 was refused"):
    refit_each(solver, np.full_like(ys, np.nan), 0.1, ws)
refit_each(solver, ys, 0.1, ws)

fits = fastreg.fit(X, ys.T, 0.1, l1_ratio=0.5)
np.testing.assert_allclose(ws, np.column_stack([fits.coef, fits.intercept]), atol=1e-4)
print(f"{len(ys):,} refits from Cython match fit")
