"""Estimators that train a model without its shortcuts, and the parts they share."""

from .encoding import TableEncoder
from .ensemble import is_fittable
from .estimators import RobustClassifier, RobustRegressor

__all__ = ["RobustClassifier", "RobustRegressor", "TableEncoder", "is_fittable"]
