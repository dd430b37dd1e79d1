"""Fuzz the solver's certificates: `python -m tests.fuzz START STOP` runs those seeds.

A seed is one problem, solved tightly, then in some rougher way, and then by another call. Every
point of every run bounds the optimum at every alpha, so no point may be further above the best of
them than its gap. Under MCP and SCAD, each point is judged by its own tangent.
"""

import argparse
import collections
import contextlib
import dataclasses
import faulthandler
import functools
import sys
import time
import warnings

import numpy as np

import fastreg
from fastreg._native.columns import LEVERS, without

from . import models
from .fuzz_calls import list_calls
from .genotypes import imputed
from .penalised import concave_slope

FAULTS = ["false gaps", "false convergence", "not finite", "out of bounds", "depends on n_jobs"]
EPSILON = np.finfo(float).eps
BATCH, PATIENCE = 100, 120  # the watchdog gives so many cases so many seconds
# The share of cases, and the ranges of n and p. The last two reach shuffled sweeps and the sketch.
SHAPES = [
    (0.08, (1, 3), (1, 12)),
    (0.12, (4, 30), (1, 3)),
    (0.54, (8, 50), (2, 12)),
    (0.15, (6, 25), (13, 45)),
    (0.08, (8, 30), (49, 120)),
    (0.0145, (70, 130), (66, 110)),
    (0.00548, (20, 50), (200, 500)),
    (0.01, (200, 400), (150, 500)),
    (0.00002, (1500, 1600), (2000, 2200)),
]
LARGE = 8003, 51  # enough for several alphas to share a pass
PARAMETERS = {
    "tweedie": [1.5, 1.5, 1.1, 1.3, 1.9, 1 + 1e-9, 2 - 1e-3, 1, 2],
    "negative_binomial": [1e-3, 0.3, 2, 50, 1e9],
    "huber": [1e-6, 1e-2, 0.3, 1, 1, 1e9],
    "quantile": [0.5, 0.5, 0.25, 0.8, 0.01, 0.99],
}


class Dice:
    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng([seed, 1])
        self.is_tall = seed % 25 == 24  # a case for fused passes

    def __call__(self, chance):
        return self.rng.random() < chance

    def pick(self, *choices):
        return choices[int(self.rng.random() * len(choices))]

    def each(self, choices, size):
        return np.array(choices)[self.rng.integers(len(choices), size=size)]


