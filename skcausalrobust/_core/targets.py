"""Reading a target, as class labels or as quantities."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import column_or_1d

from .aliases import Floats, Indices, Values
from .censoring.records import HOW_TO_BUILD, looks_censored, read_records
from .columns import NUMERIC, TEMPORAL, column_kind
from .families import (
    Binomial,
    Censored,
    Family,
    Gaussian,
    Multilabel,
    Multinomial,
    row_sums,
)
from .frames import as_pandas
from .nesting import final_model

TARGET_TYPES = {"auto", "continuous", "classes"}

# Generous, since counts read as classes only lose power, while class codes read as
# numbers give a wrong answer.
MAX_INTEGER_CLASSES = 20
#: The least probability that a model is taken to mean.
EDGE = 1e-6
_ON_CENSORED = (
    "Censored times are for AdaptiveSurvival, ICPSelector, and compare and its kin "
    f"with a survival model. Build them with {HOW_TO_BUILD}."
)
_MARKED_TIME = re.compile(r"\s*[\d.,]+\s*\+\s*")


@dataclass(frozen=True)
class Target:
    """``values`` are labels or floats, and ``encoded`` is as the family takes them."""

    values: Values
    family: Family
    encoded: Values
    strata: Indices

    @classmethod
    def of(cls, values: Values, family: Family) -> "Target":
        encoded = family.encode(values)
        return cls(values, family, encoded, family.strata(encoded))

    def take(self, rows: Indices) -> "Target":
        """Return some rows, which keep the family of the whole."""
        parts = self.values[rows], self.family, self.encoded[rows], self.strata[rows]
        return Target(*parts)

    @property
    def response(self) -> Floats:
        return self.family.response(self.encoded)

    def residuals(self, prediction: Floats) -> Floats:
        return self.response - self.family.expected(prediction, self.encoded)

    def squared_errors(self, prediction: Floats) -> Floats:
        return row_sums(self.residuals(prediction) ** 2)

    def scores(self, prediction: Floats) -> Floats:
        """Return a model's scores. A tree's exact 0 or 1 is not believed."""
        return self.family.link(self.family.expected(prediction, self.encoded), EDGE)

    def losses(self, prediction: Floats) -> Floats:
        return self.family.loss(self.response, self.scores(prediction))

    def varies(self, rows: Indices | slice = slice(None)) -> bool:
        values = self.encoded[rows]
        return bool((values != values[0]).any())

    @property
    def suits_models(self) -> bool:
        """Classifiers refuse labels such as intervals or fractions."""
        labels = np.array([] if self.family.classes is None else self.values.tolist())
        kind = labels.dtype.kind
        return kind in "biU" or (kind == "f" and not (labels % 1).any())

    @property
    def is_censored(self) -> bool:
        return isinstance(self.family, Censored)

    def refuse_one_class(self) -> None:
        if self.is_censored and not self.strata.any():
            raise ValueError("y holds no event: every row is censored.")
        if (classes := self.family.classes) is not None and len(classes) < 2:
            raise ValueError(f"y holds one class only, {classes.tolist()[0]!r}.")


def read_target(
    y: Any,
    target_type: str = "auto",
    *,
    multi_output: bool = False,
    censored: bool = False,
    name: str = "y",
) -> Target:
    """Check ``y`` as the caller gave it, dtype included, and resolve its type.

    Censored times are refused, unless the caller takes them.
    """
    if y is None or np.isscalar(y):
        raise ValueError(
            f"{name} should be a 1d array with the target of each row, not {y!r}."
        )
    y = as_pandas(y)
    if censored and target_type == "auto" and looks_censored(y):
        return read_censored(y)
    values = np.asarray(y)
    refuse_records(values, name)
    if not multi_output or values.ndim not in (1, 2):
        values = column_or_1d(values, warn=True)
    elif values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if values.dtype == object:  # nullable and categorical columns can arrive like this
        flat = pd.Series(values.ravel(), dtype=object).infer_objects()
        values = flat.to_numpy().reshape(values.shape)
    unusable = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
    if unusable.any():
        raise ValueError(
            f"Input {name} contains NaN, infinity or missing labels: {unusable.sum()} "
            f"value(s), the first in row {np.nonzero(unusable)[0][0]}. Drop those rows."
        )

    kind = column_kind(values.ravel())
    if target_type == "classes" or (target_type == "auto" and holds_classes(y)):
        classes = pd.factorize(values.ravel(), sort=True)[1]
        _refuse_marked_times(classes, name)
        too_many = len(classes) > max(MAX_INTEGER_CLASSES, values.size / 2)
        if target_type == "auto" and (kind in TEMPORAL or too_many):
            raise ValueError(
                f"{name} holds {len(classes)} different dates, durations or labels, "
                "which look like a quantity. Convert them to numbers, or pass "
                "target_type='classes'."
            )
        return Target.of(
            values, Multilabel() if values.ndim > 1 else of_classes(classes)
        )
    if kind not in NUMERIC:
        advice = "treat it as classes, which needs a classifier"
        if kind in TEMPORAL:
            advice = "for durations, divide by a unit such as pandas.Timedelta(days=1)"
        raise ValueError(
            f"{name} holds {kind} values, so it cannot be a continuous target. Convert "
            f"it to numbers, or {advice}."
        )
    return Target.of(values.astype(np.float64), Gaussian())


def read_censored(y: Any) -> Target:
    return Target.of(read_records(as_pandas(y)), Censored())


def of_classes(classes: Values) -> Family:
    return Binomial(classes) if len(classes) == 2 else Multinomial(classes)


def refuse_records(values: Values, name: str = "y") -> None:
    """Refuse outcomes of several parts, each of which would pass for a class."""
    first = values.flat[0] if values.size else None
    if values.dtype.names or isinstance(
        first, tuple | list | set | dict | np.void | np.ndarray
    ):
        raise ValueError(
            f"{name} holds a record in each row, such as {first}, where class labels "
            f"or quantities are needed. {_ON_CENSORED}"
        )


def _refuse_marked_times(labels: Values, name: str) -> None:
    """Refuse censored times as R prints them. Grades such as "2+" are fewer."""
    marked = [each for each in labels if _MARKED_TIME.fullmatch(str(each))]
    if len(labels) > MAX_INTEGER_CLASSES and len(marked) > 1:
        raise ValueError(
            f"{name} holds times marked with a plus, such as {marked[0]}. "
            f"{_ON_CENSORED}"
        )


def read_target_for(
    estimators: Iterable[Any],
    y: Any,
    *,
    multi_output: bool = False,
    censored: bool = False,
) -> Target:
    """Read ``y`` as these estimators would: as classes if they are classifiers."""
    tagged = [model for model in estimators if hasattr(model, "__sklearn_tags__")]
    classes, numbers = any(map(is_classifier, tagged)), any(map(is_regressor, tagged))
    if classes and numbers:
        raise ValueError(
            "The estimators mix classifiers and regressors, which no one score fits. "
            "Compare one kind at a time."
        )
    target_type = "classes" if classes else "continuous" if numbers else "auto"
    if censored and any(map(is_survival_model, tagged)):
        return read_censored(y)
    # A survival model of the user's own may well call itself a regressor.
    if censored and not classes and isinstance(y, np.ndarray) and y.dtype.names:
        return read_censored(y)
    target = read_target(y, target_type, multi_output=multi_output, censored=censored)
    values = target.values.ravel()
    if classes and values.dtype.kind == "f" and (values % 1).any():
        raise ValueError("y is continuous, so it needs a regressor, not a classifier.")
    if column_kind(values) in TEMPORAL and target.strata.max() >= MAX_INTEGER_CLASSES:
        raise ValueError(
            "y holds many different dates or durations, which are no classes. Convert "
            "them to numbers, and use a regressor."
        )
    return target


def is_survival_model(model: Any) -> bool:
    return hasattr(final_model(model), "predict_survival_function")


def holds_classes(y: Any) -> bool:
    """Tell text, booleans, categoricals, and one column of whole numbers with at most
    20 values, which on average occur at least twice.
    """
    y = as_pandas(y)
    is_pandas = isinstance(y, pd.Series | pd.DataFrame | pd.Categorical)
    columns = pd.DataFrame(y if is_pandas else np.asarray(y))
    if all(column_kind(column) != "number" for _, column in columns.items()):
        return True
    if columns.shape[1] != 1:
        return False
    values = columns.iloc[:, 0].dropna().unique().astype(np.float64)
    few = len(values) <= min(MAX_INTEGER_CLASSES, len(columns) // 2)
    return few and bool(np.all(values == np.round(values)))
