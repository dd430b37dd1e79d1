"""Open saved results. docs/files.md defines the format; keep the two in step.

What is loaded goes on to compiled code that checks nothing, so everything is checked here.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ._base import archive
from ._base.archive import Reader, require
from ._base.checks import MAX_DIMENSION
from ._base.types import File, Floats, Integers, Labels, Names
from ._data.moments import Moments
from ._families.outcome import Outcome
from ._native import core
from ._results.baseline import Baseline
from ._results.descriptions import (
    read_labels,
    read_levels,
    read_markers,
    read_outcomes,
    read_strings,
)
from ._results.fits import Fit
from ._results.paths import ElasticNetPath, ElasticNetPaths
from ._results.points import FIT_FIELDS, PATH_FIELDS, Paths, Points
from ._results.selection import SEARCH, CrossValidation

if TYPE_CHECKING:
    from .online._ridge import OnlineRidge


def load(file: File) -> Any:
    """Open what a `save` method wrote, from a path or an open binary file.

    Returns a `Fit`, `ElasticNetPath`, `ElasticNetPaths`, `CrossValidation`, `Baseline`, `Moments`
    or `online.OnlineRidge`. Nothing is unpickled. A file that is truncated, damaged, foreign or of
    a newer format raises `ValueError`.
    """
    with archive.reading(file) as reader:
        kind = reader.header.get("kind")
        known = isinstance(kind, str) and kind in _READERS
        require(known, f"its kind, {kind!r}, is unknown to this release; upgrade fastreg")
        return _READERS[str(kind)](reader)


def _read_part(reader: Reader, name: str, kind: str) -> Any:
    """One of the `_parts` of a result."""
    part = reader.part(name)
    require(part.header.get("kind") == kind, f"its part {name!r} must be a {kind}")
    return _READERS[kind](part)


def _read_fit(reader: Reader) -> Fit:
    n_features = int(_read_widths(reader, ()))
    (outcome,) = read_outcomes(reader.header, [n_features])
    if "coef" in reader:
        coef = _read_finite(reader, "coef", (n_features,), ("T", n_features))
    else:
        from scipy.sparse import csr_array

        counts = reader.array("n_nonzero", "i", ("T",))
        columns, values = _read_nonzeros(reader, counts, n_features)
        coef = csr_array((values, columns, _pointers(counts)), shape=(len(counts), n_features))
    require(coef.shape[0], "it has no targets")
    rows = coef.shape[:-1]
    require(not outcome.n_vectors or rows == (outcome.n_vectors,), "coef must have n_vectors rows")
    _require_target_names([outcome], rows)
    fields = {
        name: _read_field(reader, name, () if outcome.n_vectors and name != "intercept" else rows)
        for name in FIT_FIELDS
    }
    fields = {name: value if value.ndim else value.item() for name, value in fields.items()}
    return Fit(coef, **fields, feature_names=_read_names(reader, n_features), outcome=outcome)


def _read_blocks(
    reader: Reader, lengths: Integers | None, widths: Integers, outcomes: list[Outcome]
) -> list[Paths]:
    """Consecutive paths, or with no `lengths` one. The paths of a block have the same K."""
    counts = reader.array("n_nonzero", "i", ("L",))
    lengths = np.array([len(counts)]) if lengths is None else lengths
    _require_parts(lengths, len(counts), "lengths", "n_nonzero")
    records = np.zeros(len(counts), core.POINT)
    records["n_nonzero"] = counts
    for field in PATH_FIELDS:
        if field != "intercept":
            records[field] = _read_field(reader, field, counts.shape)
    alphas, starts = records["alpha"], _pointers(lengths)
    falls = _within_parts(alphas[1:] <= alphas[:-1], starts)
    require(falls and not np.isnan(alphas).any(), "alpha must fall along a path")
    vectors = np.broadcast_to([own.n_vectors or 1 for own in outcomes], lengths.shape)
    points = Points(records, *_read_nonzeros(reader, counts, np.repeat(widths * vectors, lengths)))
    if "variances" in reader:
        points = points._replace(variances=_read_sizes(reader, "variances", points.values.shape))
    firsts, pointers = _pointers(lengths * vectors), points.pointers()[starts]
    intercepts = _read_finite(reader, "intercept", (int(firsts[-1]),))
    blocks = []
    for first, end in pairwise([0, *(np.flatnonzero(np.diff(vectors)) + 1), len(lengths)]):
        own = points.part(slice(starts[first], starts[end]), slice(pointers[first], pointers[end]))
        table = intercepts[firsts[first] : firsts[end]].reshape(-1, vectors[first])
        own.records["intercept"] = table[:, 0]
        own = own._replace(intercepts=table if vectors[first] > 1 else None)
        blocks.append(Paths(own, lengths[first:end]))
    return blocks


def _read_path(reader: Reader) -> ElasticNetPath:
    widths = _read_widths(reader, ()).reshape(1)
    width, outcomes = int(widths[0]), read_outcomes(reader.header, widths)
    _require_target_names(outcomes, ())
    (block,) = _read_blocks(reader, None, widths, outcomes)
    return ElasticNetPath(block.points, width, _read_names(reader, width), outcomes[0])


def _read_paths(reader: Reader) -> ElasticNetPaths:
    widths = _read_widths(reader, ("T",))
    require(len(widths), "it has no paths")
    outcomes = read_outcomes(reader.header, widths)
    _require_target_names(outcomes, widths.shape)
    lengths = reader.array("lengths", "i", widths.shape).astype(np.int64)
    blocks = _read_blocks(reader, lengths, widths, outcomes)
    entries: Any = reader.header.get("feature_names")
    is_list = isinstance(entries, list) and len(entries) in (1, len(widths))
    require(is_list, "feature_names must have an entry for each path, or one for all")
    own_widths = np.split(widths, len(entries))
    names = [_as_names(*pair) for pair in zip(entries, own_widths, strict=True)]
    return ElasticNetPaths(blocks, widths, _with_labels(reader, names, own_widths), outcomes)


def _require_target_names(outcomes: list[Outcome], targets: tuple[int, ...]) -> None:
    """Names that are not those of K tasks must be those of the result's `targets`."""
    named = (own.target_names for own in outcomes if not own.n_vectors)
    fit = all(names is None or (len(names),) == targets for names in named)
    require(fit, "target_names must be a string per target")


