"""How the three penalties treat a column that appears three times."""

import numpy as np

import fastreg

random = np.random.default_rng(0)
x, other = random.standard_normal((2, 200))
X = np.column_stack([x, x, x, other])
y = 3 * x + other + 0.1 * random.standard_normal(200)

print(f"{'':12} {'x':>6} {'x':>6} {'x':>6} {'other':>6}")
for name, l1_ratio in {"lasso": 1.0, "elastic net": 0.5, "ridge": 0.0}.items():
    coef = fastreg.fit(X, y, alpha=0.2, l1_ratio=l1_ratio).coef
    print(f"{name:12}", *(f"{value:6.3f}" for value in coef))
print("\nThe lasso fixes only the copies' sum. Any L2 term shares it out equally.")
