"""Which rows a comparison trains on, and which it holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from ..._core.aliases import Indices, Split
from ..._core.columns import column_kind
from .data import Data

_YEARS = (1800, 2200)
_ISO_DATE = r"(18|19|20|21)\d\d(-\d\d(-\d\d)?|-?[QW]\d\d?)?"
MAX_SPLITS = 10_000


def is_time(labels: pd.Index) -> bool:
    """Tell dates, periods and calendar years, as such or in text that sorts by time."""
    kind = column_kind(labels)
    if kind == "number":
        years = labels.to_numpy(np.float64)
        is_year = (years % 1 == 0) & (years >= _YEARS[0]) & (years <= _YEARS[1])
        return bool(is_year.all())
    if kind == "text":
        text = labels.astype(str)
        is_date = text.str.fullmatch(_ISO_DATE)
        return bool(is_date.all() and text.str.len().nunique() == 1)
    return kind == "date"


def splits_of(data: Data, cv: Any) -> list[tuple[Indices | None, Indices]]:
    """Return the splits of ``cv``, by default each environment against the rest.

    Training rows that are simply all the rest are given as None, to save memory.
    """
    if cv is None:
        return [(None, rows) for rows in data.environments.rows()]
    if isinstance(cv, Integral):
        cv = GroupKFold(cv)
    splits: Iterable[Split] = cv
    if hasattr(cv, "split"):
        splits = cv.split(data.X, data.values, data.metadata["groups"])
    every, found = np.arange(len(data)), []
    for given in splits:
        train, test = (every[rows] for rows in given)
        if np.isin(train, test, kind="table").any() or not (len(train) and len(test)):
            raise ValueError(
                "Each split of cv needs rows to train on, and other rows to test on."
            )
        is_rest = np.array_equal(train, np.delete(every, test))
        found.append((None if is_rest else train, test))
        if len(found) > MAX_SPLITS:
            raise ValueError(f"cv gives over {MAX_SPLITS:,} splits, too many to fit.")
    if not found:
        raise ValueError("cv gives no splits. A generator can be used only once.")
    return found
