"""Floor 6: choosing among the points of paths, by resampling."""

from .._base.moved import forwarding

__getattr__ = forwarding(__name__)
