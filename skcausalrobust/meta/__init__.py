"""Estimators that wrap another estimator."""

from ._matching_regressor import InvariantMatchingRegressor
from ._robust import RobustClassifier, RobustRegressor

__all__ = ["InvariantMatchingRegressor", "RobustClassifier", "RobustRegressor"]
