"""Invariance of a linear or logistic regression, with several rows per subject."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.aliases import Floats, Indices, Masks
from . import multinomial
from .clustered import ClusteredFit, compare_regression
from .linear import LinearTester
from .logistic import PRIOR_INFORMATION, LogisticTester
from .problem import Problem, SetTester, Verdicts
from .residuals import residual_pvalues

#: A pooled fit, its residuals, a p-value and an effect size. None if it is perfect.
_Result = tuple[ClusteredFit, Floats, float, float] | None


class _RepeatedRowsTester(SetTester):
    """Takes the usual pooled fits, with p-values and errors that count subjects."""

    plain_tester: Callable[[Problem], SetTester]

    def __init__(self, problem: Problem) -> None:
        assert problem.subjects is not None
        self.problem, self._subjects = problem, problem.subjects
        plain = replace(problem, test="chow", tolerance=0, subjects=None)
        self._plain = self.plain_tester(plain)

    @abstractmethod
    def _test(self, design: Floats) -> _Result: ...

    def prepare(self, columns: Indices) -> None:
        self._plain.prepare(columns)
        X = self.problem.X[:, columns].astype(float)
        X -= X.mean(axis=0)
        self._scale = X.std(axis=0).clip(1e-300)
        self._X = X / self._scale

    def __call__(self, masks: Masks) -> Verdicts:
        verdicts = self._plain(masks)
        assert verdicts.error is not None
        for at in range(len(masks)):
            used = np.flatnonzero(verdicts.error[:, 0, at])  # less redundant columns
            design = np.column_stack([np.ones(len(self._X)), self._X[:, used]])
            if (result := self._test(design)) is None:
                verdicts.pvalue[at], verdicts.effect[at] = 1, 0
                continue
            fit, residuals, pvalue, verdicts.effect[at] = result
            if self.problem.compares_residuals:
                own_pvalue = residual_pvalues(self.problem, residuals.T[None])[0]
                pvalue = max(pvalue * bool(self.problem.tolerance), own_pvalue)
            verdicts.pvalue[at] = pvalue
            errors = fit.standard_errors()[1:] / self._scale[used, None]
            verdicts.error[used, :, at] = errors
        return verdicts


class RepeatedLinearTester(_RepeatedRowsTester):
    plain_tester = LinearTester

    def _test(self, design: Floats) -> _Result:
        y = self.problem.y[:, None] - self.problem.y.mean()
        residuals = y - design @ np.linalg.lstsq(design, y)[0]
        if residuals.std() <= 1e-6 * y.std():
            return None
        fit = ClusteredFit(design, residuals, np.ones_like(y), self._subjects)
        n_columns = design.shape[1]
        found = compare_regression(self.problem, fit, n_columns, PRIOR_INFORMATION)
        return fit, residuals, *found


class RepeatedLogisticTester(_RepeatedRowsTester):
    plain_tester = LogisticTester

    def _test(self, design: Floats) -> _Result:
        problem, n_columns = self.problem, design.shape[1]
        classes = np.arange(1, problem.y.max() + 1)[:, None]
        targets = (problem.y == classes).astype(float)
        sample = multinomial.Design(design.T, np.arange(n_columns), targets)
        coef = multinomial.fit(sample, np.ones((1, n_columns), dtype=bool))
        weights = multinomial.probabilities(sample, coef)[0].T
        scores = residuals = targets.T - weights
        if np.abs(scores).sum() < 0.5:  # the classes are separated
            return None
        if len(targets) == 1:
            weights = weights * (1 - weights)
        else:
            residuals = np.column_stack([-scores.sum(axis=1), scores])
        fit = ClusteredFit(design, scores, weights, self._subjects)
        codes = problem.environments.codes
        found = fit.compare(codes, n_columns, PRIOR_INFORMATION, problem.tolerance)
        return fit, residuals, *found