@dataclasses.dataclass
class Case(models.Model):
    """A model that is never changed, so that its oracle can keep what it works out."""

    counts: object = None  # X as whole numbers, with -1 for a missing genotype
    shape: object = None  # the option `penalty`

    shares = functools.cached_property(models.Model.shares.fget)
    targets = functools.cached_property(models.Model.targets.fget)
    scales = functools.cached_property(models.Model.scales.fget)

    def stored(self, storage):
        if storage == "genotypes":
            return fastreg.Genotypes(self.counts)
        return self.X.astype(np.int8) if storage == "int8" else models.STORAGES[storage](self.X)

    def call(self, function, storage, y=None, **options):
        names = [field.name for field in dataclasses.fields(models.Model)]
        own = {name: getattr(self, name) for name in names if name not in ("X", "y", "storage")}
        own["penalty"] = self.shape
        return function(self.stored(storage), self.y if y is None else y, **own | options)

    @functools.cached_property
    def risk_table(self):
        weights, counts, saturated = map(np.array, zip(*self.risk_sets(), strict=True))
        return weights, np.log(counts), np.log(saturated)

    @functools.cached_property
    def term_table(self):
        """Each coefficient's term, and each term's factor."""
        K, p = self.targets.shape[1], self.X.shape[1]
        if self.feature_groups is None:
            factors = np.ones(p) if self.penalty_factor is None else self.penalty_factor
            factors = np.tile(factors, 1 if self.family == "multigaussian" else K)
            return np.arange(K * p) % len(factors), factors
        owners, factors = np.empty((K, p), int), []
        for factor, vectors, columns in self.terms():
            owners[vectors, columns] = len(factors)
            factors.append(factor)
        return owners.ravel(), np.array(factors)

    def loss(self, eta):
        if self.family == "multinomial":
            return self.shares @ (log_sum_exp(eta) - (self.targets * eta).sum(axis=1))
        if self.family != "cox":
            return super().loss(eta)
        weights, log_counts, log_saturated = self.risk_table
        logs = log_sum_exp(eta.T + log_counts) - log_saturated
        return weights @ logs - self.shares @ (self.targets * eta)[:, 0]

    def term_norms(self, coef):
        return np.sqrt(np.bincount(self.term_table[0], ((coef * self.scales) ** 2).ravel()))

    def penalty(self, coef, at=None):
        """Over alpha. For MCP and SCAD it is the tangent `at` a point, or else at 0."""
        (owners, factors), norms = self.term_table, self.term_norms(coef)
        sizes = norms
        if isinstance(self.shape, fastreg.SparseGroup):
            columns = np.unique(np.c_[owners, np.arange(len(owners)) % self.X.shape[1]], axis=0)
            sums = np.bincount(owners, abs(coef * self.scales).ravel())
            sums /= np.sqrt(np.bincount(columns[:, 0]))
            sizes = (1 - self.shape.l1_share) * norms + self.shape.l1_share * sums
        elif self.shape and at and at.alpha * self.l1_ratio:
            pairs = zip(self.term_norms(at.coef), at.alpha * self.l1_ratio * factors, strict=True)
            sizes = norms * [concave_slope(self.shape, *pair) / (pair[1] or 1) for pair in pairs]
        terms = self.l1_ratio * sizes + (1 - self.l1_ratio) * norms**2 / 2
        return factors[norms > 0] @ terms[norms > 0]

    def rounding(self, point):
        """Of the objective, from that of the coefficients returned and of the oracle's own sums."""
        eta = self.link(point.coef, point.intercept)
        size = abs(self.X) @ abs(np.atleast_2d(point.coef)).T + abs(point.intercept) + abs(eta)
        error, y = 32 * EPSILON * size, abs(self.targets)
        shares = self.shares[:, None]
        if models.name_of(self.family).endswith("gaussian"):
            error += 32 * EPSILON * y
            return np.sum(abs(self.gradient(eta)) * error + shares * error**2)
        if models.name_of(self.family) in ("huber", "quantile"):
            error += 32 * EPSILON * y
            losses = models.row_loss(self.family).value
            spread = losses(self.targets, eta + error) - losses(self.targets, eta - error)
            return np.sum(shares * (abs(spread) + losses(0, error) + losses(error, 0)))
        if models.name_of(self.family) in ("gamma", "tweedie"):  # whose terms are powers of y
            power = getattr(self.family, "power", 2)
            y = 2 * y ** (2 - power) / max((2 - power) * (power - 1), 1 / 64)
            y += np.where(shares > 0, models.row_loss(self.family).value(self.targets, eta), 0) / 8
        if theta := getattr(self.family, "theta", 0):  # whose terms are of η less its logarithm
            error += 32 * EPSILON * abs(np.log(theta))
        terms = np.sum(shares * (1 + y) * (error + 32 * EPSILON * (1 + np.log1p(y))))
        return terms + np.sum(abs(self.gradient(eta)) * error)


def log_sum_exp(rows):
    top = rows.max(axis=1)
    return top + np.log(np.exp(rows - top[:, None]).sum(axis=1))


