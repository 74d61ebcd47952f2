"""What every kind of outcome provides.

A model's *prediction* is whatever the family asks it for. With the rows' own outcomes
it gives the *mean* of their *response*, and the link turns that into *scores*. Those
three have the shape (n_rows, n_scores). Every link is the canonical one, so the loss is
convex in the scores, and its gradient is the mean less the response.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..aliases import Floats, Indices, Values

#: Calls a model's method, by its name, on some rows.
Responder = Callable[[str], Values]


class Family(ABC):
    """The loss is the negative log likelihood, less that of a perfect prediction."""

    name: str  # for messages
    task: str  # how the names of its estimators end
    method: str  # the one that gives a model's prediction
    loss_scoring: str  # the scorer that ranks models as the loss does
    quick_scorings: tuple[str, ...] = ()  # those that are resampled without sklearn
    constant_model: Callable[..., Any]
    forest: Callable[..., Any]

    classes: Values | None = None
    n_scores = 1
    horizon: Any = None  # for censored times
    #: The noise has a level of its own, which the mean does not fix.
    has_dispersion = False
    #: One step of Newton's method is exact.
    is_quadratic = False
    #: The information of about half a row. It keeps a fit finite where no event occurs.
    least_curvature = 0.1
    #: The most by which two outcomes can differ, for matching.
    largest_distance = np.inf

    @abstractmethod
    def mean(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: Floats, edge: float = 1e-12) -> Floats:
        """The mean is kept ``edge`` away from where its score would be infinite."""

    @abstractmethod
    def loss(self, response: Floats, scores: Floats) -> Floats:
        """Return one value for each row."""

    @abstractmethod
    def curvature(self, mean: Floats) -> Floats:
        """Return the loss's second derivative in each score."""

    def encode(self, y: Values) -> Values:
        """Return outcomes in the form that the other methods take."""
        return y

    def strata(self, y: Values) -> Indices:
        """Number the rows that folds and samples should share out evenly."""
        return np.zeros(len(y), dtype=np.intp)

    def response(self, y: Values) -> Floats:
        return y.reshape(len(y), -1).astype(np.float64)

    def to_regress(self, y: Values) -> Floats:
        """Return what least squares can be fitted to, so as to rank columns."""
        return self.response(y)

    def predict(self, model: Any, respond: Responder) -> Floats:
        """Ask a fitted model for what :meth:`expected` needs, as rows of numbers."""
        predicted = respond(self.method).astype(np.float64)
        return predicted.reshape(len(predicted), -1)

    def expected(self, prediction: Floats, y: Values | None = None) -> Floats:
        """Return the response's mean. It may depend on ``y``, as on a row's time."""
        return prediction

    def prediction(self, scores: Floats) -> Floats:
        """Return what a model with these scores predicts."""
        return self.mean(scores)

    def completed(self, output: Values, method: str, model: Any) -> Values:
        """Return a model's output as if it had been fitted on all the rows."""
        return output

    def outputs(self, prediction: Floats) -> dict[str, Values]:
        """Return what the methods of a model with this prediction give."""
        return {"predict": prediction[:, 0]}

    def default_scoring(self, estimators: list[Any], varies: Values) -> str:
        """``varies`` tells which environments hold more than one outcome."""
        return self.loss_scoring

    def deviance(self, response: Floats, scores: Floats) -> float:
        """Return -2 log likelihood at the best noise level, up to a constant."""
        return 2 * float(self.loss(response, scores).sum())

    def gradient(self, response: Floats, mean: Floats) -> Floats:
        return mean - response

    def curvature_times(self, mean: Floats, direction: Floats) -> Floats:
        """Return how the gradient changes as the scores move in a direction."""
        return self.curvature(mean) * direction

    def information(self, mean: Floats, terms: Floats) -> Floats:
        """Return the Hessian in coefficients of terms (n_rows, n_scores, n_terms)."""
        curved = self.curvature(mean).T[:, None] * terms.transpose(1, 2, 0)
        return block_diag(*(curved @ terms.swapaxes(0, 1)))

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        """Return what to take from offsets, from the derivatives' sums over rows."""
        return (gradient / (curvature + self.least_curvature)).clip(-1, 1)

    def constant(self, response: Floats, weights: Floats | None = None) -> Floats:
        """Return the scores of the best constant model, as one row."""
        return self.link(np.average(response, 0, weights, keepdims=True))

    def fit_line(
        self, X: Any, y: Values, weights: Floats, penalty: float
    ) -> tuple[Floats, Floats]:
        """Return the scores' slopes and intercepts, shrunk as by ``Ridge(penalty)``."""
        raise NotImplementedError

    @property
    def marginal(self) -> "Family":
        """The family of one column of the response alone."""
        return self

    def unstandardised(self, outcome: Floats) -> Floats:
        """Return a centred blend of responses as one that :attr:`marginal` takes.

        Of several classes, those that weigh above average stand against the others.
        """
        return (outcome > 0).astype(np.float64)

    def to_calibrate(self, y: Values, prediction: Floats) -> tuple[Floats, Floats]:
        """Return one observed and one expected value per row, for :attr:`marginal`."""
        return self.response(y)[:, 0], self.expected(prediction, y)[:, 0]

    def choose(self, options: dict[Any, Any], owner: str) -> Any:
        """Return a feature's own code for this family, or refuse the target by name."""
        if type(self) not in options:
            raise ValueError(f"{owner} does not take {self.name} as its target.")
        return options[type(self)]


def row_sums(values: Floats) -> Floats:
    """As ``values.sum(axis=1)``, which is slow for a few columns."""
    return values[:, 0] if values.shape[1] == 1 else values @ np.ones(values.shape[1])
