"""Sums within environments, and one test that an estimate differs between them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..._core.aliases import Floats
from ..sites import TINY, Sites


@dataclass(frozen=True)
class Comparison:
    """For each column: a slope in every site, and how far those differ.

    ``excess`` is the mean square that the sites' own slopes explain beyond the common
    one, less what chance would explain.
    """

    by_site: Floats
    precision: Floats  # of those
    common: Floats
    variance: Floats  # of the common slope
    excess: Floats
    pvalue: Floats

    def relative(self) -> Floats:
        """Return each site's departure as a share of the common slope."""
        return self.by_site / np.where(self.common == 0, TINY, self.common) - 1


def compare_slopes(
    outcome: Floats,
    predictor: Floats,
    weights: Floats,
    sites: Sites,
    extra_variance: Floats | float = 0.0,
) -> Comparison:
    """Cochran's Q for regressions through the origin, with sandwich variances.

    With a predictor of ones it compares means. ``extra_variance`` is that of an error
    in each site's slope which the residuals do not show.
    """
    weighted = weights * predictor
    information = sites.sum(weighted * predictor)
    total = np.maximum(information.sum(axis=0), TINY)
    products = sites.sum(weighted * outcome)
    common = products.sum(axis=0) / total
    informed = information > 1e-9 * total
    safe = np.where(informed, information, np.inf)
    by_site = np.where(informed, products / safe, common)

    residuals = outcome - by_site[sites.codes] * predictor
    n_units = sites.sum_units(np.ones((sites.units.max() + 1, 1)))
    own = (
        sites.variance_of_sum(weighted * residuals)
        * n_units
        / np.maximum(n_units - 2, 1)
    )
    # A few rows, or a rare word, can show next to no variance by luck.
    variance = np.maximum(own, information * own.sum(axis=0) / total)
    variance += extra_variance * information**2
    # Nor is a difference in the last digits evidence of anything.
    variance += 1e-12 * information
    precision = np.where(informed, information**2 / np.maximum(variance, TINY**2), 0)
    freedom = np.maximum(informed.sum(axis=0) - 1, 0)
    chance = (variance / safe).sum(axis=0) * freedom / (freedom + 1)
    explained = (information * (by_site - common) ** 2).sum(axis=0)
    return Comparison(
        by_site,
        precision,
        common,
        own.sum(axis=0) / total**2,
        np.maximum(explained - chance, 0) / sites.n_rows,
        cochran(by_site, precision),
    )


def cochran(estimates: Floats, precision: Floats) -> Floats:
    """Return the p-value that the estimates along the first axis are all equal."""
    total = np.maximum(precision.sum(axis=0), TINY)
    mean = (precision * estimates).sum(axis=0) / total
    statistic = (precision * (estimates - mean) ** 2).sum(axis=0)
    freedom = np.count_nonzero(precision, axis=0) - 1
    return np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), statistic), 1.0)
