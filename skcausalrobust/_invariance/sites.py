"""Weighted sums within environments, and within their subjects."""

import numpy as np
from scipy import sparse

from .._core.aliases import Floats, Indices, Values
from .._core.data import Dataset
from .._core.environments import Calendar

TINY = 1e-12


def membership(codes: Indices) -> sparse.csc_array:
    """Return the matrix that sums rows by their code."""
    n = len(codes)
    return sparse.csc_array((np.ones(n), codes, np.arange(n + 1)), (codes.max() + 1, n))


class Sites:
    """The environment, subject and weight of each row, and its time in a period."""

    def __init__(
        self,
        codes: Indices,
        subjects: Indices | None,
        weights: Floats | None,
        times: Floats | None = None,
    ) -> None:
        self.times = times
        self.codes, self.n_rows, self.n_sites = codes, len(codes), codes.max() + 1
        self.weights = np.ones((len(codes), 1))
        if weights is not None:
            self.weights = weights[:, None] / weights.mean()
        self._by_site = membership(codes)
        self._by_unit, self._units_by_site = None, self._by_site
        self.units = np.arange(len(codes))
        if subjects is not None:
            # Where a site is one subject, a difference between subjects is the very
            # thing to test, and the rows are all that there is to go by.
            homes = np.unique(subjects * self.n_sites + codes) % self.n_sites
            is_alone = np.bincount(homes)[codes] == 1
            pairs = np.where(is_alone, self.units, subjects) * self.n_sites + codes
            _, first_rows, self.units = np.unique(pairs, True, True)
            self._by_unit = membership(self.units)
            self._units_by_site = membership(codes[first_rows])

    @classmethod
    def of(cls, data: Dataset, *, forward: bool = False) -> "Sites":
        periods = data.environments
        times = Calendar.of(periods).steps(periods, len(data)) if forward else None
        return cls(periods.codes, data.subjects, data.weights, times)

    def sum(self, values: Values) -> Floats:
        return self._by_site @ values

    def sum_by_unit(self, values: Floats) -> Floats:
        return values if self._by_unit is None else self._by_unit @ values

    def sum_units(self, values: Floats) -> Floats:
        return self._units_by_site @ values

    def variance_of_sum(self, scores: Floats) -> Floats:
        """Return the sandwich variance of each site's sum, by whole subjects."""
        return self.sum_units(self.sum_by_unit(scores) ** 2)

    def means(self, values: Floats, weights: Floats | None = None) -> Floats:
        weights = self.weights if weights is None else weights
        return self.sum(weights * values) / np.maximum(self.sum(weights), TINY)

    def centre(self, values: Floats, weights: Floats | None = None) -> Floats:
        """Subtract each site's mean. Cells of weight zero come out as zero."""
        centred = values - self.means(values, weights)[self.codes]
        return centred if weights is None else centred * (weights > 0)
