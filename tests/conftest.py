import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fastreg._families.parametric import Parametric
from fastreg._native.columns import without

# Seeded and quick by default. `--hypothesis-profile=long` tries new cases, and many more.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=2000, **_COMMON)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if (mark := item.get_closest_marker("slow_except")) and item.callspec.id not in mark.args:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def stay_sparse():
    """For a test of the sparse code: the core would solve a small matrix as a dense copy."""
    with without("expansion"):
        yield


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    folder = os.environ.get("FASTREG_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FASTREG_DATA does not name a folder of data sets")
    return Path(folder)


@pytest.fixture
def four_cores(monkeypatch):
    """`n_jobs` is capped by the cores, so a small machine would never start the threads."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)


@pytest.fixture
def ctrl_c():
    """A process that a shell starts in the background ignores the signal."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def pytest_make_parametrize_id(val):
    """So that `-k` finds a family with a parameter by its name."""
    return f"{val.name}-{val.parameter:g}" if isinstance(val, Parametric) else None
