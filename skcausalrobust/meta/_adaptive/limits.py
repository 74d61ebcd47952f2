"""The range that a quantity can take, as far as its values show."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..._core.aliases import Floats, Indices

Range = tuple[float, float]
_ANY = -np.inf, np.inf
# A continuous target repeats no value, so one that many rows share is where it ends.
_PILED_SHARE = 0.02
# If this many rows should have crossed a value, chance keeps all back in under 1%.
_ROWS_AS_PROOF = 5


@dataclass(frozen=True)
class Limits:
    """The values press against the ``firm`` ends, and only stay within the ``soft``.

    A temperature may be positive by chance. So a soft end gives way, in each row, to a
    prediction that lies beyond it.
    """

    firm: Range = _ANY
    soft: Range = _ANY

    @classmethod
    def learn(cls, y: Floats, expected: Floats, members: list[Indices]) -> Self:
        sites = [y[rows] for rows in members]
        moved = [expected[at] + np.mean(y[at] - expected[at]) for at in members]
        y, expected = np.concatenate(sites), np.concatenate(moved)
        noise = np.sqrt(np.mean((y - expected) ** 2)) + np.finfo(float).tiny

        def is_piled(end: float) -> bool:
            counts = np.array([np.sum(each == end) for each in sites])
            is_common = counts.sum() >= max(_PILED_SHARE * len(y), _ROWS_AS_PROOF)
            return bool(is_common and np.mean(counts > 0) > 0.5 and np.ptp(y))

        def is_pressed(beyond: Floats) -> bool:
            chances = ndtr(beyond.clip(-9 * noise, 9 * noise) / noise)
            return bool(chances.sum() >= _ROWS_AS_PROOF)

        (low, high), soft = _ANY, _ANY
        if y.min() >= 0:  # an amount, and perhaps a share or a percentage
            soft = 0.0, 1.0 if y.max() <= 1 else high
            top = 1.0 if y.max() <= 1 else 100.0
            low = 0.0 if is_pressed(-expected) else low
            high = top if y.max() <= top and is_pressed(expected - top) else high
        low = float(y.min()) if is_piled(y.min()) else low
        return cls((low, float(y.max()) if is_piled(y.max()) else high), soft)

    def admitting(self, low: float, high: float) -> "Limits":
        """Give up each end that labels of this range lie beyond."""
        margin = 1e-9 * max(abs(low), abs(high))

        def kept(ends: Range) -> Range:
            return (
                ends[0] if ends[0] <= low + margin else -np.inf,
                ends[1] if ends[1] >= high - margin else np.inf,
            )

        return Limits(kept(self.firm), kept(self.soft))

    def clip(self, values: Floats, predicted: Floats, least: float = 0.0) -> Floats:
        """Keep values within range, and ``least`` above an end of zero."""
        (low, high), (soft_low, soft_high) = self.firm, self.soft
        lows = np.maximum(low, np.where(predicted >= soft_low, soft_low, low))
        highs = np.minimum(high, np.where(predicted <= soft_high, soft_high, high))
        return values.clip(np.where(lows == 0, least, lows), highs)
