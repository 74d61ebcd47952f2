"""From the caller's X and y to the numbers that are matched on."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._core.aliases import Floats
from .._core.columns import NUMERIC, column_kind, varies
from .._core.frames import as_pandas, is_frame, take_columns
from .._core.sklearn_private import _get_column_indices
from .._core.targets import read_target

MAX_DENSIFIED_VALUES = 2**28  # 2 GB


def as_table(X: Any) -> Any:
    """Return X in a form that has a shape and can be indexed, values untouched."""
    if issparse(X):
        table = X if X.format in {"csr", "csc"} else X.tocsr()
    elif is_frame(X):
        table = X
    else:
        table = np.asarray(X)
        if isinstance(X, list | tuple) and table.dtype.kind == "U":
            table = np.asarray(X, dtype=object)  # or its numbers would become text
    if len(table.shape) < 2 or 0 in table.shape:
        check_array(table, dtype=None, input_name="X")  # raises the usual error
    return table


def read_features(table: Any, match_on: Any, standardize: bool) -> Floats:
    """Return the columns to match on, less constant ones, which add no distance."""
    table = as_pandas(table)
    if match_on is not None:
        table = take_columns(table, _positions(table, match_on))
    _refuse_text(table)
    columns = table
    if isinstance(table, pd.DataFrame):  # a column may be sparse, or hold pd.NA
        columns = np.column_stack(
            [part.to_numpy(np.float64, na_value=np.nan) for _, part in table.items()]
        )
    values = check_array(
        columns,
        accept_sparse=True,
        dtype=np.float64,
        allow_nd=True,
        ensure_all_finite=False,
        input_name="X",
    )
    if issparse(values):
        if math.prod(values.shape) > MAX_DENSIFIED_VALUES:
            raise ValueError(
                f"Matching needs dense columns, and a sparse X of shape {values.shape} "
                "is too large for that. Choose columns with match_on, or reduce them "
                "first, as with TruncatedSVD."
            )
        values = values.toarray()
    unusable = ~np.isfinite(values)
    if unusable.any():
        row, column, *_ = np.argwhere(unusable)[0]
        raise ValueError(
            f"X contains NaN or infinity, first in row {row} of "
            f"{_column_name(table, column, match_on)}, so distances are undefined. "
            "Put an imputer before the sampler, or leave the column out of match_on."
        )
    values = values.reshape(len(values), -1)
    # Standardised, a column that varies by rounding alone would count like any other.
    values = np.compress(varies(values), values, axis=1)
    if standardize:
        values -= values.mean(axis=0)
        values /= np.abs(values).max(axis=0)  # so that no square overflows or vanishes
        values /= values.std(axis=0)
    return values


def _positions(table: Any, match_on: Any) -> list[int]:
    key = [match_on] if np.isscalar(match_on) else list(match_on)
    try:
        positions = sorted(set(_get_column_indices(table, key)))
    except ValueError as error:
        available = (
            f"The columns are {list(table.columns)}."
            if hasattr(table, "columns")
            else f"X has {table.shape[1]} columns and no names; in a pipeline, "
            "set_output(transform='pandas') keeps them."
        )
        raise ValueError(
            f"match_on={match_on!r} must hold either names or positions of columns of "
            f"X; integers are positions. {available}"
        ) from error
    if not positions:
        raise ValueError("match_on selects no column. Pass None to match on all.")
    return positions


def _column_name(table: Any, position: int, match_on: Any) -> str:
    if hasattr(table, "columns"):
        return f"column {list(table.columns)[position]!r}"
    return f"column {position}" + ("" if match_on is None else " of those in match_on")


def _refuse_text(table: Any) -> None:
    if issparse(table):
        return
    if isinstance(table, pd.DataFrame):
        parts = {f"Column {name!r}": column for name, column in table.items()}
    else:
        parts = {"X": np.ravel(table)}
    for name, part in parts.items():
        kind = column_kind(np.asarray(part))
        # For an array of arbitrary objects, scikit-learn's TypeError is the convention.
        if kind not in NUMERIC and (kind != "other" or isinstance(table, pd.DataFrame)):
            raise ValueError(
                f"{name} holds strings or dates, or other values with no distance. "
                "Encode them, convert numbers stored as text with pandas.to_numeric, "
                "or list the columns to match on in match_on."
            )


def read_outputs(y: Any, target_type: str) -> tuple[Floats, float]:
    """Return one column per output, and the most by which two values can differ."""
    target = read_target(y, target_type, multi_output=True)
    columns = target.encoded.reshape(len(target.values), -1)
    if not np.ptp(columns, axis=0).any():
        raise ValueError(
            "y is constant: it has one class or value, so every pair has weight zero "
            "and nothing can be matched. Pass rows whose targets differ."
        )
    columns = np.ascontiguousarray(columns, dtype=np.float64)
    return columns, target.family.largest_distance
