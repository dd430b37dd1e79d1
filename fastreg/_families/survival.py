"""The Cox family, and the censored times that it takes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._base.checks import as_choice, as_floats, as_vector, naming
from .._base.dask_inputs import source_of
from .._base.labels import encode_labels
from .._base.pairing import first_index, paired
from .._base.types import Booleans, Floats, Integers, KeepsRows
from .family import Family, Reading
from .links import LOG

TIES = ("efron", "breslow")
_TIED_SHARE, _TIED_ULPS = 1e-11, 4  # of the range of the times, and of one time
_MOST_TIED_SHARE = 1e-8  # of the median time, or a long tail would tie all the early ones


class Cox(Family):
    name, loss, link, is_survival = "cox", TIES[0], LOG, True

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        survival = as_survival(y, name)
        first = np.fmin.reduce(survival.time, initial=np.inf)
        enters_late = survival.start is not None and bool((survival.start >= first).any())
        needs = ("start",) * enters_late + ("strata",) * bool(survival._stratum.any())
        return survival._risk_sets(), {"ties": survival.ties, "baseline_needs": needs}

    def defect(self, least: float, most: float) -> str | None:
        return None if most else "has no events"


class Survival(KeepsRows):
    """The `y` of `family="cox"`. A row is at risk on (start, time]; only the order of times counts.

    Times that differ only by rounding are tied.

    Parameters
    ----------
    time : array-like, (n,)
    event : array-like, (n,)
        True or 1 where the row ends in an event, and False or 0 where it is censored.
    start : array-like, (n,), optional
        When each row comes under observation. By default, before all times.
    strata : array-like, (n,), optional
        A label for each row. Each stratum has a baseline hazard of its own.
    ties : "efron" or "breslow"
    """

    def __init__(
        self, time: Any, event: Any, *, start: Any = None, strata: Any = None, ties: str = "efron"
    ) -> None:
        self.ties = as_choice(ties, "ties", TIES)
        given = {"time": time, "event": event, "start": start, "strata": strata}
        time, event, start, strata = paired(given)
        self._source = source_of(functools.partial(Survival, ties=ties), given)
        self._index: Any = first_index(time, event, start, strata)  # pandas's
        self.time = as_floats(time, "time").copy()
        if self.time.ndim != 1:
            raise ValueError(f"time must be 1-D, but its shape is {self.time.shape}")
        n_rows = len(self.time)
        events = as_vector(event, "event", n_rows, "row")
        _require((events == 0) | (events == 1) | np.isnan(events), "event must be 0 or 1", events)
        _require(~np.isinf(self.time), "time must be finite", self.time)
        if (np.abs(self.time) >= 2**53).any() and _rounds_to_ties(np.asarray(time), self.time):
            raise ValueError(
                "time has integers so large that they round to ties: subtract an origin"
            )
        self.event = events == 1
        self._missing = np.isnan(self.time) | np.isnan(events)
        self.start = None if start is None else as_vector(start, "start", n_rows, "row").copy()
        if self.start is not None:
            self._missing |= np.isnan(self.start)
            _require(~(self.start >= self.time), "start must be before time", self.start)
        self.strata, self._strata_labels = None, None
        self._stratum: Integers = np.zeros(n_rows, np.intp)
        if strata is not None:
            self._strata_labels, self._stratum = encode_labels(strata, "strata", n_rows)
            self.strata = self._strata_labels[self._stratum]

    def __len__(self) -> int:
        return len(self.time)

    @property
    def shape(self) -> tuple[int]:
        """(n,), by which scikit-learn's `train_test_split` knows to index it as an array."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> Survival:
        """Some of the rows, by a slice, a mask or their numbers."""
        if np.isscalar(rows):
            raise TypeError("a Survival takes a slice, a mask or row numbers, not one number")
        start, strata = (None if part is None else part[rows] for part in (self.start, self.strata))
        event = np.where(self._missing, np.nan, self.event)[rows]
        part = Survival(self.time[rows], event, start=start, strata=strata, ties=self.ties)
        part._source = self._source and self._source.indexed(rows)
        part._index = None if self._index is None else self._index[np.arange(len(self))[rows]]
        return part

    def _row_index(self) -> Any:
        return self._index

    def _at(self, places: Integers, index: Any) -> Survival:
        part = self[np.where(places < 0, places.max(), places)]
        part._missing |= places < 0
        part._source, part._index = None, index
        return part

    def __repr__(self) -> str:
        strata = "" if self._strata_labels is None else f", {len(self._strata_labels)} strata"
        return f"Survival({len(self)} rows, {self.event.sum()} events{strata}, ties={self.ties!r})"

    def _ranked(self) -> tuple[Floats, Integers, Integers | None, float]:
        """The distinct times, the places of the rows' ends and starts there, and the resolution."""
        given = np.array([self.time] if self.start is None else [self.time, self.start])
        given[:, self._missing] = np.nan
        times, places = np.unique(given.ravel(), return_inverse=True)
        resolution = _resolution(times[np.isfinite(times)])
        is_first = _begin_runs(times, resolution)
        ranks = (np.cumsum(is_first) - 1)[places].reshape(given.shape)
        # However short a row is, it is at risk at its own end.
        starts = None if self.start is None else np.minimum(ranks[1], ranks[0] - 1)
        return times[is_first], ranks[0], starts, resolution

    def _risk_sets(self) -> Floats:
        """For each row: its event, and the first and last event times at which it is at risk.

        Event times are numbered in order, stratum after stratum. A missing row is all NaN.
        """
        n_rows = len(self)
        times, ends, entries, _ = self._ranked()
        origins = self._stratum.astype(np.int64) * (len(times) + 1)
        stops, starts = origins + ends, origins + (-1 if entries is None else entries)
        event_times = np.unique(stops[self.event & ~self._missing])
        Y = np.empty((n_rows, 3), order="F")
        Y[:, 0] = self.event
        Y[:, 1] = np.searchsorted(event_times, starts, "right")
        Y[:, 2] = np.searchsorted(event_times, stops, "right") - 1
        Y[self._missing] = np.nan
        return Y


