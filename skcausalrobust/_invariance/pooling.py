"""Random-effects pooling, which tells sampling noise from variation between sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, ndtr, ndtri, softmax, stdtrit

from .._core.aliases import Floats

_TINY = 1e-300


class Posterior(NamedTuple):
    """A mixture of normal laws, one for each variance between sites."""

    shares: Floats
    means: Floats
    spreads: Floats

    def below(self, value: float) -> float:
        return float(self.shares @ ndtr((value - self.means) / self.spreads))

    def interval(self, alpha: float) -> tuple[float, float]:
        return self._quantile(alpha / 2), self._quantile(1 - alpha / 2)

    def _quantile(self, share: float) -> float:
        reach, precision = 10 * self.spreads.max(), 1e-9 * self.spreads.min()
        ends = self.means.min() - reach, self.means.max() + reach
        return brentq(lambda x: self.below(x) - share, *ends, xtol=precision)


@dataclass(frozen=True)
class Pool:
    """Estimates of one or several things, with the sites along the first axis.

    A site that says nothing of a thing has an infinite variance. The variances are
    themselves estimates, on ``residual_df`` degrees of freedom in all.
    """

    estimates: Floats
    variances: Floats
    residual_df: Floats | float

    @cached_property
    def df(self) -> Floats:
        return np.maximum(np.isfinite(self.variances).sum(axis=0) - 1, 0)

    @cached_property
    def q(self) -> Floats:
        """Cochran's Q."""
        return self._misfit(0.0)

    @cached_property
    def pvalue(self) -> Floats:
        """That of the hypothesis that the true values are all equal."""
        return self.pvalue_given(np.ones(1))

    def pvalue_given(self, left: Floats) -> Floats:
        """The same, if an adjustment left these shares of the contrasts' variances.

        Q is then a weighted sum of squares, with Satterthwaite's degrees of freedom.
        """
        df, mean = np.maximum(self.df, 1), left.mean()
        shape = np.maximum(df * mean**2 / np.mean(left**2), 1)
        pvalue = fdtrc(shape, np.maximum(self.residual_df, 1), self.q / df / mean)
        return np.where(self.df * self.residual_df > 0, pvalue, 1.0)

    @cached_property
    def between(self) -> Floats:
        """The variance of the true values, by restricted maximum likelihood."""
        known = np.isfinite(self.variances)
        gaps = np.where(known, self.estimates - self._mean(0.0), 0)
        low, high = np.zeros_like(self.q), 4 * np.abs(gaps).max(axis=0)
        for _ in range(40):  # Halve the range of the standard deviation.
            middle = (low + high) / 2
            weights = self._weights(middle**2)
            squares = weights**2
            spread = (squares * (self.estimates - self._mean(middle**2)) ** 2).sum(0)
            total = weights.sum(axis=0) + _TINY
            rises = spread + squares.sum(axis=0) / total > total
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return np.where(self.df > 0, low**2, 0.0)

    @cached_property
    def mean(self) -> Floats:
        return self._mean(self.between)

    @cached_property
    def error(self) -> Floats:
        """The mean's standard error, if the variances were known."""
        return (self._weights(self.between).sum(axis=0) + _TINY) ** -0.5

    def margin(self, alpha: float) -> Floats:
        """Return Hartung and Knapp's margin for the mean, but no less than Wald's.

        A few values can agree by chance far more closely than their own noise.
        """
        scatter, level = np.sqrt(self._misfit(self.between) / self.df), 1 - alpha / 2
        return self.error * np.maximum(stdtrit(self.df, level) * scatter, ndtri(level))

    def next_site(self, between: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of one more true value, given their variance."""
        return self._mean(between), between + 1 / self._weights(between).sum(axis=0)

    def deviance(self, between: Floats) -> Floats:
        """Return -2 log of the restricted likelihood of this variance."""
        weights = self._weights(between)
        logs = np.log(np.where(weights > 0, weights, 1)).sum(axis=0)
        return self._misfit(between) - logs + np.log(weights.sum(axis=0) + _TINY)

    def posteriors(self) -> tuple[Posterior, Posterior]:
        """Return those of the mean and of one more true value, for one thing.

        With few or noisy sites, REML often finds no variance between them, and
        intervals that trust it are too narrow. This averages over that variance, under
        Jeffreys's prior (Bodnar et al., 2017). Without noise it gives Student's t.
        """
        unit = max(self.estimates.var(), np.median(self.variances))
        between = unit * np.geomspace(1e-7, 1e7, 400)
        grid = Pool(self.estimates[:, None], self.variances[:, None], self.residual_df)
        weights, (means, variances) = grid._weights(between), grid.next_site(between)
        total = weights.sum(axis=0)
        prior = np.linalg.norm(weights * between, axis=0)  # on this log scale
        shares = softmax(np.log(prior) - grid.deviance(between) / 2)
        of_mean = Posterior(shares, means, total**-0.5)
        return of_mean, Posterior(shares, means, np.sqrt(variances))

    def _weights(self, between: Floats | float) -> Floats:
        return 1 / (self.variances + between)

    def _mean(self, between: Floats | float) -> Floats:
        weights = self._weights(between)
        return (weights * self.estimates).sum(axis=0) / (weights.sum(axis=0) + _TINY)

    def _misfit(self, between: Floats | float) -> Floats:
        gaps = self.estimates - self._mean(between)
        return (self._weights(between) * gaps**2).sum(axis=0)


def pool(
    estimates: Floats, variances: Floats, residual_df: Floats | float = 1e9
) -> Pool:
    """Combine the sites' estimates. A difference in the last digits is no evidence."""
    known = np.isfinite(variances)
    estimates = np.where(known, estimates, 0)
    size = np.maximum(estimates**2, np.where(known, variances, 0)).max(axis=0)
    least = 1e-14 * np.where(size > 0, size, 1)
    return Pool(estimates, np.maximum(variances, least), residual_df)
