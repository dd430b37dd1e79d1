"""The public signatures spell out the table of options, and pass each option on."""

import contextlib
import inspect
import sys

import pytest

import fastreg
from fastreg import distributed
from fastreg._paths.options import Options

GRID = {"alphas", "eps", "max_features"}
SOLVING = {"relax", "tol", "max_iter"}
# Each path function, and the options that it is meant not to take.
OMITTED = {
    fastreg.fit_path: set(),
    fastreg.fit: GRID,
    fastreg.alpha_max: GRID | SOLVING,
    fastreg.duality_gap: GRID | SOLVING,
    fastreg.fit_paths: set(),
    fastreg.fit_batch: set(),
    fastreg.cv_path: set(),
    fastreg.cv_paths: set(),
    fastreg.stability_selection: {"relax"},
    distributed.fit_path: set(),
    distributed.cv_path: set(),
    distributed.fit_paths: set(),
    distributed.cv_paths: set(),
}
OWN_DEFAULTS = {(fastreg.stability_selection, "standardize"): None}
each_function = pytest.mark.parametrize(
    "function", OMITTED, ids=lambda function: f"{function.__module__}.{function.__name__}"
)


def options_of(function):
    parameters = inspect.signature(function).parameters
    return {name: parameters[name] for name in Options._fields if name in parameters}


def test_every_path_function_is_listed():
    public = [getattr(home, name) for home in (fastreg, distributed) for name in home.__all__]
    functions = filter(inspect.isfunction, public)
    assert {function for function in functions if "l1_ratio" in options_of(function)} == {*OMITTED}


@each_function
def test_it_omits_only_what_it_is_meant_to(function):
    assert {*Options._fields} - {*options_of(function)} == OMITTED[function]


@each_function
def test_its_options_are_keywords_with_the_tables_defaults(function):
    for name, parameter in options_of(function).items():
        assert parameter.kind is parameter.KEYWORD_ONLY, name
        default = OWN_DEFAULTS.get((function, name), Options._field_defaults[name])
        assert repr(parameter.default) == repr(default), name


class Passed(Exception):
    pass


@each_function
def test_it_passes_each_option_on_under_its_own_name(function, monkeypatch):
    passed = {}

    class Recorder:
        def __new__(cls, **options):
            passed.update(options)
            raise Passed

        @classmethod
        def of(cls, arguments):
            cls(**Options.of(arguments)._asdict())

    monkeypatch.setattr(sys.modules[function.__globals__["__name__"]], "Options", Recorder)
    parameters = inspect.signature(function).parameters.values()
    required = [None for parameter in parameters if parameter.default is parameter.empty]
    given = {name: object() for name in options_of(function)}
    with contextlib.suppress(Passed):
        function(*required, **given)
    assert {name: passed.get(name) for name in given} == given
