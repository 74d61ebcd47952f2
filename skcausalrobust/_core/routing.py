"""Fit an estimator of any origin, with the environments if it wants them."""

from typing import Any

from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .environments import Environments, without_environments


def fit_with_environments(
    estimator: Any,
    X: Any,
    y: Any,
    environments: Environments,
    sample_weight: Any = None,
) -> Any:
    """Fit ``estimator`` in place and return it, whether routing is on or off."""
    y = without_environments(y)
    params = {} if sample_weight is None else {"sample_weight": sample_weight}
    groups = environments.labels[environments.codes].to_numpy()
    if has_fit_parameter(estimator, "groups"):
        estimator.fit(X, y, groups=groups, **params)
    elif _routes_groups(estimator):
        with config_context(enable_metadata_routing=True):
            estimator.fit(X, y, groups=groups, **params)
    else:
        estimator.fit(X, y, **params)
    return estimator


def _routes_groups(estimator: Any) -> bool:
    with config_context(enable_metadata_routing=True):
        try:
            routing = get_routing_for_object(estimator)
        except NotImplementedError:  # a few meta-estimators, such as AdaBoost
            return False
        return bool(routing.consumes("fit", ["groups"]))
