"""Invariance of a Cox model, whose residuals have mean zero under any censoring."""

import numpy as np

from .._core.aliases import Floats, Indices, Masks
from .._core.censoring.cox import CoxFit, RiskSets
from .adjusted import explained_by_environments, orthonormal, varying_first
from .clustered import ClusteredFit
from .evidence import in_two_parts, score_test
from .logistic import PRIOR_INFORMATION
from .problem import Problem, SetTester, Verdicts
from .residuals import residual_pvalues

# Keeps the fit finite if a column orders the events perfectly.
_RIDGE = 1e-4


class CoxTester(SetTester):
    """Fits each set on all rows, and asks if any environment wants another hazard."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._risk_sets = problem, RiskSets(problem.y)

    def prepare(self, columns: Indices) -> None:
        X = self.problem.X[:, columns].astype(float)
        self._scale = X.std(axis=0).clip(1e-300)
        self._X = (X - X.mean(axis=0)) / self._scale

    def __call__(self, masks: Masks) -> Verdicts:
        problem, (pvalue, effect, deviance) = self.problem, np.zeros((3, len(masks)))
        coef, error = np.zeros((2, masks.shape[1], 1, len(masks)))
        for at, used in enumerate(masks):
            X = self._X[:, used]
            fit = self._risk_sets.fit(X, _RIDGE)
            pvalue[at], effect[at] = compare_hazards(problem, fit, X, X)
            if problem.compares_residuals:
                residuals = problem.y["event"] - fit.expected
                own_pvalue = residual_pvalues(problem, residuals[None, None])[0]
                pvalue[at] = max(pvalue[at] * bool(problem.tolerance), own_pvalue)
            ridge = _RIDGE * np.eye(len(fit.coef))
            errors = np.sqrt(np.linalg.inv(fit.information + ridge).diagonal())
            if problem.subjects is not None:
                design = np.column_stack([np.ones(len(X)), X])
                errors = _clustered(problem, fit, design).standard_errors()[1:, 0]
            deviance[at], coef[used, 0, at] = fit.deviance, fit.coef
            error[used, 0, at] = errors
        scale = self._scale[:, None, None]
        sizes = masks.sum(axis=1)
        return Verdicts(pvalue, effect, deviance, sizes, coef / scale, error / scale)


def compare_hazards(
    problem: Problem, fit: CoxFit, shared: Floats, varying: Floats
) -> tuple[float, float]:
    """Test for a frailty, and slopes on ``varying``, that differ by environment.

    The events are taken as Poisson counts. That ignores what fitting the baseline has
    removed from the residuals, which makes the test slightly conservative.
    """
    codes, tolerance = problem.environments.codes, problem.tolerance
    if problem.subjects is not None:
        design, n_varying = varying_first(varying, shared)
        clustered = _clustered(problem, fit, design)
        return clustered.compare(codes, n_varying, PRIOR_INFORMATION, tolerance)
    events, weights = problem.y["event"], fit.expected.clip(1e-12)
    given = events - fit.expected, weights, orthonormal(shared, weights)
    whole, first = (
        explained_by_environments(*given, tested, codes, PRIOR_INFORMATION)
        for tested in (varying, varying[:, :0])
    )
    pvalue, effect = score_test(*whole, events.sum(), tolerance)
    if problem.test == "robust":
        pvalue = np.maximum(pvalue * bool(tolerance), in_two_parts(*whole, *first))
    return float(pvalue), float(effect)


def _clustered(problem: Problem, fit: CoxFit, design: Floats) -> ClusteredFit:
    assert problem.subjects is not None
    residuals, weights = problem.y["event"] - fit.expected, fit.expected.clip(1e-12)
    return ClusteredFit(design, residuals[:, None], weights[:, None], problem.subjects)
