"""What a linear model gains from some signals, and what it risks by them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri, stdtrit

from ..._core.aliases import Floats, Indices, Values
from ..by_site import compare_means
from ..sites import TINY, Sites
from .relations import ASPECTS, LEVEL, NOISE, SLOPE, Relations

MAX_SHIFT, _N_FOLDS = 10.0, 10
# A column that is blamed only because the sites agree without it may be a cause that
# is read with an offset. It must fail within the range of this share of new sites.
RANGE_OF_SPOILER = 0.9
# Real sites never quite agree. This share of their discrepancy may be left.
_TOLERANCE = 0.05
# The share of y's variance within sites below which what is left is no model.
USEFUL = 0.1


def plausible_shift(n_sites: int, share: float) -> float:
    """Return Student's range for one more site, in standard deviations."""
    return float(stdtrit(n_sites - 1, (1 + share) / 2) * np.sqrt(1 + 1 / n_sites))


def is_gone(before: float, left: float, error: float) -> bool:
    """Tell if a discrepancy has surely fallen by two thirds, and may be nil."""
    return bool(
        left + 2 * error < before / 3 and left - 2 * error < _TOLERANCE * before
    )


@dataclass(frozen=True)
class Stakes:
    """Squared errors of the standardised outcome."""

    loss: float  # with the signals
    price: float  # what doing without them adds
    excess: float  # what one standard deviation of their variation adds
    noisier: float = 0.0  # more noise also adds in proportion to the noise there is

    def harm(self, shift: float) -> float:
        """Return what they add at a site this many standard deviations out."""
        return max(shift**2 * self.excess + shift * self.noisier, 0.0)

    def gain(self, shift: float) -> float:
        """Return what doing without them would save there."""
        return self.harm(shift) - max(self.price, 0.0)


class Line:
    """One regression for all sites, on the ``used`` signals."""

    def __init__(
        self, values: Floats, used: Indices, outcome: Floats, sites: Sites
    ) -> None:
        self._used, self._outcome, self._sites = used, outcome, sites
        self._X, self._df = values[:, used], sites.n_sites - 1
        X = np.pad(self._X, [(0, 0), (0, 1)], constant_values=1)
        folds = sites.codes % _N_FOLDS
        weighted, both = X * sites.weights, np.hstack([X, outcome])
        held = [folds == fold for fold in range(folds.max() + 1)]
        parts = [weighted[rows].T @ both[rows] for rows in held]
        whole = np.sum(parts, axis=0) + np.eye(X.shape[1], both.shape[1])

        def solved(sums: Floats) -> Values:
            return np.linalg.solve(*np.hsplit(sums, [X.shape[1]]))

        slopes = solved(whole)
        self._slopes, errors = slopes[:-1], outcome - X @ slopes
        # Akaike's final prediction error, or every signal would seem worth something.
        optimism = 1 + 2 * len(used) / max(sites.n_rows - len(used), 1)
        self.loss = optimism * float(np.sum(sites.weights * errors**2)) / sites.n_rows
        # In the sites that it has seen, a line plays one shift off against another.
        for rows, part in zip(held, parts, strict=True):
            errors[rows] = outcome[rows] - X[rows] @ solved(whole - part)
        self.offsets = float(compare_means(errors, sites).excess.sum())

    def risks(self, groups: list[Indices]) -> Floats:
        """Return what the groups' variation adds by aspect, and then ``noisier``."""
        leans = [at for each in groups if (at := np.isin(self._used, each)).any()]
        if not leans:
            return np.zeros(len(ASPECTS) + 1)
        part = np.hstack([self._X[:, at] @ self._slopes[at] for at in leans])
        sites = self._sites
        scale = np.maximum(part.std(axis=0), TINY)
        own = Relations(part / scale, sites.weights + 0 * part, self._outcome, sites)
        risks = own.risks * (1 + 1 / self._df)
        noisier = 2 * np.sqrt(risks[NOISE]) * own.residuals.std(axis=0)
        return np.vstack([risks, noisier]) @ scale**2

    def over(
        self, other: "Line", fragile: list[Indices], *, may_be_causes: bool
    ) -> Stakes:
        """Return the stakes of those ``fragile`` signals that the other line lacks.

        It leans harder on the rest of them, which may have looked steadier by luck.
        A shift in level does harm only if it shows in the errors: at the same y, a
        signal's level also differs wherever y's own does and the signal hardly follows.
        """
        rest = [each for each in fragile if each[0] in other._used]
        mine, theirs = self.risks(fragile), other.risks(fragile)
        taken_on = (theirs - self.risks(rest)).clip(0)
        added = mine - theirs - (fdtri(self._df, self._df, 0.9) - 1) * taken_on
        level = min(added[LEVEL], self.offsets)
        if may_be_causes:  # whose shifts are harmless, so only the errors can tell
            level = min(mine[LEVEL], max(self.offsets - other.offsets, 0))
        excess = added[SLOPE] + added[NOISE] + level
        return Stakes(self.loss, other.loss - self.loss, excess, added[-1])
