"""Counts, and other quantities that cannot be negative."""

import numpy as np
from scipy.special import xlogy

from ..aliases import Floats
from .base import Family, row_sums

# Far beyond any real ratio of means, and far from overflow.
_LARGEST_LOG = 50.0


class Poisson(Family):
    """The noise's variance is any multiple of the mean (Wedderburn, 1974).

    A score of one is ``unit`` in the logarithm of the mean. A score of zero stands for
    the mean ``1 / unit``, where the curvature is one.
    """

    name, task, method = "positive quantities", "Regressor", "predict"
    loss_scoring = "neg_mean_poisson_deviance"
    has_dispersion = True

    def __init__(self, unit: float = 1.0) -> None:
        self.unit = unit

    def mean(self, scores: Floats) -> Floats:
        return (
            np.exp((scores * self.unit).clip(-_LARGEST_LOG, _LARGEST_LOG)) / self.unit
        )

    def link(self, mean: Floats, edge: float = 1e-12) -> Floats:
        return np.log((mean * self.unit).clip(edge)) / self.unit

    def loss(self, response: Floats, scores: Floats) -> Floats:
        mean = self.mean(scores)
        return row_sums(xlogy(response, response / mean) - response + mean) / self.unit

    def curvature(self, mean: Floats) -> Floats:
        return mean * self.unit
