"""A fitted model in two stages: the steps that make a table, and the last step."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..._core.cross_fitting import Fitted
from ..._core.data import Metadata
from ..._core.nesting import takes_kernel
from ..._core.routing import responder
from ..._core.sklearn_private import BaseSearchCV
from ..._core.tabulating import feature_names, is_table
from .._robust import RobustClassifier, RobustRegressor


class Stages:
    """Adapting works on what the ``last`` step gets, and not on the raw rows.

    Texts and windows are numbers by then, logarithms have been taken, and a column that
    the model is kept from, such as a leak or a shortcut, is gone.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._front, last = _split(fitted.model)
        self.last = Fitted(last, fitted.family)

    def table(self, X: Any, metadata: Metadata) -> Any:
        for step in self._front:
            X = responder(step, "transform")(X, metadata)
        return np.asarray(X) if isinstance(X, list) and is_table(X) else X

    def holds_features(self, table: Any) -> bool:
        """Tell a table of features from windows, texts and precomputed kernels."""
        return is_table(table) and not takes_kernel(self.last.model)

    def names(self, table: Any) -> list[str]:
        try:
            steps = [(str(at), step) for at, step in enumerate(self._front)]
            return list(map(str, feature_names(steps, table)))
        except (AttributeError, ValueError):  # a step cannot name its outputs
            return list(map(str, feature_names([], table)))


def _split(model: Any) -> tuple[list[Any], Any]:
    if isinstance(model, RobustClassifier | RobustRegressor):
        return _split(model.estimator_)
    if isinstance(model, FrozenEstimator):
        return _split(model.estimator)
    if isinstance(model, BaseSearchCV):
        return _split(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    front = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
    steps, last = _split(model.steps[-1][1])
    return front + steps, last
