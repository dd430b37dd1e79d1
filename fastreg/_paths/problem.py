"""The one place where a caller's arguments become a checked problem."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import MAX_DIMENSION, as_choice, require_memory
from .._base.convergence import warn_unconverged
from .._base.matrices import covariate_columns
from .._base.types import MatrixLike, Names
from .._data.data import Data, check_data, require_one_target
from .._data.moments import Moments, check_moments, names_of, shape_of
from .._families.outcome import GAUSSIAN, Outcome
from .._families.table import as_family
from .._native import core
from .options import Options
from .settings import Settings, make_settings

_FLOAT, _DEFAULTS = np.dtype(np.float64), Options()


class Problem(NamedTuple):
    data: Data | Moments
    settings: Settings
    n_rows: int
    n_features: int
    n_targets: int

    @property
    def rows(self) -> Data:
        """The data of a problem that was posed with `needs_rows`."""
        assert isinstance(self.data, Data)
        return self.data

    @property
    def names(self) -> Names:
        return names_of(self.data)

    def warn(self, records: Iterable[NDArray[Any]]) -> None:
        """Warn once of the points that missed their tolerance."""
        only_moments = isinstance(self.data, Moments)
        warn_unconverged(records, self.settings.max_iter, only_moments=only_moments)


def pose(
    X: MatrixLike,
    y: Any,
    options: Options,
    *,
    plural: str | None = None,
    alpha: float | None = None,
    needs_rows: bool = False,
) -> Problem:
    """Check the data and the options against each other.

    A function of one target names as `plural` what to call for several. One `alpha`, already
    checked, stands in for `alphas`, and serves several targets too.
    """
    if plural and _is_plain(X, y, options):  # which spares a small fit a fifth of its time
        n_rows, n_features = X.shape
        rows = Data(X, y[:, None], None, None, True, GAUSSIAN, None, False)
        return Problem(rows, make_settings(options, n_features, alpha), n_rows, n_features, 1)
    if needs_rows and isinstance(X, Moments):
        raise TypeError("X must be rows, not Moments, since resampling needs them")
    y_name = "y" if plural else "Y"
    if not plural and not (family := as_family(options.family)).has_target_axis:
        raise ValueError(
            f"{family} cannot be fitted to each column of Y: "
            "use fit_path or cv_path, or fit_batch for several problems"
        )
    data: Data | Moments
    if isinstance(X, Moments):
        data, outcome = check_moments(X, y, options.sample_weight, y_name), _outcome_of(X, options)
    else:
        data = check_rows(X, y, options, y_name, in_parts=not plural)
        outcome = data.outcome
    n_rows, n_features, n_columns = shape_of(data)
    n_targets = n_columns // outcome.y_width
    if plural and (alpha is None or n_targets == 1 or not outcome.traits.has_target_axis):
        require_one_target(n_targets, plural, outcome.traits.has_classes)
        if outcome.target_names and not outcome.n_vectors:
            outcome = outcome._replace(target_names=None)
    settings = make_settings(
        options, n_features, alpha, names_of(data), outcome, covariate_columns(X)
    )
    if not needs_rows:
        require_room_for_paths(n_targets, settings, options)
    return Problem(data, settings, n_rows, n_features, n_targets)


def _is_plain(X: Any, y: Any, options: Options) -> bool:
    """Whether these are float arrays for squared error, which `check_rows` would pass unchanged."""
    return (
        type(X) is type(y) is np.ndarray
        and X.dtype == y.dtype == _FLOAT
        and options.sample_weight is options.offset is None
        and options.family is _DEFAULTS.family
        and options.nan_policy is _DEFAULTS.nan_policy
        and X.ndim == 2
        and 0 < X.size <= MAX_DIMENSION
        and y.shape == (len(X),)
        and X.flags.aligned
        and y.flags.aligned
        and core.find_unusable(y) is None
    )


def check_rows(
    X: MatrixLike, y: Any, options: Options, y_name: str = "y", *, in_parts: bool = False
) -> Data:
    return check_data(
        X, y, options.sample_weight, y_name,
        family=options.family, offset=options.offset, nan_policy=options.nan_policy, compact=True,
        in_parts=in_parts,
    )  # fmt: skip


def _outcome_of(moments: Moments, options: Options) -> Outcome:
    family = as_family(options.family)
    as_choice(options.nan_policy, "nan_policy", ("raise", "omit"))
    if options.offset is not None:
        raise ValueError("offset needs rows: with Moments, subtract it from y beforehand")
    if not family.is_squared_error:
        raise ValueError(f"{family} needs rows: Moments serve only squared error")
    n_vectors = shape_of(moments)[2] if family.has_tasks else None
    names, markers = moments.target_names, moments._markers
    return Outcome(family.name, n_vectors=n_vectors, target_names=names, markers=markers)


def require_room_for_paths(n_paths: int, settings: Settings, options: Options) -> None:
    if options.max_features is None:  # otherwise they may end at any point
        n_floats = n_paths * settings.n_alphas * core.POINT.itemsize / 8
        require_memory(n_floats, "the table of all paths' points", "use fewer alphas or targets")
