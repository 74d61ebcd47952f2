"""What a model expected in each held-out environment, beside what happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.aliases import Floats, Indices, Values
from ..._core.censoring.kaplan_meier import Timeline
from ..._core.censoring.records import reaches
from ..._core.families import Binomial, Family
from ..._invariance.sites import Sites
from .study import Part, Study


@dataclass(frozen=True)
class Outcomes:
    """For classes and censored times, ``observed`` is 1 for the event and else 0.

    ``weights`` are the caller's, and for censored times those of the rows whose state
    at the horizon is known. ``given`` then has the records and the caller's weights.
    """

    observed: Floats
    expected: Floats
    weights: Floats
    units: Indices
    family: Family
    given: tuple[Values, Floats] | None = None

    @property
    def site(self) -> Sites:
        subjects = None if self.are_independent else self.units
        return Sites(np.zeros(len(self.units), dtype=np.intp), subjects, self.weights)

    @property
    def are_independent(self) -> bool:
        return bool(np.bincount(self.units).max(initial=0) <= 1)

    def take(self, rows: Any) -> "Outcomes":
        observed, expected = self.observed[rows], self.expected[rows]
        weights, units = self.weights[rows], self.units[rows]
        return Outcomes(observed, expected, weights, units, self.family)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))

    @classmethod
    def joined(cls, found: list["Outcomes"]) -> "Outcomes":
        units = [each.units * len(found) + at for at, each in enumerate(found)]
        observed, expected, weights = (
            np.concatenate([getattr(each, name) for each in found])
            for name in ("observed", "expected", "weights")
        )
        return cls(observed, expected, weights, np.concatenate(units), found[0].family)


def held_out_outcomes(study: Study, name: Any) -> list[Outcomes | None]:
    """Return those of each environment, or None where there is nothing to calibrate."""
    return [_outcomes(study, parts) for parts in study.by_environment(name).values()]


def _outcomes(study: Study, parts: list[Part]) -> Outcomes | None:
    data, family = study.data, study.data.family
    if data.values.ndim > 1 or not all(family.method in p.responses for p in parts):
        return None
    rows = np.concatenate([part.rows for part in parts])
    prediction = np.concatenate([part.responses[family.method] for part in parts])
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if not weights.any():
        return None
    prediction = prediction.astype(np.float64).reshape(len(rows), -1)[weights > 0]
    rows, weights = rows[weights > 0], weights[weights > 0]
    y, units = data.target.encoded[rows], study.sampling.units_of(rows)
    if data.target.is_censored:
        if not reaches(y, family.horizon):
            return None
        is_case, known = Timeline(y).known_by(family.horizon, weights)
        observed, expected = is_case.astype(float), prediction[:, 0]
        return Outcomes(observed, expected, known, units, Binomial(), (y, weights))
    observed, expected = family.to_calibrate(y, prediction)
    if not data.event_code:
        observed, expected = 1 - observed, prediction[:, 0]
    return Outcomes(observed, expected, weights, units, family.marginal)
