"""The scale on which a model moves, and the range that its target can take."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._core.aliases import Floats, Indices, Values
from ..._core.columns import clip_outliers
from ..._core.data import Dataset
from ..._core.families import Family, Poisson
from ..._core.targets import EDGE
from .limits import Limits
from .rows import UNNAMED, Rows

# The variance is the mean to one of these powers, as for counts up to costs.
_POWERS = np.array([1.0, 1.5, 2.0])
# In log likelihood by row. Below it the scales are alike, and the plain one is quicker.
_CLEAR_GAIN = 0.05
_MOST_UNEVEN = 30.0
_BATCH = 20_000
# Of the mean. A model that can predict less than zero tells no smaller values apart.
_FLOOR = 0.05
# Of the noise. A mean of zero would rule out all that an amount can be.
_LEAST_MEAN = 0.01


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
    limits: Limits = field(default_factory=Limits)
    shift: float = 0.0  # keeps a root from setting zero far apart from small values
    edge: float = EDGE

    @classmethod
    def learn(cls, expected: Floats, data: Dataset, power: float = 0.0) -> Self:
        """Take the unit and the centre from predictions for rows that were held out."""
        link, y = cls(data.target.family, power=power), data.target.encoded
        if link.family.has_dispersion:
            members, errors = weighted_members(data), y - expected[:, 0]
            link = replace(link, limits=Limits.learn(y, expected[:, 0], members))
            if power:
                relative = (expected[:, 0] / y.mean()).clip(1 / _MOST_UNEVEN)
                errors /= relative ** (power / 2)
            link = replace(link, unit=_noise(errors, members, data.weights, y.std()))
        if power:
            # For counts this is the 3/8 of Anscombe (1948).
            shift = 3 / 8 * float(np.quantile(y[y > 0], 0.1)) * (y == 0).any()
            edge = EDGE if expected.min() > 0 else _FLOOR
            family = Poisson(link.unit / y.mean())
            link = replace(link, family=family, shift=shift, edge=edge)
        return replace(link, centre=link.scores(expected, y).mean(axis=0))

    @property
    def score_unit(self) -> float:
        """What a score of one is in units of y, of its logarithm, or of log odds."""
        return self.family.unit if isinstance(self.family, Poisson) else self.unit

    def scores(self, prediction: Floats, y: Values | None = None) -> Floats:
        mean = self.family.expected(prediction, y) / self.unit
        return self.family.link(mean, self.edge)

    def prediction(self, scores: Floats, own: Floats | None = None) -> Floats:
        """Given the model's ``own`` prediction, keep it within the target's range."""
        prediction = self.family.prediction(scores) * self.unit
        if own is None or not self.family.has_dispersion:
            return prediction
        least = 0.0 if self.power else _LEAST_MEAN * self.unit
        return self.limits.clip(prediction, own, least)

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
        subjects = np.full(len(ones), UNNAMED) if subjects is None else subjects
        return Rows(self.family, scores, terms, response, subjects, ones, ones)

    def batches(
        self, prediction: Floats, features: Floats
    ) -> Iterator[tuple[slice, Rows]]:
        """Each class copies the terms, so they are made for some rows at a time."""
        for start in range(0, len(prediction), _BATCH):
            at = slice(start, start + _BATCH)
            yield at, self.rows(prediction[at], features[at])

    def admitting(self, rows: Rows) -> Self:
        """Give up each limit that these labels lie beyond."""
        y = rows.response * self.unit
        return replace(self, limits=self.limits.admitting(y.min(), y.max()))

    def levelled(self, values: Floats) -> Floats:
        """Put means or responses on a scale where the noise is about one throughout."""
        if not self.power:
            return values
        ratios = (values + self.shift / self.unit) * self.score_unit
        return ratios**self._root / (self._root * self.score_unit)

    def level(self, scores: Floats) -> Floats:
        return self.levelled(self.family.mean(scores)[:, 0])

    def unlevelled(self, levels: Floats) -> Floats:
        """Return to the units of y."""
        if self.power:
            ratios = (levels.clip(0) * self._root * self.score_unit) ** (1 / self._root)
            levels = (ratios / self.score_unit - self.shift / self.unit).clip(0)
        return levels * self.unit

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
    if not data.target.family.has_dispersion or y.min() < 0 or not data.target.varies():
        return 0.0
    y, mean, fitted = (each.ravel() / y.mean() for each in (y, expected, fitted))
    floor = EDGE if min(mean.min(), fitted.min()) > 0 else _FLOOR
    mean, logs = mean.clip(floor), np.log(fitted.clip(floor))
    y, sizes = clip_outliers(y[:, None])[:, 0], np.bincount(codes)
    totals, predicted = np.bincount(codes, y), np.bincount(codes, mean)
    plain = _log_size(y - mean - ((totals - predicted) / sizes)[codes])
    mean = mean * (totals / predicted).clip(1 / _MOST_UNEVEN)[codes]
    relative = mean / np.exp(np.log(mean).mean())
    gains = [plain - _log_size((y - mean) / relative ** (p / 2)) for p in _POWERS]

    both = np.c_[fitted, logs * np.exp(logs.mean())]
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


def _noise(
    errors: Floats, members: list[Indices], weights: Floats | None, spread: float
) -> float:
    """Return the usual size of an error within a site. It is never zero."""
    weights = np.ones(len(errors)) if weights is None else weights
    variances = [np.cov(errors[at], aweights=weights[at], bias=True) for at in members]
    return float(max(np.sqrt(np.mean(variances)), 1e-4 * spread) or 1.0)
