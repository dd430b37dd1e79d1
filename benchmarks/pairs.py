"""Small problems that cover every pair of shapes, families, options and storages.

A problem is named by its shape, its family and its departures from the plain path, so
`call("wide+cox+l1-0.01+csr")()` fits one.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse

import fastreg

from .problem import Matrix, Model
from .workloads import Synthetic

SHAPES = {
    "small": Synthetic(100, 20, k=3, ar=0.5),
    "tall": Synthetic(2_000, 60, k=6, ar=0.5),
    "square": Synthetic(200, 200, k=10, eps=1e-2, ar=0.5),
    "wide": Synthetic(80, 1_000, k=5, eps=2e-2, ar=0.5),
}
WIDTHS = {"gaussian": 1, "binomial": 1, "poisson": 1, "cox": 1}
WIDTHS |= {"multinomial": 3, "multigaussian": 3}
# Other losses, each with the family whose y it takes.
LOSSES = {
    "gamma": ("poisson", "gamma"),
    "tweedie": ("poisson", fastreg.Tweedie(1.5)),
    "negative-binomial": ("poisson", fastreg.NegativeBinomial(2)),
    "huber": ("gaussian", fastreg.Huber(0.5)),
    "quantile": ("gaussian", fastreg.Quantile(0.8)),
}
PENALTIES = {"mcp": fastreg.MCP(), "scad": fastreg.SCAD(), "sparse-group": fastreg.SparseGroup(0.5)}
GROUP_SIZE = 5

# Departures that a workload can express, and so the peers can race.
CHANGES: dict[str, dict[str, Any]] = {
    "l1-0.5": {"l1_ratio": 0.5},
    "l1-0.01": {"l1_ratio": 0.01},
    "ar-0.99": {"ar": 0.99},
    "equi-0.9": {"ar": 0, "equi": 0.9},
    "sparse": {"density": 0.05},
    "coarse": {"n_alphas": 5},
    "cold": {"n_alphas": 1},
    "small-eps": {"eps": 1e-4},
    "groups": {},
}
STORAGES = {
    "row-major": lambda X: np.ascontiguousarray(_dense(X)),
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: _dense(X).round().clip(-127, 127).astype(np.int8),
    "csc": sparse.csc_matrix,
    "csr": sparse.csr_matrix,
    "factors": lambda X: _with_factors(_dense(X)),
}
# A problem takes at most one departure from each line.
FACTORS = [
    ("l1-0.5", "l1-0.01", "ridge"),
    ("ar-0.99", "equi-0.9", "sparse"),
    ("coarse", "cold", "solver"),
    tuple(LOSSES),
    tuple(PENALTIES),
    ("weights", "extreme-weights"),
    ("standardize", "raw"),
    tuple(STORAGES),
    *zip(("small-eps", "groups", "unpenalised", "bounds", "relax", "no-intercept", "offset")),
]


def covering(seed: int = 0) -> list[str]:
    """Each pair of departures twice: with squared error, and with another family.

    Each takes the shape and family that its departures have met least.
    """
    rng, met, names = random.Random(seed), Counter[tuple[str, ...]](), []
    pairs = [pair for both in combinations(FACTORS, 2) for pair in product(*both)]
    plain, *others = WIDTHS
    for pair, families in product(pairs, ([plain], others)):
        bases = [base for base in product(SHAPES, families) if _is_defined({*base, *pair})]
        if bases:
            rng.shuffle(bases)
            base = min(bases, key=lambda base: sum(met[(*base, one)] for one in pair))
            met.update((*base, one) for one in pair)
            names.append("+".join((*base, *pair)))
    return names


def _is_defined(choices: set[str]) -> bool:
    if "bounds" in choices and choices & {"groups", "sparse-group", "multigaussian"}:
        return False
    if "solver" in choices and choices & {"cox", "multinomial", "multigaussian"}:
        return False
    if any(LOSSES[loss][0] not in choices for loss in LOSSES.keys() & choices):
        return False
    return not choices >= {"cox", "no-intercept"}


def neighbours(name: str) -> list[str]:
    """The problem with each of its departures undone in turn. A loss has a cost of its own."""
    words = name.split("+")
    places = [i for i in range(2, len(words)) if words[i] not in LOSSES]
    return ["+".join(words[:i] + words[i + 1 :]) for i in places]


def _with_neighbours(name: str) -> set[str]:
    return {name}.union(*map(_with_neighbours, neighbours(name)))


PROBLEMS = sorted(set().union(*map(_with_neighbours, covering())))


def workload(name: str) -> Synthetic:
    """The problem, with only those departures that are among `CHANGES`."""
    shape, family, *choices = name.split("+")
    changes = {key: value for one in choices for key, value in CHANGES.get(one, {}).items()}
    model = Model(family, GROUP_SIZE if {"groups", "sparse-group"} & set(choices) else 1)
    plan = replace(SHAPES[shape], model=model, tasks=WIDTHS[family], **changes)
    is_quick = family == "gaussian" and LOSSES.keys().isdisjoint(choices)
    scale = 3 if is_quick and shape != "small" else 1
    groups = math.ceil(scale * plan.k / model.group_size)  # about as many columns with a signal
    return replace(plan, n=scale * plan.n, p=scale * plan.p, k=groups)


def call(name: str) -> partial[Any]:
    """The named problem's `fit_path` or its refits, with all its arguments."""
    choices, plan, rng = name.split("+"), workload(name), np.random.default_rng(1)
    X, y, options = arguments(plan)
    n, p = X.shape
    if {"standardize", "raw"} & set(choices):
        scales = 10 ** rng.uniform(-1.5, 1.5, p)
        X = X @ sparse.diags(scales) if sparse.issparse(X) else (X + rng.normal(0, 3, p)) * scales
    for storage in STORAGES.keys() & choices:
        X = STORAGES[storage](X)
    factors = np.ones(p // plan.model.group_size)
    factors[: 1 if plan.model.group_size > 1 else 3] = 0
    departures = {
        "ridge": {"l1_ratio": 0},
        "weights": {"sample_weight": rng.uniform(0.5, 2, n)},
        "extreme-weights": {"sample_weight": rng.lognormal(0, 2, n) * (rng.random(n) > 0.1)},
        "standardize": {"standardize": True},
        "unpenalised": {"penalty_factor": factors},
        "bounds": {"bounds": (-0.05, 0.3)},
        "relax": {"relax": 1},
        "no-intercept": {"fit_intercept": False},
        "offset": {"offset": rng.normal(0, 0.5, (n, plan.tasks)).squeeze()},
    }
    departures |= {one: {"family": family} for one, (_, family) in LOSSES.items()}
    departures |= {one: {"penalty": penalty} for one, penalty in PENALTIES.items()}
    for one in choices:
        options |= departures.get(one, {})
    if "gamma" in choices:
        y = y + 0.5
    if "solver" in choices:
        del options["alphas"], options["eps"]
        top = fastreg.fit_path(X, y, alphas=1, **options).alphas[0]
        return partial(_refit, X, y, math.sqrt(plan.eps) * top, **options)
    if plan.n_alphas == 1:
        top = fastreg.fit_path(X, y, **options).alphas[0]
        options["alphas"] = [plan.eps * top]
    return partial(fastreg.fit_path, X, y, **options)


def _refit(X: Matrix, y: np.ndarray, alpha: float, **options: Any) -> None:
    """Ten targets, each of which differs from the last in one row."""
    solver, y = fastreg.Solver(X, **options), y.copy()
    for row in range(10):
        y[row] = y[-row - 1]
        solver.fit(y, alpha)


_prepared = lru_cache(maxsize=1)(Synthetic.prepared)


def arguments(plan: Synthetic) -> tuple[Matrix, Any, dict[str, Any]]:
    """X, y and the options of `fit_path` for a workload."""
    X, y = _prepared(plan)
    family, size = plan.model.family, plan.model.group_size
    options = {"family": family, "l1_ratio": plan.l1_ratio, "alphas": plan.n_alphas}
    options |= {"eps": plan.eps, "n_jobs": 1}
    if size > 1:
        options["feature_groups"] = np.arange(plan.p) // size
    return X, fastreg.Survival(*y.T) if family == "cox" else y, options


def _dense(X: Matrix) -> np.ndarray:
    return X.toarray(order="F") if sparse.issparse(X) else X


def _with_factors(X: np.ndarray) -> sparse.csc_matrix:
    """Five of its columns, and two factors that are cut from the next two and fill the rest."""
    n, p = X.shape
    ranks = X[:, 5:7].argsort(axis=0).argsort(axis=0)
    levels = np.eye(5)[ranks[:, 0] * 5 // n], np.eye(p - 10)[ranks[:, 1] * (p - 10) // n]
    return sparse.csc_matrix(np.hstack([X[:, :5], *levels]))
