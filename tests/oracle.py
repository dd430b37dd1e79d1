"""The oracle's case of squared error, where least squares gives the gap and the rounding."""

import dataclasses
from functools import cached_property

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import strategies as st

from fastreg import Moments

from .models import Model, reaching

EPSILON = np.finfo(float).eps
LAYOUTS = {
    "dense": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "sparse": scipy.sparse.csc_array,
}
STORAGES = (*LAYOUTS, "moments")
# Tall data is solved on its Gram matrix, and wide data on residuals with screening.
SHAPES = {"tall": (61, 9), "wide": (23, 75)}

each_layout = pytest.mark.parametrize("storage", LAYOUTS)
each_storage = pytest.mark.parametrize("storage", STORAGES)
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


@dataclasses.dataclass(eq=False)
class Problem(Model):
    """A Gaussian model with no groups or offset. It is never changed, so it keeps what it finds."""

    family: str = dataclasses.field(default="gaussian", init=False)

    shares = cached_property(Model.shares.fget)
    scales = cached_property(Model.scales.fget)

    def columns(self, index):
        def of(values):
            return np.asarray(values)[index] if np.ndim(values) else values

        bounds = self.bounds and tuple(map(of, self.bounds))
        return self.but(X=self.X[:, index], penalty_factor=of(self.penalty_factor), bounds=bounds)

    @property
    def options(self):
        names = "l1_ratio fit_intercept standardize sample_weight penalty_factor bounds"
        return {name: getattr(self, name) for name in names.split()}

    def call(self, function, *arguments, storage="dense", **options):
        """`function(X, y, *arguments, **options)` with this problem's data and options."""
        options = self.options | options
        if storage == "moments":
            data = Moments.from_data(self.X, self.y, options.pop("sample_weight")), None
        else:
            data = LAYOUTS[storage](self.X), self.y
        with reaching(storage):
            return function(*data, *arguments, **options)

    @cached_property
    def weighted(self):
        """A and b such that the loss, with the best intercept, is ‖b − A·w‖² / 2."""
        X, y = np.asarray(self.X, float), np.asarray(self.y, float)
        if self.fit_intercept:
            X, y = self.centred(X), self.centred(y)
        return np.sqrt(self.shares)[:, None] * X, np.sqrt(self.shares) * y

    @cached_property
    def norms(self):
        return np.linalg.norm(self.weighted[0], axis=0)

    @cached_property
    def factors(self):
        factors = 1.0 if self.penalty_factor is None else self.penalty_factor
        return np.broadcast_to(np.asarray(factors, float), self.norms.shape)

    @cached_property
    def box(self):
        """The lower and upper bounds. A column that is left out is held at zero."""
        return tuple(np.where(np.isinf(self.factors), 0.0, side) for side in super().box)

    def penalties(self, alpha):
        """λ₁ and λ₂ of each column, on the caller's scale."""
        strengths = alpha * np.where(np.isinf(self.factors), 0.0, self.factors) * self.scales
        return self.l1_ratio * strengths, (1 - self.l1_ratio) * strengths * self.scales

    def residual(self, coef):
        A, b = self.weighted
        return b - A @ coef

    def intercept(self, coef):
        return self.shares @ (self.y - self.X @ coef) if self.fit_intercept else 0.0

    def profiled(self, coef, alpha):
        """The objective with the best intercept."""
        l1, l2 = self.penalties(alpha)
        return np.sum(self.residual(coef) ** 2) / 2 + l1 @ np.abs(coef) + l2 @ coef**2 / 2

    def mass(self, coef):
        """The size of the terms that cancel in the residual."""
        return np.linalg.norm(self.weighted[1]) + np.abs(coef) @ self.norms

    def rounding(self, coef):
        """What float64 may lose of an objective at `coef`, in the Gram form."""
        return 16 * EPSILON * self.mass(coef) ** 2

    def least_squares(self, columns):
        """The bounded least-squares fit on the columns of a mask."""
        (A, b), (lower, upper) = self.weighted, self.box
        free = columns & (lower < upper) & (self.norms > 0)
        coef, norms, size = np.zeros(len(free)), self.norms[free], np.linalg.norm(b)
        if free.any() and size:
            box = lower[free] * norms / size, upper[free] * norms / size
            # A trace of ridge keeps dependent columns from huge coefficients that cancel.
            A = np.vstack([A[:, free] / norms, 1e-9 * np.eye(len(norms))])
            b = np.concatenate([b / size, np.zeros(len(norms))])
            fit = scipy.optimize.lsq_linear(A, b, box, "bvls", tol=1e-14)
            coef[free] = fit.x * size / norms
        return np.clip(coef, lower, upper)

    @cached_property
    def null_coef(self):
        return self.least_squares(self.factors == 0)

    @cached_property
    def null_objective(self):
        return self.profiled(self.null_coef, 0.0)

    def moments_can_certify(self, tol=1e-6):
        """Not if the unpenalised columns leave less of y than the Gram form can resolve."""
        return tol * self.null_objective >= self.rounding(self.null_coef)

    def alpha_max(self):
        lower, upper = self.box
        gradient = self.weighted[0].T @ self.residual(self.null_coef)
        pulls = np.maximum(gradient * (upper > 0), -gradient * (lower < 0))
        real = (self.factors > 0) & (pulls > 1e-13 * self.mass(self.null_coef) * self.norms)
        strongest = np.max(pulls[real] / (self.factors * self.scales)[real], initial=0.0)
        if not strongest:
            return 0.0
        return strongest / self.l1_ratio if self.l1_ratio else np.inf

    def gap(self, coef, alpha):
        """The duality gap at the residual, projected off the free unpenalised columns."""
        A, (lower, upper), (l1, l2) = self.weighted[0], self.box, self.penalties(alpha)
        r = q = self.residual(coef)
        free = (l1 + l2 == 0) & (lower < coef) & (coef < upper) & (self.norms > 0)
        if free.any():
            basis = A[:, free] / self.norms[free]
            q = r - basis @ np.linalg.lstsq(basis, r, rcond=1e-13)[0]
        gradient = np.where(free, 0.0, A.T @ q)
        # A pull that passes λ₁ by mere rounding must not shrink t, which may be to zero.
        noise = 64 * EPSILON * self.mass(coef) * self.norms
        pulls = np.minimum(np.abs(gradient), np.maximum(np.abs(gradient) - noise, l1))
        too_strong = np.isinf(np.where(gradient > 0, upper, lower)) & (pulls > l1)

        def penalty(w):
            return l1 * np.abs(w) + l2 * w**2 / 2

        def gap_within(limited):
            t = np.min(l1[limited] / pulls[limited], initial=1.0)
            v = np.copysign(t * pulls, gradient)
            excess = np.where(limited, 0.0, np.maximum(np.abs(v) - l1, 0.0))
            size = np.divide(excess, l2, out=np.where(excess > 0, np.inf, 0.0), where=l2 > 0)
            z = np.clip(np.copysign(size, v), lower, upper)
            terms = penalty(coef) - penalty(z) + v * (z - coef)
            return np.sum((r - t * q) ** 2) / 2 + np.sum(terms)

        return min(gap_within(too_strong & (l2 == 0)), gap_within(too_strong))

    def solve(self, alpha):
        """Feasible coefficients from a generic convex solver, run on equilibrated data."""
        import cvxpy as cp

        (A, b), (lower, upper), (l1, l2) = self.weighted, self.box, self.penalties(alpha)
        coef, size = np.zeros(len(lower)), np.linalg.norm(b)
        free = (lower < upper) & (self.norms > 0)
        if not (free.any() and size):
            return coef
        norms = self.norms[free]
        u = cp.Variable(len(norms))
        objective = (
            cp.sum_squares(b / size - A[:, free] / norms @ u) / 2
            + (l1[free] / norms / size) @ cp.abs(u)
            + cp.sum_squares(cp.multiply(np.sqrt(l2[free]) / norms, u)) / 2
        )
        constraints = []
        for sign, limit in ((-1, lower[free]), (1, upper[free])):
            if (finite := np.isfinite(limit)).any():
                constraints.append(sign * u[finite] <= (sign * limit * norms / size)[finite])
        program = cp.Problem(cp.Minimize(objective), constraints)
        program.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
        coef[free] = u.value * size / norms
        return np.clip(coef, lower, upper)


