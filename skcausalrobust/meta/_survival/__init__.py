"""A survival model that is recalibrated at each site."""

from .estimator import AdaptiveSurvival

__all__ = ["AdaptiveSurvival"]
