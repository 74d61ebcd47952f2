"""Nested blossoms: odd cycles of tight edges, each shrunk to one node.

A node is a vertex or a blossom. The state of an outermost node is kept at its *head*,
one of its vertices. A blossom takes over the head of its largest child, so shrinking
and expanding touch only the smaller children. The matching inside a blossom follows
from its base, and is worked out only when the blossom is expanded.

Duals move with the time of the search, at a rate given by the label, and are stored
as their value extrapolated to time zero.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.aliases import Indices, Values
from ..._core.jit import as_int, kernel, subroutine

INNER, UNLABELLED, OUTER = -1, 0, 1
NONE = -1
NEVER = np.iinfo(np.int64).max

# One cache line. The fields from "shift" on have a meaning only at a head.
VERTEX = np.dtype(
    [
        ("dual", "i8"),  # the true dual is dual + head.shift - head.label * time
        ("soonest", "i8"),  # when the first queued edge to this vertex is tight
        ("head", "i4"),
        ("next", "i4"),  # lists the vertices of a node, starting at its head
        ("shift", "i8"),
        ("label", "i4"),
        ("node", "i4"),
        ("base_vertex", "i4"),  # the matched edge runs from here, inside, to mate
        ("mate", "i4"),
        ("entry", "i4"),  # an inner node's tree edge runs from entry to parent
        ("parent", "i4"),
        ("visit", "i8"),
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("dual", "i8"),  # the true dual is dual + label * time; edges inside get twice
        ("head", "i4"),
        ("last", "i4"),
        ("n_vertices", "i4"),
        ("child", "i4"),  # the largest child, or NONE for a vertex
        ("sibling", "i4"),  # the next node round the enclosing cycle,
        ("here", "i4"),  # and the two ends of the edge to it
        ("there", "i4"),
    ],
    align=True,
)


def single_vertices(
    duals: NDArray[np.int64], mates: NDArray[np.int32]
) -> tuple[Values, Values]:
    """Return the vertex and node records of a matching without blossoms."""
    n = len(duals)
    # Without the compiler, only np.record gives fields as attributes, and only those
    # whose names arrays do not use, as they do "base" and "size".
    vertices = np.zeros(n, (np.record, VERTEX))
    nodes = np.zeros(2 * n, (np.record, NODE))
    vertices["dual"], vertices["mate"], vertices["soonest"] = duals, mates, NEVER
    vertices["head"] = vertices["node"] = vertices["base_vertex"] = np.arange(n)
    single = nodes[:n]
    single["head"] = single["last"] = np.arange(n)
    single["n_vertices"], single["child"] = 1, NONE
    return vertices, nodes


@subroutine
def relabel(head: Any, nodes: Values, label: int, time: int) -> None:
    """Change the rate at which a node's duals move, keeping their present values."""
    change = (label - as_int(head.label)) * time
    head.shift += change
    nodes[head.node].dual -= change
    head.label = label


@subroutine
def _common_ancestor(vertices: Values, v: int, w: int, visit: int) -> int:
    """Climb from two outer vertices in turn, and return the head where they meet."""
    while True:
        if v != NONE:
            head = vertices[vertices[v].head]
            if head.visit == visit:
                return vertices[v].head
            head.visit = visit
            v = head.mate
            if v != NONE:
                v = vertices[vertices[v].head].parent
        v, w = w, v


