"""A path of solutions, and many paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from .._base.checks import as_flag, as_number
from .._base.labels import held_names, text_names
from .._base.levels import Level, levels_by_column, require_same_levels
from .._base.pickling import register
from .._base.stored import labels_entry
from .._base.types import (
    Axes,
    Booleans,
    DataFrame,
    Floats,
    Integers,
    MatrixLike,
    Names,
    SparseArray,
)
from .._families.outcome import GAUSSIAN, Outcome
from .fits import Fit, OfFamily, Scored, point_fit, targets_fit
from .points import Paths, Points, points_arrays
from .predictions import predict
from .tables import (
    checked_index,
    column_labels,
    find_target,
    printed_rows,
    require_dense_memory,
    result_table,
)

register(Points=Points, Paths=Paths)


def _per_alpha(field: str) -> Any:
    return cached_property(lambda path: path._points.records[field].copy())


class ElasticNetPath(OfFamily, Scored):
    """The solutions along a falling grid of penalties; `path[i]` is the `Fit` at `alphas[i]`.

    With K classes or tasks, `coef` is (L, K, p), `intercept` (L, K) and `sparse_coef` (L, K·p).
    """

    alphas: Floats = _per_alpha("alpha")
    gap: Floats = _per_alpha("gap")
    converged: Booleans = _per_alpha("converged")
    n_iter: Integers = _per_alpha("n_iter")
    r2: Floats = _per_alpha("r2")

    def __init__(
        self, points: Points, n_features: int, feature_names: Names, outcome: Outcome = GAUSSIAN
    ) -> None:
        if outcome.markers is not None:
            outcome = outcome.using(np.unique(points.columns % n_features))
        self._outcome = outcome
        self._points = points
        self._n_features = n_features
        self.feature_names = feature_names

    @cached_property
    def intercept(self) -> Floats:
        return self._points.flat_intercepts().reshape(len(self), *self._vectors).copy()

    @cached_property
    def n_nonzero(self) -> Integers:
        """How many columns each point uses."""
        counts = self._points.records["n_nonzero"].copy()
        if not self._vectors:
            return counts
        owners = np.repeat(np.arange(len(self)), counts)
        used = np.unique(owners * self._n_features + self._points.columns % self._n_features)
        return np.bincount(used // self._n_features, minlength=len(self))

    @property
    def _vectors(self) -> tuple[int, ...]:
        """The axis of K vectors, if there is one."""
        return (self._outcome.n_vectors,) if self._outcome.n_vectors else ()

    @property
    def _width(self) -> int:
        return (self._outcome.n_vectors or 1) * self._n_features

    @cached_property
    def sparse_coef(self) -> SparseArray:
        """The coefficients as an (L, p) `csr_array`."""
        return self._points.sparse_coef(self._width)

    @cached_property
    def coef(self) -> Floats:
        """The coefficients as a dense (L, p) array."""
        require_dense_memory(len(self), self._width)
        records, columns, values, *_ = self._points
        coef = np.zeros((len(self), self._width))
        coef[np.repeat(np.arange(len(self)), records["n_nonzero"]), columns] = values
        return coef.reshape(len(self), *self._vectors, self._n_features)

    @cached_property
    def _pointers(self) -> Integers:
        return self._points.pointers()

    def __len__(self) -> int:
        return len(self._points.records)

    def __getitem__(self, index: int) -> Fit:
        index = checked_index(index, len(self))
        point = self._points.part(
            slice(index, index + 1), slice(*self._pointers[index : index + 2])
        )
        return point_fit(point, self._n_features, held_names(self), self._outcome)

    def __iter__(self) -> Iterator[Fit]:
        return map(self.__getitem__, range(len(self)))

    def interpolate(self, alpha: float) -> Fit:
        """The solution at `alpha`, linear between its neighbours on the grid, with a NaN gap."""
        if not len(self):
            raise ValueError("alpha cannot be interpolated on a path with no points")
        # Above a point with every coefficient zero, the solution no longer changes.
        highest = self.alphas[0] if self.n_nonzero[0] else np.inf
        alpha = as_number(alpha, "alpha", self.alphas[-1], highest)
        index = int(np.argmax(self.alphas <= alpha))
        below, above = self[index], self[max(index - 1, 0)]
        share = (alpha - below.alpha) / (above.alpha - below.alpha) if index else 0.0
        coef = below.coef + share * (above.coef - below.coef)
        intercept = below.intercept + share * (above.intercept - below.intercept)
        return Fit(coef, intercept, alpha, np.nan, False, 0, held_names(self), self._outcome)

    def predict(
        self, X: MatrixLike, *, offset: Any = None, kind: str = "response", unseen: str = "raise"
    ) -> Any:
        """As `Fit.predict`, with a last axis of penalties: (n, L), or (n, K, L) for K vectors."""
        coef, names = self.sparse_coef, held_names(self)
        if self._vectors:
            coef = coef.reshape(self.intercept.size, self._n_features).tocsr()
        intercept = self.intercept.ravel()
        return predict(X, offset, kind, coef, intercept, names, self._outcome, len(self), unseen)

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per penalty: the summaries, then a column per feature."""
        fields = "alphas", "intercept", "n_nonzero", "r2", "gap", "converged", "n_iter"
        return result_table(self, fields)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        x: str = "alpha",
        labels: int = 10,
        target: Any = None,
        norms: bool | None = None,
    ) -> Axes:
        """Draw the coefficients against `x`, "alpha" or "norm", and name the `labels` largest.

        `target` picks one class by its label, or one task by its name or position. With `norms`,
        each curve is the norm of a group, or of a column over the classes or tasks. That is the
        default where there are groups, or K vectors and no `target`.

        After `standardize=True`, each coefficient is multiplied by its column's standard deviation.
        """
        from .._plot.paths import plot_coefficients

        points, noun, of = self._points, "coefficient", ""
        if (variances := points.variances) is not None:
            values = points.values * np.sqrt(np.where(variances > 0, variances, 1.0))
            points, noun = points._replace(values=values), "standardised coefficient"
        coef = points.sparse_coef(self._width)
        if target is not None:
            vector, label = self._find_vector(target)
            coef = coef[:, vector * self._n_features : (vector + 1) * self._n_features]
            of = f" for {label}"
        has_groups = self._outcome.feature_groups is not None
        is_wide = coef.shape[1] > self._n_features
        names: Any = column_labels(self.feature_names, self._n_features)
        if not (has_groups or is_wide if norms is None else as_flag(norms, "norms")):
            if is_wide:
                raise ValueError("norms=False needs a target: a class or task to draw")
            return plot_coefficients(self.alphas, coef, names, ax, x, labels, noun + of)
        terms = np.arange(self._n_features)
        if has_groups:
            names, terms = np.unique(self._outcome.group_names, return_inverse=True)
            names = names.tolist()
        what = f"norm of a {'group' if has_groups else 'column'}'s {noun}s{of}"
        return plot_coefficients(self.alphas, _norms(coef, terms), names, ax, x, labels, what)

    def _find_vector(self, target: Any) -> tuple[int, Any]:
        """The position of a class or task, and what to call it."""
        labels = self._vector_labels
        if labels is None:
            raise ValueError(f"target needs K coefficient vectors, not {self._outcome.traits}")
        if self.classes is None:
            vector = find_target(target, self.target_names, len(labels))
            return vector, labels[vector] if self.target_names else f"task {vector}"
        if target not in (classes := labels.tolist()):
            raise KeyError(f"target must be one of the classes, not {target!r}")
        return classes.index(target), f"class {target}"

    def _arrays(self) -> dict[str, Any]:
        return points_arrays([self._points]) | {"n_features": np.int64(self._n_features)}

    def __repr__(self) -> str:
        lines = [
            f"ElasticNetPath: {len(self)} alphas, {self._n_features} features, "
            f"{self.converged.sum()} converged",
            f"{'':>5} {'alpha':>11} {'n_nonzero':>10} {'r2':>8} {'gap':>9}",
        ]
        lines += [
            f"{i:>5} {self.alphas[i]:>11.4g} {self.n_nonzero[i]:>10} {self.r2[i]:>8.4f} "
            f"{self.gap[i]:>9.1e}"
            for i in printed_rows(len(self))
        ]
        return "\n".join(lines)


