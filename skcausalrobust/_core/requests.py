"""Which metadata an estimator or scorer asks for, and under which names."""

import inspect
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import MethodType
from typing import Any, NamedTuple

from sklearn import config_context
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from .data import Metadata
from .sklearn_private import requests_as_its_class

NAMES = ("groups", "subjects", "sample_weight")

#: Parameters and their aliases, or None if the owner cannot say.
Stated = list[tuple[str, Any]] | None


class Request(NamedTuple):
    """``keywords`` maps each argument to pass to the metadata that it is to hold."""

    keywords: dict[str, str]
    routing: bool | None  # the setting that the call needs; None keeps the user's

    def call(self, function: Callable[..., Any], metadata: Metadata, *data: Any) -> Any:
        """Call with the metadata asked for, whatever the user's routing setting."""
        given = {k: metadata[n] for k, n in self.keywords.items() if n in metadata}
        if not given:
            return function(*data)
        with config_context(enable_metadata_routing=self.routing):
            return function(*data, **given)


def request_of(owner: Any, method: str, *, weighted: bool = False) -> Request:
    """Read a method's request. For a scorer, the method is "score".

    Labels also go to a parameter of their name that says nothing about them. Weights
    do so only if ``weighted``, since the user's weights are for the final model.
    """
    if requests_as_its_class(owner):
        stated, is_router = _stated_by_class(owner.__class__, method)
    else:
        stated, is_router = _stated_by(owner, method)
    is_scorer = not hasattr(owner, "fit")
    function = getattr(owner, method, owner if is_scorer else None)
    parameters = _parameters(function)
    unstated = set(parameters) - {name for name, _ in stated or ()}

    keywords = {}
    # A plain estimator may rely on the user's setting, for models that it fits itself.
    routing = False if is_router or is_scorer or stated is None else None
    for parameter, alias in [*(stated or ()), *((name, None) for name in unstated)]:
        if alias is None:
            # A router would refuse labels for an inner model that has not asked.
            is_own = parameter in parameters or not is_router
            if weighted if parameter == NAMES[2] else parameter in NAMES and is_own:
                keywords[parameter] = parameter
        elif alias is not False:
            spelling = parameter if alias is True else alias
            if meaning := next((n for n in (spelling, parameter) if n in NAMES), None):
                keywords[spelling if is_router else parameter] = meaning
                routing = True if is_router or is_scorer else routing
    return Request(keywords, routing)


def _stated_by(owner: Any, method: str) -> tuple[Stated, bool]:
    """Return a method's stated requests, and whether its owner is a router."""
    with config_context(enable_metadata_routing=True):
        try:
            routing = get_routing_for_object(owner)
        except (NotImplementedError, ValueError):  # AdaBoost, and MultiTaskLasso
            return None, False
    return list(_stated(routing, method)), isinstance(routing, MetadataRouter)


@lru_cache(maxsize=1024)  # reading them takes as long as a small model's fit
def _stated_by_class(owner: Any, method: str) -> tuple[Stated, bool]:
    return _stated_by(owner.__new__(owner), method)


def _stated(routing: Any, method: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(routing, MetadataRouter):
        if hasattr(routing, method):  # scikit-learn routes only its own methods
            yield from getattr(routing, method).requests.items()
        return
    callers = {method, "fit", "transform"} if method == "fit_transform" else {method}
    for _, (mapping, inner) in routing:
        for caller, callee in mapping:
            if caller in callers:
                yield from _stated(inner, callee)


def _parameters(function: Any) -> Any:
    if inspect.ismethod(function) and inspect.isfunction(function.__func__):
        return _parameters_of_method(function.__func__)
    return _read_parameters(function)


@lru_cache(maxsize=1024)
def _parameters_of_method(function: Any) -> Any:
    return _read_parameters(MethodType(function, object()))


def _read_parameters(function: Any) -> Any:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # absent, or compiled
        return ()
