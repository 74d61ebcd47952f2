"""A weighted average of a model and of the same model without some columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..._core.aliases import Floats, Values
from ..._core.cross_fitting import Fitted
from ..._core.hiding import without_columns
from ..._core.routing import fit_model, responder
from ..._core.targets import read_target_for
from .._wrapper import as_metadata
from .ensemble import log_odds


def hedge_weight(price: float, harm: float) -> float:
    """Return the weight on doing without a column that has the least worst regret.

    A weight w costs w² of the price if the column holds, and leaves (1 - w)² of what
    dropping it would have saved if it fails. This makes the two equal.
    """
    saved, paid = np.sqrt(max(harm - price, 0)), np.sqrt(max(price, 0))
    return float(saved / (saved + paid)) if saved else 0.0


def _has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class Hedge(MetaEstimatorMixin, BaseEstimator):
    """Gives ``weight`` to the model that does not see ``columns`` or ``gaps``.

    ``estimators_`` holds the model that sees them, and then the one that does not.
    """

    __metadata_request__fit = {"groups": True, "subjects": True}
    __metadata_request__predict = {"groups": True}
    __metadata_request__predict_proba = {"groups": True}
    __metadata_request__decision_function = {"groups": True}

    def __init__(
        self, estimator: Any, columns: Any = (), gaps: Any = (), weight: float = 0.5
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.gaps = gaps
        self.weight = weight

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        subjects: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        given = {"groups": groups, "subjects": subjects, "sample_weight": sample_weight}
        metadata = {name: each for name, each in given.items() if each is not None}

        def fit(model: Any) -> Any:
            return fit_model(clone(model, safe=False), X, y, metadata)

        blind = without_columns(self.estimator, self.columns, fit, self.gaps)
        self.estimators_ = [fit(self.estimator), blind]
        self._family = read_target_for([self.estimator], y).family
        return self

    @property
    def classes_(self) -> Any:
        return self._family.classes

    def predict(self, X: Any, groups: Any = None) -> Values:
        if self._family.classes is None:
            return self._mix(*self._both("predict", X, groups))
        labels, chances = self._both("predict", X, groups), self._chances(X, groups)
        best = [self._likeliest(each) for each in chances]
        # A model that overrules its own probabilities has a rule, such as a threshold.
        is_plain = np.all(np.array(labels) == np.array(best), axis=0)
        return np.where(is_plain, self._likeliest(self._mix(*chances)), labels[0])

    @_has("predict_proba")
    def predict_proba(self, X: Any, groups: Any = None) -> Floats:
        return self._mix(*self._chances(X, groups))

    @_has("decision_function")
    def decision_function(self, X: Any, groups: Any = None) -> Floats:
        return log_odds(self._mix(*self._chances(X, groups)))

    def _chances(self, X: Any, groups: Any) -> list[Floats]:
        both = (Fitted(model, self._family) for model in self.estimators_)
        return [each.predict(X, as_metadata(groups)) for each in both]

    def _likeliest(self, chances: Floats) -> Values:
        return self._family.outputs(chances)["predict"]

    def _both(self, method: str, X: Any, groups: Any) -> list[Values]:
        return [responder(m, method)(X, as_metadata(groups)) for m in self.estimators_]

    def _mix(self, seeing: Floats, blind: Floats) -> Floats:
        return (1 - self.weight) * seeing + self.weight * blind

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
