"""Tests that compare the residuals of one pooled fit between environments.

Each takes many sets of residuals at once, one set to a row.
"""

from collections.abc import Iterable

import numpy as np
from scipy import special, stats

from .._core.aliases import Floats, Indices
from .._core.environments import Environments
from .evidence import f_test
from .problem import Problem

# Deviations from the median of fewer rows are too small on average.
MIN_ROWS_FOR_SPREAD = 5
# R's Kolmogorov-Smirnov test is exact below this product of the two sample sizes.
_EXACT_KS_PRODUCT = 10_000


def residual_pvalues(problem: Problem, residuals: Floats) -> Floats:
    """Run "normal", "ks" or a callable on shape (n_sets, n_outputs, n_samples)."""
    if problem.subjects is not None:
        problem, rows = problem.one_row_per_subject()
        residuals = residuals[..., rows]
    environments, test = problem.environments, problem.test
    if callable(test):
        codes = environments.codes
        answers = (test(each.T.squeeze(), codes.copy()) for each in residuals)
        return np.array([_checked(pvalue) for pvalue in answers])
    n_sets, n_outputs, n_samples = residuals.shape
    flat = residuals.reshape(-1, n_samples)
    if test == "ks":
        return kolmogorov_smirnov(flat, environments)
    blocks = [flat[:, rows] for rows in environments.rows()]
    pvalues = welch_and_f(
        np.array([block.mean(axis=1) for block in blocks]),
        np.array([block.var(axis=1) * block.shape[1] for block in blocks]),
        environments.sizes,
        compare_variances=problem.family.has_dispersion,
    )
    return np.minimum(n_outputs * pvalues.reshape(n_sets, -1).min(axis=1), 1)


def _checked(pvalue: float) -> float:
    if not (np.ndim(pvalue) == 0 and 0 <= pvalue <= 1):
        raise ValueError(
            f"test(residuals, groups) must return a p-value in [0, 1], not {pvalue!r}."
        )
    return float(pvalue)


def brown_forsythe(
    deviations: Iterable[tuple[Floats, Floats]], sizes: Indices, tolerance: float
) -> tuple[Floats, Floats]:
    """Test equal spread, from each environment's :class:`.Deviations`."""
    sums, squares = map(np.array, zip(*deviations, strict=True))
    means = sums / sizes[:, None]
    between = sizes @ (means - sums.sum(axis=0) / sizes.sum()) ** 2
    within = (squares - sums * means).sum(axis=0)
    # Residuals of one size, up to rounding, have nothing to compare.
    between = np.where(between > 1e-14 * squares.sum(axis=0), between, 0)
    return f_test(between, within, len(sizes) - 1, sizes.sum() - len(sizes), tolerance)


def welch_and_f(
    means: Floats, scatter: Floats, sizes: Indices, *, compare_variances: bool = True
) -> Floats:
    """Compare each environment with the rest, as R's InvariantCausalPrediction does.

    ``means`` and ``scatter``, the sums of squares about them, have the shape
    (n_environments, n_sets).
    """
    scatter = scatter.clip(0)
    inside = sizes[:, None].astype(float)
    outside = inside.sum() - inside
    centred = means - (inside * means).sum(axis=0) / inside.sum()
    gap = centred * (inside.sum() / outside)
    total = (scatter + inside * centred**2).sum(axis=0)
    floor = 1e-30 * total + 1e-150
    variance = np.maximum(scatter, floor) / (inside - 1)
    rest = np.maximum(total - scatter - inside * centred * gap, floor) / (outside - 1)
    if len(sizes) == 2:  # the second comparison mirrors the first
        gap, variance, rest = gap[:1], variance[:1], rest[:1]
        inside, outside = inside[:1], outside[:1]

    error = variance / inside + rest / outside
    share = variance / inside / error
    df = 1 / (share**2 / (inside - 1) + (1 - share) ** 2 / (outside - 1))
    t = np.abs(gap) / np.sqrt(error)
    df_in, df_out = (np.broadcast_to(n - 1, t.shape) for n in (inside, outside))
    ratio = variance / rest

    # Exact tails are slow, and only each set's smallest is wanted. The root of the
    # likelihood ratio statistic is within `slack` of the z-score of that tail.
    slack = 1.5 / np.sqrt(np.minimum(inside, outside) - 1)
    z_mean, z_spread = np.sqrt(df * np.log1p(t**2 / df)), np.full(t.shape, -np.inf)
    if compare_variances:
        pooled = (df_in * ratio + df_out) / (df_in + df_out)
        deviance = (df_in + df_out) * np.log(pooled) - df_in * np.log(ratio)
        z_spread = np.sqrt(deviance.clip(0))
    surely_reached = (np.maximum(z_mean, z_spread) - slack).max(axis=0)

    tail = np.ones(t.shape)
    at = z_mean + slack >= surely_reached
    tail[at] = special.stdtr(df[at], -t[at])
    at = z_spread + slack >= surely_reached
    tail[at] = np.minimum(tail[at], _nearer_f_tail(df_in[at], df_out[at], ratio[at]))
    n_comparisons = (len(sizes) - 1) * (2 if compare_variances else 1)
    return np.minimum(n_comparisons * 2 * tail.min(axis=0), 1)


def _nearer_f_tail(df: Floats, other_df: Floats, ratio: Floats) -> Floats:
    # Swapping the two samples turns an upper tail into a precise lower one.
    swap = ratio > 1
    tail = special.fdtr(
        np.where(swap, other_df, df),
        np.where(swap, df, other_df),
        np.where(swap, 1 / ratio, ratio),
    )
    return np.minimum(tail, 1 - tail)


def kolmogorov_smirnov(residuals: Floats, environments: Environments) -> Floats:
    """Compare each environment's distribution with the rest, as R does."""
    n_sets, n_samples = residuals.shape
    order = np.argsort(residuals, axis=1)
    codes = environments.codes[order]
    # Distribution functions are compared only after the last of tied values.
    ordered = np.take_along_axis(residuals, order, axis=1)
    ends_tie = np.diff(ordered, axis=1, append=np.inf) > 0
    ranks = np.arange(1, n_samples + 1)
    sizes = environments.sizes.tolist()
    smallest = np.ones(n_sets)
    for code, size in enumerate(sizes[:1] if len(sizes) == 2 else sizes):
        product = size * (n_samples - size)
        if product < _EXACT_KS_PRODUCT:
            inside = environments.codes == code
            pvalue = stats.ks_2samp(
                residuals[:, inside], residuals[:, ~inside], axis=1, method="exact"
            ).pvalue
        else:
            gaps = np.cumsum(codes == code, axis=1) * n_samples - ranks * size
            distance = (np.abs(gaps) * ends_tie).max(axis=1) / product
            pvalue = special.kolmogorov(np.sqrt(product / n_samples) * distance)
        smallest = np.minimum(smallest, pvalue)
    return np.minimum((len(sizes) - 1) * smallest, 1)