class ElasticNetPaths(OfFamily, Sequence[ElasticNetPath]):
    """Many paths, stored flat: a path becomes an object only when it is indexed."""

    def __init__(
        self,
        blocks: list[Paths],
        n_features: Integers,
        names: Sequence[Names],
        outcomes: Sequence[Outcome] = (GAUSSIAN,),
    ) -> None:
        """`n_features` has an entry per path; the others too, or one entry for all of them."""
        if any(own.markers is not None for own in outcomes):
            outcomes = _with_used_markers(outcomes, blocks, n_features)
        self._outcomes = outcomes
        self._outcome = _shared(outcomes)
        # The blocks stay as the threads wrote them: joining them would double the peak memory.
        self._blocks = blocks
        self._block_starts = np.cumsum([0] + [len(block.lengths) for block in blocks])
        self._offsets: dict[int, tuple[Integers, Integers]] = {}
        self._n_features = n_features
        self._names = names
        self.lengths: Integers = np.concatenate([block.lengths for block in blocks])

    @cached_property
    def alphas(self) -> Floats:
        """Each path's grid as a row, padded with NaN."""
        alphas = np.full((len(self), self.lengths.max()), np.nan)
        alphas[np.arange(alphas.shape[1]) < self.lengths[:, None]] = self._field("alpha")
        return alphas

    def _field(self, name: str) -> Any:
        return np.concatenate([block.points.records[name] for block in self._blocks])

    @cached_property
    def converged(self) -> Booleans:
        """For each path, whether every point of it converged."""
        converged = np.ones(len(self), bool)
        missed = np.flatnonzero(~self._field("converged"))
        converged[np.searchsorted(np.cumsum(self.lengths), missed, "right")] = False
        return converged

    def point(self, index: int) -> Fit:
        """Point `index` of every path, as one `Fit` with a target axis; -1 is each one's last."""
        checked_index(index, int(self.lengths.min()))
        names, first = self._names[0], self._outcomes[0]
        if first.n_vectors:
            raise ValueError(f"point cannot join paths of {first.traits}: use paths[b][index]")
        if (
            np.ptp(self._n_features)
            or any(own != names for own in self._names)
            or any(own.has_offset != first.has_offset for own in self._outcomes)
            or (len(self._outcomes) > 1 and any(own.markers for own in self._outcomes))
            or (first.classes is not None and self.classes is None)
        ):
            raise ValueError(
                "point needs paths with the same columns, classes and use of an offset: "
                "use paths[b][index] for each"
            )
        taken = [
            points.take(np.cumsum(lengths) + index - (lengths if index >= 0 else 0))
            for points, lengths in self._blocks
        ]
        return targets_fit(Points.join(taken), int(self._n_features[0]), names, self._outcome)

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, index: int | str) -> ElasticNetPath: ...
    @overload
    def __getitem__(self, index: slice) -> list[ElasticNetPath]: ...
    def __getitem__(self, index: int | str | slice) -> ElasticNetPath | list[ElasticNetPath]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = find_target(index, self.target_names, len(self))
        block = int(np.searchsorted(self._block_starts, index, "right")) - 1
        points, lengths = self._blocks[block]
        if block not in self._offsets:
            starts = np.concatenate(([0], np.cumsum(lengths)))
            self._offsets[block] = starts, points.pointers()[starts]
        local = index - self._block_starts[block]
        records, own = (slice(*offsets[local : local + 2]) for offsets in self._offsets[block])
        outcome = self._outcomes[index % len(self._outcomes)]
        return ElasticNetPath(
            points.part(records, own),
            int(self._n_features[index]),
            self._names[index % len(self._names)],
            outcome if outcome.n_vectors else outcome._replace(target_names=None),
        )

    @property
    def levels(self) -> dict[str, tuple[Level, ...]]:
        """Each factor's levels, if all paths have the same. Otherwise ask each path."""
        for names in self._names[1:]:
            require_same_levels(self._names[0], names, "list the levels of paths")
        return levels_by_column(self._names[0])

    def _header(self) -> dict[str, Any]:
        from .descriptions import describe

        header = {"kind": self._kind, "feature_names": list(map(text_names, self._names))}
        # The problems of a batch are not targets, whatever their y was called.
        keeps_names = len(self._outcomes) == 1 or self._outcome.n_vectors
        outcomes = [o if keeps_names else o._replace(target_names=None) for o in self._outcomes]
        return header | labels_entry(self._names) | describe(outcomes)

    def _arrays(self) -> dict[str, Any]:
        return points_arrays([block.points for block in self._blocks]) | {
            "lengths": self.lengths.astype(np.int64),
            "n_features": self._n_features.astype(np.int64),
        }

    def __repr__(self) -> str:
        return f"ElasticNetPaths({len(self)} paths, {self.converged.sum()} converged)"


