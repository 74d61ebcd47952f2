"""Counting the pairs of rows that a risk score puts in the right order."""

import numpy as np

from ..aliases import Floats, Indices, Masks
from ..jit import kernel


@kernel
def concordant_pairs(
    starts: Indices, event: Masks, ranks: Indices, as_first: Floats, as_second: Floats
) -> Floats:
    """Return the weight of concordant pairs and of comparable ones, by resample.

    Rows are sorted by time, ``starts`` bounds the runs of equal times, and weights have
    a column for each resample. The scores' ``ranks`` start at 1. Going back in time, a
    binary indexed tree (Fenwick, 1994) holds the rows that outlast the present one.
    """
    n_rows, width = as_second.shape
    tree, later = np.zeros((n_rows + 1, width)), np.zeros(width)
    sums = np.zeros((2, width))
    for run in range(len(starts) - 2, -1, -1):
        for stage in range(3):  # add the censored, count for the cases, add the cases
            for row in range(starts[run], starts[run + 1]):
                if event[row] == (stage == 0):
                    continue
                if stage != 1:
                    node = ranks[row]
                    while node <= n_rows:
                        for j in range(width):
                            tree[node, j] += as_second[row, j]
                        node += node & -node
                    for j in range(width):
                        later[j] += as_second[row, j]
                    continue
                for node in (ranks[row] - 1, ranks[row]):  # so that a tie counts half
                    while node > 0:
                        for j in range(width):
                            sums[0, j] += 0.5 * as_first[row, j] * tree[node, j]
                        node -= node & -node
                for j in range(width):
                    sums[1, j] += as_first[row, j] * later[j]
    return sums
