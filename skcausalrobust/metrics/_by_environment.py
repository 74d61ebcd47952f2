"""A fitted model's score in each environment, and in the worst."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import check_consistent_length
from sklearn.utils.metadata_routing import MetadataRequest

from .._core.environments import read_environments, without_environments
from .._core.sklearn_private import _num_samples, _safe_indexing

Scoring = str | Callable[..., float] | None


def environment_scores(
    estimator: Any, X: Any, y: Any, groups: Any = None, *, scoring: Scoring = None
) -> pd.Series:
    """Score a fitted estimator in each environment.

    Parameters
    ----------
    estimator : fitted estimator
        The model to score.
    X : array-like of shape (n_samples, ...)
        Rows that the model was not trained on.
    y : array-like of shape (n_samples,)
        Their target.
    groups : array-like of shape (n_samples,), default=None
        Their environments, unless ``y`` comes from :func:`with_environments`.
    scoring : str, callable or None, default=None
        A scikit-learn scorer or its name; None uses the estimator's ``score``.

    Returns
    -------
    scores : Series
        One score per environment, by sorted label; higher is better. NaN where the
        metric is undefined, as AUC is with one class.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcausalrobust import environment_scores
    >>> X, y = [[0]] * 4, [1, 1, 1, 0]
    >>> model = DummyClassifier().fit(X, y)
    >>> environment_scores(model, X, y, groups=["a", "a", "b", "b"]).to_dict()
    {'a': 1.0, 'b': 0.5}
    """
    check_consistent_length(X, y)
    environments = read_environments(
        y,
        groups,
        n_samples=_num_samples(X),
        owner="Scoring by environment",
        min_environments=1,
    )
    scorer = check_scoring(estimator, scoring)
    y = without_environments(y)
    scores = []
    for label, rows in zip(environments.labels, environments.rows(), strict=True):
        try:
            scores.append(
                scorer(estimator, _safe_indexing(X, rows), _safe_indexing(y, rows))
            )
        except ValueError as error:
            error.add_note(f"While scoring the environment {label!r}.")
            raise
    index = environments.labels.rename("environment")
    return pd.Series(scores, index=index, name="score", dtype=float)


class _WorstEnvironmentScorer:
    def __init__(self, scoring: Scoring) -> None:
        self.scoring = scoring

    def __call__(self, estimator: Any, X: Any, y: Any, groups: Any = None) -> float:
        scores = environment_scores(estimator, X, y, groups, scoring=self.scoring)
        return float(scores.min())

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="groups", alias=True)
        return request

    def __repr__(self) -> str:
        return f"worst_environment_scorer({self.scoring!r})"


def worst_environment_scorer(scoring: Scoring = None) -> Callable[..., float]:
    """Make a scorer that gives the lowest score over a test set's environments.

    It is for splits whose test sets hold several environments. With one in each,
    it equals the plain scorer: use :func:`refit_worst_split` there.

    Parameters
    ----------
    scoring : str, callable or None, default=None
        A scikit-learn scorer or its name; None uses the estimator's ``score``.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y, groups=None)``, which requests ``groups``.
        Environments in which the metric is NaN are left out.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcausalrobust import worst_environment_scorer
    >>> X, y = [[0]] * 4, [1, 1, 1, 0]
    >>> scorer = worst_environment_scorer("accuracy")
    >>> scorer(DummyClassifier().fit(X, y), X, y, groups=["a", "a", "b", "b"])
    0.5
    """
    if isinstance(scoring, str):
        get_scorer(scoring)  # a misspelt name fails here, not as NaN in a search
    return _WorstEnvironmentScorer(scoring)
