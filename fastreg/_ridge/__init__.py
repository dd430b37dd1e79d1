"""Floor 5: ridge regression on LAPACK."""

from .._base.moved import forwarding

__getattr__ = forwarding(__name__)
