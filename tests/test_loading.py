"""A file that is not as `save` wrote it gives a ValueError, or a result that is safe to use."""

import contextlib
import io
import json
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st
from numpy.testing import assert_equal

import fastreg

from .models import FAMILIES
from .saved_results import LATER_MAKERS, MAKERS, fixture, view

FILES = {kind: fixture(kind).read_bytes() for kind in MAKERS | LATER_MAKERS}
MANY = settings(max_examples=5 * settings().max_examples)


def arrays_of(kind):
    return dict(np.load(io.BytesIO(FILES[kind])))


def load_arrays(arrays, write=np.savez):
    write(file := io.BytesIO(), **{name: a for name, a in arrays.items() if a is not None})
    return fastreg.load(file)


def header_with(saved, **changes):
    return np.bytes_(json.dumps(json.loads(arrays_of(saved)["header"].item()) | changes))


def model_with(saved, **changes):
    first, *others = json.loads(arrays_of(saved)["header"].item())["models"]
    return {"header": header_with(saved, models=[first | changes, *others])}


def assert_refused_or_usable(arrays):
    try:
        result = load_arrays(arrays)
    except ValueError as error:
        assert str(error).startswith("cannot load file: ")
    else:
        use(result)


def use(result):
    """Run a loaded result through the compiled code. Nonsense numbers may be refused there."""
    with warnings.catch_warnings(action="ignore"):
        if isinstance(result, fastreg.Moments):
            with contextlib.suppress(ValueError):
                fastreg.fit_paths(result + result, alphas=3, max_iter=50, n_jobs=1)
        elif isinstance(result, fastreg.ElasticNetPaths):
            for path in result:
                use(path)
        elif isinstance(result, fastreg.online.OnlineRidge):
            with contextlib.suppress(ValueError):
                result.add(np.eye(3), np.ones(3))
                result.predict(np.eye(3))
                result.remove(np.eye(3), np.ones(3))
        else:
            coef = result.sparse_coef
            if coef.format == "csr":  # a vector is COO in SciPy 1.13, checked as it is made
                coef.check_format()
            if coef.shape[-1] < 1000:
                view(result)
                kind = "response" if result.classes is None else "class"
                kind = "link" if result.family == "cox" else kind  # whose risks may be refused
                result.predict(np.ones((2, result.coef.shape[-1])), offset=0.0, kind=kind)
                result.save(io.BytesIO())