@subroutine
def shrink(
    vertices: Values,
    nodes: Values,
    v: int,
    w: int,
    time: int,
    visit: int,
    changed: list[int],
) -> None:
    """Make an outer blossom of the cycle that the edge (v, w) closes in the tree."""
    apex = vertices[_common_ancestor(vertices, v, w, visit)]
    link = nodes[vertices[vertices[v].head].node]
    link.sibling, link.here, link.there = vertices[vertices[w].head].node, v, w
    largest = apex.node
    for end in (v, w):
        head = vertices[vertices[end].head]
        while head.node != apex.node:
            inside, outside = head.base_vertex, head.mate
            if head.label == INNER:
                inside, outside = head.entry, head.parent
                changed.append(as_int(head.node))
            above = vertices[vertices[outside].head]
            if end == v:
                link = nodes[above.node]
                link.sibling, link.here, link.there = head.node, outside, inside
            else:
                link = nodes[head.node]
                link.sibling, link.here, link.there = above.node, inside, outside
            if nodes[head.node].n_vertices > nodes[largest].n_vertices:
                largest = head.node
            relabel(head, nodes, as_int(UNLABELLED), time)
            head = above
    relabel(apex, nodes, as_int(UNLABELLED), time)

    first = nodes[largest]
    head = vertices[first.head]
    # The second child's head heads nothing while the blossom lasts: a unique number.
    head.node = len(vertices) + nodes[first.sibling].head
    head.base_vertex, head.mate = apex.base_vertex, apex.mate
    blossom = nodes[head.node]
    blossom.dual, blossom.child = 0, largest
    blossom.head, blossom.last = first.head, first.last
    blossom.n_vertices = first.n_vertices
    child = nodes[first.sibling]
    while child.head != first.head:
        member = child.head
        difference = vertices[member].shift - head.shift
        for _ in range(child.n_vertices):
            vertices[member].dual += difference
            vertices[member].head = first.head
            member = vertices[member].next
        vertices[blossom.last].next = child.head
        blossom.last = child.last
        blossom.n_vertices += child.n_vertices
        child = nodes[child.sibling]
    relabel(head, nodes, as_int(OUTER), time)


@subroutine
def _split(vertices: Values, nodes: Values, head: Any) -> int:
    """Turn an unlabelled blossom into its children, matched. Return their number."""
    base, mate = head.base_vertex, head.mate
    head.node = nodes[head.node].child
    node, n_children = nodes[head.node].sibling, 1
    while node != head.node:
        child = nodes[node]
        member = child.head
        vertices[member].node, vertices[member].shift = node, head.shift
        for _ in range(child.n_vertices):
            vertices[member].head = child.head
            member = vertices[member].next
        node = child.sibling
        n_children += 1

    start = vertices[vertices[base].head]
    start.base_vertex, start.mate = base, mate
    child = nodes[start.node]
    for _ in range(n_children // 2):
        link = nodes[child.sibling]
        child = nodes[link.sibling]
        near, far = vertices[link.head], vertices[child.head]
        near.base_vertex, near.mate = link.here, link.there
        far.base_vertex, far.mate = link.there, link.here
    return n_children


@subroutine
def expand(
    vertices: Values, nodes: Values, head: Any, time: int, changed: list[int]
) -> None:
    """Replace an inner blossom in the tree by the even path from entry to base."""
    base, entry, parent = head.base_vertex, head.entry, head.parent
    relabel(head, nodes, as_int(UNLABELLED), time)
    n_children = _split(vertices, nodes, head)

    previous = nodes[vertices[vertices[base].head].node]
    child, entered = previous, 0
    while child.head != vertices[entry].head:
        child = nodes[child.sibling]
        entered += 1
    for step in range(1, n_children + 1):
        child = nodes[previous.sibling]
        head = vertices[child.head]
        if entered % 2:
            distance = step - entered
            head.entry, head.parent = previous.there, previous.here
        else:
            distance = entered - step % n_children
            head.entry, head.parent = child.here, child.there
        if distance == 0:
            head.entry, head.parent = entry, parent
        if distance >= 0:
            relabel(head, nodes, OUTER if distance % 2 else INNER, time)
        changed.append(as_int(previous.sibling))
        previous = child


@kernel
def dissolve(
    vertices: Values,
    nodes: Values,
    order: Indices,
    shared: NDArray[np.int64],
    enclosing: NDArray[np.int64],
) -> None:
    """Expand every blossom, and describe how they were nested.

    In ``order`` each blossom is a run. ``shared[k]`` gets the total dual of the
    blossoms that hold both ``order[k]`` and the next vertex, and ``enclosing[v]``
    that of the blossoms that hold ``v``. Both must start as zeros.
    """
    position = 0
    for in_blossom in (True, False):
        for v in range(len(vertices)):
            size = nodes[vertices[v].node].n_vertices
            if vertices[v].head == v and (size > 1) == in_blossom:
                member = v
                for _ in range(size):
                    order[position] = member
                    member = vertices[member].next
                    position += 1

    for position in range(len(order)):
        v = order[position]
        head = vertices[v]
        while nodes[head.node].child != NONE:
            blossom = nodes[head.node]
            enclosing[v] += blossom.dual
            child, end = nodes[blossom.child], position - 1
            while child.sibling != blossom.child:
                end += child.n_vertices
                child = nodes[child.sibling]
                shared[end] = enclosing[child.head] = enclosing[v]
            _split(vertices, nodes, head)
