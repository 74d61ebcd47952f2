"""How large an error may be, at an unseen site and at one with labels.

The size of a quantity's error is its distance from the prediction, in standard
deviations of that row and side. For a class, it is the log odds against it. Each class
has a bound of its own.
"""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit, ndtri, stdtrit

from ..._core.aliases import Floats, Indices
from ..._core.targets import EDGE
from .link import Link
from .rows import Rows

_LEVELS = np.r_[np.linspace(0, 0.99, 199), 1 - np.geomspace(0.009, 1e-4, 20), 1]
#: Ties are in, despite rounding.
ROUNDING = 1e-9


class Misses(NamedTuple):
    """Some rows' errors, before it is known how much of them a site's rows share."""

    strata: Indices
    errors: Floats
    spread: Floats  # the noise's variance, on the side of the error
    gain: Floats  # the variance that a doubt of one about the score adds
    squares: Floats  # of each kind of term
    counts: Floats

    @classmethod
    def of(cls, link: Link, rows: Rows, scores: Floats, spread: Floats) -> Self:
        """``spread`` has the variances below and above."""
        each, gain = np.arange(len(rows)), link.gain(scores)
        if link.family.has_dispersion:
            strata = np.zeros_like(each)
            errors = link.levelled(rows.response[:, 0]) - link.level(scores)
            errors, spread = np.abs(errors), spread[each, 1 * (errors > 0)]
        else:
            strata = rows.outcomes()
            errors = odds_against(link, scores)[each, strata]
            spread, gain = np.ones(len(rows)), 0 * gain
        return cls(strata, errors, spread, gain, rows.squares(), rows.counts)

    def take(self, rows: Indices) -> "Misses":
        return Misses._make(np.asarray(each)[rows] for each in self)

    def sizes(self, doubt: Floats) -> Floats:
        return self.errors / np.sqrt(self.spread + self.gain * doubt)


def odds_against(link: Link, scores: Floats) -> Floats:
    return -logit(link.prediction(scores).clip(EDGE, 1 - EDGE))


@dataclass(frozen=True)
class UnseenErrors:
    """Quantiles of the errors in held-out sites, and how well their scale is known.

    The errors spread to one side of a ``centre``, or with None, to both sides of zero.
    """

    quantiles: Floats
    n_rows: int = 0
    degrees_of_freedom: float = 1.0
    centre: float | None = None

    @classmethod
    def of(
        cls,
        sizes: list[Floats],
        weights: list[Floats],
        shared: float | None,
        importance: Floats,
    ) -> Self:
        """``shared`` is the part of the mean square that a site's rows share.

        With None the errors are a class's, and that part is read from them. Sites count
        by their ``importance``. The degrees of freedom are those of Satterthwaite: what
        a site's rows share is seen once, however many they are.
        """
        kept = [at for at, each in enumerate(sizes) if len(each)]
        if not kept:
            return cls(_LEVELS)
        shares = importance[kept] / importance[kept].sum()
        sites = np.repeat(np.arange(len(kept)), [len(sizes[at]) for at in kept])
        errors, within = np.concatenate(sizes), np.concatenate(weights)
        within = within / np.bincount(sites, within)[sites]
        overall, centre = shares[sites] * within, None
        quantiles = np.quantile(errors, _LEVELS, weights=overall, method="inverted_cdf")
        if shared is None:
            centre = float(overall @ errors)
            errors = errors - centre
        means = np.bincount(sites, within * errors**2)
        mean, n_sites = shares @ means, 1 / (shares @ shares)
        if shared is None:
            common = float(shares @ np.bincount(sites, within * errors) ** 2)
        else:
            common = shared * mean
        spare = max(n_sites - 1, 1)
        scatter = shares @ (means - mean) ** 2 * n_sites / spare
        unsure = max(common**2, scatter / 2, np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            freedom = min(spare * max(mean**2 / unsure, 1), len(errors))
        return cls(np.asarray(quantiles), len(errors), float(freedom), centre)

    def bound(self, coverage: float) -> float:
        """Widen the quantile as Student's t widens the normal's.

        No row of the ``n`` shows what lies beyond a coverage of ``n / (n + 1)``.
        """
        if coverage * (self.n_rows + 1) > self.n_rows + ROUNDING:
            return np.inf
        centre, tail = self.centre or 0.0, (1 - coverage) / (1 + (self.centre is None))
        tail = min(tail, 0.49)
        allowance = stdtrit(self.degrees_of_freedom, tail) / ndtri(tail)
        found = float(np.interp(coverage, _LEVELS, self.quantiles))
        return found + max(found - centre, 0) * float(allowance - 1)


@dataclass(frozen=True)
class OwnErrors:
    """Quantiles of a site's own cross-validated errors, which are worth ``n_rows``."""

    quantiles: Floats | None = None
    n_rows: float = 0.0

    @classmethod
    def of(cls, sizes: Floats, counts: Floats) -> Self:
        if not len(sizes):
            return cls()
        order, n_rows = np.argsort(sizes), float(counts.sum())
        ranks = (np.cumsum(counts[order]) + (1 - counts[order]) / 2) / (n_rows + 1)
        found = np.interp(_LEVELS, np.maximum.accumulate(ranks), sizes[order])
        return cls(np.asarray(found), n_rows)

    def bounds(self, coverage: float, unseen: UnseenErrors) -> tuple[float, float]:
        """Return the error of rank ``coverage * (n + 1)``, and a bound from elsewhere.

        Too few errors have no such rank. The larger of their largest and a quantile q
        of the ``unseen`` ones covers ``(n + q ** (n + 1)) / (n + 1)``, which sets q.
        """
        own = other = -np.inf
        if (lacking := coverage * (self.n_rows + 1) - self.n_rows) > ROUNDING:
            other = unseen.bound(lacking ** (1 / (self.n_rows + 1)))
        if self.quantiles is not None:
            own = float(np.interp(coverage, _LEVELS, self.quantiles))
        return own, other


def check_coverage(coverage: float) -> None:
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(
            f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}."
        )
