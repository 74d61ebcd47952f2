"""What a row is worth, where its subject has given others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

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
        if (
            usual > 1 and found == cls()
        ):  # each site is one subject, and shares its effect
            return cls(0.0, found.strength, usual)
        return cls(found.correlation, min(found.strength, _MAX_STRENGTH), usual)

    def counted(self, rows: Rows) -> Rows:
        """Divide each row by the design effect of subject and weight (Kish, 1965)."""
        unnamed = rows.subjects == UNNAMED
        n_alike = np.where(unnamed, min(self.usual_rows, unnamed.sum()), rows.n_alike)
        correlation = self._with([rows]).correlation
        weights = rows.weights / rows.weights.max()
        weights *= weights.sum() / (weights @ weights)
        return replace(rows, counts=weights / (1 + (n_alike - 1) * correlation))

    def _with(self, sites: list[Rows]) -> Self:
        """Add each site's estimate, from a one-way analysis of variance."""
        total, strength = self.correlation * self.strength, self.strength
        for rows in sites:
            units, n_rows = rows.units, len(rows)
            sizes = np.bincount(units)
            if not 1 < len(sizes) < n_rows:
                continue
            errors = rows.response - rows.family.mean(rows.scores)
            errors = errors - errors.mean(axis=0)
            sums = np.array([np.bincount(units, each) for each in errors.T])
            shared, n_free = np.sum(sums**2 / sizes), len(sizes) - 1
            within = (np.sum(errors**2) - shared) / (n_rows - len(sizes))
            between = (shared - n_free * within) / (n_rows - sizes @ sizes / n_rows)
            weight = min(n_free, n_rows - len(sizes))
            total += weight * np.clip(between / max(between + within, 1e-300), 0, 1)
            strength += weight
        return replace(self, correlation=float(total / strength), strength=strength)
