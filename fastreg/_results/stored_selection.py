"""Open a saved `CrossValidation`. docs/files.md defines the format; keep the two in step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.archive import Reader, require
from .._native import core
from .selection import SEARCH, CrossValidation


def read_cross_validation(
    reader: Reader, read_part: Callable[[Reader, str, str], Any]
) -> CrossValidation:
    best, best_1se = (read_part(reader, name, "Fit") for name in ("best", "best_1se"))
    models = [(fit._coef.shape, fit.family, np.shape(fit.alpha)) for fit in (best, best_1se)]
    require(models[0] == models[1], "best and best_1se must be fits of one model")
    targets, vectors = np.shape(best.alpha), best._coef.shape[:-1]
    path = None if targets else read_part(reader, "path", "ElasticNetPath")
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
