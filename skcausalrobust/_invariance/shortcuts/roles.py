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
LEAST_CARRIED = 1 / 3
# Given y, real columns are commonly tied by more. About 400 rows can rule this out.
_HIDDEN_TIE = 0.12


@dataclass(frozen=True)
class Role:
    """``carried`` is 1 for an effect of y and 0 for an independent cause."""

    carried: float
    error: float
    is_tied: bool  # to another column, even given y
    rules_out_ties: bool  # even a slight one would have shown
    is_oriented: bool  # the others are tied to each other, so are no mere effects of y
    prediction: Floats  # of y by the other columns, out of fold

    @property
    def fits_an_effect(self) -> bool:
        is_whole = abs(self.carried - 1) < max(3 * self.error, _SLIGHT_GAP)
        return is_whole and self.carried > 2 * self.error and not self.is_tied

    @property
    def name(self) -> str:
        low, high = self.carried - 2 * self.error, self.carried + 2 * self.error
        if high < 1 and (low < 0 or self.carried < LEAST_CARRIED):
            return CAUSE
        # More than y could carry is no further evidence of an effect.
        is_sure = min(self.carried, 1) - 2 * self.error > 1 / 2
        return EFFECT if self.fits_an_effect and is_sure else UNCLEAR

    @property
    def is_beyond_doubt(self) -> bool:
        """Few rows find no tie in any column, so they must rule one out."""
        return self.name == EFFECT and self.rules_out_ties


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
        correlations, errors = self._ties(residuals)
        return correlations, -ndtri(_TIE_LEVEL / 2 / len(errors)) * errors

    def _ties(self, residuals: Floats) -> tuple[Floats, Floats]:
        products = self._residuals * _unit(residuals * np.sqrt(self._sites.weights))
        sandwich = (self._sites.sum_by_unit(products) ** 2).sum(axis=0)
        return products.sum(axis=0), np.sqrt(np.maximum(sandwich, 1 / len(products)))

    def role(self, own: Relations, members: Indices, others: Indices) -> Role:
        sites, prediction = self._sites, self.predict(own.target, others)
        witnesses = others[self._informs[others]]
        is_oriented = bool(self._tied[np.ix_(witnesses, witnesses)].any())
        # Each site's own slope, so that an effect that flips does not cancel out.
        instrument = own.weights * own.slopes.by_site[sites.codes] * prediction
        expected = float(np.sum(instrument * own.explained))
        carried, error, rules_out_ties = 1.0, np.inf, False
        if abs(expected) > TINY and _moves_with_y(own, sites):
            beyond = instrument * own.residuals
            carried += float(beyond.sum()) / expected
            error = float(np.sqrt(sites.variance_of_sum(beyond).sum())) / abs(expected)
        if len(witnesses):
            # Each member's own: in their mean, the ties of real columns can cancel.
            ties = self._residuals[:, members].T @ self._residuals[:, witnesses]
            errors = self._ties(own.residuals)[1][witnesses]
            found = np.sqrt(np.mean(ties**2 - errors**2).clip(0))
            rules_out_ties = found + 2 * errors.mean() < _HIDDEN_TIE
        is_tied = self._is_tied(own.residuals, others)
        return Role(carried, error, is_tied, rules_out_ties, is_oriented, prediction)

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


def _moves_with_y(own: Relations, sites: Sites) -> bool:
    """An effect varies where y does. A holiday is constant in most months."""
    moves = sites.sum(own.within**2)[:, 0] > TINY
    sizes = sites.sum(own.weights)[:, 0]
    return bool(sizes @ moves >= sizes.sum() / 2 or moves.mean() >= 0.5)


def _unit(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    return columns / np.where(norms > 1e-6, norms, np.inf)
