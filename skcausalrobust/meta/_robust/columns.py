"""Hide columns from a model without changing the shape of its input."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Table: TypeAlias = pd.DataFrame | np.ndarray


def column(X: Table, position: int) -> pd.Series:
    values = X.iloc[:, position] if isinstance(X, pd.DataFrame) else X[:, position]
    return pd.Series(values)


def typical_values(X: Table, positions: Iterable[int]) -> dict[int, Any]:
    """Return for each position a value that occurs there: the median, or the mode."""
    typical = {}
    for position in positions:
        values = column(X, position)
        present = values.dropna()
        if present.empty:
            typical[position] = values.iloc[0]
        elif pd.api.types.is_numeric_dtype(present):
            typical[position] = present.sort_values().iloc[len(present) // 2]
        else:
            typical[position] = present.value_counts().idxmax()
    return typical


def hold_constant(X: Table, values: dict[int, Any]) -> Table:
    """Return ``X`` with some columns constant.

    Dropping them would break a model that picks its columns by name or position.
    """
    if not values:
        return X
    if not isinstance(X, pd.DataFrame):
        # An integer array at predict time must not round a value seen in fit.
        X = np.array(X, dtype=np.result_type(X, np.array(list(values.values()))))
        X[:, list(values)] = list(values.values())
        return X
    X = X.copy(deep=False)
    for position, value in values.items():
        dtype = X.dtypes.iloc[position]
        if isinstance(dtype, pd.CategoricalDtype):
            categories = dtype.categories
            known = categories if value in categories else [*categories, value]
            X.isetitem(position, pd.Categorical([value] * len(X), known, dtype.ordered))
        else:
            X.isetitem(position, np.full(len(X), value))
    return X
