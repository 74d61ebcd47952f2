"""Sets of variables that satisfy the backdoor criterion."""

from collections.abc import Hashable
from typing import Any

import networkx as nx

from ._checks import hidden_nodes
from ._names import as_names, check_known, quoted
from ._read import read_graph


def adjustment_set(
    graph: Any, treatment: Any, outcome: Hashable, *, minimal: bool = True
) -> list[Hashable]:
    """Return observed variables that block every backdoor path to the outcome.

    The set holds no descendant of the treatment, so adjusting for it identifies the
    treatment's total effect. It can be passed to the sampler as ``match_on``.
    Nodes that are marked ``adjusted``, as in DAGitty, are always in it.

    Parameters
    ----------
    graph : graph, model, list of edges, str or path
        Anything that :func:`read_graph` takes.
    treatment : str or list of str
        The cause, or several that are set together.
    outcome : str
        The effect.
    minimal : bool, default=True
        If True, no unmarked variable can be left out of the set. If False, it holds
        every observed ancestor of the treatment, the outcome or a marked node that the
        treatment does not affect. That includes the outcome's other causes, which
        reduce the variance of an estimate, and instruments, which raise it.

    Returns
    -------
    variables : list of str
        In the graph's order. Empty if nothing needs adjusting for.

    Raises
    ------
    ValueError
        If no set of observed variables will do.

    Examples
    --------
    >>> from skcausalrobust import adjustment_set
    >>> graph = "dag { age -> {dose outcome}; dose -> level -> outcome <- diet }"
    >>> adjustment_set(graph, "dose", "outcome")
    ['age']
    >>> adjustment_set(graph, "dose", "outcome", minimal=False)
    ['age', 'diet']
    """
    graph = read_graph(graph)
    treatments = as_names(treatment, graph)
    check_known(treatments, graph, role="The treatment", owner="the graph")
    check_known([outcome], graph, role="The outcome", owner="the graph")
    if not treatments or outcome in treatments:
        raise ValueError(
            "treatment must name at least one variable, and not the outcome. Got "
            f"{treatment!r}."
        )
    affected = set().union(*nx.bfs_layers(graph, treatments))
    hidden = hidden_nodes(graph)
    marked = nx.get_node_attributes(graph, "adjusted")
    adjusted = [node for node in marked if node not in (*treatments, outcome)]
    if unfit := [node for node in adjusted if node in affected or node in hidden]:
        raise ValueError(
            f"{quoted(unfit)} cannot be adjusted for, being hidden or affected by "
            f"{quoted(treatments)}. Remove the mark 'adjusted'."
        )
    graph.remove_edges_from(list(graph.out_edges(treatments)))  # backdoor paths remain
    starts = [*treatments, outcome, *adjusted]
    ancestors = set().union(*nx.bfs_layers(graph.reverse(copy=False), starts))
    allowed = ancestors - affected - hidden - {outcome}
    # If any allowed set separates the two, the set of all allowed ancestors does.
    reached = _reached(graph, ancestors, treatments, given=allowed)
    if outcome in reached:
        in_the_way = [node for node in graph if node in hidden and node in ancestors]
        advice = (
            f"Measure some of the hidden variables ({quoted(in_the_way)}), or look "
            "for an instrument or a front-door path with DoWhy."
            if in_the_way
            else "Check the direction of the edges into the treatment."
        )
        if adjusted:
            advice += f" Adjusting for {quoted(adjusted)}, as marked, may open a path."
        raise ValueError(
            "No set of observed variables blocks every backdoor path from "
            f"{quoted(treatments)} to {outcome!r}. {advice}"
        )
    if minimal:  # keep what both ends reach (van der Zander and Liśkiewicz, 2020)
        allowed &= reached.union(adjusted)
        allowed &= _reached(graph, ancestors, [outcome], given=allowed).union(adjusted)
    return [node for node in graph if node in allowed]


def _reached(
    graph: nx.DiGraph, ancestors: set[Hashable], start: list[Any], given: set[Hashable]
) -> set[Hashable]:
    """Search the moral graph of ``ancestors``, up to and including ``given`` nodes.

    Taking a node and its parents as one family, once, keeps the time linear.
    networkx's ``find_minimal_d_separator`` is quadratic.
    """
    reached, waiting, unseen_families = set(start), list(start), set(ancestors)
    while waiting:
        node = waiting.pop()
        for child in (node, *graph.successors(node)):
            if child in unseen_families:
                unseen_families.remove(child)
                new = {child, *graph.predecessors(child)} - reached
                reached |= new
                waiting += new - given
    return reached
