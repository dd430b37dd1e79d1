"""Opens the pickles of 0.1.0 and 0.2.0, which name private modules and have no version.

Later pickles need none of this (see `pickling`), so nothing is ever added here.
"""

import importlib
import sys
from collections.abc import Mapping
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Each public package, and the modules that then defined its names or what its objects held.
_MODULES = {
    "": """_components _constrained _convergence _many _moments _path _results _ridge _ridge_path
        _ridge_rows _ridge_spectrum _ridge_tall _ridge_uncertainty _ridge_wide _selection _storage
        _selection_results _base.convergence _base.types _data _data.families _data.genotypes
        _data.moments _data.survival _results.baseline _results.fits _results.paths _results.points
        _results.selection _ridge.components _ridge.path _ridge.spectrum _ridge.standard_form
        _ridge.tall _ridge.uncertainty _ridge.wide""",
    ".distributed": "_distributed",
    ".linear_model": """_estimator_paths _lasso_estimators _ridge_estimators linear_model._lasso
        linear_model._logistic linear_model._logistic_cv linear_model._multitask
        linear_model._poisson linear_model._ridge""",
    ".online": "_cholesky _online_ridge _rolling online._ridge online._rolling",
    # The estimators' warning, and the labels in a figure, have no public home.
    ".linear_model._base": "_estimator_base",
    "._plot.paths": "_plot",
}
_HOMES = {f"fastreg.{old}": f"fastreg{new}" for new in _MODULES for old in _MODULES[new].split()}

_GAUSSIAN = {"fastreg": "Outcome"}
_UNKNOWN = dict.fromkeys(["r2", "l1_ratio", "relax"], float("nan"))
_LACKING: dict[str, dict[str, Any]] = {
    "Baseline": {"_resolution": 0.0},
    "CrossValidation": {"metric": "deviance", "held_out": None, "search": None, **_UNKNOWN},
    "ElasticNetPath": {"_outcome": _GAUSSIAN},
    "ElasticNetPaths": {"_outcome": _GAUSSIAN, "_outcomes": [_GAUSSIAN]},
    "Fit": {"_outcome": _GAUSSIAN},
    "Moments": {"_markers": None, "_target_names": None, "_excess": None},
    "RollingRidge": {"_index": None},
    "Stability": {"_sizes": None},
    "Survival": {"_index": None},
}


def as_version_1(kind: str, state: dict[str, Any]) -> dict[str, Any]:
    state = _LACKING.get(kind, {}) | state
    if kind == "CrossValidation":
        return {f"score{end}": state[f"mse{end}"] for end in ("", "_mean", "_se")} | state
    if kind == "Stability" and "_frequency" not in state:
        from scipy.sparse import csr_array

        state["_frequency"] = csr_array(state["frequency"])
    return state


def _reopened(path: str, n_markers: int, covariates: Any, covariate_names: Any) -> Any:
    own = {"covariates": covariates, "covariate_names": covariate_names}
    return {"fastreg": "Whole", "path": path, "n_markers": n_markers, "stamp": None, **own}


class Finder:
    """First on `sys.meta_path`. It lends those modules the names that they have lost."""

    def __init__(self, private: Mapping[str, Any]) -> None:
        """`private` has what is registered. A pickle names its holder first, which imports it."""
        self._private = private

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _HOMES:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (other.find_spec(name, path) for other in others)
        spec: Any = next((spec for spec in specs if spec and spec.loader), None)
        spec = spec or ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.loader.create_module = self.create_module
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        if spec.name in _HOMES:
            vars(module)["__getattr__"] = partial(self._find, spec)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """A module that is gone has no code."""

    def _find(self, spec: ModuleSpec, name: str) -> Any:
        is_module = PathFinder.find_spec(name, spec.submodule_search_locations or [])
        if is_module or name.startswith("__"):
            raise AttributeError(f"module {spec.name!r} has no attribute {name!r}")
        found = _reopened if name == "_reopened" else self._private.get(name.lstrip("_"))
        return found or getattr(importlib.import_module(_HOMES[spec.name]), name)
