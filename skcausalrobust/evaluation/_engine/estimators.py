"""The estimators of a comparison: their names, their baseline, and which are fitted."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..._core.environments import has_environments, read_environments
from ..._core.sklearn_private import _num_samples
from ..._core.wording import label

_BASELINE_NAME = re.compile("pooled|baseline", re.IGNORECASE)
_NEGATION = re.compile(
    r"(?<![a-z])(no[nt]?|un|without|not?[\W_]+(a|the))[\W_]*$", re.IGNORECASE
)


def name_estimators(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping):
        is_frozen = isinstance(estimators, FrozenEstimator)
        model = estimators.estimator if is_frozen else estimators
        return {type(model).__name__: estimators}
    if not estimators:
        raise ValueError("estimators is empty. Pass {'name': estimator, ...}.")
    for name, estimator in estimators.items():
        if not np.isscalar(name):
            raise TypeError(f"The estimators' names must be text, but one is {name!r}.")
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(
                f"estimators[{name!r}] must be an estimator instance, such as "
                f"LogisticRegression(), but it is {estimator!r}."
            )
    return dict(estimators)


def choose_baseline(baseline: str | None, named: dict[str, Any]) -> str:
    if baseline is None:
        pooled = (name for name in named if _names_baseline(str(name)))
        return next(pooled, next(iter(named)))
    if baseline not in list(named):
        raise ValueError(
            f"baseline={baseline!r} is not one of the estimators' names: {list(named)}."
        )
    return baseline


def _names_baseline(name: str) -> bool:
    found = _BASELINE_NAME.search(name)
    return found is not None and not _NEGATION.search(name[: found.start()])


def for_one_cohort(
    named: dict[str, Any], X: Any, y: Any, groups: Any
) -> tuple[Any, Any]:
    """One cohort can only validate models that were fitted on other rows."""
    if not has_environments(y, groups):
        is_frozen = all(isinstance(each, FrozenEstimator) for each in named.values())
        return named, np.full(_num_samples(X), "this cohort") if is_frozen else None
    sites = read_environments(X, y, groups, owner="compare", min_environments=1)
    if sites.n_environments > 1:
        return named, groups
    for name, estimator in named.items():
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise ValueError(
                f"compare needs at least 2 environments, to train {name!r} on some and "
                f"test it on another, but all rows come from {sites.labels.tolist()}. "
                "To validate a model on one outside cohort, pass it already fitted."
            ) from None
    return {
        name: each if isinstance(each, FrozenEstimator) else FrozenEstimator(each)
        for name, each in named.items()
    }, groups


def describe_estimator(estimator: Any) -> str:
    if isinstance(estimator, FrozenEstimator):
        return describe_estimator(estimator.estimator)
    if isinstance(estimator, Pipeline):
        steps = [s for _, s in estimator.steps if not isinstance(s, str | None)]
        return ", then ".join(map(describe_estimator, steps))
    has_repr = hasattr(estimator, "get_params")
    text = repr(estimator) if has_repr else type(estimator).__name__
    return label(re.sub(r" (object )?at 0x[0-9a-f]+", "", text), 160)
