"""A model of genotypes finds its markers in any fileset, and scores each person alike."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import Genotypes, Moments
from tests.genotypes import imputed, write_fileset

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N, P = 61, 12
RANDOM = np.random.default_rng(0)
COUNTS = np.where(RANDOM.random((N, P)) < 0.1, -1, RANDOM.binomial(2, 0.4, (N, P)))
AGE = RANDOM.normal(size=(N, 1))
X = np.c_[AGE, imputed(COUNTS)]
Y = X[:, [0, 2, 5, 9]] @ RANDOM.uniform(1, 2, (4, 3)) + 0.3 * RANDOM.normal(size=(N, 3))
y = Y[:, 0]
BIM = [("1", f"rs{j}", 10 * j, "A", "G") for j in range(P)]
GRID = {"alphas": [0.3, 0.1]}


def opened(stem, bim=BIM, counts=COUNTS, covariates=AGE):
    write_fileset(stem, counts)
    lines = (f"{chromosome} {name} 0 {at} {a} {b}\n" for chromosome, name, at, a, b in bim)
    Path(f"{stem}.bim").write_text("".join(lines))
    return Genotypes.open(stem, covariates)


def rewritten(stem, bim=BIM, order=range(P - 1, -1, -1), swapped=(1, 3, 8), rows=slice(None)):
    counts, bim = COUNTS.copy(), list(bim)
    for j in swapped:
        counts[:, j] = np.where(counts[:, j] < 0, -1, 2 - counts[:, j])
        bim[j] = (*bim[j][:3], bim[j][4], bim[j][3])
    return opened(stem, [bim[j] for j in order], counts[rows][:, list(order)], AGE[rows])


def changed(bim=BIM, **lines):
    return [lines.get(f"_{j}", line) for j, line in enumerate(bim)]


def reloaded(result):
    result.save(file := io.BytesIO())
    return fastreg.load(file)


@pytest.fixture
def G(tmp_path):
    return opened(tmp_path / "fitted")


@pytest.fixture
def fit(G):
    fit = fastreg.fit(G, y, 0.1)
    assert fit.coef.nonzero()[0].tolist() == [0, 2, 5, 9]
    return fit


def halves(G):
    return Moments.from_data(G[:20], y[:20]) + Moments.from_data(G[20:], y[20:])


def itself(result):
    return result


MODELS = {
    "fit": (lambda G: fastreg.fit(G, y, 0.1), itself),
    "no markers": (lambda G: fastreg.fit(G, y, 100), itself),
    "path": (lambda G: fastreg.fit_path(G, y, **GRID), itself),
    "point": (lambda G: fastreg.fit_path(G, y, **GRID), lambda path: path.interpolate(0.2)),
    "classes": (lambda G: fastreg.fit_path(G, Y.argsort()[:, 1], family="multinomial"), itself),
    "tasks": (lambda G: fastreg.fit(G, Y, 0.1, family="multigaussian"), itself),
    "cox": (
        lambda G: fastreg.fit(
            G, fastreg.Survival(y.argsort().argsort() + 1, y < 6), 0.05, family="cox"
        ),
        itself,
    ),
    "targets": (lambda G: fastreg.fit_paths(G, Y, **GRID), lambda paths: paths[2]),
    "batch": (lambda G: fastreg.fit_batch([X[:, :3], G], [y, y], **GRID), lambda paths: paths[1]),
    "cv": (lambda G: fastreg.cv_path(G, y, cv=3, **GRID), lambda cv: cv.best_1se),
    "cv's path": (lambda G: fastreg.cv_path(G, y, cv=3, **GRID), lambda cv: cv.path),
    "windows": (
        lambda G: fastreg.cv_paths(G, Y, cv=3, columns=[[2], [4, 5], slice(3, 11)], **GRID),
        lambda cv: cv.best,
    ),
    "a target": (lambda G: fastreg.cv_paths(G, Y, cv=3, **GRID), lambda cv: cv.best[1]),
    "moments": (halves, lambda moments: fastreg.fit(moments, alpha=0.1)),
    "ridge": (halves, lambda moments: fastreg.fit_ridge(moments, alpha=1)),
    "ridge of targets": (
        lambda G: Moments.from_data(G, Y),
        lambda moments: fastreg.fit_ridge(moments, alpha=[1, 2, 3]),
    ),
    "ridge path": (halves, lambda moments: fastreg.ridge_path(moments, alphas=[2, 1])),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_result_scores_each_person_alike(G, tmp_path, kind):
    make, pick = MODELS[kind]
    result = make(G)
    expected = pick(result).predict(X)
    person = np.flatnonzero(COUNTS[:, 1] < 0)[0]
    everyone, one = rewritten(tmp_path / "all"), rewritten(tmp_path / "one", rows=[person])
    message = pickle.dumps(result)
    assert b"fitted.bed" not in message
    for own in result, reloaded(result), pickle.loads(message):
        assert_allclose(pick(own).predict(everyone), expected, atol=1e-10)
        assert_allclose(pick(own).predict(one), expected[[person]], atol=1e-10)


@settings(max_examples=25)
@given(
    order=st.permutations(range(P)),
    swapped=st.sets(st.integers(0, P - 1)),
    names=st.lists(st.sampled_from([".", "twice", None]), min_size=P, max_size=P),
    rows=st.lists(st.integers(0, N - 1), min_size=1, max_size=5),
)
def test_any_order_names_and_alleles(tmp_path_factory, order, swapped, names, rows):
    folder = tmp_path_factory.mktemp("markers")
    bim = [("X", names[j] or f"rs{j}", j // 2, "A", "GC"[j % 2]) for j in range(P)]
    fit = fastreg.fit(opened(folder / "a", bim), y, 0.05)
    order = [j for j in order if fit.coef[j + 1] or j % 3]
    bim = [(["chrX", "23", "23.0"][len(rows) % 3], *line[1:]) for line in bim]
    new = rewritten(folder / "b", bim, order, swapped, rows)
    assert_allclose(fit.predict(new), X[rows] @ fit.coef + fit.intercept, atol=1e-12)


def test_a_missing_call_is_the_training_mean_without_a_file():
    fit = reloaded(fastreg.fit(Genotypes(COUNTS, AGE), y, 0.01))
    for row in range(N):
        alone = Genotypes(COUNTS[[row]], AGE[[row]])
        assert_allclose(fit.predict(alone), X[row] @ fit.coef + fit.intercept)


def test_nonzero_shows_the_markers(fit):
    table = reloaded(fit).nonzero()
    assert table.iloc[1, 3:].tolist() == ["1", 10, "A", "G", pytest.approx(X[:, 2].mean())]
    assert list(table)[3:] == ["chromosome", "position", "allele", "other_allele", "mean"]
    assert table.iloc[0, 3:].isna().all()


def test_only_used_markers_are_kept(G):
    path = fastreg.fit_path(G, y, alphas=[100, 0.1, 0])
    assert [len(fit._outcome.markers.sites) for fit in path] == [0, 3, P]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (("1", "other", 10, "A", "G"), "lacks 1 of the 3 markers.*'rs1' at 1:10"),
        (("1", "rs1", -10, "A", "G"), "lacks 1 of the 3 markers.*'rs1'"),
        (("2", ".", 10, "A", "G"), "lacks 1 of the 3 markers.*'rs1'"),
        (("1", "rs1", 10, "T", "C"), "'rs1' at 1:10 is T/C, not A/G"),
        (("1", "rs1", 10, "A", "C"), "is A/C, not A/G"),
        (("1", "rs1", 10, "0", "T"), "is 0/T, not A/G"),
    ],
)
def test_absent_markers_and_other_alleles_are_refused(fit, tmp_path, line, message):
    with pytest.raises(ValueError, match=message):
        fit.predict(opened(tmp_path / "new", changed(_1=line)))


def test_a_slice_shows_only_its_markers(fit, G):
    assert_allclose(fit.predict(G[:, [0, 9, 5, 2]]), fit.predict(X))
    with pytest.raises(ValueError, match=r"lacks 1 of the 3 markers.*'rs8'"):
        fit.predict(G[:, :9])


@pytest.mark.parametrize(
    ("fitted", "given", "swaps"),
    [
        ("AG", "0G", False), ("AG", "0A", True), ("AG", "G0", True), ("AG", ".A", True),
        ("0G", "AG", False), ("0G", "GA", True), ("0G", "0A", True), ("0G", "G0", True),
        ("0G", "0G", False), ("AG", "00", False), ("AG", "ga", True),
    ],
)  # fmt: skip
def test_allele_0_is_whichever_is_missing(tmp_path, fitted, given, swaps):
    bims = [changed(_1=("1", "rs1", 10, *pair)) for pair in (fitted, given[:: 1 - 2 * swaps])]
    fit = fastreg.fit(opened(tmp_path / "a", bims[0]), y, 0.1)
    assert_allclose(
        fit.predict(rewritten(tmp_path / "b", bims[1], swapped=[1] * swaps)), fit.predict(X)
    )


def test_swaps_that_could_be_the_other_strand_warn(tmp_path):
    bim = changed(_1=("1", "rs1", 10, "A", "T"), _4=("1", "rs4", 40, "C", "G"))
    fit = fastreg.fit(opened(tmp_path / "a", bim), y, 0.1)
    with pytest.warns(UserWarning, match="alleles of 'rs1' at 1:10 are swapped") as caught:
        assert_allclose(fit.predict(rewritten(tmp_path / "b", bim)), fit.predict(X))
    assert caught[0].filename == __file__


def test_a_name_that_repeated_is_not_taken_for_its_twin(tmp_path):
    bim = changed(_0=("1", "rs1", 0, "A", "G"))
    fit = reloaded(fastreg.fit(opened(tmp_path / "a", bim), y, 0.1))
    with pytest.raises(ValueError, match=r"lacks 1 of the 3 markers.*'rs1' at 1:10"):
        fit.predict(rewritten(tmp_path / "b", bim, [0, 4, 8]))


def test_markers_in_doubt_are_refused_in_any_other_fileset(fit, tmp_path):
    bim = changed(_0=("1", ".", 10, "AT", "A"), _1=("1", ".", 10, "A", "AT"))
    G = opened(tmp_path / "a", bim)
    twins = reloaded(fastreg.fit(G, y, 0.1))
    assert_allclose(twins.predict(G[:9]), twins.predict(X[:9]))
    for order in range(P), [0, 4, 8]:
        with pytest.raises(ValueError, match=r"do not tell '\.' at 1:10 from another"):
            twins.predict(rewritten(tmp_path / f"b{len(order)}", bim, order))
    with pytest.raises(ValueError, match="do not tell 'rs1'"):
        fit.predict(opened(tmp_path / "c", changed(_0=BIM[1])))


@pytest.mark.parametrize("covariates", [None, pd.DataFrame({"sex": AGE[:, 0]}), X[:, :2]])
def test_covariates_must_be_those_fitted(fit, tmp_path, covariates):
    with pytest.raises(ValueError, match=r"fitted covariates.*\['covariate_0'\]"):
        fit.predict(opened(tmp_path / "b", covariates=covariates))


def test_moments_of_other_alleles_are_not_added(G, tmp_path):
    other = rewritten(tmp_path / "b", order=range(P))
    with pytest.raises(ValueError, match="markers differ: one has 'rs1' at 1:10 with the alleles"):
        Moments.from_data(G, y) + Moments.from_data(other, y)


def edited(result, change):
    result.save(file := io.BytesIO())
    arrays = dict(np.load(io.BytesIO(file.getvalue())))
    change(header := json.loads(arrays["header"].item()))
    np.savez(file := io.BytesIO(), **arrays | {"header": np.bytes_(json.dumps(header))})
    return file


def test_a_model_without_markers_warns_that_it_cannot_check(fit, G):
    old = fastreg.load(edited(fit, lambda header: header.update(models=[{}], version=1)))
    with pytest.warns(UserWarning, match="cannot check"):
        assert_allclose(old.predict(G), fit.predict(X))


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": [2, 5, 13]}, {"columns": [5, 2, 9]}, {"columns": [0, 2, 5]}, {"means": [1, 1]},
        {"means": [1, 1, 3]}, {"covariates": None}, {"sites": [[]] * 3}, {"origin": None},
        {"sites": [["rs1", "1", 10, "A", "G", -1, "name"]] * 3},
    ],
)  # fmt: skip
def test_damaged_markers_are_refused(fit, damage):
    with pytest.raises(ValueError, match="markers"):
        fastreg.load(edited(fit, lambda header: header["models"][0]["markers"].update(damage)))


def test_filesets_that_plink_wrote():
    """PLINK 1.9 wrote `one` from `tiny`, by --keep, --extract and --make-bed."""
    folder = Path(__file__).parent / "plink"
    G, one = Genotypes.open(folder / "tiny"), Genotypes.open(folder / "one")
    columns = [G.feature_names.index(name) for name in one.feature_names]
    assert G[:, columns].alleles != one.alleles
    fit = fastreg.fit(G[:, columns], np.arange(7), 0.01, l1_ratio=0.1)
    row = G.sample_names.index(*one.sample_names)
    assert_allclose(fit.predict(one), G.to_numpy()[row, columns] @ fit.coef + fit.intercept)


def test_scikit_learn_splits_genotypes(G):
    from sklearn.model_selection import train_test_split

    parts = train_test_split(G, X, random_state=0)
    for part, expected in zip(parts[:2], parts[2:], strict=True):
        assert_array_equal(part.to_numpy(), expected)


MARKED = np.where(COUNTS < 0, -127, COUNTS).astype(np.int8)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fastreg.fit(X, y, 0.1),
        lambda X: fastreg.cv_path(pd.DataFrame(X), y, cv=2, **GRID),
        lambda X: fastreg.fit_paths(np.asfortranarray(X), Y, **GRID),
        lambda X: fastreg.cv_paths(X, Y, cv=2, columns=[[1, 2]] * 3, **GRID),
        lambda X: fastreg.fit_batch(X[None], y[None], **GRID),
        lambda X: fastreg.fit_ridge(X, y, 1),
        lambda X: Moments.from_data(X, y),
        lambda X: fastreg.fit(imputed(COUNTS), y, 0.1).predict(X),
        lambda X: fastreg.linear_model.Lasso(0.1).fit(X, y),
        lambda X: fastreg.linear_model.Ridge().fit(X, y),
        lambda X: fastreg.linear_model.LogisticRegression().fit(X, y > y.mean()),
    ],
)
def test_bed_readers_missing_calls_are_not_values(call):
    with pytest.raises(ValueError, match=r"-127.*Genotypes"):
        call(MARKED)
    call(np.where(MARKED == 2, 3, MARKED))


def test_nor_are_they_in_a_single_row():
    fit, row = fastreg.fit(imputed(COUNTS), y, 0.001), MARKED[MARKED.min(axis=1).argmin()]
    for held in row, pd.Series(row), pytest.importorskip("polars").DataFrame(row[None]):
        with pytest.raises(ValueError, match=r"-127.*Genotypes"):
            fit.predict(held)
