"""Invariance of a linear regression, for many sets of columns."""

import numpy as np

from .._core.aliases import Floats, Indices, Masks
from .._core.folds import thinned_rows
from .deviations import Deviations, residuals_of
from .elimination import Elimination, Fits
from .evidence import either, f_test, f_test_bound
from .heavy_tails import Leverages, compare_spread, excess_kurtosis, has_many_small
from .moments import Moments
from .problem import Problem, SetTester, Verdicts
from .residuals import (
    MIN_ROWS_FOR_SPREAD,
    brown_forsythe,
    residual_pvalues,
    welch_and_f,
)

# Below this share of the target's variance, a Gram matrix holds mostly rounding.
_NOISELESS = 1e-11
# The spread test is the only part of the default that reads rows once per set. This
# many rows already reveal a difference of 2% in standard deviation.
_SPREAD_ROWS = 100_000


class LinearTester(SetTester):
    """Chow's test and the mean and variance tests need one pass over the rows in all.

    Chow's p-value bounds that of "robust", whose spread test reads the rows again.
    """

    def __init__(self, problem: Problem, max_spread_rows: int = _SPREAD_ROWS) -> None:
        self.problem = problem
        self._share_for_spread = min(max_spread_rows / len(problem.y), 1)
        sizes = problem.environments.sizes
        self._many_small = problem.test == "robust" and has_many_small(sizes)

    def prepare(self, columns: Indices) -> None:
        problem, rows = self.problem, self.problem.environments.rows()
        self._moments = moments = Moments(problem.X, problem.y, columns, rows)
        self._unit = np.ptp(problem.y)
        self._needs_chow = not problem.compares_residuals or problem.tolerance > 0
        grams, sizes = moments.pooled[None], np.array([len(problem.y)])
        if self._needs_chow:
            grams = np.vstack([grams, moments.within])
            sizes = np.r_[sizes, moments.sizes]
        self._eliminate = Elimination(grams, sizes)
        self._floor = _NOISELESS * moments.pooled[-1, -1] + np.finfo(float).tiny
        self._deviations, self._leverages = [], None
        if self._many_small:
            self._leverages = Leverages([moments.block(each)[:-1] for each in rows])
            self._all_rows = moments.block(np.concatenate(rows))
        elif self._needs_chow and problem.test != "chow":
            self._deviations = [
                Deviations(moments.block(self._thinned(each)))
                for each in rows
                if len(each) >= MIN_ROWS_FOR_SPREAD
            ]
        if problem.compares_residuals and problem.test != "normal":
            self._all_rows = moments.block(np.arange(len(problem.y)))

        self._has_spread = self._many_small or len(self._deviations) > 1

    def bounds(self, masks: Masks) -> Floats:
        if self.problem.compares_residuals:
            return super().bounds(masks)
        fits = self._eliminate(masks, with_coef=self._many_small)
        if self._many_small or self.problem.tolerance:
            pvalue, _ = self._chow(masks, fits)
        else:
            pvalue = f_test_bound(*self._sums_of_squares(fits))
        return either(pvalue, 1) if self._has_spread else pvalue

    def __call__(self, masks: Masks) -> Verdicts:
        problem, moments = self.problem, self._moments
        n_rows = len(problem.y)
        fits = self._eliminate(masks)
        noiseless = fits.rss[0] <= self._floor
        rss, rank = np.maximum(fits.rss[0], self._floor), fits.rank[0]

        pvalue, effect = np.zeros((2, len(masks)))
        if self._needs_chow:
            pvalue, effect = self._chow(masks, fits)
        if self._has_spread:
            spread_pvalue, spread_effect = self._compare_spread(_weights(fits))
            pvalue = either(pvalue, spread_pvalue)
            effect = np.maximum(effect, spread_effect * ~noiseless)
        if problem.compares_residuals:
            pvalue = np.maximum(pvalue, self._compare_residuals(_weights(fits)))
        pvalue[noiseless] = 1

        units = (self._unit / moments.scale[:-1])[:, None]
        variance = rss / np.maximum(n_rows - rank - 1, 1)
        return Verdicts(
            pvalue=pvalue,
            effect=effect,
            deviance=n_rows * np.log(rss),
            n_parameters=rank,
            coef=(fits.coef * units)[:, None],
            error=(np.sqrt(fits.inverse * variance) * units)[:, None],
        )

    def _chow(self, masks: Masks, fits: Fits) -> tuple[Floats, Floats]:
        inflation = self._inflation(masks, fits)
        return f_test(*self._sums_of_squares(fits), self.problem.tolerance, inflation)

    def _sums_of_squares(self, fits: Fits) -> tuple[Floats, Floats, Indices, Indices]:
        """Return what separate fits explain and leave, then the degrees of freedom."""
        rss = fits.rss[1:].sum(axis=0)
        rank = fits.rank[1:].sum(axis=0) + len(self._moments.sizes)
        explained = (fits.rss[0] - rss) * (fits.rss[0] > self._floor)
        return explained, rss, rank - fits.rank[0] - 1, len(self.problem.y) - rank

    def _inflation(self, masks: Masks, fits: Fits) -> Floats:
        if self._leverages is None:
            return np.ones(1)
        parts = map(excess_kurtosis, residuals_of(_weights(fits), self._all_rows))
        kurtosis = np.concatenate(list(parts))
        return self._leverages.inflation(masks, fits.rank[1:], kurtosis)

    def _thinned(self, rows: Indices) -> Indices:
        limit = max(round(len(rows) * self._share_for_spread), 100)
        return rows[thinned_rows(len(rows), limit)]

    def _compare_spread(self, weights: Floats) -> tuple[Floats, Floats]:
        tolerance = self.problem.tolerance
        if self._leverages is None:
            sums = [deviations(weights) for deviations in self._deviations]
            sizes = np.array([deviations.size for deviations in self._deviations])
            return brown_forsythe(sums, sizes, tolerance)
        parts = (
            compare_spread(residuals, self._moments.sizes, tolerance)
            for residuals in residuals_of(weights, self._all_rows)
        )
        pvalue, effect = map(np.concatenate, zip(*parts, strict=True))
        return pvalue, effect

    def _compare_residuals(self, weights: Floats) -> Floats:
        moments = self._moments
        if self.problem.test == "normal":
            scatter = [
                np.einsum("jn,jn->n", g @ weights, weights) for g in moments.within
            ]
            means = moments.means @ weights
            return welch_and_f(means, np.array(scatter), moments.sizes)
        pvalues = [
            residual_pvalues(self.problem, self._unit * residuals[:, None])
            for residuals in residuals_of(weights, self._all_rows)
        ]
        return np.concatenate(pvalues)


def _weights(fits: Fits) -> Floats:
    """Each set's residuals are a column of these times the columns and y."""
    return np.vstack([-fits.coef, np.ones(fits.coef.shape[1])])
