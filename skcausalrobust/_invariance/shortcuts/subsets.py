"""Which suspects must go for y given the rest to be the same in every site.

Differences are measured in the units of y. A p-value would reward noise: dropping
causes inflates the residuals until any difference passes.
"""

from dataclasses import dataclass

import numpy as np

from ..._core.aliases import Floats, Masks
from ..elimination import Elimination
from ..sites import Sites

_MAX_SITES = 60
_MAX_OUTPUTS = 5


@dataclass(frozen=True)
class Remedy:
    """The best set to drop, and the discrepancy before and after, per row."""

    dropped: Masks
    before: float
    after: float
    error: float  # the standard error of ``after``, where its true size is zero
    loss: float  # with all the suspects
    price: float
    noise_spread: float  # of the sites' squared errors without the dropped signals


def best_remedy(
    kept: Floats, suspects: Floats, outcome: Floats, sites: Sites, max_shift: float
) -> Remedy:
    """Find the subset with least error where sites differ ``max_shift`` times as much.

    The discrepancy is the squared error that each site's own offset and slopes save.
    """
    n_rows, n_suspects = suspects.shape
    chosen = np.arange(2**n_suspects)[:, None] >> np.arange(n_suspects)[::-1] & 1 > 0
    masks = np.pad(chosen, [(0, 0), (kept.shape[1], 0)], constant_values=True)
    sizes = np.bincount(sites.codes)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_SITES]
    loss, size, variance, spread = np.zeros((4, len(masks)))
    for output in outcome.T[:_MAX_OUTPUTS]:
        data, root = np.column_stack([kept, suspects, output]), np.sqrt(sites.weights)
        pooled = root * (data - np.average(data, 0, sites.weights[:, 0]))
        within = root * sites.centre(data)
        own = [within[sites.codes == site] for site in largest]
        blocks = [pooled, within, np.vstack(own), *own]
        counts = np.array(list(map(len, blocks)))
        fits = Elimination(np.array([b.T @ b for b in blocks]), counts)(masks)
        rss, rank = fits.rss, fits.rank
        noise = rss / np.maximum(counts[:, None] - rank - 1, 1)
        loss += rss[0] + 2 * rank[0] * noise[0]
        size += rss[0] - rss[1] - (len(sizes) - 1) * noise[1]
        variance += 2 * (len(sizes) - 1) * noise[1] ** 2
        chance = (rank[3:] * noise[3:]).sum(axis=0) - rank[2] * noise[2]
        size += rss[2] - rss[3:].sum(axis=0) - chance
        variance += 2 * np.maximum(chance, 0) * noise[2]
        shares = counts[3:] / counts[2]
        sampling = 2 * len(shares) / counts[2] * (shares @ noise[3:]) ** 2
        scatter = shares @ (noise[3:] - shares @ noise[3:]) ** 2
        spread += np.sqrt(np.maximum(scatter - sampling, 0))
    loss, size, error = loss / n_rows, size / n_rows, np.sqrt(variance) / n_rows
    best = np.argmin(loss + max_shift**2 * np.maximum(size - 2 * error, 0))
    price = loss[best] - loss[-1]
    return Remedy(
        ~chosen[best], size[-1], size[best], error[best], loss[-1], price, spread[best]
    )
