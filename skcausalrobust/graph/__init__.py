"""Causal graphs: reading them, and what follows from them."""

from ._adjustment import adjustment_set
from ._read import read_graph

__all__ = ["adjustment_set", "read_graph"]
