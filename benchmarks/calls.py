"""Each Python solver's public call for a whole path or a cold fit, at a mode and a tolerance.

A function makes the call, and returns the off-the-clock step to coefficients and intercepts.
A cold fit's answer is read on the clock.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .problem import Problem

NO_LIMIT = 10**8  # iterations: only the tolerance may end a fit
MAX_WORKING_SETS = 1_000  # celer allocates a slot for each

Answer = Callable[[], tuple[Any, Any]]


def solve_fastreg(fastreg: Any, problem: Problem, mode: str, tol: float) -> Answer:
    X, y, model = problem.X, problem.y, problem.model
    options: dict[str, Any] = {} if model.family == "gaussian" else {"family": model.family}
    if model.group_size > 1:
        options["feature_groups"] = np.arange(X.shape[1]) // model.group_size
    if model.family == "cox":
        y = fastreg.Survival(y[:, 0], y[:, 1], ties="breslow")
    else:
        options["fit_intercept"] = model.has_intercept
    options |= {"l1_ratio": problem.l1_ratio, "tol": tol, "n_jobs": 1}
    if model.cold:
        coef = fastreg.fit(X, y, alpha=problem.alphas[0], **options).coef
        return lambda: (coef, 0)
    path = fastreg.fit_path(X, y, alphas=problem.alphas, **options)
    return lambda: (path.coef, path.intercept)


def solve_sklearn(linear_model: Any, problem: Problem, mode: str, tol: float) -> Answer:
    if mode in ("liblinear", "saga"):
        return _sklearn_logistic(linear_model, problem, mode, tol)
    _, coef, _ = linear_model.enet_path(
        problem.X,
        problem.y,
        l1_ratio=problem.l1_ratio,
        alphas=problem.alphas,
        precompute=mode == "gram",
        copy_X=False,
        tol=tol,
        max_iter=NO_LIMIT,
    )
    return lambda: (np.moveaxis(coef, -1, 0), 0)  # with several tasks too, the data is centred


def _sklearn_logistic(linear_model: Any, problem: Problem, mode: str, tol: float) -> Answer:
    estimator = linear_model.LogisticRegression(
        l1_ratio=problem.l1_ratio,
        solver=mode,
        fit_intercept=problem.model.has_intercept,
        intercept_scaling=1e4,  # liblinear penalises the intercept, by its inverse
        warm_start=True,
        tol=tol,
        max_iter=NO_LIMIT,
        random_state=0,
    )
    coef, intercept = [], []
    for alpha in problem.alphas:
        estimator.set_params(C=1 / (alpha * len(problem.y))).fit(problem.X, problem.y)
        coef.append(estimator.coef_.copy())
        intercept.append(np.copy(estimator.intercept_))
    return lambda: (coef, intercept)


def solve_celer(celer: Any, problem: Problem, mode: str, tol: float) -> Answer:
    X, y, size = problem.X, problem.y, problem.model.group_size
    options = {"prune": mode == "prune", "tol": tol, "max_iter": MAX_WORKING_SETS}
    if problem.model.family == "multigaussian":
        _, coef, _ = celer.homotopy.mtl_path(X, y, alphas=problem.alphas, **options)
    elif problem.model.family == "binomial":
        alphas = problem.alphas * len(y)  # its logistic loss is a sum
        _, coef, _ = celer.celer_path(X, 2 * y - 1, "logreg", alphas=alphas, use_PN=True, **options)
    elif size > 1:
        alphas = problem.alphas * np.sqrt(size)
        _, coef, _ = celer.celer_path(X, y, "grouplasso", groups=size, alphas=alphas, **options)
    else:
        _, coef, _ = celer.celer_path(
            X, y, "lasso", l1_ratio=problem.l1_ratio, alphas=problem.alphas, **options
        )
    return lambda: (np.moveaxis(coef, -1, 0), 0)  # the data is centred


def solve_adelie(adelie: Any, problem: Problem, mode: str, tol: float) -> Answer:
    X, y, n, model = problem.X, problem.y, len(problem.y), problem.model
    options = {
        "alpha": problem.l1_ratio,
        # adelie averages the loss over K tasks, and weighs their group by the root of K.
        "lmda_path": problem.alphas / problem.family.width**1.5,
        "groups": np.arange(0, X.shape[1], model.group_size),
        "tol": tol,
        "max_iters": NO_LIMIT,
        "early_exit": False,
        "progress_bar": False,
    }
    if mode != "naive":
        gram = (X.T @ X).T / n if mode == "gram" else adelie.matrix.lazy_cov(X / np.sqrt(n))
        state = adelie.gaussian_cov(gram, X.T @ y / n, **options)
        return lambda: (state.betas.toarray(), 0)

    matrix = X if isinstance(X, np.ndarray) else adelie.matrix.sparse(X)
    if model.family == "cox":
        glm = adelie.glm.cox(np.zeros(n), y[:, 0], y[:, 1], tie_method="breslow")
    else:
        glm = getattr(adelie.glm, model.family)(np.ascontiguousarray(y))
    state = adelie.grpnet(matrix, glm, intercept=model.has_intercept, irls_tol=tol, **options)
    shape = (-1, X.shape[1], problem.family.width)
    return lambda: (state.betas.toarray().reshape(shape).swapaxes(1, 2), state.intercepts)


def solve_glum(glum: Any, problem: Problem, mode: str, tol: float) -> Answer:
    estimator = glum.GeneralizedLinearRegressor(
        family=problem.model.family,
        l1_ratio=problem.l1_ratio,
        alpha=list(problem.alphas),
        alpha_search=True,
        gradient_tol=tol,
        max_iter=NO_LIMIT,
    ).fit(problem.X, problem.y)
    return lambda: (estimator.coef_path_, estimator.intercept_path_)


def solve_skglm(skglm: Any, problem: Problem, mode: str, tol: float) -> Answer:
    X, y, (n, p), model = problem.X, problem.y, problem.X.shape, problem.model
    datafits, penalties, solvers = skglm.datafits, skglm.penalties, skglm.solvers
    if model.family == "binomial":
        y = 2 * y - 1
    solver, penalty = solvers.ProxNewton, penalties.L1_plus_L2(0.0, problem.l1_ratio)
    if (size := model.group_size) > 1:
        groups = np.arange(0, p + 1, size, dtype=np.int32), np.arange(p, dtype=np.int32)
        penalty = penalties.WeightedGroupL2(0.0, np.full(p // size, np.sqrt(size)), *groups)
    match model.name:
        case "cold-gaussian":
            solver, datafit, penalty = solvers.AndersonCD, datafits.Quadratic(), penalties.L1(0.0)
        case "cold-binomial":
            datafit, penalty = datafits.Logistic(), penalties.L1(0.0)
        case "binomial":
            datafit = datafits.Logistic()
        case "poisson":
            datafit = datafits.Poisson()
        case "cox":
            datafit = datafits.Cox(use_efron=False)
        case "group-gaussian":
            solver, datafit = solvers.GroupBCD, datafits.QuadraticGroup(*groups)
        case "group-binomial":
            solver, datafit = solvers.GroupProxNewton, datafits.LogisticGroup(*groups)
        case "multigaussian":
            solver, datafit = solvers.MultiTaskBCD, datafits.QuadraticMultiTask()
            penalty = penalties.L2_1(0.0)
    solver = solver(tol=tol, fit_intercept=model.has_intercept, max_iter=MAX_WORKING_SETS)

    tasks = y.shape[1:] if model.family == "multigaussian" else ()
    w, eta = np.zeros((p + model.has_intercept, *tasks)), np.zeros((n, *tasks))
    path = np.zeros((len(problem.alphas), *tasks, p + 1))
    for row, alpha in zip(path, problem.alphas, strict=True):
        penalty.alpha = alpha
        solver.solve(X, y, datafit, penalty, w, eta)  # in place, so the next one starts warm
        row[..., : len(w)] = w.T
    return lambda: (path[..., :p], path[..., p])


CALLS = {  # the module to import, and the function that is given it
    "fastreg": ("fastreg", solve_fastreg),
    "sklearn": ("sklearn.linear_model", solve_sklearn),
    "celer": ("celer", solve_celer),
    "adelie": ("adelie", solve_adelie),
    "glum": ("glum", solve_glum),
    "skglm": ("skglm", solve_skglm),
}
