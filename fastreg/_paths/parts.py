"""Each target's own part of the data: the rows in which it is known, and its window of columns."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import naming, require_finite
from .._base.labels import by_label
from .._base.levels import FactorNames
from .._base.matrices import by_columns, is_compact, is_mapped, take_columns
from .._base.missing_calls import may_hold_marks, require_no_marks
from .._base.threads import Scheduler, split
from .._base.types import Integers, Matrix, Names
from .._data.data import Data
from .._results.points import Points
from .layout import Layout
from .problem import Problem
from .settings import Settings

_CHECKED_VALUES = 2**20  # at a time
_COPIED_VALUES = 2**23  # a larger slice of a dense X is read where it is


class Parts:
    """Nothing here is of size p for each target. `differ` says that targets share no work.

    `is_checked` says that X's values need no check, as on a worker whose client has made it.
    """

    def __init__(self, problem: Problem, columns: Any, *, is_checked: bool = False) -> None:
        self._is_checked = is_checked
        self.problem, data, settings = problem, problem.data, problem.settings
        self.differ = columns is not None or (isinstance(data, Data) and data.has_gaps)
        self.windows: list[range | Integers] | None = None
        if isinstance(data, Data):
            self.data = data._replace(X=by_columns(data.X)) if self.differ else data
        if columns is None:
            if isinstance(data, Data) and not is_checked:
                require_no_marks(data.X)
            return
        factors = settings.column_factors
        self._free = np.flatnonzero([] if factors is None else factors == 0).astype(np.int32)
        order = settings.order
        self._place = None if order is None else np.argsort(order)
        self.windows = []
        for target, window in enumerate(_as_windows(columns, problem.n_targets)):
            with self.naming(target):
                self.windows.append(_as_window(_placed(window, problem.names), problem.n_features))
                if settings.groups is not None:
                    self._require_whole_groups(target)
        X = self.data.X if isinstance(data, Data) else None
        if isinstance(X, np.ndarray) and X.dtype == np.int8 and not is_checked:
            used = self._used(range(problem.n_targets))
            parts = split(len(used), _CHECKED_VALUES // X.shape[0] + 16)
            if any(may_hold_marks(take_columns(X, used[own.start : own.stop])) for own in parts):
                require_no_marks(X)

    def naming(self, target: int) -> contextlib.AbstractContextManager[None]:
        names = self.problem.settings.outcome.target_names
        return naming(f"target {target}" + (f" ({names[target]!r})" if names else ""))

    def rows_of(self, target: int) -> Data:
        """All of X, with one target. Its missing rows have weight 0."""
        data, own = self.data, slice(target, target + 1)
        y, weights = data.Y[:, own], data.weights
        if data.has_gaps and (missing := np.isnan(y)).any():
            weights = np.where(missing[:, 0], 0.0, 1.0 if weights is None else weights)
            y = np.where(missing, 0.0, y)
        offsets = None if data.offsets is None else data.offsets[:, own]
        return data._replace(Y=y, weights=weights, offsets=offsets, has_gaps=False)

    def settings_of(self, target: int) -> Settings:
        """With a window, the layout's `order` lists the target's columns of the whole X."""
        settings = self.problem.settings
        if self.windows is None:
            return settings
        columns = self._columns_of(target)
        if not len(columns):  # the core needs a column, so it gets one that is left out
            layout, left_out = Layout(1, order=np.zeros(1, np.int32)), np.array([np.inf])
            return settings._replace(
                layout=layout, factors=left_out, lower=None, upper=None, groups=None
            )
        places = columns
        if self._place is not None:
            columns = columns[np.argsort(self._place[columns])]
            places = self._place[columns]
        by_column: Any = settings.factors, settings.lower, settings.upper, settings.groups
        factors, lower, upper, groups = (own if own is None else own[places] for own in by_column)
        if groups is not None:
            is_new = np.diff(groups, prepend=groups[0]) != 0
            groups = None if is_new[1:].all() else np.cumsum(is_new, dtype=np.int32)
        layout = Layout(len(columns), order=columns)
        return settings._replace(
            layout=layout, factors=factors, lower=lower, upper=upper, groups=groups
        )

    def problem_of(self, target: int) -> tuple[Problem, Integers | None]:
        """The target as a problem of its own, and which of X's columns that has, if not all."""
        data, settings, columns = self.rows_of(target), self.settings_of(target), None
        if self.windows is not None:
            columns = settings.order
            assert columns is not None
            data = data._replace(X=_take(data.X, columns), feature_names=None)
            settings = settings._replace(
                layout=Layout(len(columns)), column_factors=settings.factors
            )
        return Problem(data, settings, len(data.Y), data.X.shape[1], 1), columns

    def restore(self, points: Points, lengths: Integers, windows: Sequence[Any]) -> Points:
        """Consecutive targets' points, from their windows' columns to X's."""
        stops = points.pointers()[np.cumsum(lengths)]
        parts = zip(windows, np.split(points.columns, stops[:-1]), strict=True)
        points = points._replace(columns=np.concatenate([window[own] for window, own in parts]))
        return points if self._place is None else points.sorted(self.problem.n_features)

    def require_finite(self, targets: range, scheduler: Scheduler) -> None:
        """Check X before any target is solved. Of a file, only the columns in use are read."""
        if self.windows is None or self.data.has_gaps:  # then all have been, or the first will be
            return
        X = self.data.X
        if self._is_checked or is_compact(X):
            return
        if not is_mapped(X):
            self.data.require_finite()
            return
        columns = self._used(targets)

        def check(part: range) -> None:
            scheduler.poll()
            try:
                require_finite(take_columns(X, columns[part.start : part.stop]), "X")
            except ValueError:
                self.data.require_finite()  # which knows the column's own number and name
                raise

        scheduler.map(check, split(len(columns), _CHECKED_VALUES // X.shape[0] + 16))

    def _used(self, targets: range) -> Integers:
        """The columns that any of these targets reads."""
        assert self.windows is not None
        used = np.zeros(self.problem.n_features, bool)
        used[self._free] = True
        for target in targets:
            used[self.windows[target]] = True
        return np.flatnonzero(used)

    def _columns_of(self, target: int) -> Integers:
        assert self.windows is not None
        window = self.windows[target]
        if isinstance(window, range):
            window = np.arange(window.start, window.stop, window.step, dtype=np.int32)
        return np.union1d(window, self._free) if len(self._free) else window

    def _require_whole_groups(self, target: int) -> None:
        groups = self.problem.settings.feature_groups
        assert groups is not None
        own, counts = np.unique(groups.of_column[self._columns_of(target)], return_counts=True)
        if (is_cut := counts < groups.sizes[own]).any():
            cut = is_cut.argmax()
            raise ValueError(
                f"columns must hold whole feature_groups, but has {counts[cut]} of the "
                f"{groups.sizes[own[cut]]} columns of group {groups.labels.tolist()[own[cut]]!r}"
            )


def _as_windows(columns: Any, n_targets: int) -> list[Any]:
    if isinstance(columns, str) or not np.iterable(columns):
        raise TypeError(
            "columns must be a sequence or mapping with a slice or column numbers for each target, "
            f"not {type(columns).__name__}"
        )
    windows = list(columns)
    if len(windows) != n_targets:
        raise ValueError(f"Y has {n_targets} targets, but columns has {len(windows)} entries")
    return windows


def _placed(window: Any, names: Names) -> Any:
    """Names, and a mask of a frame's columns, hold for all of a factor's levels."""
    if not names or isinstance(window, slice) or np.ndim(window) != 1 or not len(window):
        return window
    if all(isinstance(own, str) for own in window):
        return by_label(dict.fromkeys(window, True), "columns", names, False)
    is_mask = isinstance(names, FactorNames) and np.asarray(window).dtype == bool
    return by_label(window, "columns", names, False) if is_mask else window


def _as_window(window: Any, n_features: int) -> range | Integers:
    """Rising, without repeats."""
    if isinstance(window, slice):
        try:
            columns = range(n_features)[window]
        except (TypeError, ValueError) as error:
            raise type(error)(f"columns has {window}, but {error}") from None
        ends = (window.start, window.stop)[:: 1 if columns.step > 0 else -1]
        if None not in ends and ends[0] < 0 <= ends[1]:
            raise ValueError(
                f"columns has {window}, whose negative end counts back from the last column: "
                "clip the window, as in slice(max(start, 0), stop)"
            )
        return columns if columns.step > 0 else columns[::-1]
    numbers = np.asarray(window)
    if numbers.dtype == bool and numbers.shape == (n_features,):
        numbers = np.flatnonzero(numbers)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise TypeError(
            f"columns must give a slice or a list of column numbers or names, not {window!r}"
        )
    if numbers.size and not 0 <= numbers.min() <= numbers.max() < n_features:
        raise ValueError(f"columns holds a number outside 0 to {n_features - 1}")
    numbers = numbers.astype(np.int32)
    return numbers if (numbers[1:] > numbers[:-1]).all() else np.unique(numbers)


def _take(X: Matrix, columns: Integers) -> Matrix:
    """Every fold reads the window, so it pays to have it in column order."""
    window = take_columns(X, columns)
    is_small = isinstance(window, np.ndarray) and window.size <= _COPIED_VALUES
    return np.asfortranarray(window) if is_small else window
