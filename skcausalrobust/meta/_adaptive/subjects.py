"""What a row is worth, where its subject has given others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._core.aliases import Floats, Indices
from .rows import UNNAMED, Rows

# Subjects are alike to another degree at each site, so the past counts as no more.
_MAX_STRENGTH = 10.0


@dataclass(frozen=True)
class Recurrence:
    """The ``correlation`` of a subject's errors, as sure as from ``strength`` subjects.

    Rows without a subject are taken to come ``usual_rows`` from each.
    """

    correlation: float = 1.0
    strength: float = 1.0
    usual_rows: float = 1.0

    @classmethod
    def learn(cls, sites: list[Rows]) -> Self:
        found = cls()._with(sites)
        usual = float(np.concatenate([each.n_alike for each in sites]).mean())
        if usual > 1 and found == cls():  # a site is one subject, and shares its effect
            return cls(0.0, found.strength, usual)
        return cls(found.correlation, min(found.strength, _MAX_STRENGTH), usual)

    def counted(self, rows: Rows, *, for_slopes: bool = False) -> Rows:
        """Divide each row by the design effect of subject and weight (Kish, 1965).

        For slopes, a subject's rows repeat each other only as far as their features do
        too (Scott and Holt, 1982).
        """
        unnamed = rows.subjects == UNNAMED
        n_alike = np.where(unnamed, min(self.usual_rows, unnamed.sum()), rows.n_alike)
        correlation = self._with([rows]).correlation
        if for_slopes and rows.features.size:
            correlation *= _intraclass(rows.features, rows.units)[0]
        weights = rows.weights / rows.weights.max()
        weights *= weights.sum() / (weights @ weights)
        return replace(rows, counts=weights / (1 + (n_alike - 1) * correlation))

    def _with(self, sites: list[Rows]) -> Self:
        total, strength = self.correlation * self.strength, self.strength
        for rows in sites:
            errors = rows.response - rows.family.mean(rows.scores)
            correlation, weight = _intraclass(errors, rows.units)
            total, strength = total + weight * correlation, strength + weight
        return replace(self, correlation=total / strength, strength=strength)


def _intraclass(values: Floats, units: Indices) -> tuple[float, int]:
    """Return the correlation by a one-way analysis of variance, and its least df."""
    sizes, n_rows = np.bincount(units), len(units)
    n_between, n_within = len(sizes) - 1, n_rows - len(sizes)
    if not n_between or not n_within:
        return 1.0, 0
    values = values - values.mean(axis=0)
    sums = np.array([np.bincount(units, each) for each in values.T])
    shared = np.sum(sums**2 / sizes)
    within = (np.sum(values**2) - shared) / n_within
    between = (shared - n_between * within) / (n_rows - sizes @ sizes / n_rows)
    correlation = np.clip(between / max(between + within, 1e-300), 0, 1)
    return float(correlation), min(n_between, n_within)
