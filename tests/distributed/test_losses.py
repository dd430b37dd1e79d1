"""Paths of each loss over chunks, against NumPy and the functions for rows in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import distributed
from fastreg._data.data import check_data
from fastreg.distributed import _folds, _survey
from fastreg.distributed._chunks import Chunk

from ..cluster import logged
from ..families.test_amounts import claims
from ..models import MORE_FAMILIES, STORAGES, mixed_model, plain_model

each_family = pytest.mark.parametrize("family", ["binomial", "poisson"])

N = 200
X = plain_model("binomial", N, 5).X
EVENT = np.random.default_rng(1).logistic(X[:, 0] - X[:, 1]) > 0
FOLD = np.arange(N) % 3


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """Or the first guess would be the solution."""
    monkeypatch.setattr(_survey, "_MOST_SAMPLE_ROWS", 0)


def chunked(array, rows=(90, 0)):
    return da.from_array(array, chunks=((*rows, len(array) - sum(rows)), *array.shape[1:]))


def on_chunks(model, function, **options):
    own = {name: value for name, value in vars(model).items() if name not in ("X", "y", "storage")}
    rows = chunked(model.X, (7, 0)).map_blocks(STORAGES[model.storage], meta=np.empty((0, 0)))
    return function(rows, model.y, **own | options)


def assert_certified(model, path):
    exact = model.call(fastreg.fit_path, alphas=path.alphas, tol=1e-12)
    assert path.converged.all()
    null = model.objective(model.call(fastreg.fit, 1e30))
    for fit, best in zip(path, exact, strict=True):
        assert model.objective(fit) - model.objective(best) <= fit.gap + 1e-14 * null
        assert fit.gap <= 1.001e-6 * null
    assert_allclose(path.r2, exact.r2, atol=2e-3)


def assert_same_choice(result, expected):
    assert_allclose(result.alphas, expected.alphas, rtol=1e-7)
    for name in "score", "mse", "r2", "alpha_min", "alpha_1se", "l1_ratio", "relax":
        assert_allclose(getattr(result, name), getattr(expected, name), rtol=1e-3, err_msg=name)
    assert_allclose(result.search["score"], expected.search["score"], rtol=1e-3)
    assert_allclose(result.path.coef, expected.path.coef, rtol=1e-4, atol=1e-3)
    assert_allclose(result.path.intercept, expected.path.intercept, atol=1e-3)
    assert_allclose(result.path.r2, expected.path.r2, atol=1e-4)
    assert result.held_out is None


def check_mixed(seed, family=None, eps=None):
    model = mixed_model(seed, family or ["binomial", "poisson"][seed % 2], ((200, 12), (300, 6)))
    path = on_chunks(model, distributed.fit_path, alphas=5, eps=eps)
    assert path.family == model.family
    assert_allclose(path.alphas, model.call(fastreg.fit_path, alphas=5, eps=eps).alphas, rtol=1e-7)
    assert_certified(model, path)


@settings(max_examples=settings().max_examples // 50 + 1)
@given(st.integers(0, 10**6))
def test_the_gap_bounds_the_error_under_any_options(seed):
    check_mixed(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_many_mixes_of_options(seed):
    check_mixed(seed)


@pytest.mark.slow_except("0-gamma", "0-tweedie-1.5", "0-negative_binomial-2")
@pytest.mark.parametrize("family", MORE_FAMILIES)
@pytest.mark.parametrize("seed", range(8))
def test_mixes_of_options_under_the_other_losses(family, seed):
    check_mixed(seed, family, eps=1e-3)  # the sample here is too small to judge a default grid


@pytest.mark.slow_except("poisson")
@pytest.mark.parametrize("family", ["binomial", "poisson", *MORE_FAMILIES])
def test_a_loose_gap_still_bounds_the_error(family):
    model = plain_model(family, N)
    with pytest.warns(fastreg.ConvergenceWarning, match="max_iter"):
        path = on_chunks(model, distributed.fit_path, alphas=6, max_iter=1, tol=1e-12)
    for fit, best in zip(path, model.call(fastreg.fit_path, alphas=6, tol=1e-12), strict=True):
        assert model.objective(fit) - model.objective(best) <= fit.gap + 1e-14


@pytest.mark.parametrize(
    "labels",
    [("no", "yes"), (1, 2), (1.0, 2.0), (False, True), (-1, 1), (0.5, 1.5), (0.25, 0.75)],
)
@pytest.mark.slow_except("labels1")
def test_classes_are_found_across_chunks_of_one_class(labels):
    order = np.argsort(EVENT)
    y, rows = np.array(labels)[EVENT[order] * 1], chunked(X[order], ((~EVENT).sum(), 0))
    path = distributed.fit_path(rows, y, family="binomial", alphas=3, tol=1e-10)
    expected = fastreg.fit_path(X[order], y, family="binomial", alphas=3, tol=1e-10)
    assert_array_equal(path.classes, expected.classes, strict=True)
    assert_allclose(path.predict(X), expected.predict(X), atol=1e-4)


@pytest.mark.slow
def test_a_frame_takes_options_by_name_and_omits_missing_labels():
    table = pd.DataFrame(X + np.array([0, 0, 1e6, 0, 0]), columns=list("abcde"))
    y = pd.Series(np.where(EVENT, "ill", "well")).where(np.arange(N) % 7 > 0)
    frame = dd.from_pandas(table.assign(y=y), npartitions=2)
    options = {"family": "binomial", "nan_policy": "omit", "alphas": 8, "max_features": 2}
    options |= {"penalty_factor": {"c": 0}, "bounds": ({"b": -0.2}, None), "tol": 1e-10}
    path = distributed.fit_path(frame[list("abcde")], frame.y, coef_init={"a": 1}, **options)
    expected = fastreg.fit_path(table, y, **options)
    assert len(path) == len(expected) < 8
    assert path.feature_names == tuple("abcde")
    assert_allclose(path.predict(table), expected.predict(table), atol=1e-4)


@pytest.mark.slow_except("binomial-options0")
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {"metric": "mae", "relax": [0, 0.5], "standardize": True}),
        ("poisson", {"offset": X[:, 4], "l1_ratio": [1, 0.3], "patience": 1}),
        ("binomial", {"metric": "misclassification", "max_features": 3}),
        ("poisson", {"metric": "mse", "sample_weight": np.arange(N) % 4, "relax": 1}),
        ("binomial", {"feature_groups": list("ababc"), "penalty_factor": {"c": 0}}),
    ],
)
def test_cross_validation_equals_that_in_memory(family, options):
    y = plain_model(family, N, 5).y
    options = options | {"family": family, "cv": FOLD, "alphas": 6, "eps": 0.01, "tol": 1e-10}
    assert_same_choice(
        distributed.cv_path(chunked(X), y, **options), fastreg.cv_path(X, y, **options)
    )


@pytest.mark.slow
def test_a_default_grid_is_lengthened_as_in_memory():
    scaled, options = X * [1e-4, 1, 1, 1, 1], {"family": "binomial", "cv": FOLD, "tol": 1e-10}
    result = distributed.cv_path(chunked(scaled), EVENT, alphas=12, **options)
    assert result.alphas[-1] < 1e-4 * result.alphas[0]
    assert_same_choice(result, fastreg.cv_path(scaled, EVENT, alphas=12, **options))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow_except("1")
def test_a_default_grid_ends_where_all_rows_say_and_not_the_sample(seed):
    family, random = ["binomial", "poisson"][seed % 2], np.random.default_rng(seed)
    model = plain_model(family, 600, 6)
    model = model.but(X=model.X * 10.0 ** random.integers(-4, 3, 6), l1_ratio=[1, 1, 0.5][seed % 3])
    path = on_chunks(model, distributed.fit_path, alphas=4)
    assert_allclose(path.alphas, model.call(fastreg.fit_path, alphas=4).alphas, rtol=1e-7)
    if seed in (2, 3):
        options = {"alphas": 6, "cv": np.arange(600) % 3}
        expected = model.call(fastreg.cv_path, **options).alphas
        assert_allclose(
            on_chunks(model, distributed.cv_path, **options).alphas, expected, rtol=1e-7
        )


@pytest.mark.slow
def test_a_fold_that_trains_on_one_class_scores_as_in_memory():
    options = {"family": "binomial", "cv": np.where(EVENT, 0, FOLD), "tol": 1e-10}
    options |= {"alphas": [0.1, 0.02]}
    assert_same_choice(
        distributed.cv_path(chunked(X), EVENT, **options), fastreg.cv_path(X, EVENT, **options)
    )


@given(st.integers(1, N), st.integers(2, 12), st.integers(0, 2**64))
def test_dealt_folds_are_stratified_and_ignore_the_order_of_rows(n_rows, n_folds, seed):
    def dealt(rows):
        data = check_data(X[rows], EVENT[rows], None, allow_empty=True, family="binomial")
        folds = _folds._dealt_rows(n_folds, seed, Chunk(3, data, None, None))
        return [sorted(rows[folds.get(fold, [])]) for fold in range(n_folds)]

    folds = dealt(np.arange(n_rows))
    assert folds == dealt(np.random.default_rng(seed).permutation(n_rows))
    for kind in EVENT, ~EVENT, np.ones(N):
        assert np.ptp([kind[rows].sum() for rows in folds]) <= 1


@pytest.fixture
def count_passes(tmp_path):
    def count(function, X, *arguments, **options):
        rows = chunked(X, (len(X) // 2,)).map_blocks(logged, tmp_path, meta=np.empty((0, 0)))
        return function(rows, *arguments, **options), len(list(tmp_path.iterdir())) / 2

    return count


@pytest.mark.parametrize(
    ("function", "n_rows", "n_features"),
    [
        (distributed.fit_path, 4_000, 20),
        pytest.param(distributed.cv_path, 4_000, 20, marks=pytest.mark.slow),
        pytest.param(distributed.fit_path, 60_000, 200, marks=pytest.mark.slow),
    ],
)
def test_a_hundred_alphas_take_few_passes(count_passes, function, n_rows, n_features):
    model = plain_model("binomial", n_rows, n_features)
    result, passes = count_passes(function, model.X, model.y, family="binomial")
    assert getattr(result, "path", result).converged.all()
    assert passes <= 10


def test_squared_error_takes_one_pass(count_passes):
    assert count_passes(distributed.fit_path, X, X[:, 0])[1] == 1


@pytest.mark.slow_except("some-options0")
@pytest.mark.parametrize(
    "options", [{"alphas": [0.1, 0]}, {"relax": 1}, {"penalty_factor": [0, 1, 1, 1, 1, 1]}]
)
@pytest.mark.parametrize("column", [EVENT & (FOLD == 0), EVENT - 0.5], ids=["some", "all"])
def test_separated_classes_end_soon_with_the_warning(count_passes, column, options):
    with pytest.warns(fastreg.ConvergenceWarning, match="no optimum"):
        _, passes = count_passes(
            distributed.fit_path, np.column_stack([column, X]), EVENT, family="binomial",
            **{"alphas": 4} | options,
        )  # fmt: skip
    assert passes <= 25


@pytest.mark.slow_except("multigaussian")
@pytest.mark.parametrize("family", ["gaussian", "multigaussian"])
def test_squared_error_takes_the_options_of_the_models(family):
    model = plain_model(family, N, 5)
    y = np.where(np.arange(N) % 9 == 0, np.nan, model.y.T).T
    options = {"family": family, "offset": X[:, 4], "nan_policy": "omit", "tol": 1e-12}
    options |= {"feature_groups": list("ababc"), "alphas": 6}
    path, expected = (
        distributed.fit_path(chunked(X), y, **options),
        fastreg.fit_path(X, y, **options),
    )
    assert_allclose(*(own.predict(X, offset=X[:, 4]) for own in (path, expected)), atol=1e-5)
    with pytest.raises(ValueError, match="offset is required"):
        path.predict(X)
    options |= {"cv": FOLD, "l1_ratio": [1, 0.5], "relax": [0, 1], "patience": 2}
    assert_same_choice(
        distributed.cv_path(chunked(X), y, **options), fastreg.cv_path(X, y, **options)
    )


def test_rows_that_change_between_passes_are_refused():
    noisy = chunked(X).map_blocks(lambda rows: np.random.default_rng().normal(rows), dtype=float)
    with pytest.raises(ValueError, match=r"chunk \d: its rows are not those of the first pass"):
        distributed.fit_path(noisy, EVENT, family="binomial")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"family": fastreg.Huber(1)}, r"Huber\(delta=1.0\) needs all rows in one process"),
        ({"family": fastreg.Quantile(0.5)}, r"Quantile\(level=0.5\) needs all rows"),
        ({"family": "cox"}, 'family="cox" needs all rows in one process'),
        ({"family": "multinomial"}, "needs all rows in one process"),
        ({"metric": "auc"}, 'metric="auc" ranks all'),
        ({"y": np.ones(N)}, "y has only one class"),
        ({"y": np.zeros(N), "family": "poisson"}, "y is all zeros"),
        ({"y": np.where(np.arange(N) < 90, 5, EVENT)}, "but has 3 labels"),
        ({"y": ["a"] * 90 + [1] * 110}, "labels of one kind"),
        ({"y": np.where(np.arange(N) == 95, -1, 1), "family": "poisson"}, "chunk 2: .* row 5"),
        ({"y": np.ones((N, 2))}, "y has 2 columns"),
        ({"offset": np.ones(N - 1)}, "but offset has 199"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        distributed.cv_path(chunked(X), **{"y": EVENT, "family": "binomial"} | change)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fastreg.ConvergenceWarning")
@pytest.mark.parametrize("difference", [1e-3, 1e-6, 1e-7, 1e-8, 1e-9, 1e-11])
def test_nearly_dependent_columns_get_no_false_certificate(difference):
    model = plain_model("binomial", 600, 8)
    least = model.objective(model.call(fastreg.fit, 0, tol=1e-12))
    near = model.but(
        X=np.column_stack([model.X[:, 1] + difference * model.X[:, 0], model.X[:, 1:]])
    )
    (fit,) = on_chunks(near, distributed.fit_path, alphas=[0])
    assert near.objective(fit) - least <= fit.gap + 1e-15 / difference


@pytest.mark.slow_except("gamma-1000000000.0")
@pytest.mark.parametrize("unit", [1e-8, 1e9])
@pytest.mark.parametrize("family", MORE_FAMILIES)
def test_claims_in_any_unit(family, unit):
    model = claims(family, zeros=0.9)
    model.y[model.y.argmax()] = 1000 * model.y.mean()
    y, options = model.y * unit, {"family": family, "alphas": 5, "cv": np.arange(600) % 3}
    options |= {"offset": np.linspace(-1, 1, 600), "tol": 1e-10}
    found = distributed.cv_path(da.from_array(model.X, (300, -1)), y, **options)
    expected = fastreg.cv_path(model.X, y, **options)
    assert found.path.converged.all()
    assert_allclose(found.alphas, expected.alphas, rtol=1e-6)
    assert_allclose(found.score, expected.score, rtol=1e-3)
    assert_allclose(found.path.coef, expected.path.coef, atol=1e-3)


def test_nested_folds_serve_only_squared_error():
    y, options = X[:, 0] / 4 + EVENT, {"cv": np.arange(N) % 4, "alphas": 8, "tol": 1e-12}
    found = distributed.cv_path(chunked(X), y, nested=True, l1_ratio=[0.2, 1], **options)
    plain, expected = (
        fastreg.cv_path(X, y, nested=own, l1_ratio=[0.2, 1], **options) for own in (False, True)
    )
    assert found.r2 == pytest.approx(expected.r2, rel=1e-6) != plain.r2
    Y = np.c_[y, X[:, 1] + y[::-1]]
    assert_allclose(
        *(home.cv_paths(X, Y, nested=True, **options).held_out for home in (distributed, fastreg)),
        atol=1e-5,
    )
    with pytest.raises(ValueError, match=r'nested=True .* not family="binomial"'):
        distributed.cv_path(chunked(X), EVENT, family="binomial", nested=True)
    with pytest.raises(ValueError, match="nested=True needs 3 or more folds"):
        distributed.cv_path(chunked(X), y, cv=2, nested=True)
