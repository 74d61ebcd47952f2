"""Score tests that take subjects, and not rows, as independent.

The score statistic is the squared length of a sum of one vector per subject. Less each
subject's product with itself, it has mean zero however a subject's rows depend on each
other. The products between subjects give its variance and skewness, and it is referred
to the chi-squared distribution that has the same (Zhang, 2005).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, stats

from .._core.aliases import Floats, Indices
from .evidence import either, score_test
from .problem import Problem

# The work grows with the square of this. Past it, environments share their parameters.
_MAX_PARAMETERS = 400
_MAX_LEVERAGE = 0.9
_RIDGE = 1e-8


@dataclass(frozen=True)
class ClusteredFit:
    """A pooled fit on ``design``, whose columns have unit variance and start with ones.

    ``scores`` and ``weights`` have a column per output. One output's weights are the
    variances of its scores. Several outputs are classes, and their weights are
    probabilities.
    """

    design: Floats
    scores: Floats
    weights: Floats
    subjects: Indices

    def standard_errors(self) -> Floats:
        """Return the sandwich estimate, of shape (n_columns, n_outputs)."""
        moves = self._influence / (1 - self._leverage)
        return np.linalg.norm(moves, axis=0).reshape(self.design.shape[1], -1)

    def compare(
        self, codes: Indices, n_varying: int, prior: float, tolerance: float
    ) -> tuple[float, float]:
        """Test whether the first ``n_varying`` coefficients differ by environment.

        Return a p-value and an effect size. Intercepts and slopes are tested apart:
        what a subject's rows share would drown slopes that are seen within subjects.
        """
        n_outputs = self.scores.shape[1]
        total = n_outputs * np.sum(self.scores**2) / self._variances.sum()
        total *= len(self.scores)
        intercepts = self._by_subject(codes, 1, prior)
        pvalue, effect = self._judge(intercepts, total, tolerance)
        if n_varying == 1:
            return pvalue, effect
        every = self._by_subject(codes, n_varying, prior)
        whole_pvalue, whole_effect = self._judge(every, total, tolerance)
        if not tolerance:
            whole_pvalue, _ = self._judge(every[..., n_outputs:], total, 0)
        return float(either(pvalue, whole_pvalue)), max(effect, whole_effect)

    def _by_subject(self, codes: Indices, n_varying: int, prior: float) -> Floats:
        """Return whitened scores, of shape (n_subjects, n_environments, n_tested)."""
        width = n_varying * self.scores.shape[1]
        codes = codes % max(_MAX_PARAMETERS // width, 2)
        parts = []
        for code in np.unique(codes):
            rows = np.flatnonzero(codes == code)
            cross = self._information(rows)[:width]
            # The pooled fit has absorbed a part of each subject's score.
            part = self._totals(self._row_scores[rows, :width], rows)
            part -= self._influence @ cross.T
            root = np.linalg.cholesky(cross[:, :width] + prior * np.eye(width))
            parts.append(part @ np.linalg.inv(root).T)
        return np.stack(parts, axis=1)

    def _judge(
        self, vectors: Floats, total: float, tolerance: float
    ) -> tuple[float, float]:
        vectors = vectors.reshape(len(vectors), -1)
        statistic = np.sum(vectors.sum(axis=0) ** 2)
        vectors = vectors / np.sqrt(1 - self._leverage)
        own = np.vecdot(vectors, vectors)
        gram = vectors.T @ vectors
        # Traces of powers of the subjects' products, with the diagonal left out.
        second = np.sum(gram**2) - own @ own
        third = np.sum(gram @ gram * gram) + 2 * np.sum(own**3)
        third -= 3 * own @ np.vecdot(vectors @ gram, vectors)
        if second <= max(1e-10 * own @ own, (1e-12 * total) ** 2):
            return 1.0, 0.0
        # A sum of so many squares cannot be less skewed than with equal weights.
        scale = max(third / second, np.sqrt(second / len(gram)))
        df = second / scale**2
        pvalue, effect = score_test(
            df + (statistic - own.sum()) / scale, df, total / scale, tolerance
        )
        return float(pvalue), float(effect)

    def _totals(self, values: Floats, rows: Indices) -> Floats:
        ones, starts = np.ones(len(rows)), np.arange(len(rows) + 1)
        shape = self.subjects.max() + 1, len(rows)
        return sparse.csc_array((ones, self.subjects[rows], starts), shape) @ values

    def _information(self, rows: Indices) -> Floats:
        design, n_outputs = self.design[rows], self.scores.shape[1]
        weighted = _products(design, self.weights[rows])
        if n_outputs == 1:
            return weighted.T @ design
        same_class = np.tile(np.eye(n_outputs), (design.shape[1],) * 2)
        diagonal = np.repeat(weighted.T @ design, n_outputs, axis=1) * same_class
        return diagonal - weighted.T @ weighted

    @property
    def _variances(self) -> Floats:
        weights = self.weights
        return weights if weights.shape[1] == 1 else weights * (1 - weights)

    @cached_property
    def _row_scores(self) -> Floats:
        return _products(self.design, self.scores)

    @cached_property
    def _influence(self) -> Floats:
        """How far each subject moves the pooled coefficients."""
        rows = np.arange(len(self.design))
        information = self._information(rows)
        information += _RIDGE * np.eye(len(information))
        return self._totals(self._row_scores, rows) @ np.linalg.inv(information)

    @cached_property
    def _leverage(self) -> Floats:
        """The share of each subject's mean residual that the pooled fit removes."""
        basis = np.linalg.qr(self.design)[0]
        totals = self._totals(basis, np.arange(len(basis)))
        sizes = np.bincount(self.subjects).clip(1)
        return np.minimum(np.vecdot(totals, totals) / sizes, _MAX_LEVERAGE)[:, None]


def compare_regression(
    problem: Problem, fit: ClusteredFit, n_varying: int, prior: float
) -> tuple[float, float]:
    """Compare the coefficients, and unless the test is "chow" the spread too."""
    codes, tolerance = problem.environments.codes, problem.tolerance
    pvalue, effect = fit.compare(codes, n_varying, prior, tolerance)
    if problem.test == "chow":
        return pvalue, effect
    # Sizes of residuals are too skewed for a test that rests on few subjects.
    sizes = np.abs(fit.scores - np.median(fit.scores)) / fit.scores.std()
    ranks = stats.rankdata(sizes.round(9), axis=0) / len(sizes)
    ones = np.ones_like(ranks)
    spread = ClusteredFit(ones, ranks - ranks.mean(), ones, fit.subjects)
    spread_pvalue, spread_effect = spread.compare(codes, 1, prior, tolerance)
    return float(either(pvalue, spread_pvalue)), max(effect, spread_effect)


def _products(design: Floats, outputs: Floats) -> Floats:
    return (design[:, :, None] * outputs[:, None, :]).reshape(len(design), -1)
