"""Times to an event, some of which are only known to be longer than the follow-up."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor

from ..aliases import Floats, Indices, Values
from ..censoring.cox import RiskSets, ScoreScale
from ..censoring.kaplan_meier import Timeline
from ..censoring.records import encode_records, reaches
from .base import Responder
from .poisson import Poisson

#: What is asked of a survival model, whichever methods of its own give them.
RISK_SCORE, RISK = "risk_score", "predict_risk"


class Censored(Poisson):
    """The event is a count, whose mean is the cumulative hazard at the row's time.

    That view (Crowson et al., 2016) makes the loss a sum over rows. A prediction is a
    risk score. ``horizon`` is the time by which risks are wanted, if they are.
    """

    name, task, method = "censored times", "Survival", RISK
    loss_scoring = "neg_brier_score"
    quick_scorings = ("concordance", "uno_concordance", "roc_auc", loss_scoring)
    forest = ExtraTreesRegressor
    has_dispersion = False

    def __init__(self, horizon: float | None = None) -> None:
        super().__init__()
        self.horizon = horizon

    def encode(self, y: Values) -> Values:
        return encode_records(y)

    def strata(self, y: Values) -> Indices:
        return y["event"].astype(np.intp)

    def response(self, y: Values) -> Floats:
        return y["event"][:, None].astype(np.float64)

    def to_regress(self, y: Values) -> Floats:
        return self.response(y) - self.expected(np.zeros((len(y), 1)), y)

    def predict(self, model: Any, respond: Responder) -> Floats:
        return respond(RISK_SCORE)[:, None]

    def expected(self, prediction: Floats, y: Values | None = None) -> Floats:
        """The baseline hazard is that of these rows, so the score needs none."""
        assert y is not None
        if not np.isfinite(prediction).all():
            return np.full_like(prediction, np.nan)
        return ScoreScale.of(prediction[:, 0], RiskSets(y))[1].expected[:, None]

    def default_scoring(self, estimators: list[Any], varies: Values) -> str:
        return "concordance"

    def constant_model(self, median: bool = False) -> Any:
        return SameRisk()


class SameRisk(BaseEstimator):
    """Gives every row the training rows' Kaplan-Meier risk."""

    def fit(self, X: Any, y: Values, sample_weight: Floats | None = None) -> Self:
        self.y_ = encode_records(y)
        self.weights_ = np.ones(len(y)) if sample_weight is None else sample_weight
        return self

    def predict(self, X: Any) -> Floats:
        return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X))

    def predict_risk(self, X: Any, horizon: float) -> Floats:
        if not reaches(self.y_, horizon):
            raise ValueError("The training rows' follow-up ends before the horizon.")
        return self.predict(X) + Timeline(self.y_).risk_by(horizon, self.weights_)

    def score(self, X: Any, y: Values) -> float:
        return 0.5