def assert_certified(problem, fits, tol=1e-6):
    """Each fit is feasible, has the best intercept, and meets `tol` by its gap and by ours."""
    lower, upper = problem.box
    for fit in fits:
        assert fit.converged
        assert np.all((lower <= fit.coef) & (fit.coef <= upper))
        size = problem.shares @ (np.abs(problem.y) + np.abs(problem.X) @ np.abs(fit.coef))
        assert abs(fit.intercept - problem.intercept(fit.coef)) <= 1e-12 * size
        allowed = tol * problem.null_objective + problem.rounding(fit.coef)
        assert 0 <= fit.gap <= allowed
        assert problem.gap(fit.coef, fit.alpha) <= 1.01 * allowed + 16 * problem.rounding(fit.coef)


def assert_same_fits(problem, fits, others):
    """The same penalties, and each objective within its own gap of the other's."""
    for one, other in zip(fits, others, strict=True):
        np.testing.assert_allclose(one.alpha, other.alpha, rtol=1e-7)
        for fit, rival in ((one, other), (other, one)):
            excess = problem.profiled(fit.coef, fit.alpha)
            excess -= problem.profiled(rival.coef, fit.alpha)
            assert excess <= fit.gap + problem.rounding(fit.coef) + problem.rounding(rival.coef)


