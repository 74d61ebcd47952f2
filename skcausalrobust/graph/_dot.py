"""DOT text as Graphviz reads it, and its dialect DAGitty."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import product
from typing import NoReturn

import networkx as nx

from ._build import build_graph, build_renamed_graph
from ._dot_tokens import Token, tokenize
from ._limits import MAX_DOT_EDGES, check_size

_KEYWORDS = {"node", "edge", "graph", "digraph", "subgraph", "strict"}
_ARROWS = {"->": {}, "<-": {"dir": "back"}, "<->": {"dir": "both"}}
_DAGITTY_FLAGS = {"l": "latent", "u": "unobserved", "a": "adjusted", "s": "selected"}


def read_dot(text: str) -> nx.DiGraph:
    """Return the graph; a node's name is its identifier, not its label."""
    parser = _Parser(text)
    parser.read_graph()
    nodes, edges = parser.nodes, parser.edges.values()
    # igraph numbers the nodes, and writes each one's name as an attribute.
    names = {key: data["name"] for key, data in nodes.items() if data.get("name")}
    if all(key.isdigit() for key in nodes):
        return build_renamed_graph(nodes.items(), edges, names)
    return build_graph(nodes.items(), edges)


@dataclass
class _Subgraph:
    """What a pair of braces holds, which a named subgraph keeps when it reopens."""

    members: dict[str, None] = field(default_factory=dict)
    children: dict[str, "_Subgraph"] = field(default_factory=dict)
    defaults: dict[str, dict[str, str]] = field(default_factory=dict)


