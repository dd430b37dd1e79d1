"""A whole study: each gene's expression on the markers near it, from a PLINK file to two tables."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fastreg

N_SAMPLES, N_MARKERS, N_GENES, WINDOW = 400, 20_000, 40, 250
random = np.random.default_rng(0)


def write_fileset(bed, counts):
    """A real study's come from PLINK. Here -1 is missing, and the samples fill whole bytes."""
    codes = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)[counts.T]
    packed = codes.reshape(N_MARKERS, -1, 4) @ np.array([1, 4, 16, 64], np.uint8)
    bed.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    markers = (f"1\trs{j}\t0\t{1000 * (j + 1)}\tA\tG\n" for j in range(N_MARKERS))
    bed.with_suffix(".bim").write_text("".join(markers))
    bed.with_suffix(".fam").write_text("".join(f"s{i} s{i} 0 0 0 -9\n" for i in range(N_SAMPLES)))


def simulate(bed):
    """Every second gene depends on two markers beside it, and all depend on age."""
    counts = random.binomial(2, random.uniform(0.1, 0.5, N_MARKERS), (N_SAMPLES, N_MARKERS))
    covariates = pd.DataFrame(
        {"age": random.normal(50, 10, N_SAMPLES), "sex": random.integers(2, size=N_SAMPLES)}
    )
    places = np.linspace(WINDOW, N_MARKERS - WINDOW, N_GENES).astype(int)
    effects = (counts[:, places] - counts[:, places + 20]) * (np.arange(N_GENES) % 2 == 0)
    levels = effects + 0.05 * covariates[["age"]].to_numpy() + random.normal(size=effects.shape)
    levels[random.random(levels.shape) < 0.05] = np.nan
    write_fileset(bed, np.where(random.random(counts.shape) < 0.01, -1, counts))
    return covariates, pd.DataFrame(levels).add_prefix("gene"), places


def analyse(bed, covariates, expression, places):
    G = fastreg.Genotypes.open(bed, covariates)
    columns = places + covariates.shape[1]  # covariates come first, and are in every window
    windows = [slice(max(column - WINDOW, 0), column + WINDOW) for column in columns]
    folds = {"cv": 5, "patience": 10, "nested": True}  # so that r2 is not optimistic
    return fastreg.cv_paths(
        G, expression, columns=windows, l1_ratio=0.5, nan_policy="omit", **folds
    )


with tempfile.TemporaryDirectory() as folder:
    bed = Path(folder, "study.bed")
    study = analyse(bed, *simulate(bed))

genes, weights = study.summary(), study.best.nonzero()
print(genes.head(6).round(3), end="\n\n")
print(f"{(genes.r2 > 0.1).sum()} of {N_GENES} genes are predicted, with these largest weights:")
print(weights.sort_values("coef", key=abs).tail(6).round(3))
