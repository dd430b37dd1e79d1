"""From the caller's options to the checked ones that the core takes."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import (
    MAX_DIMENSION,
    as_alphas,
    as_count,
    as_factors,
    as_flag,
    as_number,
    as_vector,
    column_words,
    require_memory,
)
from .._base.labels import by_label
from .._base.penalties import as_penalty
from .._base.types import Floats, Integers, Names
from .._families.outcome import GAUSSIAN, Outcome
from .layout import Groups, Layout, as_groups, group_factors
from .options import Options

# What the solver keeps for each coefficient, zero or not.
_FLOATS_PER_COEFFICIENT = 16


class Settings(NamedTuple):
    """The checked options of a path, and what turns the core's results into the caller's terms."""

    l1_ratio: float
    alphas: int | Floats  # how many, or which in falling order
    eps: float  # 0 leaves it to the shape of the problem
    fit_intercept: bool
    standardize: bool
    relax: float
    max_features: int
    tol: float
    max_iter: int
    loss: str | None  # the core's name for it; None for squared error
    y_width: int
    outcome: Outcome
    layout: Layout
    for_selection: bool = False  # a default grid then goes on for columns of any scale
    # These four have a value for each of the core's columns: see `Layout`.
    factors: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    groups: Integers | None = None
    # These three are in X's order.
    column_factors: Floats | None = None  # with groups, each column has its group's
    feature_groups: Groups | None = None
    covariates: tuple[int, ...] = ()  # the columns whose default factor is 0

    @property
    def n_alphas(self) -> int:
        return self.alphas if isinstance(self.alphas, int) else len(self.alphas)

    @property
    def n_vectors(self) -> int:
        return self.layout.n_vectors or 1

    @property
    def order(self) -> Integers | None:
        return self.layout.order

    @property
    def may_end_early(self) -> bool:
        return self.max_features < sys.maxsize

    @property
    def has_default_grid(self) -> bool:
        return isinstance(self.alphas, int) and not (self.eps or self.may_end_early)


def make_settings(
    options: Options,
    n_features: int,
    alpha: float | None = None,
    names: Names = None,
    outcome: Outcome = GAUSSIAN,
    covariates: tuple[int, ...] = (),
) -> Settings:
    """Check the options. One `alpha`, already checked, stands in for `alphas`."""
    eps, most = options.eps, options.max_features
    if eps is not None and not as_number(eps, "eps", 0, 1) > 0:
        raise ValueError("eps must be above 0: to end a path at alpha = 0, list the alphas")
    lower = upper = factors = groups = None
    if options.bounds is not None:
        lower, upper = as_bounds(options.bounds, n_features, names)
    if options.penalty is not None:
        outcome = outcome._replace(penalty=as_penalty(options.penalty))
    family, n_vectors = outcome.traits, outcome.n_vectors
    layout = Layout(n_features, n_vectors, None)
    terms: Integers | None
    if n_vectors:
        _require_room(n_features, n_vectors)
    if options.feature_groups is None:
        if covariates or options.penalty_factor is not None:
            factors = as_factors(options.penalty_factor, n_features, names, covariates)
        terms = np.arange(n_features) if family.has_tasks else None
    else:
        groups = as_groups(options.feature_groups, n_features, names)
        terms = groups.of_column
        outcome = outcome._replace(feature_groups=groups.labels[terms])
        factors = group_factors(options.penalty_factor, groups, covariates)[terms]
    if terms is not None:
        layout, terms = _arrange(layout, terms, lower, upper, names)
    settings = Settings.__new__(  # calling the class would pack the keywords into a dict
        Settings,
        l1_ratio=as_number(options.l1_ratio, "l1_ratio", 0, 1),
        alphas=as_alphas(options.alphas) if alpha is None else np.array([alpha]),
        eps=0.0 if eps is None else eps,
        # Cox's loss ignores a constant, so centring is free, and keeps large means harmless.
        fit_intercept=as_flag(options.fit_intercept, "fit_intercept") or family.is_survival,
        standardize=as_flag(options.standardize, "standardize"),
        relax=as_number(options.relax, "relax", 0, 1),
        max_features=sys.maxsize if most is None else as_count(most, "max_features", 0),
        tol=as_number(options.tol, "tol"),
        max_iter=as_count(options.max_iter, "max_iter"),
        loss=outcome.loss,
        y_width=outcome.y_width,
        outcome=outcome,
        layout=layout,
    )
    if factors is None and lower is None and terms is None:
        return settings
    return settings._replace(
        factors=layout.to_core(factors), lower=layout.to_core(lower), upper=layout.to_core(upper),
        groups=terms, column_factors=factors, feature_groups=groups, covariates=covariates,
    )  # fmt: skip


def _arrange(
    layout: Layout, terms: Integers, lower: Floats | None, upper: Floats | None, names: Names
) -> tuple[Layout, Integers | None]:
    """Put each group's columns side by side, and label the core's. Groups of one are no groups."""
    is_shared = (np.bincount(terms) * (layout.n_vectors or 1) > 1)[terms]
    if not is_shared.any():
        return layout, None
    if lower is not None and upper is not None:
        bounded = is_shared & (np.isfinite(lower) | np.isfinite(upper))
        if bounded.any():
            raise ValueError(
                "bounds cannot be set on a group of several coefficients, "
                f"but are for {column_words(np.argmax(bounded), names)}"
            )
    if (terms[1:] < terms[:-1]).any():
        layout = layout._replace(order=np.argsort(terms, kind="stable").astype(np.int32))
    return layout, layout.to_core(terms.astype(np.int32))


def _require_room(n_features: int, n_vectors: int) -> None:
    what = f"a model of {n_features:,} columns by {n_vectors:,} classes or tasks"
    if n_features * n_vectors > MAX_DIMENSION:
        raise ValueError(f"{what} has too many coefficients; there must be fewer than 2**31")
    require_memory(_FLOATS_PER_COEFFICIENT * n_features * n_vectors, what, "use fewer of either")


def as_bounds(
    bounds: Any, n_features: int, names: Names = None
) -> tuple[Floats | None, Floats | None]:
    if bounds is None:
        return None, None
    if isinstance(bounds, Mapping):
        raise TypeError("bounds must be a pair (lower, upper), each of which may be a mapping")
    try:
        lower, upper = bounds
    except (TypeError, ValueError):
        raise TypeError("bounds must be a pair (lower, upper)") from None
    lower, upper = (
        _as_side(lower, -np.inf, n_features, names),
        _as_side(upper, np.inf, n_features, names),
    )
    valid = (lower <= 0) & (upper >= 0)
    if not valid.all():
        column = np.argmin(valid)
        raise ValueError(
            f"bounds must include 0, but are ({lower[column]}, {upper[column]}) "
            f"for {column_words(column, names)}"
        )
    return lower, upper


def _as_side(side: Any, free: float, n_features: int, names: Names) -> Floats:
    if isinstance(side, Mapping):
        side = {name: free if bound is None else bound for name, bound in side.items()}
    side = free if side is None else by_label(side, "bounds", names, free)
    return as_vector(side, "bounds", n_features, "column")
