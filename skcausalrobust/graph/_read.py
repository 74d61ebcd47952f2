"""Read a causal graph from whatever form it comes in."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from .._core.frames import as_pandas, is_frame
from ._build import Edge, build_graph
from ._dot import read_dot
from ._dot_tokens import COMMENT, QUOTED
from ._gml import read_gml
from ._limits import MAX_CHARACTERS, check_size
from ._table import table_edges

_FIRST_BRACKET = re.compile(rf"(?:{QUOTED}|{COMMENT}|[^\"{{\[])*+([{{\[])", re.S)
_LONGEST_PATH = 4096


def read_graph(source: Any) -> nx.DiGraph:
    """Read a causal graph, and check that it is directed and acyclic.

    Parameters
    ----------
    source : graph, model, list of edges, str or path
        One of:

        - a directed networkx graph;
        - DoWhy's ``CausalModel``, ``CausalGraph`` or a ``gcm`` model, or an
          :class:`~skcausalrobust.scm.SCM`;
        - ``(cause, effect)`` pairs, or a data frame of them;
        - GML, DOT or DAGitty, as text or as the path of a UTF-8 file.

    Returns
    -------
    graph : networkx.DiGraph
        A new graph, with edges from cause to effect. Hidden nodes have the attribute
        ``observed="no"``, as in DoWhy, and DAGitty's adjusted nodes have
        ``adjusted="yes"``; no other attribute is kept. Each bidirected edge becomes a
        new hidden parent of its two ends.

    Raises
    ------
    ValueError
        If there is a cycle, an undirected edge, a node marked ``selected``, two names
        that look the same or a syntax error, or if text is over a limit: 10 million
        characters, 50 levels of brackets and, for DOT and DAGitty, 100,000 names and
        symbols or 200,000 edges.

    Examples
    --------
    >>> from skcausalrobust import read_graph
    >>> graph = read_graph("dag { age -> dose -> outcome; age <-> outcome }")
    >>> list(graph.predecessors("outcome"))
    ['dose', 'U_age_outcome']
    >>> graph.nodes["U_age_outcome"]
    {'observed': 'no'}
    """
    if isinstance(source, os.PathLike):
        return _read_text(_load(source))
    if isinstance(source, str):
        return _read_text(_load(source) if _is_path(source) else source)
    graph = _networkx_graph(source)
    if graph is None:
        return build_graph([], _edges(source))
    if not graph.is_directed():
        first = next(iter(graph.edges()), None)
        raise ValueError(
            f"The graph is undirected{f', as in its edge {first}' if first else ''}. "
            "Use a networkx.DiGraph, with edges from cause to effect."
        )
    return build_graph(graph.nodes(data=True), graph.edges(data=True))


def _is_path(source: str) -> bool:
    if len(source) > _LONGEST_PATH:
        return False
    looks_like_text = re.search(r"[{\[\n]|->|<-|\A\s*\Z", source)
    return not looks_like_text or os.path.isfile(source)


def _load(path: str | os.PathLike[str]) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise ValueError(
            f"{os.fspath(path)!r} is not UTF-8 text. Save it with that encoding."
        ) from None


def _read_text(text: str) -> nx.DiGraph:
    check_size(len(text), MAX_CHARACTERS, "characters")
    text = text.removeprefix("\ufeff")
    bracket = _FIRST_BRACKET.match(text)
    if bracket is None:
        raise ValueError(
            "Expected DOT ('digraph { a -> b }'), DAGitty ('dag { a -> b }') or GML "
            f"('graph [ ... ]'), but the text is {text[:60]!r}. For a table of edges, "
            "pass pandas.read_csv(path)."
        )
    return read_dot(text) if bracket.group(1) == "{" else read_gml(text)


def _networkx_graph(source: Any) -> nx.Graph | None:
    """Return the graph that ``source`` is or holds, without importing DoWhy."""
    inner = getattr(source, "_graph", None)  # CausalGraph; CausalModel has one more
    if isinstance(source, Iterable):  # a view of some edges has a _graph too
        inner = None
    public = getattr(source, "graph", None)  # an SCM or a gcm model
    held = [source, public, inner, getattr(inner, "_graph", None)]
    return next((graph for graph in held if isinstance(graph, nx.Graph)), None)


def _edges(source: Any) -> Iterator[Edge]:
    if is_frame(source):
        source = table_edges(as_pandas(source))
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise TypeError(
            "A graph must be a networkx.DiGraph, a DoWhy model, an SCM, a list of "
            "(cause, effect) pairs, or GML, DOT or DAGitty as text or a path. Got "
            f"{type(source).__name__}."
        )
    for position, edge in enumerate(source):
        match edge.tolist() if isinstance(edge, np.ndarray) else edge:
            case [cause, effect] if _is_name(cause) and _is_name(effect):
                yield cause, effect, {}
            case [cause, effect, Mapping() as attributes]:
                yield cause, effect, attributes
            case _:
                raise ValueError(
                    f"Edge {position} is {edge!r:.80}, but each must be a pair of "
                    "names, (cause, effect)."
                )


def _is_name(name: Any) -> bool:
    return isinstance(name, tuple) or (pd.api.types.is_scalar(name) and pd.notna(name))
