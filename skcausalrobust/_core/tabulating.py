"""The table that a model sees, where its first steps make one of text or windows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .columns import NUMERIC, check_table, column_kind
from .data import Dataset
from .frames import column_names
from .nesting import takes_kernel
from .routing import fit_model, responder


def is_table(X: Any) -> bool:
    if hasattr(X, "shape"):
        return len(X.shape) == 2
    return np.ndim(X[0] if isinstance(X, list | tuple) and X else np.asarray(X)[0]) == 1


def tabulate(
    estimator: Any, data: Dataset, owner: str
) -> tuple[list[Any], Any, Dataset]:
    """Return the fitted steps that make a table, the model's rest, and the table."""
    if takes_kernel(estimator):
        raise ValueError(
            f"{owner} weighs columns, and those of a precomputed kernel are no "
            "features. Pass the features, and let the model compute its kernel."
        )
    front, X = [], data.X
    while not is_table(X) and isinstance(estimator, Pipeline) and len(estimator) > 1:
        name, step = estimator.steps[0]
        front.append((name, fit_model(clone(step), X, data.y, data.metadata)))
        X = responder(front[-1][1], "transform")(X, data.metadata)
        estimator = estimator[1:]
    if not is_table(X):
        if np.ndim(X) == 1 and column_kind(np.asarray(X)) in NUMERIC:
            check_table(np.asarray(X))  # raises the usual advice to reshape
        raise ValueError(
            f"{owner} weighs columns, so X must be 2-D. For texts or windows, pass a "
            "Pipeline whose first step makes features, such as DFTFeatures or "
            "TfidfVectorizer."
        )
    return front, estimator, replace(data, X=check_table(X))


def feature_names(front: list[Any], X: Any) -> list[Any]:
    """Name the columns as the frame or the step that made it does, else x0, x1."""
    if (names := column_names(X)) is not None:
        return names
    if front and hasattr(front[-1][1], "get_feature_names_out"):
        return Pipeline(front).get_feature_names_out().tolist()
    return [f"x{position}" for position in range(X.shape[1])]
