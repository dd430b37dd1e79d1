"""Which rows each fold trains and tests on. Folds hold row numbers and moments, never X."""

import copy
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import as_count, as_flag
from .._base.labels import encode_labels
from .._base.tables import is_table
from .._base.threads import Scheduler
from .._base.types import Floats, Integers
from .._data.data import Data
from .._data.moments import Moments, merge
from .._paths.designs import merge_by_pairs, merge_each


class _Dealer(threading.local):
    """Making a `RandomState` takes twenty times as long as seeding one again."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)


_DEALER = _Dealer()


class Sample(NamedTuple):
    """Some of the data: their row numbers, their moments, or both."""

    rows: Integers | None
    moments: Moments | None = None


class Folds:
    """`trains` is None where the tests partition the rows, and each trains on the others.

    `used` says which of the folds that the caller gave have rows to test, and so are here.
    """

    def __init__(
        self, tests: Sequence[Any], trains: Sequence[Integers] | None = None, used: Any = None
    ) -> None:
        self.tests = tests
        self.trains = trains
        self.used = np.ones(len(tests), bool) if used is None else used
        self.whole_moments: Moments | None = None
        if trains is None and tests[0] is not None:
            rows = np.concatenate(tests)
            self._is_counted = np.zeros(rows.max() + 1, bool)
            self._is_counted[rows] = True

    def __len__(self) -> int:
        return len(self.tests)

    def use_moments(self, parts: Sequence[Moments], scheduler: Scheduler | None = None) -> None:
        """Take the moments of each test of a partition.

        Training moments are then merged from the others. Subtracting from the total instead would
        leave the rounding of a huge held-out value behind.
        """
        scheduler = scheduler or Scheduler(1)
        *levels, (self.whole_moments,) = merge_by_pairs(parts, scheduler)
        # Down the tree of sums, what a node lacks is its sibling and what its parent lacks.
        lacks: list[list[Moments]] = [[]]
        for level in reversed(levels):
            sums = merge_each(lacks, scheduler) if lacks[0] else []
            lacks = [
                [*sums[node // 2 : node // 2 + 1], *level[node ^ 1 : (node ^ 1) + 1]]
                for node in range(len(level))
            ]
        self._parts, self._others = parts, lacks
        self._levels: list[Sequence[Moments]] = []

    def split(self, fold: int) -> tuple[Sample, Sample]:
        """The training and the test sample."""
        if self.trains is not None:
            return Sample(self.trains[fold]), self.tested(fold)
        moments = None if self.whole_moments is None else merge(self._others[fold])
        return Sample(self.rows_without([fold]), moments), self.tested(fold)

    def tested(self, fold: int) -> Sample:
        return Sample(self.tests[fold], None if self.whole_moments is None else self._parts[fold])

    def rows_without(self, folds: Sequence[int]) -> Integers | None:
        """Those outside some folds of a partition; None if there are only moments."""
        if self.tests[0] is None:
            return None
        is_left = self._is_counted.copy()
        for fold in folds:
            is_left[self.tests[fold]] = False
        return is_left.nonzero()[0]

    def without(self, folds: Sequence[int]) -> Sample:
        """The sample outside some folds of a partition."""
        if self.whole_moments is None:
            return Sample(self.rows_without(folds))
        self._levels = self._levels or merge_by_pairs(self._parts, Scheduler(1))
        # In the tree of sums, it is made of the siblings of those folds' ancestors.
        parts = []
        for height, level in enumerate(self._levels):
            nodes = {fold >> height for fold in folds}
            siblings = sorted({node ^ 1 for node in nodes} - nodes)
            parts += [level[node] for node in siblings if node < len(level)]
        return Sample(self.rows_without(folds), merge(parts))

    def test_weights(self, weights: Floats | None) -> Floats:
        if self.whole_moments is not None:
            return np.array([part.weight for part in self._parts])
        totals = [len(test) if weights is None else weights[test].sum() for test in self.tests]
        return np.array(totals, float)

    def test_rows_twice(self) -> bool:
        return self.trains is not None and np.bincount(np.concatenate(self.tests)).max() > 1


class FoldPlan:
    """The caller's `cv`, checked. It gives any one target of the data the folds it has alone."""

    def __init__(self, data: Data, cv: Any, shuffle: Any, groups: Any, random_state: Any) -> None:
        n_rows, rows = len(data.Y), counted_rows(data)
        self._count = self._splitter = self._pairs = self._labels = self._groups = None
        self._seed: Any = None
        self._generator: Any = None
        if isinstance(cv, int | np.integer):
            if groups is not None:
                self._groups = _codes(groups, "groups", n_rows, rows)
            if as_flag(shuffle, "shuffle"):
                self._keep_random(random_state)
            self._count = as_count(cv, "cv", 2)
        elif isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
            raise TypeError(
                "cv must be a number of folds, a label for each row, a splitter or "
                f"(train, test) pairs, not {cv!r}"
            )
        elif are_labels(cv):
            if groups is not None:
                raise ValueError("groups cannot be used where cv is a label for each row")
            self._labels = _codes(cv, "cv", n_rows, rows)
        else:
            if groups is not None:  # a splitter sees every row, and the labels as they were given
                labels, codes = encode_labels(groups, "groups", n_rows)
                self._groups = labels[codes]
            self._splitter, self._pairs = (cv, None) if hasattr(cv, "split") else (None, list(cv))
        family = data.outcome.traits
        self.only_counts = self._count is not None and groups is None
        self._stratifies = self.only_counts and (family.has_classes or family.is_survival)
        self.depends_on_y = self._stratifies or (not family.is_plain and hasattr(cv, "split"))

    def folds(self, data: Data) -> Folds:
        """Rows of weight zero are left out, and so is a fold that tests no others."""
        rows = counted_rows(data)
        if self._labels is not None:
            tests = _rows_of_each_label(rows, self._labels[rows], int(self._labels.max()) + 1)
            used = np.array([len(test) > 0 for test in tests])
            if used.sum() < 2:
                raise ValueError("cv must have at least 2 labels among the rows that count")
            return Folds([test for test in tests if len(test)], None, used)
        if self._count is None:
            return self._given_folds(data, rows)
        groups = np.arange(len(rows))
        if self._groups is not None:
            groups = np.unique(self._groups[rows], return_inverse=True)[1]
        if self._count > (n_groups := int(groups.max()) + 1):
            what = "rows" if self._groups is None else "groups"
            raise ValueError(
                f"cv asks for {self._count} folds, but there are only {n_groups} {what}"
            )
        if self._stratifies:
            y = data.Y[rows, 0]
            strata = y if data.outcome.n_vectors else np.sign(y) + (y == 1)
            labels = _deal_by_strata(strata, self._count, self._random())
        else:
            labels = _deal(n_groups, self._count, self._random())[groups]
        return Folds(_rows_of_each_label(rows, labels, self._count))

    def _given_folds(self, data: Data, rows: Integers) -> Folds:
        given: Any = self._pairs
        if self._splitter is not None:
            is_vector = data.Y.shape[1] == 1 or data.outcome.traits.is_survival
            given = self._splitter.split(
                data.X, data.Y[:, 0] if is_vector else data.Y, self._groups
            )
        pairs = [_as_pair(pair, fold, data) for fold, pair in enumerate(given)]
        used = np.array([len(test) > 0 for _, test in pairs], bool)
        pairs = [(train, test) for train, test in pairs if len(test)]
        if not pairs:
            raise ValueError("cv has no fold with a row of positive weight to test on")
        trains, tests = zip(*pairs, strict=True)
        is_partition = _covers_once(tests, rows) and all(_covers_once(two, rows) for two in pairs)
        return Folds(tests, None if is_partition else trains, used)

    def _keep_random(self, random_state: Any) -> None:
        if isinstance(random_state, np.random.Generator | np.random.RandomState):
            self._generator, self._seed = random_state, copy.deepcopy(random_state)
        elif random_state is None:
            self._seed = int(np.random.SeedSequence().generate_state(1)[0])
        else:
            self._seed = _as_seed(random_state)

    def _random(self) -> Any:
        """In the same state each time. Only the first use advances a generator of the caller's."""
        if self._generator is not None:
            random, self._generator = self._generator, None
            return random
        if not isinstance(self._seed, int):
            return copy.deepcopy(self._seed)
        _DEALER.random.seed(self._seed)
        return _DEALER.random


