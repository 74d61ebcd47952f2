"""Which rows are kept, once the pairs are known."""

import math

import numpy as np

from .._core.aliases import Floats, Indices

# Each pair has two classes, so of just two neither falls below half its share.
_MIN_FRACTION_OF_SHARE = 0.25


def heavy_rows(pairs: Indices, weights: Floats, cutoff: float) -> Indices:
    """Return the rows of the pairs that reach a cutoff, ascending."""
    reached = weights >= cutoff * (1 - 1e-12)  # rounding must not part tied weights
    if not reached.any():
        raise ValueError(
            f"No pair reaches the weight threshold={cutoff}: the heaviest weighs "
            f"{weights.max():.6g}. Lower the threshold."
        )
    return np.sort(pairs[reached], axis=None)


def restore_shares(rows: Indices, classes: Indices) -> Indices:
    """Add rows at random, until every class has kept the same fraction of its own."""
    sizes = np.bincount(classes)
    counts = np.bincount(classes[rows], minlength=len(sizes))
    # One row over its share is rounding, or a class of one row would keep everything.
    fraction = np.max((counts - 1) / sizes).clip(0)
    # Paired rows lie where classes meet, and alone would flatten every probability.
    # So some of the rest stay too: a third at the default threshold, and almost none
    # at a high one, which asks for just that flattening of the strongest feature.
    fraction += (1 - fraction) * min(2 * fraction**2, 1)
    wanted = np.maximum(np.round(fraction * sizes), np.maximum(counts, 1))
    sort_key = np.random.default_rng(0).random(len(classes))
    sort_key[rows] = -1
    order = np.lexsort((sort_key, classes))
    place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[classes[order]]
    return np.sort(order[place < wanted[classes[order]]])


def restore_classes(
    rows: Indices, pairs: Indices, weights: Floats, classes: Indices
) -> Indices:
    """Top up each class that has under a quarter of its share of ``rows``.

    A class far from the others has light pairs or none. Without its rows, the next
    step could never predict it. Those of its heaviest pairs come first.
    """
    shares = np.bincount(classes) * len(rows) / len(classes)
    counts = np.bincount(classes[rows], minlength=len(shares))
    scarce = counts < _MIN_FRACTION_OF_SHARE * shares
    if not scarce.any():
        return rows
    row_weights = np.zeros(len(classes))
    row_weights[pairs] = weights[:, None]
    # Shuffled, so that unmatched rows do not all come from the first environment.
    shuffled = np.random.default_rng(0).permutation(len(classes))
    order = np.lexsort((shuffled, -row_weights, classes))
    starts = np.searchsorted(classes[order], np.arange(len(shares)))
    added = [
        order[start : start + math.ceil(share)]
        for start, share in zip(starts[scarce], shares[scarce], strict=True)
    ]
    return np.union1d(rows, np.concatenate(added))