def _read_cross_validation(reader: Reader) -> CrossValidation:
    best, best_1se = (_read_part(reader, name, "Fit") for name in ("best", "best_1se"))
    models = [(fit._coef.shape, fit.family, np.shape(fit.alpha)) for fit in (best, best_1se)]
    require(models[0] == models[1], "best and best_1se must be fits of one model")
    targets, vectors = np.shape(best.alpha), best._coef.shape[:-1]
    path = None if targets else _read_part(reader, "path", "ElasticNetPath")
    if path is not None:
        is_same = path[0]._coef.shape == best._coef.shape if len(path) else False
        require(is_same and path.family == best.family, "path and best must be of one model")
    metric: Any = reader.header.get("metric")
    require(metric in core.METRICS, f"its metric, {metric!r}, is unknown")

    alphas = reader.array("alphas", "f", (*targets, "L"))
    for fit in best, best_1se:
        is_on_grid = (alphas == np.asarray(fit.alpha)[..., None]).any(axis=-1).all()
        require(is_on_grid, "the alpha of best or best_1se is not among alphas")
    score = reader.array("score", "f", (*targets, "F", "L"))
    require(score.size, "score has no folds")
    mse = score if "mse" in best._outcome.traits.metrics else None
    if "mse" in reader:
        mse = reader.array("mse", "f", score.shape)
    held_out = reader.array("held_out", "f", ("n", *vectors)) if "held_out" in reader else None
    search = None
    if "search" in reader:
        table = reader.array("search", "f", (*targets, "C", SEARCH.itemsize // 8))
        search = table.view(SEARCH)[..., 0]
    r2, l1_ratio, relax = (reader.array(name, "f", targets) for name in ("r2", "l1_ratio", "relax"))
    if not targets:
        r2, l1_ratio, relax = r2.item(), l1_ratio.item(), relax.item()
    return CrossValidation(
        alphas, mse, best, best_1se, path, score=score, metric=metric, held_out=held_out, r2=r2,
        l1_ratio=l1_ratio, relax=relax, search=search,
    )  # fmt: skip


def _read_baseline(reader: Reader) -> Baseline:
    fit = _read_part(reader, "fit", "Fit")
    require(
        fit._outcome.traits.is_survival and not fit._has_targets, "its fit must be one Cox model"
    )
    entry = reader.header.get("strata")
    strata = None if entry is None else read_labels(entry, "strata")
    times, logs = (_read_finite(reader, name, ("E",)) for name in ("time", "log_cumulative_hazard"))
    require(len(times), "it has no event times")
    stratum = reader.array("stratum", "i", times.shape).astype(np.intp)
    is_known = stratum.min() >= 0 and stratum.max() < (1 if strata is None else len(strata))
    require(is_known and (np.diff(stratum) >= 0).all(), "stratum must count strata, in order")
    rises = (times[1:] > times[:-1]) | (np.diff(stratum) > 0)
    require(rises.all(), "time must rise within a stratum")
    centre, (first, last) = _read_finite(reader, "link", ()), _read_finite(reader, "span", (2,))
    resolution = float(_read_sizes(reader, "resolution", ()))
    return Baseline(fit, float(centre), times, stratum, logs, strata, (first, last), resolution)


def _read_moments(reader: Reader) -> Moments:
    count, weight = _read_count(reader), float(_read_sizes(reader, "weight", ()))
    require(bool(count) == bool(weight), "only one of count and weight is zero")
    xx = _read_finite(reader, "cov_xx", ("p", "p"))
    yx = _read_finite(reader, "cov_yx", ("p",), ("T", "p"))
    require(yx.size, "it has no features or no targets")
    yy = _read_sizes(reader, "var_y", yx.shape[:-1])
    excess = None
    if "excess" in reader:
        excess = np.atleast_1d(_read_sizes(reader, "excess", yy.shape))
        require((excess <= yy).all(), "excess is above var_y")
    one_target, yx, yy = yx.ndim == 1, np.atleast_2d(yx), np.atleast_1d(yy)
    origin, offset = _read_finite(reader, "mean", (2, len(xx) + len(yy)))
    _require_covariances(xx, yx, yy)
    names = _read_names(reader, len(xx))
    markers = read_markers(reader.header.get("markers"), len(xx))
    targets, labels = (
        read_strings(reader.header.get(key), len(yy), key, "target")
        for key in ("target_names", "target_labels")
    )
    targets = targets or (labels and Labels(labels))
    return Moments(
        count, weight, origin, offset, xx, yx, yy, one_target, names, markers, targets, excess
    )


def _require_covariances(xx: Floats, yx: Floats, yy: Floats) -> None:
    """Symmetry and the Cauchy-Schwarz inequality, with wide room for rounding and underflow."""
    require((xx.diagonal() >= 0).all(), "cov_xx has a negative variance")
    x_scale, y_scale = np.sqrt(xx.diagonal()) + 1e-150, np.sqrt(yy) + 1e-150
    for j, scale in enumerate(x_scale):
        possible = (np.abs(xx[j]) / 1.01 <= scale * x_scale).all()
        possible &= (np.abs(yx[:, j]) / 1.01 <= scale * y_scale).all()
        require(possible, f"a correlation of column {j} is above 1")
        symmetric = np.abs(xx[j] / 2 - xx[:, j] / 2) <= 1e-6 * scale * x_scale
        require(symmetric.all(), "cov_xx is not symmetric")


def _read_online(reader: Reader) -> OnlineRidge:
    from .online._ridge import OnlineRidge, Summary

    factor = _read_finite(reader, "factor", ("p", "p + 1"))
    p = len(factor)
    require(p and factor.shape[1] == p + 1, f"factor has shape {factor.shape}, not (p, p + 1)")
    is_triangle = (factor.diagonal() >= 0).all() and not np.tril(factor, -1).any()
    require(is_triangle, "factor must be upper triangular, with no negative diagonal")
    centre = bool(reader.array("fit_intercept", "b", ()))
    alpha, forget, weight, peak_weight = (
        float(_read_sizes(reader, name, ()))
        for name in ("alpha", "forget", "weight", "peak_weight")
    )
    count, mean = _read_count(reader), _read_finite(reader, "mean", (2, p + 1))
    require(count or not weight, "it has a weight but no rows")
    require(centre or not mean.any(), "mean must be zero without an intercept")
    stats = np.vstack([mean, _read_finite(reader, "squares", (p + 1,))])
    peaks = np.zeros((2, p + 1))
    peaks[0] = _read_sizes(reader, "peak_squares", (p + 1,))
    peaks[1, :-1] = _read_sizes(reader, "peak_pivots", (p,))
    model = OnlineRidge(p, alpha, fit_intercept=centre, forget=forget)
    model._summary = Summary(factor, stats, peaks, count, weight, peak_weight)
    model.feature_names = _read_names(reader, p)
    return model


def _read_finite(reader: Reader, name: str, *shapes: tuple[int | str, ...]) -> Any:
    array = reader.array(name, "f", *shapes)
    require(np.isfinite(array).all(), f"{name} holds NaN or infinity")
    return array


def _read_sizes(reader: Reader, name: str, shape: tuple[int, ...]) -> Floats:
    array = _read_finite(reader, name, shape)
    require((array >= 0).all(), f"{name} is negative")
    return array


def _read_count(reader: Reader) -> int:
    count = int(reader.array("count", "i", ()))
    require(0 <= count <= 2**53, "count must be between 0 and 2**53")
    return count


def _read_widths(reader: Reader, shape: tuple[str, ...]) -> Integers:
    widths = reader.array("n_features", "i", shape).astype(np.int64)
    in_range = (widths >= 1) & (widths <= MAX_DIMENSION)
    require(in_range.all(), "n_features must be positive and under 2**31")
    return widths


def _read_field(reader: Reader, name: str, shape: tuple[int, ...]) -> Any:
    if name == "intercept":
        return _read_finite(reader, name, shape)
    array = reader.array(name, PATH_FIELDS[name], shape)
    require(name not in ("alpha", "n_iter") or not (array < 0).any(), f"{name} is negative")
    return array


def _read_nonzeros(reader: Reader, counts: Integers, widths: Any) -> tuple[Any, Floats]:
    """The columns and values of solutions that have `counts` of them, out of `widths`."""
    columns = reader.array("coef_columns", "i", ("N",))
    values = _read_finite(reader, "coef_values", columns.shape)
    _require_parts(counts, len(columns), "n_nonzero", "coef_columns")
    pointers, used = _pointers(counts), counts > 0
    rises = _within_parts(columns[1:] > columns[:-1], pointers)
    require(rises, "coef_columns must rise within a solution")
    first, last = columns[pointers[:-1][used]], columns[pointers[1:][used] - 1]
    inside = (first >= 0) & (last < np.broadcast_to(widths, counts.shape)[used])
    require(inside.all(), "coef_columns points outside the features")
    return columns.astype(np.int32, copy=False), values


def _pointers(sizes: Integers) -> Integers:
    return np.concatenate(([0], np.cumsum(sizes)))


def _require_parts(sizes: Integers, total: int, name: str, whole: str) -> None:
    adds_up = (sizes >= 0).all() and sizes.sum(dtype=np.float64) == total  # integers would wrap
    require(adds_up, f"{name} does not add up to the length of {whole}")


def _within_parts(holds: Any, pointers: Integers) -> bool:
    """Whether a relation `holds` between all neighbours but those of different parts."""
    holds[pointers[(pointers > 0) & (pointers <= len(holds))] - 1] = True
    return bool(holds.all())


def _read_names(reader: Reader, n_features: int) -> Names:
    names = _as_names(reader.header.get("feature_names"), n_features)
    return _with_labels(reader, [names], [n_features])[0]


def _with_labels(reader: Reader, names: list[Names], widths: Any) -> list[Names]:
    """The names with their factors, or where there are none the labels that stood in for them."""
    entries: Any = reader.header.get("column_labels", [None] * len(names))
    is_list = isinstance(entries, list) and len(entries) == len(names)
    require(is_list, "column_labels must have an entry for each list of names")
    labels = map(_as_names, entries, widths)
    names = [own or (other and Labels(other)) for own, other in zip(names, labels, strict=True)]
    entries = reader.header.get("factors", [None] * len(names))
    is_list = isinstance(entries, list) and len(entries) == len(names)
    require(is_list, "factors must have an entry for each list of names")
    return list(map(read_levels, entries, names))


def _as_names(names: Any, widths: Any) -> Names:
    return read_strings(names, widths, "feature_names", "feature")


_READERS: dict[str, Callable[[Reader], Any]] = {
    "Fit": _read_fit,
    "ElasticNetPath": _read_path,
    "ElasticNetPaths": _read_paths,
    "CrossValidation": _read_cross_validation,
    "Baseline": _read_baseline,
    "Moments": _read_moments,
    "OnlineRidge": _read_online,
}