class _Parser:
    """Recursive descent, with one method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(tokenize(text))[::-1]  # the next one is the last
        self.open: list[_Subgraph] = []
        self.nodes: dict[str, dict[str, str]] = {}
        self.edges: dict[Hashable, tuple[str, str, dict[str, str]]] = {}
        self.n_written_edges = 0

    def read_graph(self) -> None:
        self.is_strict = self.accept("word", "strict")
        self.kind = self.tokens[-1].text.lower()
        self.is_dot = self.kind in ("digraph", "graph")
        if self.kind in ("mag", "pag"):
            raise ValueError(
                f"A {self.kind} stands for many causal graphs, and its edges need not "
                "be direct causes. Choose one of those graphs, and write it as a dag."
            )
        if not self.is_dot and self.kind not in ("dag", "pdag"):
            start = " ".join(self.text.partition("{")[0].split())
            raise ValueError(
                f"The text starts with {start[:60]!r}, but DOT starts with 'digraph {{'"
                " and DAGitty with 'dag {'. Put // before a title to make it a comment."
            )
        self.tokens.pop()
        if self.tokens[-1].kind != "{":
            self.read_name()
        self.read_body(_Subgraph())
        self.accept(";")
        if (extra := self.tokens[-1]).kind != "end":
            raise ValueError(
                f"Line {self.line(extra)} has {extra.text[:40]!r} after the graph's "
                "closing brace. The text must hold one graph, and nothing else."
            )

    def read_body(self, subgraph: _Subgraph) -> None:
        brace = self.tokens[-1]
        if not self.accept("{"):
            self.refuse(brace)
        self.open.append(subgraph)
        while not self.accept("}"):
            if self.tokens[-1].kind == "end":
                raise ValueError(
                    f"The brace on line {self.line(brace)} is never closed. Look for a "
                    "missing brace or quote."
                )
            if not self.accept(";"):
                self.read_statement()
        self.open.pop()

    def read_statement(self) -> None:
        first, second = self.tokens[-1], self.tokens[-2]
        word = first.text.lower() if first.kind == "word" else ""
        if word in ("node", "edge", "graph") and second.kind == "[":
            self.tokens.pop()
            self.open[-1].defaults.setdefault(word, {}).update(self.read_attributes())
        elif second.kind == "=":  # an attribute of the graph
            self.read_name()
            self.tokens.pop()
            self.read_name()
        else:
            self.read_chain()

    def read_chain(self) -> None:
        ends, arrows = [self.read_end()], []
        while self.tokens[-1].kind == "arrow":
            arrows.append(self.tokens.pop().text)
            # DAGitty has no lists, and `a -> b, c -> d` would not mean four edges.
            ends.append(self.read_end(allow_list=self.is_dot))
        attributes = self.read_attributes()
        for node in () if arrows else ends[0]:
            self.nodes[node] |= attributes
        for tails, arrow, heads in zip(ends, arrows, ends[1:], strict=False):
            self.n_written_edges += len(tails) * len(heads)
            check_size(self.n_written_edges, MAX_DOT_EDGES, "edges")
            drawn = {} if self.kind == "graph" else _ARROWS.get(arrow, {"dir": "none"})
            for tail, head in product(tails, heads):
                self.add_edge(tail, head, attributes | drawn)

    def read_end(self, allow_list: bool = True) -> dict[str, None]:
        """Return the nodes at one end of an arrow."""
        if self.accept("word", "subgraph") or self.tokens[-1].kind == "{":
            subgraph = _Subgraph()
            if self.tokens[-1].kind != "{":
                subgraph = self.open[-1].children.setdefault(self.read_name(), subgraph)
            self.read_body(subgraph)
            return subgraph.members
        nodes = {self.read_node(): None}
        while allow_list and self.accept(","):
            nodes[self.read_node()] = None
        return nodes

    def read_node(self) -> str:
        node = self.read_name()
        while self.accept(":"):  # a port says where on the node an edge is drawn
            self.read_name()
        if node not in self.nodes:
            self.nodes[node] = self.defaults("node")
        for subgraph in self.open:
            subgraph.members[node] = None
        return node

    def read_attributes(self) -> dict[str, str]:
        attributes = {}
        while self.accept("["):
            while not self.accept("]"):
                key = self.read_name()
                if self.accept("="):
                    attributes[key] = self.read_name()
                else:
                    attributes[_DAGITTY_FLAGS.get(key.lower(), key)] = "yes"
                if not self.accept(","):
                    self.accept(";")
        return attributes

    def read_name(self) -> str:
        token = self.tokens.pop()
        is_keyword = self.is_dot and token.text.lower() in _KEYWORDS
        if token.kind == "word" and not is_keyword:
            return token.text
        parts = [token]
        while parts[-1].kind == "quoted" and self.accept("+"):
            parts.append(self.tokens.pop())
        if parts[-1].kind != "quoted":
            self.refuse(parts[-1])
        return "".join(part.text for part in parts)

    def add_edge(self, tail: str, head: str, attributes: dict[str, str]) -> None:
        # An edge is the same as an earlier one in a strict graph, or by its key.
        key = "" if self.is_strict else attributes.get("key", len(self.edges))
        if (tail, head, key) not in self.edges:
            undirected = {"dir": "none"} if self.kind == "graph" else {}
            self.edges[tail, head, key] = tail, head, undirected | self.defaults("edge")
        self.edges[tail, head, key][2].update(attributes)

    def defaults(self, of: str) -> dict[str, str]:
        merged: dict[str, str] = {}
        for subgraph in self.open:
            merged |= subgraph.defaults.get(of, {})
        return merged

    def accept(self, kind: str, word: str | None = None) -> bool:
        """Pass over the next token if it is the one described, and say if it was."""
        token = self.tokens[-1]
        if found := token.kind == kind and (not word or token.text.lower() == word):
            self.tokens.pop()
        return found

    def line(self, token: Token) -> int:
        return self.text.count("\n", 0, token.start) + 1

    def refuse(self, token: Token) -> NoReturn:
        place = f"near {token.text[:40]!r}" if token.text else "as the text ends early"
        raise ValueError(
            f"Line {self.line(token)} of the graph cannot be read, {place}. Edges are "
            "written a -> b, several nodes {a b}, and keywords or names with spaces or "
            'punctuation "in straight quotes".'
        )
