"""fastreg in benchopt's `benchmark_lasso`: ½‖y - Xw - b‖² + lmbd·‖w‖₁."""

import numpy as np
from benchopt import BaseSolver

import fastreg


class Solver(BaseSolver):
    name = "fastreg"
    sampling_strategy = "tolerance"
    # No `requirements`: install fastreg from a clone. The public index's package is another one.

    def set_objective(self, X, y, lmbd, fit_intercept=False):
        self.X, self.y, self.fit_intercept = X, y, fit_intercept
        self.alpha = lmbd / len(y)  # fastreg's loss is a mean

    def warm_up(self):
        self.run(0.1)

    def get_next(self, tol):
        # Smaller steps can give the same answer, which benchopt would take for convergence.
        return min(tol, 1) / 10

    def run(self, tol):
        if tol >= 1:  # zero is within the null objective of the optimum, and starts every curve
            self.beta = np.zeros(self.X.shape[1] + self.fit_intercept)
            return
        fit = fastreg.fit(
            self.X, self.y, self.alpha, fit_intercept=self.fit_intercept, tol=tol, n_jobs=1
        )
        self.beta = np.append(fit.coef, fit.intercept) if self.fit_intercept else fit.coef

    def get_result(self):
        return {"beta": self.beta}
