"""A frame with factors gives the result of its one-hot matrix, and keeps its levels."""

import copy
import datetime
import io
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import linear_model
from fastreg._base.checks import read_matrix
from fastreg.online import OnlineRidge, rolling_lasso, rolling_ridge

from ..factors import LEVELS, link, one_hot, policies
from .test_containers import peak_bytes

FRAME = policies()
DENSE, ETA = one_hot(FRAME), link(FRAME)
NAMES, WIDTHS = tuple(DENSE.columns), [1, 4, 1, 3]
_random = np.random.default_rng(1)
y = ETA + _random.normal(size=len(ETA))
Y = np.c_[y, _random.normal(size=len(y)) - ETA]
WEIGHTS = _random.integers(0, 3, len(y)).astype(float)
OUTCOMES = {
    "gaussian": y,
    "multigaussian": Y,
    "binomial": y > 0,
    "poisson": _random.poisson(np.exp(ETA)),
    "multinomial": np.digitize(y, [-0.3, 0.6]),
    "cox": fastreg.Survival(_random.exponential(np.exp(-ETA)), _random.random(len(y)) < 0.8),
}
# With an L2 term the solution is unique, though a factor's columns sum to the intercept's.
EXACT = {"l1_ratio": 0.7, "tol": 1e-13}


def reloaded(result):
    file = io.BytesIO()
    result.save(file)
    file.seek(0)
    return fastreg.load(file)


def online(X):
    model = OnlineRidge(len(NAMES))
    model.add(X[:70], y[:70])
    model.add(X[70:], y[70:])
    model.remove(X[:5], y[:5])
    return model


def moments(X):
    return fastreg.Moments.from_data(X[:50], y[:50]) + fastreg.Moments.from_data(X[50:], y[50:])


