"""Environments that are a measured variable, such as time or age."""

from itertools import compress

import numpy as np
import pandas as pd

from ..aliases import Floats
from ..columns import TEMPORAL, column_kind
from ..tables import Labels, learn_column
from .labels import Environments, encode_labels, label_columns

# A rounded measurement has many values, and those in its tails have few rows.
_FEW_CODES, _SOME_ROWS, _MANY_ROWS = 20, 5, 20


def split_measurements(
    environments: Environments, environment_type: str
) -> tuple[Environments, Floats] | None:
    """Return the label columns and the measured ones, or None if all are labels.

    Measurements have the shape (n_samples, n_columns), with dates in days.
    """
    columns = label_columns(environments.labels)
    measured = np.array(_are_measured(environments, columns, environment_type))
    if not measured.any():
        return None
    table = pd.concat(columns, axis=1)
    labels = np.zeros(len(table)) if measured.all() else table.loc[:, ~measured]
    named = encode_labels(labels).take(environments.codes)
    named.refuse_identifiers()
    numbers = np.column_stack(list(map(_as_floats, compress(columns, measured))))
    return named, numbers[environments.codes]


def _are_measured(
    environments: Environments, columns: list[pd.Series], environment_type: str
) -> list[bool]:
    """ "auto" knows a measurement by its fractions, or by numbers or dates so fine that
    most rows are alone with their value. A few values with many rows each are codes.
    """
    numeric = [column_kind(column) in ("number", *TEMPORAL) for column in columns]
    if environment_type == "continuous":
        return numeric if any(numeric) else [True] * len(columns)
    if environment_type == "auto":
        measured = [
            is_numeric and not _holds_codes(environments, column)
            for column, is_numeric in zip(columns, numeric, strict=True)
        ]
        floats = filter(pd.api.types.is_float_dtype, compress(columns, measured))
        if any((column % 1 != 0).any() for column in floats):
            return measured
        if environments.are_mostly_alone and (any(measured) or all(numeric)):
            return measured if any(measured) else numeric
        environments.refuse_identifiers()
    return [False] * len(columns)


def _holds_codes(environments: Environments, column: pd.Series) -> bool:
    sizes = np.bincount(pd.factorize(column)[0], environments.sizes)
    are_few = len(sizes) <= _FEW_CODES and np.median(sizes) >= _SOME_ROWS
    return bool(are_few or sizes.min() >= _MANY_ROWS)


def _as_floats(column: pd.Series) -> Floats:
    kind = learn_column(column := pd.Series(np.asarray(column)), strict=False)
    if isinstance(kind, Labels) or np.isnan(values := kind.floats(column)).any():
        raise ValueError(
            "A continuous environment variable must hold numbers or dates, but groups "
            f"holds {column.iloc[0]!r}. Convert it, or treat it as discrete."
        )
    return values - values.min() if kind.kind == "dates" else values
