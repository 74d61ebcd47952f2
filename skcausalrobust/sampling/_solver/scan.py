"""The inner loops of pricing, written so that the compiler vectorises them."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._core.jit import as_int, kernel, subroutine

# A tile of partners stays in the processor's cache while a band of rows passes it.
TILE = 256
BAND = 16

# An excess within this share of the weight is rounding error. Such pairs all get one
# score, just below zero, and the jitter chooses among them.
ROUNDING = 1e-13
_TIGHT = -1e-300
# A tile is passed over if its weights stay below this share of their duals. Below 1,
# so that tight pairs are still offered.
_NEARLY = 0.9


@subroutine
def _add_distances(total: Floats, columns: Floats, row: int, start: int) -> None:
    """Add the L1 distances from one row to a tile, four features at a time."""
    n_features, stop = len(columns), start + len(total)
    for k in range(0, n_features - 3, 4):
        a, b = columns[k, start:stop], columns[k + 1, start:stop]
        c, d = columns[k + 2, start:stop], columns[k + 3, start:stop]
        p, q = columns[k, row], columns[k + 1, row]
        r, s = columns[k + 2, row], columns[k + 3, row]
        for j in range(len(total)):
            half = abs(a[j] - p) + abs(b[j] - q)
            total[j] += half + (abs(c[j] - r) + abs(d[j] - s))
    for k in range(n_features - n_features % 4, n_features):
        a, p = columns[k, start:stop], columns[k, row]
        for j in range(len(total)):
            total[j] += abs(a[j] - p)


@subroutine
def _write_shared(cover: Floats, shared: Floats, row: int, step: int) -> int:
    """Write the duals of the blossoms that hold both ``row`` and each next row.

    Return the first row, in the direction of ``step``, that shares none.
    """
    j, common = row + step, np.inf
    while 0 <= j < len(shared):
        common = min(common, shared[min(j, j - step)])
        if common == 0:
            break
        cover[j] = 2 * common
        j += step
    return j


@subroutine
def _write_heaviest(
    heaviest: Floats, distance: Floats, rows: Any, boxes: Any, i: int, first: int
) -> None:
    """Bound the weights between row ``i`` and each tile, from the box around it."""
    X, Y, _, delta, cap, _, _ = rows
    x_low, x_high, y_low, y_high = boxes
    size = len(heaviest)
    for t in range(size):
        heaviest[t], distance[t] = 0.0, delta
    for k in range(len(X)):
        low, high, own = x_low[k, first:], x_high[k, first:], X[k, i]
        for t in range(size):
            distance[t] += max(max(low[t] - own, own - high[t]), 0.0)
    for k in range(len(Y)):
        low, high, own = y_low[k, first:], y_high[k, first:], Y[k, i]
        for t in range(size):
            heaviest[t] += min(max(own - low[t], high[t] - own), cap)
    for t in range(size):
        heaviest[t] /= distance[t]


@kernel
def scan_bands(
    rows: Any, tiles: Any, bands: Indices, offers: Any, scratch: Any, noise: Floats
) -> None:
    """Write to ``offers`` the best partners of rows ``first:last`` in some tiles."""
    X, Y, environments, delta, cap, duals, shared = rows
    cuts, least_duals, boxes, once = tiles
    partners, weights, violated = offers
    scores, covers, extents, heaviest, tile = scratch
    k = partners.shape[1]
    for band in range(len(bands)):
        first, last, home = bands[band, 0], bands[band, 1], bands[band, 4]
        low, high = bands[band, 2], bands[band, 3]
        for i in range(first, last):
            row = i - first
            covers[row, i] = 0.0
            extents[row, 0] = _write_shared(covers[row], shared, i, as_int(-1)) + 1
            extents[row, 1] = _write_shared(covers[row], shared, i, as_int(1))
            bounds = heaviest[row, : high - low]
            _write_heaviest(bounds, heaviest[BAND], rows, boxes, i, low)
            for slot in range(k):
                scores[row, slot] = -np.inf

        for t in range(low, high):
            if once and t != home and (t + home) % 2 == (t < home):
                continue  # that tile's rows look at this one
            start, stop = cuts[t], cuts[t + 1]
            size = stop - start
            weight, distance, score = tile[0], tile[1, :size], tile[2]
            sites, theirs = environments[start:stop], duals[start:stop]
            for i in range(first, last):
                row, dual = i - first, duals[i]
                if heaviest[row, t - low] <= _NEARLY * (dual + least_duals[t]):
                    continue
                for j in range(size):
                    weight[j], distance[j] = 0.0, delta
                site, n_edges = environments[i], 0
                for output in range(len(Y)):
                    values, own = Y[output, start:stop], Y[output, i]
                    for j in range(size):
                        contrast = min(abs(values[j] - own), cap) * (sites[j] != site)
                        weight[j] += contrast
                        n_edges += contrast > 0
                if not n_edges:
                    continue
                _add_distances(distance, X, i, start)

                cover = theirs
                left, right = max(start, extents[row, 0]), min(stop, extents[row, 1])
                if left < right:
                    cover = tile[3]
                    for j in range(size):
                        cover[j] = theirs[j]
                    inside, extra = cover[left - start :], covers[row, left:right]
                    for j in range(right - left):
                        inside[j] += extra[j]

                best = scores[row]
                jitter = noise[(i * 40503 + start * 7) % (len(noise) - TILE) :]
                bar, n_better = best[k - 1], 0
                for j in range(size):
                    weight[j] /= distance[j]
                    excess = weight[j] - (dual + cover[j])
                    if abs(excess) <= ROUNDING * weight[j]:
                        excess = _TIGHT
                    score[j] = excess * jitter[j]
                    n_better += (score[j] > bar) & (weight[j] > 0)
                if not n_better:
                    continue
                for j in range(size):
                    if score[j] > bar and weight[j] > 0:
                        slot = k - 1
                        while slot and best[slot - 1] < score[j]:
                            best[slot] = best[slot - 1]
                            partners[i, slot] = partners[i, slot - 1]
                            weights[i, slot] = weights[i, slot - 1]
                            slot -= 1
                        best[slot] = score[j]
                        partners[i, slot], weights[i, slot] = start + j, weight[j]
                        bar = best[k - 1]
        for i in range(first, last):
            violated[i] = scores[i - first, 0] > 0
