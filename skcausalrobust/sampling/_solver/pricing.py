"""Pricing: find each row's partners whose weight most exceeds the duals."""

from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed

from ..._core.aliases import Floats, Indices, Masks
from .partitions import Partition
from .problem import MatchingProblem
from .scan import BAND, TILE, scan_bands

_WORK_PER_CALL = 2**28  # differences, or about 30 ms; Python then notices Ctrl-C

# Excesses are ranked after a random stretch. Otherwise similar rows all ask for the
# same few partners, of whom each can serve one, and many more rounds are needed.
_JITTER = 1 + 0.5 * np.random.default_rng(0).random(4093 + TILE)


class Offers(NamedTuple):
    """Each row's best partners, padded with weight 0, and whether any exceeds."""

    partners: NDArray[np.int32]
    weights: Floats
    violated: Masks


def price(
    problem: MatchingProblem,
    blocks: Partition,
    duals: Floats,
    shared: Floats | None = None,
    *,
    k: int,
    n_jobs: int | None,
    once: bool = False,
) -> Offers:
    """Return each row's ``k`` best partners within its block.

    ``shared`` holds the blossom duals, in the order of ``blocks``. With ``once``, most
    pairs are seen from one end only, which halves the work.
    """
    n, order = len(problem), blocks.order
    spans = [(low, high, low, high) for low, high in pairwise(blocks.bounds)]
    shared = np.zeros(n) if shared is None else shared
    rows, cuts = problem.take(order), [*blocks.bounds, *blocks.tiles]
    found = _scan(rows, spans, cuts, duals[order], shared, _JITTER, k, n_jobs, once)
    place = np.empty_like(order)
    place[order] = np.arange(n)
    partners = order.astype(np.int32)[found.partners.take(place, axis=0)]
    return Offers(partners, found.weights.take(place, axis=0), found.violated[place])


def extend_duals(
    problem: MatchingProblem, sample: MatchingProblem, duals: Floats, n_jobs: int | None
) -> Floats:
    """Give each row the least dual that covers its edges to a sample with ``duals``."""
    n, size = len(problem), len(sample)
    both = replace(
        problem,
        X=np.vstack([sample.X, problem.X]),
        Y=np.vstack([sample.Y, problem.Y]),
        environments=np.concatenate([sample.environments, problem.environments]),
    )
    known, nothing = np.pad(duals, (0, n)), np.zeros(size + n)
    span, even = (size, size + n, 0, size), np.ones_like(_JITTER)
    best = _scan(both, [span], [0, size, size + n], known, nothing, even, 1, n_jobs)
    return np.maximum(best.weights - known[best.partners], 0)[size:, 0]


def _scan(
    problem: MatchingProblem,
    spans: list[tuple[int, int, int, int]],
    cuts: list[int],
    duals: Floats,
    shared: Floats,
    jitter: Floats,
    k: int,
    n_jobs: int | None,
    once: bool = False,
) -> Offers:
    """Compare the rows ``first:last`` of each span with the rows ``low:high``.

    No tile reaches across one of the ``cuts``, which include the ends of the spans.
    """
    n, n_features = problem.X.shape
    X, Y = np.ascontiguousarray(problem.X.T), np.ascontiguousarray(problem.Y.T)
    rows = X, Y, problem.environments, problem.delta, problem.cap, duals, shared
    pieces = (range(*ends, TILE) for ends in pairwise(sorted({*cuts})))
    starts = np.fromiter(chain(*pieces), np.int64)
    boxes = tuple(
        extreme.reduceat(values, starts, axis=1)
        for values in (X, Y)
        for extreme in (np.minimum, np.maximum)
    )
    tiles = np.append(starts, n), np.minimum.reduceat(duals, starts), boxes, once
    edges = tiles[0].tolist()
    bands = np.array(
        [
            (start, min(start + BAND, edges[home + 1]), low, high, home)
            for first, last, low, high in np.searchsorted(starts, spans).tolist()
            for home in range(first, last)
            for start in range(edges[home], edges[home + 1], BAND)
        ]
    )
    width = max(high - low for _, _, low, high in spans)
    found = np.zeros((n, k), np.int32), np.zeros((n, k)), np.zeros(n, bool)

    def scan_some(some: Indices) -> None:
        scratch = (
            np.empty((BAND, k)),
            np.empty((BAND, n)),  # only the parts within blossoms are touched
            np.empty((BAND, 2), np.int64),
            np.empty((BAND + 1, len(starts))),
            np.empty((4, TILE)),
        )
        scan_bands(rows, tiles, some, found, scratch, jitter)

    step = 1 + _WORK_PER_CALL // (BAND * width * (n_features + 16))
    if len(bands) <= step:
        scan_some(bands)
    else:
        Parallel(n_jobs=n_jobs, require="sharedmem")(
            delayed(scan_some)(bands[at : at + step])
            for at in range(0, len(bands), step)
        )
    return Offers(*found)
