"""Does a network's output mean something else in some environments?"""

from dataclasses import replace

import numpy as np

from .._core.aliases import Floats
from .._core.families import Family
from .._invariance.by_site import fit_by_site
from .._invariance.pooling import Pool, pool
from .._invariance.sites import TINY, Sites
from ._outputs import Outputs

# A needless penalty costs much, so the tests are strict.
ALPHA = 0.01
_MAX_SCORES = 20


class Slopes:
    """The factor that each environment would put on the outputs.

    Each has its own offset and its own noise, so neither counts as a difference.
    """

    def __init__(self, outputs: Outputs) -> None:
        sites = _sites(outputs)
        family, response, scores = _one_at_a_time(outputs)
        terms = [1.0, sites.centre(scores)]
        fits = fit_by_site(family, response, terms, sites, offset=scores, one_step=True)
        self._pool = replace(fits[1], estimates=1 + fits[1].estimates).pooled

    @property
    def pvalue(self) -> float:
        """That of the hypothesis that all environments need the same slope."""
        return _bonferroni(self._pool)

    @property
    def relative_variance(self) -> float:
        """Their variance, without sampling noise, over the square of their mean."""
        found = self._pool
        weights = found.error**-2 / np.sum(found.error**-2)
        mean = weights @ found.mean
        return float(weights @ found.between / mean**2) if mean > 0 else np.inf


def balance_pvalue(first: Outputs, second: Outputs, table: Floats | None) -> float:
    """Test that all environments would mix two networks in the same proportion.

    Noisier labels weaken both alike, where a shortcut weakens the one that uses it.
    Given their ``table``, only the networks' linear parts count, since noise also
    changes the shape of the best curve.
    """
    sites, (family, response, own) = _sites(first), _one_at_a_time(first)
    both = np.hstack([own, _one_at_a_time(second)[2]])
    if table is not None:
        table = sites.centre(table)
        both = table @ np.linalg.lstsq(table.T @ table, table.T @ both, rcond=1e-8)[0]
    terms = [np.ones(1), *np.hsplit(sites.centre(both), 2)]
    level, slope = fit_by_site(family, response, terms[:2], sites)
    fitted = level.estimates[sites.codes] + slope.estimates[sites.codes] * terms[1]
    added = fit_by_site(family, response, terms, sites, offset=fitted, one_step=True)[2]
    size = np.maximum(np.abs(slope.estimates), TINY)
    shares = added.estimates / size, added.variances / size**2
    return _bonferroni(pool(*shares, added.residual_df))


def _sites(outputs: Outputs) -> Sites:
    layout = outputs.layout
    return Sites(np.unique(layout.codes, return_inverse=True)[1], None, layout.weights)


def _one_at_a_time(outputs: Outputs) -> tuple[Family, Floats, Floats]:
    """Return a family, responses and scores: the commonest classes against the rest."""
    shifted = outputs.shifted(outputs.best_offsets()[0])
    family = outputs.family.marginal
    scores = family.link(outputs.family.mean(shifted.scores))
    common = np.argsort(-outputs.response.sum(axis=0), kind="stable")[:_MAX_SCORES]
    return family, outputs.response[:, common], scores[:, common]


def _bonferroni(found: Pool) -> float:
    return min(len(found.pvalue) * float(found.pvalue.min()), 1.0)
