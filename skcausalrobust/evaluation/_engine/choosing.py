"""From the caller's ``scoring`` to the scores of an evaluation."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from sklearn.metrics import make_scorer

from ..._core.families import Binomial
from ..._core.hazards import gives_risks
from ..._core.requests import request_of
from ..._core.scorers import meaning_of, own_name, read_scoring
from ..._core.sklearn_private import scorer_recipe
from .censored import CensoredMetric
from .data import Data
from .scoring import Metric

_COLUMNS_IN_USE = {"score", "low", "high", "mean", "worst", "seen", "drop", "status"}


def choose_metric(scoring: Any, estimators: Iterable[Any], data: Data) -> Metric:
    if scoring is None:
        scoring = data.family.default_scoring(list(estimators), data.varies)
    if data.target.is_censored and isinstance(scoring, str):
        return CensoredMetric.named(scoring, data.family)
    scorer, stock = read_scoring(scoring, data.family)
    scorer = _about_event(scorer, data.pos_label)
    request = request_of(scorer, "score", weighted=data.weights is not None)
    if data.weights is not None and "sample_weight" not in request.keywords.values():
        raise ValueError(f"sample_weight was given, but {scorer!r} does not take it.")
    return Metric(
        stock or own_name(scorer),
        scorer,
        meaning_of(scorer),
        request,
        weighted=data.values.ndim == 1 and stock in data.family.quick_scorings,
        custom=scorer_recipe(scorer) is None or not data.family.quick_scorings,
    )


def choose_metrics(scoring: Any, estimators: list[Any], data: Data) -> list[Metric]:
    """Read one score, a list of them, or a dict that names them."""
    if scoring is None and data.target.is_censored:
        has_risks = not estimators or any(map(gives_risks, estimators))
        n_scores = 2 if data.family.horizon is None else 3 + has_risks
        scoring = data.family.quick_scorings[:n_scores]
    listed = scoring if isinstance(scoring, list | tuple) else [scoring]
    unnamed = [(None, each) for each in listed]
    named = scoring.items() if isinstance(scoring, Mapping) else unnamed
    if not named:
        raise ValueError("scoring is empty. Name a score, or leave it at None.")
    found: dict[str, Metric] = {}
    for key, each in named:
        metric = choose_metric(each, estimators, data)
        if key is not None and not metric.is_stock:
            is_loss = metric.name.startswith("neg_") and not str(key).startswith("neg_")
            metric = replace(metric, name=f"{'neg_' * is_loss}{key}")
        label = metric.name if key is None else str(key)
        while label in found or label in _COLUMNS_IN_USE:
            label += "_"
        found[label] = replace(metric, label=label)
    return list(found.values())


def with_event(data: Data, pos_label: Any) -> Data:
    if pos_label is not None and pos_label not in (classes := _two_classes(data)):
        raise ValueError(
            f"pos_label={pos_label!r} must be one of two classes, but y holds "
            f"{classes or data.family.name}."
        )
    return replace(data, pos_label=pos_label)


def with_scorers_event(data: Data, metrics: list[Metric]) -> Data:
    """Take for the event the class that a scorer names, unless one has the caller's."""
    recipes = filter(None, (scorer_recipe(metric.scorer) for metric in metrics))
    named = [given.get("pos_label") for _, _, given, _ in recipes]
    named = [each for each in named if each in _two_classes(data)]
    if named and data.pos_label not in named:
        return replace(data, pos_label=named[0])
    return data


def _two_classes(data: Data) -> list[Any]:
    return data.family.classes.tolist() if type(data.family) is Binomial else []


def _about_event(scorer: Any, pos_label: Any) -> Any:
    """Give the event to a score such as recall, if it has not been told one."""
    if pos_label is None or (recipe := scorer_recipe(scorer)) is None:
        return scorer
    function, sign, options, response = recipe
    if "pos_label" in options or "pos_label" not in signature(function).parameters:
        return scorer
    how = {"greater_is_better": sign > 0, "response_method": response}
    return make_scorer(function, **how, **options, pos_label=pos_label)
