"""Time SPAMS in another Python: `python spams_worker.py FOLDER WEIGHT POSITIVE`.

It reads X.npy and Y.npy there, writes coef.npz, and prints the seconds. SPAMS solves exactly.
"""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import spams
from scipy import sparse

if __name__ == "__main__":
    folder, weight, positive = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3] == "True"
    X, Y = (np.asfortranarray(np.load(folder / f"{name}.npy")) for name in "XY")
    start = perf_counter()
    coef = spams.lasso(Y, D=X, lambda1=weight, pos=positive, numThreads=1)
    print(perf_counter() - start)
    sparse.save_npz(folder / "coef.npz", coef.T, compressed=False)
