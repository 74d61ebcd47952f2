"""Scores and their differences, pooled over environments by random effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from ..._core.aliases import Floats, Masks, Values
from ..._invariance.pooling import Pool, pool
from .intervals import BootstrappedScores, Estimate, row_variances

POOLED_COLUMNS = ["pooled", "low", "high", "next_low", "next_high"]
POOLED_COLUMNS += ["tau", "i_squared", "n_environments"]

# With fewer units, a score's own bootstrap variance is itself mostly luck.
_RELIABLE_UNITS = 10
TINY_UNITS, _TINY_CLASS = 20, 10


@dataclass(frozen=True)
class PooledScore:
    mean: Estimate
    next_low: float = np.nan
    next_high: float = np.nan


def pool_scores(scores: BootstrappedScores, alpha: float) -> PooledScore:
    """Estimate the typical true score, and the range of the next environment's."""
    k, (worst, best) = len(scores.values), scores.limits
    if scores.exact.all():
        value = scores.values.mean()
        return PooledScore(Estimate(value, value, value), value, value)
    if k < 2:
        return PooledScore(Estimate(scores.values[0], worst, best))
    linked = _mean_and_range(pool(*_linked(scores)), alpha)
    if np.isfinite(worst):
        found = worst + (best - worst) * expit(linked)
    else:
        found = best - np.exp(np.minimum(-linked, 700)) if np.isfinite(best) else linked
    return PooledScore(Estimate(*found[:3]), *found[3:])


def _mean_and_range(pooled: Pool, alpha: float) -> Floats:
    """Return the mean with its ends, then a range for the next site that holds them."""
    mean = pooled.mean + pooled.margin(alpha) * np.array([0, -1, 1])
    if pooled.df < 2:  # two sites cannot tell how much sites differ
        return np.append(mean, [np.nan, np.nan])
    low, high = pooled.posteriors()[1].interval(alpha)
    return np.append(mean, [min(low, mean.min()), max(high, mean.max())])


def pool_calibration(figures: pd.DataFrame, measure: str, alpha: float) -> list[float]:
    """Return the ``POOLED_COLUMNS``. A ratio is pooled in logarithms."""
    columns = [measure, f"{measure}_low", f"{measure}_high"]
    value, low, high = figures[columns].to_numpy().T
    back: Any = np.asarray
    if measure == "observed_expected":
        # A site with no event counts as having half a one. Its bound is for so many:
        is_none, most = value == 0, -np.log(alpha / 2)
        value = np.where(is_none, high / 2 / most, value)
        low = np.where(is_none, value**2 / high / most, low)
        value, low, high, back = np.log(value), np.log(low), np.log(high), np.exp
    usable = np.isfinite(value + low + high)
    if usable.sum() < 2:
        return [np.nan] * (len(POOLED_COLUMNS) - 1) + [usable.sum()]
    errors = (high - low)[usable] / 2 / ndtri(1 - alpha / 2)
    pooled = pool(value[usable], errors**2)
    ends = back(_mean_and_range(pooled, alpha))
    # Higgins and Thompson (2002), with their typical variance within a site.
    weights = 1 / pooled.variances
    within = pooled.df / (weights.sum() - weights @ weights / weights.sum())
    spread = [np.sqrt(pooled.between), pooled.between / (pooled.between + within)]
    return [*map(float, [*ends, *spread]), usable.sum()]


def _linked(scores: BootstrappedScores) -> tuple[Floats, Floats]:
    """Return scores and variances on an unbounded scale: logit, or log for losses."""
    (worst, best), units = scores.limits, np.maximum(scores.n_units, 1)
    values, variances = scores.values, row_variances(scores.resampled)
    per_unit = float(np.mean(variances * units))
    if np.isfinite(worst):
        # A perfect score on a few rows is half a row short of perfect.
        edge = 0.5 / (2 * units + 1)
        share = np.clip((values - worst) / (best - worst), edge, 1 - edge)
        slope = 1 / (share * (1 - share) * (best - worst))
        values, variances, per_unit = logit(share), variances * slope**2, 4.0
    elif np.isfinite(best):
        loss = np.maximum(best - values, 1e-9 * (best - values).max() or 1e-300)
        values, variances, per_unit = -np.log(loss), variances / loss / loss, 1.0
    reliable = (units >= _RELIABLE_UNITS) & (variances > 0)
    if reliable.any():
        per_unit = float(np.median((variances * units)[reliable]))
    return values, np.where(reliable, variances, per_unit / units)


def too_small(scores: BootstrappedScores, by_class: bool, alpha: float) -> Masks:
    """Mark the few-row scores whose noise dwarfs all that the others differ by.

    One that is clearly the worst even so is not marked.
    """
    defined = np.isfinite(scores.values)
    marked = np.zeros_like(defined)
    few = scores.n_units[defined] < (_TINY_CLASS if by_class else TINY_UNITS)
    if few.all() or not few.any():
        return marked
    scores = scores.take(defined)
    values, variances = _linked(scores)
    usual = pool(values[~few], variances[~few]).between + np.median(variances[~few])
    is_clear = scores.bounds(alpha / len(values))[1] < scores.values[~few].min()
    if not scores.is_bounded:  # two or three rows then give an interval without end
        variances = variances * (scores.quantiles(alpha) / ndtri(1 - alpha / 2)) ** 2
    marked[defined] = few & (variances > 3 * usual) & ~is_clear
    return marked


def pool_differences(
    differences: Floats, resampled: Floats, sizes: Values, alpha: float
) -> tuple[Estimate, float]:
    """Estimate the expected paired difference in a new environment, with a p-value."""
    k = len(differences)
    if k < 2:
        return Estimate(differences[0], -np.inf, np.inf), 1.0
    # Noise is taken to fall with size: a site's own estimate of it moves with its luck.
    per_row = np.average(row_variances(resampled) * sizes, weights=sizes)
    if not per_row and not np.ptp(differences):
        return Estimate(*[differences[0]] * 3), float(differences[0] == 0)
    mean, _ = pool(differences, per_row / sizes).posteriors()
    pvalue = max(2 * min(mean.below(0), 1 - mean.below(0)), 0.0)
    return Estimate(float(mean.shares @ mean.means), *mean.interval(alpha)), pvalue
