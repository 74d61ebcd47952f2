"""Each signal as a response to y: x = level + slope * y + noise, site by site.

Seen from this side, the other columns do not enter. So a strong shortcut cannot make
a cause look unstable, and a column that names the site cannot absorb a shift.
"""

from dataclasses import replace

import numpy as np

from ..._core.aliases import Floats, Values
from ..by_site import SiteEffects, compare_means, compare_slopes
from ..sites import TINY, Sites

ASPECTS = ("slope", "noise", "level")
SLOPE, NOISE, LEVEL = range(3)
# With fewer rows, a site's own line leaves too little of its noise to measure.
_MIN_ROWS_FOR_NOISE = 8


class Relations:
    """``pvalues`` and ``risks`` have a row for each aspect, and a column per signal.

    ``target`` is the outcome that each signal tracks, which matters past two classes.
    ``residuals`` hold what neither the site nor the outcome explains.
    """

    def __init__(
        self, values: Floats, weights: Floats, outcome: Floats, sites: Sites
    ) -> None:
        self.values, self.weights = values, weights
        self.within = x = sites.centre(values, weights)
        self.target = target = _tracked(x, outcome, sites)
        t = sites.centre(target, weights)
        self.slopes = slopes = compare_slopes(x, t, sites, weights)
        self.explained = slopes.by_site[sites.codes] * t
        bends = hinge_basis(outcome)
        self.residuals = _beyond_bends(x - self.explained, bends, weights, sites)

        self.levels, levels = _compare_levels(values, target, slopes, weights, sites)
        self._tested_levels = levels

        self.noise = noise = _compare_noise(self.residuals, t, bends, weights, sites)

        self.pvalues = np.array([slopes.pvalue, noise.pvalue, levels.pvalue])
        # For normal noise, the variance is pi / 2 times the squared mean size.
        self.risks = np.array([slopes.excess, np.pi / 2 * noise.excess, levels.excess])
        errors = np.sqrt(slopes.common_variance + TINY**2)
        self.strength = np.abs(slopes.common) / errors
        self.informs = self.strength > 3

    def filled(self, sites: Sites) -> Floats:
        """Return the values, with each gap at its site's mean."""
        return self.within + sites.means(self.values, self.weights)[sites.codes]

    def patterns(self, sites: Sites) -> Floats:
        """Return unit vectors of how each signal's relation departs, site by site."""
        root = np.sqrt(sites.sum(self.weights))
        aspects = self.slopes, self._tested_levels
        parts = [root * (each.by_site - each.common) for each in aspects]
        parts.append(root * self.noise.by_site * np.sign(self.slopes.common))
        stacked = np.vstack(parts)
        return stacked / np.maximum(np.linalg.norm(stacked, axis=0), TINY)


def _compare_levels(
    values: Floats, target: Floats, slopes: SiteEffects, weights: Floats, sites: Sites
) -> tuple[SiteEffects, SiteEffects]:
    """Return the levels at an equal y, and what to test: a trend is no shortcut."""
    values = values - slopes.common * target
    levels = compare_means(values, sites, weights)
    # A site's level is read off the common line, whose slope is itself unsure.
    distances = sites.means(target, weights) - target.mean(axis=0)
    variances = levels.variances + slopes.common_variance * distances**2
    levels = replace(levels, variances=variances)
    if sites.times is None:
        return levels, levels
    rest = residualize(values, _trend_basis(sites.times), weights)
    return levels, replace(levels, estimates=sites.means(rest, weights))


def _trend_basis(times: Floats) -> Values:
    """Return a line, which may bend once for every five periods, up to three times."""
    degree = 1 + min(len(np.unique(times)) // 5, 3)
    scaled = 1 + 2 * times / max(np.ptp(times), 1)
    return np.polynomial.legendre.legvander(scaled, degree)


def _beyond_bends(
    values: Floats, bends: Floats, weights: Floats, sites: Sites
) -> Floats:
    rest = residualize(values, sites.centre(bends), weights)
    # Where the response is stronger, so is its bend.
    bend = values - rest
    return rest - compare_slopes(rest, bend, sites, weights).by_site[sites.codes] * bend


def _compare_noise(
    residuals: Floats, t: Floats, bends: Floats, weights: Floats, sites: Sites
) -> SiteEffects:
    counts = sites.sum(np.sign(weights))
    measurable = weights * (counts >= _MIN_ROWS_FOR_NOISE)[sites.codes]
    # With skewed noise, as a flag's, an error in a site's line moves the mean size too.
    # This part sums to zero in the site, and gives each row its whole influence.
    signs = np.sign(residuals)
    tilt = sites.means(signs * t, weights) / (sites.means(t**2, weights) + TINY)
    through_line = sites.means(signs, weights)[sites.codes] + tilt[sites.codes] * t
    sizes = np.abs(residuals) - sites.centre(through_line * residuals, weights)
    sizes *= np.sqrt(counts / np.maximum(counts - 3, 1))[sites.codes]
    # A flag is noisier in one class than in the other, and base rates differ.
    basis = np.pad(bends, [(0, 0), (1, 0)], constant_values=1)
    return compare_means(residualize(sizes, basis, measurable), sites, measurable)


def _tracked(within: Floats, outcome: Floats, sites: Sites) -> Floats:
    if outcome.shape[1] == 1:
        return outcome
    tracked = outcome @ np.linalg.lstsq(sites.centre(outcome), within, rcond=1e-8)[0]
    return (tracked - tracked.mean(axis=0)) / np.maximum(tracked.std(axis=0), TINY)


def best_curve(
    values: Floats, outcome: Floats, weights: Floats, sites: Sites
) -> Floats:
    """Return the one smooth function of a signal that best predicts y in all sites."""
    basis = hinge_basis(values)
    within = np.sqrt(weights) * sites.centre(basis, weights)
    slopes = np.linalg.lstsq(within, np.sqrt(weights) * outcome[:, :1], rcond=1e-6)[0]
    curve = basis @ slopes
    return (curve - curve.mean()) / max(curve.std(), TINY)


def hinge_basis(outcome: Floats) -> Floats:
    """Return a basis that can follow a bent response, as a flag's to a quantity."""
    if outcome.shape[1] > 1:
        return outcome
    knots = np.unique(np.quantile(outcome, np.linspace(0.05, 0.95, 10)))
    return np.column_stack([outcome, np.maximum(outcome - knots, 0)])


def residualize(values: Floats, basis: Floats, weights: Floats) -> Floats:
    """Return what a weighted regression on the basis leaves of each column."""
    # Most columns have no gaps, and so share their weights and their Gram matrix.
    complete = np.asarray((weights > 0).all(axis=0))
    grams = np.empty((len(complete), basis.shape[1], basis.shape[1]))
    grams[:] = basis.T @ (weights.max(axis=1)[:, None] * basis)
    for column in np.flatnonzero(~complete):
        grams[column] = basis.T @ (weights[:, [column]] * basis)
    inverses = np.linalg.pinv(grams, rcond=1e-9, hermitian=True)
    slopes = (inverses @ ((weights * values).T @ basis)[..., None])[..., 0].T
    return (values - basis @ slopes) * (weights > 0)
