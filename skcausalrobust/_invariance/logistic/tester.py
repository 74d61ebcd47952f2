"""Score tests of a pooled logistic fit, and cheap bounds on their p-values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.aliases import Floats, Indices, Masks
from .. import multinomial
from ..elimination import Elimination
from ..evidence import in_two_parts, score_test
from ..moments import Moments
from ..multinomial import RIDGE, Design, restrict
from ..neighbours import box
from ..problem import Problem, SetTester, Verdicts
from ..residuals import residual_pvalues
from .expansion import Expansion, is_within_reach
from .groups import BATCH, Group, gather
from .scores import ScoreStatistic, rough_statistics

# The score test divides by each environment's information. Where that is tiny, as with
# rare events or few rows, one surprising label would reject a true model. This much
# information, two rows' worth at even odds, is added in every direction.
PRIOR_INFORMATION = 0.5
# One row on the wrong side of the boundary costs a deviance of at least 2 log 2.
_SEPARATED = 1.0
_SERIES_BATCH, _MAX_SERIES_CELLS = 512, 2**22
_MIN_SETS_TO_GUESS = 12
# A fit is done once a step would gain less deviance than this for each row.
_CONVERGED = 1e-12
# After a step that gains less deviance than this, a fit is close enough for a bound.
_SMALL_STEP = 0.1
# Past this bound on its error, a series seldom gives a finished fit.
_PRECISE_SERIES = 0.005


class _Results(NamedTuple):
    pvalue: Floats
    effect: Floats
    deviance: Floats
    coef: Floats
    error: Floats
    converged: Masks


class LogisticTester(SetTester):
    """Fits each set on all rows, and asks if any environment wants other slopes.

    A score test needs no fit per environment, so one with a single class
    or separated classes is no special case.

    With two classes, an :class:`.Expansion` bounds the p-values of similar sets, and
    fits them so closely that their tests need only one pass over the rows.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def prepare(self, columns: Indices) -> None:
        problem, rows = self.problem, self.problem.environments.rows()
        n_rows = len(problem.y)
        moments = Moments(problem.X, problem.y, columns, rows)
        self._eliminate = Elimination(moments.pooled[None], np.array([n_rows]))
        deviation = np.sqrt(np.diag(moments.pooled)[:-1] / n_rows).clip(1e-300)
        self._scale, self._deviation = moments.scale[:-1] * deviation, deviation

        # Rows are sorted by environment, so that each is a slice.
        self._order = np.concatenate(rows)
        ends = np.cumsum(moments.sizes)
        self._slices = list(map(slice, ends - moments.sizes, ends))
        design = np.ones((len(columns) + 1, n_rows))
        for chunk in moments.chunks(np.arange(n_rows)):
            block = moments.block(self._order[chunk])
            design[1:, chunk] = block[:-1] / deviation[:, None]
        self._gram = design @ design.T / n_rows
        classes = np.arange(1, problem.y.max() + 1)[:, None]
        self._targets = (problem.y[self._order] == classes).astype(float)
        self._sample = Design(design, np.arange(len(design)), self._targets)
        self._last_fit = np.zeros((1, len(classes), len(design)))

    def bounds(self, masks: Masks) -> Floats:
        bounds = super().bounds(masks)
        if self.problem.compares_residuals or len(self._targets) > 1:
            return bounds
        for group in self._groups(masks):
            if not group.is_close:
                continue
            guess = self._guess(group)
            if (expansion := self._expand(group, guess)) is None:
                continue
            prior = self._prior(group.sample.columns)
            for part in group.parts(_SERIES_BATCH):
                bounds[group.sets[part]] = self._bound(
                    expansion, prior, guess[part, 0].T, group.masks[part].T
                )
        return bounds

    def __call__(self, masks: Masks) -> Verdicts:
        n_sets, n_outputs = len(masks), len(self._targets)
        pvalue, effect, deviance = np.zeros((3, n_sets))
        coef, error = np.zeros((2, masks.shape[1], n_outputs, n_sets))
        n_parameters = np.zeros(n_sets, dtype=np.intp)
        for group in self._groups(masks):
            n_parameters[group.sets] = n_outputs * (group.masks.sum(axis=1) - 1)
            for sets, columns, found in self._test_group(group):
                pvalue[sets], effect[sets] = found.pvalue, found.effect
                deviance[sets] = found.deviance
                where = np.ix_(columns[1:] - 1, np.arange(n_outputs), sets)
                coef[where], error[where] = found.coef.T[1:], found.error.T[1:]
        coef, error = (each / self._scale[:, None, None] for each in (coef, error))
        return Verdicts(pvalue, effect, deviance, n_parameters, coef, error)

    def _groups(self, masks: Masks) -> Iterator[Group]:
        fits = self._eliminate(masks)
        # Discriminant analysis gives the logistic slopes roughly.
        variance = fits.rss[0].clip(1e-9) / len(self.problem.y)
        return gather(
            self._sample,
            fits.inverse > 0,  # less redundant columns
            fits.coef * self._deviation[:, None] / variance,
            self._favours_expansion,
            self._targets.size if self.problem.compares_residuals else 0,
        )

    def _favours_expansion(self, size: int) -> bool:
        """Whether the series are smaller than the rows that they stand in for."""
        n_pairs = size * (size + 1) // 2
        n_terms = len(self._slices) * n_pairs
        small = n_terms < len(self.problem.y) and n_terms * n_pairs <= _MAX_SERIES_CELLS
        return len(self._targets) == 1 and small

    def _guess(self, group: Group) -> Floats:
        columns = group.sample.columns
        # One group is often like the one before.
        start = self._last_fit[..., columns]
        full, guess = group.guess(start if start.any() else None)
        self._last_fit[..., columns] = full
        return guess

    def _expand(self, group: Group, guess: Floats) -> Expansion | None:
        centre, radius = box(guess[:, 0].T)
        if not (group.is_close and is_within_reach(group.sample, radius)):
            return None
        return Expansion(list(map(group.sample.take, self._slices)), centre, radius)

    def _test_group(self, group: Group) -> Iterator[tuple[Indices, Indices, _Results]]:
        """Yield sets, their columns and their results. Later ones replace earlier."""
        guess, expansion = None, None
        if len(group.sets) >= _MIN_SETS_TO_GUESS:
            guess = self._guess(group)
            if expansion := self._expand(group, guess):
                for part in [*group.parts(_SERIES_BATCH)] * 2:  # two steps each
                    coef, _ = expansion.improve(guess[part, 0].T, group.masks[part].T)
                    guess[part, 0] = coef.T
        for part in group.parts(BATCH):
            used = np.flatnonzero(group.masks[part].any(axis=0))
            sample = group.sample._replace(columns=group.sample.columns[used])
            sets, masks = group.sets[part], group.masks[part][:, used]
            start = None if guess is None else guess[part][..., used]
            if start is not None and expansion and expansion.error < _PRECISE_SERIES:
                found = self._test(sample, masks, start)
                yield sets, sample.columns, found
                rough = ~found.converged
                sets, masks, start = sets[rough], masks[rough], start[rough]
                if rough.mean() > 0.5:  # the group's other parts would fare no better
                    expansion = None
            if len(sets):
                coef = multinomial.fit(sample, masks, guess=start)
                yield sets, sample.columns, self._test(sample, masks, coef)

    def _prior(self, columns: Indices) -> Floats:
        gram = self._gram[np.ix_(columns, columns)]
        return PRIOR_INFORMATION * np.kron(np.eye(len(self._targets)), gram)

    def _bound(
        self, expansion: Expansion, prior: Floats, guess: Floats, free: Masks
    ) -> Floats:
        coef, gain = expansion.improve(guess, free)
        scores, information = expansion.derivatives(coef)
        statistics = rough_statistics(scores, information, prior, free)
        # The log of a p-value moves by about half as much as the statistic, at most.
        slack = (expansion.error + 1e-4) * statistics[0] / 2 + 1e-3
        loosened = self._pvalues(*statistics)[0] * np.exp(np.minimum(slack, 700))
        return np.where(gain < _SMALL_STEP, loosened.clip(0, 1), 1)

    def _test(self, sample: Design, masks: Masks, coef: Floats) -> _Results:
        free = np.tile(masks, len(self._targets))
        prior = restrict(self._prior(sample.columns), free, RIDGE)
        every_parameter = np.arange(free.shape[1])
        whole = ScoreStatistic(prior, every_parameter)
        intercepts = ScoreStatistic(prior, every_parameter[:: masks.shape[1]])
        deviance, pooled = np.zeros(len(masks)), np.zeros(prior.shape)
        pull = -RIDGE * coef.reshape(free.shape)
        for rows in self._slices:
            part, score, information = multinomial.derivatives(sample.take(rows), coef)
            score, information = score * free, restrict(information, free, 0)
            deviance += part
            pooled += information
            pull += score
            whole.add(score, information)
            intercepts.add(score, information)
        pooled = restrict(pooled, free, RIDGE)
        covariance = np.linalg.inv(pooled)
        step = (covariance @ pull[..., None])[..., 0]
        # The last, tiny step is taken on paper. That is unsafe for a fit that stalled.
        converged = np.vecdot(pull, step) < _CONVERGED * len(self.problem.y)
        pull *= converged[:, None]
        coef = coef + (step * converged[:, None]).reshape(coef.shape)
        pvalue, effect = self._pvalues(
            *whole.finish(pooled, pull), *intercepts.finish(pooled, pull)
        )
        if self.problem.compares_residuals:
            own_pvalue = self._compare_residuals(sample, coef)
            pvalue = np.maximum(pvalue * bool(self.problem.tolerance), own_pvalue)
        pvalue[deviance < _SEPARATED] = 1
        variance = np.diagonal(covariance, axis1=1, axis2=2) * free
        error = np.sqrt(variance).reshape(coef.shape)
        return _Results(pvalue, effect, deviance, coef, error, converged)

    def _pvalues(
        self, statistic: Floats, df: Floats, first: Floats, first_df: Floats
    ) -> tuple[Floats, Floats]:
        tolerance = self.problem.tolerance
        pvalue, effect = score_test(statistic, df, self._targets.size, tolerance)
        if self.problem.test == "robust":
            own_pvalue = in_two_parts(statistic, df, first, first_df)
            pvalue = np.maximum(pvalue * bool(tolerance), own_pvalue)
        return pvalue, effect

    def _compare_residuals(self, sample: Design, coef: Floats) -> Floats:
        residuals = np.empty((len(coef), *self._targets.shape))
        fitted = multinomial.probabilities(sample, coef)
        residuals[..., self._order] = self._targets - fitted
        if residuals.shape[1] > 1:
            first_class = -residuals.sum(axis=1, keepdims=True)
            residuals = np.concatenate([first_class, residuals], axis=1)
        return residual_pvalues(self.problem, residuals)
