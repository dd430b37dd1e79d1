"""Time two lasso paths beside scikit-learn, classify tumours, and fit every family."""

import time
import warnings

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

import fastreg


def best_time(call, rounds):
    """The least seconds that a call takes, and its result."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def race(title, X, y, rounds):
    ours, path = best_time(lambda: fastreg.fit_path(X, y), rounds)
    # lasso_path fits no intercept, so it gets centred data, off its clock.
    X_centred, y_centred = np.asfortranarray(X - X.mean(axis=0)), y - y.mean()
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        theirs, (_, coef, _) = best_time(
            lambda: lasso_path(X_centred, y_centred, alphas=path.alphas), rounds
        )
    their_gap = fastreg.duality_gap(X, y, coef[:, -1], path.alphas[-1])
    print(f"\n{title}, {X.shape[0]} × {X.shape[1]}\n{path}\n")
    print(f"  fastreg      {1e3 * ours:9.2f} ms, last gap {path.gap[-1]:.1e}")
    print(f"  scikit-learn {1e3 * theirs:9.2f} ms, last gap {their_gap:.1e}")
    print(f"  {theirs / ours:.0f} times sooner")


diabetes = load_diabetes()
race("Diabetes", diabetes.data, diabetes.target, rounds=10)

random = np.random.default_rng(0)
X = random.standard_normal((300, 10_000))
y = X[:, :20] @ random.standard_normal(20) + 2 * random.standard_normal(300)
race("A wide problem", X, y, rounds=2)

tumours = load_breast_cancer()
diagnosis = tumours.target_names[tumours.target]
cv = fastreg.cv_path(tumours.data, diagnosis, family="binomial", standardize=True)
right = cv.classes[(cv.held_out > 0.5).astype(int)] == diagnosis
print("\nBreast tumours, by a cross-validated logistic lasso")
print(f"  {right.mean():.1%} right out of fold")
print(f"  {np.count_nonzero(cv.best.coef)} of {len(cv.best.coef)} measurements used")

X = X[:, :50]
signal = X[:, :3]  # the other columns are noise
eta = signal.sum(axis=1)
outcomes = {
    "gaussian": random.normal(eta),
    "binomial": random.logistic(eta) > 0,
    "poisson": random.poisson(np.exp(eta / 2)),
    "multinomial": random.gumbel(2 * signal).argmax(axis=1),
    "cox": fastreg.Survival(random.exponential(np.exp(-eta)), event=random.random(300) < 0.8),
    "multigaussian": random.normal(signal),
    "gamma": random.gamma(2, np.exp(eta / 2)),
    fastreg.Tweedie(1.5): random.gamma(random.poisson(np.exp(eta / 2))),
    fastreg.NegativeBinomial(2): random.poisson(random.gamma(2, np.exp(eta / 2))),
    fastreg.Huber(1.35): eta + random.standard_t(2, 300),
    fastreg.Quantile(0.75): random.laplace(eta),
}
print("\nEvery family, where only columns 0, 1 and 2 of 50 matter")
for family, y in outcomes.items():
    fit = fastreg.cv_path(X, y, family=family, cv=5, patience=10).best_1se
    chosen = np.flatnonzero(np.atleast_2d(fit.coef).any(axis=0))
    print(f"  {family!s:28} gap {fit.gap:.1e}, columns {chosen}")

path = fastreg.fit_path(diabetes.data, diabetes.target)
path.feature_names = tuple(diabetes.feature_names)
figure = Figure(layout="constrained")
path.plot(figure.subplots())
figure.savefig("diabetes_path.png", dpi=150)
print("\nSaved diabetes_path.png")
