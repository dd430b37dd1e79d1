"""Read a model's markers from a file's header. docs/files.md defines the entry."""

from typing import Any

import numpy as np

from .._base.archive import Header, require
from .._data.markers import TOLD_BY, Markers, Site, as_sites


def read_markers(entry: Any, n_features: int) -> Markers | None:
    if entry is None:
        return None
    require(isinstance(entry, dict), "markers must be an object")
    columns, covariates = (
        _read_columns(entry, key, n_features) for key in ("columns", "covariates")
    )
    require(not np.isin(columns, covariates).any(), "a column of markers is a covariate too")
    means: Any = entry.get("means")
    are_counts = _is_list(means, float, int) and all(0 <= mean <= 2 for mean in means)
    require(are_counts and len(means) == len(columns), "markers must have a mean from 0 to 2 each")
    sites, origin = entry.get("sites"), entry.get("origin")
    if sites is not None:
        are_whole = _is_list(sites, list) and all(map(_is_site, sites)) and isinstance(origin, str)
        require(are_whole and len(sites) == len(columns), "markers must have a whole site each")
        sites = as_sites([Site(*site) for site in sites])
    return Markers(columns, np.array(means, float), covariates, sites, origin)


def _read_columns(entry: Header, key: str, n_features: int) -> Any:
    values: Any = entry.get(key)
    are_inside = _is_list(values, int) and all(0 <= value < n_features for value in values)
    rise = are_inside and values == sorted(set(values))
    require(rise, f"the {key} of markers must rise, within the features")
    return np.array(values, np.int64)


def _is_list(values: Any, *kinds: type) -> bool:
    return isinstance(values, list) and all(type(value) in kinds for value in values)


def _is_site(fields: list[Any]) -> bool:
    if list(map(type, fields)) != list(Site.__annotations__.values()):
        return False
    site = Site(*fields)
    return abs(site.position) < 2**53 and site.line >= 0 and site.told_by in TOLD_BY