def are_labels(cv: Any) -> bool:
    if isinstance(cv, list | tuple):
        return len(cv) > 0 and (np.isscalar(cv[0]) or not np.iterable(cv[0]))
    if len(getattr(cv, "shape", ())) != 1:  # Arrow's columns have no shape
        return isinstance(cv, range) or (is_table(cv) and not hasattr(cv, "shape"))
    return not (isinstance(cv, np.ndarray) and cv.dtype == object) or are_labels(list(cv[:1]))


def counted_rows(data: Data) -> Integers:
    rows = np.arange(len(data.Y), dtype=np.int32)
    return rows if data.weights is None else rows[data.weights > 0]


def as_random(random_state: Any) -> Any:
    """A seed means what it does to scikit-learn, so the same seed gives `KFold`'s folds."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return random_state
    return np.random.RandomState(None if random_state is None else _as_seed(random_state))


def _as_seed(random_state: Any) -> int:
    return as_count(random_state, "random_state", 0, 2**32 - 1)


def _codes(labels: Any, name: str, n_rows: int, rows: Integers) -> Integers:
    """Each row's place among the sorted labels of `rows`."""
    codes = np.zeros(n_rows, np.intp)
    codes[rows] = encode_labels(labels, name, n_rows, among=rows)[1]
    return codes


