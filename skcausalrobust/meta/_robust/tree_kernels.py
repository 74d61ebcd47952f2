"""Grow and read extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).

A node has a ``column``, a ``cut`` and a ``link`` to its left child, which the right one
follows. A leaf has the column ``LEAF``, and its link is its row in a table of values.
"""

import numpy as np

from ..._core.aliases import Values
from ..._core.jit import kernel, subroutine, summing_kernel

LEAF = 255
_ABREAST = 16


@subroutine
def _gain(pull: float, left: float, mean: float, weight: float, least: float) -> float:
    """Return the fall in squared error from parting off rows with these sums."""
    right = weight - left
    fall = (pull - mean * left) ** 2 * weight / (left * right)
    return fall if min(left, right) > least else 0.0


@summing_kernel
def grow(
    X: Values,
    pulls: Values,
    weights: Values,
    rows: Values,
    draws: Values,
    max_depth: int,
    min_split: int,
    min_weight: float,
    n_cuts: int,
    columns: Values,
    cuts: Values,
    links: Values,
) -> int:
    """Fill the last three arrays, level by level, and return the number of nodes.

    A node tries one cut in each column, placed in the range of its rows by ``draws``.
    It keeps the one that best parts the targets, whose products with the ``weights``
    are the ``pulls``. It then tries ``n_cuts`` in that column, evenly spaced, so as to
    find a sharp threshold. ``rows`` is reordered.
    """
    width = X.shape[1]
    spans = np.empty((len(columns), 3), np.int64)  # first row, end and depth
    work = np.empty((5, width), np.float32)
    low, high, trial, left_pull, left_weight = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
    )
    sums = np.empty((n_cuts + 2, 2), np.float32)
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node, n_nodes, n_leaves = 0, 1, 0
    while node < n_nodes:
        start, end, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        best = -1
        if depth < max_depth and end - start >= min_split and n_nodes + 2 <= len(cuts):
            for j in range(width):
                low[j], high[j] = np.inf, -np.inf
                left_pull[j] = left_weight[j] = 0
            for i in range(start, end):
                x = X[rows[i]]
                for j in range(width):
                    low[j] = x[j] if x[j] < low[j] else low[j]
                    high[j] = x[j] if x[j] > high[j] else high[j]
            shares = draws[node * width % (len(draws) - width) :]
            for j in range(width):
                trial[j] = low[j] + shares[j] * (high[j] - low[j])
            pull = weight = zero = np.float32(0)
            for i in range(start, end):
                x, own_pull, own_weight = X[rows[i]], pulls[rows[i]], weights[rows[i]]
                pull, weight = pull + own_pull, weight + own_weight
                for j in range(width):
                    left_pull[j] += own_pull if x[j] <= trial[j] else zero
                    left_weight[j] += own_weight if x[j] <= trial[j] else zero
            # Gains below this are rounding errors.
            most, mean = 1e-10 * weight, pull / weight
            for j in range(width):
                gain = _gain(left_pull[j], left_weight[j], mean, weight, min_weight)
                if (trial[j] < high[j]) & (gain > most):
                    best, most = j, gain
            if best >= 0 and n_cuts > 1:
                per_unit, sums[:] = n_cuts / (high[best] - low[best]), 0
                for i in range(start, end):
                    at = int((X[rows[i], best] - low[best]) * per_unit + shares[best])
                    sums[at, 0] += pulls[rows[i]]
                    sums[at, 1] += weights[rows[i]]
                below = size = zero
                for at in range(n_cuts):
                    below, size = below + sums[at, 0], size + sums[at, 1]
                    gain = _gain(below, size, mean, weight, min_weight)
                    cut = np.float32(low[best] + (at + 1 - shares[best]) / per_unit)
                    if gain > most and cut < high[best]:
                        trial[best], most = cut, gain
        columns[node] = LEAF if best < 0 else best
        if best < 0:
            links[node], n_leaves = n_leaves, n_leaves + 1
        else:
            cuts[node], links[node], middle = trial[best], n_nodes, start
            for i in range(start, end):  # with no branch, which would be mispredicted
                row = rows[i]
                rows[i], rows[middle] = rows[middle], row
                middle += X[row, best] <= cuts[node]
            spans[n_nodes, 0], spans[n_nodes + 1, 1] = start, end
            spans[n_nodes, 1] = spans[n_nodes + 1, 0] = middle
            spans[n_nodes, 2] = spans[n_nodes + 1, 2] = depth + 1
            n_nodes += 2
        node += 1
    return n_nodes


@kernel
def descend(
    X: Values, columns: Values, cuts: Values, links: Values, roots: Values, out: Values
) -> None:
    """Write the leaf that each row reaches from each root into ``out[root, row]``."""
    for tree in range(len(roots)):
        root = roots[tree]
        for start in range(0, len(X), _ABREAST):
            block, nodes = (
                X[start : start + _ABREAST],
                out[tree, start : start + _ABREAST],
            )
            for row in range(len(block)):
                nodes[row] = root
            # One row's steps wait on each other, so several rows step together.
            is_moving = True
            while is_moving:
                is_moving = False
                for row in range(len(block)):
                    node = np.uint64(nodes[row])
                    is_split = columns[node] != LEAF
                    is_right = (
                        block[row, np.uint64(columns[node] * is_split)] > cuts[node]
                    )
                    nodes[row] += is_split * (
                        root + links[node] + is_right - nodes[row]
                    )
                    is_moving |= is_split
            for row in range(len(block)):
                nodes[row] = links[nodes[row]]
