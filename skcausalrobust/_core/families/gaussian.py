"""Quantities."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from ..aliases import Floats, Values
from .base import Family, row_sums


class Gaussian(Family):
    """Quantities, with noise of a given variance."""

    name, task, method = "quantities", "Regressor", "predict"
    # R² would rank environments by the spread of their y, not by the error.
    loss_scoring = "neg_root_mean_squared_error"
    quick_scorings = (
        loss_scoring,
        "neg_mean_squared_error",
        "neg_mean_absolute_error",
        "r2",
    )
    forest = ExtraTreesRegressor
    has_dispersion = is_quadratic = True
    least_curvature = 1e-12

    def __init__(self, variance: float = 1.0) -> None:
        self.variance = variance

    def mean(self, scores: Floats) -> Floats:
        return scores

    def link(self, mean: Floats, edge: float = 0.0) -> Floats:
        return mean

    def loss(self, response: Floats, scores: Floats) -> Floats:
        errors = scores - response
        return row_sums(errors * errors) / (2 * self.variance)

    def deviance(self, response: Floats, scores: Floats) -> float:
        noise = np.mean((response - scores) ** 2) + 1e-11 * response.var() + 1e-300
        return len(response) * float(np.log(noise))

    def gradient(self, response: Floats, mean: Floats) -> Floats:
        return (mean - response) / self.variance

    def curvature(self, mean: Floats) -> Floats:
        return np.full_like(mean, 1 / self.variance)

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        return gradient / np.maximum(curvature, self.least_curvature)

    def unstandardised(self, outcome: Floats) -> Floats:
        return outcome

    def constant_model(self, median: bool = False) -> Any:
        return DummyRegressor(strategy="median" if median else "mean")

    def fit_line(
        self, X: Any, y: Values, weights: Floats, penalty: float
    ) -> tuple[Floats, Floats]:
        line = Ridge(penalty).fit(X, y, weights)
        return line.coef_[:, None], np.array([line.intercept_])
