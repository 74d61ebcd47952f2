"""Small regressions in every site at once, for any family."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.aliases import Floats, Masks
from .._core.families import Family, Gaussian
from .pooling import Pool, pool
from .sites import TINY, Sites

_MAX_STEPS, _TOLERANCE = 40, 1e-8
# As a share of all sites' information. It only keeps an inverse finite.
_RIDGE = 1e-12


@dataclass(frozen=True)
class SiteEffects:
    """One term's estimates, of shape (n_sites, n_responses), and how they differ.

    ``information`` is what their precision would be if the family's variance were true.
    A site that cannot tell has none, and an infinite variance.
    """

    estimates: Floats
    variances: Floats
    information: Floats
    residual_df: Floats
    n_rows: int
    converged: Masks

    @cached_property
    def pooled(self) -> Pool:
        return pool(self.estimates, self.variances, self.residual_df)

    @property
    def pvalue(self) -> Floats:
        return self.pooled.pvalue

    @cached_property
    def common(self) -> Floats:
        """What one regression of all sites would give."""
        return (self._shares * self.estimates).sum(axis=0)

    @cached_property
    def common_variance(self) -> Floats:
        return (self._shares**2 * self._known_variances).sum(axis=0)

    @cached_property
    def by_site(self) -> Floats:
        """The estimates, or the common one where a site cannot tell."""
        return np.where(self.information > 0, self.estimates, self.common)

    @cached_property
    def noise(self) -> Floats:
        """Each site's residual variance."""
        return self.information * self._known_variances

    def saving(self, left: float = 1.0) -> Floats:
        """Return the mean square that the sites' own estimates save, beyond chance.

        ``left`` is the share of it that an earlier adjustment has not taken.
        """
        saved = self.information * (self.estimates - self.common) ** 2 / left
        return (saved - self.noise * (1 - self._shares)).sum(axis=0) / self.n_rows

    @cached_property
    def excess(self) -> Floats:
        return np.maximum(self.saving(), 0)

    @property
    def _shares(self) -> Floats:
        return self.information / np.maximum(self.information.sum(axis=0), TINY)

    @property
    def _known_variances(self) -> Floats:
        return np.where(self.information > 0, self.variances, 0)


def fit_by_site(
    family: Family,
    response: Floats,
    terms: Sequence[Any],
    sites: Sites,
    *,
    offset: Floats | float = 0.0,
    weights: Floats | None = None,
    prior: float = 0.0,
    one_step: bool = False,
    n_absorbed: int = 0,
    trusted_df: float = np.inf,
) -> list[SiteEffects]:
    """Regress each column of ``response`` on its terms, and return each term's effects.

    The terms and ``weights`` broadcast against the response, and all are of about unit
    size. ``prior`` is information that pulls to zero. ``one_step`` from a fit that all
    sites share, given as ``offset``, is the score test's estimate, which stays finite
    in small sites. ``n_absorbed`` counts what was fitted in each site beforehand.

    The variances are sandwiches over subjects. A few rows can all fit well by chance,
    so one below what the sites' average noise would give is raised to that. With
    ``trusted_df`` degrees of freedom, a site's own is raised only halfway.
    """
    weights = sites.weights if weights is None else weights
    weighted, identity = [weights * term for term in terms], np.eye(len(terms))
    estimates = np.zeros((sites.n_sites, response.shape[1], len(terms)))
    mean = family.mean(offset + np.zeros((sites.n_rows, 1)))
    is_exact = family.is_quadratic or one_step
    # A score test keeps the shared fit's residuals, which lose nothing to a site.
    is_refitted = family.is_quadratic or not one_step
    for _ in range(_MAX_STEPS):
        curvature, gradient = family.curvature(mean), family.gradient(response, mean)
        information = _products(sites.sum, [w * curvature for w in weighted], terms)
        size = np.einsum("sbqq->bq", information) + TINY
        inverse = np.linalg.inv(
            information + (prior + _RIDGE * size)[..., None] * identity
        )
        pull = np.stack([sites.sum(each * gradient) for each in weighted], axis=-1)
        step = np.vecdot(inverse, (pull + prior * estimates)[..., None, :])
        length = np.abs(step).max(axis=-1, keepdims=True)
        estimates -= step if is_exact else step / np.maximum(length, 1)
        if is_refitted:
            parts = (estimates[sites.codes, :, j] * x for j, x in enumerate(terms))
            mean = family.mean(offset + sum(parts, np.zeros(1)))
        if is_exact or length.max() < _TOLERANCE:
            break

    gradient = family.gradient(response, mean)
    n_units = sites.sum_units(np.sign(sites.sum_by_unit(weights)))
    df = np.maximum(n_units - is_refitted * len(terms) - n_absorbed, 0)
    scores = [sites.sum_by_unit(each * gradient) for each in weighted]
    meat = _products(sites.sum_units, scores, scores)
    meat *= ((df > 0) * n_units / np.maximum(df, 1))[..., None, None]
    sandwich, model, meat, information = (
        np.einsum("sbqq->sbq", each)
        for each in (inverse @ meat @ inverse, inverse, meat, information)
    )
    measured = (information * (df > 0)[..., None]).sum(axis=0)
    # A difference in the last digits is no evidence.
    noise = meat.sum(axis=0) / np.maximum(measured, TINY) + TINY
    can_tell = (model * size * _RIDGE < 1e-3) & (information > 1e-9 * size)
    shortfall = (noise * model - sandwich).clip(0) / (1 + df / trusted_df)[..., None]
    variances = np.where(can_tell, sandwich + shortfall, np.inf)
    precision = np.broadcast_to(can_tell / model, variances.shape)
    converged = is_exact | (length[..., 0] < _TOLERANCE)
    shared = df.sum(axis=0), sites.n_rows, converged
    return [
        SiteEffects(estimates[..., j], variances[..., j], precision[..., j], *shared)
        for j in range(len(terms))
    ]


def compare_means(
    values: Floats, sites: Sites, weights: Floats | None = None
) -> SiteEffects:
    return fit_by_site(Gaussian(), values, [1.0], sites, weights=weights)[0]


def compare_slopes(
    values: Floats, predictor: Floats, sites: Sites, weights: Floats | None = None
) -> SiteEffects:
    """The predictor must be centred within sites."""
    options: dict[str, Any] = {"weights": weights, "n_absorbed": 1}
    return fit_by_site(Gaussian(), values, [predictor], sites, **options)[0]


def _products(
    add_up: Callable[[Floats], Floats], left: Sequence[Any], right: Sequence[Any]
) -> Floats:
    """Return sums of products, of shape (n_sites, n_responses, n_terms, n_terms)."""
    sums = np.broadcast_arrays(*(add_up(a * b) for a in left for b in right))
    return np.stack(sums, axis=-1).reshape(*sums[0].shape, len(left), len(right))
