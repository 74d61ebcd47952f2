"""Data frames of other libraries, as pandas frames."""

from typing import Any

import pandas as pd


def from_polars(data: Any) -> Any:
    """Convert a polars frame, and return anything else as it is."""
    if not hasattr(data, "get_columns"):
        return data
    # One array would mix up the dtypes, and to_pandas would need pyarrow.
    columns = {column.name: column.to_numpy() for column in data.get_columns()}
    return pd.DataFrame(columns)
