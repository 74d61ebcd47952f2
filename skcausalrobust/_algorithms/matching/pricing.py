"""Pricing: find each row's partners whose weight most exceeds the duals."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

from .jit import kernel, subroutine
from .partitions import Partition
from .problem import Problem

Floats = NDArray[np.float64]

# A tile of columns stays in the processor's cache while a band of rows passes over it.
_TILE = 256
_BAND = 16
_WORK_PER_CALL = 2**28  # differences, or about 50 ms; Python then notices Ctrl-C

# An excess below this share of the weight is rounding error.
ROUNDING = 1e-13
# Excesses are ranked after a random change of up to 1%. Among equal rows, all would
# otherwise ask for the same few partners.
_JITTER = 1 + 0.01 * np.random.default_rng(0).random(4093 + _TILE)


class Offers(NamedTuple):
    """Each row's best partners, padded with weight 0, and whether any exceeds."""

    partners: NDArray[np.int32]
    weights: Floats
    violated: NDArray[np.bool_]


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
            total[j] += (abs(a[j] - p) + abs(b[j] - q)) + (
                abs(c[j] - r) + abs(d[j] - s)
            )
    for k in range(n_features - n_features % 4, n_features):
        a, p = columns[k, start:stop], columns[k, row]
        for j in range(len(total)):
            total[j] += abs(a[j] - p)


@subroutine
def _fill_cover(cover: Floats, duals: Floats, shared: Floats, row: int) -> None:
    """Set ``cover[j]`` to the sum of the duals that count against (row, j)."""
    own = duals[row]
    for j in range(len(duals)):
        cover[j] = own + duals[j]
    for step in (1, -1):
        j, common = row + step, np.inf
        while 0 <= j < len(duals) and common > 0:
            common = min(common, shared[min(j, j - step)])
            cover[j] += 2 * common
            j += step


@kernel
def _price_bands(
    rows: Any, bands: NDArray[np.intp], offers: Any, scratch: Any, noise: Floats
) -> None:
    """Compare the rows ``first:last`` of each band with the rows ``low:high``."""
    X, Y, environments, delta, cap, duals, shared = rows
    partners, weights, violated = offers
    scores, covers, tile = scratch
    k = partners.shape[1]
    for band in range(len(bands)):
        first, last = bands[band, 0], bands[band, 1]
        low, high = bands[band, 2], bands[band, 3]
        for i in range(first, last):
            _fill_cover(covers[i - first], duals[low:high], shared[low:high], i - low)
            for slot in range(k):
                scores[i - first, slot] = -np.inf
        for start in range(low, high, _TILE):
            stop = min(start + _TILE, high)
            size = stop - start
            weight, distance, score = tile[0], tile[1, :size], tile[2]
            sites = environments[start:stop]
            for i in range(first, last):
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

                best, cover = scores[i - first], covers[i - first, start - low :]
                jitter = noise[(i * 40503 + start * 7) % (len(noise) - _TILE) :]
                bar, n_better = best[k - 1], 0
                for j in range(size):
                    weight[j] /= distance[j]
                    score[j] = (weight[j] * (1 - ROUNDING) - cover[j]) * jitter[j]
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


def price(
    problem: Problem,
    blocks: Partition,
    duals: Floats,
    shared: Floats | None = None,
    *,
    k: int,
    n_jobs: int | None,
) -> Offers:
    """Return each row's ``k`` best partners within its block.

    ``shared`` holds the blossom duals, in the order of ``blocks``.
    """
    n, order = len(problem), blocks.order
    ordered = problem.take(order)
    rows = (
        np.ascontiguousarray(ordered.X.T),
        np.ascontiguousarray(ordered.Y.T),
        ordered.environments,
        ordered.delta,
        ordered.cap,
        duals[order],
        np.zeros(n) if shared is None else shared,
    )
    bands = np.array(
        [
            (first, min(first + _BAND, high), low, high)
            for low, high in pairwise(blocks.bounds)
            for first in range(low, high, _BAND)
        ]
    )
    width = int(np.diff(blocks.bounds).max())
    found = np.zeros((n, k), np.int32), np.zeros((n, k)), np.zeros(n, bool)

    def price_some(some: NDArray[np.intp]) -> None:
        scratch = np.empty((_BAND, k)), np.empty((_BAND, width)), np.empty((3, _TILE))
        _price_bands(rows, some, found, scratch, _JITTER)

    step = 1 + _WORK_PER_CALL // (_BAND * width * (problem.X.shape[1] + 16))
    if len(bands) <= step:
        price_some(bands)
    else:
        Parallel(n_jobs=n_jobs, require="sharedmem")(
            delayed(price_some)(bands[at : at + step])
            for at in range(0, len(bands), step)
        )
    place = np.empty_like(order)
    place[order] = np.arange(n)
    partners, weights, violated = (array.take(place, axis=0) for array in found)
    return Offers(order.astype(np.int32)[partners], weights, violated)
