"""Intervals for scores in, and across, environments. Higher scores are better.

Two kinds of uncertainty are kept apart. The score of a fitted model in one environment
is uncertain because its rows are a sample. What holds in a *new* environment is
uncertain because the environments themselves are a sample, and usually a small one.

``alpha`` is the probability that a two-sided interval misses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, stdtrit

from ..._core.aliases import Floats, Indices, Masks

_WEIGHTS_IN_MEMORY = 2_000_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def pvalue(self, null: float, alpha: float) -> float:
        """Return the one that the interval implies, by its arm towards ``null``."""
        arm = self.value - self.low if self.value > null else self.high - self.value
        gap = abs(self.value - null)
        return 2 * float(ndtr(ndtri(alpha / 2) * gap / arm)) if gap else 1.0


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def bootstrap_weights(units: Indices, n_resamples: int, seed: int) -> Iterator[Floats]:
    """Yield row weights that resample whole units, a few resamples at a time."""
    rng = np.random.default_rng(seed)
    n_units = units.max() + 1
    batch = max(1, _WEIGHTS_IN_MEMORY // len(units))
    for start in range(0, n_resamples, batch):
        size = min(batch, n_resamples - start)
        draws = rng.integers(n_units, size=(size, n_units))
        draws += n_units * np.arange(size)[:, None]
        counts = np.bincount(draws.ravel(), minlength=size * n_units)
        yield counts.reshape(size, n_units)[:, units].astype(np.float64)


@dataclass(frozen=True)
class BootstrappedScores:
    """One estimator's score in each environment, with its resampled values.

    Intervals come from the bootstrap's standard error and Student's t. Percentiles
    would cover too rarely with few subjects, and need many more resamples.
    """

    values: Floats  # (n_environments,)
    resampled: Floats  # (n_environments, n_resamples), NaN where undefined
    n_units: Floats  # independent units behind each score
    exact: Masks  # no sample could score otherwise: a constant's AUC
    limits: tuple[float, float]  # the worst and the best possible score

    def take(self, which: Masks) -> "BootstrappedScores":
        return BootstrappedScores(
            self.values[which],
            self.resampled[which],
            self.n_units[which],
            self.exact[which],
            self.limits,
        )

    def quantiles(self, alpha: float) -> Floats:
        """Return how many standard errors each interval reaches."""
        resamples = np.maximum(np.isfinite(self.resampled).sum(axis=1), 2)
        # Unbounded losses have heavy tails, which make their variance less sure. So
        # does the bootstrap's own noise: few resamples cost width, not coverage.
        of_units = np.maximum(self.n_units - 1, 1) / (1 if self.is_bounded else 2)
        degrees = np.maximum(1 / (1 / of_units + 1 / (resamples - 1)), 1)
        return stdtrit(degrees, 1 - alpha / 2)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.limits).all())

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        """Return the interval of each environment's score."""
        known = (self.n_units > 1) & (np.isfinite(self.resampled).sum(axis=1) > 1)
        units, (worst, best) = np.maximum(self.n_units, 2), self.limits
        quantile = self.quantiles(alpha)
        variance = row_variances(self.resampled) * units / (units - 1)

        if self.is_bounded:
            low, high = _wilson(self.values, variance, units, quantile, self.limits)
        else:
            low, high = _around(self.values, quantile * np.sqrt(variance), best)
        low, high = np.where(known, low, worst), np.where(known, high, best)
        fixed = self.exact | np.isnan(self.values)
        return np.where(fixed, self.values, low), np.where(fixed, self.values, high)


def row_variances(resampled: Floats) -> Floats:
    """Return each row's variance over its finite entries; zero if it has under two."""
    valid = np.isfinite(resampled)
    n_valid = valid.sum(axis=1)
    largest = resampled.max(axis=1, keepdims=True, where=valid, initial=-np.inf)
    shifted = np.where(valid, resampled - largest, 0)  # equal entries give exactly 0
    squares = (shifted**2).sum(axis=1) - shifted.sum(axis=1) ** 2 / n_valid.clip(1)
    return squares.clip(0) / (n_valid - 1).clip(1)


def _wilson(
    values: Floats,
    variance: Floats,
    n_units: Floats,
    quantile: Floats,
    limits: tuple[float, float],
) -> tuple[Floats, Floats]:
    """Treat a bounded score as a proportion of as many trials as its variance implies.

    Unlike the bootstrap alone, this leaves room below a perfect score.
    """
    worst, best = limits
    span = best - worst
    share = np.clip((values - worst) / span, 0, 1)
    spread = share * (1 - share)
    informative = (variance > 0) & (spread > 0)
    trials = np.divide(spread * span**2, variance, out=n_units * 1.0, where=informative)
    pull = quantile**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    low, high = worst + span * (centre - margin), worst + span * (centre + margin)
    return np.clip(low, worst, values), np.clip(high, values, best)


