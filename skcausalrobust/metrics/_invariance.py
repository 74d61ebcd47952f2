"""A test of invariance for the held-out predictions of any model."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from .._core.aliases import Floats, Indices
from .._core.columns import column_kind
from .._core.environments import read_environments, read_subjects
from .._core.families import Gaussian
from .._core.sklearn_private import Interval, StrOptions, validate_params
from .._core.targets import TARGET_TYPES, holds_classes, of_classes, read_target
from .._invariance.predictions import judge_predictions
from .._invariance.problem import TEST_NAMES, Criterion, Problem
from .._invariance.ranges import as_discrete


class InvarianceResult(NamedTuple):
    """The result of :func:`invariance_test`.

    Attributes
    ----------
    pvalue : float
        Small if the environments differ by more than the tolerance.
    effect_size : float
        The share of the residual variance that environments explain, less what chance
        would explain: 0 for an invariant model, and at most 1.
    """

    pvalue: float
    effect_size: float


@validate_params(
    {
        "y_true": ["array-like"],
        "y_pred": ["array-like"],
        "test": [StrOptions(TEST_NAMES), callable],
        "tolerance": [Interval(Real, 0, 1, closed="left")],
        "labels": ["array-like", None],
        "target_type": [StrOptions(TARGET_TYPES)],
        "environment_type": [StrOptions({"auto", "discrete", "continuous"})],
    },
    prefer_skip_nested_validation=True,
)
def invariance_test(
    y_true: Any,
    y_pred: Any,
    groups: Any = None,
    *,
    subjects: Any = None,
    test: Criterion = "robust",
    tolerance: float = 0.0,
    labels: Any = None,
    target_type: str = "auto",
    environment_type: str = "auto",
) -> InvarianceResult:
    """Test whether a model's predictions mean the same in every environment.

    A model that leans on a shortcut can score well in every training environment, yet
    need another calibration in each. The default test looks for that: an intercept,
    slope or spread of ``y_true`` given ``y_pred`` that depends on the environment. A
    miscalibration common to all environments does not count, and a useless model can
    be invariant, so read the result beside a score.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The target, for rows that the model was not trained on.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
        The output of a regressor's ``predict`` or a classifier's ``predict_proba``.
        With two classes, one column may hold the probability of the greater label.
    groups : array-like of shape (n_samples,), default=None
        The environments, unless ``y_true`` comes from :func:`with_environments`.
    subjects : array-like of shape (n_samples,), default=None
        The person, or other unit, that each row comes from. Subjects are then taken
        as independent, and not rows.
    test : {"robust", "chow", "normal", "ks"} or callable, default="robust"
        As in :class:`~skcausalrobust.feature_selection.ICPSelector`. "normal", "ks"
        and a callable compare the residuals ``y_true - y_pred`` as they are.
    tolerance : float, default=0.0
        Reject only if the effect size is significantly larger than this.
    labels : array-like of shape (n_classes,), default=None
        The class of each column of ``y_pred``, such as the model's ``classes_``. By
        default, the sorted values of ``y_true``.
    target_type : {"auto", "continuous", "classes"}, default="auto"
        "auto" takes ``y_true`` as classes if ``y_pred`` has several columns, or if
        ``y_true`` is text or two whole numbers.
    environment_type : {"auto", "discrete", "continuous"}, default="auto"
        Whether ``groups`` holds labels or a measured variable, such as time.

    Returns
    -------
    result : InvarianceResult
        With ``pvalue`` and ``effect_size``. The effect size is the largest among the
        fit and the spread, or among the classes. Unlike the p-value it does not move
        with the number of rows, so use it to compare models.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import invariance_test
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, _ = make_shifted_child(random_state=0)
    >>> X_new, y_new, groups = make_shifted_child(random_state=1)
    >>> for columns in (["cause_1", "cause_2"], ["cause_1", "cause_2", "child"]):
    ...     y_pred = LinearRegression().fit(X[columns], y).predict(X_new[columns])
    ...     result = invariance_test(y_new, y_pred, groups)
    ...     print(result.pvalue > 0.05, round(result.effect_size, 1))
    True 0.0
    False 0.2
    """
    if column_kind(np.ravel(y_pred)) == "text":
        raise ValueError(
            "y_pred holds class labels. Pass the output of predict_proba, not predict."
        )
    predictions = check_array(
        y_pred, dtype=np.float64, ensure_2d=False, input_name="y_pred"
    )
    predictions = predictions.reshape(len(predictions), -1)
    check_consistent_length(y_true, predictions)
    target = pd.Series(read_target(y_true, "classes", name="y_true").values)
    environments = read_environments(
        y_true, y_true, groups, owner="invariance_test", allow_identifiers=True
    )
    environments = as_discrete(environments, environment_type)

    if target_type == "auto" and (
        labels is not None or _are_classes(target, predictions)
    ):
        target_type = "classes"
    if target_type == "classes":
        y, predictions = _read_classes(target, predictions, labels)
        family = of_classes(np.arange(predictions.shape[1]))
    else:
        y, family = read_target(target, "continuous", name="y_true").values, Gaussian()
        predictions = column_or_1d(predictions)[:, None]
    people = None if subjects is None else read_subjects(y_true, y_true, subjects).codes
    problem = Problem(predictions, y, environments, family, test, tolerance, people)
    return InvarianceResult(*judge_predictions(problem))


def _are_classes(target: pd.Series, predictions: Floats) -> bool:
    if predictions.shape[1] > 1 or not pd.api.types.is_numeric_dtype(target):
        return True
    if not holds_classes(target):
        return False
    # Predicted labels must not be mistaken for a regressor's output.
    predicts_labels = np.ptp(predictions) > 0 and np.isin(predictions, target).all()
    return target.nunique() == 2 or bool(predicts_labels)


def _read_classes(
    target: pd.Series, probabilities: Floats, labels: Any
) -> tuple[Indices, Floats]:
    """Return the column of each row's class, and a column for each class."""
    classes = pd.Index(np.unique(target) if labels is None else np.asarray(labels))
    if probabilities.shape[1] == 1 and len(classes) == 2:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if probabilities.shape[1] != len(classes):
        raise ValueError(
            f"y_pred has {probabilities.shape[1]} column(s) for {len(classes)} "
            "classes. Pass the output of predict_proba, with labels=model.classes_. "
            "If y_true is a quantity, pass one column and target_type='continuous'."
        )
    totals = probabilities.sum(axis=1)
    if probabilities.min() < -1e-6 or np.abs(totals - 1).max() > 1e-3:
        raise ValueError(
            "With class labels, y_pred must hold probabilities that sum to 1 in each "
            "row. Pass the output of predict_proba."
        )
    codes = classes.astype(object).get_indexer(target.astype(object))
    if (codes < 0).any():
        raise ValueError(
            f"y_true holds {target[codes < 0].tolist()[0]!r}, which is not among the "
            f"labels {classes.tolist()}. Drop the rows of classes that the model lacks."
        )
    return codes.astype(np.intp), probabilities
