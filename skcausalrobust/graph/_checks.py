"""What every causal graph must satisfy, and which of its nodes are hidden."""

from collections.abc import Hashable

import networkx as nx


def hidden_nodes(graph: nx.DiGraph) -> set[Hashable]:
    """Return the nodes marked ``observed="no"``, which is DoWhy's convention."""
    return {node for node, observed in graph.nodes(data="observed") if observed == "no"}


def check_acyclic(graph: nx.DiGraph) -> None:
    """Raise an error that names a cycle, if there is one."""
    if nx.is_directed_acyclic_graph(graph):
        return
    # find_cycle is quadratic unless it starts at a node that lies on a cycle.
    knot = max(nx.strongly_connected_components(graph), key=len)
    if len(knot) == 1:
        knot = {next(nx.nodes_with_selfloops(graph))}
    start = next(node for node in graph if node in knot)
    cycle = [str(cause) for cause, _ in nx.find_cycle(graph.subgraph(knot), start)]
    shown = cycle if len(cycle) <= 30 else [*cycle[:30], "..."]
    raise ValueError(
        f"The graph has a cycle: {' -> '.join([*shown, cycle[0]])}. A causal graph "
        "must have none: remove one of these edges, or give feedback a node per time "
        "step."
    )
