"""Kinds of outcome: how a model's scores become a mean, and what an error costs.

Scores and responses have shape (n_rows, n_scores). Every link is the canonical one, so
the loss is convex in the scores, and its gradient is the mean less the response.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from .aliases import Floats, Values

# A link keeps this far from certainty, where it would be infinite.
_EDGE = 1e-12
# The information of about half a row. It keeps a step finite where a class is absent.
_LEAST_CURVATURE = 0.1


class Family(ABC):
    """The loss is the negative log likelihood, less that of a perfect prediction."""

    @abstractmethod
    def mean(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def loss(self, response: Floats, scores: Floats) -> Floats:
        """Return one value for each row."""

    @abstractmethod
    def curvature(self, mean: Floats) -> Floats:
        """Return the loss's second derivative in each score."""

    def response(self, y: Values) -> Floats:
        """Return what the mean is the mean of, from quantities or class codes."""
        return y.reshape(len(y), -1).astype(np.float64)

    def gradient(self, response: Floats, mean: Floats) -> Floats:
        return mean - response

    def curvature_times(self, mean: Floats, direction: Floats) -> Floats:
        """Return how the gradient changes as the scores move in a direction."""
        return self.curvature(mean) * direction

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        """Return what to take from offsets, from the derivatives' sums over rows."""
        return (gradient / (curvature + _LEAST_CURVATURE)).clip(-1, 1)

    def constant(self, response: Floats, weights: Floats | None = None) -> Floats:
        """Return the scores of the best constant model, as one row."""
        return self.link(np.average(response, 0, weights, keepdims=True))

    def probabilities(self, scores: Floats) -> Floats:
        """Return a column for each class, or for quantities the mean."""
        return self.mean(scores)

    def one_at_a_time(self, scores: Floats) -> tuple["Family", Floats]:
        """Return a family that takes each column alone, and the scores for it."""
        return self, scores


@dataclass(frozen=True)
class Gaussian(Family):
    """Quantities, with noise of a given variance."""

    variance: float = 1.0

    def mean(self, scores: Floats) -> Floats:
        return scores

    def link(self, mean: Floats) -> Floats:
        return mean

    def loss(self, response: Floats, scores: Floats) -> Floats:
        errors = scores - response
        return row_sums(errors * errors) / (2 * self.variance)

    def gradient(self, response: Floats, mean: Floats) -> Floats:
        return (mean - response) / self.variance

    def curvature(self, mean: Floats) -> Floats:
        return np.full_like(mean, 1 / self.variance)

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        return gradient / np.maximum(curvature, _EDGE)


@dataclass(frozen=True)
class Binomial(Family):
    """Two classes. The score is the log odds of the second."""

    def mean(self, scores: Floats) -> Floats:
        return expit(scores)

    def link(self, mean: Floats) -> Floats:
        return logit(mean.clip(_EDGE, 1 - _EDGE))

    def loss(self, response: Floats, scores: Floats) -> Floats:
        # As np.logaddexp(0, scores), which takes three times as long.
        softplus = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0)
        return row_sums(softplus - response * scores)

    def curvature(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def probabilities(self, scores: Floats) -> Floats:
        return expit(scores * [-1, 1])


@dataclass(frozen=True)
class Multinomial(Family):
    """Any number of classes, with a score for each."""

    n_classes: int

    def response(self, y: Values) -> Floats:
        return (y[:, None] == np.arange(self.n_classes)).astype(np.float64)

    def mean(self, scores: Floats) -> Floats:
        return softmax(scores, axis=1)

    def link(self, mean: Floats) -> Floats:
        logs = np.log(mean.clip(_EDGE))
        return logs - logs.mean(axis=1, keepdims=True)

    def loss(self, response: Floats, scores: Floats) -> Floats:
        below = scores - scores.max(axis=1, keepdims=True)
        return np.log(row_sums(np.exp(below))) - row_sums(response * below)

    def curvature(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def curvature_times(self, mean: Floats, direction: Floats) -> Floats:
        return mean * (direction - row_sums(mean * direction)[:, None])

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        # Scores that all move at once can overshoot twofold.
        return super().offset_step(gradient, curvature) / 2

    def one_at_a_time(self, scores: Floats) -> tuple[Family, Floats]:
        return Binomial(), Binomial().link(self.mean(scores))


def row_sums(values: Floats) -> Floats:
    """As ``values.sum(axis=1)``, which is slow for a few columns."""
    return values[:, 0] if values.shape[1] == 1 else values @ np.ones(values.shape[1])
