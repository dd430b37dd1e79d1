"""A pickle names only public classes, and holds plain state with a version."""

import copy
import pickle
import pickletools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_equal

import fastreg
from fastreg._base import pickling

from . import pickled, released
from .subprocesses import run_python
from .test_old_pickles import SECOND


@pytest.fixture(scope="module")
def objects():
    G, y = fastreg.Genotypes.open(released.HERE / "data/plink/tiny.bed"), np.arange(7.0)
    mapped = {"G": G[1:], "path of G": fastreg.fit_path(G, y, alphas=3)}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return released.make() | mapped | {"moments of G": fastreg.Moments.from_data(G, y)}


def test_only_public_classes_are_named(objects):
    public = {name.replace(":", " ") + "._blank" for name in pickled.public_names()}
    for name, value in objects.items():
        if name != "warning":
            texts = [own for _, own, _ in pickletools.genops(pickle.dumps(value))]
            texts = [text for text in texts if isinstance(text, str)]
            modules = {text for text in texts if text.startswith("fastreg.")}
            assert modules <= {"fastreg.linear_model", "fastreg.online"}, name
            assert " ".join(texts[:2]) in public, name


@pytest.mark.parametrize("protocol", [2, 5])
def test_everything_comes_back_exactly(objects, protocol):
    for name in SECOND["cases"]:
        value = objects[name]
        back = pickle.loads(pickle.dumps(value, protocol))
        assert type(back) is type(value)
        assert_equal(released.seen(name, back), released.seen(name, copy.deepcopy(value)), name)


def test_a_class_imports_all_that_its_pickles_need(objects, tmp_path):
    names = "path of G", "labels", "sparse wide ridge", "ridge of moments", "posterior"
    messages = [SECOND["cases"][name][0] for name in names[1:]]
    messages += [pickle.dumps(objects[name]) for name in names]
    (tmp_path / "messages").write_bytes(pickle.dumps(messages))
    printed = run_python(f"""
        import pickle
        for message in pickle.load(open({str(tmp_path / "messages")!r}, "rb")):
            print(type(pickle.loads(message)).__name__)
    """)
    assert printed.split() == [type(objects[name]).__name__ for name in (*names[1:], *names)]


class Noted(fastreg.linear_model.Lasso):
    pass


def test_a_subclass_and_its_own_attributes_come_back():
    model = Noted(0.1).fit(pickled.X, pickled.y)
    model.note = [{"fastreg": 1}, ()]
    back = pickle.loads(pickle.dumps(model))
    assert type(back) is Noted
    assert_equal(vars(back), vars(model))


def test_a_pickle_of_a_newer_release_is_refused(objects, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pickling, "VERSION", pickling.VERSION + 1)
        message = pickle.dumps(objects["fit"])
    with pytest.raises(ValueError, match="Fit was pickled by a newer release; upgrade"):
        pickle.loads(message)