MODELS = {
    "fit": lambda X: fastreg.fit(X, y, 0.02, **EXACT),
    "path": lambda X: fastreg.fit_path(X, y, alphas=4, **EXACT),
    "between": lambda X: fastreg.fit_path(X, y, alphas=[1, 0.01], **EXACT).interpolate(0.1),
    "paths": lambda X: fastreg.fit_paths(X, Y, alphas=4, **EXACT)[1],
    "batch": lambda X: fastreg.fit_batch([X[:50], X], [y[:50], y], alphas=4, **EXACT)[1],
    "cv": lambda X: fastreg.cv_path(X, y, alphas=6, cv=3, **EXACT).best,
    "cvs": lambda X: fastreg.cv_paths(X, Y, alphas=6, cv=3, **EXACT).best,
    "moments": lambda X: fastreg.fit(reloaded(moments(X)), None, 0.02, **EXACT),
    "constrained": lambda X: fastreg.fit_constrained(X, y, 0.5, norm="l2"),
    "ridge": lambda X: fastreg.fit_ridge(X, Y, 2.0, standardize=True, sample_weight=WEIGHTS),
    "ridge of moments": lambda X: fastreg.fit_ridge(moments(X), alpha=2.0),
    "ridge path": lambda X: fastreg.ridge_path(X, y, alphas=[10, 1]),
    "ridge point": lambda X: fastreg.ridge_path(X, y, alphas=[10, 1])[1],
    "components": lambda X: fastreg.pcr_path(X, y),
    "online": online,
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_function_gives_the_one_hot_result_and_keeps_the_levels(model):
    result, expected = model(FRAME), model(DENSE)
    assert result.feature_names == NAMES
    assert_allclose(result.coef, expected.coef, atol=1e-6)
    assert not result.coef[..., NAMES.index("town=nowhere")].any()
    recoded = FRAME.astype({"town": str, "band": int}).astype({"town": "category"})
    unseen = recoded.assign(band=7)
    without = DENSE.assign(**dict.fromkeys(NAMES[-3:], 0.0))
    copies = [result, pickle.loads(pickle.dumps(result)), copy.deepcopy(result)]
    for own in copies + ([reloaded(result)] if hasattr(result, "save") else []):
        assert getattr(own, "levels", LEVELS) == LEVELS
        for rows in FRAME, recoded, DENSE, DENSE.to_numpy():
            assert_allclose(own.predict(rows), expected.predict(DENSE), atol=1e-5)
        assert_allclose(own.predict(FRAME.iloc[3]), expected.predict(DENSE)[3], atol=1e-5)
        assert_allclose(own.predict(unseen, unseen="ignore"), expected.predict(without), atol=1e-5)
        with pytest.raises(ValueError, match=r"7 in column 3 \('band'\), row 0.*unseen"):
            own.predict(unseen)


def test_other_results_are_those_of_the_one_hot_matrix():
    readings = [
        lambda X: fastreg.alpha_max(X, y),
        lambda X: fastreg.duality_gap(X, y, {"town=ely": 0.1}, 0.1),
        lambda X: fastreg.stability_selection(X, y, alphas=[0.2, 0.1], l1_ratio=0.5).frequency,
        lambda X: rolling_ridge(X, y, 30, 1.0).prediction,
        lambda X: fastreg.ridge_path(X, y).posterior(1.0).predict(X),
    ]
    for read in readings:
        assert_allclose(read(FRAME), read(DENSE), atol=1e-6)


OPTIONS = {
    "weights": {"sample_weight": WEIGHTS, "standardize": True},
    "no intercept": {"fit_intercept": False, "penalty_factor": [1, 0.5, np.inf, 2]},
    "groups": {"feature_groups": FRAME.columns},
    "scattered groups": {"feature_groups": np.array([0, 1, 2, 0]), "max_features": 9},
    "bounds": {"bounds": ([-1, 0, -1, -0.05], np.array([1, 0.2, 1, 1]))},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("family", OUTCOMES)
def test_options_go_by_the_frames_columns_in_every_family(family, options, stay_sparse):
    if "bounds" in options and family == "multigaussian":  # whose columns are groups
        options = {"relax": 0.5, "penalty_factor": [1, np.inf, 1, np.inf]}
    spread = {
        name: np.repeat(np.array(value), WIDTHS, -1) if np.shape(value)[-1:] == (4,) else value
        for name, value in options.items()
    }
    common = {"family": family, "alphas": [0.1, 0.01], **EXACT}
    path = fastreg.fit_path(FRAME, OUTCOMES[family], **common, **options)
    expected = fastreg.fit_path(DENSE.to_numpy(), OUTCOMES[family], **common, **spread)
    assert path.coef.any()
    assert_allclose(path.coef, expected.coef, atol=2e-5)


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ({"town": 2}, [1, 2, 2, 2, 2, 1, 1, 1, 1]),
        ({"town=bath": 0, "town": 2, "band=1": 3}, [1, 2, 0, 2, 2, 1, 1, 3, 1]),
        (pd.Series({"band": 3, "age": 0}), [0, 1, 1, 1, 1, 1, 3, 3, 3]),
        (pd.Series([1, 2, 3, 4], FRAME.columns), [1, 2, 2, 2, 2, 3, 4, 4, 4]),
        (pd.Series([1, 2, 3, 4]), [1, 2, 2, 2, 2, 3, 4, 4, 4]),
        (pd.Series(range(9), NAMES)[::-1], range(9)),
        (pl.Series([1, 2, 3, 4]), [1, 2, 2, 2, 2, 3, 4, 4, 4]),
        (list(range(9)), range(9)),
    ],
)
def test_a_value_goes_by_column_or_by_level(factor, expected):
    for function in fastreg.fit_ridge, fastreg.fit:
        fit = function(FRAME, y, 0.01, penalty_factor=factor)
        same = function(DENSE, y, 0.01, penalty_factor=list(expected))
        assert_allclose(fit.predict(FRAME), same.predict(DENSE), atol=1e-3)


def test_a_level_that_does_not_exist_is_refused_by_name():
    with pytest.raises(ValueError, match="penalty_factor names 'town=hull'"):
        fastreg.fit(FRAME, y, 0.1, penalty_factor={"town=hull": 0})


def test_windows_and_batches_go_by_the_frames_columns():
    windows = [["town", "band=2"], [True, False, False, True]]
    paths = fastreg.fit_paths(FRAME, Y, columns=windows, alphas=3, **EXACT)
    same = fastreg.fit_paths(DENSE, Y, columns=[[1, 2, 3, 4, 8], [0, 6, 7, 8]], alphas=3, **EXACT)
    for path, other in zip(paths, same, strict=True):
        assert_allclose(path.coef, other.coef, atol=1e-6)
    frames = [FRAME, FRAME.assign(town=FRAME.town.cat.remove_unused_categories())]
    options = {"feature_groups": FRAME.columns, "alphas": 3, **EXACT}
    batch = reloaded(fastreg.fit_batch(frames, [y, y], **options))
    for frame, path in zip(frames, batch, strict=True):
        assert_allclose(path.predict(FRAME), fastreg.fit_path(frame, y, **options).predict(FRAME))


