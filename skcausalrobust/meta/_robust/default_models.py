"""The models that are tried when the user gives none."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from .columns import Table

# Early stopping sets a tenth of the rows aside, and needs every class among them.
_BOOSTING_ROWS = 200
_BOOSTING_CLASS_ROWS = 15


def default_models(X: Table, class_sizes: np.ndarray | None, seed: int) -> list[Any]:
    """Return a linear model and, given enough rows, gradient boosting."""
    settings = {"max_iter": 300, "max_leaf_nodes": 15, "early_stopping": True}
    if class_sizes is None:
        linear = RidgeCV(alphas=np.logspace(-3, 3, 7))
        boosting = HistGradientBoostingRegressor(**settings, random_state=seed)
    else:
        linear = LogisticRegression(max_iter=1000)
        boosting = HistGradientBoostingClassifier(**settings, random_state=seed)
    enough = len(X) >= _BOOSTING_ROWS and (
        class_sizes is None or class_sizes.min() >= _BOOSTING_CLASS_ROWS
    )
    models = [linear, boosting] if enough else [linear]
    return [make_pipeline(_encoder(X), model) for model in models]


def _encoder(X: Table) -> Any:
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    if not isinstance(X, pd.DataFrame):
        return numbers
    dates = X.select_dtypes(["datetime", "datetimetz", "timedelta"]).columns
    if len(dates):
        raise ValueError(
            f"The default model cannot use the dates in column {dates[0]!r}. Turn "
            "them into numbers, drop the column, or pass your own estimator."
        )
    is_text = [not pd.api.types.is_numeric_dtype(t) for t in X.infer_objects().dtypes]
    if not any(is_text):
        return numbers
    levels = make_pipeline(
        FunctionTransformer(_as_text),
        OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False),
    )
    return make_column_transformer((levels, is_text), remainder=numbers)


def _as_text(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype("string").fillna("").astype(object)
