"""From nodes and edges as any source marks them, to a checked causal graph."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import networkx as nx

from ._checks import check_acyclic

Attributes = Mapping[str, Any]
Edge = tuple[Hashable, Hashable, Attributes]

_YES = {"yes", "true", "1"}
_NO = {"no", "false", "0"}
# For each of Graphviz's directions: is there an arrow at the tail, and at the head?
_ARROWS = {
    "forward": (False, True),
    "back": (True, False),
    "both": (True, True),
    "none": (False, False),
}


def build_graph(
    nodes: Iterable[tuple[Hashable, Attributes]], edges: Iterable[Edge]
) -> nx.DiGraph:
    """Return a new acyclic graph, whose only attribute is ``observed="no"``."""
    graph = nx.DiGraph()
    for node, attributes in nodes:
        graph.add_node(node)
        if _is_hidden(node, attributes):
            graph.nodes[node]["observed"] = "no"
    confounded = {}
    for tail, head, attributes in edges:
        graph.add_nodes_from([tail, head])
        if "invis" in _word(attributes.get("style")):  # there only for the layout
            continue
        match _arrows(tail, head, attributes):
            case False, True:
                graph.add_edge(tail, head)
            case True, False:
                graph.add_edge(head, tail)
            case True, True:
                confounded[frozenset([tail, head])] = tail, head
            case _:
                raise ValueError(
                    f"The edge between {tail!r} and {head!r} is undirected. Point it "
                    "from cause to effect, or both ways for a hidden common cause."
                )
    for pair in confounded.values():
        _add_hidden_parent(graph, *pair)
    if not graph:
        raise ValueError("The graph is empty: it has no nodes and no edges.")
    check_acyclic(graph)
    _warn_of_twins(graph)
    return graph


def _warn_of_twins(graph: nx.DiGraph) -> None:
    """A slip of case or spacing splits a node in two, and so cuts its paths."""
    spellings: dict[str, str] = {}
    for node in graph:
        if isinstance(node, str) and len(node) > 1:  # X and x differ by custom
            first = spellings.setdefault(node.strip().casefold(), node)
            if first != node:
                warnings.warn(
                    f"The nodes {first!r} and {node!r} differ only in case or spaces, "
                    "and are read as two variables. If they are one, spell them alike.",
                    stacklevel=2,
                )


def _is_hidden(node: Hashable, attributes: Attributes) -> bool:
    hidden = False
    for key, means_hidden in [
        ("observed", _NO),
        ("latent", _YES),
        ("unobserved", _YES),
    ]:
        if key in attributes:
            value = _word(attributes[key])
            if value not in _YES | _NO:
                raise ValueError(
                    f"The node {node!r} has {key}={attributes[key]!r}. Write 'yes' or "
                    "'no'."
                )
            hidden |= value in means_hidden
    return hidden


def _arrows(tail: Hashable, head: Hashable, attributes: Attributes) -> tuple[bool, ...]:
    """Tell which ends of an edge have an arrow when Graphviz draws it."""
    direction = _word(attributes.get("dir", "forward"))
    if direction not in _ARROWS:
        raise ValueError(
            f"The edge between {tail!r} and {head!r} has dir={direction!r}, which is "
            f"none of {list(_ARROWS)}."
        )
    shapes = [
        _word(attributes.get(end, "normal")) if is_drawn else "none"
        for end, is_drawn in zip(
            ["arrowtail", "arrowhead"], _ARROWS[direction], strict=True
        )
    ]
    if "odot" in shapes:  # causal discovery draws a circle where it cannot decide
        return False, False
    return tuple(shape != "none" for shape in shapes)


def _word(value: Any) -> str:
    # networkx's own DOT reader leaves the quotes on.
    return str(value).strip('" ').lower()


def _add_hidden_parent(graph: nx.DiGraph, first: Hashable, second: Hashable) -> None:
    name = f"U_{first}_{second}"
    while name in graph:
        name += "_"
    graph.add_node(name, observed="no")
    graph.add_edges_from([(name, first), (name, second)])
