"""The scale on which a model moves, and the range that its target can take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..._core.aliases import Floats, Indices, Values
from ..._core.columns import clip_outliers
from ..._core.data import Dataset
from ..._core.families import Family, Poisson
from ..._core.targets import EDGE
from .rows import UNNAMED, Rows

# The variance is the mean to one of these powers, as for counts up to costs.
_POWERS = np.array([1.0, 1.5, 2.0])
# In log likelihood by row. Below it the scales are alike, and the plain one is quicker.
_CLEAR_GAIN = 0.05
_MOST_UNEVEN = 30.0
_BATCH = 20_000
# A continuous target repeats no value, so one that many rows share is where it ends.
_PILED_SHARE, _PILED_ROWS = 0.02, 5


@dataclass(frozen=True)
class Link:
    """Between a model's predictions and the scores that the effects move.

    The noise's variance grows with the ``power`` of the mean. Unless that is zero, the
    scores are logarithms.
    """

    family: Family
    unit: float = 1.0
    centre: Floats | float = 0.0
    power: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    shift: float = 0.0  # keeps a root from setting zero far apart from small values

    @classmethod
    def learn(cls, expected: Floats, data: Dataset, power: float = 0.0) -> Self:
        """Take the unit and the centre from predictions for rows that were held out."""
        link, y = cls(data.target.family, power=power), data.target.encoded
        if link.family.has_dispersion:
            members, errors = weighted_members(data), y - expected[:, 0]
            if power:
                usual = float(np.mean(y))
                errors /= (expected[:, 0] / usual).clip(1 / _MOST_UNEVEN) ** (power / 2)
            unit = _noise(errors, members, y.std())
            family = Poisson(unit / usual) if power else link.family
            # For counts this is the 3/8 of Anscombe (1948).
            shift = 3 / 8 * float(np.quantile(y[y > 0], 0.1)) if power else 0.0
            shift *= (y == 0).any()
            link = cls(family, unit, 0.0, power, _limits(y, members), shift)
        return replace(link, centre=link.scores(expected, y).mean(axis=0))

    @property
    def score_unit(self) -> float:
        """What a score of one is in units of y, of its logarithm, or of log odds."""
        return self.family.unit if isinstance(self.family, Poisson) else self.unit

    def scores(self, prediction: Floats, y: Values | None = None) -> Floats:
        return self.family.link(self.family.expected(prediction, y) / self.unit, EDGE)

    def prediction(self, scores: Floats) -> Floats:
        # A mean of zero would rule out all that a target of zero and more can be.
        low, high = self.limits[0] or EDGE**2 * self.unit, self.limits[1]
        return (self.family.prediction(scores) * self.unit).clip(low, high)

    def rows(
        self,
        prediction: Floats,
        features: Floats,
        y: Values | None = None,
        subjects: Values | None = None,
    ) -> Rows:
        scores, ones = self.scores(prediction, y), np.ones(len(prediction))
        terms = np.ones((*scores.shape, 2 + features.shape[1]))
        terms[:, :, 1], terms[:, :, 2:] = scores - self.centre, features[:, None]
        response = scores if y is None else self.family.response(y) / self.unit
        precision = ones
        if self.power > 1:
            precision = np.exp((1 - self.power) * self.score_unit * scores[:, 0])
            precision = precision.clip(1 / _MOST_UNEVEN, _MOST_UNEVEN)
        subjects = np.full(len(ones), UNNAMED) if subjects is None else subjects
        return Rows(self.family, scores, terms, response, precision, subjects, ones)

    def batches(
        self, prediction: Floats, features: Floats
    ) -> Iterator[tuple[slice, Rows]]:
        """Each class copies the terms, so they are made for some rows at a time."""
        for start in range(0, len(prediction), _BATCH):
            at = slice(start, start + _BATCH)
            yield at, self.rows(prediction[at], features[at])

    def admitting(self, rows: Rows) -> Self:
        """Give up each limit that these labels lie beyond."""
        y, (low, high) = rows.response, self.limits
        if self.power and y.min() < 0:
            raise ValueError(
                f"y holds {y.min() * self.unit:.6g}, but it was never negative in "
                "training, and the model moves by factors. Mend or drop those rows, or "
                "fit again with some of them."
            )
        if y.min() < low / self.unit:
            low = 0.0 if y.min() >= 0 else -np.inf
        return replace(
            self, limits=(low, np.inf if y.max() > high / self.unit else high)
        )

    def levelled(self, values: Floats) -> Floats:
        """Put means or responses on a scale where the noise is about one throughout."""
        if not self.power:
            return values
        ratios = (values + self.shift / self.unit) * self.score_unit
        return ratios**self._root / (self._root * self.score_unit)

    def level(self, scores: Floats) -> Floats:
        return self.levelled(self.family.mean(scores)[:, 0])

    def unlevelled(self, levels: Floats) -> Floats:
        """Return to the units of y, within its limits."""
        if self.power:
            ratios = (levels.clip(0) * self._root * self.score_unit) ** (1 / self._root)
            levels = ratios / self.score_unit - self.shift / self.unit
        return (levels * self.unit).clip(*self.limits)

    def gain(self, scores: Floats) -> Floats:
        """Return the squared slope of the levelled mean in the score."""
        if not self.power:
            return np.ones(len(scores))
        ratios = self.family.mean(scores[:, 0]) * self.score_unit
        shifted = ratios + self.shift / self.unit * self.score_unit
        return (ratios * shifted ** (self._root - 1)) ** 2

    @property
    def _root(self) -> float:
        # The power two would call for a logarithm, which a zero does not have.
        return max(1 - self.power / 2, 0.25)


def variance_power(
    expected: Floats, data: Dataset, fitted: Floats, features: Floats
) -> float:
    """Return zero unless the model works in factors, and else the power of its noise.

    Two likelihoods tell, as for Box and Cox (1964): that of the errors of ``expected``,
    and that of a straight line through the predictions ``fitted`` in ``features``.
    """
    y, codes = data.target.encoded, data.environments.codes
    if not data.target.family.has_dispersion or min(expected.min(), fitted.min()) <= 0:
        return 0.0
    if y.min() < 0 or not data.target.varies():
        return 0.0
    y, mean, fitted = (each.ravel() / y.mean() for each in (y, expected, fitted))
    y, sizes = clip_outliers(y[:, None])[:, 0], np.bincount(codes)
    totals, predicted = np.bincount(codes, y), np.bincount(codes, mean)
    plain = _log_size(y - mean - ((totals - predicted) / sizes)[codes])
    mean = mean * (totals / predicted).clip(1 / _MOST_UNEVEN)[codes]
    relative = mean / np.exp(np.log(mean).mean())
    gains = [plain - _log_size((y - mean) / relative ** (p / 2)) for p in _POWERS]

    both = np.c_[fitted, np.log(fitted) * np.exp(np.log(fitted).mean())]
    design = np.c_[np.ones(len(both)), features]
    straight, logged = (both - design @ np.linalg.lstsq(design, both)[0]).T
    gain = max(gains) + _log_size(straight) - _log_size(logged)
    return float(_POWERS[np.argmax(gains)]) if gain > _CLEAR_GAIN else 0.0


def _log_size(errors: Floats) -> float:
    return float(np.log(np.mean(errors**2) + 1e-14) / 2)


def weighted_members(data: Dataset) -> list[Indices]:
    """Return the rows with weight, of each environment that has any."""
    members = data.environments.rows()
    if data.weights is not None:
        members = [rows[data.weights[rows] > 0] for rows in members]
    return [rows for rows in members if len(rows)]


def _noise(errors: Floats, members: list[Values], spread: float) -> float:
    """Return the usual size of an error within a site. It is never zero."""
    within = np.sqrt(np.mean([np.var(errors[rows]) for rows in members]))
    return float(max(within, 1e-4 * spread) or 1.0)


def _limits(y: Floats, members: list[Indices]) -> tuple[float, float]:
    """Return the ends where the target piles up, or those of a share or an amount."""

    def is_piled(end: float) -> bool:
        counts = pd.Series([np.sum(y[rows] == end) for rows in members])
        is_common = counts.sum() >= max(_PILED_SHARE * len(y), _PILED_ROWS)
        return bool(is_common and (counts > 0).mean() > 0.5 and y.min() < y.max())

    low, high = -np.inf, np.inf
    if y.min() >= 0:
        low, high = 0.0, 1.0 if y.max() <= 1 else 100.0 if 99 < y.max() <= 100 else high
    return (
        float(y.min() if is_piled(y.min()) else low),
        float(y.max() if is_piled(y.max()) else high),
    )
