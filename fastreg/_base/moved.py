"""The old names of what has moved, since a pickle names the module that defined each class.

Nothing is imported until a pickle asks for it. A class that moves after a release needs a row here.
"""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Paths are below `fastreg`, and "" is the package itself. Modules that are gone:
MODULES = {
    "_cholesky": "online._cholesky",
    "_components": "",
    "_convergence": "",
    "_data.families": "_families.outcome",
    "_data.survival": "",
    "_distributed": "distributed",
    "_estimator_base": "linear_model._base",
    "_estimator_paths": "linear_model",
    "_lasso_estimators": "linear_model",
    "_many": "",
    "_moments": "",
    "_online_ridge": "online._ridge",
    "_path": "",
    "_ridge_estimators": "linear_model",
    "_ridge_path": "_ridge.path",
    "_ridge_rows": "_ridge.standard_form",
    "_ridge_spectrum": "_ridge.spectrum",
    "_ridge_tall": "_ridge.tall",
    "_ridge_uncertainty": "_ridge.uncertainty",
    "_ridge_wide": "_ridge.wide",
    "_rolling": "online",
    "_selection": "",
    "_selection_results": "",
    "_storage": "",
}
# Single names. A module that still exists sets `__getattr__ = forwarding(__name__)` for these.
NAMES = {
    "_data.Data": "_data.data",
    "_plot._Label": "_plot.paths",
    "_results.ElasticNetPath": "",
    "_results.ElasticNetPaths": "",
    "_results.Fit": "",
    "_results.Paths": "_results.points",
    "_results.Points": "_results.points",
    "_results.Stored": "_base.stored",
    "_ridge.fit_ridge": "",
    "_ridge.ridge_path": "",
}


def forwarding(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module, which finds the names that it once had."""
    old = module.removeprefix("fastreg.")

    def find(name: str) -> Any:
        home = NAMES.get(f"{old}.{name}", MODULES.get(old))
        if home is None or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{home}", "fastreg"), name)

    return find


class _Importer:
    """Last on `sys.meta_path`, so it is asked only for modules that have no file."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == "fastreg" and old in MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forwarding(module.__name__)


sys.meta_path.append(_Importer())
