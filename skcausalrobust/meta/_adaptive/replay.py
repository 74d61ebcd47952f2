"""Any scorer, applied to predictions that are made already."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ..._core import weighted_scores
from ..._core.aliases import Floats, Values
from ..._core.warning_filters import silenced
from .training import Training


@dataclass(frozen=True)
class _NoFeatures:
    """What a scorer gets as ``X``: the training rows' features were not kept."""

    prediction: Floats

    def __len__(self) -> int:
        return len(self.prediction)

    def __getitem__(self, key: Any) -> Any:
        raise TypeError("estimate_score needs a scorer that does not read X itself.")


class Predictions(BaseEstimator):
    """Gives a scorer the predictions in place of a model."""

    def __init__(self, training: Training) -> None:
        self.training = training

    def predict(self, X: _NoFeatures) -> Values:
        return self.training.output("predict", X.prediction)


class PredictedQuantities(RegressorMixin, Predictions):
    pass


class PredictedClasses(ClassifierMixin, Predictions):
    @property
    def classes_(self) -> Any:
        return self.training.family.classes

    def predict_proba(self, X: _NoFeatures) -> Floats:
        return X.prediction


@dataclass(frozen=True)
class Scorer:
    """Applies a scorer to one prediction and many sets of encoded labels."""

    scorer: Any
    name: str | None  # scikit-learn's
    training: Training

    def __call__(self, prediction: Floats, labels: Values) -> Floats:
        family, scores = self.training.family, np.full(len(labels), np.nan)
        with silenced(), np.errstate(all="ignore"):
            if self.name in family.quick_scorings:
                function = getattr(weighted_scores, self.name)
                ones = np.ones_like(labels[:1], float)
                response = self._response(prediction)
                return np.concatenate([function(y, response, ones) for y in labels])
            for at, y in enumerate(labels):
                with suppress(ValueError):  # the labels can lack a class that is needed
                    scores[at] = self.plainly(prediction, y)
        return scores

    def plainly(self, prediction: Floats, y: Values) -> float:
        X, classes = _NoFeatures(prediction), self.training.family.classes
        if classes is None:
            return self.scorer(PredictedQuantities(self.training), X, y)
        return self.scorer(PredictedClasses(self.training), X, classes[y])

    def _response(self, prediction: Floats) -> Values:
        family = self.training.family
        if (method := weighted_scores.METHODS.get(self.name or "")) is None:
            return family.encode(self.training.output("predict", prediction))
        return prediction if method == "predict_proba" else prediction[:, 1]
