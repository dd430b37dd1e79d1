"""An elastic-net path problem, and the NumPy that judges any solver's answer to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from .families import FAMILIES, Family

Matrix = np.ndarray | sparse.csc_matrix


class Model(NamedTuple):
    """What a solver must support to run a problem."""

    family: str = "gaussian"
    group_size: int = 1  # so many adjacent columns are penalised together
    cold: bool = False  # one fit from zero with no intercept, as benchopt poses it

    @property
    def name(self) -> str:
        return "cold-" * self.cold + "group-" * (self.group_size > 1) + self.family

    @property
    def has_intercept(self) -> bool:
        # For squared error y is centred, and Cox's baseline absorbs an intercept.
        return not self.cold and self.name not in ("gaussian", "cox")


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise loss(b + Xw) + alpha·√size·Σ(l1_ratio·‖g‖ + (1 - l1_ratio)/2·‖g‖²) at each alpha.

    The sum is over the groups g of w, each of `size` columns. With several tasks it spans them all.

    A solution has shape (alphas, width, p + 1): each vector w, followed by its intercept b.
    """

    X: Matrix
    y: np.ndarray
    alphas: np.ndarray
    l1_ratio: float
    model: Model

    @classmethod
    def on_grid(
        cls,
        X: Matrix,
        y: np.ndarray,
        model: Model,
        eps: float,
        l1_ratio: float,
        n_alphas: int = 100,
    ) -> Problem:
        """Log-space the alphas down to `eps * alpha_max`, where a lone alpha also lies."""
        unit = cls(X, y, np.geomspace(eps, 1, n_alphas)[::-1], l1_ratio, model)
        alpha_max = unit._correlations([unit._null_eta]).max() / unit._penalties(1.0)[0]
        return replace(unit, alphas=alpha_max * unit.alphas)

    @cached_property
    def family(self) -> Family:
        return FAMILIES[self.model.family](self.y)

    @cached_property
    def null_objective(self) -> float:
        return float(self.family.loss(self._null_eta))

    def objective(self, solution: np.ndarray) -> np.ndarray:
        """The objective at each alpha."""
        loss = np.array([self.family.loss(eta) for eta in self._etas(solution)])
        norms = self._norms(solution[..., :-1])
        l1, l2 = self._penalties(self.alphas)
        return loss + l1 * norms.sum(axis=1) + l2 * np.square(norms).sum(axis=1) / 2

    def lower_bound(self, solution: np.ndarray) -> np.ndarray:
        """The dual objective at the residuals of `solution`: the optimum is never below it."""
        etas = [self._refit_intercept(eta) for eta in self._etas(solution)]
        correlations = self._correlations(etas)
        l1, l2 = self._penalties(self.alphas)
        if self.l1_ratio == 1:
            shrink = l1 / np.maximum(l1, correlations.max(axis=1))  # into the feasible set
            conjugate = 0.0
        else:
            shrink = np.ones_like(l1)
            conjugate = np.square(np.maximum(correlations - l1[:, None], 0)).sum(axis=1) / (2 * l2)
        return np.array(list(map(self.family.dual, etas, shrink))) - conjugate

    @property
    def _null_eta(self) -> np.ndarray:
        return self._refit_intercept(np.zeros((self.family.width, len(self.y))))

    def _etas(self, solution: np.ndarray) -> np.ndarray:
        vectors = solution.reshape(-1, solution.shape[-1])
        etas = vectors[:, :-1] @ self.X.T + vectors[:, -1:]
        return np.ascontiguousarray(etas).reshape(len(solution), -1, len(self.y))

    def _refit_intercept(self, eta: np.ndarray) -> np.ndarray:
        """With an intercept, only residuals that sum to zero are feasible in the dual."""
        if not self.model.has_intercept:
            return eta

        def mean_residual(shift: np.ndarray) -> np.ndarray:
            return self.family.residual(eta + shift[:, None]).mean(axis=1)

        shift = optimize.root(mean_residual, np.zeros(len(eta)), method="lm", tol=1e-14).x
        return eta + shift[:, None]

    def _correlations(self, etas: list[np.ndarray]) -> np.ndarray:
        residuals = np.concatenate([self.family.residual(eta) for eta in etas])
        products = (residuals @ self.X).reshape(len(etas), self.family.width, -1)
        return self._norms(products) / len(self.y)

    def _norms(self, vectors: np.ndarray) -> np.ndarray:
        """For each alpha, the size of each thing that is penalised on its own."""
        groups = vectors.reshape(*vectors.shape[:2], -1, self.model.group_size)
        axes = (1, 3) if self.model.family == "multigaussian" else 3
        return np.sqrt(np.square(groups).sum(axis=axes)).reshape(len(vectors), -1)

    def _penalties(self, alphas: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the L1 and L2 terms."""
        total = alphas * np.sqrt(self.model.group_size)
        return total * self.l1_ratio, total * (1 - self.l1_ratio)

    def write(self, folder: Path) -> None:
        """Store each array as bare float64, column-major, which base R reads too."""
        (folder / "family").write_text(f"{self.model.family}\n")
        arrays = {"y": self.y, "alphas": self.alphas, "l1_ratio": self.l1_ratio}
        arrays |= {"n": len(self.y), "group_size": self.model.group_size, "cold": self.model.cold}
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

        y = array("y").reshape((int(array("n").item()), -1), order="F").squeeze()
        if (folder / "X").exists():
            X = array("X").reshape((len(y), -1), order="F")
        else:
            indices, indptr = array("indices").astype(np.int32), array("indptr").astype(np.int32)
            X = sparse.csc_matrix((array("data"), indices, indptr), (len(y), len(indptr) - 1))
        family = (folder / "family").read_text().strip()
        model = Model(family, int(array("group_size").item()), bool(array("cold").item()))
        return cls(X, y, array("alphas"), array("l1_ratio").item(), model)
