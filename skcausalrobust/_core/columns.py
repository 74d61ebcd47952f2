"""What a column holds, and errors about unusable ones that name the fix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Number
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from .aliases import Floats, Indices, Masks, Values
from .frames import as_pandas, is_frame

Kind = Literal["number", "boolean", "date", "duration", "category", "text", "other"]

NUMERIC = ("number", "boolean")
TEMPORAL = ("date", "duration")

_INFERRED: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float"], "number"),
    **dict.fromkeys(["decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    **dict.fromkeys(["string", "bytes"], "text"),
    "boolean": "boolean",
    "categorical": "category",
}


def column_kind(values: Any) -> Kind:
    """Tell what one column holds, by its dtype or else by its present values."""
    kind = _INFERRED.get(pd.api.types.infer_dtype(values, skipna=True), "other")
    if kind != "other":
        return kind
    present = [value for value in values if value is not None and value is not pd.NA]
    if any(isinstance(value, str) for value in present):
        return "text"  # one "?" among numbers
    return "number" if all(isinstance(v, Number | np.bool_) for v in present) else kind


def ranges(X: Values) -> Floats:
    """Return each column's range, or zero where it varies by rounding alone."""
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    rounding = 4 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))
    return np.where(high - low > rounding, high - low, 0)


def varies(X: Values) -> Masks:
    return ranges(X) > 0


def clip_outliers(values: Floats) -> Floats:
    """Clip the cells that lie far beyond all others, so that a typo decides nothing."""
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    margin = np.minimum(np.ceil(0.005 * last), last // 2).astype(np.intp)
    low, high = np.take_along_axis(ordered, np.array([margin, last - margin]), axis=0)
    reach = np.where(high > low, high - low, np.inf)
    return np.clip(values, low - reach, high + reach)


def snapped(values: Floats, n_values: int) -> Floats:
    """Round each column with more values than this to the nearest of its quantiles.

    Given row weights, scikit-learn's boosting takes longer to find bins than to boost.
    """
    values, levels = values.copy(), (np.arange(n_values) + 0.5) / n_values
    for column, ordered in zip(values.T, np.sort(values.T), strict=True):
        if np.count_nonzero(np.diff(ordered)) >= n_values:
            kept = ordered[(levels * len(ordered)).astype(np.intp)]
            column[:] = kept[np.searchsorted((kept[1:] + kept[:-1]) / 2, column)]
    return values


def check_table(X: Any) -> Any:
    """Return a frame or sparse matrix as it is, and anything else as a 2-D array."""
    if not (is_frame(X) or issparse(X)):
        return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if 0 in X.shape or len(X.shape) != 2:
        check_array(np.empty(X.shape), input_name="X")  # raises the usual error
    return X


def column_positions(
    columns: Any, parameter: str, names: Sequence[str] | None, n_features: int
) -> Indices:
    """Read a parameter that picks columns by name, by position or by a mask."""
    if columns is None:
        columns = []
    columns = [columns] if np.isscalar(columns) else list(columns)
    if columns and all(isinstance(column, bool | np.bool_) for column in columns):
        if len(columns) != n_features:
            raise ValueError(
                f"{parameter} has a mask of {len(columns)} entries for {n_features} "
                "columns."
            )
        return np.flatnonzero(columns)
    by_name = {name: at for at, name in enumerate([] if names is None else names)}
    positions = []
    for column in columns:
        if isinstance(column, Integral) and -n_features <= int(column) < n_features:
            positions.append(int(column) % n_features)
        elif isinstance(column, str) and column in by_name:
            positions.append(by_name[column])
        else:
            known = f"positions from 0 to {n_features - 1}" + (
                ", since X has no text column names. In a Pipeline, "
                "set_output(transform='pandas') keeps them"
                if names is None
                else f", or names such as {list(by_name)[:10]}"
            )
            raise ValueError(
                f"{parameter} holds {column!r}, which is not a column of X. "
                f"Use {known}."
            )
    return np.unique(np.array(positions, dtype=np.intp))


def refuse_sparse(X: Any, owner: str) -> None:
    """scikit-learn's advice, to call toarray, cannot be followed in a Pipeline."""
    if issparse(X):
        raise TypeError(
            f"{owner} needs a dense X, but got a sparse one. Call toarray(), or in a "
            "Pipeline set ColumnTransformer(sparse_threshold=0) or "
            "OneHotEncoder(sparse_output=False)."
        )


@contextmanager
def explain_bad_columns(X: Any, owner: str, allow_nan: bool = False) -> Iterator[None]:
    """If ``X`` fails validation as dense numbers, say where, as scikit-learn omits."""
    refuse_sparse(X, owner)
    try:
        yield
    except (TypeError, ValueError):
        frame = as_pandas(X)
        if isinstance(frame, pd.DataFrame):
            for name, column in frame.items():
                if trouble := _trouble(name, column, owner, allow_nan):
                    raise ValueError(trouble) from None
        raise


def _trouble(name: Any, column: pd.Series, owner: str, allow_nan: bool) -> str:
    kind = column_kind(np.asarray(column.dropna()))
    if kind not in NUMERIC:
        return (
            f"The column {name!r} of X holds {kind} values, but {owner} needs numbers. "
            "Drop or encode it. If it is a measurement with marks such as '?', convert "
            "it with pandas.to_numeric(..., errors='coerce')."
        )
    if not allow_nan and column.isna().any():
        return (
            f"X contains NaN, first in the column {name!r}. Drop those rows, or put an "
            f"imputer before {owner}."
        )
    return ""
