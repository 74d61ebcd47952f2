"""Class labels. A prediction has a probability for each class."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from ..aliases import Floats, Indices, Values
from .base import Family, Responder, row_sums

# The score of a class that the rows lack: a chance of about one in a million.
_NEVER_SEEN = -14.0


class _Categorical(Family):
    """Outcomes are encoded by their position among the ``classes``."""

    task, method, loss_scoring = "Classifier", "predict_proba", "neg_log_loss"
    quick_scorings: tuple[str, ...] = (
        loss_scoring,
        "neg_brier_score",
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
    )
    forest = ExtraTreesClassifier
    largest_distance = 1.0
    classes: Values

    def __init__(self, classes: Any = (0, 1)) -> None:
        self.classes = np.asarray(classes)

    def curvature(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def encode(self, y: Values) -> Values:
        positions = {label: code for code, label in enumerate(self.classes.tolist())}
        codes, distinct = pd.factorize(y.ravel(), use_na_sentinel=False)
        try:
            return np.array([positions[label] for label in distinct.tolist()])[codes]
        except KeyError as stray:
            raise ValueError(
                f"{stray} is not a class of y in training, which had "
                f"{self.classes.tolist()[:20]}. Use the same labels, or fit again with "
                "rows of the new class."
            ) from None

    def strata(self, y: Values) -> Indices:
        return y if y.ndim == 1 else super().strata(y)

    def predict(self, model: Any, respond: Responder) -> Floats:
        if hasattr(model, "predict_proba"):
            return super().predict(model, respond)
        if hasattr(model, "decision_function"):
            # Margins are near 1 where a model is fairly sure.
            margins = 2.0 * respond("decision_function")
            if margins.ndim == 1:
                return Binomial().prediction(margins[:, None])
            if margins.shape[1] == len(self.classes):
                return softmax(margins, axis=1)
        return np.eye(len(self.classes))[self.encode(respond("predict"))]

    def completed(self, output: Values, method: str, model: Any) -> Values:
        seen = np.asarray(getattr(model, "classes_", self.classes))
        if method == "predict" or seen.tolist() == self.classes.tolist():
            return output
        if output.ndim == 1:
            output = np.column_stack([-output, output])
        never = 0.0 if method == "predict_proba" else output.min() - 1
        full = np.full((len(output), len(self.classes)), never)
        full[:, self.encode(seen)] = output[:, -len(seen) :]
        if method == "decision_function" and len(self.classes) == 2:
            return full[:, 1] - full[:, 0]
        return full

    def outputs(self, prediction: Floats) -> dict[str, Values]:
        best = self.classes[prediction.argmax(axis=1)]
        return {"predict": best, "predict_proba": prediction}

    def default_scoring(self, estimators: list[Any], varies: Values) -> str:
        if varies.sum() < max(min(2, len(varies)), len(varies) / 2):
            return "accuracy"
        can_rank = all(
            hasattr(model, "predict_proba") or hasattr(model, "decision_function")
            for model in estimators
            if hasattr(model, "predict")  # a stack shows no method before it is fitted
        )
        return "roc_auc" if can_rank and self.n_scores == 1 else "balanced_accuracy"

    def constant_model(self, median: bool = False) -> Any:
        return DummyClassifier()

    def fit_line(
        self, X: Any, y: Values, weights: Floats, penalty: float
    ) -> tuple[Floats, Floats]:
        is_small = self.n_scores * (X.shape[1] + 1) < 300
        solver = "newton-cholesky" if is_small else "lbfgs"
        # A row's log loss has at most a quarter of the curvature of its squared error.
        line = LogisticRegression(C=4 / penalty, solver=solver, tol=1e-3)
        line.fit(X, y, weights)
        found = np.c_[line.coef_, line.intercept_].T
        if len(line.classes_) == 2:
            found = found * [-1 / 2, 1 / 2]
        by_class = np.zeros((len(found), len(self.classes)))
        by_class[-1] = _NEVER_SEEN
        by_class[:, line.classes_] = found
        scores = np.diff(by_class) if self.n_scores == 1 else by_class
        return scores[:-1], scores[-1]


class Binomial(_Categorical):
    """Two classes. The score is the log odds of the second."""

    name = "two classes"

    def mean(self, scores: Floats) -> Floats:
        return expit(scores)

    def link(self, mean: Floats, edge: float = 1e-12) -> Floats:
        return logit(mean.clip(edge, 1 - edge))

    def loss(self, response: Floats, scores: Floats) -> Floats:
        # As np.logaddexp(0, scores), which takes three times as long.
        softplus = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0)
        return row_sums(softplus - response * scores)

    def expected(self, prediction: Floats, y: Values | None = None) -> Floats:
        return prediction[:, 1:]

    def prediction(self, scores: Floats) -> Floats:
        return expit(scores * [-1, 1])


class Multinomial(_Categorical):
    """Any number of classes, with a score for each."""

    name = "several classes"

    def __init__(self, classes: Any) -> None:
        super().__init__(classes)
        self.n_scores = len(self.classes)

    def response(self, y: Values) -> Floats:
        return (y[:, None] == np.arange(self.n_scores)).astype(np.float64)

    def mean(self, scores: Floats) -> Floats:
        return softmax(scores, axis=1)

    def link(self, mean: Floats, edge: float = 1e-12) -> Floats:
        logs = np.log(mean.clip(edge))
        return logs - logs.mean(axis=1, keepdims=True)

    def loss(self, response: Floats, scores: Floats) -> Floats:
        below = scores - scores.max(axis=1, keepdims=True)
        return np.log(row_sums(np.exp(below))) - row_sums(response * below)

    def curvature_times(self, mean: Floats, direction: Floats) -> Floats:
        return mean * (direction - row_sums(mean * direction)[:, None])

    def information(self, mean: Floats, terms: Floats) -> Floats:
        weighted = (mean[:, :, None] * terms).reshape(len(mean), -1)
        is_own = np.kron(np.eye(self.n_scores), np.ones((terms.shape[2],) * 2))
        between = -weighted.T @ weighted
        return np.where(is_own, super().information(mean, terms), between)

    def offset_step(self, gradient: Floats, curvature: Floats) -> Floats:
        # Scores that all move at once can overshoot twofold.
        return super().offset_step(gradient, curvature) / 2

    @property
    def marginal(self) -> Family:
        return Binomial()

    def to_calibrate(self, y: Values, prediction: Floats) -> tuple[Floats, Floats]:
        """The outcome is that the most probable class is right."""
        return 1.0 * (y == prediction.argmax(axis=1)), prediction.max(axis=1)


class Multilabel(Binomial):
    """Several columns of labels, which can be scored and matched, but not modelled."""

    name, quick_scorings = "several columns of labels", ()

    def __init__(self) -> None:
        self.classes = None  # type: ignore[assignment]

    def encode(self, y: Values) -> Values:
        return np.column_stack([pd.factorize(column)[0] for column in y.T])

    def completed(self, output: Values, method: str, model: Any) -> Values:
        return output

    def default_scoring(self, estimators: list[Any], varies: Values) -> str:
        return "accuracy"
