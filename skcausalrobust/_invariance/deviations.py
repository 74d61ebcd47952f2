"""Deviations of residuals from their median, for many sets on the same rows.

Sets with similar coefficients have similar residuals, so most rows lie on the same side
of the median in all of them. Those rows add up to a linear function of the
coefficients, and only the few near the median are read for each set. This is exact.
"""

from collections.abc import Iterator

import numpy as np

from .._core.aliases import Floats
from .neighbours import box, halves

_CACHE_CELLS = 2**16
# Setting rows aside costs as much as reading them for a few sets.
_MIN_SETS = 16
_MIN_CELLS = 2**16
_LONG_SIDE = 0.25
# A median seldom moves more than this share of the way that it could.
_LIKELY_SHARE = 0.35


def residuals_of(weights: Floats, block: Floats) -> Iterator[Floats]:
    """Yield the residuals of a few sets at a time, in one buffer that fits in cache."""
    weights, step = weights.T, max(_CACHE_CELLS // block.shape[1], 4)
    buffer = np.empty((min(step, len(weights)), block.shape[1]))
    for start in range(0, len(weights), step):
        chunk = weights[start : start + step]
        yield np.matmul(chunk, block, out=buffer[: len(chunk)])


class Deviations:
    """Takes residuals ``weights.T @ block``, with weights in a column for each set."""

    def __init__(self, block: Floats) -> None:
        self._block, self.size = block, block.shape[1]
        self._totals, self._gram = block.sum(axis=1), block @ block.T

    def __call__(self, weights: Floats) -> tuple[Floats, Floats]:
        """Sum each set's absolute and squared deviations from its median."""
        middle = (self.size - 1) // 2, self.size // 2
        absolute, lower, upper = self._about(weights, self._block, *middle)
        median = (lower + upper) / 2
        squares = np.einsum("jn,jn->n", self._gram @ weights, weights)
        squares -= median * (2 * self._totals @ weights - self.size * median)
        return absolute, squares

    def _about(
        self, weights: Floats, block: Floats, low: int, high: int, *, wary: bool = False
    ) -> Floats:
        """Return the upper half's sum less the lower half's, and the middle residuals.

        Those have the ranks ``low`` and ``high``. Unless ``wary``, their range is
        guessed, and the sets that leave it are done again.
        """
        if not _is_large(weights, block):
            return self._read(weights, block, low, high)
        centre, radius = box(weights)
        typical, reach = centre @ block, radius @ np.abs(block)
        # Halving the sets narrows the band only if one side of the box stands out.
        is_long = radius.max() > _LONG_SIDE * radius.sum()
        play = reach if wary or is_long else _LIKELY_SHARE * reach
        least = np.partition(typical - play, low)[low]
        most = np.partition(typical + play, high)[high]
        below, above = typical + reach < least, typical - reach > most
        near = block.compress(~(below | above), axis=1)
        ranks = low - int(below.sum()), high - int(below.sum())

        if is_long and _is_large(weights, near):
            result = np.empty((3, weights.shape[1]))
            for half in halves(weights, centre, radius):
                result[:, half] = self._about(weights.compress(half, 1), near, *ranks)
        else:
            result = self._read(weights, near, *ranks)
        result[0] += block @ (above - below.astype(float)) @ weights
        strays = (result[1] < least) | (result[2] > most)
        if play is not reach and strays.any():
            again = weights.compress(strays, 1)
            result[:, strays] = self._about(again, block, low, high, wary=True)
        return result

    def _read(self, weights: Floats, block: Floats, low: int, high: int) -> Floats:
        positions = np.arange(block.shape[1])
        signs = (positions > low) - (positions < high).astype(float)
        parts = []
        for residuals in residuals_of(weights, block):
            residuals.partition(high, axis=1)
            upper = residuals[:, high].copy()
            lower = residuals[:, :high].max(axis=1) if low < high else upper
            parts.append([residuals @ signs, lower, upper])
        return np.hstack(parts)


def _is_large(weights: Floats, block: Floats) -> bool:
    n_sets = weights.shape[1]
    return n_sets >= _MIN_SETS and n_sets * block.shape[1] > _MIN_CELLS
