"""The next period's departure from a model, from those of the periods so far.

The slopes are fitted within periods, in several ways: each lets old rows fade at its
own pace, and is shrunk by its own prior. Given the slopes, the offset drifts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from ..._core.aliases import Floats, Indices, Masks, Values
from .._drift import Drift, follow
from .departures import Departure
from .rows import OFFSET, Rows

_HALF_LIVES = np.array([0.7, 2.0, 6.0, np.inf])
# The variance that the slope on the score adds to a row, and again the other slopes.
_PRIORS = np.array([0.01, 0.1, 1.0, 10.0])
#: The first way leaves the slopes as they are.
N_WAYS = 1 + len(_HALF_LIVES) * len(_PRIORS)
# A period's loss is taken as quadratic around a cautious fit, with these variances.
# Around its best fit, periods with more events would seem more precise, and weigh more.
_CAUTIOUS, _WIDE = np.array([0.1, 0.02, 0.1]), np.array([9.0, 1.0, 1.0])
# This keeps the offset finite where the model is certain of every row.
_RIDGE = np.array([0.1, 0.0, 0.0])


@dataclass(frozen=True)
class Period:
    """What a period's labels say of its departure: half a deviance v'Hv/2 - b'v."""

    time: float
    curvature: Floats
    pull: Floats
    kinds: Indices
    slots: Indices
    effects: Floats  # of that fit

    @classmethod
    def of(cls, rows: Rows, time: float, before: Self | None) -> tuple[Self, Departure]:
        """Return it with its fit, which starts from the period ``before``."""
        family, start = rows.family, np.zeros(rows.terms.shape[1:])
        start = start if before is None or family.is_quadratic else before.effects
        own = Departure(replace(rows, scores=rows.moved(start)), noise=1.0)
        own.settle(_WIDE if family.has_dispersion else _CAUTIOUS)
        curvature, pull = own.quadratic(_RIDGE * (not family.is_quadratic))
        pull += curvature @ start.ravel()[np.unique(own.slots, return_index=True)[1]]
        effects = start + own.effects
        return cls(time, curvature, pull, own.kinds, own.slots, effects), own

    def join(self, other: Self) -> Self:
        curvature, pull = self.curvature + other.curvature, self.pull + other.pull
        return replace(self, curvature=curvature, pull=pull)

    @property
    def are_offsets(self) -> Masks:
        return self.kinds == OFFSET

    @cached_property
    def offsets(self) -> Values:
        """The best offsets for slopes s are ``offsets[:, 0] - offsets[:, 1:] @ s``."""
        own = self.are_offsets
        sides = np.column_stack([self.pull[own], self.curvature[own][:, ~own]])
        return np.linalg.solve(self.curvature[own][:, own], sides)

    def within(self) -> Floats:
        """Return b and then H for the slopes, if the offsets are free."""
        own = self.are_offsets
        sides = np.column_stack([self.pull[~own], self.curvature[~own][:, ~own]])
        return sides - self.curvature[~own][:, own] @ self.offsets


@dataclass(frozen=True)
class Forecast:
    """``slopes[way]`` has the effects of a departure, less the offsets of ``drift``."""

    slopes: Floats
    drift: Drift

    @classmethod
    def of(cls, periods: list[Period], reach: Floats, evidence: Floats) -> Self:
        """``reach`` is the mean square of each kind of term."""
        first, times = periods[0], np.array([each.time for each in periods])
        free = ~first.are_offsets
        fading = 2 ** ((times - times[-1]) / _HALF_LIVES[:, None])
        sums = np.tensordot(fading, [each.within() for each in periods], 1)
        penalty = np.diag(reach[first.kinds[free]].clip(1e-9))
        values = np.zeros((N_WAYS, len(free)))
        for way, (own, prior) in enumerate(product(sums, _PRIORS), start=1):
            values[way, free] = np.linalg.solve(own[:, 1:] + penalty / prior, own[:, 0])

        offsets = np.array([each.offsets for each in periods])
        levels = offsets[..., :1] - offsets[..., 1:] @ values[:, free].T
        variances = 1 / np.array([each.curvature.diagonal()[~free] for each in periods])
        drift = follow(times, levels.swapaxes(1, 2), variances[:, None], evidence)
        return cls(values[:, first.slots].reshape(N_WAYS, levels.shape[1], -1), drift)

    def effects(self, time: float) -> Floats:
        """Return each way's departure at a time."""
        effects = self.slopes.copy()
        effects[..., OFFSET] = self.drift.at(np.array([time]))[0]
        return effects
