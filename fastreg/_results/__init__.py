"""Floor 4: what the path functions return."""

from .._base.moved import forwarding

__getattr__ = forwarding(__name__)
