"""Estimators that choose between pooled training and a robust method."""

from .estimators import RobustClassifier, RobustRegressor

__all__ = ["RobustClassifier", "RobustRegressor"]
