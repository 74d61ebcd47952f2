"""Estimators that wrap another estimator."""

from ._adaptive import AdaptiveClassifier, AdaptiveRegressor
from ._matching_regressor import InvariantMatchingRegressor
from ._robust import RobustClassifier, RobustRegressor
from ._survival import AdaptiveSurvival

__all__ = [
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "AdaptiveSurvival",
    "InvariantMatchingRegressor",
    "RobustClassifier",
    "RobustRegressor",
]
