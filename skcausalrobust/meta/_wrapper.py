"""What the estimators that wrap a user's model share."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import InputTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.aliases import Values
from .._core.columns import check_table
from .._core.data import Dataset, Metadata
from .._core.environments import (
    Calendar,
    Environments,
    are_periods,
    has_environments,
    read_environments,
)
from .._core.frames import column_names
from .._core.nesting import input_tags
from .._core.routing import Relay
from .._core.sklearn_private import HasMethods, Interval, StrOptions, _num_samples
from .._core.tabulating import is_table
from .._core.targets import Target, read_target_for

_TWINS = {"classifier": "Regressor", "regressor": "Classifier"}


FORWARD_DOC = """
    forward : bool or "auto", default="auto"
        Whether the environments are periods, of which the next is wanted. "auto" is
        True for dates, calendar years and ordered categoricals, as in
        :func:`~skcausalrobust.compare`. True also takes numbers, and names such as
        "wave 9". Periods need not be evenly spaced."""


MANY_SITES = (
    "This estimator serves {} sites. Say in groups which of them, or which new one, "
    "the rows come from."
)
NO_SITE = (
    "This estimator serves {} sites, but the rows came without groups, so they get the "
    "general model."
)
UNNAMED_SITE = (
    "This estimator was adapted to rows without groups, so it cannot tell whether "
    "these are from the same site. Pass groups in every call of adapt, or in none."
)


def as_metadata(groups: Any) -> Metadata:
    return {} if groups is None else {"groups": groups}


class PredictMixin:
    """Hands the rows' environments on to a model that asks for them."""

    __metadata_request__predict = {"groups": True}
    __metadata_request__score = {"groups": True}

    _respond: Any  # (method, X, groups)

    def predict(self, X: Any, groups: Any = None) -> Values:
        """Predict the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows from any environment, or once adapted to one, from that.
        groups : array-like of shape (n_samples,), default=None
            Their environments, for an adaptive estimator or a model that asks for them.
            With ``forward``, their periods or one for all; by default the next.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The predictions.
        """
        return self._respond("predict", X, groups)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows to predict.
        y : array-like of shape (n_samples,)
            Their target.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.
        groups : array-like of shape (n_samples,), default=None
            Their environments, for an adaptive estimator or a model that asks for them.
            With ``forward``, their periods or one for all; by default the next.

        Returns
        -------
        score : float
            Higher is better.
        """
        usual_score = super().score.__func__  # type: ignore[misc]
        return usual_score(Relay(self, as_metadata(groups)), X, y, sample_weight)


class ProbabilityMixin(PredictMixin):
    __metadata_request__predict_proba = {"groups": True}

    _classes: Any

    def _answers(self, method: str) -> bool:
        return True

    @property
    def classes_(self) -> Values:
        return self._classes

    @available_if(lambda self: self._answers("predict_proba"))
    def predict_proba(self, X: Any, groups: Any = None) -> Values:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Rows from any environment, or once adapted to one, from that.
        groups : array-like of shape (n_samples,), default=None
            Their environments, for an adaptive estimator or a model that asks for them.
            With ``forward``, their periods or one for all; by default the next.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._respond("predict_proba", X, groups)


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Frames keep their dtypes, and the model decides about missing values."""

    __metadata_request__fit = {"groups": True, "subjects": True}

    estimator: Any
    forward: bool | str
    n_blocks: int | None
    _takes_one_site = False

    _parameter_constraints: dict[str, list[Any]] = {
        "estimator": [HasMethods(["fit"]), None],
        "forward": [StrOptions({"auto"}), "boolean"],
        "n_blocks": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state", np.random.Generator],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }

    def _read_training(self, X: Any, y: Any, groups: Any, **labels: Any) -> Dataset:
        owner = type(self).__name__
        if hasattr(self.estimator, "__sklearn_tags__"):
            own, inner = (get_tags(m).estimator_type for m in (self, self.estimator))
            if inner in _TWINS and own in _TWINS and inner != own:
                twin = owner.replace(_TWINS[inner], _TWINS[own])
                raise ValueError(f"{owner} cannot wrap {self.estimator!r}. Use {twin}.")
        for name in "n_features_in_", "feature_names_in_":
            self.__dict__.pop(name, None)
        if not _num_samples(X) or is_table(X):
            X = validate_data(self, check_table(X), skip_check_array=True)
        target = self._read_target(y)
        self._classes = target.family.classes
        may_be_one = self._takes_one_site and self.forward in ("auto", False)
        sites = read_environments(
            X,
            y,
            groups,
            owner=owner,
            n_blocks=self.n_blocks,
            min_environments=1 if may_be_one and _num_samples(X) > 1 else 2,
        )
        self.forward_ = sites.n_environments > 1 and bool(
            are_periods(sites) if self.forward == "auto" else self.forward
        )
        self._calendar = Calendar.of(sites) if self.forward_ else None
        y = y if getattr(y, "ndim", None) == 1 else target.values
        return Dataset.of(X, y, target, sites, groups=groups, **labels)

    def _read_target(self, y: Any) -> Target:
        return read_target_for([self], y)

    def _read_batch(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[Any, Any, Environments | None]:
        """Return new rows, with their labels as the model takes them and as codes."""
        X = self._read_new(X)
        is_column = isinstance(groups, str) and groups in (column_names(X) or [])
        if groups is not None and pd.api.types.is_scalar(groups) and not is_column:
            groups = pd.Series([groups]).repeat(_num_samples(X)).array
        if not has_environments(y, groups):
            return X, None, None
        options: dict[str, Any] = {"min_environments": 1, "allow_identifiers": True}
        sites = read_environments(X, y, groups, owner=type(self).__name__, **options)
        return X, sites.for_model(groups), sites

    def _read_new(self, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        if not hasattr(self, "n_features_in_"):  # texts or windows
            return X
        return validate_data(self, check_table(X), reset=False, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(allow_nan=True, sparse=True, string=True)
        if self.estimator is not None:
            tags.input_tags = copy(input_tags(self.estimator))
        return tags
