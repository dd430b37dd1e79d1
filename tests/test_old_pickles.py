"""What the releases pickled loads and works, and public names serve in new pickles."""

import dataclasses
import importlib
import inspect
import io
import lzma
import pickle
import pkgutil
import typing
from pathlib import Path

import numpy as np
import pytest
import sklearn.exceptions
from numpy.testing import assert_allclose, assert_equal

import fastreg

from . import pickled, released
from .subprocesses import run_python

FILE = Path(__file__).parent / "saved" / "v0.1.0.pickle"
RELEASED = pickle.loads(FILE.read_bytes())
SECOND = pickle.loads(lzma.decompress(FILE.with_name("v0.2.0.pickle.xz").read_bytes()))


def unpickled(name):
    return pickle.Unpickler(io.BytesIO()).find_class(*name.split(":"))


@pytest.mark.parametrize("name", RELEASED["cases"])
def test_an_old_object_works_as_it_did(name):
    data, expected = RELEASED["cases"][name]
    result = pickle.loads(data)
    assert repr(result)
    for copy in (pickle.loads(pickle.dumps(result)), result):
        assert_allclose(pickled.use(copy, pickled.rows_for(name)), expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("name", RELEASED["cases"])
def test_an_old_result_makes_its_table_and_saves(name, tmp_path):
    data, expected = RELEASED["cases"][name]
    result = pickle.loads(data)
    if hasattr(result, "to_frame"):
        assert len(result.to_frame())
    if hasattr(result, "save"):
        result.save(tmp_path / "result.npz")
        result = fastreg.load(tmp_path / "result.npz")
    assert_allclose(pickled.use(result, pickled.rows_for(name)), expected, rtol=1e-5, atol=1e-8)


def assert_shows(found, expected):
    """`found` may have more attributes."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_shows(found[key], value)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_shows(*pair)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5, atol=1e-7, strict=True)
    else:
        assert_equal(found, expected)


@pytest.mark.parametrize("name", SECOND["cases"])
def test_what_the_second_release_pickled_or_saved_opens_whole(name):
    data, file, expected = SECOND["cases"][name]
    copies = [pickle.loads(data), pickle.loads(pickle.dumps(pickle.loads(data)))]
    for copy in [*copies, fastreg.load(io.BytesIO(file))] if file else copies:
        assert_shows(released.seen(name, copy), expected)


def test_a_mapped_fileset_that_the_second_release_pickled():
    path = (released.HERE / "data/plink/tiny.bed").absolute()
    data = SECOND["mapped"].replace(b"PATH", str(path).encode("raw-unicode-escape"))
    assert_equal(pickle.loads(data).to_numpy(), fastreg.Genotypes.open(path)[1:].to_numpy())


def test_old_names_of_classes_and_functions_lead_to_the_public_ones():
    for public, old in [*RELEASED["names"].items(), *SECOND["names"].items()]:
        assert unpickled(old) is pkgutil.resolve_name(public)
    warning = unpickled("fastreg._estimator_base:ConvergenceWarning")
    assert issubclass(warning, fastreg.ConvergenceWarning)
    assert issubclass(warning, sklearn.exceptions.ConvergenceWarning)


def test_the_labels_of_an_old_figure_are_found():
    assert unpickled("fastreg._plot:_Label").__name__ == "_Label"


def test_other_names_are_still_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("fastreg._never_was")
    for name in ("fastreg._results:Missing", "fastreg._path:missing"):
        with pytest.raises(AttributeError):
            unpickled(name)


def test_an_old_pickle_loads_only_what_it_needs():
    modules = run_python(f"""
        import pickle
        cases = pickle.load(open({str(FILE)!r}, "rb"))["cases"]
        pickle.loads(cases["cross-validation"][0])
        print(*sys.modules)
    """).split()
    assert "fastreg._selection_results" in modules
    assert not {"fastreg._ridge", "fastreg._moments", "sklearn", "numba"} & set(modules)


def test_public_names_pickle_and_can_be_inspected():
    for public, known_as in pickled.public_names().items():
        value = pkgutil.resolve_name(public)
        assert pickle.loads(pickle.dumps(value)) is value
        assert value.__name__ in inspect.getsource(value)
        assert inspect.isclass(value) or known_as == public
    rolling = fastreg.online.RollingRidge
    assert [*typing.get_type_hints(rolling)] == [f.name for f in dataclasses.fields(rolling)]


def test_every_type_that_is_returned_can_be_imported():
    public = [pkgutil.resolve_name(name) for name in pickled.public_names()]
    assert [name for name, value in pickled.make().items() if type(value) not in public] == []
