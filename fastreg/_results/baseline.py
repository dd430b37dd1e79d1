"""The baseline hazard of a Cox model, by Breslow's or Efron's estimator, and survival curves.

At a time with d events of total weight W, the hazard is the mean over k < d of W / (R − D k / d),
where R and D sum s·exp(η) over the rows at risk and over the events. Breslow's has only k = 0.
Sums are kept as logarithms and never subtracted, so that no spread of η overflows or cancels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import as_floats, require_memory, with_levels
from .._base.labels import encode_labels, held_names
from .._base.one_row import as_one_row, is_one_row
from .._base.pairing import paired
from .._base.stored import Stored
from .._base.types import Axes, DataFrame, Floats, Integers, MatrixLike, Names
from .._data.data import check_data
from .._families.survival import Survival, are_tied, as_survival


class Baseline(Stored):
    """What turns a Cox model's relative risks into survival curves. `Fit.baseline` makes one.

    It keeps the fit and the hazard at each event time, but none of the training rows.
    """

    def __init__(
        self,
        fit: Any,
        centre: float,
        times: Floats,
        stratum: Integers,
        log_cumulative: Floats,
        strata: NDArray[Any] | None,
        span: tuple[float, float],
        resolution: float,
    ) -> None:
        self._fit, self._centre, self._strata = fit, centre, strata
        # One entry for each event time, in order, stratum after stratum. They hold at η = centre.
        self._times, self._stratum, self._log_cumulative = times, stratum, log_cumulative
        self._span, self._resolution = span, resolution  # see `are_tied`

    @property
    def feature_names(self) -> Names:
        return self._fit.feature_names

    def survival(
        self,
        X: MatrixLike,
        times: Any,
        strata: Any = None,
        offset: Any = None,
        *,
        unseen: str = "raise",
    ) -> Floats:
        """The probability that each row lasts beyond each of `times`, of shape (n, len(times)).

        `strata` is a label for each row, or one for all. A curve is flat after its last event.
        """
        times = np.atleast_1d(as_floats(times, "times"))
        if times.ndim != 1 or np.isnan(times).any():
            raise ValueError("times must be a sequence of numbers, with none missing")
        if is_one_row(X):
            return self.survival(as_one_row(X), times, strata, offset, unseen=unseen)[0]
        return self._curves(*self._rows(X, strata, offset, unseen), times)

    def to_frame(self) -> DataFrame:
        """A pandas table with a row per event time, and a `stratum` where there are strata.

        `cumulative_hazard` and `survival` hold where η is `link`, the training rows' mean. At any
        other η, survival is `survival ** exp(η - link)`.
        """
        import pandas as pd

        strata = {} if self._strata is None else {"stratum": self._strata[self._stratum]}
        with np.errstate(over="ignore"):
            hazard = np.exp(self._log_cumulative)
        curve = {"time": self._times, "cumulative_hazard": hazard, "survival": np.exp(-hazard)}
        return pd.DataFrame({**strata, **curve, "link": self._centre})

    def plot(
        self,
        X: MatrixLike = None,
        ax: Axes | None = None,
        *,
        strata: Any = None,
        offset: Any = None,
        labels: int = 10,
    ) -> Axes:
        """Draw the survival curve of each row of X, and name the first `labels` by its index.

        Without X, draw each stratum's curve at the training rows' mean η.
        """
        from .._plot.survival import plot_survival

        codes: Integers
        if X is None:
            if strata is not None or offset is not None:
                raise ValueError("strata and offset describe the rows of X, which is missing")
            names: Any = ["baseline"] if self._strata is None else self._strata
            eta, codes = np.zeros(len(names)), np.arange(len(names))
        else:
            X = as_one_row(X) if is_one_row(X) else X
            eta, codes = self._rows(X, strata, offset)
            names = X.index if hasattr(X, "iloc") else [f"row {i}" for i in range(len(eta))]
        times = np.unique(np.concatenate([self._span, self._times[np.isin(self._stratum, codes)]]))
        times = np.concatenate([times[:1], times])
        curves = self._curves(eta, codes, times)
        curves[:, 0] = 1
        return plot_survival(times, curves, list(map(str, names)), ax, labels)

    def _rows(
        self, X: MatrixLike, strata: Any, offset: Any, unseen: str = "raise"
    ) -> tuple[Floats, Integers]:
        """Each row's centred η, and the number of its stratum."""
        X, strata, offset = paired({"X": X, "strata": strata, "offset": offset})
        eta = self._fit.predict(X, offset=offset, kind="link", unseen=unseen) - self._centre
        if self._strata is None:
            if strata is not None:
                raise ValueError("strata cannot be given, since the training rows had none")
            return eta, np.zeros(len(eta), np.intp)
        if strata is None:
            raise ValueError("strata is required, since the training rows had them")
        is_one = isinstance(strata, str | bytes) or not np.iterable(strata)
        labels, codes = encode_labels([strata] * len(eta) if is_one else strata, "strata", len(eta))
        numbers = {label: number for number, label in enumerate(self._strata)}
        if unknown := [str(label) for label in labels if label not in numbers]:
            raise ValueError(f"strata holds {unknown[0]!r}, which no training row had")
        return eta, np.array([numbers[label] for label in labels], np.intp)[codes]

    def _curves(self, eta: Floats, strata: Integers, times: Floats) -> Floats:
        require_memory(len(eta) * len(times), "the table of survival", "use fewer rows or times")
        distinct, ranks = np.unique(self._times, return_inverse=True)
        used, own = np.unique(strata, return_inverse=True)
        keys = self._stratum * len(distinct) + ranks
        passed = np.searchsorted(distinct, times, "right")
        # A time that is tied to the next event has reached it, unless it is an event's own.
        padded = np.r_[np.nan, distinct, np.nan]
        passed += (padded[passed] != times) & are_tied(times, padded[passed + 1], self._resolution)
        wanted = used[:, None] * len(distinct) + passed
        latest = np.searchsorted(keys, wanted) - 1
        has_begun = (latest >= 0) & (self._stratum[latest] == used[:, None])
        table = np.where(has_begun, self._log_cumulative[latest], -np.inf)[own]
        table += eta[:, None]
        with np.errstate(over="ignore"):
            np.exp(table, out=table)
        return np.exp(np.negative(table, out=table), out=table)

    def _header(self) -> dict[str, Any]:
        from .descriptions import write_labels

        strata = None if self._strata is None else write_labels(self._strata, "stratum")
        return {"kind": self._kind, "strata": strata}

    def _parts(self) -> dict[str, Stored]:
        return {"fit": self._fit}

    def _arrays(self) -> dict[str, Any]:
        return {
            "time": self._times,
            "stratum": self._stratum.astype(np.int64),
            "log_cumulative_hazard": self._log_cumulative,
            "link": np.float64(self._centre),
            "span": np.array(self._span),
            "resolution": np.float64(self._resolution),
        }

    def __repr__(self) -> str:
        strata = "" if self._strata is None else f", {len(self._strata)} strata"
        return f"Baseline({len(self._times)} event times{strata})"


