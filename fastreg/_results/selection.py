"""What cross-validation and stability selection return."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_choice, as_number
from .._base.labels import NamesAttribute
from .._base.pickling import Pickled
from .._base.stored import Stored
from .._base.types import Axes, DataFrame, Floats, Integers, Names, SparseArray
from .._families.outcome import Outcome
from .._native.core import mean_and_standard_error
from .fits import Fit, OfFamily
from .paths import ElasticNetPath
from .tables import feature_table, find_target

MAXIMISED = "auc", "concordance"
SEARCH = np.dtype([("l1_ratio", "f8"), ("relax", "f8"), ("alpha", "f8"), ("score", "f8")])


def choose_alphas(score: Floats, metric: str = "deviance") -> tuple[Any, Any, Any]:
    """The places of the best mean and of the first within a standard error; and that mean."""
    mean, standard_error = mean_and_standard_error(score)
    loss = as_loss(mean, metric)
    best = loss.argmin(axis=-1, keepdims=True)
    limit = np.take_along_axis(loss + np.fmax(standard_error, 0), best, axis=-1)
    at_best = np.take_along_axis(mean, best, axis=-1)
    return best[..., 0], np.argmax(loss <= limit, axis=-1), at_best[..., 0]


def as_loss(score: Floats, metric: str) -> Floats:
    """Less is better, and NaN is worst."""
    return np.fmin(-score if metric in MAXIMISED else score, np.inf)


@dataclass(eq=False, repr=False)
class CrossValidation(OfFamily):
    """Held-out scores along a grid, and the fits to all rows at the two usual choices of alpha.

    From `cv_paths`, each attribute has a leading target axis (`held_out` a trailing one), grids
    that `max_features` cut short are padded with NaN, and `path` is None.

    Attributes
    ----------
    score : (folds, L)
        The `metric` in each fold; NaN where it is undefined, or `patience` ended the search.
    alpha_min, alpha_1se
        The alpha with the best `score_mean`, and the largest within one `score_se` of that.
    mse, mse_mean, mse_se
        The same for the squared error of the predicted mean; None for Cox.
    held_out : (n,) or (n, K)
        Each row's prediction at `alpha_min` by the folds that left it out; NaN if none did. Under
        `nested`, it is at the alpha that the other folds choose.
    r2
        The share of the null fit's held-out deviance that `held_out` explains. Unless the call was
        `nested`, it is optimistic, since alpha was chosen on the same folds.
    l1_ratio, relax, search
        The winning combination, and a record of each one's best `alpha` and `score`.
    """

    alphas: Floats
    mse: Any
    best: Fit
    best_1se: Fit
    path: ElasticNetPath | None
    score: Any = None
    metric: str = "deviance"
    held_out: Floats | None = None
    r2: Any = np.nan
    l1_ratio: Any = np.nan
    relax: Any = np.nan
    search: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        self.score = self.mse if self.score is None else self.score
        of_score: Any = mean_and_standard_error(self.score)
        of_mse: Any = of_score if self.mse is self.score else (None, None)
        if self.mse is not None and self.mse is not self.score:
            of_mse = mean_and_standard_error(self.mse)
        (self.score_mean, self.score_se), (self.mse_mean, self.mse_se) = of_score, of_mse
        self.alpha_min, self.alpha_1se = self.best.alpha, self.best_1se.alpha

    @property
    def _outcome(self) -> Outcome:  # type: ignore[override]
        return self.best._outcome

    @property
    def feature_names(self) -> Names:
        return self.best.feature_names

    @property
    def at_edge(self) -> Any:
        """Whether `alpha_min` is the grid's last, so that a smaller alpha may score better."""
        at_edge = self.alpha_min == np.nanmin(self.alphas, axis=-1)
        return at_edge if self.alphas.ndim == 2 else bool(at_edge)

    def summary(self) -> DataFrame:
        """A pandas table with a row per target, indexed by name where targets have names."""
        import pandas as pd

        alphas, mean = np.atleast_2d(self.alphas, self.score_mean)
        alpha = np.atleast_1d(self.alpha_min)
        if self.alphas.ndim == 2:
            names, n_nonzero = self.target_names, np.diff(self.best.sparse_coef.indptr)
        else:
            names, n_nonzero = None, np.atleast_2d(self.best.coef).any(axis=0).sum()
        columns = {
            "alpha": alpha,
            "l1_ratio": self.l1_ratio,
            "score": mean[np.arange(len(mean)), np.argmax(alphas == alpha[:, None], axis=1)],
            "r2": self.r2,
            "n_nonzero": n_nonzero.astype(np.int64),
            "at_edge": self.at_edge,
            "converged": self.best.converged,
        }
        return pd.DataFrame(columns, pd.Index(names or range(len(alpha)), name="target"))

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per alpha, or per target and alpha."""
        import pandas as pd

        curves = {"alpha": self.alphas}
        if self.mse is not None:
            curves |= {"mse_mean": self.mse_mean, "mse_se": self.mse_se}
        if self.score is not self.mse:
            curves |= {"score_mean": self.score_mean, "score_se": self.score_se}
        solved = np.nonzero(~np.isnan(self.alphas))
        target = {"target": solved[0]} if self.alphas.ndim == 2 else {}
        return pd.DataFrame(target | {name: curve[solved] for name, curve in curves.items()})

    def plot(self, ax: Axes | None = None, *, target: int | str = 0, x: str = "alpha") -> Axes:
        """Draw the mean score with its standard error, both choices of alpha, and the non-zeros.

        With `x` as "l1_ratio" or "relax", draw the best score of each combination instead.
        """
        from .._plot.scores import plot_cross_validation, plot_search, score_label

        alphas, mean, error = np.atleast_2d(self.alphas, self.score_mean, self.score_se)
        has_targets = self.alphas.ndim == 2
        index = find_target(target, self.target_names if has_targets else None, len(alphas))
        if as_choice(x, "x", ("alpha", "l1_ratio", "relax")) == "alpha":
            fits = [fit[index] if has_targets else fit for fit in (self.best, self.best_1se)]
            counts = {fit.alpha: int(np.atleast_2d(fit.coef).any(axis=0).sum()) for fit in fits}
            if self.path is not None:
                counts |= dict(zip(self.path.alphas, self.path.n_nonzero, strict=True))
            own = index, ~np.isnan(alphas[index])
            choices = fits[0].alpha, fits[1].alpha
            ax = plot_cross_validation(alphas[own], mean[own], error[own], choices, counts, ax)
        elif self.search is None:
            raise ValueError("this result does not record its search: cross-validate again")
        else:
            search = np.atleast_2d(self.search)[index]
            ax = plot_search(search, x, int(as_loss(search["score"], self.metric).argmin()), ax)
        ax.set_ylabel(score_label(self.metric, self._outcome.traits.is_squared_error))
        return ax

    def _header(self) -> dict[str, Any]:
        return {"kind": self._kind, "metric": self.metric}

    def _parts(self) -> dict[str, Stored]:
        path = {} if self.path is None else {"path": self.path}
        return {"best": self.best, "best_1se": self.best_1se, **path}

    def _arrays(self) -> dict[str, Any]:
        arrays = {"alphas": self.alphas, "score": self.score, "held_out": self.held_out}
        arrays["mse"] = None if self.mse is self.score else self.mse
        for name in "r2", "l1_ratio", "relax":
            arrays[name] = np.broadcast_to(np.float64(getattr(self, name)), self.alphas.shape[:-1])
        if self.search is not None:
            arrays["search"] = self.search[..., None].view(np.float64)
        return {name: array for name, array in arrays.items() if array is not None}

    def __repr__(self) -> str:
        *targets, n_folds, n_alphas = self.score.shape
        sizes = f"{n_folds} folds, {n_alphas} alphas"
        if targets:
            at_edge = np.count_nonzero(self.at_edge)
            edge = f", best at the last alpha for {at_edge}" if at_edge else ""
            return f"CrossValidation({targets[0]} targets, {sizes}{edge})"
        edge = " (the last: a smaller alpha may be better)" if self.at_edge else ""
        choices = f"alpha_min={self.alpha_min:.6g}{edge}, alpha_1se={self.alpha_1se:.6g}"
        return f"CrossValidation({sizes}, {choices})"


class Stability(Pickled):
    """`frequency[i, j]` is the share of half-samples in which column j is non-zero at alphas[i]."""

    feature_names = NamesAttribute()

    def __init__(
        self, alphas: Floats, frequency: SparseArray, feature_names: Names, sizes: tuple[float, int]
    ) -> None:
        """`sizes` are the q and p of `expected_false`."""
        self._sizes: tuple[float, int] | None = sizes
        self.alphas = alphas
        self._frequency = frequency
        self.feature_names = feature_names

    @cached_property
    def frequency(self) -> Floats:
        return np.asarray(self._frequency.toarray())

    def selected(self, threshold: float) -> Integers:
        """The numbers of the columns whose frequency reaches `threshold` at some alpha."""
        highest = self._frequency.max(axis=0).toarray().ravel()
        return np.flatnonzero(highest >= as_number(threshold, "threshold", 0, 1))

    def expected_false(self, threshold: float) -> float:
        """Meinshausen and Bühlmann's bound on the mean number of noise columns in `selected`.

        It is q² / ((2 threshold - 1) p), where a half-sample selects on average q of the p
        penalised columns anywhere on the grid. It assumes exchangeable noise columns.
        """
        threshold = as_number(threshold, "threshold", 0, 1)
        if threshold <= 0.5:
            raise ValueError(f"threshold must be above 0.5 for the bound to hold, not {threshold}")
        if self._sizes is None:
            raise ValueError("this result does not record q: run stability_selection again")
        q, p = self._sizes
        return q**2 / ((2 * threshold - 1) * max(p, 1))

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per alpha: the alpha, then a column per feature."""
        return feature_table({"alpha": self.alphas}, self.frequency, self.feature_names)

    def plot(self, ax: Axes | None = None, *, labels: int = 10) -> Axes:
        """Draw each column's frequency against alpha, and name the `labels` most stable."""
        from .._plot.paths import plot_stability

        return plot_stability(self.alphas, self.frequency, self.feature_names, ax, labels)

    def __repr__(self) -> str:
        return "Stability({} alphas, {} features)".format(*self._frequency.shape)
