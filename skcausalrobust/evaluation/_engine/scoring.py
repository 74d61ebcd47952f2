"""Any scikit-learn scorer, applied to stored predictions and their resamples."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from ..._core import weighted_scores
from ..._core.aliases import Floats, Indices
from ..._core.data import take_metadata
from ..._core.families.censored import SameRisk
from ..._core.frames import take_rows
from ..._core.requests import Request
from ..._core.scorers import Meaning, stock_name
from ..._core.sklearn_private import scorer_recipe
from ..._core.warning_filters import silenced
from .data import Data
from .predictions import PredictionError, Predictions, StandIn, describe

OK, UNDEFINED, FAILED = "ok", "undefined", "failed"


@dataclass(frozen=True)
class Score:
    """A score, or the reason why there is none."""

    value: float
    status: str = OK
    detail: str = ""


@dataclass(frozen=True)
class Metric:
    """A scorer, with what is known about it."""

    name: str
    scorer: Any
    meaning: Meaning
    request: Request
    weighted: bool  # weighted_scores has a function of this name
    custom: bool  # needs X and the fitted model, as a plain callable may
    label: str = ""  # tells it from the other scores of a report
    is_recorded: bool = True  # it was applied while the models lived

    @property
    def is_stock(self) -> bool:
        return self.weighted or stock_name(self.scorer) is not None

    def for_keeping(self) -> "Metric":
        """Leave out a scorer of the user's own, which may not pickle."""
        return self if self.is_stock else replace(self, scorer=None, custom=True)

    def is_chance_level(self, predictions: Predictions) -> bool:
        """Tell a constant's AUC or balanced accuracy, which no sample could change."""
        # Any model may happen to give a few rows one answer, so ask what it is.
        model = predictions.model
        is_dummy = isinstance(model, DummyClassifier)
        is_constant = is_dummy and model.strategy not in ("stratified", "uniform")
        is_constant |= type(model) is SameRisk
        return self.meaning.has_chance_level and is_constant

    def n_units(self, data: Data, rows: Indices, units: Indices) -> float:
        """Count what a score rests on. Where classes weigh equally, the rare decide."""
        strata = data.strata[rows] * self.meaning.by_class
        counts = pd.Series(units).groupby(strata).nunique().to_numpy()
        return float(counts.min() if len(counts) <= 2 else 1 / np.mean(1 / counts))

    def score(self, predictions: Predictions, data: Data, rows: Indices) -> Score:
        """Score the predictions for some rows of the data; never raise."""
        if predictions.error:
            return Score(np.nan, FAILED, predictions.error)
        if data.weights is not None and not data.weights[rows].any():
            return Score(np.nan, UNDEFINED, "the rows have no weight")
        reason = self.why_undefined(data, rows)
        try:
            value = self._evaluate(predictions, data, rows, np.ones(len(rows)))
        except PredictionError as error:
            return Score(np.nan, FAILED, str(error))
        except Exception as error:
            # A ValueError is how metrics refuse the labels that they are given. In a
            # plain function, it may as well come from the model.
            may_be_model = self.custom and data.target.varies(rows)
            if may_be_model or not isinstance(error, ValueError):
                return Score(np.nan, FAILED, f"scoring: {describe(error)}")
            return Score(np.nan, UNDEFINED, reason or describe(error))
        if reason or not np.isfinite(value):
            return Score(np.nan, UNDEFINED, reason or f"{self.name} is {value}")
        return Score(value)

    def resample(
        self, predictions: Predictions, data: Data, rows: Indices, weights: NDArray
    ) -> Floats:
        """Return the score under each set of integer row weights, or NaN."""
        if self.weighted:
            return self._weighted(predictions, data, rows, weights)
        values = np.full(len(weights), np.nan)
        for index, counts in enumerate(weights):
            with suppress(ValueError):  # a resample can lack a class that is needed
                values[index] = self._evaluate(predictions, data, rows, counts)
        return np.where(np.isfinite(values), values, np.nan)

    def why_undefined(self, data: Data, rows: Indices) -> str:
        """Tell where scikit-learn would return a stand-in value such as 0."""
        needs_variety = self.meaning.by_class or self.meaning.needs_spread
        if self.custom or not needs_variety or data.target.varies(rows):
            return ""
        if self._recalls_class(data.values[rows[0]]):
            return ""
        if self.meaning.by_class:
            return "the rows hold one class only"
        return "y has one value only"

    def _recalls_class(self, label: Any) -> bool:
        """Recall needs rows of the positive class, and no others."""
        function, _, options, _ = scorer_recipe(self.scorer) or (None, 0, {}, None)
        is_binary = options.get("average", "binary") == "binary"
        is_positive = np.all(label == options.get("pos_label", 1))
        return function is metrics.recall_score and is_binary and bool(is_positive)

    def _evaluate(
        self, predictions: Predictions, data: Data, rows: Indices, counts: NDArray
    ) -> float:
        if self.weighted:
            return float(self._weighted(predictions, data, rows, counts[None])[0])
        chosen = np.repeat(np.arange(len(rows)), counts.astype(np.intp))
        # A made scorer only hands X back to the stand-in, so spare the copy.
        X = take_rows(predictions.X, chosen) if self.custom else chosen
        stand_in, y = StandIn(predictions, chosen, X), take_rows(data.y, rows[chosen])
        wanted = data.metadata if self.request.keywords else {}
        metadata = take_metadata(wanted, rows[chosen])
        with silenced():  # metrics warn of rows that lack a class, which is marked
            return float(self.request.call(self.scorer, metadata, stand_in, X, y))

    def _weighted(
        self, predictions: Predictions, data: Data, rows: Indices, weights: NDArray
    ) -> Floats:
        function = getattr(weighted_scores, self.name)
        weights = weights if data.weights is None else weights * data.weights[rows]
        method = weighted_scores.METHODS.get(self.name, "predict")
        if method == "predict":
            try:
                response = data.family.encode(predictions.get(method).ravel())
            except ValueError as stray:
                raise PredictionError(f"predict: {stray}") from None
        elif method == "predict_proba" or method in predictions.methods:
            response = predictions.get(method)
        else:
            response = predictions.get("predict_proba")[:, 1]
        return function(data.target.encoded[rows], response, weights)
