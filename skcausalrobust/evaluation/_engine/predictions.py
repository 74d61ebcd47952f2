"""A model's predictions, made once and then scored on any choice of rows."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._core.aliases import Indices, Values
from ..._core.cross_fitting import Fitted
from ..._core.data import Metadata, take_metadata
from ..._core.families import RISK, RISK_SCORE, Censored, Family
from ..._core.hazards import gives_risks, risk_sign
from ..._core.routing import RESPONSES, responder


class PredictionError(Exception):
    """The model could not predict: its failure, and not the score's."""


class Predictions:
    """The responses of a fitted model on ``X``, each computed at first use.

    They have a column for every class of the whole data set, even one that the model
    never saw. ``error`` says why there are none, if the fit failed.
    """

    def __init__(
        self, fitted: Fitted, X: Any, metadata: Metadata, error: str = ""
    ) -> None:
        self.fitted, self.X, self.metadata, self.error = fitted, X, metadata, error
        self.model, self.classes = fitted.model, fitted.family.classes
        self.stored: dict[str, Values] = {}

    @cached_property
    def methods(self) -> list[str]:
        found = [method for method in RESPONSES if hasattr(self.model, method)]
        if isinstance(family := self.fitted.family, Censored):
            wants_risk = family.horizon is not None and gives_risks(self.model)
            found += [RISK_SCORE, RISK][: 1 + wants_risk]
        return found

    def get(self, method: str) -> Values:
        if method == RISK_SCORE and method not in self.stored:  # spare a second call
            self.stored[method] = risk_sign(self.model) * self.get("predict").ravel()
        if method not in self.stored:
            if self.X is None:
                raise PredictionError(f"{method}: the model gave no such predictions")
            self.stored[method] = self.compute(method, self.X, self.metadata)
        return self.stored[method]

    def compute(self, method: str, X: Any, metadata: Metadata) -> Values:
        try:
            response = self.fitted.respond(method, X, metadata)
        except Exception as error:
            raise PredictionError(f"{method}: {describe(error)}") from error
        if response.dtype.kind == "f" and not np.isfinite(response).all():
            raise PredictionError(f"{method}: it returned NaN or infinity")
        return response


def join(parts: Sequence[dict[str, Values]], like: Any, family: Family) -> Predictions:
    """Put the stored responses of models ``like`` one another end to end."""
    joined = Predictions(Fitted(like, family), None, {})
    every = *RESPONSES, RISK_SCORE, RISK
    joined.methods = [m for m in every if all(m in part for part in parts)]
    for method in joined.methods:
        joined.stored[method] = np.concatenate([part[method] for part in parts])
    return joined


class StandIn:
    """What a scorer gets in place of the model: it answers for ``X`` from memory.

    ``X`` is the ``rows`` of the stored input. Anything else goes to the real model, so
    any scorer works.
    """

    def __init__(self, predictions: Predictions, rows: Indices, X: Any) -> None:
        self._predictions = predictions
        self._rows = rows
        self._X = X

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Let ``isinstance`` and scikit-learn's error messages see the model."""
        return type(self._predictions.model)

    def __getattr__(self, name: str) -> Any:
        predictions = self._predictions
        if name == "classes_" and predictions.classes is not None:
            return predictions.classes
        if name in RESPONSES and name in predictions.methods:
            return self._replay(name)
        if name in RESPONSES:
            raise AttributeError(name)
        return getattr(predictions.model, name)

    def score(self, X: Any, y: Any, **given: Any) -> Any:
        return self._ask_model("score", X, y, **given)

    def __getitem__(self, step: Any) -> Any:
        return self._predictions.model[step]

    def _ask_model(self, method: str, X: Any, *y: Any, **given: Any) -> Any:
        model, metadata = self._predictions.model, self._predictions.metadata
        if given:
            return getattr(model, method)(X, *y, **given)
        metadata = take_metadata(metadata, self._rows) if X is self._X else {}
        return responder(model, method)(X, metadata, *y)

    def _replay(self, method: str) -> Callable[..., Any]:
        def respond(X: Any, **given: Any) -> Any:
            # For several outputs, probabilities come as a list that has no rows.
            if given or (method != "predict" and self._predictions.classes is None):
                return self._ask_model(method, X, **given)
            if X is self._X:
                return self._predictions.get(method)[self._rows]
            return self._predictions.compute(method, X, {})

        respond.__name__ = method  # scikit-learn's scorers go by it
        return respond


def describe(error: BaseException) -> str:
    """Return an error's type and message on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
