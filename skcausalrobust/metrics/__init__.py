"""Scores and tests across environments."""

from ._by_environment import environment_scores, worst_environment_scorer
from ._invariance import InvarianceResult, invariance_test
from ._invariance_scorer import invariance_scorer

__all__ = [
    "InvarianceResult",
    "environment_scores",
    "invariance_scorer",
    "invariance_test",
    "worst_environment_scorer",
]
