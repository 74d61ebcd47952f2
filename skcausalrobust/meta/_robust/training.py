"""Rows that members are fitted on, with the work that they share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..._core.aliases import Floats
from ..._core.data import Dataset
from ..._core.environments import Calendar
from ..._invariance.samples import sampled_rows
from .bases import Bases, Features

# A few hundred coefficients gain nothing from more rows, and their basis is large.
_ROWS_FOR_BASES = 50_000

#: A fitted member, which gives the family's scores.
Scorer = Callable[[Features], Floats]


class Member(Protocol):
    def fit(self, training: "Training") -> Scorer: ...


class Training:
    """With a ``calendar``, the environments are periods."""

    def __init__(
        self,
        data: Dataset,
        calendar: Calendar | None,
        seed: int,
        is_sample: bool = False,
    ) -> None:
        self.data, self.calendar, self.seed = data, calendar, seed
        self.family, self.response = data.target.family, data.target.response
        self.codes = data.environments.codes
        # So that one large environment does not decide.
        weights = data.environments.sizes[self.codes] ** -0.5
        weights *= 1 if data.weights is None else data.weights
        self.weights = weights / weights.mean()
        self._fitted: dict[Member, Scorer] = {}
        rows = standing_for(data, sampled_rows(data, _ROWS_FOR_BASES))
        self._few = (
            None
            if len(rows) == len(data) or is_sample
            else Training(rows, calendar, seed, is_sample=True)
        )
        self.bases: Bases = (
            self._few.bases
            if self._few
            else Bases(data.X, self.response, self.weights, self.rng())
        )
        self.features = self.features_of(data)

    def rng(self) -> np.random.Generator:
        """Each member starts afresh, so that none depends on which others are used."""
        return np.random.default_rng(self.seed)

    def features_of(self, data: Dataset) -> Features:
        calendar = self.calendar
        times = calendar.steps(data.environments, len(data)) if calendar else None
        return Features(self.bases, data.X, times)

    @property
    def few(self) -> "Training":
        return self._few or self

    def fitted(self, member: Member) -> Scorer:
        if member not in self._fitted:
            self._fitted[member] = member.fit(self)
        return self._fitted[member]


def standing_for(data: Dataset, taken: Dataset) -> Dataset:
    """Return a sample, weighted so that a rare class that it favours keeps its rate."""
    if len(taken) == len(data):
        return data
    whole, part = (np.bincount(d.target.strata, d.weights) for d in (data, taken))
    strata = taken.target.strata
    own = 1 if taken.weights is None else taken.weights
    return replace(taken, weights=own * whole[strata] / part[strata])
