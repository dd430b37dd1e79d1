"""Labels on both sides are matched or refused. The same call on bare arrays is the answer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import Genotypes, Survival, linear_model
from fastreg.online import OnlineRidge, rolling_ridge

N = 40
_rng = np.random.default_rng(0)
CODES = _rng.binomial(2, 0.4, (N, 4))
X = pd.DataFrame(CODES.astype(float), columns=list("abcd"))
T = pd.DataFrame(_rng.random((N, 4)) + 0.5, columns=["y", "z", "w", "o"])
T = T.assign(y=T.y + X.b, fold=np.arange(N) % 3, event=_rng.random(N) < 0.7)
ORDER = _rng.permutation(N)
NAMES = [f"s{i}" for i in range(N)]


def _baseline(X, v):
    y = Survival(v["y"], v["event"], strata=v["fold"])
    fit = fastreg.fit(X, y, 0.01, family="cox", sample_weight=v["w"])
    return fit.baseline(X, y, sample_weight=v["w"]).survival(X, [2.0], strata=v["fold"])


# Each takes X and the columns of T, and says which of those it reads.
CALLS = {
    "fit": (
        lambda X, v: fastreg.fit(X, v["y"], 0.01, sample_weight=v["w"], offset=v["o"]).coef,
        "y w o",
    ),
    "fit_paths": (lambda X, v: fastreg.fit_paths(X, v["y"], alphas=2)[0].coef, "y"),
    "fit_batch": (
        lambda X, v: fastreg.fit_batch([X], [v["y"]], sample_weight=[v["w"]], alphas=2)[0].coef,
        "y w",
    ),
    "groups": (
        lambda X, v: fastreg.cv_path(X, v["y"], cv=3, groups=v["fold"], alphas=[0.1]).mse,
        "y fold",
    ),
    "cv": (lambda X, v: fastreg.cv_paths(X, v["y"], cv=v["fold"], alphas=[0.1]).mse, "y fold"),
    "stability": (
        lambda X, v: fastreg.stability_selection(X, v["y"], n_resamples=3, alphas=[0.1]).frequency,
        "y",
    ),
    "moments": (
        lambda X, v: fastreg.fit_ridge(fastreg.Moments.from_data(X, v["y"], v["w"])).coef,
        "y w",
    ),
    "predict": (
        lambda X, v: fastreg.fit(X, T.y.to_numpy(), 0.1, offset=1.0).predict(X, offset=v["o"]),
        "o",
    ),
    "baseline": (_baseline, "y event fold w"),
}
DENSE_CALLS = {
    "ridge": (lambda X, v: fastreg.fit_ridge(X, v["y"], sample_weight=v["w"]).coef, "y w"),
    "ridge_path": (lambda X, v: fastreg.ridge_path(X, v["y"]).coef, "y"),
    "constrained": (lambda X, v: fastreg.fit_constrained(X, v["y"], 1.0).coef, "y"),
    "online": (lambda X, v: OnlineRidge(4).add(X, v["y"], v["w"]), "y w"),
    "rolling": (lambda X, v: rolling_ridge(X, v["y"], 10, nan_policy="omit"), "y"),
}
BARE = {name: column.to_numpy() for name, column in T.items()}


def opened(folder, names=NAMES, families=("f",) * N, covariates=None):
    codes = np.array([0b11, 0b10, 0b00], np.uint8)[CODES.T]
    packed = codes.reshape(4, -1, 4) @ np.array([1, 4, 16, 64], np.uint8)
    (folder / "g.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    (folder / "g.bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(4)))
    lines = (f"{family} {name} 0 0 0 -9\n" for family, name in zip(families, names, strict=True))
    (folder / "g.fam").write_text("".join(lines))
    return Genotypes.open(folder / "g.bed", covariates)


def coef(X, y, **options):
    return fastreg.fit(X, y, 0.01, tol=1e-12, **options).coef


@pytest.mark.parametrize("name", CALLS | DENSE_CALLS)
def test_an_index_in_another_order_is_refused(name):
    call, read = (CALLS | DENSE_CALLS)[name]
    for column in read.split():
        with pytest.raises(ValueError, match=r"in another order.*\.loc\[.*to_numpy\(\)"):
            call(X, BARE | {column: T[column].iloc[ORDER]})


def test_any_two_indexes_of_a_call_are_compared():
    for call in (
        lambda: coef(CODES, T.y, sample_weight=T.w[::-1]),
        lambda: Survival(T.y, T.event[::-1]),
        lambda: coef(X[:20], Survival(T.y, T.event)[19::-1], family="cox"),
        lambda: Genotypes(X, T.w[::-1]),
        lambda: coef(Genotypes(X)[::-1], T.y),
    ):
        with pytest.raises(ValueError, match="in another order"):
            call()


LABELS = {
    "numbers": lambda v: pd.Index([np.nan if i == 0 else i for i in v]),
    "text": lambda v: pd.Index(map(str, v)),
    "categories": pd.CategoricalIndex,
    "dates": lambda v: pd.to_datetime(v, unit="D"),
    "pairs": lambda v: pd.MultiIndex.from_arrays([[i // 2 for i in v], [i % 2 for i in v]]),
}
_FOUR = st.lists(st.integers(0, 3), min_size=4, max_size=4)


@given(st.data(), _FOUR, st.sampled_from(list(LABELS)), st.sampled_from([None, *LABELS]))
def test_only_the_same_labels_in_another_order_are_refused(data, one, kind, other_kind):
    other = data.draw(st.permutations(one) | _FOUR)
    rows, y = X[:4].set_axis(LABELS[kind](one)), T.y[:4].set_axis(LABELS[other_kind or kind](other))
    left, right = ([label if label == label else None for label in v.index] for v in (rows, y))
    if left != right and all(left.count(label) == right.count(label) for label in left):
        with pytest.raises(ValueError, match="in another order"):
            fastreg.fit_ridge(rows, y)
    else:
        assert_allclose(fastreg.fit_ridge(rows, y).coef, fastreg.fit_ridge(CODES[:4], y.array).coef)


def test_estimators_pair_rows_by_position():
    y, weights = T.y.set_axis(ORDER), T.w.set_axis(ORDER[::-1])
    for model in linear_model.Lasso(0.01), linear_model.RidgeCV(), linear_model.LassoCV(cv=3):
        expected = model.fit(X, BARE["y"], BARE["w"]).score(X, BARE["y"], BARE["w"])
        assert model.fit(X, y, weights).score(X, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("name", CALLS)
def test_samples_are_matched_by_name(tmp_path, name):
    G, (call, _) = opened(tmp_path), CALLS[name]
    named = pd.concat([T.set_axis(NAMES), T[:2].set_axis(["extra"] * 2)]).sort_index()
    assert_array_equal(call(G, named), call(G, BARE))


NUMBERS, FAMILIES = [f"{i:03}" for i in range(N)], [str(i // 2) for i in range(N)]


@pytest.mark.parametrize(
    ("names", "index"),
    [
        (NUMBERS, pd.Index(NUMBERS)),
        (NUMBERS, pd.RangeIndex(N, name="IID")),
        (NUMBERS, pd.Index(np.arange(N, dtype=float), name="IID")),
        (NAMES, pd.CategoricalIndex(NAMES)),
        (["a", "b"] * (N // 2), pd.MultiIndex.from_product([range(N // 2), ["a", "b"]])),
        (NAMES, pd.Index(list(zip(FAMILIES, NAMES, strict=True)), tupleize_cols=False)),
    ],
)
def test_the_forms_of_sample_names(tmp_path, names, index):
    table = T.set_axis(index).iloc[ORDER]
    G = opened(tmp_path, names, FAMILIES, table[["z"]])
    assert_array_equal(G.to_numpy()[:, 0], T.z)
    assert_array_equal(coef(G[5:], table.y), coef(G[5:], BARE["y"][5:]))
    cv = fastreg.cv_path(G, table.y, cv=table.fold, alphas=[0.1])
    assert_array_equal(cv.mse, fastreg.cv_path(G, BARE["y"], cv=BARE["fold"], alphas=[0.1]).mse)


def test_what_goes_by_position_or_is_refused_beside_a_file(tmp_path):
    G, drawn = opened(tmp_path, NUMBERS), [0, 0, *range(N)]
    assert_array_equal(coef(G, T.y.set_axis(ORDER)), coef(G, BARE["y"]))
    y = T.y.set_axis(NUMBERS)
    assert_array_equal(coef(G[drawn], y.iloc[drawn]), coef(G[drawn], BARE["y"][drawn]))
    for rows, values, message in [
        (G[drawn], y, "the genotypes have repeated names, such as '000'"),
        (G, y.iloc[drawn], "its index has repeated names"),
        (G, T.y.set_axis(NAMES), "such as 's0', matches none of the sample names"),
        (G, y[2:], "missing for 2 of the 40 samples, such as '000'"),
    ]:
        with pytest.raises(ValueError, match=message):
            coef(rows, values)
    with pytest.raises(ValueError, match="covariates is missing for 2 of"):
        opened(tmp_path, NUMBERS, covariates=y[2:])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_an_absent_sample_is_a_missing_value(tmp_path, family):
    def fit(G, t):
        y = {"gaussian": t.y, "binomial": t.event, "multinomial": t.fold}.get(family)
        y = Survival(t.y, t.event, strata=t.fold) if y is None else y
        options = {"family": family, "nan_policy": "omit", "alphas": [0.01], "tol": 1e-12}
        return fastreg.cv_path(G, y, sample_weight=t.w, cv=2, groups=t.z, **options).best

    G = opened(tmp_path)
    found, expected = fit(G, T.set_axis(NAMES)[3:].sort_index()), fit(G[3:], T[3:])
    assert_allclose(found.coef, expected.coef, atol=1e-5)
    assert repr(found.classes) == repr(expected.classes)


@pytest.mark.parametrize("labels", [["y", "z"], [7157, 672]])
def test_columns_and_alphas_go_by_the_targets_names(labels):
    Y, windows = T[["y", "z"]].set_axis(labels, axis=1), [slice(0, 2), [3]]
    named = {"other": [0], labels[1]: windows[1], labels[0]: windows[0]}
    for call in (
        lambda columns: [path.coef for path in fastreg.fit_paths(X, Y, columns=columns, alphas=2)],
        lambda columns: fastreg.cv_paths(X, Y, columns=columns, alphas=[0.01], cv=2).mse,
    ):
        for columns in named, pd.Series(named), pd.Series(windows), pd.Series(windows, [9, 4]):
            assert_array_equal(call(columns), call(windows))
        for kind in dict, pd.Series:
            with pytest.raises(ValueError, match=f"nothing for the target {labels[1]!r}"):
                call(kind({labels[0]: [0], "other": [1]}))
    by_name = fastreg.fit_ridge(X, Y, pd.Series([9.0, 1.0], labels[::-1]))
    assert_array_equal(by_name.coef, fastreg.fit_ridge(X, Y, [1.0, 9.0]).coef)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("family", "y", "names"),
    [("multinomial", T.fold + 1, "123"), ("multigaussian", T[["y", "z", "w"]], "yzw")],
)
def test_an_offset_frame_goes_by_name(library, family, y, names):
    values = X.to_numpy()[:, :3] / 2
    frame = library({names[k]: values[:, k] for k in (2, 0, 1)})
    fit = fastreg.fit(X, y, 0.01, family=family, offset=values)
    assert_allclose(fastreg.fit(X, y, 0.01, family=family, offset=frame).coef, fit.coef)
    assert_array_equal(fit.predict(X, offset=frame), fit.predict(X, offset=values))
    with pytest.raises(ValueError, match="offset goes by name, but has nothing for the"):
        fit.predict(X, offset=library(dict.fromkeys("pqr", values[:, 0])))
    for unnamed in pd.DataFrame(values), T[["o"]]:
        assert_array_equal(fit.predict(X, offset=unnamed), fit.predict(X, offset=unnamed.values))


def test_labels_that_are_no_names_keep_their_order():
    years = pd.DataFrame(CODES, columns=[2019, 2020, 2021, 2022])
    with pytest.raises(ValueError, match="offset has the labels of Y's columns in another order"):
        fastreg.fit_paths(X, years, offset=years.iloc[:, ::-1])
    with pytest.raises(ValueError, match="penalty_factor has the labels of X's columns in another"):
        coef(years, T.y, penalty_factor=years.std()[::-1])


def test_a_series_that_names_no_column_is_refused():
    factors = pd.Series([1.0, 2, 3, 4], list("ABCD"))
    for options in {"penalty_factor": factors}, {"bounds": (None, factors)}:
        with pytest.raises(ValueError, match="such as 'A', match no column, such as 'a'"):
            coef(X, T.y, **options)
    expected = coef(X, T.y, penalty_factor=factors.to_numpy())
    assert_allclose(coef(CODES, T.y, penalty_factor=factors), expected, atol=1e-6)


def test_a_window_that_wraps_round_is_refused():
    for window in slice(-98, 102), slice(-1, 2), slice(2, -1, -1):
        with pytest.raises(ValueError, match=r"target 0.*clip the window"):
            fastreg.fit_paths(X, T[["y"]], columns=[window])
    last = [fastreg.fit_paths(X, T[["y"]], columns=[w])[0].coef for w in (slice(-3, -1), [1, 2])]
    assert_array_equal(*last)


@pytest.mark.parametrize("column", [pa.array, lambda v: pa.chunked_array([v[:9], v[9:]])])
def test_an_arrow_column_labels_folds(column):
    found, expected = (
        fastreg.cv_path(X, T.y, cv=cv, alphas=[0.1]).mse
        for cv in (column(BARE["fold"]), BARE["fold"])
    )
    assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
@pytest.mark.parametrize("is_coded", [False, True])
def test_arrow_views_with_a_null(kind, is_coded):
    y = pa.array([None, *np.where(T.event, "yes", "no")[1:].tolist()], kind)
    y = y.dictionary_encode() if is_coded else y
    with pytest.raises(ValueError, match="missing value at position 0"):
        coef(X, y, family="binomial")
    with pytest.raises(ValueError, match="has none for row 0"):
        fastreg.cv_path(X, T.y, groups=y, cv=2)
    with pytest.raises(TypeError, match="not text"):
        coef(X, y)
    found = coef(X, y, family="binomial", nan_policy="omit")
    assert_allclose(found, coef(X[1:], T.event[1:], family="binomial"), atol=1e-5)


@pytest.mark.parametrize("trials", [1, 5])
def test_counts_of_successes_are_told_the_remedy(trials):
    successes = np.arange(N) % (trials + 1)
    y = np.c_[trials - successes, successes]
    for call in (
        fastreg.fit_path,
        fastreg.cv_path,
        lambda X, y, **o: fastreg.fit_batch([X], [y], **o),
    ):
        with pytest.raises(ValueError, match="successes / trials and sample_weight=trials"):
            call(X, y, family="binomial")


def test_a_files_name_is_not_data(tmp_path):
    for call in (
        lambda name: coef(name, T.y),
        lambda name: coef(X, name, family="binomial"),
        lambda name: fastreg.fit_ridge(X, T.y).predict(name),
        Genotypes,
    ):
        for name in "study.bed", tmp_path / "study.bed":
            with pytest.raises(TypeError, match=r"file's name.*Genotypes\.open"):
                call(name)


def test_predict_names_the_columns_that_differ():
    for model in fastreg.fit(X, T.y, 0.1), fastreg.ridge_path(X, T.y):
        with pytest.raises(ValueError, match=r"but the fit has 4; it lacks 'a', 'c'$"):
            model.predict(X[["b", "d"]])
        with pytest.raises(ValueError, match=r"it lacks 'b'; it also has 'B'$"):
            model.predict(X.rename(columns={"b": "B"}))
        for other in X.assign(e=0), X.iloc[:, ::-1]:
            with pytest.raises(ValueError, match=r"select the columns \['a', 'b', 'c', 'd'\]$"):
                model.predict(other)


def test_text_labels_under_the_default_family_name_the_remedy():
    with pytest.raises(TypeError, match=r'not text.*family="binomial"'):
        fastreg.fit(X, T.y.gt(0).map({True: "good", False: "bad"}), 0.1)
