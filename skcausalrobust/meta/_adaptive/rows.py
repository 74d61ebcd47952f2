"""Rows as the random effects see them."""

from dataclasses import dataclass, fields

import numpy as np

from ..._core.aliases import Floats, Indices, Values
from ..._core.families import Family

OFFSET, SLOPE, FEATURES = range(3)
#: In place of a subject's key, where none was given.
UNNAMED = np.uint64(0)


def code_keys(subjects: Indices) -> Values:
    return subjects.astype(np.uint64) + 1


@dataclass(frozen=True)
class Rows:
    """Quantities are in units of the usual noise.

    ``terms[row, column]`` holds 1, the centred score, and the features, for each column
    of ``scores``. ``counts`` is what each row is worth, given its weight and its
    subject's other rows.
    """

    family: Family
    scores: Floats
    terms: Floats
    response: Floats
    subjects: Values
    weights: Floats
    counts: Floats

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def size(self) -> float:
        """The number of independent rows that would tell as much."""
        return float(self.counts.sum())

    @property
    def features(self) -> Floats:
        return self.terms[:, 0, FEATURES:]

    @property
    def units(self) -> Indices:
        """Number the subjects from zero. A row without one is its own."""
        units, is_named = np.arange(len(self)), self.subjects != UNNAMED
        if not is_named.any():
            return units
        units[is_named] = -1 - np.unique(self.subjects[is_named], False, True)[1]
        return np.unique(units, return_inverse=True)[1]

    @property
    def n_alike(self) -> Indices:
        """The number of rows of each row's subject."""
        units = self.units
        return np.bincount(units)[units]

    def outcomes(self, unit: float = 1.0) -> Values:
        """Return y as it was encoded."""
        if self.family.has_dispersion:
            return self.response[:, 0] * unit
        if self.response.shape[1] > 1:
            return self.response.argmax(axis=1)
        return self.response[:, 0].astype(np.intp)

    def take(self, rows: Indices) -> "Rows":
        return Rows(self.family, *(each[rows] for each in self._arrays()))

    def join(self, *others: "Rows") -> "Rows":
        parts = zip(*(each._arrays() for each in (self, *others)), strict=True)
        return Rows(self.family, *map(np.concatenate, parts))

    def _arrays(self) -> list[Values]:
        return [getattr(self, each.name) for each in fields(self)[1:]]

    def squares(self) -> Floats:
        """Return each row's sum of squares for each kind of term."""
        squares = np.mean(self.terms**2, axis=1)
        return np.c_[squares[:, :FEATURES], squares[:, FEATURES:].sum(axis=1)]

    def reach(self) -> Floats:
        return self.squares().mean(axis=0)

    def moved(self, effects: Floats) -> Floats:
        return self.scores + np.einsum("nkq,kq->nk", self.terms, effects)

    def deviances(self, scores: Floats) -> Floats:
        """Return each row's squared error, or twice its log loss."""
        return 2 * self.family.loss(self.response, scores).clip(0)
