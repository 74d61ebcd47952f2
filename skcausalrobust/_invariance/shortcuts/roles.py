"""Whether a signal behaves like an effect of y, or like a cause.

Once y is known, an effect says nothing more about the other columns. So it goes with
their prediction of y exactly as far as y carries it. An independent cause does not go
with that prediction at all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from ..._core.aliases import Floats, Indices
from ..._core.folds import deal_folds
from ..sites import TINY, Sites
from .relations import Relations

EFFECT, CAUSE, UNCLEAR = "effect of y", "cause of varying strength", "unclear"

_N_FOLDS = 5
# The chance of finding a tie to another column where there is none.
_TIE_LEVEL = 0.005
# With very many rows, a tie this slight must not clear an effect of y.
_SLIGHT_TIE, _SLIGHT_GAP = 0.02, 0.15
# An effect and a cause are then four standard errors apart.
_MAX_ERROR = 0.25


@dataclass(frozen=True)
class Role:
    """``carried`` is 1 for an effect of y and 0 for an independent cause."""

    carried: float
    error: float
    is_tied: bool  # to another column, even given y
    is_oriented: bool  # the others are tied to each other, so are no mere effects of y
    prediction: Floats  # of y by the other columns, out of fold

    @property
    def goes_with_others(self) -> bool:
        return self.carried > max(1 / 3, 2 * self.error)

    @property
    def name(self) -> str:
        if self.carried + 2 * self.error < 1 and not self.goes_with_others:
            return CAUSE
        is_whole = abs(self.carried - 1) < max(3 * self.error, _SLIGHT_GAP)
        is_effect = is_whole and self.error < _MAX_ERROR and not self.is_tied
        return EFFECT if is_effect else UNCLEAR


class Others:
    """All the signals, ready to be set against any one of them."""

    def __init__(self, relations: Relations, sites: Sites) -> None:
        self._sites, self._within = sites, relations.within
        self._residuals = _unit(relations.residuals * np.sqrt(sites.weights))
        self._informs = relations.informs
        correlations = self._residuals.T @ self._residuals - np.eye(len(self._informs))
        n_pairs, n_units = len(self._informs) ** 2, sites.units.max() + 1
        by_chance = -ndtri(_TIE_LEVEL / n_pairs) / np.sqrt(n_units)
        self._tied = np.abs(correlations) > by_chance
        scaled = self._within * np.sqrt(sites.weights)
        rng = np.random.default_rng(0)
        self._folds = deal_folds(_N_FOLDS, [sites.codes], rng, sites.units)
        parts = [scaled[self._folds == fold] for fold in range(_N_FOLDS)]
        self._grams = np.array([part.T @ part for part in parts])

    def ties(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Return each signal's correlation with residuals, and what chance gives."""
        products = self._residuals * _unit(residuals * np.sqrt(self._sites.weights))
        sandwich = (self._sites.sum_by_unit(products) ** 2).sum(axis=0)
        error = np.sqrt(np.maximum(sandwich, 1 / len(products)))
        return products.sum(axis=0), -ndtri(_TIE_LEVEL / 2 / len(error)) * error

    def role(self, own: Relations, others: Indices) -> Role:
        sites, prediction = self._sites, self.predict(own.target, others)
        is_tied = self._is_tied(own.residuals, others)
        informative = others[self._informs[others]]
        is_oriented = bool(self._tied[np.ix_(informative, informative)].any())
        # Each site's own slope, so that an effect that flips does not cancel out.
        instrument = own.weights * own.slopes.by_site[sites.codes] * prediction
        expected = float(np.sum(instrument * own.explained))
        if abs(expected) < TINY:
            return Role(1.0, np.inf, is_tied, is_oriented, prediction)
        beyond = instrument * own.residuals
        error = float(np.sqrt(sites.variance_of_sum(beyond).sum())) / abs(expected)
        return Role(
            1 + float(beyond.sum()) / expected, error, is_tied, is_oriented, prediction
        )

    def _is_tied(self, residuals: Floats, others: Indices) -> bool:
        """Look for a tie that all sites share, then for ties that differ by site."""
        correlations, by_chance = self.ties(residuals)
        if (np.abs(correlations) - by_chance)[others].max(initial=0) > _SLIGHT_TIE:
            return True
        sites = self._sites
        products = self._residuals[:, others] * residuals * np.sqrt(sites.weights)
        variances = sites.variance_of_sum(products)
        squares = sites.sum(products) ** 2 / np.maximum(variances, TINY**2)
        freedom = np.count_nonzero(variances > TINY**2, axis=0)
        beyond = squares.sum(axis=0) - _SLIGHT_TIE**2 * sites.n_rows
        pvalues = chdtrc(np.maximum(freedom, 1), beyond.clip(0))
        return bool(pvalues.min(initial=1) * len(others) < _TIE_LEVEL)

    def unexplained(self, own: Relations, others: Indices) -> float:
        """Return the variance of a signal that the others leave, within sites."""
        return float(np.mean((own.within - self.predict(own.within, others)) ** 2))

    def predict(self, target: Floats, others: Indices) -> Floats:
        X, target = self._within[:, others], self._sites.centre(target)
        grams = self._grams[:, others[:, None], others]
        whole = grams.sum(axis=0) + len(others) * np.eye(len(others))
        prediction = np.zeros_like(target)
        for fold, gram in enumerate(grams):
            held = self._folds == fold
            pull = X.T @ (target * self._sites.weights * ~held[:, None])
            prediction[held] = X[held] @ np.linalg.solve(whole - gram, pull)
        return prediction


def _unit(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    return columns / np.where(norms > 1e-6, norms, np.inf)
