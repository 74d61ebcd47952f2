"""The rows to be matched, the weight of a pair, and the answer."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices


@dataclass(frozen=True)
class MatchingProblem:
    """Rows of different environments weigh ``|y - y'|_1 / (|x - x'|_1 + delta)``.

    Each output adds at most ``cap`` to the numerator. With a cap of 1, class codes
    count only as equal or different.
    """

    X: Floats
    Y: Floats
    environments: Indices
    delta: float
    cap: float = np.inf

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Indices) -> "MatchingProblem":
        X, Y = self.X.take(rows, axis=0), self.Y.take(rows, axis=0)
        return replace(self, X=X, Y=Y, environments=self.environments[rows])

    def has_finite_weights(self) -> bool:
        """Tell whether even a sum of the heaviest possible pairs is finite."""
        with np.errstate(over="ignore"):
            heaviest = np.ptp(self.Y, axis=0).sum() / self.delta
            return bool(np.isfinite(heaviest * len(self)))

    def weights(self, pairs: Indices) -> Floats:
        i, j = pairs.T
        contrast = np.minimum(np.abs(self.Y[i] - self.Y[j]), self.cap).sum(axis=1)
        return contrast / (np.abs(self.X[i] - self.X[j]).sum(axis=1) + self.delta)


class Matching(NamedTuple):
    """Disjoint pairs in ascending order, and a bound on any matching's weight."""

    pairs: Indices
    weights: Floats
    upper_bound: float
