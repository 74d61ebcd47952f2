"""From nodes and edges as any source marks them, to a checked causal graph."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import networkx as nx

from ._checks import check_acyclic
from ._names import check_no_twins

Attributes = Mapping[str, Any]
Edge = tuple[Hashable, Hashable, Attributes]

_YES = {"yes", "true", "1"}
_NO = {"no", "false", "0"}
# DoWhy's graphs mark a hidden node by this label alone. In DOT, \n may break the line.
_UNOBSERVED = re.compile(r"unobserved(\\n|[\W_])*(confound|\Z)", re.IGNORECASE)
# The ends of an edge that Graphviz draws for each direction.
_ARROWS = {
    "forward": ["arrowhead"],
    "back": ["arrowtail"],
    "both": ["arrowtail", "arrowhead"],
    "none": [],
}


def build_graph(
    nodes: Iterable[tuple[Hashable, Attributes]], edges: Iterable[Edge]
) -> nx.DiGraph:
    """Return a new acyclic graph, whose only attributes are those of ``_marks``."""
    graph = nx.DiGraph()
    graph.add_nodes_from((node, _marks(node, attributes)) for node, attributes in nodes)
    confounded = {}
    for tail, head, attributes in edges:
        for node in (tail, head):
            if node not in graph:
                graph.add_node(node, **_marks(node, {}))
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
    check_no_twins(graph)
    return graph


def build_renamed_graph(
    nodes: Collection[tuple[Any, Attributes]],
    edges: Iterable[Edge],
    names: Mapping[Any, str],
) -> nx.DiGraph:
    """Build the graph of a source that refers to nodes by keys, not by their names."""
    names = {key: names.get(key, key) for key, _ in nodes}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise ValueError(
                f"{count} nodes are labelled {name!r}. Rename all but one."
            )
    return build_graph(
        ((names[key], data) for key, data in nodes),
        ((names[tail], names[head], data) for tail, head, data in edges),
    )


def _marks(node: Hashable, attributes: Attributes) -> dict[str, str]:
    """Return what matters of a node: ``observed="no"`` and ``adjusted="yes"``."""
    flags = {}
    for key, value in attributes.items():
        key = str(key).lower()
        is_mark = key in ("observed", "latent", "unobserved", "adjusted", "selected")
        if is_mark and (word := _word(value)):
            if word not in _YES | _NO:
                raise ValueError(
                    f"The node {node!r} has {key}={value!r}. Write 'yes' or 'no'."
                )
            flags[key] = word in _YES
    if flags.get("selected"):
        raise ValueError(
            f"The node {node!r} is marked selected, and selection bias is not "
            "supported. Remove the mark to ignore it, or mark the node adjusted to "
            "have adjustment_set condition on it."
        )
    labels = [node, attributes.get("label", "")]
    seems_observed = not any(_UNOBSERVED.match(_word(label)) for label in labels)
    marks = {"adjusted": "yes"} if flags.get("adjusted") else {}
    is_latent = flags.get("latent") or flags.get("unobserved")
    if is_latent or not flags.get("observed", seems_observed):
        marks["observed"] = "no"
    return marks


def _arrows(tail: Hashable, head: Hashable, attributes: Attributes) -> tuple[bool, ...]:
    """Tell which ends of an edge have an arrow when Graphviz draws it."""
    direction = _word(attributes.get("dir", "")) or "forward"
    if direction not in _ARROWS:
        raise ValueError(
            f"The edge between {tail!r} and {head!r} has dir={direction!r}, which is "
            f"none of {list(_ARROWS)}."
        )
    shapes = [
        _word(attributes.get(end, "normal")) if end in _ARROWS[direction] else "none"
        for end in ("arrowtail", "arrowhead")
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