def test_a_baseline_reads_factors():
    outcome, plain = OUTCOMES["cox"], FRAME.astype({"town": str})
    fit, same = (fastreg.fit(X, outcome, 0.02, family="cox", **EXACT) for X in (FRAME, DENSE))
    baseline = reloaded(fit.baseline(plain, outcome))
    expected = same.baseline(DENSE, outcome).survival(DENSE, [0.5, 1])
    assert_allclose(baseline.survival(plain, [0.5, 1]), expected, atol=1e-6)
    assert baseline.survival(plain.assign(town="hull"), 1, unseen="ignore").shape == (len(y), 1)


def test_covariates_of_genotypes_may_be_factors():
    codes = np.random.default_rng(0).integers(0, 3, (len(y), 2))
    one, other = (fastreg.Genotypes(codes, X) for X in (FRAME, DENSE))
    assert one.feature_names == other.feature_names
    assert_array_equal(one.to_numpy(), other.to_numpy())


def as_polars(frame):
    town = pl.Series(frame.town.tolist(), dtype=pl.Enum(LEVELS["town"]))
    band = pl.Series(list(map(str, frame.band)), dtype=pl.Enum(["3", "1", "2"]))
    return pl.DataFrame({**frame.to_dict("list"), "town": town, "band": band})


CONTAINERS = {
    "pyarrow": pa.table,
    "record batch": lambda frame: pa.table(frame).to_batches()[0],
    "chunks": lambda frame: pa.concat_tables([pa.table(frame)[:9], pa.table(frame)[9:]]),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "nullable": lambda frame: frame.convert_dtypes(),
    "sparse": lambda frame: frame.astype({"diesel": pd.SparseDtype(bool)}),
    "polars": as_polars,
    "polars through arrow": lambda frame: as_polars(frame).to_arrow(),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
}


@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_every_library_gives_one_fit(hold):
    fit, expected = MODELS["fit"](hold(FRAME)), MODELS["fit"](DENSE)
    assert fit.feature_names == NAMES
    assert_allclose(fit.predict(hold(FRAME)), expected.predict(DENSE), atol=1e-6)
    with pytest.raises(ValueError, match=r"missing value in column 1 \('town'\), row 0"):
        frame = hold(FRAME)
        nulls = FRAME.assign(town=FRAME.town.shift())
        is_polars = "polars" in type(frame).__module__ or hold is CONTAINERS["polars through arrow"]
        fit.predict(
            as_polars(FRAME).with_columns(pl.col("town").shift()) if is_polars else hold(nulls)
        )


@pytest.mark.parametrize("hold", [pl.DataFrame, pa.table, pd.DataFrame])
def test_plain_columns_are_matched_by_value(hold):
    fit = MODELS["fit"](FRAME)
    assert_allclose(fit.predict(hold(FRAME.to_dict("list"))), fit.predict(DENSE))
    for wrong, cause in ("1", "'1' in column 3"), (None, "missing value in column 3"):
        with pytest.raises(ValueError, match=cause):
            fit.predict(hold(FRAME.to_dict("list") | {"band": [wrong] * len(y)}))


def test_a_polars_categorical_has_its_own_values_sorted():
    other = pl.Series(["zebra"], dtype=pl.Categorical)  # whose values all such columns share
    frame = pl.DataFrame({"a": pl.Series(["v", "w", "u", "v"], dtype=other.dtype)})
    matrix, names = read_matrix(frame[1:])
    assert names == ("a=u", "a=v", "a=w")
    assert_array_equal(matrix.toarray(), np.eye(3)[[2, 0, 1]])


def test_chunks_whose_codes_differ_are_matched_by_value():
    chunks = [[5, 7, 5], [9, 7]]
    arrow = pa.table({"a": pa.chunked_array([pa.array(own).dictionary_encode() for own in chunks])})
    lazy = dd.from_map(lambda own: pd.DataFrame({"a": pd.Categorical(own)}), chunks)
    for frame in arrow, lazy:
        moments = fastreg.Moments.from_data(frame, np.arange(5.0))
        assert moments.levels == {"a": (5, 7, 9)}
        assert_allclose(moments.x_mean, [0.4, 0.4, 0.2])


