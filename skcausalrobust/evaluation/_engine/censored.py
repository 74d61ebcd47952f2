"""The scores of censored outcomes, for which scikit-learn has no scorers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._core.aliases import Floats, Indices
from ..._core.censoring import scores
from ..._core.censoring.records import reaches
from ..._core.families import RISK, RISK_SCORE, Family
from ..._core.requests import Request
from ..._core.scorers import Meaning
from .data import Data
from .predictions import PredictionError, Predictions
from .scoring import UNDEFINED, Metric, Score

SHORT_FOLLOW_UP = "follow-up ends before the horizon"
_BRIER, _AT_HORIZON = "neg_brier_score", ("roc_auc", "neg_brier_score")


@dataclass(frozen=True)
class CensoredMetric(Metric):
    """The censoring is estimated from the scored rows, so within their site."""

    @classmethod
    def named(cls, name: str, family: Family) -> Self:
        if name not in family.quick_scorings:
            raise ValueError(
                f"scoring={name!r} is not a score of censored times. Use one of "
                f"{list(family.quick_scorings)}, or a function scorer(model, X, y)."
            )
        if name in _AT_HORIZON and family.horizon is None:
            raise ValueError(
                f"For censored times, scoring={name!r} is about the event by a given "
                "time. Pass that as horizon=."
            )
        meaning = Meaning((0.0, 1.0), by_class=True, has_chance_level=True)
        meaning = Meaning((-np.inf, 0.0)) if name == _BRIER else meaning
        return cls(name, None, meaning, Request({}, None), weighted=True, custom=False)

    def score(self, predictions: Predictions, data: Data, rows: Indices) -> Score:
        found = super().score(predictions, data, rows)
        lacks_risks = RISK not in predictions.stored and not predictions.error
        if self.name == _BRIER and lacks_risks:
            why = found.detail if RISK in predictions.methods else "only a risk score"
            return Score(np.nan, UNDEFINED, f"the model gives no risks ({why})")
        return found

    def why_undefined(self, data: Data, rows: Indices) -> str:
        y, horizon = data.target.encoded[rows], self._horizon(data)
        if horizon < np.inf and not reaches(y, horizon):
            return SHORT_FOLLOW_UP
        if self.name != _BRIER and not y["event"][y["time"] <= horizon].any():
            return "there is no event" + " by the horizon" * (horizon < np.inf)
        return ""

    def n_units(self, data: Data, rows: Indices, units: Indices) -> float:
        """A ranking rests on the cases, and at a horizon on those who pass it too."""
        y, horizon = data.target.encoded[rows], self._horizon(data)
        is_case = y["event"] & (y["time"] <= horizon)
        passed = ~is_case & (y["time"] >= horizon)
        by_name = {"roc_auc": [is_case, passed], _BRIER: [is_case | passed]}
        sides = by_name.get(self.name, [is_case])
        return min(len(np.unique(units[side])) for side in sides)

    def _horizon(self, data: Data) -> float:
        is_used = self.name != "concordance" and data.family.horizon is not None
        return data.family.horizon if is_used else np.inf

    def _weighted(
        self, predictions: Predictions, data: Data, rows: Indices, weights: NDArray
    ) -> Floats:
        weights = weights if data.weights is None else weights * data.weights[rows]
        response = predictions.get(RISK if self.name == _BRIER else RISK_SCORE)
        if self.name == "roc_auc" and RISK in predictions.methods:
            with suppress(PredictionError):  # the score ranks the rows too
                response = predictions.get(RISK)
        function, y = getattr(scores, self.name), data.target.encoded[rows]
        return function(y, response, weights, data.family.horizon)