def _deal(count: int, n_folds: int, random: Any) -> Integers:
    """A fold for each of `count` things, with as many in each as in the next, give or take one."""
    order = np.arange(count) if random is None else random.permutation(count)
    sizes = count // n_folds + (np.arange(n_folds) < count % n_folds)
    folds = np.empty(count, np.min_scalar_type(n_folds))
    folds[order] = np.repeat(np.arange(n_folds), sizes)
    return folds


def _deal_by_strata(strata: Floats, n_folds: int, random: Any) -> Integers:
    """The same within each stratum too. A seed gives the folds of `StratifiedKFold`."""
    _, firsts, codes = np.unique(strata, return_index=True, return_inverse=True)
    members = _rows_of_each_label(np.arange(len(strata)), codes, len(firsts))
    folds, dealt = np.empty(len(strata), np.min_scalar_type(n_folds)), 0
    for stratum in np.argsort(firsts):
        own = np.sort((dealt + np.arange(len(members[stratum]))) % n_folds)
        if random is not None:
            random.shuffle(own)
        folds[members[stratum]], dealt = own, dealt + len(own)
    return folds


def _rows_of_each_label(rows: Integers, labels: Integers, count: int) -> list[Integers]:
    ordered, stops = (
        rows[np.argsort(labels, kind="stable")],
        np.bincount(labels, None, count).cumsum(),
    )
    return [ordered[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def _as_pair(pair: Any, fold: int, data: Data) -> tuple[Integers, Integers]:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise TypeError(f"cv must give (train, test) pairs, but item {fold} is not one") from None
    train, test = _as_rows(train, fold, data), _as_rows(test, fold, data)
    if len(test) and not len(train):
        raise ValueError(f"fold {fold} of cv has no row of positive weight to train on")
    return train, test


def _as_rows(index: Any, fold: int, data: Data) -> Integers:
    rows, n_rows = np.asarray(index), len(data.Y)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise TypeError(f"fold {fold} of cv must hold row numbers, or a mask of the {n_rows} rows")
    if rows.size and not 0 <= rows.min() <= rows.max() < n_rows:
        raise ValueError(f"fold {fold} of cv holds a row number outside 0 to {n_rows - 1}")
    rows = rows.astype(np.int32)
    return rows if data.weights is None else rows[data.weights[rows] > 0]


def _covers_once(parts: Sequence[Integers], rows: Integers) -> bool:
    """Whether the parts, which are drawn from `rows`, hold each of them exactly once."""
    return sum(map(len, parts)) == len(rows) and np.bincount(np.concatenate(parts)).max() == 1