@given(st.data())
def test_the_matrix_is_that_of_pandas(data):
    n = data.draw(st.integers(1, 12))
    columns = {}
    for name in "abcd"[: data.draw(st.integers(1, 4))]:
        levels = data.draw(st.lists(st.integers(-2, 300), min_size=1, max_size=5, unique=True))
        values = data.draw(st.lists(st.sampled_from(levels), min_size=n, max_size=n))
        is_factor = name == "a" or data.draw(st.booleans())
        columns[name] = pd.Categorical(values, levels) if is_factor else values
    frame = pd.DataFrame(columns)[data.draw(st.permutations(list(columns)))]
    matrix, names = read_matrix(frame)
    assert names == tuple(one_hot(frame).columns)
    assert_array_equal(matrix.toarray(), one_hot(frame))
    assert matrix.has_canonical_format


KINDS = {
    "one level": pd.Categorical(["only"] * len(y)),
    "intervals": pd.cut(FRAME.age, [-np.inf, 39, 41, np.inf]),
    "flags": FRAME.diesel.astype("category"),
    "floats": pd.Categorical(np.where(FRAME.diesel, 0.1, np.inf)),
    "dates": pd.Categorical([datetime.date(2020, 1, band) for band in FRAME.band]),
    "times": pd.Categorical(pd.to_datetime(FRAME.band.astype(int), unit="D")),
    "mixed": pd.Categorical([1 if own else "one" for own in FRAME.diesel]),
}


