"""Small regressions in every site at once, for any family."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.aliases import Floats
from .._core.families import Family
from .sites import TINY, Sites

_MAX_STEPS, _TOLERANCE = 30, 1e-6
# As a share of all sites' information. It only keeps an inverse finite.
_RIDGE = 1e-10


class SiteFits(NamedTuple):
    """Of shape (n_sites, n_responses, n_terms), the covariances with one more axis."""

    estimates: Floats
    covariances: Floats

    def term(self, position: int) -> tuple[Floats, Floats]:
        """Return one term's estimates and variances."""
        return self.estimates[..., position], self.covariances[..., position, position]


def fit_by_site(
    family: Family,
    response: Floats,
    terms: Floats,
    sites: Sites,
    offset: Floats | float = 0.0,
    max_steps: int = _MAX_STEPS,
) -> SiteFits:
    """Regress each column of ``response`` on its terms, by Newton's method from 0.

    ``terms`` has shape (n_rows, n_responses or 1, n_terms). One step from a fit that
    all sites share, given as ``offset``, is the score test's estimate, which stays
    finite and keeps its level in small sites.

    The covariances are sandwiches over subjects. A few rows can all fit well by luck,
    so no variance is below what the sites' average noise would give.
    """
    weights = sites.weights[..., None]
    n_terms = terms.shape[2]
    estimates = np.zeros((sites.codes.max() + 1, response.shape[1], n_terms))
    for _ in range(max_steps):
        mean = family.mean(offset + np.vecdot(terms, estimates[sites.codes]))
        scores = weights * terms * family.gradient(response, mean)[..., None]
        curved = weights * terms * family.curvature(mean)[..., None]
        information = _summed(sites.sum, curved[..., None] * terms[..., None, :])
        size = np.einsum("sbqq->bq", information)[..., None] + TINY
        inverse = np.linalg.inv(information + _RIDGE * size * np.eye(n_terms))
        step = np.vecdot(inverse, _summed(sites.sum, scores)[..., None, :])
        estimates -= step
        if np.abs(step).max() < _TOLERANCE:
            break

    by_unit = _summed(sites.sum_by_unit, scores)
    meat = _summed(sites.sum_units, by_unit[..., None] * by_unit[..., None, :])
    sandwich = inverse @ meat @ inverse
    noise, model = np.einsum("sbqq->bq", meat) / size[..., 0], _diagonal(inverse)
    shortfall = (noise * model - _diagonal(sandwich)).clip(0)
    shortfall[model * size[..., 0] * _RIDGE > 1e-3] = np.inf  # the site cannot tell
    _diagonal(sandwich)[:] += shortfall
    return SiteFits(estimates, sandwich)


def _diagonal(matrices: Floats) -> Floats:
    """Return a view that can be written to."""
    return np.einsum("...qq->...q", matrices)


def _summed(add_up: Callable[[Floats], Floats], values: Floats) -> Floats:
    return add_up(values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
