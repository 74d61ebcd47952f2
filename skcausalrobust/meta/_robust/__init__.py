"""Estimators that train a model without its shortcuts, and the parts they share."""

from .encoding import TableEncoder
from .ensemble import follows_time, is_fittable
from .estimators import RobustClassifier, RobustRegressor
from .hedge import Hedge

__all__ = [
    "Hedge",
    "RobustClassifier",
    "RobustRegressor",
    "TableEncoder",
    "follows_time",
    "is_fittable",
]