@MANY
@given(st.sampled_from(list(FILES)), st.data())
def test_damaged_bytes_never_give_another_result(kind, data):
    content = bytearray(FILES[kind])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content) - 1))
        content[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    try:
        result = fastreg.load(io.BytesIO(content))
    except ValueError as error:
        assert str(error).startswith("cannot load file: ")
    else:
        assert_equal(view(result), view(fastreg.load(io.BytesIO(FILES[kind]))))


@MANY
@given(st.sampled_from(list(FILES)), st.data())
def test_any_array_in_place_of_any_other(kind, data):
    arrays = arrays_of(kind)
    name = data.draw(st.sampled_from(list(arrays)))
    if data.draw(st.booleans()):
        shapes = numpy_st.array_shapes(min_dims=0, min_side=0, max_side=4)
        shapes |= st.just(arrays[name].shape)
        dtypes = st.just(arrays[name].dtype) | numpy_st.scalar_dtypes()
        arrays[name] = data.draw(st.none() | numpy_st.arrays(dtypes, shapes))
    else:
        place = data.draw(st.integers(0, arrays[name].size - 1))
        arrays[name].flat[place] = data.draw(numpy_st.from_dtype(arrays[name].dtype))
    assert_refused_or_usable(arrays)


WORDS = st.sampled_from(
    [*FAMILIES, "efron", "str", "bytes", "date", "object", "bool", "uint8", "datetime64[D]"]
)
SCALARS = st.none() | st.booleans() | st.integers(0, 4) | st.integers() | st.text() | st.floats()
VALUES = st.recursive(SCALARS | WORDS, st.lists, max_leaves=6)


@given(
    st.sampled_from(list(FILES)),
    st.sampled_from(["format", "version", "kind", "feature_names", "models"]),
    VALUES,
)
def test_any_value_in_the_header(kind, key, value):
    assert_refused_or_usable(arrays_of(kind) | {"header": header_with(kind, **{key: value})})


@MANY
@given(st.sampled_from(list(LATER_MAKERS)), st.data())
def test_any_value_in_a_model(kind, data):
    keys = "family", "classes", "n_vectors", "has_offset", "ties", "target_names", "feature_groups"
    key = data.draw(st.sampled_from(keys))
    classes = st.fixed_dictionaries({"type": WORDS, "values": st.lists(VALUES, max_size=3)})
    value = data.draw(classes | VALUES if key == "classes" else VALUES)
    assert_refused_or_usable(arrays_of(kind) | model_with(kind, **{key: value}))


def test_a_file_cut_anywhere_is_named_as_truncated(tmp_path):
    file = tmp_path / "cut.npz"
    for length in range(0, len(FILES["path"]), 7):
        file.write_bytes(FILES["path"][:length])
        with pytest.raises(ValueError, match=r"cut\.npz.*truncated"):
            fastreg.load(file)


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("fit", {"header": None}, "not a result saved by fastreg"),
        ("fit", {"header": np.bytes_("[" * 100_000)}, "not a result saved by fastreg"),
        ("fit", {"header": header_with("fit", version=4)}, "version 4, is newer.*upgrade"),
        ("fit", {"header": header_with("fit", kind="Forest")}, "'Forest', is unknown"),
        ("fit", {"header": header_with("fit", feature_names=["a"])}, "a string per feature"),
        ("fit", {"gap": None}, "no array 'gap'"),
        ("fit", {"coef": np.array([print, 1, 2])}, "coef is damaged"),
        ("fit", {"coef": [1, 2, 3]}, "coef must hold 64-bit floats"),
        ("fit", {"coef": [0.0, np.nan, 0.0]}, "coef holds NaN"),
        ("fit-targets", {"intercept": [0.0]}, r"intercept has shape \(1,\), not \(2,\)"),
        ("fit-sparse", {"n_features": 2**31}, "n_features must be positive and under"),
        ("path", {"coef_columns": [0, 1, 0, 1, 3]}, "outside the features"),
        ("path", {"coef_columns": [-1, 1, 0, 1, 2]}, "outside the features"),
        ("path", {"coef_columns": [0, 1, 0, 1, 2**32 + 2]}, "outside the features"),
        ("path", {"coef_columns": [0, 1, 0, 1, 1]}, "must rise"),
        ("path", {"n_nonzero": [2**63 - 1, 2**63 - 1, 7]}, "n_nonzero does not add up"),
        ("path", {"alpha": [0.0, 1.0, 2.0]}, "alpha must fall"),
        ("paths", {"lengths": [7, -1]}, "lengths does not add up"),
        ("paths-unequal", {"n_features": [1, 3]}, "outside the features"),
        ("cox", model_with("cox", family="novel"), "'novel', is unknown.*upgrade"),
        ("cox", model_with("cox", family="tweedie"), "'tweedie', is unknown"),
        ("cox", model_with("cox", family={"name": ["tweedie"]}), "is unknown"),
        ("cox", model_with("cox", family={"name": "tweedie"}), "needs a number as power"),
        ("cox", model_with("cox", family={"name": "tweedie", "power": 3}), "between 1 and 2"),
        ("cox", model_with("cox", ties="exact"), "ties does not suit"),
        ("cox", model_with("cox", target_names=["a"]), "a string per target"),
        ("groups", model_with("groups", feature_groups=["a"]), "a string per feature"),
        ("binomial", model_with("binomial", classes=None), "no classes, but needs 2"),
        ("binomial", model_with("binomial", classes={"type": "int8", "values": [1, 0]}), "sorted"),
        ("binomial", model_with("binomial", classes={"type": "int8", "values": [0, 1.5]}), "type"),
        ("multigaussian", model_with("multigaussian", n_vectors=2**30), "under 2..31 coeff"),
        ("multigaussian", {"intercept": np.zeros(3)}, r"intercept has shape \(3,\), not \(6,\)"),
        ("multinomial-fit", {"coef": np.zeros((2, 3))}, "n_vectors rows"),
        ("multinomial-batch", {"n_features": [3, 1]}, "outside the features"),
        ("moments", {"cov_xx": np.eye(3, 4)}, "cov_xx has shape"),
        ("moments", {"cov_xx": -np.eye(3)}, "negative variance"),
        ("moments", {"cov_xx": 9 * np.tri(3)}, "not symmetric"),
        ("moments", {"var_y": 0.0}, "correlation of column 0 is above 1"),
        ("moments", {"count": 2**62}, "count must be between"),
        ("moments", {"weight": 0.0}, "only one of count and weight"),
        ("online", {"factor": np.eye(3)}, "factor has shape"),
        ("online", {"factor": np.ones((3, 4))}, "upper triangular"),
        ("online", {"forget": 2.0}, "forget must be"),
        ("online", {"fit_intercept": False}, "mean must be zero"),
    ],
)
def test_the_error_names_the_cause(kind, changes, message):
    with pytest.raises(ValueError, match=message):
        load_arrays(arrays_of(kind) | changes)


def test_a_compressed_file_is_refused():
    with pytest.raises(ValueError, match="is compressed"):
        load_arrays(arrays_of("fit"), np.savez_compressed)


@pytest.mark.parametrize("directory_agrees", [False, True])
def test_a_claimed_size_is_never_allocated(directory_agrees):
    arrays = arrays_of("moments")
    del arrays["cov_xx"]
    np.savez(file := io.BytesIO(), **arrays)
    with zipfile.ZipFile(file, "a") as archive:
        with archive.open("cov_xx.npy", "w") as member:
            layout = {"descr": "<f8", "fortran_order": False, "shape": (10_000, 10_000)}
            np.lib.format.write_array_header_1_0(member, layout)
        archive.getinfo("cov_xx.npy").file_size += 8 * 10**8 * directory_agrees
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="cov_xx is damaged"):
            fastreg.load(file)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", FILES)
def test_another_machine_or_writer_may_order_the_bytes_otherwise(kind):
    arrays = {
        name: np.array(array, array.dtype.newbyteorder(), order="F")
        for name, array in arrays_of(kind).items()
    }
    results = [load_arrays(arrays | {"unknown": [1]}), load_arrays(arrays_of(kind))]
    if kind.startswith("moments"):
        results = [fastreg.fit_paths(moments + moments, alphas=3) for moments in results]
    assert_equal(*map(view, results))
