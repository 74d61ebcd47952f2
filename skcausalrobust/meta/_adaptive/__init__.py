"""Estimators that adapt to a new environment, and say how sure they are there."""

from .base import adapter_for
from .estimators import AdaptiveClassifier, AdaptiveRegressor
from .rehearsal import rehearsal_splits

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor", "adapter_for", "rehearsal_splits"]