def make_problem(n, p, seed=0, *, correlation=0.3, density=1.0, noise=0.5, signals=5, **options):
    """Equally correlated columns with non-zero means, a few of which explain y."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1)) + rng.uniform(-1, 1, p)
    if density < 1:
        X *= rng.random((n, p)) < density
    coef = np.zeros(p)
    coef[rng.permutation(p)[:signals]] = rng.normal(0, 2, min(signals, p))
    return Problem(X, X @ coef + 3 + noise * rng.standard_normal(n), **options)


def with_targets(problem, count, seed=0):
    """The same X with a column of y for each of `count` targets."""
    rng, (n, p) = np.random.default_rng(seed), problem.X.shape
    coef = rng.standard_normal((p, count)) * (rng.random((p, count)) < 4 / p)
    return problem.but(y=problem.X @ coef + rng.normal(3, 1, (n, count)))


seeds = st.integers(0, 2**32 - 1)


@st.composite
def data_sets(draw, rows=(1, 60), columns=(1, 90)):
    """A `Problem` with default options, whose columns may be tied, repeated or constant."""
    n, p, seed = draw(st.integers(*rows)), draw(st.integers(*columns)), draw(seeds)
    problem = make_problem(
        n,
        p,
        seed,
        correlation=draw(st.sampled_from([0.0, 0.5, 0.99])),
        density=draw(st.sampled_from([1.0, 0.5, 0.1])),
        noise=draw(st.sampled_from([0.5, 0.0, 10.0])),
    )
    X, rng = problem.X, np.random.default_rng(seed + 1)
    for flaw in draw(st.lists(st.sampled_from(_FLAWS), max_size=3)):
        a, b, c = rng.integers(p, size=3)
        if flaw == "integers":
            X = X.round()
        elif flaw == "scales":
            X = X * 2.0 ** rng.integers(-3, 4, p)
        else:
            X[:, a] = {"copy": X[:, b], "sum": X[:, b] - X[:, c], "constant": 0.1, "zero": 0}[flaw]
    return problem.but(X=X)


_FLAWS = "copy", "sum", "constant", "zero", "integers", "scales"


@st.composite
def option_mixes(draw, n, p):
    """Any mix of the options that define the objective, as keyword arguments."""
    rng = np.random.default_rng(draw(seeds))

    def one_of(*choices):
        return choices[draw(st.integers(0, len(choices) - 1))]

    counts = rng.integers(0, 4, n).astype(float)
    counts[rng.integers(n)] = 1
    factors = rng.uniform(0.2, 3, p)
    special = rng.permutation(p)
    with_free = np.where(special < min(3, p // 2 + 1), 0.0, factors)
    sides = rng.choice([0.0, 0.1, 1.0, np.inf], (2, p), p=[0.15, 0.15, 0.2, 0.5])
    return {
        "l1_ratio": one_of(1.0, 1.0, 0.9, 0.5, 0.05, 0.0),
        "fit_intercept": one_of(True, True, False),
        "standardize": one_of(False, True),
        "sample_weight": one_of(None, rng.lognormal(size=n), counts),
        "penalty_factor": one_of(
            None, factors, with_free, np.where(special % 4 == 3, np.inf, with_free)
        ),
        "bounds": one_of(None, None, (0.0, np.inf), (-0.5, 0.5), (-sides[0], sides[1])),
    }


@st.composite
def problems(draw, rows=(1, 60), columns=(1, 90)):
    problem = draw(data_sets(rows, columns))
    return problem.but(**draw(option_mixes(*problem.X.shape)))
