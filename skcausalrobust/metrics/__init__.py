"""Scores and tests across environments."""

from ._by_environment import environment_scores, worst_environment_scorer
from ._invariance import InvarianceResult, invariance_test

__all__ = [
    "InvarianceResult",
    "environment_scores",
    "invariance_test",
    "worst_environment_scorer",
]
