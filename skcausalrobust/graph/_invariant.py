"""The observed variables given which the target's law survives interventions.

Give each mutable variable one more parent, a switch. A set is *invariant* if it
d-separates the target from all switches. Adding observed ancestors to such a set keeps
it so, which leaves only ancestral sets to search. In those, d-separation is separation
in the moral graph, where a path steps from one family (a node and its parents) to the
next through a member that is not conditioned on: the target, or a hidden node. So a set
is invariant unless a chain of such steps reaches the family of a mutable node.
"""

from collections import deque
from collections.abc import Container, Hashable, Iterable, Iterator

import networkx as nx

from ._checks import hidden_nodes
from ._names import quoted

Nodes = set[Hashable]


def observed_parents(graph: nx.DiGraph, target: Hashable) -> Nodes:
    """Return the target's parents, with a hidden one replaced by its own.

    If any set is invariant to changes in all observed variables, this one is.
    """
    hidden = hidden_nodes(graph)
    unseen = nx.ancestors(graph.subgraph(hidden | {target}), target) | {target}
    return {parent for node in unseen for parent in graph.pred[node]} - hidden


def why_no_invariant_set(graph: nx.DiGraph, target: Hashable, mutable: Nodes) -> str:
    """Explain why no observed set is invariant; return nothing if one is."""
    # If any set is invariant, the target's observed ancestors are.
    search = _Search(graph, target, mutable=set())
    culprits = search.in_order(search.linked & mutable)
    if not culprits:
        return ""
    hidden = search.in_order(search.linked & hidden_nodes(graph))
    return (
        f"No set of observed variables is invariant for {target!r}: whichever are "
        f"used, a change in {quoted(culprits)} alters their relation to it, because "
        f"of the hidden {quoted(hidden)}. Measure a hidden variable, or, if those "
        "changes cannot happen, give as `mutable` only the variables that can change."
    )


def invariant_blanket(graph: nx.DiGraph, target: Hashable, mutable: Nodes) -> Nodes:
    """Return an invariant part of the Markov blanket that cannot be enlarged.

    Without hidden nodes there is only one. With them there can be several, and
    variables nearer to the target come first.
    """
    if reason := why_no_invariant_set(graph, target, mutable):
        raise ValueError(reason)
    unrestricted = _Search(graph, target, mutable=set())
    unrestricted.grow()
    blanket = unrestricted.observed_members()
    search = _Search(graph, target, mutable)
    search.grow()
    # What is left tells nothing more. It comes last, so as to displace nothing.
    for node in search.in_order(blanket):
        search.add_if_safe(node)
    return blanket & search.included


class _Search:
    """An ancestral set, ``included``, that stays invariant as it grows.

    ``linked`` holds the nodes whose families a path from the target reaches, and
    ``open`` the members of those families that are not conditioned on.
    """

    def __init__(self, graph: nx.DiGraph, target: Hashable, mutable: Nodes) -> None:
        self.graph = graph
        self.mutable = mutable
        self.unconditioned = hidden_nodes(graph) | {target}
        # Trying causes first settles ties, and finds an unsafe ancestor only once.
        self.rank = {node: at for at, node in enumerate(nx.topological_sort(graph))}
        self.included: Nodes = set()
        self.linked: Nodes = set()
        self.open: dict[Hashable, None] = {}  # ordered, so that ties break alike
        self.unsafe: Nodes = set()
        self.included |= self._new_ancestors(target)
        self._link(list(self._reach([target])))

    def grow(self) -> None:
        """Add each observed variable that informs on the target, if that is safe."""
        queue, seen = deque(self.open), set(self.open)
        while queue:
            for child in self.in_order(self.graph.successors(queue.popleft())):
                is_observed = child not in self.unconditioned
                found = self.add_if_safe(child) if is_observed else [child]
                queue.extend(node for node in found if node not in seen)
                seen.update(found)

    def add_if_safe(self, node: Hashable) -> list[Hashable]:
        """Include a node and its ancestors, and return the nodes that this opens."""
        new = self._new_ancestors(node)
        if not new.isdisjoint(self.unsafe):
            self.unsafe.add(node)
            return []
        self.included |= new
        starts = [n for n in new if any(p in self.open for p in self.graph.pred[n])]
        linked = []
        for reached in self._reach(self.in_order(starts)):
            if reached in self.mutable:
                self.included -= new
                self.unsafe.add(node)
                return []
            linked.append(reached)
        return self._link(linked)

    def in_order(self, nodes: Iterable[Hashable]) -> list[Hashable]:
        return sorted(nodes, key=self.rank.__getitem__)

    def observed_members(self) -> Nodes:
        return set(self._members(self.linked)) - self.unconditioned

    def _members(self, families: Iterable[Hashable]) -> Iterator[Hashable]:
        for node in families:
            yield node
            yield from self.graph.predecessors(node)

    def _new_ancestors(self, node: Hashable) -> Nodes:
        """Return the node and its ancestors, less those included already."""
        new: Nodes = set()
        stack = [node]
        while stack:
            node = stack.pop()
            if node not in new and node not in self.included:
                new.add(node)
                if node in self.unsafe:
                    break
                stack.extend(self.graph.predecessors(node))
        return new

    def _reach(self, starts: list[Hashable]) -> Iterator[Hashable]:
        """Yield the included families, not linked yet, that paths from these reach."""
        queue, seen = deque(starts), set(starts)
        crossed: Nodes = set()
        while queue:
            yield (family := queue.popleft())
            for member in self._members([family]):
                if self._opens(member, crossed):
                    crossed.add(member)
                    for node in [member, *self.graph.successors(member)]:
                        if node in self.included and node not in seen:
                            seen.add(node)
                            queue.append(node)

    def _opens(self, node: Hashable, crossed: Container[Hashable] = ()) -> bool:
        is_new = node not in self.open and node not in crossed
        return is_new and node in self.unconditioned

    def _link(self, families: list[Hashable]) -> list[Hashable]:
        opened = dict.fromkeys(filter(self._opens, self._members(families)))
        self.linked.update(families)
        self.open |= opened
        return list(opened)
