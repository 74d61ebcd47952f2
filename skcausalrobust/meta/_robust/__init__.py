"""Estimators that train a model without its shortcuts, and the parts they share."""

from .encoding import TableEncoder
from .ensemble import is_fittable
from .estimators import RobustClassifier, RobustRegressor
from .hedge import Hedge

__all__ = [
    "Hedge",
    "RobustClassifier",
    "RobustRegressor",
    "TableEncoder",
    "is_fittable",
]
