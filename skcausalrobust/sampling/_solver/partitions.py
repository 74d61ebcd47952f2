"""Ways to split the rows into blocks, within which all pairs are priced."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices
from .problem import MatchingProblem

_MANY = 1 / 8  # of the rows: an environment and class that gets tiles of its own


class Partition(NamedTuple):
    """Block b holds the rows ``order[bounds[b] : bounds[b + 1]]``.

    Between two ``tiles``, if any, lie similar rows that pricing may rule out together.
    """

    order: Indices
    bounds: list[int]
    tiles: Sequence[int] = ()


def at_random(n: int, size: int, rng: np.random.Generator) -> Partition:
    """Return blocks of at most ``size`` rows, each a sample of the whole."""
    n_blocks = -(-n // size)
    bounds = np.arange(n_blocks + 1) * n // n_blocks
    return Partition(rng.permutation(n), bounds.tolist())


def by_position(points: Floats, size: int, rng: np.random.Generator) -> Partition:
    """Return blocks of nearby rows: the leaves of a random projection tree."""
    leaves, unsplit = [], [rng.permutation(len(points))]
    while unsplit:
        rows = unsplit.pop()
        if len(rows) <= size:
            leaves.append(np.sort(rows))
            continue
        inside, half = points.take(rows, axis=0), len(rows) // 2
        a, b = inside[rng.integers(len(rows), size=2)]
        rows = rows[np.argpartition(inside @ (a - b), half)]
        unsplit += [rows[:half], rows[half:]]
    return Partition(np.concatenate(leaves), np.cumsum([0, *map(len, leaves)]).tolist())


def in_boxes(problem: MatchingProblem, size: int) -> list[Indices]:
    """Split the rows into small boxes in X and Y, with similar rows side by side."""
    kinds = problem.environments
    if np.isfinite(problem.cap):
        classes = np.unique(problem.Y[:, 0], return_inverse=True)[1]
        kinds = kinds + classes * (kinds.max() + 1)
    _, kinds, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    kinds[counts[kinds] < _MANY * len(problem)] = -1
    Y = problem.Y / (np.ptp(problem.Y) or 1)  # first, so that no square overflows
    points = np.hstack([problem.X, Y / (Y.std() or 1)])
    boxes = []
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        rows = rows[_tree_order(points[rows])]
        boxes += np.split(rows, range(size, len(rows), size))
    return boxes


def _tree_order(points: Floats) -> Indices:
    """Order rows as the leaves of a k-d tree whose nodes' sizes are powers of two."""
    order = positions = np.arange(len(points))
    for depth in range((len(points) - 1).bit_length(), 1, -1):
        inside, nodes = points[order], positions >> depth
        starts = positions[:: 2**depth]
        means = np.add.reduceat(inside, starts) / np.bincount(nodes)[:, None]
        widest = np.add.reduceat(np.abs(inside - means[nodes]), starts).argmax(axis=1)
        order = order[np.lexsort((inside[positions, widest[nodes]], nodes))]
    return order


def halved(rows: Indices, rng: np.random.Generator) -> Indices:
    """Keep one of every two neighbours, at random."""
    return rows[np.arange(0, len(rows) - 1, 2) + rng.integers(2, size=len(rows) // 2)]
