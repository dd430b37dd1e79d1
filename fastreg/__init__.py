"""Fast, certified lasso, group lasso and ridge for generalised linear, quantile and Cox models."""

import lazy_loader as _lazy_loader

from ._base import pickling as _pickling  # noqa: F401  (first, for the names in old pickles)
from ._base.public import publish as _publish
from ._paths import single as _single  # noqa: F401  (the core)

__version__ = "0.3.0"

# `__init__.pyi` lists the names. Importing them all could double the time to a first fit.
_find, _, _names = _lazy_loader.attach_stub(__name__, __file__)
# `import *` must not load Dask, scikit-learn or Numba.
__all__ = [name for name in _names if name not in ("distributed", "linear_model", "online")]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    globals()[name] = _find(name)
    _publish(globals())
    return globals()[name]
