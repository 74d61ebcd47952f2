"""Whether a target holds class labels or quantities."""

from typing import Any

import numpy as np
import pandas as pd

TARGET_TYPES = {"auto", "continuous", "classes"}

# Generous, since counts read as classes only lose power, while class codes read as
# numbers give a wrong answer.
MAX_INTEGER_CLASSES = 20


def holds_classes(y: Any, target_type: str = "auto") -> bool:
    """Resolve ``target_type`` for ``y`` as the caller gave it, dtype included.

    "auto" takes as classes: text, booleans, categoricals, and one column of whole
    numbers with at most 20 values, which on average occur at least twice.
    """
    if target_type != "auto":
        return target_type == "classes"
    is_pandas = isinstance(y, pd.Series | pd.DataFrame | pd.Categorical)
    columns = pd.DataFrame(y if is_pandas else np.asarray(y))
    if columns.shape[1] != 1:
        return columns.infer_objects().select_dtypes("number").empty
    column = columns.iloc[:, 0].infer_objects()
    if pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column):
        return True
    values = column.dropna().unique()
    few = len(values) <= min(MAX_INTEGER_CLASSES, len(column) // 2)
    return few and bool(np.all(values == np.round(values)))
