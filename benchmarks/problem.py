"""An elastic-net path problem, and the NumPy that judges any solver's answer to it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

Matrix = np.ndarray | sparse.csc_matrix


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ‖y - Xw‖²/2n + alpha·(l1_ratio·‖w‖₁ + (1 - l1_ratio)/2·‖w‖²) at each alpha."""

    X: Matrix
    y: np.ndarray
    alphas: np.ndarray
    l1_ratio: float

    @classmethod
    def on_grid(
        cls, X: Matrix, y: np.ndarray, eps: float, l1_ratio: float = 1.0, n_alphas: int = 100
    ) -> Problem:
        """Log-space the alphas down to `eps * alpha_max`, where a lone alpha also lies."""
        alpha_max = np.abs(X.T @ y).max() / (len(y) * l1_ratio)
        return cls(X, y, alpha_max * np.geomspace(eps, 1, n_alphas)[::-1], l1_ratio)

    @property
    def null_objective(self) -> float:
        return float(np.mean(self.y**2) / 2)

    def objective(self, coef: np.ndarray) -> np.ndarray:
        """The objective at each alpha, for one row of `coef` each."""
        loss = np.mean(self._residuals(coef) ** 2, axis=0) / 2
        l1, l2 = np.abs(coef).sum(axis=1), np.square(coef).sum(axis=1) / 2
        return loss + self.alphas * (self.l1_ratio * l1 + (1 - self.l1_ratio) * l2)

    def lower_bound(self, coef: np.ndarray) -> np.ndarray:
        """The dual objective at the residuals of `coef`: the optimum is never below it."""
        residuals = self._residuals(coef)
        correlations = np.abs(self.X.T @ residuals) / len(self.y)
        l1, l2 = self.alphas * self.l1_ratio, self.alphas * (1 - self.l1_ratio)
        if self.l1_ratio == 1:
            residuals *= l1 / np.maximum(l1, correlations.max(axis=0))  # into the feasible set
            conjugate = 0.0
        else:
            conjugate = np.square(np.maximum(correlations - l1, 0)).sum(axis=0) / (2 * l2)
        return np.mean(residuals * (self.y[:, None] - residuals / 2), axis=0) - conjugate

    def _residuals(self, coef: np.ndarray) -> np.ndarray:
        return self.y[:, None] - self.X @ coef.T

    def write(self, folder: Path) -> None:
        """Store each array as bare float64, column-major, which base R reads too."""
        arrays = {"y": self.y, "alphas": self.alphas, "l1_ratio": self.l1_ratio}
        if isinstance(self.X, np.ndarray):
            arrays["X"] = self.X
        else:
            arrays |= {"data": self.X.data, "indices": self.X.indices, "indptr": self.X.indptr}
        for name, array in arrays.items():
            np.asarray(array, dtype=np.float64).ravel(order="F").tofile(folder / name)

    @classmethod
    def read(cls, folder: Path) -> Problem:
        def array(name: str) -> np.ndarray:
            return np.fromfile(folder / name)

        y = array("y")
        if (folder / "X").exists():
            X = array("X").reshape((len(y), -1), order="F")
        else:
            indices, indptr = array("indices").astype(np.int32), array("indptr").astype(np.int32)
            X = sparse.csc_matrix((array("data"), indices, indptr), (len(y), len(indptr) - 1))
        return cls(X, y, array("alphas"), array("l1_ratio").item())
