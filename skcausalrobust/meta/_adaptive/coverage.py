"""How large an error may be, at an unseen site and at one with labels.

The size of an error is the root of its deviance: an absolute residual, or for classes
sqrt(-2 log p) of the true class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from ..._core.aliases import Floats, Indices
from .departures import Departure

_LEVELS = np.r_[np.linspace(0, 0.99, 199), 1 - np.geomspace(0.009, 1e-4, 20), 1]
_FOLDS, _ENOUGH_ERRORS = 10, 2000


@dataclass(frozen=True)
class UnseenErrors:
    """Quantiles of the errors in held-out sites, and how well their scale is known."""

    quantiles: Floats
    degrees_of_freedom: float

    @classmethod
    def of(
        cls,
        deviances: list[Floats],
        weights: list[Floats],
        shared: float,
        importance: Floats | None = None,
    ) -> Self:
        """``shared`` is the part of the mean deviance that a site's rows share.

        Sites count equally, or by ``importance``. The degrees of freedom are those of
        Satterthwaite: what a site's rows share is seen once, however many they are.
        """
        shares = np.ones(len(weights)) if importance is None else importance
        shares = shares / shares.sum()
        weights = [each / each.sum() for each in weights]
        means = np.array([d @ w for d, w in zip(deviances, weights, strict=True)])
        quantiles = np.quantile(
            np.sqrt(np.concatenate(deviances)),
            _LEVELS,
            weights=np.concatenate(
                [s * w for s, w in zip(shares, weights, strict=True)]
            ),
            method="inverted_cdf",
        )
        mean, n_sites = shares @ means, 1 / (shares @ shares)
        spare = max(n_sites - 1, 1)
        scatter = shares @ (means - mean) ** 2 * n_sites / spare
        unsure = max(shared**2, scatter / 2, np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            per_site = max(mean**2 / unsure, 1)
            n_rows = sum(map(len, deviances))
            return cls(quantiles, float(min(spare * per_site, n_rows)))

    def bound(self, coverage: float) -> float:
        """Widen the quantile as Student's t widens the normal's."""
        tail = (1 - coverage) / 2
        allowance = stats.t.isf(tail, self.degrees_of_freedom) / stats.norm.isf(tail)
        return float(np.interp(coverage, _LEVELS, self.quantiles) * allowance)


def held_out_scores(site: Departure, variances: Floats) -> tuple[Indices, Floats]:
    """Return some labelled rows' positions, and their scores when each is left out."""
    rows, positions, scores = site.rows, [], []
    folds = np.arange(len(rows)) % _FOLDS
    for fold in range(min(_FOLDS, len(rows))):
        rest = rows.take(np.flatnonzero(folds != fold))
        effects = np.zeros_like(site.effects)
        if len(rest):
            effects = Departure(rest, site.noise, site.values).settle(variances).effects
        positions.append(np.flatnonzero(folds == fold))
        scores.append(rows.take(positions[-1]).moved(effects))
        if sum(map(len, positions)) >= _ENOUGH_ERRORS:
            break
    return np.concatenate(positions), np.concatenate(scores)


def site_bound(errors: Floats, coverage: float, fallback: float) -> float:
    """Return the error of rank ``coverage * (n + 1)`` among a site's own ``n``.

    Too few errors have no such rank. The training sites then supply ``fallback``.
    """
    if coverage * (len(errors) + 1) <= len(errors) + 1e-9:
        return float(np.quantile(errors, coverage, method="weibull"))
    return float(errors.max(initial=fallback))
