"""ComBat's model of location and scale, on arrays with NaN for missing values."""

from typing import NamedTuple

import numpy as np

from .._core.aliases import Floats, Indices, Masks
from .._invariance.sites import membership

_MAX_ITERATIONS, _TOLERANCE = 200, 1e-9
_ROUNDING = 1e-12  # a spread below this share of the values is left by arithmetic
# A typo lies this many widths beyond the middle nine tenths: ten normal deviations.
_TAIL, _WIDTHS, _ROWS_FOR_TAILS = 0.05, 2.5, 20
_OFTEN = 0.2  # of the environments
# A variance this many times the usual, or as many times smaller, is in other units.
_OTHER_UNITS = 25.0


class SiteMoments(NamedTuple):
    """Each has the shape (n_environments, n_features), and is 0 without values."""

    counts: Floats
    means: Floats
    squares: Floats  # summed, about the mean


def moments(values: Floats, codes: Indices) -> SiteMoments:
    members = membership(codes)
    present = ~np.isnan(values)
    counts = members @ present.astype(np.float64)
    means = members @ np.where(present, values, 0) / np.maximum(counts, 1)
    squares = members @ np.where(present, values - means[codes], 0) ** 2
    return SiteMoments(counts, means, squares)


class Fences(NamedTuple):
    """A typo lies beyond the ``lows`` or ``highs`` of its environment and feature."""

    lows: Floats
    highs: Floats
    is_crossed: Masks
    is_constant: Masks

    @classmethod
    def of(cls, values: Floats, members: list[Indices]) -> "Fences":
        by_site = (_fences(values[at]) for at in members)
        return cls._make(map(np.array, zip(*by_site, strict=True)))

    @property
    def varying(self) -> Masks:
        is_wide = (self.lows < self.highs) & ~self.is_constant
        return np.logical_or.reduce(self.is_crossed | is_wide)

    def long_tailed(self) -> Masks:
        """Mark the features whose far values keep occurring, and so are no typos."""
        shares = (self.is_crossed.sum(axis=0) - 1).clip(0) / len(self.lows)
        return np.maximum(shares, shares.mean()) >= _OFTEN

    def informative(
        self, values: Floats, codes: Indices, long_tailed: Masks, varying: Masks
    ) -> Floats:
        """Put NaN for typos, and for a ``varying`` feature where it has one value."""
        is_flat = self.is_constant | ((self.lows == self.highs) & ~long_tailed)
        usable = np.where((is_flat & varying)[codes], np.nan, values)
        for j in np.flatnonzero(self.is_crossed.any(axis=0) & ~long_tailed):
            lows, highs = self.lows[codes, j], self.highs[codes, j]
            usable[(values[:, j] < lows) | (values[:, j] > highs), j] = np.nan
        return usable


