"""The solver's files call only those included before them, and each part keeps its own state."""

import re
from pathlib import Path

import pytest

import fastreg

NATIVE = Path(fastreg.__file__).parent / "_native"
LAYERS = ["state", "penalties", "checks", "glm", "methods", "path"]
FILES = re.findall(r'^include "(.+/.+)"', (NATIVE / "solver.pyx").read_text(), re.MULTILINE)
CHOOSERS = "path/choice", "path/setup", "path/driver"
# Each field of the solver that has an owner, and the files that may look at it.
OWNERS = {
    "model": ("glm/", *CHOOSERS),
    "terms": ("penalties/terms",),
    "term_newton": ("methods/term_newton",),
    "groups": ("penalties/group", "penalties/sparse_group", "methods/group_", *CHOOSERS),
    "schur": ("glm/schur", "path/driver"),
    "sketch": ("methods/sketch",),
    "face": ("methods/cg",),
    "momentum": ("methods/momentum", "methods/lanes"),
    "lanes": ("methods/lanes",),
    "blocks": ("methods/group_blocks",),
    "active_set": ("methods/newton_steps", "methods/active_set"),
    "dual": ("methods/dual",),
    "group_momentum": ("methods/group_momentum",),
    "group_newton": ("methods/group_newton",),
    "garrote": ("methods/garrote",),
    "support_guess": ("methods/support",),
    "settler": ("path/settle",),
    "choice": ("path/choice",),
    "relaxation": ("path/relax",),
    "fused": ("path/fused",),
    "tableau": ("path/tableau",),
    "walk": ("path/driver",),
    "room": ("state/vectors",),
}
_PROSE = re.compile(r'""".*?"""|"[^"\n]*"|#[^\n]*', re.DOTALL)
_DEFINITION = re.compile(r"^cdef (?!struct|enum)(?:\(.*?\)|[^(=\n])*?(\w+)(\(| =|$)", re.MULTILINE)


def code_of(file):
    return _PROSE.sub("", (NATIVE / file).read_text(encoding="utf-8"))


def calls_upwards(sources):
    """A table, or a function that is called or handed on, from a later source."""
    homes = {
        name: place for place, text in enumerate(sources) for name, _ in _DEFINITION.findall(text)
    }
    return {
        name
        for place, text in enumerate(sources)
        for used in re.findall(r"(?<![.\w*])(\w+)\(|&(\w+)\b(?![.\[])|\w=(\w+)[,)]", text)
        if homes.get(name := "".join(used), 0) > place
    }


def test_the_files_are_included_layer_by_layer():
    layers = [file.split("/")[1].replace("_cd.pyx", "methods") for file in FILES]
    assert layers == sorted(layers, key=LAYERS.index)
    on_disk = {file.relative_to(NATIVE).as_posix() for file in NATIVE.glob("solver_src/**/*.pxi")}
    assert set(FILES) == on_disk | {"../_cd.pyx"}


def test_no_call_goes_up():
    assert calls_upwards([code_of(file) for file in FILES]) == set()


def test_a_call_that_goes_up_would_be_found():
    sources = [code_of(file) for file in FILES]
    sources[1] += "\n    solve_point(s, 0, 0, 0)\n    s.datafit = &least_squares\n"
    assert calls_upwards(sources) == {"solve_point", "least_squares"}


@pytest.mark.parametrize("field", OWNERS)
def test_only_its_owners_look_at_a_part(field):
    pattern = re.compile(rf"\b(?:s|relaxer)\.{field}\b")
    users = {file.removeprefix("solver_src/") for file in FILES if pattern.search(code_of(file))}
    assert users
    assert {file for file in users if not file.startswith((*OWNERS[field], "path/setup"))} == set()


def test_the_solver_does_not_look_inside_a_storage():
    inside = re.compile(r"\.(?:dense|sparse|shadow)\.|design\.(?:dense|sparse|shadow)\b|\.cache\b")
    assert [file for file in FILES if inside.search(code_of(file))] == []
