"""One model of rows that come in chunks: squared error from moments, other losses by passes."""

from typing import Any

import numpy as np

from .._base.checks import as_flag
from .._base.convergence import warn_unconverged
from .._base.dask_names import without_rows
from .._base.penalties import Penalty, as_penalty
from .._base.threads import check_n_jobs, schedule
from .._data.data import require_one_target
from .._data.moments import Moments
from .._families.family import Family
from .._families.outcome import Outcome, target_names
from .._families.table import as_family
from .._paths.options import Options
from .._paths.problem import Problem, pose
from .._paths.settings import make_settings
from .._paths.single import solve_problem
from .._results.paths import ElasticNetPath
from .._results.selection import CrossValidation
from .._selection.folds import Folds
from .._selection.study import cross_validate, join_blocks
from .._selection.validation import as_search
from ._chunks import Chunks
from ._folds import ONE_FOLD, as_folding
from ._passes import Passes
from ._survey import fold_moments
from ._validation import validate


def moments(X: Any, y: Any, sample_weight: Any = None, *, progress: bool = False) -> Moments:
    """The `Moments` of all rows, from one read of each chunk.

    Parameters
    ----------
    X : Dask array or data frame, (n, p)
    y : Dask array, series or data frame, (n,) or (n, T)
        Where the sizes of X's chunks are known, y may be chunked in any way, or be in memory.
        Otherwise its chunks must match X's one to one.
    sample_weight : like y, (n,), optional
    progress : bool
        Show Dask's progress bar.
    """
    chunks = Chunks(X, y, Options(sample_weight=sample_weight), progress=progress)
    return fold_moments(chunks, ONE_FOLD)[0]


def fit_path(
    X: Any,
    y: Any,
    *,
    family: str | Family = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: float = 0.0,
    max_features: int | None = None,
    coef_init: Any = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ElasticNetPath:
    """`fastreg.fit_path` for chunks of rows. X, y, the weights and the offset are as for `moments`.

    Squared error reads each chunk once. The other families read it a few times, and must get the
    same rows each time.

    Parameters
    ----------
    family : str or family
        Not "multinomial" or "cox".
    n_jobs : int, optional
        The most cores that this process uses.
    progress : bool
        Show Dask's progress bar for each pass.
    """
    options = Options.of(locals())
    chunks = _checked_chunks(X, y, options, None, n_jobs, progress, coef_init)
    if as_family(family).is_squared_error:
        problem = _pose_moments(fold_moments(chunks, ONE_FOLD)[0], y, options)
        points, outcome = solve_problem(problem, coef_init, n_jobs, False), problem.settings.outcome
        return ElasticNetPath(points, chunks.n_features, chunks.names, outcome)
    with schedule(n_jobs, 0, "path", False) as scheduler:
        passes = Passes(chunks, options, ONE_FOLD, scheduler)
        (path,) = passes.solve_grid(l1_ratio, relax > 0, start=coef_init)[1]
        path = path.relaxed(relax)
        deviance = passes.score("deviance", [(None, path.coef)])[0][0] if 0 < relax < 1 else None
    warn_unconverged([path.records], max_iter)
    points = passes.points(path, deviance)
    return ElasticNetPath(points, chunks.n_features, chunks.names, passes.settings.outcome)


def cv_path(
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    random_state: Any = 0,
    metric: str = "deviance",
    patience: int | None = None,
    nested: bool = False,
    family: str | Family = "gaussian",
    l1_ratio: Any = 1.0,
    alphas: Any = 100,
    eps: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    nan_policy: str = "raise",
    penalty: Penalty | None = None,
    feature_groups: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    relax: Any = 0.0,
    max_features: int | None = None,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CrossValidation:
    """`fastreg.cv_path` for chunks of rows, as in `fit_path`. All folds share each pass.

    Parameters
    ----------
    cv : int, or a label for each row, chunked like y
        A number of folds, to which each chunk's rows are dealt at random, by class if they have
        one; or the fold of each row. The rows of `score` follow the sorted labels.
    random_state : int, Generator, RandomState or None
        The seed for a number of folds. The folds also depend on how X is chunked.
    metric : str
        Not "auc", which is no sum over rows; nor, for squared error, "mae".
    nested : bool
        Only for squared error, where it takes no further pass.
    """
    options = Options.of(locals())
    folding, search = as_folding(cv, random_state), as_search(options, metric, patience, nested)
    options = options._replace(l1_ratio=search.ratios[0], relax=0.0)
    chunks = _checked_chunks(X, y, options, folding.labels, n_jobs, progress)
    has_moments = as_family(family).is_squared_error
    if metric == "auc" or (metric == "mae" and has_moments):
        cause = "ranks all of a fold's rows" if metric == "auc" else "cannot be had from moments"
        raise ValueError(f'metric="{metric}" {cause}, so for chunks of rows use "deviance"')
    if search.nested and not has_moments:
        raise ValueError(
            f"nested=True would need a Hessian for every pair of folds in each pass, so for chunks "
            f"of rows it serves only squared error, not {as_family(family)}: use fastreg.cv_path"
        )
    with schedule(n_jobs, 0, "path", False) as scheduler:
        if not has_moments:
            problem, block = validate(Passes(chunks, options, folding, scheduler), search)
            return join_blocks(problem, metric, [block])
        parts = fold_moments(chunks, folding)
        folds = Folds([None] * len(parts))
        folds.use_moments(parts)
        problem = _pose_moments(folds.whole_moments, y, options)
        return cross_validate(problem, search, folds, scheduler)


def _checked_chunks(
    X: Any, y: Any, options: Options, labels: Any, n_jobs: Any, progress: Any, coef_init: Any = None
) -> Chunks:
    """Refuse whatever can be refused before a long pass over the rows."""
    family = as_family(options.family)
    if family.has_pieces or not (family.is_squared_error or family.has_target_axis):
        raise ValueError(
            f"{family} needs all rows in one process: use fastreg.fit_path or fastreg.cv_path"
        )
    if options.penalty is not None and not family.is_squared_error:
        raise ValueError(
            f"penalty={as_penalty(options.penalty)} with {family} needs all rows in one process: "
            "use fastreg.fit_path or fastreg.cv_path"
        )
    check_n_jobs(n_jobs)
    chunks, outcome = Chunks(X, y, options, labels, as_flag(progress, "progress")), Outcome()
    shape = without_rows(y).shape if hasattr(y, "iloc") else np.shape(y)
    width = shape[1] if len(shape) == 2 else 1
    if family.has_tasks:
        outcome = Outcome(family.name, n_vectors=width)
    else:
        require_one_target(width, "one call for each", family.has_classes)
    settings = make_settings(options, chunks.n_features, None, chunks.names, outcome)
    if coef_init is not None:
        settings.layout.nonzeros(coef_init, "coef_init", chunks.names)
    return chunks


def _pose_moments(whole: Any, y: Any, options: Options) -> Problem:
    """The workers have applied the weights, and taken the offset off y."""
    if not whole.count:
        raise ValueError("y has no row of positive weight, so no model can be fitted")
    has_offset = options.offset is not None
    options = options._replace(sample_weight=None, offset=None)
    problem = pose(whole, None, options, plural="one call for each")
    names = target_names(without_rows(y)) if problem.settings.outcome.n_vectors else None
    outcome = problem.settings.outcome._replace(has_offset=has_offset, target_names=names)
    return problem._replace(settings=problem.settings._replace(outcome=outcome))
