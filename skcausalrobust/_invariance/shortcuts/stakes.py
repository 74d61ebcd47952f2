"""What a linear model gains from some signals, and what it risks by them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..._core.aliases import Floats, Indices
from ..by_site import compare_means
from ..sites import TINY, Sites
from .relations import LEVEL, NOISE, SLOPE, Relations

MAX_SHIFT = 10.0
# Real sites never quite agree. This share of their discrepancy may be left.
_TOLERANCE = 0.05
# The share of y's variance within sites below which what is left is no model.
USEFUL = 0.1


def plausible_shift(n_sites: int, share: float = 0.99) -> float:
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
    """One regression for all sites, and how far it leans on the ``fragile`` signals."""

    def __init__(
        self,
        values: Floats,
        used: Indices,
        fragile: Indices,
        outcome: Floats,
        sites: Sites,
    ) -> None:
        X, Y = (
            each - np.average(each, 0, sites.weights[:, 0])
            for each in (values[:, used], outcome)
        )
        weighted = X.T * sites.weights.T
        slopes = np.linalg.solve(weighted @ X + np.eye(len(used)), weighted @ Y)
        errors, leans = Y - X @ slopes, np.isin(used, fragile)
        # Akaike's final prediction error, or every signal would seem worth something.
        optimism = 1 + 2 * len(used) / max(sites.n_rows - len(used), 1)
        self.loss = optimism * float(np.sum(sites.weights * errors**2)) / sites.n_rows

        part = X[:, leans] @ slopes[leans]
        scale = np.maximum(part.std(axis=0), TINY)
        own = Relations(part / scale, sites.weights + 0 * part, outcome, sites)
        unbiased = sites.n_sites / (sites.n_sites - 1)
        self.risks = unbiased * own.risks @ scale**2
        noise = own.residuals.std(axis=0) * scale**2
        self.noisier = 2 * float(np.sqrt(unbiased * own.risks[NOISE]) @ noise)
        self.offsets = unbiased * float(compare_means(errors, sites).excess.sum())

    def over(self, without: "Line", *, may_be_causes: bool) -> Stakes:
        """Return the stakes of the signals that the other line lacks.

        It leans more on the fragile signals that it has, so only the difference counts.
        A shift in level does harm only if it shows in the errors: at the same y, a
        signal's level also differs wherever y's own does and the signal hardly follows.
        """
        added = self.risks - without.risks
        offsets = max(self.offsets - may_be_causes * without.offsets, 0)
        excess = added[SLOPE] + added[NOISE] + min(added[LEVEL], offsets)
        price = without.loss - self.loss
        return Stakes(self.loss, price, excess, self.noisier - without.noisier)
