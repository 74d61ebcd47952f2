"""Whether predictions are at the right level, and as extreme as they should be."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from ..._core.aliases import Floats, Indices
from ..._core.families import Family, Gaussian
from ..._invariance.by_site import fit_by_site
from ..._invariance.sites import Sites

MEASURES = ("observed_expected", "bias", "intercept", "slope")
COLUMNS = [f"{name}{end}" for name in MEASURES for end in ("", "_low", "_high")]
THRESHOLDS = np.arange(1, 100) / 100

_MAX_BINS, _ROWS_PER_BIN = 10, 30


def calibrate(
    observed: Floats,
    expected: Floats,
    family: Family,
    weights: Floats | None,
    units: Indices | None,
    alpha: float,
) -> list[float]:
    """Return the ``COLUMNS`` for one environment; NaN where the rows cannot tell.

    Intervals are Wald's. With weights or subjects they use the sandwich variance.
    """
    if weights is not None and not weights.any():
        return [np.nan] * len(COLUMNS)
    n, is_plain = len(observed), weights is None and units is None
    site = Sites(np.zeros(n, dtype=np.intp), units, weights)
    level, ends = 1 - alpha / 2, np.array([0, -1, 1])

    def interval(family: Family, terms: list[Any], offset: Floats) -> Floats:
        """Return the last term's coefficient, with its ends."""
        y = observed[:, None]
        unit = (np.std(y - offset) or 1.0) if family.has_dispersion else 1.0
        *_, fit = fits = fit_by_site(
            family, y / unit, terms, site, offset=offset / unit
        )
        if n <= len(terms) or not (fit.converged.all() and fit.information.all()):
            return np.full(3, np.nan)  # as when the classes are separated
        variance, quantile = fit.variances, stdtrit(max(fit.residual_df[0], 1), level)
        if is_plain and family.has_dispersion:
            fitted = sum(f.estimates * x for f, x in zip(fits, terms, strict=True))
            noise = np.sum(((y - offset) / unit - fitted) ** 2) / (n - len(terms))
            variance = noise / fit.information
        elif is_plain:
            variance, quantile = 1 / fit.information, ndtri(level)
        return unit * (fit.estimates + ends * quantile * np.sqrt(variance))[0]

    score = family.link(expected[:, None])
    bias = interval(Gaussian(), [1.0], expected[:, None])
    intercept, slope = interval(family, [1.0], score), np.full(3, np.nan)
    if np.ptp(score) > 1e-9 * np.abs(score).max():
        standardised = (score - score.mean()) / score.std()
        slope = interval(family, [1.0, standardised], 0 * score) / score.std()

    total, events = expected @ site.weights[:, 0], observed @ site.weights[:, 0]
    ratio = np.full(3, np.nan)
    if total > 0 and observed.min() >= 0:
        if family.has_dispersion:
            ratio = 1 + bias * n / total
        elif np.ptp(observed[site.weights[:, 0] > 0]):
            # On the log scale, as in Debray et al. (2017).
            scatter = site.variance_of_sum(
                site.weights * site.centre(observed[:, None])
            )
            ratio = (
                events
                / total
                * np.exp(ends * ndtri(level) * scatter[0] ** 0.5 / events)
            )
        else:  # the binomial's exact bound
            edge = (alpha / 2) ** (1 / (site.units.max() + 1))
            ratio = n / total * np.array([1, edge, 1] if events else [0, 0, 1 - edge])
    return np.concatenate([ratio, bias, intercept, slope]).tolist()


def curve(observed: Floats, expected: Floats, weights: Floats) -> pd.DataFrame:
    """Return the mean prediction and outcome in up to ten bins of equal size."""
    n_bins = np.clip(len(observed) // _ROWS_PER_BIN, 1, _MAX_BINS)
    edges = np.quantile(expected, np.arange(1, n_bins) / n_bins)
    bins = np.searchsorted(edges, expected)
    totals = np.bincount(bins, weights)
    means = {
        name: np.bincount(bins, weights * values)[totals > 0] / totals[totals > 0]
        for name, values in (("expected", expected), ("observed", observed))
    }
    return pd.DataFrame(means)


def net_benefit(observed: Floats, risk: Floats, weights: Floats) -> Floats:
    """Return true positives per row, less false ones at each threshold's odds.

    After Vickers and Elkin (2006). A row is treated if its risk reaches the threshold.
    """
    missed = len(THRESHOLDS) - np.searchsorted(THRESHOLDS, risk, side="right")
    ill, well = (
        np.bincount(missed, weights * share, len(THRESHOLDS) + 1).cumsum()[-2::-1]
        for share in (observed, 1 - observed)
    )
    return (ill - well * THRESHOLDS / (1 - THRESHOLDS)) / weights.sum()
