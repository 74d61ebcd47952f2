"""Fit, call and score a user's model with the metadata that it asks for.

scikit-learn's routing serves inside most meta-estimators. Pipelines and searches are
stepped through here, since it fails where a step has no routing, where a sampler drops
rows, and where a grid swaps steps in and out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_memory

from .data import Metadata, take_metadata
from .environments import carries_environments, with_environments
from .nesting import parts
from .requests import Request, request_of
from .sklearn_private import BaseSearchCV, _num_samples

RESPONSES = ("decision_function", "predict_proba", "predict")
_FITS = ("fit", "fit_transform", "fit_resample", "split")
_PACKAGE = __name__.partition(".")[0]
_ROWS = "skcausalrobust_rows"
_STOCK_SCORES = (ClassifierMixin.score, RegressorMixin.score)


def fit_model(model: Any, X: Any, y: Any, metadata: Metadata) -> Any:
    """Fit ``model`` in place and return it, whether routing is on or off."""
    if isinstance(model, Pipeline) and _any_wants(model, metadata):
        _fit_steps(model, X, y, metadata, "fit")
    elif type(model) is Pipeline:
        model.fit(X, y)
    elif isinstance(model, BaseSearchCV):
        _fit_search(model, X, y, metadata)
    else:
        request = request_of(model, "fit", weighted=True)
        request.call(model.fit, metadata, X, _labelled(model, request, y, metadata))
    return model


def responder(model: Any, method: str) -> Callable[..., Any]:
    """Return ``respond(X, metadata, *y)``, which calls a fitted model's method."""
    if isinstance(model, BaseSearchCV) and method != "score":
        return responder(getattr(model, "best_estimator_", None), method)
    if isinstance(model, FrozenEstimator) and method not in (*RESPONSES, "score"):
        return responder(model.estimator, method)
    if isinstance(model, Pipeline) and (
        # A Pipeline cannot tell that a last step without tags is fitted.
        not hasattr(model.steps[-1][1], "__sklearn_tags__")
        or not hasattr(model, method)  # nor does it know a survival model's methods
        or _any_wants(model, {}, (method, "predict"))
    ):
        *transformers, last = (step for _, step in model.steps)
        calls = [responder(step, "transform") for step in filter(_acts, transformers)]

        def respond(X: Any, metadata: Metadata, *y: Any) -> Any:
            for transform in calls:
                X = transform(X, metadata)
            return responder(last, method)(X, metadata, *y) if _acts(last) else X

        return respond
    if type(model) is Pipeline:
        return lambda X, _, *y: getattr(model, method)(X, *y)
    request, function = request_of(model, method), getattr(model, method)
    if (score := getattr(function, "__func__", None)) in _STOCK_SCORES:
        # It calls predict with X alone, so it is given a model that adds the rest.
        return lambda X, metadata, y: request.call(
            score, metadata, for_scorer(model, metadata), X, y
        )
    return lambda X, metadata, *y: request.call(function, metadata, X, *y)


def check_takes_weights(model: Any) -> None:
    """Refuse weights that the final model would be fitted without."""
    if isinstance(model, Pipeline):
        check_takes_weights(model.steps[-1][1])
    elif isinstance(model, BaseSearchCV):
        check_takes_weights(model.estimator)
    elif (
        "sample_weight" not in request_of(model, "fit", weighted=True).keywords.values()
    ):
        raise ValueError(
            f"{type(model).__name__} does not take sample_weight. Leave the weights "
            "out, or use a model that takes them."
        )


class Relay:
    """Stands in for a model where only ``X`` and ``y`` reach it, and adds the metadata.

    To fit, a search says which rows it means. To predict, the metadata must be those of
    the rows that it is given.
    """

    def __init__(self, model: Any, metadata: Metadata) -> None:
        self.model, self.metadata = model, metadata

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith(("__getstate", "__setstate")):
            raise AttributeError(name)  # not yet unpickled
        attribute = getattr(self.model, name)
        if name not in RESPONSES:
            return attribute
        respond = partial(responder(self.model, name), metadata=self.metadata)
        respond.__name__ = name  # type: ignore[attr-defined]  # scorers go by it
        return respond

    def __getitem__(self, step: Any) -> Any:
        return self.model[step]

    def __sklearn_clone__(self) -> "Relay":
        return Relay(clone(self.model), self.metadata)

    def set_params(self, **parameters: Any) -> Self:
        self.model.set_params(**parameters)
        return self

    def fit(self, X: Any, y: Any, *, rows: Any) -> Self:
        fit_model(self.model, X, y, take_metadata(self.metadata, rows))
        return self

    def score(self, X: Any, y: Any, **given: Any) -> float:
        if given:
            return float(self.model.score(X, y, **given))
        return float(responder(self.model, "score")(X, self.metadata, y))

    def get_metadata_routing(self) -> MetadataRequest:
        return _request_rows("fit")