def estimate_baseline(fit: Any, X: MatrixLike, y: Any, sample_weight: Any, offset: Any) -> Baseline:
    given = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
    X, y, sample_weight, offset = paired(given, omits=True)
    ties = y.ties if isinstance(y, Survival) else fit._outcome.ties
    y = as_survival(y, "y")
    _require_as_fitted(fit._outcome.baseline_needs, y, sample_weight)
    matrix, _ = with_levels(X, len(fit.coef), held_names(fit)) if fit.levels else (X, None)
    data = check_data(
        matrix, y, sample_weight, family="cox", offset=offset, nan_policy="omit", compact=True
    )
    weights = np.ones(len(y)) if data.weights is None else data.weights
    rows = np.flatnonzero(weights)
    weights = weights[rows] / weights.max()
    eta = fit.predict(X, offset=data.offsets, kind="link")[rows]
    centre = np.average(eta, weights=weights)
    events, firsts, lasts = data.Y[rows].T.astype(np.intp)
    dying, log_hazard = _log_hazards(
        events == 1, firsts, lasts, weights, eta - centre, ties == "efron"
    )
    times, ends, _, resolution = y._ranked()
    stratum = y._stratum[rows[dying]]
    entry = y.time if y.start is None else y.start[np.isfinite(y.start)]
    span = np.nanmin(entry, initial=0.0), y.time[rows].max()
    return Baseline(
        fit, centre, times[ends[rows[dying]]], stratum, _accumulate_within(log_hazard, stratum),
        y._strata_labels, span, resolution,
    )  # fmt: skip


def _require_as_fitted(needs: tuple[str, ...], y: Survival, sample_weight: Any) -> None:
    if "sample_weight" in needs and sample_weight is None:
        raise ValueError("sample_weight is required, since the model was fitted with weights")
    for part in "strata", "start":
        if part in needs and getattr(y, part) is None:
            raise ValueError(
                f"y must have {part}, since the model was fitted with {part}: "
                f"pass fastreg.Survival(time, event, {part}=...)"
            )


def _log_hazards(
    events: NDArray[np.bool_],
    firsts: Integers,
    lasts: Integers,
    weights: Floats,
    eta: Floats,
    is_efron: bool,
) -> tuple[Integers, Floats]:
    """For each event time, a row that ends in an event there, and the hazard's logarithm."""
    log_risks = eta + np.log(weights)
    dying = np.flatnonzero(events)
    dying = dying[np.argsort(lasts[dying], kind="stable")]
    times, starts, counts = np.unique(lasts[dying], return_index=True, return_counts=True)
    log_at_risk = _sum_over_ranges(firsts, lasts + 1, log_risks)[times]
    terms = weights[dying]
    if is_efron:
        time = np.repeat(np.arange(len(times)), counts)
        share = np.add.reduceat(np.exp(log_risks[dying] - log_at_risk[time]), starts)
        gone = (np.arange(len(dying)) - starts[time]) * (share / counts)[time]
        terms = (np.add.reduceat(terms, starts) / counts)[time] / (1 - gone)
    return dying[starts], np.log(np.add.reduceat(terms, starts)) - log_at_risk


def _sum_over_ranges(begins: Any, ends: Any, logs: Floats) -> Floats:
    """For each place, log Σ exp(logs) over the ranges [begin, end) that hold it: a segment tree."""
    levels, size = [], ends.max()
    while (left := begins < ends).any():
        begins, ends, logs = begins[left], ends[left], logs[left]
        nodes = np.full(size, -np.inf)
        for edges, places in (begins, begins), (ends, ends - 1):
            odd = edges % 2 == 1
            np.logaddexp.at(nodes, places[odd], logs[odd])
        levels.append(nodes)
        begins, ends, size = (begins + 1) // 2, ends // 2, (size + 1) // 2
    sums = levels.pop()
    for nodes in reversed(levels):
        sums = np.logaddexp(nodes, np.repeat(sums, 2)[: len(nodes)])
    return sums


def _accumulate_within(logs: Floats, runs: Integers) -> Floats:
    """`np.logaddexp.accumulate` within each run of equal `runs`, by doubling."""
    logs, step = logs.copy(), 1
    while (same := runs[step:] == runs[:-step]).any():
        logs[step:] = np.logaddexp(logs[step:], np.where(same, logs[:-step], -np.inf))
        step *= 2
    return logs
