"""Causal graphs: reading them, and what follows from them."""

from ._adjustment import adjustment_set
from ._from_icp import graph_from_icp
from ._read import read_graph

__all__ = ["adjustment_set", "graph_from_icp", "read_graph"]
