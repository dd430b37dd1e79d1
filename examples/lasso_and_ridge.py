"""Draw the lasso and ridge paths of one data set side by side.

python lasso_and_ridge.py                       # scikit-learn's diabetes set
python lasso_and_ridge.py crime.csv --target crime_rate
"""

import argparse

import pandas as pd
from matplotlib.figure import Figure
from sklearn import datasets

import fastreg

NAMED = {"diabetes": datasets.load_diabetes, "wine": datasets.load_wine}

parser = argparse.ArgumentParser(description="Draw lasso and ridge paths side by side.")
parser.add_argument("data", nargs="?", default="diabetes", help=f"{', '.join(NAMED)} or a CSV file")
parser.add_argument("--target", help="the column to predict; by default the last")
arguments = parser.parse_args()

try:
    named = NAMED.get(arguments.data)
    table = (
        named(as_frame=True).frame if named else pd.read_csv(arguments.data, skipinitialspace=True)
    )
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError("the rows have more fields than the header")
    table = table.dropna(how="all").dropna(how="all", axis="columns")
    if table.empty:
        raise ValueError("there are no rows")
    target = arguments.target or table.columns[-1]
    if target not in table:
        raise ValueError(f"there is no column {target!r} among {list(table)}")
    y, X = table[target], table.drop(columns=target)
    if unreadable := [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]:
        raise ValueError(f"need a header, then numbers between commas; see {unreadable[0]!r}")
    # On one scale, the curves can be compared with each other.
    X = (X - X.mean()) / X.std(ddof=0).replace(0, 1)
    lasso, ridge = fastreg.fit_path(X, y), fastreg.ridge_path(X, y)
except (OSError, TypeError, ValueError) as error:
    parser.error(f"{arguments.data}: {error}")

figure = Figure(figsize=(11, 4.5), layout="constrained")
left, right = figure.subplots(1, 2, sharey=True)
lasso.plot(left, x="norm").set_title(f"Lasso for {target}")
ridge.plot(right, x="norm").set_title(f"Ridge for {target}")
figure.savefig("lasso_and_ridge.png", dpi=150)
print(f"{target} on {list(X)}", lasso, "Saved lasso_and_ridge.png", sep="\n")
