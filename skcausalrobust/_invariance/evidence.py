"""From a statistic to a p-value and an effect size.

The effect size is the share of variance that environments explain, less what chance
would. With a tolerance the null hypothesis is "the share is at most this", under which
the statistic is non-central chi-squared. Patnaik's approximation to that distribution
is exact at a tolerance of zero.
"""

from typing import Any

import numpy as np
from scipy import special

from .._core.aliases import Floats


def f_test(
    explained: Any,
    residual: Any,
    df: Any,
    residual_df: Any,
    tolerance: float,
    inflation: Any = 1.0,
) -> tuple[Floats, Floats]:
    """Compare two sums of squares. With no degrees of freedom, nothing is rejected.

    ``inflation`` multiplies the variance of their ratio.
    """
    testable = (df > 1e-6) & (residual_df >= 1) & (explained > 0)
    df, residual_df = np.where(testable, df, 1), np.where(testable, residual_df, 1)
    explained = np.where(testable, explained, 1)
    residual = np.maximum(residual, 1e-30 * explained)
    variance = residual / residual_df
    mean, shape = _patnaik(df, (df + residual_df) * tolerance / (1 - tolerance))
    pvalue = special.fdtrc(
        shape / inflation, residual_df / inflation, explained / variance / mean
    )
    effect = (explained - df * variance) / (explained + residual)
    return np.where(testable, pvalue, 1), np.where(testable, effect, 0).clip(0, 1)


def f_test_bound(explained: Any, residual: Any, df: Any, residual_df: Any) -> Floats:
    """Bound the p-value of :func:`f_test` without tolerance, closely in the far tail.

    The share explained has a beta distribution, whose density is log-concave from two
    degrees of freedom on. Its tail then lies under the tangent of the log density.
    """
    residual = np.maximum(residual, 1e-30 * explained)
    total = explained + residual
    a, b = df / 2, residual_df / 2
    with np.errstate(all="ignore"):
        share, rest = explained / total, residual / total
        slope = (b - 1) / rest - np.maximum(a - 1, 0) / share
        log_density = (a - 1) * np.log(share) + (b - 1) * np.log(rest)
        bound = np.exp(log_density - _log_beta(df, residual_df)) / slope
    holds = (slope > 0) & (df > 0) & (b >= 1) & (share > 0)
    return np.where(holds, bound, 1).clip(0, 1)


def _log_beta(df: Any, residual_df: Any) -> Floats:
    """Tabulate it, since the degrees of freedom are a few whole numbers."""

    def log_gamma(twice: Any) -> Floats:
        first = twice.min()
        return special.gammaln(np.arange(first, twice.max() + 1) / 2)[twice - first]

    return log_gamma(df) + log_gamma(residual_df) - log_gamma(df + residual_df)


def score_test(
    statistic: Any, df: Any, n_residuals: float, tolerance: float
) -> tuple[Floats, Floats]:
    """Judge a chi-squared statistic built from residuals of unit variance."""
    # A fraction of a degree of freedom would make any statistic look significant.
    df = np.maximum(df, 1)
    mean, shape = _patnaik(df, n_residuals * tolerance)
    pvalue = special.chdtrc(shape, np.maximum(statistic, 0) * shape / mean)
    return pvalue, ((statistic - df) / n_residuals).clip(0, 1)


def in_two_parts(statistic: Any, df: Any, first: Any, first_df: Any) -> Floats:
    """Split a chi-squared statistic into independent parts, and combine them (Fisher).

    A part with few degrees of freedom is then not drowned by the other.
    """
    pvalue, _ = score_test(first, first_df, 1, 0)
    rest, _ = score_test(statistic - first, df - first_df, 1, 0)
    product = pvalue * rest
    combined = product - special.xlogy(product, product)
    return np.where(df - first_df > 0.5, combined, pvalue)


def either(first: Any, second: Any) -> Floats:
    """Return the Bonferroni p-value for rejecting when either of two tests does."""
    return np.minimum(2 * np.minimum(first, second), 1)


def _patnaik(df: Any, noncentrality: Any) -> tuple[Any, Any]:
    mean = df + noncentrality
    return mean, mean**2 / (df + 2 * noncentrality)
