"""What ICP reports, gathered a batch of sets at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from ..._core.aliases import Floats, Indices, Masks
from ..._invariance.problem import SetTester, Verdicts
from .packed import PackedSets
from .screening import size_penalty

# Ranks run from the best accepted set, below zero, to the most rejected one.
_ACCEPTED = -1e10
_N_BEST = 4


class Tally:
    """Tests sets of candidates, each a group of columns, and keeps the summary.

    Every set also holds the ``forced`` columns. An accepted set takes one bit per
    candidate, and a rejected one takes nothing.
    """

    def __init__(
        self,
        tester: SetTester,
        candidates: list[Indices],
        forced: Indices,
        alpha: float,
    ) -> None:
        self.candidates, self.forced = candidates, forced
        self.columns = np.concatenate([forced, *candidates])
        self.alpha = alpha
        self.n_tested = 0
        self.best_pvalue = 0.0
        #: For each candidate, the largest p-value of a set without it.
        self.pvalues = np.zeros(len(candidates))
        #: Lower and upper ends, shape (2, n_columns, n_outputs).
        self.intervals: Floats | None = None
        self.best_set = np.zeros(len(candidates), dtype=bool)
        self._best_rank = np.inf
        self._accepted = [np.packbits(self.best_set[None][:0], axis=1)]
        self._owner = np.repeat(np.arange(len(candidates)), list(map(len, candidates)))
        self._tester = tester
        tester.prepare(self.columns)

    @property
    def accepted(self) -> PackedSets:
        return PackedSets(np.vstack(self._accepted), len(self.candidates))

    def column_masks(self, masks: Masks) -> Masks:
        """Turn sets of candidates into sets of ``self.columns``."""
        forced = np.ones((len(self.forced), len(masks)), dtype=bool)
        return np.vstack([forced, masks.T[self._owner]]).T

    def sift(self, masks: Masks) -> None:
        """Test the sets that need it, and count the others as rejected.

        A set whose bound rejects it matters only if it may beat a maximum so far.
        """
        bounds = self._tester.bounds(self.column_masks(masks))
        waiting = np.ones(len(masks), dtype=bool)
        # The first round raises the maxima with the best few, to spare the others.
        for n_best in (_N_BEST, len(masks)):
            chosen = waiting & (bounds > self.alpha)
            for rivals in self._rivals(masks, bounds * (waiting & ~chosen)):
                if len(rivals) > n_best:
                    rivals = rivals[np.argpartition(-bounds[rivals], n_best)[:n_best]]
                chosen[rivals] = True
            if chosen.any():
                self.add(masks.T.compress(chosen, axis=1).T)
            waiting &= ~chosen
        self.n_tested += int(waiting.sum())

    def _rivals(self, masks: Masks, bounds: Floats) -> Iterator[Indices]:
        """For each maximum that a rejected set can beat, yield the sets that might."""
        yield np.flatnonzero(bounds > self.best_pvalue)
        for candidate in np.flatnonzero(self.pvalues < bounds.max()):
            beats = bounds > self.pvalues[candidate]
            yield np.flatnonzero(beats & ~masks[:, candidate])

    def add(self, masks: Masks, new: Masks | None = None) -> Floats:
        """Test sets and return their ranks, lower being better.

        Given ``new``, only the sets that it marks are counted.
        """
        verdicts = self._tester(self.column_masks(masks))
        pvalue, ranks = verdicts.pvalue, self._ranks(verdicts)
        self.best_pvalue = max(self.best_pvalue, float(pvalue.max()))
        without = (np.ascontiguousarray(~masks.T) * pvalue).max(axis=1, initial=0)
        self.pvalues = np.maximum(self.pvalues, without)
        if ranks.min() < self._best_rank:
            self.best_set, self._best_rank = masks[ranks.argmin()].copy(), ranks.min()

        new = np.ones(len(masks), dtype=bool) if new is None else new
        accepted = np.flatnonzero((pvalue > self.alpha) & new)
        self.n_tested += int(new.sum())
        if len(accepted):
            self._accepted.append(np.packbits(masks[accepted], axis=1))
            self._widen_intervals(verdicts, accepted)
        return ranks

    def _ranks(self, verdicts: Verdicts) -> Floats:
        """Order accepted sets by penalised deviance, and after them rejected sets by
        p-value, then by effect size once that underflows.
        """
        n_rows, n_features = self._tester.problem.X.shape
        size = verdicts.n_parameters
        # Near one parameter per row, a perfect fit says nothing.
        penalty = size_penalty(n_rows, n_features) * size * n_rows
        score = verdicts.deviance + penalty / np.maximum(n_rows - size - 2, 1e-3)
        tiny = np.finfo(float).tiny
        rejection = 1 - np.log(np.maximum(verdicts.pvalue, tiny))
        rejection += verdicts.effect * (verdicts.pvalue < tiny)
        return np.where(
            verdicts.pvalue > self.alpha, np.minimum(score + _ACCEPTED, -1), rejection
        )

    def _widen_intervals(self, verdicts: Verdicts, accepted: Indices) -> None:
        if verdicts.coef is None or verdicts.error is None:
            return
        problem = self._tester.problem
        if problem.test in ("normal", "ks"):  # R's rule, whatever the size of the set
            quantile = -special.ndtri(self.alpha / 4)
        else:
            sizes = np.arange(verdicts.n_parameters.max() + 1)
            df = np.maximum(problem.n_independent - sizes - 1, 1)
            by_size = -special.stdtrit(df, self.alpha / 2 / np.maximum(sizes, 2))
            quantile = by_size[verdicts.n_parameters[accepted]]
        coef = verdicts.coef.take(accepted, axis=-1)
        margin = quantile * verdicts.error.take(accepted, axis=-1)
        lower, upper = (coef - margin).min(axis=-1), (coef + margin).max(axis=-1)
        if self.intervals is not None:
            lower = np.minimum(lower, self.intervals[0])
            upper = np.maximum(upper, self.intervals[1])
        self.intervals = np.array([lower, upper])
