"""Sensor recordings: windows, and features that carry over to other devices."""

from ._dft import DFTFeatures
from ._windows import make_windows

__all__ = ["DFTFeatures", "make_windows"]
