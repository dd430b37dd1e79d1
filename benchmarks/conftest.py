"""The benchmarks' options and fixtures, and the tables that end a run."""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from types import ModuleType

import pytest
from threadpoolctl import threadpool_limits

from .race import Race
from .report import Figure, Figures
from .solvers import PEERS, make_solvers
from .workloads import SETS, AbsentError

FIGURES = pytest.StashKey[dict[ModuleType, Figures]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fastreg", "fastreg's benchmarks").addoption
    add("--data", type=Path, metavar="FOLDER", help="the real data sets, as .npz files")
    add("--peers", default=",".join(PEERS), help="the peers to race (default: %(default)s)")
    add("--sets", default=",".join(SETS), help="the paths to race (default: %(default)s)")
    add("--rscript", default="Rscript", metavar="PATH", help="an Rscript that has glmnet")
    add("--adelie-python", default=sys.executable, metavar="PATH", help="a Python that has adelie")
    add("--peers-python", default=sys.executable, metavar="PATH", help="one with the other peers")
    add("--cap", type=float, metavar="SECONDS", help="the longest a solver may take in a race")
    add("--quick", action="store_true", help="race only each row's fastest peer, and briefly")
    add("--figures", type=Path, metavar="FILE", help="also write the figures there, as JSON")


def pytest_configure(config: pytest.Config) -> None:
    for option, choices in (("peers", PEERS), ("sets", tuple(SETS))):
        if unknown := chosen(config, option) - set(choices):
            raise pytest.UsageError(f"unknown {option} {sorted(unknown)}: choose among {choices}")
    config.addinivalue_line("markers", "long: left out unless chosen with -m")
    config.option.markexpr = config.option.markexpr or "not long"
    # Our tables stand in for pytest-benchmark's, unless that is asked to compare.
    config.option.benchmark_quiet = not config.option.benchmark_compare
    config.stash[FIGURES] = {}


def chosen(config: pytest.Config, option: str) -> set[str]:
    return set(config.getoption(option).split(",")) - {""}


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run a test that takes `row` and `column` for each of its module's `CELLS`."""
    if "column" in metafunc.fixturenames:
        config, module = metafunc.config, metafunc.module
        sets = getattr(module, "SETS", {})
        no_rows = {row for name in set(sets) - chosen(config, "sets") for row in sets[name]}
        no_columns = set(PEERS) - chosen(config, "peers")
        cells = [
            cell for cell in module.CELLS if cell[0] not in no_rows and cell[1] not in no_columns
        ]
        if config.getoption("quick"):
            cells = [cell for cell in cells if cell not in getattr(module, "OUTSIDERS", ())]
        metafunc.parametrize(("row", "column"), cells, ids=[":".join(cell) for cell in cells])


@pytest.fixture
def figure(request: pytest.FixtureRequest, row: str, column: str) -> Figure:
    """This test's cell in its module's table, for it to fill in."""
    figures = request.config.stash[FIGURES].setdefault(request.module, defaultdict(dict))
    return figures[row].setdefault(column, {})


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """Report a missing data set or peer as absent, rather than failing."""
    try:
        return (yield)
    except AbsentError as error:
        pyfuncitem.funcargs["figure"]["absent"] = str(error)
        pyfuncitem.funcargs["benchmark"].skipped = True
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def data(pytestconfig: pytest.Config) -> Path | None:
    return pytestconfig.getoption("data")


@pytest.fixture(scope="module")
def race(pytestconfig: pytest.Config, data: Path | None) -> Iterator[Race]:
    option = pytestconfig.getoption
    solvers = make_solvers(option("rscript"), option("adelie_python"), option("peers_python"))
    race = Race(solvers, pytestconfig.cache, data)
    yield race
    race.close()


@pytest.fixture(scope="module")
def one_thread() -> Iterator[None]:
    with threadpool_limits(1):
        yield


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    recorded = config.stash[FIGURES]
    for module, figures in recorded.items():
        terminalreporter.section(str(module.__doc__).splitlines()[0].rstrip("."))
        for line in module.report(figures):
            terminalreporter.line(line)
    if file := config.getoption("figures"):
        tables = {module.__name__.partition("test_")[2]: recorded[module] for module in recorded}
        file.write_text(json.dumps(tables, indent=2) + "\n")
