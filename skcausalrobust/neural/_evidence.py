"""Does a network's output mean something else in some environments?"""

import numpy as np

from .._invariance.by_site import fit_by_site
from .._invariance.pooling import pool
from .._invariance.sites import Sites
from ._outputs import Outputs

# A needless penalty costs much, so the test is strict.
ALPHA = 0.01
_MAX_SCORES = 20


class Slopes:
    """The factor that each environment would put on the outputs.

    Each has its own offset and its own noise, so neither counts as a difference. Of
    many classes the commonest are looked at, each against the rest.
    """

    def __init__(self, outputs: Outputs) -> None:
        layout = outputs.layout
        sites = Sites(
            np.unique(layout.codes, return_inverse=True)[1], None, layout.weights
        )
        shifted = outputs.shifted(outputs.best_offsets()[0])
        family, scores = outputs.family.one_at_a_time(shifted.scores)
        common = np.argsort(-outputs.response.sum(axis=0), kind="stable")[:_MAX_SCORES]
        scores, response = scores[:, common], outputs.response[:, common]
        terms = np.stack([np.ones_like(scores), sites.centre(scores)], axis=2)
        fits = fit_by_site(family, response, terms, sites, scores, max_steps=1)
        changes, variances = fits.term(1)
        self._pool = pool(1 + changes, variances)

    @property
    def pvalue(self) -> float:
        """That of the hypothesis that all environments need the same slope."""
        pvalues = self._pool.pvalue
        return min(len(pvalues) * float(pvalues.min()), 1.0)

    @property
    def relative_variance(self) -> float:
        """Their variance, without sampling noise, over the square of their mean."""
        found = self._pool
        weights = found.error**-2 / np.sum(found.error**-2)
        mean = weights @ found.mean
        return float(weights @ found.between / mean**2) if mean > 0 else np.inf
