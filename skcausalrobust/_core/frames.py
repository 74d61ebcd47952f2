"""Frames and columns of pandas, polars and pyarrow, through narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse, vstack

from .aliases import Indices


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or isinstance(_wrap(data), nw.DataFrame)


def column_names(data: Any) -> list[Any] | None:
    """Return the names of a frame's columns, and None for anything else."""
    if isinstance(data, pd.DataFrame):
        return list(data.columns)
    return _wrap(data).columns if is_frame(data) else None


def as_pandas(data: Any) -> Any:
    """Convert another library's frame or column, and return anything else as it is."""
    wrapped = _wrap(data)
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({c.name: _as_series(c) for c in wrapped.iter_columns()})
    return _as_series(wrapped) if isinstance(wrapped, nw.Series) else data


def frame_like(model: Any, frame: pd.DataFrame) -> Any:
    """Return a pandas frame in the library of another frame."""
    if isinstance(model, pd.DataFrame):
        return frame
    columns = {
        name: each.to_numpy()
        if each.dtype.kind in "biufM"
        else each.to_numpy(object, na_value=None).tolist()
        for name, each in frame.items()
    }
    return nw.from_dict(columns, backend=_wrap(model).implementation).to_native()


def take_rows(data: Any, rows: Indices) -> Any:
    """Return some rows, in the container that they came in."""
    if isinstance(data, np.ndarray):
        return data[rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.take(rows)
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if issparse(data):
        indexable = data if data.format in ("csr", "csc") else data.tocsr()
        return indexable[rows].asformat(data.format)
    if (wrapped := _wrap(data)) is not data:
        return wrapped[rows].to_native()
    return (data if hasattr(data, "shape") else np.asarray(data))[rows]


def join_rows(first: Any, second: Any = None) -> Any:
    """Return the rows of two tables with the same columns, in the first's container."""
    if second is None:
        return first
    if isinstance(first, pd.DataFrame):
        second = pd.DataFrame(as_pandas(second)).set_axis(first.columns, axis=1)
        kinds = dict.fromkeys(first.select_dtypes("category"), "category")
        return pd.concat([first, second], ignore_index=True).astype(kinds)
    if is_frame(first) and type(first) is not type(second):
        return join_rows(as_pandas(first), second)
    if is_frame(first):
        pair = _wrap(first), _wrap(second)
        casts = [
            nw.col(name).cast(nw.Float64)
            for name, kind in pair[0].schema.items()
            if kind.is_numeric() and kind != pair[1].schema[name]
        ]
        return nw.concat([each.with_columns(casts) for each in pair]).to_native()
    if issparse(first):
        return vstack([first, second], format=first.format)
    return [*first, *second] if isinstance(first, list) else np.r_[first, second]


def take_columns(data: Any, positions: Any) -> Any:
    """Return some columns of a table, in the container that they came in."""
    if isinstance(data, pd.DataFrame):
        return data.take(positions, axis=1)
    if is_frame(data):
        return _wrap(data)[:, np.asarray(positions).tolist()].to_native()
    return (data.tocsr() if issparse(data) else np.asarray(data))[:, positions]


def _wrap(data: Any) -> Any:
    # pandas stays as it is: narwhals would refuse repeated column names.
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list):
        return data
    return nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)


def _as_series(column: Any) -> pd.Series:
    # By way of NumPy, since polars' own conversion needs pyarrow.
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Series(column.to_list(), name=column.name or None, dtype="category")
    series = pd.Series(column.to_numpy(), name=column.name or None)
    zone = getattr(column.dtype, "time_zone", None)  # NumPy's times are in UTC
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series
