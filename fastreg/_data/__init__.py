"""Floor 3: the caller's data, checked, as rows or as moments."""

from .._base.moved import forwarding

__getattr__ = forwarding(__name__)
