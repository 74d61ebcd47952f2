"""One environment's calibration curve and decision curve, each with a band."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..._core.aliases import Floats, Indices
from .calibration import has_log_odds
from .outcomes import Outcomes

THRESHOLDS = pd.Index(np.arange(1, 100) / 100, name="threshold")
CURVE_COLUMNS = ["expected", "observed", "low", "high"]

_N_POINTS, _MAX_STEPS = 25, 30
# The rows of the rarer outcome that a line needs, and three and four knots.
_ROWS_FOR_TERMS = (5, 30, 200)


def calibration_curve(found: Outcomes, alpha: float) -> pd.DataFrame:
    """Regress the outcome on a restricted cubic spline of the prediction's link.

    It spans the middle 96% of the predictions, and is empty if the rows are too few.
    """
    family, kept = found.family, found.weights > 0
    found = found.take(kept & (family.has_dispersion | has_log_odds(found.expected)))
    y = found.observed[:, None]
    n_rare = len(y) if family.has_dispersion else min(y.sum(), (1 - y).sum())
    n_terms = int(np.searchsorted(_ROWS_FOR_TERMS, n_rare, side="right"))
    if not n_terms or not np.ptp(found.expected):
        return pd.DataFrame(columns=CURVE_COLUMNS, dtype=float)
    score, site = family.link(found.expected[:, None])[:, 0], found.site
    grid = np.linspace(np.quantile(score, 0.02), np.quantile(score, 0.98), _N_POINTS)
    knots = np.unique(np.quantile(score, np.linspace(0.1, 0.9, n_terms + 1)))
    X, at = (_spline(each, knots, score) for each in (score, grid))

    coef = np.zeros((X.shape[1], 1))
    ridge = 1e-4 * family.least_curvature * np.eye(X.shape[1])
    for _ in range(_MAX_STEPS):
        mean = family.mean(X @ coef)
        information = X.T @ (site.weights * family.curvature(mean) * X)
        covariance = np.linalg.pinv(information + ridge)
        scores = site.weights * family.gradient(y, mean) * X
        coef -= (step := covariance @ (scores.sum(axis=0)[:, None] + ridge @ coef))
        if np.abs(step).max() <= 1e-6 * (1 + np.abs(coef).max()):
            break
    moves = site.sum_by_unit(scores) @ covariance @ at.T
    df = max(len(moves) - X.shape[1], 1)
    variance = np.vecdot(moves.T, moves.T) * len(moves) / df
    if not family.has_dispersion:  # a few rows can all fit well by chance
        variance = np.maximum(variance, np.vecdot(at @ covariance, at))
    margin = stdtrit(df, 1 - alpha / 2) * np.sqrt(variance)[:, None]
    scores = np.column_stack([grid, at @ coef + margin * [0, -1, 1]])
    return pd.DataFrame(family.mean(scores), columns=CURVE_COLUMNS)


def _spline(values: Floats, knots: Floats, like: Floats) -> Floats:
    """Return a basis of the cubic splines that are straight beyond the outer knots."""
    x, knots = ((each - like.mean()) / like.std() for each in (values, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, steps[:, :-1] - steps[:, -1:]])


def net_benefit(found: Outcomes) -> Floats:
    """Return true positives per row, less false ones at each threshold's odds.

    After Vickers and Elkin (2006). A row is treated if its risk reaches the threshold.
    """
    return _benefits(found, 0 * found.units)[0] / found.weights.sum()


def net_benefit_band(found: Outcomes, alpha: float) -> pd.DataFrame:
    benefit, totals = net_benefit(found), np.bincount(found.units, found.weights)
    departures = _benefits(found, found.units) - totals[:, None] * benefit
    quantile = stdtrit(max(np.count_nonzero(totals) - 1, 1), 1 - alpha / 2)
    margin = quantile * np.linalg.norm(departures, axis=0) / totals.sum()
    ends = {"low": benefit - margin, "high": benefit + margin}
    return pd.DataFrame({"net_benefit": benefit, **ends}, THRESHOLDS)


def _benefits(found: Outcomes, codes: Indices) -> Floats:
    """Return each code's total at each threshold."""
    ill = _among_treated(found, found.weights * found.observed, codes)
    well = _among_treated(found, found.weights * (1 - found.observed), codes)
    return ill - well * np.asarray(THRESHOLDS / (1 - THRESHOLDS))


def _among_treated(found: Outcomes, values: Floats, codes: Indices) -> Floats:
    """Return the sum of each code's values, over the rows treated at each threshold."""
    width = len(THRESHOLDS) + 1
    cells = codes * width + np.searchsorted(THRESHOLDS, found.expected, side="right")
    sums = np.bincount(cells, values, (codes.max() + 1) * width).reshape(-1, width)
    return sums[:, :0:-1].cumsum(axis=1)[:, ::-1]
