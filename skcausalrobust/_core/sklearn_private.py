"""Every private scikit-learn name that the package uses, so one file can break."""

from typing import Any

from sklearn.base import BaseEstimator, _fit_context
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils._indexing import _get_column_indices
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_params,
)
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import (
    _check_feature_names_in,
    _check_sample_weight,
    _num_samples,
)

from .warning_filters import filters_kept

__all__ = [
    "BaseSearchCV",
    "HasMethods",
    "Interval",
    "StrOptions",
    "_check_feature_names_in",
    "_check_sample_weight",
    "_get_column_indices",
    "_get_output_config",
    "_num_samples",
    "fit_context",
    "requests_as_its_class",
    "scorer_recipe",
    "validate_params",
]


def fit_context(*, prefer_skip_nested_validation: bool) -> Any:
    """Decorate a ``fit``: validate the parameters, and keep the warning filters."""
    validate = _fit_context(prefer_skip_nested_validation=prefer_skip_nested_validation)
    return lambda fit: filters_kept()(validate(fit))


def requests_as_its_class(owner: Any) -> bool:
    """Tell an estimator that routes nothing, and whose requests nobody has set."""
    return not hasattr(owner, "_metadata_request") and all(
        getattr(type(owner), name, None) is getattr(BaseEstimator, name, None)
        for name in ("get_metadata_routing", "_get_metadata_request", "__getattr__")
    )


def scorer_recipe(scorer: Any) -> tuple[Any, int, dict[str, Any], Any] | None:
    """Return the metric, sign, options and response method given to make_scorer."""
    if not hasattr(scorer, "_score_func"):
        return None
    return scorer._score_func, scorer._sign, scorer._kwargs, scorer._response_method