def _norms(coef: SparseArray, terms: Integers) -> SparseArray:
    """At each point, the norm of each term. `terms` gives that of each column, in every vector."""
    from scipy.sparse import csr_array

    entries = coef.tocoo()
    unit = np.abs(entries.data).max(initial=0) or 1.0
    places = entries.row, terms[entries.col % len(terms)]
    squares = csr_array(((entries.data / unit) ** 2, places), (coef.shape[0], terms.max() + 1))
    return unit * squares.sqrt()


def _with_used_markers(
    outcomes: Sequence[Outcome], blocks: list[Paths], widths: Integers
) -> list[Outcome]:
    if len(outcomes) == 1:
        each = [np.concatenate([np.unique(block.points.columns) for block in blocks])]
    else:
        each = [
            own
            for points, lengths in blocks
            for own in np.split(points.columns, points.pointers()[np.cumsum(lengths)[:-1]])
        ]
    return [
        own if own.markers is None else own.using(np.unique(columns % width))
        for own, columns, width in zip(outcomes, each, widths, strict=False)
    ]


def _shared(outcomes: Sequence[Outcome]) -> Outcome:
    """What holds for every path. The problems of a batch may have classes of their own."""
    first = outcomes[0]
    same = all(np.array_equal(other.classes, first.classes) for other in outcomes[1:])
    names = None if first.n_vectors or len(outcomes) > 1 else first.target_names
    return first._replace(classes=first.classes if same else None, target_names=names)
