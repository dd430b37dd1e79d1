"""The table of options that the path functions share."""

from typing import Any, NamedTuple


class Options(NamedTuple):
    """A caller's options, not yet checked. `fit_path` describes them.

    Public signatures spell them out, and a test holds each to the name and default given here.
    """

    family: Any = "gaussian"
    l1_ratio: Any = 1.0
    alphas: Any = 100
    eps: Any = None
    fit_intercept: Any = True
    standardize: Any = False
    sample_weight: Any = None
    offset: Any = None
    nan_policy: Any = "raise"
    penalty: Any = None
    feature_groups: Any = None
    penalty_factor: Any = None
    bounds: Any = None
    relax: Any = 0.0
    max_features: Any = None
    tol: Any = 1e-6
    max_iter: Any = 100_000

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Options":
        """Those among a public function's `locals()`. The rest keep their defaults."""
        return cls._make(arguments.get(*field) for field in cls._field_defaults.items())
