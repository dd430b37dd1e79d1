"""Rank-one changes agree with factoring afresh, from Python and from compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg.online import cholesky_downdate, cholesky_update
from fastreg.online._cholesky import kernel


@given(
    p=st.integers(1, 40),
    order=st.sampled_from("CF"),
    scale=st.sampled_from([1e-200, 1.0, 1e200]),
    seed=st.integers(0, 1000),
)
def test_an_update_and_its_downdate(p, order, scale, seed):
    rows = np.random.default_rng(seed).normal(size=(2 * p + 5, p))
    without, with_row = (np.linalg.cholesky(part.T @ part) for part in (rows[1:], rows))
    above = np.triu(np.full((p, p), 7.0), 1)
    L, x = np.array(scale * (without + above), order=order), scale * rows[0]
    cholesky_update(L, x)
    assert_allclose(L / scale, with_row + above, atol=1e-12)
    cholesky_downdate(L, x)
    assert_allclose(L / scale, without + above, atol=1e-11)
    assert_array_equal(x, scale * rows[0])


def test_a_factor_can_grow_from_zero_in_single_precision():
    L = np.zeros((2, 2), np.float32)
    cholesky_update(L, [0, 2])
    cholesky_update(L, [-3, 1])
    assert_allclose(L, [[3, 0], [-1, 2]])


@pytest.mark.parametrize("x", [[0.5, 0.5, 0.9], [0.0, 1.0, 0.0]])
def test_a_downdate_that_is_not_definite_changes_nothing(x):
    L = np.eye(3)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        cholesky_downdate(L, x)
    assert_array_equal(L, np.eye(3))


def test_inside_a_compiled_loop():
    @numba.njit(nogil=True)
    def slide(L, rows, window):
        for t in range(len(rows)):
            cholesky_update(L, rows[t])
            if t >= window:
                cholesky_downdate(L, rows[t - window])

    rows, L = np.random.default_rng(0).normal(size=(500, 4)), np.eye(4)
    slide(L, rows, 20)
    assert_allclose(L, np.linalg.cholesky(np.eye(4) + rows[-20:].T @ rows[-20:]), atol=1e-11)
    with pytest.raises(ValueError, match="x must have one value per row"):
        slide(np.eye(3), rows, 20)
    with pytest.raises(numba.TypingError, match="array of float64 or float32"):
        slide(np.eye(4, dtype=int), rows, 20)


@pytest.mark.parametrize("change", [cholesky_update, cholesky_downdate])
@pytest.mark.parametrize(
    ("L", "x", "error", "message"),
    [
        ([[1.0]], [0], TypeError, "L must be a writable 2-D array"),
        (np.eye(1, dtype=int), [0], TypeError, "L must be a writable 2-D array"),
        (np.broadcast_to(1.0, (1, 1)), [0], TypeError, "L must be a writable 2-D array"),
        (np.eye(2, 3), [0, 0], ValueError, "L must be square"),
        (np.diag([1, np.nan]), [0, 0], ValueError, "L holds NaN"),
        (np.eye(2), [0], ValueError, "x must have one value per row"),
        (np.eye(2), [[0, 0]], ValueError, "x must be 1-D"),
        (np.eye(2), [0.5, np.inf], ValueError, "x holds NaN or infinity"),
    ],
)
def test_refusals(change, L, x, error, message):
    before = np.copy(L)
    with pytest.raises(error, match=message):
        change(L, x)
    assert_array_equal(L, before)


@pytest.mark.slow
def test_numba_loads_on_first_use_and_needs_no_writable_folder(tmp_path):
    # A file where a folder is wanted stops even root, which permissions would not.
    skipped = shutil.ignore_patterns("__pycache__", "*.c")
    package = shutil.copytree(Path(fastreg.__file__).parent, tmp_path / "fastreg", ignore=skipped)
    blocked = package / "online" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = """
import os, sys, fastreg
assert os.path.samefile(fastreg.__path__[0], "fastreg") and "numba" not in sys.modules
assert not hasattr(fastreg, "offline")
model = fastreg.online.OnlineRidge(1, 2.0)
model.add([[-1], [1]], [0, 4])
assert abs(model.coef[0] - 1) < 1e-12
"""
    environment = os.environ | folders | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_a_cache_that_fails_after_import_is_done_without(tmp_path, monkeypatch):
    def double(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    compiled = kernel(double)
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert compiled(2.0) == 4.0


@pytest.mark.slow
def test_the_cache_sees_a_change_in_a_kernel_of_another_file(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__", "*.c")
    package = shutil.copytree(Path(fastreg.__file__).parent, tmp_path / "fastreg", ignore=skipped)
    source = "from ._cholesky import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"
    (package / "online/caller.py").write_text(source.format("from .called import f", "g", "f()"))
    script = "from fastreg.online.caller import g; print(g(), len(g.stats.cache_hits))"
    for value, expected in [(1, b"1 0"), (1, b"1 1"), (22, b"22 0")]:
        (package / "online/called.py").write_text(source.format("", "f", value))
        found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
        assert found.strip() == expected
