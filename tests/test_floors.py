"""Each floor imports only those below it, lazily or not, and no imports make a circle."""

import ast
import functools
import graphlib
import itertools
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastreg

PACKAGE = Path(fastreg.__file__).parent
FLOORS = {
    "_native": 0,
    "_base": 1,
    "_families": 2,
    "_plot": 2,
    "_data": 3,
    "_results": 4,
    "_paths": 5,
    "_ridge": 5,
    "online": 6,
    "_selection": 6,
    "distributed": 7,
    "linear_model": 7,
}
TOP = 7  # the files at the package's top, which count as one room
EXTENSIONS = ["columns", "losses", "solver", "core"]  # from the bottom up
# The libraries that are slow to import or optional, and the only room that may import each.
OWNERS = {"dask": "distributed", "distributed": "distributed", "numba": "online"}

_INCLUDE = re.compile(r'^\s*include "(.+)"', re.MULTILINE)
_CYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from [\w.]+ c?import (?:\([^)]*\)|.+)|c?import [\w.]+(?: as \w+)?$)", re.MULTILINE
)


def module_name(file):
    parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def cython_imports(file):
    """The import and cimport statements of a file and those it includes, as Python."""
    text = file.read_text(encoding="utf-8")
    own = [line.strip().replace("cimport", "import") for line in _CYTHON_IMPORT.findall(text)]
    included = [cython_imports(file.parent / name) for name in _INCLUDE.findall(text)]
    return "\n".join(own + included)


def read_sources():
    """Each module's package and text."""
    sources = {
        module_name(file): (module_name(file.parent), file.read_text(encoding="utf-8"))
        for file in PACKAGE.rglob("*.py")
    }
    for file in PACKAGE.glob("_native/*.pyx"):
        parts = [part for part in (file, file.with_suffix(".pxd")) if part.exists()]
        sources[module_name(file)] = "fastreg._native", "\n".join(map(cython_imports, parts))
    return sources


@functools.cache
def import_nodes(text):
    kinds = ast.Import | ast.ImportFrom | ast.Call
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]


def imports(package, text, modules):
    for node in import_nodes(text):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else base for name in names)
        elif _calls_import(node) and isinstance(node.args[0], ast.Constant):
            yield resolve_name(node.args[0].value, package)


def _calls_import(call):
    return getattr(call.func, "attr", getattr(call.func, "id", "")) == "import_module"


def room(module):
    name = [*module.split("."), ""][1]
    return name if name in FLOORS else "top"


def may_import(module, target):
    if (library := target.split(".")[0]) != "fastreg":
        return OWNERS.get(library, room(module)) == room(module)
    if room(module) == room(target) == "_native":
        order = [f"fastreg._native.{name}" for name in EXTENSIONS]
        return order.index(target) < order.index(module)
    floor, other = (FLOORS.get(room(name), TOP) for name in (module, target))
    return room(module) == room(target) or other < floor or module == "fastreg"


def faults(sources):
    graph = {module: set(imports(*source, sources)) for module, source in sources.items()}
    stub = (PACKAGE / "__init__.pyi").read_text(encoding="utf-8")
    graph["fastreg"] |= set(imports("fastreg", stub, sources))
    found = [f"{a} imports {b}" for a in graph for b in graph[a] if not may_import(a, b)]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        found.append(f"a circle: {' <- '.join(error.args[1])}")
    return found


def test_imports_go_only_down():
    assert faults(read_sources()) == []


@pytest.mark.parametrize(
    ("module", "text", "fault"),
    [
        ("_base.extra", "def f():\n from .._results import fits", "imports fastreg._results.fits"),
        ("_ridge.extra", "from .._paths.single import fit", "imports fastreg._paths.single"),
        ("_paths.extra", "from .._selection import folds", "imports fastreg._selection.folds"),
        ("online.extra", "import fastreg._selection.api", "imports fastreg._selection.api"),
        ("_data.extra", "from .. import fit", "imports fastreg"),
        ("_data.extra", "importlib.import_module('.._load', __package__)", "imports fastreg._load"),
        ("_native.columns", "from .solver import Solver", "imports fastreg._native.solver"),
        ("_paths.options", "from . import single", "a circle"),
        ("_paths.extra", "import numba", "imports numba"),
    ],
)
def test_a_wrong_import_is_found(module, text, fault):
    module = f"fastreg.{module}"
    sources = read_sources() | {module: (module.rpartition(".")[0], text)}
    assert any(fault in found for found in faults(sources))


def test_the_extensions_cimports_are_seen():
    sources = read_sources()
    for lower, upper in itertools.pairwise(EXTENSIONS):
        assert f"fastreg._native.{lower}" in imports(*sources[f"fastreg._native.{upper}"], sources)


def test_the_top_has_few_files_and_every_room_has_a_floor():
    assert len([file for file in PACKAGE.iterdir() if file.is_file()]) <= 12
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set(FLOORS)
    assert {file.stem for file in PACKAGE.glob("_native/*.pyx")} == set(EXTENSIONS)
