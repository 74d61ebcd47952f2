"""Whether one more site's estimates lie beyond what the others lead one to expect."""

import numpy as np
from scipy import special

from ..._core.aliases import Floats
from ..._invariance.pooling import pool

# Of the sites' true values, in units of one row's.
_DEVIATIONS = np.geomspace(0.02, 30, 24)
# In logarithms: how far those differ between columns, and their centre between tables.
_BETWEEN_COLUMNS, _BETWEEN_TABLES = 0.5, 1.0
# Real sites are odd far more often than normal ones.
_TAILS = 10


def beyond_sites(
    estimates: Floats, variances: Floats, least: float, odd: float = 0.0
) -> Floats:
    """Return a p-value for each column's last row, which is the new site.

    Few sites say little of how far they vary in one column, so the columns share a
    prior. Sites differ by at ``least`` this, or with many rows a trifle is an alarm.
    Columns that are unlike the rest have the weight ``odd``.
    """
    sizes = np.maximum(_DEVIATIONS[np.argmax(least <= _DEVIATIONS) :], least)
    sites = pool(estimates[:-1], variances[:-1])
    if len(estimates) == 2:  # one training site shows nothing, so it is assumed
        sizes = np.array([1.5 * least])
    fits = -np.array([sites.deviance(each**2) for each in sizes]) / 2
    likelihoods, logs = np.exp(fits - fits.max(axis=0)), np.log(sizes)
    priors = special.softmax(-(((logs - logs[:, None]) / _BETWEEN_COLUMNS) ** 2) / 2, 1)
    priors += odd / len(sizes)
    centres = np.log(priors @ likelihoods).sum(axis=1)
    centres -= ((logs - logs[0]) / _BETWEEN_TABLES) ** 2 / 2
    chances = (special.softmax(centres) @ priors)[:, None] * likelihoods
    means, spreads = np.stack([sites.next_site(each**2) for each in sizes], axis=1)
    z = np.abs(estimates[-1] - means) / np.sqrt(spreads + variances[-1])
    return np.sum(chances * 2 * special.stdtr(_TAILS, -z), axis=0) / chances.sum(axis=0)