def _fences(values: Floats) -> tuple[Floats, Floats, Masks, Masks]:
    n = np.maximum(len(values) - np.isnan(values).sum(axis=0), 1)
    cut = np.minimum(np.ceil(_TAIL * (n - 1)), (n - 1) // 2).astype(np.intp)
    places = np.array([0 * n, cut, n - 1 - cut, n - 1])
    least, low, high, most = np.take_along_axis(np.sort(values, axis=0), places, 0)
    # The middle of a few rows can be narrow by chance.
    reach = (high - low) * (_WIDTHS + (20 / n) ** 3)
    reach[(high == low) & (n < _ROWS_FOR_TAILS)] = np.inf
    low, high = low - reach, high + reach
    return low, high, (least < low) | (most > high), (least == most) & (n > 1)


def within_slopes(values: Floats, covariates: Floats, codes: Indices) -> Floats:
    """Regress each column on the covariates, with an intercept for each environment."""
    slopes = np.zeros((covariates.shape[1], values.shape[1]))
    if not slopes.size:
        return slopes
    usable = ~np.isnan(values) & ~np.isnan(covariates).any(axis=1, keepdims=True)
    alike: dict[bytes, list[int]] = {}  # columns with the same gaps share one solve
    for column, rows in enumerate(usable.T):
        alike.setdefault(np.packbits(rows).tobytes(), []).append(column)
    for columns in alike.values():
        if not (rows := usable[:, columns[0]]).any():
            continue
        both = np.column_stack([covariates[rows], values[rows][:, columns]])
        both -= moments(both, codes[rows]).means[codes[rows]]
        inputs, outputs = np.split(both, [len(slopes)], axis=1)
        norms = np.linalg.norm(inputs, axis=0)
        norms[norms <= _ROUNDING * np.linalg.norm(covariates[rows], axis=0)] = np.inf
        solution = np.linalg.lstsq(inputs / norms, outputs, rcond=1e-9)[0]
        slopes[:, columns] = solution / norms[:, None]
    return slopes


def pooled(own: SiteMoments) -> tuple[Floats, Floats]:
    """Return the overall mean, and the standard deviation within environments."""
    total = np.maximum(own.counts.sum(axis=0), 1)
    mean = (own.counts * own.means).sum(axis=0) / total
    deviation = np.sqrt(own.squares.sum(axis=0) / total)
    is_real = deviation > _ROUNDING * np.abs(own.means).max(axis=0)
    return mean, np.where(is_real, deviation, 0)


def site_effects(own: SiteMoments, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Return each environment's offset from ``mean``, and its spread over ``std``.

    An environment's features share a normal prior for their offsets and an inverse
    gamma prior for their variances, both set by moments. No environment's result
    depends on another's, so a new one is treated exactly as those in training were.
    """
    varying = std > 0
    unit = np.where(varying, std, 1)
    n, offsets, squares = own.counts, (own.means - mean) / unit, own.squares / unit**2
    variances = squares / np.maximum(n - 1, 1)
    variances[variances < _ROUNDING**2] = 1  # a stuck column says nothing of the scale
    apart = _in_other_units(variances, n * varying)
    centre, tau2 = _across_features(offsets, varying & (n > 0) & ~apart, 0)
    level, s2 = _across_features(variances, varying & (n > 1) & ~apart, 1)

    shrunk, unshrunk = offsets, variances
    for _ in range(_MAX_ITERATIONS):
        before = variances
        shrunk = (n * tau2 * offsets + variances * centre) / (n * tau2 + variances)
        about = squares + n * (offsets - shrunk) ** 2
        # Multiplied through by s2, so that features that all agree are no special case.
        variances = (s2 * (about / 2 + level) + level**3) / (
            s2 * (n / 2 + 1) + level**2
        )
        if np.allclose(variances, before, rtol=_TOLERANCE, atol=0):
            break
    # One row cannot tell its environment's offset from its own values.
    known = n.max(axis=1, keepdims=True, initial=0) > 1
    known = known & (n > 0)
    offsets = np.where(varying & ~apart, shrunk, offsets) * unit
    scales = np.sqrt(np.where(apart, unshrunk, variances))
    return offsets * known, np.where(varying & known, scales, 1)


def _in_other_units(variances: Floats, n: Floats) -> Masks:
    """Mark the features that would decide the prior of all the others."""
    logs = np.ma.masked_array(np.log(variances), n < 2)
    gaps = np.abs(logs - np.ma.median(logs, axis=1, keepdims=True)).filled(0)
    # By chance, a variance is r times its true value about r ** (df / 2) of the time.
    return gaps > np.maximum(np.log(_OTHER_UNITS), 2 * np.log(1e5) / (n - 1).clip(1))


def confounded(covariates: Floats, codes: Indices) -> Indices:
    """Return the covariates in any blend that varies only between environments."""
    rows = ~np.isnan(covariates).any(axis=1)
    if not rows.any() or not covariates.size:
        return np.empty(0, dtype=np.intp)
    covariates, codes = covariates[rows], codes[rows]
    overall = covariates - covariates.mean(axis=0)
    varies = np.ptp(covariates, axis=0) > 0
    overall = overall * varies / np.where(varies, overall.std(axis=0), 1)
    basis, sizes, ways = np.linalg.svd(overall, full_matrices=False)
    real = sizes > 1e-9 * sizes.max()
    basis = basis[:, real] - moments(basis[:, real], codes).means[codes]
    within, blends = np.linalg.eigh(basis.T @ basis)
    weights = ways[real].T / sizes[real] @ blends[:, within < 1e-6]
    return np.flatnonzero(np.abs(weights).max(axis=1, initial=0) * sizes.max() > 1e-3)


def _across_features(
    values: Floats, used: Masks, default: float
) -> tuple[Floats, Floats]:
    """Return each row's mean and variance over the cells in use."""
    count = used.sum(axis=1, keepdims=True)
    total = values.sum(axis=1, where=used, keepdims=True)
    mean = np.where(count > 0, total / np.maximum(count, 1), default)
    squares = ((values - mean) ** 2).sum(axis=1, where=used, keepdims=True)
    return mean, squares / np.maximum(count - 1, 1)
