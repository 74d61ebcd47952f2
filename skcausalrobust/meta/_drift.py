"""A level that drifts: where it stands, where it is going, and how sure that is.

Each period's level is the sum of a random walk, a trend whose slope may itself wander,
and a part that the next period does not inherit (Harvey, 1989). A few periods cannot
settle how large each is, so Kalman filters for a grid of sizes are averaged.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from .._core.aliases import Floats
from .._core.environments import SAME_TIME
from .._core.wording import label

# All are variances. The passing part has this share, and the walk has the rest.
_PASSING = (1.0, 0.95, 0.7, 0.3, 0.0)
# Of the first slope, over the mean squared change; of its steps, over the size.
# No trend is listed twice, to double its prior.
_TRENDS = ((0.0, 0.0), (0.0, 0.0), (1.0, 0.0), (1.0, 0.03), (1.0, 0.5))
# A trend fits one change at any size, and the other kinds only at the largest few.
_ODDS_OF_TREND = 0.15
_SIZES = np.geomspace(0.001, 2, 8)
_KINDS = np.array([(share, *trend) for share, trend in product(_PASSING, _TRENDS)])
# Student's, for the surprises: one wild period must not decide how the rest behave.
_DEGREES_OF_FREEDOM = 5
# Against a level that only scatters, these odds count as clear.
_CLEAR_ODDS = 3
# A slope that wanders fast keeps this share at each step (Gardner and McKenzie, 1985).
_DAMPING = 0.8
_TINY = 1e-100


@dataclass(frozen=True)
class Drift:
    """``past`` has each period's own level, and the others stand at the last period.

    The last two axes of each array are the series and the score.
    """

    times: Floats
    past: Floats
    level: Floats  # what lasts of the last period's own
    slope: Floats
    slope_error: Floats
    wandering: Floats  # the part of the slope that is not expected to last
    walk: Floats  # the variance of a step
    doubt: Floats  # the forecast's variance, as a cubic in the distance ahead
    evidence: Floats  # the log likelihood of each kind of drift, by the first series

    def at(self, times: Floats) -> Floats:
        """Return the forecast, or up to the last period the level that was seen."""
        ahead = (times - self.times[-1])[:, None, None]
        place = np.interp(times, self.times, np.arange(len(self.times)))
        below, share = place.astype(np.intp), (place % 1)[:, None, None]
        above = np.minimum(below + 1, len(self.times) - 1)
        seen = (1 - share) * self.past[below] + share * self.past[above]
        faded = ahead - (1 - _DAMPING ** ahead.clip(0)) / (1 - _DAMPING)
        forecast = self.level + ahead * self.slope - faded * self.wandering
        return np.where(ahead > SAME_TIME, forecast, seen)

    def variance(self, ahead: Floats) -> Floats:
        return np.tensordot(np.vander(ahead, 4, increasing=True), self.doubt, 1)

    def in_words(self, subject: str, step: str, classes: Any, unit: float = 1.0) -> str:
        """Say how the first series moves. Of several scores, tell of the clearest."""
        at = np.argmax(np.abs(self.slope[0]) / self.slope_error[0])
        slope, error = unit * self.slope[0, at], unit * self.slope_error[0, at]
        odds = ""
        if classes is not None:
            name = label(classes[at if len(classes) > 2 else 1])
            odds = f" in the log odds of class {name}"
        bayes_factor = logsumexp(self.evidence) - np.log(len(_KINDS)) - self.evidence[0]
        if bayes_factor < np.log(_CLEAR_ODDS):
            return f"{subject} shows no clear drift in {len(self.times)} periods."
        if abs(slope) > 2 * error:
            pace = f"{_rounded(abs(slope))} each {step}{odds}"
            return f"{subject} drifts {'up' if slope > 0 else 'down'} by about {pace}."
        size = np.sqrt(unit**2 * self.walk[0, at] + slope**2 + error**2)
        pace = f"{_rounded(size)} each {step}{odds}"
        return f"{subject} drifts by about {pace}, with no steady trend."


def _rounded(value: float) -> str:
    """Write two digits, as 1,200 and not as 1.2e+03."""
    return f"{float(f'{value:.2g}'):,.10g}"


def follow(
    times: Floats, levels: Floats, variances: Floats, evidence: Floats | float = 0.0
) -> Drift:
    """Follow noisy ``levels`` of shape (n_periods, n_series, n_scores).

    ``times`` rise, in steps. Each series is followed on its own, and its scores share
    their kind of drift. ``evidence`` is that of other records for each kind.
    """
    gaps = np.diff(times)
    changes = np.diff(levels, axis=0) ** 2 / np.maximum(gaps, 1)[:, None, None]
    scale = np.median(variances, axis=0) + changes.sum(axis=0) / max(len(gaps), 1)
    scale = np.maximum(scale, _TINY)
    levels, variances = levels / np.sqrt(scale), variances / scale

    # The axes are the kind, the size, the series and the score.
    share, of_slope, bend = _KINDS.T[:, :, None, None, None]
    size = _SIZES[:, None, None]
    passing, walk, bend = share * size, (1 - share) * size, bend * size
    slope, between, fit = np.zeros((3, len(_KINDS), len(_SIZES), *scale.shape))
    level, of_level = levels[0] + slope, variances[0] + passing
    own = [level]
    for gap, seen, variance in zip(gaps, levels[1:], variances[1:], strict=True):
        level = level + gap * slope
        of_level = of_level + gap * (
            2 * between + walk + gap * (of_slope + gap * bend / 3)
        )
        between = between + gap * (of_slope + gap * bend / 2)
        total = of_level + passing + variance
        pull = (seen - level) / total
        surprise = np.log1p(pull**2 * total / _DEGREES_OF_FREEDOM)
        fit -= (np.log(total) + (_DEGREES_OF_FREEDOM + 1) * surprise) / 2
        level, slope = level + of_level * pull, slope + between * pull
        of_slope = of_slope + gap * bend - between**2 / total
        left = (passing + variance) / total
        of_level, between = of_level * left, between * left
        own.append(seen - variance * pull)

    fit = fit.sum(axis=-1, keepdims=True)
    prior = evidence + np.log(_ODDS_OF_TREND) * _KINDS[:, 1]
    weights = softmax(fit + prior[:, None, None, None], axis=(0, 1))
    weights = np.broadcast_to(weights, level.shape)

    def mean(values: Floats) -> Floats:
        return np.sum(weights * values, axis=(-4, -3))

    apart, steeper = level - mean(level), slope - mean(slope)
    doubt = [
        mean(of_level + passing + apart**2),
        mean(2 * between + walk + 2 * apart * steeper),
        mean(of_slope + steeper**2),
        mean(bend / 3),
    ]
    # A slope that is damped keeps its size if its steps have this variance.
    upkeep = (1 - _DAMPING**2) * slope**2
    fleeting, unit = bend / np.maximum(np.maximum(upkeep, bend), _TINY), np.sqrt(scale)
    return Drift(
        times,
        unit * mean(np.array(own)),
        unit * mean(level),
        unit * mean(slope),
        unit * np.sqrt(doubt[2]),
        unit * mean(slope * fleeting),
        scale * mean(walk),
        scale * np.array(doubt),
        logsumexp(fit[:, :, 0, 0], axis=1),
    )
