"""Draw a lasso path beside the cross-validation that chooses a point on it."""

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import fastreg

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
cv = fastreg.cv_path(X, y, standardize=True)

figure = Figure(figsize=(10, 3.8), layout="constrained")
left, right = figure.subplots(1, 2)
cv.path.plot(left, labels=5)
cv.plot(right)
figure.savefig("first_fit.png", dpi=90)
print(cv, "Saved first_fit.png", sep="\n")
