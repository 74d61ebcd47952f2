"""Structural causal models: simulate environments, and stress-test a model."""

from ._scm import SCM
from ._stress import stress_test
from ._stress_result import StressTestResult

__all__ = ["SCM", "StressTestResult", "stress_test"]
