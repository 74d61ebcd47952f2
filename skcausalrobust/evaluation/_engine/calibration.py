"""Whether predictions are at the right level, and as extreme as they should be."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, ndtri, stdtrit

from ..._core.aliases import Floats
from ..._core.censoring.cox import RiskSets
from ..._core.censoring.kaplan_meier import observed_risk
from ..._core.censoring.records import cut_at
from ..._core.families import Family, Gaussian
from ..._invariance.by_site import fit_by_site
from .outcomes import Outcomes

MEASURES = ("observed_expected", "bias", "intercept", "slope", "observed")
COLUMNS = [f"{name}{end}" for name in MEASURES for end in ("", "_low", "_high")]
COLUMNS += ["expected", "level_p_value", "slope_p_value"]

_ENDS, _UNKNOWN = np.array([0, -1, 1]), np.full(3, np.nan)
# A risk of exactly 0 or 1 has no log odds, and any stand-in would decide the slope.
_EDGE = 1e-12


def calibrate(
    found: Outcomes, horizon: float | None, alpha: float, inflation: float
) -> list[float]:
    """Return the ``COLUMNS`` for one environment; NaN where the rows cannot tell.

    Intervals are Wald's. With weights or subjects they use the sandwich variance.
    ``inflation`` widens the tests, for the noise in the model's training rows.
    """
    known, family = found.take(found.weights > 0), found.family
    intercept, level_pvalue = _regress(known, family, False, alpha, inflation)
    if found.given is not None and horizon is not None:
        y, weights = found.given
        expected = float(np.average(found.expected, weights=weights))
        observed = observed_risk(y, horizon, weights, found.units, alpha)
        slope, slope_pvalue = _hazard_slope(found, horizon, alpha, inflation)
        bias = observed - expected
        intercept = np.array([_log_ratio(found, weights, each) for each in observed])
    else:
        expected = known.mean(known.expected)
        inside = known.take(family.has_dispersion | has_log_odds(known.expected))
        slope, slope_pvalue = _regress(inside, family, True, alpha, inflation)
        if family.has_dispersion:
            bias, observed = intercept, expected + intercept
        else:
            bias = _regress(known, Gaussian(), False, alpha, inflation)[0]
            observed = _rate(known, alpha)
    has_ratio = expected > 0 and known.observed.min() >= 0
    ratio = observed / expected if has_ratio else _UNKNOWN
    tail = [expected, level_pvalue, slope_pvalue]
    return np.concatenate([ratio, bias, intercept, slope, observed, tail]).tolist()


def has_log_odds(risks: Floats) -> Any:
    return (risks > _EDGE) & (risks < 1 - _EDGE)


def _regress(
    found: Outcomes, family: Family, is_slope: bool, alpha: float, inflation: float
) -> tuple[Floats, float]:
    """Return the intercept or the slope with its ends, and a test of the ideal."""
    y, score = found.observed[:, None], family.link(found.expected[:, None])
    if len(y) <= 1 + is_slope:
        return _UNKNOWN, np.nan
    if is_slope and np.ptp(score) <= 1e-9 * np.abs(score).max():
        return _UNKNOWN, np.nan
    unit = (np.std(y - score) or 1.0) if family.has_dispersion else 1.0
    spread, site = score.std() if is_slope else 1.0, found.site
    terms: list[Any] = [1.0, (score - score.mean()) / spread][: 1 + is_slope]
    y, offset = y / unit, 0 * score if is_slope else score / unit
    *_, fit = fits = fit_by_site(family, y, terms, site, offset=offset)
    fitted = offset + sum(f.estimates * x for f, x in zip(fits, terms, strict=True))
    is_plain = found.are_independent and not np.ptp(found.weights)
    variance, df = fit.variances.item(), max(fit.residual_df.item(), 1)
    information, quantile = fit.information.item(), stdtrit(df, 1 - alpha / 2)
    is_found = information > 0 and fit.converged.all()  # not if classes are separated
    if is_plain and is_found and family.has_dispersion:
        variance = np.sum((y - fitted) ** 2) / df / information
    elif is_plain and is_found:
        variance, quantile = 1 / information, ndtri(1 - alpha / 2)
    value, error = unit / spread * np.array([fit.estimates.item(), np.sqrt(variance)])
    ends = value + _ENDS * quantile * error if is_found else _UNKNOWN

    if family.has_dispersion:
        statistic = (value - is_slope) ** 2 / max(error**2, 1e-300)
    else:
        # In small sites a likelihood ratio keeps its level, where Wald's test does not.
        # It is scaled for weights and subjects as by Rao and Scott (1984).
        ideal = score
        if is_slope:
            (level,) = fit_by_site(family, y, [1.0], site, offset=score)
            ideal = score + level.estimates
            df = min(df, max(min(y.sum(), (1 - y).sum()), 1))
        losses = family.loss(y, ideal) - family.loss(y, fitted)
        unequal = site.variance_of_sum(site.weights).item() / len(y)
        scale = max(variance * information, float(np.mean(site.weights**2)))
        gain = float(site.weights[:, 0] @ losses)
        statistic = 2 * max(gain, 0) / (scale if is_found else unequal)
    has_test = is_found or not is_slope
    return ends, float(fdtrc(1, df, statistic / inflation)) if has_test else np.nan


def _rate(found: Outcomes, alpha: float) -> Floats:
    """The interval is on the log scale, as in Debray et al. (2017)."""
    site, rate = found.site, found.mean(found.observed)
    if not np.ptp(found.observed):  # the binomial's exact bound
        edge = (alpha / 2) ** (1 / (site.units.max() + 1))
        return np.array([1, edge, 1] if rate else [0, 0, 1 - edge])
    scatter = site.variance_of_sum(site.weights * (found.observed[:, None] - rate))
    error = np.sqrt(scatter.item()) / (rate * site.n_rows)
    return np.minimum(rate * np.exp(_ENDS * ndtri(1 - alpha / 2) * error), 1)


def _log_ratio(found: Outcomes, weights: Floats, observed: float) -> float:
    """Return what added to every log hazard makes the mean risk the observed one."""
    logs = np.log1p(-found.expected.clip(_EDGE, 1 - _EDGE))

    def excess(shift: float) -> float:
        return np.average(-np.expm1(logs * np.exp(shift)), weights=weights) - observed

    return brentq(excess, -60, 60) if 1e-9 < observed < 1 - 1e-9 else np.nan


def _hazard_slope(
    found: Outcomes, horizon: float, alpha: float, inflation: float
) -> tuple[Floats, float]:
    """Return the Cox coefficient of the log cumulative hazard, up to the horizon."""
    assert found.given is not None
    rows = has_log_odds(found.expected)
    y, weights = cut_at(found.given[0][rows], horizon), found.given[1][rows]
    x = np.log(-np.log1p(-found.expected[rows]))
    if y["event"].sum() < 2 or np.ptp(x) < 1e-9:
        return _UNKNOWN, np.nan
    risk_sets, unit = RiskSets(y, weights / weights.mean()), x.std()
    x = (x - x.mean()) / unit
    fit = risk_sets.fit(x[:, None])
    if (information := fit.information.item()) < 1e-3:  # the order is perfect
        return _UNKNOWN, np.nan
    error, quantile = information**-0.5, ndtri(1 - alpha / 2)
    df = y["event"].sum()
    if np.ptp(weights) or not found.are_independent:
        residuals = risk_sets.score_residuals(x, fit.coef[0])
        parts = np.bincount(found.units[rows], residuals)
        error = np.linalg.norm(parts) / information
        df = min(df, max(np.count_nonzero(parts) - 1, 1))
        quantile = stdtrit(df, 1 - alpha / 2)
    gain = max(risk_sets.at(x[:, None], np.array([unit])).deviance - fit.deviance, 0)
    pvalue = fdtrc(1, df, gain / inflation / max(error**2 * information, 1))
    return (fit.coef + _ENDS * quantile * error) / unit, float(pvalue)
