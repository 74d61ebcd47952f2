"""Random-effects pooling, which tells sampling noise from variation between sites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from .._core.aliases import Floats

_TINY = 1e-300


@dataclass(frozen=True)
class Pool:
    """Estimates of one or several things, with the sites along the first axis.

    A site that says nothing of a thing has an infinite variance.
    """

    estimates: Floats
    variances: Floats

    @cached_property
    def df(self) -> Floats:
        return np.maximum(np.isfinite(self.variances).sum(axis=0) - 1, 0)

    @cached_property
    def q(self) -> Floats:
        """Cochran's Q."""
        return self._misfit(0.0)

    @cached_property
    def pvalue(self) -> Floats:
        """That of the hypothesis that the true values are all equal."""
        return np.where(self.df > 0, chdtrc(np.maximum(self.df, 1), self.q), 1.0)

    @cached_property
    def between(self) -> Floats:
        """The variance of the true values, by restricted maximum likelihood."""
        known = np.isfinite(self.variances)
        gaps = np.where(known, self.estimates - self._mean(0.0), 0)
        low, high = np.zeros_like(self.q), 4 * np.abs(gaps).max(axis=0)
        for _ in range(40):  # Halve the range of the standard deviation.
            middle = (low + high) / 2
            weights = self._weights(middle**2)
            squares = weights**2
            spread = (squares * (self.estimates - self._mean(middle**2)) ** 2).sum(0)
            total = weights.sum(axis=0) + _TINY
            rises = spread + squares.sum(axis=0) / total > total
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return np.where(self.df > 0, low**2, 0.0)

    @cached_property
    def mean(self) -> Floats:
        return self._mean(self.between)

    @cached_property
    def error(self) -> Floats:
        """The mean's standard error, if the variances were known."""
        return (self._weights(self.between).sum(axis=0) + _TINY) ** -0.5

    def _weights(self, between: Floats | float) -> Floats:
        return 1 / (self.variances + between)

    def _mean(self, between: Floats | float) -> Floats:
        weights = self._weights(between)
        return (weights * self.estimates).sum(axis=0) / (weights.sum(axis=0) + _TINY)

    def _misfit(self, between: Floats | float) -> Floats:
        gaps = self.estimates - self._mean(between)
        return (self._weights(between) * gaps**2).sum(axis=0)


def pool(estimates: Floats, variances: Floats) -> Pool:
    """Combine the sites' estimates. A difference in the last digits is no evidence."""
    known = np.isfinite(variances)
    estimates = np.where(known, estimates, 0)
    size = np.maximum(estimates**2, np.where(known, variances, 0)).max(axis=0)
    return Pool(estimates, np.maximum(variances, 1e-14 * np.where(size > 0, size, 1)))
