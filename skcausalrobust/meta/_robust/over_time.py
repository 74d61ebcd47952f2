"""The default model's members for periods. Its trees see the period as a column."""

from dataclasses import dataclass, replace

import numpy as np

from ..._core.aliases import Floats, Indices
from ..._invariance.sites import TINY, Sites
from .._drift import Drift, follow
from .bases import Features
from .members import KERNEL, RIDGE, WEAK_RIDGE, Boosting, Constant, Forest, Line, Linear
from .training import Member, Scorer, Training

#: The member whose level is put into words.
LEVEL = "ridge with a level"

_HALF_LIFE = 1.5
# The latest periods each have a level of their own. Earlier ones share as many again.
_MAX_LEVELS = 30


def members_over_time(stride: float) -> dict[str, Member]:
    """Return members that ignore time, forget old rows, or follow a drifting level.

    ``stride`` is the number of steps that counts as one period in forgetting.
    """
    return {
        "constant": Constant(),
        "weak ridge": WEAK_RIDGE,
        "recent ridge": replace(RIDGE, half_life=_HALF_LIFE * stride),
        LEVEL: WithLevel(RIDGE),
        "kernel with a level": WithLevel(KERNEL),
        "boosting": Boosting(),
        "ridge, then extra trees": Forest(RIDGE),
        # So strong a penalty leaves the level alone.
        "a level, then extra trees": Forest(WithLevel(Line("columns", 1e4))),
    }


@dataclass(frozen=True)
class WithLevel:
    """A line whose intercept drifts, and is forecast.

    Its slopes come from within periods, so two columns that merely rise together over
    the years are not taken to explain each other.
    """

    line: Line

    def fit(self, training: Training) -> Scorer:
        training, family = training.few, training.family
        times = training.features.times
        assert times is not None
        blocks = _blocks(times)
        middles = np.bincount(blocks, times) / np.bincount(blocks)
        # The level takes a step between any two periods, counted back from the last.
        sizes = np.sqrt(np.diff(middles))
        steps = sizes * (blocks[:, None] <= np.arange(len(sizes)))
        line, stepped = self.line.solve(training, steps)

        # Those are shrunk. A step of Newton's method gives each period's own level.
        sites = Sites(blocks, None, training.weights)
        mean, weights = family.mean(line(training.features) + stepped), sites.weights
        residuals, totals = training.response - mean, sites.sum(weights)
        information = sites.sum(weights * family.curvature(mean))
        information += family.least_curvature
        levels = sites.means(stepped) + sites.sum(weights * residuals) / information
        variances = sites.sum(weights**2) / (totals + TINY) / information
        if family.has_dispersion:
            within = np.sum(weights * sites.centre(residuals) ** 2)
            variances *= within / max(len(times) - sites.n_sites, 1)
        return Drifting(line, follow(middles, levels[:, None], variances[:, None]))


@dataclass(frozen=True)
class Drifting:
    line: Linear
    drift: Drift

    def __call__(self, features: Features) -> Floats:
        assert features.times is not None
        return self.line(features) + self.drift.at(features.times)[:, 0]


def _blocks(times: Floats) -> Indices:
    periods, codes = np.unique(times, return_inverse=True)
    n_old = max(len(periods) - _MAX_LEVELS, 0)
    n_shared = min(n_old, _MAX_LEVELS)
    shared = codes * n_shared // max(n_old, 1)
    return np.where(codes < n_old, shared, codes - n_old + n_shared)
