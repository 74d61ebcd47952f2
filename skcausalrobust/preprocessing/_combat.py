"""ComBat's model of location and scale, on arrays with NaN for missing values."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.aliases import Floats, Indices, Masks

_MAX_ITERATIONS, _TOLERANCE = 200, 1e-9
_ROUNDING = 1e-12  # a spread below this share of the values is left by arithmetic


class SiteMoments(NamedTuple):
    """Each has the shape (n_environments, n_features), and is 0 without values."""

    counts: Floats
    means: Floats
    squares: Floats  # summed, about the mean


def moments(values: Floats, codes: Indices) -> SiteMoments:
    rows = np.arange(len(codes))
    members = sparse.csr_array((np.ones(len(codes)), (codes, rows)))
    present = ~np.isnan(values)
    counts = members @ present.astype(np.float64)
    means = members @ np.where(present, values, 0) / np.maximum(counts, 1)
    squares = members @ np.where(present, values - means[codes], 0) ** 2
    return SiteMoments(counts, means, squares)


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
    variances[variances < _ROUNDING] = 1  # a stuck column says nothing of the scale
    centre, tau2 = _across_features(offsets, varying & (n > 0), 0)
    level, s2 = _across_features(variances, varying & (n > 1), 1)

    shrunk = offsets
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
    offsets = np.where(varying, shrunk, offsets * (n > 0)) * unit
    return offsets * known, np.where(varying & known, np.sqrt(variances), 1)


def _across_features(
    values: Floats, used: Masks, default: float
) -> tuple[Floats, Floats]:
    """Return each row's mean and variance over the cells in use."""
    count = used.sum(axis=1, keepdims=True)
    total = values.sum(axis=1, where=used, keepdims=True)
    mean = np.where(count > 0, total / np.maximum(count, 1), default)
    squares = ((values - mean) ** 2).sum(axis=1, where=used, keepdims=True)
    return mean, squares / np.maximum(count - 1, 1)
