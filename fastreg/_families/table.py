"""The families that have a name as shorthand."""

from typing import Any

from .._base.checks import as_floats
from .._base.types import Booleans
from .classes import Binomial, Multinomial
from .family import Family, Reading
from .positive import Gamma, Poisson
from .survival import Cox


class Gaussian(Family):
    name = "gaussian"

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        try:
            return as_floats(y, name), {}
        except TypeError as error:  # this is the default, so the family may have been forgotten
            raise TypeError(f'{error}; classes need family="binomial" or "multinomial"') from None


class MultiGaussian(Family):
    name, has_vectors = "multigaussian", True

    def read(self, y: Any, name: str, counted: Booleans | None) -> Reading:
        Y = as_floats(y, name)
        return Y, {"n_vectors": Y.shape[1] if Y.ndim == 2 else 1}


FAMILIES = {
    kind.name: kind()
    for kind in (Gaussian, Binomial, Poisson, Gamma, Multinomial, Cox, MultiGaussian)
}


def as_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    if not (isinstance(family, str) and family in FAMILIES):
        names = ", ".join(f'"{name}"' for name in FAMILIES)
        raise ValueError(
            f"family must be {names}, or an object with its parameter, such as fastreg."
            f"Tweedie(1.5), NegativeBinomial(2), Huber(1.0) or Quantile(0.5), not {family!r}"
        )
    return FAMILIES[family]
