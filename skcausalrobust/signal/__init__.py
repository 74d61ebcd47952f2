"""Sensor recordings: windows, and features that carry over to other devices."""

from ._dft import DFTFeatures
from ._gait_classifier import GaitClassifier
from ._gait_features import GaitFeatures
from ._windows import make_windows

__all__ = ["DFTFeatures", "GaitClassifier", "GaitFeatures", "make_windows"]