def are_tied(earlier: Any, later: Any, resolution: float) -> Any:
    """Whether times differ only by rounding, which whole numbers never do."""
    with np.errstate(invalid="ignore", over="ignore"):
        ulp = np.spacing(np.maximum(abs(earlier), abs(later)))
        is_near = later - earlier <= np.maximum(resolution, _TIED_ULPS * ulp)
    return is_near & ((earlier != np.floor(earlier)) | (later != np.floor(later)))


def _resolution(times: Floats) -> float:
    if not len(times):
        return 0.0
    return float(min(np.ptp(_TIED_SHARE * times), np.median(_MOST_TIED_SHARE * np.abs(times))))


def _begin_runs(times: Floats, resolution: float) -> Booleans:
    """Which of some rising times are not tied to the first time of the run before them."""
    is_first = np.ones(len(times), bool)
    is_first[1:] = ~are_tied(times[:-1], times[1:], resolution)
    if is_first.all():
        return is_first
    # Neighbours can be tied all along a chain whose ends are not.
    firsts = np.flatnonzero(is_first)
    ends, later = np.append(firsts[1:], len(times)), np.flatnonzero(~is_first)
    chains = np.searchsorted(firsts, later) - 1
    for chain in np.unique(chains[~are_tied(times[firsts[chains]], times[later], resolution)]):
        first = int(firsts[chain])
        for place in range(first + 1, ends[chain]):
            if not are_tied(times[first], times[place], resolution):
                is_first[place], first = True, place
    return is_first


def as_survival(y: Any, name: str) -> Survival:
    """A structured array has the event, then the time, unless only the other order makes sense."""
    if isinstance(y, Survival):
        return y
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if not fields:
        raise TypeError(
            f'{name} must be a fastreg.Survival for family="cox", or a structured array of event '
            f"and time, not {type(y).__name__}: pass fastreg.Survival(time, event)"
        )
    if len(fields) != 2 or "index" in fields:
        hint = ", or leave out the index with to_records(index=False)" * (
            isinstance(y, np.recarray) and (len(fields) == 3 or "index" in fields)
        )
        raise TypeError(
            f"{name} must have just two fields, an event and a time, but has "
            f"{', '.join(map(repr, fields))}: pass fastreg.Survival(time, event){hint}"
        )
    event, time = fields
    if y.dtype[event].kind != "b" and (
        y.dtype[time].kind == "b"
        or event.lower() == "time"
        or (_are_flags(y[time]) and not _are_flags(y[event]))
    ):
        event, time = time, event
    with naming(f"{name}, read as the event {event!r} and the time {time!r}"):
        return Survival(y[time], y[event])


def _are_flags(values: Any) -> bool:
    return values.dtype.kind in "iuf" and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _rounds_to_ties(given: Any, floats: Floats) -> bool:
    return given.dtype.kind in "iu" and len(np.unique(floats)) < len(np.unique(given))


def _require(holds: Booleans, rule: str, values: Floats) -> None:
    if not holds.all():
        row = np.argmin(holds)
        raise ValueError(f"{rule}, but is {values[row]:g} in row {row}")
