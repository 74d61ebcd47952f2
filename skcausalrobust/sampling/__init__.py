"""Samplers that choose training rows by their environments."""

from ._matching import InvariantExactMatchingSampler

__all__ = ["InvariantExactMatchingSampler"]
