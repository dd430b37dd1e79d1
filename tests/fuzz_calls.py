"""The fuzzer's case by other calls than `fit_path`. Each yields fits of its y, to `tol`."""

import types

import numpy as np

import fastreg
from fastreg.linear_model import lars_path
from fastreg.online import rolling_lasso


def neighbours(dice, case):
    """Other targets, from which a solver's state is of more or less use."""
    nudged = case.y.copy()
    rows = dice.rng.integers(len(nudged), size=2)
    nudged[rows] = nudged[rows[::-1]]
    return nudged, case.y, case.y[::-1]


def by_solver(dice, case, storage, alphas, tol):
    def prepare(X, y, **options):
        return fastreg.Solver(X, **options)

    solver, others = case.call(prepare, storage, tol=tol), neighbours(dice, case)
    for alpha in alphas:
        solver.fit(dice.pick(*others), alpha * dice.pick(1, 1, 1.1, 0.5))
        if dice(0.5):
            yield solver.fit(case.y, alpha)
            continue
        start = solver.fit(dice.pick(*others), alpha)
        w = np.r_[start.coef, start.intercept] * dice.pick(1, 1, 0, -1, 1e3)
        gap, converged = solver.solve(case.y.astype(float), alpha, w)
        yield as_fit(w[:-1], w[-1], alpha, gap, converged)


def by_targets(dice, case, storage, alphas, tol):
    others = neighbours(dice, case)
    Y = np.column_stack([y for _ in alphas for y in (dice.pick(*others), case.y)]).astype(float)
    options = {"alpha": np.repeat(alphas, 2), "tol": tol}
    if dice(0.2):
        Y[-1, 0], options["nan_policy"] = np.nan, "omit"
    fits = case.call(fastreg.fit, storage, Y, **options)
    return (fits[target] for target in range(1, Y.shape[1], 2))


def by_window(dice, case, storage, alphas, tol):
    """The last window holds the case's rows, after others have passed through it."""
    n = len(case.X)
    rows = np.r_[dice.rng.integers(n, size=dice.pick(1, 3, min(n, 30))), :n]
    weights = None if case.sample_weight is None else case.sample_weight[rows]
    found = rolling_lasso(
        case.X[rows], case.y[rows], n, alphas[0], l1_ratio=case.l1_ratio,
        fit_intercept=case.fit_intercept, sample_weight=weights, min_periods=1, tol=tol,
    )  # fmt: skip
    yield as_fit(found.coef[-1], found.intercept[-1], alphas[0], found.gap[-1], found.converged[-1])


def by_knots(dice, case, storage, alphas, tol):
    """The exact path claims no gap, so it is held to one that is small beside the null loss."""
    centres = case.shares @ case.X * case.fit_intercept
    centre, roots = case.shares @ case.y * case.fit_intercept, np.sqrt(case.shares * len(case.X))
    X, y = (case.X - centres) * roots[:, None], (case.y - centre) * roots
    knots, _, coef = lars_path(X, y, method="lasso", alpha_min=alphas.min(), max_iter=10_000)
    for alpha in alphas:
        w = np.array([np.interp(alpha, knots[::-1], values[::-1]) for values in coef])
        yield as_fit(w, centre - centres @ w, alpha, 1e-10 * np.mean(y**2) / 2, True)


def as_fit(coef, intercept, alpha, gap, converged):
    return types.SimpleNamespace(**locals())


def list_calls(case):
    """Those that can pose this case."""
    if case.family in ("multinomial", "cox", "multigaussian"):
        return []
    calls = [by_solver, by_targets]
    others = case.offset, case.feature_groups, case.penalty_factor, case.bounds, case.shape
    if case.family == "gaussian" and not case.standardize and all(x is None for x in others):
        calls += [by_window] * 2 * (len(case.X) < 200) + [by_knots] * 3 * (case.l1_ratio == 1)
    return calls