def draw_columns(dice, n, p, is_harsh):
    """X, its counts if it has them, and the storages that hold it exactly."""
    rng, storages = dice.rng, list(models.STORAGES)
    is_text = 200 <= n <= 1000
    if dice(0.2) and not is_text:
        counts = rng.binomial(2, rng.uniform(0.02, 0.6, p), (n, p)).astype(np.int8)
        if dice(0.5):
            return counts * 1.0, counts, [*storages, *["int8", "genotypes"] * 3]
        counts[rng.random((n, p)) < 0.1] = -1
        return imputed(counts), counts, ["genotypes", "genotypes", "genotypes", "rows", "csc"]
    X = rng.normal(size=(n, p)) + dice.pick(0, 0, 2, 30 * is_harsh) * rng.normal(size=(n, 1))
    if is_text:
        X, storages = X * (rng.random((n, p)) < 3 / (np.arange(p) + 3) + 0.02), ["csc"]
    elif dice(0.35):
        X *= rng.random((n, p)) < dice.pick(0.1, 0.3)
    if dice.is_tall and dice(0.5):
        X *= np.exp(rng.normal(size=(n, dice.pick(1, p))) * dice.pick(1, 2))
    if (n + p) % 8 == 0 and p > 3 and n < 200:  # two factors, made of the first two columns
        ranks, cut = X[:, :2].argsort(axis=0), p // 3
        X[:, 1:cut] = ranks[:, :1] % cut == np.arange(1, cut)
        X[:, cut:] = ranks[:, 1:] % (p - cut) == np.arange(p - cut)
        storages += ["csc"] * len(storages)
    if dice.seed % 10 == 1 and p > n:  # words that only one row has
        X[:, n // 2 :] *= np.arange(n)[:, None] == np.arange(n // 2, p) % n
        storages = ["csc"]
    if dice(0.25):
        X[:, rng.integers(p)] = X[:, 0] * dice.pick(1, -1, 2)
    if dice(0.15):
        X[:, -1] = dice.pick(0, 1, 3)
    if is_harsh and dice(0.3):
        X += dice.each([0, 0, 1e2, 1e5], p)
    if is_harsh and dice(0.4):
        X *= 10 ** rng.uniform(-8, 8, dice.pick(1, p))
    return X.astype(np.float32).astype(float), None, storages


def draw_outcomes(dice, family, X, K, is_harsh):
    rng, n = dice.rng, len(X)
    leading = X[:, :3] - X[:, :3].mean(axis=0)
    signal = leading / (abs(leading).max(axis=0) + 1e-300) @ rng.normal(size=(leading.shape[1], K))
    signal *= dice.pick(0, 2, 2, 30 if is_harsh else 1)
    if dice.is_tall:  # up to classes that are nearly separated
        signal *= dice.pick(1, 3, 100) / (np.median(abs(signal)) + 1e-9)
    if family == "multinomial" and is_harsh and dice(0.4):
        signal[:, 0] -= 100
    if family == "binomial" and is_harsh and dice(0.3):
        signal -= 5
    y = models.outcomes(family, np.resize(signal.clip(-30, 30), (max(n, K, 2), K)), rng)[:n]
    if is_harsh and family not in ("binomial", "multinomial", "cox") and dice(0.4):
        y = y * dice.pick(1e-6, 1e4, 1e9) + dice.pick(0, 0, 1e6)
    if is_harsh and family == "cox" and dice(0.5):
        ends = np.ceil(y.time / y.time.max() * dice.pick(1, 3, 20))
        start = ends - dice.each([0.5, 1.5, 30], n) if dice(0.6) else None
        y = fastreg.Survival(ends, y.event, start=start, strata=y.strata, ties=y.ties)
    elif family == "cox" and y.start is not None and y.time.max() > 1e9:
        # The oracle ties no times, and whole numbers never are.
        y = fastreg.Survival(y.time, y.event, start=np.floor(y.start), strata=y.strata, ties=y.ties)
    return y


def draw_other_family(dice):
    """One of `MORE_FAMILIES` or `ROBUST_FAMILIES`, with any parameter."""
    family = dice.pick(*models.MORE_FAMILIES if dice.seed % 2 else models.ROBUST_FAMILIES)
    values = PARAMETERS.get(models.name_of(family))
    return type(family)(dice.pick(*values)) if values else family


def draw_case(dice):
    """A case, the storages that it may take, and whether it is harsh."""
    rng, is_harsh, family = dice.rng, dice(0.4), dice.pick(*models.FAMILIES)
    shape = np.searchsorted(np.cumsum([share for share, *_ in SHAPES])[:-1], rng.random())
    n, p = (int(rng.integers(low, high + 1)) for low, high in SHAPES[shape][1:])
    if dice.seed % 3 == 0:  # which leaves the seeds that tests record as they are
        family = draw_other_family(dice)
    if dice.is_tall:
        n, p = dice.pick(*[(int(rng.integers(1001, 1500)), int(rng.integers(1, 45)))] * 19, LARGE)
        family = dice.pick("binomial", "binomial", "poisson", draw_other_family(dice))
    elif n > 1000:
        family, is_harsh = "gaussian", False
    elif n >= 200 and not models.name_of(family).startswith(("bin", "pois", "hub", "qua")):
        family = dice.pick("gaussian", "gaussian", "binomial")
    K = dice.pick(2, 3, 3, 5) if models.name_of(family).startswith("multi") else 1
    X, counts, storages = draw_columns(dice, n, p, is_harsh)
    y = draw_outcomes(dice, family, X, K, is_harsh)
    case = Case(family, X, y, dice.pick(1, 1, 1, 0.9, 0.5, 0.05, 0), dice(0.8), dice(0.3))
    case.counts = counts
    if dice(0.3):
        is_wide = is_harsh and dice(0.5)
        weights = 10 ** rng.uniform(-6, 6, n) if is_wide else dice.each([0.0, 1, 2, 3], n)
        weights[: K + 1] += weights[: K + 1] == 0
        case.sample_weight = weights
    if dice(0.25):
        offset = rng.normal(
            size=(n, case.targets.shape[1]) if models.name_of(family).startswith("multi") else n
        )
        case.offset = offset * dice.pick(0.5, 8) + dice.pick(0, 40) if is_harsh else offset / 2
    alone = np.full(p, family != "multigaussian")
    if dice(0.35) and n < 200:
        groups = case.feature_groups = rng.integers(0, max(p // dice.pick(1, 3, 8), 2), p)
        alone &= (np.bincount(groups) == 1)[groups] & (K == 1)
    if dice(0.3):
        count = p if case.feature_groups is None else len(set(case.feature_groups))
        case.penalty_factor = dice.each([1, 1, 1, 0.5, 3, np.inf, 1e-4 if is_harsh else 1], count)
        case.penalty_factor[: dice.pick(0, 1, 1, 3 if is_harsh else 0)] = 0
    if dice(0.25):
        lower, upper = dice.each([0, -0.1, -np.inf], p), dice.each([0, 0.2, np.inf, np.inf], p)
        case.bounds = np.where(alone, lower, -np.inf), np.where(alone, upper, np.inf)
    if dice(0.3) and n < 200:
        case.shape = draw_penalty(dice.rng, case.feature_groups is not None or K > 1)
    return case, storages, is_harsh


def draw_penalty(rng, has_groups):
    if has_groups and rng.random() < 0.6:
        return fastreg.SparseGroup(rng.choice([1e-6, 0.05, 0.5, 0.5, 0.95, 1 - 1e-6, 1]))
    kind, least = ((fastreg.MCP, 1), (fastreg.SCAD, 2))[rng.integers(2)]
    return kind(least + rng.choice([1e-3, 2, 2, 2, 30, 1e6]))


def draw_rough_options(dice, case, tight):
    """For a run on some of the tight path's alphas."""
    alphas = np.sort(dice.each(tight.alphas, dice.pick(1, 1, 2, 4)))[::-1]
    options = {"alphas": np.r_[alphas, 0] if dice(0.12) else alphas}
    if dice(0.05):
        options["alphas"] = [0.0]
    if dice.is_tall:
        options["alphas"] = tight.alphas[dice.pick(0, 0, 5, 20) :]
    options["tol"] = dice.pick(1e-1, 1e-3, 1e-6, 1e-6)
    if dice(0.05 if dice.is_tall else 0.35):
        options["max_iter"] = dice.pick(1, 2, 3)
    if dice(0.12):
        options["relax"] = dice.pick(0.5, 1)
    if dice(0.25):
        good = tight.coef[dice.pick(-1, len(tight.alphas) // 2)]
        wild = dice.rng.normal(size=good.shape) * dice.pick(1e-3, 1, 1e6)
        options["coef_init"] = dice.pick(good, good, good + wild, wild)
    return options


def depends_on_threads(case, storage, alphas):
    runs = [case.call(fastreg.cv_path, storage, alphas=alphas, cv=3, n_jobs=k) for k in (1, 2)]
    return not np.array_equal(runs[0].score, runs[1].score, equal_nan=True)


def solve_case(dice, case, storages):
    """Each run's path and options."""
    options = {"alphas": dice.pick(2, 3, 3, 4, 12 if dice(0.3) else 3), "tol": 1e-10}
    options["eps"] = dice.pick(0.3, 0.05, 1e-2, 1e-3)
    if 200 <= len(case.X) <= 1000:  # alphas that are close enough to share their sweeps
        options |= {"alphas": 30, "eps": dice.pick(0.03, 0.01)}
    if dice.is_tall:
        options["alphas"] = dice.pick(35, 60)
    tight = case.call(fastreg.fit_path, dice.pick(*storages), **options)
    runs = [(tight, options)]
    options, storage = draw_rough_options(dice, case, tight), dice.pick(*storages)
    levers = [lever for lever in LEVERS if dice(0.5 if lever == "expansion" else 0.08)]
    with without(*levers):
        if case.family not in ("multinomial", "cox", "multigaussian") and dice(0.15):
            # The second target inherits the first one's solver.
            options.pop("coef_init", None)
            Y = np.c_[case.y[::-1], case.y]
            path = case.call(fastreg.fit_paths, storage, Y, **options)[1]
        else:
            path = case.call(fastreg.fit_path, storage, **options)
    runs.append((path, options | {"storage": storage, "levers": levers}))
    if path.alphas[-1] == 0:
        options = {"alphas": [0.0], "tol": 1e-10}
        runs.append((case.call(fastreg.fit_path, dice.pick(*storages), **options), options))
    return runs


Point = collections.namedtuple("Point", "coef intercept alpha gap converged separated options")


def list_points(runs):
    for path, options in runs:
        separated = path._points.records["separated"]
        for row in zip(
            path.coef, path.intercept, path.alphas, path.gap, path.converged, separated, strict=True
        ):
            yield Point(*row, options)


def solve_otherwise(dice, case, storages, tight):
    """Points from one of the other calls, at alphas in any order that have an optimum."""
    calls, records = list_calls(case), tight._points.records
    if not calls or records["separated"].any() or not dice(0.6):
        return []
    call, storage, tol = dice.pick(*calls), dice.pick(*storages), dice.pick(1e-2, 1e-6, 1e-6, 1e-10)
    alphas = dice.each(tight.alphas, dice.pick(1, 2, 5))
    options = {"tol": tol, "storage": storage, "call": call.__name__}
    with without(*["expansion"] * dice(0.5)), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fastreg.ConvergenceWarning)
        fits = list(call(dice, case, storage, alphas, tol))
    separates = any("no optimum" in str(warning.message) for warning in caught)
    return [
        Point(f.coef, f.intercept, f.alpha, f.gap, f.converged, separates > f.converged, options)
        for f in fits
    ]


def judge(case, points):
    """Yield each finding's kind, its point, and what was measured."""
    losses = np.array([case.loss(case.link(point.coef, point.intercept)) for point in points])
    penalties = np.array([case.penalty(point.coef) for point in points])
    losses[np.isnan(losses + penalties)] = np.inf
    null = losses[0] if penalties[0] == 0 else None
    for place, (point, loss) in enumerate(zip(points, losses, strict=True)):
        if case.shape and not case.shape.is_convex:
            penalties = np.array([case.penalty(other.coef, point) for other in points])
        penalty = penalties[place]
        tol, is_relaxed = point.options["tol"], "relax" in point.options
        if not np.isfinite(loss + penalty + point.gap):
            yield "not finite", point, f"loss {loss}, penalty {penalty}, gap {point.gap}"
            continue
        if case.bounds and ((point.coef < case.bounds[0]) | (point.coef > case.bounds[1])).any():
            yield "out of bounds", point, ""
        if point.separated:
            yield "separations", point, ""
        elif not point.converged and "max_iter" not in point.options:
            yield "misses of tol" if tol > 1e-10 else "misses of 1e-10", point, f"gap {point.gap}"
        allowed = np.inf if null is None else tol * null * (1 + 1e-6)
        excess = point.gap - allowed if point.converged else 0
        if excess > 0 and excess > case.rounding(points[0]):
            yield "false convergence", point, f"gap {point.gap}, null {null}"
        objectives = losses + point.alpha * penalties
        best, objective = objectives.argmin(), loss + point.alpha * penalty
        error = (objective - objectives[best]) * (1 - 1e-10)  # a gap has rounding of its own
        excess = 0 if is_relaxed else error - point.gap
        if excess > 0 and excess > case.rounding(point) + case.rounding(points[best]):
            yield "false gaps", point, f"error {error}, gap {point.gap}, objective {objective}"


def run_seed(seed):
    """The first finding of each kind, in words."""
    dice, findings = Dice(seed), {}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", fastreg.ConvergenceWarning)
        try:
            case, storages, is_harsh = draw_case(dice)
            runs = solve_case(dice, case, storages)
            validates = dice(0.01) and len(case.X) >= 20
            if validates and depends_on_threads(case, dice.pick(*storages), runs[0][0].alphas):
                findings["depends on n_jobs"] = ""
        except ValueError as error:
            return {"refusals": str(error)}
        points = list(list_points(runs))
        try:
            points += solve_otherwise(dice, case, storages, runs[0][0])
        except ValueError as error:  # another target may have no model
            findings["refusals"] = str(error)
        for kind, point, measured in judge(case, points):
            options = point.options | {"alphas": point.alpha}
            options |= {"coef_init": "..."} if "coef_init" in options else {}
            about = f"{'harsh ' * is_harsh}{case.family} {case.X.shape} {case.shape or ''}"
            findings.setdefault(kind, f"{about} {measured} {options}")
    return findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--show", action="append", default=[], help="list this kind too")
    arguments = parser.parse_args()
    kinds = ["cases", "refusals", "separations", "misses of tol", "misses of 1e-10", *FAULTS]
    totals, began = dict.fromkeys(kinds, 0), time.process_time()
    faulthandler.enable()
    with contextlib.suppress(KeyboardInterrupt):
        for seed in range(arguments.start, arguments.stop):
            if totals["cases"] % BATCH == 0:
                print(f"from seed {seed}", end="\r", file=sys.stderr)
                faulthandler.dump_traceback_later(PATIENCE, exit=True)
            for kind, words in run_seed(seed).items():
                totals[kind] += 1
                if kind in FAULTS or kind in arguments.show:
                    print(f"seed {seed}, {kind}: {words}", flush=True)
            totals["cases"] += 1
    faulthandler.cancel_dump_traceback_later()
    print(", ".join(f"{kind} {count}" for kind, count in totals.items()), end="")
    print(f", in {time.process_time() - began:.1f} s")
    return any(totals[kind] for kind in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
