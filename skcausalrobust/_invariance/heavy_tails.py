"""The default test in many small environments, when the noise has heavy tails.

A small environment's own fit follows an outlier closely if its leverage is high, and
hardly at all otherwise. So Chow's statistic varies more than the F distribution allows,
by the kurtosis times the variance of the leverages (Box and Watson, 1962).
"""

import numpy as np

from .._core.aliases import Floats, Indices, Masks
from .evidence import f_test

# With fewer or larger environments the plain tests keep their level, at less cost.
_MIN_ENVIRONMENTS = 6
_SMALL = 50
# In mean deviations. It shortens 5% of Gaussian ones.
_LONGEST_DEVIATION = 2.5


def has_many_small(sizes: Indices) -> bool:
    return bool(np.sum(sizes < _SMALL) >= _MIN_ENVIRONMENTS)


class Leverages:
    """Estimates how uneven each set's leverages are, from those of single columns.

    ``blocks`` holds each environment's columns, with rows along the last axis.
    """

    def __init__(self, blocks: list[Floats]) -> None:
        self._sizes = np.array([[block.shape[1]] for block in blocks])
        self._scatter = np.array(list(map(_scatter_of_leverages, blocks)))

    def inflation(self, masks: Masks, ranks: Indices, kurtosis: Floats) -> Floats:
        """Return the statistic's variance over what Gaussian noise would give.

        ``ranks``, of shape (n_environments, n_sets), leaves out the intercept.
        """
        sizes = self._sizes
        # The columns' parts add up until an environment runs out of rows. For Gaussian
        # columns, this factor is exact on average.
        room = (sizes - 1 - ranks) / np.maximum(sizes - 2, 1)
        within = np.sum(self._scatter @ masks.T * room, axis=0)
        means, mean = (ranks + 1) / sizes, (ranks + 1).sum(axis=0) / sizes.sum()
        between = np.sum(sizes * (means - mean) ** 2, axis=0)
        largest = np.maximum(sizes.sum() * mean * (1 - mean), 1e-9)
        unevenness = ((within + between) / largest).clip(0, 1)
        return 1 + np.maximum(kurtosis, 0) * unevenness / 2


def excess_kurtosis(residuals: Floats) -> Floats:
    """Return it for each row of centred residuals, which are overwritten."""
    squares = np.square(residuals, out=residuals)
    totals = np.maximum(squares.sum(axis=1) ** 2, 1e-300)
    return residuals.shape[1] * np.vecdot(squares, squares) / totals - 3


def compare_spread(
    residuals: Floats, sizes: Indices, tolerance: float
) -> tuple[Floats, Floats]:
    """Test equal spread for each row of residuals, which are sorted by environment.

    Deviations from the median of a few rows depend on each other and on their number,
    so these are from the median of all. They are capped, lest one outlier decide.
    """
    deviations = np.abs(residuals - np.median(residuals, axis=1, keepdims=True))
    mean = deviations.mean(axis=1, keepdims=True).clip(1e-300)
    deviations = np.minimum(deviations / mean, _LONGEST_DEVIATION).round(9)
    deviations -= deviations.mean(axis=1, keepdims=True)
    sums = np.add.reduceat(deviations, np.cumsum(sizes) - sizes, axis=1)
    between = sums**2 @ (1 / sizes)
    within = np.vecdot(deviations, deviations) - between
    between = np.where(between > 1e-14, between, 0)
    return f_test(between, within, len(sizes) - 1, sizes.sum() - len(sizes), tolerance)


def _scatter_of_leverages(block: Floats) -> Floats:
    shifted = block - block[:, :1]  # so that a constant column is exactly zero
    kurtosis = excess_kurtosis(shifted - shifted.mean(axis=1, keepdims=True))
    return np.maximum(kurtosis + 2, 0) / block.shape[1]
