"""Structural causal models: simulate environments, and stress-test a model."""

from ._scm import SCM

__all__ = ["SCM"]
