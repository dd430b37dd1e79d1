"""fastreg in benchopt's `benchmark_logreg_l1`: Σ log(1 + exp(-y·Xw)) + lmbd·‖w‖₁, y being ±1."""

import numpy as np
from benchopt import BaseSolver

import fastreg


class Solver(BaseSolver):
    name = "fastreg"
    sampling_strategy = "tolerance"
    # No `requirements`: install fastreg from a clone. The public index's package is another one.

    def set_objective(self, X, y, lmbd):
        self.X, self.y = X, y > 0
        self.alpha = lmbd / len(y)  # fastreg's loss is a mean

    def warm_up(self):
        self.run(0.1)

    def get_next(self, tol):
        # Smaller steps can give the same answer, which benchopt would take for convergence.
        return min(tol, 1) / 10

    def run(self, tol):
        if tol >= 1:  # zero is within the null objective of the optimum, and starts every curve
            self.beta = np.zeros(self.X.shape[1])
            return
        self.beta = fastreg.fit(
            self.X, self.y, self.alpha, family="binomial", fit_intercept=False, tol=tol, n_jobs=1
        ).coef

    def get_result(self):
        return {"beta": self.beta}