def _around(values: Floats, margin: Floats, best: float) -> tuple[Floats, Floats]:
    """Put a margin around scores; for losses, which are skewed, on the log scale."""
    if not np.isfinite(best):
        return values - margin, values + margin
    loss = np.maximum(best - values, 0)
    relative = np.divide(margin, loss, out=np.zeros_like(loss), where=loss > 0)
    factor = np.exp(np.minimum(relative, 50))
    return best - loss * factor, best - loss / factor


def worst_score(scores: BootstrappedScores, alpha: float) -> Estimate:
    """Estimate the lowest true score among these environments.

    The lowest observed score is partly bad luck, so its own interval lies too low.
    Only the upper end has to allow for picking one of many: the lower end fails only
    if that of the truly worst environment does.
    """
    low, _ = scores.bounds(alpha)
    _, high = scores.bounds(alpha / len(scores.values))
    return Estimate(scores.values.min(), low.min(), high.min())


def paired_bounds(
    first: BootstrappedScores, second: BootstrappedScores, alpha: float
) -> tuple[Floats, Floats]:
    """Return the interval of ``first`` less ``second`` in each environment."""
    low = _difference_lows(first, second, alpha).diagonal()
    high = -_difference_lows(second, first, alpha).diagonal()
    # Scores that vary, yet agree in every resample, come from the same predictions.
    same = (first.values == second.values) & (row_variances(first.resampled) > 0)
    same &= row_variances(first.resampled - second.resampled) == 0
    return np.where(same, 0.0, low), np.where(same, 0.0, high)


def worst_difference(
    first: BootstrappedScores, second: BootstrappedScores, alpha: float
) -> Estimate:
    """Estimate the worst true score of ``first`` less that of ``second``."""
    # min(a) - min(b) is the minimum over i of the maximum over j of a[i] - b[j]. Only
    # the maximum needs a Bonferroni correction.
    alpha /= len(first.values)
    return Estimate(
        first.values.min() - second.values.min(),
        _difference_lows(first, second, alpha).max(axis=1).min(),
        -_difference_lows(second, first, alpha).max(axis=1).min(),
    )


def _difference_lows(
    first: BootstrappedScores, second: BootstrappedScores, alpha: float
) -> Floats:
    """Return the lower end for ``first[i] - second[j]``, for every i and j."""
    # A pair's margin combines the two scores' own, which are correlated where i == j,
    # since the rows are then the same.
    below = first.values - first.bounds(alpha)[0]
    above = second.bounds(alpha)[1] - second.values
    squared = below[:, None] ** 2 + above**2
    correlation = _correlation(first.resampled, second.resampled)
    paired = np.flatnonzero(np.isfinite(below + above))
    squared[paired, paired] -= 2 * correlation[paired] * below[paired] * above[paired]
    return first.values[:, None] - second.values - np.sqrt(np.maximum(squared, 0))


def _correlation(first: Floats, second: Floats) -> Floats:
    a, b = row_variances(first), row_variances(second)
    covariance = (a + b - row_variances(first - second)) / 2
    scale = np.sqrt(a * b)
    ratio = np.divide(covariance, scale, out=np.zeros_like(a), where=scale > 0)
    return ratio.clip(-1, 1)


def mean_score(scores: BootstrappedScores, alpha: float) -> Estimate:
    """Estimate the expected score in a new environment, from held-out ones.

    Each environment helps to train the models that are tested in the others, so the k
    scores are correlated. When environments shift the target, their squared errors
    have correlation 1 / (k - 1)**2, which inflates the variance of the mean by
    (k - 1) / (k - 2). Two environments get the factor of `mean_difference`.
    """
    k, mean, (worst, best) = len(scores.values), scores.values.mean(), scores.limits
    if k < 2:
        return Estimate(mean, worst, best)
    share = ((k - 1) / (k - 2) if k > 2 else 3) / k
    # A few scores can agree by chance far more closely than their own noise, so the
    # margin is no less than the sampling of rows alone implies.
    within = np.sqrt(share * row_variances(scores.resampled).mean())
    margin = max(_t_margin(scores.values, share, alpha), ndtri(1 - alpha / 2) * within)
    if np.isfinite(worst) and worst < mean < best:  # on the logit scale, as in pooling
        span, part = best - worst, (mean - worst) / (best - worst)
        reach = margin / span / (part * (1 - part)) * np.array([-1, 1])
        return Estimate(mean, *(worst + span * expit(logit(part) + reach)))
    return Estimate(mean, max(mean - margin, worst), min(mean + margin, best))


def mean_difference(differences: Floats, alpha: float) -> Estimate:
    """Estimate the expected paired difference in a new environment.

    Between two equally good methods, much of the difference is the luck of training
    rows that all the fits share. Adding the ratio of test to training data,
    1 / (k - 1), to the usual 1 / k allows for that.
    """
    k, mean = len(differences), differences.mean()
    margin = _t_margin(differences, 1 / k + 1 / (k - 1), alpha) if k > 1 else np.inf
    return Estimate(mean, mean - margin, mean + margin)


def _t_margin(values: Floats, share: float, alpha: float) -> float:
    """Return Student's margin for a mean with this share of the values' variance."""
    return stdtrit(len(values) - 1, 1 - alpha / 2) * np.sqrt(share * values.var(ddof=1))
