"""What a user's estimator is made of, and what it takes."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from .sklearn_private import BaseSearchCV


def parts(estimator: Any) -> Iterator[Any]:
    """Yield an estimator and all that it holds, a search's candidates included."""
    if isinstance(estimator, dict):
        members = list(estimator.values())
    elif isinstance(estimator, list | tuple):
        members = list(estimator)
    elif isinstance(estimator, type | FrozenEstimator):  # neither is cloned or fitted
        return
    else:
        yield estimator
        is_composite = hasattr(estimator, "get_params") and hasattr(estimator, "fit")
        members = (
            list(estimator.get_params(deep=False).values()) if is_composite else []
        )
    for member in members:
        if not isinstance(member, str | int | float | None):
            yield from parts(member)


def final_model(model: Any) -> Any:
    """Return the model that answers for a Pipeline, a search or a frozen estimator."""
    if isinstance(model, Pipeline):
        return final_model(model.steps[-1][1])
    if isinstance(model, BaseSearchCV | FrozenEstimator):
        return final_model(getattr(model, "best_estimator_", model.estimator))
    return model


def with_forward(estimator: Any, forward: bool, *, overrule: bool = False) -> Any:
    """Return a clone in which ``forward`` is set wherever it was left to "auto".

    With ``overrule``, it is also set where it was True.
    """
    estimator = clone(estimator, safe=False)
    for part in parts(estimator):
        setting = getattr(part, "forward", None)
        if hasattr(part, "fit") and (
            setting == "auto" or (overrule and setting is True)
        ):
            part.forward = forward
    return estimator


def input_tags(estimator: Any) -> InputTags:
    """A model need not have scikit-learn's tags, and then gets the usual ones."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return get_tags(estimator).input_tags if has_tags else InputTags()


def takes_kernel(estimator: Any) -> bool:
    return bool(input_tags(estimator).pairwise)