class _RelayScorer:
    """A search's scorer, which scores a Relay's model with its test rows' metadata."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        self.scoring, self.scorer = scoring, check_scoring(estimator, scoring)

    def __call__(self, relay: Relay, X: Any, y: Any = None, *, rows: Any) -> Any:
        model, metadata = relay.model, take_metadata(relay.metadata, rows)
        if self.scoring is None:
            return responder(model, "score")(X, metadata, y)
        request = request_of(self.scorer, "score")
        return request.call(self.scorer, metadata, for_scorer(model, metadata), X, y)

    def get_metadata_routing(self) -> MetadataRequest:
        return _request_rows("score")


def _request_rows(method: str) -> MetadataRequest:
    request = MetadataRequest(owner="Relay")
    getattr(request, method).add_request(param="rows", alias=_ROWS)
    return request


def for_scorer(model: Any, metadata: Metadata) -> Any:
    """Return the model, bound to these rows' metadata if it wants them to predict."""
    wants = _any_wants(model, {}, RESPONSES)
    return Relay(model, metadata) if wants else model


def _any_wants(model: Any, metadata: Metadata, methods: Any = _FITS) -> bool:
    return "sample_weight" in metadata or any(
        request_of(part, method).keywords
        for part in parts(model)
        for method in {*methods, "transform"}
        if hasattr(part, method) and not isinstance(part, Pipeline)
    )


def _acts(step: Any) -> bool:
    """Tell a step that takes part in predicting."""
    if isinstance(step, str | None):
        return False
    return isinstance(step, Pipeline) or not hasattr(step, "fit_resample")


def _labelled(model: Any, request: Request, y: Any, metadata: Metadata) -> Any:
    """Reach our own estimators inside a wrapper with no routing, by way of ``y``."""
    if "groups" in request.keywords.values() or "groups" not in metadata:
        return y
    inner = (part for part in parts(model) if part is not model)
    if any(type(part).__module__.startswith(_PACKAGE) for part in inner):
        return (
            y if carries_environments(y) else with_environments(y, metadata["groups"])
        )
    return y


def _fit_steps(
    pipeline: Pipeline, X: Any, y: Any, metadata: Metadata, last: str
) -> Any:
    pipeline.steps = list(pipeline.steps)
    cached = check_memory(pipeline.memory).cache(_fit_transform)
    for position, (name, step) in enumerate(pipeline.steps, start=1):
        if isinstance(step, str | None):
            continue
        if position == len(pipeline) and last == "fit":
            return fit_model(step, X, y, metadata)
        if isinstance(step, Pipeline):
            X = _fit_steps(step, X, y, metadata, "transform")
        elif hasattr(step, "fit_resample"):
            X, y, metadata = _resample(step, X, y, metadata, pipeline[position:])
        else:
            fitted, X = cached(step, X, y, metadata)
            pipeline.steps[position - 1] = name, fitted
    return X


def _fit_transform(step: Any, X: Any, y: Any, metadata: Metadata) -> tuple[Any, Any]:
    at_once = hasattr(step, "fit_transform") and not _transform_wants_more(step)
    method = "fit_transform" if at_once else "fit"
    request = request_of(step, method)
    y = _labelled(step, request, y, metadata)
    result = request.call(getattr(step, method), metadata, X, y)
    return step, result if at_once else responder(step, "transform")(X, metadata)


def _transform_wants_more(step: Any) -> bool:
    """TransformerMixin's ``fit_transform`` gives its arguments to ``fit`` alone."""
    is_inherited = step.fit_transform.__qualname__.startswith("TransformerMixin")
    return is_inherited and bool(request_of(step, "transform").keywords)


def _resample(
    sampler: Any, X: Any, y: Any, metadata: Metadata, rest: Pipeline
) -> tuple[Any, Any, Metadata]:
    request = request_of(sampler, "fit_resample")
    # The weights are cut here, to the rows that the sampler keeps.
    labels = {name: each for name, each in metadata.items() if name != "sample_weight"}
    X_new, y_new = request.call(sampler.fit_resample, labels, X, y)
    if hasattr(sampler, "sample_indices_"):
        return X_new, y_new, take_metadata(metadata, sampler.sample_indices_)
    if np.array_equal(y_new, y):
        return X_new, y_new, metadata
    if "sample_weight" in metadata or (
        _any_wants(rest, {}) and not carries_environments(y_new)
    ):
        raise ValueError(
            f"{type(sampler).__name__} makes new rows, which have no environment or "
            "weight. Put it after the last step that needs those."
        )
    return X_new, y_new, {}


def _fit_search(search: Any, X: Any, y: Any, metadata: Metadata) -> None:
    estimator, scoring = search.estimator, search.scoring
    candidates = search.get_params(deep=False) | {"cv": None}
    if not _any_wants(candidates, metadata, (*_FITS, *RESPONSES)):
        request_of(search, "fit").call(search.fit, metadata, X, y)
        return
    search.estimator = Relay(estimator, metadata)
    try:
        search.scoring = _each(partial(_RelayScorer, estimator), scoring)
        keywords = request_of(search, "fit").keywords | {_ROWS: _ROWS}
        rows = {_ROWS: np.arange(_num_samples(X))}
        Request(keywords, True).call(search.fit, metadata | rows, X, y)
    finally:
        search.estimator, search.scoring = estimator, scoring
    search.scorer_ = _each(lambda relayed: relayed.scorer, search.scorer_)
    if hasattr(search, "best_estimator_"):
        search.best_estimator_ = search.best_estimator_.model


def _each(function: Callable[[Any], Any], scoring: Any) -> Any:
    """Apply a function to a search's one scorer, or to each of several."""
    if isinstance(scoring, dict):
        return {name: function(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: function(name) for name in scoring}
    return function(scoring)
