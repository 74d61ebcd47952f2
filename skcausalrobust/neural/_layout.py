"""Means by environment of a batch's rows, and how far those means spread.

The objectives give their gradients in closed form, on NumPy arrays. Beside a small
network, torch's overhead on a hundred little operations would outweigh the real work.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.aliases import Floats, Indices, Values


@dataclass(frozen=True)
class Layout:
    """How to average values that are given for each row of a batch."""

    codes: Indices  # the environment of each row
    weights: Floats | None  # of each row, with mean 1 in its whole environment
    counts: Floats  # the batch's rows in each environment
    variance_factors: Floats  # from a sum of squared deviations to a mean's variance
    shares: Floats  # each environment's share of the total weight
    pooling: Floats  # pooling @ values estimates the weighted mean over all rows

    @cached_property
    def reciprocals(self) -> Floats:
        return 1 / np.maximum(self.counts, 1)

    @cached_property
    def _compared(self) -> tuple[Floats, int]:
        """Mark and count the environments whose mean has a known variance."""
        usable = self.counts > 1
        return usable.astype(np.float64), max(int(usable.sum()), 1)

    def weigh(self, values: Floats) -> Floats:
        return values if self.weights is None else self.weights * values

    def sums(self, values: Floats) -> Values:
        return np.bincount(self.codes, values, len(self.counts))

    def totals(self, columns: Floats) -> Floats:
        """Return the weighted sum of each column in each environment."""
        return np.array([self.sums(self.weigh(column)) for column in columns.T]).T

    def means(self, values: Floats) -> Floats:
        """Estimate the weighted mean in each environment; 0 where it has no rows."""
        return self.sums(self.weigh(values)) * self.reciprocals

    def of_rows(self, by_environment: Floats) -> Floats:
        return by_environment.take(self.codes, axis=0)

    def pooled(self, row_weights: Floats) -> "Layout":
        """Return the layout, for sums and means, of the rows as one environment."""
        return replace(
            self,
            codes=np.zeros_like(self.codes),
            weights=row_weights / row_weights.mean(),
            counts=self.counts.sum(keepdims=True),
        )

    def spread(self, values: Floats, *, about_mean: bool) -> tuple[float, Floats]:
        """Estimate the mean square of the environments' means, with its gradient.

        It is taken about 0, or about their mean. What chance adds is taken off, which
        equals multiplying the means of two halves, averaged over all ways to halve.
        """
        (usable, n_usable), weighted = self._compared, self.weigh(values)
        means = self.sums(weighted) * self.reciprocals
        gaps, factors = means * usable, self.variance_factors
        if about_mean:
            gaps -= gaps.sum() / n_usable * usable
            factors = factors * (1 - 1 / n_usable)
        deviations = weighted - self.of_rows(means)
        chance = self.of_rows(factors) * deviations
        value = (gaps @ gaps - chance @ deviations) / n_usable
        gradient = self.of_rows(gaps * self.reciprocals) - chance
        return float(value), self.weigh(gradient * (2 / n_usable))
