"""Edmonds' primal-dual search, one alternating tree at a time.

A tree grows from an unmatched vertex with a positive dual, as in Dijkstra's
algorithm, so its cost depends on the part of the graph that it reaches. It ends at
another unmatched node, or when the dual of an outer vertex falls to zero. When no
root is left, the matching is optimal.

Weights are even integers. The duals in one tree then have one parity, every event
falls on a whole time, and tightness is tested without rounding.
"""

from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.aliases import Floats, Indices, Values
from ..._core.jit import as_int, kernel, subroutine
from .blossoms import INNER, NEVER, NONE, OUTER, UNLABELLED, expand, relabel, shrink

# Row starts, neighbours and weights of a symmetric CSR matrix, and the weights' scale.
Graph = tuple[NDArray[np.int32], NDArray[np.int32], Floats, float]

_SCANS_PER_CALL = 1_000_000  # then back to Python, which notices Ctrl-C
_LAST = 1 << 40  # of simultaneous events, those that make blossoms come last


@subroutine
def as_even(weight: float, scale: float) -> int:
    """Round up, so that duals that cover the integers cover the weights too."""
    return 2 * as_int(np.ceil(0.5 * scale * weight))


@subroutine
def _augment(vertices: Values, v: int, w: int) -> None:
    """Give the outer vertex v the mate w, or none, and flip the path to the root."""
    while True:
        outer = vertices[vertices[v].head]
        former = outer.mate
        outer.base_vertex, outer.mate = v, w
        if former == NONE:
            return
        inner = vertices[vertices[former].head]
        inner.base_vertex, inner.mate = inner.entry, inner.parent
        v, w = inner.parent, inner.entry


@kernel
def grow_trees(
    graph: Graph, vertices: Values, nodes: Values, roots: Indices, max_scans: int
) -> int:
    """Search from the first few roots, and return how many are done.

    A search that has scanned ``max_scans`` vertices gives up, and leaves unmatched
    the outer vertex with the least dual.
    """
    starts, neighbours, weights, scale = graph
    events = [(0, 0, 0, 0)]  # time, rank, vertex, and one of its edges or NONE
    changed, touched = [0], [0]
    all_scans = rank = 0
    for done in range(len(roots)):
        if all_scans > _SCANS_PER_CALL:
            return done
        root = vertices[vertices[roots[done]].head]
        if root.mate != NONE or root.base_vertex != roots[done]:
            continue
        events.clear()
        changed.clear()
        touched.clear()
        time = scans = 0
        deadline = zero_time = NEVER
        end = end_mate = lowest = NONE
        root.label = OUTER
        changed.append(as_int(root.node))

        while True:
            # Queue the events of the nodes whose label changed. Those that end the
            # search only move the deadline, past which nothing needs queueing.
            while len(changed):
                node = nodes[changed.pop()]
                v = as_int(node.head)
                touched.append(v)
                head = vertices[vertices[v].head]
                if head.label == INNER:
                    if node.child != NONE:
                        heappush(events, (node.dual, rank, v, as_int(NONE)))
                    continue
                scans += node.n_vertices
                for _ in range(node.n_vertices):
                    dual = vertices[v].dual + head.shift
                    vertices[v].soonest = NEVER
                    if head.label == OUTER and dual < zero_time:
                        zero_time, lowest = dual, v
                        if dual < deadline:
                            deadline, end, end_mate = dual, v, NONE
                    for edge in range(as_int(starts[v]), starts[v + 1]):
                        w = as_int(neighbours[edge])
                        other = vertices[vertices[w].head]
                        rate = as_int(head.label + other.label)  # of the slack's fall
                        if rate <= 0 or vertices[w].head == vertices[v].head:
                            continue
                        tight = dual + vertices[w].dual + other.shift
                        tight = (tight - as_even(weights[edge], scale)) >> (rate - 1)
                        if tight >= deadline:
                            continue
                        if rate == 1:
                            if other.label == UNLABELLED and other.mate == NONE:
                                deadline, end, end_mate = tight, v, w
                                continue
                            reached = w if head.label == OUTER else v
                            if tight >= vertices[reached].soonest:
                                continue
                            vertices[reached].soonest = tight
                            touched.append(reached)
                        rank += 1
                        heappush(events, (tight, rank + (rate - 1) * _LAST, v, edge))
                    v = as_int(vertices[v].next)

            # Move on to the next event: expand, shrink or grow.
            if not len(events) or events[0][0] >= deadline:
                time = deadline
                break
            if scans >= max_scans:
                end, end_mate = lowest, NONE
                break
            time, visit, v, edge = heappop(events)
            head = vertices[vertices[v].head]
            if edge == NONE:
                node = nodes[head.node]
                if head.label == INNER and node.child != NONE and node.dual == time:
                    expand(vertices, nodes, head, time, changed)
                continue

            w = as_int(neighbours[edge])
            other = vertices[vertices[w].head]
            rate = as_int(head.label + other.label)
            covered = vertices[v].dual + head.shift + vertices[w].dual + other.shift
            is_tight = covered - rate * time == as_even(weights[edge], scale)
            if rate <= 0 or not is_tight or vertices[w].head == vertices[v].head:
                continue  # labels have changed since the event was queued
            if rate == 2:
                shrink(vertices, nodes, v, w, time, visit, changed)
                continue
            if other.label == OUTER:
                v, w, other = w, v, head
            other.entry, other.parent = w, v
            partner = vertices[vertices[other.mate].head]
            relabel(other, nodes, as_int(INNER), time)
            relabel(partner, nodes, as_int(OUTER), time)
            changed.append(as_int(other.node))
            changed.append(as_int(partner.node))

        _augment(vertices, end, end_mate)
        if end_mate != NONE:
            other = vertices[vertices[end_mate].head]
            other.base_vertex, other.mate = end_mate, end
        for v in touched:
            vertices[v].soonest, vertices[v].visit = NEVER, 0
            relabel(vertices[vertices[v].head], nodes, as_int(UNLABELLED), time)
        all_scans += scans
    return len(roots)


@kernel
def restore_feasibility(
    graph: Graph, duals: NDArray[np.int64], mates: Any, order: Indices
) -> None:
    """Raise duals, in ``order``, until they cover every edge; part slack pairs."""
    starts, neighbours, weights, scale = graph
    for v in order:
        needed, stays = 0, False
        for edge in range(as_int(starts[v]), starts[v + 1]):
            share = as_even(weights[edge], scale) - duals[neighbours[edge]]
            needed = max(needed, share)
            if neighbours[edge] == mates[v]:
                stays = share == duals[v]
        if mates[v] != NONE and not (stays and needed == duals[v]):
            mates[mates[v]] = NONE
            mates[v] = NONE
        duals[v] = needed