@pytest.mark.parametrize("column", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("labels", [["a", "b"], [2020, 2021]])
def test_levels_of_any_kind_are_saved_and_matched(column, labels):
    frame = pd.DataFrame({"a": FRAME.age, "b": column})
    dense, frame = one_hot(frame).to_numpy(), frame.set_axis(labels, axis=1)
    fit = reloaded(MODELS["fit"](frame))
    for rows in frame, frame.astype(object):
        assert_allclose(fit.predict(rows), MODELS["fit"](dense).predict(dense), atol=1e-6)
    with pytest.raises(ValueError, match="order"):
        fit.predict(frame[labels[::-1]])


@pytest.mark.parametrize(
    "columns",
    [
        {"a": pd.Categorical([1, "1"])},
        {"a": pd.Categorical(["b", "c"]), "a=b": [1.0, 2.0]},
        {"a": pd.Categorical(["b=c", "d"]), "a=b": pd.Categorical(["c", "c"])},
        {"a": pd.Categorical(["b", "d"]), "a=b": pd.Categorical(["c", "c"])},
    ],
)
def test_names_that_collide_are_refused(columns):
    with pytest.raises(ValueError, match=r"factor 'a' has a level whose name.*rename"):
        fastreg.fit(pd.DataFrame(columns), [1.0, 2.0], 0.1)


def test_refusals_name_the_column_and_the_remedy():
    fit, fewer = MODELS["fit"](FRAME), FRAME.assign(town=FRAME.town.cat.remove_unused_categories())
    refused = {
        r"text in column 1 \('town'\).*astype\(\"category\"\)": lambda: MODELS["fit"](
            FRAME.astype({"town": str})
        ),
        r"missing value in column 1 \('town'\), row 0": lambda: MODELS["fit"](
            FRAME.assign(town=FRAME.town.shift())
        ),
        r"NaN.*\('age'\), row 0": lambda: MODELS["fit"](FRAME.assign(age=FRAME.age.shift())),
        "lacks 'town'": lambda: fit.predict(FRAME.drop(columns="town")),
        "must come in a frame": lambda: fit.predict(np.ones((2, 4))),
        "unseen must be": lambda: fit.predict(DENSE.to_numpy()[0], unseen="skip"),
        "factor 'town' has different levels": lambda: moments(FRAME) + moments(fewer),
        "X has no rows": lambda: fastreg.fit(FRAME[:0], y[:0], 0.1),
        "not text in column 1": lambda: linear_model.Lasso().fit(FRAME, y),
    }
    for cause, call in refused.items():
        with pytest.raises((TypeError, ValueError), match=cause):
            call()
    assert fit.predict(FRAME[:0]).shape == (0,)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_level_that_a_fold_lacks_adds_nothing_there(family):
    folds = np.where(FRAME.town == "ely", 0, np.arange(len(y)) % 3)
    options = {"family": family, "cv": folds, "alphas": [0.1, 0.001], "standardize": True, **EXACT}
    one, other = (fastreg.cv_path(X, OUTCOMES[family], **options) for X in (FRAME, DENSE))
    assert_allclose(one.score, other.score, rtol=1e-5)
    assert_allclose(one.held_out, other.held_out, atol=1e-5)


def test_levels_stay_text():
    frame = pd.DataFrame({"$a": FRAME.band.cat.rename_categories(["$x^2$", "_a", "=1+1"])})
    names = ["$a=$x^2$", "$a=_a", "$a==1+1"]
    path = reloaded(fastreg.fit_path(frame, y, alphas=5, l1_ratio=0.1))
    assert path.to_frame().columns[-3:].tolist() == path[-1].nonzero().feature.tolist() == names
    ax = path.plot(ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    assert sorted(text.get_text() for text in ax.texts) == sorted(names)
    assert not any(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize(
    "entry",
    [
        3,
        [],
        [3],
        [{}],
        [{"columns": ["a"], "levels": [[1, 2]]}],
        [{"columns": ["a"], "levels": [[[]]]}],
    ],
)
def test_damaged_levels_are_refused(entry):
    file, damaged = io.BytesIO(), io.BytesIO()
    MODELS["fit"](FRAME).save(file)
    arrays = dict(np.load(io.BytesIO(file.getvalue())))
    header = json.loads(arrays["header"].item()) | {"factors": entry}
    np.savez(damaged, **arrays | {"header": np.bytes_(json.dumps(header))})
    with pytest.raises(ValueError, match=r"factors|levels"):
        fastreg.load(io.BytesIO(damaged.getvalue()))


def test_a_factor_costs_twelve_bytes_a_row_whatever_its_levels():
    n, random = 100_000, np.random.default_rng(0)
    columns = {f"f{j}": pd.Categorical(random.integers(0, 10 ** (j % 3 + 1), n)) for j in range(9)}
    few, many = pd.DataFrame(columns).iloc[:, :3], pd.DataFrame(columns)
    more = peak_bytes(lambda: read_matrix(many)) - peak_bytes(lambda: read_matrix(few))
    assert more <= 6 * 12 * n + 200 * 2220  # a level has a name too


def test_a_hundred_thousand_levels_give_their_shrunken_means():
    n, levels, random = 1_000_000, 100_000, np.random.default_rng(0)
    codes = random.integers(0, levels, n)
    target = random.normal(size=levels)[codes] + random.normal(size=n)
    frame = pd.DataFrame({"id": pd.Categorical.from_codes(codes, range(levels))})
    fits = []
    peak = peak_bytes(lambda: fits.append(fastreg.fit(frame, target, 5 / n, fit_intercept=False)))
    sums, counts = np.bincount(codes, target, levels), np.bincount(codes, minlength=levels)
    expected = np.sign(sums) * np.maximum(abs(sums) - 5, 0) / np.maximum(counts, 1)
    assert_allclose(fits[0].coef, expected, atol=1e-5)
    assert peak < 150 * n


def test_scores_estimators_and_solvers_read_factors(stay_sparse):
    counts, options = OUTCOMES["poisson"], {"family": "poisson", **EXACT}
    readings = [
        lambda X: fastreg.fit(X, Y, 0.02, **EXACT).predict(X),
        lambda X: fastreg.fit(X, counts, 0.02, **options).score(X, counts),
        lambda X: fastreg.fit(X, counts, 0.05, penalty=fastreg.MCP(30), **options).predict(X),
        lambda X: fastreg.cv_path(X, counts, cv=3, alphas=4, nested=True, **options).held_out,
        lambda X: linear_model.GLM(0.02, **options).fit(X, counts).predict(X),
        lambda X: rolling_lasso(X, y, 60, 0.05, **EXACT).prediction,
    ]
    for read in readings:
        assert_allclose(read(FRAME), read(DENSE), atol=1e-5)
    solver = fastreg.Solver(FRAME, penalty_factor={"town": 2}, **options)
    for own in counts, counts[::-1], counts + 1:
        fit = solver.fit(own, 0.02)
        expected = fastreg.fit(
            DENSE, own, 0.02, penalty_factor=[1, 2, 2, 2, 2, 1, 1, 1, 1], **options
        )
        assert fit.levels == LEVELS
        assert_allclose(fit.coef, expected.coef, atol=1e-5)
