"""DOT text and its dialect DAGitty, through pydot's parser."""

import itertools
import re
import threading
import warnings
from collections.abc import Hashable
from functools import cache
from typing import Any

import networkx as nx

from ._build import Edge, build_graph
from ._dot_blocks import QUOTED, Block, split_blocks
from ._limits import MAX_DOT_EDGES, check_size

_PARSER_LOCK = threading.Lock()  # pydot's grammar is shared, and not thread-safe
_NAME_BEFORE_PORT = re.compile(rf"{QUOTED}|[^:]*", re.S)
_DIRECTION = re.compile(r":<(\w+)>\Z")
_DAGITTY_ABBREVIATIONS = {"l": "latent", "u": "unobserved"}


def read_dot(text: str) -> nx.DiGraph:
    """Return the graph; a node's name is its identifier, not its label."""
    kind, blocks = split_blocks(text)
    if kind in ("mag", "pag"):
        raise ValueError(
            f"A {kind} stands for many causal graphs, and its edges need not be "
            "direct causes. Choose one of those graphs, and write it as a dag."
        )
    if kind not in ("digraph", "graph", "dag", "pdag"):
        raise ValueError(
            f"The text starts with {kind[:60]!r}, but DOT starts with 'digraph {{' and "
            "DAGitty with 'dag {'. Put // before a title to make it a comment."
        )
    reader = _Reader(blocks)
    edge_defaults = {"dir": "none"} if kind == "graph" else {}
    reader.read_block(0, {"node": {}, "edge": edge_defaults, "graph": {}})
    return build_graph(reader.nodes.items(), reader.edges)


class _Reader:
    """Collects nodes and edges with Graphviz's rules for groups and defaults."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.members: dict[int, list[Hashable]] = {}
        self.nodes: dict[Hashable, dict[str, str]] = {}
        self.edges: list[Edge] = []

    def read_block(self, index: int, defaults: dict[str, Any]) -> list[Hashable]:
        """Read a block once, and return the nodes that it mentions."""
        if index in self.members:  # a group in the middle of a chain
            return self.members[index]
        defaults = dict(defaults)
        mentioned = []
        for statement in _statements(self.blocks[index]):
            attributes = _attributes(statement)
            if hasattr(statement, "get_source"):
                mentioned += self.read_edge(statement, attributes, defaults)
            elif (name := statement.get_name()) in defaults:
                defaults[name] = defaults[name] | attributes
            else:
                for node in self.resolve(name, defaults):
                    self.nodes[node] |= attributes
                    mentioned.append(node)
        self.members[index] = list(dict.fromkeys(mentioned))
        return self.members[index]

    def read_edge(
        self, edge: Any, attributes: dict[str, str], defaults: dict[str, Any]
    ) -> list[Hashable]:
        tails = self.resolve(edge.get_source(), defaults)
        heads = self.resolve(edge.get_destination(), defaults)
        attributes = defaults["edge"] | attributes
        if direction := _DIRECTION.search(edge.get_source()):
            attributes["dir"] = direction.group(1)
        check_size(len(self.edges) + len(tails) * len(heads), MAX_DOT_EDGES, "edges")
        self.edges += itertools.product(tails, heads, [attributes])
        return tails + heads

    def resolve(self, endpoint: str, defaults: dict[str, Any]) -> list[Hashable]:
        """Return the nodes that a name or a group stands for."""
        name = _NAME_BEFORE_PORT.findall(endpoint)[0]
        if name.startswith("<"):
            return self.read_block(int(name[1:-1]), defaults)
        node = _unquote(name)
        self.nodes.setdefault(node, dict(defaults["node"]))
        return [node]


def _statements(block: Block) -> list[Any]:
    """Return pydot's nodes and edges, in the order in which they were written."""
    with _PARSER_LOCK:
        grammar, syntax_error = _grammar()
        try:
            (graph,) = grammar.parse_string(f"digraph {{{block.text}}}", parse_all=True)
        except syntax_error as error:
            line, piece = block.locate(error.loc - len("digraph {"))
            raise ValueError(
                f"Line {line} of the graph cannot be read, near {piece[:40]!r}. "
                "Edges are written a -> b, several nodes "
                '{a b}, and names with spaces or punctuation "in straight quotes".'
            ) from None
    statements = [*graph.get_nodes(), *graph.get_edges()]
    return sorted(statements, key=lambda statement: statement.get_sequence())


@cache
def _grammar() -> tuple[Any, Any]:
    # pydot.graph_from_dot_data prints its errors, and ignores text that it cannot read.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # its calls to pyparsing
        from pydot import dot_parser
    return dot_parser.GraphParser.parser, dot_parser.ParseException


def _attributes(statement: Any) -> dict[str, str]:
    attributes = {}
    for key, value in statement.get_attributes().items():
        key = _unquote(key).lower()
        if value is None:  # a flag, as in DAGitty's [latent]
            key, value = _DAGITTY_ABBREVIATIONS.get(key, key), "yes"
        attributes[key] = _unquote(value)
    return attributes


def _unquote(name: str) -> str:
    return name[1:-1].replace('\\"', '"') if name.startswith('"') else name
