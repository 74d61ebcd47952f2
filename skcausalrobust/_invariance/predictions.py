"""Invariance of a target given a model's held-out predictions, in ``problem.X``."""

from dataclasses import replace

import numpy as np
from scipy import special

from .._core.aliases import Floats, Indices
from .._core.censoring.cox import RiskSets, ScoreScale
from .._core.families import Binomial, Censored, Gaussian, Multinomial
from . import multinomial
from .adjusted import explained_by_environments, orthonormal, varying_first
from .clustered import ClusteredFit, compare_regression
from .cox import compare_hazards
from .evidence import either, f_test, score_test
from .linear import LinearTester
from .logistic import PRIOR_INFORMATION
from .problem import Problem
from .residuals import residual_pvalues

# Trees and saturated networks answer exactly 0 or 1.
_MIN_PROBABILITY = 1e-4
_MAX_RIVAL_CLASSES = 20
# Small enough to change nothing but an exactly singular system.
_LEAST_SQUARES_PRIOR = 1e-2


def judge_predictions(
    problem: Problem, adjust_for: Floats | None = None
) -> tuple[float, float]:
    """Return a p-value and an effect size.

    Whatever the columns ``adjust_for`` explain in all environments alike, such as the
    model's own error, is no evidence against invariance.
    """
    family, y = problem.family, problem.y
    residuals = family.response(y) - family.expected(problem.X, y)
    if np.ptp(residuals) <= 1e-9 * np.ptp(family.response(y)):
        return 1.0, 0.0
    tests = dict.fromkeys([Binomial, Multinomial], _calibration_test)
    others = {Gaussian: _quantity_test, Censored: _hazard_test}
    test = family.choose({**tests, **others}, "invariance_test")
    pvalue, effect = test(problem, adjust_for)
    if problem.compares_residuals:
        own_pvalue = residual_pvalues(problem, residuals.T[None])[0]
        pvalue = max(pvalue, own_pvalue) if problem.tolerance else own_pvalue
    return float(pvalue), float(effect)


def _quantity_test(problem: Problem, columns: Floats | None) -> tuple[float, float]:
    if problem.subjects is not None:
        return _clustered_test(problem, problem.subjects, columns)
    if columns is not None:
        return _adjusted_regression_test(problem, columns)
    test = "chow" if problem.test == "chow" else "robust"
    tester = LinearTester(replace(problem, test=test), max_spread_rows=len(problem.y))
    tester.prepare(np.arange(1))
    verdicts = tester(np.ones((1, 1), dtype=bool))
    return verdicts.pvalue[0], verdicts.effect[0]


def _clustered_test(
    problem: Problem, subjects: Indices, columns: Floats | None
) -> tuple[float, float]:
    design, n_varying = varying_first(problem.X, columns)
    y = problem.y[:, None] - problem.y.mean()
    residuals = y - design @ (design.T @ y) / len(y)
    if residuals.std() <= 1e-6 * y.std():
        return 1.0, 0.0
    fit = ClusteredFit(design, residuals, np.ones_like(y), subjects)
    return compare_regression(problem, fit, n_varying, PRIOR_INFORMATION)


def _adjusted_regression_test(problem: Problem, columns: Floats) -> tuple[float, float]:
    predictions = problem.X - problem.X[0]
    columns = np.column_stack([predictions, columns])
    residuals = problem.y - problem.X[:, 0]
    residuals = residuals / residuals.std()
    # Noise, and the model's error with it, may be larger for some values of the
    # features. Weighting keeps environments that hold such rows from standing out.
    basis = orthonormal(columns, np.ones(len(residuals)))
    size = np.abs(residuals - basis @ (residuals @ basis))
    if size.mean() < 1e-6:
        return 1.0, 0.0
    weights = np.maximum(basis @ (size @ basis) / size.mean(), 1) ** -2.0
    basis = orthonormal(columns, weights)
    codes = problem.environments.codes

    def adjusted(values: Floats) -> Floats:
        return values - basis @ (weights * values @ basis)

    def compare(values: Floats, varying: Floats) -> tuple[float, float]:
        explained, df = explained_by_environments(
            weights * values, weights, basis, varying, codes, _LEAST_SQUARES_PRIOR
        )
        left = weights @ values**2 - explained
        left_df = len(values) - basis.shape[1] - df
        pvalue, effect = f_test(explained, left, max(df, 1), left_df, problem.tolerance)
        return float(pvalue), float(effect)

    residuals = adjusted(residuals)
    pvalue, effect = compare(residuals, predictions)
    if problem.test == "chow":
        return pvalue, effect
    deviations = adjusted(np.abs(residuals - np.median(residuals)))
    spread_pvalue, spread_effect = compare(deviations, predictions[:, :0])
    return float(either(pvalue, spread_pvalue)), max(effect, spread_effect)


def _hazard_test(problem: Problem, columns: Floats | None) -> tuple[float, float]:
    risk_sets, scores = RiskSets(problem.y), problem.X[:, 0]
    varying = ScoreScale.of(scores, risk_sets)[0](scores)[:, None]
    shared = varying if columns is None else np.column_stack([varying, columns])
    shared = orthonormal(shared, np.full(len(shared), 1 / len(shared)))[:, 1:]
    fit = risk_sets.fit(shared, PRIOR_INFORMATION)
    return compare_hazards(problem, fit, shared, varying)


def _calibration_test(problem: Problem, columns: Floats | None) -> tuple[float, float]:
    """Test each class against the rest, after one recalibration on all rows."""
    n_rows, width = problem.X.shape
    clipped = problem.X.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    logits = special.logit(clipped)
    counts = np.bincount(problem.y, minlength=width)
    classes = np.flatnonzero((counts > 0) & (counts < n_rows))
    classes = classes[1:] if len(classes) == 2 else classes
    pvalue, effect = 1.0, 0.0
    for code in classes:
        shared = [logits[:, code], clipped[:, code]]
        if 2 < width <= _MAX_RIVAL_CLASSES:
            shared.append(np.log(clipped))
        if columns is not None:
            shared.append(columns)
        design = orthonormal(np.column_stack(shared), np.full(n_rows, 1 / n_rows)).T
        target = (problem.y == code)[None].astype(float)
        sample = multinomial.Design(design, np.arange(len(design)), target)
        every_column = np.ones((1, len(design)), dtype=bool)
        coef = multinomial.fit(sample, every_column, ridge=PRIOR_INFORMATION)
        fitted = multinomial.probabilities(sample, coef)[0, 0]
        weights = np.maximum(fitted * (1 - fitted), 1e-8)
        one_pvalue, one_effect = _compare_class(
            problem, target[0] - fitted, weights, design[1:].T, logits[:, [code]]
        )
        pvalue = min(pvalue, len(classes) * one_pvalue)
        effect = max(effect, one_effect)
    return pvalue, effect


def _compare_class(
    problem: Problem, scores: Floats, weights: Floats, shared: Floats, varying: Floats
) -> tuple[float, float]:
    codes = problem.environments.codes
    if problem.subjects is not None:
        design, n_varying = varying_first(varying, shared)
        fit = ClusteredFit(design, scores[:, None], weights[:, None], problem.subjects)
        return fit.compare(codes, n_varying, PRIOR_INFORMATION, problem.tolerance)
    statistic, df = explained_by_environments(
        scores, weights, orthonormal(shared, weights), varying, codes, PRIOR_INFORMATION
    )
    pvalue, effect = score_test(statistic, df, len(scores), problem.tolerance)
    return float(pvalue), float(effect)
